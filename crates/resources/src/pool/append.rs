//! Concatenates string pools.

use std::borrow::Cow;

use dexsmith_base::bytes::{append_u32s, pad_to_4};

use super::{NONE, StringPool};
use crate::limits::MAX_MERGED_SIZE;
use crate::{Error, Result};

impl StringPool<'_> {
    /// Appends every string of `other` with its spans. Returns the index of the first.
    pub(crate) fn append_pool(&mut self, other: &StringPool) -> Result<u32> {
        let first_index = self.len();
        if first_index == 0 {
            self.is_utf8 = other.is_utf8;
        }
        if self.is_utf8 == other.is_utf8 {
            pad_to_4(self.data.to_mut());
            append_offsets(&mut self.offsets, &other.offsets, self.data.len());
            self.data.to_mut().extend_from_slice(&other.data);
        } else {
            let max_size = self.data.len() + MAX_MERGED_SIZE.1 * (other.data.len() + other.offsets.len());
            for index in 0..other.len() {
                self.push_bounded(&other.get_string(index).unwrap_or_default(), max_size)?;
            }
        }
        if !other.style_offsets.is_empty() {
            self.append_styles(other, first_index);
        }
        Ok(first_index)
    }

    /// Like [`push`](Self::push), but fails if the pool cannot encode `text`, or would exceed `max_size` bytes.
    fn push_bounded(&mut self, text: &str, max_size: usize) -> Result<u32> {
        if !self.can_encode(text) || self.data.len() + text.len() > max_size {
            return Err(Error::limit_exceeded("a string is too long to convert to the base APK's encoding"));
        }
        Ok(self.push(text))
    }

    /// Appends the spans of `other`, whose strings start at `first_index` in this pool.
    fn append_styles(&mut self, other: &StringPool, first_index: u32) {
        // A style has the index of its string, so each earlier string without one gets an empty list.
        let (offsets, styles) = (self.style_offsets.to_mut(), self.styles.to_mut());
        pad_to_4(styles);
        offsets.truncate(first_index as usize * 4);
        let unstyled_count = first_index as usize - offsets.len() / 4;
        append_u32s(offsets, std::iter::repeat_n(styles.len() as u32, unstyled_count));
        append_u32s(styles, [NONE]);
        let other_offsets = &other.style_offsets[..other.style_offsets.len().min(other.offsets.len())];
        append_offsets(&mut self.style_offsets, other_offsets, styles.len());
        let mut words = other.styles.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        while let Some(tag) = words.next() {
            match tag {
                NONE => append_u32s(styles, [NONE]),
                _ => append_u32s(
                    styles,
                    [tag.saturating_add(first_index)].into_iter().chain(words.by_ref().take(2)),
                ),
            }
        }
        // Android requires a whole span of terminators at the end of the pool.
        append_u32s(styles, [NONE; 3]);
    }
}

/// Appends the 32-bit `offsets` to `out`, each increased by `shift`.
fn append_offsets(out: &mut Cow<[u8]>, offsets: &[u8], shift: usize) {
    let offsets = offsets.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    append_u32s(out.to_mut(), offsets.map(|offset| offset.saturating_add(shift as u32)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::Chunk;

    #[test]
    fn appends_styled_strings_in_either_encoding() {
        for mut other in [StringPool::new_utf8(), StringPool::default()] {
            let mut pool = StringPool::new_utf8();
            let bold = pool.push("b");
            pool.push_styled("base", &[(bold, 0..2)]);
            pool.push("plain");
            let italic = other.push("i");
            other.push_styled("größe", &[(italic, 1..4)]);
            assert_eq!(pool.append_pool(&other).unwrap(), 3);
            let bytes = pool.to_chunk();
            let pool = StringPool::parse(Chunk::parse(&bytes, 0).unwrap()).unwrap();
            assert_eq!(pool.get_styled(1).spans, [("b".to_owned(), 0..2)]);
            assert_eq!(pool.get_styled(2), "plain".into());
            assert_eq!(pool.get_styled(4).text, "größe");
            assert_eq!(pool.get_styled(4).spans, [("i".to_owned(), 1..4)]);
        }
    }
}
