//! Program-wide ids for types, names and members, and the map from each file's pool entries to them.

use dexsmith_analysis::hierarchy::{ClassId, Hierarchy, MemberKind};
use dexsmith_base::Result;
use dexsmith_dex::{AccessFlags, Mutf8, Pool, ProtoIdx, Reference, TypeIdx, descriptor};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::limits::MAX_REPORTED_REFERENCE_LENGTH;

/// An index into [`SymbolTable::types`] and [`SymbolTable::descriptors`].
pub(super) type TypeId = usize;
/// An index into [`SymbolTable::members`].
pub(super) type MemberId = usize;
/// An index into [`SymbolTable::names`].
pub(super) type NameId = usize;

/// Assigns dense indices to values, in insertion order.
pub(super) type Interner<T> = IndexSet<T, RandomState>;

/// The type of a field or the prototype of a method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum MemberType {
    /// The field's [`TypeId`].
    Field(u32),
    /// An index into [`SymbolTable::protos`].
    Method(u32),
}

impl MemberType {
    pub fn kind(self) -> MemberKind {
        match self {
            Self::Field(_) => MemberKind::Field,
            Self::Method(_) => MemberKind::Method,
        }
    }
}

/// The class, name and type of a member or of a member reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MemberKey {
    pub class: TypeId,
    pub name: NameId,
    pub ty: MemberType,
}

/// The declaration status of a member.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Declaration {
    /// A class of the app declares the member with these flags.
    App(AccessFlags),
    /// A class of the platform or of the classpath declares the member with these flags.
    Library(AccessFlags),
    /// No declaration is known. The member is assumed to exist, usually because the app references it.
    Assumed,
}

/// A field or a method.
#[derive(Debug, Clone, Copy)]
pub(super) struct MemberSymbol {
    pub key: MemberKey,
    pub declaration: Declaration,
}

impl MemberSymbol {
    /// Returns the member's flags. An assumed member is treated as a public instance member.
    pub fn access(&self) -> AccessFlags {
        match self.declaration {
            Declaration::App(access) | Declaration::Library(access) => access,
            Declaration::Assumed => AccessFlags::PUBLIC,
        }
    }

    pub fn is_declared_in_app(&self) -> bool {
        matches!(self.declaration, Declaration::App(_))
    }
}

/// A class, an array type or a primitive type.
#[derive(Debug)]
pub(super) struct TypeSymbol {
    /// The element type of an array, or else the type itself.
    pub element: TypeId,
    /// The type's id in the hierarchy, if it is defined or is a supertype.
    pub class: Option<ClassId>,
    /// The class's flags, if the app defines it.
    pub app_access: Option<AccessFlags>,
    pub members: Vec<MemberId>,
}

/// A reference that names an app class which does not declare the member.
#[derive(Debug, Clone, Copy)]
pub(super) struct InheritedReference {
    pub class: ClassId,
    /// The member that the reference resolves to, or an assumed member if it resolves to none.
    pub member: MemberId,
    /// Whether the reference resolves to `member` regardless of what unresolved supertypes declare.
    pub is_certain: bool,
}

/// The symbol of each pool entry of one DEX file.
#[derive(Debug, Default)]
pub(super) struct PoolToSymbolMap {
    pub types: Vec<TypeId>,
    pub protos: Vec<u32>,
    pub fields: Vec<Option<u32>>,
    pub methods: Vec<Option<u32>>,
    /// The interface method that each call site implements, if the call site creates a lambda.
    pub lambda_methods: Vec<Option<MemberId>>,
}

impl PoolToSymbolMap {
    pub fn get_type(&self, ty: TypeIdx) -> Result<TypeId> {
        self.types
            .get(ty.index())
            .copied()
            .ok_or_else(|| Reference::from(ty).out_of_range_error(self.types.len()))
    }

    pub fn get_method_type(&self, proto: ProtoIdx) -> Result<MemberType> {
        let method_type = self.protos.get(proto.index()).copied().map(MemberType::Method);
        method_type.ok_or_else(|| Reference::from(proto).out_of_range_error(self.protos.len()))
    }

    /// Returns the member that an entry of the field or method pool resolves to.
    pub fn get_member(&self, Reference { pool, index }: Reference) -> Option<MemberId> {
        let members = if pool == Pool::Field { &self.fields } else { &self.methods };
        members.get(index as usize)?.map(|member| member as MemberId)
    }

    pub fn set_member(&mut self, Reference { pool, index }: Reference, member: MemberId) {
        let members = if pool == Pool::Field { &mut self.fields } else { &mut self.methods };
        members[index as usize] = Some(member as u32);
    }
}

