//! Prints binary XML as text.

use foldhash::{HashMap, HashSet};

use super::escape::{Context, escape_string, write_xml_attribute, write_xml_text};
use super::{Syntax, ValueFormatter, is_ambiguous};
use crate::attributes::{ANDROID_NAMESPACE, APP_NAMESPACE};
use crate::definition::{AttributeDefinition, Formats};
use crate::limits::{MAX_XML_NAMESPACES, MAX_XML_TEXT};
use crate::pool::NONE;
use crate::value::{self, Value};
use crate::xml::{Attribute, Document, Element, NodeKind};
use crate::{Error, ResourceSet, Result, framework};

const MAX_INDENT: usize = 32;

/// Formats `document` as XML text. `resources` supplies the names of resources, enums and flags.
pub fn print_document(document: &Document, resources: &ResourceSet, syntax: Syntax) -> Result<String> {
    let mut printer = Printer::new(document, resources, syntax);
    printer.out.push_str("<?xml version=\"1.0\" encoding=\"utf-8\"?>");
    // Android ignores the names in end nodes, so each end tag is printed from its start node.
    let mut open_elements = Vec::new();
    let mut nodes = document.nodes.iter().map(|node| &node.kind).peekable();
    // A line break next to a text node would become part of it.
    let mut follows_text = false;
    while let Some(node) = nodes.next() {
        match node {
            NodeKind::Start(element) => {
                if !std::mem::take(&mut follows_text) {
                    printer.start_line(open_elements.len());
                }
                printer.write_start_tag(element, Some(open_elements.len()), |_| true)?;
                if nodes.next_if(|next| matches!(next, NodeKind::End { .. })).is_some() {
                    printer.out.push_str(" />");
                } else {
                    printer.out.push('>');
                    open_elements.push(element);
                }
            }
            NodeKind::End { .. } => {
                let name = printer.format_element_name(open_elements.pop().expect("nodes are balanced"));
                if !std::mem::take(&mut follows_text) {
                    printer.start_line(open_elements.len());
                }
                printer.out.extend(["</", &name, ">"]);
            }
            NodeKind::Text { text, .. } if !open_elements.is_empty() => {
                let mut text = printer.formatter.decode_string(*text)?;
                if syntax == Syntax::Source {
                    text = escape_string(&text, Context::XmlFile, false).into();
                }
                write_xml_text(&mut printer.out, &text);
                follows_text = true;
            }
            _ => {}
        }
        printer.check_size()?;
    }
    printer.out.push('\n');
    resources.budget().charge(printer.out.len()).map(|()| printer.out)
}

/// Formats the start tag of each of `elements` on one line, with the attributes that `is_shown` accepts.
pub fn print_start_tags(
    document: &Document,
    elements: impl IntoIterator<Item = usize>,
    resources: &ResourceSet,
    is_shown: impl Fn(&Attribute) -> bool,
) -> Result<Vec<String>> {
    let mut printer = Printer::new(document, resources, Syntax::Readable);
    let print_tag = |element| {
        printer.write_start_tag(document.element(element), None, &is_shown)?;
        resources.budget().charge(printer.out.len()).map(|()| std::mem::take(&mut printer.out) + ">")
    };
    elements.into_iter().map(print_tag).collect()
}

/// Returns the local name and the value that each attribute of `document` has in source text.
pub(crate) fn list_printed_attributes(
    document: &Document,
    resources: &ResourceSet,
) -> Result<Vec<(String, String, Attribute)>> {
    let printer = Printer::new(document, resources, Syntax::Source);
    let attributes = document.elements().flat_map(|element| &document.element(element).attributes);
    let describe_attribute = |attribute: &Attribute| {
        let name = printer.format_attribute_name(attribute);
        resources.budget().charge_if_large(name.len())?;
        Ok((
            name.rsplit(':').next().unwrap_or_default().to_owned(),
            printer.format_value(attribute)?,
            *attribute,
        ))
    };
    attributes.map(describe_attribute).collect()
}

