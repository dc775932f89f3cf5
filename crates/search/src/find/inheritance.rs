//! Matches references that name a subtype of the class in a selector.
//!
//! The hierarchy is built in two passes, so that no DEX file has to stay in memory: the first reads every class
//! header, and the second copies the few members that a selector can match.

use dexsmith_analysis::hierarchy::{
    ClassId, ClasspathEntry, Hierarchy, LoadOrder, Member, MemberKind, MemberTable, Resolver, Signature,
    is_platform_name,
};
use dexsmith_base::{Budget, LocalBudget};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, DexFile, Pool, Reference};
use foldhash::HashMap;

use super::search::create_budget;
use crate::limits::{MAX_SELECTORS_PER_CLASS, MEMBER_COST};
use crate::{Result, Selector};

/// An app's DEX files, which may have to be inflated again for each pass. They are grouped in entries: an entry
/// is one DEX file, or a container of several.
pub trait DexStream {
    /// Calls `visit` for each DEX file of the entries for which `is_needed(entry_index)` is true, in load order.
    fn for_each_dex(
        &self,
        is_needed: &(dyn Fn(usize) -> bool + Sync),
        visit: &mut DexVisitor<'_>,
    ) -> Result<()>;
}

/// The callback of [`DexStream::for_each_dex`]. It receives the index of the entry, the index of the DEX file
/// within the entry, and the file.
pub type DexVisitor<'a> = dyn FnMut(usize, usize, &DexFile<'_>) -> Result<()> + Send + 'a;

impl DexStream for &[DexFile<'_>] {
    fn for_each_dex(
        &self,
        is_needed: &(dyn Fn(usize) -> bool + Sync),
        visit: &mut DexVisitor<'_>,
    ) -> Result<()> {
        let mut files = self.iter().enumerate().filter(|&(entry_index, _)| is_needed(entry_index));
        files.try_for_each(|(entry_index, dex)| visit(entry_index, 0, dex))
    }
}

/// The class hierarchy of a search, and the selectors whose members it contains.
#[derive(Debug)]
pub(super) struct InheritanceIndex<'h> {
    hierarchy: Hierarchy<'h>,
    selectors: Vec<Selector>,
}

/// A class that may inherit members which a selector of an [`InheritanceIndex`] selects.
#[derive(Debug, Clone, Copy)]
pub(super) struct InheritingClass {
    pub class: ClassId,
    selector_index: u32,
}

/// Builds an [`InheritanceIndex`].
pub(super) struct InheritanceIndexBuilder<'b, 'h> {
    stream: &'b dyn DexStream,
    pub hierarchy: Hierarchy<'h>,
    /// The index of the entry that contains each DEX file, by the file's index in load order.
    entry_indices: Vec<usize>,
    selectors: Vec<Selector>,
    /// For each class that a resolution may visit, the indices of the selectors whose members it must have.
    selectors_by_class: HashMap<ClassId, Vec<u32>>,
}

