//! Corrects the header fields that obfuscators falsify to break other tools, and that Android does not rely on.

use dexsmith_base::{Diagnostic, DiagnosticCode};

use super::archive::inflate;
use super::records::FLAG_ENCRYPTED;
use super::{Archive, CompressionMethod, Entry, parse_dex_index};
use crate::limits::MAX_INFLATED_ENTRY;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Anomaly {
    EncryptionFlag,
    StoredUnderUnknownMethod,
    DeflatedUnderUnknownMethod,
    FalseCompressedSize,
    FalseUncompressedSize,
}

impl Anomaly {
    fn describe(self) -> &'static str {
        match self {
            Self::EncryptionFlag => "marked as encrypted; like Android, dexsmith ignores the flag",
            Self::StoredUnderUnknownMethod => {
                "unknown compression method; like Android, dexsmith reads the data as stored"
            }
            Self::DeflatedUnderUnknownMethod => {
                "unknown compression method; dexsmith reads the data as deflated"
            }
            Self::FalseCompressedSize => {
                "stored with two different sizes; like Android, dexsmith uses the uncompressed size"
            }
            Self::FalseUncompressedSize => {
                "stored with an uncompressed size that exceeds the archive; dexsmith uses the compressed size"
            }
        }
    }
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Corrects the entries, and adds one warning for each kind of anomaly.
    pub(super) fn normalize_entries(&mut self) {
        let is_apk = self.is_apk();
        let mut anomalies = Vec::new();
        // Entries may overlap, so the bytes that are examined to identify a method are limited in total.
        let mut remaining_size = MAX_INFLATED_ENTRY;
        for index in 0..self.entries.len() {
            let flags = &mut self.entries[index].header.common.flags;
            if flags.get() & FLAG_ENCRYPTED != 0 {
                anomalies.push((Anomaly::EncryptionFlag, index));
                // In an archive without a manifest, the encryption may be real.
                if !is_apk {
                    continue;
                }
                flags.set(flags.get() & !FLAG_ENCRYPTED);
            }
            let entry = &self.entries[index];
            let correction = match entry.method {
                CompressionMethod::Stored if entry.size != entry.compressed_size => self.correct_sizes(entry),
                CompressionMethod::Other(_) => self.correct_method(entry, is_apk, &mut remaining_size),
                _ => None,
            };
            if let Some((anomaly, corrected)) = correction {
                anomalies.push((anomaly, index));
                self.entries[index] = corrected;
            }
        }
        anomalies.sort_unstable();
        for group in anomalies.chunk_by(|left, right| left.0 == right.0) {
            let (name, reason) = (self.entries[group[0].1].name(), group[0].0.describe());
            let message = match group.len() - 1 {
                0 => format!("entry {name:?}: {reason}"),
                other_count => format!("entry {name:?} and {other_count} more: {reason}"),
            };
            self.warnings.push(Diagnostic::warning(DiagnosticCode::MalformedInput, message));
        }
    }

    fn correct_sizes(&self, entry: &Entry) -> Option<(Anomaly, Entry)> {
        [(Anomaly::FalseCompressedSize, entry.size), (Anomaly::FalseUncompressedSize, entry.compressed_size)]
            .into_iter()
            .map(|(anomaly, size)| (anomaly, Entry { size, compressed_size: size, ..entry.clone() }))
            .find(|(_, corrected)| self.find_data_range(corrected).is_ok())
    }

    /// Identifies the method of `entry` from its data, or else assumes the one that Android would.
    fn correct_method(
        &self,
        entry: &Entry,
        is_apk: bool,
        remaining_size: &mut u64,
    ) -> Option<(Anomaly, Entry)> {
        let stored =
            Entry { method: CompressionMethod::Stored, compressed_size: entry.size, ..entry.clone() };
        let deflated = Entry { method: CompressionMethod::Deflated, ..entry.clone() };
        let read_raw = |entry| self.find_data_range(entry).ok().map(|range| &self.bytes()[range]);
        let (stored_data, deflated_data) = (read_raw(&stored), read_raw(&deflated));
        *remaining_size = remaining_size
            .checked_sub(entry.size.saturating_add(deflated_data.map_or(0, <[u8]>::len) as u64))?;

        let matches_crc =
            stored_data.is_some_and(|data| crc32fast::hash(data) == entry.header.common.crc.get());
        let is_stored = if matches_crc {
            true
        } else if deflated_data.is_some_and(|data| inflate(entry, data).is_ok()) {
            false
        } else if is_apk && parse_dex_index(entry.name()).is_none() {
            // Signature verification reads an unknown method as deflated, the resource loader reads it as stored,
            // and ART rejects it.
            !entry.name().starts_with("META-INF/")
        } else {
            return None;
        };
        Some(if is_stored {
            (Anomaly::StoredUnderUnknownMethod, stored)
        } else {
            (Anomaly::DeflatedUnderUnknownMethod, deflated)
        })
    }
}
