//! Finds methods whose implementation an edit removed while a concrete class still needs one.

use dexsmith_analysis::hierarchy::{ClassId, Hierarchy, Member, Signature};
use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::AccessFlags;

use crate::limits::MAX_CHECKED_SUBTYPES;
use crate::{EntryId, Transaction};

/// Returns a warning for each virtual method that class `id` implemented in the input, and that now resolves to
/// an abstract method in a concrete class. It is an error if the method remains, but as private or static.
/// `hierarchy` describes the output.
pub(super) fn find_lost_implementations(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    id: EntryId,
) -> Vec<Diagnostic> {
    let location = transaction.entries[id.0].input_location;
    let input_class = location.and_then(|location| transaction.program.class(location).ok());
    let (Some(input_class), Some(class)) = (input_class, hierarchy.find_class(transaction.class_name(id)))
    else {
        return Vec::new();
    };
    let dex = transaction.dex(input_class.source);
    let is_concrete = |class: &ClassId| {
        hierarchy
            .access(*class)
            .is_some_and(|access| !access.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE))
    };
    let implemented = input_class
        .methods
        .iter()
        .filter(|method| !method.is_direct && !method.access.contains(AccessFlags::ABSTRACT));
    let findings = implemented.filter_map(|method| {
        let method_id = dex.method_id(method.id).ok()?;
        let resolve = |class| hierarchy.resolve_method(class, dex, method_id).found();
        let member = resolve(class);
        if member.is_some_and(|member| is_virtual(&member) && !is_abstract(&member)) {
            return None;
        }
        let affected = std::iter::once(class).chain(hierarchy.subtypes([class]).take(MAX_CHECKED_SUBTYPES));
        let mut targets = affected.filter(is_concrete).filter_map(resolve);
        if let Some(direct_method) = member.filter(|member| member.class == class && !is_virtual(member)) {
            targets.find(|target| *target == direct_method || is_abstract(target))?;
            let declaration = find_unimplemented(hierarchy, class, Signature::Method(dex, method_id))?;
            let message = format_args!(
                "it implements a method of {}, so it can't be private or static; expect AbstractMethodError",
                hierarchy.descriptor(declaration.class)
            );
            return Some(Diagnostic::error(Rule::Interface, message).in_item(dex.item(method.id)));
        }
        let declaration = targets.find(is_abstract)?;
        let declaring_class = hierarchy.descriptor(declaration.class);
        let message = format_args!(
            "its implementation was removed, but {declaring_class} requires one; expect AbstractMethodError"
        );
        Some(Diagnostic::warning(Rule::MissingMember, message).in_item(dex.item(method.id)))
    });
    findings.collect()
}

/// Finds a supertype's abstract method with `signature`, unless `class` inherits an implementation of it.
fn find_unimplemented(hierarchy: &Hierarchy<'_>, class: ClassId, signature: Signature<'_>) -> Option<Member> {
    let find_virtual = |supertype| hierarchy.declared_member(supertype, signature).filter(is_virtual);
    if let Some(inherited) = hierarchy.superclass_chain(class).find_map(find_virtual) {
        return Some(inherited).filter(is_abstract);
    }
    let declarations = Vec::from_iter(hierarchy.supertypes([class]).bounded().filter_map(find_virtual));
    declarations.first().copied().filter(|_| declarations.iter().all(is_abstract))
}

fn is_abstract(method: &Member) -> bool {
    method.access.contains(AccessFlags::ABSTRACT)
}

fn is_virtual(method: &Member) -> bool {
    !method.access.intersects(AccessFlags::PRIVATE | AccessFlags::STATIC)
}