/// The types and members that a program declares or references.
pub(super) struct SymbolTable<'a> {
    pub hierarchy: &'a Hierarchy<'a>,
    pub descriptors: Interner<&'a [u8]>,
    pub names: Interner<&'a [u8]>,
    /// Each prototype is its return type followed by its parameter types.
    pub protos: Interner<Vec<TypeId>>,
    pub types: Vec<TypeSymbol>,
    pub members: Vec<MemberSymbol>,
    /// One map for each DEX file of the program.
    pub pool_maps: Vec<PoolToSymbolMap>,
    pub inherited_references: Vec<InheritedReference>,
    /// Pairs of methods that must keep the same name although neither overrides the other, because one lambda
    /// implements both or one reference may denote either.
    pub same_name_pairs: Vec<(MemberId, MemberId)>,
    /// The inverse of [`TypeSymbol::class`], by class index.
    class_types: Vec<Option<TypeId>>,
}

impl<'a> SymbolTable<'a> {
    pub fn empty(hierarchy: &'a Hierarchy<'a>) -> Self {
        Self {
            hierarchy,
            descriptors: Interner::default(),
            names: Interner::default(),
            protos: Interner::default(),
            types: Vec::new(),
            members: Vec::new(),
            pool_maps: Vec::new(),
            inherited_references: Vec::new(),
            same_name_pairs: Vec::new(),
            class_types: vec![None; hierarchy.class_count()],
        }
    }

    pub fn intern_type(&mut self, descriptor: Mutf8<'a>) -> TypeId {
        let (dimensions, element) = descriptor::split_array(descriptor);
        let element = (dimensions > 0).then(|| self.intern_type(element));
        let (ty, is_new) = self.descriptors.insert_full(descriptor.as_bytes());
        if is_new {
            let class = self.hierarchy.find_class(descriptor);
            if let Some(class) = class {
                self.class_types[class.index()] = Some(ty);
            }
            self.types.push(TypeSymbol {
                element: element.unwrap_or(ty),
                class,
                app_access: None,
                members: Vec::new(),
            });
        }
        ty
    }

    pub fn add_member(&mut self, key: MemberKey, declaration: Declaration) -> MemberId {
        self.types[key.class].members.push(self.members.len());
        self.members.push(MemberSymbol { key, declaration });
        self.members.len() - 1
    }

    /// Returns the type of `class`, unless it is a platform class that the program never names.
    pub fn get_class_type(&self, class: ClassId) -> Option<TypeId> {
        self.class_types[class.index()]
    }

    pub fn is_app_class(&self, ty: TypeId) -> bool {
        self.types[ty].app_access.is_some()
    }

    /// Returns true if `member` is a method that can override or be overridden.
    pub fn is_virtual_method(&self, member: MemberId) -> bool {
        let symbol = &self.members[member];
        symbol.key.ty.kind() == MemberKind::Method
            && !symbol.access().intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
            && !self.names[symbol.key.name].starts_with(b"<")
    }

    /// Returns the elements of the app's annotation classes.
    pub fn annotation_elements(&self) -> impl Iterator<Item = MemberId> {
        let is_annotation =
            |ty: &&TypeSymbol| ty.app_access.is_some_and(|access| access.contains(AccessFlags::ANNOTATION));
        let members = self.types.iter().filter(is_annotation).flat_map(|ty| &ty.members);
        members.copied().filter(|&member| self.is_virtual_method(member))
    }

    /// Formats `member` as a smali reference, truncated to [`MAX_REPORTED_REFERENCE_LENGTH`].
    pub fn format_member(&self, member: MemberId) -> String {
        let MemberKey { class, name, ty } = self.members[member].key;
        let mut parts = vec![self.descriptors[class], b"->", self.names[name]];
        match ty {
            MemberType::Field(ty) => parts.extend([b":", self.descriptors[ty as TypeId]]),
            MemberType::Method(proto) => {
                let types = &self.protos[proto as usize];
                parts.push(b"(");
                parts.extend(
                    types[1..].iter().take(MAX_REPORTED_REFERENCE_LENGTH).map(|&ty| self.descriptors[ty]),
                );
                parts.extend([b")", self.descriptors[types[0]]]);
            }
        }
        let mut text = Vec::new();
        for part in parts {
            text.extend_from_slice(&part[..part.len().min(MAX_REPORTED_REFERENCE_LENGTH - text.len())]);
        }
        Mutf8::new(&text).to_string()
    }
}
