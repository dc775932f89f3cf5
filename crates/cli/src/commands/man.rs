use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use dexsmith::Result;

use crate::{Cli, Console, ExitStatus};

/// Print the man page, which covers every command
#[derive(Debug, clap::Args)]
#[command(after_help = "To read it: dexsmith man | man -l -")]
pub struct Args {}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        console.write_stdout(|out| Ok(write_page(out)?))?;
        Ok(ExitStatus::Success)
    }
}

fn write_page(out: &mut dyn Write) -> io::Result<()> {
    let cli = Cli::command();
    let page = Man::new(cli.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    writeln!(out, ".SH DESCRIPTION\n{}", crate::AFTER_HELP)?;
    page.render_options_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    cli.get_subcommands()
        .filter(|command| !command.is_hide_set())
        .try_for_each(|command| write_command(out, command))
}

/// Writes the man page of `command` as one subsection, with its sections converted to paragraphs.
fn write_command(out: &mut dyn Write, command: &Command) -> io::Result<()> {
    let name = format!("dexsmith {}", command.get_name());
    let (page, mut roff) = (Man::new(command.clone().bin_name(&name).disable_help_flag(true)), Vec::new());
    page.render_synopsis_section(&mut roff)?;
    page.render_description_section(&mut roff)?;
    page.render_options_section(&mut roff)?;
    writeln!(out, ".SS {name}")?;
    String::from_utf8_lossy(&roff).lines().try_for_each(|line| match line.strip_prefix(".SH ") {
        Some("SYNOPSIS" | "DESCRIPTION" | "OPTIONS") => writeln!(out, ".PP"),
        Some(heading) => writeln!(out, ".PP\n.B {heading}"),
        None => writeln!(out, "{line}"),
    })
}
