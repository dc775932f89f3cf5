//! Layout, options, and the printing of single members, instructions and references.

use dexsmith_dex::{DexFile, Instruction, Method, MethodIdx, Mutf8Buf, Opcode};
use dexsmith_smali::print::{
    Annotator, Comments, LineKind, Options, Printer, RegisterNames, ResourceNames, write_string_literal,
};

use crate::support::{
    build_dex, extract_code_lines, format_class, format_class_with_code, print_first_class, reprint_class,
};

const RARE_CONSTRUCTS: &str = include_str!("rare-constructs.smali");

#[test]
fn prints_rare_constructs_like_baksmali() {
    assert_eq!(reprint_class(RARE_CONSTRUCTS), RARE_CONSTRUCTS);
}

#[test]
fn options_match_baksmali_flags() {
    let mut resources = ResourceNames::default();
    let xml = r#"<resources><!-- ids --><public type="id" name="a.b&amp;" id="0x7f010001"/></resources>"#;
    resources.add_public_xml("R", xml).unwrap();
    let options = Options::default()
        .with_use_locals(true)
        .with_sequential_labels(true)
        .with_code_offsets(true)
        .with_implicit_references(true)
        .with_resources(Some(resources.into()));
    assert_eq!(
        print_first_class(&build_dex(RARE_CONSTRUCTS), &options).0,
        include_str!("rare-constructs-with-options.smali")
    );
}

#[test]
fn can_disable_debug_info_and_parameter_registers() {
    let source =
        format_class(".method m(I)I\n.registers 3\n.param p1, \"n\"\n.line 3\nreturn p1\n.end method");
    let options = Options::default().with_debug_info(false).with_parameter_registers(false);
    assert_eq!(extract_code_lines(&print_first_class(&build_dex(&source), &options).0), ["return v2"]);
}

#[test]
fn invalid_public_xml_error_has_line_number() {
    let xml = "<resources>\n<public type=\"id\" name=\"a\"/>\n</resources>";
    let error = ResourceNames::default().add_public_xml("R", xml).unwrap_err();
    assert_eq!(error.to_string(), "line 2: <public> has no `id` attribute");
}

#[test]
fn preserves_nan_payloads_and_negative_zero() {
    for value in ["F = NaN(0x7fc01234)f", "D = NaN(0xfff8000000005678)", "F = -0.0f", "D = -0.0", "D = NaN"] {
        let field = format!(".field static f:{value}\n");
        assert!(reprint_class(&format_class(&field)).ends_with(&field), "{value}");
    }
}

#[test]
fn formats_floating_point_like_java() {
    let floats = "2.14748365E9f 1.0E10f 1.4E-45f 3.4028235E38f 0.001f 1.0E-4f 9999999.0f 1.0E7f 0.1f 100.0f";
    let doubles =
        "1.9999999999999998E23 9.999999999999999E22 4.9E-324 2.2250738585072014E-308 0.002 1.0E7 123456.789";
    for (ty, values) in [("F", floats), ("D", doubles)] {
        for value in values.split(' ') {
            let field = format!(".field static f:{ty} = {value}\n");
            assert!(reprint_class(&format_class(&field)).ends_with(&field), "{value}");
        }
    }
}

