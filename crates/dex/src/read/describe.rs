//! Formats pool entries as text, for messages and for comparing entries of different files.

use dexsmith_base::{Item, ItemRef, MemberRef};

use crate::limits::MAX_METHOD_DESCRIPTOR_BYTES;
use crate::{
    DexFile, Error, FieldIdx, MethodHandleIdx, MethodIdx, Mutf8, Mutf8Buf, Pool, ProtoIdx, Reference, Result,
    StringIdx, TypeIdx,
};

impl DexFile<'_> {
    /// Appends an entry in descriptor form, such as `Lcom/example/Gate;->isOpen()Z`. Nothing is quoted or
    /// escaped, and a call site is only its number.
    pub fn write_reference(&self, reference: impl Into<Reference>, out: &mut Mutf8Buf) -> Result<()> {
        let Reference { pool, index } = reference.into();
        match pool {
            Pool::String => out.push(self.string(StringIdx(index))?),
            Pool::Type => out.push(self.descriptor(TypeIdx(index))?),
            Pool::Proto => {
                let proto = self.proto(ProtoIdx(index))?;
                let start = out.as_mutf8().as_bytes().len();
                out.push(Mutf8::new(b"("));
                for parameter in proto.parameters.iter() {
                    out.push(self.descriptor(parameter)?);
                    if out.as_mutf8().as_bytes().len() - start > MAX_METHOD_DESCRIPTOR_BYTES {
                        return Err(Error::malformed(format_args!("proto {index} is too long to format")));
                    }
                }
                out.push(Mutf8::new(b")"));
                out.push(self.descriptor(proto.return_type)?);
            }
            Pool::Field => {
                let field = self.field_id(FieldIdx(index))?;
                self.write_member_name(field.class, field.name, out)?;
                out.push(Mutf8::new(b":"));
                out.push(self.descriptor(field.ty)?);
            }
            Pool::Method => {
                let method = self.method_id(MethodIdx(index))?;
                self.write_member_name(method.class, method.name, out)?;
                self.write_reference(method.proto, out)?;
            }
            Pool::MethodHandle => {
                let handle = self.method_handle(MethodHandleIdx(index))?;
                out.push_str(handle.kind.name());
                out.push(Mutf8::new(b"@"));
                self.write_reference(handle.reference(), out)?;
            }
            Pool::CallSite => out.push_str(&format!("call_site_{index}")),
        }
        Ok(())
    }

    fn write_member_name(&self, class: TypeIdx, name: StringIdx, out: &mut Mutf8Buf) -> Result<()> {
        out.push(self.descriptor(class)?);
        out.push(Mutf8::new(b"->"));
        out.push(self.string(name)?);
        Ok(())
    }

    /// Returns the owned reference of a type, field or method index. Fails for an index into any other pool.
    pub fn item_ref(&self, reference: impl Into<Reference>) -> Result<ItemRef> {
        let Reference { pool, index } = reference.into();
        let read_member = |class, name, descriptor_index: Reference| {
            let mut descriptor = Mutf8Buf::default();
            self.write_reference(descriptor_index, &mut descriptor)?;
            Ok(MemberRef::new(self.descriptor(class)?, self.string(name)?, descriptor))
        };
        match pool {
            Pool::Type => Ok(ItemRef::Class(self.descriptor(TypeIdx(index))?.to_buf())),
            Pool::Field => {
                let field = self.field_id(FieldIdx(index))?;
                read_member(field.class, field.name, field.ty.into()).map(ItemRef::Field)
            }
            Pool::Method => {
                let method = self.method_id(MethodIdx(index))?;
                read_member(method.class, method.name, method.proto.into()).map(ItemRef::Method)
            }
            _ => {
                Err(Error::invalid_operation(format_args!("{pool} {index} is not a class, field or method")))
            }
        }
    }

    /// Returns a pool entry as the item of a diagnostic: its [`item_ref`](Self::item_ref), or else its description.
    #[cold]
    pub fn item(&self, reference: impl Into<Reference>) -> Item {
        let reference = reference.into();
        self.item_ref(reference)
            .map_or_else(|_| Item::Description(self.describe(reference).to_string()), Item::from)
    }

    /// Formats an entry as [`write_reference`](Self::write_reference) does, or as `method@7` if it is
    /// malformed. Intended for messages.
    pub fn describe(&self, reference: impl Into<Reference>) -> Mutf8Buf {
        let (reference, mut text) = (reference.into(), Mutf8Buf::default());
        match self.write_reference(reference, &mut text) {
            Ok(()) => text,
            Err(_) => format!("{}@{}", reference.pool, reference.index).as_str().into(),
        }
    }
}
