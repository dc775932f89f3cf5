//! Type descriptors and prototypes.

use dexsmith_base::Quoted;
use dexsmith_dex::{Mutf8, ProtoIdx, TypeIdx, descriptor, names};

use super::Parser;
use crate::limits::{MAX_CACHE_KEY_LENGTH, MAX_PARAMETERS};
use crate::scan::{ErrorReported, ParseResult, Scanner};

/// The types that are valid in a context. Each variant includes the preceding ones.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum TypeContext {
    Class,
    Reference,
    NonVoid,
    Any,
}

impl<'a> Parser<'_, 'a> {
    /// Parses a type that is a whole token, unlike the concatenated types of a parameter list.
    #[inline]
    pub fn parse_type(&mut self, allowed: TypeContext) -> ParseResult<TypeIdx> {
        if self.scanner.peek() != b'L' && self.scanner.peek() != b'[' && self.scanner.find_name_end(0) != 1 {
            return Err(report_expected_type(self.scanner));
        }
        self.parse_descriptor(allowed)
    }

    fn parse_descriptor(&mut self, allowed: TypeContext) -> ParseResult<TypeIdx> {
        let (start, rest) = (self.scanner.offset(), self.scanner.rest());
        let dimensions = rest.iter().take_while(|&&byte| byte == b'[').count();
        let length = match self.scanner.peek_at(dimensions) {
            b'L' => {
                memchr::memchr(b';', &rest[..rest.len().min(MAX_CACHE_KEY_LENGTH)]).map_or(0, |last| last + 1)
            }
            _ => rest.len().min(dimensions + 1),
        };
        let ty = match self.scratch.caches.types.get(&rest[..length]) {
            Ok(ty) => {
                self.scanner.advance(length);
                ty
            }
            Err(miss) => {
                let ty = self.parse_uncached_descriptor(dimensions)?;
                self.scratch.caches.types.insert(miss, self.scanner.span_from(start).range().len(), ty);
                ty
            }
        };
        let kind = match rest[0] {
            b'L' => TypeContext::Class,
            b'[' => TypeContext::Reference,
            b'V' => TypeContext::Any,
            _ => TypeContext::NonVoid,
        };
        if kind > allowed {
            let (message, help) = match allowed {
                TypeContext::Class => {
                    ("this must be a class", "a class is written as in `Ljava/lang/Object;`")
                }
                TypeContext::Reference => ("a primitive has no members", "name a class or an array"),
                _ => ("`V` is only a return type", "a method without parameters has `()`"),
            };
            return Err(self.scanner.report_error(self.scanner.span_from(start), message, help));
        }
        Ok(ty)
    }

    fn parse_uncached_descriptor(&mut self, dimensions: usize) -> ParseResult<TypeIdx> {
        let (scanner, text) = (&mut *self.scanner, &mut self.scratch.string_buffer);
        let start = scanner.offset();
        text.clear();
        if dimensions > 0 {
            text.push_str(scanner.peek_text(dimensions));
            scanner.advance(dimensions);
        }
        let mut length = 1;
        match scanner.peek() {
            b'Z' | b'B' | b'S' | b'C' | b'I' | b'J' | b'F' | b'D' | b'V' => {
                text.push_str(scanner.peek_text(1))
            }
            b'L' => {
                text.push_str("L");
                while scanner.peek_at(length - 1) != b';' {
                    let (name, end) = scanner.peek_name(length);
                    if name.is_empty() || !matches!(scanner.peek_at(end), b'/' | b';') {
                        return Err(report_invalid_class_name(scanner, end));
                    }
                    text.push_str(&names::unescape(name));
                    text.push(Mutf8::new(&[scanner.peek_at(end)]));
                    length = end + 1;
                }
            }
            _ => return Err(report_expected_type(scanner)),
        }
        scanner.advance(length);
        if dimensions > 0 && !descriptor::is_valid_extended(text.as_mutf8()) {
            let help = "an array has at most 255 dimensions, and its elements are not `V`";
            return Err(scanner.report_error(scanner.span_from(start), "there is no such array type", help));
        }
        Ok(self.fragment.intern_type(text.as_mutf8()))
    }

    /// Returns the rest of the line as a cache key, because a reference usually ends its line.
    #[inline]
    pub(super) fn peek_cache_key(&self) -> &'a [u8] {
        let rest = self.scanner.rest();
        let prefix = &rest[..rest.len().min(MAX_CACHE_KEY_LENGTH)];
        &prefix[..memchr::memchr2(b'\n', b'\r', prefix).unwrap_or(0)]
    }

    /// Parses a prototype such as `(IJ)V`.
    pub(super) fn parse_proto(&mut self) -> ParseResult<ProtoIdx> {
        let (start, key) = (self.scanner.offset(), self.peek_cache_key());
        let miss = match self.scratch.caches.protos.get(key) {
            Ok(proto) => {
                self.scanner.advance(key.len());
                return Ok(proto);
            }
            Err(miss) => miss,
        };
        self.scanner.expect("(", "name(ILjava/lang/String;)V")?;
        self.scratch.parameter_types.clear();
        while !self.scanner.eat(")") {
            if self.scanner.peek_at(1).is_ascii_lowercase() && self.scanner.peek() != b'L' {
                return Err(report_expected_type(self.scanner));
            }
            let ty = self.parse_descriptor(TypeContext::NonVoid)?;
            self.scratch.parameter_types.push(ty);
            if self.scratch.parameter_types.len() > MAX_PARAMETERS {
                return Err(self.scanner.abort_on_limit("a method", MAX_PARAMETERS, "parameters"));
            }
        }
        let return_type = self.parse_type(TypeContext::Any)?;
        let proto = self.fragment.intern_proto(return_type, &self.scratch.parameter_types);
        self.scratch.caches.protos.insert(miss, self.scanner.span_from(start).range().len(), proto);
        Ok(proto)
    }
}

