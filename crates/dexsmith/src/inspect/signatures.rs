//! Verifies the signatures of an app's APKs.

use std::path::PathBuf;

use dexsmith_base::{Diagnostic, InFile, Rule};
use foldhash::HashMap;

use crate::{App, Error, Result, SignerInfo};

/// The options of [`App::verify_signatures`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SignatureOptions {
    /// The lowest API level that must accept the signatures. The default is the app's minSdk.
    pub min_sdk: Option<u32>,
    /// The highest API level that must accept the signatures. By default there is no upper bound.
    pub max_sdk: Option<u32>,
    /// An `.idsig` file to verify too. The input must then be one APK.
    pub v4_signature_file: Option<PathBuf>,
}

dexsmith_base::impl_setters!(SignatureOptions {
    with_min_sdk => min_sdk: Option<u32>,
    with_max_sdk => max_sdk: Option<u32>,
    with_v4_signature_file => v4_signature_file: Option<PathBuf>,
});

/// The result of [`App::verify_signatures`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SignatureReport {
    /// An error for each APK whose signatures Android would reject, and warnings.
    pub findings: Vec<Diagnostic>,
    /// The signers of the base APK, each with the schemes that were verified. Empty if `findings` has an error.
    pub signers: Vec<SignerInfo>,
}

impl App {
    /// Verifies the signatures of each input APK as apksigner does, and that the splits have the signers of
    /// their base.
    /// Edits are ignored, because they are signed only when the app is saved.
    ///
    /// A missing or invalid signature is a finding. The call fails if the input is not an APK.
    pub fn verify_signatures(&self, options: &SignatureOptions) -> Result<SignatureReport> {
        let fail = |reason| Err(Error::invalid_operation(reason).in_file(self.name()));
        if self.apks.first().is_none_or(|base| !base.archive.is_apk()) {
            return fail("only an APK has signatures to verify, and this has no manifest");
        }
        if options.v4_signature_file.is_some() && self.apks.len() > 1 {
            return fail("a v4 signature belongs to one APK, and this is a set of splits");
        }
        let v4_signature = options.v4_signature_file.as_ref().map(dexsmith_fs::read_file).transpose()?;
        let max_sdk = options.max_sdk.unwrap_or(u32::MAX);
        let mut report = SignatureReport::default();
        // The variants of a bundle share most of their splits.
        let mut certificates_by_name = HashMap::default();
        for variant in self.iter_variants() {
            let base = &variant.apks[0];
            for apk in variant.iter_output_apks() {
                if !certificates_by_name.contains_key(&apk.name) {
                    // A split is installed only where its base is. An unreadable manifest is a finding at any level.
                    let declared = [base, apk].map(|apk| Some(apk.archive.read_manifest().ok()??.min_sdk));
                    let min_sdk = options.min_sdk.or(declared.into_iter().flatten().max()).unwrap_or(max_sdk);
                    let verification =
                        apk.archive.verify_signatures(min_sdk..=max_sdk, v4_signature.as_deref());
                    let verification = verification.in_file(&apk.path)?;
                    if certificates_by_name.is_empty() {
                        report.signers = verification.signers.iter().map(SignerInfo::new).collect();
                    }
                    report
                        .findings
                        .extend(verification.findings.into_iter().map(|finding| finding.in_file(&apk.path)));
                    certificates_by_name.insert(&apk.name, verification.current_certificates);
                }
                let [expected, actual] = [base, apk].map(|apk| &certificates_by_name[&apk.name]);
                if !expected.is_empty() && !actual.is_empty() && actual != expected {
                    let message = format!("its signers differ from those of {}", base.name);
                    report.findings.push(Diagnostic::error(Rule::SignerMismatch, message).in_file(&apk.path));
                }
            }
        }
        if report.findings.iter().any(Diagnostic::is_error) {
            report.signers.clear();
        }
        Ok(report)
    }
}
