//! A string pool (`ResStringPool`). Strings are only appended, so indices are stable. They are decoded
//! lazily, so a malformed string affects only the lookups of that string.

mod append;

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;
use zerocopy::little_endian::U32;

use crate::Result;
use crate::chunk::{self, Chunk};
use crate::limits::{MAX_NAME_BYTES, MAX_SPAN_DEPTH, MAX_TRUNCATED_LENGTH_STEPS};
use dexsmith_base::bytes::{append_u16s, append_u32s, get_slice, pad_to_4, read_at, read_u32_at, take};

/// The index that represents a missing string.
pub const NONE: u32 = u32::MAX;
const FLAG_UTF8: u32 = 1 << 8;
const HEADER_SIZE: usize = 28;

/// A list of UTF-8 or UTF-16 strings.
#[derive(Clone, Default)]
pub struct StringPool<'a> {
    is_utf8: bool,
    offsets: Cow<'a, [u8]>,
    data: Cow<'a, [u8]>,
    style_offsets: Cow<'a, [u8]>,
    styles: Cow<'a, [u8]>,
}

/// A style that applies to part of a string (`ResStringPool_span`).
pub(crate) struct Span {
    /// The string index of the tag and its attributes, such as `font;color=red`.
    pub name: u32,
    /// The UTF-16 code units that have the style.
    pub range: Range<usize>,
}

/// A string with its spans, outside a pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct StyledString {
    pub text: String,
    /// The tag of each span, with its UTF-16 code units.
    pub spans: Vec<(String, Range<u32>)>,
}

impl From<&str> for StyledString {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), spans: Vec::new() }
    }
}

impl<'a> StringPool<'a> {
    pub(crate) fn new_utf8() -> Self {
        Self { is_utf8: true, ..Self::default() }
    }

    pub(crate) fn parse(chunk: Chunk<'a>) -> Result<Self> {
        let parse = || {
            let fields: [U32; 5] = read_at(chunk.header(), 0)?;
            let [count, style_count, flags, data_start, styles_start] =
                fields.map(|field| field.get() as usize);
            let offsets = get_slice(chunk.body(), 0, count.checked_mul(4)?)?;
            let style_offsets = get_slice(chunk.body(), offsets.len(), style_count.checked_mul(4)?)?;
            let (strings, styles) = chunk.bytes.split_at_checked(match style_count {
                0 => chunk.bytes.len(),
                _ => styles_start,
            })?;
            let data = if count == 0 { &[] } else { strings.get(data_start..)? };
            let is_utf8 = flags as u32 & FLAG_UTF8 != 0;
            Some(Self {
                is_utf8,
                offsets: offsets.into(),
                data: data.into(),
                style_offsets: style_offsets.into(),
                styles: styles.into(),
            })
        };
        parse().ok_or_else(|| chunk.create_error("a string pool is malformed"))
    }

    /// The number of strings.
    pub fn len(&self) -> u32 {
        (self.offsets.len() / 4) as u32
    }

    /// Returns true if the pool has no strings.
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    /// Returns the UTF-8 or UTF-16 bytes of the string at `index`.
    fn get_encoded_bytes(&self, index: u32) -> Option<&[u8]> {
        let offset = read_u32_at(&self.offsets, (index as usize).checked_mul(4)?)? as usize;
        // A length has a second code unit if the high bit of the first is set.
        if self.is_utf8 {
            let mut rest = self.data.get(offset..)?;
            let mut read_length = || match usize::from(take::<u8>(&mut rest)?) {
                high @ 0x80.. => Some((high & 0x7f) << 8 | usize::from(take::<u8>(&mut rest)?)),
                short => Some(short),
            };
            let (_units, len) = (read_length()?, read_length()?);
            // aapt stored only 15 bits of a greater length. Like Android, find the terminator that it implies.
            let mut lengths = (len..rest.len()).step_by(0x8000).take(MAX_TRUNCATED_LENGTH_STEPS);
            rest.get(..lengths.find(|&len| rest[len] == 0).unwrap_or(len))
        } else {
            let mut rest = self.data.get(offset & !1..)?;
            let mut read_unit = || take(&mut rest).map(|unit| usize::from(u16::from_le_bytes(unit)));
            let len = match read_unit()? {
                high @ 0x8000.. => (high & 0x7fff) << 16 | read_unit()?,
                short => short,
            };
            rest.get(..len.checked_mul(2)?)
        }
    }

