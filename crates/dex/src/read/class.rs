//! Class definitions, and the tables that describe their members.

use rayon::prelude::*;

use crate::limits::MAX_NESTED_STATIC_VALUE_BYTES;
use crate::raw::{ClassDef, NO_INDEX};
use crate::{
    AccessFlags, Class, CodeOff, Cursor, DexFile, EncodedValue, Error, Field, FieldIdx, Method, MethodIdx,
    Result, SourceId, StringIdx, TypeIdx, TypeListOff, ValueOff,
};

/// The maximum size of an encoded number or index, in bytes.
const MAX_SCALAR_VALUE_BYTES: usize = 9;

/// One of the four member lists of a `class_data_item`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum MemberList {
    StaticFields,
    InstanceFields,
    DirectMethods,
    VirtualMethods,
}

impl MemberList {
    /// The lists in stored order.
    pub const ALL: [Self; 4] =
        [Self::StaticFields, Self::InstanceFields, Self::DirectMethods, Self::VirtualMethods];

    /// Whether the list contains methods rather than fields.
    #[inline]
    pub fn has_methods(self) -> bool {
        self >= Self::DirectMethods
    }
}

/// One entry of class data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EncodedMember {
    /// The list that contains the member.
    pub list: MemberList,
    /// The member's index in the field or method pool. It is not validated.
    pub index: u32,
    /// The member's access flags.
    pub access: AccessFlags,
    /// A method's code.
    pub code: Option<CodeOff>,
}

/// Yields a class's members as stored, without allocating. It ends at the first error.
#[derive(Debug, Clone)]
pub struct ClassData<'a> {
    cursor: Cursor<'a>,
    remaining: [usize; 4],
    list: usize,
    index: u32,
}

impl<'a> ClassData<'a> {
    /// Reads the four counts at the cursor.
    #[inline]
    pub fn read(mut cursor: Cursor<'a>) -> Result<Self> {
        let left = [cursor.read_count()?, cursor.read_count()?, cursor.read_count()?, cursor.read_count()?];
        Ok(Self { cursor, remaining: left, list: 0, index: 0 })
    }

    /// The number of remaining members in each list.
    #[inline]
    pub fn counts(&self) -> [usize; 4] {
        self.remaining
    }

    /// The offset of the next member, or of the item's end.
    #[inline]
    pub fn offset(&self) -> usize {
        self.cursor.offset()
    }

    #[inline(always)]
    fn read_member(&mut self, list: MemberList) -> Result<EncodedMember> {
        self.index = self.index.saturating_add(self.cursor.read_uleb()?);
        let access = AccessFlags::from_bits_retain(self.cursor.read_uleb()?);
        let code = if list.has_methods() { CodeOff::new(self.cursor.read_uleb()?) } else { None };
        Ok(EncodedMember { list, index: self.index, access, code })
    }
}

impl Iterator for ClassData<'_> {
    type Item = Result<EncodedMember>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while *self.remaining.get(self.list)? == 0 {
            self.list += 1;
            self.index = 0;
        }
        self.remaining[self.list] -= 1;
        Some(self.read_member(MemberList::ALL[self.list]).inspect_err(|_| self.remaining = [0; 4]))
    }
}

impl ClassDef {
    /// The class's own type.
    #[inline]
    pub fn ty(&self) -> TypeIdx {
        TypeIdx(self.class_idx.get())
    }

    /// The class's flags.
    #[inline]
    pub fn access(&self) -> AccessFlags {
        AccessFlags::from_bits_retain(self.access_flags.get())
    }

    /// The superclass, which only `java.lang.Object` lacks.
    #[inline]
    pub fn superclass(&self) -> Option<TypeIdx> {
        Some(TypeIdx(self.superclass_idx.get())).filter(|ty| ty.0 != NO_INDEX)
    }

    /// The list of interfaces.
    #[inline]
    pub fn interfaces(&self) -> Option<TypeListOff> {
        TypeListOff::new(self.interfaces_off.get())
    }
}

