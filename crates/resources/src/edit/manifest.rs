//! Merges a manifest fragment into an app's manifest, by the rules of the Android Gradle plugin's manifest merger.
//! The fragment has the higher priority.

use std::fmt::Write;

use dexsmith_base::limits::MAX_ERRORS;
use dexsmith_base::{Diagnostic, DiagnosticCode, Quoted, Source};
use foldhash::HashMap;
use roxmltree::Node as SourceNode;

use crate::Result;
use crate::attributes::{self as attr, ANDROID_NAMESPACE, Attr};
use crate::compile::{TOOLS_NAMESPACE, TableEditor};
use crate::value::{self, Value};
use crate::xml::{Attribute, Document, Importer, NodeKind};

const PACKAGE: Attr = Attr::Plain("package");
/// `android:required`
const REQUIRED: u32 = 0x0101_028e;

/// The elements of which a parent has at most one.
const SINGLETONS: [&str; 8] = [
    "application",
    "compatible-screens",
    "layout",
    "profileable",
    "queries",
    "supports-screens",
    "uses-configuration",
    "uses-sdk",
];
/// The elements whose [`CLASS_ATTRIBUTES`] may be relative to the package.
const COMPONENTS: [&str; 7] =
    ["activity", "activity-alias", "application", "instrumentation", "provider", "receiver", "service"];
const CLASS_ATTRIBUTES: [Attr; 4] =
    [attr::NAME, attr::TARGET_ACTIVITY, attr::PARENT_ACTIVITY_NAME, attr::BACKUP_AGENT];
const NODE_MARKERS: [&str; 6] = ["merge", "mergeOnlyAttributes", "remove", "removeAll", "replace", "strict"];

/// Merges the XML text `source` into `manifest`. Adds a description of each change to `editor`.
pub fn merge_manifest(editor: &mut TableEditor, manifest: &mut Document, source: &Source) -> Result<()> {
    let package = manifest.get_name(manifest.root(), PACKAGE).unwrap_or_default().into_owned();
    let expanded = source.text().contains("${applicationId}").then(|| {
        let mut escaped = String::new();
        crate::print::write_xml_attribute(&mut escaped, &package);
        Source::new(source.name(), source.text().replace("${applicationId}", &escaped))
    });
    let source = expanded.as_ref().filter(|_| !source.is_lossy()).unwrap_or(source);
    let (parsed, mut fragment) = editor.parse_and_compile_xml(source, Some(manifest))?;
    // A library's manifest has a package of its own, to which its class names are relative.
    let own_package = parsed.root_element().attribute("package").unwrap_or(&package);
    fragment.remove_attribute(fragment.root(), PACKAGE);
    qualify_class_names(&mut fragment, own_package);

    let source_nodes = fragment.elements().zip(parsed.descendants().filter(SourceNode::is_element)).collect();
    let (root, importer) = (manifest.root(), Importer::new(&fragment, manifest)?);
    let mut merger = Merger {
        source,
        source_nodes,
        fragment: &fragment,
        manifest,
        package: &package,
        importer,
        descriptions: &mut editor.descriptions,
        diagnostics: Vec::new(),
    };
    merger.check_markers();
    if merger.diagnostics.is_empty() {
        merger.merge_attributes(root, fragment.root());
        merger.merge_children(root, fragment.root());
    }
    let Merger { manifest, importer, diagnostics, .. } = merger;
    importer.finish(manifest);
    let (mut errors, warnings): (Vec<_>, Vec<_>) = diagnostics.into_iter().partition(Diagnostic::is_error);
    editor.warnings.extend(warnings);
    errors.truncate(MAX_ERRORS);
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}

