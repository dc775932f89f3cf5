//! Bundles of split APKs, with variants and asset packs, and Android App Bundles.

use dexsmith_apk::testing::{TestApk, build_binary_xml, build_zip};
use dexsmith_apk::{Archive, Changes, MANIFEST, TABLE_OF_CONTENTS};
use snapbox::str;

use crate::fixtures::{build_apk, build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, filter_lines};

const ADD_FIELD: &str = ".patch class La/*;\n.field added:I\n.end patch\n";
const BASES: [&str; 3] = ["splits/base-master.apk", "splits/base-master_2.apk", "standalones/standalone.apk"];
const LIBRARY: &str = "lib/x86/liba.so";

/// Encodes a length-delimited protocol buffer field.
fn encode_field(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = u16::try_from(content.len()).unwrap();
    [&[tag << 3 | 2, length as u8 | 0x80, (length >> 7) as u8], content].concat()
}

/// Encodes a `BuildApksResult` whose variants have the given APK paths, and are numbered in order.
fn encode_table_of_contents(variants: &[&[&str]]) -> Vec<u8> {
    let encode_apk = |path: &&str| {
        let metadata_tag = if path.starts_with("splits/") { 3 } else { 4 };
        encode_field(2, &[encode_field(2, path.as_bytes()), encode_field(metadata_tag, &[])].concat())
    };
    let encode_variant = |(number, paths): (u8, &&[&str])| {
        let module = encode_field(2, &Vec::from_iter(paths.iter().flat_map(encode_apk)));
        encode_field(1, &[&module[..], &[3 << 3, number]].concat())
    };
    (0..).zip(variants).flat_map(encode_variant).collect()
}

/// Encodes an `XmlNode` for a manifest with a package, a compiled versionCode of 7, and one child.
fn encode_module_manifest() -> Vec<u8> {
    let android = b"http://schemas.android.com/apk/res/android";
    // Field 5 is the varint 0x0101021b. Field 6 is an `Item` with a `Primitive`, whose field 6 is a decimal.
    let (resource_id, item) = (vec![5 << 3, 0x9b, 0x84, 0x84, 0x08], encode_field(7, &[6 << 3, 7]));
    let version_code =
        [encode_field(1, android), encode_field(2, b"versionCode"), resource_id, encode_field(6, &item)];
    let element = [
        encode_field(1, &[encode_field(1, b"android"), encode_field(2, android)].concat()),
        encode_field(3, b"manifest"),
        encode_field(4, &version_code.concat()),
        encode_field(4, &[encode_field(2, b"package"), encode_field(3, b"com.example.app")].concat()),
        encode_field(5, &encode_field(2, b"\n  ")),
        encode_field(5, &encode_field(1, &encode_field(3, b"application"))),
    ];
    encode_field(1, &element.concat())
}

fn build_split(name: &'static str) -> TestApk {
    TestApk { split: Some(name), ..TestApk::default() }
}

fn build_asset_slice(name: &str, version_attribute: &str) -> Vec<u8> {
    let outline = format!(
        "manifest {version_attribute} package=com.example.app split={name}\n application hasCode=false"
    );
    build_zip(&[(MANIFEST, build_binary_xml(&outline))])
}

