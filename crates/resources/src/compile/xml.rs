//! Compiles an XML file, such as a layout or the manifest, to binary XML.

use std::collections::BTreeSet;

use dexsmith_base::{Diagnostic, Source};
use foldhash::HashMap;
use roxmltree::Node as SourceNode;

use super::source::{Compiled, ValueError, create_element_error};
use super::string::unescape;
use super::symbols::{Reference, Symbols};
use crate::attributes::{ANDROID_NAMESPACE, APP_NAMESPACE, Attr, ID};
use crate::definition::{AttributeDefinition, Formats};
use crate::framework;
use crate::literal::{is_space, parse_hex, trim};
use crate::pool::{NONE, StringPool};
use crate::print::list_printed_attributes;
use crate::value::{self, Value};
use crate::xml::{Attribute, Document, Element, Node, NodeKind};

pub const TOOLS_NAMESPACE: &str = "http://schemas.android.com/tools";
const AAPT_NAMESPACE: &str = "http://schemas.android.com/aapt";
const PACKAGE_NAMESPACES: [&str; 2] =
    ["http://schemas.android.com/apk/res/", "http://schemas.android.com/apk/prv/res/"];

/// The compiled value of an attribute.
#[derive(Clone)]
struct AttributeValue {
    /// The value, unless it is a string.
    data: Option<Value>,
    /// The string, or the raw text of another value.
    text: Option<String>,
}

struct CompiledAttribute<'a> {
    id: u32,
    namespace: Option<&'a str>,
    name: &'a str,
    value: AttributeValue,
}

/// What the file that is being replaced had, so that an attribute that was not edited stays as it was, even if
/// its name is newer than the framework database or its value has the wrong format.
#[derive(Default)]
struct PreviousAttributes {
    /// The ID, or 0, of each attribute that has no definition: by whether it is the framework's, and by name.
    /// It is `None` if an attribute of that name has a definition.
    ids: HashMap<(bool, String), Option<u32>>,
    /// The value for each ID, name and source text.
    values: HashMap<(u32, String, String), AttributeValue>,
}

impl PreviousAttributes {
    fn new(previous: &Document, symbols: &Symbols) -> Self {
        let mut attributes = Self::default();
        for (name, text, attribute) in
            list_printed_attributes(previous, symbols.resources).unwrap_or_default()
        {
            let (id, data) = (previous.get_resource_id(&attribute), attribute.value);
            if attribute.namespace != NONE || id != 0 {
                let is_framework = id >> 24 == framework::PACKAGE_ID
                    || previous.strings.equals(attribute.namespace, ANDROID_NAMESPACE);
                let undefined_id = symbols.resources.find_name(id).is_none().then_some(id);
                let known_id = attributes.ids.entry((is_framework, name.clone())).or_insert(undefined_id);
                *known_id = known_id.and(undefined_id);
            }
            // A reference or a symbol is resolved again, because its definition may have changed.
            if data.as_resource_id().is_none() && !symbols.definitions.contains_key(&id) {
                let index = data
                    .as_string_index()
                    .filter(|_| id != 0 || attribute.raw == NONE)
                    .unwrap_or(attribute.raw);
                let string = previous.strings.get_string(index).map(String::from);
                let value =
                    AttributeValue { data: (data.kind != value::STRING).then_some(data), text: string };
                attributes.values.insert((id, name, text), value);
            }
        }
        attributes
    }
}

/// Yields the name of each `id` resource that `document` defines with `@+id/name`, with its attribute.
pub fn list_defined_ids<'a, 'i>(
    document: &'a roxmltree::Document<'i>,
) -> impl Iterator<Item = (&'a str, roxmltree::Attribute<'a, 'i>)> {
    let attributes = document.descendants().flat_map(|node| node.attributes());
    let attributes = attributes.filter(|attribute| attribute.namespace() != Some(TOOLS_NAMESPACE));
    attributes.filter_map(|attribute| Some((parse_defined_id(attribute.value())?, attribute)))
}

/// Returns the name in `text` if it has the form `@+id/name`.
pub fn parse_defined_id(text: &str) -> Option<&str> {
    let reference = Reference::parse(trim(text).strip_prefix('@')?, None)?;
    (reference.is_definition
        && reference.type_name == "id"
        && reference.package != Some(framework::PACKAGE_NAME))
    .then_some(reference.name)
}

