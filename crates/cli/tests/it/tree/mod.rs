//! `decode` and `build`.

mod compile;
mod unusual;

use dexsmith_apk::{Archive, CompressionMethod};
use snapbox::str;

use crate::resources::{build_entries, create_sandbox, write_entries};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class};

const BUILD: &str = "build tree -o new.apk --no-sign";
const MAIN: &str = "tree/smali/com/example/shop/Main.smali";
const STRINGS: &str = "tree/res/values/strings.xml";
const LOGIN: &str = "tree/res/layout/login.xml";

/// Returns a sandbox with `app.apk`, which has `entries`, and its decoded `tree`.
fn decode_entries(entries: &[(String, Vec<u8>)]) -> Sandbox {
    let sandbox = Sandbox::new();
    write_entries(&sandbox, "app.apk", entries);
    sandbox.run_ok("decode app.apk -o tree");
    sandbox
}

fn decode_fixture() -> Sandbox {
    decode_entries(&build_entries())
}

#[track_caller]
fn replace_text(sandbox: &Sandbox, path: &str, old: &str, new: &str) {
    let text = sandbox.read_text(path);
    assert!(text.contains(old), "{path} lacks {old}:\n{text}");
    sandbox.write(path, text.replacen(old, new, 1));
}

/// Builds the tree, and returns what differs from the original: each item, and each changed line.
#[track_caller]
fn build_and_diff(sandbox: &Sandbox) -> String {
    sandbox.run_ok(BUILD);
    filter_lines(&sandbox.run("diff app.apk new.apk").stdout, r"^(changed|added|removed|[-+][^-+])")
}