    /// Returns the encoded size in bytes of the string at `index`, or 0 if it is malformed.
    pub fn get_size(&self, index: u32) -> usize {
        self.get_encoded_bytes(index).map_or(0, <[u8]>::len)
    }

    /// Yields the spans of the string at `index`, in the order of their start tags.
    pub(crate) fn get_spans(&self, index: u32) -> impl Iterator<Item = Span> {
        let offset =
            (index as usize).checked_mul(4).and_then(|offset| read_u32_at(&self.style_offsets, offset));
        let mut rest = offset.and_then(|offset| self.styles.get(offset as usize & !3..)).unwrap_or_default();
        std::iter::from_fn(move || {
            let [name, first, last] = take::<[U32; 3]>(&mut rest)?.map(U32::get);
            // The last unit of an empty span precedes its first.
            (name != NONE).then(|| Span { name, range: first as usize..last.wrapping_add(1) as usize })
        })
        .fuse()
    }

    /// Decodes the string at `index`, regardless of its length.
    pub fn get_string(&self, index: u32) -> Option<Cow<'_, str>> {
        let encoded = self.get_encoded_bytes(index)?;
        if self.is_utf8 {
            return Some(
                str::from_utf8(encoded).map_or_else(|_| decode_cesu8(encoded).into(), Cow::Borrowed),
            );
        }
        let units = char::decode_utf16(decode_utf16_units(encoded));
        Some(units.map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }

