use std::path::PathBuf;

use dexsmith::{App, Result};
use dexsmith_base::pluralize;
use dexsmith_fs::has_extension;

use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Merge split APKs into one APK, or the code of several inputs into as few DEX files as possible
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A set of split APKs, or apps and DEX files
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Output path: an .apk for splits; for code, a .dex, or a .jar, .zip or directory for multidex output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    checks: VerificationArgs,
    #[command(flatten)]
    signing: SigningArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let mut inputs = self.inputs.iter().map(App::open_mapped).collect::<Result<Vec<_>>>()?;
        inputs[0].set_classpath(self.checks.classpath.open()?);
        if has_extension(&self.output, "apk") && inputs.iter().all(App::is_signable) {
            return self.merge_splits(inputs, console);
        }
        let result = App::merge(&Vec::from_iter(&inputs), &self.checks.to_edit_options());
        inputs.into_iter().try_for_each(|input| console.with_open_app(input, |_| Ok(())))?;
        let (app, report, merged) = result?;
        let output = console.with_open_app(app, |app| self.signing.save(app, &self.output, console))?;
        EditSummary::new(report, output).print_with(console, &merged, |out| {
            write!(out, "merged {}", pluralize(merged.classes, "class", "classes"))?;
            if merged.duplicates > 0 {
                write!(
                    out,
                    ", skipping {}",
                    pluralize(merged.duplicates, "identical copy", "identical copies")
                )?;
            }
            writeln!(out)
        })
    }

    fn merge_splits(self, inputs: Vec<App>, console: &Console) -> Result<ExitStatus> {
        let result = App::merge_splits(&Vec::from_iter(&inputs), &self.checks.to_edit_options());
        inputs.into_iter().try_for_each(|input| console.with_open_app(input, |_| Ok(())))?;
        let output = console.with_open_app(result?, |app| self.signing.save(app, &self.output, console))?;
        console.print_summary(&output, |out| output.write_text(out));
        Ok(ExitStatus::Success)
    }
}
