//! Output paths: overwrite protection, preserved entries, and secrets in messages.

use dexsmith_apk::MANIFEST;
use dexsmith_apk::testing::{TestApk, build_zip};
use snapbox::str;

use crate::fixtures::{build_apk, build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

#[test]
fn rejects_output_that_would_overwrite_input() {
    let (sandbox, code) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    sandbox
        .write("code/classes.dex", &code)
        .write("code/classes2.dex", build_dex(&[format_runnable_class("La/B;")]));
    sandbox.write("in.jar", build_zip(&[("classes.dex", &code), ("notes.txt", &code)]));
    sandbox.write("A.smali", format_runnable_class("La/A;")).write("map.txt", "a.A -> a.Z:");
    for (line, expected) in [
        (
            "extract code/classes2.dex a.B -o code",
            str![[r#"
error: code: the input is one DEX of this directory; writing it here would replace the other DEX files
  help: choose an output file, or use the whole directory as the input

"#]],
        ),
        (
            "merge code/classes2.dex in.jar/classes.dex -o in.jar",
            str![[r#"
error: in.jar: the input is one entry of this archive; writing it here would delete the other entries
  help: use the whole app as the input; only the changed entries are rewritten

"#]],
        ),
        (
            "patch in.jar A.smali -o A.smali",
            str![[r#"
error: A.smali: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
        (
            "merge in.jar code -o in.jar",
            str![[r#"
error: in.jar: the output contains only DEX code; writing it here would delete this archive's other entries
  help: choose another output path

"#]],
        ),
        (
            "assemble . -o A.smali",
            str![[r#"
error: A.smali: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
        (
            "patch in.jar --add-file a=map.txt -o map.txt",
            str![[r#"
error: map.txt: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
        (
            "strip in.jar --key-pass file:map.txt -o map.txt",
            str![[r#"
error: map.txt: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
        (
            "assemble A.smali -o ./A.smali",
            str![[r#"
error: ./A.smali: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
        (
            "rename in.jar --mapping map.txt -o map.txt",
            str![[r#"
error: map.txt: the output would overwrite one of the input files
  help: choose another output path

"#]],
        ),
    ] {
        assert_snapshot(sandbox.run_err(line), expected);
    }
    sandbox
        .write("in.apk", build_apk(&[format_runnable_class("La/A;")]).build())
        .run_ok("sign in.apk -o out.apk");
    let key = ".config/dexsmith/debug.pem";
    assert_snapshot(
        sandbox.run_err(&format!("sign in.apk --key {key} --cert {key} -o {key}")),
        str![[r#"
error: .config/dexsmith/debug.pem: the output would overwrite one of the input files
  help: choose another output path

"#]],
    );
}

#[test]
fn usage_error_does_not_echo_secret() {
    let sandbox = Sandbox::new();
    let pem = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----";
    for key_args in [
        &["--key", pem][..],
        &[&format!("--key={pem}")],
        &["--ks", "a.p12", "pass:hunter2"],
        &["--ks", "a.p12", "--ks-pass", "pass:", "hunter2"],
        &["--ks", "a.p12", "--ks-pass=pass:", "hunter2"],
        &["--ks", "a.p12", "--ks-pass:hunter2"],
    ] {
        let output = sandbox.run_args(&[&["patch", "in.apk", "-o", "out.apk"], key_args].concat());
        assert!(output.status == 2 && !output.stderr.contains("hunter2"), "{}", output.stderr);
    }
}

#[test]
fn rejects_single_apk_output_for_splits_and_reports_unrelated_apks() {
    let (sandbox, base) = (Sandbox::new(), build_apk(&[format_runnable_class("La/A;")]).build());
    sandbox
        .write("set.apks", build_zip(&[("base.apk", &base)]))
        .write("set/base.apk", &base)
        .write("out/old.apk", &base);
    assert_snapshot(
        sandbox.run_err("sign set.apks -o one.apk"),
        str![[r#"
error: one.apk: the input is a set of split APKs, which can't be saved as one APK
  help: use the extension .apks or a directory, or merge the splits first

"#]],
    );
    assert_snapshot(
        sandbox.run_ok_stderr("sign set -o out"),
        str![[r#"
warning: out/old.apk is not part of this output, and was not signed with it

"#]],
    );
}

#[test]
fn added_manifest_determines_signing_and_min_sdk() {
    let sandbox = Sandbox::new();
    sandbox.write_apk("old.apk", 16, &[]).write("old.xml", sandbox.read_entry("old.apk", MANIFEST).unwrap());
    sandbox.write("in.jar", build_zip(&[("classes.dex", build_dex(&[format_runnable_class("La/A;")]))]));
    let add = "--add-file AndroidManifest.xml=old.xml -o out.apk";
    assert_snapshot(
        sandbox.run_ok(&format!("patch in.jar {add}")),
        str![[r#"
added file AndroidManifest.xml
signed (v1, v2, v3) with new debug key [ROOT]/.config/dexsmith/debug.pem
wrote out.apk

"#]],
    );
    let default_method =
        format_class("interface abstract La/I;", &format_method("public run()V", 0, "return-void"));
    sandbox.write("I.smali", default_method);
    assert_snapshot(
        sandbox.run_err(&format!("patch in.jar I.smali {add}")),
        str![[r#"
error: an interface method with code needs DEX 037, which loads from API 24, but the app's minSdk is 16
 --> I.smali:3:1
  |
3 | .method public run()V
  | ^^^^^^^^^^^^^^^^^^^^^
  |
  = help: do without it, or pass `--api 24` if older systems need not load the result

error: stopped at 1 error

"#]],
    );
}

#[test]
fn no_op_edit_preserves_archive_entries() {
    let (sandbox, profile) = (Sandbox::new(), "assets/dexopt/baseline.prof");
    let app: TestApk = build_apk(&[format_runnable_class("La/A;")]).with(profile, "hot");
    sandbox.write("in.apk", app.build()).run_ok("repair in.apk -o repaired.APK");
    assert_eq!(sandbox.read("repaired.APK"), sandbox.read("in.apk"));
    assert_snapshot(
        sandbox.run_ok("strip in.apk -o stripped.apk"),
        str![[r#"
saved 0 bytes of DEX (0.0%): from 380 to 380
signed (v2, v3) with new debug key [ROOT]/.config/dexsmith/debug.pem
wrote stripped.apk

"#]],
    );
    assert_eq!(sandbox.read_entry("stripped.apk", profile).unwrap(), b"hot");
}

#[test]
#[cfg(unix)]
fn prints_report_to_stderr_when_output_is_stdout() {
    let (sandbox, code) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    let output = sandbox
        .write("in.dex", &code)
        .create_command()
        .args(["strip", "in.dex", "-o", "/dev/stdout"])
        .output()
        .unwrap();
    assert_eq!(output.stdout, code);
    assert_snapshot(
        String::from_utf8_lossy(&output.stderr),
        str![[r#"
saved 0 bytes of DEX (0.0%): from 380 to 380
linked in.dex: 1 class, 380 bytes, version 035
wrote /dev/stdout

"#]],
    );
}

#[test]
#[cfg(unix)]
fn writes_to_file_that_stdout_is_redirected_to() {
    use std::io::{Read, Seek, Write};

    let (sandbox, code) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    std::os::unix::fs::symlink("/dev/stdout", sandbox.write("in.dex", &code).path("link")).unwrap();
    let open = |name| std::fs::File::options().read(true).append(true).create(true).open(sandbox.path(name));
    let files =
        [("/dev/stdout", open("first")), ("link", open("second")), ("/dev/fd/1", tempfile::tempfile())];
    for (output, file) in files {
        let (mut file, mut content) = (file.unwrap(), Vec::new());
        file.write_all(b"prefix").unwrap();
        let mut command = sandbox.create_command();
        let result =
            command.args(["strip", "in.dex", "-o", output]).stdout(file.try_clone().unwrap()).output();
        assert!(result.unwrap().status.success());
        file.rewind().and_then(|()| file.read_to_end(&mut content)).unwrap();
        assert_eq!(content, [b"prefix", &code[..]].concat(), "-o {output}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn rejects_read_only_descriptor_as_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_dex(&[format_runnable_class("La/A;")])).write("notes.txt", "notes");
    let stdin = std::fs::File::open(sandbox.path("notes.txt")).unwrap();
    let output = sandbox.create_command().args(["strip", "in.dex", "-o", "/dev/stdin"]).stdin(stdin).output();
    assert_eq!((output.unwrap().status.code(), sandbox.read_text("notes.txt").as_str()), (Some(2), "notes"));
}

#[test]
fn extract_never_replaces_its_input() {
    let sandbox = Sandbox::new();
    let code = build_dex(&[format_runnable_class("La/A;"), format_runnable_class("La/B;")]);
    sandbox.write("in.dex", &code).write("code/classes.dex", &code);
    sandbox.write("in.jar", build_zip(&[("classes.dex", &code)]));
    for (input, output) in
        [("in.dex", "./in.dex"), ("in.jar", "in.jar"), ("code", "code/"), ("code", "code/classes.dex")]
    {
        let error = sandbox.run_err(&format!("extract {input} a.A -o {output}"));
        assert!(error.contains("would delete the input's other classes"), "{error}");
        assert_eq!(sandbox.run_ok(&format!("list classes {input}")), "La/A;\nLa/B;\n");
    }
    sandbox.run_ok("extract code a.A -o code/subset.dex");
    sandbox.run_ok("merge in.dex in.jar -o in.dex");
}

#[test]
fn warns_of_dex_files_and_classes_that_android_ignores() {
    let (sandbox, code) = (Sandbox::new(), build_dex(&[format_runnable_class("La/A;")]));
    sandbox.write("code/classes.dex", &code).write("code/classes3.dex", &code);
    assert_snapshot(
        sandbox.run_ok_stderr("list classes code"),
        str![[r#"
warning: code: ignoring `classes3.dex`: Android stops loading at the missing `classes2.dex`

"#]],
    );
    sandbox.write(
        "twice.apk",
        build_apk(&[format_runnable_class("La/A;"), format_runnable_class("La/A;")]).build(),
    );
    assert_snapshot(
        sandbox.run_ok_stderr("info twice.apk"),
        str![[r#"
warning: La/A; is defined in both classes.dex and classes2.dex; Android loads the one in classes.dex

"#]],
    );
}
