//! Compares the definitions of members within one fragment, where equal entries have equal indices.

use std::mem::offset_of;

use crate::raw::{CodeHeader, Section, U32};
use crate::{AccessFlags, AnnotationSetOff, Cursor, EncodedValue, Field, Fragment, Method, Result};

/// The content of a field or method, without its id. The keys of two members of one [`Fragment`] are equal if their
/// flags, annotations, values, code and debug info are.
#[derive(Debug, PartialEq, Eq)]
pub struct MemberKey<'a> {
    access: AccessFlags,
    hidden_api: Option<u32>,
    /// The sorted annotation items of the member, and then of each parameter.
    annotation_sets: Vec<Vec<&'a [u8]>>,
    /// The encoded value, or the code and its debug info without the offset that connects them.
    parts: Vec<&'a [u8]>,
}

impl Fragment {
    /// Returns the key of `field`, whose items must be in this fragment.
    pub fn read_field_key(&self, field: &Field) -> Result<MemberKey<'_>> {
        let mut parts = Vec::new();
        if let Some(value) = field.value {
            let mut cursor = self.cursor(value.get());
            EncodedValue::skip(&mut cursor)?;
            parts.push(cursor.bytes_since(value.get() as usize));
        }
        let annotation_sets = vec![self.read_annotation_items(field.annotations)?];
        Ok(MemberKey { access: field.access, hidden_api: field.hidden_api, annotation_sets, parts })
    }

    /// Returns the key of `method`, whose items must be in this fragment.
    pub fn read_method_key(&self, method: &Method) -> Result<MemberKey<'_>> {
        let mut parts = Vec::new();
        if let Some(code) = method.code {
            let item = self.cursor(code.get()).read_item(Section::Code)?;
            parts.extend([
                &item[..offset_of!(CodeHeader, debug_info_off)],
                &item[offset_of!(CodeHeader, insns_size)..],
            ]);
            let debug_offset = Cursor::new(item, offset_of!(CodeHeader, debug_info_off)).read_u32()?;
            if debug_offset != 0 {
                parts.push(self.cursor(debug_offset).read_item(Section::DebugInfo)?);
            }
        }
        let parameter_sets = self.read_offsets(method.parameter_annotations.map(|list| list.get()))?;
        let sets = [method.annotations]
            .into_iter()
            .chain(parameter_sets.iter().map(|set| AnnotationSetOff::new(set.get())));
        let annotation_sets = sets.map(|set| self.read_annotation_items(set)).collect::<Result<_>>()?;
        Ok(MemberKey { access: method.access, hidden_api: method.hidden_api, annotation_sets, parts })
    }

    fn read_annotation_items(&self, set: Option<AnnotationSetOff>) -> Result<Vec<&[u8]>> {
        let offsets = self.read_offsets(set.map(AnnotationSetOff::get))?.iter();
        let mut items = offsets
            .map(|offset| self.cursor(offset.get()).read_item(Section::Annotations))
            .collect::<Result<Vec<_>>>()?;
        items.sort_unstable();
        Ok(items)
    }

    fn read_offsets(&self, list: Option<u32>) -> Result<&[U32]> {
        list.map_or(Ok(&[]), |offset| self.cursor(offset).read_list())
    }
}
