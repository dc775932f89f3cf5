//! A class as a header plus handles to its members' items.

use crate::{
    AccessFlags, AnnotationSetOff, CodeOff, FieldIdx, MethodIdx, ParameterSetsOff, StringIdx, TypeIdx,
    TypeListOff, ValueOff,
};

/// Identifies the source file that an index or an offset belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct SourceId(pub u32);

impl SourceId {
    /// The index into the list of sources.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A class: its header, and a handle for each member. The items themselves stay in their files.
///
/// The reader and the assembler both produce this type, and the linker consumes it. Each member names its own
/// source, so a class is patched by replacing handles.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Class {
    /// The source that the header's indices and offsets refer to.
    pub source: SourceId,
    /// The class's own type.
    pub ty: TypeIdx,
    /// The class's flags.
    pub access: AccessFlags,
    /// Absent only for `java.lang.Object`.
    pub superclass: Option<TypeIdx>,
    /// The interfaces, in declared order.
    pub interfaces: Option<TypeListOff>,
    /// The name of the source file that the class was compiled from.
    pub source_file: Option<StringIdx>,
    /// The annotations on the class itself.
    pub annotations: Option<AnnotationSetOff>,
    /// The reader lists static fields first. The linker takes any order.
    pub fields: Vec<Field>,
    /// The reader lists direct methods first. The linker takes any order.
    pub methods: Vec<Method>,
}

/// A field that a class defines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Field {
    /// The source that `id` and `annotations` refer to.
    pub source: SourceId,
    /// The field's class, name and type.
    pub id: FieldIdx,
    /// The field's flags.
    pub access: AccessFlags,
    /// The platform's hidden-API flags, kept opaque.
    pub hidden_api: Option<u32>,
    /// The field's annotations.
    pub annotations: Option<AnnotationSetOff>,
    /// The source that `value` refers to. It equals `source` unless the value was replaced.
    pub value_source: SourceId,
    /// A static field's initial value.
    pub value: Option<ValueOff>,
}

/// A method that a class defines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Method {
    /// The source that `id` and the annotations refer to.
    pub source: SourceId,
    /// The method's class, name and prototype.
    pub id: MethodIdx,
    /// The method's flags.
    pub access: AccessFlags,
    /// Whether it is listed as direct rather than virtual. See [`AccessFlags::is_direct`].
    pub is_direct: bool,
    /// The platform's hidden-API flags, kept opaque.
    pub hidden_api: Option<u32>,
    /// The method's annotations.
    pub annotations: Option<AnnotationSetOff>,
    /// The annotations of each parameter.
    pub parameter_annotations: Option<ParameterSetsOff>,
    /// The source that `code` refers to. It equals `source` unless the body was replaced.
    pub code_source: SourceId,
    /// Absent for abstract and native methods.
    pub code: Option<CodeOff>,
}

impl Class {
    /// Iterates over the source of each part of the class, with duplicates.
    pub(crate) fn sources(&self) -> impl Iterator<Item = SourceId> {
        let fields = self.fields.iter().flat_map(|field| [field.source, field.value_source]);
        let methods = self.methods.iter().flat_map(|method| [method.source, method.code_source]);
        [self.source].into_iter().chain(fields).chain(methods)
    }

    /// Sets the source of the header and of every member to `source`.
    pub fn set_source(&mut self, source: SourceId) {
        self.source = source;
        for field in &mut self.fields {
            (field.source, field.value_source) = (source, source);
        }
        for method in &mut self.methods {
            (method.source, method.code_source) = (source, source);
        }
    }
}

impl Field {
    /// Whether the field belongs to the class rather than to its instances.
    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(AccessFlags::STATIC)
    }
}

impl Method {
    /// Whether the method takes no `this`.
    #[inline]
    pub fn is_static(&self) -> bool {
        self.access.contains(AccessFlags::STATIC)
    }
}
