//! The smali lexer. The parser requests the kind of token that it expects, so there are no reserved words and
//! no token buffer.

mod errors;
mod number;
mod quoted;

use dexsmith_dex::names;

use crate::limits::{MAX_DECLARATIONS, MAX_ELEMENTS, MAX_SOURCE_SIZE};
use crate::patch::{ResourceIds, Spanned};
use crate::{Diagnostic, MAX_ERRORS, Source, Span};

pub use errors::Parse;
pub(crate) use errors::{ErrorReported, ParseResult};
pub use number::parse_number;
pub(crate) use number::{DefaultIntType, to_register_bits};
pub(crate) use quoted::Escapes;

static NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 0x80 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'$' | b'-' | b'_');
        byte += 1;
    }
    table
};

/// A cursor into a source, always at the start of a token, with the errors reported so far.
pub(crate) struct Scanner<'a> {
    pub source: &'a Source<'a>,
    text: &'a str,
    offset: usize,
    /// The end offset of the previous token.
    previous_end: usize,
    errors: Vec<Diagnostic>,
    /// The offset of the last misspelled or misplaced `.end` directive.
    unmatched_end_offset: usize,
    /// Scanning stops when the number of errors exceeds this limit.
    max_errors: usize,
    declaration_count: usize,
    element_count: usize,
    /// The IDs that are known, if the source may have resource references.
    pub resource_ids: Option<&'a ResourceIds>,
    /// The resource references so far.
    pub resource_references: Vec<Spanned<String>>,
}

