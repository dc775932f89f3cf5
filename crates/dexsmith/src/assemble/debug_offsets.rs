//! Keeps a packer's false `debug_info_off`, which smali can't express, in the unedited methods of an edited class.

use dexsmith_analysis::equivalence::{ClassComparer, ClassPart, EquivalenceOptions, IgnoredWidths};
use dexsmith_dex::{Class, Method};
use dexsmith_edit::{EntryId, Transaction};
use foldhash::{HashMap, HashSet};

use crate::Result;

/// Gives each method of `replacement` the code item of the equivalent method in class `id`, if that item has a false
/// `debug_info_off`.
pub(super) fn keep_false_debug_offsets(
    transaction: &Transaction<'_>,
    id: EntryId,
    replacement: &mut Class,
) -> Result<()> {
    // An unreadable class is replaced without a comparison.
    let Ok(old_class) = transaction.load_class(id) else { return Ok(()) };
    let read_reference = |method: &Method| transaction.dex(method.source).item_ref(method.id).ok();
    let has_false_offset = |method: &&Method| {
        method.code.is_some_and(|code| transaction.dex(method.code_source).has_false_debug_offset(code))
    };
    let marked_methods = old_class.methods.iter().filter(has_false_offset);
    let marked_methods: HashMap<_, _> =
        marked_methods.filter_map(|method| Some((read_reference(method)?, method))).collect();
    if marked_methods.is_empty() {
        return Ok(());
    }
    let options = EquivalenceOptions { ignore_lines: false, ignored_widths: IgnoredWidths::None };
    let differences =
        ClassComparer::new(transaction.sources(), options).compare(&old_class, replacement)?.differences;
    let edited_ids: HashSet<_> =
        differences.into_iter().filter_map(|[_, new]| new.map(ClassPart::id)).collect();
    for method in replacement.methods.iter_mut().filter(|method| !edited_ids.contains(&method.id.into())) {
        if let Some(old) = read_reference(method).and_then(|reference| marked_methods.get(&reference)) {
            (method.code_source, method.code) = (old.code_source, old.code);
        }
    }
    Ok(())
}
