//! Source text, byte spans, and their conversion to lines and columns.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

/// The distance in bytes between two entries of a line index. A lookup scans at most this many bytes,
/// regardless of line length.
const LINE_INDEX_STRIDE: usize = 4096;

/// A byte range in the decoded text of a [`Source`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Span {
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// The span as a range, for slicing.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl From<Range<usize>> for Span {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// A position in source text. LF, CR LF and a lone CR each end a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineColumn {
    /// The 1-based line number.
    pub line: usize,
    /// The 1-based column, in Unicode scalar values.
    pub column: usize,
}

impl LineColumn {
    /// Advances from the position of `range.start` in `text` to the position of `range.end`.
    fn advance(mut self, text: &[u8], range: Range<usize>) -> Self {
        let mut column_start = range.start;
        let line_breaks = memchr::memchr2_iter(b'\n', b'\r', &text[range.clone()]);
        for offset in line_breaks.map(|offset| range.start + offset) {
            if !text[offset..].starts_with(b"\r\n") {
                (self, column_start) = (Self { line: self.line + 1, column: 1 }, offset + 1);
            }
        }
        let is_leading_byte = |byte: &&u8| !(0x80..0xc0).contains(*byte);
        self.column += text[column_start..range.end].iter().filter(is_leading_byte).count();
        self
    }
}

/// The text of a smali file, patch or mapping, with the file name that diagnostics show.
#[derive(Debug, Clone)]
pub struct Source<'a> {
    name: Cow<'a, str>,
    text: Cow<'a, str>,
    is_lossy: bool,
    /// The position of every [`LINE_INDEX_STRIDE`]th byte. Built lazily, because only diagnostics use it.
    line_index: OnceLock<Vec<LineColumn>>,
}

impl<'a> Source<'a> {
    /// Wraps `text` that is already decoded.
    pub fn new(name: impl Into<Cow<'a, str>>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), text: text.into(), is_lossy: false, line_index: OnceLock::new() }
    }

    /// Decodes `bytes` as their byte order mark specifies, or else as UTF-8. Valid UTF-8 is borrowed.
    pub fn decode(name: impl Into<Cow<'a, str>>, bytes: &'a [u8]) -> Self {
        let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
        Self { is_lossy, ..Self::new(name, text) }
    }

    /// Copies the name and the text if they are borrowed.
    pub fn into_owned(self) -> Source<'static> {
        Source { is_lossy: self.is_lossy, ..Source::new(self.name.into_owned(), self.text.into_owned()) }
    }

    /// The file name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text, which [`Span`]s index.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether decoding replaced invalid bytes with U+FFFD.
    #[inline]
    pub fn is_lossy(&self) -> bool {
        self.is_lossy
    }

    /// Converts a byte `offset` to a line and column. An offset past the end maps to the end of the text.
    pub fn line_column(&self, offset: usize) -> LineColumn {
        let (text, offset) = (self.text.as_bytes(), self.text.floor_char_boundary(offset));
        let line_index = self.line_index.get_or_init(|| {
            let mut positions = vec![LineColumn { line: 1, column: 1 }];
            for chunk in 0..text.len() / LINE_INDEX_STRIDE {
                let start = chunk * LINE_INDEX_STRIDE;
                positions.push(positions[chunk].advance(text, start..start + LINE_INDEX_STRIDE));
            }
            positions
        });
        let chunk = offset / LINE_INDEX_STRIDE;
        line_index[chunk].advance(text, chunk * LINE_INDEX_STRIDE..offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_column_handles_every_line_ending_across_index_entries() {
        for line_ending in ["\n", "\r\n", "\r"] {
            let line = format!("é€x{line_ending}");
            let source = Source::new("test", line.repeat(LINE_INDEX_STRIDE));
            for index in 0..LINE_INDEX_STRIDE {
                let position = source.line_column(index * line.len() + "é€".len());
                assert_eq!(position, LineColumn { line: index + 1, column: 3 });
            }
            assert_eq!(source.line_column(usize::MAX), LineColumn { line: LINE_INDEX_STRIDE + 1, column: 1 });
        }
    }
}
