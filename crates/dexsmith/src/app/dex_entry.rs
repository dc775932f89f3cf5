//! One DEX file of an app, inflated on demand.

use std::borrow::Cow;
use std::sync::OnceLock;

use bytes::Bytes;
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile};
use dexsmith_dex::DexFile;
use dexsmith_verify::{RecoveredDex, recover_header};

use super::ApkFile;
use crate::{App, Error, ErrorKind, InputFormat, Result};
use dexsmith_analysis::Dex;
use dexsmith_edit::FileSlot;

/// A DEX file, or a container of several.
#[derive(Debug, Clone)]
pub(crate) struct DexEntry {
    pub slot: FileSlot,
    content: OnceLock<Bytes>,
    /// The content after header recovery. It differs from `content` only if the header is malformed.
    recovered: OnceLock<Bytes>,
    /// The standard DEX that replaces `content`, once that was read and found to be a compact DEX.
    pub(super) converted: OnceLock<Bytes>,
    pub is_changed: bool,
}

impl DexEntry {
    pub fn in_archive(apk_index: usize, entry_name: &str) -> Self {
        let slot = FileSlot { archive_index: Some(apk_index), entry_name: entry_name.to_owned() };
        Self {
            slot,
            content: OnceLock::new(),
            recovered: OnceLock::new(),
            converted: OnceLock::new(),
            is_changed: false,
        }
    }

    pub fn loose(file_name: &str, content: Bytes) -> Self {
        let slot = FileSlot { archive_index: None, entry_name: file_name.to_owned() };
        Self {
            slot,
            content: content.into(),
            recovered: OnceLock::new(),
            converted: OnceLock::new(),
            is_changed: false,
        }
    }

    /// Creates an entry from newly written `content`, whose header is known to be valid.
    pub fn from_output(slot: FileSlot, content: Vec<u8>) -> Self {
        let content = Bytes::from(content);
        Self {
            slot,
            content: content.clone().into(),
            recovered: content.into(),
            converted: OnceLock::new(),
            is_changed: true,
        }
    }

    /// Returns true if the entry has been read, and the input stores it as a compact DEX.
    pub fn is_stored_as_compact(&self) -> bool {
        self.converted.get().is_some()
    }

    /// Returns the entry for the output of an edit that did not change it. A compact DEX is replaced by its conversion.
    pub fn into_output(mut self) -> Self {
        match self.converted.take() {
            Some(converted) => Self { content: converted.into(), is_changed: true, ..self },
            None => self,
        }
    }
}

impl App {
    /// Returns the name of `dex_entry` within the app.
    pub(crate) fn format_entry_name(&self, dex_entry: &DexEntry) -> String {
        let prefix = dex_entry.slot.archive_index.map(|index| self.apks[index].name_prefix());
        prefix.unwrap_or_default() + &dex_entry.slot.entry_name
    }

    /// Returns the path of `dex_entry` for diagnostics. It is also valid as an input path.
    pub(crate) fn format_entry_path(&self, dex_entry: &DexEntry) -> String {
        match self.kind {
            InputFormat::Dex if self.dex_entries.len() == 1 => self.name.clone(),
            _ => format!("{}/{}", self.name.trim_end_matches('/'), self.format_entry_name(dex_entry)),
        }
    }

    /// Returns the stored bytes of `dex_entry`, or their conversion if they are a compact DEX. Only a conversion is
    /// cached, so memory does not grow with the number of entries.
    pub(crate) fn read_raw_content(&self, dex_entry: &DexEntry) -> Result<Bytes> {
        self.check_is_not_binary_xml()?;
        match dex_entry.converted.get() {
            Some(converted) => Ok(converted.clone()),
            None => self.convert_if_compact(dex_entry, self.read_stored_content(dex_entry)?),
        }
    }

    fn read_stored_content(&self, dex_entry: &DexEntry) -> Result<Bytes> {
        if let Some(content) = dex_entry.content.get() {
            return Ok(content.clone());
        }
        let apk = dex_entry.slot.archive_index.map(|index| &self.apks[index]);
        let entry = apk.and_then(|apk| Some((apk, apk.archive.entry(&dex_entry.slot.entry_name)?)));
        let (apk, entry) = entry.ok_or_else(|| Error::new(ErrorKind::Input, "the entry is missing"))?;
        ApkFile::read(&apk.archive, entry).in_file(&apk.path).inspect(|_| self.loader.release_pages())
    }

