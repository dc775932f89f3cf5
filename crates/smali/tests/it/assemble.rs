//! The assembler's output for valid source text.

use std::fmt::Write;

use dexsmith_dex::{Linker, Pool};
use dexsmith_smali::{Assembler, Assembly, Source, statement_at};

use crate::support::{extract_code_lines, format_class, format_class_with_code, reprint_class};

fn assemble_sources(sources: &[Source<'_>]) -> Assembly {
    let mut assembler = Assembler::default();
    sources.iter().enumerate().for_each(|(file_index, source)| assembler.add(source, file_index).unwrap());
    assembler.finish()
}

#[test]
fn static_values_keep_bit_patterns_and_zero_takes_field_type() {
    let fields =
        ["a:F = NaN(0x7fc01234)f", "b:D = NaN(0xfff8000000005678)", "c:D = -0.0", "d:J = 0", "e:I = 0x0"];
    let printed =
        reprint_class(&format_class(&fields.map(|field| format!(".field static {field}\n")).concat()));
    let values: Vec<_> = printed.lines().filter_map(|line| Some(line.split_once(" = ")?.1)).collect();
    assert_eq!(values, ["NaN(0x7fc01234)f", "NaN(0xfff8000000005678)", "-0.0", "0x0L", "0x0"]);
}

fn create_class_with_fields(name: &str, field_count: usize) -> Source<'static> {
    let mut text = format!(".class L{name};\n.super Ljava/lang/Object;\n");
    (0..field_count).for_each(|index| writeln!(text, ".field f{index}:I").unwrap());
    Source::new(name.to_owned(), text)
}

#[test]
fn class_that_overflows_fragment_moves_to_next_fragment() {
    let assembly =
        assemble_sources(&[create_class_with_fields("A", 40_000), create_class_with_fields("B", 30_000)]);
    let fields: Vec<_> =
        assembly.fragments.iter().map(|fragment| fragment.dex().count(Pool::Field)).collect();
    assert_eq!(fields, [40_000, 30_000]);
    assert_eq!((assembly.classes[1].class.source.index(), assembly.classes[1].file), (1, 1));

    let errors = Assembler::default().add(&create_class_with_fields("C", 65_537), 0).unwrap_err();
    assert!(errors[0].message().ends_with("65,537 field ids, limit 65,536"));
}

#[test]
fn call_sites_are_shared_by_name_within_class() {
    let format_call = |site| format!("invoke-custom {{}}, {site}(\"run\", ()V, 1)@LB;->link()V\n");
    let caller =
        format!(".method static m()V\n.locals 0\n{}.end method", ["a", "b", "a"].map(format_call).concat());
    let text = format_class(&caller) + &format_class(&caller).replace("LA;", "LC;");
    assert_eq!(assemble_sources(&[Source::new("two", text)]).fragments[0].dex().count(Pool::CallSite), 4);
}

#[test]
fn maps_code_address_to_source_statement() {
    let code = "const v0, 1\n.line 3\nconst-string v0, \"#\" # why\n.raw 0x003e\n";
    let source = Source::new("A.smali", format_class(&format!(".method m()V\n.locals 1\n{code}.end method")));
    let origin = assemble_sources(std::slice::from_ref(&source)).classes[0].methods[0];
    let find_statement_text =
        |address| &source.text()[statement_at(&source, origin.span, address).unwrap().range()];
    assert_eq!([0, 3, 5].map(find_statement_text), ["const v0, 1", "const-string v0, \"#\"", ".raw 0x003e"]);
    assert!(origin.has_raw_units);
}

/// The reference assembler merges them, which changes only the disassembly.
#[test]
fn adjacent_tries_are_not_merged() {
    let code = ":a monitor-enter v0 :b monitor-exit v0 :c return-void .catchall {:a .. :b} :c .catchall {:b .. :c} :c";
    assert_eq!(reprint_class(&format_class_with_code(code)).matches(".catchall").count(), 2);
}

/// The reference assembler targets the `nop`, which ART rejects.
#[test]
fn switch_target_skips_nops_before_payload() {
    let code =
        "packed-switch v0, :table :case return-void :table nop nop .packed-switch 7 :case .end packed-switch";
    assert_eq!(
        extract_code_lines(&reprint_class(&format_class_with_code(code)))[0],
        "packed-switch v0, :pswitch_data_6"
    );
}

/// The reference assembler writes an empty `try_item`, which baksmali cannot read.
#[test]
fn drops_empty_try() {
    assert_eq!(
        extract_code_lines(&reprint_class(&format_class_with_code(
            ":a :b return-void .catchall {:a .. :b} :a"
        ))),
        ["return-void"]
    );
}

/// The assignment of files to threads, and so to assemblers, is nondeterministic.
#[test]
fn output_is_independent_of_previously_assembled_sources() {
    let create_annotated_class = |types: [&str; 2]| {
        Source::new(
            "",
            format_class(&types.map(|ty| format!(".annotation build {ty} .end annotation\n")).concat()),
        )
    };
    let link_last = |sources: &[Source<'_>]| {
        let Assembly { fragments, classes, .. } = assemble_sources(sources);
        Linker::new(&[fragments[0].dex()], &[classes[classes.len() - 1].class.clone()]).link().unwrap()
    };
    let (earlier, last) = (create_annotated_class(["LY;", "LX;"]), create_annotated_class(["LX;", "LY;"]));
    assert!(link_last(&[earlier, last.clone()]) == link_last(&[last]));
}
