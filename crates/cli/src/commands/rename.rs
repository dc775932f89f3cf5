use std::io::{self, Write};
use std::path::PathBuf;

use dexsmith::{Diagnostic, DiagnosticCode, Direction, Mapping, RenameReport, Result};
use dexsmith_base::{Thousands, pluralize};

use crate::editing::{EditSummary, VerificationArgs, write_list};
use crate::signing::SigningArgs;
use crate::{Console, ExitStatus};

/// Restore the original names from an R8 or ProGuard mapping
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// The mapping.txt from the app's build
    #[arg(short, long, value_name = "FILE")]
    mapping: PathBuf,
    /// Rename from the original names to the obfuscated ones
    #[arg(long)]
    reverse: bool,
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
        dexsmith_fs::check_output_is_not_input(&self.output, &[&self.mapping])?;
        let mapping = Mapping::load(&self.mapping)?;
        let direction = if self.reverse { Direction::Obfuscate } else { Direction::Restore };
        let (outcome, renamed) = self.checks.with_app(console, &self.input, |app| {
            let (report, renamed) = app.rename(&mapping, direction, &self.checks.to_edit_options())?;
            Ok((EditSummary::new(report, self.signing.save(app, &self.output, console)?), renamed))
        })?;
        if outcome.edit_report.output_dex_files.is_empty() && renamed.skipped.is_empty() {
            let preposition = if self.reverse { "without" } else { "with" };
            console.warn(&Diagnostic::warning(DiagnosticCode::NoEffect, format_args!(
                "the mapping renames nothing in this input; is it from another build, or meant {preposition} --reverse?"
            )));
        }
        outcome.print_with(console, &renamed, |out| write_text(out, &renamed))
    }
}

fn write_text(out: &mut dyn Write, renamed: &RenameReport) -> io::Result<()> {
    let RenameReport { skipped, made_public, stale_references, .. } = renamed;
    let classes = pluralize(renamed.class_count, "class", "classes");
    let fields = pluralize(renamed.field_count, "field", "fields");
    writeln!(
        out,
        "renamed {classes}, {fields} and {}",
        pluralize(renamed.method_count, "method", "methods")
    )?;
    if renamed.resource_name_count > 0 {
        let names = pluralize(renamed.resource_name_count, "name", "names");
        writeln!(out, "updated {names} in XML resources and service files")?;
    }
    if renamed.component_count > 0 {
        writeln!(out, "updated {} in the manifest", pluralize(renamed.component_count, "name", "names"))?;
    }
    if !skipped.is_empty() {
        writeln!(out, "kept {}:", pluralize(skipped.len(), "name", "names"))?;
        write_list(out, "  ", skipped, "names")?;
    }
    if !made_public.is_empty() {
        writeln!(out, "made {} public, for classes that changed package:", Thousands(made_public.len()))?;
        write_list(out, "  ", made_public, "names")?;
    }
    if !stale_references.is_empty() {
        writeln!(out, "could not rewrite {}:", pluralize(stale_references.len(), "reference", "references"))?;
        write_list(out, "  ", stale_references, "references")?;
    }
    Ok(())
}