/// A saved scanner state, for [`Scanner::rewind`].
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    offset: usize,
    previous_end: usize,
    error_count: usize,
    max_errors: usize,
    declaration_count: usize,
    element_count: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a Source<'a>) -> Self {
        let text = source.text();
        if text.len() <= MAX_SOURCE_SIZE {
            let bom_length = text.len() - text.trim_start_matches('\u{feff}').len();
            return Self::for_span(source, (bom_length..text.len()).into());
        }
        let mut scanner = Self::for_span(source, Span::default());
        let message = format_args!("the file is larger than the limit of {} MiB", MAX_SOURCE_SIZE >> 20);
        scanner.report_error(Span::default(), message, "split it into several files");
        scanner
    }

    /// Creates a scanner that is restricted to `span`.
    pub fn for_span(source: &'a Source<'a>, span: Span) -> Self {
        let text = &source.text()[..source.text().floor_char_boundary(span.end as usize)];
        let offset = text.floor_char_boundary(span.start as usize);
        let mut scanner = Self {
            source,
            text,
            offset,
            previous_end: offset,
            errors: Vec::new(),
            unmatched_end_offset: 0,
            max_errors: MAX_ERRORS,
            declaration_count: 0,
            element_count: 0,
            resource_ids: None,
            resource_references: Vec::new(),
        };
        scanner.advance(0);
        scanner
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    pub fn at_end(&self) -> bool {
        self.offset >= self.text.len() || self.errors.len() > self.max_errors
    }

    /// The unconsumed text.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.offset..).unwrap_or_default()
    }

    /// Returns the next byte, or zero at the end of the text.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.text.as_bytes().get(self.offset + distance).copied().unwrap_or(0)
    }

    /// Returns the next `length` bytes as text.
    #[inline]
    pub fn peek_text(&self, length: usize) -> &'a str {
        &self.text[self.offset..self.offset + length]
    }

    /// Returns the span of the next `length` bytes.
    #[inline]
    pub fn peek_span(&self, length: usize) -> Span {
        (self.offset..self.offset + length).into()
    }

    /// Returns the span from `start` to the end of the previous token.
    #[inline]
    pub fn span_from(&self, start: usize) -> Span {
        (start..self.previous_end.max(start)).into()
    }

    #[inline]
    pub fn slice(&self, span: Span) -> &'a str {
        &self.text[span.range()]
    }

    /// Consumes a token of `length` bytes, and the whitespace and comments after it.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.previous_end = self.offset + length;
        self.offset = skip_trivia(self.text.as_bytes(), self.previous_end);
    }

    /// Returns the distance to the next whitespace byte, or 0 if there is none within 32 bytes. For long
    /// tokens this estimate is cheaper than scanning a name.
    #[inline(always)]
    pub fn find_whitespace(&self) -> usize {
        let chunks = self.rest().as_chunks::<8>().0.iter().take(4).enumerate();
        let mut whitespace_masks = chunks
            .map(|(chunk_index, chunk)| (chunk_index, mask_bytes_below(u64::from_le_bytes(*chunk), b'!')));
        whitespace_masks
            .find(|&(_, mask)| mask != 0)
            .map_or(0, |(chunk_index, mask)| 8 * chunk_index + mask.trailing_zeros() as usize / 8)
    }

    /// Returns the first byte of the token that follows the next `length` bytes.
    #[inline]
    pub fn peek_after(&self, length: usize) -> u8 {
        self.peek_at(skip_trivia(self.rest(), length))
    }

    /// Consumes `symbol` if it is next.
    #[inline(always)]
    pub fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol.as_bytes());
        if is_next {
            self.advance(symbol.len());
        }
        is_next
    }

    /// Consumes `symbol`, or reports an error whose help shows `example`.
    #[inline(always)]
    pub fn expect(&mut self, symbol: &str, example: &str) -> ParseResult<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.report_expected_symbol(symbol, example)) }
    }

    /// Consumes the name or directive `word` if it is next and is not a prefix of a longer name.
    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        !is_name_byte(self.peek_at(word.len())) && self.eat(word)
    }

    /// Consumes the name of one of `choices`, and returns its value. `description` names the choice in an
    /// error.
    pub fn parse_choice<T: Copy>(&mut self, choices: &[(T, &str)], description: &str) -> ParseResult<T> {
        match choices.iter().find(|(_, name)| self.eat_word(name)) {
            Some(&(choice, _)) => Ok(choice),
            None => Err(self.report_expected_one_of(
                description,
                &choices.iter().map(|&(_, name)| name).collect::<Vec<_>>(),
            )),
        }
    }

    /// Returns the distance to the end of the unquoted name that starts `distance` bytes ahead.
    #[inline]
    pub fn find_name_end(&self, mut distance: usize) -> usize {
        while is_name_byte(self.peek_at(distance)) {
            distance += 1;
        }
        if self.peek_at(distance).is_ascii() { distance } else { self.find_unicode_name_end(distance) }
    }

    #[cold]
    fn find_unicode_name_end(&self, distance: usize) -> usize {
        let rest = &self.text[self.offset + distance..];
        distance + rest.find(|c| !names::is_name_char(c) || names::is_name_space(c)).unwrap_or(rest.len())
    }

    /// Returns the next unquoted name, which may be empty.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        self.peek_text(self.find_name_end(0))
    }

    /// Returns the next directive, such as `.line` or `.end method`, or an empty string.
    #[inline]
    pub fn peek_directive(&self) -> &'a str {
        if self.peek() != b'.' {
            return "";
        }
        match self.peek_text(self.find_name_end(1)) {
            first @ (".end" | ".restart") if self.peek_at(first.len()) == b' ' => {
                self.peek_text(self.find_name_end(first.len() + 1))
            }
            directive => directive,
        }
    }

    /// Returns the distance to the end of the line.
    #[inline]
    pub fn find_line_end(&self) -> usize {
        find_line_end(self.rest())
    }

    /// Whether a line break or the end of the text follows the previous token.
    pub fn at_new_line(&self) -> bool {
        self.is_new_line_at(self.create_checkpoint())
    }

    pub fn is_new_line_at(&self, Checkpoint { offset, previous_end, .. }: Checkpoint) -> bool {
        offset >= self.text.len()
            || find_line_end(&self.text.as_bytes()[previous_end..offset]) < offset - previous_end
    }

    pub fn create_checkpoint(&self) -> Checkpoint {
        let Self { offset, previous_end, max_errors, declaration_count, element_count, .. } = *self;
        Checkpoint {
            offset,
            previous_end,
            error_count: self.errors.len(),
            max_errors,
            declaration_count,
            element_count,
        }
    }

    /// Restores `bookmark`, and discards the errors reported after it.
    pub fn rewind(&mut self, bookmark: Checkpoint) {
        (self.offset, self.previous_end) = (bookmark.offset, bookmark.previous_end);
        (self.max_errors, self.declaration_count, self.element_count) =
            (bookmark.max_errors, bookmark.declaration_count, bookmark.element_count);
        self.errors.truncate(bookmark.error_count);
    }

    /// Counts the next class, member or part of a patch against [`MAX_DECLARATIONS`].
    #[inline]
    pub fn count_declaration(&mut self) {
        self.declaration_count += 1;
        if self.declaration_count > MAX_DECLARATIONS {
            self.abort_on_limit("a file", MAX_DECLARATIONS, "classes, members and parts of a patch");
        }
    }

    /// Counts an encoded value or a payload entry against [`MAX_ELEMENTS`].
    #[inline]
    pub fn count_element(&mut self) {
        self.element_count += 1;
        if self.element_count > MAX_ELEMENTS {
            self.abort_on_limit("a file", MAX_ELEMENTS, "values and entries of tables");
        }
    }

    /// Skips to the next of `directives`. Returns false if none occurs.
    pub fn skip_to(&mut self, directives: &[&str]) -> bool {
        while !self.at_end() && !directives.contains(&self.peek_directive()) {
            self.advance(self.token_length());
        }
        !self.at_end()
    }

    /// Returns the span of the rest of the line, excluding a trailing comment.
    pub fn line_span(mut self) -> Span {
        let start = self.offset;
        loop {
            self.advance(self.token_length());
            if self.at_new_line() {
                return self.span_from(start);
            }
        }
    }

    /// Returns the length of the next token: a quoted literal, a directive, a word including its slashes, or
    /// one character.
    pub fn token_length(&self) -> usize {
        match self.peek() {
            quote @ (b'"' | b'\'' | b'`') => {
                return self.measure_quoted_text(quote).unwrap_or(self.find_line_end());
            }
            b'.' => return self.peek_directive().len(),
            _ => {}
        }
        let mut length = self.find_name_end(0);
        while length > 0 && self.peek_at(length) == b'/' {
            length = self.find_name_end(length + 1);
        }
        length.max(self.text[self.offset..].chars().next().map_or(0, char::len_utf8))
    }
}

