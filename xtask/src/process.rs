//! Subprocess helpers.

use std::env;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

/// Builds a `Command` from a program and arguments of mixed types.
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(,)?) => {{
        #[allow(unused_mut, reason = "there may be no argument")]
        let mut command = std::process::Command::new(&$program);
        $(command.arg(&$argument);)*
        command
    }};
}

/// Runs a `Command` to completion.
pub trait CommandExt {
    /// Returns the exit status and output, without checking the status.
    fn capture_output(&mut self) -> Result<Output>;

    /// Returns standard output. Fails with an excerpt of the output if the exit status is not in `statuses`.
    fn read_stdout_with_status(&mut self, statuses: &[i32]) -> Result<Vec<u8>>;

    /// Returns standard output as text. Fails if the exit status is nonzero.
    fn read_stdout(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read_stdout_with_status(&[0])?).into_owned())
    }

    /// Discards the output. Fails if the exit status is nonzero.
    fn run(&mut self) -> Result<()> {
        self.read_stdout_with_status(&[0]).map(drop)
    }
}

impl CommandExt for Command {
    fn capture_output(&mut self) -> Result<Output> {
        self.stdin(Stdio::null()).output().with_context(|| format!("cannot start {}", format_command(self)))
    }

    fn read_stdout_with_status(&mut self, statuses: &[i32]) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } = self.capture_output()?;
        ensure!(
            status.code().is_some_and(|code| statuses.contains(&code)),
            "{} exited with {status}\n{}{}",
            format_command(self),
            format_excerpt(&stderr),
            format_excerpt(&stdout)
        );
        Ok(stdout)
    }
}

fn format_command(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}

/// Returns the first 12 lines of `output`, each truncated to 300 characters.
pub fn format_excerpt(output: &[u8]) -> String {
    String::from_utf8_lossy(output).lines().take(12).map(|line| format!("{line:.300}\n")).collect()
}

/// Fails if any of `tools` is missing. Each is a program name or an absolute file path, with its Debian
/// package.
pub fn require_tools(tools: &[(&str, &str)]) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_present =
        |name: &str| env::split_paths(&path).any(|directory| Path::join(&directory, name).is_file());
    let (names, mut packages): (Vec<_>, Vec<_>) =
        tools.iter().copied().filter(|(name, _)| !is_present(name)).unzip();
    packages.dedup();
    ensure!(
        names.is_empty(),
        "missing: {}\nOn Debian 12, run: sudo apt-get install {}",
        names.join(", "),
        packages.join(" ")
    );
    Ok(())
}
