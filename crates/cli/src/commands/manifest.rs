use std::path::PathBuf;

use dexsmith::Result;
use dexsmith::resources::Syntax;

use crate::{Console, ExitStatus};

/// Print the binary manifest as XML
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The app, or a binary XML file
    input: PathBuf,
    /// Print framework resources, enums and flags as numbers
    #[arg(long)]
    numeric: bool,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let syntax = if self.numeric { Syntax::Numeric } else { Syntax::Readable };
        let xml = console.with_app(&self.input, |app| app.manifest_xml_with(syntax))?;
        console.print_result(&serde_json::json!({ "xml": xml }), |out| out.write_all(xml.as_bytes()))?;
        Ok(ExitStatus::Success)
    }
}
