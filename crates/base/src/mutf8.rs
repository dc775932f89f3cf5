//! Modified UTF-8, the string encoding of DEX files: each UTF-16 unit is encoded as UTF-8, and NUL as two
//! bytes.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use crate::escape::{is_printable_ascii, write_escaped};

const NUL_LEAD: u8 = 0xc0;

/// A borrowed MUTF-8 string. Unlike `str`, it can contain unpaired surrogates. It is ordered by UTF-16 unit,
/// like the string pool of a DEX file.
///
/// `Display` escapes characters that could alter a terminal; [`to_str_lossy`](Self::to_str_lossy) does not.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Mutf8<'a>(&'a [u8]);

impl<'a> Mutf8<'a> {
    /// Wraps encoded `bytes`, without their terminating NUL. ASCII text other than NUL is valid MUTF-8.
    #[inline]
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The encoded bytes.
    #[inline]
    pub const fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Decodes the UTF-16 units. A byte that is not part of a valid sequence yields U+FFFD.
    pub fn units(self) -> impl Iterator<Item = u16> + Clone + 'a {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let low = |byte: u8| u16::from(byte & 0x3f);
            let (unit, length) = match *rest {
                [] => return None,
                [a @ ..0x80, ..] => (a.into(), 1),
                [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (u16::from(a & 0x1f) << 6 | low(b), 2),
                [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
                    (u16::from(a) << 12 | low(b) << 6 | low(c), 3)
                }
                _ => (0xfffd, 1),
            };
            rest = &rest[length..];
            Some(unit)
        })
    }

    /// The number of UTF-16 units, which is the length that a DEX stores.
    #[inline]
    pub fn len_utf16(self) -> usize {
        if self.0.is_ascii() { self.0.len() } else { self.units().count() }
    }

    /// Converts the string to UTF-8, with U+FFFD for each unpaired surrogate.
    pub fn to_str_lossy(self) -> Cow<'a, str> {
        match str::from_utf8(self.0) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => char::decode_utf16(self.units()).map(|c| c.unwrap_or('\u{fffd}')).collect(),
        }
    }

    /// Displays the string as the contents of a string literal: like `Display`, but with `"`, `\`, newline and
    /// tab escaped by a backslash.
    pub fn escape_literal(self) -> impl fmt::Display + 'a {
        const ESCAPED_BYTES: &[u8] = b"\"\\\n\t";
        fmt::from_fn(move |f| {
            self.0.split_inclusive(|byte| ESCAPED_BYTES.contains(byte)).try_for_each(|chunk| match chunk {
                [text @ .., last] if ESCAPED_BYTES.contains(last) => {
                    write!(f, "{}{}", Mutf8(text), last.escape_ascii())
                }
                text => fmt::Display::fmt(&Mutf8(text), f),
            })
        })
    }

    /// Returns an owned copy.
    pub fn to_buf(self) -> Mutf8Buf {
        Mutf8Buf(self.0.to_vec())
    }
}

impl Ord for Mutf8<'_> {
    /// Byte order is unit order, except that NUL's lead byte must sort lowest.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let prefix_length = measure_common_prefix(self.0, other.0);
        let rank = |bytes: &[u8]| bytes.get(prefix_length).map(|&byte| (byte != NUL_LEAD, byte));
        rank(self.0).cmp(&rank(other.0))
    }
}

#[inline]
fn measure_common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut prefix_length = 0;
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return prefix_length + difference.trailing_zeros() as usize / 8;
        }
        prefix_length += 8;
    }
    prefix_length + a[prefix_length..].iter().zip(&b[prefix_length..]).take_while(|(a, b)| a == b).count()
}

impl PartialOrd for Mutf8<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<&str> for Mutf8<'_> {
    #[inline]
    fn eq(&self, text: &&str) -> bool {
        if is_valid_mutf8(text) { self.0 == text.as_bytes() } else { self.units().eq(text.encode_utf16()) }
    }
}

/// UTF-8 and MUTF-8 differ only in NUL and in the characters past U+FFFF.
#[inline]
fn is_valid_mutf8(text: &str) -> bool {
    // Unlike `all`, `fold` has no early exit, so the compiler vectorizes it.
    text.bytes().fold(true, |is_valid, byte| is_valid & (1..0xf0).contains(&byte))
}

impl fmt::Display for Mutf8<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_printable_ascii(self.0) {
            return f.write_str(&self.to_str_lossy());
        }
        char::decode_utf16(self.units()).try_for_each(|decoded| match decoded {
            Ok(c) => write_escaped(f, c),
            Err(error) => write!(f, "\\u{:04x}", error.unpaired_surrogate()),
        })
    }
}

impl fmt::Debug for Mutf8<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// An owned MUTF-8 string.
#[derive(Clone, PartialEq, Eq, Hash, Default)]
pub struct Mutf8Buf(Vec<u8>);

impl Mutf8Buf {
    /// Wraps encoded `bytes`, without their terminating NUL.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    /// Returns the encoded bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    /// Borrows the string.
    #[inline]
    pub fn as_mutf8(&self) -> Mutf8<'_> {
        Mutf8(&self.0)
    }

    /// Empties the string, and keeps its capacity.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Appends one UTF-16 unit.
    #[inline]
    pub fn push_unit(&mut self, unit: u16) {
        let low = |bits: u16| 0x80 | (bits & 0x3f) as u8;
        match unit {
            1..0x80 => self.0.push(unit as u8),
            0 | 0x80..0x800 => self.0.extend([0xc0 | (unit >> 6) as u8, low(unit)]),
            _ => self.0.extend([0xe0 | (unit >> 12) as u8, low(unit >> 6), low(unit)]),
        }
    }

    /// Encodes and appends `text`.
    pub fn push_str(&mut self, text: &str) {
        if is_valid_mutf8(text) {
            self.0.extend_from_slice(text.as_bytes());
        } else {
            text.encode_utf16().for_each(|unit| self.push_unit(unit));
        }
    }

    /// Appends text that is already encoded.
    #[inline]
    pub fn push(&mut self, text: Mutf8<'_>) {
        self.0.extend_from_slice(text.0);
    }
}

impl From<&str> for Mutf8Buf {
    fn from(text: &str) -> Self {
        let mut encoded = Self::default();
        encoded.push_str(text);
        encoded
    }
}

impl From<Mutf8<'_>> for Mutf8Buf {
    fn from(text: Mutf8<'_>) -> Self {
        text.to_buf()
    }
}

impl FromIterator<u16> for Mutf8Buf {
    fn from_iter<I: IntoIterator<Item = u16>>(units: I) -> Self {
        let mut encoded = Self::default();
        units.into_iter().for_each(|unit| encoded.push_unit(unit));
        encoded
    }
}

impl Ord for Mutf8Buf {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_mutf8().cmp(&other.as_mutf8())
    }
}

impl PartialOrd for Mutf8Buf {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Mutf8Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_mutf8().fmt(f)
    }
}

impl fmt::Debug for Mutf8Buf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_mutf8().fmt(f)
    }
}
