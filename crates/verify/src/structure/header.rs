//! The header: magic, sizes, checksums, and the sequence of a container's members.

use std::mem::offset_of;
use std::ops::Range;

use dexsmith_base::{Diagnostic, Rule, Thousands};
use dexsmith_dex::raw::{ENDIAN_TAG, Header, MapItem, Span};
use dexsmith_dex::{DexFile, Pool, Version, adler32, detect_unsupported_format, sha1};

use super::reporter::Reporter;
use crate::layout::ID_TABLES;
use crate::limits::MAX_CONTAINER_MEMBERS;

const FILE_SIZE: usize = offset_of!(Header, file_size);
const CONTAINER_SIZE: usize = size_of::<Header>();

/// Returns every DEX file in `bytes` that can be checked further, and the findings in the fixed header
/// fields.
pub(super) fn read_members(bytes: &[u8]) -> (Vec<DexFile<'_>>, Vec<Diagnostic>) {
    let (mut members, mut findings, mut offset) = (Vec::new(), Vec::new(), 0);
    while let Some(dex) = check_fixed_fields(bytes, offset, &mut findings) {
        members.push(dex);
        check_sizes(&dex, &mut findings);
        let Ok(Some(next)) = dex.next_member() else { break };
        if members.len() == MAX_CONTAINER_MEMBERS {
            let message = format_args!("the container has more than {MAX_CONTAINER_MEMBERS} DEX files");
            findings.push(Diagnostic::error(Rule::Limit, message).at_offset(next));
            break;
        }
        offset = next;
    }
    (members, findings)
}

fn check_fixed_fields<'a>(
    bytes: &'a [u8],
    offset: usize,
    findings: &mut Vec<Diagnostic>,
) -> Option<DexFile<'a>> {
    let mut error = |rule, field: usize, message: std::fmt::Arguments<'_>| {
        findings.push(Diagnostic::error(rule, message).at_offset(offset + field));
    };
    let start = bytes.get(offset..).unwrap_or_default();
    if let Some(format) = detect_unsupported_format(start) {
        error(Rule::Magic, 0, format_args!("this is {format}"));
        return None;
    }
    let Ok(dex) = DexFile::parse_lenient(bytes, offset) else {
        error(Rule::Truncated, start.len(), format_args!("the file ends inside the DEX header"));
        return None;
    };
    let Header { magic, endian_tag, header_size, .. } = *dex.header();
    if !magic.starts_with(b"dex\n") {
        error(
            Rule::Magic,
            0,
            format_args!("the magic is \"{}\", not \"dex\\n\" and a version", magic.escape_ascii()),
        );
        if endian_tag != ENDIAN_TAG {
            return None;
        }
    } else if Version::from_magic(&magic).is_none() {
        let version = magic[4..].strip_suffix(&[0]).unwrap_or(&magic[4..]).escape_ascii();
        error(
            Rule::Version,
            4,
            format_args!("the version is \"{version}\"; Android loads 035 and 037 to 042"),
        );
    }
    if offset != 0 && (!dex.version().is_container() || !offset.is_multiple_of(4)) {
        error(
            Rule::Container,
            0,
            format_args!("a container's member must be a DEX 041 or later, on a 4-byte boundary"),
        );
    }
    let (version, expected) = (dex.version(), dex.version().header_size());
    if header_size.get() as usize != expected {
        let message = format_args!("header_size is {header_size:#x}, but DEX {version} needs {expected:#x}");
        error(Rule::HeaderSize, offset_of!(Header, header_size), message);
    }
    if endian_tag != ENDIAN_TAG {
        let message = format_args!("endian_tag is {endian_tag:#x}, not {ENDIAN_TAG:#x}");
        error(Rule::EndianTag, offset_of!(Header, endian_tag), message);
    }
    Some(dex)
}

fn check_sizes(dex: &DexFile<'_>, findings: &mut Vec<Diagnostic>) {
    let (start, length) = (dex.header_offset(), dex.bytes().len());
    let size = dex.header().file_size.get() as usize;
    let mut add = |field: usize, finding: Diagnostic| findings.push(finding.at_offset(start + field));
    let (declared, actual) = (Thousands(size), Thousands(length - start));
    let Ok(container) = dex.container_header() else {
        return add(
            length - start,
            Diagnostic::error(Rule::Truncated, "the file ends inside the DEX header"),
        );
    };
    if size < dex.version().header_size() || size > length - start {
        let message = format_args!("file_size is {declared}, but there are {actual} bytes");
        add(FILE_SIZE, Diagnostic::error(Rule::FileSize, message));
    } else if container.is_none() && size < length - start {
        let message = format_args!("file_size is {declared}, but there are {actual} bytes");
        let note = "Android 14 and older reject a file that is longer than its file_size";
        add(FILE_SIZE, Diagnostic::error(Rule::TrailingBytes, message).with_note(note));
    }
    let Some(container) = container else { return };
    if container.header_offset.get() as usize != start {
        let message = format_args!("header_offset is {:#x}, not the header's own", container.header_offset);
        add(CONTAINER_SIZE + 4, Diagnostic::error(Rule::Container, message));
    }
    let total = container.container_size.get() as usize;
    let (declared, end) = (Thousands(total), start.saturating_add(size));
    if total > length || total < end {
        let (actual, end) = (Thousands(length), Thousands(end));
        let message =
            format_args!("container_size is {declared}, but this DEX ends at {end} of {actual} bytes");
        add(CONTAINER_SIZE, Diagnostic::error(Rule::Container, message));
    } else if total == end && total < length {
        let message = format_args!("container_size is {declared}, but there are {} bytes", Thousands(length));
        add(CONTAINER_SIZE, Diagnostic::warning(Rule::TrailingBytes, message));
    }
}

