//! Caches the resolution of a DEX file's types and member references. Any thread may compute an entry.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, Hierarchy, Member, Resolution, Signature};
use dexsmith_dex::{
    AccessFlags, DexFile, FieldId, FieldIdx, MethodId, MethodIdx, Mutf8, Pool, Reference, StringIdx, TypeIdx,
    descriptor,
};
use zerocopy::FromZeros;

use super::ty::{Element, Ty};
use crate::limits::MAX_INDEXED_OBJECT_METHODS;

/// The resolved types, fields and methods of `dex`.
pub(super) struct ResolutionCache<'a> {
    pub hierarchy: &'a Hierarchy<'a>,
    /// The hierarchy before the edit that is being verified, if there is one.
    old_hierarchy: Option<&'a Hierarchy<'a>>,
    pub dex: DexFile<'a>,
    types: PoolCache,
    fields: PoolCache,
    methods: PoolCache,
    pub constructor_name: IndexedName,
    pub class_initializer_name: IndexedName,
    /// The names of the final methods of `Object` that `dex` contains. `None` if `Object` has too many methods.
    final_object_method_names: Option<Vec<StringIdx>>,
}

/// A method name that is compared by index, because reading the name of every method would miss the CPU cache.
#[derive(Clone, Copy)]
pub(super) struct IndexedName {
    text: &'static str,
    /// `None` if the binary search failed, which an unsorted string pool can also cause.
    index: Option<StringIdx>,
}

impl IndexedName {
    fn new(dex: &DexFile<'_>, text: &'static str) -> Self {
        Self { text, index: dex.find_string(Mutf8::new(text.as_bytes())) }
    }

    /// Returns true if the string at `name` in `dex` is this name.
    #[inline]
    pub fn matches(self, dex: &DexFile<'_>, name: StringIdx) -> bool {
        self.index.map_or_else(|| dex.string(name).is_ok_and(|text| text == self.text), |index| index == name)
    }
}

/// One word for each entry of a pool, which is zero until it is computed.
struct PoolCache(Box<[AtomicU64]>);

impl PoolCache {
    fn new(entry_count: usize) -> Self {
        // Zeroed pages are free until they are touched, so verifying a single method stays cheap.
        Self(<[AtomicU64]>::new_box_zeroed_with_elems(entry_count).unwrap_or_default())
    }

    #[inline(always)]
    fn get_or_compute(&self, index: u32, compute: impl FnOnce() -> u64) -> u64 {
        let cell = self.0.get(index as usize);
        match cell.map_or(0, |cell| cell.load(Relaxed)) {
            0 => {
                let value = compute();
                cell.inspect(|cell| cell.store(value, Relaxed));
                value
            }
            cached => cached,
        }
    }
}

/// A [`Ty`] in the low 32 bits, and the properties that restrict its use in the high bits.
#[derive(Clone, Copy)]
pub(super) struct ResolvedType(u64);

impl ResolvedType {
    const NOT_PUBLIC: u64 = 1 << 32;
    const REMOVED: u64 = 1 << 33;
    const CLASS: u64 = 1 << 34;
    const INTERFACE: u64 = 1 << 35;
    const ABSTRACT: u64 = 1 << 36;

    #[inline]
    pub fn ty(self) -> Ty {
        Ty(self.0 as u32)
    }

    /// Returns false if the type, or its element, is known to be package-private or was removed.
    #[inline]
    pub fn is_accessible_to_all(self) -> bool {
        self.0 & (Self::NOT_PUBLIC | Self::REMOVED) == 0
    }

    /// Returns true if the type is known to be a class, and not an interface or an array.
    #[inline]
    pub fn is_class(self) -> bool {
        self.0 & Self::CLASS != 0
    }

    #[inline]
    pub fn is_interface(self) -> bool {
        self.0 & Self::INTERFACE != 0
    }

    #[inline]
    pub fn is_abstract(self) -> bool {
        self.0 & (Self::ABSTRACT | Self::INTERFACE) != 0
    }

    /// Returns true if the edit removed the class from the app.
    pub fn is_removed(self) -> bool {
        self.0 & Self::REMOVED != 0
    }
}

/// How the resolution of a member ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ResolutionStatus {
    Found = 1,
    /// No supertype declares the member.
    Missing,
    /// No superclass declares the member, but an unresolved interface may.
    MissingFromSuperclasses,
    /// A superclass declares a method that is not inherited. ART resolves to it unless an unresolved interface
    /// declares one too.
    Uninherited,
    /// The app declared the member before the edit. An unresolved supertype may declare it too.
    Removed,
    /// An unresolved supertype may declare the member.
    Unknown,
}

