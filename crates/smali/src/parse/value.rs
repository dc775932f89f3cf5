//! Encoded values and annotations.

use dexsmith_dex::{AnnotationOff, AnnotationSetOff, MAX_VALUE_DEPTH, TypeIdx, Value, Visibility, leb128};

use super::types::{find_qualified_name_end, report_expected_type};
use super::{Parser, TypeContext, report_duplicates};
use crate::Span;
use crate::scan::{DefaultIntType, ParseResult};

/// An annotation that is in the fragment, but not yet in a set.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingAnnotation {
    pub ty: TypeIdx,
    pub item: AnnotationOff,
    pub span: Span,
}

impl Parser<'_, '_> {
    /// Parses a value, appends its encoding to the scratch buffer, and returns its header. The length in a
    /// returned array or annotation header is a placeholder.
    pub(super) fn parse_value(&mut self, depth: usize) -> ParseResult<Value> {
        self.scanner.count_element();
        let value = match self.scanner.peek() {
            b'"' => Value::String(self.parse_string()?),
            b'(' => Value::MethodType(self.parse_proto()?),
            b'{' => {
                let (depth, head) = (self.increment_depth(depth)?, Value::Array { len: u32::MAX });
                return self.parse_with_count(head, |parser| parser.parse_array(depth));
            }
            b'.' if self.scanner.eat_word(".enum") => Value::Enum(self.parse_field_reference()?),
            b'.' if self.scanner.eat_word(".subannotation") => {
                let depth = self.increment_depth(depth)?;
                let head = Value::Annotation { ty: self.parse_type(TypeContext::Class)?, len: u32::MAX };
                return self
                    .parse_with_count(head, |parser| parser.parse_elements(".end subannotation", depth));
            }
            _ => self.parse_word_value()?,
        };
        value.write(&mut self.scratch.values);
        Ok(value)
    }

    /// Appends `head` with a five-byte placeholder count, calls `parse_contents`, and then patches the count.
    /// The linker shortens the encoding, so nested contents never have to move.
    fn parse_with_count(
        &mut self,
        head: Value,
        parse_contents: impl FnOnce(&mut Self) -> ParseResult<u32>,
    ) -> ParseResult<Value> {
        head.write(&mut self.scratch.values);
        let end = self.scratch.values.len();
        let count = parse_contents(self)?;
        let padded =
            [0, 7, 14, 21, 28].map(|shift| (count >> shift) as u8 | if shift < 28 { 0x80 } else { 0 });
        self.scratch.values[end - padded.len()..end].copy_from_slice(&padded);
        Ok(head)
    }

    fn increment_depth(&mut self, depth: usize) -> ParseResult<usize> {
        if depth >= MAX_VALUE_DEPTH {
            let message = format_args!("values nest more than {MAX_VALUE_DEPTH} deep");
            return Err(self.scanner.report_error(self.scanner.peek_span(1), message, ""));
        }
        Ok(depth + 1)
    }

    /// Parses `{1, 2}`, and returns the number of values.
    fn parse_array(&mut self, depth: usize) -> ParseResult<u32> {
        self.scanner.advance(1);
        let mut len = 0;
        while !self.scanner.eat("}") {
            if len > 0 && !self.scanner.eat(",") {
                return Err(self.scanner.report_expected("`,` or `}`", "an array is written as in `{1, 2}`"));
            }
            self.parse_value(depth)?;
            len += 1;
        }
        Ok(len)
    }

    /// Parses a value that starts with a word. Any word can be a member name, so the next token decides.
    fn parse_word_value(&mut self) -> ParseResult<Value> {
        if self.at_member_name() && !self.scanner.rest().starts_with(b"NaN(0") {
            let class = self.require_implicit_class()?;
            return self.parse_member_value(class);
        }
        let word = self.scanner.peek_word();
        match self.scanner.peek() {
            _ if self.scanner.eat_word("null") => Ok(Value::Null),
            _ if self.scanner.peek_after(word.len()) == b'@' && !self.scanner.at_resource_reference() => {
                self.parse_method_handle().map(Value::MethodHandle)
            }
            b'L' | b'[' => {
                let ty = self.parse_type(TypeContext::Reference)?;
                if self.scanner.eat("->") { self.parse_member_value(ty) } else { Ok(Value::Type(ty)) }
            }
            b'A'..=b'Z' if word.len() == 1 => self.parse_type(TypeContext::Any).map(Value::Type),
            b'a'..=b'z' if find_qualified_name_end(self.scanner) > word.len() => {
                Err(report_expected_type(self.scanner))
            }
            _ if self.scanner.at_number() || matches!(word, "true" | "false") => {
                self.scanner.parse_primitive(DefaultIntType::Int)
            }
            _ => Err(self
                .scanner
                .report_expected("a value", "values look like `1`, `\"text\"`, `null` or `Lapp/Main;`")),
        }
    }