/// Returns the distance to the end of a class name in smali or Java syntax, such as `java.lang.String`.
pub(super) fn find_qualified_name_end(scanner: &Scanner<'_>) -> usize {
    let mut end = scanner.find_name_end(0);
    while end > 0 && matches!(scanner.peek_at(end), b'.' | b'/') {
        end = scanner.find_name_end(end + 1);
    }
    // The hyphen of `->` is also a valid name character.
    end - usize::from(scanner.peek_at(end) == b'>' && scanner.peek_text(end).ends_with('-'))
}

#[cold]
pub(super) fn report_expected_type(scanner: &mut Scanner<'_>) -> ErrorReported {
    let text = scanner.peek_text(find_qualified_name_end(scanner));
    let corrected = match descriptor::Primitive::from_java_name(text) {
        Some(primitive) => primitive.descriptor.to_owned(),
        None if text.contains(['.', '/']) => descriptor::from_class_name_str(text),
        None if matches!(text, "String" | "Object") => format!("Ljava/lang/{text};"),
        None if scanner.peek() == b',' => {
            return scanner.report_expected("a type", "nothing separates parameters: `(IJ)V`");
        }
        None => {
            return scanner.report_expected("a type", "types look like `I`, `[B` or `Ljava/lang/String;`");
        }
    };
    let message = format_args!("{} is not a type descriptor", Quoted(text));
    scanner.report_error(scanner.peek_span(text.len()), message, format_args!("write {}", Quoted(&corrected)))
}

/// Reports a class descriptor that is invalid from `end` bytes ahead.
#[cold]
fn report_invalid_class_name(scanner: &mut Scanner<'_>, end: usize) -> ErrorReported {
    let text = scanner.peek_text(find_qualified_name_end(scanner));
    let corrected = format!("{};", text.replace('.', "/"));
    let (span, help) = (scanner.peek_span(text.len()), format!("write {}", Quoted(&corrected)));
    match (scanner.peek_at(end - 1), scanner.peek_at(end)) {
        (_, b'.') if !text.contains("..") => {
            scanner.report_error(span, "a class name has `/` between its parts, not `.`", help)
        }
        (_, b'`') => scanner.report_error(
            span,
            "backticks must enclose one whole part of a name",
            "as in Lapp/`My Class`;",
        ),
        (b'/', _) | (_, b'/' | b';') => scanner.report_error(span, "a part of the class name is empty", ""),
        (_, b'<') => scanner.report_error(span, "a descriptor has no type arguments", help),
        _ if text == "L" => scanner.report_error(span, "`L` starts a class name", "a `long` is written `J`"),
        (_, ..=b' ' | b')' | b'>' | b',' | b'}' | b'[' | b':') => {
            scanner.report_error(span, "the class name lacks its `;`", help)
        }
        _ => {
            scanner.advance(end);
            scanner.report_unexpected(
                "`;` or more of the class name",
                "names contain letters, digits, `$`, `-` and `_`",
            )
        }
    }
}
