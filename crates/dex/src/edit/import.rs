//! Copies pool entries and values from a file into a fragment.

use crate::link::transcode;
use crate::{
    AnnotationOff, CallSiteIdx, DexFile, FieldId, FieldIdx, Fragment, MethodHandle, MethodHandleIdx,
    MethodId, MethodIdx, Pool, PoolIndex, ProtoIdx, Reference, Result, StringIdx, TypeIdx,
};

impl Fragment {
    /// Interns the entry of `dex` at `index` and all entries that it refers to, and returns its index in this
    /// fragment.
    pub fn import<I: PoolIndex>(&mut self, dex: &DexFile<'_>, index: I) -> Result<I> {
        self.import_reference(dex, index.into()).map(I::from)
    }

    /// Copies the annotation of `dex` at `offset`, and interns the entries that it refers to.
    pub fn import_annotation(&mut self, dex: &DexFile<'_>, offset: AnnotationOff) -> Result<AnnotationOff> {
        let (mut annotation, mut encoded) = (dex.annotation(offset)?, Vec::new());
        let (ty, count) = (self.import(dex, annotation.ty)?, annotation.elements.len() as u32);
        let mut import_entry = |entry| self.import_reference(dex, entry);
        transcode::transcode_values(&mut annotation.elements, &mut import_entry, &mut encoded)?;
        Ok(self.add_annotation(annotation.visibility, ty, count, &encoded))
    }

    /// Like [`import`](Self::import), for an entry of any pool. Each import of a call site creates a new one.
    pub fn import_reference(
        &mut self,
        dex: &DexFile<'_>,
        Reference { pool, index }: Reference,
    ) -> Result<u32> {
        Ok(match pool {
            Pool::String => self.intern_string(dex.string(StringIdx(index))?).0,
            Pool::Type => self.intern_type(dex.descriptor(TypeIdx(index))?).0,
            Pool::Proto => {
                let proto = dex.proto(ProtoIdx(index))?;
                let return_type = self.import(dex, proto.return_type)?;
                let parameters =
                    proto.parameters.iter().map(|ty| self.import(dex, ty)).collect::<Result<Vec<_>>>()?;
                self.intern_proto(return_type, &parameters).0
            }
            Pool::Field => {
                let FieldId { class, name, ty } = dex.field_id(FieldIdx(index))?;
                let (class, name, ty) =
                    (self.import(dex, class)?, self.import(dex, name)?, self.import(dex, ty)?);
                self.intern_field(FieldId { class, name, ty }).0
            }
            Pool::Method => {
                let MethodId { class, name, proto } = dex.method_id(MethodIdx(index))?;
                let (class, name) = (self.import(dex, class)?, self.import(dex, name)?);
                let proto = self.import(dex, proto)?;
                self.intern_method(MethodId { class, name, proto }).0
            }
            Pool::MethodHandle => {
                let handle = dex.method_handle(MethodHandleIdx(index))?;
                let member = self.import_reference(dex, handle.reference())?;
                self.intern_method_handle(MethodHandle { member, ..handle }).0
            }
            Pool::CallSite => {
                let mut values = dex.call_site(CallSiteIdx(index))?;
                let (count, mut encoded) = (values.len(), Vec::new());
                transcode::transcode_values(
                    &mut values,
                    &mut |entry| self.import_reference(dex, entry),
                    &mut encoded,
                )?;
                self.add_call_site(count as u32, &encoded).0
            }
        })
    }
}
