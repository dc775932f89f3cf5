//! Repairs DEX files from memory dumps and hex editors, so that Android loads them.

use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, try_collect_ordered};
use dexsmith_verify::{Change, repair};
use rayon::prelude::*;

use crate::app::DexEntry;
use crate::{App, Error, ErrorKind, Result};

/// The result of [`App::repair`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RepairReport {
    /// Each change, with the name of its DEX file.
    pub changes: Vec<(String, Change)>,
    /// The findings of the structure check after the repair.
    pub remaining: Vec<Diagnostic>,
}

impl RepairReport {
    /// Returns true if Android would load every repaired file.
    pub fn is_valid(&self) -> bool {
        !self.remaining.iter().any(Diagnostic::is_error)
    }

    /// Fails, with the first few remaining errors as notes, unless [`is_valid`](Self::is_valid) is true.
    pub fn require_valid(&self) -> Result<()> {
        const MAX_LISTED_ERRORS: usize = 10;
        let error = Error::new(
            ErrorKind::Verify,
            "the file is malformed beyond its header, and Android would still reject it",
        );
        let errors = self.remaining.iter().filter(|finding| finding.is_error()).take(MAX_LISTED_ERRORS);
        let error = errors.fold(error, |error, finding| error.with_note(finding.headline()));
        if self.is_valid() { Ok(()) } else { Err(error.with_code(DiagnosticCode::UnrepairableInput)) }
    }
}

impl App {
    /// Restores each DEX's magic, header, map, sizes, padding and checksums, without moving any item. A valid file
    /// is unchanged. [`RepairReport::is_valid`] reports whether the result is loadable.
    pub fn repair(&mut self) -> Result<RepairReport> {
        if self.dex_entries.is_empty() {
            return Err(self.no_dex_error());
        }
        let repaired = try_collect_ordered(self.dex_entries.par_iter().with_max_len(1).map(|dex_entry| {
            let mut repaired =
                repair(&self.read_raw_content(dex_entry)?).in_file(self.format_entry_path(dex_entry))?;
            if dex_entry.is_stored_as_compact() {
                let [field, old, new] = ["format", "compact DEX", "standard DEX"].map(String::from);
                repaired.changes.insert(0, Change { offset: 0, field, old, new });
            }
            let bytes = std::mem::take(&mut repaired.bytes);
            Ok(((!repaired.changes.is_empty()).then_some(bytes), repaired))
        }))?;
        let mut report = RepairReport::default();
        for (file_index, (content, repaired)) in repaired.into_iter().enumerate() {
            let dex_entry = &self.dex_entries[file_index];
            report.changes.extend(
                repaired.changes.into_iter().map(|change| (self.format_entry_name(dex_entry), change)),
            );
            report.remaining.extend(
                repaired
                    .remaining
                    .into_iter()
                    .map(|finding| finding.in_file(self.format_entry_path(dex_entry))),
            );
            if let Some(content) = content {
                self.dex_entries[file_index] = DexEntry::from_output(dex_entry.slot.clone(), content);
            }
        }
        Ok(report)
    }
}