struct Printer<'a> {
    document: &'a Document<'a>,
    formatter: ValueFormatter<'a>,
    namespaces: Namespaces,
    out: String,
}

impl<'a> Printer<'a> {
    fn new(document: &'a Document<'a>, resources: &'a ResourceSet<'a>, syntax: Syntax) -> Self {
        let formatter = ValueFormatter { resources, strings: &document.strings, syntax };
        Self { document, formatter, namespaces: Namespaces::from_document(document), out: String::new() }
    }

    fn check_size(&self) -> Result<()> {
        if self.out.len() > MAX_XML_TEXT {
            let limit = MAX_XML_TEXT >> 20;
            return Err(Error::limit_exceeded(format!("the decoded XML exceeds the limit of {limit} MiB")));
        }
        Ok(())
    }

    fn start_line(&mut self, depth: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("    ", depth.min(MAX_INDENT)));
    }

    /// Writes a start tag without its closing bracket. If it has a `depth` and several attributes, each is on its
    /// own line.
    fn write_start_tag(
        &mut self,
        element: &Element,
        depth: Option<usize>,
        is_shown: impl Fn(&Attribute) -> bool,
    ) -> Result<()> {
        self.out.extend(["<", &self.format_element_name(element)]);
        if depth == Some(0) {
            for (prefix, uri) in &self.namespaces.declared {
                self.out.extend([" xmlns:", prefix, "=\""]);
                write_xml_attribute(&mut self.out, uri);
                self.out.push('"');
            }
        }
        let mut seen = HashSet::default();
        for (index, attribute) in
            element.attributes.iter().enumerate().filter(|(_, attribute)| is_shown(attribute))
        {
            let mut name = self.format_attribute_name(attribute);
            while !seen.insert(name.clone()) {
                name = format!("{name}_{index}");
            }
            match depth {
                Some(depth) if element.attributes.len() > 1 => self.start_line(depth + 1),
                _ => self.out.push(' '),
            }
            let value = self.format_value(attribute)?;
            self.out.extend([&name, "=\""]);
            write_xml_attribute(&mut self.out, &value);
            self.out.push('"');
            self.check_size()?;
        }
        Ok(())
    }

    fn format_element_name(&self, element: &Element) -> String {
        self.qualify_name(
            element.namespace,
            &self.document.strings.get_name(element.name).unwrap_or_default(),
        )
    }

    /// Android identifies an attribute by its ID, so obfuscators change or remove its name and namespace.
    fn format_attribute_name(&self, attribute: &Attribute) -> String {
        let id = self.document.get_resource_id(attribute);
        if let Some(attribute) = framework::find_by_id(id).filter(|resource| resource.type_name == "attr") {
            return format!("android:{}", attribute.name);
        }
        let name = match self.formatter.syntax {
            _ if id == 0 => None,
            Syntax::Source => self.formatter.resources.find_source_name(id).map(|name| name.name),
            _ => None,
        };
        let name =
            name.or_else(|| self.document.strings.get_name(attribute.name)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("attr_{id:08x}").into());
        match self.namespaces.by_index.contains_key(&attribute.namespace) {
            false if id >> 24 == framework::PACKAGE_ID => format!("android:{}", sanitize_name(&name)),
            false
                if id != 0
                    && let Some(prefix) = &self.namespaces.app_prefix =>
            {
                format!("{prefix}:{}", sanitize_name(&name))
            }
            _ => self.qualify_name(attribute.namespace, &name),
        }
    }

    fn qualify_name(&self, namespace: u32, name: &str) -> String {
        match self.namespaces.by_index.get(&namespace) {
            Some(&declared_index) => {
                format!("{}:{}", self.namespaces.declared[declared_index].0, sanitize_name(name))
            }
            None => sanitize_name(name),
        }
    }

    fn format_value(&self, attribute: &Attribute) -> Result<String> {
        let (id, formatter) = (self.document.get_resource_id(attribute), self.formatter);
        // Android reads an attribute without an ID as a string, and prefers its raw value.
        let is_raw = id == 0 && attribute.raw != NONE && attribute.value.kind == value::STRING;
        let value = if is_raw { Value { kind: value::STRING, data: attribute.raw } } else { attribute.value };
        let Some(index) = value.as_string_index() else { return Ok(formatter.format_non_string(value, id)) };
        let text = formatter.decode_string(index)?;
        if formatter.syntax != Syntax::Source {
            return Ok(text.into_owned());
        }
        let definition =
            formatter.resources.find_attribute(id).unwrap_or(AttributeDefinition::new(Formats::ANY));
        Ok(escape_string(&text, Context::XmlFile, is_ambiguous(&text, &definition)))
    }
}

