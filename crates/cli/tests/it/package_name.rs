//! `patch --package`.

use dexsmith_apk::MANIFEST;
use dexsmith_apk::testing::{TestApk, build_binary_xml, build_zip};
use dexsmith_resources::RESOURCES;
use dexsmith_resources::table::{APP_PACKAGE_ID, Table, build_empty_table};
use snapbox::str;

use crate::fixtures::{build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

/// The second provider's authority is the string resource `0x7f010000`.
const MANIFEST_OUTLINE: &str = "manifest package=a.app versionCode=1 sharedUserId=a.shared
 uses-sdk minSdkVersion=24 targetSdkVersion=34
 permission name=a.app.READ
 permission name=android.permission.BACKPORT
 uses-permission name=a.app.READ
 uses-permission name=b.other.READ
 queries
  provider authorities=b.other.files
 application name=.App taskAffinity=a.app.tasks
  activity name=Main permission=a.app.READ process=:remote
   meta-data name=android.support.PARENT_ACTIVITY value=.Main
   meta-data name=extension value=.png
  activity-alias name=.Alias targetActivity=.Main
  provider name=a.app.Files authorities=a.app.Files;legacy readPermission=a.app.READ
  provider name=.Search authorities=@2130771968";

fn create_sandbox() -> Sandbox {
    let code = "const-string v0, \"content://legacy/items\"\nconst-string v0, \"legacy mode\"\nreturn-void";
    let dex = build_dex(&[format_class("La/app/Main;", &format_method("static run()V", 1, code))]);
    let table = build_empty_table("a.app", APP_PACKAGE_ID);
    let (table, _) =
        Table::parse(&table).unwrap().with_resource("string", "authority", "a.app.search").unwrap();
    let screen = "navigation\n fragment name=.Home\n intent targetPackage=a.app data=content://legacy/1\n intent targetPackage=b.other";
    let entries = [
        (MANIFEST, build_binary_xml(MANIFEST_OUTLINE)),
        (RESOURCES, table),
        ("classes.dex", dex),
        ("res/xml/screen.xml", build_binary_xml(screen)),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("app.apk", build_zip(&entries));
    sandbox
}

#[test]
fn renames_everything_that_would_collide() {
    let sandbox = create_sandbox();
    let output = sandbox.run("patch app.apk --package c.copy -o copy.apk --no-sign");
    assert_snapshot(
        output.stdout + &output.stderr,
        str![[r#"
renamed package a.app to c.copy
renamed authority a.app.Files to c.copy.Files
renamed authority a.app.search to c.copy.search
renamed authority legacy to c.copy.legacy
renamed permission a.app.READ to c.copy.READ
wrote copy.apk
warning: app.apk: La/app/Main;->run()V still names the original app: const-string v0, "content://legacy/items"
  help: if it must name the copy, patch it with `.replace string`
app.apk: warning: android:sharedUserId is "c.copy.a.shared", so the app installs only with the same signer as that shared user's other apps [shared-user]
    help: sign it with the key of those apps, or sign all of them with one key and reinstall them together

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("manifest copy.apk") + &sandbox.run_ok("show copy.apk res/xml/screen.xml"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:sharedUserId="c.copy.a.shared"
    android:versionCode="1"
    package="c.copy">
    <uses-sdk
        android:minSdkVersion="24"
        android:targetSdkVersion="34" />
    <permission android:name="c.copy.READ" />
    <permission android:name="android.permission.BACKPORT" />
    <uses-permission android:name="c.copy.READ" />
    <uses-permission android:name="b.other.READ" />
    <queries>
        <provider android:authorities="b.other.files" />
    </queries>
    <application
        android:name="a.app.App"
        android:taskAffinity="c.copy.tasks">
        <activity
            android:name="a.app.Main"
            android:permission="c.copy.READ"
            android:process=":remote">
            <meta-data
                android:name="android.support.PARENT_ACTIVITY"
                android:value="a.app.Main" />
            <meta-data
                android:name="extension"
                android:value=".png" />
        </activity>
        <activity-alias
            android:name="a.app.Alias"
            android:targetActivity="a.app.Main" />
        <provider
            android:name="a.app.Files"
            android:readPermission="c.copy.READ"
            android:authorities="c.copy.Files;c.copy.legacy" />
        <provider
            android:name="a.app.Search"
            android:authorities="c.copy.search" />
    </application>
</manifest>
<?xml version="1.0" encoding="utf-8"?>
<navigation xmlns:android="http://schemas.android.com/apk/res/android">
    <fragment android:name="a.app.Home" />
    <intent
        android:targetPackage="c.copy"
        android:data="content://c.copy.legacy/1" />
    <intent android:targetPackage="b.other" />
</navigation>

"#]],
    );
    assert!(sandbox.run_ok("show copy.apk @string/authority").contains(">c.copy.search<"));
    let table = sandbox.read_entry("copy.apk", RESOURCES).unwrap();
    assert_eq!(Table::parse(&table).unwrap().describe_main_package().unwrap().1, "c.copy");
    assert_eq!(sandbox.read_entry("copy.apk", "classes.dex"), sandbox.read_entry("app.apk", "classes.dex"));
}

#[test]
fn renames_every_split() {
    let sandbox = Sandbox::new();
    let base = TestApk::default().with("classes.dex", build_dex(&[format_runnable_class("La/Main;")]));
    let split = TestApk { split: Some("config.de"), flags: vec![("hasCode", false)], ..TestApk::default() };
    sandbox.write("app/base.apk", base.build()).write("app/de.apk", split.build());
    sandbox.run_ok("patch app --package c.copy -o copy --no-sign");
    for apk in ["base", "de"] {
        assert!(sandbox.run_ok(&format!("manifest copy/{apk}.apk")).contains("package=\"c.copy\""));
    }
}

#[test]
fn copy_with_another_signer_is_not_reported_as_an_update() {
    let sandbox = create_sandbox();
    let key = dexsmith_apk::Signing::Key(dexsmith_apk::testing::get_test_key());
    dexsmith::App::open(sandbox.path("app.apk")).unwrap().save_with(sandbox.path("signed.apk"), key).unwrap();
    assert!(
        sandbox.run_ok_stderr("patch signed.apk --debuggable -o update.apk").contains("the signer differs")
    );
    assert!(
        !sandbox
            .run_ok_stderr("patch signed.apk --package c.copy -o copy.apk")
            .contains("the signer differs")
    );
}

#[test]
fn rejects_invalid_names() {
    let sandbox = create_sandbox();
    for name in ["copy", "android", "a..b", "a.1b", "a.b-c"] {
        let error = sandbox.run_err(&format!("patch app.apk --package {name} -o copy.apk"));
        assert!(error.contains("is not a valid package name"), "{error}");
    }
    let error = sandbox.run_err(&format!("patch app.apk --package a.{} -o copy.apk", "b".repeat(126)));
    assert!(error.contains("limit of 127 characters"), "{error}");
    assert!(!sandbox.path("copy.apk").exists());
}
