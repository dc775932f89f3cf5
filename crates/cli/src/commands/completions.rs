use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;
use dexsmith::Result;

use crate::{Cli, Console, ExitStatus};

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc: source <(dexsmith completions bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        // Generate into a buffer, because the generator panics on a write error such as a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "dexsmith", &mut script);
        console.write_stdout(|out| Ok(out.write_all(&script)?))?;
        Ok(ExitStatus::Success)
    }
}
