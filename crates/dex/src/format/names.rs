//! Android's validity rules for simple names and member names.
//!
//! DEX 042 also allows [punctuation](is_name_punctuation). The functions with `extended` in their name accept it.

use std::borrow::Cow;

use crate::{Mutf8, Version};

pub(crate) static IS_ASCII_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 0x80 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'$' | b'-' | b'_' | b' ');
        byte += 1;
    }
    table
};

/// Returns whether `name` is valid as a member name, or as one segment of a class name.
#[inline]
pub fn is_simple_name(name: &[u8]) -> bool {
    if name.iter().fold(true, |is_valid, &byte| is_valid & IS_ASCII_NAME_BYTE[usize::from(byte)]) {
        return !name.is_empty();
    }
    char::decode_utf16(Mutf8::new(name).units()).all(|decoded| decoded.is_ok_and(is_name_char))
}

/// Returns whether `c` is valid in a simple name.
pub fn is_name_char(c: char) -> bool {
    match c as u32 {
        ascii @ ..0x80 => IS_ASCII_NAME_BYTE[ascii as usize],
        0x80..0xa0 | 0x200b..=0x200f | 0x2028..=0x202e | 0xfff0..=0xffff => false,
        _ => true,
    }
}

/// Returns whether `c` is one of the ASCII punctuation characters that are valid in names from DEX 042 on: all but
/// those that the JVM reserves, `.`, `;`, `[`, `/`, `<` and `>`.
#[inline]
pub const fn is_name_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() && !matches!(c, '$' | '-' | '_' | '.' | ';' | '[' | '/' | '<' | '>')
}

/// Returns whether `c` is valid in a simple name in DEX 042.
pub fn is_extended_name_char(c: char) -> bool {
    is_name_char(c) || is_name_punctuation(c)
}

/// Like [`is_simple_name`], for DEX 042.
pub fn is_extended_simple_name(name: &[u8]) -> bool {
    let mut chars = char::decode_utf16(Mutf8::new(name).units());
    !name.is_empty() && chars.all(|decoded| decoded.is_ok_and(is_extended_name_char))
}

/// Returns whether `name`, a member name or a descriptor, contains [punctuation](is_name_punctuation), and so requires
/// DEX 042, and backticks in smali.
#[inline]
pub fn has_punctuation(name: Mutf8<'_>) -> bool {
    static IS_PUNCTUATION: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 0x80 {
            table[byte as usize] = is_name_punctuation(byte as char);
            byte += 1;
        }
        table
    };
    name.as_bytes().iter().fold(false, |is_found, &byte| is_found | IS_PUNCTUATION[usize::from(byte)])
}

/// Returns the oldest version that allows the characters of `name`, a member name or a descriptor.
#[inline]
pub fn get_min_version(name: Mutf8<'_>) -> Version {
    match name {
        _ if has_punctuation(name) => Version::V042,
        _ if has_space(name) => Version::V040,
        _ => Version::V035,
    }
}

/// Returns whether `c` is one of the space characters that are valid in names from DEX 040 on.
pub fn is_name_space(c: char) -> bool {
    matches!(c, ' ' | '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}')
}

/// Returns whether `name` contains a [space character](is_name_space), and so requires DEX 040, and backticks
/// in smali.
#[inline]
pub fn has_space(name: Mutf8<'_>) -> bool {
    let bytes = name.as_bytes();
    memchr::memchr3(b' ', 0xc2, 0xe2, bytes).is_some()
        && name.units().any(|unit| char::from_u32(unit.into()).is_some_and(is_name_space))
}

/// Returns whether `name` is a valid field or method name: a simple name, optionally in angle brackets.
#[inline]
pub fn is_member_name(name: Mutf8<'_>) -> bool {
    match name.as_bytes() {
        [b'<', .., b'>'] if name == "<>" => true,
        [b'<', inner @ .., b'>'] => is_simple_name(inner),
        simple => is_simple_name(simple),
    }
}

/// Like [`is_member_name`], for DEX 042.
pub fn is_extended_member_name(name: Mutf8<'_>) -> bool {
    is_member_name(name) || is_extended_simple_name(name.as_bytes())
}

/// Decodes the `\uXXXX` escapes in a name from smali or from a selector. Any other backslash is literal. A surrogate
/// becomes U+FFFD, which no name allows.
#[inline]
pub fn unescape(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte != b'\\') { name.into() } else { decode_escapes(name).into() }
}

#[cold]
fn decode_escapes(mut name: &str) -> String {
    const PREFIX: &str = "\\u";
    let mut decoded = String::with_capacity(name.len());
    while let Some((literal, escape)) = name.split_once(PREFIX) {
        decoded.push_str(literal);
        let digits = escape.get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
            Some(unit) => decoded.push(char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)),
            None => decoded.push_str(PREFIX),
        }
        name = &escape[digits.map_or(0, str::len)..];
    }
    decoded + name
}
