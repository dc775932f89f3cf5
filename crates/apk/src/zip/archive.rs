//! An open archive and its entries.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use dexsmith_base::{Diagnostic, DiagnosticCode};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::directory;
use super::records::*;
use crate::bytes::{get_slice, read_at};
use crate::error::{create_archive_error, create_entry_error};
use crate::limits::{MAX_INFLATED_ENTRY, MAX_INFLATED_TOTAL};
use crate::{Error, MANIFEST, Result};

/// The maximum ratio of inflated size to compressed size that deflate can achieve.
const MAX_DEFLATE_RATIO: u64 = 1032;

/// Returns true if `bytes` starts with a ZIP signature.
pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(&LOCAL_MAGIC) || bytes.starts_with(&END_MAGIC)
}

/// The compression method of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompressionMethod {
    /// Uncompressed.
    Stored,
    /// A raw deflate stream.
    Deflated,
    /// A method that Android does not support. Such an entry can only be copied.
    Other(u16),
}

impl CompressionMethod {
    pub(super) fn from_code(code: u16) -> Self {
        match code {
            0 => Self::Stored,
            8 => Self::Deflated,
            other => Self::Other(other),
        }
    }

    pub(super) fn code(self) -> u16 {
        match self {
            Self::Stored => 0,
            Self::Deflated => 8,
            Self::Other(code) => code,
        }
    }
}

/// One file in an [`Archive`], as the central directory describes it.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(super) name: Box<str>,
    /// The bytes of the name, if they are not valid UTF-8.
    pub(super) raw_name: Option<Box<[u8]>>,
    pub(super) method: CompressionMethod,
    pub(super) size: u64,
    pub(super) compressed_size: u64,
    pub(super) local_offset: u64,
    pub(super) header: CentralHeader,
    /// The offset of the central header's extra fields, which the comment follows.
    pub(super) extra_offset: usize,
}

impl Entry {
    /// The path inside the archive. It is untrusted: validate it before using it as a file name.
    ///
    /// Android also accepts some sequences that are not valid UTF-8, such as surrogates. Each of their bytes appears
    /// as `%XX`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The path as the archive stores it.
    pub fn name_bytes(&self) -> &[u8] {
        self.raw_name.as_deref().unwrap_or(self.name.as_bytes())
    }

    /// The compression method that Android uses to read the data.
    pub fn method(&self) -> CompressionMethod {
        self.method
    }

    /// The uncompressed size, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The compressed size, in bytes.
    pub fn compressed_size(&self) -> u64 {
        self.compressed_size
    }
}

/// An APK, JAR or ZIP backed by any byte buffer: a slice, a `Vec` or a memory-mapped file.
///
/// Opening parses only the central directory. As on Android, a malformed local header is an error only when
/// its entry is read.
#[derive(Clone)]
pub struct Archive<B> {
    bytes: B,
    pub(super) entries: Vec<Entry>,
    visible_count: usize,
    by_name: HashTable<u32>,
    hasher: RandomState,
    directory: Range<usize>,
    end_record_offset: usize,
    pub(super) warnings: Vec<Diagnostic>,
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Parses the central directory of `bytes`. Fails if Android would reject the archive.
    pub fn open(bytes: B) -> Result<Self> {
        let _span = tracing::debug_span!("open_archive", size = bytes.as_ref().len()).entered();
        let directory = directory::parse_directory(bytes.as_ref())?;
        let mut archive = Self {
            bytes,
            by_name: HashTable::with_capacity(directory.entries.len()),
            entries: directory.entries,
            hasher: RandomState::default(),
            visible_count: directory.visible_count,
            directory: directory.range,
            end_record_offset: directory.end_record_offset,
            warnings: Vec::new(),
        };
        archive.index_names()?;
        archive.normalize_entries();
        let (visible_count, count) = (archive.visible_count, archive.entries.len());
        if visible_count < count && archive.is_apk() {
            let message =
                format!("the APK has {count} entries, and Android reads only the first {visible_count}");
            archive.warnings.push(Diagnostic::warning(DiagnosticCode::MalformedInput, message));
        }
        Ok(archive)
    }

