//! Reads and writes the entries of a bundle as streams, in memory that is independent of their size.

use std::io::{self, Seek, SeekFrom, Write};

use zlib_rs::{Inflate, InflateFlush, Status};

use super::deflate::{SEGMENT_SIZE, deflate_segment};
use super::records::*;
use super::writer::{filter_extra_fields, has_descriptor};
use super::{Archive, CompressionMethod, Entry};
use crate::bytes::{append_record, append_u16s};
use crate::error::create_entry_error;
use crate::{Error, Result};

/// ZIP 4.5, the first version with 64-bit sizes.
const ZIP64_VERSION: u16 = 45;
/// The base-2 logarithm of the largest deflate window.
const WINDOW_BITS: u8 = 15;
const INFLATE_BUFFER_SIZE: usize = 256 << 10;

impl<B: AsRef<[u8]>> Archive<B> {
    /// Writes the content of `entry` to `out`. Unlike [`read`](Self::read), it has no size limit.
    pub fn extract_entry(&self, entry: &Entry, mut out: impl Write) -> Result<()> {
        if entry.method != CompressionMethod::Deflated || entry.compressed_size == 0 {
            return Ok(out.write_all(&self.read(entry)?)?);
        }
        let size_mismatch = || {
            let reason = format!("its data does not inflate to the {} bytes declared", entry.size);
            create_entry_error(&entry.name, reason)
        };
        let data = &self.bytes()[self.find_data_range(entry)?];
        let (mut stream, mut buffer) = (Inflate::new(false, WINDOW_BITS), vec![0; INFLATE_BUFFER_SIZE]);
        loop {
            let (input, old_size) = (&data[stream.total_in() as usize..], stream.total_out());
            let is_complete = match stream.decompress(input, &mut buffer, InflateFlush::NoFlush) {
                Ok(Status::Ok) if stream.total_out() <= entry.size => false,
                Ok(Status::StreamEnd) if stream.total_out() == entry.size => true,
                _ => return Err(size_mismatch()),
            };
            out.write_all(&buffer[..(stream.total_out() - old_size) as usize])?;
            if is_complete {
                return Ok(());
            }
        }
    }
}

/// Rewrites a bundle of APKs one entry at a time. The output is neither aligned nor signed, and may exceed 4 GiB.
///
/// It seeks back to fill in each new entry's sizes. A data descriptor would avoid that, but installers read bundles
/// with Java's `ZipInputStream`, which rejects one on a stored entry.
#[derive(Debug)]
pub struct BundleWriter<'a, B, W> {
    source: &'a Archive<B>,
    out: W,
    /// The number of bytes written.
    offset: u64,
    /// The number of bytes of entry data copied from `source`.
    copied_size: usize,
    directory: Vec<u8>,
    entry_count: u64,
}

impl<'a, B: AsRef<[u8]>, W: Write + Seek + Send> BundleWriter<'a, B, W> {
    /// Creates a writer for entries of `source`. `out` must be at offset 0, and should be buffered.
    pub fn new(source: &'a Archive<B>, out: W) -> Self {
        Self { source, out, offset: 0, copied_size: 0, directory: Vec::new(), entry_count: 0 }
    }

    /// Copies `entry` with its compressed bytes.
    pub fn copy_entry(&mut self, entry: &Entry) -> Result<()> {
        let (local_extra, data) = self.source.parse_local_header(entry)?;
        self.copied_size += data.len();
        if self.copied_size / 2 > self.source.bytes().len() {
            return Err(Error::limit_exceeded(
                "the entries overlap: copying them would more than double the archive's size",
            ));
        }
        let mut header = entry.header;
        if !has_descriptor(&header.common) {
            header.common.flags.set(header.common.flags.get() & !FLAG_DESCRIPTOR);
        }
        let (sizes, local_offset) = ([entry.size, data.len() as u64], self.offset);
        self.write_bytes(&encode_local_header(entry, header.common, sizes, local_extra)?)?;
        self.write_bytes(&self.source.bytes()[data])?;
        if has_descriptor(&header.common) {
            let width = if needs_zip64(&sizes) { 8 } else { 4 };
            let [size, compressed_size] = sizes.map(u64::to_le_bytes);
            let crc = header.common.crc.to_bytes();
            self.write_bytes(&[&DESCRIPTOR_MAGIC, &crc, &compressed_size[..width], &size[..width]].concat())?;
        }
        self.append_central_header(entry, header, sizes, local_offset)
    }

