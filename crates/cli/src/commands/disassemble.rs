use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dexsmith::{DisassembleOptions, DisassembleReport, ErrorKind, Result, Selector};
use dexsmith_base::{Thousands, escape_control_chars, pluralize};
use serde::Serialize;

use crate::style::SmaliArgs;
use crate::{Console, ExitStatus};

/// Write a smali file for each class
///
/// A single DEX is written directly to DIR, as in baksmali. An archive is written to DIR/smali,
/// DIR/smali_classes2 and so on, as in Apktool.
#[derive(Debug, clap::Args)]
#[command(visible_alias = "d", alias = "dis")]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// Output directory
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Overwrite existing files that differ, even if you edited them
    #[arg(short, long)]
    force: bool,
    /// Disassemble only these classes (comma-separated)
    #[arg(long, value_name = "SELECTORS", value_delimiter = ',')]
    classes: Vec<String>,
    /// Use file names that are unique and valid on every file system
    #[arg(long)]
    portable_names: bool,
    /// Skip classes that are too malformed to disassemble
    #[arg(long)]
    skip_damaged: bool,
    #[command(flatten)]
    style: SmaliArgs,
}

#[derive(Serialize)]
struct Summary {
    output: String,
    #[serde(flatten)]
    counts: DisassembleReport,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let is_compatibility_mode = console.tool.is_compatibility_mode();
        let classes = self.classes.iter().filter(|name| !name.is_empty());
        let options = DisassembleOptions::default()
            .with_style(self.style.to_smali_options()?)
            .with_classes(classes.map(|name| name.parse::<Selector>()).collect::<Result<_>>()?)
            .with_portable_names(self.portable_names)
            .with_force(self.force || is_compatibility_mode)
            .with_skip_malformed(self.skip_damaged);
        let output = console.tool.resolve_output(self.output, "out")?;
        let counts = console.with_dex_input(&self.input, |app| match app.disassemble(&output, &options) {
            // Not an error in compatibility mode: scripts pass the same `--classes` for each DEX of an app.
            Err(error) if is_compatibility_mode && error.kind() == ErrorKind::NotFound => {
                console.warn(&error.into_warning());
                Ok(DisassembleReport::default())
            }
            result => result,
        })?;
        let summary = Summary { output: output.to_string_lossy().into_owned(), counts };
        console.print_summary(&summary, |out| {
            if is_compatibility_mode { Ok(()) } else { write_text(out, &summary.counts, &output) }
        });
        Ok(ExitStatus::Success)
    }
}

fn write_text(out: &mut dyn Write, counts: &DisassembleReport, output: &Path) -> io::Result<()> {
    write!(
        out,
        "wrote {} to {}",
        pluralize(counts.classes, "class", "classes"),
        escape_control_chars(output.display())
    )?;
    for (count, label) in
        [(counts.unchanged, "unchanged"), (counts.replaced, "overwritten"), (counts.skipped, "skipped")]
    {
        if count > 0 {
            write!(out, "; {} {label}", Thousands(count))?;
        }
    }
    writeln!(out)
}
