//! Binary XML, parsed as leniently as Android's `ResXMLTree` and edited in place.
//!
//! A document is a flat list of nodes, so deep nesting needs no recursion. An element is identified by the
//! index of its start node.

mod edit;
mod import;
mod proto;

use std::borrow::Cow;

use zerocopy::little_endian::{U16, U32};

pub(crate) use self::edit::Importer;
pub use self::edit::NodeChanges;
pub use self::import::SubtreeImporter;
use crate::Result;
use crate::attributes::{ANDROID_NAMESPACE, Attr};
use crate::chunk::{self, Chunk};
use crate::create_resource_error;
use crate::pool::{NONE, StringPool};
use crate::value::{self, Value};
use dexsmith_base::bytes::{append_u16s, append_u32s, read_at, read_u32_at};

const ATTRIBUTE_SIZE: usize = 20;
/// The size of the element fields that precede the attributes.
const ELEMENT_SIZE: u16 = 20;

/// Returns true if `bytes` starts as binary XML does. Android ignores the chunk type, so obfuscators change it.
pub fn is_binary_xml(bytes: &[u8]) -> bool {
    let first_child = Chunk::parse(bytes, 0).ok().and_then(|file| file.children().next()?.ok());
    bytes.starts_with(&[0x03, 0, 0x08, 0])
        || first_child.is_some_and(|child| child.kind == chunk::STRING_POOL && !bytes.starts_with(&[0x02, 0]))
}

/// A binary XML file.
#[derive(Clone, Default)]
pub struct Document<'a> {
    /// The strings that the nodes refer to by index.
    pub strings: StringPool<'a>,
    /// The resource map: the attribute resource ID for each string index, or 0.
    pub(crate) ids: Vec<u32>,
    /// The nodes, in document order.
    pub nodes: Vec<Node>,
}

/// A node, with its source line.
#[derive(Clone)]
pub struct Node {
    line: u32,
    comment: u32,
    /// The type and content of the node.
    pub kind: NodeKind,
}

/// The type and content of a node. Each `u32` is a string index.
#[derive(Clone)]
pub enum NodeKind {
    /// The start of the scope of a namespace prefix.
    StartNamespace {
        /// The prefix.
        prefix: u32,
        /// The namespace URI.
        uri: u32,
    },
    /// The end of the scope of a namespace prefix.
    EndNamespace {
        /// The prefix.
        prefix: u32,
        /// The namespace URI.
        uri: u32,
    },
    /// A start tag.
    Start(Element),
    /// An end tag.
    End {
        /// The namespace URI of the element, or `NONE`.
        namespace: u32,
        /// The name of the element.
        name: u32,
    },
    /// Character data.
    Text {
        /// The characters.
        text: u32,
        /// The compiled value, which is usually null.
        value: Value,
    },
}

/// The start tag of an element.
#[derive(Clone)]
pub struct Element {
    /// The string index of the namespace URI, or `NONE`.
    pub namespace: u32,
    /// The string index of the name.
    pub name: u32,
    /// The attributes, which Android expects in ascending order of resource ID.
    pub attributes: Vec<Attribute>,
    /// The one-based indices of the `id`, `class` and `style` attributes.
    pub(crate) special_indices: [u16; 3],
}

/// An attribute of an element.
#[derive(Clone, Copy)]
pub struct Attribute {
    /// The string index of the namespace URI, or `NONE`.
    pub namespace: u32,
    /// The string index of the name.
    pub name: u32,
    /// The string index of the source text that `value` was compiled from, or `NONE`.
    pub raw: u32,
    /// The compiled value.
    pub value: Value,
}

