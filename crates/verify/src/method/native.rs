//! The rules for `@FastNative` and `@CriticalNative` methods.

use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, DexFile, MethodIdx};

use super::fuel::FuelCounter;
use crate::limits::STEP_FUEL;
use crate::references::read_string_prefix;

/// Checks the native `method` of `class`, which has the flags `access`, against its annotations. Unreadable
/// annotations are left to the structure check.
pub(super) fn check_native_annotations(
    dex: &DexFile<'_>,
    class: &ClassDef,
    method: MethodIdx,
    access: AccessFlags,
    fuel: &FuelCounter,
) -> Option<Diagnostic> {
    let annotations = dex.annotation_set(dex.directory(class).ok()?.method(method)).ok()?;
    annotations.inspect(|_| fuel.consume(STEP_FUEL)).find_map(|annotation| {
        let descriptor =
            read_string_prefix(dex, dex.type_id(dex.annotation(annotation).ok()?.ty).ok()?.0, 64)?;
        let has_reference_types = || {
            let shorty =
                dex.string(dex.proto(dex.method_id(method).ok()?.proto).ok()?.shorty).ok()?.as_bytes();
            fuel.consume(shorty.len());
            Some(shorty.contains(&b'L'))
        };
        let message = match descriptor.strip_prefix(b"Ldalvik/annotation/optimization/")? {
            b"FastNative;" | b"CriticalNative;" if access.contains(AccessFlags::SYNCHRONIZED) => {
                "a fast or critical native method can't be synchronized"
            }
            b"CriticalNative;" if !access.contains(AccessFlags::STATIC) || has_reference_types()? => {
                "a critical native method must be static, and take and return only primitives"
            }
            _ => return None,
        };
        Some(Diagnostic::error(Rule::NativeAnnotation, message))
    })
}
