//! Runs ART's verifier, and parses its findings.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Art, ArtVersion};
use crate::process::{CommandExt, format_excerpt};
use crate::zip;

/// A line of the launcher's `verify` command.
#[derive(Clone)]
pub struct Finding {
    pub kind: FindingKind,
    /// The descriptor of a class, the reference of a method, or the path of a file.
    pub item: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FindingKind {
    /// The file does not open.
    Structure,
    /// The class does not load.
    Link,
    /// The class or the method causes a `VerifyError`.
    Hard,
    /// The method passes verification, but may throw when it runs.
    Soft,
    /// ART crashed or timed out.
    Crash,
}

impl Art {
    /// Returns the descriptors of the classes in the core library and in the framework's stubs.
    pub fn list_boot_classes(&self) -> Result<HashSet<String>> {
        let framework = self.framework_stubs_path();
        let entries = [zip::read_entries(&self.library_path())?, zip::read_entries(&framework)?];
        let names = entries.iter().flatten().filter_map(|entry| entry.name.strip_suffix(".class"));
        Ok(names.map(|name| format!("L{name};")).collect())
    }

    /// Verifies each of `files` in its own class loader, and returns the findings of each. `boot_library` is added
    /// to the boot classpath.
    pub fn verify_files(
        &self,
        version: ArtVersion,
        boot_library: &Path,
        files: &[PathBuf],
    ) -> Result<Vec<Vec<Finding>>> {
        let framework = env::join_paths([&self.resolve_path("framework/framework.jar"), boot_library])?;
        let mut results = Vec::new();
        while results.len() < files.len() {
            let output = command!(self.launcher_path(version), "verify")
                .args(&files[results.len()..])
                .env("ART_FRAMEWORK", &framework)
                .capture_output()?;
            let mut findings = Vec::new();
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                let [kind, item, message] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                    bail!("ART printed a malformed line: {line}");
                };
                let kind = match kind {
                    "structure" => FindingKind::Structure,
                    "link" => FindingKind::Link,
                    "hard" => FindingKind::Hard,
                    "soft" => FindingKind::Soft,
                    "total" => {
                        results.push(std::mem::take(&mut findings));
                        continue;
                    }
                    _ => bail!("ART printed a line of an unknown kind: {line}"),
                };
                findings.push(Finding { kind, item: item.to_owned(), message: message.to_owned() });
            }
            if let Some(file) = files.get(results.len()) {
                let message = format!("{}\n{}", output.status, format_excerpt(&output.stderr));
                findings.push(Finding {
                    kind: FindingKind::Crash,
                    item: file.display().to_string(),
                    message,
                });
                results.push(findings);
            }
        }
        Ok(results)
    }
}
