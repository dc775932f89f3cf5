//! A copy of a DEX in which pool entries can be redefined.

use zerocopy::IntoBytes;

use crate::raw::{self, Header, Section, Span, U32};
use crate::{
    AnnotationOff, AnnotationSetOff, CallSiteIdx, DexFile, Error, FieldId, FieldIdx, MethodId, MethodIdx,
    Mutf8, Result, StringIdx, TypeIdx, leb128,
};

/// A DEX with new strings and items appended, and pool rows that point to them. Every index and offset of the
/// original stays valid, so the users of a row need no change.
///
/// Its pools are no longer sorted: like a [`Fragment`](crate::Fragment), it is only a source for the
/// [`Linker`](crate::Linker).
#[derive(Debug)]
pub struct Revision<'a> {
    original: DexFile<'a>,
    bytes: Vec<u8>,
    strings: Vec<U32>,
    types: Vec<U32>,
    fields: Vec<raw::FieldId>,
    methods: Vec<raw::MethodId>,
}

impl<'a> Revision<'a> {
    /// Creates a revision of `original` in `copy`, which is either the original's [`bytes`](DexFile::bytes)
    /// or the result of revising another member of its container.
    pub fn new(original: DexFile<'a>, copy: Vec<u8>) -> Self {
        Self {
            original,
            bytes: copy,
            strings: original.strings.to_vec(),
            types: original.types.to_vec(),
            fields: original.fields.to_vec(),
            methods: original.methods.to_vec(),
        }
    }

    /// Appends a string. The linker merges it with any equal one.
    pub fn add_string(&mut self, text: Mutf8<'_>) -> StringIdx {
        self.strings.push(self.end_offset().into());
        leb128::write_unsigned(&mut self.bytes, text.len_utf16() as u32);
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(0);
        StringIdx(self.strings.len() as u32 - 1)
    }

    /// Sets the descriptor of the original's type `ty`.
    pub fn rename_type(&mut self, ty: TypeIdx, descriptor: StringIdx) {
        self.types[ty.index()] = descriptor.0.into();
    }

    /// Sets the name of the original's `field`.
    pub fn rename_field(&mut self, field: FieldIdx, name: StringIdx) -> Result<()> {
        let id = self.original.field_id(field)?;
        self.fields[field.index()] = FieldId { name, ..id }.into();
        Ok(())
    }

    /// Sets the name of the original's `method`.
    pub fn rename_method(&mut self, method: MethodIdx, name: StringIdx) -> Result<()> {
        let id = self.original.method_id(method)?;
        self.methods[method.index()] = MethodId { name, ..id }.into();
        Ok(())
    }

    /// Appends an encoded annotation item.
    pub fn add_annotation(&mut self, item: &[u8]) -> Option<AnnotationOff> {
        AnnotationOff::new(self.append(item))
    }

    /// Appends a set of annotations.
    pub fn add_annotation_set(&mut self, annotations: &[AnnotationOff]) -> Option<AnnotationSetOff> {
        let set = self.append(&(annotations.len() as u32).to_le_bytes());
        annotations.iter().for_each(|annotation| _ = self.append(&annotation.get().to_le_bytes()));
        AnnotationSetOff::new(set)
    }

    /// Passes each annotation of the original's `set` through `replace`. The change applies to every user of
    /// the set.
    pub fn replace_in_set(
        &mut self,
        set: AnnotationSetOff,
        mut replace: impl FnMut(&mut Self, AnnotationOff) -> Result<Option<AnnotationOff>>,
    ) -> Result<()> {
        let entries: &[U32] = self.original.cursor(set.get()).read_list()?;
        for (index, entry) in entries.iter().enumerate() {
            let Some(old) = AnnotationOff::new(entry.get()) else { continue };
            if let Some(new) = replace(self, old)? {
                self.overwrite(set.get() as usize + 4 * (1 + index), &new.get().to_le_bytes());
            }
        }
        Ok(())
    }

    /// Replaces the values of the original's call `site` with the encoded `array`.
    pub fn replace_call_site(&mut self, site: CallSiteIdx, array: &[u8]) -> Result<()> {
        self.original.call_site(site)?;
        let table = self.original.map().iter().find(|item| item.kind.get() == Section::CallSiteIds as u16);
        let row = table.map_or(0, |table| table.offset.get() as usize) + 4 * site.index();
        let array = self.append(array);
        self.overwrite(row, &array.to_le_bytes());
        Ok(())
    }

    /// Returns the whole file or container, which [`DexFile::parse_all`] can open.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        let mut table = |count: usize, rows: &[u8]| {
            let span = Span { size: (count as u32).into(), offset: (self.bytes.len() as u32).into() };
            self.bytes.extend_from_slice(rows);
            span
        };
        let header = Header {
            string_ids: table(self.strings.len(), self.strings.as_bytes()),
            type_ids: table(self.types.len(), self.types.as_bytes()),
            field_ids: table(self.fields.len(), self.fields.as_bytes()),
            method_ids: table(self.methods.len(), self.methods.as_bytes()),
            ..*self.original.header()
        };
        self.overwrite(self.original.header_offset(), header.as_bytes());
        u32::try_from(self.bytes.len()).map_err(|_| Error::malformed("the revised DEX exceeds 4 GiB"))?;
        Ok(self.bytes)
    }

    fn end_offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    fn append(&mut self, item: &[u8]) -> u32 {
        let start = self.end_offset();
        self.bytes.extend_from_slice(item);
        start
    }

    fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        self.bytes[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
}
