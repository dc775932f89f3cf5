use std::path::PathBuf;

use dexsmith::{Error, Result};

use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Align and sign an APK, or every APK of a set of splits
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app
    input: PathBuf,
    /// Output path; may be the same as INPUT
    #[arg(short, long, visible_alias = "out", value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    signing: SigningArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let output = console.with_app(&self.input, |app| {
            app.check_editable()?;
            if !app.is_signable() {
                return Err(Error::invalid_operation("only an APK can be signed, and this has no manifest")
                    .in_file(app.name()));
            }
            self.signing.save(app, &self.output, console)
        })?;
        console.print_summary(&output, |out| output.write_text(out));
        Ok(ExitStatus::Success)
    }
}
