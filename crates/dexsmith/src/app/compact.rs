//! Converts compact DEX entries to standard DEX when they are first read.

use bytes::Bytes;
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, pluralize};
use dexsmith_dex::{convert_compact_dex, is_compact_dex};

use super::DexEntry;
use crate::{App, Result};

impl App {
    /// Returns `stored`, the bytes of `dex_entry`, as a standard DEX. A conversion is cached, and adds a warning.
    pub(super) fn convert_if_compact(&self, dex_entry: &DexEntry, stored: Bytes) -> Result<Bytes> {
        if !is_compact_dex(&stored) {
            return Ok(stored);
        }
        let path = self.format_entry_path(dex_entry);
        let converted = convert_compact_dex(&stored).in_file(&path)?;
        let message =
            "this is a compact DEX; it was converted to a standard DEX, which offsets and sizes refer to";
        self.warn(Diagnostic::warning(DiagnosticCode::ConvertedInput, message).in_file(&path));
        if let Some(first_offset) = converted.sibling_offsets.first() {
            let count = pluralize(converted.sibling_offsets.len(), "compact DEX file", "compact DEX files");
            let message = format_args!("ignoring {count} before the shared data section");
            let warning = Diagnostic::warning(DiagnosticCode::IgnoredInput, message).in_file(&path);
            self.warn(warning.with_help(format_args!(
                "to open the next, copy this file from offset {first_offset:#x} on"
            )));
        }
        Ok(dex_entry.converted.get_or_init(|| converted.bytes.into()).clone())
    }
}