#[test]
fn escapes_string_literals_to_printable_ascii() {
    let units = "a'\"\\\n\u{1b}\0é😀".encode_utf16().chain([0xd800]);
    let mut text = Vec::new();
    write_string_literal(units.collect::<Mutf8Buf>().as_mutf8(), &mut text);
    assert_eq!(str::from_utf8(&text).unwrap(), r#""a\'\"\\\n\u001b\u0000\u00e9\ud83d\ude00\ud800""#);
}

#[test]
fn quotes_names_with_spaces() {
    let text = ".method public abstract `a b`(Lp/`c d`;)Lp/`c d`;\n    .annotation runtime Lp/`c d`;\n";
    assert!(reprint_class(&format_class(&format!("{text}.end annotation\n.end method"))).contains(text));
}

#[test]
fn canonical_text_ignores_widths_padding_and_numbering() {
    let call = "invoke-custom {}, s(\"run\", ()V)@LA;->link()V";
    let format_code = |string: &str, goto: &str| {
        format!(
            "{string} v0, \"x\"\n{goto} :a\n:a\n{call}\nconst v0, 0x3f800000\nfill-array-data v0, :d\n\
             return-void\n:d\n.array-data 1\n1t\n.end array-data"
        )
    };
    let narrow = build_dex(&format_class_with_code(&format_code("const-string", "goto")));
    let earlier =
        ".method static a()V\n.registers 0\ninvoke-custom {}, t(\"a\", ()V)@LA;->link()V\nreturn-void";
    let wide = build_dex(
        &(format_class_with_code(&format_code("const-string/jumbo", "goto/32")) + earlier + "\n.end method"),
    );
    assert_ne!(
        extract_code_lines(&print_first_class(&narrow, &Options::default()).0),
        extract_code_lines(&print_first_class(&wide, &Options::default()).0)
    );

    let [narrow, wide] = [narrow, wide].map(|bytes| print_first_class(&bytes, &Options::canonical()).0);
    assert_eq!(extract_code_lines(&narrow), extract_code_lines(&wide));
    assert!(!narrow.contains("nop") && !narrow.contains("1.0f"), "{narrow}");
    assert_eq!(print_first_class(&build_dex(&wide), &Options::canonical()).0, wide);
}

const LOOP: &str = ":top\n.line 7\nconst/16 v0, 0x1\n:end\n.catchall {:top .. :end} :top\ngoto :top";

#[test]
fn method_lines_have_code_addresses() {
    use LineKind::*;
    let bytes = build_dex(&format_class_with_code(LOOP));
    let dex = DexFile::parse(&bytes).unwrap();
    let lines =
        Printer::new(&dex, &Options::default()).method_lines(&dex.class(0).unwrap().methods[0]).unwrap();
    let lines: Vec<_> = lines
        .iter()
        .filter(|line| line.kind != Blank)
        .map(|line| (line.kind, line.address, line.text.trim()))
        .collect();
    assert_eq!(
        lines,
        [
            (Declaration, None, ".method static m()V"),
            (Declaration, None, ".registers 8"),
            (Debug, Some(0), ".line 7"),
            (Label, Some(0), ":catchall_0"),
            (Label, Some(0), ":goto_0"),
            (Label, Some(0), ":try_start_0"),
            (Instruction, Some(0), "const/16 v0, 0x1"),
            (Catch, Some(0), ":try_end_2"),
            (Catch, Some(0), ".catchall {:try_start_0 .. :try_end_2} :catchall_0"),
            (Instruction, Some(2), "goto :goto_0"),
            (Declaration, None, ".end method"),
        ]
    );
}

#[test]
fn annotator_writes_comments_around_each_instruction() {
    struct Addresses;
    impl Annotator for Addresses {
        fn start(&mut self, _: &Method, _: RegisterNames, comments: &mut Comments<'_>) {
            comments.write(b"two\nlines");
        }
        fn write_before(&mut self, address: u32, comments: &mut Comments<'_>) {
            comments.write(format!("before {address}").as_bytes());
        }
        fn write_after(&mut self, address: u32, comments: &mut Comments<'_>) {
            comments.write(format!("after {address}").as_bytes());
        }
    }
    let bytes = build_dex(&format_class_with_code(":top\ngoto/32 :top"));
    let (dex, mut text) = (DexFile::parse(&bytes).unwrap(), Vec::new());
    let mut printer = Printer::new(&dex, &Options::default());
    printer.print_annotated_class(&dex.class(0).unwrap(), Some(&mut Addresses), &mut text).unwrap();
    let expected = ["#two", "#lines", ":goto_0", "#before 0", "goto/32 :goto_0", "#after 0"];
    assert_eq!(extract_code_lines(str::from_utf8(&text).unwrap()), expected);
}

#[test]
fn prints_single_item_or_leaves_output_unchanged() {
    let bytes = build_dex(&format_class_with_code("return-void"));
    let (dex, mut text) = (DexFile::parse(&bytes).unwrap(), Vec::new());
    let mut printer = Printer::new(&dex, &Options::default());
    let branch = Instruction::new(Opcode::IF_EQZ, &[300]).with_literal(-2);
    printer.print_instruction(&branch, 0x12, RegisterNames::PLAIN, &mut text).unwrap();
    text.push(b'|');
    printer.print_reference(MethodIdx(0), &mut text).unwrap();
    let call = Instruction::new(Opcode::INVOKE_STATIC, &[]).with_index(9u32);
    assert!(printer.print_instruction(&call, 0, RegisterNames::PLAIN, &mut text).is_err());
    assert_eq!(str::from_utf8(&text).unwrap(), "if-eqz v300, :cond_10|LA;->m()V");
}
