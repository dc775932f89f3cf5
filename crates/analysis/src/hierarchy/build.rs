//! Adds classes to a hierarchy, from DEX files and from other providers.

use std::fmt;
use std::sync::OnceLock;

use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, DexFile, Error, Mutf8, Pool, Result, TypeIdx, TypeList};

use super::members::MemberIndex;
use super::{ClassId, ClassNode, ClassSource, Definition, Hierarchy, MemberCoverage, MemberTable};
use crate::limits::{MAX_DESCRIPTOR_BYTES_PER_FILE_BYTE, MAX_DESCRIPTOR_LENGTH};
use crate::platform::{PlatformClass, is_platform_name};

/// Which definition takes precedence when the app defines a class under a [platform name](is_platform_name).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoadOrder {
    /// The platform's, as on a device. The app's class is [`ClassSource::ShadowedByPlatform`], and its own
    /// flags and members are ignored. Use this to prove errors.
    PlatformFirst,
    /// The app's, which is [`ClassSource::App`] like any other. Use this to search and edit the app, which
    /// may be a part of the platform.
    AppFirst,
}

/// The declaration of a class, without its members.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClassHeader<'h> {
    /// The descriptor of the class.
    pub descriptor: Mutf8<'h>,
    /// The flags of the class.
    pub access: AccessFlags,
    /// The descriptor of the superclass, which only `java.lang.Object` lacks.
    pub superclass: Option<Mutf8<'h>>,
    /// The descriptors of the interfaces, in declaration order.
    pub interfaces: Vec<Mutf8<'h>>,
}

/// A source of classes other than a DEX file. It identifies each class by an index below
/// [`class_count`](Self::class_count).
pub trait ClassProvider: Sync {
    /// Returns the number of classes.
    fn class_count(&self) -> usize;

    /// Reads the header of the class at `class_index`.
    fn read_header(&self, class_index: usize) -> ClassHeader<'_>;

    /// Reads the members of the class at `class_index`. A hierarchy calls this once, on first use.
    fn read_members(&self, class_index: usize) -> MemberTable;

    /// Returns which members of the class at `class_index` [`read_members`](Self::read_members) returns.
    fn get_member_coverage(&self, class_index: usize) -> MemberCoverage;
}

/// A library that an app references, but does not contain.
#[derive(Clone, Copy)]
pub enum ClasspathEntry<'a> {
    /// A DEX file.
    Dex(DexFile<'a>),
    /// Classes in another format.
    Provider(&'a dyn ClassProvider),
}

impl fmt::Debug for ClasspathEntry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dex(dex) => f.debug_tuple("Dex").field(dex).finish(),
            Self::Provider(provider) => {
                f.debug_struct("Provider").field("class_count", &provider.class_count()).finish()
            }
        }
    }
}

impl<'a> Hierarchy<'a> {
    /// Creates a hierarchy that contains only the classes of the platform database.
    pub fn empty(load_order: LoadOrder) -> Self {
        Self::with_capacity(load_order, 0)
    }

    fn with_capacity(load_order: LoadOrder, class_def_count: usize) -> Self {
        let platform_classes = PlatformClass::all();
        let mut hierarchy = Self {
            load_order,
            platform_class_count: platform_classes.len() as u32,
            descriptors: Default::default(),
            packages: Default::default(),
            nodes: Vec::with_capacity(platform_classes.len() + estimate_class_count(class_def_count)),
            supertype_edges: Vec::from_iter(PlatformClass::all_supertypes().map(ClassId::from)),
            subtype_edges: OnceLock::new(),
            files: Vec::new(),
            dex_count: 0,
            classpath_files: Vec::new(),
            providers: Vec::new(),
        };
        hierarchy.nodes.extend(platform_classes.map(ClassNode::for_platform));
        hierarchy.reserve(class_def_count);
        hierarchy
    }

    /// Indexes the DEX files of an app and of its classpath, each in load order, with
    /// [`LoadOrder::PlatformFirst`].
    ///
    /// The first definition of a class takes precedence, and the app precedes the classpath. For a
    /// [platform name](is_platform_name) the classpath precedes the app, like the boot classpath on a device.
    pub fn new(app: &[DexFile<'a>], classpath: &[ClasspathEntry<'a>]) -> Self {
        Self::from_files(LoadOrder::PlatformFirst, app, classpath)
    }

    /// Like [`new`](Self::new), with [`LoadOrder::AppFirst`].
    pub fn for_app(app: &[DexFile<'a>], classpath: &[ClasspathEntry<'a>]) -> Self {
        Self::from_files(LoadOrder::AppFirst, app, classpath)
    }

