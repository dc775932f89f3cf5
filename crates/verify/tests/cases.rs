//! Runs each smali file in `tests/bytecode` as a test. To add a test, add a file.
//!
//! A file is verified together with `common-classes.smali`, and must produce exactly the findings that it
//! lists after `#~ `. `#! next dex` starts another DEX file, and `#! version 035` sets the version of all.
//! `SNAPSHOTS=overwrite` updates the message of a listed finding, but never its location, severity or rule.

#[allow(dead_code, reason = "shared with the `it` test target")]
#[path = "it/support.rs"]
mod support;

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use dexsmith_dex::Version;
use libtest_mimic::{Arguments, Failed, Trial};
use support::{COMMON_CLASSES, assemble_with_version, verify_files};

const FINDING_MARKER: &str = "#~ ";

fn main() -> ExitCode {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bytecode")).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "smali"));
    paths.sort();
    assert!(!paths.is_empty(), "`tests/bytecode` contains no smali file");
    let trials = paths.into_iter().map(|path| {
        Trial::test(format!("bytecode::{}", path.file_stem().unwrap().display()), move || {
            check_findings(&path)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// Compares the findings of the file at `path` with those that it lists, in any order.
fn check_findings(path: &Path) -> Result<(), Failed> {
    let text = fs::read_to_string(path)?;
    let version = if text.contains("#! version 035") { Version::V035 } else { Version::V039 };
    let sources = text.split("#! next dex").chain([COMMON_CLASSES]);
    let files = Vec::from_iter(sources.map(|smali| assemble_with_version(version, smali)));
    let mut actual = Vec::from_iter(verify_files(&files).iter().map(ToString::to_string));

    let mut missing =
        Vec::from_iter(text.lines().filter_map(|line| line.trim().strip_prefix(FINDING_MARKER)));
    assert!(!missing.is_empty(), "the file lists no finding");
    missing.retain(|expected| remove_first(&mut actual, |finding| finding == *expected).is_none());

    if !missing.is_empty() && env::var_os("SNAPSHOTS").is_some_and(|action| action == "overwrite") {
        let mut updated = text.clone();
        missing.retain(|expected| {
            let finding =
                remove_first(&mut actual, |finding| strip_message(finding) == strip_message(expected));
            finding.inspect(|finding| updated = updated.replacen(expected, finding, 1)).is_none()
        });
        fs::write(path, updated)?;
    }
    let missing = missing.iter().map(|finding| format!("\nmissing:    {finding}"));
    let differences =
        String::from_iter(missing.chain(actual.iter().map(|finding| format!("\nunexpected: {finding}"))));
    if differences.is_empty() { Ok(()) } else { Err(format!("the findings differ:{differences}").into()) }
}

fn remove_first(findings: &mut Vec<String>, predicate: impl Fn(&str) -> bool) -> Option<String> {
    findings.iter().position(|finding| predicate(finding)).map(|index| findings.remove(index))
}

/// Returns the location, severity and rule of a finding of the form `location: severity: message [rule]`.
fn strip_message(finding: &str) -> Vec<&str> {
    finding.split(": ").take(2).chain(finding.rsplit(" [").next()).collect()
}