impl<'a> Document<'a> {
    /// Parses `bytes`. Like Android, ignores the outer chunk type, unknown chunks, and everything after the
    /// root element.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = Chunk::parse(bytes, 0).map_err(|_| create_resource_error(0, "not binary XML"))?;
        let mut document = Self::default();
        let (mut depth, mut has_root) = (0usize, false);
        for child in file.children() {
            let is_past_root = has_root && depth == 0;
            let child = match child {
                Ok(child) if !is_past_root || child.kind == chunk::XML_END_NAMESPACE => child,
                Err(error) if !is_past_root => return Err(error),
                _ => break,
            };
            match child.kind {
                chunk::STRING_POOL if document.nodes.is_empty() => {
                    document.strings = StringPool::parse(child)?
                }
                chunk::XML_RESOURCE_MAP if document.nodes.is_empty() => {
                    document.ids =
                        child.body().as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
                }
                chunk::XML_END_ELEMENT if depth == 0 => {}
                chunk::XML_START_NAMESPACE..=chunk::XML_TEXT => {
                    let node =
                        Node::parse(child).ok_or_else(|| child.create_error("an XML node is malformed"))?;
                    depth = depth.saturating_add_signed(node.depth_change());
                    has_root |= depth > 0;
                    document.nodes.push(node);
                }
                _ => {}
            }
        }
        if !has_root {
            return Err(file.create_error("binary XML has no element"));
        }
        let end = Node::new(NodeKind::End { namespace: NONE, name: NONE }, 0);
        document.nodes.extend(std::iter::repeat_n(end, depth));
        Ok(document)
    }

    /// Creates a document with one empty element named `root`.
    pub fn new(root: &str) -> Self {
        let mut document = Self::default();
        document.insert_element(0, root, 1);
        document
    }

    /// Encodes the document.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = self.strings.to_chunk();
        body.extend(chunk::build_chunk(chunk::XML_RESOURCE_MAP, &[], &chunk::encode_words(&self.ids)));
        self.nodes.iter().for_each(|node| body.extend(node.to_chunk()));
        chunk::build_chunk(chunk::XML, &[], &body)
    }

    /// Returns the index of the root element.
    pub fn root(&self) -> usize {
        self.elements().next().expect("every document has a root")
    }

    /// Yields the index of every element, in document order.
    pub fn elements(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&index| self.nodes[index].depth_change() > 0)
    }

    /// Returns the element at node `index`. Panics if that node is not a start tag.
    pub fn element(&self, index: usize) -> &Element {
        let NodeKind::Start(element) = &self.nodes[index].kind else {
            unreachable!("not an element's index")
        };
        element
    }

    /// Like [`element`](Self::element), but mutable.
    pub fn element_mut(&mut self, index: usize) -> &mut Element {
        let NodeKind::Start(element) = &mut self.nodes[index].kind else {
            unreachable!("not an element's index")
        };
        element
    }

    /// Returns true if the local name of `element` is `name`.
    pub fn is_named(&self, element: usize, name: &str) -> bool {
        self.strings.equals(self.element(element).name, name)
    }

    /// Returns the index of the end node of `element`.
    pub fn find_end_node(&self, element: usize) -> usize {
        let mut depth = 0;
        let closes = |node: &Node| {
            depth += node.depth_change();
            depth == 0
        };
        element + self.nodes[element..].iter().position(closes).expect("every element is closed")
    }

    /// Yields the direct children of `parent`.
    pub fn list_children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        (parent + 1..self.find_end_node(parent)).filter(move |&index| {
            let change = self.nodes[index].depth_change();
            depth += change;
            depth == 1 && change > 0
        })
    }

    /// Yields the direct children of `parent` that are named `name`.
    pub fn find_children(&self, parent: usize, name: &str) -> impl Iterator<Item = usize> {
        self.list_children(parent).filter(move |&child| self.is_named(child, name))
    }

    /// Returns the ID of each attribute, and each ID that one refers to.
    pub(crate) fn list_referenced_ids(&self) -> Vec<u32> {
        let attributes = self.elements().flat_map(|element| &self.element(element).attributes);
        attributes
            .flat_map(|attribute| [Some(self.get_resource_id(attribute)), attribute.value.as_resource_id()])
            .flatten()
            .collect()
    }

    /// Returns the resource ID of the name of `attribute`, or 0.
    pub fn get_resource_id(&self, attribute: &Attribute) -> u32 {
        self.ids.get(attribute.name as usize).copied().unwrap_or(0)
    }

    /// Returns the index of the attribute `key` in `element`. Android matches framework attributes by ID
    /// only, ignoring their name and namespace.
    pub fn find_attribute(&self, element: usize, key: Attr) -> Option<usize> {
        self.element(element).attributes.iter().position(|attribute| match key {
            Attr::Android(id) => self.get_resource_id(attribute) == id,
            Attr::Plain(name) => attribute.namespace == NONE && self.strings.equals(attribute.name, name),
        })
    }

    /// Returns the value of the attribute `key` of `element`.
    pub fn get_value(&self, element: usize, key: Attr) -> Option<Value> {
        let attribute = self.element(element).attributes[self.find_attribute(element, key)?];
        // Android reads an attribute without an ID as a string, and prefers its raw value.
        let is_raw = matches!(key, Attr::Plain(_))
            && attribute.raw != NONE
            && attribute.value.as_string_index().is_some();
        Some(if is_raw { Value { kind: value::STRING, data: attribute.raw } } else { attribute.value })
    }

    /// Returns the value of the attribute `key` if it is a string of at most `MAX_NAME` bytes.
    pub fn get_name(&self, element: usize, key: Attr) -> Option<Cow<'_, str>> {
        self.strings.get_name(self.get_value(element, key)?.as_string_index()?)
    }

    /// Interns `text`, and returns it as a string value.
    pub fn intern_value(&mut self, text: &str) -> Value {
        Value { kind: value::STRING, data: self.intern(text, 0) }
    }

    /// Returns the index of the string `text` with resource ID `id`, and adds it if it is missing.
    fn intern(&mut self, text: &str, id: u32) -> u32 {
        let has_id = |index: u32| self.ids.get(index as usize).copied().unwrap_or(0) == id;
        let existing =
            (0..self.strings.len()).find(|&index| has_id(index) && self.strings.equals(index, text));
        existing.unwrap_or_else(|| {
            let index = self.add_string(text);
            if id != 0 {
                self.ids.resize(index as usize, 0);
                self.ids.push(id);
            }
            index
        })
    }

    /// Appends `text` to the string pool without deduplication.
    pub fn add_string(&mut self, text: &str) -> u32 {
        // If the resource map were longer than the pool, the new string would get an unrelated ID.
        self.ids.truncate(self.strings.len() as usize);
        self.strings.push(text)
    }

    /// Removes the attribute `key` from `element`. Returns true if it existed.
    pub fn remove_attribute(&mut self, element: usize, key: Attr) -> bool {
        let Some(attribute_index) = self.find_attribute(element, key) else { return false };
        self.remove_attribute_at(element, attribute_index);
        true
    }

    /// Sets the attribute `key` of `element` to `value`, adding it if it is missing. Returns true if the
    /// document changed.
    pub fn set_attribute(&mut self, element: usize, key: Attr, value: Value) -> bool {
        let raw = value.as_string_index().unwrap_or(NONE);
        if let Some(attribute_index) = self.find_attribute(element, key) {
            let attribute = &mut self.element_mut(element).attributes[attribute_index];
            attribute.raw = raw;
            return std::mem::replace(&mut attribute.value, value) != value;
        }
        let (namespace, id) = match key {
            Attr::Plain(_) => (NONE, 0),
            Attr::Android(id) => (self.intern(ANDROID_NAMESPACE, 0), id),
        };
        let name = self.intern(key.name(), id);
        self.insert_attribute(element, Attribute { namespace, name, raw, value });
        true
    }

    /// Adds an empty element as the last child of `parent`. Invalidates the indices of later elements.
    pub fn append_child(&mut self, parent: usize, name: &str) -> usize {
        self.insert_before(self.find_end_node(parent), name)
    }

    /// Inserts an empty element before the node at `index`. Returns the new element's index, which is
    /// `index`.
    pub fn insert_before(&mut self, index: usize, name: &str) -> usize {
        self.insert_element(index, name, self.nodes[index].line);
        index
    }

    fn insert_element(&mut self, index: usize, name: &str, line: u32) {
        let (namespace, name) = (NONE, self.intern(name, 0));
        let start =
            NodeKind::Start(Element { namespace, name, attributes: Vec::new(), special_indices: [0; 3] });
        self.nodes.splice(
            index..index,
            [start, NodeKind::End { namespace, name }].map(|kind| Node::new(kind, line)),
        );
    }

    /// Removes every element named `name`, with its descendants. Returns the number of removed elements.
    pub fn remove_all(&mut self, name: &str) -> usize {
        let removed_elements =
            self.elements().skip(1).filter(|&element| self.is_named(element, name)).collect();
        self.apply_changes(NodeChanges { removed_elements, ..NodeChanges::default() })
    }

    /// Wraps the document in a declaration of the `android` prefix.
    pub fn declare_android_namespace(&mut self) {
        let (prefix, uri) = (self.intern("android", 0), self.intern(ANDROID_NAMESPACE, 0));
        self.nodes.insert(0, Node::new(NodeKind::StartNamespace { prefix, uri }, 1));
        self.nodes.push(Node::new(NodeKind::EndNamespace { prefix, uri }, 1));
    }
}

