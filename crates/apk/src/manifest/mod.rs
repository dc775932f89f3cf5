//! Reads and edits `AndroidManifest.xml`.

mod attributes;
mod edits;
mod label;
mod network;
mod permissions;

use std::borrow::Cow;

use crate::error::create_entry_error;
use crate::limits::MAX_XML_SIZE;
use crate::res::table::Table;
use crate::res::xml::{Document, NodeKind};
use crate::res::{RESOURCES, ResourceSet, print};
use crate::{Archive, Changes, Error, Result};
pub use attributes::Manifest;
pub(crate) use attributes::PREVIEW_SDK;
pub use edits::ManifestEdits;
pub(crate) use permissions::{find_permission_requests, has_conditions};

/// The entry name of the manifest.
pub const MANIFEST: &str = "AndroidManifest.xml";

impl<B: AsRef<[u8]>> Archive<B> {
    /// Decodes the binary XML entry `name`, such as [`MANIFEST`], to well-formed XML text. Resources, enums
    /// and flags are printed by name.
    pub fn decode_xml(&self, name: &str) -> Result<String> {
        self.decode_xml_after(&Changes::new(), name)
    }

    /// Like [`decode_xml`](Self::decode_xml), with `changes` applied.
    pub fn decode_xml_after(&self, changes: &Changes, name: &str) -> Result<String> {
        let bytes = self.require_xml(changes, name)?;
        let document = parse_xml(name, &bytes)?;
        // Resource names are optional: if the table is malformed, references are printed by ID.
        let table = self.read_after(changes, RESOURCES).unwrap_or_default();
        let tables = Vec::from_iter(table.as_deref().and_then(|bytes| Table::parse(bytes).ok()));
        print::print_document(&document, &ResourceSet::new(tables), print::Syntax::Readable)
    }

    /// Reads the XML entry `name`, and fails if it is missing. Returns a copy, so that `changes` is not
    /// borrowed.
    pub(crate) fn require_xml(&self, changes: &Changes, name: &str) -> Result<Vec<u8>> {
        let content = self.read_xml_after(changes, name)?;
        content.map(Cow::into_owned).ok_or_else(|| create_entry_error(name, "the archive has no such entry"))
    }

    /// Returns the content of the entry `name` with `changes` applied.
    pub(crate) fn read_after<'a>(
        &'a self,
        changes: &'a Changes,
        name: &str,
    ) -> Result<Option<Cow<'a, [u8]>>> {
        match changes.get(name) {
            Some(content) => Ok(content.map(Cow::Borrowed)),
            None => self.entry(name).map(|entry| self.read(entry)).transpose(),
        }
    }

    pub(crate) fn read_xml_after<'a>(
        &'a self,
        changes: &'a Changes,
        name: &str,
    ) -> Result<Option<Cow<'a, [u8]>>> {
        if changes.get(name).is_none() && self.entry(name).is_some_and(|entry| entry.size() > MAX_XML_SIZE) {
            let limit = MAX_XML_SIZE >> 20;
            return Err(Error::limit_exceeded(format!(
                "entry {name:?} exceeds the limit of {limit} MiB for binary XML"
            )));
        }
        self.read_after(changes, name)
    }
}

pub(crate) fn parse_xml<'a>(name: &str, bytes: &'a [u8]) -> Result<Document<'a>> {
    Document::parse(bytes).map_err(|error| create_entry_error(name, error))
}

/// Yields the direct children of `parent`, of any name.
pub(crate) fn list_children(document: &Document, parent: usize) -> impl Iterator<Item = usize> {
    let mut index = parent + 1;
    std::iter::from_fn(move || {
        loop {
            match document.nodes[index].kind {
                NodeKind::Start(_) => {
                    let next = document.find_end_node(index) + 1;
                    return Some(std::mem::replace(&mut index, next));
                }
                NodeKind::End { .. } => return None,
                _ => index += 1,
            }
        }
    })
}

/// Gives each end node of `document` the name of its element, after elements were renamed.
pub(crate) fn update_end_names(document: &mut Document) {
    let mut open_names = Vec::new();
    for node in &mut document.nodes {
        match &mut node.kind {
            NodeKind::Start(element) => open_names.push(element.name),
            NodeKind::End { name, .. } => *name = open_names.pop().unwrap_or(*name),
            _ => {}
        }
    }
}
