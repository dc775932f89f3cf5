//! `verify`, `dump` and `repair`, and how other commands read a malformed file.

use dexsmith_apk::testing::TestApk;
use serde_json::{Value, json};
use snapbox::str;

use crate::fixtures::{
    build_apk, build_container, build_dex, build_dex_with_malformed_class, format_runnable_class,
};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class};

fn format_invalid_class() -> String {
    format_class("Lapp/Bad;", ".method public static get()I\n.registers 1\nnop\nreturn v0\n.end method\n")
}

/// Creates a sandbox with `good.dex`, and with three copies whose headers are malformed as in memory dumps.
fn create_memory_dumps() -> Sandbox {
    let (sandbox, good) = (Sandbox::new(), build_dex(&[format_runnable_class("Lapp/Dumped;")]));
    sandbox.write("good.dex", &good);
    sandbox.write("stale.dex", [&good[..8], &[0; 24], &good[32..]].concat());
    sandbox.write("wiped.dex", [&[0; 8], &good[8..]].concat());
    sandbox.write("padded.dex", [&good[..], &vec![0; 4096 - good.len()]].concat());
    sandbox
}

#[test]
fn reads_memory_dump_with_warning() {
    let sandbox = create_memory_dumps();
    let good = sandbox.run("show good.dex app.Dumped");
    assert_eq!(good.stderr, "");
    for (name, expected) in [
        (
            "stale.dex",
            str![[r#"
warning: stale.dex: the header is malformed (checksum)
  help: try `dexsmith repair`

"#]],
        ),
        (
            "wiped.dex",
            str![[r#"
warning: wiped.dex: the header is malformed (magic)
  help: try `dexsmith repair`

"#]],
        ),
        (
            "padded.dex",
            str![[r#"
warning: padded.dex: the header is malformed (length)
  help: try `dexsmith repair`

"#]],
        ),
    ] {
        assert_eq!(sandbox.run_ok(&format!("show {name} app.Dumped")), good.stdout);
        assert_snapshot(sandbox.run_ok_stderr(&format!("d {name} -o out")), expected);
        assert_eq!(sandbox.read_text("out/app/Dumped.smali"), good.stdout);
    }
}

#[test]
fn verify_reports_header_errors_and_repair_fixes_them() {
    let sandbox = create_memory_dumps();
    for (name, expected) in [
        (
            "stale.dex",
            str![[r#"
0x8: error: the Adler-32 checksum is 0x00000000, not 0x5f1b2222 [checksum]
0xc: warning: the SHA-1 signature does not match the file; Android ignores it [signature]
stale.dex: 0x8: checksum: 0x0 -> 0xd0b22c4a
stale.dex: 0xc: signature: 0000000000000000000000000000000000000000 -> df4ffccb5899d489a8a91e97b20d218509c04869
wrote stale.dex

"#]],
        ),
        (
            "wiped.dex",
            str![[r#"
0x0: error: the magic is "\x00\x00\x00\x00\x00\x00\x00\x00", not "dex\n" and a version [magic]
wiped.dex: 0x0: magic: "\0\0\0\0\0\0\0\0" -> "dex\n035\0"
wrote wiped.dex

"#]],
        ),
        (
            "padded.dex",
            str![[r#"
0x20: error: file_size is 384, but there are 4,096 bytes [trailing-bytes]
    Android 14 and older reject a file that is longer than its file_size
padded.dex: 0x180: length: 4,096 -> 384, without 3,712 bytes of zeros
wrote padded.dex

"#]],
        ),
    ] {
        let findings = sandbox.run_negative(&format!("verify {name}"));
        assert_eq!(sandbox.run_negative(&format!("verify --structure {name}")), findings);
        assert_snapshot(findings + &sandbox.run_ok(&format!("repair {name} -o {name}")), expected);
        assert_eq!(sandbox.read(name), sandbox.read("good.dex"), "{name}");
    }
    assert_snapshot(
        sandbox.run_ok("repair good.dex -o same.dex"),
        str![[r#"
nothing needs repair
wrote same.dex

"#]],
    );
}

#[test]
fn info_and_dump_report_stored_header_values() {
    let sandbox = create_memory_dumps();
    let read_info =
        |name| -> Value { serde_json::from_str(&sandbox.run_ok(&format!("info {name} --json"))).unwrap() };
    assert_eq!(read_info("stale.dex")["dex"][0]["adler32"]["stored"], "00000000");
    assert_eq!(read_info("stale.dex")["dex"][0]["adler32"]["matches"], false);
    assert_eq!(read_info("padded.dex")["dex"][0]["size"], 4096);
    assert_eq!(read_info("padded.dex")["dex"][0]["sha1"]["matches"], true);
    assert_eq!(read_info("wiped.dex")["dex"][0]["version_is_inferred"], true);
    assert_eq!(read_info("good.dex")["dex"][0]["version_is_inferred"], false);
    assert_snapshot(
        filter_lines(&sandbox.run_ok("dump wiped.dex"), "^00000000"),
        str![[r#"
00000000  header_item                         1           112  29.2%
00000000  00 00 00 00 00 00 00 00  magic = "\x00\x00\x00\x00\x00\x00\x00\x00"

"#]],
    );
}

#[test]
fn rejects_unknown_dex_version() {
    let (sandbox, mut bytes) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    bytes[4] = b'9';
    sandbox.write("in.dex", bytes);
    for command in ["info in.dex", "list classes in.dex", "d in.dex -o out"] {
        assert_snapshot(
            sandbox.run_err(command),
            str![[r#"
error: in.dex: unknown DEX version 935; Android loads 035 and 037 to 042 (at offset 0x0)

"#]],
        );
    }
    assert_eq!(sandbox.run("verify in.dex").status, 1);
}

#[test]
fn verify_prints_finding_with_location() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app.apk", build_apk(&[format_runnable_class("Lapp/Good;"), format_invalid_class()]).build());
    assert_snapshot(
        sandbox.run_negative("verify app.apk"),
        str![[r#"
Lapp/Bad;->get()I+0x1: error: return v0: v0 is never set, but the method returns an int [undefined-register]

"#]],
    );
    assert_eq!(sandbox.run_ok("verify app.apk --structure"), "");
    assert_eq!(sandbox.run_ok("verify app.apk/classes.dex"), "");

    let finding: Value = serde_json::from_str(&sandbox.run("verify app.apk --json").stdout).unwrap();
    let location = ["file", "item", "address", "severity"].map(|key| finding[key].clone());
    assert_eq!(
        location,
        [json!("app.apk/classes2.dex"), json!("Lapp/Bad;->get()I"), json!(1), json!("error")]
    );
}

#[test]
fn verify_checks_every_container_member() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_container(&[format_runnable_class("Lapp/Good;"), format_invalid_class()]));
    assert_eq!(sandbox.run_ok("verify in.dex --structure"), "");
    assert_snapshot(
        sandbox.run_negative("verify in.dex"),
        str![[r#"
Lapp/Bad;->get()I+0x1: error: return v0: v0 is never set, but the method returns an int [undefined-register]

"#]],
    );
}

#[test]
fn verify_continues_after_unreadable_input() {
    let sandbox = Sandbox::new();
    sandbox.write("good.dex", build_dex(&[format_runnable_class("Lapp/Good;")]));
    sandbox.write("bad.dex", build_dex(&[format_invalid_class()]));
    sandbox.write("compact.dex", [&b"cdex001\0"[..], &[0; 20]].concat());
    assert_eq!(sandbox.run("verify bad.dex good.dex").status, 1);
    let output = sandbox.run("verify compact.dex absent.dex good.dex bad.dex");
    assert_eq!(output.status, 2);
    assert_snapshot(
        output.stdout,
        str![[r#"
bad.dex: Lapp/Bad;->get()I+0x1: error: return v0: v0 is never set, but the method returns an int [undefined-register]

"#]],
    );
    assert_snapshot(
        output.stderr,
        str![[r#"
error: compact.dex: the file ends inside the compact DEX header (at offset 0x1c)
note: good.dex: no findings; checked the structure of 1 DEX file, the linking and bytecode of 1 class
error: absent.dex: [OS ERROR]

"#]],
    );
}

#[test]
fn verify_reports_entry_that_is_not_dex() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.apk",
        build_apk(&[format_runnable_class("Lapp/Good;")]).with("classes2.dex", [7; 200]).build(),
    );
    assert_snapshot(
        sandbox.run_negative("verify app.apk"),
        str![[r#"
app.apk/classes2.dex: 0x0: error: the magic is "\x07\x07\x07\x07\x07\x07\x07\x07", not "dex\n" and a version [magic]

"#]],
    );
}

#[test]
fn verify_reports_type_errors_only_for_resolved_classes() {
    let sandbox = Sandbox::new();
    let method = ".method static m(Llib/Cat;)Llib/Dog;\n.locals 0\nreturn-object p0\n.end method\n";
    sandbox.write("in.dex", build_dex(&[format_class("Lapp/Cast;", method)]));
    sandbox.write(
        "lib.dex",
        build_dex(&[format_runnable_class("Llib/Cat;"), format_runnable_class("Llib/Dog;")]),
    );
    assert_eq!(sandbox.run_ok("verify in.dex"), "");
    let output = sandbox.run("verify in.dex --classpath lib.dex");
    assert_snapshot(
        output.stdout,
        str![[r#"
Lapp/Cast;->m(Llib/Cat;)Llib/Dog;+0x0: error: return-object p0: p0 holds Llib/Cat; (from the caller), but the method returns Llib/Dog; [register-type]

"#]],
    );
}

#[test]
fn dump_covers_each_dex_and_selects_item_by_offset() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.apk",
        build_apk(&[format_runnable_class("Lapp/First;"), format_runnable_class("Lapp/Second;")]).build(),
    );
    let [first, second] =
        ["classes.dex", "classes2.dex"].map(|name| sandbox.run_ok(&format!("du app.apk/{name}")));
    assert_eq!(
        sandbox.run_ok("dump app.apk"),
        format!("==> classes.dex <==\n{first}==> classes2.dex <==\n{second}")
    );
    let lines = sandbox.run_ok("dump app.apk --json");
    let kinds = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["kind"].clone());
    assert_eq!(kinds.filter(|kind| kind == "file").count(), 2);

    let item = sandbox.run_ok("dump app.apk/classes2.dex --at 0x71");
    assert_snapshot(
        &item,
        str![[r#"

string_id_item #0: "Lapp/Second;"
00000070> da 00 00 00              string_data_off = 0xda

referred to by
0000003c  string_ids_off in header_item
00000080  descriptor_idx in type_id_item #0: Lapp/Second;
0000011c  offset in map_list

"#]],
    );
    assert_eq!(sandbox.run_ok("dump app.apk/classes2.dex --at 113"), item);
    assert_snapshot(
        sandbox.run_err("dump app.apk --at 0x71"),
        str![[r#"
error: app.apk: an offset could be in any of 2 DEX files
  help: select one, as in `app.apk/classes.dex`

"#]],
    );
    assert_snapshot(
        sandbox.run_err("dump app.apk/classes.dex --at 0xfffff"),
        str![[r#"
error: app.apk/classes.dex: offset 0xfffff is past the file's last byte, 0x17f

"#]],
    );
}

#[test]
fn repair_fixes_archive_entries() {
    let sandbox = create_memory_dumps();
    let apk = TestApk::default().with("classes.dex", sandbox.read("good.dex"));
    sandbox.write("app.apk", apk.with("classes2.dex", sandbox.read("wiped.dex")).build());
    let report: Value =
        serde_json::from_str(&sandbox.run_ok("repair app.apk -o new.apk --no-sign --json")).unwrap();
    assert_eq!(report["changes"].as_array().unwrap().len(), 1);
    assert_eq!([&report["changes"][0]["dex"], &report["changes"][0]["field"]], ["classes2.dex", "magic"]);
    sandbox.run_ok("verify new.apk");
}

#[test]
fn reads_a_dump_that_ends_at_its_map() {
    let (sandbox, bytes) = (Sandbox::new(), build_dex(&[format_runnable_class("Lapp/Gate;")]));
    let map_offset = dexsmith::DexFile::parse(&bytes).unwrap().header().map_off.get() as usize;
    sandbox.write("whole.dex", &bytes).write("in.dex", &bytes[..map_offset]);
    assert_snapshot(
        sandbox.run_ok_stderr("diff in.dex whole.dex"),
        str![[r#"
warning: in.dex: the map is missing or truncated; the sections were located without it
  help: try `dexsmith repair`

"#]],
    );
    sandbox.run_negative("verify in.dex");
    sandbox.run_ok("dump in.dex");
    sandbox.run_ok("strip in.dex -o out.dex");
    sandbox.run_ok("verify out.dex");

    // An annotations directory inside the header overlaps it, so no map can describe this file.
    let mut overlapping = bytes[..map_offset].to_vec();
    let class_def_offset =
        dexsmith::DexFile::parse(&bytes).unwrap().header().class_defs.offset.get() as usize;
    overlapping[0x0c..0x1c].fill(0);
    overlapping[class_def_offset + 20] = 0x0c;
    assert!(
        sandbox
            .write("in.dex", overlapping)
            .run_ok_stderr("diff in.dex whole.dex")
            .contains("the map is missing")
    );
    assert!(sandbox.run_err("strip in.dex -o out.dex").contains("has no map"));
}

#[test]
fn rejects_truncated_container() {
    let (sandbox, bytes) = (
        Sandbox::new(),
        build_container(&[format_runnable_class("LFirst;"), format_runnable_class("LSecond;")]),
    );
    let last_map_offset = dexsmith::DexFile::parse_all(&bytes).unwrap()[1].header().map_off.get() as usize;
    sandbox.write("in.dex", &bytes[..last_map_offset - 8]);
    for command in ["repair in.dex -o out.dex", "list classes in.dex", "strip in.dex -o out.dex"] {
        sandbox.run_err(command);
    }
}

#[test]
fn repair_writes_no_output_that_fails_verification() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_dex_with_malformed_class());
    assert_snapshot(
        sandbox.run_err("repair in.dex -o out.dex"),
        str![[r#"
error: in.dex: the file is malformed beyond its header, and Android would still reject it
  in.dex: Lapp/Malformed;: error: class_data_off is 0xffffff00, where no class_data_item starts (at offset 0xe8) [item-offset]
  help: inspect the malformed bytes with `dump --at`; to write the partly repaired file, use --no-verify

"#]],
    );
    assert_eq!(sandbox.list_files("."), ["in.dex"]);
    assert_snapshot(
        sandbox.run_ok("repair in.dex -o out.dex --no-verify"),
        str![[r#"
in.dex: Lapp/Malformed;: error: class_data_off is 0xffffff00, where no class_data_item starts (at offset 0xe8) [item-offset]
wrote out.dex

"#]],
    );
}
