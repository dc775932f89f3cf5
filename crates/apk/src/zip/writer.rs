//! Lays out an aligned archive without copying the data of its entries.

use std::borrow::Cow;
use std::io::Write;
use std::mem::offset_of;
use std::ops::Range;

use super::deflate::deflate;
use super::directory::check_entry_count;
use super::name::escape_name;
use super::records::*;
use super::rope::Rope;
use super::{Archive, CompressionMethod, Entry};
use crate::bytes::{append_record, append_u16s};
use crate::error::create_entry_error;
use crate::{Error, Result};

/// Android memory-maps stored libraries directly from the APK. This is the largest device page size.
const PAGE_SIZE: u16 = 16 << 10;
/// ZIP 2.0, the first version with deflate.
const ZIP_VERSION: u16 = 20;
/// ZIP 4.5, the first version with zip64.
const ZIP64_VERSION: u16 = 45;
/// 1981-01-01 01:01:02, the fixed timestamp that Android's build tools write.
const TIME_AND_DATE: (u16, u16) = (0x0821, 0x0221);

/// The stored or deflated data of a new entry.
pub struct EncodedData<'a> {
    method: CompressionMethod,
    crc: u32,
    size: usize,
    parts: Vec<Cow<'a, [u8]>>,
}

impl<'a> EncodedData<'a> {
    pub fn new(content: &'a [u8], stored: bool) -> Self {
        if stored { Self::stored(content) } else { Self::deflated(content) }
    }

    /// Borrows the data of `entry` as `archive` stores it.
    pub fn from_entry(archive: &'a Archive<impl AsRef<[u8]>>, entry: &Entry) -> Result<Self> {
        let parts = vec![archive.bytes()[archive.find_data_range(entry)?].into()];
        Ok(Self {
            method: entry.method,
            crc: entry.header.common.crc.get(),
            size: entry.size as usize,
            parts,
        })
    }

    fn stored(content: &'a [u8]) -> Self {
        Self {
            method: CompressionMethod::Stored,
            crc: crc32fast::hash(content),
            size: content.len(),
            parts: vec![content.into()],
        }
    }

    pub fn deflated(content: &[u8]) -> Self {
        let (parts, crc) = rayon::join(|| deflate(content), || crc32fast::hash(content));
        Self {
            method: CompressionMethod::Deflated,
            crc,
            size: content.len(),
            parts: parts.into_iter().map(Cow::Owned).collect(),
        }
    }
}

/// The body, central directory and end record of an archive. The APK Signing Block follows the body.
pub struct Layout<'a> {
    pub body: Rope<'a>,
    pub directory: Vec<u8>,
    /// If false, more than 65,535 entries saturate the count in the end record, instead of adding zip64 records.
    pub allows_zip64: bool,
    entry_count: usize,
    comment: &'a [u8],
}

impl Layout<'_> {
    pub fn write_to(&self, signing_block: &[u8], mut out: impl Write) -> Result<()> {
        self.body.write_to(&mut out)?;
        self.write_after_body(signing_block, out)
    }

    pub fn write_after_body(&self, signing_block: &[u8], mut out: impl Write) -> Result<()> {
        for part in [signing_block, &self.directory, &self.build_end_record(signing_block.len())?] {
            out.write_all(part)?;
        }
        Ok(out.flush()?)
    }

    /// Encodes the end record for a central directory that starts `gap` bytes after the body.
    pub fn build_end_record(&self, gap: usize) -> Result<Vec<u8>> {
        let (size, offset) = (self.directory.len() as u64, self.body.len() + gap as u64);
        let entry_count = u16::try_from(self.entry_count).unwrap_or(u16::MAX).into();
        let end = EndRecord {
            magic: END_MAGIC,
            disks: Default::default(),
            entries_on_disk: entry_count,
            entry_count,
            directory_size: narrow_to_u32(size)?.into(),
            directory_offset: narrow_to_u32(offset)?.into(),
            comment_len: (self.comment.len() as u16).into(),
        };
        let mut out = Vec::new();
        if self.allows_zip64 && self.entry_count > MAX_PLAIN_ENTRY_COUNT {
            append_zip64_records(&mut out, self.entry_count as u64, size, offset);
        }
        append_record(&mut out, &end);
        out.extend_from_slice(self.comment);
        Ok(out)
    }
}

