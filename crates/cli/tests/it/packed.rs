//! Bytes outside the sections of a DEX, and false debug info offsets, survive every command that rewrites it.

use std::mem::offset_of;

use dexsmith::DexFile;
use dexsmith::dex::raw::{CodeHeader, Header, Section};
use dexsmith::dex::{Interner, build_dex as build_interned_dex, update_checksums};
use snapbox::str;

use crate::fixtures::{build_container, build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

const PAYLOAD: &[u8] = b"PAYLOAD-PAYLOAD-PAYLOAD";
const FALSE_OFFSET: u32 = 0x7fff_1234;
/// The instructions of `Gate.other`: `const/4 v0, 3` and `return v0`.
const OTHER_CODE: [u8; 4] = [0x12, 0x30, 0x0f, 0x00];
const REWRITES: [&str; 5] = [
    "patch in.dex fix.smali",
    "rename in.dex --mapping mapping.txt",
    "strip in.dex",
    "merge plain.dex in.dex",
    "assemble edited.smali --into in.dex",
];

fn format_gate(open_value: u8) -> String {
    let open =
        format_method("public static open()Z", 1, &format!(".line 3\nconst/4 v0, {open_value}\nreturn v0"));
    let other = format_method("public static other()I", 1, "const/4 v0, 3\nreturn v0");
    format_class("Lapp/Gate;", &(open + &other))
}

fn create_sandbox(mut input: Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::new();
    let file_size = DexFile::parse(&input).unwrap().own_bytes().len();
    update_checksums(&mut input[..file_size]);
    sandbox.write("in.dex", input).write("edited.smali", format_gate(1));
    sandbox.write("plain.dex", build_dex(&[format_runnable_class("Lapp/Plain;")]));
    sandbox.write("fix.smali", ".patch method Lapp/Gate;->open()Z\n.return true\n.end patch\n");
    sandbox.write("grow.smali", ".patch class Lapp/Gate;\n.field static added:I\n.end patch\n");
    sandbox.write("mapping.txt", "app.Renamed -> app.Gate:\n");
    sandbox
}

fn read_u32(bytes: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize
}

fn write_u32(bytes: &mut [u8], offset: usize, value: usize) {
    bytes[offset..][..4].copy_from_slice(&(value as u32).to_le_bytes());
}

fn add_to_u32(bytes: &mut [u8], offset: usize, addend: usize) {
    write_u32(bytes, offset, read_u32(bytes, offset) + addend);
}

/// Appends `payload` to `dex`, within its `file_size`.
fn append_payload(dex: &[u8], payload: &[u8]) -> Vec<u8> {
    let mut packed = [dex, payload].concat();
    add_to_u32(&mut packed, offset_of!(Header, file_size), payload.len());
    packed
}

/// Inserts `gap`, whose length is a multiple of 4, between the last data section and the map.
fn insert_gap(dex: &[u8], gap: &[u8]) -> Vec<u8> {
    let map_offset = read_u32(dex, offset_of!(Header, map_off));
    let mut packed = [&dex[..map_offset], gap, &dex[map_offset..]].concat();
    let map_entry_offset = packed.len() - 4;
    for field in [
        offset_of!(Header, file_size),
        offset_of!(Header, map_off),
        offset_of!(Header, data),
        map_entry_offset,
    ] {
        add_to_u32(&mut packed, field, gap.len());
    }
    packed
}

/// Returns the offset of `debug_info_off` in the code item that starts with `instructions`.
fn find_debug_field(dex: &[u8], instructions: &[u8]) -> usize {
    let code_offset = dex.windows(instructions.len()).position(|window| window == instructions).unwrap();
    code_offset - size_of::<CodeHeader>() + offset_of!(CodeHeader, debug_info_off)
}

fn set_debug_offset(mut dex: Vec<u8>, instructions: &[u8], value: usize) -> Vec<u8> {
    let field_offset = find_debug_field(&dex, instructions);
    write_u32(&mut dex, field_offset, value);
    dex
}

/// Runs each of `commands`, and passes its valid output to `check`.
#[track_caller]
fn check_outputs(sandbox: &Sandbox, commands: &[&str], check: impl Fn(&[u8], &Header) -> bool) {
    for command in commands {
        sandbox.run_ok(&format!("{command} -o out.dex"));
        sandbox.run_ok("verify out.dex");
        let output = sandbox.read("out.dex");
        assert!(check(&output, DexFile::parse_all(&output).unwrap()[0].header()), "{command}");
    }
}

fn get_data_end(header: &Header) -> usize {
    (header.data.offset.get() + header.data.size.get()) as usize
}

#[test]
fn payload_stays_at_the_end_of_the_file_and_of_the_data_range() {
    let mut packed = append_payload(&build_dex(&[format_gate(0)]), PAYLOAD);
    let sandbox = create_sandbox(packed.clone());
    check_outputs(&sandbox, &REWRITES, |output, header| output[get_data_end(header)..] == *PAYLOAD);
    assert_snapshot(
        sandbox.run_ok_stderr("patch in.dex fix.smali -o out.dex"),
        str![[r#"
warning: in.dex: the DEX looks packed: it has 23 bytes outside its sections, from offset 0x1d4
  they are kept, at the end of the output; any code in them is not edited, and an absolute offset of them changes

"#]],
    );
    assert_snapshot(
        sandbox.run_ok_stderr("disassemble in.dex -o tree"),
        str![[r#"
warning: in.dex: the DEX looks packed: the smali lacks the 23 bytes outside its sections
  assembling into the original app keeps them

"#]],
    );

    add_to_u32(&mut packed, offset_of!(Header, data), PAYLOAD.len());
    check_outputs(&create_sandbox(packed.clone()), &REWRITES, |output, header| {
        output.ends_with(PAYLOAD) && get_data_end(header) == output.len()
    });
    assert!(
        build_interned_dex(&Interner::new(&DexFile::parse(&packed).unwrap())).unwrap().ends_with(PAYLOAD)
    );
}

#[test]
fn trailing_data_becomes_part_of_the_file() {
    let sandbox = create_sandbox([&build_dex(&[format_gate(0)]), PAYLOAD].concat());
    check_outputs(&sandbox, &[&REWRITES[..], &["repair in.dex"]].concat(), |output, _| {
        output.ends_with(PAYLOAD)
    });
}

#[test]
fn zero_padding_is_not_data() {
    let plain = build_dex(&[format_gate(0)]);
    let [padded, expected] = [append_payload(&insert_gap(&plain, &[0; 64]), &[0; 64]), plain].map(|input| {
        let sandbox = create_sandbox(input);
        assert!(!sandbox.run_ok_stderr("patch in.dex fix.smali -o out.dex").contains("packed"));
        sandbox.read("out.dex")
    });
    assert!(padded == expected);
}

#[test]
fn link_data_is_relocated() {
    let plain = build_dex(&[format_gate(0)]);
    let map_offset = read_u32(&plain, offset_of!(Header, map_off));
    for (mut packed, link_offset, link_data) in [
        (append_payload(&plain, PAYLOAD), plain.len() + 3, &PAYLOAD[3..9]),
        (append_payload(&plain, &[0; 8]), plain.len(), &[0; 8]),
        (insert_gap(&plain, &PAYLOAD[..16]), map_offset + 1, &PAYLOAD[1..5]),
    ] {
        write_u32(&mut packed, offset_of!(Header, link), link_data.len());
        write_u32(&mut packed, offset_of!(Header, link) + 4, link_offset);
        check_outputs(
            &create_sandbox(packed),
            &[&REWRITES[..], &["repair in.dex"]].concat(),
            |output, header| {
                output[header.link.offset.get() as usize..][..header.link.size.get() as usize] == *link_data
            },
        );
    }
}

#[test]
fn gap_between_sections_moves_before_the_payload() {
    let sandbox =
        create_sandbox(append_payload(&insert_gap(&build_dex(&[format_gate(0)]), b"GAP-DATA"), PAYLOAD));
    check_outputs(&sandbox, &[&REWRITES[..], &["repair in.dex"]].concat(), |output, header| {
        output[get_data_end(header) - 8..] == [b"GAP-DATA", PAYLOAD].concat()
    });
}

#[test]
fn container_keeps_its_payload() {
    let mut container = build_container(&[format_gate(0), format_runnable_class("Lapp/Second;")]);
    let second_offset = read_u32(&container, offset_of!(Header, file_size));
    container.extend_from_slice(PAYLOAD);
    for field in [
        size_of::<Header>(),
        second_offset + size_of::<Header>(),
        second_offset + offset_of!(Header, file_size),
    ] {
        add_to_u32(&mut container, field, PAYLOAD.len());
    }
    let (first, second) = container.split_at_mut(second_offset);
    [first, second].into_iter().for_each(update_checksums);
    let sandbox = create_sandbox(build_dex(&[format_gate(0)]));
    check_outputs(sandbox.write("in.dex", container), &REWRITES, |output, _| output.ends_with(PAYLOAD));
}

#[test]
fn unedited_method_keeps_its_false_debug_offset() {
    let plain = build_dex(&[format_gate(0)]);
    let dex = DexFile::parse(&plain).unwrap();
    // At the first proto's `parameters_off`, the zeros parse as well-formed debug info.
    let well_formed_offset = dex.header().proto_ids.offset.get() as usize + 8;
    assert!(dex.map().iter().any(|item| item.kind.get() == Section::DebugInfo as u16));
    for (value, commands) in [(FALSE_OFFSET as usize, &REWRITES[..]), (well_formed_offset, &REWRITES[..4])] {
        let sandbox = create_sandbox(set_debug_offset(plain.clone(), &OTHER_CODE, value));
        check_outputs(&sandbox, &[commands, &["extract in.dex app.Gate"]].concat(), |output, _| {
            read_u32(output, find_debug_field(output, &OTHER_CODE)) == value
        });
        assert!(sandbox.run_ok_stderr("strip in.dex -o out.dex").contains("looks packed: debug_info_off"));
    }
}

#[test]
fn widened_method_keeps_its_false_debug_offset() {
    let code = "const/4 v0, 3\nreturn v0\nconst-string v0, \"z\"\nreturn v0";
    let plain = build_dex(&[format_class("Lapp/Gate;", &format_method("static run()I", 1, code))]);
    let sandbox = create_sandbox(set_debug_offset(plain, &OTHER_CODE, FALSE_OFFSET as usize));
    for half in 0..2 {
        let strings = Vec::from_iter((0..33_000).map(|index| format!("\"a{half}{index}\"")));
        let annotation =
            format!(".annotation runtime LA;\nvalue = {{{}}}\n.end annotation", strings.join(","));
        sandbox
            .write(&format!("strings/{half}.smali"), format_class(&format!("LStrings{half};"), &annotation));
    }
    sandbox.run_ok("assemble strings --into in.dex -o out.dex");
    assert!(sandbox.run_ok("show out.dex app.Gate").contains("const-string/jumbo"));
    let output = sandbox.read("out.dex");
    let dex = DexFile::parse(&output).unwrap();
    let code = dex.code(dex.class(0).unwrap().methods[0].code.unwrap()).unwrap();
    assert_eq!(code.header().debug_info_off.get(), FALSE_OFFSET);
}

#[test]
fn offset_into_the_payload_is_an_error() {
    let plain = build_dex(&[format_gate(0)]);
    let sandbox =
        create_sandbox(set_debug_offset(append_payload(&plain, PAYLOAD), &OTHER_CODE, plain.len() + 8));
    assert_snapshot(
        sandbox.run_err("patch in.dex fix.smali -o out.dex"),
        str![[r#"
error: in.dex: Lapp/Gate;->other()I: the DEX is packed: a debug_info_off points into the bytes outside its sections, and relinking moves them
  help: unpack the app first, or pass `--no-verify` to write an output that may not run

"#]],
    );
    assert!(sandbox.run_ok_stderr("patch in.dex fix.smali -o out.dex --no-verify").contains("is packed"));
    assert!(sandbox.read("out.dex").ends_with(PAYLOAD));
}

#[test]
fn erased_code_allows_only_edits_that_keep_pool_indices() {
    let erased = format_method("static erased()I", 1, "const/4 v0, 5\nreturn v0\nnop\nnop\nnop");
    let plain = build_dex(&[format_gate(0) + &erased]);
    let sandbox = create_sandbox(set_debug_offset(plain, &[0x12, 0x50, 0x0f, 0x00], FALSE_OFFSET as usize));
    sandbox.run_ok("patch in.dex fix.smali -o out.dex");
    assert_snapshot(
        sandbox.run_err("patch in.dex grow.smali -o out.dex"),
        str![[r#"
error: in.dex: Lapp/Gate;->erased()I: the DEX is packed: its packer restores erased instructions at run time, with pool indices that this edit changes
  help: unpack the app first, or pass `--no-verify` to write an output that may not run

"#]],
    );
    assert!(sandbox.run_err("merge in.dex plain.dex -o out.dex").contains("is packed"));
}

#[test]
fn payload_that_no_output_can_end_with_is_an_error() {
    let sandbox = create_sandbox(append_payload(&build_dex(&[format_gate(0)]), PAYLOAD));
    let mut second = append_payload(&sandbox.read("plain.dex"), b"SECOND");
    update_checksums(&mut second);
    assert_snapshot(
        sandbox.write("second.dex", second).run_err("merge in.dex second.dex -o out.dex"),
        str![[r#"
error: second.dex: the DEX is packed, and the output lacks the 6 bytes outside its sections: another input has such bytes too, and only one can end the output
  help: unpack the app first, or pass `--no-verify` to write an output that may not run

"#]],
    );
    assert!(sandbox.run_err("patch plain.dex second.dex -o out.dex").contains("only the classes of a patch"));
    check_outputs(&sandbox, &["merge in.dex in.dex"], |output, _| output.ends_with(PAYLOAD));
}
