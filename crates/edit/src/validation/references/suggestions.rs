//! Suggests what a reference that resolves nowhere was meant to be.

use dexsmith_analysis::Hierarchy;
use dexsmith_analysis::hierarchy::{ClassSource, MemberKind};
use dexsmith_base::{ItemRef, MemberRef};
use dexsmith_dex::descriptor;
use dexsmith_search::suggest_items;

use crate::limits::MAX_SUGGESTED_MEMBERS;

/// Returns a help line with the classes, or the members of the class of `item`, whose names are nearest to `item`.
pub(super) fn suggest_replacement(hierarchy: &Hierarchy<'_>, item: &ItemRef) -> Option<String> {
    let (_, element) = descriptor::split_array(item.class());
    let is_defined = |class: &_| hierarchy.source(*class) != ClassSource::Unresolved;
    let (Some(class), Some(member)) = (hierarchy.find_class(element).filter(is_defined), item.member())
    else {
        let classes = hierarchy
            .classes()
            .filter(is_defined)
            .map(|class| ItemRef::Class(hierarchy.descriptor(class).to_buf()));
        return suggest_items(&ItemRef::Class(element.to_buf()), classes);
    };
    let (kind, create_item): (_, fn(_) -> _) = match item {
        ItemRef::Field(_) => (MemberKind::Field, ItemRef::Field),
        _ => (MemberKind::Method, ItemRef::Method),
    };
    let supertypes =
        hierarchy.supertypes([class]).bounded().take_while(|_| member.name.as_mutf8() != "<init>");
    let members =
        [class].into_iter().chain(supertypes).flat_map(|class| hierarchy.declared_members(class, kind));
    let candidates = members.take(MAX_SUGGESTED_MEMBERS).filter_map(|(signature, _)| {
        Some(create_item(MemberRef::new(
            element,
            signature.name().ok()?,
            signature.to_buf().ok()?.to_descriptor(),
        )))
    });
    suggest_items(item, candidates)
}
