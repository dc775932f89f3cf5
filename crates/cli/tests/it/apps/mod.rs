//! Edits of whole apps: multidex, splits, signatures and `assemble --into`.

mod assemble_into;
mod signatures;

use std::sync::LazyLock;

use dexsmith_apk::Archive;
use dexsmith_apk::testing::{TestApk, build_zip};
use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const ADD_FIELD: &str = ".patch class Lapp/Second;\n.field added:I\n.end patch";

fn format_versioned_class(name: &str, version: u32) -> String {
    format_class(&format!("Lapp/{name};"), &format!(".field public static final VERSION:I = {version:#x}"))
}

/// Creates a sandbox that contains `in.apk`, with one DEX for each element of `sources`.
fn create_app(sources: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let dex: Vec<_> = sources
        .iter()
        .enumerate()
        .map(|(index, text)| (dexsmith_apk::dex_name(index), sandbox.assemble_dex("part.dex", text)))
        .collect();
    sandbox.write_apk(
        "in.apk",
        24,
        &dex.iter().map(|(name, bytes)| (&name[..], &bytes[..])).collect::<Vec<_>>(),
    );
    sandbox
}

/// A DEX with 65,520 method ids.
static NEARLY_FULL_DEX: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let natives: String =
        (0..4095).map(|index| format!(".method native m{index}()V\n.end method\n")).collect();
    Sandbox::new().assemble_dex(
        "full.dex",
        &(0..16).map(|part| format_class(&format!("Lapp/Part{part};"), &natives)).collect::<String>(),
    )
});

fn format_patch_with_many_calls() -> String {
    let calls: String =
        (0..2000).map(|index| format!("invoke-static {{}}, Lx/Api;->m{index}()V\n")).collect();
    format!(
        ".extern Lx/Api;\n.patch class Lapp/Part3;\n{}.end patch",
        format_method("static more()V", 0, &(calls + "return-void"))
    )
}