    fn parse_member_value(&mut self, class: TypeIdx) -> ParseResult<Value> {
        let name = self.parse_member_name()?;
        if self.scanner.peek() == b'(' {
            self.parse_method_proto(class, name).map(Value::Method)
        } else {
            self.parse_field_type(class, name).map(Value::Field)
        }
    }

    /// Parses `name = value` pairs followed by `end`, and returns the number of pairs.
    fn parse_elements(&mut self, end: &str, depth: usize) -> ParseResult<u32> {
        let first = self.scratch.elements.len();
        while !self.scanner.eat_word(end) {
            if matches!(self.scanner.peek(), b'.' | b':') || self.scanner.at_end() || self.at_instruction() {
                return Err(self.scanner.report_missing_end(end));
            }
            let start = self.scanner.offset();
            let name = self.parse_member_name()?;
            self.scratch.elements.push((name, self.scanner.span_from(start)));
            self.scanner.expect("=", "value = 1")?;
            leb128::write_unsigned(&mut self.scratch.values, name.0);
            self.parse_value(depth)?;
        }
        let count = self.scratch.elements.len() - first;
        report_duplicates(self.scanner, &mut self.scratch.elements[first..], |&element| element, "element");
        self.scratch.elements.truncate(first);
        Ok(count as u32)
    }

    /// Parses an annotation, and appends it to the pending annotations.
    pub fn parse_annotation(&mut self) {
        let start = self.scanner.offset();
        match self.parse_annotation_item() {
            Ok((ty, item)) => self.scratch.annotations.push(PendingAnnotation {
                ty,
                item,
                span: self.scanner.span_from(start),
            }),
            Err(_)
                if self.scanner.at_new_line() && (self.scanner.peek() == b':' || self.at_instruction()) => {}
            Err(_) => self.scanner.recover_block(start, ".end annotation"),
        }
    }

    pub fn parse_annotation_item(&mut self) -> ParseResult<(TypeIdx, AnnotationOff)> {
        self.scanner.advance(".annotation".len());
        let visibility = self.scanner.parse_choice(&Visibility::ALL, "the annotation's visibility")?;
        let ty = self.parse_type(TypeContext::Class)?;
        self.scratch.values.clear();
        self.scratch.elements.clear();
        let count = self.parse_elements(".end annotation", 0)?;
        Ok((ty, self.fragment.add_annotation(visibility, ty, count, &self.scratch.values)))
    }

    /// Parses the annotations after a field or a parameter. They belong to it only if `end` follows them;
    /// otherwise they remain pending for the class or the method.
    pub(super) fn parse_trailing_annotations(&mut self, end: &str) -> Option<AnnotationSetOff> {
        let first = self.scratch.annotations.len();
        while self.scanner.rest().starts_with(b".a") && self.scanner.peek_directive() == ".annotation" {
            self.parse_annotation();
        }
        self.scanner.eat_word(end).then(|| self.finish_annotation_set(first))?
    }

    /// Creates an annotation set from the pending annotations at index `first` and above.
    #[inline]
    pub(super) fn finish_annotation_set(&mut self, first: usize) -> Option<AnnotationSetOff> {
        let pending = self.scratch.annotations.get_mut(first..).filter(|pending| !pending.is_empty())?;
        report_duplicates(self.scanner, pending, |annotation| (annotation.ty, annotation.span), "annotation");
        // The linker lays them out in this order, which must not depend on the fragment's earlier contents.
        pending.sort_unstable_by_key(|annotation| annotation.span);
        let items: Vec<_> =
            self.scratch.annotations.drain(first..).map(|annotation| annotation.item).collect();
        self.fragment.add_annotation_set(&items)
    }
}
