//! Applies selectors to the current classes of a transaction.

use dexsmith_base::{Error, ItemRef};
use dexsmith_search::{ItemKind, Selector, find_members_named, list_members};

use crate::{EntryId, Transaction};

impl Transaction<'_> {
    /// Returns the classes that `selector` names, or whose members it may name. A wildcard never matches a class
    /// that the edit added or replaced.
    pub(crate) fn find_candidate_classes(&self, selector: &Selector) -> Vec<EntryId> {
        match selector.exact_classes() {
            Some(names) => names.into_iter().filter_map(|name| self.find_class(name)).collect(),
            None => self
                .classes()
                .filter(|&id| !self.is_replaced_whole(id) && selector.matches_owner(self.class_name(id)))
                .collect(),
        }
    }

    /// Returns true if class `id` exists, and a wildcard may match it.
    pub(crate) fn is_patchable(&self, id: EntryId) -> bool {
        self.exists(id) && !self.is_replaced_whole(id)
    }

    /// Returns the error for a `selector` that matches no item of `kind`, with the nearest names as suggestions.
    pub(crate) fn create_not_found_error(&self, selector: &Selector, kind: ItemKind) -> Error {
        let class_members = |entry_index| {
            let class = self.load_class(EntryId(entry_index));
            class.map_or(Vec::new(), |class| list_members(&self.sources, &class, kind))
        };
        let members_named = |name: &str| {
            // The input still contains the members that an earlier block removed, so it only supplies the classes.
            let input_members = find_members_named(self.program, name, kind);
            let mut ids =
                Vec::from_iter(input_members.iter().filter_map(|member| self.find_class(member.class())));
            ids.dedup();
            let has_name =
                |item: &ItemRef| item.member().is_some_and(|member| member.name.as_mutf8() == name);
            ids.into_iter().flat_map(|id| class_members(id.0)).filter(has_name).collect()
        };
        let classes = self.classes().map(|id| (id.0, self.class_name(id)));
        selector.create_not_found_error_with(kind, classes, class_members, members_named)
    }
}