#[inline(always)]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

#[inline]
fn find_line_end(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}

/// Sets the top bit of the first byte of `word` that is less than `limit`. The later bytes of the result are
/// unspecified.
#[inline(always)]
fn mask_bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(u64::from_le_bytes([limit; 8])) & !word & u64::from_le_bytes([0x80; 8])
}

/// Returns the offset of the next token. The common cases, no whitespace or one space, are handled inline.
#[inline(always)]
fn skip_trivia(bytes: &[u8], offset: usize) -> usize {
    match bytes.get(offset..offset + 2) {
        Some([b'$'..=u8::MAX, _]) => offset,
        Some([b' ', b'$'..=u8::MAX | b'"']) => offset + 1,
        _ => skip_trivia_slow(bytes, offset),
    }
}

fn skip_trivia_slow(bytes: &[u8], mut offset: usize) -> usize {
    loop {
        // Skip line breaks and indentation, eight bytes at a time.
        if let Some(&chunk) = bytes.get(offset..).and_then(<[u8]>::first_chunk::<8>) {
            let token_bytes = chunk.map(|byte| u8::from(byte != b' ' && byte != b'\n'));
            offset += u64::from_le_bytes(token_bytes).trailing_zeros() as usize / 8;
        }
        match bytes.get(offset) {
            Some(b' ' | b'\n' | b'\r' | b'\t') => offset += 1,
            Some(b'#') => offset += find_line_end(&bytes[offset..]),
            _ => return offset,
        }
    }
}
