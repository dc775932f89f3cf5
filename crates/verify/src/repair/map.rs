//! Rebuilds a map that is missing or truncated, from the header and the offsets that the items store.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use dexsmith_dex::raw::{self, MapItem, Section, Span, U32};
use dexsmith_dex::{CallSite, Cursor, DexFile, EncodedValues, HandleKind};
use zerocopy::IntoBytes;

use super::editor::Editor;
use crate::layout::ID_TABLES;
use crate::pointers;

/// The size of a map that lists every section.
const MAX_MAP_SIZE: usize = size_of::<U32>() + Section::ALL.len() * size_of::<MapItem>();

/// Writes a new map for the last DEX of the file, whose header is at `start`, and returns its offset. Returns `None`
/// if the DEX has a readable map, or if an item is missing too.
pub(super) fn rebuild_map(editor: &mut Editor<'_>, start: usize) -> Option<usize> {
    let bytes = editor.bytes();
    let dex = DexFile::parse_lenient(bytes, start).ok()?;
    let declared_offset = dex.header().map_off.get() as usize;
    let stored_map = Cursor::new(bytes, declared_offset).read_list::<MapItem>().ok();
    let has_map = declared_offset != 0 && stored_map.is_some_and(|map| !map.is_empty());
    let has_next_member = dex.next_member().ok()?.is_some_and(|next| next < bytes.len());
    if dex.header().magic != dex.version().magic() || has_map || has_next_member {
        return None;
    }
    let mut map = MapBuilder { bytes, items: Vec::new(), end: start };
    map.add_sections(&dex)?;

    let content_end = map.end.next_multiple_of(4);
    let is_offset_plausible = (content_end..=bytes.len().next_multiple_of(4)).contains(&declared_offset)
        && declared_offset.is_multiple_of(4);
    let map_offset = if is_offset_plausible { declared_offset } else { content_end };
    let hidden_api_size = Cursor::new(bytes, content_end).read_u32().unwrap_or(0) as usize;
    let has_class_offsets = hidden_api_size > size_of::<U32>() * dex.class_defs().len();
    if has_class_offsets
        && content_end.checked_add(hidden_api_size)?.checked_next_multiple_of(4)? == map_offset
    {
        map.add(Section::HiddenApi, content_end..=content_end)?;
    }
    map.items.push(create_item(Section::Map, 1, map_offset));

    let mut tail = vec![0; map_offset.saturating_sub(bytes.len())];
    tail.extend_from_slice(&(map.items.len() as u32).to_le_bytes());
    tail.extend_from_slice(map.items.as_bytes());
    // The new map replaces the remains of the old one. Any other bytes move after it.
    let following = bytes.get(map_offset..).unwrap_or_default();
    let is_truncated_map = is_offset_plausible && stored_map.is_none() && following.len() <= MAX_MAP_SIZE;
    let (replaced, rest) = following.split_at(following.len().min(tail.len()));
    if !is_truncated_map {
        tail.extend_from_slice(if replaced.iter().all(|&byte| byte == 0) { rest } else { following });
    }
    let description = format!("rebuilt, with {} sections", map.items.len());
    editor.replace_tail(map_offset.min(bytes.len()), &tail, "map_list", "missing".into(), description);
    editor.had_no_map = true;
    Some(map_offset)
}

/// Clears `map_off` if the file ends at or inside the map, so that the reader opens it without one.
pub(super) fn discard_truncated_map(editor: &mut Editor<'_>) {
    let field_offset = std::mem::offset_of!(raw::Header, map_off);
    let (map_offset, length) = (editor.read_u32(field_offset), editor.bytes().len());
    let is_near_end =
        (length.saturating_sub(MAX_MAP_SIZE).max(1)..=length.next_multiple_of(4)).contains(&map_offset);
    if is_near_end && Cursor::new(editor.bytes(), map_offset).read_list::<MapItem>().is_err() {
        editor.set_u32(field_offset, "map_off", 0);
        editor.had_no_map = true;
    }
}

fn create_item(section: Section, count: usize, offset: usize) -> MapItem {
    MapItem::new(section, Span { size: (count as u32).into(), offset: (offset as u32).into() })
}

fn include_offset(sections: &mut BTreeMap<Section, RangeInclusive<usize>>, section: Section, offset: usize) {
    let offsets = sections.entry(section).or_insert(offset..=offset);
    *offsets = offset.min(*offsets.start())..=offset.max(*offsets.end());
}

