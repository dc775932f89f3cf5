//! The id pools: strings, types, prototypes, fields, methods, method handles and call sites.

use std::cmp::Ordering;

use dexsmith_base::Budget;
use dexsmith_base::ItemRef;

use crate::raw::{self, U16};
use crate::{
    CallSiteIdx, DexFile, EncodedValues, Error, FieldIdx, MethodHandleIdx, MethodIdx, Mutf8, Pool, PoolIndex,
    ProtoIdx, Reference, Result, StringIdx, TypeIdx, TypeListOff, Value,
};

/// A list of types: a method's parameters or a class's interfaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct TypeList<'a>(&'a [U16]);

impl<'a> TypeList<'a> {
    /// The types in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = TypeIdx> + DoubleEndedIterator + Clone + 'a {
        self.0.iter().map(|index| TypeIdx(index.get().into()))
    }

    /// The number of types.
    #[inline]
    pub fn len(self) -> usize {
        self.0.len()
    }

    /// Whether the list is empty.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }
}

/// A method's prototype.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Proto<'a> {
    /// A letter for the return type, and one for each parameter.
    pub shorty: StringIdx,
    /// The return type.
    pub return_type: TypeIdx,
    /// The parameter types, without `this`.
    pub parameters: TypeList<'a>,
}

/// A row of the field pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldId {
    /// The class that the reference names, which may only inherit the field.
    pub class: TypeIdx,
    /// The field's name.
    pub name: StringIdx,
    /// The field's type.
    pub ty: TypeIdx,
}

/// A row of the method pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodId {
    /// The class that the reference names, which may only inherit the method.
    pub class: TypeIdx,
    /// The method's name.
    pub name: StringIdx,
    /// The method's prototype.
    pub proto: ProtoIdx,
}

/// The operation that a method handle performs on its member.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum HandleKind {
    StaticPut,
    StaticGet,
    InstancePut,
    InstanceGet,
    InvokeStatic,
    InvokeInstance,
    InvokeConstructor,
    InvokeDirect,
    InvokeInterface,
}

impl HandleKind {
    /// Every kind with its name in smali, in order of their codes.
    pub const ALL: [(Self, &'static str); 9] = [
        (Self::StaticPut, "static-put"),
        (Self::StaticGet, "static-get"),
        (Self::InstancePut, "instance-put"),
        (Self::InstanceGet, "instance-get"),
        (Self::InvokeStatic, "invoke-static"),
        (Self::InvokeInstance, "invoke-instance"),
        (Self::InvokeConstructor, "invoke-constructor"),
        (Self::InvokeDirect, "invoke-direct"),
        (Self::InvokeInterface, "invoke-interface"),
    ];

    /// The name in smali.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// The pool of the handle's member.
    pub fn pool(self) -> Pool {
        if self < Self::InvokeStatic { Pool::Field } else { Pool::Method }
    }
}

/// A row of the method handles.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodHandle {
    /// The operation of the handle.
    pub kind: HandleKind,
    /// An index into the pool of [`HandleKind::pool`].
    pub member: u32,
}

impl MethodHandle {
    /// The field or method that the handle refers to.
    pub fn reference(self) -> Reference {
        Reference { pool: self.kind.pool(), index: self.member }
    }
}

#[inline]
fn get_row<I: PoolIndex, T>(table: &[T], index: I) -> Result<&T> {
    let index: u32 = index.into();
    table
        .get(index as usize)
        .ok_or_else(|| Reference { pool: I::POOL, index }.out_of_range_error(table.len()))
}

impl Reference {
    /// The error for an index that is past the end of its pool of `count` entries.
    #[cold]
    pub fn out_of_range_error(self, count: usize) -> Error {
        Error::malformed(format_args!(
            "{} index {} is out of range; the pool has {count}",
            self.pool, self.index
        ))
    }
}

impl<'a> DexFile<'a> {
    /// Every index of one pool.
    pub fn indices<I: PoolIndex>(&self) -> impl ExactSizeIterator<Item = I> + DoubleEndedIterator + use<I> {
        (0..self.count(I::POOL) as u32).map(I::from)
    }

    /// Whether the pool has this entry.
    #[inline]
    pub fn contains(&self, reference: Reference) -> bool {
        (reference.index as usize) < self.count(reference.pool)
    }

