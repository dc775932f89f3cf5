//! Edits of resources, XML and the manifest without a decoded tree.

use dexsmith_apk::testing::{TestApk, build_binary_xml};
use snapbox::str;

use crate::resources::{build_entries, create_sandbox, replace_in_entry, write_entries};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const NAMESPACES: &str = r#"xmlns:android="http://schemas.android.com/apk/res/android" xmlns:tools="http://schemas.android.com/tools""#;
const PATCH: [&str; 5] = ["patch", "app.apk", "-o", "new.apk", "--no-sign"];

/// Patches the app with `args`. Returns the warnings, and each item and line that differs from the original.
#[track_caller]
fn patch_and_diff(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.run_args(&[&PATCH, args].concat());
    assert_eq!(output.status, 0, "{}", output.stderr);
    output.stderr
        + &filter_lines(&sandbox.run("diff app.apk new.apk").stdout, r"^(changed|added|removed|[-+][^-+])")
}

/// Asserts that patching with `args` fails and writes nothing. Returns the diagnostics without their excerpts.
#[track_caller]
fn patch_expecting_error(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.run_args(&[&PATCH, args].concat());
    assert_eq!(output.status, 2, "{args:?}: {}", output.stdout);
    assert!(!sandbox.path("new.apk").exists());
    filter_lines(&output.stderr.replace("error: stopped at 1 error\n", ""), r"error|-->|help:")
}

fn write_manifest_fragment(sandbox: &Sandbox, content: &str) {
    sandbox.write("mod/AndroidManifest.xml", format!("<manifest {NAMESPACES}>\n{content}\n</manifest>"));
}

fn write_xml_patch(sandbox: &Sandbox, file: &str, actions: &str) {
    sandbox.write("fix.smali", format!(".patch xml {file}\n{actions}\n.end patch\n"));
}