    fn index_names(&mut self) -> Result<()> {
        for (index, entry) in self.entries.iter().enumerate() {
            if self.entry(entry.name()).is_some() {
                let name = entry.name();
                return Err(create_archive_error(format!(
                    "two entries are named {name:?}, which Android rejects"
                )));
            }
            let hash = |&index: &u32| self.hasher.hash_one(self.entries[index as usize].name());
            self.by_name.insert_unique(hash(&(index as u32)), index as u32, hash);
        }
        Ok(())
    }

    /// The buffer that backs the archive.
    pub fn storage(&self) -> &B {
        &self.bytes
    }

    /// The bytes of the whole archive.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_ref()
    }

    /// One warning for each kind of anomaly that the archive has and Android tolerates.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Returns true if the archive has a manifest. Other archives are never signed.
    pub fn is_apk(&self) -> bool {
        self.entry(MANIFEST).is_some()
    }

    /// The entries, in the order of the central directory.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries that Android reads: all of them, unless their number exceeds the end record's 16-bit count.
    pub fn visible_entries(&self) -> &[Entry] {
        &self.entries[..self.visible_count]
    }

    /// Returns the entry named `name`. The comparison is case-sensitive.
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        let entry = |&index: &u32| &self.entries[index as usize];
        self.by_name.find(self.hasher.hash_one(name), |index| entry(index).name() == name).map(entry)
    }

    /// Returns the range of the compressed data of `entry` in [`bytes`](Self::bytes).
    pub fn find_data_range(&self, entry: &Entry) -> Result<Range<usize>> {
        self.parse_local_header(entry).map(|(_, data)| data)
    }

    /// Returns the content of `entry`: borrowed if it is stored, otherwise inflated. Safe to call
    /// concurrently.
    pub fn read(&self, entry: &Entry) -> Result<Cow<'_, [u8]>> {
        let data = &self.bytes()[self.find_data_range(entry)?];
        match entry.method {
            CompressionMethod::Stored if entry.size == entry.compressed_size => Ok(Cow::Borrowed(data)),
            CompressionMethod::Stored => Err(create_entry_error(
                &entry.name,
                "it is stored, but its compressed and uncompressed sizes differ",
            )),
            CompressionMethod::Deflated => inflate(entry, data).map(Cow::Owned),
            CompressionMethod::Other(code) => Err(create_entry_error(
                &entry.name,
                format!("Android does not support compression method {code}"),
            )),
        }
    }

    /// Like [`read`](Self::read), but fails for the anomalies that only v1 signature verification rejects.
    #[cfg(feature = "signing")]
    pub(crate) fn read_as_jar_verifier(&self, entry: &Entry) -> Result<Cow<'_, [u8]>> {
        let (content, central) = (self.read(entry)?, entry.header.common);
        if entry.method == CompressionMethod::Stored && central.method != CompressionMethod::Stored.code() {
            return Err(create_entry_error(
                &entry.name,
                "v1 verification reads its unknown method as deflated",
            ));
        }
        let local = read_at::<LocalHeader>(self.bytes(), entry.local_offset as usize);
        if local.is_some_and(|local| (local.common.flags.get() ^ central.flags.get()) & FLAG_DESCRIPTOR != 0)
        {
            return Err(create_entry_error(
                &entry.name,
                "only one of its headers declares a data descriptor",
            ));
        }
        Ok(content)
    }

    /// Fails if the total uncompressed size of `entries` exceeds [`MAX_INFLATED_TOTAL`].
    pub fn check_total_size<'e>(&self, entries: impl IntoIterator<Item = &'e Entry>) -> Result<()> {
        let total = entries.into_iter().fold(0, |total: u64, entry| total.saturating_add(entry.size));
        if total > MAX_INFLATED_TOTAL {
            let limit = MAX_INFLATED_TOTAL >> 30;
            return Err(Error::limit_exceeded(format!(
                "the entries inflate to {total} bytes; the limit is {limit} GiB"
            )));
        }
        Ok(())
    }

    /// Validates the local header of `entry` against the central directory. Returns its extra fields and the
    /// range of the entry's data.
    pub(super) fn parse_local_header(&self, entry: &Entry) -> Result<(&[u8], Range<usize>)> {
        let header_error = |reason| create_entry_error(&entry.name, reason);
        let body = self.before_directory();
        let offset = entry.local_offset as usize;
        let local = read_at::<LocalHeader>(body, offset).filter(|local| local.magic == LOCAL_MAGIC);
        let local = local.ok_or_else(|| header_error("its local header is missing"))?.common;
        let name_offset = offset + size_of::<LocalHeader>();
        if get_slice(body, name_offset, local.name_len.get().into()) != Some(entry.name_bytes()) {
            return Err(header_error("its local header has a different name"));
        }
        let overrun = || header_error("its data overlaps the central directory");
        let extra_offset = name_offset + entry.name_bytes().len();
        let extra = get_slice(body, extra_offset, local.extra_len.get().into()).ok_or_else(overrun)?;
        let start = extra_offset + extra.len();
        let data = get_slice(body, start, entry.compressed_size as usize).ok_or_else(overrun)?;
        if local.flags.get() & FLAG_DESCRIPTOR == 0 && !self.matches_central_header(entry, &local, extra) {
            return Err(header_error("its local header has a different size or CRC"));
        }
        Ok((extra, start..start + data.len()))
    }

    fn matches_central_header(&self, entry: &Entry, local: &CommonHeader, local_extra: &[u8]) -> bool {
        let sizes = |header: &CommonHeader, extra| {
            directory::resolve_zip64_fields([header.size.get(), header.compressed_size.get()], extra)
        };
        let central = &entry.header.common;
        local.crc == central.crc
            && sizes(local, local_extra) == sizes(central, self.read_extra_and_comment(entry).0)
    }

    /// Returns the extra fields and the comment in the central header of `entry`.
    pub(super) fn read_extra_and_comment(&self, entry: &Entry) -> (&[u8], &[u8]) {
        let (extra, rest) =
            self.bytes()[entry.extra_offset..].split_at(entry.header.common.extra_len.get().into());
        (extra, &rest[..entry.header.comment_len.get().into()])
    }

    /// The bytes before the central directory: the entries and the APK Signing Block.
    pub(crate) fn before_directory(&self) -> &[u8] {
        &self.bytes()[..self.directory.start]
    }

    /// Returns the central directory, and the end record and comment as they would be with the directory at
    /// `offset`. Returns `None` if other data, such as a zip64 record, is between them.
    #[cfg(feature = "signing")]
    pub(crate) fn relocate_directory(&self, offset: usize) -> Option<(&[u8], Vec<u8>)> {
        let mut end: EndRecord = read_at(self.bytes(), self.end_record_offset)?;
        end.directory_offset.set(offset.try_into().ok()?);
        let relocated = [zerocopy::IntoBytes::as_bytes(&end), self.comment()].concat();
        (self.directory.end == self.end_record_offset)
            .then(|| (&self.bytes()[self.directory.clone()], relocated))
    }

    pub(crate) fn comment(&self) -> &[u8] {
        &self.bytes()[self.end_record_offset + size_of::<EndRecord>()..]
    }
}