pub struct Writer<'a> {
    source: &'a [u8],
    /// The pending range of `source` to copy. It is extended while consecutive entries are unchanged.
    run: Range<usize>,
    local_header: Vec<u8>,
    layout: Layout<'a>,
}

impl<'a> Writer<'a> {
    pub fn new(source: &'a [u8], comment: &'a [u8]) -> Self {
        let layout = Layout {
            body: Rope::default(),
            directory: Vec::new(),
            allows_zip64: true,
            entry_count: 0,
            comment,
        };
        Self { source, run: 0..0, local_header: Vec::new(), layout }
    }

    /// Copies `entry` from `archive`, whose bytes must be this writer's `source`.
    pub fn copy_entry(&mut self, archive: &Archive<impl AsRef<[u8]>>, entry: &Entry) -> Result<()> {
        let (local_extra, data) = archive.parse_local_header(entry)?;
        let mut header = entry.header;
        header.common.method.set(entry.method.code());
        header.common.size.set(narrow_to_u32(entry.size)?);
        header.common.compressed_size.set(narrow_to_u32(entry.compressed_size)?);
        let (central_extra, comment) = archive.read_extra_and_comment(entry);
        self.write_headers(entry.name_bytes(), header, local_extra, central_extra, comment)?;

        let old_header = entry.local_offset as usize..data.start;
        if self.source[old_header.clone()] == self.local_header {
            self.extend_run(old_header);
        } else {
            self.push(self.local_header.clone().into());
        }
        self.extend_run(data);
        if has_descriptor(&header.common) {
            let CommonHeader { crc, compressed_size, size, .. } = header.common;
            self.push(
                [DESCRIPTOR_MAGIC, crc.to_bytes(), compressed_size.to_bytes(), size.to_bytes()]
                    .concat()
                    .into(),
            );
        }
        Ok(())
    }

    /// Adds a new entry. It inherits the name encoding, timestamp and permissions of `replaced`.
    pub fn add_entry(
        &mut self,
        name: &str,
        content: EncodedData<'a>,
        replaced: Option<&Entry>,
    ) -> Result<()> {
        let mut header = replaced.map_or_else(new_header, |entry| entry.header);
        let name = replaced.map_or(name.as_bytes(), Entry::name_bytes);
        let common = &mut header.common;
        common.version_needed.set(ZIP_VERSION);
        common.flags.set(if name.is_ascii() { 0 } else { FLAG_UTF8 });
        common.method.set(content.method.code());
        common.crc.set(content.crc);
        common.size.set(narrow_to_u32(content.size as u64)?);
        common.compressed_size.set(narrow_to_u32(content.parts.iter().map(|part| part.len() as u64).sum())?);
        self.write_headers(name, header, &[], &[], &[])?;
        self.push(self.local_header.clone().into());
        content.parts.into_iter().for_each(|part| self.push(part));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Layout<'a>> {
        if self.layout.entry_count == 0 {
            return Err(Error::invalid_operation("the archive would be empty, which Android rejects"));
        }
        self.push(Cow::Borrowed(&[]));
        Ok(self.layout)
    }

    /// Appends the entry's central header to the directory, and encodes its local header in `local_header`.
    fn write_headers(
        &mut self,
        name: &[u8],
        mut header: CentralHeader,
        local_extra: &[u8],
        central_extra: &[u8],
        comment: &[u8],
    ) -> Result<()> {
        let too_long = |_| create_entry_error(&escape_name(name), "its name or extra field is too long");
        self.layout.entry_count += 1;
        check_entry_count(self.layout.entry_count as u64)?;
        let offset = self.layout.body.len() + self.run.len() as u64;
        if !has_descriptor(&header.common) {
            header.common.flags.set(header.common.flags.get() & !FLAG_DESCRIPTOR);
        }
        header.common.name_len.set(name.len().try_into().map_err(too_long)?);

        let mut extra = filter_extra_fields(local_extra);
        if header.common.method == CompressionMethod::Stored.code() {
            let extra_offset = offset + (size_of::<LocalHeader>() + name.len()) as u64;
            add_alignment_padding(
                &mut extra,
                extra_offset,
                if crate::install::needs_page_alignment(&String::from_utf8_lossy(name)) {
                    PAGE_SIZE
                } else {
                    4
                },
            );
        }
        header.common.extra_len.set(extra.len().try_into().map_err(too_long)?);
        self.local_header.clear();
        append_record(&mut self.local_header, &LocalHeader { magic: LOCAL_MAGIC, common: header.common });
        append_record(&mut self.local_header, name);
        self.local_header.extend(extra);

        let extra = filter_extra_fields(central_extra);
        header.common.extra_len.set(extra.len() as u16);
        header.comment_len.set(comment.len() as u16);
        header.local_offset.set(narrow_to_u32(offset)?);
        header.disk.set(0);
        append_record(&mut self.layout.directory, &header);
        [name, &extra, comment].iter().for_each(|part| append_record(&mut self.layout.directory, *part));
        Ok(())
    }

