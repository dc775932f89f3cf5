//! Merges the manifests of a set of splits, and removes what makes the base depend on them.

use std::collections::BTreeSet;

use dexsmith_base::InFile;
use foldhash::HashMap;

use super::SplitApk;
use crate::manifest::{list_children, parse_xml};
use crate::references::qualify_component_name;
use crate::res::attributes::{self as attr, Attr};
use crate::res::value::{self, Value};
use crate::res::xml::{Document, Node, SubtreeImporter};
use crate::{Changes, MANIFEST, Result};

/// The first API level that installs splits, and that loads more than one DEX file of an APK.
pub const MIN_SDK_FOR_SPLITS: u32 = 21;

const SPLIT_ATTRIBUTES: [Attr; 7] = [
    Attr::Plain("split"),
    attr::IS_FEATURE_SPLIT,
    attr::SPLIT_TYPES,
    attr::REQUIRED_SPLIT_TYPES,
    attr::IS_SPLIT_REQUIRED,
    attr::ISOLATED_SPLITS,
    attr::SPLIT_NAME,
];

/// The `meta-data` that describes the splits and their origin.
const SPLIT_KEYS: [&str; 3] = [
    "com.android.vending.splits",
    "com.android.vending.splits.required",
    "com.android.vending.derived.apk.id",
];
const STAMP_KEY_PREFIX: &str = "com.android.stamp.";

/// The `meta-data` that lists the modules which Google Play's libraries count as installed.
const FUSED_MODULES_KEY: &str = "com.android.dynamic.apk.fused.modules";

/// The children of a feature's `manifest` that are added if the base lacks them.
const ROOT_CHILDREN: [&str; 5] =
    ["uses-permission", "uses-permission-sdk-23", "permission", "uses-feature", "queries"];

const COMPONENTS: [&str; 5] = ["activity", "activity-alias", "service", "receiver", "provider"];

/// The tag and the `android:name` that identify an element among its siblings.
type ElementKey = (String, String);

/// An element with its descendants.
struct Subtree {
    key: Option<ElementKey>,
    nodes: Vec<Node>,
}

/// Returns the merged manifest of `apks`. If `adds_code`, the splits' DEX files are appended to the base's.
pub fn merge_manifests<B: AsRef<[u8]>>(apks: &[SplitApk<B>], adds_code: bool) -> Result<Vec<u8>> {
    let read_manifest =
        |apk: &SplitApk<B>| apk.archive.require_xml(&Changes::new(), MANIFEST).in_file(apk.path);
    let (base_bytes, package) = (read_manifest(&apks[0])?, apks[0].manifest.package.as_str());
    let mut document = parse_xml(MANIFEST, &base_bytes)?;
    let (mut importer, mut root_children, mut application_children) =
        (SubtreeImporter::new(&mut document), Vec::new(), Vec::new());
    for apk in &apks[1..] {
        let bytes = read_manifest(apk)?;
        let split = parse_xml(MANIFEST, &bytes)?;
        let mut import = |element| -> Result<Subtree> {
            Ok(Subtree {
                key: read_key(&split, element, package),
                nodes: importer.import_element(&split, element).in_file(apk.path)?,
            })
        };
        for element in list_children(&split, split.root()) {
            if ROOT_CHILDREN.iter().any(|name| split.is_named(element, name)) {
                root_children.push(import(element)?);
            }
        }
        let application = split.find_children(split.root(), "application").next();
        for element in application.into_iter().flat_map(|application| list_children(&split, application)) {
            application_children.push(import(element)?);
        }
    }
    let (root, application) = (document.root(), ensure_application(&mut document));
    // A build copies a feature's components to the base, without the resources that only the feature can refer to.
    merge_children(&mut document, application, application_children, package, true);
    merge_children(&mut document, root, root_children, package, false);
    document.remove_all("uses-split");

    let application = ensure_application(&mut document);
    for element in
        Vec::from_iter([root, application].into_iter().chain(list_children(&document, application)))
    {
        SPLIT_ATTRIBUTES.into_iter().for_each(|attribute| _ = document.remove_attribute(element, attribute));
    }
    record_fused_modules(&mut document, application, apks);
    if adds_code {
        enable_added_code(&mut document, application, apks[0].manifest.min_sdk);
    }
    Ok(document.to_bytes())
}

fn ensure_application(document: &mut Document) -> usize {
    let application = document.find_children(document.root(), "application").next();
    application.unwrap_or_else(|| document.append_child(document.root(), "application"))
}