    fn from_files(load_order: LoadOrder, app: &[DexFile<'a>], classpath: &[ClasspathEntry<'a>]) -> Self {
        let _span = tracing::debug_span!("build_hierarchy").entered();
        let class_def_count = app.iter().map(|dex| dex.class_defs().len()).sum();
        let mut hierarchy = Self { files: app.to_vec(), ..Self::with_capacity(load_order, class_def_count) };
        for dex in app {
            // A malformed class stays unknown. Reporting it is the job of the structure check.
            _ = hierarchy.define_app_classes(dex);
        }
        hierarchy.add_classpath(classpath);
        hierarchy
    }

    /// Adds the classes of `classpath`, after those of the app. A malformed class stays unknown.
    pub fn add_classpath(&mut self, classpath: &[ClasspathEntry<'a>]) {
        for &entry in classpath {
            match entry {
                ClasspathEntry::Dex(dex) => {
                    let dex_index = self.classpath_files.len() as u32;
                    self.classpath_files.push(dex);
                    _ = self.define_dex_classes(&dex, ClassSource::Classpath, |class_def_index| {
                        Definition::ClasspathDex { dex_index, class_def_index }
                    });
                }
                ClasspathEntry::Provider(provider) => self.add_provider(ClassSource::Classpath, provider),
            }
        }
    }

    /// Adds the classes of the app's next DEX file without borrowing it, so that the caller can drop the
    /// file. The classes have no members until [`set_members`](Self::set_members) supplies them.
    ///
    /// Returns the error of the first malformed header, after adding the remaining classes.
    pub fn add_dex_headers(&mut self, dex: &DexFile<'_>) -> Result<()> {
        self.reserve(dex.class_defs().len());
        self.define_app_classes(dex)
    }

    /// Adds the classes of `provider`, except those for which an earlier definition takes precedence.
    pub fn add_provider(&mut self, source: ClassSource, provider: &'a dyn ClassProvider) {
        let provider_index = self.providers.len() as u32;
        self.providers.push(provider);
        for class_index in 0..provider.class_count() {
            let (mut header, coverage) =
                (provider.read_header(class_index), provider.get_member_coverage(class_index));
            let definition = Definition::Provider { provider_index, class_index: class_index as u32 };
            if let Some(class) = self.intern(header.descriptor)
                && self.try_define(class, source, definition)
            {
                if let Some(class) =
                    class.to_platform_class().filter(|_| coverage == MemberCoverage::PublicApi)
                {
                    header.add_platform_supertypes(class);
                }
                self.set_header(class, &header, coverage);
            }
        }
    }

    /// Adds a class to the app, or replaces its current definition. Returns `None` if the descriptor is
    /// longer than any valid one.
    pub fn redefine_class(&mut self, header: &ClassHeader<'_>, members: MemberTable) -> Option<ClassId> {
        let class = self.intern(header.descriptor)?;
        let source = self.get_effective_source(class, ClassSource::App);
        let node = &mut self.nodes[class.index()];
        (node.source, node.definition) = (source, Definition::None);
        self.set_header(class, header, MemberCoverage::Complete);
        self.set_members(class, members);
        Some(class)
    }

    /// Removes the definition of `class`, which keeps its id. It becomes [`ClassSource::Unresolved`], unless the
    /// platform defines it too.
    pub fn remove_class(&mut self, class: ClassId) {
        let platform_class = class.to_platform_class();
        let supertypes = Vec::from_iter(
            platform_class.into_iter().flat_map(PlatformClass::direct_supertypes).map(ClassId::from),
        );
        self.set_supertypes(class, supertypes.first().copied(), supertypes.get(1..).unwrap_or_default());
        self.nodes[class.index()] = match platform_class {
            Some(class) => ClassNode::for_platform(class),
            None => ClassNode::unresolved(self.node(class).package_index),
        };
    }

    /// Replaces the members of `class`. A caller that resolves only some signatures may omit all others.
    pub fn set_members(&mut self, class: ClassId, members: MemberTable) {
        self.nodes[class.index()].members = MemberIndex::from(members).into();
    }

    fn reserve(&mut self, class_def_count: usize) {
        let class_count = estimate_class_count(class_def_count);
        self.descriptors.reserve(class_count);
        self.nodes.reserve(class_count);
        self.supertype_edges.reserve(2 * class_def_count);
    }

    fn define_app_classes(&mut self, dex: &DexFile<'_>) -> Result<()> {
        let dex_index = self.dex_count;
        self.dex_count += 1;
        self.define_dex_classes(dex, ClassSource::App, |class_def_index| Definition::Dex {
            dex_index,
            class_def_index,
        })
    }

    /// `create_definition` receives the index of each class definition in `dex`.
    fn define_dex_classes(
        &mut self,
        dex: &DexFile<'_>,
        source: ClassSource,
        create_definition: impl Fn(u32) -> Definition,
    ) -> Result<()> {
        let mut reader = HeaderReader::new(dex);
        let mut interfaces = Vec::new();
        for (class_def_index, def) in (0..).zip(dex.class_defs()) {
            let Some(class) = reader.intern_type(self, def.ty()) else { continue };
            if !self.try_define(class, source, create_definition(class_def_index)) {
                continue;
            }
            let superclass = def.superclass().and_then(|ty| reader.intern_type(self, ty));
            let interface_types = reader.read_interfaces(def);
            interfaces.clear();
            interfaces.extend(
                interface_types.unwrap_or_default().iter().filter_map(|ty| reader.intern_type(self, ty)),
            );
            self.set_supertypes(class, superclass, &interfaces);
            self.nodes[class.index()]
                .set_access(interface_types.map(|_| def.access()), MemberCoverage::Complete);
        }
        reader.first_error.map_or(Ok(()), Err)
    }

    /// Returns `source`, or [`ClassSource::ShadowedByPlatform`] if a device may ignore that definition.
    fn get_effective_source(&self, class: ClassId, source: ClassSource) -> ClassSource {
        match (source, self.load_order) {
            (ClassSource::App, LoadOrder::PlatformFirst) if is_platform_name(self.descriptor(class)) => {
                ClassSource::ShadowedByPlatform
            }
            _ => source,
        }
    }

    /// Records `definition` unless the current one takes precedence. Returns true if the caller must then
    /// set the header of `class`.
    fn try_define(&mut self, class: ClassId, source: ClassSource, definition: Definition) -> bool {
        use ClassSource::{App, Classpath, Platform, ShadowedByPlatform, Unresolved};
        let source = self.get_effective_source(class, source);
        let replaces_header = match (self.source(class), source) {
            (Unresolved, _) | (Platform, App | Classpath) | (ShadowedByPlatform, Classpath | Platform) => {
                true
            }
            (Platform, ShadowedByPlatform) => false,
            _ => return false,
        };
        if replaces_header {
            self.nodes[class.index()].members.take();
        } else {
            // The platform definition takes precedence, so load its header and members before `definition`
            // changes.
            self.load_member_index(class);
        }
        let node = &mut self.nodes[class.index()];
        (node.source, node.definition) = (source, definition);
        replaces_header
    }

    fn set_header(&mut self, class: ClassId, header: &ClassHeader<'_>, coverage: MemberCoverage) {
        let superclass = header.superclass.and_then(|descriptor| self.intern(descriptor));
        let interfaces: Vec<_> =
            header.interfaces.iter().filter_map(|&descriptor| self.intern(descriptor)).collect();
        self.set_supertypes(class, superclass, &interfaces);
        self.nodes[class.index()].set_access(Some(header.access), coverage);
    }

    /// Sets the direct supertypes of `class`, and updates the subtype lists if they have been computed.
    fn set_supertypes(&mut self, class: ClassId, superclass: Option<ClassId>, interfaces: &[ClassId]) {
        if self.superclass(class) == superclass && self.interfaces(class) == interfaces {
            return;
        }
        let start = self.supertype_edges.len();
        self.supertype_edges.extend(superclass);
        self.supertype_edges.extend_from_slice(interfaces);
        if let Some(mut subtypes) = self.subtype_edges.take() {
            subtypes.resize_with(self.nodes.len(), Vec::new);
            for supertype in self.direct_supertypes(class) {
                subtypes[supertype.index()].retain(|&subtype| subtype != class);
            }
            for supertype in &self.supertype_edges[start..] {
                subtypes[supertype.index()].push(class);
            }
            self.subtype_edges = subtypes.into();
        }
        let node = &mut self.nodes[class.index()];
        node.has_superclass = superclass.is_some();
        node.supertypes = start as u32..self.supertype_edges.len() as u32;
    }

    /// Returns the id of `descriptor`, adding an unresolved class if it is new, or `None` if it is too long.
    fn intern(&mut self, descriptor: Mutf8<'_>) -> Option<ClassId> {
        if descriptor.as_bytes().len() > MAX_DESCRIPTOR_LENGTH {
            return None;
        }
        if let Some(class) = PlatformClass::find(descriptor) {
            return Some(class.into());
        }
        let class = ClassId(self.platform_class_count + self.descriptors.intern(descriptor));
        if class.index() == self.nodes.len() {
            let package_index = self.packages.intern(dexsmith_dex::descriptor::get_package(descriptor));
            self.nodes.push(ClassNode::unresolved(Some(package_index)));
        }
        Some(class)
    }
}

/// Returns the expected number of classes in a hierarchy of `class_def_count` definitions, some of whose supertypes
/// have none.
fn estimate_class_count(class_def_count: usize) -> usize {
    class_def_count + class_def_count / 16
}

impl ClassHeader<'_> {
    /// Adds the supertypes that `class` has in the platform database, because this header may be from an older SDK.
    fn add_platform_supertypes(&mut self, class: PlatformClass) {
        let mut supertypes = class.direct_supertypes();
        let superclass = supertypes.next();
        let mut superclass_chain =
            std::iter::successors(superclass, |class| class.direct_supertypes().next());
        if superclass_chain.any(|ancestor| Some(ancestor.descriptor()) == self.superclass) {
            self.superclass = superclass.map(PlatformClass::descriptor);
        }
        for interface in supertypes.map(PlatformClass::descriptor) {
            if !self.interfaces.contains(&interface) {
                self.interfaces.push(interface);
            }
        }
    }
}

