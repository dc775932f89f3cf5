//! Lists the classes and members that a reflective lookup searches.

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, MemberKind};
use dexsmith_base::{Budget, Result};

use super::lookups::{Lookup, Scope};
use crate::rename::symbols::{MemberId, MemberType, SymbolTable, TypeId};

/// Returns the distinct classes of `scope`.
pub(super) fn list_searched_classes(
    scope: &Scope,
    symbols: &SymbolTable<'_>,
    budget: &Budget,
) -> Result<Vec<ClassId>> {
    let (hierarchy, mut budget) = (symbols.hierarchy, budget.local());
    let mut classes = Vec::from_iter(scope.classes.iter().filter_map(|&ty| symbols.types[ty].class));
    if scope.includes_subtypes {
        classes.extend(hierarchy.subtypes(classes.clone()).collect_charged(&mut budget)?);
    }
    if scope.includes_supertypes {
        classes.extend(hierarchy.supertypes(classes.clone()).collect_charged(&mut budget)?);
    }
    classes.sort_unstable();
    classes.dedup();
    Ok(classes)
}

/// Returns true if one of `classes` that is not in the app declares a member of `kind` with `name`. The symbol table
/// has only some such members.
pub(super) fn is_declared_by_library(
    classes: &[ClassId],
    kind: MemberKind,
    name: &[u8],
    symbols: &SymbolTable<'_>,
    budget: &Budget,
) -> Result<bool> {
    let (hierarchy, mut budget) = (symbols.hierarchy, budget.local());
    for &class in classes.iter().filter(|&&class| hierarchy.source(class) != ClassSource::App) {
        for (signature, _) in hierarchy.declared_members(class, kind) {
            budget.charge(16)?;
            if signature.name()?.as_bytes() == name {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Returns the members of `kind` in `classes` among which `lookup` selects by name.
pub(super) fn list_searched_members(
    classes: &[ClassId],
    Lookup { parameters, .. }: &Lookup,
    kind: MemberKind,
    symbols: &SymbolTable<'_>,
    budget: &Budget,
) -> Result<Vec<MemberId>> {
    let (types, mut budget) =
        (classes.iter().filter_map(|&class| symbols.get_class_type(class)), budget.local());
    let has_parameters = |actual: &[TypeId]| {
        parameters.as_ref().is_none_or(|expected| {
            expected.len() == actual.len()
                && expected
                    .iter()
                    .zip(actual)
                    .all(|(expected, actual)| expected.is_none_or(|ty| ty == *actual))
        })
    };
    let mut members = Vec::new();
    for ty in types {
        budget.charge(16 * symbols.types[ty].members.len())?;
        members.extend(symbols.types[ty].members.iter().filter(
            |&&member| match symbols.members[member].key.ty {
                MemberType::Field(_) => kind == MemberKind::Field,
                MemberType::Method(proto) => {
                    kind == MemberKind::Method && has_parameters(&symbols.protos[proto as usize][1..])
                }
            },
        ));
    }
    Ok(members)
}
