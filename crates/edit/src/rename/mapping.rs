//! Parses the mapping files of R8 and ProGuard.

use std::ops::Range;

use dexsmith_base::{Diagnostic, DiagnosticCode, Error, ErrorKind, Result, Source, Span};
use dexsmith_dex::Mutf8Buf;
use dexsmith_smali::MAX_ERRORS;
use memchr::memmem;
use rayon::prelude::*;

/// The number of bytes that one task parses, rounded up to the end of a class.
const CHUNK_SIZE: usize = 1 << 18;

/// The class and member names of an R8 or ProGuard `mapping.txt`.
#[derive(Debug, Clone)]
pub struct Mapping {
    /// The file's content in MUTF-8, so that its names compare bytewise with those of a DEX file.
    text: Mutf8Buf,
    pub(super) classes: Vec<MappedClass>,
}

#[derive(Debug, Clone)]
pub(super) struct MappedClass {
    pub original: Span,
    pub obfuscated: Span,
    /// The members, without inlined frames and initializers.
    pub members: Vec<MappedMember>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct MappedMember {
    /// The original name, without any class qualifier.
    pub original: Span,
    pub obfuscated: Span,
    /// The original Java name of the field's type or of the method's return type.
    pub ty: Span,
    /// The original Java names of a method's parameter types, separated by commas. `None` for a field.
    pub parameters: Option<Span>,
    /// Whether the member was originally declared in another class.
    pub is_moved: bool,
    /// The member's descriptor in the obfuscated program, if R8 recorded one.
    pub residual_signature: Option<Span>,
}

impl Mapping {
    /// Parses a mapping in UTF-8, or in the encoding of its byte order mark. Diagnostics use `name` as its file name.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let _span = tracing::debug_span!("parse mapping").entered();
        let source = Source::decode(name, bytes);
        let text = Mutf8Buf::from(source.text());
        let bytes = text.as_mutf8().as_bytes();
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::new(ErrorKind::Source, "the mapping is larger than 4 GiB").in_file(name));
        }
        let (classes, errors): (Vec<_>, Vec<_>) =
            split_chunks(bytes).into_par_iter().map(|chunk| Parser::parse_chunk(bytes, chunk)).unzip();
        let errors = Vec::from_iter(errors.into_iter().flatten().take(MAX_ERRORS));
        if !errors.is_empty() {
            return Err(to_diagnostics(&source, errors).into());
        }
        Ok(Self { classes: classes.into_iter().flatten().collect(), text })
    }

    /// Returns the number of classes in the mapping.
    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// Returns true if the mapping starts with the header that R8 writes.
    pub(super) fn is_from_r8(&self) -> bool {
        self.text.as_mutf8().as_bytes().starts_with(b"# compiler: R8")
    }

    pub(super) fn byte_length(&self) -> usize {
        self.text.as_mutf8().as_bytes().len()
    }

    pub(super) fn get_text(&self, span: Span) -> &[u8] {
        &self.text.as_mutf8().as_bytes()[span.range()]
    }
}

/// Splits `text` into ranges that each start at a class line, except the first.
fn split_chunks(text: &[u8]) -> Vec<Range<usize>> {
    let (mut chunks, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let next_class_line = split_lines(text, (start + CHUNK_SIZE).min(text.len())..text.len())
            .skip(1)
            .find(|line| classify_line(&text[line.clone()]).0 == LineKind::Class);
        let end = next_class_line.map_or(text.len(), |line| line.start);
        chunks.push(std::mem::replace(&mut start, end)..end);
    }
    chunks
}

fn split_lines(text: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let Range { start, end } = range;
    let line_ends =
        memchr::memchr2_iter(b'\n', b'\r', &text[range]).map(move |offset| start + offset).chain([end]);
    let mut line_start = start;
    line_ends.map(move |line_end| std::mem::replace(&mut line_start, line_end + 1)..line_end)
}

#[derive(PartialEq)]
enum LineKind {
    Blank,
    Comment,
    Class,
    Member,
}

/// Returns the kind of `line`, and its trimmed content before any comment.
fn classify_line(line: &[u8]) -> (LineKind, &[u8]) {
    let comment_start = memchr::memchr(b'#', line);
    let content = line[..comment_start.unwrap_or(line.len())].trim_ascii();
    let kind = match content {
        [] if comment_start.is_some() => LineKind::Comment,
        [] => LineKind::Blank,
        [.., b':'] => LineKind::Class,
        _ => LineKind::Member,
    };
    (kind, content)
}

