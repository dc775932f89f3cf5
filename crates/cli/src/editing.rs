//! The options and the report that all editing commands share.

use std::io::{self, Write};
use std::path::Path;

use dexsmith::{App, EditOptions, EditReport, MissingReferences, Result, VerifyMode};
use dexsmith_base::{Thousands, escape_control_chars, pluralize};
use serde::Serialize;

use crate::classpath::ClasspathArg;
use crate::limits::MAX_LISTED_ITEMS;
use crate::signing::SavedOutput;
use crate::{Console, ExitStatus};

#[derive(Debug, clap::Args)]
pub struct VerificationArgs {
    /// Lowest API level that must be able to load the output [default: the app's minSdk]
    #[arg(short, long, value_name = "LEVEL")]
    api: Option<u32>,
    /// Skip verification, and write the output even if Android would reject it
    #[arg(long)]
    no_verify: bool,
    /// Only warn about a class or member in new code that is missing or unusable
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    pub classpath: ClasspathArg,
}

impl VerificationArgs {
    /// Opens `input` with the classpath, and passes it to `edit`.
    pub fn with_app<T>(
        &self,
        console: &Console,
        input: &Path,
        edit: impl FnOnce(&mut App) -> Result<T>,
    ) -> Result<T> {
        console.with_app(input, |app| {
            app.set_classpath(self.classpath.open()?);
            edit(app)
        })
    }

    pub fn to_edit_options(&self) -> EditOptions {
        let verify = if self.no_verify { VerifyMode::Skip } else { VerifyMode::Deny };
        let missing = if self.allow_missing { MissingReferences::Warn } else { MissingReferences::Deny };
        EditOptions::default().with_api(self.api).with_verify(verify).with_missing_references(missing)
    }
}

/// The combined report of an editing command.
#[derive(Debug, Serialize)]
pub struct EditSummary {
    #[serde(flatten)]
    pub edit_report: EditReport,
    /// Descriptions of the changes to the manifest and other archive entries.
    pub other_changes: Vec<String>,
    #[serde(flatten)]
    pub output: SavedOutput,
}

impl EditSummary {
    pub fn new(edit_report: EditReport, output: SavedOutput) -> Self {
        Self { edit_report, other_changes: Vec::new(), output }
    }

    pub fn print(&self, console: &Console) -> Result<ExitStatus> {
        self.print_with(console, &(), |_| Ok(()))
    }

    /// Prints the report after the command's own `summary`, which is merged into the JSON or written by
    /// `write_summary`.
    pub fn print_with(
        &self,
        console: &Console,
        summary: &impl Serialize,
        write_summary: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<ExitStatus> {
        #[derive(Serialize)]
        struct CombinedReport<'a, S> {
            #[serde(flatten)]
            summary: S,
            #[serde(flatten)]
            outcome: &'a EditSummary,
        }
        console.print_diagnostics(&self.edit_report.warnings);
        let text = |out: &mut dyn Write| write_summary(out).and_then(|()| self.write_text(out));
        console.print_summary(&CombinedReport { summary, outcome: self }, |out| {
            if console.tool.is_compatibility_mode() { Ok(()) } else { text(out) }
        });
        Ok(ExitStatus::Success)
    }

    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let EditReport { changes, output_dex_files, spills, unchanged_classes, kept_classes, .. } =
            &self.edit_report;
        write_list(out, "", changes, "changes")?;
        if *unchanged_classes > 0 {
            writeln!(out, "{} unchanged", format_class_count(*unchanged_classes))?;
        }
        if *kept_classes > 0 {
            writeln!(
                out,
                "kept {} that the smali lacks; --prune removes them",
                format_class_count(*kept_classes)
            )?;
        }
        for spill in spills {
            let (from, to) = (escape_control_chars(&spill.from), escape_control_chars(&spill.to));
            writeln!(
                out,
                "moved {} from {from} to {to} ({}):",
                format_class_count(spill.classes.len()),
                spill.reason
            )?;
            write_list(out, "  ", &spill.classes, "classes")?;
        }
        for dex in output_dex_files {
            let raised = dex.raised_from.as_ref().map_or(String::new(), |before| format!(" (was {before})"));
            let (name, size) = (escape_control_chars(&dex.name), Thousands(dex.size));
            writeln!(
                out,
                "linked {name}: {}, {size} bytes, version {}{raised}",
                format_class_count(dex.classes),
                dex.version
            )?;
        }
        self.other_changes.iter().try_for_each(|change| writeln!(out, "{}", escape_control_chars(change)))?;
        self.output.write_text(out)
    }
}

pub fn write_list(
    out: &mut dyn Write,
    indent: &str,
    items: &[impl std::fmt::Display],
    noun: &str,
) -> io::Result<()> {
    items.iter().take(MAX_LISTED_ITEMS).try_for_each(|item| writeln!(out, "{indent}{item}"))?;
    match items.len().saturating_sub(MAX_LISTED_ITEMS) {
        0 => Ok(()),
        omitted_count => {
            writeln!(out, "{indent}... and {} more {noun}; --json lists them all", Thousands(omitted_count))
        }
    }
}

fn format_class_count(count: usize) -> String {
    pluralize(count, "class", "classes")
}