/// Writes `app.apks` as bundletool does: two variants of splits that share some APKs, a standalone variant whose
/// DEX merges the feature's, and asset slices.
fn create_sandbox() -> Sandbox {
    let [main, feature] = ["La/Main;", "La/Feature;"].map(format_runnable_class);
    let (main_dex, feature_dex, merged_dex) =
        (build_dex(&[&main]), build_dex(&[&feature]), build_dex(&[main, feature]));
    let build_base = |min_sdk, extract_native_libs, code: &[u8]| {
        let flags = vec![("extractNativeLibs", extract_native_libs)];
        let activities = vec!["a.Main"];
        TestApk { min_sdk, flags, activities, ..TestApk::default() }
            .with("classes.dex", code)
            .with("assets/a.txt", "old")
    };
    let [old_base, new_base, standalone] = BASES;
    let (feature, abi) = ("splits/feature-master.apk", "splits/base-x86.apk");
    let toc =
        encode_table_of_contents(&[&[standalone], &[old_base, feature, abi], &[new_base, feature, abi]]);
    let entries = [
        (TABLE_OF_CONTENTS, toc),
        ("asset-slices/intro-master.apk", build_asset_slice("intro", "versionCode=1")),
        ("asset-slices/levels-master.apk", build_asset_slice("levels", "versionName=v1")),
        (old_base, build_base(21, true, &main_dex).build()),
        (new_base, build_base(29, false, &main_dex).build()),
        (feature, build_split("feature").with("classes.dex", feature_dex).build()),
        (abi, build_split("config.x86").with(LIBRARY, "old").build()),
        (standalone, build_base(19, true, &merged_dex).with(LIBRARY, "old").build()),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("app.apks", build_zip(&entries)).write("fix.smali", ADD_FIELD).write("new.txt", "new");
    sandbox
}

fn read_nested_entry(sandbox: &Sandbox, apk: &str, entry: &str) -> Option<Vec<u8>> {
    let archive = Archive::open(sandbox.read_entry("out.apks", apk).unwrap()).unwrap();
    archive.entry(entry).map(|entry| archive.read(entry).unwrap().into_owned())
}

#[test]
fn reads_newest_variant() {
    let sandbox = create_sandbox();
    assert_eq!(sandbox.run_ok_stderr("verify app.apks"), "");
    assert_snapshot(
        filter_lines(&sandbox.run_ok("info app.apks"), r"^\S"),
        str![[r#"
com.example.app
com.example.app, split config.x86
com.example.app, split feature
com.example.app, split intro
splits/base-master_2.apk/classes.dex
splits/feature-master.apk/classes.dex

"#]],
    );
}

#[test]
fn signs_every_apk_of_every_variant() {
    let sandbox = create_sandbox();
    sandbox.run_ok("sign app.apks -o out.apks");
    let [old, new] = ["app.apks", "out.apks"].map(|name| Archive::open(sandbox.read(name)).unwrap());
    assert!(
        old.entries().iter().map(|entry| entry.name()).eq(new.entries().iter().map(|entry| entry.name()))
    );
    assert_eq!(
        sandbox.read_entry("out.apks", TABLE_OF_CONTENTS),
        sandbox.read_entry("app.apks", TABLE_OF_CONTENTS)
    );
    let read_digest = |name: &str| filter_lines(&sandbox.run_ok(&format!("info out.apks/{name}")), "SHA-256");
    let digests = Vec::from_iter(new.bundled_apks().into_iter().map(|entry| read_digest(entry.name())));
    assert!(!digests[0].is_empty());
    assert_eq!(digests, [digests[0].as_str(); 7]);
}

#[test]
fn edits_reach_every_variant() {
    let sandbox = create_sandbox();
    let files =
        format!("--add-file {LIBRARY}=new.txt --add-file assets/b.txt=new.txt --remove-file assets/a.txt");
    sandbox.run_ok(&format!("patch app.apks fix.smali --debuggable --trust-user-certs {files} -o out.apks"));
    for (base, min_sdk) in BASES.into_iter().zip([21, 29, 19]) {
        assert!(sandbox.run_ok(&format!("show out.apks/{base} a.Main")).contains("added:I"), "{base}");
        let manifest = sandbox.run_ok(&format!("manifest out.apks/{base}"));
        for expected in
            ["debuggable=\"true\"", "@xml/network_security_config", &format!("minSdkVersion=\"{min_sdk}\"")]
        {
            assert!(manifest.contains(expected), "{base}: {manifest}");
        }
        let assets = ["assets/a.txt", "assets/b.txt"].map(|name| read_nested_entry(&sandbox, base, name));
        assert_eq!(assets, [None, Some(b"new".to_vec())], "{base}");
    }
    assert!(sandbox.run_ok(&format!("show out.apks/{} a.Feature", BASES[2])).contains("added:I"));
    for apk in ["splits/base-x86.apk", BASES[2]] {
        assert_eq!(read_nested_entry(&sandbox, apk, LIBRARY).unwrap(), b"new", "{apk}");
    }

    sandbox.write("map.txt", "a.Start -> a.Main:").run_ok("rename app.apks -m map.txt -o out.apks");
    for base in BASES {
        assert!(sandbox.run_ok(&format!("manifest out.apks/{base}")).contains("a.Start"), "{base}");
        sandbox.run_ok(&format!("show out.apks/{base} a.Start"));
    }
}

#[test]
fn rejects_edit_that_does_not_fit_another_variant() {
    let sandbox = create_sandbox();
    sandbox.write(
        "manifest.bin",
        build_binary_xml("manifest versionCode=1 package=com.example.app\n application"),
    );
    assert_snapshot(
        sandbox.run_err("patch app.apks --add-file AndroidManifest.xml=manifest.bin -o out.apks"),
        str![[r#"
app.apks/splits/base-x86.apk/AndroidManifest.xml: warning: Android will not install an APK that has no classes.dex unless android:hasCode is false [has-code]
    help: add the missing code, or set android:hasCode="false"
app.apks/splits/base-master_2.apk: warning: the target SDK is 1, which Android 14 and later reject as too low [target-sdk]
    help: on those versions, install it with `adb install --bypass-low-target-sdk-block`
error: app.apks/splits/base-master.apk: `AndroidManifest.xml` differs between the bundle's variants, so the edit cannot be copied to this APK
  the edit must also apply to the bundle's variant with app.apks/splits/base-master.apk
  to edit only the newest variant, save the bundle as a directory and use that as the input

"#]],
    );
    let interface = ".class interface abstract La/I;\n.super Ljava/lang/Object;\n.method public run()V\n.locals 0\nreturn-void\n.end method";
    let error = sandbox.write("I.smali", interface).run_err("patch app.apks I.smali -o out.apks");
    assert!(error.contains("minSdk is 19"), "{error}");
    assert!(!sandbox.path("out.apks").exists());
}

#[test]
fn directory_receives_one_variant() {
    let sandbox = create_sandbox();
    assert_snapshot(
        sandbox.run_ok_stderr("patch app.apks fix.smali -o out"),
        str![[r#"
app.apks/splits/base-x86.apk/AndroidManifest.xml: warning: Android will not install an APK that has no classes.dex unless android:hasCode is false [has-code]
    help: add the missing code, or set android:hasCode="false"
warning: omitted 2 variants for other devices: a directory receives only the variant with `splits/base-master_2.apk`

"#]],
    );
    assert_snapshot(
        sandbox.list_files("out").join("\n"),
        str![[r#"
asset-slices/levels-master.apk
base-master_2.apk
base-x86.apk
feature-master.apk
intro-master.apk
"#]],
    );
    assert!(sandbox.run_ok("show out a.Feature").contains("added:I"));
    sandbox.run_ok("repair app.apks -o copy/");
    assert_eq!(Some(sandbox.read("copy/base-master_2.apk")), sandbox.read_entry("app.apks", BASES[1]));
}

#[test]
fn directory_receives_safe_and_distinct_file_names() {
    let sandbox = Sandbox::new();
    let entries = [
        ("../a/App.apk", TestApk::default().build()),
        ("b/app.apk", build_split("first").build()),
        ("c/..\\-x.apk", build_split("second").build()),
        ("Android/obb/com.example.app/main.1.com.example.app.obb", b"expansion".to_vec()),
        (".profile", b"command".to_vec()),
        ("manifest.json", b"{}".to_vec()),
    ];
    sandbox.write("app.xapk", build_zip(&entries));
    assert_snapshot(
        sandbox.run_ok_stderr("sign app.xapk --no-sign -o out/"),
        str![[r#"
app.xapk/../a/App.apk/AndroidManifest.xml: warning: Android will not install an APK that has no classes.dex unless android:hasCode is false [has-code]
    help: add the missing code, or set android:hasCode="false"
app.xapk/b/app.apk/AndroidManifest.xml: warning: Android will not install an APK that has no classes.dex unless android:hasCode is false [has-code]
    help: add the missing code, or set android:hasCode="false"
app.xapk/c/..\-x.apk/AndroidManifest.xml: warning: Android will not install an APK that has no classes.dex unless android:hasCode is false [has-code]
    help: add the missing code, or set android:hasCode="false"
warning: omitted `.profile` and 1 more: a directory receives only the bundle's APK and OBB files

"#]],
    );
    assert_snapshot(
        sandbox.list_files("").join("\n"),
        str![[r#"
app.xapk
out/App.apk
out/_._-x.apk
out/app@2.apk
out/main.1.com.example.app.obb
"#]],
    );
    assert_eq!(sandbox.read("out/main.1.com.example.app.obb"), b"expansion");

    sandbox.write("here/App.apk", sandbox.read("app.xapk"));
    assert!(
        sandbox
            .run_err("sign here/App.apk --no-sign -o here")
            .contains("would overwrite one of the input files")
    );
}

#[test]
fn on_demand_asset_pack_needs_no_table_of_contents() {
    let sandbox = Sandbox::new();
    let entries = [
        ("base.apk", TestApk::default().build()),
        ("levels.apk", build_asset_slice("levels", "versionName=v1")),
    ];
    entries.iter().for_each(|(name, apk)| _ = sandbox.write(&format!("set/{name}"), apk));
    sandbox.write("set.apks", build_zip(&entries));
    for (input, output) in [("set", "out"), ("set.apks", "out.apks")] {
        sandbox.run_ok(&format!("sign {input} -o {output}"));
        assert!(sandbox.run_ok(&format!("info {output}/levels.apk")).contains("SHA-256"));
    }
    sandbox
        .write("old/base.apk", &entries[0].1)
        .write("old/levels.apk", build_asset_slice("levels", "versionName=v0"));
    assert!(sandbox.run_negative("diff old set --stat").contains("levels.apk/AndroidManifest.xml"));
}

#[test]
#[cfg(target_os = "linux")]
fn replaces_splits_whose_file_names_are_not_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let sandbox = Sandbox::new();
    let paths = [b"caf\xe8.apk", b"caf\xe9.apk"]
        .map(|name| sandbox.path("set").join(std::ffi::OsStr::from_bytes(name)));
    sandbox.write("set/base.apk", build_apk(&[format_runnable_class("La/Main;")]).build());
    for (path, split) in paths.iter().zip(["first", "second"]) {
        std::fs::write(path, TestApk { flags: vec![("hasCode", false)], ..build_split(split) }.build())
            .unwrap();
    }
    assert_eq!(sandbox.run_ok_stderr("sign set -o set"), "");
    assert_eq!(sandbox.list_files("set").len(), 3);
    assert_eq!(filter_lines(&sandbox.run_ok("info set"), "SHA-256").lines().count(), 3);
}

#[test]
fn diff_compares_other_files_of_bundles() {
    let (sandbox, base) = (Sandbox::new(), TestApk::default().build());
    sandbox.write("a.xapk", build_zip(&[("a.apk", &base[..]), ("main.obb", b"a"), ("same.txt", b"")]));
    sandbox.write(
        "b.xapk",
        build_zip(&[("b.apk", &base[..]), ("main.obb", b"b"), ("same.txt", b""), ("icon.png", b"")]),
    );
    assert_snapshot(
        sandbox.run_negative("diff a.xapk b.xapk --stat"),
        str![[r#"
added   entry  icon.png
changed entry  main.obb
1 added, 0 removed, 1 changed

"#]],
    );
    sandbox.run_ok("diff a.xapk b.xapk --code-only");
}

#[test]
#[cfg(unix)]
fn bundle_on_a_pipe_equals_bundle_in_a_file() {
    let sandbox = create_sandbox();
    sandbox.run_ok("sign app.apks -o out.apks");
    let output = sandbox.create_command().args(["sign", "app.apks", "-o", "/dev/stdout"]).output().unwrap();
    assert!(output.stdout == sandbox.read("out.apks"));
}

/// The splits total 240 MiB, and the process may allocate 150 MiB.
#[test]
#[cfg(target_os = "linux")]
fn rewrites_bundle_in_less_memory_than_its_size() {
    let sandbox = Sandbox::new();
    let content = vec![0; 80 << 20];
    // An entry that is named like a library is stored in an APK, and deflated in a new archive.
    let splits =
        ["first", "second", "third"].map(|name| build_split(name).with(LIBRARY, &content[..]).build());
    let base = TestApk::default().build();
    let entries = [("base.apk", &base), ("a.apk", &splits[0]), ("b.apk", &splits[1]), ("c.apk", &splits[2])];
    let (mut changes, mut deflated) = (Changes::new(), Vec::new());
    entries.iter().for_each(|&(name, apk)| _ = changes.put(name, &apk[..]));
    changes.write_zip(&mut deflated).unwrap();
    sandbox.write("stored.xapk", build_zip(&entries)).write("deflated.xapk", deflated);
    for input in ["stored.xapk", "deflated.xapk"] {
        let script = format!("ulimit -d 153600 && exec \"$0\" sign {input} --no-sign -j 1 -o out.xapk");
        let mut command = std::process::Command::new("sh");
        let output = command
            .args(["-c", &script, env!("CARGO_BIN_EXE_dexsmith")])
            .current_dir(sandbox.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{input}: {output:?}");
        assert!(sandbox.read_entry("out.xapk", "c.apk").unwrap() == splits[2]);
    }
}

#[test]
fn app_bundle_is_readable_but_not_editable() {
    let sandbox = Sandbox::new();
    let [main, second, feature] =
        ["La/Main;", "La/Second;", "La/Feature;"].map(|name| build_dex(&[format_runnable_class(name)]));
    let entries = [
        ("BundleConfig.pb", &[][..]),
        ("ads/manifest/AndroidManifest.xml", &[]),
        ("ads/dex/classes.dex", &feature),
        ("base/manifest/AndroidManifest.xml", &encode_module_manifest()),
        ("base/dex/classes2.dex", &second),
        ("base/dex/classes.dex", &main),
        ("base/assets/plugin.apk", &TestApk::default().build()),
    ];
    sandbox.write("app.aab", build_zip(&entries)).write("fix.smali", ADD_FIELD);
    assert_snapshot(
        filter_lines(&sandbox.run_ok("info app.aab"), r"^\S"),
        str![[r#"
Android App Bundle (.aab)
com.example.app
base/dex/classes.dex
base/dex/classes2.dex
ads/dex/classes.dex

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes app.aab"), "La/Main;\nLa/Second;\nLa/Feature;\n");
    sandbox.run_ok("disassemble app.aab -o tree");
    assert_snapshot(
        sandbox.list_files("tree").join("\n"),
        str![[r#"
smali/a/Main.smali
smali_classes2/a/Second.smali
split_ads/smali/a/Feature.smali
"#]],
    );
    assert_snapshot(
        sandbox.run_ok("manifest app.aab"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="7"
    package="com.example.app">
    <application />
</manifest>

"#]],
    );
    assert_eq!(sandbox.run_ok("verify app.aab"), "");
    sandbox.run_ok("extract app.aab a.Feature -o feature.dex");

    let expected = sandbox.run_err("patch app.aab fix.smali -o out.aab");
    assert_snapshot(
        &expected,
        str![[r#"
error: app.aab: this is an Android App Bundle (.aab), so only its code and its manifest can be read, and it cannot be edited
  help: convert it with `bundletool build-apks`, and use the .apks as the input

"#]],
    );
    for command in ["sign", "strip", "repair", "patch --debuggable", "patch --remove-file BundleConfig.pb"] {
        assert_eq!(sandbox.run_err(&format!("{command} app.aab -o out.aab")), expected, "`{command}`");
    }
}
