//! Edits that change the structure of a document, or copy from another one. All other nodes keep their bytes.

use std::collections::{BTreeMap, BTreeSet};

use dexsmith_base::Quoted;
use foldhash::HashMap;

use super::{Attribute, Document, Element, Node, NodeKind};
use crate::attributes::{Attr, ID};
use crate::pool::NONE;
use crate::value::Value;
use crate::{Error, Result};

/// Structural changes that [`Document::apply_changes`] applies in one pass. Node indices stay valid until then.
#[derive(Default)]
pub struct NodeChanges {
    /// The elements to remove, with their descendants.
    pub removed_elements: BTreeSet<usize>,
    /// The nodes to insert before each node index.
    pub insertions: BTreeMap<usize, Vec<Node>>,
}

impl Document<'_> {
    /// Applies `changes`. Returns the number of removed elements, not counting their descendants.
    pub fn apply_changes(&mut self, mut changes: NodeChanges) -> usize {
        let (mut removed_depth, mut removed_count) = (0, 0);
        for (index, node) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            if removed_depth == 0 {
                self.nodes.extend(changes.insertions.remove(&index).unwrap_or_default());
            }
            if removed_depth > 0 || changes.removed_elements.contains(&index) {
                removed_count += usize::from(removed_depth == 0);
                removed_depth += node.depth_change();
            } else {
                self.nodes.push(node);
            }
        }
        removed_count
    }

    /// Adds `attribute`, which `element` does not have yet.
    pub(super) fn insert_attribute(&mut self, element: usize, attribute: Attribute) {
        let attributes = &self.element(element).attributes;
        // Android merges the attributes with a list sorted by ID, and skips any that are out of order.
        let attribute_index = match self.get_resource_id(&attribute) {
            0 => attributes.len(),
            id => attributes
                .iter()
                .rposition(|other| (1..id).contains(&self.get_resource_id(other)))
                .map_or(0, |before| before + 1),
        };
        self.element_mut(element).attributes.insert(attribute_index, attribute);
        self.update_special_indices(element);
    }

    /// Removes the attribute at `attribute_index` of `element`.
    pub(crate) fn remove_attribute_at(&mut self, element: usize, attribute_index: usize) {
        self.element_mut(element).attributes.remove(attribute_index);
        self.update_special_indices(element);
    }

    fn update_special_indices(&mut self, element: usize) {
        self.element_mut(element).special_indices = [ID, Attr::Plain("class"), Attr::Plain("style")]
            .map(|key| self.find_attribute(element, key).map_or(0, |index| index as u16 + 1));
    }

    /// Returns the index in `element` of the attribute that has the name of `attribute`, which is in `source`.
    pub(crate) fn find_same_attribute(
        &self,
        element: usize,
        source: &Document,
        attribute: &Attribute,
    ) -> Option<usize> {
        let id = source.get_resource_id(attribute);
        let is_same_string = |index, other| self.strings.get_name(index) == source.strings.get_name(other);
        self.element(element).attributes.iter().position(|own| {
            self.get_resource_id(own) == id
                && (id != 0
                    || is_same_string(own.name, attribute.name)
                        && is_same_string(own.namespace, attribute.namespace))
        })
    }

    /// Yields the string indices of the prefix and the URI of each namespace declaration.
    pub(crate) fn list_namespaces(&self) -> impl Iterator<Item = (u32, u32)> {
        self.nodes.iter().filter_map(|node| match node.kind {
            NodeKind::StartNamespace { prefix, uri } => Some((prefix, uri)),
            _ => None,
        })
    }
}

/// Copies attributes and elements from one document to another.
pub(crate) struct Importer<'a> {
    source: &'a Document<'a>,
    /// The target's index of each string of `source` that was copied.
    string_indices: HashMap<u32, u32>,
    /// The structural changes to the target, which [`finish`](Self::finish) applies.
    pub changes: NodeChanges,
}

