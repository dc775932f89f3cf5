//! Detects the changes of declarations that can break code which is reached by reflection.

use dexsmith_analysis::ClassDefLocation;
use dexsmith_analysis::hierarchy::{Signature, SignatureBuf};
use dexsmith_base::{Mutf8, Result};
use dexsmith_dex::{AccessFlags, Class, Method};
use foldhash::HashSet;
use rayon::prelude::*;

use super::{ClassState, EntryId, Transaction};

impl Transaction<'_> {
    /// Returns true if a class that a manifest or an XML resource names may have stopped working: a class was removed,
    /// changed its supertypes, or became abstract or non-public, or it lost a public constructor or click handler.
    /// A rewrite that keeps the code, such as a rename, is responsible for its own effects.
    pub fn may_break_reflection(&self) -> bool {
        let edited =
            self.entries.iter().zip(0..).filter(|(entry, _)| !matches!(entry.state, ClassState::Unchanged));
        let is_weakened =
            |(entry, index): (&super::ClassEntry<'_>, usize)| match (&entry.state, entry.input_location) {
                (ClassState::Changed(class), Some(location)) => {
                    self.is_weakened(EntryId(index), location, class).unwrap_or(true)
                }
                (_, location) => location.is_some(),
            };
        !self.code_is_unchanged && Vec::from_iter(edited).into_par_iter().with_min_len(64).any(is_weakened)
    }

    /// Compares `new`, the definition of class `id`, with the input's definition at `location`.
    fn is_weakened(&self, id: EntryId, location: ClassDefLocation, new: &Class) -> Result<bool> {
        let old = self.program.class(location)?;
        if (old.access - new.access).contains(AccessFlags::PUBLIC)
            || (new.access - old.access).intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE)
            || !self.has_same_supertypes(id)
        {
            return Ok(true);
        }
        let get_declaration = |method: &Method| (method.source, method.id, method.access);
        if old.methods.iter().map(get_declaration).eq(new.methods.iter().map(get_declaration)) {
            return Ok(false);
        }
        Ok(!self.collect_entry_points(&old)?.is_subset(&self.collect_entry_points(new)?))
    }

    /// Returns the public constructors of `class`, and its public methods with the prototype of a click handler.
    fn collect_entry_points(&self, class: &Class) -> Result<HashSet<SignatureBuf>> {
        let mut signatures = HashSet::default();
        for method in class.methods.iter().filter(|method| method.access.contains(AccessFlags::PUBLIC)) {
            let dex = self.dex(method.source);
            let (signature, id) = (Signature::from_reference(dex, method.id)?, dex.method_id(method.id)?);
            let mut parameters = dex.proto(id.proto)?.parameters.iter().map(|ty| dex.descriptor(ty).ok());
            let takes_view = parameters.next() == Some(Some(Mutf8::new(b"Landroid/view/View;")))
                && parameters.next().is_none();
            if takes_view || signature.name()? == "<init>" {
                signatures.insert(signature.to_buf()?);
            }
        }
        Ok(signatures)
    }
}
