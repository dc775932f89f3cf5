//! `disassemble`: which files it writes, and which it preserves.

use std::collections::BTreeSet;

use dexsmith_apk::testing::{TestApk, build_zip};
use snapbox::str;

use crate::fixtures::{
    build_apk, build_container, build_dex, build_dex_with_malformed_class, format_runnable_class,
};
use crate::support::{Sandbox, assert_snapshot, format_class};

const FIRST_CLASS_SMALI: &str = "\
.class public Lapp/First;
.super Ljava/lang/Object;


# direct methods
.method public static run()V
    .registers 0

    return-void
.end method
";

fn format_two_classes() -> [String; 2] {
    [format_runnable_class("Lapp/First;"), format_runnable_class("Lapp/Second;")]
}

fn create_sandbox(name: &str, content: Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox
}

#[test]
fn writes_single_dex_directly_into_output_directory() {
    let sandbox = create_sandbox("in.dex", build_dex(&format_two_classes()));
    assert_snapshot(
        sandbox.run_ok("d in.dex -o new/out"),
        str![[r#"
wrote 2 classes to new/out

"#]],
    );
    assert_eq!(sandbox.list_files("."), ["in.dex", "new/out/app/First.smali", "new/out/app/Second.smali"]);
    assert_eq!(sandbox.read_text("new/out/app/First.smali"), FIRST_CLASS_SMALI);
}

#[test]
fn uses_apktool_layout_for_archive_but_not_for_entry() {
    let asset: Vec<u8> = (0..=255).collect();
    let sandbox =
        create_sandbox("app.apk", build_apk(&format_two_classes()).with("assets/blob.dex", asset).build());
    assert_eq!(sandbox.run_ok_stderr("d app.apk -o out"), "");
    assert_eq!(sandbox.list_files("out"), ["smali/app/First.smali", "smali_classes2/app/Second.smali"]);
    sandbox.run_ok("d app.apk/classes2.dex -o entry");
    assert_eq!(sandbox.list_files("entry"), ["app/Second.smali"]);
}

#[test]
fn false_encryption_flag_only_warns() {
    let mut bytes = build_apk(&format_two_classes()).build();
    for (signature, flags) in [(b"PK\x03\x04", 6), (b"PK\x01\x02", 8)] {
        let headers: Vec<_> =
            (0..bytes.len()).filter(|&offset| bytes[offset..].starts_with(signature)).collect();
        headers.into_iter().for_each(|header| bytes[header + flags] |= 1);
    }
    let sandbox = create_sandbox("app.apk", bytes);
    assert_snapshot(
        sandbox.run_ok_stderr("d app.apk -o out"),
        str![[r#"
warning: app.apk: entry "AndroidManifest.xml" and 3 more: marked as encrypted; like Android, dexsmith ignores the flag

"#]],
    );
    assert_eq!(sandbox.list_files("out").len(), 2);
}

#[test]
fn sanitizes_and_deduplicates_split_directory_names() {
    let build_split = |name, descriptor| {
        TestApk { split: Some(name), ..build_apk(&[format_runnable_class(descriptor)]) }.build()
    };
    let bundle = build_zip(&[
        ("base.apk", build_apk(&[format_runnable_class("La/Base;")]).build()),
        ("one.apk", build_split("../camera", "La/One;")),
        ("two.apk", build_split("___Camera", "La/Two;")),
    ]);
    let sandbox = create_sandbox("app.apks", bundle);
    sandbox.run_ok("d app.apks -o out");
    let files =
        ["smali/a/Base.smali", "split____Camera@2/smali/a/Two.smali", "split____camera/smali/a/One.smali"];
    assert_eq!(sandbox.list_files("out"), files);
}

#[test]
fn writes_every_container_member() {
    let sandbox = create_sandbox("in.dex", build_container(&format_two_classes()));
    sandbox.run_ok("d in.dex -o out");
    assert_eq!(sandbox.list_files("out"), ["smali/app/First.smali", "smali@2/app/Second.smali"]);
    assert_eq!(sandbox.read_text("out/smali/app/First.smali"), FIRST_CLASS_SMALI);
}

#[test]
fn names_with_spaces_round_trip_in_version_040() {
    let method = ".method public static `adds one item`()V\n.registers 0\nreturn-void\n.end method\n";
    let original = build_dex(&[format_class("Lapp/`Cart Test`;", method)]);
    assert!(original.starts_with(b"dex\n040\0"));
    let sandbox = create_sandbox("in.dex", original.clone());
    sandbox.run_ok("d in.dex -o out");
    assert_snapshot(
        sandbox.read_text("out/app/Cart Test.smali"),
        str![[r#"
.class public Lapp/`Cart Test`;
.super Ljava/lang/Object;


# direct methods
.method public static `adds one item`()V
    .registers 0

    return-void
.end method

"#]],
    );
    sandbox.run_ok("a out -o again.dex");
    assert_eq!(sandbox.read("again.dex"), original);
}

#[test]
fn writes_shadowed_class_to_own_directory_with_warning() {
    let sandbox = create_sandbox(
        "app.apk",
        build_apk(&[format_runnable_class("Lapp/Twice;"), format_class("Lapp/Twice;", "")]).build(),
    );
    assert_snapshot(
        sandbox.run_ok_stderr("d app.apk -o out"),
        str![[r#"
warning: Lapp/Twice; is defined in both classes.dex and classes2.dex; Android loads the one in classes.dex

"#]],
    );
    assert_snapshot(
        sandbox.read_text("out/smali/app/Twice.smali"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;


# direct methods
.method public static run()V
    .registers 0

    return-void
.end method

"#]],
    );
    assert_snapshot(
        sandbox.read_text("out/smali_classes2/app/Twice.smali"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;

"#]],
    );
    sandbox.run_ok("a out --into app.apk --no-sign -o new.apk");
    assert_eq!(sandbox.run_ok("show new.apk app.Twice"), sandbox.read_text("out/smali/app/Twice.smali"));
}

#[test]
fn modified_output_file_fails_run_unless_forced() {
    let sandbox = create_sandbox("in.dex", build_dex(&format_two_classes()));
    let edit = FIRST_CLASS_SMALI.replace("run", "ran");
    sandbox.write("out/app/First.smali", &edit);
    sandbox.write("out/notes.txt", "user data");
    assert_snapshot(
        sandbox.run_err("d in.dex -o out"),
        str![[r#"
error: out: an existing file differs from the disassembly, and may contain your edits
  app/First.smali
  help: nothing was written; choose another directory, or overwrite with --force

"#]],
    );
    assert_eq!(sandbox.list_files("."), ["in.dex", "out/app/First.smali", "out/notes.txt"]);
    assert_eq!(sandbox.read_text("out/app/First.smali"), edit);

    assert_snapshot(
        sandbox.run_ok("d in.dex -o out --force"),
        str![[r#"
wrote 2 classes to out; 1 overwritten

"#]],
    );
    assert_eq!(
        sandbox.list_files("."),
        ["in.dex", "out/app/First.smali", "out/app/Second.smali", "out/notes.txt"]
    );
    assert_eq!(sandbox.read_text("out/app/First.smali"), FIRST_CLASS_SMALI);
    let again = sandbox.run_ok("d in.dex -o out --json");
    assert_eq!(again, "{\"output\":\"out\",\"classes\":2,\"unchanged\":2,\"replaced\":0,\"skipped\":0}\n");
}

#[test]
fn accepts_current_directory_as_output() {
    let sandbox = create_sandbox("in.dex", build_dex(&format_two_classes()));
    sandbox.run_ok("d in.dex -o .");
    assert_eq!(sandbox.list_files("."), ["app/First.smali", "app/Second.smali", "in.dex"]);
}

#[test]
fn never_removes_conflicting_file_or_directory() {
    let sandbox = create_sandbox("in.dex", build_dex(&format_two_classes()));
    sandbox.write("file/app", "user data");
    sandbox.write("directory/app/Second.smali/keep", "user data");
    assert_snapshot(
        sandbox.run_err("d in.dex -o file --force"),
        str![[r#"
error: file/app: the output needs a directory at this path, but a file exists
  help: remove it, or choose another output directory

"#]],
    );
    assert_snapshot(
        sandbox.run_err("d in.dex -o directory --force"),
        str![[r#"
error: directory/app/Second.smali: the output needs a file at this path, but a directory exists
  help: remove it, or choose another output directory

"#]],
    );
    assert_snapshot(
        sandbox.run_err("d in.dex -o in.dex --force"),
        str![[r#"
error: in.dex: the output path is not a directory

"#]],
    );
    assert_eq!(sandbox.list_files("."), ["directory/app/Second.smali/keep", "file/app", "in.dex"]);
}

#[cfg(unix)]
#[test]
fn does_not_follow_symlinks_in_output_directory() {
    use std::os::unix::fs::symlink;

    let sandbox = create_sandbox("in.dex", build_dex(&format_two_classes()));
    ["outside/kept", "one/note", "two/app/note"].iter().for_each(|path| _ = sandbox.write(path, "user data"));
    symlink(sandbox.path("outside"), sandbox.path("one/app")).unwrap();
    symlink(sandbox.path("outside/kept"), sandbox.path("two/app/First.smali")).unwrap();
    assert_snapshot(
        sandbox.run_err("d in.dex -o one --force"),
        str![[r#"
error: one/app: the output needs a directory at this path, but a link exists
  help: remove it, or choose another output directory

"#]],
    );
    sandbox.run_err("d in.dex -o two");
    sandbox.run_ok("d in.dex -o two --force");
    assert_eq!(
        (sandbox.list_files("outside"), sandbox.read_text("outside/kept")),
        (vec!["kept".into()], "user data".into())
    );
    assert_eq!(sandbox.read_text("two/app/First.smali"), FIRST_CLASS_SMALI);
}

#[test]
fn class_name_cannot_escape_output_directory() {
    let bytes = crate::fixtures::replace_bytes(
        build_dex(&[format_runnable_class("Laa/bb/x;")]),
        b"Laa/bb/x;",
        b"L../../x;",
    );
    let sandbox = create_sandbox("in.dex", bytes);
    sandbox.run_ok("d in.dex -o a/b/out");
    assert_eq!(sandbox.list_files("."), ["a/b/out/#2e#2e/#2e#2e/x.smali", "in.dex"]);
}

#[test]
fn portable_names_are_unique_legal_and_round_trip() {
    let long = [format!("o/{}", "w".repeat(300)), format!("o/{}", "中".repeat(100)), "p".repeat(300) + "/d"];
    let short = ["o/a", "o/A", "o/aux", "con/b", "O/c", "o/caf\u{e9}", "o/cafe\u{301}", "o/\u{20000}"];
    let names = short.into_iter().chain(long.iter().map(String::as_str));
    let sandbox = create_sandbox(
        "in.dex",
        build_dex(&Vec::from_iter(names.map(|name| format_runnable_class(&format!("L{name};"))))),
    );
    sandbox.run_ok("d in.dex -o out --portable-names");

    let files = sandbox.list_files("out");
    let folded: BTreeSet<_> =
        files.iter().map(|path| path.to_lowercase().replace("e\u{301}", "\u{e9}")).collect();
    assert_eq!(folded.len(), 11);
    for name in folded.iter().flat_map(|path| path.split('/')) {
        assert!(name.len() <= 255 && !["aux", "con"].contains(&name.split('.').next().unwrap()), "{name}");
    }
    sandbox.run_ok("a out -o again.dex");
    assert_eq!(sandbox.read("again.dex"), sandbox.read("in.dex"));

    sandbox.run_ok("d in.dex -o part --portable-names --classes Lo/a;");
    assert_eq!(sandbox.list_files("part"), ["o.1/a.1.smali"], "a file name must not depend on `--classes`");
}

#[test]
fn undecodable_method_does_not_affect_other_methods() {
    let methods = ".method public static fine()V\n.registers 0\nreturn-void\n.end method\n\
                   .method public static unused()V\n.registers 0\nreturn-void\n.raw 0x0018 0x0001\n.end method\n";
    let sandbox = create_sandbox(
        "in.dex",
        build_dex(&[format_class("Lapp/Mixed;", methods), format_runnable_class("Lapp/Other;")]),
    );
    assert_snapshot(
        sandbox.run_ok_stderr("d in.dex -o out"),
        str![[r#"
warning: in.dex: Lapp/Mixed;->unused()V+0x1: const-wide is truncated; it is kept as raw code units

"#]],
    );
    assert_snapshot(
        sandbox.read_text("out/app/Mixed.smali"),
        str![[r#"
.class public Lapp/Mixed;
.super Ljava/lang/Object;


# direct methods
.method public static fine()V
    .registers 0

    return-void
.end method

.method public static unused()V
    .registers 0

    return-void

    .raw 0x0018 0x0001
.end method

"#]],
    );
    sandbox.run_ok("a out -o again.dex");
    assert_eq!(sandbox.read("again.dex"), sandbox.read("in.dex"));
}

#[test]
fn malformed_class_fails_run_unless_skipped() {
    let sandbox = create_sandbox("in.dex", build_dex_with_malformed_class());
    assert_snapshot(
        sandbox.run_err("d in.dex -o out"),
        str![[r#"
error: in.dex: Lapp/Malformed;: data runs past the end of the file (at offset 0xffffff00)
  help: to write the other classes, use --skip-damaged

"#]],
    );
    assert_eq!(sandbox.list_files("."), ["in.dex"]);
    assert_snapshot(
        sandbox.run_ok_stderr("d in.dex -o out --skip-damaged"),
        str![[r#"
warning: in.dex: Lapp/Malformed;: data runs past the end of the file (at offset 0xffffff00)

"#]],
    );
    assert_eq!(sandbox.list_files("out"), ["app/Good.smali"]);
}

#[test]
fn filters_classes_by_selector() {
    let sandbox = create_sandbox(
        "in.dex",
        build_dex(&[
            format_runnable_class("Lapp/First;"),
            format_runnable_class("Lapp/Second;"),
            format_runnable_class("Llib/Third;"),
        ]),
    );
    let warning = sandbox.run_ok_stderr("d in.dex -o out --classes Lapp/First;,lib.*,app.Secnod");
    assert_snapshot(
        warning,
        str![[r#"
warning: no class matches `app.Secnod`
  help: did you mean `Lapp/Second;`?

"#]],
    );
    assert_eq!(sandbox.list_files("out"), ["app/First.smali", "lib/Third.smali"]);
    assert_snapshot(
        sandbox.run_err("d in.dex -o none --classes app.Secnod"),
        str![[r#"
error: no class matches `app.Secnod`
  help: did you mean `Lapp/Second;`?

"#]],
    );
    assert!(!sandbox.path("none").exists());
}
