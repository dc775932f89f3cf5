//! File-based tests of the command: each patch case, example and code block of the documentation is a test.
//!
//! `SNAPSHOTS=overwrite cargo test` writes the expected output of a new or changed case.

mod docs;
mod examples;
mod patches;
#[allow(dead_code, reason = "shared with the `it` test target")]
#[path = "../it/support.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let trials = [docs::create_trials(), examples::create_trials(), patches::create_trials()];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}

/// Creates a test that passes unless `test` panics.
fn create_trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

/// Creates the test `{prefix}::{file stem}` for each smali file in `directory`, which is relative to the crate.
fn create_file_trials(prefix: &str, directory: &str, test: fn(&Path)) -> Vec<Trial> {
    let entries = resolve_path(directory).read_dir().unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "smali"));
    paths.sort();
    assert!(!paths.is_empty(), "`{directory}` contains no smali file");
    Vec::from_iter(paths.into_iter().map(|path| {
        create_trial(format!("{prefix}::{}", path.file_stem().unwrap().display()), move || test(&path))
    }))
}

/// Resolves `path` against the directory of this crate.
fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
