//! Locates the map without relying on the header, and restores the header's fields from it.

use std::mem::offset_of;

use dexsmith_dex::raw::{ENDIAN_TAG, Header, MapItem, Section, Span};
use dexsmith_dex::{Cursor, DexFile, Version};
use zerocopy::IntoBytes;

use super::editor::Editor;
use super::{RepairMode, version};
use crate::layout::{ID_TABLES, IdTable, find_in_map};

fn create_single_item_span(offset: usize) -> Span {
    Span { size: 1.into(), offset: (offset as u32).into() }
}

fn read_map(bytes: &[u8], offset: usize) -> &[MapItem] {
    Cursor::new(bytes, offset)
        .read_list()
        .ok()
        .filter(|map| map.len() <= Section::ALL.len())
        .unwrap_or_default()
}

/// Returns the offset of the map of the DEX file at `start`. A map is recognized by its entries for that
/// header and for itself.
pub(super) fn find_map(bytes: &[u8], start: usize) -> Option<usize> {
    let declared = Cursor::new(bytes, start + offset_of!(Header, map_off)).read_u32().ok()? as usize;
    let first = MapItem::new(Section::Header, create_single_item_span(start));
    let is_map = |&offset: &usize| {
        let map = read_map(bytes, offset);
        find_in_map(map, Section::Header) == create_single_item_span(start)
            && find_in_map(map, Section::Map) == create_single_item_span(offset)
    };
    let found = memchr::memmem::find_iter(&bytes[start..], first.as_bytes());
    let candidates = found.filter_map(|index| (start + index).checked_sub(4));
    std::iter::once(declared).chain(candidates).find(is_map)
}

/// Returns the offsets of the next header in a container, and of its map.
pub(super) fn find_next_member(bytes: &[u8], start: usize) -> Option<(usize, usize)> {
    let dex = DexFile::parse_lenient(bytes, start).ok()?;
    let declared = start.saturating_add(dex.header().file_size.get() as usize);
    let after_map = dex.header().map_off.get() as usize + 4 + size_of_val(dex.map());
    let is_in_bounds =
        |&next: &usize| next >= after_map && next.saturating_add(Version::V041.header_size()) <= bytes.len();
    [declared, after_map]
        .into_iter()
        .filter(is_in_bounds)
        .find_map(|next| Some((next, find_map(bytes, next)?)))
}

/// Whether another DEX header starts at the declared end of the file at `start`.
pub(super) fn precedes_a_header(bytes: &[u8], start: usize) -> bool {
    let size = Cursor::new(bytes, start + offset_of!(Header, file_size)).read_u32().unwrap_or(0);
    size != 0 && Cursor::new(bytes, start).advanced_by(size as usize).remaining().starts_with(b"dex\n")
}

/// Restores every header field except the sizes and checksums. Returns whether the file is a container
/// member.
pub(super) fn restore_header(
    editor: &mut Editor<'_>,
    start: usize,
    map_offset: usize,
    mode: RepairMode,
) -> bool {
    let map = read_map(editor.bytes(), map_offset).to_vec();
    let magic: [u8; 8] = Cursor::new(editor.bytes(), start).read_record().copied().unwrap_or_default();
    let declared = Version::ALL.into_iter().find(|version| version.magic()[4..7] == magic[4..7]);
    let is_unknown =
        declared.is_none() && magic.starts_with(b"dex\n") && magic[4..7].iter().all(u8::is_ascii_digit);
    if is_unknown && mode == RepairMode::Quick {
        return false;
    }
    let is_container = start != 0 || has_long_header(editor, &map, declared);
    let layout = if is_container { Version::V041 } else { Version::V035 };
    editor.set_u32(start + offset_of!(Header, header_size), "header_size", layout.header_size());
    editor.set_u32(start + offset_of!(Header, endian_tag), "endian_tag", ENDIAN_TAG as usize);
    editor.set_u32(start + offset_of!(Header, map_off), "map_off", map_offset);
    for table in ID_TABLES {
        restore_table(editor, start, table, &map, map_offset);
    }
    let version = match declared {
        Some(declared) if declared.is_container() == is_container => declared,
        _ if mode == RepairMode::FullAs035 => layout,
        // Version 042 needs the longer header, so a file without it can't have that version.
        _ => match DexFile::parse_lenient(editor.bytes(), start)
            .map_or(layout, |dex| version::infer_version(&dex))
        {
            inferred if is_container => inferred.max(layout),
            inferred => inferred.min(Version::V040),
        },
    };
    editor.set_magic(start, version.magic());
    if is_container {
        editor.set_u32(start + size_of::<Header>() + 4, "header_offset", start);
    }
    is_container
}

/// Whether the file has a version 041 header. That needs enough space before the next section, and a version
/// or header size that indicates it, or no evidence against it.
fn has_long_header(editor: &Editor<'_>, map: &[MapItem], declared: Option<Version>) -> bool {
    let long = Version::V041.header_size();
    let available_size = map.get(1).map_or(0, |second| second.offset.get() as usize);
    let size = editor.read_u32(offset_of!(Header, header_size));
    available_size >= long
        && match declared {
            Some(version) => {
                version.is_container() || (size == long && editor.read_u32(size_of::<Header>()) != 0)
            }
            None => size == long || (size != Version::V035.header_size() && available_size == long),
        }
}

/// If the header and the map disagree on `table`, keeps the values that are consistent with the map's other
/// entries.
fn restore_table(editor: &mut Editor<'_>, start: usize, table: IdTable, map: &[MapItem], map_offset: usize) {
    let (field, length) = (start + table.header_field_offset, editor.bytes().len());
    let declared = (editor.read_u32(field), editor.read_u32(field + 4));
    let mut set = |field_offset, name: &str, (size, offset)| {
        editor.set_u32(field_offset, format_args!("{name}_size"), size);
        editor.set_u32(field_offset + 4, format_args!("{name}_off"), offset);
    };
    let Some(index) = map.iter().position(|item| item.kind.get() == table.section as u16) else {
        let is_listed = |item: &MapItem| item.offset.get() as usize == declared.1;
        // If the map has an entry at that offset, only the entry's type is corrupt.
        if declared.0 == 0 || declared.1 == 0 || !map.iter().any(is_listed) {
            set(field, table.name, (0, 0));
        }
        return;
    };
    let offset_of_entry = |index| map.get(index).map(|item: &MapItem| item.offset.get() as usize);
    let (previous_offset, next_offset) =
        (offset_of_entry(index.wrapping_sub(1)), offset_of_entry(index + 1).unwrap_or(length));
    let measure_gap = |(size, offset): (usize, usize)| {
        let end = offset.checked_add(size.checked_mul(table.section.row_size()?)?)?;
        next_offset
            .checked_sub(end)
            .filter(|_| size != 0 && Some(offset) > previous_offset && offset.is_multiple_of(4))
    };
    let listed = (map[index].size.get() as usize, map[index].offset.get() as usize);
    match (measure_gap(listed), measure_gap(declared)) {
        (Some(1..) | None, Some(0)) | (None, Some(_)) => {
            let field_offset = map_offset + 4 + index * size_of::<MapItem>() + offset_of!(MapItem, size);
            set(field_offset, &format!("the map's {}", table.name), declared);
        }
        (Some(_), _) => set(field, table.name, listed),
        (None, None) => {}
    }
}
