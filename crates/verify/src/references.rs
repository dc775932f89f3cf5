//! Formats pool entries for messages in bounded time and space, from files that may be malformed or hostile.

use std::fmt::{self, Write};

use dexsmith_base::{Item, ItemRef, MemberRef};
use dexsmith_dex::raw::U32;
use dexsmith_dex::{
    DexFile, FieldIdx, MethodHandleIdx, MethodIdx, Mutf8, Mutf8Buf, Pool, ProtoIdx, Reference, Result,
    StringIdx, TypeIdx, Value,
};

use crate::limits::{MAX_DISPLAYED_REFERENCE_LENGTH, MAX_FINDING_ITEM_LENGTH};

/// Displays a pool entry, truncated to [`MAX_DISPLAYED_REFERENCE_LENGTH`] and escaped for a terminal. Strings
/// are quoted, and an unreadable part is shown as `type@7`.
#[derive(Clone, Copy)]
pub(crate) struct TruncatedReference<'d, 'a>(pub &'d DexFile<'a>, pub Reference);

/// Returns `entry` as the item of a finding in code, with the limit [`MAX_FINDING_ITEM_LENGTH`].
pub(crate) fn to_finding_item(dex: &DexFile<'_>, entry: impl Into<Reference>) -> Item {
    to_bounded_item(dex, entry, MAX_FINDING_ITEM_LENGTH)
}

/// Returns a lazy display of `entry`, which reads nothing until it is formatted.
pub(crate) fn display_reference<'d, 'a>(
    dex: &'d DexFile<'a>,
    entry: impl Into<Reference>,
) -> TruncatedReference<'d, 'a> {
    TruncatedReference(dex, entry.into())
}

/// Returns the text of the string at `index`, up to its NUL or its first `limit` bytes.
#[inline]
pub(crate) fn read_string_prefix<'a>(dex: &DexFile<'a>, index: u32, limit: usize) -> Option<&'a [u8]> {
    let mut table = dex.cursor(dex.header().string_ids.offset.get());
    let offset = table.read_records::<U32>(dex.count(Pool::String)).ok()?.get(index as usize)?;
    let mut cursor = dex.cursor(offset.get());
    cursor.read_uleb().ok()?;
    let window = &cursor.remaining()[..cursor.remaining().len().min(limit)];
    Some(&window[..memchr::memchr(0, window).unwrap_or(window.len())])
}

/// Returns `entry` as the item of a finding, in bounded time and space: a structured reference if it is readable
/// and shorter than `max_length` bytes, or else a truncated description.
#[cold]
pub(crate) fn to_bounded_item(dex: &DexFile<'_>, entry: impl Into<Reference>, max_length: usize) -> Item {
    let entry = entry.into();
    read_item_ref(dex, entry, max_length)
        .map_or_else(|| Item::Description(display_reference(dex, entry).to_string()), Item::from)
}

/// Like [`DexFile::item_ref`], but reads at most `remaining_bytes` of text, and ignores stored string lengths.
fn read_item_ref(dex: &DexFile<'_>, entry: Reference, mut remaining_bytes: usize) -> Option<ItemRef> {
    let mut read_string = |index: StringIdx| {
        let text = read_string_prefix(dex, index.0, remaining_bytes)?;
        remaining_bytes = remaining_bytes.checked_sub(text.len() + 1)?;
        Some(Mutf8::new(text))
    };
    let type_name = |ty| dex.type_id(ty).ok();
    Some(match entry.pool {
        Pool::Type => ItemRef::Class(read_string(type_name(TypeIdx(entry.index))?)?.to_buf()),
        Pool::Field => {
            let field = dex.field_id(FieldIdx(entry.index)).ok()?;
            let [class, name, ty] =
                [type_name(field.class)?, field.name, type_name(field.ty)?].map(read_string);
            ItemRef::Field(MemberRef::new(class?, name?, ty?))
        }
        Pool::Method => {
            let method = dex.method_id(MethodIdx(entry.index)).ok()?;
            let (proto, mut descriptor) = (dex.proto(method.proto).ok()?, Mutf8Buf::from("("));
            for parameter in proto.parameters.iter() {
                descriptor.push(read_string(type_name(parameter)?)?);
            }
            descriptor.push_str(")");
            descriptor.push(read_string(type_name(proto.return_type)?)?);
            ItemRef::Method(MemberRef::new(
                read_string(type_name(method.class)?)?,
                read_string(method.name)?,
                descriptor,
            ))
        }
        _ => return None,
    })
}

