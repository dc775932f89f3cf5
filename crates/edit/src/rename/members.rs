//! Decides the new name of each member, so that every reference and override links as it did in the input.

use dexsmith_base::{Budget, LocalBudget, Result};
use dexsmith_dex::{Mutf8, names};

use super::classes::ClassRenames;
use super::conflicts::{Conflict, ConflictFinder};
use super::matching::Proposal;
use super::reflection::ReflectedNames;
use super::symbols::{MemberId, NameId, SymbolTable, TypeId};
use super::{SkipReason, SkippedRename};

/// The decision for one override group.
#[derive(Debug, Clone, Copy, Default)]
struct RenameDecision {
    requested_name: Option<u32>,
    /// Whether the mapping requests a different name for any member of the group.
    is_requested: bool,
    skip_reason: Option<SkipReason>,
}

#[derive(Clone)]
pub(super) struct MemberRenames {
    /// The representative of each member's override group.
    representatives: Vec<MemberId>,
    /// The decision for each group, at the index of its representative.
    decisions: Vec<RenameDecision>,
    /// For each member, whether its own mapping entry requests a different name.
    is_requested: Vec<bool>,
}

impl MemberRenames {
    /// Gives each override group the name that the `proposals` for its members agree on, unless
    /// `find_skip_reason` returns a reason for one of them.
    pub fn from_proposals<'a>(
        proposals: Vec<Proposal<'a>>,
        representatives: Vec<MemberId>,
        symbols: &mut SymbolTable<'a>,
        classes: &ClassRenames<'_>,
        find_skip_reason: impl Fn(&SymbolTable<'_>, MemberId) -> Option<SkipReason>,
        budget: &Budget,
    ) -> Result<Self> {
        let mut decisions = vec![RenameDecision::default(); symbols.members.len()];
        let (mut is_requested, mut budget) = (vec![false; symbols.members.len()], budget.local());
        // Whether each name is valid, for the names that have been checked.
        let mut is_valid_name = Vec::new();
        for Proposal { member, name, mut skip_reason, may_be_inlined } in proposals {
            let old_name = symbols.members[member].key.name;
            let name = name.map(|name| symbols.names.insert_full(name).0);
            is_valid_name.resize(symbols.names.len(), None);
            if name == Some(old_name) {
                skip_reason = None;
            } else if let Some(name) = name
                && !*is_valid_name[name].get_or_insert_with(|| is_valid_member_name(symbols.names[name]))
            {
                skip_reason = Some(SkipReason::Invalid);
            } else if may_be_inlined
                && symbols.is_virtual_method(member)
                && has_unknown_supertype(symbols, classes, symbols.members[member].key.class, &mut budget)?
            {
                // R8 may list a lambda's `onClick` only under the name of the body that it inlined there.
                skip_reason = skip_reason.or(Some(SkipReason::Library));
            }
            let (name, old_name) = (name.map(|name| name as u32), old_name as u32);
            let decision = &mut decisions[representatives[member]];
            let is_ambiguous = decision.requested_name.is_some() && decision.requested_name != name;
            is_requested[member] = name != Some(old_name);
            *decision = RenameDecision {
                requested_name: decision
                    .requested_name
                    .filter(|&name| name != old_name)
                    .or(name)
                    .or(decision.requested_name),
                is_requested: decision.is_requested || is_requested[member],
                skip_reason: decision
                    .skip_reason
                    .or(skip_reason)
                    .or(is_ambiguous.then_some(SkipReason::Ambiguous)),
            };
        }
        for (member, symbol) in symbols.members.iter().enumerate() {
            let (decision, class) = (&mut decisions[representatives[member]], symbol.key.class);
            if !decision.is_requested {
                continue;
            }
            if is_library_class(symbols, classes, class) || classes.is_shadowed(class, symbols) {
                decision.skip_reason = Some(SkipReason::Library);
            } else if decision.skip_reason.is_none() {
                decision.skip_reason = find_skip_reason(symbols, member);
            }
        }
        Ok(Self { representatives, decisions, is_requested })
    }