impl<'a> DexFile<'a> {
    /// The class definitions as stored.
    #[inline]
    pub fn class_defs(&self) -> &'a [ClassDef] {
        self.classes
    }

    /// Iterates over the members of `class` as stored, which is the cheapest way to reach its code.
    #[inline]
    pub fn class_data(&self, class: &ClassDef) -> Result<ClassData<'a>> {
        match class.class_data_off.get() {
            0 => Ok(ClassData { cursor: self.cursor(0), remaining: [0; 4], list: 0, index: 0 }),
            offset => ClassData::read(self.cursor(offset)),
        }
    }

    /// Every class, in stored order.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = Result<Class>> + use<'a> {
        let dex = *self;
        (0..self.classes.len()).map(move |class_index| dex.class(class_index))
    }

    /// Reads every class in parallel, and returns them in stored order.
    pub fn all_classes(&self) -> Result<Vec<Class>> {
        dexsmith_base::try_collect_ordered(
            (0..self.classes.len()).into_par_iter().map(|class_index| self.class(class_index)),
        )
    }

    /// Reads the class at `class_index` in [`class_defs`](Self::class_defs), with each member's annotations,
    /// static value and hidden-API flags.
    pub fn class(&self, class_index: usize) -> Result<Class> {
        let def = self
            .classes
            .get(class_index)
            .ok_or_else(|| Error::malformed(format_args!("class index {class_index} is out of range")))?;
        self.read_class(class_index, def).map_err(|error| {
            let offset = self.header().class_defs.offset.get() as usize + class_index * size_of::<ClassDef>();
            error.at_offset(offset).in_item(self.item(def.ty()))
        })
    }

    fn read_class(&self, class_index: usize, def: &ClassDef) -> Result<Class> {
        let source = SourceId::default();
        let directory = self.directory(def)?;
        let members = self.class_data(def)?;
        let [statics, instances, directs, virtuals] = members.counts();
        let mut class = Class {
            source,
            ty: def.ty(),
            access: def.access(),
            superclass: def.superclass(),
            interfaces: def.interfaces(),
            // Android never checks this index, so an invalid one is treated as absent.
            source_file: Some(StringIdx(def.source_file_idx.get()))
                .filter(|&name| self.contains(name.into())),
            annotations: directory.class,
            fields: Vec::with_capacity((statics + instances).min(self.fields.len())),
            methods: Vec::with_capacity((directs + virtuals).min(self.methods.len())),
        };
        let mut flags = self.hidden_api_flags(class_index)?;
        let values_offset = def.static_values_off.get() as usize;
        let values_end = values_offset + MAX_SCALAR_VALUE_BYTES * statics + MAX_NESTED_STATIC_VALUE_BYTES;
        let mut values = Cursor::new(&self.bytes[..self.bytes.len().min(values_end)], values_offset);
        let mut remaining_values = if values.offset() == 0 { 0 } else { values.read_uleb()? };
        for member in members {
            let EncodedMember { list, index, access, code } = member?;
            let hidden_api = flags.as_mut().map(Cursor::read_uleb).transpose()?;
            let owner = if list.has_methods() {
                let id = MethodIdx(index);
                class.methods.push(Method {
                    source,
                    id,
                    access,
                    is_direct: list == MemberList::DirectMethods,
                    hidden_api,
                    annotations: directory.method(id),
                    parameter_annotations: directory.parameters(id),
                    code_source: source,
                    code,
                });
                self.method_id(id)?.class
            } else {
                let (id, mut value) = (FieldIdx(index), None);
                if list == MemberList::StaticFields && remaining_values > 0 {
                    remaining_values -= 1;
                    value = ValueOff::new(values.offset() as u32);
                    EncodedValue::skip(&mut values).map_err(|error| match values_end < self.bytes.len() {
                        true => Error::malformed_at(
                            values_offset,
                            "the static values are malformed, or contain more than 16 KiB of arrays",
                        ),
                        false => error,
                    })?;
                }
                let annotations = directory.field(id);
                class.fields.push(Field {
                    source,
                    id,
                    access,
                    hidden_api,
                    annotations,
                    value_source: source,
                    value,
                });
                self.field_id(id)?.class
            };
            if owner != class.ty {
                let message = format_args!("the class data lists a member of {}", self.describe(owner));
                return Err(Error::malformed_at(def.class_data_off.get() as usize, message));
            }
        }
        Ok(class)
    }

    /// Returns a cursor at the hidden-API flags of the class at `class_index`: one LEB128 for each member, in
    /// class data order.
    pub fn hidden_api_flags(&self, class_index: usize) -> Result<Option<Cursor<'a>>> {
        let Some(section) = self.hidden_api else { return Ok(None) };
        let offset = Cursor::new(self.bytes, section + 4 + 4 * class_index).read_u32()?;
        Ok((offset != 0).then(|| Cursor::new(self.bytes, section + offset as usize)))
    }
}
