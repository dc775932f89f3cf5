//! Type descriptors such as `[Ljava/lang/String;`: validation, decomposition, and conversion to and from Java
//! names. [`signature`] parses generic signatures.
//!
//! ```
//! use dexsmith_dex::{Mutf8, descriptor};
//!
//! let ty = Mutf8::new(b"[[Lcom/example/Gate;");
//! assert_eq!(descriptor::to_java_name(ty).as_mutf8(), "com.example.Gate[][]");
//! assert_eq!(descriptor::get_package(ty), "com/example");
//! assert_eq!(descriptor::from_class_name_str("com.example.Gate"), "Lcom/example/Gate;");
//! ```

pub mod signature;

use std::iter::once;

use crate::limits::MAX_ARRAY_DIMENSIONS;
use crate::names::{IS_ASCII_NAME_BYTE, is_extended_simple_name, is_simple_name};
use crate::{Mutf8, Mutf8Buf};

/// A primitive type, or `void`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Primitive {
    /// The one-letter descriptor, such as `I`.
    pub descriptor: &'static str,
    /// The Java keyword, such as `int`.
    pub java_name: &'static str,
    /// The descriptor of the wrapper class, such as `Ljava/lang/Integer;`.
    pub wrapper: &'static str,
}

impl Primitive {
    /// `void`, followed by the eight primitive types.
    pub const ALL: &[Self; 9] = &[
        Self { descriptor: "V", java_name: "void", wrapper: "Ljava/lang/Void;" },
        Self { descriptor: "Z", java_name: "boolean", wrapper: "Ljava/lang/Boolean;" },
        Self { descriptor: "B", java_name: "byte", wrapper: "Ljava/lang/Byte;" },
        Self { descriptor: "S", java_name: "short", wrapper: "Ljava/lang/Short;" },
        Self { descriptor: "C", java_name: "char", wrapper: "Ljava/lang/Character;" },
        Self { descriptor: "I", java_name: "int", wrapper: "Ljava/lang/Integer;" },
        Self { descriptor: "J", java_name: "long", wrapper: "Ljava/lang/Long;" },
        Self { descriptor: "F", java_name: "float", wrapper: "Ljava/lang/Float;" },
        Self { descriptor: "D", java_name: "double", wrapper: "Ljava/lang/Double;" },
    ];

    /// Looks up a primitive by its descriptor, such as `I`.
    pub fn from_descriptor(descriptor: Mutf8<'_>) -> Option<&'static Self> {
        Self::ALL.iter().find(|primitive| primitive.descriptor.as_bytes() == descriptor.as_bytes())
    }

    /// Looks up a primitive by its Java keyword, such as `int`.
    pub fn from_java_name(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|primitive| primitive.java_name == name)
    }
}

/// Returns whether `descriptor` names a primitive, `void`, a class or an array.
pub fn is_valid(descriptor: Mutf8<'_>) -> bool {
    let (dimensions, element) = split_array(descriptor);
    dimensions <= MAX_ARRAY_DIMENSIONS
        && match element.as_bytes() {
            b"V" => dimensions == 0,
            [b'Z' | b'B' | b'S' | b'C' | b'I' | b'J' | b'F' | b'D'] => true,
            [b'L', name @ .., b';'] => {
                is_ascii_internal_name(name) || name.split(|&byte| byte == b'/').all(is_simple_name)
            }
            _ => false,
        }
}

/// Like [`is_valid`], but also accepts the class names of DEX 042.
pub fn is_valid_extended(descriptor: Mutf8<'_>) -> bool {
    let (dimensions, element) = split_array(descriptor);
    let is_class_name =
        |name: Mutf8<'_>| name.as_bytes().split(|&byte| byte == b'/').all(is_extended_simple_name);
    is_valid(descriptor)
        || (dimensions <= MAX_ARRAY_DIMENSIONS && to_internal_name(element).is_some_and(is_class_name))
}

/// The fast path of [`is_valid`]: validates an ASCII class name in one branch-free pass.
fn is_ascii_internal_name(name: &[u8]) -> bool {
    let step = |(is_valid, in_segment): (bool, bool), &byte: &u8| {
        let is_name_byte = IS_ASCII_NAME_BYTE[usize::from(byte)];
        (is_valid & (is_name_byte | (in_segment & (byte == b'/'))), is_name_byte)
    };
    name.iter().fold((true, false), step) == (true, true)
}

/// Splits `descriptor` into its number of array dimensions and its element type: `[[I` gives `(2, I)`.
#[inline]
pub fn split_array(descriptor: Mutf8<'_>) -> (usize, Mutf8<'_>) {
    let dimensions = descriptor.as_bytes().iter().take_while(|&&byte| byte == b'[').count();
    (dimensions, Mutf8::new(&descriptor.as_bytes()[dimensions..]))
}

