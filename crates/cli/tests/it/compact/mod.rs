//! Compact DEX input, which every command converts to standard DEX.

use dexsmith::DexFile;
use dexsmith::dex::convert_compact_dex;
use snapbox::str;

use crate::support::{Sandbox, assert_snapshot};

const COMPACT: &[u8] = include_bytes!("sample.cdex");
const DATA_OFFSET_FIELD: usize = 0x6c;

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.cdex", COMPACT).assemble_dex("original.dex", include_str!("sample.smali"));
    sandbox.write("fix.smali", ".patch method Lapp/Sample;->first()Z\n.return true\n.end patch\n");
    sandbox
}

fn read_data_offset() -> usize {
    u32::from_le_bytes(*COMPACT[DATA_OFFSET_FIELD..].first_chunk().unwrap()) as usize
}

#[test]
fn conversion_restores_the_original_file() {
    let sandbox = create_sandbox();
    assert_snapshot(
        sandbox.run_ok_stderr("repair in.cdex -o out.dex"),
        str![[r#"
warning: in.cdex: this is a compact DEX; it was converted to a standard DEX, which offsets and sizes refer to

"#]],
    );
    assert!(sandbox.read("out.dex") == sandbox.read("original.dex"));
}

#[test]
fn every_command_reads_it() {
    let sandbox = create_sandbox();
    sandbox.write("mapping.txt", "app.Renamed -> app.Sample:\n");
    for command in
        ["show {} app.Sample", "list methods {}", "dump {}", "graph {} app.Sample.large", "verify {}"]
    {
        let [compact, original] =
            ["in.cdex", "original.dex"].map(|input| sandbox.run_ok(&command.replace("{}", input)));
        assert_eq!(compact.replace("in.cdex", "original.dex"), original, "{command}");
    }
    for command in ["info in.cdex", "diff in.cdex original.dex", "disassemble in.cdex -o tree"] {
        assert!(sandbox.run_ok_stderr(command).contains("compact DEX"), "{command}");
    }
    for command in [
        "patch {} fix.smali",
        "patch original.dex {}",
        "strip {}",
        "merge {} original.dex",
        "extract {} app.Sample",
        "rename {} --mapping mapping.txt",
        "assemble tree --into {}",
    ] {
        let [compact, original] = ["in.cdex", "original.dex"].map(|input| {
            sandbox.run_ok(&format!("{} -o out.dex", command.replace("{}", input)));
            sandbox.read("out.dex")
        });
        assert!(compact == original, "{command}");
    }
}

#[test]
fn archive_entry_is_invalid_until_an_edit_converts_it() {
    let sandbox = create_sandbox();
    let other = sandbox.assemble_dex("other.dex", &crate::fixtures::format_runnable_class("Lapp/Second;"));
    sandbox.write_apk("in.apk", 26, &[("classes.dex", &other), ("classes2.dex", COMPACT)]);
    assert!(sandbox.run_negative("verify in.apk").contains("does not load from an archive"));
    sandbox.write("other.smali", ".patch class Lapp/Second;\n.field static added:I\n.end patch\n");
    sandbox.run_ok("patch in.apk other.smali -o out.apk --no-sign");
    assert!(sandbox.read_entry("out.apk", "classes2.dex") == Some(sandbox.read("original.dex")));
}

#[test]
fn shared_data_section_may_follow_other_files() {
    let (sandbox, data_offset) = (create_sandbox(), read_data_offset());
    let mut shared = [&COMPACT[..data_offset], COMPACT].concat();
    shared[DATA_OFFSET_FIELD..][..4].copy_from_slice(&(2 * data_offset as u32).to_le_bytes());
    assert_snapshot(
        sandbox.write("shared.cdex", shared).run_ok_stderr("diff shared.cdex original.dex"),
        str![[r#"
warning: shared.cdex: this is a compact DEX; it was converted to a standard DEX, which offsets and sizes refer to
warning: shared.cdex: ignoring 1 compact DEX file before the shared data section
  help: to open the next, copy this file from offset 0x2f0 on

"#]],
    );
    assert_snapshot(
        sandbox.write("alone.cdex", &COMPACT[..data_offset]).run_err("list classes alone.cdex"),
        str![[r#"
error: alone.cdex: the compact DEX lacks its data section: data_size is 5,712 and data_off is 0x2f0, but the file has 752 bytes (at offset 0x68)
  the compact DEX files in a vdex share one data section, which follows the last of them
  help: copy the vdex from this file's header to its end, or use the app's APK

"#]],
    );
}

#[test]
fn quickened_code_is_an_error() {
    let sandbox = create_sandbox();
    let invoke_offset = COMPACT.windows(2).rposition(|unit| unit == [0x77, 17]).unwrap();
    for opcode in [0x73, 0xe3, 0xea, 0xf2] {
        let mut quickened = COMPACT.to_vec();
        quickened[invoke_offset] = opcode;
        let stderr = sandbox.write("in.cdex", quickened).run_err("disassemble in.cdex -o tree");
        assert!(stderr.contains("quickened") && stderr.contains("Lapp/Sample;->large("), "{stderr}");
    }
}

#[test]
fn corrupt_file_converts_to_a_readable_one_or_fails() {
    assert!((0..COMPACT.len()).step_by(61).all(|length| convert_compact_dex(&COMPACT[..length]).is_err()));
    let header_and_samples = (0..0x88).chain((0x88..COMPACT.len()).step_by(7));
    let results = header_and_samples.map(|offset| {
        let mut corrupt = COMPACT.to_vec();
        corrupt[offset] ^= 0xff;
        convert_compact_dex(&corrupt)
            .map(|converted| assert!(DexFile::parse(&converted.bytes).is_ok(), "{offset:#x}"))
    });
    assert!(results.filter(Result::is_err).count() > 50);
}