#[test]
fn patched_apk_is_aligned_signed_and_keeps_other_entries() {
    let sandbox = Sandbox::new();
    let (first, second) = (
        sandbox.assemble_dex("a.dex", &format_versioned_class("First", 1)),
        sandbox.assemble_dex("a.dex", &format_versioned_class("Second", 1)),
    );
    let other_entries: [(&str, &[u8]); 3] = [
        ("classes.dex", &first),
        ("META-INF/services/app.Plugin", b"app.First\n"),
        ("META-INF/demo.version", b"1\n"),
    ];
    sandbox
        .write_apk("in.apk", 23, &[&other_entries[..], &[("classes2.dex", &second)]].concat())
        .write("fix.smali", ADD_FIELD);
    let report = sandbox.run_ok("patch in.apk fix.smali --debuggable -o out.apk");
    assert_snapshot(
        report,
        str![[r#"
added field Lapp/Second;->added:I
linked classes2.dex: 1 class, 368 bytes, version 035
made the app debuggable
signed (v1, v2, v3) with new debug key [ROOT]/.config/dexsmith/debug.pem
wrote out.apk

"#]],
    );
    other_entries
        .into_iter()
        .for_each(|(name, content)| assert_eq!(sandbox.read_entry("out.apk", name).unwrap(), content));
    assert_snapshot(
        sandbox.run_ok("manifest out.apk"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="1"
    android:versionName="1.0"
    package="com.example.app">
    <uses-sdk
        android:minSdkVersion="23"
        android:targetSdkVersion="34" />
    <application
        android:label="@string/app_name"
        android:debuggable="true" />
</manifest>

"#]],
    );
    let archive = Archive::open(sandbox.read("out.apk")).unwrap();
    assert_eq!(archive.find_data_range(archive.entry("resources.arsc").unwrap()).unwrap().start % 4, 0);

    // The output is the same with one thread, and when it overwrites the input.
    sandbox.run_ok("patch in.apk fix.smali --debuggable -j 1 -o in.apk");
    assert_eq!(sandbox.read("in.apk"), sandbox.read("out.apk"));
    assert_eq!(sandbox.run("sign out.apk -o again.apk").stderr, "");
    std::fs::remove_dir_all(sandbox.path(".config")).unwrap();
    assert_snapshot(
        sandbox.run("sign out.apk -o again.apk").stderr,
        str![[r#"
warning: the signer differs from the input's, so Android will reject this APK as an update; uninstall the app first

"#]],
    );
}

#[test]
fn adds_and_removes_entries_except_dex_files() {
    let sandbox = create_app(&[&format_versioned_class("First", 1)]);
    sandbox
        .write("note.txt", "hello")
        .run_ok("patch in.apk --add-file assets/note.txt=note.txt --no-sign -o out.apk");
    assert_eq!(sandbox.read_entry("out.apk", "assets/note.txt").unwrap(), b"hello");
    assert_snapshot(
        sandbox.run_err("patch out.apk --remove-file assets/notes.txt -o less.apk"),
        str![[r#"
error: out.apk: there is no entry `assets/notes.txt`
  help: did you mean `assets/note.txt`?

"#]],
    );
    sandbox.run_ok("patch out.apk --remove-file assets/note.txt --no-sign -o less.apk");
    assert_eq!(sandbox.read_entry("less.apk", "assets/note.txt"), None);
    assert_snapshot(
        sandbox.run_err("patch in.apk --remove-file classes.dex -o less.apk"),
        str![[r#"
error: in.apk: `classes.dex` is code that Android loads
  help: use a DEX as a patch to add its classes, or use `.remove class`

"#]],
    );
}

#[test]
fn adds_network_config_to_resource_table_without_package() {
    let (sandbox, pool) = (Sandbox::new(), [0x001c_0001, 28, 0, 0, 0, 28, 0]);
    let table = [0x000c_0002_u32, 40, 0].into_iter().chain(pool).flat_map(u32::to_le_bytes);
    sandbox.write_apk("in.apk", 24, &[]).write("table", Vec::from_iter(table));
    sandbox.run_ok("patch in.apk --add-file resources.arsc=table --trust-user-certs --no-sign -o out.apk");
    assert_snapshot(
        sandbox.run_ok("manifest out.apk"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="1"
    android:versionName="1.0"
    package="com.example.app">
    <uses-sdk
        android:minSdkVersion="24"
        android:targetSdkVersion="34" />
    <application
        android:label="@xml/network_security_config"
        android:networkSecurityConfig="@xml/network_security_config" />
</manifest>

"#]],
    );
}

#[test]
fn spills_full_dex_without_losing_classes() {
    let sandbox = Sandbox::new();
    let copy = sandbox.assemble_dex("copy.dex", &format_versioned_class("Part9", 2));
    sandbox
        .write_apk("in.apk", 21, &[("classes.dex", &NEARLY_FULL_DEX), ("classes2.dex", &copy)])
        .write("fix.smali", format_patch_with_many_calls());
    assert_snapshot(
        sandbox.run_ok("patch in.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
added method Lapp/Part3;->more()V
moved 1 class from classes.dex to classes3.dex (67,521 method ids, limit 65,536):
  Lapp/Part3;
linked classes.dex: 15 classes, 782,212 bytes, version 035
linked classes3.dex: 1 class, 121,480 bytes, version 035
wrote out.apk

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes out.apk/classes.dex").lines().count(), 15);
    assert_eq!(sandbox.run_ok("list classes out.apk/classes3.dex"), "Lapp/Part3;\n");

    // A class that shadows another copy stays in its DEX, and other classes are spilled instead.
    sandbox
        .write("fix.smali", format_patch_with_many_calls().replace("Part3", "Part9"))
        .run_ok("patch in.apk fix.smali --no-sign -o out.apk");
    assert_snapshot(
        filter_lines(&sandbox.run_ok("list classes out.apk/classes.dex"), "Part9"),
        str![[r#"
Lapp/Part9;

"#]],
    );
}

#[test]
fn rejects_spill_that_would_not_load_or_would_activate_ignored_dex() {
    let sandbox = Sandbox::new();
    sandbox
        .write_apk("old.apk", 19, &[("classes.dex", &NEARLY_FULL_DEX)])
        .write("fix.smali", format_patch_with_many_calls());
    assert_snapshot(
        sandbox.run_err("patch old.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
error: old.apk/classes.dex: the DEX is too full: 67,521 method ids, limit 65,536
  classes can't move to another: below API 21 Android loads only the first, and minSdk is 19
  help: remove some code, or pass `--api 21` if older systems need not run the result

"#]],
    );
    sandbox.run_ok("patch old.apk fix.smali --api 21 --no-sign -o out.apk");

    sandbox.write_apk("gap.apk", 21, &[("classes.dex", &NEARLY_FULL_DEX), ("classes3.dex", b"ignored")]);
    assert_snapshot(
        sandbox.run_err("patch gap.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
warning: gap.apk: ignoring `classes3.dex`: Android stops loading at the missing `classes2.dex`
error: gap.apk: the code needs a classes2.dex, but then Android would load classes3.dex too, which it ignores now
  classes.dex: 67,521 method ids, limit 65,536
  help: drop it with `--remove-file classes3.dex`

"#]],
    );
    sandbox.run_ok("patch gap.apk fix.smali --remove-file classes3.dex --no-sign -o out.apk");
}

#[test]
fn rejects_instruction_unsupported_by_min_sdk() {
    let sandbox = create_app(&[&format_versioned_class("First", 1)]);
    sandbox.write(
        "fix.smali",
        format_class("Lmod/New;", &format_method("static f()V", 1, "const-method-type v0, ()V\nreturn-void")),
    );
    assert_snapshot(
        sandbox.run_err("patch in.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
error: const-method-type needs DEX 039, which loads from API 28, but the app's minSdk is 24
 --> fix.smali:5:1
  |
5 | const-method-type v0, ()V
  | ^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: do without it, or pass `--api 28` if older systems need not load the result

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("patch in.apk fix.smali --api 28 --no-sign -o out.apk"),
        str![[r#"
added class Lmod/New;
linked classes.dex: 2 classes, 504 bytes, version 039 (was 035)
wrote out.apk

"#]],
    );
}

#[test]
fn default_method_requires_dex_037() {
    let sandbox = Sandbox::new();
    let interface = ".class public interface abstract LFace;\n.super Ljava/lang/Object;\n.method public abstract f()I\n.end method";
    sandbox.write_apk("in.apk", 14, &[("classes.dex", &sandbox.assemble_dex("in.dex", interface))]);
    sandbox.write("fix.smali", ".patch method LFace;->f\n.access -abstract\n.return 1\n.end patch");
    assert_snapshot(
        sandbox.run_err("patch in.apk fix.smali -o out.apk"),
        str![[r#"
error: an interface method with code needs DEX 037, which loads from API 24, but the app's minSdk is 14
 --> fix.smali:3:1
  |
3 | .return 1
  | ^^^^^^^^^
  |
  = help: do without it, or pass `--api 24` if older systems need not load the result

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("patch in.dex fix.smali -o out.dex"),
        str![[r#"
changed method LFace;->f()I: now public
changed method LFace;->f()I: returns 1
linked in.dex: 1 class, 380 bytes, version 037 (was 035)
wrote out.dex

"#]],
    );
}

#[test]
fn first_duplicate_class_in_patch_takes_precedence() {
    let sandbox = create_app(&[&format_versioned_class("Other", 1)]);
    sandbox.write(
        "more.dex",
        crate::fixtures::build_container(&[
            format_versioned_class("Twice", 1),
            format_versioned_class("Twice", 2),
        ]),
    );
    sandbox.run_ok("patch in.apk more.dex --no-sign -o out.apk");
    assert_snapshot(
        sandbox.run_ok("show out.apk app.Twice"),
        str![[r#"
.class public Lapp/Twice;
.super Ljava/lang/Object;


# static fields
.field public static final VERSION:I = 0x1

"#]],
    );
}

#[test]
fn removes_every_copy_of_class_and_keeps_dex_numbering_contiguous() {
    let sandbox = create_app(&[
        &(format_versioned_class("First", 1) + &format_versioned_class("Twice", 1)),
        &format_versioned_class("Twice", 2),
        &format_versioned_class("Last", 1),
    ]);
    let output = sandbox
        .write("fix.smali", ".remove class Lapp/Twice;")
        .run("patch in.apk fix.smali --no-sign -o out.apk");
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: Lapp/Twice; is defined in both classes.dex and classes2.dex; Android loads the one in classes.dex

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes out.apk"), "Lapp/First;\nLapp/Last;\n");
    sandbox.run_ok("verify out.apk");
}

#[test]
fn signs_all_splits_with_same_key() {
    let sandbox = Sandbox::new();
    let build_split = |name: Option<&'static str>, class: &str| {
        let apk = TestApk { split: name, ..TestApk::default() };
        apk.with("classes.dex", sandbox.assemble_dex("a.dex", &format_versioned_class(class, 1))).build()
    };
    let splits =
        [("base.apk", build_split(None, "First")), ("a_feature.apk", build_split(Some("feature"), "Second"))];
    splits.iter().for_each(|(name, apk)| _ = sandbox.write(&format!("set/{name}"), apk));
    sandbox
        .write("set.apks", build_zip(&splits))
        .write("fix.smali", format!("{ADD_FIELD}\n{}", format_class("Lmod/Helper;", "")));
    for (input, output) in [("set", "out"), ("set.apks", "out.apks")] {
        sandbox.run_ok(&format!("patch {input} fix.smali -o {output}"));
        assert_eq!(sandbox.run_ok(&format!("list classes {output}/base.apk")), "Lapp/First;\nLmod/Helper;\n");
        assert_snapshot(
            sandbox.run_ok(&format!("show {output}/a_feature.apk/classes.dex *")),
            str![[r#"
.class public Lapp/Second;
.super Ljava/lang/Object;


# static fields
.field public static final VERSION:I = 0x1


# instance fields
.field added:I

"#]],
        );
        let info = sandbox.run_ok(&format!("info {output}"));
        let digests: Vec<_> = info.lines().filter(|line| line.contains("SHA-256")).collect();
        assert_eq!(digests, [digests[0]; 2]);
    }
}

#[test]
fn malformed_dex_blocks_patch_unless_relinked() {
    let sandbox = Sandbox::new();
    let (mut first, second) = (
        sandbox.assemble_dex("a.dex", &format_versioned_class("First", 1)),
        sandbox.assemble_dex("a.dex", &format_versioned_class("Second", 1)),
    );
    first[8] ^= 1;
    sandbox
        .write_apk("in.apk", 24, &[("classes.dex", &first), ("classes2.dex", &second)])
        .write("fix.smali", ADD_FIELD);
    assert_snapshot(
        sandbox.run_err("patch in.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
warning: in.apk/classes.dex: the header is malformed (checksum)
  help: try `dexsmith repair`
0x8: error: the Adler-32 checksum is 0xb4272b6b, not 0xb4272b6a [checksum]
    Android would not load in.apk/classes.dex

error: verification failed with 1 error; no output was written
  help: try `dexsmith repair` on the input, or pass `--no-verify` to skip verification

"#]],
    );
    sandbox
        .write("fix.smali", ADD_FIELD.replace("Second", "First"))
        .run_ok("patch in.apk fix.smali --no-sign -o out.apk");
    sandbox.run_ok("verify out.apk");
}

#[test]
fn rejects_partial_output_that_would_overwrite_its_container() {
    let sandbox = create_app(&[&format_versioned_class("First", 1), &format_versioned_class("Second", 1)]);
    let apk = sandbox.read("in.apk");
    sandbox
        .write("fix.smali", ADD_FIELD)
        .write("in.zip", &apk)
        .write("New.smali", format_versioned_class("New", 1));
    sandbox.run_ok("a New.smali -o code");
    sandbox.write("code/classes2.dex", sandbox.read_entry("in.apk", "classes2.dex").unwrap());
    assert_snapshot(
        sandbox.run_err("patch in.zip/classes2.dex fix.smali -o ./in.zip"),
        str![[r#"
error: ./in.zip: the input is one entry of this archive; writing it here would delete the other entries
  help: use the whole app as the input; only the changed entries are rewritten

"#]],
    );
    assert_snapshot(
        sandbox.run_err("patch in.zip/classes2.dex fix.smali -o in.zip/classes2.dex"),
        str![[r#"
error: in.zip/classes2.dex: the output path is inside an archive
  help: use the whole app as the input; only the changed entries are rewritten

"#]],
    );
    assert_snapshot(
        sandbox.run_err("a New.smali -o in.apk"),
        str![[r#"
error: in.apk: the output contains only DEX code, so it can't be saved as an APK
  help: write a .dex, a .jar or a directory; to put it in an app, use `patch` or `assemble --into`

"#]],
    );
    assert_snapshot(
        sandbox.run_err("patch code/classes2.dex fix.smali -o code"),
        str![[r#"
error: code: the input is one DEX of this directory; writing it here would replace the other DEX files
  help: choose an output file, or use the whole directory as the input

"#]],
    );
    assert_eq!((sandbox.read("in.apk"), sandbox.read("in.zip")), (apk.clone(), apk));

    assert_snapshot(
        sandbox.run("a New.smali -o code").stderr,
        str![[r#"
warning: code/classes2.dex is not part of this output, so it was renamed to code/classes2.dex.old1

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes code"), "Lapp/New;\n");
    assert_eq!(sandbox.run_ok("list classes code/classes2.dex.old1"), "Lapp/Second;\n");
}

#[test]
fn edits_network_config_in_split_only_through_base_apk() {
    let sandbox = Sandbox::new();
    let network_config = Some("network-security-config\n base-config cleartextTrafficPermitted=false");
    for (file, split) in [("base", None), ("de", Some("config.de"))] {
        sandbox.write(
            &format!("set/{file}.apk"),
            TestApk { split, network_config, ..TestApk::default() }.build(),
        );
    }
    assert_snapshot(
        sandbox.run_ok("patch set --cleartext --no-sign -o out"),
        str![[r#"
allowed cleartext traffic
allowed cleartext traffic in "res/xml/network.xml"
allowed cleartext traffic in "res/xml/network.xml" of de.apk
wrote out

"#]],
    );
    assert_snapshot(
        sandbox.run_err("patch set/de.apk --debuggable -o de.apk"),
        str![[r#"
error: set/de.apk: this is a split, and Android reads these settings from the base APK
  help: use the base APK or the whole set as the input

"#]],
    );
}