/// Compiles `document`, which replaces `previous`. aapt2 encodes a manifest in UTF-16, and other files in UTF-8.
pub fn compile_document(
    source: &Source,
    document: &roxmltree::Document,
    symbols: &Symbols,
    previous: Option<&Document>,
    is_manifest: bool,
) -> Result<Document<'static>, Vec<Diagnostic>> {
    let previous = previous.map(|previous| PreviousAttributes::new(previous, symbols)).unwrap_or_default();
    let (compiler, mut errors) = (AttributeCompiler { source, symbols, previous }, Vec::new());
    let mut elements = Vec::new();
    for element in document.descendants().filter(SourceNode::is_element) {
        if element.tag_name().namespace() == Some(AAPT_NAMESPACE) {
            let error = ValueError::from("inline resources are not supported")
                .with_help("move it to a file of its own".to_owned());
            errors.push(*create_element_error(source, element, error));
        }
        let attributes =
            element.attributes().filter(|attribute| attribute.namespace() != Some(TOOLS_NAMESPACE));
        let attributes = attributes.filter_map(|attribute| {
            compiler.compile_attribute(&attribute).map_err(|error| errors.push(*error)).ok()
        });
        let mut attributes = Vec::from_iter(attributes);
        // Android merges the attributes with a list that is sorted by ID.
        attributes
            .sort_by_key(|attribute| (attribute.id == 0, attribute.id, attribute.namespace, attribute.name));
        elements.push(attributes);
    }
    // A UTF-8 pool has 15-bit lengths, and its strings are at most one and a half times as long as their source.
    let is_utf8 = !is_manifest && source.text().len() < 0x4000 && !source.text().contains("<!ENTITY");
    let mut writer = DocumentWriter::new(source, &elements, is_utf8);
    errors.extend(
        writer.write_element(document.root_element(), &mut elements.iter()).err().map(|error| *error),
    );
    if errors.is_empty() { Ok(writer.document) } else { Err(errors) }
}

struct AttributeCompiler<'a> {
    source: &'a Source<'a>,
    symbols: &'a Symbols<'a>,
    previous: PreviousAttributes,
}

impl AttributeCompiler<'_> {
    fn compile_attribute<'d>(
        &self,
        attribute: &roxmltree::Attribute<'d, 'd>,
    ) -> Compiled<CompiledAttribute<'d>> {
        let (namespace, name, text) = (attribute.namespace(), attribute.name(), attribute.value());
        let id = self
            .resolve_name(namespace, name)
            .map_err(|error| error.locate(self.source, attribute.range_qname()))?;
        let compile_value = || {
            let definition = if id == 0 {
                AttributeDefinition::new(Formats::ANY)
            } else {
                self.symbols.get_definition(id)
            };
            let data = self.symbols.compile_value(text, &definition, &format!("`{name}`"))?;
            // Android reads an attribute without an ID as text, and `1.10` is not `1.1`.
            let keeps_text = data.is_none_or(|data| id == 0 && data.kind == value::FLOAT);
            Ok(AttributeValue { data, text: keeps_text.then(|| unescape(text)).transpose()? })
        };
        let previous = self.previous.values.get(&(id, name.to_owned(), text.to_owned())).cloned();
        let value = previous.map_or_else(compile_value, Ok);
        let value = value.map_err(|error: ValueError| error.locate(self.source, attribute.range_value()))?;
        Ok(CompiledAttribute { id, namespace, name, value })
    }

    /// Returns the ID of an attribute, or 0 if its namespace is not that of a package.
    fn resolve_name(&self, namespace: Option<&str>, name: &str) -> Result<u32, ValueError> {
        let package =
            namespace.and_then(|uri| PACKAGE_NAMESPACES.iter().find_map(|prefix| uri.strip_prefix(prefix)));
        if package.is_none() && namespace != Some(APP_NAMESPACE) {
            return Ok(0);
        }
        let reference = Reference { is_definition: false, package, type_name: "attr", name };
        let previous = self.previous.ids.get(&(package == Some(framework::PACKAGE_NAME), name.to_owned()));
        let id = previous.copied().flatten().or_else(|| self.symbols.find_id(reference));
        let id = id.or_else(|| name.strip_prefix("attr_").and_then(parse_hex));
        id.map_or_else(|| self.symbols.resolve(reference), Ok)
    }
}

struct DocumentWriter<'a> {
    source: &'a Source<'a>,
    document: Document<'static>,
    /// The index of each string, by its attribute ID or 0.
    indices: HashMap<(u32, String), u32>,
}

