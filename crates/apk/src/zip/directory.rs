//! Finds and parses the central directory.

use std::ops::Range;

use zerocopy::little_endian::U64;

use super::name::{escape_name, is_valid_name};
use super::records::*;
use super::{CompressionMethod, Entry};
use crate::bytes::{get_slice, read_at, take};
use crate::error::{create_archive_error, create_entry_error};
use crate::limits::MAX_ENTRIES;
use crate::{Error, Result};

pub struct CentralDirectory {
    pub range: Range<usize>,
    pub end_record_offset: usize,
    pub entries: Vec<Entry>,
    /// The number of `entries` that Android reads.
    pub visible_count: usize,
}

pub fn parse_directory(bytes: &[u8]) -> Result<CentralDirectory> {
    let (end_offset, end) = find_end_record(bytes)?;
    let (count, offset, size) = read_directory_extent(bytes, end_offset, &end)?;
    check_entry_count(count)?;
    if offset.checked_add(size).is_none_or(|directory_end| directory_end > end_offset as u64) {
        return Err(create_archive_error("its central directory extends past the end record"));
    }
    let range = offset as usize..(offset + size) as usize;
    let mut entries = Vec::with_capacity((count as usize).min(range.len() / size_of::<CentralHeader>()));
    let mut cursor = range.start;
    let mut parse_next = || {
        let entry = parse_entry(&bytes[..range.end], &mut cursor)?;
        if entry.local_offset >= offset {
            return Err(create_entry_error(&entry.name, "its data would start inside the central directory"));
        }
        Ok(entry)
    };
    for _ in 0..count {
        entries.push(parse_next()?);
    }
    // Android consults the zip64 record only if the directory's size or offset is saturated in the end record.
    let is_zip64 = [end.directory_size, end.directory_offset].contains(&u32::MAX.into());
    let visible_count =
        if is_zip64 { entries.len() } else { entries.len().min(end.entry_count.get().into()) };
    if range.len() / size_of::<CentralHeader>() > MAX_PLAIN_ENTRY_COUNT {
        let uncounted = std::iter::from_fn(|| parse_next().ok()).take(MAX_ENTRIES as usize + 1);
        add_uncounted_entries(&mut entries, uncounted.collect())?;
    }
    if entries.is_empty() {
        return Err(create_archive_error("it has no entries"));
    }
    if !bytes.starts_with(&LOCAL_MAGIC) {
        return Err(create_archive_error("it does not start with an entry, which Android requires"));
    }
    Ok(CentralDirectory { range, end_record_offset: end_offset, entries, visible_count })
}

pub fn check_entry_count(count: u64) -> Result<()> {
    if count > MAX_ENTRIES {
        return Err(Error::limit_exceeded(format!(
            "the archive has {count} entries; the limit is {MAX_ENTRIES}"
        )));
    }
    Ok(())
}

/// Adds the `uncounted` headers that follow `entries` in the directory, if the 16-bit entry count overflowed: a
/// writer without zip64 either truncates or saturates it. Otherwise they are junk, which Android ignores.
fn add_uncounted_entries(entries: &mut Vec<Entry>, mut uncounted: Vec<Entry>) -> Result<()> {
    let has_overflowed =
        entries.len() == MAX_PLAIN_ENTRY_COUNT || uncounted.len().is_multiple_of(MAX_PLAIN_ENTRY_COUNT + 1);
    if uncounted.is_empty() || !has_overflowed {
        return Ok(());
    }
    check_entry_count((entries.len() + uncounted.len()) as u64)?;
    // Android does not see a duplicate among these, so it is no reason to reject the archive.
    let mut names: foldhash::HashSet<_> = entries.iter().map(|entry| entry.name.clone()).collect();
    uncounted.retain(|entry| names.insert(entry.name.clone()));
    entries.append(&mut uncounted);
    Ok(())
}