/// Returns the absolute name in the attribute `key` of `element`, if that is a relative class name.
fn qualify_class_name(document: &Document, element: usize, key: Attr, package: &str) -> Option<String> {
    let is_class =
        CLASS_ATTRIBUTES.contains(&key) && COMPONENTS.iter().any(|name| document.is_named(element, name));
    match document.get_name(element, key).filter(|_| is_class)? {
        name if name.starts_with('.') => Some(format!("{package}{name}")),
        name => (!name.contains('.')).then(|| format!("{package}.{name}")),
    }
}

fn qualify_class_names(document: &mut Document, package: &str) {
    for element in Vec::from_iter(document.elements()) {
        for key in CLASS_ATTRIBUTES {
            if let Some(name) = qualify_class_name(document, element, key, package) {
                let data = document.add_string(&name);
                document.set_attribute(element, key, Value { kind: value::STRING, data });
            }
        }
    }
}

/// Returns a text that is equal for equivalent values of `attribute`, which belongs to `element`.
fn canonicalize_value(document: &Document, element: usize, attribute: &Attribute, package: &str) -> String {
    let key = Attr::Android(document.get_resource_id(attribute));
    match attribute.value {
        Value { kind: value::STRING, data } => {
            let name = qualify_class_name(document, element, key, package);
            // A string beyond the limit of `get_name` equals no other.
            let text = name.or_else(|| document.strings.get_name(data).map(String::from));
            text.map_or_else(|| format!("{document:p}+{data}"), |text| format!("{text:?}"))
        }
        Value { kind: value::BOOLEAN, data } => (data != 0).to_string(),
        Value { kind: value::DECIMAL | value::HEXADECIMAL, data } => data.to_string(),
        Value { kind, data } => format!("{kind}:{data:#x}"),
    }
}

/// Returns a text that is equal for elements with equivalent attributes and descendants.
fn canonicalize_element(document: &Document, element: usize, package: &str) -> String {
    let mut text = String::new();
    for (index, node) in (element..).zip(&document.nodes[element..document.find_end_node(element)]) {
        match &node.kind {
            NodeKind::Start(start) => {
                _ = write!(text, "<{:?}", document.strings.get_name(start.name));
                for attribute in &start.attributes {
                    let id = document.get_resource_id(attribute);
                    let name = document.strings.get_name(attribute.name).filter(|_| id == 0);
                    _ = write!(
                        text,
                        " {id}{name:?}={}",
                        canonicalize_value(document, index, attribute, package)
                    );
                }
            }
            NodeKind::End { .. } => text.push('>'),
            _ => {}
        }
    }
    text
}

/// Returns the tag of `element`, and the key that identifies it among the siblings with that tag. The key of an
/// element without a name, such as an intent filter, is its content.
fn compute_key(document: &Document, element: usize, package: &str) -> (String, String) {
    let start = document.element(element);
    let tag = document.strings.get_name(start.name).unwrap_or_default().into_owned();
    let key = match document.find_attribute(element, attr::NAME) {
        _ if SINGLETONS.contains(&&*tag) => String::new(),
        Some(index) => canonicalize_value(document, element, &start.attributes[index], package),
        None => canonicalize_element(document, element, package),
    };
    (tag, key)
}

/// Returns the tag of `element`, with its `android:name`.
fn describe_element(document: &Document, element: usize) -> String {
    let tag = document.strings.get_name(document.element(element).name).unwrap_or_default();
    match document.get_name(element, attr::NAME).filter(|_| tag != "application") {
        Some(name) => format!("<{tag}> {name}"),
        None => format!("<{tag}>"),
    }
}