impl<'a> Importer<'a> {
    /// Fails if the pool of `target` cannot store a string of `source`.
    pub fn new(source: &'a Document<'a>, target: &Document) -> Result<Self> {
        let mut strings = (0..source.strings.len()).filter_map(|index| source.strings.get_string(index));
        if let Some(text) = strings.find(|text| !target.strings.can_encode(text)) {
            let message = format!("the string {} exceeds the file's limit of 32,767 bytes", Quoted(&text));
            return Err(Error::limit_exceeded(message));
        }
        Ok(Self { source, string_indices: HashMap::default(), changes: NodeChanges::default() })
    }

    /// Copies the string at `index`. Only a namespace or an attribute's name needs to be deduplicated.
    fn copy_string(&mut self, target: &mut Document, index: u32, is_interned: bool) -> u32 {
        if index == NONE {
            return NONE;
        }
        *self.string_indices.entry(index).or_insert_with(|| {
            let text = self.source.strings.get_string(index).unwrap_or_default();
            match self.source.ids.get(index as usize).copied().unwrap_or(0) {
                0 if !is_interned => target.add_string(&text),
                id => target.intern(&text, id),
            }
        })
    }

    fn copy_attribute(&mut self, target: &mut Document, attribute: &Attribute) -> Attribute {
        let string = attribute.value.as_string_index().map(|index| self.copy_string(target, index, false));
        Attribute {
            namespace: self.copy_string(target, attribute.namespace, true),
            name: self.copy_string(target, attribute.name, false),
            raw: self.copy_string(target, attribute.raw, false),
            value: Value { data: string.unwrap_or(attribute.value.data), ..attribute.value },
        }
    }

    /// Gives `element` of `target` the source's `attribute`, replacing one with the same name.
    pub fn set_attribute(&mut self, target: &mut Document, element: usize, attribute: &Attribute) {
        let copy = self.copy_attribute(target, attribute);
        match target.find_same_attribute(element, self.source, attribute) {
            Some(index) => {
                let old = &mut target.element_mut(element).attributes[index];
                (old.raw, old.value) = (copy.raw, copy.value);
            }
            None => target.insert_attribute(element, copy),
        }
    }

    /// Inserts the source's `element` before the node `index` of `target`, without the descendants that
    /// `is_skipped` accepts.
    pub fn insert_element(
        &mut self,
        target: &mut Document,
        index: usize,
        element: usize,
        is_skipped: impl Fn(usize) -> bool,
    ) {
        let (source, line, mut skipped_depth) = (self.source, target.nodes[index].line, 0);
        for (source_index, node) in (element..).zip(&source.nodes[element..=source.find_end_node(element)]) {
            if skipped_depth > 0 || is_skipped(source_index) {
                skipped_depth += node.depth_change();
                continue;
            }
            let kind = match node.kind {
                NodeKind::Start(Element { namespace, name, ref attributes, special_indices }) => {
                    NodeKind::Start(Element {
                        namespace: self.copy_string(target, namespace, true),
                        name: self.copy_string(target, name, false),
                        attributes: attributes.iter().map(|item| self.copy_attribute(target, item)).collect(),
                        special_indices,
                    })
                }
                NodeKind::End { namespace, name } => NodeKind::End {
                    namespace: self.copy_string(target, namespace, true),
                    name: self.copy_string(target, name, false),
                },
                NodeKind::Text { text, value } => {
                    NodeKind::Text { text: self.copy_string(target, text, false), value }
                }
                NodeKind::StartNamespace { .. } | NodeKind::EndNamespace { .. } => continue,
            };
            self.changes.insertions.entry(index).or_default().push(Node::new(kind, line));
        }
    }

    /// Applies the structural changes to `target`, and declares the copied namespaces that it lacks.
    pub fn finish(mut self, target: &mut Document) {
        target.apply_changes(std::mem::take(&mut self.changes));
        let (source, mut declared) =
            (self.source, BTreeSet::from_iter(target.list_namespaces().map(|(_, uri)| uri)));
        for (prefix, uri) in source.list_namespaces() {
            if let Some(&uri) = self.string_indices.get(&uri).filter(|&&uri| declared.insert(uri)) {
                let prefix = self.copy_string(target, prefix, false);
                target.nodes.insert(0, Node::new(NodeKind::StartNamespace { prefix, uri }, 1));
                target.nodes.push(Node::new(NodeKind::EndNamespace { prefix, uri }, 1));
            }
        }
    }
}
