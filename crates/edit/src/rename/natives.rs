//! Finds the names by which the app's libraries bind its native methods.

use dexsmith_base::Result;
use dexsmith_dex::{AccessFlags, Mutf8};
use foldhash::HashSet;

use super::classes::ClassRenames;
use super::matching::Proposal;
use super::symbols::{MemberId, MemberType, SymbolTable, TypeId};
use crate::NativeLibraries;
use crate::jni::{Binding, find_bindings};
use crate::limits::MAX_NATIVE_PROTO_TYPES;

/// Returns the classes whose names are part of the JNI name or signature of `member`, if it is a native method.
pub(super) fn list_jni_classes(
    symbols: &SymbolTable<'_>,
    member: MemberId,
) -> Option<impl Iterator<Item = TypeId>> {
    let symbol = &symbols.members[member];
    let MemberType::Method(proto) = symbol.key.ty else { return None };
    (symbol.is_declared_in_app() && symbol.access().contains(AccessFlags::NATIVE)).then(|| {
        let types = symbols.protos[proto as usize].iter().take(MAX_NATIVE_PROTO_TYPES);
        types.chain([&symbol.key.class]).map(|&ty| symbols.types[ty].element)
    })
}

/// Returns the native methods that one of `libraries` may bind, among those whose JNI name or signature would change.
pub(super) fn find_bound_methods(
    libraries: &dyn NativeLibraries,
    symbols: &SymbolTable<'_>,
    classes: &ClassRenames<'_>,
    proposals: &[Proposal<'_>],
) -> Result<HashSet<MemberId>> {
    let get_name = |member: MemberId| symbols.names[symbols.members[member].key.name];
    let renamed_methods =
        HashSet::from_iter(proposals.iter().filter_map(|&Proposal { member, name, .. }| {
            (list_jni_classes(symbols, member).is_some() && name != Some(get_name(member))).then_some(member)
        }));
    let methods = Vec::from_iter((0..symbols.members.len()).filter(|member| {
        list_jni_classes(symbols, *member).is_some_and(|mut types| {
            renamed_methods.contains(member) || types.any(|ty| classes.get_new_descriptor(ty).is_some())
        })
    }));
    let names = methods.iter().map(|&member| {
        (Mutf8::new(symbols.descriptors[symbols.members[member].key.class]), Mutf8::new(get_name(member)))
    });
    let bindings = find_bindings(libraries, names)?;
    let is_bound = |&(_, binding): &_| matches!(binding, Binding::MayBeRegistered | Binding::Exported);
    Ok(methods.into_iter().zip(bindings).filter(is_bound).map(|(member, _)| member).collect())
}
