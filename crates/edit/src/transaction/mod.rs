//! An edit in progress: the input's classes, with some changed, added or removed.

mod address_map;
mod budgeted_reads;
mod declarations;
mod fragment_builder;
mod hidden_api;
mod hierarchy;
mod member_index;
mod members;
mod patch_metadata;
mod selection;
mod sources;

use std::borrow::Cow;

use dexsmith_analysis::{ClassDefLocation, Dex, Program};
use dexsmith_base::{Budget, BudgetKind, Error, Mutf8, Result};
use dexsmith_dex::{Class, DexFile, PoolRetention, SourceId, TypeIdx, TypeListOff, Version};
use dexsmith_verify::VerifyLevel;
use foldhash::HashMap;

use self::address_map::AddressMap;
pub(crate) use self::address_map::FIRST_NEW_ORIGIN;
pub(crate) use self::fragment_builder::FragmentBuilder;
use self::hierarchy::HierarchyCache;
use self::member_index::MemberIndices;
pub(crate) use self::member_index::MemberKey;
pub(crate) use self::members::{CodeChange, MemberSelection, ReplacedMethod};
use self::patch_metadata::PatchMetadata;
pub(crate) use self::sources::SourceStorage;
use crate::source_map::SourceMaps;
use crate::{ChangeKind, EditOptions, EditReport, Placement, SourceMap};

/// Identifies a class definition in a [`Transaction`]. The first ids are the indices of [`Program::classes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(pub usize);

/// One class definition, and what the transaction has done to it.
pub(crate) struct ClassEntry<'a> {
    /// The descriptor that the class had when it entered the transaction.
    pub name: Mutf8<'a>,
    /// The location in the input. `None` for an added class.
    pub input_location: Option<ClassDefLocation>,
    pub state: ClassState,
    source_maps: Vec<SourceMap>,
    /// True if the edit added or replaced the whole class.
    is_replaced_whole: bool,
}

impl<'a> ClassEntry<'a> {
    fn new(name: Mutf8<'a>, input_location: Option<ClassDefLocation>, state: ClassState) -> Self {
        Self { name, input_location, state, source_maps: Vec::new(), is_replaced_whole: false }
    }
}

pub(crate) enum ClassState {
    Unchanged,
    Changed(Box<Class>),
    Removed,
}