impl<'a> DocumentWriter<'a> {
    /// Starts the pool with the names of the attributes in `elements` that have an ID, for the resource map.
    fn new(source: &'a Source<'a>, elements: &[Vec<CompiledAttribute>], is_utf8: bool) -> Self {
        let strings = if is_utf8 { StringPool::new_utf8() } else { StringPool::default() };
        let document = Document { strings, ..Document::default() };
        let mut writer = Self { source, document, indices: HashMap::default() };
        let attributes = elements.iter().flatten().filter(|attribute| attribute.id != 0);
        for (id, name) in BTreeSet::from_iter(attributes.map(|attribute| (attribute.id, attribute.name))) {
            writer.intern(id, name);
            writer.document.ids.push(id);
        }
        writer
    }

    fn intern(&mut self, id: u32, text: &str) -> u32 {
        *self.indices.entry((id, text.to_owned())).or_insert_with(|| self.document.strings.push(text))
    }

    fn intern_optional(&mut self, text: Option<&str>) -> u32 {
        text.map_or(NONE, |text| self.intern(0, text))
    }

    fn push_node(&mut self, kind: NodeKind, source_node: SourceNode) {
        let line = self.source.line_column(source_node.range().start).line;
        self.document.nodes.push(Node::new(kind, line as u32));
    }

    /// Writes `element` and its descendants. `attributes` yields those of each element, in document order.
    fn write_element<'c>(
        &mut self,
        element: SourceNode,
        attributes: &mut impl Iterator<Item = &'c Vec<CompiledAttribute<'c>>>,
    ) -> Compiled<()> {
        let is_declared_here = |namespace: &&roxmltree::Namespace| {
            let inherited =
                element.parent_element().and_then(|parent| parent.lookup_namespace_uri(namespace.name()));
            namespace.uri() != TOOLS_NAMESPACE && inherited != Some(namespace.uri())
        };
        let has_declarations =
            element.parent_element().is_none_or(|parent| parent.namespaces().ne(element.namespaces()));
        let declared = element.namespaces().take_while(|_| has_declarations).filter(is_declared_here);
        let declared = Vec::from_iter(declared.map(|namespace| {
            (self.intern(0, namespace.name().unwrap_or_default()), self.intern(0, namespace.uri()))
        }));
        declared
            .iter()
            .for_each(|&(prefix, uri)| self.push_node(NodeKind::StartNamespace { prefix, uri }, element));

        let (namespace, name) =
            (self.intern_optional(element.tag_name().namespace()), self.intern(0, element.tag_name().name()));
        let compiled = attributes.next().map_or(&[][..], Vec::as_slice);
        let find_index = |key: Attr| {
            let is_key = |attribute: &CompiledAttribute| {
                key == if attribute.namespace.is_none() {
                    Attr::Plain(attribute.name)
                } else {
                    Attr::Android(attribute.id)
                }
            };
            compiled.iter().position(is_key).map_or(0, |index| index as u16 + 1)
        };
        let special_indices = [ID, Attr::Plain("class"), Attr::Plain("style")].map(find_index);
        let encoded = compiled.iter().map(|attribute| self.encode_attribute(attribute)).collect();
        self.push_node(
            NodeKind::Start(Element { namespace, name, attributes: encoded, special_indices }),
            element,
        );
        for child in element.children() {
            if child.is_element() {
                self.write_element(child, attributes)?;
            } else if let Some(text) = child.text().filter(|text| child.is_text() && !trim(text).is_empty()) {
                let [before, after] = [text.starts_with(is_space), text.ends_with(is_space)]
                    .map(|has_space| if has_space { " " } else { "" });
                let text = unescape(&[before, trim(text), after].concat())
                    .map_err(|error| error.locate(self.source, child.range()))?;
                let kind = NodeKind::Text {
                    text: self.intern(0, &text),
                    value: Value { kind: value::NULL, data: 0 },
                };
                self.push_node(kind, child);
            }
        }
        self.push_node(NodeKind::End { namespace, name }, element);
        declared
            .iter()
            .rev()
            .for_each(|&(prefix, uri)| self.push_node(NodeKind::EndNamespace { prefix, uri }, element));
        Ok(())
    }

    fn encode_attribute(&mut self, attribute: &CompiledAttribute) -> Attribute {
        let (namespace, name) =
            (self.intern_optional(attribute.namespace), self.intern(attribute.id, attribute.name));
        let raw = self.intern_optional(attribute.value.text.as_deref());
        Attribute {
            namespace,
            name,
            raw,
            value: attribute.value.data.unwrap_or(Value { kind: value::STRING, data: raw }),
        }
    }
}