fn read_key(document: &Document, element: usize, package: &str) -> Option<ElementKey> {
    let (tag, name) =
        (document.strings.get_name(document.element(element).name)?, document.get_name(element, attr::NAME)?);
    let name =
        if COMPONENTS.contains(&&*tag) { qualify_component_name(package, &name) } else { name.into_owned() };
    Some((tag.into_owned(), name))
}

/// Appends `added` to the children of `parent`, and removes the `meta-data` about splits. An element whose key exists
/// replaces the existing one if `replaces`, and is skipped otherwise.
fn merge_children(
    document: &mut Document,
    parent: usize,
    added: Vec<Subtree>,
    package: &str,
    replaces: bool,
) {
    let (mut subtrees, mut cursor, end) = (Vec::new(), parent + 1, document.find_end_node(parent));
    for child in list_children(document, parent) {
        // Namespace declarations and text may precede an element.
        subtrees.push(Subtree { key: None, nodes: document.nodes[cursor..child].to_vec() });
        cursor = document.find_end_node(child) + 1;
        subtrees.push(Subtree {
            key: read_key(document, child, package),
            nodes: document.nodes[child..cursor].to_vec(),
        });
    }
    subtrees.push(Subtree { key: None, nodes: document.nodes[cursor..end].to_vec() });
    let keys =
        subtrees.iter().enumerate().rev().filter_map(|(index, subtree)| Some((subtree.key.clone()?, index)));
    let mut indices = HashMap::from_iter(keys);
    for subtree in added {
        match subtree.key.clone().map(|key| *indices.entry(key).or_insert(subtrees.len())) {
            Some(index) if index < subtrees.len() && replaces => subtrees[index] = subtree,
            Some(index) if index < subtrees.len() => {}
            _ => subtrees.push(subtree),
        }
    }
    let describes_splits = |(tag, name): &ElementKey| {
        tag == "meta-data" && (SPLIT_KEYS.contains(&name.as_str()) || name.starts_with(STAMP_KEY_PREFIX))
    };
    subtrees.retain(|subtree| !subtree.key.as_ref().is_some_and(describes_splits));
    document.nodes.splice(parent + 1..end, subtrees.into_iter().flat_map(|subtree| subtree.nodes));
}

fn record_fused_modules<B>(document: &mut Document, application: usize, apks: &[SplitApk<B>]) {
    let is_module = |split: &&str| !split.starts_with("config.") && !split.contains(".config.");
    let mut modules =
        BTreeSet::from_iter(apks.iter().filter_map(|apk| apk.manifest.split.as_deref()).filter(is_module));
    if modules.is_empty() {
        return;
    }
    let has_key = |&element: &usize| {
        document.get_name(element, attr::NAME).is_some_and(|name| name == FUSED_MODULES_KEY)
    };
    let existing = document.find_children(application, "meta-data").filter(has_key).last();
    let old_list =
        existing.and_then(|element| document.get_name(element, attr::VALUE)).unwrap_or_default().into_owned();
    modules.extend(old_list.split(',').filter(|module| !module.is_empty()).chain(["base"]));
    let element = existing.unwrap_or_else(|| document.append_child(application, "meta-data"));
    for (attribute, text) in
        [(attr::NAME, FUSED_MODULES_KEY), (attr::VALUE, &Vec::from_iter(modules).join(","))]
    {
        let value = document.intern_value(text);
        document.set_attribute(element, attribute, value);
    }
}

/// Makes every device that installs the app load all its DEX files.
fn enable_added_code(document: &mut Document, application: usize, min_sdk: u32) {
    document.remove_attribute(application, attr::HAS_CODE);
    if min_sdk < MIN_SDK_FOR_SPLITS {
        let existing = document.find_children(document.root(), "uses-sdk").last();
        let element = existing.unwrap_or_else(|| document.insert_before(application, "uses-sdk"));
        // The target SDK defaults to the minimum, and must not change.
        if document.find_attribute(element, attr::TARGET_SDK_VERSION).is_none() {
            document.set_attribute(
                element,
                attr::TARGET_SDK_VERSION,
                Value { kind: value::DECIMAL, data: min_sdk },
            );
        }
        document.set_attribute(
            element,
            attr::MIN_SDK_VERSION,
            Value { kind: value::DECIMAL, data: MIN_SDK_FOR_SPLITS },
        );
    }
}
