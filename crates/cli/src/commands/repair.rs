use std::io::{self, Write};
use std::path::PathBuf;

use dexsmith::{RepairReport, Result};
use dexsmith_base::escape_control_chars;
use serde::Serialize;

use crate::signing::{SavedOutput, SigningArgs};
use crate::{Console, ExitStatus};

/// Repair a DEX that was dumped from memory or hex-edited: magic, header, sizes, padding and checksums
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The DEX or app
    input: PathBuf,
    /// Output path; may be the same as INPUT
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write the output even if Android would still reject it
    #[arg(long)]
    no_verify: bool,
    #[command(flatten)]
    signing: SigningArgs,
}

#[derive(Serialize)]
struct Summary<'a, F> {
    changes: Vec<Change<'a>>,
    remaining: Vec<F>,
    #[serde(flatten)]
    output: SavedOutput,
}

#[derive(Serialize)]
struct Change<'a> {
    dex: &'a str,
    offset: usize,
    field: &'a str,
    old: &'a str,
    new: &'a str,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let (repair, output) = console.with_app(&self.input, |app| {
            let repair = app.repair()?;
            if !self.no_verify {
                repair.require_valid().map_err(|error| error.in_file(app.name()))?;
            }
            // Copy an APK that needs no repair, because signing it again would replace its original
            // signature.
            if repair.changes.is_empty() && app.is_signable() && !self.signing.is_explicit() {
                app.save_original(&self.output)?;
                return Ok((repair, SavedOutput::new(&self.output, Default::default(), console)));
            }
            Ok((repair, self.signing.save(app, &self.output, console)?))
        })?;
        let changes = repair.changes.iter().map(|(dex, change)| Change {
            dex,
            offset: change.offset,
            field: &change.field,
            old: &change.old,
            new: &change.new,
        });
        let remaining = repair.remaining.iter().map(|finding| finding.as_finding()).collect();
        let summary = Summary { changes: changes.collect(), remaining, output };
        console.print_summary(&summary, |out| {
            write_text(out, &repair).and_then(|()| summary.output.write_text(out))
        });
        Ok(ExitStatus::Success)
    }
}

fn write_text(out: &mut dyn Write, repair: &RepairReport) -> io::Result<()> {
    if repair.changes.is_empty() && repair.is_valid() {
        writeln!(out, "nothing needs repair")?;
    }
    for (dex, change) in &repair.changes {
        writeln!(out, "{}", escape_control_chars(format_args!("{dex}: {change}")))?;
    }
    repair.remaining.iter().try_for_each(|finding| writeln!(out, "{}", finding.headline()))
}