/// Finds the end of central directory record. Like Android, uses the last signature, even one inside the
/// comment.
fn find_end_record(bytes: &[u8]) -> Result<(usize, EndRecord)> {
    let missing =
        || create_archive_error("it has no end of central directory record; the file may be truncated");
    let last = bytes.len().checked_sub(size_of::<EndRecord>()).ok_or_else(missing)?;
    let first = last.saturating_sub(u16::MAX.into());
    let window = &bytes[first..last + END_MAGIC.len()];
    let offset = first + memchr::memmem::rfind(window, &END_MAGIC).ok_or_else(missing)?;
    let end: EndRecord = read_at(bytes, offset).ok_or_else(missing)?;
    if offset + usize::from(end.comment_len.get()) != last {
        return Err(create_archive_error(
            "the end record's comment length does not match the file size, which Android requires",
        ));
    }
    Ok((offset, end))
}

/// Returns the central directory's entry count, offset and size.
fn read_directory_extent(bytes: &[u8], end_offset: usize, end: &EndRecord) -> Result<(u64, u64, u64)> {
    let (count, offset, size) = (end.entry_count.get(), end.directory_offset.get(), end.directory_size.get());
    let locator = end_offset
        .checked_sub(size_of::<Zip64Locator>())
        .and_then(|locator_offset| read_at::<Zip64Locator>(bytes, locator_offset))
        .filter(|locator| locator.magic == LOCATOR64_MAGIC);
    match locator {
        Some(locator) if count == u16::MAX || offset == u32::MAX || size == u32::MAX => {
            let end = read_at::<Zip64EndRecord>(bytes, locator.end_offset.get() as usize)
                .filter(|end| end.magic == END64_MAGIC)
                .ok_or_else(|| create_archive_error("its zip64 end record is missing"))?;
            Ok((end.entry_count.get(), end.directory_offset.get(), end.directory_size.get()))
        }
        _ => Ok((count.into(), offset.into(), size.into())),
    }
}

fn parse_entry(bytes: &[u8], cursor: &mut usize) -> Result<Entry> {
    let header_offset = *cursor;
    let malformed =
        || create_archive_error(format!("its central directory is malformed at offset {header_offset:#x}"));
    let header = read_at::<CentralHeader>(bytes, header_offset)
        .filter(|header| header.magic == CENTRAL_MAGIC)
        .ok_or_else(malformed)?;
    let common = header.common;
    let name_offset = header_offset + size_of::<CentralHeader>();
    let name = get_slice(bytes, name_offset, common.name_len.get().into()).ok_or_else(malformed)?;
    let extra_offset = name_offset + name.len();
    let extra = get_slice(bytes, extra_offset, common.extra_len.get().into()).ok_or_else(malformed)?;
    *cursor = extra_offset + extra.len() + usize::from(header.comment_len.get());
    if *cursor > bytes.len() {
        return Err(malformed());
    }
    let (name, raw_name): (Box<str>, _) = match str::from_utf8(name) {
        Ok(text) if !text.contains('\0') => (text.into(), None),
        _ if is_valid_name(name) => (escape_name(name).into(), Some(name.into())),
        _ => {
            let name = name.escape_ascii();
            return Err(create_archive_error(format!("the name \"{name}\" contains a NUL or is not UTF-8")));
        }
    };
    let narrow = [common.size.get(), common.compressed_size.get(), header.local_offset.get()];
    let [size, compressed_size, local_offset] = resolve_zip64_fields(narrow, extra)
        .ok_or_else(|| create_entry_error(&name, "its zip64 field is missing or too short"))?;
    let method = CompressionMethod::from_code(common.method.get());
    Ok(Entry { name, raw_name, method, size, compressed_size, local_offset, header, extra_offset })
}

/// Replaces each of `narrow` that equals `u32::MAX` with the next value of the zip64 field in `extra`.
pub fn resolve_zip64_fields<const N: usize>(narrow: [u32; N], extra: &[u8]) -> Option<[u64; N]> {
    let mut values = narrow.map(u64::from);
    if narrow.contains(&u32::MAX) {
        let (_, mut field) = parse_extra_fields(extra).find(|&(id, _)| id == EXTRA_ZIP64)?;
        for value in values.iter_mut().filter(|value| **value == u64::from(u32::MAX)) {
            *value = take::<U64>(&mut field)?.get();
        }
    }
    Some(values)
}
