//! Maps the labels of a [`Body`] to statement indices.

use crate::{Body, Label, Node};

/// The location of each label of a [`Body`]. A label that is never defined is treated as being at the end.
#[derive(Debug)]
pub struct LabelIndex<'a> {
    body: &'a Body,
    locations: Vec<LabelLocation>,
}

#[derive(Debug, Clone, Copy)]
struct LabelLocation {
    statement_index: usize,
    target_index: usize,
}

impl<'a> LabelIndex<'a> {
    /// Indexes the labels of `body`.
    pub fn new(body: &'a Body) -> Self {
        let mut target_index = body.statements.len();
        let mut locations =
            vec![LabelLocation { statement_index: target_index, target_index }; body.label_count as usize];
        for (statement_index, statement) in body.statements.iter().enumerate().rev() {
            match statement.node {
                Node::Label(label) if let Some(location) = locations.get_mut(label.0 as usize) => {
                    *location = LabelLocation { statement_index, target_index };
                }
                ref node if node.is_marker() => {}
                _ => target_index = statement_index,
            }
        }
        Self { body, locations }
    }

    /// The index of the statement that defines `label`.
    pub fn statement_index(&self, label: Label) -> usize {
        self.locations
            .get(label.0 as usize)
            .map_or(self.body.statements.len(), |location| location.statement_index)
    }

    /// The index of the first instruction or payload after `label`, or the number of statements if there is none.
    pub fn target_index(&self, label: Label) -> usize {
        self.locations
            .get(label.0 as usize)
            .map_or(self.body.statements.len(), |location| location.target_index)
    }

    /// The first instruction or payload after `label`.
    pub fn target_node(&self, label: Label) -> Option<&'a Node> {
        self.body.statements.get(self.target_index(label)).map(|statement| &statement.node)
    }
}
