//! A cache of the formatted text of frequently referenced pool entries.

use dexsmith_dex::{DexFile, Pool};

use super::text::TextBuffer;
use crate::limits::MAX_REFERENCE_CACHE_SIZE;

/// Sizes that cover nearly all names and descriptors, so that one fixed-size copy writes an entry.
const NAME_COPY_SIZE: usize = 32;
const DESCRIPTOR_COPY_SIZE: usize = 96;

/// The form in which an entry is cached. Whole member references are not cached: they would take ten times
/// the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    /// A string as a member name.
    Name,
    /// A string in quotes, as the name of a parameter or a local.
    Quoted,
    Type,
    Proto,
}

pub(super) struct ReferenceTextCache {
    text: Vec<u8>,
    /// For each kind and pool index, the start and end offset in `text`. An end of zero means not cached.
    spans: [Vec<[u32; 2]>; 4],
}

impl ReferenceTextCache {
    pub fn new(dex: &DexFile<'_>) -> Self {
        let pools = [Pool::String, Pool::String, Pool::Type, Pool::Proto];
        Self { text: Vec::new(), spans: pools.map(|pool| vec![[0; 2]; dex.count(pool)]) }
    }

    #[inline(always)]
    fn span(&self, kind: TextKind, index: u32) -> Option<std::ops::Range<usize>> {
        let &[start, end] = self.spans[kind as usize].get(index as usize)?;
        (end != 0).then_some(start as usize..end as usize)
    }

    #[inline]
    pub fn get(&self, kind: TextKind, index: u32) -> Option<&[u8]> {
        self.text.get(self.span(kind, index)?)
    }

    /// Appends an entry's text. Returns false if it is not cached.
    #[inline(always)]
    pub fn write(&self, kind: TextKind, index: u32, out: &mut Vec<u8>) -> bool {
        let Some(span) = self.span(kind, index) else { return false };
        match kind {
            TextKind::Name | TextKind::Quoted => {
                out.append_short_prefix::<NAME_COPY_SIZE>(span.len(), &self.text[span.start..])
            }
            TextKind::Type | TextKind::Proto => {
                out.append_short_prefix::<DESCRIPTOR_COPY_SIZE>(span.len(), &self.text[span.start..])
            }
        };
        true
    }

    /// Caches `text` for the entry at `index`, which must be in range, unless the cache is full.
    pub fn insert(&mut self, kind: TextKind, index: u32, text: &[u8]) {
        let start = self.text.len();
        if start + text.len() <= MAX_REFERENCE_CACHE_SIZE {
            self.text.append_text(text);
            self.spans[kind as usize][index as usize] = [start as u32, self.text.len() as u32];
        }
    }
}
