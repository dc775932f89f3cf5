//! `--verbose` prints the duration of each phase on standard error.

use crate::support::{Sandbox, format_class};

/// Returns a sandbox with `app.apk`, which has one DEX entry and needs a v1 signature.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let dex = sandbox.assemble_dex("in.dex", &format_class("Lapp/Main;", ""));
    sandbox.write_apk("app.apk", 21, &[("classes.dex", &dex)]);
    sandbox
}

#[test]
fn prints_timed_spans_without_changing_the_output() {
    let sandbox = create_sandbox();
    // The first run creates the debug key, and reports it as new.
    sandbox.run_ok("sign app.apk -o out.apk");
    let quiet = sandbox.run("sign app.apk -o out.apk");
    let quiet_apk = sandbox.read("out.apk");
    assert_eq!(quiet.stderr, "");

    for line in ["-v sign app.apk -o out.apk", "sign app.apk -o out.apk --verbose"] {
        let verbose = sandbox.run(line);
        assert_eq!((verbose.status, &verbose.stdout), (0, &quiet.stdout));
        assert!(sandbox.read("out.apk") == quiet_apk);
        assert!(verbose.stderr.lines().all(|line| line.contains("time.busy=")), "{}", verbose.stderr);
        for span in ["open_archive{", "inflate{", "load_key:", "sign_v1:", "sign_v2_v3:", "write_archive:"] {
            assert!(verbose.stderr.contains(span), "missing span {span} in:\n{}", verbose.stderr);
        }
    }
}

#[test]
fn does_not_log_passwords() {
    let sandbox = create_sandbox();
    sandbox.write("store.jks", b"\xfe\xed\xfe\xed");
    let stderr = sandbox
        .run_err("-v sign app.apk -o out.apk --ks store.jks --ks-pass pass:hunter2 --key-pass pass:hunter3");
    assert!(stderr.contains("load_key:") && !stderr.contains("hunter"), "{stderr}");
}

#[test]
fn escapes_control_characters_in_entry_names() {
    let sandbox = Sandbox::new();
    sandbox.write_apk("app.apk", 21, &[("assets/\x1b[2J\u{9b}.dex", b"content")]);
    let stderr = sandbox.run_ok_stderr("-v sign app.apk -o out.apk");
    assert!(stderr.contains("assets/") && !stderr.contains(['\x1b', '\u{9b}']), "{stderr:?}");
}

#[test]
fn short_flag_without_a_command_prints_the_version() {
    assert_eq!(Sandbox::new().run_ok("-v"), format!("dexsmith {}\n", env!("CARGO_PKG_VERSION")));
}
