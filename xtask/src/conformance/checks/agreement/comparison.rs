//! Collects the errors that ART 14 and `dexsmith verify` report, and counts their agreement.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value};

use crate::art::{ArtVersion, Finding, FindingKind};
use crate::conformance::harness::Harness;
use crate::process::CommandExt;

/// A message for each rejected class or method. The key of an error in the whole file is empty.
pub type Errors = BTreeMap<String, String>;

/// The results of both verifiers for one file.
#[derive(Default)]
pub struct VerifierResults {
    pub art: Errors,
    pub dexsmith: Errors,
    /// The classes that ART cannot load because a supertype is absent. That is not an error: a device may have it.
    pub unresolved: Errors,
}

/// The outcomes of a set of mutants.
#[derive(Default)]
pub struct MutantStatistics {
    pub mutant_count: usize,
    /// The number of mutants that ART rejects.
    pub rejected_count: usize,
    pub disagreements: Vec<String>,
}

/// Verifies each of `files` with both verifiers.
pub fn run_verifiers(harness: &Harness, files: &[PathBuf]) -> Result<Vec<VerifierResults>> {
    let mut results: Vec<_> = files.iter().map(|_| VerifierResults::default()).collect();
    for (results, findings) in results.iter_mut().zip(harness.load_art()?.verify_files(
        ArtVersion::V14,
        harness.load_platform_stubs()?,
        files,
    )?) {
        for Finding { kind, item, message } in findings {
            match kind {
                FindingKind::Soft => None,
                FindingKind::Link if is_missing_class_error(&message) => {
                    results.unresolved.insert(item, message)
                }
                FindingKind::Link | FindingKind::Hard => results.art.insert(item, message),
                FindingKind::Structure | FindingKind::Crash => results.art.insert(String::new(), message),
            };
        }
    }
    let report = dexsmith!(harness, "verify", "--json").args(files).read_stdout_with_status(&[0, 1])?;
    for finding in Deserializer::from_slice(&report).into_iter::<Value>() {
        let finding = finding?;
        if finding["severity"] != "error" {
            continue;
        }
        let [file, item, rule, message] =
            ["file", "item", "rule", "message"].map(|key| finding[key].as_str().unwrap_or_default());
        let index = files.iter().position(|path| file.starts_with(&*path.to_string_lossy()));
        let index = index.with_context(|| format!("a finding names the unknown file {file}"))?;
        results[index].dexsmith.insert(item.to_owned(), format!("{message} [{rule}]"));
    }
    Ok(results)
}

/// Returns true if every exception in the chain of causes in `message` reports a class that was not found.
fn is_missing_class_error(message: &str) -> bool {
    message.split("Caused by: ").all(|exception| {
        ["java.lang.NoClassDefFoundError", "java.lang.ClassNotFoundException"]
            .iter()
            .any(|name| exception.starts_with(name))
    })
}

impl MutantStatistics {
    /// Counts the mutant `description`, given the error of each verifier.
    pub fn record(&mut self, description: &str, art_error: Option<String>, dexsmith_error: Option<String>) {
        self.mutant_count += 1;
        self.rejected_count += usize::from(art_error.is_some());
        let (verifier, error) = match (art_error, dexsmith_error) {
            (Some(error), None) => ("ART", error),
            (None, Some(error)) => ("dexsmith", error),
            _ => return,
        };
        self.disagreements.push(format!("{description}; only {verifier} rejects it: {}", error.trim_end()));
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.mutant_count += other.mutant_count;
        self.rejected_count += other.rejected_count;
        self.disagreements.extend(other.disagreements);
        self
    }
}