struct Merger<'a, 'm> {
    source: &'a Source<'a>,
    /// The source of each element of `fragment`, which has the `tools` attributes.
    source_nodes: HashMap<usize, SourceNode<'a, 'a>>,
    fragment: &'a Document<'a>,
    manifest: &'a mut Document<'m>,
    package: &'a str,
    importer: Importer<'a>,
    descriptions: &'a mut Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

fn get_marker<'a>(node: SourceNode<'a, 'a>) -> &'a str {
    node.attribute((TOOLS_NAMESPACE, "node")).unwrap_or("merge")
}

/// Yields the local name of each attribute that `tools:{marker}` of `node` lists.
fn list_marked_names<'a>(node: SourceNode<'a, 'a>, marker: &str) -> impl Iterator<Item = &'a str> {
    let names = node.attribute((TOOLS_NAMESPACE, marker)).unwrap_or_default().split(',');
    names.filter_map(|name| name.trim().rsplit(':').next()).filter(|name| !name.is_empty())
}

impl Merger<'_, '_> {
    /// Reports `diagnostic` at the attribute `name` of the fragment's `element`, or else at its tag.
    fn report_at(&mut self, element: usize, name: Option<(&str, &str)>, diagnostic: Diagnostic) {
        let node = self.source_nodes[&element];
        let tag_range = node.range().start + 1..node.range().start + 1 + node.tag_name().name().len();
        let range = name.and_then(|name| node.attribute_node(name)).map_or(tag_range, |found| found.range());
        self.diagnostics.push(diagnostic.at_span(self.source, range.into()));
    }

    fn check_markers(&mut self) {
        let fragment = self.fragment;
        let create_error = |message: String| Diagnostic::error(DiagnosticCode::InvalidSource, message);
        if !fragment.is_named(fragment.root(), "manifest") {
            self.report_at(fragment.root(), None, create_error("the root element must be <manifest>".into()));
        }
        for element in fragment.elements() {
            let node = self.source_nodes[&element];
            if !NODE_MARKERS.contains(&get_marker(node)) {
                let error =
                    create_error(format!("{} is not a value of `tools:node`", Quoted(get_marker(node))));
                let help = format!("its values are {}", NODE_MARKERS.join(", "));
                self.report_at(element, Some((TOOLS_NAMESPACE, "node")), error.with_help(help));
            }
            for name in list_marked_names(node, "replace") {
                if !node.attributes().any(|attribute| attribute.name() == name) {
                    let error = create_error(format!(
                        "`tools:replace` lists {}, which has no new value",
                        Quoted(name)
                    ));
                    self.report_at(element, Some((TOOLS_NAMESPACE, "replace")), error);
                }
            }
        }
    }

    /// Merges the attributes of the fragment's `element` into the manifest's `target`.
    fn merge_attributes(&mut self, target: usize, element: usize) {
        let (fragment, node) = (self.fragment, self.source_nodes[&element]);
        let (tag, subject) = (node.tag_name().name(), describe_element(fragment, element));
        for name in list_marked_names(node, "remove") {
            let key = crate::framework::find_id("attr", name).map_or(Attr::Plain(name), Attr::Android);
            if self.manifest.remove_attribute(target, key) {
                self.descriptions.push(format!("removed {name} from {subject} in the manifest"));
            }
        }
        for attribute in &fragment.element(element).attributes {
            let name = fragment.strings.get_name(attribute.name).unwrap_or_default();
            let new_value = canonicalize_value(fragment, element, attribute, self.package);
            let old_value = self.manifest.find_same_attribute(target, fragment, attribute).map(|index| {
                canonicalize_value(
                    self.manifest,
                    target,
                    &self.manifest.element(target).attributes[index],
                    self.package,
                )
            });
            let is_replaced = matches!(tag, "manifest" | "uses-sdk")
                || list_marked_names(node, "replace").any(|other| other == name);
            // A feature or a library is required if either manifest requires it, as both do by default.
            let is_requirement = fragment.get_resource_id(attribute) == REQUIRED && !is_replaced;
            if old_value.as_ref() == Some(&new_value)
                || is_requirement && old_value.as_deref() != Some("false")
            {
                continue;
            }
            if old_value.is_some() && !is_replaced && !is_requirement {
                let message =
                    format!("the app's manifest has another value for {} of {subject}", Quoted(&name));
                let error = Diagnostic::error(DiagnosticCode::DuplicateDefinition, message)
                    .with_help(format_args!("add tools:replace=\"android:{name}\" to the element"));
                self.report_at(element, Some((ANDROID_NAMESPACE, &name)), error);
                continue;
            }
            self.importer.set_attribute(self.manifest, target, attribute);
            self.descriptions.push(format!("set {name} of {subject} in the manifest"));
        }
    }

