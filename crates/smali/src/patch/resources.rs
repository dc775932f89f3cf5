//! The parts of a patch that concern resources: `.patch xml`, and references such as `@string/ok`.

use std::collections::BTreeMap;

use dexsmith_dex::Value;

use super::Spanned;
use super::blocks::parse_statements;
use crate::scan::{DefaultIntType, Escapes, ParseResult, Scanner};

/// The ID of each resource reference, such as `@string/ok`.
pub type ResourceIds = BTreeMap<String, u32>;

/// The value of an unresolved reference is this plus its index, so that the keys of a switch are distinct.
const FIRST_PLACEHOLDER_ID: u32 = 0x7fff_0001;

/// A `.patch xml` block.
#[derive(Debug, Clone)]
pub struct XmlBlock {
    /// The path of the file.
    pub file: Spanned<String>,
    /// The actions, in source order.
    pub edits: Vec<Spanned<XmlEdit>>,
}

/// An action of `.patch xml`. Its first field is an XPath.
#[derive(Debug, Clone)]
pub enum XmlEdit {
    /// `.set`, with the name and the value of the attribute.
    Set(String, String, String),
    /// `.remove`
    Remove(String),
    /// `.append`, with the XML text.
    Append(String, String),
}

impl Scanner<'_> {
    /// Whether the next token is a resource reference, in a source that may have one.
    pub(crate) fn at_resource_reference(&self) -> bool {
        self.resource_ids.is_some() && matches!(self.rest(), [b'@', b'a'..=b'z', ..])
    }

    /// Parses a resource reference, records it, and returns its ID or a placeholder.
    #[cold]
    pub(crate) fn parse_resource_reference(&mut self, default_type: DefaultIntType) -> ParseResult<Value> {
        let rest = self.peek_text(self.rest().len());
        let length = rest[1..].find(|c: char| !c.is_alphanumeric() && !"_$.:/".contains(c));
        let text = &rest[..length.map_or(rest.len(), |length| length + 1)];
        if !text.contains('/') {
            return Err(self.report_expected("a number", "write a resource as in `@string/app_name`"));
        }
        let placeholder = FIRST_PLACEHOLDER_ID.wrapping_add(self.resource_references.len() as u32);
        let id = self.resource_ids.and_then(|ids| ids.get(text).copied()).unwrap_or(placeholder) as i32;
        self.resource_references.push(Spanned { value: text.to_owned(), span: self.peek_span(text.len()) });
        self.advance(text.len());
        Ok(if default_type == DefaultIntType::Int { Value::Int(id) } else { Value::Long(id.into()) })
    }

    fn parse_text(&mut self) -> ParseResult<String> {
        Ok(self.parse_owned_string(Escapes::Smali)?.as_mutf8().to_str_lossy().into_owned())
    }

    /// Parses the rest of a block whose `.patch xml` starts at offset `start`.
    pub(super) fn parse_xml_block(&mut self, start: usize) -> ParseResult<XmlBlock> {
        let (file_start, error_count) = (self.offset(), self.error_count());
        let file = match self.peek() {
            b'"' => self.parse_text().map(|value| Spanned { value, span: self.span_from(file_start) }),
            _ => self.parse_unquoted_text("a file", "write it as in `.patch xml res/layout/main.xml`"),
        };
        let file = file.inspect_err(|_| self.recover_statement(start));
        let header = self.span_from(start);
        let edits = parse_statements(self, header, |scanner| scanner.parse_xml_edit().map(Some));
        if edits.is_empty() && self.error_count() == error_count {
            self.report_error(header, "the block is empty", "say what to change before `.end patch`");
        }
        Ok(XmlBlock { file: file?, edits })
    }

    fn parse_xml_edit(&mut self) -> ParseResult<XmlEdit> {
        if self.eat_word(".set") {
            let help = "write it as in `.set \"//Button\" android:visibility \"gone\"`";
            let (path, name) = (self.parse_text()?, self.parse_unquoted_text("an attribute", help)?);
            Ok(XmlEdit::Set(path, name.value, self.parse_text()?))
        } else if self.eat_word(".remove") {
            self.parse_text().map(XmlEdit::Remove)
        } else if self.eat_word(".append") {
            Ok(XmlEdit::Append(self.parse_text()?, self.parse_text()?))
        } else {
            let directives = [".set", ".remove", ".append", ".end patch"];
            Err(self.report_unknown_statement("`.set`, `.remove` or `.append`", &directives, ""))
        }
    }
}
