//! Reading, searching and comparing resources, on an APK that aapt2 built.

use dexsmith_apk::testing::{TestApk, build_zip};
use dexsmith_apk::{Archive, MANIFEST};
use snapbox::{file, str};

use crate::fixtures::build_dex;
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const FIXTURE: &[u8] = include_bytes!("../../../resources/tests/fixture/app.apk");
const TABLE: &str = "resources.arsc";

/// Returns the fixture's entries, and code that loads some of its IDs.
pub fn build_entries() -> Vec<(String, Vec<u8>)> {
    let methods = [
        ("create", "const v0, 0x7f0a0001\nconst v0, 0x1020002\nconst v0, 0x7f7f0000"),
        ("bind", "sget v0, Llib/R$id;->ok:I\nsget v0, Llib/NotR$id;->ok:I"),
        (
            "click",
            "const/4 v0, 0\nsparse-switch v0, :keys\n:end\nreturn-void\n:keys\n.sparse-switch\n0x7f080003 -> :end\n.end sparse-switch",
        ),
        ("log", "const-string v0, \"Sign in failed\""),
        ("badge", "const v0, 0x7f080000"),
    ];
    let methods = methods
        .map(|(name, code)| format_method(&format!("static {name}()V"), 1, &format!("{code}\nreturn-void")));
    let main = format_class("Lcom/example/shop/Main;", &methods.concat());
    let archive = Archive::open(FIXTURE).unwrap();
    let entries = archive
        .entries()
        .iter()
        .map(|entry| (entry.name().to_owned(), archive.read(entry).unwrap().into_owned()));
    entries.chain([("classes.dex".to_owned(), build_dex(&[main]))]).collect()
}

pub fn write_entries(sandbox: &Sandbox, name: &str, entries: &[(String, Vec<u8>)]) {
    sandbox.write(
        name,
        build_zip(&Vec::from_iter(entries.iter().map(|(name, content)| (name.as_str(), content)))),
    );
}

/// Returns a sandbox with the fixture as `app.apk`.
pub fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    write_entries(&sandbox, "app.apk", &build_entries());
    sandbox
}

/// Replaces each `old` with `new`, which has the same length, in the entry `name`.
pub fn replace_in_entry(entries: &mut [(String, Vec<u8>)], name: &str, old: &[u8], new: &[u8]) {
    let (_, content) = entries.iter_mut().find(|(candidate, _)| candidate == name).unwrap();
    let offsets: Vec<_> = (0..content.len()).filter(|&offset| content[offset..].starts_with(old)).collect();
    assert!(!offsets.is_empty() && old.len() == new.len());
    offsets.into_iter().for_each(|offset| content[offset..][..new.len()].copy_from_slice(new));
}

#[test]
fn show_prints_every_kind_of_resource() {
    assert_snapshot(
        create_sandbox().run_ok("show app.apk @*/*"),
        file!["../../../resources/tests/fixture/show.txt"],
    );
}