impl<B> fmt::Debug for Archive<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("entries", &self.entries.len()).finish_non_exhaustive()
    }
}

pub(super) fn inflate(entry: &Entry, data: &[u8]) -> Result<Vec<u8>> {
    let Entry { name, size, .. } = entry;
    // Only DEX entries get a span, because v1 signing inflates thousands of small entries.
    let _span =
        name.ends_with(".dex").then(|| tracing::debug_span!("inflate", entry = &**name, size).entered());
    if *size > MAX_INFLATED_ENTRY {
        let limit = MAX_INFLATED_ENTRY >> 30;
        return Err(Error::limit_exceeded(format!(
            "entry {name:?} inflates to {size} bytes; the limit is {limit} GiB"
        )));
    }
    let size_mismatch =
        || create_entry_error(name, format!("its data does not inflate to the {size} bytes declared"));
    if *size > data.len() as u64 * MAX_DEFLATE_RATIO {
        return Err(size_mismatch());
    }
    thread_local! {
        /// Initializing its tables costs about as much as inflating a small XML file.
        static DECOMPRESSOR: RefCell<libdeflater::Decompressor> = RefCell::default();
    }
    let mut content = vec![0; *size as usize];
    if !data.is_empty()
        && DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.deflate_decompress(data, &mut content))
            != Ok(content.len())
    {
        return Err(size_mismatch());
    }
    Ok(content)
}
