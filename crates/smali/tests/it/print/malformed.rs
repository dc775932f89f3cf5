//! Printing of malformed DEX files.

use dexsmith_dex::{AccessFlags, Class, CodeOff, DexFile, Field, FieldId, Fragment, Mutf8, Value};
use dexsmith_smali::print::{Options, Printer};
use proptest::prelude::*;

use crate::support::{
    build_dex, check_property, extract_code_lines, format_class_with_code, print_first_class,
};

const DEBUG_INFO_OFF_OFFSET: usize = 8;
const INSNS_OFFSET: usize = 16;

fn find_code_offset(bytes: &[u8]) -> usize {
    DexFile::parse(bytes).unwrap().class(0).unwrap().methods[0].code.unwrap().get() as usize
}

/// Builds a DEX whose only method has the code `units`, followed by `directives`.
pub fn build_dex_with_units(units: &[u16], directives: &str) -> Vec<u8> {
    let mut bytes = build_dex(&format_class_with_code(&format!(
        ":start\n{}:end\n{directives}",
        "nop\n".repeat(units.len())
    )));
    let start = find_code_offset(&bytes) + INSNS_OFFSET;
    bytes.splice(start..start + 2 * units.len(), units.iter().flat_map(|unit| unit.to_le_bytes()));
    bytes
}

#[test]
fn prints_undecodable_instructions_as_raw_and_round_trips() {
    for (units, raw, reason) in [
        (&[0x003e][..], ".raw 0x003e", "unused opcode 0x3e"),
        (&[0x0018, 0x0001], ".raw 0x0018 0x0001", "const-wide is truncated"),
        (&[0x6071, 0, 0], ".raw 0x6071 0x0000 0x0000", "invoke-static is malformed"),
        (&[0x001a, 0x0100], ".raw 0x001a 0x0100", "string index 256 is out of range"),
        (&[0x7f28], ".raw 0x7f28", "the target of goto is not an instruction"),
        (&[0x0038, 0x0001], ".raw 0x0038 0x0001", "the target of if-eqz is not an instruction"),
        (&[0x002b, 0xffff, 0xffff], ".raw 0x002b 0xffff 0xffff", "packed-switch has no payload"),
        (&[0x0300, 3, 0, 0], ".raw 0x0300 0x0003 0x0000 0x0000", "a payload is truncated or malformed"),
    ] {
        let (text, warnings) =
            print_first_class(&build_dex_with_units(&[&[0x1012], units].concat(), ""), &Options::default());
        assert_eq!(extract_code_lines(&text), ["const/4 v0, 0x1", raw]);
        assert!(
            warnings.len() == 1 && warnings[0].starts_with(&format!("LA;->m()V+0x1: {reason}")),
            "{warnings:?}"
        );
        assert_eq!(print_first_class(&build_dex(&text), &Options::default()).0, text);
    }
}

#[test]
fn duplicates_shared_payload_and_comments_out_unused_payload() {
    let switches = [0x002b, 8, 0, 0x002b, 5, 0, 0x000e, 0x000e];
    let payloads = [0x0100, 1, 5, 0, 3, 0, 0x0200, 1, 9, 0, 0xfffe, 0xffff];
    let units = [&switches[..], &payloads].concat();
    let (text, warnings) = print_first_class(&build_dex_with_units(&units, ""), &Options::default());
    let expected = "packed-switch v0, :pswitch_data_8|:pswitch_3|packed-switch v0, :pswitch_data_14|\
                    :pswitch_6|return-void|return-void|\
                    :pswitch_data_8|.packed-switch 0x5|:pswitch_3|.end packed-switch|\
                    # .sparse-switch|#     0x9 -> -2|# .end sparse-switch|\
                    :pswitch_data_14|.packed-switch 0x5|:pswitch_6|.end packed-switch";
    assert_eq!((extract_code_lines(&text).join("|"), warnings), (expected.into(), vec![]));
}

#[test]
fn preserves_order_of_misaligned_debug_events() {
    let mut bytes =
        build_dex(&format_class_with_code("nop\n.local v0, \"a\":I\nnop\n.line 1\nreturn-void\n.line 2"));
    let start = find_code_offset(&bytes) + INSNS_OFFSET;
    bytes[start] = 0x13;
    let expected = ["const/16 v0, 0x0", ".local v0, \"a\":I", ".line 1", "return-void", ".line 2"];
    assert_eq!(extract_code_lines(&print_first_class(&bytes, &Options::default()).0), expected);
}