    /// Returns the new name of `member`, if it is renamed.
    pub fn get_new_name(&self, member: MemberId) -> Option<NameId> {
        let decision = self.decisions[self.representatives[member]];
        let name =
            decision.requested_name.filter(|_| decision.is_requested && decision.skip_reason.is_none())?;
        Some(name as NameId)
    }

    pub fn is_any_renamed(&self) -> bool {
        (0..self.representatives.len()).any(|member| self.get_new_name(member).is_some())
    }

    /// Skips every rename that is part of a conflict. A restored name can cause another conflict, so this repeats
    /// until nothing changes. Returns the remaining conflicts, which only package changes can cause.
    pub fn skip_conflicting_renames(
        &mut self,
        finder: ConflictFinder<'_>,
        reflection: &ReflectedNames,
    ) -> Result<Vec<Conflict>> {
        let symbols = finder.symbols;
        if !finder.packages.is_partition_changed() && !self.is_any_renamed() {
            return Ok(Vec::new());
        }
        let mut dirty_names = vec![true; symbols.names.len()];
        loop {
            let members = symbols.members.iter().enumerate();
            let names = Vec::from_iter(
                members.map(|(member, symbol)| self.get_new_name(member).unwrap_or(symbol.key.name)),
            );
            let conflicts = finder.find_conflicts(&names, &dirty_names)?;
            dirty_names.fill(false);
            let mut has_skipped_rename = false;
            let colliding_members = conflicts.iter().flat_map(|conflict| &conflict.members);
            let reflected_members = reflection.find_conflicting_members(symbols, &names, finder.budget)?;
            for (&member, reason) in (colliding_members.map(|member| (member, SkipReason::Collision)))
                .chain(reflected_members.iter().map(|member| (member, SkipReason::Reflection)))
            {
                dirty_names[names[member]] = true;
                dirty_names[symbols.members[member].key.name] = true;
                if self.get_new_name(member).is_some() {
                    self.decisions[self.representatives[member]].skip_reason = Some(reason);
                    has_skipped_rename = true;
                }
            }
            if !has_skipped_rename {
                return Ok(conflicts);
            }
        }
    }

    /// Returns the app's members that are not renamed although the mapping requests it.
    pub fn list_skipped_renames(&self, symbols: &SymbolTable<'_>) -> impl Iterator<Item = SkippedRename> {
        symbols.members.iter().enumerate().filter_map(|(member, symbol)| {
            let decision = self.decisions[self.representatives[member]];
            let reason =
                decision.skip_reason.filter(|_| decision.is_requested && symbol.is_declared_in_app())?;
            // A library method such as `toString` has many overrides that the mapping does not mention.
            if reason == SkipReason::Library && !self.is_requested[member] {
                return None;
            }
            let requested_name = decision.requested_name.filter(|_| reason != SkipReason::Ambiguous);
            let requested_name =
                requested_name.map(|name| Mutf8::new(symbols.names[name as NameId]).to_string());
            Some(SkippedRename { item: symbols.format_member(member), requested_name, reason })
        })
    }
}

fn is_valid_member_name(name: &[u8]) -> bool {
    names::is_simple_name(name) && !names::has_space(Mutf8::new(name))
}

/// Returns true if `ty` is neither defined in the app nor listed in the mapping.
fn is_library_class(symbols: &SymbolTable<'_>, classes: &ClassRenames<'_>, ty: TypeId) -> bool {
    !symbols.is_app_class(ty) && classes.get_mapped_classes(ty).is_empty()
}

/// Returns true if a supertype of `ty` is a library class whose methods are unknown.
fn has_unknown_supertype(
    symbols: &SymbolTable<'_>,
    classes: &ClassRenames<'_>,
    ty: TypeId,
    budget: &mut LocalBudget<'_>,
) -> Result<bool> {
    let supertypes = symbols.hierarchy.supertypes(symbols.types[ty].class).collect_charged(budget)?;
    let supertypes = supertypes.into_iter().filter(|&class| symbols.hierarchy.access(class).is_none());
    Ok(supertypes
        .filter_map(|class| symbols.get_class_type(class))
        .any(|ty| is_library_class(symbols, classes, ty)))
}