pub(super) fn check_checksums(dex: &DexFile<'_>) -> impl Iterator<Item = Diagnostic> + use<> {
    let (stored, start) = (dex.stored_checksums(), dex.header_offset());
    let (signature, checksum) = rayon::join(|| sha1(dex.own_bytes()), || adler32(dex.own_bytes()));
    let wrong_checksum = (checksum != stored.adler32).then(|| {
        let message = format_args!("the Adler-32 checksum is {:#010x}, not {checksum:#010x}", stored.adler32);
        Diagnostic::error(Rule::Checksum, message).at_offset(start + offset_of!(Header, checksum))
    });
    let wrong_signature = (signature != stored.sha1).then(|| {
        Diagnostic::warning(
            Rule::Signature,
            "the SHA-1 signature does not match the file; Android ignores it",
        )
        .at_offset(start + offset_of!(Header, signature))
    });
    wrong_checksum.into_iter().chain(wrong_signature)
}

/// Returns the range of offsets at which the items of `dex` may be. Invalid sizes are reported elsewhere, and
/// ignored here.
pub(super) fn compute_item_bounds(dex: &DexFile<'_>) -> Range<usize> {
    let (start, length) = (dex.header_offset(), dex.bytes().len());
    let container = dex.container_header().ok().flatten().map(|header| header.container_size.get() as usize);
    start..container.filter(|size| (start + size_of::<Header>()..length).contains(size)).unwrap_or(length)
}

/// Returns the range of offsets at which data items may be.
pub(super) fn compute_data_range(dex: &DexFile<'_>) -> Range<usize> {
    let Span { size, offset } = dex.header().data;
    match dex.version() {
        version if version.is_container() => compute_item_bounds(dex),
        _ => offset.get() as usize..(offset.get() as usize).saturating_add(size.get() as usize),
    }
}

/// Checks the sizes and offsets in the header.
pub(super) fn check_tables(dex: &DexFile<'_>, reporter: &mut Reporter<'_>) {
    let header = dex.header();
    let map = Span { size: ((4 + size_of::<MapItem>()) as u32).into(), offset: header.map_off };
    check_span(dex, reporter, "link", offset_of!(Header, link), header.link, 1);
    check_span(dex, reporter, "map", offset_of!(Header, map_off), map, 4);
    check_span(dex, reporter, "data", offset_of!(Header, data), header.data, 1);
    for table in ID_TABLES {
        check_span(dex, reporter, table.name, table.header_field_offset, table.read_span(dex), 4);
    }
    for (pool, table) in [(Pool::Type, ID_TABLES[1]), (Pool::Proto, ID_TABLES[2])] {
        let overflow = dexsmith_dex::Overflow { pool, count: table.read_span(dex).size.get() as usize };
        if overflow.count > pool.limit() {
            reporter.add_error(
                Rule::PoolSize,
                dex.header_offset() + table.header_field_offset,
                format_args!("{overflow}"),
            );
        }
    }
}

fn check_span(
    dex: &DexFile<'_>,
    reporter: &mut Reporter<'_>,
    name: &str,
    field: usize,
    span: Span,
    align: usize,
) {
    let (size, offset, bounds) =
        (span.size.get() as usize, span.offset.get() as usize, compute_item_bounds(dex));
    let reason = if size == 0 {
        (offset != 0).then_some("must be 0, because the size is 0")
    } else if !bounds.contains(&offset) {
        Some("is outside the file")
    } else if size > bounds.end - offset {
        Some("is too near the end of the file for its size")
    } else {
        (!offset.is_multiple_of(align)).then_some("is not a multiple of 4")
    };
    if let Some(reason) = reason {
        let message = format_args!("{name}_off is {offset:#x}, which {reason}");
        reporter.add_error(Rule::HeaderRange, dex.header_offset() + field, message);
    }
}