impl Node {
    pub(crate) fn new(kind: NodeKind, line: u32) -> Self {
        Self { line, comment: NONE, kind }
    }

    fn depth_change(&self) -> isize {
        match self.kind {
            NodeKind::Start(_) => 1,
            NodeKind::End { .. } => -1,
            _ => 0,
        }
    }

    fn parse(chunk: Chunk) -> Option<Self> {
        let [line, comment] = read_at::<[U32; 2]>(chunk.header(), 0)?.map(U32::get);
        let body = chunk.body();
        let [first, second] = read_at::<[U32; 2]>(body, 0)?.map(U32::get);
        let kind = match chunk.kind {
            chunk::XML_START_NAMESPACE => NodeKind::StartNamespace { prefix: first, uri: second },
            chunk::XML_END_NAMESPACE => NodeKind::EndNamespace { prefix: first, uri: second },
            chunk::XML_START_ELEMENT => NodeKind::Start(Element::parse(body, first, second)?),
            chunk::XML_END_ELEMENT => NodeKind::End { namespace: first, name: second },
            _ => NodeKind::Text { text: first, value: Value::read(body, 4)? },
        };
        Some(Self { line, comment, kind })
    }

    fn to_chunk(&self) -> Vec<u8> {
        let (kind, body) = match self.kind {
            NodeKind::StartNamespace { prefix, uri } => {
                (chunk::XML_START_NAMESPACE, chunk::encode_words(&[prefix, uri]))
            }
            NodeKind::EndNamespace { prefix, uri } => {
                (chunk::XML_END_NAMESPACE, chunk::encode_words(&[prefix, uri]))
            }
            NodeKind::Start(ref element) => (chunk::XML_START_ELEMENT, element.to_bytes()),
            NodeKind::End { namespace, name } => {
                (chunk::XML_END_ELEMENT, chunk::encode_words(&[namespace, name]))
            }
            NodeKind::Text { text, value } => {
                let mut body = chunk::encode_words(&[text]);
                value.write(&mut body);
                (chunk::XML_TEXT, body)
            }
        };
        chunk::build_chunk(kind, &chunk::encode_words(&[self.line, self.comment]), &body)
    }
}

