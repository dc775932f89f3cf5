//! Converts XML from aapt2's protocol buffer format, which app bundles use, to a [`Document`].
//!
//! The messages declare only the fields that binary XML has. Their tags are those of aapt2's `Resources.proto`. The
//! decoder limits their nesting to 100 levels, which bounds the recursion here.

use foldhash::HashMap;
use prost::Message;

use super::{Attribute, Document, Element, Node, NodeKind};
use crate::pool::NONE;
use crate::value::{self, Value};
use crate::{Error, Result};

/// The maximum number of UTF-16 code units in a string that the string pool can add.
const MAX_STRING_UNITS: usize = 0x7fff;

#[derive(Message)]
struct XmlNode {
    #[prost(message, optional, tag = "1")]
    element: Option<XmlElement>,
    #[prost(string, optional, tag = "2")]
    text: Option<String>,
}

#[derive(Message)]
struct XmlElement {
    #[prost(message, repeated, tag = "1")]
    namespaces: Vec<XmlNamespace>,
    #[prost(string, tag = "2")]
    namespace_uri: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(message, repeated, tag = "4")]
    attributes: Vec<XmlAttribute>,
    #[prost(message, repeated, tag = "5")]
    children: Vec<XmlNode>,
}

#[derive(Message)]
struct XmlNamespace {
    #[prost(string, tag = "1")]
    prefix: String,
    #[prost(string, tag = "2")]
    uri: String,
}

#[derive(Message)]
struct XmlAttribute {
    #[prost(string, tag = "1")]
    namespace_uri: String,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    text: String,
    #[prost(uint32, tag = "5")]
    resource_id: u32,
    #[prost(message, optional, tag = "6")]
    item: Option<Item>,
}

#[derive(Message)]
struct Item {
    #[prost(message, optional, tag = "1")]
    reference: Option<Reference>,
    #[prost(message, optional, tag = "2")]
    string: Option<StringItem>,
    #[prost(message, optional, tag = "7")]
    primitive: Option<Primitive>,
}

#[derive(Message)]
struct Reference {
    #[prost(bool, tag = "1")]
    is_attribute: bool,
    #[prost(uint32, tag = "2")]
    id: u32,
}

#[derive(Message)]
struct StringItem {
    #[prost(string, tag = "1")]
    text: String,
}

/// At most one field is present.
#[derive(Message)]
struct Primitive {
    /// The bits of a `float`.
    #[prost(fixed32, optional, tag = "3")]
    float: Option<u32>,
    #[prost(int32, optional, tag = "6")]
    decimal: Option<i32>,
    #[prost(uint32, optional, tag = "7")]
    hexadecimal: Option<u32>,
    #[prost(bool, optional, tag = "8")]
    boolean: Option<bool>,
    #[prost(uint32, optional, tag = "9")]
    argb8: Option<u32>,
    #[prost(uint32, optional, tag = "10")]
    rgb8: Option<u32>,
    #[prost(uint32, optional, tag = "11")]
    argb4: Option<u32>,
    #[prost(uint32, optional, tag = "12")]
    rgb4: Option<u32>,
    #[prost(uint32, optional, tag = "13")]
    dimension: Option<u32>,
    #[prost(uint32, optional, tag = "14")]
    fraction: Option<u32>,
}

impl Item {
    /// Returns the compiled value, unless it is a string.
    fn to_value(&self) -> Option<Value> {
        if let Some(Reference { is_attribute, id }) = self.reference {
            return Some(Value {
                kind: if is_attribute { value::ATTRIBUTE } else { value::REFERENCE },
                data: id,
            });
        }
        let primitive = self.primitive.as_ref()?;
        let fields = [
            (value::FLOAT, primitive.float),
            (value::DECIMAL, primitive.decimal.map(i32::cast_unsigned)),
            (value::HEXADECIMAL, primitive.hexadecimal),
            (value::BOOLEAN, primitive.boolean.map(|flag| Value::boolean(flag).data)),
            (value::COLOR_ARGB8, primitive.argb8),
            (value::COLOR_RGB8, primitive.rgb8),
            (value::COLOR_ARGB4, primitive.argb4),
            (value::COLOR_RGB4, primitive.rgb4),
            (value::DIMENSION, primitive.dimension),
            (value::FRACTION, primitive.fraction),
        ];
        fields.into_iter().find_map(|(kind, data)| Some(Value { kind, data: data? }))
    }
}

