//! Checks an app before it is saved. The edits of its entries are checked here, all together, because one may depend
//! on a later one: a new layout on a new class, for example.

use std::collections::BTreeSet;

use dexsmith_analysis::Hierarchy;
use dexsmith_apk::{AppApk, Changes, ReferenceScope, Signing, check_installation, compare_entries, dex_name};
use dexsmith_base::{Diagnostic, InFile, Rule, Severity};
use foldhash::{HashMap, HashSet};

use super::instantiation::ClassChecker;
use super::{AppCode, check_manifest_format, enforce_findings};
use crate::{App, Result, VerifyMode};

/// The state of the checks that saving runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct OutputChecks {
    mode: VerifyMode,
    /// The entries whose content the caller supplied, and whose references to code are therefore unchecked.
    pub added_entries: BTreeSet<String>,
}

impl App {
    /// Sets how saving handles the errors that edits of the manifest and of other entries have introduced. By default,
    /// it fails.
    pub fn set_output_verification(&mut self, mode: VerifyMode) {
        self.output_checks.mode = mode;
    }

    /// Runs the checks of [`save`](Self::save) without writing anything. Fails if an edit of the manifest or of another
    /// entry has introduced an error, and adds a [warning](Self::take_warnings) for any other obstacle to installing.
    pub fn verify_output(&self) -> Result<()> {
        self.check_output(Signing::Remove).map(drop)
    }

    /// Like [`verify_output`](Self::verify_output), for an output with this `signing`. Returns true if a warning
    /// concerns installing.
    pub(crate) fn check_output(&self, signing: Signing<'_>) -> Result<bool> {
        let _span = tracing::debug_span!("check_output").entered();
        let (apks, mode) = (self.describe_apks(), self.output_checks.mode);
        let mut findings = self.classify_install_findings(check_installation(&apks));
        findings.extend(self.check_shared_user(signing));
        findings.extend(self.check_lost_manifests());
        let has_install_warnings = !findings.is_empty();
        if mode != VerifyMode::Skip && !apks.is_empty() {
            findings.extend(compare_entries(&apks));
            findings.extend(self.check_added_references()?);
        }
        enforce_findings(findings, mode)?.into_iter().for_each(|warning| self.warn(warning));
        Ok(has_install_warnings)
    }

    /// Makes those of `findings` that the input has too warnings, and those that an edit caused errors.
    fn classify_install_findings(&self, findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let is_fatal = |finding: &Diagnostic| finding.is_error() || finding.rule() == Some(Rule::HasCode);
        if !findings.iter().any(is_fatal) {
            return findings;
        }
        let input_findings = self.check_input_installation();
        // A message may differ only because a class was renamed, so a finding is new only if its kind has grown.
        let mut growth: HashMap<_, isize> = HashMap::default();
        for (findings, step) in [(&findings, 1), (&input_findings, -1)] {
            for finding in findings.iter().filter(|finding| is_fatal(finding)) {
                *growth.entry((finding.code, finding.location.file.clone())).or_default() += step;
            }
        }
        let input_findings = HashSet::from_iter(input_findings);
        let classify = |finding: Diagnostic| {
            let is_new = is_fatal(&finding)
                && !input_findings.contains(&finding)
                && growth[&(finding.code, finding.location.file.clone())] > 0;
            finding.with_severity(if is_new { Severity::Error } else { Severity::Warning })
        };
        findings.into_iter().map(classify).collect()
    }

    /// Returns the findings of the package manager's rules in the unedited archives.
    fn check_input_installation(&self) -> Vec<Diagnostic> {
        let manifests =
            Vec::from_iter(self.apks.iter().map(|apk| apk.archive.read_manifest().unwrap_or_default()));
        let changes = &Changes::new();
        let apks = self.apks.iter().zip(&manifests).map(|(apk, manifest)| {
            let has_dex = apk.archive.entry(&dex_name(0)).is_some();
            Some(AppApk {
                path: &apk.path,
                archive: &apk.archive,
                changes,
                manifest: manifest.as_ref()?,
                has_dex,
            })
        });
        check_installation(&apks.collect::<Option<Vec<_>>>().unwrap_or_default())
    }

    /// Returns a finding for each APK whose readable manifest an edit has removed, or replaced with an unreadable one.
    fn check_lost_manifests(&self) -> impl Iterator<Item = Diagnostic> {
        self.apks.iter().filter(|apk| apk.manifest.is_none()).filter_map(|apk| {
            apk.archive.read_manifest().ok()??;
            let warning =
                Diagnostic::warning(Rule::InvalidManifest, "without its manifest, the output is not an APK");
            check_manifest_format(apk).or(Some(warning.in_file(&apk.path)))
        })
    }

    /// Returns a warning if the app has a shared user, and `signing` may not keep its signer.
    fn check_shared_user(&self, signing: Signing<'_>) -> Option<Diagnostic> {
        let (id, base) = (self.manifest()?.shared_user_id.as_ref()?, self.apks.first()?);
        match signing {
            Signing::Keep => return None,
            #[cfg(feature = "signing")]
            Signing::Key(key)
                if base.archive.read_signers().is_ok_and(|signers| {
                    signers.iter().any(|signer| signer.certificate == *key.certificate())
                }) =>
            {
                return None;
            }
            _ => {}
        }
        let help = match id.starts_with("android.") {
            true => "sign it with the device's platform key",
            false => {
                "sign it with the key of those apps, or sign all of them with one key and reinstall them together"
            }
        };
        let message = format!(
            "android:sharedUserId is {id:?}, so the app installs only with the same signer as that shared user's other apps"
        );
        Some(Diagnostic::warning(Rule::SharedUser, message).in_file(&base.path).with_help(help))
    }

    /// Checks the classes that added entries name, and that the input's entries of the same names do not.
    fn check_added_references(&self) -> Result<Vec<Diagnostic>> {
        let names = Vec::from_iter(self.output_checks.added_entries.iter().map(String::as_str));
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let scope = ReferenceScope::Entries(&names);
        let mut references = self.find_references(scope)?;
        for (apk, references) in self.apks.iter().zip(&mut references) {
            let old = HashSet::from_iter(
                apk.archive.find_code_references(&Changes::new(), scope).in_file(&apk.path)?,
            );
            references.retain(|reference| !old.contains(reference));
        }
        if references.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let program = self.load_program()?;
        let code = AppCode::new(
            program.dexes().iter().map(|dex| (&self.dex_entries[dex.file_index].slot, vec![dex.file])),
        );
        let isolation = self.create_split_loaders().map(|loaders| code.index_classes(loaders));
        Ok(ClassChecker::new(self, &Hierarchy::new(program.files(), program.classpath()), isolation.as_ref())
            .check_new_references(&references))
    }
}