    /// Returns the bytes of `dex_entry` after header recovery, without caching them.
    pub(crate) fn read_content(&self, dex_entry: &DexEntry) -> Result<Bytes> {
        match dex_entry.recovered.get() {
            Some(recovered) => Ok(recovered.clone()),
            None => Ok(self.recover_content(dex_entry, self.read_raw_content(dex_entry)?)),
        }
    }

    /// Like [`read_raw_content`](Self::read_raw_content), but caches the bytes for the lifetime of the app.
    pub(crate) fn cache_raw_content<'a>(&self, dex_entry: &'a DexEntry) -> Result<&'a Bytes> {
        let content = self.read_raw_content(dex_entry)?;
        Ok(dex_entry.converted.get().unwrap_or_else(|| dex_entry.content.get_or_init(|| content)))
    }

    /// Like [`read_content`](Self::read_content), but caches the bytes for the lifetime of the app.
    pub(crate) fn cache_content<'a>(&self, dex_entry: &'a DexEntry) -> Result<&'a [u8]> {
        if let Some(recovered) = dex_entry.recovered.get() {
            return Ok(recovered);
        }
        // Recovery runs rayon tasks. Inside `get_or_init`, it could steal one that waits for the same cell.
        let recovered = self.recover_content(dex_entry, self.cache_raw_content(dex_entry)?.clone());
        Ok(dex_entry.recovered.get_or_init(|| recovered))
    }

    /// Recovers a malformed header in memory, and adds a warning. Returns `raw` unchanged if it is not a DEX,
    /// so that the reader reports the error.
    pub(crate) fn recover_content(&self, dex_entry: &DexEntry, raw: Bytes) -> Bytes {
        const MAX_LISTED_FIELDS: usize = 6;
        let Ok(RecoveredDex { bytes, fixes, had_no_map }) = recover_header(&raw) else { return raw };
        if !fixes.is_empty() {
            let mut fields: Vec<_> = fixes.iter().map(|fix| fix.field.as_str()).collect();
            fields.dedup();
            let more = if fields.len() > MAX_LISTED_FIELDS { " and more" } else { "" };
            let message = match had_no_map {
                true => "the map is missing or truncated; the sections were located without it".to_owned(),
                false => format!(
                    "the header is malformed ({}{more})",
                    fields[..fields.len().min(MAX_LISTED_FIELDS)].join(", ")
                ),
            };
            self.warn(
                Diagnostic::warning(DiagnosticCode::MalformedHeader, message)
                    .in_file(self.format_entry_path(dex_entry)),
            );
        }
        match bytes {
            Cow::Borrowed(unchanged) => raw.slice_ref(unchanged),
            Cow::Owned(repaired) => repaired.into(),
        }
    }

    /// Opens each DEX in `content`, the bytes of the entry at `file_index`.
    pub(crate) fn open_dexes<'a>(&self, file_index: usize, content: &'a [u8]) -> Result<Vec<Dex<'a>>> {
        let dex_entry = &self.dex_entries[file_index];
        let (name, path) = (self.format_entry_name(dex_entry), self.format_entry_path(dex_entry));
        let files = DexFile::parse_all(content).in_file(&path)?;
        let dex = |(member, file)| {
            let suffix = if member == 0 { String::new() } else { format!("/{}", member + 1) };
            Dex { name: format!("{name}{suffix}"), path: format!("{path}{suffix}"), file, file_index }
        };
        Ok(files.into_iter().enumerate().map(dex).collect())
    }

    /// Calls `visit` for each DEX in load order, and inflates the next one in parallel. No file is cached, so
    /// memory does not grow with their number.
    pub(crate) fn for_each_dex(&self, mut visit: impl FnMut(&Dex<'_>) -> Result<()> + Send) -> Result<()> {
        let fetch = |file_index: usize| {
            self.dex_entries.get(file_index).map(|dex_entry| self.read_content(dex_entry))
        };
        let (mut file_index, mut next) = (0, fetch(0));
        while let Some(content) = next.take().transpose()? {
            let members = self.open_dexes(file_index, &content)?;
            file_index += 1;
            let mut visit_all = || members.iter().try_for_each(|dex| visit(dex).in_file(&dex.path));
            if file_index == self.dex_entries.len() {
                return visit_all();
            }
            let (visited, fetched) = rayon::join(visit_all, || fetch(file_index));
            next = visited.map(|()| fetched)?;
        }
        Ok(())
    }
}
