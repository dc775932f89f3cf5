//! Decides whether an edit can have broken classes that it did not change.

use dexsmith_analysis::Hierarchy;
use dexsmith_analysis::hierarchy::{Signature, SignatureBuf};
use dexsmith_base::{Mutf8, Result};
use dexsmith_dex::{AccessFlags, Class, DexFile, Reference, SourceId};
use dexsmith_verify::VerifyLevel;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::limits::MAX_IMPACT_CANDIDATES;
use crate::transaction::ClassState;
use crate::{EntryId, Transaction};

/// The flags of a member that have no effect on the code that references it.
const CALLER_NEUTRAL_FLAGS: AccessFlags = AccessFlags::NATIVE
    .union(AccessFlags::SYNCHRONIZED)
    .union(AccessFlags::DECLARED_SYNCHRONIZED)
    .union(AccessFlags::SYNTHETIC);

/// The effect of one changed class on the others.
#[derive(Default)]
struct ClassImpact {
    level: Option<VerifyLevel>,
    added_members: Vec<SignatureBuf>,
}

/// Returns the level at which the classes other than `changed` must be verified, or `None` if the changes cannot
/// affect them. `hierarchy` describes the output.
pub(super) fn compute_impact(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    changed: &[EntryId],
) -> Result<Option<VerifyLevel>> {
    if transaction.classes().count() == changed.len() {
        return Ok(None);
    }
    let impacts: Vec<_> = changed.par_iter().map(|&id| compute_class_impact(transaction, id)).collect();
    if impacts.iter().any(|impact| impact.level == Some(VerifyLevel::Full)) {
        return Ok(Some(VerifyLevel::Full));
    }
    let added_members: HashSet<_> = impacts.iter().flat_map(|impact| &impact.added_members).collect();
    if !added_members.is_empty() {
        let extended = changed.iter().zip(&impacts).filter(|(_, impact)| !impact.added_members.is_empty());
        let mut classes =
            Vec::from_iter(extended.filter_map(|(&id, _)| hierarchy.find_class(transaction.class_name(id))));
        classes.extend(hierarchy.subtypes(classes.clone()).collect_charged(&mut transaction.budget.local())?);
        let descriptors = Vec::from_iter(classes.into_iter().map(|class| hierarchy.descriptor(class)));
        if transaction.program.files().par_iter().any(|dex| references_any(dex, &descriptors, &added_members))
        {
            return Ok(Some(VerifyLevel::Full));
        }
    }
    let mut removed_classes = (transaction.entries.iter())
        .filter(|entry| entry.input_location.is_some() && matches!(entry.state, ClassState::Removed))
        .peekable();
    let removes_class = removed_classes.peek().is_some();
    // A value of a removed class has no supertypes, so code that only passes it on may no longer verify.
    if removed_classes.any(|entry| hierarchy.files().iter().any(|dex| dex.find_type(entry.name).is_some())) {
        return Ok(Some(VerifyLevel::Full));
    }
    let changes_declaration = impacts.iter().any(|impact| impact.level.is_some());
    Ok((removes_class || changes_declaration).then_some(VerifyLevel::References))
}

fn compute_class_impact(transaction: &Transaction<'_>, id: EntryId) -> ClassImpact {
    let full = ClassImpact { level: Some(VerifyLevel::Full), added_members: Vec::new() };
    let Some(location) = transaction.entries[id.0].input_location else {
        // The input may reference the class without defining it.
        let is_referenced = |dex: &DexFile<'_>| dex.find_type(transaction.class_name(id)).is_some();
        return if transaction.program.files().iter().any(is_referenced) {
            full
        } else {
            ClassImpact::default()
        };
    };
    let (Ok(old), Ok(new)) = (transaction.program.class(location), transaction.load_class(id)) else {
        return ClassImpact::default();
    };
    if !transaction.has_same_supertypes(id) || (old.access ^ new.access).contains(AccessFlags::INTERFACE) {
        return full;
    }
    let mut level = (old.access != new.access).then_some(VerifyLevel::References);
    if list_members(&old).eq(list_members(&new)) {
        return ClassImpact { level, added_members: Vec::new() };
    }
    let list_signatures = |class| {
        list_members(class).filter_map(|(source, member, access)| {
            Some((read_signature(transaction.dex(source), member)?, access - CALLER_NEUTRAL_FLAGS))
        })
    };
    let mut unmatched: HashMap<_, _> = list_signatures(&new).collect();
    for (signature, access) in list_signatures(&old) {
        if unmatched.remove(&signature) != Some(access) {
            level = Some(VerifyLevel::References);
        }
    }
    ClassImpact { level, added_members: unmatched.into_keys().collect() }
}

fn list_members(class: &Class) -> impl Iterator<Item = (SourceId, Reference, AccessFlags)> {
    let fields = class.fields.iter().map(|field| (field.source, field.id.into(), field.access));
    fields.chain(class.methods.iter().map(|method| (method.source, method.id.into(), method.access)))
}

fn read_signature(dex: &DexFile<'_>, member: Reference) -> Option<SignatureBuf> {
    Signature::from_reference(dex, member).and_then(Signature::to_buf).ok()
}

/// Returns true if a field or method id of `dex` has one of `classes` and one of `signatures`. Such a reference can
/// resolve to an added member, and such a declaration can override one.
fn references_any(dex: &DexFile<'_>, classes: &[Mutf8<'_>], signatures: &HashSet<&SignatureBuf>) -> bool {
    let names =
        HashSet::from_iter(signatures.iter().filter_map(|signature| dex.find_string(signature.name())));
    if names.is_empty() {
        return false;
    }
    let types = HashSet::from_iter(classes.iter().filter_map(|&class| dex.find_type(class)));
    let candidates =
        dex.member_ids().filter(|(class, name, _)| names.contains(name) && types.contains(class));
    candidates.enumerate().any(|(count, (.., member))| {
        count == MAX_IMPACT_CANDIDATES
            || read_signature(dex, member).is_some_and(|signature| signatures.contains(&signature))
    })
}
