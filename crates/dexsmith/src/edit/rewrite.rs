//! Merges, extracts and strips an app's code.

use serde::Serialize;

use crate::{App, EditOptions, EditReport, MergeReport, Result, Selector};

/// The inflated size of the DEX files that `strip` processes at once. It bounds the memory in use.
const STRIP_BATCH_SIZE: u64 = 24 << 20;

/// The total uncompressed size of an app's DEX files, before and after [`App::strip`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StripReport {
    /// The size before stripping.
    pub bytes_before: usize,
    /// The size after stripping.
    pub bytes_after: usize,
    /// The difference, or zero if the size did not decrease.
    pub bytes_saved: usize,
}

impl App {
    /// Merges the code of `inputs` into as few DEX files as it fits.
    ///
    /// Several inputs may define a class if the definitions differ only in pool indices and instruction widths.
    /// Within one input, the definition that Android loads is used.
    pub fn merge(inputs: &[&Self], options: &EditOptions) -> Result<(Self, EditReport, MergeReport)> {
        let mut merge_report = MergeReport::default();
        let (merged, report) = Self::from_imports(inputs, options, |transaction| {
            dexsmith_edit::merge(transaction).map(|report| merge_report = report)
        })?;
        Ok((merged, report, merge_report))
    }

    /// Copies the selected classes into a new app, with only the pool entries that they use. Each selector must
    /// match a class. `with_dependencies` adds every class of this app that they reference, transitively.
    pub fn extract(
        &self,
        selectors: &[Selector],
        with_dependencies: bool,
        options: &EditOptions,
    ) -> Result<(Self, EditReport)> {
        let (mut extracted, report) = Self::from_imports(&[self], options, |transaction| {
            dexsmith_edit::extract(transaction, selectors, with_dependencies)
        })?;
        extracted.mark_as_extracted();
        Ok((extracted, report))
    }

    /// Removes debug info (line numbers, and the names of parameters and locals), and every unused pool entry.
    /// Annotations and source file names are kept.
    pub fn strip(&mut self, options: &EditOptions) -> Result<(EditReport, StripReport)> {
        self.edit_all_variants(|variant| variant.strip_variant(options))
    }

    fn strip_variant(&mut self, options: &EditOptions) -> Result<(EditReport, StripReport)> {
        let (mut batch_app, mut stripped_entries) = (self.clone(), Vec::new());
        let (mut report, mut bytes_before, mut bytes_after) = (EditReport::default(), 0, 0);
        for batch in self.split_into_batches(STRIP_BATCH_SIZE) {
            (batch_app.dex_entries, batch_app.is_partial) = (batch.to_vec(), !stripped_entries.is_empty());
            let batch_report = batch_app.run_edit(options, |transaction| {
                bytes_before += transaction.sources().iter().map(|dex| dex.own_bytes().len()).sum::<usize>();
                dexsmith_edit::strip(transaction);
                Ok(())
            })?;
            report.output_dex_files.extend(batch_report.output_dex_files);
            report.warnings.extend(batch_report.warnings);
            for entry in &batch_app.dex_entries {
                bytes_after += batch_app.read_content(entry)?.len();
            }
            stripped_entries.append(&mut batch_app.dex_entries);
        }
        self.dex_entries = stripped_entries;
        let bytes_saved = bytes_before.saturating_sub(bytes_after);
        Ok((report, StripReport { bytes_before, bytes_after, bytes_saved }))
    }
}
