use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use dexsmith::diff::{Diff, DiffOptions, Difference, ItemKind, Status};
use dexsmith::{Diagnostic, DiagnosticCode, Result};
use dexsmith_base::escape_control_chars;

use crate::classpath::ClasspathArg;
use crate::console::write_json_line;
use crate::{Console, ExitStatus};

/// Show the classes, members, entries and resources that differ between two versions
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The old app or DEX
    old: PathBuf,
    /// The new app or DEX
    new: PathBuf,
    /// Print a patch that turns OLD's code into NEW's
    #[arg(long, conflicts_with = "stat")]
    patch: bool,
    /// Print one line per difference, without smali
    #[arg(long)]
    stat: bool,
    /// Ignore line numbers
    #[arg(long)]
    ignore_lines: bool,
    /// Ignore archive entries other than DEX files
    #[arg(long)]
    code_only: bool,
    #[command(flatten)]
    classpath: ClasspathArg,
}

impl Args {
    pub fn run(self, console: &Console) -> Result<ExitStatus> {
        let Self { patch, ignore_lines, code_only, .. } = self;
        let options = DiffOptions::default()
            .with_ignore_lines(ignore_lines)
            .with_code_only(code_only)
            .with_patch(patch);
        let classpath = self.classpath.open()?;
        let diff = console.with_app(&self.old, |old| {
            console.with_app(&self.new, |new| {
                old.set_classpath(classpath.clone());
                new.set_classpath(classpath);
                old.diff(new, &options)
            })
        })?;
        if patch {
            write_patch(&diff, console)?;
        } else {
            print_diff(&diff, self.stat, console)?;
        }
        Ok(if diff.differences.is_empty() { ExitStatus::Success } else { ExitStatus::Negative })
    }
}

/// Prints the warnings and differences of `diff`: with smali hunks, or one line each if `stat` is true.
pub fn print_diff(diff: &Diff, stat: bool, console: &Console) -> Result<()> {
    diff.warnings.iter().for_each(|warning| console.warn(warning));
    let use_color = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    console.write_stdout_ignoring_broken_pipe(|out| {
        for difference in &diff.differences {
            match difference {
                _ if console.is_json && stat => {
                    write_json_line(&mut *out, &Difference { diff: String::new(), ..difference.clone() })
                }
                _ if console.is_json => write_json_line(&mut *out, difference),
                _ if stat || difference.kind == ItemKind::Entry && difference.diff.is_empty() => {
                    write_summary(out, difference)
                }
                _ if difference.kind == ItemKind::Entry => {
                    write_summary(out, difference).and_then(|()| write_hunks(out, difference, use_color))
                }
                _ => write_hunks(out, difference, use_color),
            }?;
        }
        if stat && !console.is_json {
            let count =
                |status| diff.differences.iter().filter(|difference| difference.status == status).count();
            let [added, removed, changed] = [Status::Added, Status::Removed, Status::Changed].map(count);
            writeln!(out, "{added} added, {removed} removed, {changed} changed")?;
        }
        Ok(())
    })
}

fn write_patch(diff: &Diff, console: &Console) -> Result<()> {
    diff.warnings.iter().for_each(|warning| console.warn(warning));
    let entry_count = diff.differences.iter().filter(|difference| difference.kind == ItemKind::Entry).count();
    if entry_count > 0 {
        console.warn(&Diagnostic::warning(
            DiagnosticCode::OutputAdjusted,
            format_args!("a patch contains only code; other entries that differ: {entry_count} (see --stat)"),
        ));
    }
    console
        .print_result(&serde_json::json!({ "patch": diff.patch }), |out| out.write_all(diff.patch.as_bytes()))
}

fn write_summary(out: &mut impl Write, difference: &Difference) -> io::Result<()> {
    let status = match difference.status {
        Status::Added => "added",
        Status::Removed => "removed",
        Status::Changed => "changed",
    };
    let kind = match difference.kind {
        ItemKind::Class => "class",
        ItemKind::Field => "field",
        ItemKind::Method => "method",
        ItemKind::Resource => "resource",
        ItemKind::Entry => {
            return writeln!(out, "{status:<7} entry  {}", escape_control_chars(&difference.item));
        }
    };
    writeln!(
        out,
        "{status:<7} {kind:<6} {}  +{} -{}",
        difference.item, difference.added_lines, difference.removed_lines
    )
}

fn write_hunks(out: &mut impl Write, difference: &Difference, use_color: bool) -> io::Result<()> {
    let item = escape_control_chars(&difference.item);
    let name = |missing_status| if difference.status == missing_status { "/dev/null" } else { &item };
    let bold = if use_color { Style::new().bold() } else { Style::new() };
    writeln!(out, "{bold}--- {}\n+++ {}{bold:#}", name(Status::Added), name(Status::Removed))?;
    if !use_color {
        return out.write_all(difference.diff.as_bytes());
    }
    difference.diff.lines().try_for_each(|line| {
        let style = match line.as_bytes().first() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        writeln!(out, "{style}{line}{style:#}")
    })
}
