//! Infers an erased version from the file's contents.

use dexsmith_base::{Budget, BudgetKind};
use dexsmith_dex::{AccessFlags, DexFile, MethodIdx, Mutf8, Pool, Version, names};

use crate::references::read_string_prefix;

/// Returns the oldest version that supports all of the contents. Reading stops at a work limit, because
/// members can share names and code.
pub(super) fn infer_version(dex: &DexFile<'_>) -> Version {
    let budget = Budget::new(BudgetKind::Checking, [dex.bytes().len()]);
    let try_charge = |bytes: usize| budget.charge(bytes + 1).is_ok();
    let types = dex.indices().filter_map(|ty| dex.type_id(ty).ok());
    let fields = dex.indices().filter_map(|field| Some(dex.field_id(field).ok()?.name));
    let methods = dex.indices().filter_map(|method| Some(dex.method_id(method).ok()?.name));
    let mut version = Version::V035;
    for name in types.chain(fields).chain(methods) {
        let text = read_string_prefix(dex, name.0, usize::MAX).unwrap_or_default();
        version = version.max(names::get_min_version(Mutf8::new(text)));
        if !try_charge(text.len()) {
            break;
        }
    }
    if dex.count(Pool::MethodHandle) + dex.count(Pool::CallSite) > 0 {
        version = version.max(Version::V038);
    }
    for class in dex.class_defs() {
        for member in dex.class_data(class).into_iter().flatten().flatten() {
            let code = member.code.and_then(|code| dex.code(code).ok());
            if !try_charge(code.map_or(0, |code| code.units().len())) {
                return version;
            }
            let Some(code) = code else { continue };
            if class.access().contains(AccessFlags::INTERFACE)
                && !is_class_initializer(dex, MethodIdx(member.index))
            {
                version = version.max(Version::V037);
            }
            code.instructions().for_each_index(|operand| version = version.max(operand.opcode.min_version()));
        }
    }
    version
}

fn is_class_initializer(dex: &DexFile<'_>, method: MethodIdx) -> bool {
    dex.method_id(method).is_ok_and(|id| read_string_prefix(dex, id.name.0, 16) == Some(b"<clinit>"))
}
