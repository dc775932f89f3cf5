use std::path::PathBuf;

use dexsmith::{DecodeOptions, DecodeReport, Result};
use dexsmith_base::{escape_control_chars, pluralize};
use serde::Serialize;

use crate::{Console, ExitStatus};

/// Write an APK as a tree of smali, XML and other files, as Apktool does
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The APK
    input: PathBuf,
    /// Output directory
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write to a directory that is not empty; in a decoded tree, your edits are lost
    #[arg(short, long)]
    force: bool,
    /// Copy the DEX files instead of disassembling them
    #[arg(short = 's', long)]
    no_src: bool,
    /// Copy the manifest and the resources instead of decoding them
    #[arg(short = 'r', long)]
    no_res: bool,
    /// Omit line numbers and the names of locals from the smali
    #[arg(long)]
    no_debug_info: bool,
    #[command(flatten)]
    frameworks: FrameworkArg,
}

#[derive(Debug, clap::Args)]
pub struct FrameworkArg {
    /// A vendor's framework APK whose resources the app uses; may be repeated
    #[arg(long = "framework", value_name = "APK")]
    pub paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Summary {
    output: String,
    #[serde(flatten)]
    counts: DecodeReport,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let options = DecodeOptions::default()
            .with_force(self.force)
            .with_no_src(self.no_src)
            .with_no_res(self.no_res)
            .with_no_debug_info(self.no_debug_info)
            .with_frameworks(self.frameworks.paths);
        let counts = console.with_app(&self.input, |app| app.decode(&self.output, &options))?;
        let summary = Summary { output: self.output.to_string_lossy().into_owned(), counts };
        console.print_summary(&summary, |out| {
            writeln!(
                out,
                "wrote {}, and {} with {}, to {}",
                pluralize(summary.counts.classes, "class", "classes"),
                pluralize(summary.counts.files, "other file", "other files"),
                pluralize(summary.counts.resources, "resource", "resources"),
                escape_control_chars(&summary.output)
            )
        });
        Ok(ExitStatus::Success)
    }
}
