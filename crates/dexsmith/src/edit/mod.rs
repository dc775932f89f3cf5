//! Runs transactions on an app, and commits their output.

mod editor;
mod native_libraries;
mod overlay;
mod patch;
mod patch_files;
mod patch_resources;
mod rename;
mod resources;
mod rewrite;

use dexsmith_base::{Diagnostic, DiagnosticCode};
use dexsmith_edit::{
    ArchivePlacement, EditOutput, InputFile, OutputFile, Placement, Transaction, run_transaction,
};

pub use self::patch::Patch;
pub use self::rename::Mapping;
pub use self::rewrite::StripReport;
use crate::app::DexEntry;
use crate::check::enforce_findings;
use crate::{App, EditOptions, EditReport, Result, VerifyMode};

impl App {
    /// Runs a transaction on the app's code, and returns its linked and verified output. The app is unchanged
    /// until [`commit_edit`](Self::commit_edit) receives that output.
    pub(crate) fn prepare_edit(
        &self,
        options: &EditOptions,
        record_changes: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<EditOutput> {
        let (program, mut may_break_reflection) = (self.load_program()?, false);
        let checks_app = options.verify != VerifyMode::Skip && !self.apks.is_empty();
        let mut output =
            run_transaction(&program, &self.describe_placement()?, &[], options, |transaction| {
                record_changes(transaction)?;
                may_break_reflection = checks_app && transaction.may_break_reflection();
                Ok(())
            })?;
        if checks_app {
            let findings = self.check_code_edit(&program, &output, may_break_reflection)?;
            output.report.warnings.extend(enforce_findings(findings, options.verify)?);
        }
        Ok(output)
    }

    /// Replaces the app's DEX files with those of `output`.
    pub(crate) fn commit_edit(&mut self, output: EditOutput) -> EditReport {
        if output.omitted_warning_count > 0 {
            let count = output.omitted_warning_count;
            self.warn(Diagnostic::warning(
                DiagnosticCode::OmittedFindings,
                format_args!("{count} more warnings are not shown"),
            ));
        }
        self.update_has_code(&output.report);
        self.overflow_description = self.overflow_description.take().or(output.overflow);
        let mut old_entries: Vec<_> = std::mem::take(&mut self.dex_entries).into_iter().map(Some).collect();
        self.dex_entries = Vec::from_iter(output.files.into_iter().filter_map(|file| match file {
            OutputFile::Unchanged(index) => old_entries[index].take().map(DexEntry::into_output),
            OutputFile::Linked(file) => Some(DexEntry::from_output(file.slot, file.bytes)),
        }));
        output.report
    }

    /// Prepares an edit, and commits it if it succeeds.
    pub(crate) fn run_edit(
        &mut self,
        options: &EditOptions,
        record_changes: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<EditReport> {
        self.prepare_edit(options, record_changes).map(|output| self.commit_edit(output))
    }

    /// Creates an app from classes that `record_changes` copies out of `inputs`.
    fn from_imports(
        inputs: &[&Self],
        options: &EditOptions,
        record_changes: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
    ) -> Result<(Self, EditReport)> {
        let mut app = Self::derive_from(inputs);
        let imports = inputs.iter().map(|input| input.load_program()).collect::<Result<Vec<_>>>()?;
        let output = run_transaction(
            &app.load_program()?,
            &app.describe_placement()?,
            &imports,
            options,
            record_changes,
        )?;
        let report = app.commit_edit(output);
        Ok((app, report))
    }

    fn describe_placement(&self) -> Result<Placement<'_>> {
        let archives = self.apks.iter().map(|apk| ArchivePlacement {
            path: &apk.path,
            name_prefix: apk.name_prefix(),
            ignored_dex_names: apk.list_ignored_dex_names(),
        });
        let files = self.dex_entries.iter().map(|entry| {
            let bytes = self.cache_raw_content(entry)?;
            Ok(InputFile { slot: entry.slot.clone(), path: self.format_entry_path(entry), bytes })
        });
        Ok(Placement {
            app_name: self.name(),
            min_sdk: self.min_sdk(),
            is_whole_app: self.manifest().is_some_and(|manifest| manifest.split.is_none()),
            archives: archives.collect(),
            split_loaders: self.create_split_loaders(),
            files: files.collect::<Result<_>>()?,
            native_libraries: self,
        })
    }
}