impl ClassNode {
    fn unresolved(package_index: Option<u32>) -> Self {
        Self {
            source: ClassSource::Unresolved,
            definition: Definition::None,
            package_index,
            access: AccessFlags::empty(),
            has_known_header: false,
            coverage: MemberCoverage::Unknown,
            has_superclass: false,
            supertypes: 0..0,
            members: OnceLock::new(),
        }
    }

    /// Records the declared flags, which are `None` if the header is malformed.
    fn set_access(&mut self, access: Option<AccessFlags>, coverage: MemberCoverage) {
        self.access = access.unwrap_or_default();
        self.has_known_header = access.is_some() && self.source != ClassSource::ShadowedByPlatform;
        self.coverage = if self.has_known_header { coverage } else { MemberCoverage::Unknown };
    }
}

/// Reads the class headers of one DEX file in linear time, although its strings and type lists may overlap.
struct HeaderReader<'r> {
    dex: &'r DexFile<'r>,
    /// The class of each type that has been interned, by type index.
    classes: Vec<Option<ClassId>>,
    remaining_descriptor_bytes: usize,
    remaining_interfaces: usize,
    first_error: Option<Error>,
}

impl<'r> HeaderReader<'r> {
    fn new(dex: &'r DexFile<'r>) -> Self {
        Self {
            dex,
            classes: vec![None; dex.count(Pool::Type)],
            remaining_descriptor_bytes: MAX_DESCRIPTOR_BYTES_PER_FILE_BYTE * dex.bytes().len(),
            remaining_interfaces: dex.own_bytes().len(),
            first_error: None,
        }
    }

