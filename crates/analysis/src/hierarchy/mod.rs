//! The class hierarchy: the one implementation of inheritance and of member resolution.
//!
//! | To | Use |
//! |---|---|
//! | Index DEX files that stay open | [`Hierarchy::new`], [`Hierarchy::for_app`] |
//! | Index DEX files one at a time | [`Hierarchy::add_dex_headers`], [`Hierarchy::set_members`] |
//! | Add a library, or classes that are not in a DEX file | [`ClasspathEntry`], [`ClassProvider`] |
//! | Follow an edit | [`Hierarchy::redefine_class`], [`Hierarchy::update_member`], [`Hierarchy::remove_class`] |
//! | Resolve a reference in bounded time | [`Hierarchy::resolve_method`], [`Hierarchy::resolve_field`] |
//! | Resolve a reference at any depth, within a budget | [`Resolver`] |
//! | Find the methods that override one another | [`Hierarchy::find_override_group`], [`OverrideFinder`] |
//! | List supertypes or subtypes | [`Traversal`] |

mod api_levels;
mod build;
mod members;
mod overrides;
mod platform;
mod resolve;
mod signature;
mod traversal;

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use dexsmith_dex::{AccessFlags, DexFile, Mutf8, TypeIdx, descriptor};

pub use build::{ClassHeader, ClassProvider, ClasspathEntry, LoadOrder};
pub use members::{Member, MemberTable};
pub use overrides::{Override, OverrideFinder, OverrideGroups, OverrideKind};
pub use resolve::{MemberLookup, Resolution, Resolver};
pub use signature::{MemberKind, Signature, SignatureBuf};
pub use traversal::Traversal;

use crate::NameTable;
use crate::limits::{MAX_DESCRIPTOR_LENGTH, MAX_SUPERCLASS_DEPTH};
use crate::platform::PlatformClass;
pub use crate::platform::is_platform_name;

/// Identifies a class or an interface in a [`Hierarchy`]: one that is defined, or named as a supertype.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(u32);

impl ClassId {
    /// The inverse of [`index`](Self::index).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// Returns a dense index, less than [`Hierarchy::class_count`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The source of a class's definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClassSource {
    /// The app defines the class.
    App,
    /// The app defines the class under a [platform name](is_platform_name). ART searches the boot classpath
    /// first, so a device may load a different definition. If the platform database has the class, the hierarchy
    /// describes that definition.
    ShadowedByPlatform,
    /// The classpath defines the class.
    Classpath,
    /// Only the [platform database](crate::platform) defines the class.
    Platform,
    /// The class is named as a supertype, but has no definition.
    Unresolved,
}

/// The location of a class definition in a list of DEX files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassDefLocation {
    /// The index of the DEX file, in load order.
    pub dex_index: usize,
    /// The index in that file's [`class_defs`](DexFile::class_defs).
    pub class_def_index: usize,
}

/// Where the members of a class are loaded from.
#[derive(Clone, Copy)]
enum Definition {
    None,
    Dex { dex_index: u32, class_def_index: u32 },
    ClasspathDex { dex_index: u32, class_def_index: u32 },
    Provider { provider_index: u32, class_index: u32 },
    Platform(PlatformClass),
}

/// Which of the members that a class declares on a device are in the hierarchy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberCoverage {
    /// Any member may be missing.
    Unknown,
    /// The hierarchy has the public API. Hidden members, and those of later releases, are missing.
    PublicApi,
    /// The hierarchy has every member.
    Complete,
}

/// One class of the hierarchy.
struct ClassNode {
    source: ClassSource,
    definition: Definition,
    /// An index into `Hierarchy::packages`. `None` for a class of the platform database.
    package_index: Option<u32>,
    access: AccessFlags,
    /// True if `access` and the superclass are known to be the ones on a device.
    has_known_header: bool,
    coverage: MemberCoverage,
    has_superclass: bool,
    /// A range of `Hierarchy::supertype_edges`: the superclass, then the interfaces.
    supertypes: Range<u32>,
    members: OnceLock<members::MemberIndex>,
}