impl Document<'static> {
    /// Parses `bytes`, an `XmlNode` message such as the manifest of a module in an app bundle.
    pub fn parse_proto(bytes: &[u8]) -> Result<Self> {
        let node = XmlNode::decode(bytes).map_err(Error::malformed)?;
        let root = node.element.ok_or_else(|| Error::malformed("the XML has no element"))?;
        let mut converter = Converter::default();
        converter.append_element(&root)?;
        Ok(converter.document)
    }
}

#[derive(Default)]
struct Converter<'a> {
    document: Document<'static>,
    /// The index of each string, by its text and its attribute resource ID.
    string_indices: HashMap<(&'a str, u32), u32>,
}

impl<'a> Converter<'a> {
    fn append_element(&mut self, element: &'a XmlElement) -> Result<()> {
        let declare =
            |XmlNamespace { prefix, uri }: &'a _| Ok((self.intern(prefix, 0)?, self.intern(uri, 0)?));
        let namespaces = element.namespaces.iter().map(declare).collect::<Result<Vec<_>>>()?;
        namespaces
            .iter()
            .for_each(|&(prefix, uri)| self.append_node(NodeKind::StartNamespace { prefix, uri }));
        let (namespace, name) =
            (self.intern_namespace(&element.namespace_uri)?, self.intern(&element.name, 0)?);
        if element.attributes.len() > u16::MAX.into() {
            return Err(Error::limit_exceeded("an XML element has more than 65,535 attributes"));
        }
        let attributes = element.attributes.iter().map(|attribute| self.convert_attribute(attribute));
        let attributes = attributes.collect::<Result<_>>()?;
        self.append_node(NodeKind::Start(Element { namespace, name, attributes, special_indices: [0; 3] }));
        for child in &element.children {
            match (&child.element, &child.text) {
                (Some(element), _) => self.append_element(element)?,
                (None, Some(text)) if !text.trim().is_empty() => {
                    let text = self.intern(text, 0)?;
                    self.append_node(NodeKind::Text { text, value: Value { kind: value::NULL, data: 0 } });
                }
                (None, _) => {}
            }
        }
        self.append_node(NodeKind::End { namespace, name });
        namespaces
            .iter()
            .rev()
            .for_each(|&(prefix, uri)| self.append_node(NodeKind::EndNamespace { prefix, uri }));
        Ok(())
    }

    fn convert_attribute(&mut self, attribute: &'a XmlAttribute) -> Result<Attribute> {
        let item = attribute.item.as_ref();
        let value = match item.and_then(Item::to_value) {
            Some(value) => value,
            None => {
                let text =
                    item.and_then(|item| item.string.as_ref()).map_or(&attribute.text, |string| &string.text);
                Value { kind: value::STRING, data: self.intern(text, 0)? }
            }
        };
        Ok(Attribute {
            namespace: self.intern_namespace(&attribute.namespace_uri)?,
            name: self.intern(&attribute.name, attribute.resource_id)?,
            raw: value.as_string_index().unwrap_or(NONE),
            value,
        })
    }

    fn append_node(&mut self, kind: NodeKind) {
        self.document.nodes.push(Node::new(kind, 0));
    }

    fn intern_namespace(&mut self, uri: &'a str) -> Result<u32> {
        if uri.is_empty() { Ok(NONE) } else { self.intern(uri, 0) }
    }

    fn intern(&mut self, text: &'a str, resource_id: u32) -> Result<u32> {
        if text.encode_utf16().count() > MAX_STRING_UNITS {
            return Err(Error::limit_exceeded("an XML string has more than 32,767 UTF-16 code units"));
        }
        Ok(*self.string_indices.entry((text, resource_id)).or_insert_with(|| {
            let index = self.document.add_string(text);
            self.document.ids.push(resource_id);
            index
        }))
    }
}