    fn intern_type(&mut self, hierarchy: &mut Hierarchy<'_>, ty: TypeIdx) -> Option<ClassId> {
        if let Some(&Some(class)) = self.classes.get(ty.index()) {
            return Some(class);
        }
        let descriptor = self.dex.descriptor(ty).and_then(|descriptor| {
            let length = descriptor.as_bytes().len();
            consume(&mut self.remaining_descriptor_bytes, length, "class descriptors").map(|()| descriptor)
        });
        let class = hierarchy.intern(self.record_error(descriptor)?);
        self.classes[ty.index()] = class;
        class
    }

    fn read_interfaces(&mut self, def: &ClassDef) -> Option<TypeList<'r>> {
        let interfaces = self.dex.type_list(def.interfaces()).and_then(|interfaces| {
            consume(&mut self.remaining_interfaces, interfaces.len(), "interface lists").map(|()| interfaces)
        });
        self.record_error(interfaces)
    }

    fn record_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.first_error.get_or_insert(error)).ok()
    }
}

/// Subtracts `amount` from `remaining`, or returns an error that names `item_kind`.
fn consume(remaining: &mut usize, amount: usize, item_kind: &str) -> Result<()> {
    *remaining = remaining.checked_sub(amount).ok_or_else(|| {
        Error::limit_exceeded(format_args!(
            "the {item_kind} overlap: their total length exceeds the size of the DEX"
        ))
    })?;
    Ok(())
}
