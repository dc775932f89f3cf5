//! Strings: their encoding, declared length and sort order.

use dexsmith_base::{Rule, Thousands};
use dexsmith_dex::raw::{Section, U32};
use dexsmith_dex::{Cursor, DexFile, Error, Mutf8, Result, StringIdx};

use super::reporter::Reporter;
use super::sections::{Context, SectionItems, SectionWalker};
use crate::references::{display_reference, read_string_prefix};

pub(super) fn check_string_data(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let (mut previous, mut is_sorted) = (None, true);
    let items = walker.for_each_item(|cursor, reporter| {
        let units = cursor.read_uleb()? as usize;
        let is_ascii =
            count_ascii_prefix(cursor.remaining()) == units && cursor.remaining().get(units) == Some(&0);
        let length = if is_ascii { units } else { check_encoding(*cursor, units, reporter)? };
        is_sorted &= previous
            .replace(cursor.remaining())
            .is_none_or(|earlier| precedes(earlier, cursor.remaining(), length));
        *cursor = cursor.advanced_by(length + 1);
        Ok(())
    });
    context.are_strings_sorted.get_or_init(|| is_sorted);
    items
}

/// Whether the string at the start of `first` certainly sorts before the string of `length` bytes at the
/// start of `second`. Their NULs end the comparison, so it can compare whole words.
#[inline]
fn precedes(first: &[u8], second: &[u8], length: usize) -> bool {
    let chunks = first.as_chunks::<16>().0.iter().zip(second.as_chunks::<16>().0).take(length / 16 + 1);
    for (chunk_index, (left, right)) in chunks.enumerate() {
        let difference = u128::from_le_bytes(*left) ^ u128::from_le_bytes(*right);
        if difference != 0 {
            let byte_index = difference.trailing_zeros() as usize / 8;
            // The terminator sorts lowest, followed by the lead byte of an encoded NUL.
            let rank = |byte: u8| if byte == 0xc0 { 1 } else { 2 * u16::from(byte) };
            return chunk_index * 16 + byte_index < length
                && rank(left[byte_index]) < rank(right[byte_index]);
        }
    }
    false
}

/// Counts the leading bytes from 1 to 0x7f. The count may be too low within the last 16 bytes of `bytes`.
#[inline]
fn count_ascii_prefix(bytes: &[u8]) -> usize {
    const LOW_BIT_MASK: u128 = u128::MAX / 0xff;
    let mut length = 0;
    for chunk in bytes.as_chunks::<16>().0 {
        let word = u128::from_le_bytes(*chunk);
        let stops = (word.wrapping_sub(LOW_BIT_MASK) | word) & (LOW_BIT_MASK << 7);
        if stops != 0 {
            return length + stops.trailing_zeros() as usize / 8;
        }
        length += 16;
    }
    length
}

/// Checks a string that may be non-ASCII, and returns its length in bytes. Its NUL delimits it, so the
/// traversal continues after an error.
#[inline(never)]
fn check_encoding(text: Cursor<'_>, declared_units: usize, reporter: &mut Reporter<'_>) -> Result<usize> {
    let (mut rest, mut units) = (text.remaining(), 0);
    let length = |rest: &[u8]| text.remaining().len() - rest.len();
    loop {
        let run = count_ascii_prefix(rest);
        (rest, units) = (&rest[run..], units + run);
        rest = match rest {
            [0, ..] => break,
            [..0x80, rest @ ..] | [0xc0, 0x80, rest @ ..] | [0xc2..0xe0, 0x80..0xc0, rest @ ..] => rest,
            [0xe0, 0xa0..0xc0, 0x80..0xc0, rest @ ..] | [0xe1..0xf0, 0x80..0xc0, 0x80..0xc0, rest @ ..] => {
                rest
            }
            _ => {
                let remaining_length = memchr::memchr(0, rest)
                    .ok_or_else(|| Error::malformed_at(text.offset(), "it has no terminating NUL"))?;
                let message = format_args!(
                    "a string contains {:02x?}, which is not MUTF-8",
                    &rest[..remaining_length.min(3)]
                );
                reporter.add_error(Rule::StringEncoding, text.offset() + length(rest), message);
                return Ok(length(rest) + remaining_length);
            }
        };
        units += 1;
    }
    if units != declared_units {
        let message = format_args!(
            "a string has {} UTF-16 units, but its utf16_size is {}",
            Thousands(units),
            Thousands(declared_units)
        );
        reporter.add_error(Rule::StringLength, reporter.item_offset, message);
    }
    Ok(length(rest))
}

/// Reads a string as Android does: up to its NUL, regardless of its declared length.
#[inline]
pub(super) fn read_stored_text<'a>(dex: &DexFile<'a>, index: StringIdx) -> Option<Mutf8<'a>> {
    read_string_prefix(dex, index.0, usize::MAX).map(Mutf8::new)
}

pub(super) fn check_string_ids(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let (dex, items) = (context.dex, context.targets(Section::StringData));
    let stored_in_order = context.are_strings_sorted.get() == Some(&true);
    let mut previous = None;
    walker.for_each_row(|index, offset: &U32, reporter| {
        let index = StringIdx(index);
        if items.check_required(offset.get(), reporter.item_offset, "string_data_off", reporter)
            && let Some((earlier, earlier_offset)) = previous.replace((index, *offset))
            // Compilers store strings in sorted order, and then comparing the offsets is sufficient.
            && !(stored_in_order && earlier_offset < *offset)
            && read_stored_text(dex, earlier) >= read_stored_text(dex, index)
        {
            let (current, earlier) = (display_reference(dex, index), display_reference(dex, earlier));
            let message = format_args!(
                "the string {current} is not after {earlier}; strings must be sorted and unique"
            );
            reporter.add_error(Rule::StringOrder, reporter.item_offset, message);
        }
    })
}