/// The span of an error in the MUTF-8 text, and its message.
type SyntaxError = (Span, &'static str);

/// Converts `errors`, which must be in source order.
fn to_diagnostics(source: &Source<'_>, errors: Vec<SyntaxError>) -> Vec<Diagnostic> {
    // NUL and supplementary characters are longer in MUTF-8 than in UTF-8.
    let (mut characters, mut mutf8_offset, mut utf8_offset) = (source.text().chars(), 0, 0);
    let mut to_utf8_offset = |offset: u32| {
        while mutf8_offset < offset as usize
            && let Some(character) = characters.next()
        {
            mutf8_offset +=
                character.len_utf8() + usize::from(character == '\0') + 2 * (character.len_utf16() - 1);
            utf8_offset += character.len_utf8();
        }
        utf8_offset
    };
    let help = "a class line is `com.example.Gate -> a:`; member lines such as `int calls -> b` and `void open(int) -> c` follow it";
    let to_diagnostic = |(span, message): SyntaxError| {
        let span = Span::from(to_utf8_offset(span.start)..to_utf8_offset(span.end));
        Diagnostic::error(DiagnosticCode::InvalidSource, message).at_span(source, span).with_help(help)
    };
    errors.into_iter().map(to_diagnostic).collect()
}

/// The parts of a member line before `->`, after any obfuscated line range.
struct MemberDeclaration<'t> {
    type_and_name: &'t [u8],
    parameters: Option<&'t [u8]>,
    has_original_lines: bool,
}

struct Parser<'t> {
    text: &'t [u8],
    classes: Vec<MappedClass>,
    /// The previous member, which is dropped if the next line shows it to be an inlined frame.
    pending_member: Option<MappedMember>,
    /// The obfuscated line range of `pending_member`, if it also has original lines, as an inlined frame does.
    pending_line_range: Option<&'t [u8]>,
}

impl<'t> Parser<'t> {
    fn parse_chunk(text: &'t [u8], chunk: Range<usize>) -> (Vec<MappedClass>, Vec<SyntaxError>) {
        let mut parser = Self { text, classes: Vec::new(), pending_member: None, pending_line_range: None };
        let errors = split_lines(text, chunk).filter_map(|line| parser.parse_line(&text[line]).err());
        let errors = errors.take(MAX_ERRORS).collect();
        parser.flush_pending_member();
        (parser.classes, errors)
    }

    /// Returns the span of `slice`, which must be a part of the text.
    fn to_span(&self, slice: &[u8]) -> Span {
        let start = slice.as_ptr().addr() - self.text.as_ptr().addr();
        (start..start + slice.len()).into()
    }

    fn parse_line(&mut self, line: &'t [u8]) -> Result<(), SyntaxError> {
        let (kind, content) = classify_line(line);
        let split_at_arrow = || {
            let arrow_end =
                memchr::memrchr_iter(b'>', content).find(|&offset| content[..offset].ends_with(b"-"));
            let arrow_end = arrow_end.ok_or((self.to_span(content), "this line has no `->`"))?;
            Ok((content[..arrow_end - 1].trim_ascii(), content[arrow_end + 1..].trim_ascii()))
        };
        match kind {
            LineKind::Blank => Ok(()),
            LineKind::Comment => {
                self.parse_comment(line);
                Ok(())
            }
            LineKind::Class => split_at_arrow().and_then(|(left, right)| self.parse_class(left, right)),
            LineKind::Member => split_at_arrow().and_then(|(left, right)| self.parse_member(left, right)),
        }
    }

    fn expect_name(&self, name: &[u8]) -> Result<Span, SyntaxError> {
        if name.is_empty() { Err((self.to_span(name), "expected a name")) } else { Ok(self.to_span(name)) }
    }

    /// Parses `original -> obfuscated:`.
    fn parse_class(&mut self, left: &[u8], right: &[u8]) -> Result<(), SyntaxError> {
        self.flush_pending_member();
        let names = [left, right[..right.len() - 1].trim_ascii()];
        let [original, obfuscated] = names.map(|name| self.to_span(name));
        self.classes.push(MappedClass { original, obfuscated, members: Vec::new() });
        for name in names {
            if memchr::memchr3(b'/', b';', b'[', name).or_else(|| memchr::memchr2(b'(', b':', name)).is_some()
            {
                return Err((self.to_span(name), "expected a Java class name"));
            }
            self.expect_name(name)?;
        }
        Ok(())
    }

