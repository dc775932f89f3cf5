use std::path::PathBuf;

use dexsmith::{Result, Selector};

use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Copy selected classes into a new DEX
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// Class selectors, such as com.example.Gate or 'Lcom/example/*;'
    #[arg(required = true, value_name = "SELECTOR")]
    selectors: Vec<String>,
    /// Output path: a .dex, or a .jar, .zip or directory for multidex output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Also copy every class of the app that they depend on, transitively
    #[arg(long)]
    with_deps: bool,
    #[command(flatten)]
    checks: VerificationArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let selectors = self.selectors.iter().map(|text| text.parse()).collect::<Result<Vec<Selector>>>()?;
        let (extracted, report) = self.checks.with_app(console, &self.input, |app| {
            app.extract(&selectors, self.with_deps, &self.checks.to_edit_options())
        })?;
        let output = console.with_open_app(extracted, |extracted| {
            SigningArgs::default().save(extracted, &self.output, console)
        })?;
        EditSummary::new(report, output).print(console)
    }
}
