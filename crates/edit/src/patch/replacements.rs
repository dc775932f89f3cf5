//! Adds and replaces whole classes, and adapts the rest of the app to the methods whose linkage changes.

use dexsmith_base::{ItemRef, Result};
use dexsmith_dex::{AccessFlags, Class, Method};
use foldhash::HashMap;

use super::visibility::{VisibilityChange, apply_visibility_changes};
use crate::transaction::ReplacedMethod;
use crate::{EntryId, SourceMap, Transaction};

/// The flags that determine how calls and native libraries bind to a method.
const LINKAGE_FLAGS: AccessFlags =
    AccessFlags::VISIBILITY.union(AccessFlags::STATIC).union(AccessFlags::NATIVE);

/// Adds `class`, or replaces the class of the same name, and records that in the report.
pub(super) fn upsert_and_record(
    transaction: &mut Transaction<'_>,
    class: Class,
    source_map: Option<SourceMap>,
) -> Result<()> {
    let descriptor = transaction.read_descriptor(&class)?;
    if let Some(id) = transaction.find_class(descriptor) {
        record_replaced_methods(transaction, id, &class, source_map.as_ref())?;
    }
    let kind = transaction.upsert_class(class, source_map)?;
    transaction.report.record_class(kind, descriptor, None);
    Ok(())
}

/// Records the input's methods in class `id` that have other linkage flags in `replacement`.
fn record_replaced_methods(
    transaction: &mut Transaction<'_>,
    id: EntryId,
    replacement: &Class,
    source_map: Option<&SourceMap>,
) -> Result<()> {
    // A replacement is how a malformed class is repaired.
    let Ok(old_class) = transaction.load_class(id) else { return Ok(()) };
    let mut new_flags = HashMap::default();
    for method in &replacement.methods {
        new_flags.insert(transaction.read_item_ref(method.source, method.id)?, method.access);
    }
    let is_relinked = |method: &&Method| {
        let new_access =
            transaction.read_item_ref(method.source, method.id).ok().and_then(|item| new_flags.get(&item));
        transaction.is_input_source(method.source)
            && new_access.is_some_and(|&access| (access ^ method.access).intersects(LINKAGE_FLAGS))
    };
    for method in Vec::from_iter(old_class.methods.iter().filter(is_relinked).copied()) {
        let replaced = ReplacedMethod::new(id, method, source_map);
        transaction
            .replaced_natives
            .extend(method.access.contains(AccessFlags::NATIVE).then(|| replaced.clone()));
        transaction.relinked_methods.push(replaced);
    }
    Ok(())
}

/// Checks the methods whose visibility the replacement of a whole class has changed, and rewrites their calls. It runs
/// after the last block, because related classes may be replaced in any order.
pub(super) fn apply_replaced_visibility(transaction: &mut Transaction<'_>) -> Result<()> {
    let mut changes = Vec::new();
    for ReplacedMethod { class, method, source_map } in std::mem::take(&mut transaction.relinked_methods) {
        let ItemRef::Method(reference) = transaction.read_item_ref(method.source, method.id)? else {
            continue;
        };
        if let Some((_, current)) =
            transaction.find_method(class, reference.name.as_mutf8(), reference.descriptor.as_mutf8())?
        {
            let change =
                VisibilityChange::detect(transaction, class, &method, current.access, source_map.as_ref())?;
            changes.extend(change.map(VisibilityChange::in_replaced_class));
        }
    }
    apply_visibility_changes(transaction, &changes)
}
