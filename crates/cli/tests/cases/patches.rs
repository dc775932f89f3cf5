//! Each smali file in `patches/accepted` and `patches/rejected` is a patch, followed by a line `#! app` and the
//! smali of the app. The `.txt` file beside it is the expected output.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use snapbox::Data;

use crate::create_file_trials;
use crate::support::{Sandbox, assert_snapshot, filter_lines};

const PATCH_COMMAND: &str = "patch in.dex patch.smali -o out.dex";

pub fn create_trials() -> Vec<Trial> {
    let mut trials =
        create_file_trials("patches::accepted", "tests/cases/patches/accepted", check_accepted_patch);
    trials.extend(create_file_trials(
        "patches::rejected",
        "tests/cases/patches/rejected",
        check_rejected_patch,
    ));
    trials
}

/// Creates a sandbox with the `patch.smali` and the `in.dex` of the case at `path`.
fn create_sandbox(path: &Path) -> Sandbox {
    let text = fs::read_to_string(path).unwrap();
    let (patch, app) = text.split_once("#! app\n").expect("the case must have a line `#! app`");
    let sandbox = Sandbox::new();
    sandbox.write("patch.smali", patch).assemble_dex("in.dex", app);
    sandbox
}

/// The output must have no findings. The snapshot is its smali, without blank lines.
fn check_accepted_patch(path: &Path) {
    let sandbox = create_sandbox(path);
    sandbox.run_ok(PATCH_COMMAND);
    assert_eq!(sandbox.run_ok("verify out.dex"), "");
    let smali = filter_lines(&sandbox.run_ok("show out.dex * --use-locals"), ".");
    assert_snapshot(smali, Data::read_from(&path.with_extension("txt"), None));
}

/// No output may be written. The snapshot is the command's stderr.
fn check_rejected_patch(path: &Path) {
    let sandbox = create_sandbox(path);
    assert_snapshot(sandbox.run_err(PATCH_COMMAND), Data::read_from(&path.with_extension("txt"), None));
    assert!(!sandbox.path("out.dex").exists());
}
