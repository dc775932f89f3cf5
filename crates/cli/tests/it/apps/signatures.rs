//! `verify --signature`, the flags that select schemes, and `.idsig` files.

use dexsmith_apk::testing::{TestApk, build_zip};
use snapbox::str;

use crate::support::{Sandbox, assert_snapshot};

fn create_apk(min_sdk: u32, split: Option<&'static str>) -> Vec<u8> {
    TestApk { min_sdk, split, flags: vec![("hasCode", false)], ..TestApk::default() }.build()
}

/// Creates a sandbox with the unsigned `in.apk`, and the key pairs `p256` and `p384` as `.pk8` and `.crt` files.
fn create_sandbox(min_sdk: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["p256.pk8", "p256.crt", "p384.pk8", "p384.crt"] {
        let path = format!("{}/../apk/tests/fixtures/keys/{name}", env!("CARGO_MANIFEST_DIR"));
        sandbox.write(name, std::fs::read(path).unwrap());
    }
    sandbox.write("in.apk", create_apk(min_sdk, None));
    sandbox
}

const KEY: &str = "--key p256.pk8 --cert p256.crt";

#[test]
fn verify_reports_signers_or_violations() {
    let sandbox = create_sandbox(21);
    sandbox.run_ok(&format!("sign in.apk -o out.apk {KEY}"));
    assert_snapshot(
        sandbox.run_ok_stderr("verify out.apk --signature"),
        str![[r#"
note: out.apk: no findings; checked the signatures (v1, v2, v3) of CN=p256, SHA-256 [SHA-256]

"#]],
    );
    assert_snapshot(
        sandbox.run_negative("verify in.apk --signature"),
        str![[r#"
in.apk: error: the APK has no signature that API level 21 can verify [scheme-missing]

"#]],
    );
    assert_snapshot(
        sandbox.run_negative("verify out.apk --signature --min-sdk-version 17"),
        str![[r#"
out.apk: error: META-INF/CERT.EC: API level 17 does not support the digest sha256 (2.16.840.1.101.3.4.2.1) with ecPublicKey (1.2.840.10045.2.1) [signature-api-level]

"#]],
    );

    let mut modified = sandbox.read("out.apk");
    // The modification time of the first entry, which v1 does not cover.
    modified[10] ^= 1;
    sandbox.write("modified.apk", modified).run_ok("verify modified.apk --signature --max-sdk-version 23");
    assert_snapshot(
        sandbox.run_negative("verify modified.apk --signature --json"),
        str![[r#"
{"file":"modified.apk","severity":"error","rule":"digest-mismatch","item":null,"address":null,"offset":null,"message":"v3 signer #1: the APK's content does not match the signed digest; it was modified after signing","notes":[]}

"#]],
    );

    sandbox.write("a.jar", build_zip(&[("a", "")]));
    assert!(sandbox.run_err("verify a.jar --signature").contains("only an APK has signatures"));
    assert!(sandbox.run_err("verify out.apk --min-sdk-version 1").contains("--signature"));
}

#[test]
fn splits_must_have_the_signer_of_their_base() {
    let sandbox = create_sandbox(24);
    sandbox.write("split.apk", create_apk(24, Some("config.fr")));
    sandbox.run_ok(&format!("sign in.apk -o set/base.apk {KEY}"));
    sandbox.run_ok(&format!("sign split.apk -o set/fr.apk {KEY}"));
    sandbox.run_ok("verify set --signature");

    sandbox.run_ok("sign split.apk -o set/fr.apk --key p384.pk8 --cert p384.crt");
    sandbox.write(
        "set.xapk",
        build_zip(&["base.apk", "fr.apk"].map(|name| (name, sandbox.read(&format!("set/{name}"))))),
    );
    assert_snapshot(
        sandbox.run_negative("verify set set.xapk --signature"),
        str![[r#"
set/fr.apk: error: its signers differ from those of base.apk [signer-mismatch]
set.xapk/fr.apk: error: its signers differ from those of base.apk [signer-mismatch]

"#]],
    );
}

#[test]
fn flags_select_schemes() {
    let sandbox = create_sandbox(24);
    let sign = |flags: &str| sandbox.run(&format!("sign in.apk -o out.apk {flags}"));
    assert!(
        sign(&format!("--v1-signing-enabled --v3-signing-enabled false {KEY}"))
            .stdout
            .contains("signed (v1, v2)")
    );
    assert_snapshot(
        sign(&format!("--v1-signing-enabled=false --v2-signing-enabled=false {KEY}")).stderr,
        str![[r#"
in.apk: warning: the app's minSdk is 24, but it does not install below API level 28; enable v1 [scheme-missing]

"#]],
    );
    assert!(sign("--v2-signing-enabled false --no-sign").stderr.contains("cannot be used with"));
}

#[test]
fn v4_signature_is_written_beside_each_apk() {
    let sandbox = create_sandbox(24);
    let flags = format!("{KEY} --v4-signing-enabled true");
    assert!(sandbox.run_ok(&format!("sign in.apk -o out.apk {flags}")).contains("signed (v2, v3, v4)"));
    assert!(
        sandbox
            .run_ok_stderr("verify out.apk --signature --v4-signature-file out.apk.idsig")
            .contains("(v2, v3, v4)")
    );
    let warning = sandbox.run_ok_stderr(&format!("patch in.apk --debuggable -o out.apk {KEY}"));
    assert!(warning.contains("out.apk.idsig is the v4 signature of an earlier output"), "{warning}");
    sandbox.run_negative("verify out.apk --signature --v4-signature-file out.apk.idsig");

    let splits = [("base.apk", create_apk(24, None)), ("fr.apk", create_apk(24, Some("config.fr")))];
    sandbox.write("set.xapk", build_zip(&splits));
    assert!(sandbox.run_err(&format!("sign set.xapk -o out.xapk {flags}")).contains("to a directory"));
    sandbox.run_ok(&format!("sign set.xapk -o set/ {flags}"));
    assert_eq!(sandbox.list_files("set"), ["base.apk", "base.apk.idsig", "fr.apk", "fr.apk.idsig"]);
    sandbox.run_ok("verify set/fr.apk --signature --v4-signature-file set/fr.apk.idsig");
    if cfg!(unix) {
        assert!(sandbox.run_err(&format!("sign in.apk -o /dev/stdout {flags}")).contains("regular file"));
    }
}