#[test]
fn unreadable_debug_info_only_warns() {
    let mut bytes = build_dex(&format_class_with_code(".line 1\nreturn-void"));
    let start = find_code_offset(&bytes) + DEBUG_INFO_OFF_OFFSET;
    bytes[start..start + 4].fill(0x7f);
    let (text, warnings) = print_first_class(&bytes, &Options::default());
    assert_eq!(extract_code_lines(&text), ["return-void"]);
    assert!(warnings[0].starts_with("LA;->m()V: the debug info is omitted"), "{warnings:?}");
}

fn print_class(dex: &DexFile<'_>, class: &Class) -> dexsmith_dex::Result<String> {
    let mut text = Vec::new();
    let result = Printer::new(dex, &Options::default()).print_class(class, &mut text);
    assert_eq!(result.is_err(), text.is_empty());
    result.map(|()| String::from_utf8(text).unwrap())
}

#[test]
fn comments_out_duplicate_members_and_skips_unreadable_code() {
    let bytes = build_dex(&(format_class_with_code("return-void") + ".field f:I"));
    let dex = DexFile::parse(&bytes).unwrap();
    let mut edited = dex.class(0).unwrap();
    edited.fields.push(edited.fields[0]);
    edited.methods.push(edited.methods[0]);
    edited.methods[0].code = CodeOff::new(u32::MAX);
    let text = print_class(&dex, &edited).unwrap();
    let fields = ".field f:I\n\n# duplicate field ignored\n# .field f:I\n";
    let copy = "# duplicate method ignored\n# .method static m()V\n#     .registers 8\n\n#     return-void\n";
    assert!(text.contains(fields) && text.contains(copy), "{text}");
    assert!(text.contains(".method static m()V\n# the code can't be read"), "{text}");
}

#[test]
fn escapes_control_characters_in_names() {
    let mut fragment = Fragment::default();
    let hostile =
        Class { ty: fragment.intern_type(Mutf8::new(b"La\n\x1b[2J\xe2\x80\xae;")), ..Class::default() };
    let text = print_class(&fragment.finish().unwrap().dex(), &hostile).unwrap();
    assert_eq!(text, ".class La\\u000a\\u001b[2J\\u202e;\n");
}

#[test]
fn repeated_huge_item_exceeds_output_limit() {
    let mut fragment = Fragment::default();
    let ty = fragment.intern_type(Mutf8::new(format!("L{};", "a".repeat(1 << 20)).as_bytes()));
    let name = fragment.intern_string(Mutf8::new(b"f"));
    let mut array = Vec::new();
    Value::Array { len: 100_000 }.write(&mut array);
    (0..100_000).for_each(|_| Value::Type(ty).write(&mut array));
    let (id, value) =
        (fragment.intern_field(FieldId { class: ty, name, ty }), Some(fragment.add_value(&array)));
    let fields = vec![Field { id, value, access: AccessFlags::STATIC, ..Field::default() }];
    let error = print_class(&fragment.finish().unwrap().dex(), &Class { ty, fields, ..Class::default() });
    assert_eq!(error.unwrap_err().message(), "its text would exceed the limit of 128 MiB");
}

#[test]
fn corrupted_dex_prints_safe_text_or_fails() {
    let valid = build_dex(include_str!("rare-constructs.smali"));
    let edits = prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6);
    check_property(2000, (edits, any::<bool>()), |(edits, canonical)| {
        let mut bytes = valid.clone();
        edits.into_iter().for_each(|(location, byte)| *location.get_mut(&mut bytes) = byte);
        let Ok(dex) = DexFile::parse(&bytes) else { return };
        let (mut printer, mut text) =
            (Printer::new(&dex, &Options::default().with_canonical(canonical)), Vec::new());
        for class in dex.classes().flatten() {
            assert_eq!(printer.print_class(&class, &mut text).is_err(), text.is_empty());
            assert!(!str::from_utf8(&text).unwrap().contains(|c: char| c.is_control() && c != '\n'));
            text.clear();
        }
    });
}

#[test]
fn labels_branch_to_end_of_code() {
    let (text, warnings) =
        print_first_class(&build_dex_with_units(&[0x0038, 0x0002], ""), &Options::default());
    assert_eq!((extract_code_lines(&text), warnings.len()), (vec!["if-eqz v0, :cond_2", ":cond_2"], 0));
    assert_eq!(print_first_class(&build_dex(&text), &Options::default()).0, text);
}

#[test]
fn preserves_payload_that_precedes_raw_switch() {
    let units = [0x0029, 8, 0x0100, 1, 0, 0, 1, 0, 0x002b, 0xfffa, 0xffff, 0x000e];
    let rebuilt = build_dex(&print_first_class(&build_dex_with_units(&units, ""), &Options::default()).0);
    assert_eq!(
        rebuilt[find_code_offset(&rebuilt) + INSNS_OFFSET..][..24],
        *units.map(u16::to_le_bytes).as_flattened()
    );
}
