//! The rules of the package parser and of the installer.

use dexsmith_apk::testing::{TestApk, build_binary_xml};
use dexsmith_apk::{Archive, CompressionMethod};
use snapbox::str;

use super::{assert_contains, format_manifest};
use crate::support::{Sandbox, assert_snapshot, format_class};

/// Creates a sandbox with `app.apk`, which has one class.
fn create_app(manifest: &str, entries: &[(&str, Vec<u8>)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_app("app.apk", manifest, &format_class("Lorg/app/Main;", ""), entries);
    sandbox
}

/// Returns the start of an ELF file for the processor `machine`.
fn build_elf_header(machine: u16) -> Vec<u8> {
    [&b"\x7fELF"[..], &[0; 14], &machine.to_le_bytes()].concat()
}

#[test]
fn invalid_manifest_fails_verify_and_edit_that_introduces_it() {
    let filter = "\n   intent-filter\n    action name=a.B";
    let cases = [
        (format_manifest("sharedUserId=1st.user", 34, ""), "not a valid package name"),
        (format_manifest("", 34, "\n  service"), "a <service> has no android:name"),
        (format_manifest("", 34, "\n  provider name=android.app.P"), "has no android:authorities"),
        (format_manifest("", 31, &format!("\n  receiver name=android.app.R{filter}")), "no android:exported"),
        (format_manifest("", 34, "\n  activity-alias name=.A targetActivity=.B"), "no earlier <activity>"),
        (format_manifest("", 34, "\n  meta-data name=key"), "neither android:value nor android:resource"),
        (
            format_manifest(
                "\n uses-permission name=a.B\n uses-permission-sdk-23 name=a.B usesPermissionFlags=1",
                34,
                "",
            ),
            "differ in",
        ),
        ("manifest package=org.app\n uses-sdk minSdkVersion=30".to_owned(), "no <application>"),
    ];
    let valid =
        create_app(&format_manifest("", 30, &format!("\n  receiver name=android.app.R{filter}")), &[]);
    assert_eq!(valid.run_ok("verify app.apk"), "");
    for (manifest, expected) in cases {
        let invalid = create_app(&manifest, &[]);
        assert_contains(&invalid.run_negative("verify app.apk"), expected);
        assert_contains(
            &invalid.run_ok_stderr("patch app.apk --add-file assets/a=app.apk --no-sign -o out.apk"),
            expected,
        );
        valid.write("new.xml", invalid.read_entry("app.apk", "AndroidManifest.xml").unwrap());
        assert_contains(
            &valid.run_err("patch app.apk --add-file AndroidManifest.xml=new.xml --no-sign -o out.apk"),
            expected,
        );
    }
    valid.write("new.xml", "not XML");
    assert_contains(
        &valid.run_err("patch app.apk --add-file AndroidManifest.xml=new.xml --no-sign -o out.apk"),
        "only compiled XML",
    );
}

#[test]
fn unreadable_manifest_fails_verify_of_apk_but_not_of_jar() {
    let sandbox = create_app(&format_manifest("", 34, ""), &[]);
    sandbox.write("new.xml", "not XML");
    sandbox.run_ok("patch app.apk --add-file AndroidManifest.xml=new.xml --no-verify --no-sign -o out.apk");
    assert_contains(&sandbox.run_negative("verify out.apk"), "[invalid-manifest]");
    assert_eq!(sandbox.write("out.jar", sandbox.read("out.apk")).run_ok("verify out.jar"), "");
}

#[test]
fn install_obstacles_precede_and_replace_advice_to_uninstall() {
    let sandbox = Sandbox::new();
    let manifests = [
        format_manifest("sharedUserId=android.uid.system", 34, ""),
        format_manifest("", 34, "testOnly=true"),
        format_manifest("", 22, ""),
        format_manifest("", 23, ""),
        format_manifest("isSplitRequired=true", 34, ""),
        format_manifest("", 34, "isSplitRequired=true"),
        format_manifest("requiredSplitTypes=base__abi,base__density", 34, ""),
        format_manifest("", 34, "\n  meta-data name=com.android.vending.splits.required value=true"),
        format_manifest("split=feature", 34, ""),
    ];
    let mut transcript = String::new();
    for manifest in manifests {
        sandbox.write_app("app.apk", &manifest, &format_class("Lorg/app/Main;", ""), &[]);
        let mut command = sandbox.create_command();
        command
            .env("XDG_CONFIG_HOME", sandbox.path("other_config"))
            .args(["sign", "app.apk", "-o", "app.apk"]);
        assert!(command.output().unwrap().status.success());
        let stderr = sandbox.run_ok_stderr("sign app.apk -o out.apk");
        let (obstacle, last_line) = stderr.trim_end().rsplit_once('\n').unwrap();
        assert!(last_line.contains("the signer differs") && !stderr.contains("uninstall"), "{stderr}");
        transcript += &format!("{obstacle}\n");
    }
    assert_snapshot(
        transcript,
        str![[r#"
app.apk: warning: android:sharedUserId is "android.uid.system", so the app installs only with the same signer as that shared user's other apps [shared-user]
    help: sign it with the device's platform key
app.apk: warning: android:testOnly is true, so a plain install fails [test-only]
    help: install it with `adb install -t`
app.apk: warning: the target SDK is 22, which Android 14 and later reject as too low [target-sdk]
    help: on those versions, install it with `adb install --bypass-low-target-sdk-block`
app.apk: warning: the target SDK is 23, which Android 15 and later reject as too low [target-sdk]
    help: on those versions, install it with `adb install --bypass-low-target-sdk-block`
app.apk: warning: this base APK requires its splits, and will not install alone [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`
app.apk: warning: this base APK requires its splits, and will not install alone [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`
app.apk: warning: the app requires a split of type "base__abi", and will not install without it [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`
app.apk: warning: this base APK requires its splits, and will not install alone [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`
app.apk: warning: this is the split "feature", which installs only with its base APK and with the same signer [missing-split]
    help: use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), and install them together with `adb install-multiple`

"#]],
    );
    // The signer of a shared user is unchanged.
    sandbox.write_app("app.apk", &format_manifest("sharedUserId=org.user", 34, "hasCode=false"), "", &[]);
    assert_contains(&sandbox.run_ok_stderr("sign app.apk -o out.apk"), "[shared-user]");
    assert_eq!(sandbox.run_ok_stderr("sign out.apk -o again.apk"), "");
}

#[test]
fn debuggable_app_stores_every_file_of_its_library_directories() {
    let name = "lib/arm64-v8a/libprobe.so.1";
    let sandbox = create_app(&format_manifest("", 34, "extractNativeLibs=false"), &[(name, vec![0; 5000])]);
    assert_eq!(sandbox.run_ok("verify app.apk"), "");
    assert_contains(&sandbox.run_ok_stderr("patch app.apk --debuggable --no-sign -o out.apk"), name);
    let archive = Archive::open(sandbox.read("out.apk")).unwrap();
    let entry = archive.entry(name).unwrap();
    assert_eq!(
        (entry.method(), archive.find_data_range(entry).unwrap().start % 16_384),
        (CompressionMethod::Stored, 0)
    );
    assert_eq!(sandbox.run_ok("verify out.apk"), "");
}

#[test]
fn debuggable_fails_if_other_file_would_count_as_library() {
    let sandbox = create_app(&format_manifest("", 34, ""), &[("lib/docs/notes.txt", Vec::new())]);
    assert_snapshot(
        sandbox.run_err("patch app.apk --debuggable --no-sign -o out.apk"),
        str![[r#"
app.apk: error: no device installs the app: lib/docs/notes.txt counts as a native library, but "docs" is not an ABI [native-library]
    in a debuggable app, every file below lib/ counts as a library
    help: remove that entry, or move it to the directory of an ABI, such as lib/arm64-v8a/

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert_eq!(
        sandbox.run_ok_stderr(
            "patch app.apk --debuggable --remove-file lib/docs/notes.txt --no-sign -o out.apk"
        ),
        ""
    );
}

#[test]
fn verify_reports_compressed_entry_that_must_be_stored() {
    let sandbox = create_app(&format_manifest("", 34, "useEmbeddedDex=true"), &[]);
    assert_snapshot(
        sandbox.run_ok("verify app.apk"),
        str![[r#"
app.apk/classes.dex: warning: the entry is compressed, which Android rejects because android:useEmbeddedDex is true [entry-storage]

"#]],
    );
    let signed =
        create_app(&format_manifest("", 34, "useEmbeddedDex=true"), &[("META-INF/A.SF", Vec::new())]);
    assert_contains(&signed.run_negative("verify app.apk"), "[entry-storage]");
}

#[test]
fn added_library_must_not_hide_those_of_app() {
    let (arm, arm64) = (build_elf_header(40), build_elf_header(183));
    let sandbox = create_app(&format_manifest("", 34, ""), &[("lib/armeabi-v7a/libgame.so", arm.clone())]);
    sandbox.write("arm.so", arm).write("arm64.so", arm64);
    let format_command = |file: &str| format!("patch app.apk --no-sign -o out.apk --add-file lib/{file}");
    assert_eq!(sandbox.run_ok_stderr(&format_command("armeabi-v7a/libhook.so=arm.so")), "");
    assert_eq!(sandbox.run_ok_stderr(&format_command("arm64-v8a/libgame.so=arm64.so")), "");
    let mut transcript = sandbox.run_err(&format_command("arm64-v8a/libhook.so=arm64.so"));
    for file in [
        "armeabi-v7a/libhook.so=arm64.so",
        "armeabi-v7a/hook.so=arm.so",
        "arm64/libhook.so=arm64.so",
        "armeabi/libhook.so=arm.so",
    ] {
        transcript += &sandbox.run_ok_stderr(&format_command(file));
    }
    assert_snapshot(
        transcript,
        str![[r#"
app.apk: error: lib/armeabi-v7a/libgame.so cannot be loaded on arm64-v8a devices, which use only lib/arm64-v8a/ [native-library]
    help: put the new library in lib/armeabi-v7a/ instead, built for that ABI

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification
app.apk/lib/armeabi-v7a/libhook.so: warning: this library is built for arm64-v8a, so armeabi-v7a devices cannot load it [native-library]
app.apk/lib/armeabi-v7a/hook.so: warning: the installer does not extract this library, because its name is not of the form lib/ABI/libNAME.so [native-library]
app.apk/lib/arm64/libhook.so: warning: no device loads this library, because "arm64" is not the directory of an ABI [native-library]
app.apk: warning: lib/armeabi/libhook.so cannot be loaded on armeabi-v7a devices, which use only lib/armeabi-v7a/ [native-library]
    help: add a build of libhook.so to lib/armeabi-v7a/

"#]],
    );
}

#[test]
fn changed_resource_files_must_stay_loadable() {
    let sandbox = Sandbox::new();
    let apk = TestApk {
        network_config: Some("network-security-config"),
        flags: vec![("hasCode", false)],
        ..TestApk::default()
    };
    sandbox
        .write("app.apk", apk.build())
        .write("text.xml", "not XML")
        .write("binary.xml", build_binary_xml("a"));
    let format_command = |flags: &str| format!("patch app.apk --no-sign -o out.apk {flags}");
    assert_eq!(
        sandbox.run_ok_stderr(&format_command(
            "--add-file res/xml/network.xml=binary.xml --add-file res/raw/a.xml=text.xml"
        )),
        ""
    );
    for flags in [
        "--add-file res/xml/network.xml=text.xml",
        "--add-file resources.arsc=text.xml",
        "--remove-file resources.arsc",
    ] {
        assert_contains(&sandbox.run_err(&format_command(flags)), "[resource-file]");
    }
    assert_contains(
        &sandbox.run_ok_stderr(&format_command("--remove-file res/xml/network.xml")),
        "Resources.NotFoundException",
    );
    assert_contains(
        &sandbox.run_ok_stderr(&format_command("--add-file classes3.dex=text.xml")),
        "Android does not load this file",
    );
}

#[test]
fn first_class_enables_code() {
    let sandbox = Sandbox::new();
    sandbox.write_app("app.apk", &format_manifest("", 34, "hasCode=false"), "", &[]);
    assert_snapshot(
        sandbox.expect_accepted_patch(&format_class("Lmod/Helper;", "")),
        str![[r#"
warning: app.apk: set android:hasCode to true, so that Android loads the new classes

"#]],
    );
    assert_contains(&sandbox.run_ok("manifest out.apk"), r#"android:hasCode="true""#);
    sandbox.write_app("app.apk", &format_manifest("", 34, ""), "", &[]);
    assert_contains(&sandbox.run_ok("verify app.apk"), "[has-code]");
}

#[test]
fn verify_warns_if_dex_version_needs_higher_min_sdk() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.smali", format_class("Lorg/app/Main;", ""))
        .run_ok("assemble a.smali --api 28 -o new.dex");
    sandbox.write_apk("app.apk", 24, &[("classes.dex", &sandbox.read("new.dex"))]);
    assert_snapshot(
        sandbox.run_ok("verify app.apk"),
        str![[r#"
warning: minSdk is 24, but Android loads DEX version 039 only from API level 28 [version]

"#]],
    );
}

#[test]
fn unknown_platform_permission_is_reported() {
    let sandbox = create_app(&format_manifest("\n permission name=OWN", 34, ""), &[]);
    let format_command = |name: &str| format!("patch app.apk --no-sign -o out.apk --add-permission {name}");
    for name in ["INTERNET", "SET_ALARM", "OWN", "com.android.vending.BILLING"] {
        assert_eq!(sandbox.run_ok_stderr(&format_command(name)), "");
    }
    let transcript = sandbox.run_err(&format_command("INTERNT"))
        + &sandbox.run_ok_stderr(&format_command("android.permission.CAMRA"));
    assert_snapshot(
        transcript,
        str![[r#"
error: INTERNT is not a known permission of the platform
  help: did you mean `INTERNET`?
  help: to request any other permission, write its full name, such as android.permission.INTERNT
warning: android.permission.CAMRA is not a known permission of the platform
  help: did you mean `CAMERA`?

"#]],
    );
}