    /// Decodes the string at `index` if it has at most [`MAX_NAME_BYTES`] bytes. The limit bounds the cost of many
    /// references to one large string.
    pub fn get_name(&self, index: u32) -> Option<Cow<'_, str>> {
        self.get_encoded_bytes(index)
            .filter(|encoded| encoded.len() <= MAX_NAME_BYTES)
            .and_then(|_| self.get_string(index))
    }

    /// Returns true if the string at `index` is `text`.
    pub fn equals(&self, index: u32, text: &str) -> bool {
        self.get_encoded_bytes(index).is_some_and(|encoded| match self.is_utf8 {
            true => encoded == text.as_bytes() || !text.is_ascii() && *encoded == *encode_cesu8(text),
            false => decode_utf16_units(encoded).eq(text.encode_utf16()),
        })
    }

    /// Returns the first index of `text`, by linear search.
    pub fn find_string(&self, text: &str) -> Option<u32> {
        (0..self.len()).find(|&index| self.equals(index, text))
    }

    /// Decodes the string at `index` with its spans. Their number is bounded by the length of the string.
    pub(crate) fn get_styled(&self, index: u32) -> StyledString {
        let text = self.get_string(index).unwrap_or_default().into_owned();
        let spans = self.get_spans(index).take(text.len() + MAX_SPAN_DEPTH).map(|span| {
            (
                self.get_name(span.name).unwrap_or_default().into_owned(),
                span.range.start as u32..span.range.end as u32,
            )
        });
        StyledString { spans: spans.collect(), text }
    }

    /// Yields the index of each string that may be the tag of a span.
    pub(crate) fn list_span_names(&self) -> impl Iterator<Item = u32> {
        // Each list of spans ends with one word, so a tag may be at any word.
        let mut words = self.styles.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        std::iter::from_fn(move || words.find(|&word| word != NONE).inspect(|_| _ = words.nth(1)))
    }

    /// Makes the strings at `indices` empty, and overwrites their bytes, unless another string shares them.
    pub(crate) fn erase_strings(&mut self, indices: &HashSet<u32>) {
        let get_range = |index: u32| {
            let (start, encoded) =
                (read_u32_at(&self.offsets, index as usize * 4)? as usize, self.get_encoded_bytes(index)?);
            Some(start..self.data.subslice_range(encoded)?.end)
        };
        let mut ranges = Vec::from_iter(
            (0..self.len()).filter_map(|index| Some((get_range(index)?, indices.contains(&index)))),
        );
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        let mut previous_end = 0;
        for (index, (range, is_erased)) in ranges.iter().enumerate() {
            let next_start = ranges.get(index + 1).map_or(usize::MAX, |(next, _)| next.start);
            if *is_erased && previous_end <= range.start && range.end <= next_start {
                self.data.to_mut()[range.clone()].fill(0);
            }
            previous_end = previous_end.max(range.end);
        }
    }

    /// Returns true if the pool can store `text`. The lengths in a UTF-8 pool have 15 bits.
    pub(crate) fn can_encode(&self, text: &str) -> bool {
        !self.is_utf8 || encode_cesu8(text).len() < 0x8000
    }

    /// Appends a string, and returns its index. A UTF-8 pool takes at most 32,767 bytes.
    pub fn push(&mut self, text: &str) -> u32 {
        let index = self.len();
        let data = self.data.to_mut();
        data.resize(data.len().next_multiple_of(if self.is_utf8 { 1 } else { 2 }), 0);
        append_u32s(self.offsets.to_mut(), [data.len() as u32]);
        let unit_count = text.encode_utf16().count();
        if self.is_utf8 {
            let bytes = encode_cesu8(text);
            for length in [unit_count, bytes.len()] {
                data.extend((length >= 0x80).then_some(0x80 | (length >> 8) as u8));
                data.push(length as u8);
            }
            data.extend(bytes.iter().chain(&[0]));
        } else {
            append_u16s(data, (unit_count >= 0x8000).then_some(0x8000 | (unit_count >> 16) as u16));
            append_u16s(data, [unit_count as u16].into_iter().chain(text.encode_utf16()).chain([0]));
        }
        index
    }

    /// Appends a string with `spans`, each with the index of its tag, and returns its index.
    pub(crate) fn push_styled(&mut self, text: &str, spans: &[(u32, Range<u32>)]) -> u32 {
        let index = self.push(text);
        if !spans.is_empty() {
            // A style has the index of its string, so each earlier string without one gets an empty list.
            let (offsets, styles) = (self.style_offsets.to_mut(), self.styles.to_mut());
            pad_to_4(styles);
            offsets.truncate(index as usize * 4);
            let unstyled_count = index as usize - offsets.len() / 4;
            append_u32s(offsets, std::iter::repeat_n(styles.len() as u32, unstyled_count));
            append_u32s(styles, [NONE]);
            append_u32s(offsets, [styles.len() as u32]);
            append_u32s(
                styles,
                spans.iter().flat_map(|(name, range)| [*name, range.start, range.end.wrapping_sub(1)]),
            );
            // Android requires a whole span of terminators at the end of the pool.
            append_u32s(styles, [NONE; 3]);
        }
        index
    }

    pub(crate) fn to_chunk(&self) -> Vec<u8> {
        let data_start = HEADER_SIZE + self.offsets.len() + self.style_offsets.len();
        let padding = &[0; 3][..self.data.len().wrapping_neg() % 4];
        let styles_start =
            if self.styles.is_empty() { 0 } else { data_start + self.data.len() + padding.len() };
        let flags = if self.is_utf8 { FLAG_UTF8 } else { 0 };
        let style_count = (self.style_offsets.len() / 4) as u32;
        let header =
            chunk::encode_words(&[self.len(), style_count, flags, data_start as u32, styles_start as u32]);
        let body = [&*self.offsets, &self.style_offsets, &self.data, padding, &self.styles].concat();
        chunk::build_chunk(chunk::STRING_POOL, &header, &body)
    }
}

fn decode_utf16_units(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes)
}

/// Encodes CESU-8, because Android passes the bytes to JNI as modified UTF-8.
fn encode_cesu8(text: &str) -> Cow<'_, [u8]> {
    if text.bytes().all(|byte| byte < 0xf0) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    for unit in text.encode_utf16() {
        match char::from_u32(unit.into()) {
            Some(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            None => bytes.extend([
                0xe0 | (unit >> 12) as u8,
                0x80 | (unit >> 6 & 0x3f) as u8,
                0x80 | (unit & 0x3f) as u8,
            ]),
        }
    }
    bytes.into()
}

/// Decodes CESU-8: aapt2 encodes a character above U+FFFF as two surrogates of three bytes each.
fn decode_cesu8(mut bytes: &[u8]) -> String {
    let mut units = Vec::new();
    while let Some((&first, rest)) = bytes.split_first() {
        let extra = (first.leading_ones() as usize).saturating_sub(1).min(3).min(rest.len());
        let lead = u32::from(first) & (0xff >> first.leading_ones());
        let code = rest[..extra].iter().fold(lead, |code, byte| code << 6 | u32::from(byte & 0x3f));
        match char::from_u32(code) {
            Some(character) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
            None => units.push(u16::try_from(code).unwrap_or(0xfffd)),
        }
        bytes = &rest[extra..];
    }
    String::from_utf16_lossy(&units)
}