/// The document's namespaces, which are all declared on the root element.
struct Namespaces {
    /// Prefixes and URIs, each unique.
    declared: Vec<(String, String)>,
    /// Maps the string pool index of a URI to its index in `declared`.
    by_index: HashMap<u32, usize>,
    /// The prefix for the app's attributes that have an ID but no namespace, if there are any.
    app_prefix: Option<String>,
}

impl Namespaces {
    fn from_document(document: &Document) -> Self {
        let declared = vec![("android".into(), ANDROID_NAMESPACE.into())];
        let mut namespaces = Self { declared, by_index: HashMap::default(), app_prefix: None };
        let mut seen = HashSet::default();
        let mut add = |prefix, uri| {
            if seen.len() < MAX_XML_NAMESPACES && seen.insert(uri) {
                namespaces.add(document, prefix, uri);
            }
        };
        for node in &document.nodes {
            match &node.kind {
                NodeKind::StartNamespace { prefix, uri } => add(*prefix, *uri),
                NodeKind::Start(element) => {
                    add(NONE, element.namespace);
                    element.attributes.iter().for_each(|attribute| add(NONE, attribute.namespace));
                }
                _ => {}
            }
        }
        let lacks_namespace = |attribute: &Attribute| {
            document.get_resource_id(attribute) >> 24 > framework::PACKAGE_ID
                && !namespaces.by_index.contains_key(&attribute.namespace)
        };
        if document.elements().flat_map(|element| &document.element(element).attributes).any(lacks_namespace)
        {
            let declared_index = namespaces.declare("app", APP_NAMESPACE);
            namespaces.app_prefix = Some(namespaces.declared[declared_index].0.clone());
        }
        namespaces
    }

    fn add(&mut self, document: &Document, prefix: u32, index: u32) {
        let is_reserved =
            |uri: &str| uri == "http://www.w3.org/XML/1998/namespace" || uri.ends_with("/xmlns/");
        let Some(uri) = document.strings.get_name(index).filter(|uri| !uri.is_empty() && !is_reserved(uri))
        else {
            return;
        };
        let declared_index = self.declare(&document.strings.get_name(prefix).unwrap_or("ns".into()), &uri);
        self.by_index.insert(index, declared_index);
    }

    /// Returns the index of `uri` in `declared`. If it is new, its prefix is `prefix` made unique.
    fn declare(&mut self, prefix: &str, uri: &str) -> usize {
        self.declared.iter().position(|(_, existing)| existing == uri).unwrap_or_else(|| {
            let mut prefix = sanitize_name(prefix);
            while self.declared.iter().any(|(existing, _)| *existing == prefix) {
                prefix = format!("{prefix}{}", self.declared.len());
            }
            self.declared.push((prefix, uri.to_owned()));
            self.declared.len() - 1
        })
    }
}

/// Returns `name` with invalid characters replaced by underscores, and a prefix if it is reserved or starts
/// with an invalid character.
pub(super) fn sanitize_name(name: &str) -> String {
    let has_valid_start = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let prefix = if has_valid_start && !matches!(name, "xml" | "xmlns") { "" } else { "_" };
    let sanitize = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' };
    prefix.chars().chain(name.chars().map(sanitize)).collect()
}
