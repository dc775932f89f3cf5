//! Tables of the header and item fields that locate other parts of a DEX file.

use std::mem::offset_of;

use dexsmith_dex::raw::{self, ClassDef, Header, Section, Span};
use dexsmith_dex::{Cursor, DexFile, Directory, MemberList, Pool};

/// One of the six id tables, which both the header and the map locate.
#[derive(Clone, Copy)]
pub(crate) struct IdTable {
    pub section: Section,
    /// The table's name in the specification.
    pub name: &'static str,
    /// The offset of its size and offset fields in the header.
    pub header_field_offset: usize,
}

pub(crate) const ID_TABLES: [IdTable; 6] = {
    const fn create_id_table(section: Section, name: &'static str, field: usize) -> IdTable {
        IdTable { section, name, header_field_offset: field }
    }
    [
        create_id_table(Section::StringIds, "string_ids", offset_of!(Header, string_ids)),
        create_id_table(Section::TypeIds, "type_ids", offset_of!(Header, type_ids)),
        create_id_table(Section::ProtoIds, "proto_ids", offset_of!(Header, proto_ids)),
        create_id_table(Section::FieldIds, "field_ids", offset_of!(Header, field_ids)),
        create_id_table(Section::MethodIds, "method_ids", offset_of!(Header, method_ids)),
        create_id_table(Section::ClassDefs, "class_defs", offset_of!(Header, class_defs)),
    ]
};

impl IdTable {
    /// Reads the table's size and offset from the header.
    pub fn read_span(self, dex: &DexFile<'_>) -> Span {
        Cursor::new(dex.bytes(), dex.header_offset() + self.header_field_offset)
            .read_record()
            .copied()
            .unwrap_or_default()
    }
}

/// Returns the size and offset of `section` in `map`, or zeros if it is not listed.
pub(crate) fn find_in_map(map: &[raw::MapItem], section: Section) -> Span {
    let item = map.iter().take(Section::ALL.len()).find(|item| item.kind.get() == section as u16);
    item.map(|item| Span { size: item.size, offset: item.offset }).unwrap_or_default()
}

/// Whether `section` belongs in the header's data range.
pub(crate) fn is_data_section(section: Section) -> bool {
    section > Section::Map
}

/// The offset fields of a class definition: the offset within the item, the name and the target section of
/// each.
pub(crate) const CLASS_POINTERS: [(usize, &str, Section); 4] = [
    (offset_of!(ClassDef, interfaces_off), "interfaces_off", Section::TypeLists),
    (offset_of!(ClassDef, annotations_off), "annotations_off", Section::AnnotationDirectories),
    (offset_of!(ClassDef, class_data_off), "class_data_off", Section::ClassData),
    (offset_of!(ClassDef, static_values_off), "static_values_off", Section::EncodedArrays),
];

/// The three lists of an annotations directory: the pool of each list's members, and the target section of
/// its offsets.
pub(crate) const DIRECTORY_LISTS: [(Pool, Section); 3] = [
    (Pool::Field, Section::AnnotationSets),
    (Pool::Method, Section::AnnotationSets),
    (Pool::Method, Section::ParameterSets),
];

/// Returns the pool that the members of a class data `list` index.
#[inline]
pub(crate) fn get_member_pool(list: MemberList) -> Pool {
    if list.has_methods() { Pool::Method } else { Pool::Field }
}

/// Returns the offsets stored in `class`, in the order of [`CLASS_POINTERS`].
pub(crate) fn get_class_offsets(class: &ClassDef) -> [u32; 4] {
    [class.interfaces_off, class.annotations_off, class.class_data_off, class.static_values_off]
        .map(u32::from)
}

/// Returns the lists of `directory`, in the order of [`DIRECTORY_LISTS`].
pub(crate) fn get_directory_lists<'a>(directory: &Directory<'a>) -> [&'a [raw::MemberAnnotations]; 3] {
    [directory.fields, directory.methods, directory.parameters]
}
