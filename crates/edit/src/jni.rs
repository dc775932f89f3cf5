//! Searches an app's native libraries for the way in which they bind a native method.

use aho_corasick::AhoCorasick;
use dexsmith_base::{Error, Mutf8, Result};
use dexsmith_dex::descriptor;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::NativeLibraries;

/// The function in which a library usually calls `RegisterNatives`.
const ON_LOAD_SYMBOL: &[u8] = b"JNI_OnLoad\0";

/// How a native method gets its implementation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    /// A library may call `RegisterNatives` for the method, which fails unless the method is native.
    MayBeRegistered,
    /// A library exports a symbol for the method, which ART looks up on the first call.
    Exported,
    /// No library binds the method.
    Unbound,
    /// The input has no native library.
    Unknown,
}

/// The indices of the strings that indicate the binding of one method.
struct MethodPatterns {
    /// The name as a C string.
    name: usize,
    /// The exported symbol, and the prefix of the symbol of an overloaded method.
    symbols: [usize; 2],
}

/// Returns the binding of each of `methods`, which are pairs of a class and a name. It reads each library once.
pub(crate) fn find_bindings<'m>(
    libraries: &dyn NativeLibraries,
    methods: impl Iterator<Item = (Mutf8<'m>, Mutf8<'m>)>,
) -> Result<Vec<Binding>> {
    let mut patterns = IndexSet::<Vec<u8>, RandomState>::from_iter([ON_LOAD_SYMBOL.to_vec()]);
    let method_patterns = Vec::from_iter(methods.map(|(class, name)| {
        let mut intern = |text: &[u8], suffix: &[u8]| patterns.insert_full([text, suffix].concat()).0;
        let symbol = format_jni_symbol(class, name);
        MethodPatterns {
            name: intern(name.as_bytes(), b"\0"),
            symbols: [&b"\0"[..], b"__"].map(|suffix| intern(symbol.as_bytes(), suffix)),
        }
    }));
    if method_patterns.is_empty() {
        return Ok(Vec::new());
    }
    let automaton = AhoCorasick::new(&patterns).map_err(Error::limit_exceeded)?;
    let (mut match_counts, mut has_library) = (vec![0usize; patterns.len()], false);
    libraries.for_each_library(&mut |library| {
        has_library = true;
        automaton.find_overlapping_iter(library).for_each(|hit| match_counts[hit.pattern().as_usize()] += 1);
    })?;
    let classify = |&MethodPatterns { name, symbols }: &MethodPatterns| {
        // A linker may store a name as the suffix of another string, so any occurrence counts, except in the symbol.
        let symbol_ends_with_name = patterns[symbols[0]].ends_with(&patterns[name]);
        let has_name = match_counts[name] > if symbol_ends_with_name { match_counts[symbols[0]] } else { 0 };
        let is_exported = symbols.iter().any(|&symbol| match_counts[symbol] > 0);
        // A library with `JNI_OnLoad` may decrypt the name at run time.
        match has_name || (!is_exported && match_counts[0] > 0) {
            true => Binding::MayBeRegistered,
            false if is_exported => Binding::Exported,
            false if has_library => Binding::Unbound,
            false => Binding::Unknown,
        }
    };
    Ok(method_patterns.iter().map(classify).collect())
}

/// Returns the short name under which a library exports the method `name` of `class`, as the JNI specification defines it.
fn format_jni_symbol(class: Mutf8<'_>, name: Mutf8<'_>) -> String {
    let class = descriptor::to_internal_name(class).unwrap_or_default();
    format!("Java_{}_{}", mangle_name(class), mangle_name(name))
}

fn mangle_name(name: Mutf8<'_>) -> String {
    String::from_iter(name.units().map(|unit| match u8::try_from(unit) {
        Ok(b'/') => "_".to_owned(),
        Ok(b'_') => "_1".to_owned(),
        Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("_0{unit:04x}"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbol_escapes_underscores_and_other_characters() {
        let symbol = format_jni_symbol(Mutf8::new(b"Lmy_app/Outer$Inner;"), Mutf8::new("größe".as_bytes()));
        assert_eq!(symbol, "Java_my_1app_Outer_00024Inner_gr_000f6_000dfe");
    }
}
