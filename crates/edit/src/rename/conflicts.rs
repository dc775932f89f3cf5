//! Finds the renames that would change how the program links.

use std::iter;

use dexsmith_analysis::hierarchy::ClassId;
use dexsmith_base::{Budget, LocalBudget, Result};
use foldhash::HashMap;

use super::access::Widening;
use super::linkage::{Linkage, Overrides};
use super::packages::Packages;
use super::symbols::{Declaration, InheritedReference, MemberId, NameId, SymbolTable, TypeId};

/// A duplicate member, a new override, or a reference that resolves differently.
pub(super) struct Conflict {
    /// The members whose names or flags may be the cause.
    pub members: Vec<MemberId>,
    /// The classes whose packages may be the cause, other than those that declare `members`.
    pub classes: Vec<TypeId>,
}

impl From<[MemberId; 2]> for Conflict {
    fn from(members: [MemberId; 2]) -> Self {
        Self { members: members.into(), classes: Vec::new() }
    }
}

/// Compares the linkage of the renamed program with that of the input.
#[derive(Clone, Copy)]
pub(super) struct ConflictFinder<'f> {
    pub symbols: &'f SymbolTable<'f>,
    pub overrides: &'f Overrides,
    pub packages: &'f Packages,
    pub widening: &'f Widening,
    pub budget: &'f Budget,
}

impl ConflictFinder<'_> {
    /// Returns the conflicts if each member had its name in `names`. Checks only names flagged in `dirty_names`.
    pub fn find_conflicts(self, names: &[NameId], dirty_names: &[bool]) -> Result<Vec<Conflict>> {
        let symbols = self.symbols;
        self.budget
            .charge(8 * (symbols.members.len() + symbols.inherited_references.len() + symbols.types.len()))?;
        let is_dirty = |member: MemberId| dirty_names[names[member]];
        let members = (0..symbols.members.len()).filter(|&member| is_dirty(member));
        let members =
            members.map(|member| (member, names[member], self.widening.get_new_access(symbols, member)));
        let linkage = Linkage::new(symbols, &self.packages.after, members);
        let references = symbols.inherited_references.iter().filter(|reference| is_dirty(reference.member));
        let (new_overrides, changed_references) = rayon::join(
            || self.find_new_overrides(&linkage),
            || self.find_changed_references(&linkage, names, references),
        );
        let duplicates = linkage.find_duplicates().chain(self.find_duplicate_elements(names));
        let new_duplicates = duplicates.filter(|&[first, second]| !self.had_same_name(first, second));
        Ok(new_duplicates.map(Conflict::from).chain(new_overrides?).chain(changed_references?).collect())
    }

    /// Returns pairs of elements of one annotation class that have the same name. An annotation identifies an
    /// element by its name alone.
    fn find_duplicate_elements(self, names: &[NameId]) -> impl Iterator<Item = [MemberId; 2]> {
        let mut elements = HashMap::default();
        self.symbols.annotation_elements().filter_map(move |element| {
            let key = (self.symbols.members[element].key.class, names[element]);
            Some([elements.insert(key, element)?, element])
        })
    }

    fn find_new_overrides(self, linkage: &Linkage<'_>) -> Result<Vec<Conflict>> {
        let mut pairs = Vec::new();
        linkage.visit_overrides(self.budget, |overridden, overriding, kind| {
            if self.overrides.is_new(self.symbols, overridden, overriding, kind) {
                pairs.push([overridden, overriding]);
            }
        })?;
        pairs.sort_unstable();
        pairs.dedup();
        Ok(pairs.into_iter().map(Conflict::from).collect())
    }

    fn find_changed_references<'r>(
        self,
        linkage: &Linkage<'_>,
        names: &[NameId],
        references: impl Iterator<Item = &'r InheritedReference>,
    ) -> Result<Vec<Conflict>> {
        let (mut resolver, mut budget) =
            (self.symbols.hierarchy.create_resolver(self.budget), self.budget.local());
        let mut conflicts = Vec::new();
        for &InheritedReference { class, member, is_certain } in references {
            let symbol = &self.symbols.members[member];
            let expected = (symbol.declaration != Declaration::Assumed).then_some(member);
            let resolution = linkage.resolve(&mut resolver, class, names[member], symbol.key.ty)?;
            // A method that becomes inherited takes precedence over any that an unknown interface declares.
            let becomes_certain = resolution.found().is_some() && !is_certain;
            match resolution.candidate() {
                actual if actual == expected && !becomes_certain => {}
                Some(actual) if !self.had_same_name(member, actual) => {
                    conflicts.push([member, actual].into())
                }
                _ => conflicts.push(self.collect_indirect_causes(class, member, names, &mut budget)?),
            }
        }
        Ok(conflicts)
    }

    /// Returns the conflict for a reference to `member` in `class` that no single renamed member captures. The
    /// cause is then an inaccessible method that starts or stops hiding another, or a class that changes package.
    fn collect_indirect_causes(
        self,
        class: ClassId,
        member: MemberId,
        names: &[NameId],
        budget: &mut LocalBudget<'_>,
    ) -> Result<Conflict> {
        let (symbols, key) = (self.symbols, self.symbols.members[member].key);
        let supertypes = symbols.hierarchy.supertypes([class]).collect_charged(budget)?;
        let superclasses =
            iter::once(class).chain(supertypes).filter(|&class| !symbols.hierarchy.is_interface(class));
        let classes = Vec::from_iter(superclasses.filter_map(|class| symbols.get_class_type(class)));
        let mut members = vec![member];
        for &ty in &classes {
            budget.charge(8 * symbols.types[ty].members.len())?;
            members.extend(symbols.types[ty].members.iter().filter(|&&other| {
                symbols.members[other].key.ty == key.ty
                    && (self.had_same_name(member, other) || names[member] == names[other])
            }));
        }
        Ok(Conflict { members, classes })
    }

    fn had_same_name(self, first: MemberId, second: MemberId) -> bool {
        self.symbols.members[first].key.name == self.symbols.members[second].key.name
    }
}