struct MapBuilder<'a> {
    bytes: &'a [u8],
    items: Vec<MapItem>,
    /// The end of the last section in `items`.
    end: usize,
}

impl MapBuilder<'_> {
    /// Adds every section that the header or a stored offset locates.
    fn add_sections(&mut self, dex: &DexFile<'_>) -> Option<()> {
        // The offsets of the first and the last item of each section.
        let mut sections = BTreeMap::new();
        let mut add_item = |section, offset| include_offset(&mut sections, section, offset);
        pointers::for_each_stored_offset(dex, &mut |pointer| {
            // A packer's false `debug_info_off` does not indicate a missing item.
            if pointer.section != Section::DebugInfo || (pointer.target as usize) < self.bytes.len() {
                add_item(pointer.section, pointer.target as usize);
            }
        });
        add_item(Section::Header, dex.header_offset());
        let mut tables_end = 0;
        for table in ID_TABLES {
            let (Span { size, offset }, row_size) = (table.read_span(dex), table.section.row_size()?);
            let end = (size.get() as usize).checked_mul(row_size)?.checked_add(offset.get() as usize)?;
            if size.get() > 0 {
                [offset.get() as usize, end - row_size]
                    .into_iter()
                    .for_each(|row| add_item(table.section, row));
                tables_end = tables_end.max(end);
            }
        }
        let later_starts =
            sections.values().map(|items| *items.start()).chain([dex.header().data.offset.get() as usize]);
        let limit = later_starts.filter(|&start| start >= tables_end).min().unwrap_or(tables_end);
        find_handle_tables(dex, tables_end, limit, |section, offset| {
            include_offset(&mut sections, section, offset)
        });
        let mut sections = Vec::from_iter(sections);
        sections.sort_by_key(|(_, items)| *items.start());
        sections.into_iter().try_for_each(|(section, items)| self.add(section, items))
    }

    /// Adds `section`, with the items that start within `offsets`. Returns `None` if one is malformed, or if the
    /// section overlaps the previous one.
    fn add(&mut self, section: Section, offsets: RangeInclusive<usize>) -> Option<()> {
        let (mut cursor, mut item_count) = (Cursor::new(self.bytes, *offsets.start()), 0);
        if cursor.offset() < self.end {
            return None;
        }
        while cursor.offset() <= *offsets.end() {
            cursor.align(section.alignment());
            cursor.read_item(section).ok()?;
            item_count += 1;
        }
        self.items.push(create_item(section, item_count, *offsets.start()));
        self.end = cursor.offset();
        Some(())
    }
}

/// Passes to `add_item` each call site, with its array, and each method handle in `start..limit`. Only the map locates
/// these two tables, but every compiler writes them directly after the id tables.
fn find_handle_tables(
    dex: &DexFile<'_>,
    start: usize,
    mut limit: usize,
    mut add_item: impl FnMut(Section, usize),
) {
    let is_call_site = |offset: u32| {
        let mut cursor = dex.cursor(offset);
        cursor.read_uleb().is_ok_and(|count| CallSite::parse(EncodedValues::array(cursor, count)).is_some())
    };
    let mut offset = start;
    let read_before =
        |offset: usize, limit: usize| Cursor::new(&dex.bytes()[..limit.min(dex.bytes().len())], offset);
    while let Ok(array_offset) = read_before(offset, limit).read_u32()
        && array_offset as usize > offset
        && is_call_site(array_offset)
    {
        add_item(Section::CallSiteIds, offset);
        add_item(Section::EncodedArrays, array_offset as usize);
        (offset, limit) = (offset + size_of::<U32>(), limit.min(array_offset as usize));
    }
    // dx aligns the method handles to 8 bytes.
    if limit.saturating_sub(offset) % size_of::<raw::MethodHandle>() == size_of::<U32>() {
        offset += size_of::<U32>();
    }
    while let Ok(handle) = read_before(offset, limit).read_record::<raw::MethodHandle>()
        && let Some(&(kind, _)) = HandleKind::ALL.get(usize::from(handle.kind.get()))
        && (handle.unused, handle.unused_2) == Default::default()
        && usize::from(handle.member_idx.get()) < dex.count(kind.pool())
    {
        add_item(Section::MethodHandles, offset);
        offset += size_of::<raw::MethodHandle>();
    }
}
