//! `merge` of split APKs.

use dexsmith_apk::testing::{build_binary_xml, build_zip};
use dexsmith_apk::{Archive, CompressionMethod, MANIFEST};
use dexsmith_resources::RESOURCES;
use dexsmith_resources::table::{Table, build_empty_table};
use snapbox::str;

use crate::fixtures::{build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot};

const SERVICE_FILE: &str = "META-INF/services/a.Plugin";

const BASE: &str = "manifest package=a.app versionCode=1 requiredSplitTypes=base__abi isolatedSplits=true
 uses-sdk minSdkVersion=19 targetSdkVersion=34
 uses-permission name=android.permission.INTERNET
 application isSplitRequired=true extractNativeLibs=false
  activity name=a.app.Feature splitName=feature
  meta-data name=com.android.vending.splits.required value=true
  meta-data name=com.android.stamp.type value=STAMP
  meta-data name=kept value=1";

const FEATURE: &str = "manifest package=a.app versionCode=1 split=feature isFeatureSplit=true
 uses-permission name=android.permission.INTERNET maxSdkVersion=20
 uses-permission name=android.permission.CAMERA
 application
  activity name=.Feature exported=true
   intent-filter
    action name=a.OPEN
  meta-data name=com.android.vending.derived.apk.id value=3
  uses-library name=a.library";

const ABI: &str = "manifest package=a.app versionCode=1 split=config.x86 splitTypes=base__abi
 application hasCode=false";

fn build_split(manifest: &str, entries: &[(&str, &[u8])]) -> Vec<u8> {
    build_zip(&[&[(MANIFEST, &build_binary_xml(manifest)[..])], entries].concat())
}

/// Builds a table with one file resource, at `res/a.9.png`.
fn build_table(package: &str, id: u32, name: &str) -> Vec<u8> {
    Table::parse(&build_empty_table(package, id))
        .unwrap()
        .with_resource("drawable", name, "res/a.9.png")
        .unwrap()
        .0
}

/// Writes the directory `splits`, whose APKs have entries of the same names.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let main_dex = build_dex(&[format_runnable_class("La/Main;")]);
    let feature_dex = build_dex(&[".class public La/app/Feature;\n.super Landroid/app/Activity;\n"]);
    for (name, manifest, dex, table) in [
        ("base", BASE, main_dex, build_table("a.app", 0x7f, "base")),
        ("feature", FEATURE, feature_dex, build_table("a.app.feature", 0x7e, "feature")),
    ] {
        let mut entries = vec![("classes.dex", &dex[..]), (RESOURCES, &table), ("assets/same.txt", b"same")];
        entries.extend(
            ["res/a.9.png", "assets/a.txt", "a.properties", SERVICE_FILE]
                .map(|entry| (entry, name.as_bytes())),
        );
        sandbox.write(&format!("splits/{name}.apk"), build_split(manifest, &entries));
    }
    sandbox.write(
        "splits/abi.apk",
        build_split(ABI, &[("lib/x86/liba.so", b"library"), ("META-INF/OLD.SF", b"old")]),
    );
    sandbox
}