    /// Replaces the content of `entry` with the output of `write`, which must be less than 4 GiB. It is stored if
    /// `entry` is, and otherwise deflated.
    pub fn replace_entry(
        &mut self,
        entry: &Entry,
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let is_stored = entry.method == CompressionMethod::Stored;
        let method = if is_stored { CompressionMethod::Stored } else { CompressionMethod::Deflated };
        let (mut header, local_offset) = (entry.header, self.offset);
        header.common.method.set(method.code());
        header.common.flags.set(if entry.name_bytes().is_ascii() { 0 } else { FLAG_UTF8 });
        self.write_bytes(&encode_local_header(entry, header.common, [0, 0], &[])?)?;

        let mut encoder = EntryEncoder {
            out: &mut self.out,
            crc: crc32fast::Hasher::new(),
            size: 0,
            compressed_size: 0,
            segment: (!is_stored).then(Vec::new),
        };
        write(&mut encoder)?;
        encoder.write_segment(true)?;
        let sizes = [encoder.size, encoder.compressed_size];
        if needs_zip64(&sizes) {
            return Err(Error::limit_exceeded(format!("entry {:?} would reach 4 GiB", entry.name)));
        }
        header.common.crc.set(encoder.crc.finalize());
        self.offset += sizes[1];

        self.out.seek(SeekFrom::Start(local_offset))?;
        self.out.write_all(&encode_local_header(entry, header.common, sizes, &[])?)?;
        self.out.seek(SeekFrom::Start(self.offset))?;
        self.append_central_header(entry, header, sizes, local_offset)
    }

    /// Writes the central directory and the end records.
    pub fn finish(mut self) -> Result<()> {
        let (size, offset, comment) = (self.directory.len() as u64, self.offset, self.source.comment());
        let count = u16::try_from(self.entry_count).unwrap_or(u16::MAX);
        let mut tail = self.directory;
        if count == u16::MAX || needs_zip64(&[size, offset]) {
            // The record's size excludes its first 12 bytes. The disk numbers are 0.
            tail.extend(END64_MAGIC);
            tail.extend((size_of::<Zip64EndRecord>() as u64 - 12).to_le_bytes());
            append_u16s(&mut tail, [ZIP64_VERSION, ZIP64_VERSION]);
            tail.extend([0, self.entry_count, self.entry_count, size, offset].map(u64::to_le_bytes).concat());
            let (disk, disk_count) = (0u32.to_le_bytes(), 1u32.to_le_bytes());
            tail.extend([&LOCATOR64_MAGIC[..], &disk, &(offset + size).to_le_bytes(), &disk_count].concat());
        }
        let end = EndRecord {
            magic: END_MAGIC,
            disks: Default::default(),
            entries_on_disk: count.into(),
            entry_count: count.into(),
            directory_size: saturate_to_u32(size).into(),
            directory_offset: saturate_to_u32(offset).into(),
            comment_len: (comment.len() as u16).into(),
        };
        append_record(&mut tail, &end);
        tail.extend_from_slice(comment);
        self.out.write_all(&tail)?;
        Ok(self.out.flush()?)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.offset += bytes.len() as u64;
        self.out.write_all(bytes)
    }

    fn append_central_header(
        &mut self,
        entry: &Entry,
        mut header: CentralHeader,
        [size, compressed_size]: [u64; 2],
        local_offset: u64,
    ) -> Result<()> {
        let (extra, comment) = self.source.read_extra_and_comment(entry);
        let fields = [size, compressed_size, local_offset];
        let extra = set_sizes(entry, &mut header.common, &fields, extra)?;
        header.local_offset.set(if needs_zip64(&fields) { u32::MAX } else { local_offset as u32 });
        header.disk.set(0);
        append_record(&mut self.directory, &header);
        self.directory.extend([entry.name_bytes(), &extra, comment].concat());
        self.entry_count += 1;
        Ok(())
    }
}

fn encode_local_header(
    entry: &Entry,
    mut common: CommonHeader,
    sizes: [u64; 2],
    extra: &[u8],
) -> Result<Vec<u8>> {
    let extra = set_sizes(entry, &mut common, &sizes, extra)?;
    let mut bytes = Vec::new();
    append_record(&mut bytes, &LocalHeader { magic: LOCAL_MAGIC, common });
    bytes.extend([entry.name_bytes(), &extra].concat());
    Ok(bytes)
}

