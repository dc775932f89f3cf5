//! Detects an edit of a class that a device never loads from the APK, because the platform has one of that name.

use dexsmith_analysis::platform::PlatformClass;
use dexsmith_base::{Diagnostic, ItemRef, Mutf8, Rule, Severity};

use crate::{EntryId, Transaction};

/// Returns true if some release of Android is known to have a class with `descriptor`.
pub(super) fn is_shadowed_on_some_release(descriptor: Mutf8<'_>) -> bool {
    PlatformClass::find(descriptor).is_some()
}

/// Returns a finding if the platform shadows class `id`, and the edit named or replaced that class. A wildcard may
/// match it among others, and code outside an APK may be a part of the platform.
pub(super) fn check_shadowed_class(transaction: &Transaction<'_>, id: EntryId) -> Option<Diagnostic> {
    let (descriptor, metadata) = (transaction.class_name(id), &transaction.patch_metadata);
    let (class, min_sdk) = (PlatformClass::find(descriptor)?, transaction.placement.min_sdk?);
    let is_named = metadata.named_classes.contains(descriptor.as_bytes());
    let is_extern = || metadata.externs.iter().any(|selector| selector.matches_class(descriptor));
    if !(is_named || transaction.is_replaced_whole(id)) || is_extern() {
        return None;
    }
    let message = "Android loads its own class of this name instead, so the change has no effect";
    let finding = match class.api_level().filter(|&level| level > min_sdk) {
        Some(level) => {
            Diagnostic::warning(Rule::ShadowedClass, format_args!("{message} from API level {level} on"))
        }
        None => Diagnostic::new(
            if is_named { Severity::Error } else { Severity::Warning },
            Rule::ShadowedClass,
            message,
        ),
    };
    let help = "patch the code that uses the class, for example with `.redirect`";
    Some(finding.with_help(help).in_item(ItemRef::Class(descriptor.to_buf())))
}
