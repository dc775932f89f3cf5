use std::io::Write;
use std::num::ParseIntError;
use std::path::PathBuf;

use dexsmith::Result;
use dexsmith::verify::DumpFormat;
use dexsmith_base::escape_control_chars;

use crate::console::write_json_line;
use crate::style::ApiArg;
use crate::{Console, ExitStatus};

/// Print an annotated hex dump of a DEX, even if it is malformed
#[derive(Debug, clap::Args)]
#[command(visible_alias = "du")]
pub struct Args {
    /// The app or DEX
    input: PathBuf,
    /// Dump only the item that contains this offset, and the references to it: 0x70 or 112
    #[arg(long, value_name = "OFFSET", value_parser = parse_offset)]
    at: Option<usize>,
    #[command(flatten)]
    api: ApiArg,
}

fn parse_offset(text: &str) -> Result<usize, ParseIntError> {
    text.to_ascii_lowercase()
        .strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| usize::from_str_radix(hex, 16))
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let format = if console.is_json { DumpFormat::JsonLines } else { DumpFormat::Text };
        console.with_dex_input(&self.input, |app| {
            console.write_stdout(|out| match self.at {
                Some(offset) => app.dump_at(offset, format, out),
                None => app.dump(format, out, |out, name| match console.is_json {
                    true => write_json_line(out, &serde_json::json!({ "kind": "file", "name": name })),
                    false => writeln!(out, "==> {} <==", escape_control_chars(name)),
                }),
            })
        })?;
        Ok(ExitStatus::Success)
    }
}