/// Sets the sizes and lengths in `common`, and returns the header's extra fields. `fields` has the size, the
/// compressed size and, for a central header, the local header's offset. If one exceeds 32 bits, all move to a
/// zip64 extra field.
fn set_sizes(entry: &Entry, common: &mut CommonHeader, fields: &[u64], extra: &[u8]) -> Result<Vec<u8>> {
    let (mut extra, mut sizes) = (filter_extra_fields(extra), [fields[0] as u32, fields[1] as u32]);
    if needs_zip64(fields) {
        append_u16s(&mut extra, [EXTRA_ZIP64, size_of_val(fields) as u16]);
        extra.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
        common.version_needed.set(ZIP64_VERSION);
        sizes = [u32::MAX; 2];
    }
    let too_long = |_| create_entry_error(&entry.name, "its name or extra field is too long");
    [common.size, common.compressed_size] = sizes.map(Into::into);
    common.name_len.set(entry.name_bytes().len().try_into().map_err(too_long)?);
    common.extra_len.set(extra.len().try_into().map_err(too_long)?);
    Ok(extra)
}

fn needs_zip64(fields: &[u64]) -> bool {
    fields.iter().any(|&field| saturate_to_u32(field) == u32::MAX)
}

fn saturate_to_u32(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

/// Checksums and optionally deflates the content of one entry.
struct EntryEncoder<W> {
    out: W,
    crc: crc32fast::Hasher,
    size: u64,
    compressed_size: u64,
    /// The content that is not yet deflated, or `None` if the entry is stored.
    segment: Option<Vec<u8>>,
}

impl<W: Write> EntryEncoder<W> {
    fn write_segment(&mut self, is_last: bool) -> io::Result<()> {
        let Some(segment) = &mut self.segment else { return Ok(()) };
        for part in deflate_segment(segment, is_last) {
            self.compressed_size += part.len() as u64;
            self.out.write_all(&part)?;
        }
        segment.clear();
        Ok(())
    }
}

impl<W: Write> Write for EntryEncoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.segment.as_ref().is_some_and(|segment| segment.len() == SEGMENT_SIZE) {
            self.write_segment(false)?;
        }
        let length = match &mut self.segment {
            Some(segment) => segment.write(&bytes[..bytes.len().min(SEGMENT_SIZE - segment.len())])?,
            None => self.out.write(bytes).inspect(|&length| self.compressed_size += length as u64)?,
        };
        self.crc.update(&bytes[..length]);
        self.size += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::testing::build_zip;

    #[test]
    fn replaced_entries_keep_their_method_at_every_segment_boundary() {
        let entries = [("stored.apk", "old"), ("deflated.bin", "old"), ("copied.txt", "copied")];
        let source = Archive::open(build_zip(&entries)).unwrap();
        for size in [0, 1, SEGMENT_SIZE, SEGMENT_SIZE + 1] {
            let (content, mut bytes) =
                (Vec::from_iter((0..size).map(|index| (index % 251) as u8)), Vec::new());
            let mut writer = BundleWriter::new(&source, Cursor::new(&mut bytes));
            for entry in &source.entries()[..2] {
                writer.replace_entry(entry, |out| Ok(out.write_all(&content)?)).unwrap();
            }
            writer.copy_entry(&source.entries()[2]).and_then(|()| writer.finish()).unwrap();

            let output = Archive::open(bytes).unwrap();
            let expected = [&content[..], &content, b"copied"];
            for ((old, new), expected) in source.entries().iter().zip(output.entries()).zip(expected) {
                let mut extracted = Vec::new();
                output.extract_entry(new, &mut extracted).unwrap();
                assert!(extracted == expected && output.read(new).unwrap() == expected);
                assert_eq!(
                    (new.method, new.header.common.crc.get()),
                    (old.method, crc32fast::hash(expected))
                );
            }
        }
    }

    #[test]
    fn extraction_rejects_a_false_size() {
        let archive = Archive::open(build_zip(&[("a.txt", "content")])).unwrap();
        for size in [6, 8] {
            let entry = Entry { size, ..archive.entries()[0].clone() };
            let error = archive.extract_entry(&entry, io::sink()).unwrap_err();
            assert!(error.message().contains("does not inflate"), "{error}");
        }
        let mut truncated = archive.entries()[0].clone();
        truncated.compressed_size -= 2;
        assert!(archive.extract_entry(&truncated, io::sink()).is_err());
    }

    #[test]
    fn large_offset_moves_all_fields_to_zip64() {
        let archive = Archive::open(build_zip(&[("a.txt", "content")])).unwrap();
        let (entry, fields) = (&archive.entries()[0], [7, 9, 5 << 30]);
        let mut common = entry.header.common;
        let extra = set_sizes(entry, &mut common, &fields, &[]).unwrap();
        assert_eq!(extra, [&[1, 0, 24, 0], &fields.map(u64::to_le_bytes).concat()[..]].concat());
        assert_eq!([common.size.get(), common.compressed_size.get()], [u32::MAX; 2]);
    }
}
