//! Copies elements from one document to another.

use foldhash::HashMap;

use super::{Document, Node, NodeKind};
use crate::limits::MAX_MERGED_SIZE;
use crate::pool::NONE;
use crate::value;
use crate::{Error, Result};

/// Adds the strings of other documents' elements to a document.
pub struct SubtreeImporter<'d, 'a> {
    target: &'d mut Document<'a>,
    /// The index in `target` of each string with its resource ID.
    string_indices: HashMap<(String, u32), u32>,
    /// The number of bytes of text that may still be read.
    remaining_size: usize,
}

impl<'d, 'a> SubtreeImporter<'d, 'a> {
    /// Creates an importer for `target`.
    pub fn new(target: &'d mut Document<'a>) -> Self {
        // A printer finds a namespace's prefix by string index, so only the URIs need to be shared.
        let uris = target.nodes.iter().filter_map(|node| match node.kind {
            NodeKind::StartNamespace { uri, .. } => {
                Some(((target.strings.get_name(uri)?.into_owned(), 0), uri))
            }
            _ => None,
        });
        let string_indices = uris.take(crate::limits::MAX_XML_NAMESPACES).collect();
        Self { target, string_indices, remaining_size: MAX_MERGED_SIZE.0 }
    }

    /// Returns the nodes of `element` of `source` and its descendants, ready to be inserted in the target.
    pub fn import_element(&mut self, source: &Document, element: usize) -> Result<Vec<Node>> {
        let mut nodes = source.nodes[element..=source.find_end_node(element)].to_vec();
        for node in &mut nodes {
            node.comment = NONE;
            let mut import =
                |index: &mut u32, id: u32| self.import_string(source, *index, id).map(|new| *index = new);
            match &mut node.kind {
                NodeKind::StartNamespace { prefix: first, uri: second }
                | NodeKind::EndNamespace { prefix: first, uri: second }
                | NodeKind::End { namespace: first, name: second } => {
                    import(first, 0)?;
                    import(second, 0)?;
                }
                NodeKind::Text { text, value } => {
                    import(text, 0)?;
                    if value.kind == value::STRING {
                        import(&mut value.data, 0)?;
                    }
                }
                NodeKind::Start(element) => {
                    import(&mut element.namespace, 0)?;
                    import(&mut element.name, 0)?;
                    for attribute in &mut element.attributes {
                        let id = source.get_resource_id(attribute);
                        import(&mut attribute.name, id)?;
                        import(&mut attribute.namespace, 0)?;
                        import(&mut attribute.raw, 0)?;
                        if attribute.value.kind == value::STRING {
                            import(&mut attribute.value.data, 0)?;
                        }
                    }
                }
            }
        }
        Ok(nodes)
    }

    /// Returns the target's index for the string at `index` of `source`, with the resource ID `id`.
    fn import_string(&mut self, source: &Document, index: u32, id: u32) -> Result<u32> {
        // An attribute with an ID needs no readable name.
        let Some(text) = source.strings.get_string(index).or((id != 0).then(Default::default)) else {
            return Ok(NONE);
        };
        let remaining_size =
            self.remaining_size.checked_sub(text.len()).filter(|_| self.target.strings.can_encode(&text));
        self.remaining_size = remaining_size
            .ok_or_else(|| Error::limit_exceeded("the strings of the XML elements are too long to merge"))?;
        Ok(*self.string_indices.entry((text.into_owned(), id)).or_insert_with_key(|(text, _)| {
            let index = self.target.add_string(text);
            if id != 0 {
                self.target.ids.resize(index as usize, 0);
                self.target.ids.push(id);
            }
            index
        }))
    }
}
