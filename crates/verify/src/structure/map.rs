//! The map: its entries, their consistency with the header, and the padding between sections.

use dexsmith_base::{Rule, Thousands};
use dexsmith_dex::DexFile;
use dexsmith_dex::raw::{Header, MapItem, Section, Span};

use super::header::{compute_data_range, compute_item_bounds};
use super::reporter::Reporter;
use crate::layout::{ID_TABLES, find_in_map, is_data_section};

/// A section as listed in the map.
#[derive(Debug, Clone, Copy)]
pub(super) struct Extent {
    pub section: Section,
    pub start: usize,
    pub count: usize,
    /// The start of the next section, or the end of the file.
    pub limit: usize,
}

/// Checks the map, and returns its sections in file order; `None` if the map is unusable.
pub(super) fn check_map(dex: &DexFile<'_>, reporter: &mut Reporter<'_>) -> Option<Vec<Extent>> {
    let offset = dex.header().map_off.get();
    let (mut cursor, bounds) = (dex.cursor(offset), compute_item_bounds(dex));
    let items = cursor.read_list::<MapItem>().ok().filter(|_| offset != 0 && cursor.offset() <= bounds.end);
    let Some(items) = items.filter(|items| (1..=2 * Section::ALL.len()).contains(&items.len())) else {
        let field = dex.header_offset() + std::mem::offset_of!(Header, map_off);
        reporter.add_error(
            Rule::MapMissing,
            field,
            format_args!("map_off is {offset:#x}, but there is no map at that offset"),
        );

        return None;
    };
    let mut extents: Vec<Extent> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let field_offset = offset as usize + 4 + index * size_of::<MapItem>();
        if index > 0 && items[index - 1].offset >= item.offset {
            let message =
                format_args!("the map goes from {:#x} to {:#x}", items[index - 1].offset, item.offset);
            reporter.add_error(
                Rule::MapOrder,
                field_offset,
                format_args!("{message}; its offsets must ascend"),
            );
        }
        extents.extend(check_entry(dex, reporter, field_offset, item, &extents));
    }
    extents.sort_by_key(|extent| extent.start);
    for next in 1..extents.len() {
        extents[next - 1].limit = extents[next].start;
    }
    let items_in_data: usize =
        extents.iter().filter(|extent| extent.section > Section::ClassDefs).map(|extent| extent.count).sum();
    if items_in_data > compute_data_range(dex).len() {
        let (count, data_size) = (Thousands(items_in_data), Thousands(compute_data_range(dex).len()));
        let message =
            format_args!("the map counts {count} data items, but the data range has {data_size} bytes");
        reporter.add_error(Rule::DataRange, offset as usize, message);
    }
    agrees_with_header(dex, reporter, items).then_some(extents)
}

fn check_entry(
    dex: &DexFile<'_>,
    reporter: &mut Reporter<'_>,
    field_offset: usize,
    item: &MapItem,
    earlier: &[Extent],
) -> Option<Extent> {
    let (start, count, bounds) =
        (item.offset.get() as usize, item.size.get() as usize, compute_item_bounds(dex));
    let Some(section) = Section::from_code(item.kind.get()) else {
        reporter.add_error(
            Rule::MapType,
            field_offset,
            format_args!("the map lists the unknown type {:#06x}", item.kind),
        );
        return None;
    };
    let name = section.name();
    if earlier.iter().any(|extent| extent.section == section) {
        reporter.add_error(Rule::MapType, field_offset, format_args!("the map lists {name} twice"));
    } else if !bounds.contains(&start) {
        reporter.add_error(
            Rule::MapRange,
            field_offset,
            format_args!("the map puts {name} at {start:#x}, outside the file"),
        );
    } else {
        let aligned = start.next_multiple_of(section.alignment());
        if aligned != start {
            reporter.add_error(
                Rule::Alignment,
                field_offset,
                format_args!("the map puts {name} at {start:#x}, not a multiple of 4"),
            );
        }
        return Some(Extent { section, start: aligned.min(bounds.end), count, limit: bounds.end });
    }
    None
}

/// Whether the map and the header agree. If they disagree on an id table, no index can be checked.
fn agrees_with_header(dex: &DexFile<'_>, reporter: &mut Reporter<'_>, map: &[MapItem]) -> bool {
    let map_off = dex.header().map_off;
    for (section, offset) in [(Section::Header, dex.header_offset() as u32), (Section::Map, map_off.get())] {
        if find_in_map(map, section) != (Span { size: 1.into(), offset: offset.into() }) {
            let message = format_args!("the map must list one {}, at {offset:#x}", section.name());
            reporter.add_error(Rule::MapHeader, map_off.get() as usize, message);
        }
    }
    let mut agrees = true;
    for table in ID_TABLES {
        let (declared, listed) = (table.read_span(dex), find_in_map(map, table.section));
        if declared != listed {
            let message = format_args!(
                "the header has {} {} at {:#x}, but the map has {} at {:#x}",
                declared.size, table.name, declared.offset, listed.size, listed.offset
            );
            reporter.add_error(Rule::MapHeader, dex.header_offset() + table.header_field_offset, message);

            agrees = false;
        }
    }
    agrees
}

/// Checks for overlaps and padding between `sections`. Each has its end offset, if it was traversed
/// completely.
pub(super) fn check_section_layout(
    dex: &DexFile<'_>,
    reporter: &mut Reporter<'_>,
    sections: &[(Extent, Option<usize>)],
) {
    let (data, file_end) = (compute_data_range(dex), compute_item_bounds(dex).end);
    let mut previous_end = None;
    for &(Extent { section, start, count, limit }, end) in sections {
        let (name, section_end) = (section.name(), end.unwrap_or(start));
        if let Some(previous_end) = previous_end {
            check_padding(dex, reporter, previous_end, start);
        }
        if count == 0 {
            let message = format_args!("the map lists an empty {name} section, which should be omitted");
            // ART detects this only if its cursor has not moved since the previous section.
            match previous_end == Some(start) {
                true => reporter.add_error(Rule::EmptySection, start, message),
                false => reporter.add_warning(Rule::EmptySection, start, message),
            }
        }
        if section_end > limit {
            let next = if limit == file_end { "the end of the file" } else { "the start of the next" };
            reporter.add_error(
                Rule::SectionOverlap,
                limit,
                format_args!("the {name} section runs past {next}"),
            );
        } else if is_data_section(section) && (start < data.start || section_end > data.end) {
            let message = format_args!("the {name} section is outside the header's data range, {data:#x?}");
            reporter.add_error(Rule::DataRange, start, message);
        }
        previous_end = end;
    }
}

/// Checks that the bytes from `start` to `end` are zero, except in a container, where they may belong to
/// another member.
#[inline]
pub(super) fn check_padding(dex: &DexFile<'_>, reporter: &mut Reporter<'_>, start: usize, end: usize) {
    let gap = dex.bytes().get(start..end).filter(|_| !dex.version().is_container()).unwrap_or_default();
    if let Some(index) = gap.iter().position(|&byte| byte != 0) {
        let message = format_args!("the padding from {start:#x} to {end:#x} is not all zero");
        reporter.add_error(Rule::Padding, start + index, message);
    }
}
