//! Applies source text to binary XML: actions on the elements that a path selects, and manifest fragments.

mod manifest;
mod path;

use dexsmith_base::{ErrorKind, Quoted, Source};
pub use manifest::merge_manifest;

use self::path::{ElementPath, Selection};
use crate::attributes::{ANDROID_NAMESPACE, APP_NAMESPACE};
use crate::compile::{TOOLS_NAMESPACE, TableEditor};
use crate::layout::parse_source_path;
use crate::limits::MAX_SOURCE_NAMESPACES;
use crate::print::write_xml_attribute;
use crate::xml::{Document, Importer, NodeChanges};
use crate::{Config, Error, ResourceSet, Result};

/// A change to the elements that a path selects.
#[derive(Clone, Copy, Debug)]
pub enum XmlAction<'a> {
    /// Sets an attribute.
    Set {
        /// The name, with its prefix.
        name: &'a str,
        /// The value, as source text.
        value: &'a str,
    },
    /// Removes the elements, or the attribute that the path ends with.
    Remove,
    /// Appends the elements in the XML text as the last children.
    Append(&'a str),
}

/// Applies `action` to each element of `document` that the XPath `path` selects, and returns their number.
pub fn apply_action(
    editor: &mut TableEditor,
    document: &mut Document,
    path: &str,
    action: XmlAction,
) -> Result<usize> {
    let Selection { elements, attributes } =
        ElementPath::parse(path)?.select(document, editor.get_resources())?;
    match (action, attributes) {
        (XmlAction::Remove, Some(attributes)) => {
            elements
                .iter()
                .zip(attributes)
                .for_each(|(&element, index)| document.remove_attribute_at(element, index));
        }
        (XmlAction::Remove, None) if elements.first() == Some(&document.root()) => {
            return Err(Error::invalid_operation("the root element cannot be removed"));
        }
        (XmlAction::Remove, None) => {
            let removed_elements = elements.iter().copied().collect();
            document.apply_changes(NodeChanges { removed_elements, ..NodeChanges::default() });
        }
        (_, Some(_)) => {
            return Err(Error::invalid_operation("the path must select elements, not attributes"));
        }
        (XmlAction::Set { name, value }, None) => {
            let mut text = format!("{name}=\"");
            write_xml_attribute(&mut text, value);
            let compiled = compile_fragment(editor, document, &(text + "\""), "")?;
            let [attribute] = &compiled.element(compiled.root()).attributes[..] else {
                return Err(Error::invalid_operation(format_args!("{} is not an attribute", Quoted(name))));
            };
            let mut importer = Importer::new(&compiled, document)?;
            elements.iter().for_each(|&element| importer.set_attribute(document, element, attribute));
            importer.finish(document);
        }
        (XmlAction::Append(text), None) => {
            let compiled = compile_fragment(editor, document, "", text)?;
            let children = Vec::from_iter(compiled.list_children(compiled.root()));
            if children.is_empty() {
                return Err(Error::invalid_operation("the XML text has no element"));
            }
            let mut importer = Importer::new(&compiled, document)?;
            for &element in &elements {
                let end = document.find_end_node(element);
                editor.get_resources().budget().charge(end - element + text.len())?;
                children.iter().for_each(|&child| importer.insert_element(document, end, child, |_| false));
            }
            importer.finish(document);
        }
    }
    Ok(elements.len())
}

/// Compiles an element with the source text `attributes` and `content`. The prefixes of `document` are in scope,
/// and so are `android`, `app` and `tools`. An error has no location.
fn compile_fragment(
    editor: &mut TableEditor,
    document: &Document,
    attributes: &str,
    content: &str,
) -> Result<Document<'static>> {
    let declared = document.list_namespaces().take(MAX_SOURCE_NAMESPACES / 2).filter_map(|(prefix, uri)| {
        let is_valid = |prefix: &str| {
            prefix.starts_with(char::is_alphabetic)
                && !prefix.starts_with("xml")
                && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        document
            .strings
            .get_name(prefix)
            .filter(|prefix| is_valid(prefix))
            .zip(document.strings.get_name(uri))
    });
    let mut namespaces = std::collections::BTreeMap::from_iter(declared);
    namespaces.entry("app".into()).or_insert(APP_NAMESPACE.into());
    namespaces
        .extend([("android".into(), ANDROID_NAMESPACE.into()), ("tools".into(), TOOLS_NAMESPACE.into())]);
    let mut text = String::from("<fragment");
    for (prefix, uri) in namespaces {
        text.extend([" xmlns:", &prefix, "=\""]);
        write_xml_attribute(&mut text, &uri);
        text.push('"');
    }
    text.extend([" ", attributes, ">", content, "</fragment>"]);
    editor.compile_xml(&Source::new("", text), Some(document)).map_err(|error| {
        let Some(mut diagnostic) = error.related().first().cloned() else { return error };
        diagnostic.location = Default::default();
        Error::from_diagnostic(ErrorKind::InvalidOperation, diagnostic)
    })
}

/// The file that a resource has in one configuration.
pub struct FileVariant {
    /// The path in a source tree, such as `res/layout-v21/main.xml`.
    pub source_path: String,
    /// The name of the archive's entry.
    pub entry_name: String,
    /// Whether its configuration is the requested one with a greater API level. Such a file takes precedence on
    /// newer devices, and aapt2 generates them.
    pub is_newer_copy: bool,
}

/// Returns the files, in every configuration, of the resource whose source path is `path`.
pub fn list_file_variants(resources: &ResourceSet, path: &str) -> Vec<FileVariant> {
    let Some(Ok((type_name, requested, file_name))) = parse_source_path(path) else { return Vec::new() };
    let id = file_name.rsplit_once('.').and_then(|(name, _)| resources.find_id(type_name, name));
    let is_newer_copy = |config: &Config| {
        config.with_version(0) == requested.with_version(0)
            && config.version() > requested.with_required_version(0).version()
    };
    let entries = id.into_iter().flat_map(|id| resources.find_entries(id));
    let variants = entries.filter_map(|entry| {
        let qualifiers =
            if entry.config().is_default() { String::new() } else { format!("-{}", entry.config()) };
        Some(FileVariant {
            source_path: format!("res/{type_name}{qualifiers}/{file_name}"),
            entry_name: entry.get_file_path()?.into_owned(),
            is_newer_copy: is_newer_copy(entry.config()),
        })
    });
    variants.collect()
}