#[test]
fn manifest_names_framework_resources_enums_and_flags() {
    let sandbox = create_sandbox();
    let print = |command| filter_lines(&sandbox.run_ok(command), "theme|Level|Mode|Changes|Pattern|value");
    assert_snapshot(
        print("manifest app.apk"),
        str![[r#"
        android:protectionLevel="signature|privileged" />
        android:theme="@android:style/Theme.Material"
            android:launchMode="singleTop"
            android:configChanges="orientation|screenSize">
                <data android:pathPattern=".*\.pdf" />
            android:value="12345" />

"#]],
    );
    assert_snapshot(
        print("manifest app.apk --numeric"),
        str![[r#"
        android:protectionLevel="0x12" />
        android:theme="@0x01030224"
            android:launchMode="1"
            android:configChanges="0x480">
                <data android:pathPattern=".*\.pdf" />
            android:value="12345" />

"#]],
    );
    assert_snapshot(
        print("show app.apk AndroidManifest.xml"),
        str![[r#"
        android:protectionLevel="signature|privileged" />
        android:theme="@android:style/Theme.Material"
            android:launchMode="singleTop"
            android:configChanges="orientation|screenSize">
                <data android:pathPattern=".*\\.pdf" />
            android:value="\u00312345" />

"#]],
    );
}

#[test]
fn show_accepts_ids_framework_names_and_text_xml() {
    let sandbox = create_sandbox();
    let selectors =
        ["@0x7f0d0001", "@android:attr/orientation", "@android:style/Theme.Material", "res/raw/notes.xml"];
    assert_snapshot(
        selectors.map(|selector| sandbox.run_ok(&format!("show app.apk {selector}"))).concat(),
        str![[r#"
@string/app_name (0x7f0d0001)
    default: <string name="app_name">Shop</string>
@android:attr/orientation (0x010100c4, since API level 1)
    default: <attr name="orientation">
        <enum name="horizontal" value="0" />
        <enum name="vertical" value="1" />
    </attr>
@android:style/Theme.Material (0x01030224, since API level 21)
<notes>plain text</notes>

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("show app.apk @color/accent --json"),
        str![[r##"
{"id":2130968576,"reference":"@color/accent","api_level":null,"values":[{"config":"","value":"#ffff8800","is_file":false,"xml":"<color name=\"accent\">#f80</color>"},{"config":"night","value":"@android:color/white","is_file":false,"xml":"<color name=\"accent\">@android:color/white</color>"}]}

"##]],
    );
}

#[test]
fn show_suggests_names_and_rejects_other_files() {
    let sandbox = create_sandbox();
    let selectors = ["@string/signin", "@string", "res/layout/logon.xml", "res/drawable/frame.9.png"];
    assert_snapshot(
        selectors.map(|selector| sandbox.run_err(&format!("show app.apk {selector}"))).concat(),
        str![[r#"
error: app.apk: no resource matches `@string/signin`
  help: did you mean `@string/sign_in`?
error: `@string` is not a resource
  help: write a type and a name, as in `@string/app_name`, or an ID
error: app.apk: there is no entry `res/layout/logon.xml`
  help: did you mean `res/layout/login.xml`?
error: app.apk/res/drawable/frame.9.png: the entry is not XML

"#]],
    );
}

#[test]
fn obfuscated_paths_and_names_are_resolved() {
    let (sandbox, mut entries) = (Sandbox::new(), build_entries());
    replace_in_entry(&mut entries, TABLE, b"res/layout/login.xml", b"r/aaaaaaaaaaaa/b.xml");
    replace_in_entry(&mut entries, TABLE, b"sign_in", b"a\x1b[2J/b");
    entries.iter_mut().find(|(name, _)| name == "res/layout/login.xml").unwrap().0 =
        "r/aaaaaaaaaaaa/b.xml".into();
    write_entries(&sandbox, "app.apk", &entries);
    assert!(sandbox.run_ok("show app.apk res/layout/login.xml").contains("\"@string/renamed_0x7f0d0008\""));
    assert_snapshot(
        sandbox.run_ok("show app.apk @string/renamed_0x7f0d0008"),
        str![[r#"
@string/a\u001b[2J/b (0x7f0d0008)
    default: <string name="renamed_0x7f0d0008">Sign in</string>
    de: <string name="renamed_0x7f0d0008">Anmelden</string>
    b+sr+Latn: <string name="renamed_0x7f0d0008">Prijava</string>

"#]],
    );
    assert!(sandbox.run_ok("list resources app.apk").contains("0x7f0d0008 @string/a\\u001b[2J/b\n"));
}

#[test]
fn list_prints_resources_and_files() {
    let sandbox = create_sandbox();
    assert_snapshot(
        filter_lines(&sandbox.run_ok("list resources app.apk"), "layout|xml"),
        str![[r#"
0x7f0a0000 @layout/login
0x7f0a0001 @layout/main
0x7f0a0002 @layout/start
0x7f100000 @xml/network

"#]],
    );
    assert_snapshot(
        filter_lines(&sandbox.run_ok("list resources app.apk --json"), "sign_in"),
        str![[r#"
{"id":2131558408,"type":"string","name":"sign_in","reference":"@string/sign_in"}

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("list files app.apk"),
        str![[r#"
AndroidManifest.xml
res/drawable/frame.9.png
res/layout/login.xml
res/layout/main.xml
res/layout-land/main.xml
res/raw/notes.xml
res/xml/network.xml
resources.arsc
classes.dex

"#]],
    );
}

#[test]
fn tables_of_splits_count_as_one() {
    let (sandbox, mut entries) = (Sandbox::new(), build_entries());
    let table = entries.remove(entries.iter().position(|(name, _)| name == TABLE).unwrap());
    let split = Archive::open(
        TestApk {
            package: "com.example.shop",
            split: Some("config.de"),
            version_code: 7,
            ..TestApk::default()
        }
        .build(),
    )
    .unwrap();
    write_entries(&sandbox, "set/base.apk", &entries);
    write_entries(
        &sandbox,
        "set/de.apk",
        &[(MANIFEST.into(), split.read(split.entry(MANIFEST).unwrap()).unwrap().into()), table],
    );
    assert!(sandbox.run_ok("show set @layout/login").contains("@string/sign_in"));
    assert!(sandbox.run_ok("manifest set").contains("@string/app_name"));
    assert!(sandbox.run_ok("show set de.apk/AndroidManifest.xml").contains("config.de"));
    assert!(sandbox.run_ok("list files set").contains("de.apk/resources.arsc\n"));
}

#[test]
fn show_names_ids_in_code_and_disassemble_does_not() {
    let sandbox = create_sandbox();
    assert_snapshot(
        filter_lines(&sandbox.run_ok("show app.apk *.Main"), "0x(7f|102)"),
        str![[r#"
    const v0, 0x7f080000    # @id/badge
        0x7f080003 -> :sswitch_4    # @id/ok
    const v0, 0x7f0a0001    # @layout/main
    const v0, 0x1020002    # @android:id/content
    const v0, 0x7f7f0000

"#]],
    );
    sandbox.run_ok("disassemble app.apk -o tree");
    assert!(!sandbox.read_text("tree/smali/com/example/shop/Main.smali").contains('@'));
}

#[test]
fn table_is_read_only_when_a_name_is_needed() {
    let (sandbox, mut entries) = (Sandbox::new(), build_entries());
    entries.iter_mut().find(|(name, _)| name == TABLE).unwrap().1.truncate(100);
    write_entries(&sandbox, "app.apk", &entries);
    assert_eq!(
        sandbox.run_ok_stderr("show app.apk *.Main.log")
            + &sandbox.run_ok_stderr("find app.apk --string Sign"),
        ""
    );
    assert_snapshot(
        sandbox.run_ok_stderr("show app.apk *.Main.create") + &sandbox.run_err("list resources app.apk"),
        str![[r#"
warning: app.apk/resources.arsc: a resource chunk has an invalid size at offset 0x0
error: app.apk/resources.arsc: a resource chunk has an invalid size at offset 0x0

"#]],
    );
}

#[test]
fn find_text_leads_from_the_screen_to_the_code() {
    let sandbox = create_sandbox();
    assert_snapshot(
        sandbox.run_args(&["find", "app.apk", "--text", "Sign in"]).stdout,
        str![[r#"
@layout/start: @layout/login
@string/alias: @string/sign_in
@string/sign_in: "Sign in"
res/layout/login.xml: <Button android:id="@id/ok" android:text="@string/sign_in">
res/layout/main.xml: <include layout="@layout/login">
Lcom/example/shop/Main;->bind()V+0x0: sget v0, Llib/R$id;->ok:I
Lcom/example/shop/Main;->click()V+0x1: sparse-switch v0, :sswitch_data_6
Lcom/example/shop/Main;->create()V+0x0: const v0, 0x7f0a0001    # @layout/main
Lcom/example/shop/Main;->log()V+0x0: const-string v0, "Sign in failed"

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("find app.apk --text Forgot -l"),
        str![[r#"
Lcom/example/shop/Main;->badge()V
Lcom/example/shop/Main;->create()V

"#]],
    );
    assert_snapshot(
        filter_lines(&sandbox.run_ok("find app.apk --text ANMELDEN -i"), "^@string/sign_in"),
        str![[r#"
@string/sign_in: "Anmelden" [de]

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("find app.apk --text Anmelden --reads *->ok"),
        str![[r#"
Lcom/example/shop/Main;->bind()V+0x0: sget v0, Llib/R$id;->ok:I
Lcom/example/shop/Main;->bind()V+0x2: sget v0, Llib/NotR$id;->ok:I

"#]],
    );
    // Neither another case nor a file's path matches.
    sandbox.run_negative("find app.apk --text ANMELDEN");
    sandbox.run_negative("find app.apk --text login.xml");
}

#[test]
fn find_resource_starts_from_a_name() {
    let sandbox = create_sandbox();
    assert_snapshot(
        sandbox.run_ok("find app.apk --resource R.id.badge"),
        str![[r#"
@id/badge
@layout/start: @layout/login
res/layout/login.xml: <view android:id="@id/badge">
res/layout/main.xml: <include layout="@layout/login">
Lcom/example/shop/Main;->badge()V+0x0: const v0, 0x7f080000    # @id/badge
Lcom/example/shop/Main;->create()V+0x0: const v0, 0x7f0a0001    # @layout/main

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("find app.apk --resource @android:id/content --json"),
        str![[r#"
{"input":"app.apk","dex":"classes.dex","item":"Lcom/example/shop/Main;->create()V","kind":"code","address":3,"text":"const v0, 0x1020002","resource":"@android:id/content"}

"#]],
    );
    let output = sandbox.run("find app.apk --resource @id/bagde");
    assert_eq!(output.status, 1);
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: app.apk: no resource matches `@id/bagde`
  help: did you mean `@id/badge`?

"#]],
    );
}

#[test]
fn diff_shows_resources_and_xml_as_text() {
    let (sandbox, mut entries) = (create_sandbox(), build_entries());
    replace_in_entry(&mut entries, TABLE, b"Anmelden", b"Einloggn");
    replace_in_entry(&mut entries, "res/layout/login.xml", b"Forgot", b"Missed");
    write_entries(&sandbox, "new.apk", &entries);
    assert_snapshot(
        sandbox.run_negative("diff app.apk new.apk"),
        str![[r#"
changed entry  res/layout/login.xml
--- res/layout/login.xml
+++ res/layout/login.xml
@@ -8,7 +8,7 @@
         style="@style/Base" />
     <view
         android:id="@id/badge"
-        android:text="Forgot it?"
+        android:text="Missed it?"
         app:edges="top|bottom"
         app:shape="round"
         class="com.example.shop.Badge" />
changed entry  resources.arsc
--- @string/sign_in
+++ @string/sign_in
@@ -1,3 +1,3 @@
 default: <string name="sign_in">Sign in</string>
-de: <string name="sign_in">Anmelden</string>
+de: <string name="sign_in">Einloggn</string>
 b+sr+Latn: <string name="sign_in">Prijava</string>

"#]],
    );
    assert_snapshot(
        sandbox.run_negative("diff app.apk new.apk --stat"),
        str![[r#"
changed entry  res/layout/login.xml
changed entry  resources.arsc
changed resource @string/sign_in  +1 -1
0 added, 0 removed, 3 changed

"#]],
    );
    sandbox.run_ok("diff app.apk new.apk --code-only");
}