    /// Returns the index of `reference`, or fails if it is out of range.
    #[inline]
    pub fn check_index(&self, reference: Reference) -> Result<u32> {
        self.contains(reference)
            .then_some(reference.index)
            .ok_or_else(|| reference.out_of_range_error(self.count(reference.pool)))
    }

    /// A string's text.
    #[inline]
    pub fn string(&self, index: StringIdx) -> Result<Mutf8<'a>> {
        self.string_item(index).map(|(_, text)| text)
    }

    /// Returns a string's whole data item, from its length through its NUL, and its text.
    #[inline]
    pub(crate) fn string_item(&self, index: StringIdx) -> Result<(&'a [u8], Mutf8<'a>)> {
        let mut cursor = self.cursor(get_row(self.strings, index)?.get());
        let start = cursor.offset();
        let units = cursor.read_uleb()? as usize;
        let text = cursor.offset();
        // Each UTF-16 unit takes one to three bytes, so ASCII needs no scan for the NUL, and other text only
        // a bounded one.
        let end = match cursor.remaining().get(units..) {
            Some([0, ..]) => Some(text + units),
            Some(tail) => memchr::memchr(0, &tail[..tail.len().min(2 * units + 1)])
                .map(|extra_bytes| text + units + extra_bytes),
            None => None,
        };
        let end =
            end.ok_or_else(|| Error::malformed_at(start, "a string does not end where its length says"))?;
        Ok((&self.bytes[start..=end], Mutf8::new(&self.bytes[text..end])))
    }

    /// The index of the string that is a type's descriptor.
    #[inline]
    pub fn type_id(&self, index: TypeIdx) -> Result<StringIdx> {
        Ok(StringIdx(get_row(self.types, index)?.get()))
    }

    /// A type's descriptor, such as `Ljava/lang/String;`.
    #[inline]
    pub fn descriptor(&self, index: TypeIdx) -> Result<Mutf8<'a>> {
        self.string(self.type_id(index)?)
    }

    /// A list of types, which is empty if there is no offset.
    #[inline]
    pub fn type_list(&self, offset: Option<TypeListOff>) -> Result<TypeList<'a>> {
        let Some(offset) = offset else { return Ok(TypeList::default()) };
        self.cursor(offset.get()).read_list().map(TypeList)
    }

    /// Reads the prototype at `index`.
    #[inline]
    pub fn proto(&self, index: ProtoIdx) -> Result<Proto<'a>> {
        let proto = get_row(self.protos, index)?;
        Ok(Proto {
            shorty: StringIdx(proto.shorty_idx.get()),
            return_type: TypeIdx(proto.return_type_idx.get()),
            parameters: self.type_list(TypeListOff::new(proto.parameters_off.get()))?,
        })
    }

    /// A field's class, name and type.
    #[inline]
    pub fn field_id(&self, index: FieldIdx) -> Result<FieldId> {
        let field = get_row(self.fields, index)?;
        Ok(FieldId {
            class: TypeIdx(field.class_idx.get().into()),
            name: StringIdx(field.name_idx.get()),
            ty: TypeIdx(field.type_idx.get().into()),
        })
    }

    /// A method's class, name and prototype.
    #[inline]
    pub fn method_id(&self, index: MethodIdx) -> Result<MethodId> {
        let method = get_row(self.methods, index)?;
        Ok(MethodId {
            class: TypeIdx(method.class_idx.get().into()),
            name: StringIdx(method.name_idx.get()),
            proto: ProtoIdx(method.proto_idx.get().into()),
        })
    }

    /// Reads the method handle at `index`.
    pub fn method_handle(&self, index: MethodHandleIdx) -> Result<MethodHandle> {
        let handle = get_row(self.method_handles, index)?;
        let &(kind, _) = HandleKind::ALL.get(usize::from(handle.kind.get())).ok_or_else(|| {
            Error::malformed(format_args!("method handle {} has the unknown kind {}", index.0, handle.kind))
        })?;
        Ok(MethodHandle { kind, member: handle.member_idx.get().into() })
    }

    /// Returns a call site's values. [`CallSite::parse`](crate::CallSite::parse) splits them by role.
    pub fn call_site(&self, index: CallSiteIdx) -> Result<EncodedValues<'a>> {
        let mut cursor = self.cursor(get_row(self.call_sites, index)?.get());
        cursor.read_count().map(|len| EncodedValues::array(cursor, len as u32))
    }

    /// Collects every token of a call site's values. Call sites may share one large array, so the tokens are
    /// charged to `budget`.
    pub fn call_site_values(&self, index: CallSiteIdx, budget: &Budget) -> Result<Vec<Value>> {
        let mut tokens = Vec::new();
        self.call_site(index)?.walk(&mut budget.local(), |token| tokens.push(token))?;
        budget.charge(size_of_val(&tokens[..])).map(|()| tokens)
    }

    /// Iterates over the readable entries of the field pool and then of the method pool, each with its class
    /// and name.
    pub fn member_ids(&self) -> impl Iterator<Item = (TypeIdx, StringIdx, Reference)> {
        let fields = self
            .indices::<FieldIdx>()
            .flat_map(|index| self.field_id(index).map(|id| (id.class, id.name, index.into())));
        let methods = self
            .indices::<MethodIdx>()
            .flat_map(|index| self.method_id(index).map(|id| (id.class, id.name, index.into())));
        fields.chain(methods)
    }

    /// Finds a string by binary search, which needs sorted pools: a valid file, not a fragment.
    pub fn find_string(&self, text: Mutf8<'_>) -> Option<StringIdx> {
        self.binary_search(|index| self.string(index).unwrap_or_default().cmp(&text))
    }

    /// Finds a type by binary search, which needs sorted pools: a valid file, not a fragment.
    pub fn find_type(&self, descriptor: Mutf8<'_>) -> Option<TypeIdx> {
        self.binary_search(|index| self.descriptor(index).unwrap_or_default().cmp(&descriptor))
    }

    /// Finds a type, a field or a method by binary search, which needs sorted pools: a valid file, not a fragment.
    pub fn find_item(&self, item: &ItemRef) -> Option<Reference> {
        let class = self.find_type(item.class())?;
        let Some(member) = item.member() else { return Some(class.into()) };
        let (key, descriptor) =
            ((class, self.find_string(member.name.as_mutf8())?), member.descriptor.as_mutf8());
        if let ItemRef::Field(_) = item {
            let key = (key, self.find_type(descriptor)?);
            let compare = |index| {
                self.field_id(index).map_or(Ordering::Less, |id| ((id.class, id.name), id.ty).cmp(&key))
            };
            return self.binary_search(compare).map(Reference::from);
        }
        let (parameters, return_type) = crate::descriptor::split_method(descriptor)?;
        let parameters = parameters.into_iter().map(|ty| self.find_type(ty)).collect::<Option<Vec<_>>>()?;
        let return_type = self.find_type(return_type)?;
        let proto = self.binary_search(|index| {
            self.proto(index).map_or(Ordering::Less, |proto| {
                proto
                    .return_type
                    .cmp(&return_type)
                    .then_with(|| proto.parameters.iter().cmp(parameters.iter().copied()))
            })
        })?;
        let compare = |index| {
            self.method_id(index)
                .map_or(Ordering::Less, |id| ((id.class, id.name), id.proto).cmp(&(key, proto)))
        };
        self.binary_search(compare).map(Reference::from)
    }

    fn binary_search<I: PoolIndex>(&self, compare: impl Fn(I) -> Ordering) -> Option<I> {
        let (mut low, mut high) = (0, self.count(I::POOL) as u32);
        while low < high {
            let middle = low.midpoint(high);
            match compare(middle.into()) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(middle.into()),
                Ordering::Greater => high = middle,
            }
        }
        None
    }
}

impl From<FieldId> for raw::FieldId {
    #[inline]
    fn from(FieldId { class, name, ty }: FieldId) -> Self {
        Self { class_idx: (class.0 as u16).into(), type_idx: (ty.0 as u16).into(), name_idx: name.0.into() }
    }
}

impl From<MethodId> for raw::MethodId {
    #[inline]
    fn from(MethodId { class, name, proto }: MethodId) -> Self {
        Self {
            class_idx: (class.0 as u16).into(),
            proto_idx: (proto.0 as u16).into(),
            name_idx: name.0.into(),
        }
    }
}

impl From<MethodHandle> for raw::MethodHandle {
    fn from(MethodHandle { kind, member }: MethodHandle) -> Self {
        Self { kind: (kind as u16).into(), member_idx: (member as u16).into(), ..Self::default() }
    }
}
