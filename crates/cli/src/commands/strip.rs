use std::path::PathBuf;

use dexsmith::{Result, StripReport};
use dexsmith_base::Thousands;

use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Remove debug info and unused pool entries
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// Output path; may be the same as INPUT
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    checks: VerificationArgs,
    #[command(flatten)]
    signing: SigningArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let (outcome, stripped) = self.checks.with_app(console, &self.input, |app| {
            let (report, stripped) = app.strip(&self.checks.to_edit_options())?;
            Ok((EditSummary::new(report, self.signing.save(app, &self.output, console)?), stripped))
        })?;
        let StripReport { bytes_before, bytes_after, bytes_saved, .. } = stripped;
        outcome.print_with(console, &stripped, |out| {
            let percent = 100.0 * bytes_saved as f64 / bytes_before.max(1) as f64;
            let [before, after, saved] = [bytes_before, bytes_after, bytes_saved].map(Thousands);
            writeln!(out, "saved {saved} bytes of DEX ({percent:.1}%): from {before} to {after}")
        })
    }
}
