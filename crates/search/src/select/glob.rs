//! Glob patterns, in which `*` matches any sequence of bytes.

use dexsmith_dex::{Mutf8, Mutf8Buf, names};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Glob {
    /// The literal segments between the wildcards. There is one if the pattern has no wildcard.
    segments: Vec<Mutf8Buf>,
}

impl Glob {
    /// Parses `pattern`, in which a `\uXXXX` escape is a literal character.
    pub fn new(pattern: &str) -> Self {
        Self {
            segments: pattern.split('*').map(|segment| Mutf8Buf::from(&*names::unescape(segment))).collect(),
        }
    }

    /// Creates a pattern that matches only `text`, even if that contains `*`.
    pub fn from_literal(text: Mutf8<'_>) -> Self {
        Self { segments: vec![text.to_buf()] }
    }

    /// Returns the only matching text, if the pattern has no wildcard.
    pub fn as_literal(&self) -> Option<Mutf8<'_>> {
        (self.segments.len() == 1).then(|| self.segments[0].as_mutf8())
    }

    /// Returns true if the pattern matches all of `text`. Matching each segment at its first occurrence is
    /// sufficient, so this never backtracks.
    #[inline]
    pub fn matches(&self, text: Mutf8<'_>) -> bool {
        let [prefix, middle @ .., suffix] = &self.segments[..] else {
            return self.as_literal() == Some(text);
        };
        let (prefix, suffix) = (prefix.as_mutf8().as_bytes(), suffix.as_mutf8().as_bytes());
        let mut remainder = Some(text.as_bytes());
        // Skip empty comparisons: glibc's `memcmp` stalls on the dangling pointer of an empty slice.
        if !prefix.is_empty() {
            remainder = text.as_bytes().strip_prefix(prefix);
        }
        if !suffix.is_empty() {
            remainder = remainder.and_then(|remainder| remainder.strip_suffix(suffix));
        }
        remainder.is_some_and(|remainder| {
            let mut segments = middle.iter().map(|segment| segment.as_mutf8().as_bytes());
            let after_last = segments.try_fold(remainder, |remainder, segment| {
                memchr::memmem::find(remainder, segment).map(|offset| &remainder[offset + segment.len()..])
            });
            after_last.is_some()
        })
    }
}
