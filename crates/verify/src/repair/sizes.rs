//! Restores the fields that depend on where the sections end: the file size and the data range.

use std::mem::offset_of;
use std::ops::Range;

use dexsmith_dex::DexFile;
use dexsmith_dex::raw::{Header, Section};

use super::RepairMode;
use super::editor::Editor;
use crate::layout::is_data_section;
use crate::pointers;
use crate::structure::measure_sections;

const FILE_SIZE: usize = offset_of!(Header, file_size);
const LINK: usize = offset_of!(Header, link);
const DATA: usize = offset_of!(Header, data);
const CONTAINER_SIZE: usize = size_of::<Header>();

/// Restores the sizes of the members at the offsets `members`, and removes any zeros after the last. Other trailing
/// bytes may be a packer's payload: a repair makes them part of the file, and a recovery leaves them after it.
pub(super) fn restore_sizes(editor: &mut Editor<'_>, members: &[usize], mode: RepairMode) {
    let Some(Ok(last)) = members.last().map(|&start| DexFile::parse_lenient(editor.bytes(), start)) else {
        return;
    };
    let is_container = last.version().is_container();
    if mode == RepairMode::Quick && editor.is_unchanged() && members.len() == 1 && has_consistent_sizes(&last)
    {
        return;
    }
    if is_container && editor.read_u32(last.header_offset() + CONTAINER_SIZE) < find_content_end(&last) {
        // The sections cannot be measured if `container_size` is too small for them.
        let (field_offset, end) =
            (last.header_offset() + CONTAINER_SIZE, find_file_end(&last, find_content_end(&last)));
        editor.set_u32(field_offset, "container_size", end);
    }
    let Some(Ok(last)) = members.last().map(|&start| DexFile::parse_lenient(editor.bytes(), start)) else {
        return;
    };
    let sections = measure_sections(&last);
    let mut end = match sections.as_deref() {
        Some([.., (_, final_section)]) => find_file_end(&last, final_section.end),
        _ if ends_with_map(&last) => find_file_end(&last, find_content_end(&last)),
        _ => return,
    };
    let data = sections.map(|sections| compute_data_bounds(&sections));
    match mode {
        _ if editor.bytes()[end..].iter().all(|&byte| byte == 0) => editor.truncate(end),
        RepairMode::Quick => editor.record_trailing_data(end),
        RepairMode::Full | RepairMode::FullAs035 => end = editor.bytes().len(),
    }
    for (&start, &next) in members.iter().zip(members[1..].iter().chain([&end])) {
        editor.set_u32(start + FILE_SIZE, "file_size", next - start);
        restore_span(editor, start + LINK, "link", start..end, &(0..0));
        if is_container {
            editor.set_u32(start + CONTAINER_SIZE, "container_size", end);
            restore_span(editor, start + DATA, "data", start..end, &(0..0));
        } else if let Some(data) = &data {
            restore_span(editor, DATA, "data", 0..end, data);
        }
    }
}

/// Whether the declared sizes agree with each other and with the file length, as in compiler output.
fn has_consistent_sizes(dex: &DexFile<'_>) -> bool {
    let (header, length) = (dex.header(), dex.bytes().len() as u64);
    let outer_end = match dex.container_header() {
        Ok(Some(container)) => container.container_size.get().into(),
        _ => u64::from(header.data.offset.get()) + u64::from(header.data.size.get()),
    };
    u64::from(header.file_size.get()) == length && outer_end == length && header.link == Default::default()
}

fn ends_with_map(dex: &DexFile<'_>) -> bool {
    dex.map().iter().all(|item| item.offset <= dex.header().map_off)
}

/// Returns the end offset of the map, or of the file if sections follow the map.
fn find_content_end(dex: &DexFile<'_>) -> usize {
    let map_end = dex.header().map_off.get() as usize + 4 + size_of_val(dex.map());
    if ends_with_map(dex) { map_end } else { dex.bytes().len() }
}

/// Returns the end of a DEX file whose last section ends at `content_end`. It prefers the header's value, if
/// that is plausible.
fn find_file_end(dex: &DexFile<'_>, content_end: usize) -> usize {
    let (header, length) = (dex.header(), dex.bytes().len());
    let by_size = dex.header_offset().saturating_add(header.file_size.get() as usize);
    let by_data = (header.data.offset.get() as usize).saturating_add(header.data.size.get() as usize);
    let declared_end = [by_size, by_data].into_iter().find(|end| (content_end..=length).contains(end));
    let end = declared_end.unwrap_or(content_end.next_multiple_of(4).min(length));
    // Unpackers append the code that they recover, and a repair must not discard it.
    let mut is_tail_used = false;
    if dex.bytes()[end..].iter().any(|&byte| byte != 0) {
        pointers::for_each_pointer(dex, &mut |pointer| is_tail_used |= pointer.target as usize >= end);
    }
    if is_tail_used { length } else { end }
}

/// Returns the range that the data section must cover. A DEX file without data items still needs it for its
/// map.
fn compute_data_bounds(sections: &[(Section, Range<usize>)]) -> Range<usize> {
    let span = |is_included: fn(Section) -> bool| {
        let ranges =
            sections.iter().filter(|(section, _)| is_included(*section)).map(|(_, range)| range.clone());
        ranges.reduce(|first, last| first.start..last.end)
    };
    span(is_data_section).or_else(|| span(|section| section == Section::Map)).unwrap_or_default()
}

/// Keeps the size and offset at `field_offset` if they are inside `file` and cover `needed`. Otherwise sets
/// them to extend to the end of the file, or to zero if `needed` is empty.
fn restore_span(
    editor: &mut Editor<'_>,
    field_offset: usize,
    name: &str,
    file: Range<usize>,
    needed: &Range<usize>,
) {
    let (size, offset) = (editor.read_u32(field_offset), editor.read_u32(field_offset + 4));
    let (end, starts_before_needed) =
        (offset.saturating_add(size), (file.start.max(1)..=needed.start).contains(&offset));
    let fits = size != 0 && file.contains(&offset) && end <= file.end;
    let (size, offset) = match needed.is_empty() {
        true if fits => return,
        true => (0, 0),
        false if fits && offset <= needed.start && needed.end <= end => return,
        false if starts_before_needed => (file.end - offset, offset),
        false => (file.end - needed.start, needed.start),
    };
    editor.set_u32(field_offset, format_args!("{name}_size"), size);
    editor.set_u32(field_offset + 4, format_args!("{name}_off"), offset);
}
