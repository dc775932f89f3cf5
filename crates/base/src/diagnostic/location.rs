//! Locations in source text and in binary files.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::limits::{MAX_EXCERPT_PREFIX, MAX_EXCERPT_SUFFIX};
use crate::{ItemRef, LineColumn, Source, Span, escape_control_chars};

/// The location of a [`Diagnostic`](super::Diagnostic). Each field is set only if it is known.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub struct Location {
    /// The file or archive entry, such as `app.apk/classes2.dex`. It is not escaped.
    pub file: Option<String>,
    /// The range in the file's source text.
    pub range: Option<Box<SourceRange>>,
    /// The class, member or other pool entry.
    pub item: Option<Item>,
    /// The address in the method's code, in 16-bit units.
    pub address: Option<u32>,
    /// The byte offset in the DEX file or container.
    pub offset: Option<usize>,
}

/// The part of a program that a [`Location`] is in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Item {
    /// A class, field or method.
    Reference(ItemRef),
    /// Display text for a pool entry that has no [`ItemRef`]: another kind of entry (`call_site_3`), an
    /// unreadable one (`method@7`), or one whose name is truncated.
    Description(String),
}

impl Item {
    /// The length of the reference or description in bytes.
    pub fn byte_length(&self) -> usize {
        match self {
            Self::Reference(reference) => reference.byte_length(),
            Self::Description(text) => text.len(),
        }
    }
}

impl From<ItemRef> for Item {
    fn from(reference: ItemRef) -> Self {
        Self::Reference(reference)
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reference(reference) => reference.fmt(f),
            Self::Description(text) => f.write_str(&escape_control_chars(text)),
        }
    }
}

/// A secondary location of a diagnostic, such as the first definition of a duplicate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Label {
    /// The name of the source file. It is not escaped.
    pub file: String,
    /// The range in that file.
    pub range: SourceRange,
    /// The text that is shown next to the range.
    pub message: String,
}

/// A range of source text, with a copy of its first line, so that rendering does not need the [`Source`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SourceRange {
    /// The byte range.
    pub span: Span,
    /// The position of the first character.
    pub start: LineColumn,
    /// The position after the last character.
    pub end: LineColumn,
    pub(super) excerpt: Excerpt,
}

/// The bounded part of a source line that a snippet shows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Excerpt {
    /// The text, with each control character other than a tab replaced by U+FFFD.
    pub text: String,
    /// The byte range of `text` to underline.
    pub highlight: Range<usize>,
    /// Whether `text` starts at the first column.
    pub starts_line: bool,
}

impl SourceRange {
    pub(super) fn new(source: &Source<'_>, span: Span) -> Self {
        let [start, end] =
            [span.start, span.end.max(span.start)].map(|offset| source.line_column(offset as usize));
        Self { span, start, end, excerpt: Excerpt::new(source.text(), span, start.column) }
    }
}

impl Excerpt {
    /// Extracts the context of `span`, which starts at `column`, from its first line in `text`.
    fn new(text: &str, span: Span, column: usize) -> Self {
        let start = text.floor_char_boundary(span.start as usize);
        let prefix_start = text.floor_char_boundary(start.saturating_sub(MAX_EXCERPT_PREFIX));
        let prefix = text[prefix_start..start].rsplit(['\n', '\r']).next().unwrap_or_default();
        let rest = &text[start..text.floor_char_boundary(start + MAX_EXCERPT_SUFFIX)];
        let rest = rest.split(['\n', '\r']).next().unwrap_or_default();
        let (highlighted, suffix) = rest.split_at(rest.floor_char_boundary(span.range().len()));
        let starts_line = prefix.chars().count() + 1 >= column;
        let [prefix, highlighted, suffix] = [prefix, highlighted, suffix]
            .map(|part| part.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}"));
        let highlight = prefix.len()..prefix.len() + highlighted.len();
        Self { text: prefix + &highlighted + &suffix, highlight, starts_line }
    }
}