    fn extend_run(&mut self, range: Range<usize>) {
        if self.run.end != range.start {
            self.push(Cow::Borrowed(&[]));
            self.run.start = range.start;
        }
        self.run.end = range.end;
    }

    /// Flushes `run` to the body, and then appends `part`.
    fn push(&mut self, part: Cow<'a, [u8]>) {
        self.layout.body.push(&self.source[std::mem::take(&mut self.run)]);
        self.layout.body.push(part);
    }
}

/// Appends the zip64 end record and its locator, for a central directory of `size` bytes at `offset`.
fn append_zip64_records(out: &mut Vec<u8>, entry_count: u64, size: u64, offset: u64) {
    let end = Zip64EndRecord {
        magic: END64_MAGIC,
        remaining_size: ((size_of::<Zip64EndRecord>() - offset_of!(Zip64EndRecord, versions)) as u64).into(),
        versions: [ZIP64_VERSION.into(); 2],
        disks: Default::default(),
        entries_on_disk: entry_count.into(),
        entry_count: entry_count.into(),
        directory_size: size.into(),
        directory_offset: offset.into(),
    };
    append_record(out, &end);
    let end_offset = (offset + size).into();
    append_record(
        out,
        &Zip64Locator { magic: LOCATOR64_MAGIC, disk: 0.into(), end_offset, disk_count: 1.into() },
    );
}

/// Returns true if a data descriptor must follow the data. The sizes are known, so only an encrypted entry
/// keeps one: there the flag also selects the password check byte.
pub(super) fn has_descriptor(common: &CommonHeader) -> bool {
    common.flags.get() & (FLAG_ENCRYPTED | FLAG_DESCRIPTOR) == FLAG_ENCRYPTED | FLAG_DESCRIPTOR
}

fn new_header() -> CentralHeader {
    let (time, date) = TIME_AND_DATE;
    let common = CommonHeader { time: time.into(), date: date.into(), ..CommonHeader::default() };
    CentralHeader {
        magic: CENTRAL_MAGIC,
        version_made_by: ZIP_VERSION.into(),
        common,
        ..CentralHeader::default()
    }
}

/// Returns the fields of `extra` without old padding, malformed trailing bytes and zip64 sizes.
pub(super) fn filter_extra_fields(extra: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    for (id, data) in
        parse_extra_fields(extra).filter(|(id, _)| ![0, EXTRA_ZIP64, EXTRA_ALIGNMENT].contains(id))
    {
        append_u16s(&mut kept, [id, data.len() as u16]);
        kept.extend_from_slice(data);
    }
    kept
}

/// Pads `extra`, which starts at `offset`, so that the data after it is aligned to `alignment`. A native
/// library always gets the field, even without padding, because apksigner reads the alignment to preserve
/// from it.
fn add_alignment_padding(extra: &mut Vec<u8>, offset: u64, alignment: u16) {
    let end = offset + extra.len() as u64;
    if alignment == PAGE_SIZE || !end.is_multiple_of(alignment.into()) {
        let padding = (end + 6).next_multiple_of(alignment.into()) - (end + 6);
        append_u16s(extra, [EXTRA_ALIGNMENT, 2 + padding as u16, alignment]);
        extra.resize(extra.len() + padding as usize, 0);
    }
}

fn narrow_to_u32(value: u64) -> Result<u32> {
    let narrowed = u32::try_from(value).ok().filter(|&value| value != u32::MAX);
    narrowed.ok_or_else(|| Error::limit_exceeded("the archive or one of its entries would reach 4 GiB"))
}