/// A resolved member reference: the flags in bits 0 to 15, the [`ResolutionStatus`] in bits 16 to 23, the kind of
/// initializer in bits 24 and 25, and the declaring class in the high 32 bits.
#[derive(Clone, Copy)]
pub(super) struct ResolvedMember(u64);

impl ResolvedMember {
    const CONSTRUCTOR: u64 = 1 << 24;
    const CLASS_INITIALIZER: u64 = 1 << 25;

    fn new(status: ResolutionStatus, access: AccessFlags, declaring_class: Ty) -> Self {
        Self(u64::from(declaring_class.0) << 32 | (status as u64) << 16 | u64::from(access.bits() as u16))
    }

    fn unresolved(status: ResolutionStatus, receiver_type: Ty) -> Self {
        Self::new(status, AccessFlags::empty(), receiver_type)
    }

    #[inline]
    pub fn status(self) -> ResolutionStatus {
        match (self.0 >> 16) as u8 {
            1 => ResolutionStatus::Found,
            2 => ResolutionStatus::Missing,
            3 => ResolutionStatus::MissingFromSuperclasses,
            4 => ResolutionStatus::Uninherited,
            5 => ResolutionStatus::Removed,
            _ => ResolutionStatus::Unknown,
        }
    }

    #[inline]
    pub fn is_found(self) -> bool {
        (self.0 >> 16) as u8 == ResolutionStatus::Found as u8
    }

    /// Returns the flags of the member, which are empty unless it was found.
    #[inline]
    pub fn access(self) -> AccessFlags {
        AccessFlags::from_bits_retain((self.0 as u16).into())
    }

    /// Returns the declaring class if the member was found, and otherwise a type that every valid receiver has.
    #[inline]
    pub fn declaring_class(self) -> Ty {
        Ty((self.0 >> 32) as u32)
    }

    /// Returns true if the method was found, and is neither static nor private.
    pub fn is_virtual(self) -> bool {
        self.is_found() && !self.access().intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
    }

    #[inline]
    pub fn is_constructor(self) -> bool {
        self.0 & Self::CONSTRUCTOR != 0
    }

    #[inline]
    pub fn is_class_initializer(self) -> bool {
        self.0 & Self::CLASS_INITIALIZER != 0
    }
}

impl<'a> ResolutionCache<'a> {
    pub fn new(
        hierarchy: &'a Hierarchy<'a>,
        old_hierarchy: Option<&'a Hierarchy<'a>>,
        dex: DexFile<'a>,
    ) -> Self {
        let [types, fields, methods] =
            [Pool::Type, Pool::Field, Pool::Method].map(|pool| PoolCache::new(dex.count(pool)));
        let object_methods = || hierarchy.declared_methods(ClassId::OBJECT);
        let final_object_method_names =
            object_methods().nth(MAX_INDEXED_OBJECT_METHODS).is_none().then(|| {
                let final_methods =
                    object_methods().filter(|(_, method)| method.access.contains(AccessFlags::FINAL));
                final_methods.filter_map(|(signature, _)| dex.find_string(signature.name().ok()?)).collect()
            });
        Self {
            hierarchy,
            old_hierarchy,
            dex,
            types,
            fields,
            methods,
            constructor_name: IndexedName::new(&dex, "<init>"),
            class_initializer_name: IndexedName::new(&dex, "<clinit>"),
            final_object_method_names,
        }
    }

    /// Returns false if no final method of `Object` is called `name`. This avoids reading the name of every
    /// virtual method.
    #[inline]
    pub fn may_name_final_object_method(&self, name: StringIdx) -> bool {
        self.final_object_method_names.as_ref().is_none_or(|names| names.contains(&name))
    }

    /// Returns the register type of a value that is declared as `ty`. An unreadable type is an unknown class.
    #[inline]
    pub fn resolve_type(&self, ty: TypeIdx) -> Ty {
        self.resolve_type_with_flags(ty).ty()
    }

    #[inline]
    pub fn resolve_type_with_flags(&self, ty: TypeIdx) -> ResolvedType {
        ResolvedType(self.types.get_or_compute(ty.0, || self.compute_type(ty)))
    }

    /// Resolves `id`, the entry of the field pool at `index`.
    #[inline]
    pub fn resolve_field(&self, index: FieldIdx, id: FieldId) -> ResolvedMember {
        ResolvedMember(self.fields.get_or_compute(index.0, || self.compute_field(index, id).0))
    }

