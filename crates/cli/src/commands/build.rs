use std::path::PathBuf;

use dexsmith::apk::ManifestEdits;
use dexsmith::{App, BuildOptions, Result};

use super::decode::FrameworkArg;
use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Build a tree from `decode` or from Apktool, verify the APK, and sign it
#[derive(Debug, clap::Args)]
#[command(visible_alias = "b")]
pub struct Args {
    /// The directory that has apktool.yml
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Output path
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Make the app debuggable
    #[arg(long)]
    debuggable: bool,
    /// Trust user-installed certificate authorities, and remove the network security config's pins
    #[arg(long)]
    trust_user_certs: bool,
    #[command(flatten)]
    frameworks: FrameworkArg,
    #[command(flatten)]
    checks: VerificationArgs,
    #[command(flatten)]
    signing: SigningArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        dexsmith_fs::check_output_is_not_input(&self.output, &self.frameworks.paths)?;
        let options = BuildOptions::default()
            .with_edit(self.checks.to_edit_options())
            .with_classpath(self.checks.classpath.open()?)
            .with_frameworks(self.frameworks.paths);
        let (app, mut report) = App::build(&self.directory, &options)?;
        let summary = console.with_open_app(app, |app| {
            let edits = ManifestEdits::default()
                .with_debuggable(self.debuggable)
                .with_trust_user_certs(self.trust_user_certs);
            report.other_changes.extend(app.edit_manifest(&edits)?);
            let output = self.signing.save(app, &self.output, console)?;
            Ok(EditSummary { edit_report: report.edit_report, other_changes: report.other_changes, output })
        })?;
        summary.print(console)
    }
}
