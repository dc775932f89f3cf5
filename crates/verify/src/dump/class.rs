//! The fields of class definitions, class data and hidden-API flags.

use dexsmith_dex::{Declaration, MemberList, Pool, Reference, Result};

use super::fields::Width::{Uleb, Word};
use super::fields::{FieldDecoder, Sink};
use crate::layout::get_member_pool;
use crate::references::display_reference;

pub(super) fn decode_class_def(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_index("class_idx", Word, Pool::Type)?;
    fields.decode_flags(Word, Declaration::Class)?;
    fields.decode_index("superclass_idx", Word, Pool::Type)?;
    fields.decode_offset("interfaces_off", Word)?;
    fields.decode_index("source_file_idx", Word, Pool::String)?;
    fields.decode_offset("annotations_off", Word)?;
    fields.decode_offset("class_data_off", Word)?;
    fields.decode_offset("static_values_off", Word)
}

pub(super) fn decode_class_data(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let counts = [
        fields.decode_number("static_fields_size", Uleb)?,
        fields.decode_number("instance_fields_size", Uleb)?,
        fields.decode_number("direct_methods_size", Uleb)?,
        fields.decode_number("virtual_methods_size", Uleb)?,
    ];
    for (list, count) in MemberList::ALL.into_iter().zip(counts) {
        let mut entry = Reference { pool: get_member_pool(list), index: 0 };
        for _ in 0..count {
            decode_member(fields, list, &mut entry)?;
        }
    }
    Ok(())
}

/// Decodes one member, whose index is stored as a delta from `entry`, the previous member.
fn decode_member(
    fields: &mut FieldDecoder<'_, '_, impl Sink>,
    list: MemberList,
    entry: &mut Reference,
) -> Result<()> {
    let delta = fields.read(Uleb)?;
    entry.index = entry.index.wrapping_add(delta);
    let name = if list.has_methods() { "method_idx_diff" } else { "field_idx_diff" };
    fields.emit_reference(name, *entry, format_args!("+{delta}, so {}", entry.index));
    fields.decode_nested(|fields| match list.has_methods() {
        true => fields
            .decode_flags(Uleb, Declaration::Method)
            .and_then(|()| fields.decode_offset("code_off", Uleb)),
        false => fields.decode_flags(Uleb, Declaration::Field),
    })
}

pub(super) fn decode_hidden_api(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let (dex, start) = (fields.dex, fields.emitted_end);
    let end = start.saturating_add(fields.decode_number("size", Word)? as usize);
    let mut flagged = Vec::new();
    for class in dex.class_defs() {
        let offset = fields.read(Word)?;
        fields.emit_field("offset", format_args!("{offset:#x}: for {}", display_reference(dex, class.ty())));
        flagged.extend((offset != 0).then_some(class));
    }
    let mut members = flagged.into_iter().filter_map(|class| dex.class_data(class).ok()).flatten().flatten();
    while fields.emitted_end < end {
        let flags = fields.read(Uleb)?;
        match members
            .next()
            .map(|member| Reference { pool: get_member_pool(member.list), index: member.index })
        {
            Some(member) => {
                fields.emit_field("flags", format_args!("{flags:#x}: for {}", display_reference(dex, member)))
            }
            None => fields.emit_field("flags", format_args!("{flags:#x}")),
        }
    }
    Ok(())
}
