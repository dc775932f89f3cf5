//! Keeps a [`Hierarchy`] in step with the classes of a transaction.

use std::sync::Arc;

use dexsmith_analysis::hierarchy::{ClassHeader, Hierarchy, Signature};
use dexsmith_base::Result;
use dexsmith_dex::{AccessFlags, Reference, SourceId};
use foldhash::HashMap;

use super::{ClassState, EntryId, Transaction};
use crate::limits::MAX_HIERARCHY_MEMBER_UPDATES;

/// A hierarchy that is built on first use, and then updated only for the classes that have changed.
#[derive(Default)]
pub(super) struct HierarchyCache<'a> {
    hierarchy: Option<Arc<Hierarchy<'a>>>,
    /// The entries that changed after `hierarchy` was last updated. May contain duplicates.
    stale_entries: Vec<EntryId>,
    /// The changes to single members since then, in order.
    member_changes: HashMap<EntryId, Vec<MemberChange>>,
}

/// The declaration of a member that was added, modified or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct MemberChange {
    pub source: SourceId,
    pub member: Reference,
    /// The member's flags, or `None` if it was removed.
    pub access: Option<AccessFlags>,
}

impl HierarchyCache<'_> {
    /// Records that entry `id` has changed.
    pub fn invalidate(&mut self, id: EntryId) {
        if self.hierarchy.is_some() {
            self.stale_entries.push(id);
        }
    }

    /// Records that some members of entry `id` have changed.
    pub fn record_member_changes(&mut self, id: EntryId, changes: impl IntoIterator<Item = MemberChange>) {
        if self.hierarchy.is_some() {
            changes.into_iter().for_each(|change| self.member_changes.entry(id).or_default().push(change));
        }
    }
}

impl<'a> Transaction<'a> {
    /// Returns a snapshot of the hierarchy of the current classes. If the previous snapshot has been dropped, this
    /// takes time proportional to the size of the changes since then.
    pub(crate) fn snapshot_hierarchy(&mut self) -> Result<Arc<Hierarchy<'a>>> {
        let HierarchyCache { hierarchy, mut stale_entries, mut member_changes } =
            std::mem::take(&mut self.hierarchy_cache);
        let mut hierarchy = hierarchy.and_then(Arc::into_inner).unwrap_or_else(|| {
            let is_changed = |id: &EntryId| !matches!(self.entries[id.0].state, ClassState::Unchanged);
            stale_entries = (0..self.entries.len()).map(EntryId).filter(is_changed).collect();
            member_changes.clear();
            Hierarchy::for_app(self.program.files(), self.program.classpath())
        });
        for (id, changes) in member_changes {
            if !self.update_members(&mut hierarchy, id, &changes)? {
                stale_entries.push(id);
            }
        }
        stale_entries.sort_unstable();
        stale_entries.dedup();
        stale_entries.into_iter().try_for_each(|id| self.update_definition(&mut hierarchy, id))?;
        Ok(self.hierarchy_cache.hierarchy.insert(Arc::new(hierarchy)).clone())
    }

    /// Applies `changes` to the class of entry `id` in `hierarchy`. Returns false if it must be redefined instead.
    fn update_members(
        &self,
        hierarchy: &mut Hierarchy<'_>,
        id: EntryId,
        changes: &[MemberChange],
    ) -> Result<bool> {
        // An update may shift the class's whole member table.
        let class = hierarchy.find_class(self.class_name(id));
        let Some(class) = class.filter(|_| changes.len() <= MAX_HIERARCHY_MEMBER_UPDATES) else {
            return Ok(false);
        };
        for &MemberChange { source, member, access } in changes {
            let signature = Signature::from_reference(self.dex(source), member).and_then(Signature::to_buf);
            self.charge(signature.as_ref().map_or(0, |signature| signature.byte_length()))?;
            if !signature.is_ok_and(|signature| hierarchy.update_member(class, signature, access)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives `hierarchy` the definition that Android would load under the name of entry `id`.
    fn update_definition(&self, hierarchy: &mut Hierarchy<'_>, id: EntryId) -> Result<()> {
        let descriptor = self.class_name(id);
        let Some(id) = self.find_class(descriptor) else {
            if let Some(class) = hierarchy.find_class(descriptor) {
                hierarchy.remove_class(class);
            }
            return Ok(());
        };
        let (class, mut interfaces) = (self.load_class(id)?, self.read_supertypes(id)?);
        self.charge(interfaces.iter().map(|supertype| supertype.as_bytes().len()).sum())?;
        let superclass = class.superclass.map(|_| interfaces.remove(0));
        let fields = class.fields.iter().map(|field| (field.source, Reference::from(field.id), field.access));
        let methods = class.methods.iter().map(|method| (method.source, method.id.into(), method.access));
        let members = fields.zip(0..).chain(methods.zip(0..)).map(|((source, entry, access), index)| {
            let signature = Signature::from_reference(self.dex(source), entry)?.to_buf()?;
            self.charge(signature.byte_length()).map(|()| (signature, index, access))
        });
        let header = ClassHeader { descriptor, access: class.access, superclass, interfaces };
        hierarchy.redefine_class(&header, members.collect::<Result<_>>()?);
        Ok(())
    }
}