#[test]
fn merges_manifests() {
    let sandbox = create_sandbox();
    sandbox.run_ok("merge splits -o app.apk --no-sign");
    assert_snapshot(
        sandbox.run_ok("manifest app.apk"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="1"
    package="a.app">
    <uses-sdk
        android:minSdkVersion="21"
        android:targetSdkVersion="34" />
    <uses-permission android:name="android.permission.INTERNET" />
    <application android:extractNativeLibs="false">
        <activity
            android:name=".Feature"
            android:exported="true">
            <intent-filter>
                <action android:name="a.OPEN" />
            </intent-filter>
        </activity>
        <meta-data
            android:name="kept"
            android:value="1" />
        <uses-library android:name="a.library" />
        <meta-data
            android:name="com.android.dynamic.apk.fused.modules"
            android:value="base,feature" />
    </application>
    <uses-permission android:name="android.permission.CAMERA" />
</manifest>

"#]],
    );
}

#[test]
fn merges_code_resources_and_files() {
    let sandbox = create_sandbox();
    assert_snapshot(
        sandbox.run_ok_stderr("merge splits -o app.apk"),
        str![[r#"
warning: splits/base.apk: omitted `assets/a.txt`: Android uses the different one in splits/feature.apk
warning: splits/feature.apk: omitted `a.properties`: Android uses the different one in splits/base.apk
warning: splits/base.apk: raised minSdk to 21, because earlier versions load only classes.dex

"#]],
    );
    sandbox.run_ok("verify app.apk --signature");
    assert_eq!(
        sandbox.read_entry("app.apk", "classes2.dex"),
        sandbox.read_entry("splits/feature.apk", "classes.dex")
    );
    for (entry, expected) in [
        ("res/a.9.png", "base"),
        ("res/a_2.9.png", "feature"),
        ("assets/a.txt", "feature"),
        ("a.properties", "base"),
        (SERVICE_FILE, "base\nfeature"),
        ("lib/x86/liba.so", "library"),
    ] {
        assert_eq!(sandbox.read_entry("app.apk", entry).unwrap(), expected.as_bytes(), "{entry}");
    }
    let archive = Archive::open(sandbox.read("app.apk")).unwrap();
    assert_eq!(archive.entry("lib/x86/liba.so").unwrap().method(), CompressionMethod::Stored);
    assert!(archive.entry("META-INF/OLD.SF").is_none());
    let table = sandbox.read_entry("app.apk", RESOURCES).unwrap();
    let table = Table::parse(&table).unwrap();
    assert_eq!(table.resolve_file_paths(0x7f01_0000), ["res/a.9.png"]);
    assert_eq!(table.resolve_file_paths(0x7e01_0000), ["res/a_2.9.png"]);
}

#[test]
fn output_is_the_same_for_a_directory_a_bundle_and_separate_apks() {
    let sandbox = create_sandbox();
    let mut entries = Vec::from(
        ["feature.apk", "base.apk", "abi.apk"].map(|name| (name, sandbox.read(&format!("splits/{name}")))),
    );
    entries.push(("Android/obb/main.obb", b"data".into()));
    sandbox.write("app.xapk", build_zip(&entries)).run_ok("merge splits -o directory.apk --no-sign");
    assert!(
        sandbox
            .run_ok_stderr("merge app.xapk -o bundle.apk --no-sign")
            .contains("omitted `Android/obb/main.obb`")
    );
    sandbox.run_ok("merge splits/feature.apk splits/abi.apk splits/base.apk -o files.apk --no-sign");
    assert_eq!(sandbox.read("bundle.apk"), sandbox.read("directory.apk"));
    assert_eq!(sandbox.read("files.apk"), sandbox.read("directory.apk"));
}

#[test]
fn merges_pending_edits() {
    let sandbox = create_sandbox();
    let mut app = dexsmith::App::open(sandbox.path("splits")).unwrap();
    app.patch(".patch class La/app/Feature;\n.field added:I\n.end patch\n").unwrap();
    app.add_file("assets/new.txt", b"new".into()).unwrap();
    let merged = dexsmith::App::merge_splits(&[&app], &Default::default()).unwrap();
    merged.save_with(sandbox.path("app.apk"), dexsmith_apk::Signing::Remove).unwrap();
    assert_eq!(sandbox.read_entry("app.apk", "assets/new.txt").unwrap(), b"new");
    assert!(sandbox.run_ok("show app.apk a.app.Feature").contains("added:I"));
}

#[test]
fn rejects_incomplete_or_inconsistent_sets() {
    let sandbox = create_sandbox();
    let ignored = build_split(ABI, &[("classes2.dex", b"ignored")]);
    sandbox.write("ignored.apk", ignored).write_apk("other.apk", 24, &[]);
    let errors = ["base.apk", "feature.apk", "base.apk other.apk", "base.apk splits/feature.apk ignored.apk"]
        .map(|inputs| sandbox.run_err(&format!("merge splits/{inputs} -o app.apk --no-sign")));
    assert_snapshot(
        errors.concat(),
        str![[r#"
splits/base.apk: error: the app requires a split of type "base__abi", and will not install without it [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification
error: splits/feature.apk: invalid set of split APKs: the base APK is missing
error: splits/base.apk: invalid set of split APKs: "other.apk" has package "com.example.app", but "splits/base.apk" has "a.app"
warning: ignored.apk: ignoring `classes2.dex`: Android stops loading at the missing `classes.dex`
error: ignored.apk: Android ignores `classes2.dex` in this APK, but would load it from the merged one
  help: remove that entry first

"#]],
    );
    assert!(!sandbox.path("app.apk").exists());
    sandbox.run_ok("merge splits/base.apk -o app.apk --no-sign --no-verify");
}