/// The classes of an app, its classpath and the platform, as ART would load them.
///
/// Construction reads only class headers. The members of a class are indexed on first use, by any thread.
/// Malformed and cyclic definitions are tolerated: a query that depends on one has an unknown result.
///
/// The hierarchy owns its class descriptors. `'a` is the lifetime of the DEX files and providers from which
/// it loads members.
pub struct Hierarchy<'a> {
    load_order: LoadOrder,
    /// The number of classes in the platform database. They have the lowest ids.
    platform_class_count: u32,
    /// The descriptors of the other classes, in id order.
    descriptors: NameTable,
    packages: NameTable,
    nodes: Vec<ClassNode>,
    supertype_edges: Vec<ClassId>,
    /// The direct subtypes of each class, computed on first use.
    subtype_edges: OnceLock<Vec<Vec<ClassId>>>,
    files: Vec<DexFile<'a>>,
    /// The number of DEX files added, including those that were not retained in `files`.
    dex_count: u32,
    classpath_files: Vec<DexFile<'a>>,
    providers: Vec<&'a dyn ClassProvider>,
}

impl<'a> Hierarchy<'a> {
    /// Returns the retained DEX files of the app.
    pub fn files(&self) -> &[DexFile<'a>] {
        &self.files
    }

    /// Returns the number of classes, including unresolved ones.
    pub fn class_count(&self) -> usize {
        self.nodes.len()
    }

