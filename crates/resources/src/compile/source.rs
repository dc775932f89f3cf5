//! Parses XML source text within limits, and locates errors in it.

use std::fmt::Display;
use std::ops::Range;

use dexsmith_base::{Diagnostic, DiagnosticCode, Source};
use roxmltree::{Document, Node, ParsingOptions};

use crate::limits::{
    MAX_ENTITY_EXPANSION, MAX_SOURCE_ATTRIBUTES, MAX_SOURCE_DEPTH, MAX_SOURCE_NAMESPACES, MAX_SOURCE_NODES,
    MAX_XML_TEXT,
};

/// The result of compiling one item.
pub type Compiled<T> = Result<T, Box<Diagnostic>>;

/// An error that does not yet have a location.
pub struct ValueError {
    pub code: DiagnosticCode,
    pub message: String,
    pub help: Option<String>,
}

impl<T: Display> From<T> for ValueError {
    fn from(message: T) -> Self {
        Self { code: DiagnosticCode::InvalidSource, message: message.to_string(), help: None }
    }
}

impl ValueError {
    pub fn with_help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }

    /// Locates the error at the bytes `range` of `source`.
    pub fn locate(self, source: &Source, range: Range<usize>) -> Box<Diagnostic> {
        let error = Diagnostic::error(self.code, self.message).at_span(source, range.into());
        error.with_help(self.help.unwrap_or_default()).into()
    }
}

/// Creates an error at the name in the start tag of `element`.
pub fn create_element_error(source: &Source, element: Node, error: impl Into<ValueError>) -> Box<Diagnostic> {
    let start = element.range().start + 1;
    let rest = source.text().get(start..).unwrap_or_default();
    let name_length = rest.find(|c: char| c.is_whitespace() || matches!(c, '/' | '>')).unwrap_or(0);
    error.into().locate(source, start..start + name_length)
}

/// Creates an error at the value of the attribute `name` of `element`.
pub fn create_attribute_error(
    source: &Source,
    element: Node,
    name: &str,
    error: impl Into<ValueError>,
) -> Box<Diagnostic> {
    match element.attribute_node(name) {
        Some(attribute) => error.into().locate(source, attribute.range_value()),
        None => create_element_error(source, element, error),
    }
}

/// Creates an error at the content of `element`.
pub fn create_content_error(source: &Source, element: Node, error: impl Into<ValueError>) -> Box<Diagnostic> {
    match element.first_child() {
        Some(child) => error.into().locate(source, child.range()),
        None => create_element_error(source, element, error),
    }
}

/// Returns the value of the attribute `name` of `element`, or an error if it is missing or blank.
pub fn require_attribute<'a>(source: &Source, element: Node<'a, '_>, name: &str) -> Compiled<&'a str> {
    element.attribute(name).map(crate::literal::trim).filter(|value| !value.is_empty()).ok_or_else(|| {
        create_element_error(
            source,
            element,
            format_args!("<{}> needs the attribute `{name}`", element.tag_name().name()),
        )
    })
}

/// Parses `source`. Entities that the document declares are expanded; external ones are never loaded.
pub fn parse_xml<'s>(source: &'s Source) -> Compiled<Document<'s>> {
    let text = source.text();
    let create_limit_error = |message: String, offset: usize| {
        ValueError { code: DiagnosticCode::LimitExceeded, message, help: None }.locate(source, offset..offset)
    };
    if source.is_lossy() {
        let offset = text.find('\u{fffd}').unwrap_or(0);
        return Err(ValueError::from("the file is not valid UTF-8")
            .with_help("save it as UTF-8".to_owned())
            .locate(source, offset..offset));
    }
    if text.len() > MAX_XML_TEXT {
        return Err(create_limit_error(
            format!("the file exceeds the limit of {} MiB", MAX_XML_TEXT >> 20),
            0,
        ));
    }
    if let Some(offset) = text.find("<!ENTITY").filter(|_| compute_max_expansion(text) > MAX_ENTITY_EXPANSION)
    {
        return Err(create_limit_error(
            format!("the entities may expand to more than {} MiB", MAX_ENTITY_EXPANSION >> 20),
            offset,
        ));
    }
    let options = ParsingOptions {
        allow_dtd: true,
        nodes_limit: MAX_SOURCE_NODES,
        attributes_limit: MAX_SOURCE_ATTRIBUTES,
        namespaces_limit: MAX_SOURCE_NODES,
        ..ParsingOptions::default()
    };
    let document = Document::parse_with_options(text, options).map_err(|error| {
        let (position, message) = (error.pos(), error.to_string());
        let line_start: usize =
            text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
        let column =
            text[line_start..].char_indices().nth(position.col as usize - 1).map_or(0, |(offset, _)| offset);
        let is_at_end =
            matches!(error, roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream);
        let offset = if is_at_end { text.trim_end().len() } else { line_start + column };
        ValueError::from(format_args!("invalid XML: {}", message.replace(&format!(" at {position}"), "")))
            .locate(source, offset..offset)
    })?;
    let mut ancestors = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        while ancestors.pop_if(|ancestor| Some(*ancestor) != node.parent()).is_some() {}
        ancestors.push(node);
        if node.namespaces().len() > MAX_SOURCE_NAMESPACES {
            return Err(create_limit_error(
                format!("more than {MAX_SOURCE_NAMESPACES} namespaces are in scope"),
                node.range().start,
            ));
        } else if ancestors.len() > MAX_SOURCE_DEPTH {
            return Err(create_limit_error(
                format!("elements are nested more than {MAX_SOURCE_DEPTH} levels deep"),
                node.range().start,
            ));
        }
    }
    Ok(document)
}

/// Returns an upper bound of the size of all expanded entity references in `text`.
fn compute_max_expansion(text: &str) -> usize {
    // The parser expands at most 255 references within one reference.
    const MAX_NESTED_REFERENCES: usize = 256;
    let (mut max_length, mut is_nested, mut rest) = (0, false, text);
    // A false declaration, such as one in a comment, may hide the start of a real one; its value then covers both.
    while let Some((_, declaration)) = rest.split_once("<!ENTITY") {
        let Some(start) = declaration.find(['"', '\'']) else { break };
        let (quote, after_quote) = declaration[start..].split_at(1);
        let value = after_quote.split(quote).next().unwrap_or_default();
        if value.contains("<!ENTITY") {
            return text
                .len()
                .saturating_mul(text.matches('&').count())
                .saturating_mul(MAX_NESTED_REFERENCES);
        }
        (max_length, is_nested) = (max_length.max(value.len()), is_nested || value.contains('&'));
        rest = &after_quote[value.len()..];
    }
    max_length.saturating_mul(text.matches('&').count()).saturating_mul(if is_nested {
        MAX_NESTED_REFERENCES
    } else {
        1
    })
}