impl<'b, 'h> InheritanceIndexBuilder<'b, 'h> {
    /// Runs the first pass, which reads the class headers.
    pub fn read_headers(stream: &'b dyn DexStream, classpath: &[ClasspathEntry<'h>]) -> Result<Self> {
        let (mut hierarchy, mut entry_indices) = (Hierarchy::empty(LoadOrder::AppFirst), Vec::new());
        stream.for_each_dex(&|_| true, &mut |entry_index, _, dex| {
            entry_indices.push(entry_index);
            hierarchy.add_dex_headers(dex)
        })?;
        hierarchy.add_classpath(classpath);
        Ok(Self {
            stream,
            hierarchy,
            entry_indices,
            selectors: Vec::new(),
            selectors_by_class: HashMap::default(),
        })
    }

    /// Returns the subtypes of every class that `selector` names or whose members it selects.
    pub fn find_subtypes(&self, selector: &Selector) -> Vec<ClassId> {
        let hierarchy = &self.hierarchy;
        let subtypes = match selector.exact_classes() {
            Some(descriptors) => hierarchy
                .subtypes(descriptors.into_iter().filter_map(|descriptor| hierarchy.find_class(descriptor))),
            None => hierarchy.subtypes(
                hierarchy.classes().filter(|&class| selector.matches_owner(hierarchy.descriptor(class))),
            ),
        };
        subtypes.collect()
    }

    /// Returns the classes that may inherit a member that `selector` selects, except those that it matches
    /// directly. Schedules the members that resolution in those classes needs for the second pass.
    pub fn add_selector(&mut self, selector: &Selector) -> Vec<InheritingClass> {
        let mut subtypes = self.find_subtypes(selector);
        let (hierarchy, selector_index) = (&self.hierarchy, self.selectors.len() as u32);
        subtypes.retain(|&class| !selector.matches_owner(hierarchy.descriptor(class)));
        for class in hierarchy.supertypes(subtypes.iter().copied()).chain(subtypes.iter().copied()) {
            let selector_indices = self.selectors_by_class.entry(class).or_default();
            if selector_indices.last() != Some(&selector_index) {
                selector_indices.push(selector_index);
            }
        }
        // `a.B.c` also parses as a class name. Drop parses that name no existing class, or all members of all
        // supertypes would be loaded.
        self.selectors
            .push(selector.without_missing_classes(|descriptor| hierarchy.find_class(descriptor).is_some()));
        subtypes.into_iter().map(|class| InheritingClass { class, selector_index }).collect()
    }

    /// Runs the second pass, which reads the scheduled members, and returns the index. The selectors
    /// come from `query_count` queries.
    pub fn read_members(self, query_count: usize) -> Result<InheritanceIndex<'h>> {
        let Self { stream, mut hierarchy, entry_indices, selectors, selectors_by_class } = self;
        let mut classes_by_dex = vec![Vec::new(); entry_indices.len()];
        for (class, selector_indices) in selectors_by_class {
            if let Some(location) = hierarchy.location(class) {
                classes_by_dex[location.dex_index].push((location.class_def_index, class, selector_indices));
            }
        }
        // Of several malformed classes, the error names the first.
        classes_by_dex.iter_mut().for_each(|classes| classes.sort_unstable_by_key(|&(index, ..)| index));
        let classes_in_entry = |entry_index| {
            let start = entry_indices.partition_point(|&index| index < entry_index);
            &classes_by_dex[start..entry_indices.partition_point(|&index| index <= entry_index)]
        };
        let is_needed = |entry_index| classes_in_entry(entry_index).iter().any(|classes| !classes.is_empty());
        stream.for_each_dex(&is_needed, &mut |entry_index, index_in_entry, dex| {
            let budget = create_budget(dex, query_count);
            let mut budget = budget.local();
            for (class_def_index, class, selector_indices) in &classes_in_entry(entry_index)[index_in_entry] {
                let selectors = selector_indices.iter().map(|&index| &selectors[index as usize]);
                let members =
                    read_selected_members(dex, &dex.class_defs()[*class_def_index], selectors, &mut budget)?;
                hierarchy.set_members(*class, members);
            }
            Ok(())
        })?;
        Ok(InheritanceIndex { hierarchy, selectors })
    }
}

/// Copies at least the members of `def` whose name and type one of `selectors` matches.
fn read_selected_members<'s>(
    dex: &DexFile<'_>,
    def: &ClassDef,
    selectors: impl ExactSizeIterator<Item = &'s Selector> + Clone,
    budget: &mut LocalBudget<'_>,
) -> Result<MemberTable> {
    let mut members = Vec::new();
    // The scan of the code reports malformed class data.
    for member in dex.class_data(def).into_iter().flatten().flatten() {
        budget.charge(MEMBER_COST)?;
        let pool = if member.list.has_methods() { Pool::Method } else { Pool::Field };
        let reference = Reference { pool, index: member.index };
        for selector in selectors.clone() {
            if selectors.len() > MAX_SELECTORS_PER_CLASS
                || selector.matches_member_in(None, dex, reference, budget)?
            {
                let signature = Signature::from_reference(dex, reference)?.to_buf()?;
                budget.charge(signature.byte_length())?;
                members.push((signature, member.index, member.access));
                break;
            }
        }
    }
    Ok(members.into_iter().collect())
}

/// Tests whether the references of one DEX file resolve to selected members.
pub(super) struct InheritedMemberMatcher<'m> {
    hierarchy: &'m Hierarchy<'m>,
    selectors: &'m [Selector],
    dex: &'m DexFile<'m>,
    resolver: Resolver<'m>,
    budget: LocalBudget<'m>,
}

impl<'m> InheritedMemberMatcher<'m> {
    pub fn new(index: &'m InheritanceIndex<'m>, dex: &'m DexFile<'m>, budget: &'m Budget) -> Self {
        let InheritanceIndex { hierarchy, selectors } = index;
        Self {
            hierarchy,
            selectors,
            dex,
            resolver: hierarchy.create_resolver(budget),
            budget: budget.local(),
        }
    }