impl Element {
    /// Honors `attributeStart` and `attributeSize`, as Android does. Obfuscators change both.
    fn parse(body: &[u8], namespace: u32, name: u32) -> Option<Self> {
        let [start, stride, count, id, class, style] = read_at::<[U16; 6]>(body, 8)?.map(U16::get);
        // Reject a `count` that does not fit in the chunk: overlapping attributes could declare thousands in
        // a few bytes. The upper bound lets edits add attributes without overflow.
        if usize::from(count) * ATTRIBUTE_SIZE > body.len() || count > i16::MAX as u16 {
            return None;
        }
        let attribute = |index: u16| {
            let offset = usize::from(start) + usize::from(index) * usize::from(stride);
            let (namespace, name, raw) =
                (read_u32_at(body, offset)?, read_u32_at(body, offset + 4)?, read_u32_at(body, offset + 8)?);
            Some(Attribute { namespace, name, raw, value: Value::read(body, offset + 12)? })
        };
        let attributes = (0..count).map(attribute).collect::<Option<_>>()?;
        Some(Self { namespace, name, attributes, special_indices: [id, class, style] })
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut out = chunk::encode_words(&[self.namespace, self.name]);
        append_u16s(&mut out, [ELEMENT_SIZE, ATTRIBUTE_SIZE as u16, self.attributes.len() as u16]);
        append_u16s(&mut out, self.special_indices);
        for attribute in &self.attributes {
            append_u32s(&mut out, [attribute.namespace, attribute.name, attribute.raw]);
            attribute.value.write(&mut out);
        }
        out
    }
}
