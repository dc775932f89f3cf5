//! The options and the report of `verify --signature`.

use std::path::PathBuf;

use dexsmith::{App, Diagnostic, Result, SignatureOptions, SignerInfo};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Signatures")]
pub struct SignatureArgs {
    /// Verify only the APK signatures, as apksigner does
    #[arg(long, conflicts_with_all = ["structure", "classpath"])]
    pub signature: bool,
    /// The lowest API level that must accept them [default: the app's minSdk]
    #[arg(long, value_name = "LEVEL", requires = "signature")]
    min_sdk_version: Option<u32>,
    /// The highest API level that must accept them
    #[arg(long, value_name = "LEVEL", requires = "signature")]
    max_sdk_version: Option<u32>,
    /// Also verify this .idsig file
    #[arg(long, value_name = "FILE", requires = "signature")]
    v4_signature_file: Option<PathBuf>,
}

impl SignatureArgs {
    /// Returns the findings in the signatures of `app`, and a description of the verified signers.
    pub fn verify(&self, app: &App) -> Result<(Vec<Diagnostic>, String)> {
        let options = SignatureOptions::default()
            .with_min_sdk(self.min_sdk_version)
            .with_max_sdk(self.max_sdk_version)
            .with_v4_signature_file(self.v4_signature_file.clone());
        let report = app.verify_signatures(&options)?;
        let describe = |SignerInfo { subject, schemes, sha256, .. }: &SignerInfo| {
            format!("the signatures ({}) of {subject}, SHA-256 {sha256}", schemes.join(", "))
        };
        Ok((report.findings, Vec::from_iter(report.signers.iter().map(describe)).join(", and ")))
    }
}