#[test]
fn set_resource_changes_one_configuration() {
    let values = [
        "string/app_name= It's <a=b> \\n",
        "string/sign_in=Enter",
        "string/number=@string/app_name",
        "string/empty=\\@string/app_name",
        "bool/enabled=false",
        "color-night/accent=#123",
        "dimen/margin=4dp",
        "string-fr/sign_in=Entrer",
        "integer/limit=9",
        "integer/limit=-5",
    ];
    let args = Vec::from_iter(values.into_iter().flat_map(|value| ["--set-resource", value]));
    assert_snapshot(
        patch_and_diff(&create_sandbox(), &args),
        str![[r#"
warning: `@string/sign_in` keeps its value in 2 other configurations, such as `de`
  help: set `string-*/sign_in` to change every configuration
changed entry  resources.arsc
-default: <bool name="enabled">true</bool>
+default: <bool name="enabled">false</bool>
-night: <color name="accent">@android:color/white</color>
+night: <color name="accent">#123</color>
-default: <dimen name="margin">1.3dp</dimen>
+default: <dimen name="margin">4dp</dimen>
-default: <string name="app_name">Shop</string>
+default: <string name="app_name">" It\'s &lt;a=b&gt; \\n"</string>
-default: <string name="empty"></string>
+default: <string name="empty">\@string/app_name</string>
-default: <string name="number">42</string>
+default: <string name="number">@string/app_name</string>
-default: <string name="sign_in">Sign in</string>
+default: <string name="sign_in">Enter</string>
+fr: <string name="sign_in">Entrer</string>

"#]],
    );
}

#[test]
fn set_resource_with_wildcard_changes_every_configuration() {
    assert_snapshot(
        patch_and_diff(&create_sandbox(), &["--set-resource", "string-*/sign_in=Go"]),
        str![[r#"
changed entry  resources.arsc
-default: <string name="sign_in">Sign in</string>
-de: <string name="sign_in">Anmelden</string>
-b+sr+Latn: <string name="sign_in">Prijava</string>
+default: <string name="sign_in">Go</string>
+de: <string name="sign_in">Go</string>
+b+sr+Latn: <string name="sign_in">Go</string>

"#]],
    );
}

#[test]
fn set_resource_rejects_invalid_keys_and_values() {
    let (sandbox, too_long) = (create_sandbox(), format!("string/app_name={}", "a".repeat(40_000)));
    let values = [
        "string/signin=a",
        "strng/sign_in=a",
        "sign_in=a",
        "string-dee-x/sign_in=a",
        "bool/enabled=maybe",
        "layout/login=login.xml",
        "array/sizes=1",
        "string/alias=@string/alias",
        "string/alias=@string/missing",
        &too_long,
    ];
    assert_snapshot(
        values.map(|value| patch_expecting_error(&sandbox, &["--set-resource", value])).concat(),
        str![[r#"
error: the resource `@string/signin` does not exist
  help: did you mean `@string/sign_in`?
error: `strng` is not a resource type
  help: did you mean `string`?
error: `sign_in` does not have the form TYPE/NAME
error: the qualifier `x` in `dee-x` is unknown or out of order
error: `maybe` is not valid for a resource of type `bool`, whose formats are reference|boolean
error: `login.xml` is not valid for a resource of type `layout`, whose formats are reference
error: `@array/sizes` has no single value
  help: define it in `res/values` of a patch directory
error: `@string/alias` refers to itself
error: the resource `@string/missing` does not exist
error: app.apk: the string `aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa...` exceeds the table's limit of 32,767 bytes

"#]],
    );
}

#[test]
fn values_are_changed_in_the_split_that_has_them() {
    let (sandbox, mut entries) = (Sandbox::new(), build_entries());
    write_entries(&sandbox, "set/base.apk", &entries);
    replace_in_entry(&mut entries, "resources.arsc", b"de\0\0\0\0\0\0", b"fr\0\0\0\0\0\0");
    entries.retain(|(name, _)| name == "resources.arsc");
    let manifest =
        "manifest package=com.example.shop versionCode=7 split=config.fr\n application hasCode=false";
    entries.push(("AndroidManifest.xml".into(), build_binary_xml(manifest)));
    write_entries(&sandbox, "set/fr.apk", &entries);
    sandbox.write(
        "mod/res/values-fr/strings.xml",
        r#"<resources><string name="sign_in">Entrer</string></resources>"#,
    );
    for (output, edit) in [("flag", "--set-resource string-fr/sign_in=Entrer"), ("overlay", "mod")] {
        sandbox.run_ok(&format!("patch set {edit} -o {output}/ --no-sign"));
        let read_table = |directory| sandbox.read_entry(&format!("{directory}/base.apk"), "resources.arsc");
        assert_eq!(read_table(output), read_table("set"));
        assert!(sandbox.run_ok(&format!("show {output}/fr.apk @string/sign_in")).contains(">Entrer<"));
    }
}

#[test]
fn label_changes_the_application_and_its_launcher_entries() {
    let filter = "\n   intent-filter\n    category name=android.intent.category.LAUNCHER";
    let manifest = format!(
        "manifest package=org.app\n application label=App hasCode=false\n  activity name=.Settings label=App\
         \n  activity name=.Main label=Main{filter}\n  activity name=.Leaks label=Leaks{filter}\n  activity name=.Second{filter}"
    );
    let sandbox = Sandbox::new();
    write_entries(&sandbox, "app.apk", &[("AndroidManifest.xml".into(), build_binary_xml(&manifest))]);
    sandbox.run_ok("patch app.apk --label 42 -o new.apk --no-sign");
    assert_snapshot(
        filter_lines(&sandbox.run_ok("manifest new.apk"), r#"label|name="\."#),
        str![[r#"
        android:label="42"
            android:label="App"
            android:name=".Settings" />
            android:label="42"
            android:name=".Main">
            android:label="Leaks"
            android:name=".Leaks">
        <activity android:name=".Second">

"#]],
    );
    assert_snapshot(
        patch_and_diff(&create_sandbox(), &["--label", "@string/sign_in"]),
        str![[r#"
changed entry  AndroidManifest.xml
-        android:label="@string/app_name">
+        android:label="@string/sign_in">

"#]],
    );
}

#[test]
fn overlay_adds_and_replaces_values_and_files() {
    let sandbox = create_sandbox();
    let code = "const v0, @string/notice\nconst v0, @layout/extra\nconst v0, @android:string/ok\nreturn-void";
    sandbox
        .write(
            "mod/res/values/a.xml",
            r#"<resources><string name="notice">New</string><bool name="enabled">false</bool></resources>"#,
        )
        .write(
            "mod/res/layout/extra.xml",
            format!(r#"<TextView {NAMESPACES} android:id="@+id/extra" android:text="@string/notice"/>"#),
        )
        .write("mod/res/xml/network.xml", "<network-security-config/>")
        .write("mod/assets/data/plugin.dex", "data")
        .write("mod/assets/.DS_Store", "")
        .write("mod/Mod.smali", format_class("Lmod/Mod;", &format_method("static run()V", 1, code)));
    assert_snapshot(
        patch_and_diff(&sandbox, &["mod", "--set-resource", "string/notice=Newer"]),
        str![[r#"
+.class public Lmod/Mod;
+.super Ljava/lang/Object;
+# direct methods
+.method static run()V
+    .registers 1
+    const v0, 0x7f0d000b
+    const v0, 0x7f0a0003
+    const v0, 0x104000a
+    return-void
+.end method
added   entry  assets/data/plugin.dex
added   entry  res/layout/extra.xml
+<?xml version="1.0" encoding="utf-8"?>
+<TextView xmlns:android="http://schemas.android.com/apk/res/android"
+    android:id="@id/extra"
+    android:text="@string/notice" />
changed entry  res/xml/network.xml
-<network-security-config xmlns:android="http://schemas.android.com/apk/res/android">
-    <domain-config cleartextTrafficPermitted="true">
-        <domain>example.com</domain>
-    </domain-config>
-</network-security-config>
+<network-security-config xmlns:android="http://schemas.android.com/apk/res/android" />
changed entry  resources.arsc
-default: <bool name="enabled">true</bool>
+default: <bool name="enabled">false</bool>
+default: <id name="extra" />
+default: <item type="layout" name="extra" format="string">res/layout/extra.xml</item>
+default: <string name="notice">Newer</string>

"#]],
    );
    let new_resources = sandbox.run_ok("list resources new.apk");
    assert!(sandbox.run_ok("list resources app.apk").lines().all(|line| new_resources.contains(line)));
    assert_snapshot(
        filter_lines(&sandbox.run_ok("show new.apk mod.Mod"), "const "),
        str![[r#"
    const v0, 0x7f0d000b    # @string/notice
    const v0, 0x7f0a0003    # @layout/extra
    const v0, 0x104000a    # @android:string/ok

"#]],
    );
}

#[test]
fn overlay_creates_the_table_of_an_app_without_resources() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app.apk", TestApk::default().build())
        .write("mod/res/values/a.xml", r#"<resources><string name="notice">New</string></resources>"#)
        .write("mod/lib/arm64-v8a/libmod.so", "library")
        .run_ok("patch app.apk mod -o new.apk --no-sign --no-verify");
    assert!(sandbox.run_ok("show new.apk @string/notice").contains(">New<"));
    assert_eq!(sandbox.read_entry("new.apk", "lib/arm64-v8a/libmod.so").unwrap(), b"library");
}

#[test]
fn edit_of_a_file_with_a_newer_copy_warns() {
    let sandbox = create_sandbox();
    sandbox
        .write("old/res/layout-v30/login.xml", "<merge/>")
        .run_ok("patch app.apk old -o app.apk --no-sign");
    write_xml_patch(&sandbox, "res/layout/login.xml", r#".remove "//Button""#);
    sandbox.write("mod/res/layout/login.xml", "<merge/>");
    for patch in ["fix.smali", "mod"] {
        assert!(patch_and_diff(&sandbox, &[patch]).contains("load `res/layout-v30/login.xml` instead"));
    }
}

#[test]
fn resource_references_work_wherever_a_number_does() {
    let sandbox = create_sandbox();
    let switch = "const v0, @id/ok\nsparse-switch v0, :keys\n:end\nreturn v0\n:keys\n.sparse-switch\n@id/ok -> :end\n@id/badge -> :end\n.end sparse-switch";
    sandbox.write(
        "fix.smali",
        format!(
            ".patch class *.Main\n.field static final ID:I = @id/ok\n{}{}.end patch\n\
             .patch method *->getTitle\n.return @string/sign_in\n.end patch\n\
             .patch method *->log\n.at entry\nconst t0, @layout/login # @string/comment\n.end at\n.end patch",
            format_method("static select()I", 1, switch),
            format_method("static getTitle()I", 1, "const v0, 0\nreturn v0"),
        ),
    );
    assert_snapshot(
        filter_lines(&patch_and_diff(&sandbox, &["fix.smali"]), "0x7f"),
        str![[r#"
+.field static final ID:I = 0x7f080003
+    const v1, 0x7f0a0000
+    const v0, 0x7f0d0008
+    const v0, 0x7f080003
+        0x7f080000 -> :sswitch_0
+        0x7f080003 -> :sswitch_0

"#]],
    );

    let sandbox = create_sandbox();
    let errors = ["const t0, @string/signin", "const/16 t0, @id/ok", "const t0, @string"].map(|code| {
        sandbox.write("fix.smali", format!(".patch method *->log\n.at entry\n{code}\n.end at\n.end patch"));
        patch_expecting_error(&sandbox, &["fix.smali"])
    });
    assert_snapshot(
        errors.concat(),
        str![[r#"
error: the resource `@string/signin` does not exist
 --> fix.smali:3:11
  = help: did you mean `@string/sign_in`?
error: `@id/ok` does not fit `const/16`: the literal must be between -32768 and 32767
 --> fix.smali:3:14
  = help: use `const`
error: expected a number, found `@`
 --> fix.smali:3:11
  = help: write a resource as in `@string/app_name`

"#]],
    );
}

#[test]
fn manifest_fragment_is_merged() {
    let sandbox = create_sandbox();
    write_manifest_fragment(
        &sandbox,
        r#"<uses-sdk android:minSdkVersion="26" />
        <uses-permission android:name="${applicationId}.OTHER" />
        <permission android:name="com.example.shop.SYNC" tools:node="replace" />
        <application android:label="Mod" android:allowBackup="false" tools:replace="android:label" tools:remove="android:theme">
            <activity android:name="Main" android:exported="true">
                <intent-filter><data android:pathPattern=".*\\.pdf" /></intent-filter>
                <intent-filter><action android:name="mod.OPEN" /></intent-filter>
            </activity>
            <meta-data android:name="account" tools:node="remove" />
            <service android:name=".Missing" tools:node="remove" />
        </application>"#,
    );
    assert_snapshot(
        patch_and_diff(&sandbox, &["mod", "--debuggable"]),
        str![[r#"
warning: the app's manifest has no <service> com.example.shop.Missing to remove
  --> mod/AndroidManifest.xml:11:14
   |
11 |             <service android:name=".Missing" tools:node="remove" />
   |              ^^^^^^^
changed entry  AndroidManifest.xml
-        android:minSdkVersion="24"
+        android:minSdkVersion="26"
-    <permission
-        android:name="com.example.shop.SYNC"
-        android:protectionLevel="signature|privileged" />
+    <permission android:name="com.example.shop.SYNC" />
+    <uses-permission android:name="com.example.shop.OTHER" />
-        android:theme="@android:style/Theme.Material"
-        android:label="@string/app_name">
+        android:label="Mod"
+        android:debuggable="true"
+        android:allowBackup="false">
+            <intent-filter>
+                <action android:name="mod.OPEN" />
+            </intent-filter>
-        <meta-data
-            android:name="account"
-            android:value="12345" />

"#]],
    );
    sandbox.run_ok("patch new.apk mod -o again.apk --no-sign");
    sandbox.run_ok("diff new.apk again.apk");
}

#[test]
fn manifest_fragment_errors_are_located() {
    let sandbox = create_sandbox();
    let errors = [
        r#"<application android:label="Mod" />"#,
        r#"<application tools:node="delete" />"#,
        r#"<application tools:replace="android:label" />"#,
        r#"<application android:lable="Mod" />"#,
        r#"<application><service android:name=".Missing" /></application>"#,
        r#"<uses-sdk android:minSdkVersion="26" tools:node="strict" />"#,
        "<application>",
    ];
    let errors = errors.map(|content| {
        write_manifest_fragment(&sandbox, content);
        patch_expecting_error(&sandbox, &["mod"])
    });
    assert_snapshot(
        errors.concat(),
        str![[r#"
error: the app's manifest has another value for `label` of <application>
 --> mod/AndroidManifest.xml:2:14
  = help: add tools:replace="android:label" to the element
error: `delete` is not a value of `tools:node`
 --> mod/AndroidManifest.xml:2:14
  = help: its values are merge, mergeOnlyAttributes, remove, removeAll, replace, strict
error: `tools:replace` lists `label`, which has no new value
 --> mod/AndroidManifest.xml:2:14
error: the attribute `android:lable` does not exist, or is private
 --> mod/AndroidManifest.xml:2:14
  = help: did you mean `android:label`?
app.apk/AndroidManifest.xml: Lcom/example/shop/Missing;: error: the manifest names a service that is not defined [manifest-class]
error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification
error: the app's manifest has a different <uses-sdk>
 --> mod/AndroidManifest.xml:2:2
error: invalid XML: expected 'application' tag, not 'manifest'
 --> mod/AndroidManifest.xml:3:1

"#]],
    );
}

#[test]
fn xml_block_sets_removes_and_appends() {
    let sandbox = create_sandbox();
    write_xml_patch(
        &sandbox,
        "res/layout/login.xml",
        r#".set "//Button[@android:id='@+id/ok']" android:visibility "gone"
        .set "/*/*[2][@app:shape='round' and @class]" app:shape "square"
        .set "//Button/.." android:orientation "horizontal"
        .remove "//Button/@style"
        .append "/LinearLayout[@android:layout_width='fill_parent']" "<TextView android:id='@+id/notice' android:text='@string/app_name'/><Space/>"
        .remove "//Space"
        .end patch
        .patch xml res/layout-*/main.xml
        .set "/*" android:tag "a < \"b\""
        .end patch
        .patch xml AndroidManifest.xml
        .remove "//meta-data[@android:name='account']""#,
    );
    assert_snapshot(
        patch_and_diff(&sandbox, &["fix.smali"]),
        str![[r#"
changed entry  AndroidManifest.xml
-        <meta-data
-            android:name="account"
-            android:value="12345" />
changed entry  res/layout-land/main.xml
-<merge xmlns:android="http://schemas.android.com/apk/res/android" />
+<merge xmlns:android="http://schemas.android.com/apk/res/android" android:tag="a &lt; &quot;b&quot;" />
changed entry  res/layout/login.xml
-    android:orientation="vertical"
+    android:orientation="horizontal"
-        android:text="@string/sign_in"
-        style="@style/Base" />
+        android:visibility="gone"
+        android:text="@string/sign_in" />
-        app:shape="round"
+        app:shape="square"
+    <TextView
+        android:id="@id/notice"
+        android:text="@string/app_name" />
changed entry  res/layout/main.xml
-<merge xmlns:android="http://schemas.android.com/apk/res/android">
+<merge xmlns:android="http://schemas.android.com/apk/res/android" android:tag="a &lt; &quot;b&quot;">
changed entry  resources.arsc
+default: <id name="notice" />

"#]],
    );
}

#[test]
fn xml_block_errors_are_located() {
    let sandbox = create_sandbox();
    let cases = [
        ("res/layout/logn.xml", r#".remove "//Button""#),
        ("res/raw/notes.xml", r#".remove "//a""#),
        ("res/layout/login.xml", r#".remove "//Buton""#),
        ("res/layout/login.xml", r#".remove "//Button[@android:id='@id/badg']""#),
        ("res/layout/login.xml", r#".remove "//Button[text()]""#),
        ("res/layout/login.xml", r#".remove "/LinearLayout""#),
        ("res/layout/login.xml", r#".remove "//Button/@layout""#),
        ("res/layout/login.xml", r#".set "//Button" android:visibility "gon""#),
        ("res/layout/login.xml", r#".append "//Button" "<a""#),
        ("res/layout/login.xml", r#".append "/*" "<com.example.Missing/>""#),
        ("res/layout/login.xml", r#".delete "//Button""#),
        ("res/layout/login.xml", ""),
    ];
    let errors = cases.map(|(file, actions)| {
        write_xml_patch(&sandbox, file, actions);
        patch_expecting_error(&sandbox, &["fix.smali"])
    });
    assert_snapshot(
        errors.concat(),
        str![[r#"
error: there is no entry `res/layout/logn.xml`
 --> fix.smali:1:12
  = help: did you mean `res/layout/login.xml`?
error: `res/raw/notes.xml` is not binary XML
 --> fix.smali:1:12
  = help: replace the whole file instead
error: no element matches `//Buton`
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
  = help: did you mean `Button`?
error: no element matches `//Button[@android:id='@id/badg']`
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
  = help: did you mean `@id/badge`?
error: expected `@` or a position at character 10 of the path
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
  = help: a path has steps such as `/name`, `//name`, `/*` and `/..`, with `[@name='value']`, `[@name]` or `[2]`
error: the root element cannot be removed
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
error: no selected element has the attribute `layout`
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
error: `gon` is not valid for `visibility`, whose formats are reference|enum
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
  = help: did you mean `gone`?
error: invalid XML: expected a whitespace not '<'
 --> fix.smali:2:1
  = help: the file is `res/layout/login.xml`
app.apk/res/layout/login.xml: Lcom/example/Missing;: error: this entry names a view that is not defined [resource-class]
error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification
error: expected `.set`, `.remove` or `.append`, found `.delete`
 --> fix.smali:2:1
error: the block is empty
 --> fix.smali:1:1
  = help: say what to change before `.end patch`

"#]],
    );
}

#[test]
fn add_file_compiles_xml_text_only_where_android_needs_binary_xml() {
    let sandbox = create_sandbox();
    let text = format!(
        "\u{feff}<Button {NAMESPACES}\r\n android:id=\"@+id/added\" android:text=\"@string/sign_in\"/>"
    );
    sandbox.write("a.xml", &text).write("invalid.xml", text.replace("sign_in", "signin"));
    sandbox.write("table", &sandbox.read_entry("app.apk", "resources.arsc").unwrap()[..200]);
    let errors = ["res/layout/login.xml=invalid.xml", "resources.arsc=table"];
    assert_snapshot(
        errors.map(|file| patch_expecting_error(&sandbox, &["--add-file", file])).concat(),
        str![[r#"
error: the resource `@string/signin` does not exist
 --> invalid.xml:2:40
  = help: did you mean `@string/sign_in`?
app.apk/resources.arsc: error: a resource chunk has an invalid size at offset 0x0 [resource-file]
error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    let files = ["res/layout/login.xml=a.xml", "res/raw/notes.xml=a.xml", "assets/a.xml=a.xml"];
    patch_and_diff(&sandbox, &Vec::from_iter(files.into_iter().flat_map(|file| ["--add-file", file])));
    assert!(sandbox.read_entry("new.apk", "res/layout/login.xml").unwrap().starts_with(&[3, 0, 8, 0]));
    assert!(sandbox.run_ok("show new.apk res/layout/login.xml").contains(r#"android:id="@id/added""#));
    for name in ["res/raw/notes.xml", "assets/a.xml"] {
        assert_eq!(sandbox.read_entry("new.apk", name).unwrap(), text.as_bytes());
    }
}