#[test]
fn decode_writes_the_layout_of_apktool() {
    let sandbox = decode_fixture();
    assert_snapshot(
        sandbox.list_files("tree").join("\n"),
        str![[r#"
AndroidManifest.xml
apktool.yml
original/AndroidManifest.xml
original/dexsmith/index.txt
original/dexsmith/original.apk
res/drawable/frame.9.png
res/layout-land/main.xml
res/layout/login.xml
res/layout/main.xml
res/raw/notes.xml
res/values-b+sr+Latn/strings.xml
res/values-de/strings.xml
res/values-night/colors.xml
res/values/arrays.xml
res/values/attrs.xml
res/values/bools.xml
res/values/colors.xml
res/values/dimens.xml
res/values/drawables.xml
res/values/fractions.xml
res/values/ids.xml
res/values/integers.xml
res/values/layouts.xml
res/values/plurals.xml
res/values/public.xml
res/values/strings.xml
res/values/styles.xml
res/xml/network.xml
smali/com/example/shop/Main.smali
"#]],
    );
    assert_snapshot(
        sandbox.read_text("tree/apktool.yml"),
        str![[r#"
version: 3.0.3
apkFileName: app.apk
usesFramework:
  ids:
  - 1
sdkInfo:
  minSdkVersion: 24
  targetSdkVersion: 34
versionInfo:
  versionCode: 7
  versionName: 1.10
resourcesInfo:
  packageId: 127
doNotCompress:
- arsc

"#]],
    );
    assert!(!sandbox.read_text("tree/AndroidManifest.xml").contains("versionCode"));
    assert!(sandbox.read_text(MAIN).contains(".locals 1"));
}

#[test]
fn unedited_tree_changes_no_entry() {
    for flags in ["", "--no-src", "--no-res", "--no-src --no-res --no-debug-info"] {
        let sandbox = create_sandbox();
        sandbox.run_ok(&format!("decode app.apk -o moved {flags}"));
        std::fs::rename(sandbox.path("moved"), sandbox.path("tree")).unwrap();
        sandbox.run_ok(BUILD);
        for (name, content) in build_entries() {
            assert_eq!(sandbox.read_entry("new.apk", &name), Some(content), "{name} with `{flags}`");
        }
    }
}

#[test]
fn encodings_line_endings_and_comments_change_nothing() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{}", text.replace("utf-8", "utf-16"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        // Another indentation makes every element compile.
        |text| format!("{}<!-- edited -->", text.replace(" name=", "  name=")).into(),
    ];
    for encode in encodings {
        let sandbox = decode_fixture();
        for path in sandbox
            .list_files("tree")
            .iter()
            .filter(|path| path.ends_with(".xml") && !path.contains("raw") && !path.starts_with("original"))
        {
            sandbox.write(&format!("tree/{path}"), encode(&sandbox.read_text(&format!("tree/{path}"))));
        }
        assert_eq!(build_and_diff(&sandbox), "");
    }
}

#[test]
fn edit_changes_only_what_was_edited() {
    let sandbox = decode_fixture();
    replace_text(&sandbox, STRINGS, ">Sign in<", "><b>Log</b> in 😀<");
    replace_text(&sandbox, MAIN, "Sign in failed", "Denied");
    replace_text(&sandbox, "tree/apktool.yml", "versionCode: 7", "versionCode: 8");
    assert_snapshot(
        filter_lines(&sandbox.run_ok(BUILD), "^(changed|replaced)"),
        str![[r#"
replaced class Lcom/example/shop/Main;
changed resource @string/sign_in (0x7f0d0008)
replaced file AndroidManifest.xml

"#]],
    );
    assert_snapshot(
        build_and_diff(&sandbox),
        str![[r#"
-    const-string v0, "Sign in failed"
+    const-string v0, "Denied"
changed entry  AndroidManifest.xml
-    android:versionCode="7"
+    android:versionCode="8"
changed entry  resources.arsc
-default: <string name="sign_in">Sign in</string>
+default: <string name="sign_in"><b>Log</b> in 😀</string>

"#]],
    );
    // The replaced string is erased, because it may have been a secret.
    let table = sandbox.read_entry("new.apk", "resources.arsc").unwrap();
    assert!(!table.windows(7).any(|window| window == b"Sign in"));
}

#[test]
fn new_resources_get_new_ids() {
    let sandbox = decode_fixture();
    replace_text(
        &sandbox,
        LOGIN,
        "<Button",
        "<TextView android:id=\"@+id/a_note\" android:text=\"@string/a_note\" app:tone=\"loud\"/><Button",
    );
    let values = r#"<resources><string name="a_note">Hi</string><attr name="tone"><enum name="loud" value="3"/></attr></resources>"#;
    sandbox
        .write("tree/res/values/mod.xml", values)
        .write("tree/res/font-round/a.ttf", "font")
        .write("tree/res/.hidden", "");
    assert_snapshot(
        filter_lines(&sandbox.run_ok(BUILD), "^(added|replaced)"),
        str![[r#"
added resource @attr/tone (0x7f020003)
added resource @id/a_note (0x7f080007)
added resource @id/loud (0x7f080008)
added resource @string/a_note (0x7f0d000b)
added resource @font/a (0x7f110000)
added file res/font-round/a.ttf
replaced file res/layout/login.xml

"#]],
    );
    let new_list = sandbox.run_ok("list resources new.apk");
    assert!(
        sandbox
            .run_ok("list resources app.apk")
            .lines()
            .all(|line| new_list.lines().any(|new_line| new_line == line))
    );
    assert!(sandbox.run_ok("show new.apk res/layout/login.xml").contains("app:tone=\"loud\""));
}

#[test]
fn deleted_sources_are_removed() {
    let mut entries = build_entries();
    entries.extend([
        ("assets/a.txt".into(), b"a".into()),
        ("classes2.dex".into(), crate::fixtures::build_dex(&[format_class("La/B;", "")])),
    ]);
    let sandbox = decode_entries(&entries);
    for path in
        ["res/values-de/strings.xml", "res/layout-land/main.xml", "assets/a.txt", "smali_classes2/a/B.smali"]
    {
        std::fs::remove_file(sandbox.path("tree").join(path)).unwrap();
    }
    replace_text(&sandbox, STRINGS, "<string name=\"number\">42</string>", "");
    assert_snapshot(
        filter_lines(&sandbox.run_ok(BUILD), "^(changed|removed)"),
        str![[r#"
removed class La/B;
changed resource @layout/main (0x7f0a0001)
removed resource @string/number (0x7f0d0005)
changed resource @string/sign_in (0x7f0d0008)
removed file assets/a.txt
removed file res/layout-land/main.xml

"#]],
    );
}

#[test]
fn smali_file_with_another_class_replaces_the_old_one() {
    let sandbox = decode_entries(
        &[
            build_entries(),
            vec![("classes2.dex".into(), crate::fixtures::build_dex(&[format_class("La/B;", "")]))],
        ]
        .concat(),
    );
    replace_text(&sandbox, "tree/smali_classes2/a/B.smali", "La/B;", "La/C;");
    sandbox.run_ok(BUILD);
    assert_eq!(filter_lines(&sandbox.run_ok("list classes new.apk"), "^La/"), "La/C;\n");
}

#[test]
fn removed_resource_must_have_no_users() {
    let sandbox = decode_fixture();
    replace_text(&sandbox, STRINGS, "<string name=\"app_name\">Shop</string>", "");
    assert_snapshot(
        sandbox.run_err(BUILD),
        str![[r#"
res/values/arrays.xml: `@array/choices` refers to `@string/app_name`, which was removed

AndroidManifest.xml: the file refers to `@string/app_name`, which was removed

error: stopped at 2 errors

"#]],
    );
}

#[test]
fn table_follows_a_new_package_name() {
    let sandbox = decode_fixture();
    replace_text(
        &sandbox,
        "tree/AndroidManifest.xml",
        "package=\"com.example.shop\"",
        "package=\"org.copy\"",
    );
    replace_text(&sandbox, "tree/AndroidManifest.xml", "\".Main\"", "\"com.example.shop.Main\"");
    sandbox.run_ok(BUILD);
    sandbox.run_ok("decode new.apk -o new");
    assert!(
        sandbox.read_text("new/AndroidManifest.xml").contains("org.copy")
            && !sandbox.read_text("new/apktool.yml").contains("packageName")
    );
}

#[test]
fn new_files_follow_do_not_compress() {
    let sandbox = decode_fixture();
    sandbox
        .write("tree/assets/a.db", [0; 999])
        .write("tree/unknown/b.txt", [0; 999])
        .write("tree/assets/.DS_Store", "");
    replace_text(&sandbox, "tree/apktool.yml", "- arsc", "- arsc\n- db");
    sandbox.run_ok(BUILD);
    let archive = Archive::open(sandbox.read("new.apk")).unwrap();
    let methods = ["assets/a.db", "b.txt", "assets/.DS_Store"]
        .map(|name| archive.entry(name).map(|entry| entry.method()));
    assert_eq!(methods, [Some(CompressionMethod::Stored), Some(CompressionMethod::Deflated), None]);
}

#[test]
fn replaced_dex_file_is_verified() {
    let sandbox = create_sandbox();
    sandbox.run_ok("decode app.apk -o tree --no-src");
    let class = format_class("La/B;", ".method static f()I\n.locals 0\nreturn-void\n.end method");
    sandbox.write("tree/classes2.dex", crate::fixtures::build_dex(&[class]));
    assert!(sandbox.run_err(BUILD).contains("La/B;->f()I"));
    sandbox
        .write("tree/classes2.dex", crate::fixtures::build_dex(&[format_class("La/B;", "")]))
        .run_ok(BUILD);
    assert!(sandbox.run_ok("list classes new.apk").contains("La/B;"));
}

#[test]
fn decode_replaces_a_tree_only_with_force() {
    let sandbox = decode_fixture();
    let files = sandbox.list_files("tree");
    sandbox.write("tree/res/values/stale.xml", "").write("tree/notes.txt", "").write(STRINGS, "edited");
    assert_snapshot(
        sandbox.run_err("decode app.apk -o tree"),
        str![[r#"
error: tree: the output directory is not empty
  help: nothing was written; choose another directory, or overwrite with --force

"#]],
    );
    assert_eq!(sandbox.read_text(STRINGS), "edited");
    sandbox.run_ok("decode app.apk -o tree --force");
    std::fs::remove_file(sandbox.path("tree/notes.txt")).unwrap();
    assert_eq!(sandbox.list_files("tree"), files);
}

#[test]
fn build_rejects_unknown_formats_and_keeps_the_original() {
    let sandbox = decode_fixture();
    let mut errors = sandbox.run_err("build tree -o tree/original/dexsmith/original.apk --no-sign")
        + &sandbox.run_err("build . -o new.apk");
    replace_text(&sandbox, "tree/original/dexsmith/index.txt", "format 1", "format 2");
    errors += &sandbox.run_err(BUILD);
    assert_snapshot(
        errors,
        str![[r#"
error: tree/original/dexsmith/original.apk: the output would overwrite the tree's original APK
  help: choose another output path
error: .: this is not a decoded tree: it has no apktool.yml
error: tree/original/dexsmith/index.txt: the tree has a format that this version does not know
  help: build it with the version that decoded it

"#]],
    );
}

/// Returns the fixture's tree as Apktool writes it, without the original APK.
fn decode_as_apktool() -> Sandbox {
    let sandbox = decode_fixture();
    std::fs::remove_dir_all(sandbox.path("tree/original")).unwrap();
    sandbox
}

#[test]
fn full_build_of_a_decoded_tree_has_the_same_resources() {
    let sandbox = decode_as_apktool();
    let metadata = "!!brut.androlib.meta.MetaInfo\napkFileName: app.apk\npackageInfo:\n  forcedPackageId: '127'\n  renameManifestPackage: null\n\
                    sdkInfo:\n  minSdkVersion: '24'\n  targetSdkVersion: '34'\nunknownFiles: {}\nversionInfo:\n  versionCode: '7'\n  versionName: '1.10'\n";
    for _ in ["Apktool 3", "Apktool 2"] {
        assert_eq!(filter_lines(&build_and_diff(&sandbox), "^[-+]"), "");
        assert_eq!(sandbox.run_ok("list resources new.apk"), sandbox.run_ok("list resources app.apk"));
        sandbox.write("tree/apktool.yml", metadata);
    }
}

#[test]
fn full_build_locates_errors_in_smali() {
    let sandbox = decode_as_apktool();
    replace_text(&sandbox, MAIN, "const-string v0, \"Sign in failed\"", "throw v0");
    assert!(sandbox.run_err(BUILD).contains("Main.smali:"));
}

#[test]
fn assemble_into_applies_the_other_edits_of_a_tree() {
    let banner = crate::fixtures::build_dex(&[format_class("Lads/Banner;", "")]);
    let sandbox = decode_entries(&[build_entries(), vec![("assets/ads.dex".into(), banner)]].concat());
    std::fs::remove_dir_all(sandbox.path("tree/original")).unwrap();
    std::fs::remove_file(sandbox.path("tree/assets/ads.dex")).unwrap();
    sandbox.write("tree/smali_assets/ads/ads/Banner.smali", format_class("Lads/Banner;", ""));
    let command = "assemble tree --into app.apk -o new.apk --no-sign";
    sandbox.run_ok(command);
    sandbox.run_ok("diff app.apk new.apk");
    sandbox.write("tree/smali_assets/ads/ads/Banner.smali", format_class("Lads/Banner;", ".field a:I"));
    replace_text(
        &sandbox,
        "tree/AndroidManifest.xml",
        "<application",
        "<application android:debuggable=\"true\"",
    );
    replace_text(&sandbox, STRINGS, "Shop", "Store");
    assert_snapshot(
        sandbox.run_ok(command),
        str![[r#"
1 class unchanged
changed resource @string/app_name (0x7f0d0001)
replaced file AndroidManifest.xml
replaced file assets/ads.dex
wrote new.apk

"#]],
    );
    assert!(!sandbox.run_ok("list classes new.apk").contains("Banner"));
}

#[cfg(unix)]
#[test]
fn link_named_apktool_has_its_flags_and_default_paths() {
    let sandbox = create_sandbox();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_dexsmith"), sandbox.path("apktool")).unwrap();
    for line in
        ["d -f -s -k -m app.apk", "if app.apk -p frameworks -t vendor", "b app -d -f --use-aapt2 -nc -api 24"]
    {
        let mut command = std::process::Command::new(sandbox.path("apktool"));
        command.current_dir(sandbox.path("")).env("HOME", sandbox.path("")).env_remove("XDG_DATA_HOME");
        let output = command.args(line.split(' ')).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(sandbox.path("app/classes.dex").exists() && sandbox.path("frameworks/127-vendor.apk").exists());
    assert!(sandbox.run_ok("manifest app/dist/app.apk").contains("android:debuggable=\"true\""));
}