impl fmt::Display for TruncatedReference<'_, '_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut formatter =
            ReferenceFormatter { dex: self.0, out, remaining_bytes: MAX_DISPLAYED_REFERENCE_LENGTH };
        let quote = if self.1.pool == Pool::String && self.0.contains(self.1) { "\"" } else { "" };
        formatter.out.write_str(quote)?;
        formatter.write_entry(self.1)?;
        let is_truncated = formatter.remaining_bytes == 0;
        out.write_str(quote)?;
        out.write_str(if is_truncated { "..." } else { "" })
    }
}

struct ReferenceFormatter<'s, 'a, 'f> {
    dex: &'s DexFile<'a>,
    out: &'s mut fmt::Formatter<'f>,
    remaining_bytes: usize,
}

impl ReferenceFormatter<'_, '_, '_> {
    fn write_entry(&mut self, entry: impl Into<Reference>) -> fmt::Result {
        let entry @ Reference { pool, index } = entry.into();
        match self.write_parts(entry) {
            Ok(result) => result,
            Err(_) => {
                self.remaining_bytes = self.remaining_bytes.saturating_sub(8);
                write!(self.out, "{pool}@{index}")
            }
        }
    }

    /// Writes the parts of an entry. Fails before writing anything if the entry's id item is unreadable.
    fn write_parts(&mut self, entry @ Reference { pool, index }: Reference) -> Result<fmt::Result> {
        let dex = self.dex;
        Ok(match pool {
            Pool::String => {
                let text = read_string_prefix(dex, index, self.remaining_bytes)
                    .ok_or_else(|| entry.out_of_range_error(0))?;
                self.remaining_bytes = self.remaining_bytes.saturating_sub(text.len().max(1));
                fmt::Display::fmt(&Mutf8::new(text).escape_literal(), self.out)
            }
            Pool::Type => self.write_entry(dex.type_id(TypeIdx(index))?),
            Pool::Proto => {
                let proto = dex.proto(ProtoIdx(index))?;
                self.write_signature(proto.parameters.iter(), proto.return_type)
            }
            Pool::Field => {
                let field = dex.field_id(FieldIdx(index))?;
                self.write_joined(&[
                    ("", field.class.into()),
                    ("->", field.name.into()),
                    (":", field.ty.into()),
                ])
            }
            Pool::Method => {
                let id = dex.method_id(MethodIdx(index))?;
                self.write_joined(&[("", id.class.into()), ("->", id.name.into()), ("", id.proto.into())])
            }
            Pool::MethodHandle => {
                let handle = dex.method_handle(MethodHandleIdx(index))?;
                self.out
                    .write_str(handle.kind.name())
                    .and_then(|()| self.write_joined(&[("@", handle.reference())]))
            }
            Pool::CallSite => write!(self.out, "call_site_{index}"),
        })
    }

    fn write_joined(&mut self, parts: &[(&str, Reference)]) -> fmt::Result {
        parts.iter().try_for_each(|&(separator, part)| {
            self.out.write_str(separator)?;
            self.write_entry(part)
        })
    }

    fn write_signature(
        &mut self,
        parameters: impl Iterator<Item = TypeIdx>,
        return_type: TypeIdx,
    ) -> fmt::Result {
        self.out.write_char('(')?;
        for parameter in parameters {
            if self.remaining_bytes == 0 {
                return Ok(());
            }
            self.write_entry(parameter)?;
        }
        self.write_joined(&[(")", return_type.into())])
    }
}

/// Returns the specification's name for the type of an encoded value, in lower case.
pub(crate) fn get_value_kind_name(value: Value) -> &'static str {
    match value {
        Value::Byte(_) => "byte",
        Value::Short(_) => "short",
        Value::Char(_) => "char",
        Value::Int(_) => "int",
        Value::Long(_) => "long",
        Value::Float(_) => "float",
        Value::Double(_) => "double",
        Value::MethodType(_) => "method_type",
        Value::MethodHandle(_) => "method_handle",
        Value::String(_) => "string",
        Value::Type(_) => "type",
        Value::Field(_) => "field",
        Value::Method(_) => "method",
        Value::Enum(_) => "enum",
        Value::Array { .. } => "array",
        Value::Annotation { .. } => "annotation",
        Value::Null => "null",
        Value::Boolean(_) => "boolean",
    }
}