/// The classes of a program with an edit's changes, and the *sources* that their handles point into. Nothing is
/// copied or linked until the transaction ends.
pub struct Transaction<'a> {
    /// The input's classes.
    pub program: &'a Program<'a>,
    pub(crate) placement: &'a Placement<'a>,
    /// Other programs whose classes may be copied.
    pub(crate) imports: &'a [Program<'a>],
    /// True if the output replaces the files of `imports`, and so must keep their unmapped data.
    pub(crate) imports_whole_files: bool,
    /// The report of the changes that the transaction has recorded.
    pub report: EditReport,
    /// Which pool entries of a relinked input file are kept. Dropping unused ones costs a pass over its code.
    pub(crate) keep: PoolRetention,
    /// True if the new classes use every pool entry of their fragments, so that the linker can skip marking.
    pub fragments_are_exact: bool,
    /// The minimum version of a DEX that replaces no input file.
    pub(crate) min_version: Version,
    /// True if relinked files keep their debug info.
    pub(crate) keeps_debug_info: bool,
    /// True for a rewrite that copies every instruction as it is. Only `verification_requests` are then verified.
    pub(crate) code_is_unchanged: bool,
    pub(crate) verification_requests: Vec<(VerifyLevel, EntryId)>,
    /// The indices of the input files that are relinked even if none of their classes changes.
    pub(crate) forced_relinks: Vec<usize>,
    pub(crate) patch_metadata: PatchMetadata,
    /// The work limit of the current step.
    pub(crate) budget: Budget,
    storage: &'a SourceStorage,
    /// The files of `program`, then those of `imports`, then the added files and fragments.
    sources: Vec<DexFile<'a>>,
    /// The number of `sources` that belong to `program` or `imports`.
    input_source_count: usize,
    /// The address maps of the lowered code in each fragment, in ascending order of code offset.
    address_maps: HashMap<SourceId, Vec<AddressMap>>,
    /// The classes that Android loads, then the definitions that they shadow, then the added classes.
    pub(crate) entries: Vec<ClassEntry<'a>>,
    added_ids: HashMap<Mutf8<'a>, EntryId>,
    /// The shadowed definitions of each class that has any.
    shadowed_ids: HashMap<Mutf8<'a>, Vec<EntryId>>,
    hierarchy_cache: HierarchyCache<'a>,
    member_indices: MemberIndices,
    /// The classes and methods that the transaction has written, in order.
    pub(crate) code_changes: Vec<CodeChange>,
    /// The native methods that may have been replaced with ones that are not native.
    pub(crate) replaced_natives: Vec<ReplacedMethod>,
    /// The methods that have other linkage flags in a class that replaced theirs.
    pub(crate) relinked_methods: Vec<ReplacedMethod>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(
        program: &'a Program<'a>,
        placement: &'a Placement<'a>,
        imports: &'a [Program<'a>],
        options: &EditOptions,
        storage: &'a SourceStorage,
    ) -> Self {
        let definitions = program.classes().iter().chain(program.shadowed());
        let entries =
            definitions.map(|&(name, location)| ClassEntry::new(name, Some(location), ClassState::Unchanged));
        let mut shadowed_ids: HashMap<_, Vec<_>> = HashMap::default();
        for (index, &(name, _)) in (program.classes().len()..).zip(program.shadowed()) {
            shadowed_ids.entry(name).or_default().push(EntryId(index));
        }
        let sources: Vec<_> =
            std::iter::once(program).chain(imports).flat_map(Program::files).copied().collect();
        let assembles_new_app = placement.is_empty() && imports.is_empty();
        Self {
            program,
            placement,
            imports,
            imports_whole_files: false,
            report: EditReport::default(),
            keep: PoolRetention::All,
            fragments_are_exact: false,
            min_version: if assembles_new_app { options.new_dex_version() } else { Version::V035 },
            keeps_debug_info: true,
            code_is_unchanged: false,
            verification_requests: Vec::new(),
            forced_relinks: Vec::new(),
            patch_metadata: PatchMetadata::default(),
            budget: Budget::new(BudgetKind::Reading, program.files()),
            storage,
            input_source_count: sources.len(),
            sources,
            address_maps: HashMap::default(),
            entries: entries.collect(),
            added_ids: HashMap::default(),
            shadowed_ids,
            hierarchy_cache: HierarchyCache::default(),
            member_indices: MemberIndices::default(),
            code_changes: Vec::new(),
            replaced_natives: Vec::new(),
            relinked_methods: Vec::new(),
        }
    }

    /// Returns the descriptor of `class`, whose source ids are those of this transaction.
    pub fn read_descriptor(&self, class: &Class) -> Result<Mutf8<'a>> {
        self.dex(class.source).descriptor(class.ty)
    }

    /// Returns the descriptor that class `id` had when it entered the transaction.
    pub fn class_name(&self, id: EntryId) -> Mutf8<'a> {
        self.entries[id.0].name
    }

    /// Returns the descriptor of class `id` in the output. It differs from [`class_name`](Self::class_name) only
    /// after [`revise`](Self::revise).
    pub(crate) fn output_class_name(&self, id: EntryId) -> Mutf8<'a> {
        let revised_name = self.entries[id.0].input_location.and_then(|location| {
            let dex = &self.sources[location.dex_index];
            dex.descriptor(dex.class_defs().get(location.class_def_index)?.ty()).ok()
        });
        revised_name.unwrap_or(self.class_name(id))
    }

    /// Returns the input DEX that defines class `id`, or `None` for an added class.
    pub fn get_defining_dex(&self, id: EntryId) -> Option<&'a Dex<'a>> {
        self.entries[id.0].input_location.map(|location| &self.program.dexes()[location.dex_index])
    }

    /// Returns the input location of class `id`, if the transaction has not changed it.
    pub(crate) fn get_unchanged_location(&self, id: EntryId) -> Option<ClassDefLocation> {
        let entry = &self.entries[id.0];
        entry.input_location.filter(|_| matches!(entry.state, ClassState::Unchanged))
    }

    /// Returns true if the edit added or replaced the whole of class `id`.
    pub(crate) fn is_replaced_whole(&self, id: EntryId) -> bool {
        self.entries[id.0].is_replaced_whole
    }

    pub(crate) fn source_maps(&self, id: EntryId) -> SourceMaps<'_> {
        SourceMaps(&self.entries[id.0].source_maps)
    }

    /// Returns the entry of `name`, even if its class was removed.
    fn find_entry(&self, name: Mutf8<'_>) -> Option<EntryId> {
        self.program.find_class_index(name).map(EntryId).or_else(|| self.added_ids.get(&name).copied())
    }

    fn exists(&self, id: EntryId) -> bool {
        !matches!(self.entries[id.0].state, ClassState::Removed)
    }

    /// Returns the definition of `name` that Android would load.
    pub fn find_class(&self, name: Mutf8<'_>) -> Option<EntryId> {
        self.find_entry(name).filter(|&id| self.exists(id))
    }

    /// Returns every class that Android would load.
    pub fn classes(&self) -> impl Iterator<Item = EntryId> + Clone + '_ {
        let loaded_count = self.program.classes().len();
        let first_added = loaded_count + self.program.shadowed().len();
        (0..loaded_count).chain(first_added..self.entries.len()).map(EntryId).filter(|&id| self.exists(id))
    }

    /// Returns the later definitions of `name`, which Android ignores, in load order.
    pub fn get_shadowed_copies(&self, name: Mutf8<'a>) -> &[EntryId] {
        self.shadowed_ids.get(&name).map_or(&[], Vec::as_slice)
    }

    /// Returns the current definition of class `id`.
    pub fn load_class(&self, id: EntryId) -> Result<Cow<'_, Class>> {
        match (&self.entries[id.0].state, self.entries[id.0].input_location) {
            (ClassState::Changed(class), _) => Ok(Cow::Borrowed(class)),
            (ClassState::Unchanged, _) if let Some(class) = self.member_indices.get_input_class(id) => {
                Ok(Cow::Borrowed(class))
            }
            (ClassState::Unchanged, Some(location)) => self.program.class(location).map(Cow::Owned),
            _ => Err(Error::invalid_operation(format_args!("{} was removed", self.class_name(id)))),
        }
    }

    /// Returns the descriptors of the current superclass and interfaces of class `id`.
    pub(crate) fn read_supertypes(&self, id: EntryId) -> Result<Vec<Mutf8<'a>>> {
        match self.get_unchanged_location(id) {
            Some(location) => self.read_input_supertypes(location),
            None => self
                .load_class(id)
                .and_then(|class| self.read_descriptors(class.source, class.superclass, class.interfaces)),
        }
    }

    /// Returns true if class `id` is in the input, and has the same superclass and interfaces there.
    pub(crate) fn has_same_supertypes(&self, id: EntryId) -> bool {
        let location = self.entries[id.0].input_location;
        location.is_some_and(|location| {
            self.read_input_supertypes(location).ok() == self.read_supertypes(id).ok()
        })
    }

    fn read_input_supertypes(&self, location: ClassDefLocation) -> Result<Vec<Mutf8<'a>>> {
        let def = &self.sources[location.dex_index].class_defs()[location.class_def_index];
        self.read_descriptors(SourceId(location.dex_index as u32), def.superclass(), def.interfaces())
    }

    fn read_descriptors(
        &self,
        source: SourceId,
        superclass: Option<TypeIdx>,
        interfaces: Option<TypeListOff>,
    ) -> Result<Vec<Mutf8<'a>>> {
        let dex = self.dex(source);
        superclass.into_iter().chain(dex.type_list(interfaces)?.iter()).map(|ty| dex.descriptor(ty)).collect()
    }

    /// Stores a modified definition of class `id`. `source_map` is the text that caused the modification.
    pub(crate) fn set_class(&mut self, id: EntryId, class: Class, source_map: Option<SourceMap>) {
        let entry = &mut self.entries[id.0];
        entry.state = ClassState::Changed(Box::new(class));
        entry.source_maps.extend(source_map);
        self.code_changes.push(CodeChange::Class(id));
        self.member_indices.invalidate(id);
        self.hierarchy_cache.invalidate(id);
    }

    /// Adds `class`, or replaces the class of the same name. Returns which of the two happened.
    pub fn upsert_class(&mut self, class: Class, source_map: Option<SourceMap>) -> Result<ChangeKind> {
        let name = self.read_descriptor(&class)?;
        let kind = if self.find_class(name).is_some() { ChangeKind::Replaced } else { ChangeKind::Added };
        let id = self.find_entry(name).unwrap_or_else(|| {
            self.entries.push(ClassEntry::new(name, None, ClassState::Removed));
            *self.added_ids.entry(name).or_insert(EntryId(self.entries.len() - 1))
        });
        self.replace(id, class, source_map).map(|()| kind)
    }

    /// Replaces the whole definition `id`. Members that both definitions have keep their hidden-API flags.
    pub fn replace(&mut self, id: EntryId, mut class: Class, source_map: Option<SourceMap>) -> Result<()> {
        if self.exists(id) {
            self.copy_hidden_api_flags(id, &mut class)?;
        }
        self.entries[id.0].is_replaced_whole = true;
        self.entries[id.0].source_maps.clear();
        self.set_class(id, class, source_map);
        Ok(())
    }

    /// Removes class `id` with its shadowed definitions, one of which Android would otherwise load instead.
    pub fn remove(&mut self, id: EntryId) {
        let definitions = [&[id], self.get_shadowed_copies(self.class_name(id))].concat();
        definitions.into_iter().for_each(|definition| self.remove_copy(definition));
    }

    /// Removes one definition of a class, and keeps any others.
    pub fn remove_copy(&mut self, id: EntryId) {
        self.entries[id.0].state = ClassState::Removed;
        self.member_indices.invalidate(id);
        self.hierarchy_cache.invalidate(id);
        self.drop_unused_entries();
    }

    /// Makes relinked files drop the pool entries that only removed code used.
    pub fn drop_unused_entries(&mut self) {
        if self.keep == PoolRetention::All {
            self.keep = PoolRetention::UsedAndOrphans;
        }
    }

    /// Relinks the input file at `file_index`, even if none of its classes changes.
    pub(crate) fn force_relink(&mut self, file_index: usize) {
        self.forced_relinks.push(file_index);
    }

    /// Verifies the classes `ids` at `level`, although a rewrite has left their instructions unchanged.
    pub(crate) fn request_verification(
        &mut self,
        level: VerifyLevel,
        ids: impl IntoIterator<Item = EntryId>,
    ) {
        self.verification_requests.extend(ids.into_iter().map(|id| (level, id)));
    }
}