/// Splits a method descriptor such as `(ILjava/lang/String;)V` into its parameter types and its return type.
/// Returns `None` if it is malformed.
pub fn split_method(descriptor: Mutf8<'_>) -> Option<(Vec<Mutf8<'_>>, Mutf8<'_>)> {
    let (mut remaining, mut parameters) = (descriptor.as_bytes().strip_prefix(b"(")?, Vec::new());
    while *remaining.first()? != b')' {
        let element = remaining.iter().position(|&byte| byte != b'[')?;
        let last = if remaining[element] == b'L' { memchr::memchr(b';', remaining)? } else { element };
        parameters.push(Mutf8::new(remaining.split_off(..=last)?));
    }
    let return_type = Mutf8::new(&remaining[1..]);
    let has_valid_types =
        is_valid_extended(return_type) && parameters.iter().all(|&ty| is_valid_extended(ty) && ty != "V");
    has_valid_types.then_some((parameters, return_type))
}

/// Returns the internal name of a class, which is its descriptor without `L` and `;`: `com/example/Gate`.
/// Returns `None` for primitives and arrays.
#[inline]
pub fn to_internal_name(descriptor: Mutf8<'_>) -> Option<Mutf8<'_>> {
    descriptor.as_bytes().strip_circumfix(b"L", b";").map(Mutf8::new)
}

/// Returns the package of a class, or of an array's element class: `com/example`. It is empty for the default
/// package and for primitives.
#[inline]
pub fn get_package(descriptor: Mutf8<'_>) -> Mutf8<'_> {
    let name = to_internal_name(split_array(descriptor).1).unwrap_or_default().as_bytes();
    Mutf8::new(&name[..memchr::memrchr(b'/', name).unwrap_or(0)])
}

/// Returns whether two classes have the same [`get_package`].
#[inline]
pub fn is_same_package(left: Mutf8<'_>, right: Mutf8<'_>) -> bool {
    get_package(left) == get_package(right)
}

/// Returns the type's character in a shorty descriptor: its own letter for a primitive, otherwise `L`.
#[inline]
pub fn shorty(descriptor: Mutf8<'_>) -> u8 {
    match descriptor.as_bytes() {
        [primitive] if primitive.is_ascii_uppercase() => *primitive,
        _ => b'L',
    }
}

/// Returns the number of registers that a value of the type occupies: 0 for `void`, 2 for `long` and `double`.
#[inline]
pub fn register_width(descriptor: Mutf8<'_>) -> u16 {
    match descriptor.as_bytes() {
        b"V" => 0,
        b"J" | b"D" => 2,
        _ => 1,
    }
}

/// Converts a descriptor to a Java type name: `int[]` or `com.example.Outer$Inner`. A malformed element type is
/// copied unchanged.
pub fn to_java_name(descriptor: Mutf8<'_>) -> Mutf8Buf {
    let (dimensions, element) = split_array(descriptor);
    let mut name = match (to_internal_name(element), Primitive::from_descriptor(element)) {
        (Some(class), _) => Mutf8Buf::from_bytes(replace_byte(class.as_bytes(), b'/', b'.').collect()),
        (None, Some(primitive)) => primitive.java_name.into(),
        (None, None) => element.to_buf(),
    };
    (0..dimensions).for_each(|_| name.push_str("[]"));
    name
}

/// Converts a class name such as `com.example.Outer$Inner` to a descriptor. `name` is not validated.
pub fn from_class_name(name: Mutf8<'_>) -> Mutf8Buf {
    Mutf8Buf::from_bytes(build_class_descriptor(name.as_bytes()))
}

/// The same conversion as [`from_class_name`], for UTF-8 text.
pub fn from_class_name_str(name: &str) -> String {
    String::from_utf8_lossy_owned(build_class_descriptor(name.as_bytes()))
}

fn build_class_descriptor(name: &[u8]) -> Vec<u8> {
    once(b'L').chain(replace_byte(name, b'.', b'/')).chain(once(b';')).collect()
}

fn replace_byte(bytes: &[u8], from: u8, to: u8) -> impl Iterator<Item = u8> {
    bytes.iter().map(move |&byte| if byte == from { to } else { byte })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_descriptors_to_java_names_and_packages() {
        for (descriptor, java_name, expected_package) in [
            ("V", "void", ""),
            ("[[J", "long[][]", ""),
            ("LGate;", "Gate", ""),
            ("La/b/C$D;", "a.b.C$D", "a/b"),
            ("[La/C;", "a.C[]", "a"),
            ("La/C", "La/C", ""),
            ("", "", ""),
        ] {
            let descriptor = Mutf8::new(descriptor.as_bytes());
            assert_eq!(to_java_name(descriptor).as_mutf8(), java_name);
            assert_eq!(get_package(descriptor), expected_package);
        }
    }

    #[test]
    fn split_method_rejects_malformed_descriptors() {
        let (parameters, return_type) = split_method(Mutf8::new(b"(I[[La/B;J)[Z")).unwrap();
        assert_eq!(
            (parameters, return_type.as_bytes()),
            (["I", "[[La/B;", "J"].map(ascii).into(), &b"[Z"[..])
        );
        for descriptor in ["", "()", "(V)V", "([)V", "(La)V", "I)V", "()[V"] {
            assert_eq!(split_method(ascii(descriptor)), None, "{descriptor}");
        }
    }

    fn ascii(text: &str) -> Mutf8<'_> {
        Mutf8::new(text.as_bytes())
    }
}
