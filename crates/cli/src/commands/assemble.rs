use std::path::PathBuf;

use dexsmith::{App, BuildOptions, MissingReferences, Result, VerifyMode};

use crate::editing::{EditSummary, VerificationArgs};
use crate::signing::SigningArgs;
use crate::tool::create_odex_only_error;
use crate::{Console, ExitStatus};

/// Assemble smali into a DEX, or into an existing app
#[derive(Debug, clap::Args)]
#[command(visible_alias = "a", aliases = ["as", "ass"])]
pub struct Args {
    /// Smali files, or directories of them
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Output path: a .dex, or a .jar, .zip or directory for multidex output. With --into, the app
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Add the classes to this app, replacing those of the same name; a decoded tree's other edits apply too
    #[arg(long, value_name = "INPUT", requires = "output")]
    into: Option<PathBuf>,
    /// Remove the app's classes that the smali does not define
    #[arg(long, requires = "into")]
    prune: bool,
    #[arg(long, aliases = ["allow-odex", "ao"], hide = true)]
    allow_odex_opcodes: bool,
    #[command(flatten)]
    frameworks: super::decode::FrameworkArg,
    #[command(flatten)]
    checks: VerificationArgs,
    #[command(flatten)]
    signing: SigningArgs,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        if self.allow_odex_opcodes {
            return Err(create_odex_only_error("--allow-odex-opcodes"));
        }
        let (output, mut options) =
            (console.tool.resolve_output(self.output, "out.dex")?, self.checks.to_edit_options());
        dexsmith_fs::check_output_is_not_input(&output, &self.sources)?;
        options.allow_conflicting_members = console.tool.is_compatibility_mode();
        if console.tool.is_compatibility_mode() && options.verify == VerifyMode::Deny {
            options =
                options.with_verify(VerifyMode::Warn).with_missing_references(MissingReferences::Ignore);
        }
        let save = |app: &App, report| -> Result<_> {
            Ok(EditSummary::new(report, self.signing.save(app, &output, console)?))
        };
        let outcome = match &self.into {
            Some(input) => self.checks.with_app(console, input, |app| {
                let options =
                    BuildOptions::default().with_edit(options).with_frameworks(self.frameworks.paths);
                let report = app.assemble_trees_into(&self.sources, self.prune, &options)?;
                Ok(EditSummary { other_changes: report.other_changes, ..save(app, report.edit_report)? })
            }),
            None => {
                let (app, report) =
                    App::assemble_with_classpath(&self.sources, self.checks.classpath.open()?, &options)?;
                if console.tool.is_compatibility_mode() {
                    // smali writes a single DEX, regardless of the output's extension.
                    console.print_diagnostics(&report.warnings);
                    return dexsmith_fs::write_file(&output, &app.to_bytes()?).map(|()| ExitStatus::Success);
                }
                console.with_open_app(app, |app| save(app, report))
            }
        };
        outcome?.print(console)
    }
}