    /// Merges the children of the fragment's `parent` into those of the manifest's `target`.
    fn merge_children(&mut self, target: usize, parent: usize) {
        let (fragment, mut existing) = (self.fragment, HashMap::<_, HashMap<_, Vec<_>>>::default());
        for child in self.manifest.list_children(target) {
            let (tag, key) = compute_key(self.manifest, child, self.package);
            existing.entry(tag).or_default().entry(key).or_default().push(child);
        }
        // The manifest format puts `<application>` last.
        let application = self.manifest.find_children(target, "application").next();
        let insertion_index = application.unwrap_or_else(|| self.manifest.find_end_node(target));
        for element in fragment.list_children(parent) {
            let (marker, (tag, key)) =
                (get_marker(self.source_nodes[&element]), compute_key(fragment, element, self.package));
            let same_tag = existing.entry(tag).or_default();
            let mut matches: Vec<_> = match marker {
                "removeAll" => same_tag.drain().flat_map(|(_, children)| children).collect(),
                "remove" | "replace" => same_tag.remove(&key).unwrap_or_default(),
                _ => same_tag.get(&key).cloned().unwrap_or_default(),
            };
            matches.sort_unstable();
            self.merge_element(element, marker, &matches, insertion_index);
        }
    }

    /// Returns true if the manifest's `target` has the attributes and descendants of the fragment's `element`.
    fn is_equivalent(&self, target: usize, element: usize) -> bool {
        canonicalize_element(self.manifest, target, self.package)
            == canonicalize_element(self.fragment, element, self.package)
    }

    /// Applies the fragment's `element` to the manifest's `matches`, or else inserts it at `insertion_index`.
    fn merge_element(&mut self, element: usize, marker: &str, matches: &[usize], insertion_index: usize) {
        let subject = describe_element(self.fragment, element);
        let has_removals =
            || self.source_nodes[&element].descendants().any(|node| get_marker(node).starts_with("remove"));
        match (marker, matches.first()) {
            ("remove" | "removeAll", None) => {
                let message = format!("the app's manifest has no {subject} to remove");
                self.report_at(element, None, Diagnostic::warning(DiagnosticCode::NoEffect, message));
            }
            ("remove" | "removeAll", Some(_)) => {
                self.importer.changes.removed_elements.extend(matches);
                let describe = |&child: &usize| {
                    format!("removed {} from the manifest", describe_element(self.manifest, child))
                };
                self.descriptions.extend(matches.iter().map(describe));
            }
            ("replace", Some(&target))
                if matches.len() == 1 && !has_removals() && self.is_equivalent(target, element) => {}
            ("replace", _) | (_, None) => {
                let is_removal = |index| {
                    self.source_nodes.get(&index).is_some_and(|&node| get_marker(node).starts_with("remove"))
                };
                let index = matches.first().copied().unwrap_or(insertion_index);
                self.importer.changes.removed_elements.extend(matches);
                self.importer.insert_element(self.manifest, index, element, is_removal);
                self.descriptions.push(match matches {
                    [] => format!("added {subject} to the manifest"),
                    _ => format!("replaced {subject} in the manifest"),
                });
            }
            ("strict", Some(&target)) => {
                if !self.is_equivalent(target, element) {
                    let message = format!("the app's manifest has a different {subject}");
                    self.report_at(
                        element,
                        None,
                        Diagnostic::error(DiagnosticCode::DuplicateDefinition, message),
                    );
                }
            }
            (_, Some(&target)) => {
                matches.iter().for_each(|&target| self.merge_attributes(target, element));
                if marker == "merge" {
                    self.merge_children(target, element);
                }
            }
        }
    }
}
