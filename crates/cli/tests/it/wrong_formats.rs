//! Inputs of a format that a command does not read.

use dexsmith_apk::MANIFEST;
use dexsmith_apk::testing::{build_binary_xml, build_zip};
use snapbox::str;

use crate::fixtures::{build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot};

const CLASS_FILE: &[u8] = b"\xca\xfe\xba\xbe\0\0\0\x3d\0\x10";

#[test]
fn manifest_prints_binary_xml_file() {
    let sandbox = Sandbox::new();
    let mut xml = build_binary_xml("manifest package=org.example\n application debuggable=true");
    sandbox.write(MANIFEST, &xml).write("app.zip", build_zip(&[("res/a.xml", &xml)]));
    // Obfuscators zero the outer chunk type, which Android ignores.
    xml[0] = 0;
    sandbox.write("obfuscated", xml);
    let expected = sandbox.run_ok("manifest AndroidManifest.xml");
    assert_snapshot(
        &expected,
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="org.example">
    <application android:debuggable="true" />
</manifest>

"#]],
    );
    assert_eq!(sandbox.run_ok("manifest obfuscated"), expected);
    assert_eq!(sandbox.run_ok("manifest app.zip/res/a.xml"), expected);

    let expected = sandbox.run_err("info obfuscated");
    assert_snapshot(
        &expected,
        str![[r#"
error: obfuscated: this is a binary XML file, not a DEX file or an APK
  help: `dexsmith manifest` prints it; other commands need the APK that contains it

"#]],
    );
    for command in
        ["verify", "list classes", "dump", "find --string a", "sign -o a", "patch --debuggable -o a"]
    {
        assert_eq!(sandbox.run_err(&format!("{command} obfuscated")), expected, "`{command}`");
    }
}

#[test]
fn error_names_format_of_input() {
    let (sandbox, smali) = (Sandbox::new(), format_runnable_class("La/A;"));
    let contents: [&[u8]; 11] = [
        CLASS_FILE,
        b"\xca\xfe\xba\xbe\0\0\0\x02",
        b"\x02\0\x0c\0\x10\0\0\0",
        b"\x1f\x8b\x08\0",
        &[&[b'a'; 257][..], b"ustar\x0000"].concat(),
        b"",
        b"\n<!DOCTYPE html><title>404</title>",
        b"<?xml version=\"1.0\"?><manifest/>",
        b"# Comment\n.remove class La/A;",
        smali.as_bytes(),
        b"notes",
    ];
    let mut errors =
        contents.map(|content| sandbox.write("app.apkm", content).run_err("info app.apkm")).concat();
    sandbox.write("tree/smali/A.smali", &smali).write("set/toc.pb", "").write("dumps/0x1000.dex", "");
    errors.extend(["tree", "set", "dumps"].map(|directory| sandbox.run_err(&format!("info {directory}"))));
    assert_snapshot(
        errors,
        str![[r#"
error: app.apkm: this is a Java class file, not a DEX file or an APK
  help: compile it with d8 first
error: app.apkm: this is a Mach-O binary for iOS or macOS, not a DEX file or an APK
error: app.apkm: this is a resource table (resources.arsc), not a DEX file or an APK
  help: use the APK that contains it
error: app.apkm: this is a gzip file, not a DEX file or an APK
  help: unpack it first
error: app.apkm: this is a tar archive, not a DEX file or an APK
  help: unpack it first
error: app.apkm: this is an empty file, not a DEX file or an APK
error: app.apkm: this is an HTML page, not a DEX file or an APK
  help: the download may have failed
error: app.apkm: this is XML text, not a DEX file or an APK
error: app.apkm: this is a patch, not a DEX file or an APK
  help: pass the app before its patches
error: app.apkm: this is smali text, not a DEX file or an APK
  help: `dexsmith assemble` turns it into a DEX
error: app.apkm: this is a text file, not a DEX file or an APK
error: tree: this is a tree of smali, not a directory of APKs or of classesN.dex files
  help: `dexsmith assemble` turns it into a DEX
error: set: this is an unpacked .apks, not a directory of APKs or of classesN.dex files
  help: use the .apks itself, or pack this directory's content as a ZIP
error: dumps: the directory contains neither APKs nor a classes.dex
  help: use one file as the input, such as `dumps/0x1000.dex`

"#]],
    );
}

#[test]
fn dex_whose_magic_imitates_another_format_is_recovered() {
    let (sandbox, mut code) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    code[..4].copy_from_slice(b"\x89PNG");
    assert_eq!(sandbox.write("in.dex", code).run_ok("list classes in.dex"), "La/A;\n");
}

#[test]
fn warning_names_format_of_archive_without_dex() {
    let sandbox = Sandbox::new();
    let entry_names: [&[&str]; 4] =
        [&["a/A.class"], &["classes.jar", MANIFEST], &["Payload/A.app/Info.plist"], &["release/app.aab"]];
    let warnings = entry_names.map(|names| {
        let archive = build_zip(&Vec::from_iter(names.iter().map(|&name| (name, "content"))));
        sandbox.write("in.zip", archive).run_ok_stderr("list classes in.zip")
    });
    assert_snapshot(
        warnings.concat(),
        str![[r#"
warning: in.zip: this is a JAR of Java class files, not an APK or a JAR of DEX files
  help: compile it with d8 first
warning: in.zip: this is an Android library (.aar), not an APK or a JAR of DEX files
  help: compile its classes.jar with d8 first
warning: in.zip: entry "AndroidManifest.xml": not binary XML at offset 0x0
warning: in.zip: this is an iOS app (.ipa), not an APK or a JAR of DEX files
warning: in.zip: this is an archive of other files, not an APK or a JAR of DEX files
  help: to open one, append its name to the path, as in `/release/app.aab`

"#]],
    );
}

#[test]
fn error_names_format_of_binary_source() {
    let sandbox = Sandbox::new();
    sandbox.write("Helper.class", CLASS_FILE).write("in.dex", build_dex(&[format_runnable_class("La/A;")]));
    let lines = [
        "patch in.dex Helper.class -n",
        "assemble Helper.class -o a.dex",
        "assemble in.dex -o a.dex",
        "rename in.dex -m in.dex -o a.dex",
    ];
    assert_snapshot(
        lines.map(|line| sandbox.run_err(line)).concat(),
        str![[r#"
error: Helper.class: this is a Java class file, not smali text
  help: compile it with d8 first
error: Helper.class: this is a Java class file, not smali text
  help: compile it with d8 first
error: in.dex: this is a DEX file, not smali text
  help: disassemble it first
error: in.dex: this is a DEX file, not a mapping.txt

"#]],
    );
}
