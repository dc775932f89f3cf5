//! `assemble --into` an app with several DEX files.

use dexsmith_apk::testing::TestApk;
use snapbox::str;

use super::{create_app, format_versioned_class};
use crate::support::{Sandbox, assert_snapshot};

#[test]
fn assemble_into_relinks_only_edited_dex_files() {
    let sandbox = create_app(&[
        &(format_versioned_class("First", 1) + &format_versioned_class("Gone", 1)),
        &format_versioned_class("Second", 1),
    ]);
    let is_unchanged = |entry| sandbox.read_entry("out.apk", entry) == sandbox.read_entry("in.apk", entry);
    sandbox.run_ok("d in.apk -o tree");
    let reformatted = sandbox.read_text("tree/smali/app/First.smali").replace('\n', " # noted\r\n");
    sandbox
        .write("tree/smali/app/First.smali", reformatted)
        .write("tree/smali_classes2/app/Second.smali", format_versioned_class("Second", 2));
    std::fs::remove_file(sandbox.path("tree/smali/app/Gone.smali")).unwrap();
    assert_snapshot(
        sandbox.run_ok("a tree --into in.apk --no-sign -o out.apk"),
        str![[r#"
replaced class Lapp/Second;
1 class unchanged
kept 1 class that the smali lacks; --prune removes them
linked classes2.dex: 1 class, 348 bytes, version 035
wrote out.apk

"#]],
    );
    assert!(is_unchanged("classes.dex") && !is_unchanged("classes2.dex"));
    sandbox.run_ok("a tree --into in.apk --prune --no-sign -o out.apk");
    assert_eq!(sandbox.run_ok("list classes out.apk"), "Lapp/First;\nLapp/Second;\n");

    sandbox.run_ok("d in.apk -o clean");
    sandbox.write("clean/extra/Second.smali", format_versioned_class("Second", 3));
    assert_snapshot(
        sandbox.run_err("a clean --into in.apk -o out.apk"),
        str![[r#"
error: Lapp/Second; is defined twice
 --> clean/smali_classes2/app/Second.smali:1:1
  |
1 | .class public Lapp/Second;
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
 ::: clean/extra/Second.smali:1:1
  |
1 | .class public Lapp/Second;
  | -------------------------- first defined here
  |
  = help: remove one of them

error: stopped at 1 error

"#]],
    );
}

#[test]
fn assemble_into_supports_duplicate_classes() {
    let sandbox = create_app(&[&format_versioned_class("Twice", 1), &format_versioned_class("Twice", 2)]);
    let is_unchanged = |entry| sandbox.read_entry("out.apk", entry) == sandbox.read_entry("in.apk", entry);
    sandbox.run_ok("d in.apk -o tree");
    for sources in ["tree", "tree/smali_classes2"] {
        sandbox.run_ok(&format!("a {sources} --into in.apk --no-sign -o out.apk"));
        assert!(is_unchanged("classes.dex") && is_unchanged("classes2.dex"));
    }
    sandbox
        .write("tree/smali/app/Twice.smali", format_versioned_class("Twice", 2))
        .run_ok("a tree/smali --into in.apk --no-sign -o out.apk");
    assert_snapshot(
        sandbox.run_ok("show out.apk app.Twice"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;


# static fields
.field public static final VERSION:I = 0x2

"#]],
    );
    sandbox
        .write("tree/smali/app/Twice.smali", format_versioned_class("Twice", 3))
        .run_ok("a tree --into in.apk --no-sign -o out.apk");
    assert_snapshot(
        sandbox.run_ok("show out.apk app.Twice"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;


# static fields
.field public static final VERSION:I = 0x3

"#]],
    );
    assert!(is_unchanged("classes2.dex"));
    let output = sandbox
        .write("tree/smali_classes2/app/Twice.smali", format_versioned_class("Twice", 4))
        .run("a tree --into in.apk --no-sign -o out.apk");
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: Lapp/Twice; is defined in both classes.dex and classes2.dex; Android loads the one in classes.dex
warning: tree/smali_classes2/app/Twice.smali: Android loads an earlier copy of this class, so the edit has no effect

"#]],
    );
    sandbox.run_ok("a tree/smali_classes2 --into in.apk --no-sign -o out.apk");
    assert!(is_unchanged("classes.dex") && !is_unchanged("classes2.dex"));
    std::fs::remove_file(sandbox.path("tree/smali/app/Twice.smali")).unwrap();
    sandbox.run_ok("a tree --into in.apk --prune --no-sign -o out.apk");
    assert_snapshot(
        sandbox.run_ok("show out.apk app.Twice"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;


# static fields
.field public static final VERSION:I = 0x4

"#]],
    );
}

#[test]
fn assemble_into_maps_each_source_to_its_own_class_copy() {
    let sandbox = Sandbox::new();
    let assemble_version = |version| sandbox.assemble_dex("a.dex", &format_versioned_class("Twice", version));
    let base = TestApk::default()
        .with("classes.dex", sandbox.assemble_dex("a.dex", &format_versioned_class("Other", 1)));
    sandbox.write("set/base.apk", base.with("classes2.dex", assemble_version(1)).build());
    for (split, version) in [("camera", 1), ("maps", 2)] {
        let apk = TestApk { split: Some(split), ..TestApk::default() };
        sandbox
            .write(&format!("set/{split}.apk"), apk.with("classes.dex", assemble_version(version)).build());
    }
    let assemble_versions = |sources: &str| {
        sandbox.run_ok(&format!("a {sources} --into set --no-sign -o out"));
        ["base", "camera", "maps"]
            .map(|apk| sandbox.run_ok(&format!("show out/{apk}.apk app.Twice")))
            .map(|text| text.split("= 0x").nth(1).unwrap()[..1].to_owned())
    };
    sandbox.run_ok("d set -o tree");
    assert_eq!(assemble_versions("tree"), ["1", "1", "2"]);
    for (file, version) in [("a", 2), ("b", 1), ("c", 1)] {
        sandbox.write(&format!("loose/{file}.smali"), format_versioned_class("Twice", version));
    }
    assert_eq!(assemble_versions("loose"), ["1", "1", "2"]);
    sandbox.write("tree/smali_classes2/app/Twice.smali", format_versioned_class("Twice", 3));
    assert_eq!(assemble_versions("tree/split_maps tree/split_camera tree/smali_classes2"), ["3", "1", "2"]);
}
