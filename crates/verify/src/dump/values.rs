//! The fields of encoded values, annotations, and the lists that point to annotations.

use dexsmith_dex::{EncodedValue, Pool, Result, Value, Visibility};

use super::fields::Width::{Byte, Uleb, Word};
use super::fields::{FieldDecoder, Sink};
use crate::layout::DIRECTORY_LISTS;
use crate::references::get_value_kind_name;

pub(super) fn decode_annotation(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let code = fields.read(Byte)?;
    let name = Visibility::ALL.get(code as usize).map_or("unknown", |visibility| visibility.1);
    fields.emit_field("visibility", format_args!("{code}: {name}"));
    fields.decode_index("type_idx", Uleb, Pool::Type)?;
    let count = fields.decode_number("size", Uleb)?;
    decode_elements(fields, count, 0)
}

pub(super) fn decode_array(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    (0..fields.decode_number("size", Uleb)?).try_for_each(|_| decode_value(fields, 0))
}

fn decode_elements<S: Sink>(fields: &mut FieldDecoder<'_, '_, S>, count: u32, depth: usize) -> Result<()> {
    (0..count).try_for_each(|_| {
        fields.decode_index("name_idx", Uleb, Pool::String)?;
        fields.decode_nested(|fields| decode_value(fields, depth))
    })
}

fn decode_value<S: Sink>(fields: &mut FieldDecoder<'_, '_, S>, depth: usize) -> Result<()> {
    let token = Value::read(&mut fields.cursor)?;
    let kind = get_value_kind_name(token);
    match (token, token.reference()) {
        (Value::Array { len }, _) => {
            EncodedValue::check_depth(depth, fields.cursor.offset())?;
            fields.emit_field(kind, format_args!("size {len}"));
            return fields.decode_nested(|fields| (0..len).try_for_each(|_| decode_value(fields, depth + 1)));
        }
        (Value::Annotation { ty, len }, _) => {
            EncodedValue::check_depth(depth, fields.cursor.offset())?;
            fields.emit_reference(kind, ty.into(), format_args!("size {len}, type {}", ty.0));
            return fields.decode_nested(|fields| decode_elements(fields, len, depth + 1));
        }
        (_, Some(entry)) => fields.emit_reference(kind, entry, format_args!("{}", entry.index)),
        (Value::Byte(number), _) => fields.emit_field(kind, format_args!("{number}")),
        (Value::Short(number), _) => fields.emit_field(kind, format_args!("{number}")),
        (Value::Char(unit), _) => fields.emit_field(kind, format_args!("U+{unit:04X}")),
        (Value::Int(number), _) => fields.emit_field(kind, format_args!("{number}")),
        (Value::Long(number), _) => fields.emit_field(kind, format_args!("{number}")),
        (Value::Float(bits), _) => fields.emit_field(kind, format_args!("{:?}", f32::from_bits(bits))),
        (Value::Double(bits), _) => fields.emit_field(kind, format_args!("{:?}", f64::from_bits(bits))),
        (Value::Boolean(flag), _) => fields.emit_field(kind, format_args!("{flag}")),
        (_, None) => fields.emit_field("", format_args!("{kind}")),
    }
    Ok(())
}

/// Decodes an annotation set, or a list of annotation sets.
pub(super) fn decode_offsets(fields: &mut FieldDecoder<'_, '_, impl Sink>, name: &str) -> Result<()> {
    (0..fields.decode_number("size", Word)?).try_for_each(|_| fields.decode_offset(name, Word))
}

pub(super) fn decode_directory(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    fields.decode_offset("class_annotations_off", Word)?;
    let counts = [
        fields.decode_number("fields_size", Word)?,
        fields.decode_number("annotated_methods_size", Word)?,
        fields.decode_number("annotated_parameters_size", Word)?,
    ];
    for (count, (pool, _)) in counts.into_iter().zip(DIRECTORY_LISTS) {
        for _ in 0..count {
            fields.decode_index(if pool == Pool::Field { "field_idx" } else { "method_idx" }, Word, pool)?;
            fields.decode_nested(|fields| fields.decode_offset("annotations_off", Word))?;
        }
    }
    Ok(())
}
