//! Formatting of numbers and string literals without the overhead of `fmt`.

use dexsmith_dex::Mutf8;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

static NEEDS_NO_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b' ';
    while byte <= b'~' {
        table[byte as usize] = !matches!(byte, b'"' | b'\'' | b'\\');
        byte += 1;
    }
    table
};

/// Appends to a byte buffer. Each method returns the buffer, for chaining.
pub(super) trait TextBuffer {
    fn append_text(&mut self, text: impl AsRef<[u8]>) -> &mut Self;

    /// Appends the first `length` bytes of `padded`. A fixed-size copy and a truncation are faster than a
    /// variable-size copy.
    #[inline(always)]
    fn append_prefix<const N: usize>(&mut self, length: usize, padded: &[u8; N]) -> &mut Self {
        self.append_text(padded).remove_last(N - length)
    }

    /// Appends the first `length` bytes of `source`, with a fast path for at most `N` bytes.
    #[inline(always)]
    fn append_short_prefix<const N: usize>(&mut self, length: usize, source: &[u8]) -> &mut Self {
        match source.first_chunk::<N>() {
            Some(padded) if length <= N => self.append_prefix(length, padded),
            _ => self.append_text(&source[..length]),
        }
    }

    /// Removes the last `length` bytes.
    fn remove_last(&mut self, length: usize) -> &mut Self;

    #[inline]
    fn append_indent(&mut self, levels: usize) -> &mut Self {
        (0..levels).fold(self, |out, _| out.append_text("    "))
    }

    #[inline(always)]
    fn append_decimal(&mut self, value: u32) -> &mut Self {
        if value >= 10_000 {
            return self.append_text(itoa::Buffer::new().format(value));
        }
        let digits = u32::from_le_bytes(
            [value / 1000, value / 100 % 10, value / 10 % 10, value % 10].map(|digit| digit as u8),
        );
        let zeros = (digits | 1 << 24).trailing_zeros() / 8;
        self.append_prefix(4 - zeros as usize, &((digits | 0x3030_3030) >> (8 * zeros)).to_le_bytes())
    }

    /// Appends hexadecimal digits, without a prefix.
    #[inline]
    fn append_hex(&mut self, value: u64) -> &mut Self {
        let length = (value | 1).ilog2() as usize / 4 + 1;
        if length <= 4 {
            return self.append_prefix(length, &to_hex_digits((value << (16 - 4 * length)) as u16));
        }
        let aligned = value << (64 - 4 * length);
        [48, 32, 16, 0]
            .iter()
            .fold(self, |out, shift| out.append_text(to_hex_digits((aligned >> shift) as u16)))
            .remove_last(16 - length)
    }

    /// Appends a signed hex number such as `-0x1f`.
    #[inline]
    fn append_signed_hex(&mut self, value: i64) -> &mut Self {
        if value < 0 { self.append_text("-0x") } else { self.append_text("0x") }
            .append_hex(value.unsigned_abs())
    }

    /// Appends an instruction's literal, with the suffix `L` only if it needs 64 bits.
    #[inline]
    fn append_literal(&mut self, value: i64) -> &mut Self {
        self.append_signed_hex(value).append_prefix(usize::from(i32::try_from(value).is_err()), b"L")
    }

    /// Appends one UTF-16 unit of a string literal, escaped if necessary.
    #[inline(always)]
    fn append_escaped(&mut self, unit: u16) -> &mut Self {
        match u8::try_from(unit) {
            Ok(byte) if NEEDS_NO_ESCAPE[usize::from(byte)] => self.append_text([byte]),
            Ok(byte @ b' '..=b'~') => self.append_text([b'\\', byte]),
            Ok(b'\n') => self.append_text("\\n"),
            Ok(b'\r') => self.append_text("\\r"),
            Ok(b'\t') => self.append_text("\\t"),
            _ => self.append_text("\\u").append_text(to_hex_digits(unit)),
        }
    }
}

impl TextBuffer for Vec<u8> {
    #[inline(always)]
    fn append_text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    #[inline(always)]
    fn remove_last(&mut self, length: usize) -> &mut Self {
        self.truncate(self.len() - length);
        self
    }
}

/// Constant text of less than `N` bytes, padded so that one fixed-size copy writes it. The last byte stores
/// its length.
#[derive(Clone, Copy)]
pub(super) struct PaddedText<const N: usize>([u8; N]);

impl<const N: usize> PaddedText<N> {
    pub const fn new(mut parts: &[&str]) -> Self {
        let (mut bytes, mut length) = ([0; N], 0);
        while let [part, rest @ ..] = parts {
            bytes.split_at_mut(length).1.split_at_mut(part.len()).0.copy_from_slice(part.as_bytes());
            (length, parts) = (length + part.len(), rest);
        }
        assert!(length < N);
        bytes[N - 1] = length as u8;
        Self(bytes)
    }

    #[inline(always)]
    pub fn write<'o>(&self, out: &'o mut Vec<u8>) -> &'o mut Vec<u8> {
        out.append_prefix(usize::from(self.0[N - 1]) % N, &self.0)
    }
}

#[inline(always)]
pub(super) fn to_hex_digits(value: u16) -> [u8; 4] {
    [12, 8, 4, 0].map(|shift| HEX_DIGITS[usize::from(value >> shift & 0xf)])
}

/// Appends `text` in double quotes. Everything but printable ASCII is escaped, so the result is safe for a
/// terminal.
pub fn write_string_literal(text: Mutf8<'_>, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    let prefix_length =
        bytes.iter().position(|&byte| !NEEDS_NO_ESCAPE[usize::from(byte)]).unwrap_or(bytes.len());
    out.append_text("\"").append_text(&bytes[..prefix_length]);
    for unit in Mutf8::new(&bytes[prefix_length..]).units() {
        out.append_escaped(unit);
    }
    out.append_text("\"");
}

/// Turns the lines from `start` on into comments, with the `#` after `column` bytes of indentation.
#[cold]
pub(super) fn comment_out(start: usize, column: usize, out: &mut Vec<u8>) {
    for line in out.split_off(start).split_inclusive(|&byte| byte == b'\n') {
        match line.split_at_checked(column).filter(|_| line != b"\n") {
            Some((indentation, rest)) => out.append_text(indentation).append_text("# ").append_text(rest),
            None => out.append_text(line),
        };
    }
}