    /// Returns every class, including unresolved ones.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassId> + use<> {
        (0..self.nodes.len() as u32).map(ClassId)
    }

    /// Finds the class with `descriptor`, such as `Lcom/example/Gate;`.
    pub fn find_class(&self, descriptor: Mutf8<'_>) -> Option<ClassId> {
        if descriptor.as_bytes().len() > MAX_DESCRIPTOR_LENGTH {
            return None;
        }
        match PlatformClass::find(descriptor) {
            Some(class) => Some(class.into()),
            None => self.descriptors.find(descriptor).map(|index| ClassId(self.platform_class_count + index)),
        }
    }

    /// Finds the class that type `ty` of `dex` names.
    pub fn find_type(&self, dex: &DexFile<'_>, ty: TypeIdx) -> Option<ClassId> {
        self.find_class(dex.descriptor(ty).ok()?)
    }

    /// Returns the descriptor of `class`.
    #[inline]
    pub fn descriptor(&self, class: ClassId) -> Mutf8<'_> {
        match class.0.checked_sub(self.platform_class_count) {
            Some(index) => self.descriptors.get(index),
            None => class.to_platform_class().map(PlatformClass::descriptor).unwrap_or_default(),
        }
    }

    /// Returns the source of the definition of `class`.
    #[inline]
    pub fn source(&self, class: ClassId) -> ClassSource {
        self.node(class).source
    }

    /// Returns the location of the app's first definition of `class`, unless the classpath takes precedence.
    #[inline]
    pub fn location(&self, class: ClassId) -> Option<ClassDefLocation> {
        match self.node(class).definition {
            Definition::Dex { dex_index, class_def_index } => Some(ClassDefLocation {
                dex_index: dex_index as usize,
                class_def_index: class_def_index as usize,
            }),
            _ => None,
        }
    }

    /// Returns the flags of `class`, or `None` if the definition that a device loads is unknown or malformed.
    #[inline]
    pub fn access(&self, class: ClassId) -> Option<AccessFlags> {
        let node = self.node(class);
        node.has_known_header.then_some(node.access)
    }

    /// Returns true if `class` is known to be an interface.
    #[inline]
    pub fn is_interface(&self, class: ClassId) -> bool {
        self.access(class).is_some_and(|access| access.contains(AccessFlags::INTERFACE))
    }

    /// Returns true if the hierarchy has every member that `class` declares on a device.
    #[inline]
    pub fn has_known_members(&self, class: ClassId) -> bool {
        self.member_coverage(class) == MemberCoverage::Complete
    }

    /// Returns which of the members of `class` the hierarchy has.
    #[inline]
    pub fn member_coverage(&self, class: ClassId) -> MemberCoverage {
        self.node(class).coverage
    }

    /// Returns true if the hierarchy has the public API of `class`, as it does for the platform's classes.
    #[inline]
    pub fn is_api_class(&self, class: ClassId) -> bool {
        match self.member_coverage(class) {
            MemberCoverage::Unknown => false,
            MemberCoverage::PublicApi => true,
            MemberCoverage::Complete => {
                class.0 < self.platform_class_count && self.source(class) != ClassSource::App
            }
        }
    }

    /// Returns the superclass that `class` declares.
    #[inline]
    pub fn superclass(&self, class: ClassId) -> Option<ClassId> {
        let node = self.node(class);
        node.has_superclass.then(|| self.supertype_edges[node.supertypes.start as usize])
    }

    /// Returns the interfaces that `class` declares.
    #[inline]
    pub fn interfaces(&self, class: ClassId) -> &[ClassId] {
        &self.direct_supertypes(class)[usize::from(self.node(class).has_superclass)..]
    }

    /// Returns the superclass of `class`, then its interfaces.
    #[inline]
    pub fn direct_supertypes(&self, class: ClassId) -> &[ClassId] {
        let Range { start, end } = self.node(class).supertypes;
        &self.supertype_edges[start as usize..end as usize]
    }

    /// Returns the classes that declare `class` as their superclass or as an interface.
    pub fn direct_subtypes(&self, class: ClassId) -> &[ClassId] {
        let invert_edges = || {
            let mut subtypes = vec![Vec::new(); self.nodes.len()];
            for subtype in self.classes() {
                for supertype in self.direct_supertypes(subtype) {
                    subtypes[supertype.index()].push(subtype);
                }
            }
            subtypes
        };
        self.subtype_edges.get_or_init(invert_edges).get(class.index()).map_or(&[], Vec::as_slice)
    }

    /// Returns `class` and its known superclasses, nearest first and at most 256. The chain is complete if
    /// it ends with [`ClassId::OBJECT`].
    #[inline]
    pub fn superclass_chain(&self, class: ClassId) -> impl Iterator<Item = ClassId> + Clone {
        std::iter::successors(Some(class), |&class| self.access(class).and(self.superclass(class)))
            .take(MAX_SUPERCLASS_DEPTH)
    }

    /// Returns true if `superclass` is in the [`superclass_chain`](Self::superclass_chain) of `class`.
    #[inline]
    pub fn is_subclass(&self, class: ClassId, superclass: ClassId) -> bool {
        self.superclass_chain(class).any(|ancestor| ancestor == superclass)
    }

    /// Returns true if both classes are in the same package. This takes constant time.
    #[inline]
    pub fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        match (self.node(first).package_index, self.node(second).package_index) {
            (Some(first), Some(second)) => first == second,
            // The names of the platform's packages are short.
            _ => self.get_package(first) == self.get_package(second),
        }
    }

    fn get_package(&self, class: ClassId) -> Mutf8<'_> {
        match self.node(class).package_index {
            Some(index) => self.packages.get(index),
            None => descriptor::get_package(self.descriptor(class)),
        }
    }

    /// Returns true if `class` is defined, and each of its supertypes is defined or has a platform name.
    /// ART's verifier defers every check that involves a class which fails to load.
    pub fn is_loadable(&self, class: ClassId) -> bool {
        // For a class of the platform database, the hierarchy lacks the supertypes that the app's copy declares.
        let is_defined = |class: ClassId| {
            self.access(class).is_some()
                || (self.source(class) == ClassSource::ShadowedByPlatform
                    && class.to_platform_class().is_none())
        };
        let is_available = |supertype| {
            is_defined(supertype)
                || self.is_api_class(supertype)
                || (self.source(supertype) == ClassSource::Unresolved
                    && is_platform_name(self.descriptor(supertype)))
        };
        let mut supertypes = self.supertypes([class]).bounded();
        is_defined(class) && supertypes.all(is_available) && !supertypes.is_truncated()
    }

    #[inline]
    fn node(&self, class: ClassId) -> &ClassNode {
        &self.nodes[class.index()]
    }
}

impl fmt::Debug for Hierarchy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hierarchy")
            .field("class_count", &self.nodes.len())
            .field("dex_count", &self.dex_count)
            .finish_non_exhaustive()
    }
}