    /// Returns true if `member`, a reference that names the class of `owner`, resolves to a member that the selector
    /// of `owner` selects in a supertype.
    pub fn matches(&mut self, owner: InheritingClass, member: Reference) -> Result<bool> {
        let (hierarchy, dex) = (self.hierarchy, self.dex);
        let (class, selector) = (owner.class, &self.selectors[owner.selector_index as usize]);
        if !selector.matches_member_in(None, dex, member, &mut self.budget)? {
            return Ok(false);
        }
        let signature = Signature::from_reference(dex, member)?.to_buf()?;
        let has_member_name = selector.has_literal_member_name(signature.name());
        let signature = Signature::Owned(&signature);
        if self.matches_platform_member(selector, class, member, signature)? {
            return Ok(true);
        }
        let targets = self.resolver.find_declaring_classes(class, signature)?;
        let has_known_target = targets.iter().any(|&target| hierarchy.has_known_members(target));
        for &target in &targets {
            // An external class has unknown members. Accept it if the selector names the member literally, if
            // it is the only possible target, or if it is a superclass and no other target has known members.
            let is_plausible = has_member_name
                || hierarchy.has_known_members(target)
                || targets.len() == 1
                || (!has_known_target && hierarchy.is_subclass(class, target));
            if is_plausible && self.is_selected_in(selector, target, member)? {
                return Ok(true);
            }
        }
        if !has_member_name {
            return Ok(false);
        }
        // Like the reference, the selector may name a class that only inherits the member.
        for supertype in hierarchy.supertypes([class]).collect_charged(&mut self.budget)? {
            if self.is_selected_in(selector, supertype, member)? {
                let selected_targets = self.resolver.find_declaring_classes(supertype, signature)?;
                let has_same_target = match selected_targets[..] {
                    [] => targets.is_empty() || (!has_known_target && self.extends_platform_stub(supertype)),
                    _ => selected_targets.iter().any(|target| targets.binary_search(target).is_ok()),
                };
                if has_same_target {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Returns true if `signature` in `class` resolves to a member of the platform, and `selector` selects that
    /// member or one that it overrides. The API omits most overrides, and they vary between releases, so they are
    /// not distinguished.
    fn matches_platform_member(
        &mut self,
        selector: &Selector,
        class: ClassId,
        member: Reference,
        signature: Signature<'_>,
    ) -> Result<bool> {
        let hierarchy = self.hierarchy;
        let target = self.resolver.resolve(class, signature)?.candidate();
        if target.is_some_and(|target| !hierarchy.is_api_class(target.class)) {
            return Ok(false);
        }
        let is_virtual = |method: Member| {
            signature.kind() == MemberKind::Method
                && !method
                    .access
                    .intersects(AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::CONSTRUCTOR)
        };
        for supertype in hierarchy.supertypes([class]).collect_charged(&mut self.budget)? {
            if hierarchy.is_api_class(supertype) && self.is_selected_in(selector, supertype, member)? {
                let is_match = match (target, self.resolver.resolve(supertype, signature)?.candidate()) {
                    // Every class has the methods of `Object`, so a wildcard on another class does not select them.
                    (_, Some(selected))
                        if selected.class == ClassId::OBJECT && supertype != ClassId::OBJECT =>
                    {
                        selector.has_literal_member_name(signature.name()?)
                    }
                    (Some(target), Some(selected)) => {
                        target == selected || (is_virtual(target) && is_virtual(selected))
                    }
                    // The member is hidden, or newer than the database.
                    (None, None) => {
                        !hierarchy.has_known_members(supertype)
                            && hierarchy.has_known_api(class)
                            && selector.has_literal_member_name(signature.name()?)
                    }
                    _ => false,
                };
                if is_match {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn is_selected_in(&mut self, selector: &Selector, class: ClassId, member: Reference) -> Result<bool> {
        let descriptor = self.hierarchy.descriptor(class);
        self.budget.charge(descriptor.as_bytes().len())?;
        selector.matches_member_in(Some(descriptor), self.dex, member, &mut self.budget)
    }

    /// Returns true if the superclass chain of `class` contains the app's copy of a platform class, which may
    /// omit members that the class has on a device.
    fn extends_platform_stub(&self, class: ClassId) -> bool {
        let hierarchy = self.hierarchy;
        hierarchy.superclass_chain(class).any(|superclass| {
            hierarchy.location(superclass).is_some() && is_platform_name(hierarchy.descriptor(superclass))
        })
    }
}
