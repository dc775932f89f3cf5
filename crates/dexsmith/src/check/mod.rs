//! Checks an app as a whole: what the package manager and the class loader require beyond valid bytecode.
//!
//! | When | What is checked |
//! |---|---|
//! | [`App::verify`] | All rules, on the current state |
//! | An edit of code | The references from XML and between isolated splits, before and after the edit |
//! | Saving | The manifest and the other entries, against those of the input |

mod click_handlers;
mod code_edit;
mod instantiation;
mod loaders;
mod output;
mod permissions;
mod requirements;

use dexsmith_analysis::Hierarchy;
use dexsmith_apk::{AppApk, CodeReference, MANIFEST, ReferenceScope, SplitLoaders, check_installation};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Rule, Severity, pluralize};
use foldhash::HashSet;

use self::instantiation::ClassChecker;
pub(crate) use self::loaders::AppCode;
pub(crate) use self::output::OutputChecks;
use crate::app::ApkFile;
use crate::limits::MAX_APP_FINDINGS;
use crate::{App, Error, ErrorKind, Result, VerifyMode, VerifyReport};

impl App {
    /// Checks the app's packaging, and its references to `code`, which `hierarchy` describes.
    pub(crate) fn check_whole_app(&self, hierarchy: &Hierarchy<'_>, code: &AppCode<'_>) -> VerifyReport {
        let _span = tracing::debug_span!("check_whole_app").entered();
        let (apks, class_count) = (self.describe_apks(), code.count_class_definitions());
        let mut report = VerifyReport { class_count, apk_count: apks.len(), ..VerifyReport::default() };
        let Some(base) = apks.first() else {
            // A JAR may contain a plain-text manifest, which only a build reads.
            let is_apk = |apk: &&ApkFile| dexsmith_fs::has_extension(apk.path.as_ref(), "apk");
            report.findings.extend(self.apks.iter().filter(is_apk).filter_map(check_manifest_format));
            return report;
        };
        report.findings = check_installation(&apks);
        report.findings.extend(apks.iter().flat_map(|apk| apk.check_storage(base.manifest)));
        report.findings.extend(code.check_versions(&apks));
        let isolation = self.create_split_loaders().map(|loaders| code.index_classes(loaders));
        if let Some(isolation) = &isolation {
            let invisible = isolation.find_invisible_references().into_iter();
            report.findings.extend(invisible.map(|reference| reference.to_finding(self, Severity::Warning)));
        }
        match self.find_references(ReferenceScope::Required) {
            // The code of an APK in a system image may be stored outside it.
            Ok(_) if self.dex_entries.is_empty() => {}
            Ok(references) => {
                let names = references.iter().flatten().map(|reference| &reference.name);
                report.referenced_class_count = HashSet::from_iter(names).len();
                let checker = ClassChecker::new(self, hierarchy, isolation.as_ref());
                report.findings.extend(checker.check_references(&references));
            }
            Err(error) => {
                let message =
                    format!("the classes that XML files name were not checked: {}", error.message());
                report.findings.push(Diagnostic::warning(Rule::NotChecked, message).in_file(base.path));
            }
        }
        if let Some(omitted) = report.findings.get(MAX_APP_FINDINGS..).filter(|omitted| !omitted.is_empty()) {
            let severity = omitted.iter().map(|finding| finding.severity).max().unwrap_or(Severity::Warning);
            let summary = Diagnostic::new(
                severity,
                Rule::TooMany,
                format!("{} more findings about the app", omitted.len()),
            );
            report.findings.splice(MAX_APP_FINDINGS.., [summary.in_file(base.path)]);
        }
        report
    }

    /// Returns the references to code in the entries of each APK that are in `scope`.
    pub(crate) fn find_references(&self, scope: ReferenceScope<'_>) -> Result<Vec<Vec<CodeReference>>> {
        self.apks
            .iter()
            .map(|apk| apk.archive.find_code_references(&apk.changes, scope).in_file(&apk.path))
            .collect()
    }

    /// Returns the class loader of each APK, if the app has isolated splits.
    pub(crate) fn create_split_loaders(&self) -> Option<SplitLoaders> {
        SplitLoaders::from_manifests(
            &self.apks.iter().map(|apk| apk.manifest.as_ref()).collect::<Option<Vec<_>>>()?,
        )
    }

    /// Describes the APKs as they would be saved. Empty unless every archive has a readable manifest.
    pub(crate) fn describe_apks(&self) -> Vec<AppApk<'_, bytes::Bytes>> {
        let apks_with_dex =
            HashSet::from_iter(self.dex_entries.iter().filter_map(|entry| entry.slot.archive_index));
        let apks = self.apks.iter().enumerate().map(|(apk_index, apk)| {
            let manifest = apk.manifest.as_ref().filter(|_| self.kind() != crate::InputFormat::AppBundle);
            let (manifest, has_dex) = (manifest?, apks_with_dex.contains(&apk_index));
            Some(AppApk { path: &apk.path, archive: &apk.archive, changes: &apk.changes, manifest, has_dex })
        });
        apks.collect::<Option<_>>().unwrap_or_default()
    }
}

/// Returns an error if `apk` has a manifest that cannot be parsed.
fn check_manifest_format(apk: &ApkFile) -> Option<Diagnostic> {
    let error = apk.archive.read_manifest_after(&apk.changes).err()?;
    let finding = match error.code() {
        DiagnosticCode::LimitExceeded => Diagnostic::warning(Rule::NotChecked, error.message()),
        _ => Diagnostic::error(
            Rule::InvalidManifest,
            format!("Android rejects the manifest: {}", error.message()),
        )
        .with_help("Android reads only compiled XML, as aapt2 writes it"),
    };
    Some(finding.in_file(format_args!("{}/{MANIFEST}", apk.path)))
}

/// Fails with the errors among an edit's `findings`, unless `mode` accepts them. Otherwise returns all as warnings.
pub(crate) fn enforce_findings(mut findings: Vec<Diagnostic>, mode: VerifyMode) -> Result<Vec<Diagnostic>> {
    let error_count = findings.iter().filter(|finding| finding.is_error()).count();
    if mode == VerifyMode::Deny && error_count > 0 {
        let message = format!(
            "verification failed with {}; no output was written",
            pluralize(error_count, "error", "errors")
        );
        let errors = findings.into_iter().filter(Diagnostic::is_error).take(MAX_APP_FINDINGS);
        return Err(Error::new(ErrorKind::Verify, message).with_related(errors.collect()));
    }
    findings.sort_by_key(|finding| !finding.is_error());
    let omitted_count = findings.len().saturating_sub(MAX_APP_FINDINGS);
    let summary = (omitted_count > 0)
        .then(|| Diagnostic::warning(Rule::TooMany, format!("{omitted_count} more findings about the app")));
    let warnings =
        findings.into_iter().take(MAX_APP_FINDINGS).map(|finding| finding.with_severity(Severity::Warning));
    Ok(warnings.chain(summary).collect())
}