    /// Resolves `id`, the entry of the method pool at `index`.
    #[inline]
    pub fn resolve_method(&self, index: MethodIdx, id: MethodId) -> ResolvedMember {
        ResolvedMember(self.methods.get_or_compute(index.0, || self.compute_method(index, id).0))
    }

    /// Returns the descriptor of `element`, or `None` if it is unknown.
    pub fn element_descriptor(&self, element: Element) -> Option<Mutf8<'a>> {
        match element {
            Element::Unknown => None,
            Element::Primitive(letter) => {
                b"ZBSCIFJD".chunks(1).find(|descriptor| descriptor[0] == letter).map(Mutf8::new)
            }
            Element::External(ty) => Some(self.split_array_type(ty)?.1),
            Element::Class(class) => Some(self.hierarchy.descriptor(class)),
        }
    }

    /// Returns the superclass that this file declares for `class`, if the platform may shadow that definition. The
    /// class's own code runs only where it does not.
    #[inline]
    pub fn find_shadowed_superclass(&self, class: Ty) -> Option<Ty> {
        let hierarchy = self.hierarchy;
        let class =
            class.as_class().filter(|&class| hierarchy.source(class) == ClassSource::ShadowedByPlatform)?;
        let location = hierarchy.location(class)?;
        hierarchy.files().get(location.dex_index).filter(|file| file.is_same_file(&self.dex))?;
        Some(self.resolve_type(self.dex.class_defs().get(location.class_def_index)?.superclass()?))
    }

    /// Returns true if an edit is being verified against the hierarchy before it.
    #[inline]
    pub fn has_old_hierarchy(&self) -> bool {
        self.old_hierarchy.is_some()
    }

    /// Returns true if the app defined the class with `descriptor` before the edit.
    pub fn was_in_app(&self, descriptor: Mutf8<'_>) -> bool {
        self.old_hierarchy.is_some_and(|hierarchy| {
            hierarchy.find_class(descriptor).is_some_and(|class| hierarchy.source(class) == ClassSource::App)
        })
    }

    /// Returns the array dimensions and the element descriptor of `ty`, or `None` if it is malformed.
    fn split_array_type(&self, ty: TypeIdx) -> Option<(u8, Mutf8<'a>)> {
        let descriptor = self.dex.descriptor(ty).ok()?.as_bytes();
        // Scan only a prefix, because many types can share one long run of `[`.
        let prefix = Mutf8::new(&descriptor[..descriptor.len().min(usize::from(u8::MAX) + 1)]);
        let (dimensions, element) = descriptor::split_array(prefix);
        (!element.as_bytes().is_empty()).then(|| (dimensions as u8, Mutf8::new(&descriptor[dimensions..])))
    }

    #[inline(never)]
    fn compute_type(&self, ty: TypeIdx) -> u64 {
        let Some((dimensions, descriptor)) = self.split_array_type(ty) else { return Ty::UNKNOWN.0.into() };
        let class = match *descriptor.as_bytes() {
            [letter] if dimensions == 0 => return Ty::primitive(letter).0.into(),
            [letter] => return Ty::reference(dimensions, Element::Primitive(letter)).0.into(),
            _ => self.hierarchy.find_class(descriptor),
        };
        let flag_if = |condition: bool, flag: u64| u64::from(condition) * flag;
        let flags = match class.and_then(|class| self.hierarchy.access(class)) {
            None => flag_if(self.was_in_app(descriptor), ResolvedType::REMOVED),
            Some(access) => {
                let is_interface = access.contains(AccessFlags::INTERFACE);
                let kind = flag_if(is_interface, ResolvedType::INTERFACE)
                    | flag_if(!is_interface, ResolvedType::CLASS)
                    | flag_if(access.contains(AccessFlags::ABSTRACT), ResolvedType::ABSTRACT);
                flag_if(!access.contains(AccessFlags::PUBLIC), ResolvedType::NOT_PUBLIC)
                    | flag_if(dimensions == 0, kind)
            }
        };
        u64::from(Ty::reference(dimensions, class.map_or(Element::External(ty), Element::Class)).0) | flags
    }

    #[inline(never)]
    fn compute_field(&self, index: FieldIdx, id: FieldId) -> ResolvedMember {
        match self.resolve_type(id.class).as_class() {
            Some(class) => {
                self.pack_resolution(index.into(), class, self.hierarchy.resolve_field(class, &self.dex, id))
            }
            None => ResolvedMember::unresolved(ResolutionStatus::Unknown, Ty::UNKNOWN),
        }
    }

    #[inline(never)]
    fn compute_method(&self, index: MethodIdx, id: MethodId) -> ResolvedMember {
        let initializer_flag = match id.name {
            name if self.constructor_name.matches(&self.dex, name) => ResolvedMember::CONSTRUCTOR,
            name if self.class_initializer_name.matches(&self.dex, name) => ResolvedMember::CLASS_INITIALIZER,
            _ => 0,
        };
        let method = match self.resolve_type(id.class).as_class() {
            None => ResolvedMember::unresolved(ResolutionStatus::Unknown, Ty::UNKNOWN),
            Some(class)
                if initializer_flag == ResolvedMember::CONSTRUCTOR
                    && self.is_removed_constructor(class, id) =>
            {
                ResolvedMember::unresolved(ResolutionStatus::Removed, Ty::UNKNOWN)
            }
            Some(class) => {
                let resolution = self.hierarchy.resolve_method(class, &self.dex, id);
                let method = self.pack_resolution(index.into(), class, resolution);
                if let Resolution::Unknown { class: Some(unknown_class), candidate } = resolution
                    && method.status() == ResolutionStatus::Unknown
                    && let Some(receiver_class) = self.infer_receiver_class(unknown_class, id, candidate)
                {
                    ResolvedMember::unresolved(ResolutionStatus::Unknown, Ty::class(receiver_class))
                } else {
                    method
                }
            }
        };
        ResolvedMember(method.0 | initializer_flag)
    }

    /// Returns the most general class that may declare `method`, given that its resolution reached
    /// `unknown_class`, a class whose members are unknown, and then found `candidate`.
    fn infer_receiver_class(
        &self,
        unknown_class: ClassId,
        method: MethodId,
        candidate: Option<Member>,
    ) -> Option<ClassId> {
        let hierarchy = self.hierarchy;
        let class_below_object = hierarchy.superclass_chain(unknown_class).find(|&class| {
            hierarchy.access(class).is_some() && hierarchy.superclass(class) == Some(ClassId::OBJECT)
        })?;
        match hierarchy.declared_member(ClassId::OBJECT, Signature::Method(&self.dex, method)) {
            None => Some(class_below_object),
            Some(_) => candidate.map(|method| method.class).filter(|&class| class != ClassId::OBJECT),
        }
    }

    /// Returns true if the edit removed `constructor` from `class`. Resolution may find a superclass's constructor
    /// with the same prototype, which is not a substitute.
    fn is_removed_constructor(&self, class: ClassId, constructor: MethodId) -> bool {
        let Some(old_hierarchy) = self.old_hierarchy else { return false };
        let signature = Signature::Method(&self.dex, constructor);
        self.hierarchy.source(class) == ClassSource::App
            && self.hierarchy.declared_member(class, signature).is_none()
            && old_hierarchy
                .find_class(self.hierarchy.descriptor(class))
                .is_some_and(|old_class| old_hierarchy.declared_member(old_class, signature).is_some())
    }

    /// Packs the `resolution` of `reference`, which names `class`.
    fn pack_resolution(
        &self,
        reference: Reference,
        class: ClassId,
        resolution: Resolution,
    ) -> ResolvedMember {
        let was_declared_in_app = |hierarchy: &Hierarchy<'_>| {
            let member = hierarchy.resolve_reference(&self.dex, reference).found();
            member.is_some_and(|member| hierarchy.source(member.class) == ClassSource::App)
        };
        let is_superclass = |other| self.hierarchy.is_subclass(class, other);
        let status = match resolution {
            Resolution::Found(member) => {
                return ResolvedMember::new(ResolutionStatus::Found, member.access, Ty::class(member.class));
            }
            Resolution::Missing => {
                return ResolvedMember::unresolved(ResolutionStatus::Missing, Ty::class(class));
            }
            Resolution::Unknown { .. } if self.old_hierarchy.is_some_and(was_declared_in_app) => {
                ResolutionStatus::Removed
            }
            Resolution::Unknown { class: Some(unknown_class), candidate }
                if !is_superclass(unknown_class) =>
            {
                match candidate {
                    Some(method) if is_superclass(method.class) => ResolutionStatus::Uninherited,
                    _ => ResolutionStatus::MissingFromSuperclasses,
                }
            }
            Resolution::Unknown { .. } => ResolutionStatus::Unknown,
        };
        ResolvedMember::unresolved(status, Ty::UNKNOWN)
    }
}