    /// Parses `[from:to:]type [class.]name[(parameters)[:line[:line]]] -> name`.
    fn parse_member(&mut self, left: &'t [u8], right: &[u8]) -> Result<(), SyntaxError> {
        let (line_range, declaration) =
            left.split_at(left.iter().take_while(|&&byte| is_line_range_byte(byte)).count());
        let MemberDeclaration { type_and_name, parameters, has_original_lines } =
            self.split_declaration(declaration)?;
        let type_end = memchr::memchr2(b' ', b'\t', type_and_name).ok_or_else(|| {
            let message = match parameters {
                Some(_) => "expected a return type before the method name",
                None => "expected `:` at the end of a class line, or a type before a field name",
            };
            (self.to_span(type_and_name), message)
        })?;
        let class = self.classes.last().ok_or((self.to_span(left), "this member comes before any class"))?;
        let qualified_name = type_and_name[type_end..].trim_ascii();
        let qualifier_end = memchr::memrchr(b'.', qualified_name);
        let name = &qualified_name[qualifier_end.map_or(0, |end| end + 1)..];
        // When R8 merges classes, it lists the method that dispatches to their methods as `name$bridge`.
        let name = parameters.and(name.strip_suffix(b"$bridge")).unwrap_or(name);
        let member = MappedMember {
            original: self.expect_name(name)?,
            obfuscated: self.expect_name(right)?,
            ty: self.to_span(&type_and_name[..type_end]),
            parameters: parameters.map(|parameters| self.to_span(parameters)),
            is_moved: qualifier_end
                .is_some_and(|end| qualified_name[..end] != self.text[class.original.range()]),
            residual_signature: None,
        };
        // The frames of one line range are listed from the innermost to the outermost.
        let is_outer_frame = self.pending_line_range == Some(line_range)
            && self.pending_member.is_some_and(|inner| self.text[inner.obfuscated.range()] == *right);
        if !is_outer_frame {
            self.flush_pending_member();
        }
        self.pending_member = Some(member);
        self.pending_line_range = (!line_range.is_empty() && has_original_lines).then_some(line_range);
        Ok(())
    }

    fn split_declaration(&self, text: &'t [u8]) -> Result<MemberDeclaration<'t>, SyntaxError> {
        let Some(open) = memchr::memchr(b'(', text) else {
            return Ok(MemberDeclaration {
                type_and_name: text,
                parameters: None,
                has_original_lines: false,
            });
        };
        let close = memchr::memrchr(b')', text).filter(|&close| close > open);
        let close = close.ok_or((self.to_span(&text[open..]), "this `(` is never closed"))?;
        let original_lines = &text[close + 1..];
        if !original_lines.iter().all(|&byte| is_line_range_byte(byte)) {
            return Err((
                self.to_span(original_lines),
                "only line numbers, as in `:12:14`, may follow the parameters",
            ));
        }
        Ok(MemberDeclaration {
            type_and_name: &text[..open],
            parameters: Some(text[open + 1..close].trim_ascii()),
            has_original_lines: !original_lines.is_empty(),
        })
    }

    /// Parses R8's `{"id":"...residualsignature","signature":"(I)V"}`, and ignores any other comment.
    fn parse_comment(&mut self, line: &[u8]) {
        if memmem::find(line, b"com.android.tools.r8.residualsignature").is_some() {
            let tokens = line.split(|byte| matches!(byte, b'"' | b'\''));
            let signature =
                tokens.skip_while(|&token| token != b"signature").nth(2).map(|token| self.to_span(token));
            if let Some(member) = &mut self.pending_member {
                member.residual_signature = signature;
            }
        }
    }

    /// Adds the pending member to the current class. A method has one line for each of its line ranges, and these
    /// become one member. Initializers are dropped, because they are never renamed.
    fn flush_pending_member(&mut self) {
        let (Some(member), Some(class)) = (self.pending_member.take(), self.classes.last_mut()) else {
            return;
        };
        let get_text = |span: Span| &self.text[span.range()];
        let is_same_member = |other: &MappedMember| {
            get_text(other.obfuscated) == get_text(member.obfuscated)
                && get_text(other.original) == get_text(member.original)
                && get_text(other.ty) == get_text(member.ty)
                && other.parameters.map(get_text) == member.parameters.map(get_text)
                && other.is_moved == member.is_moved
        };
        let is_initializer = |name: Span| get_text(name).starts_with(b"<");
        match class.members.last_mut() {
            Some(previous) if is_same_member(previous) => {
                previous.residual_signature = previous.residual_signature.or(member.residual_signature);
            }
            _ if is_initializer(member.original) || is_initializer(member.obfuscated) => {}
            _ => class.members.push(member),
        }
    }
}

fn is_line_range_byte(byte: u8) -> bool {
    byte.is_ascii_digit() || matches!(byte, b':' | b'-' | b' ')
}
