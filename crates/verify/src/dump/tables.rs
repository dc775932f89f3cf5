//! The fields of the header, the map, the id tables, type lists and strings.

use dexsmith_dex::raw::Section;
use dexsmith_dex::{DexFile, Error, HandleKind, Mutf8, Pool, Reference, Result};

use super::fields::Width::{Short, Uleb, Word};
use super::fields::{FieldDecoder, Link, Sink};

use crate::layout::{ID_TABLES, find_in_map};

/// The id table of each pool, in the order of [`Pool::ALL`].
const POOL_TABLES: [Section; 7] = {
    use Section::*;
    [StringIds, TypeIds, ProtoIds, FieldIds, MethodIds, MethodHandles, CallSiteIds]
};

/// Returns the pool entry of row `index` of `section`, or the class that the row defines.
pub(super) fn get_row_entry(dex: &DexFile<'_>, section: Section, index: u32) -> Option<Reference> {
    match POOL_TABLES.iter().position(|&table| table == section) {
        Some(pool_index) => Some(Reference { pool: Pool::ALL[pool_index], index }),
        None if section == Section::ClassDefs => Some(dex.class_defs().get(index as usize)?.ty().into()),
        None => None,
    }
}

/// Returns the file offset of a pool entry's row.
pub(super) fn get_row_offset(dex: &DexFile<'_>, entry: Reference) -> Option<usize> {
    let section = POOL_TABLES[entry.pool as usize];
    let in_header = ID_TABLES.iter().find(|table| table.section == section).map(|table| table.read_span(dex));
    let start = in_header.unwrap_or_else(|| find_in_map(dex.map(), section)).offset.get() as usize;
    dex.contains(entry).then(|| Some(start + entry.index as usize * section.row_size()?))?
}

pub(super) fn decode_header(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let magic: &[u8; 8] = fields.cursor.read_record()?;
    fields.emit_field("magic", format_args!("\"{}\"", magic.escape_ascii()));
    let checksum = fields.read(Word)?;
    fields.emit_field("checksum", format_args!("{checksum:#010x}: the Adler-32 of all that follows"));
    fields.cursor.read_record::<[u8; 20]>()?;
    fields.emit_field("signature", format_args!("the SHA-1 of all that follows"));
    fields.decode_number("file_size", Word)?;
    fields.decode_number("header_size", Word)?;
    fields.decode_hex("endian_tag", Word)?;
    decode_span(fields, "link")?;
    fields.decode_offset("map_off", Word)?;
    ID_TABLES.iter().try_for_each(|table| decode_span(fields, table.name))?;
    decode_span(fields, "data")?;
    if fields.dex.version().is_container() {
        fields.decode_number("container_size", Word)?;
        fields.decode_hex("header_offset", Word)?;
    }
    Ok(())
}

fn decode_span(fields: &mut FieldDecoder<'_, '_, impl Sink>, name: &str) -> Result<()> {
    fields.decode_number(&format!("{name}_size"), Word)?;
    fields.decode_offset(&format!("{name}_off"), Word)
}

pub(super) fn decode_map(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    for _ in 0..fields.decode_number("size", Word)? {
        let code = fields.read(Short)?;
        let name = Section::from_code(code as u16).map_or("unknown", Section::name);
        fields.emit_field("type", format_args!("{code:#06x}: {name}"));
        fields.decode_nested(|fields| {
            fields.decode_number("unused", Short)?;
            fields.decode_number("size", Word)?;
            let offset = fields.read(Word)?;
            fields.emit_link("offset", Link::Offset(offset));
            fields.emit_field("offset", format_args!("{offset:#x}"));
            Ok(())
        })?;
    }
    Ok(())
}

pub(super) fn decode_string_id(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_offset("string_data_off", Word)
}

pub(super) fn decode_type_id(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_index("descriptor_idx", Word, Pool::String)
}

pub(super) fn decode_proto_id(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_index("shorty_idx", Word, Pool::String)?;
    fields.decode_index("return_type_idx", Word, Pool::Type)?;
    fields.decode_offset("parameters_off", Word)
}

/// Decodes a field id or a method id. They differ only in their second index.
pub(super) fn decode_member_id(
    fields: &mut FieldDecoder<'_, '_, impl Sink>,
    second_field_name: &str,
    pool: Pool,
) -> Result<()> {
    fields.decode_index("class_idx", Short, Pool::Type)?;
    fields.decode_index(second_field_name, Short, pool)?;
    fields.decode_index("name_idx", Word, Pool::String)
}

pub(super) fn decode_call_site_id(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_offset("call_site_off", Word)
}

pub(super) fn decode_method_handle(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let code = fields.read(Short)?;
    let kind = HandleKind::ALL.get(code as usize);
    fields
        .emit_field("method_handle_type", format_args!("{code}: {}", kind.map_or("unknown", |kind| kind.1)));
    fields.decode_number("unused", Short)?;
    match kind {
        Some((kind, _)) => fields.decode_index("field_or_method_id", Short, kind.pool())?,
        None => _ = fields.decode_number("field_or_method_id", Short)?,
    }
    fields.decode_number("unused", Short).map(drop)
}

pub(super) fn decode_type_list(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    (0..fields.decode_number("size", Word)?)
        .try_for_each(|_| fields.decode_index("type_idx", Short, Pool::Type))
}

pub(super) fn decode_string_data(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_number("utf16_size", Uleb)?;
    let length = memchr::memchr(0, fields.cursor.remaining())
        .ok_or_else(|| Error::malformed("the string has no terminating NUL"))?;
    let text = fields.cursor.read_records::<u8>(length + 1)?;
    fields.emit_field("data", format_args!("\"{}\"", Mutf8::new(&text[..length]).escape_literal()));
    Ok(())
}
