//! The paths that the entries of a table have in a source tree, such as `res/values-de/strings.xml`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use foldhash::HashSet;

use crate::print::print_entry;
use crate::table::{Entry, PRIVATE_ATTRIBUTE_TYPE};
use crate::{Config, ResourceSet, Result};

/// The path of the file that lists the ID of every resource.
pub const PUBLIC_XML: &str = "res/values/public.xml";

/// The greatest version that a directory name omits. Recent releases of aapt2 do not add the later ones again.
const MAX_OMITTED_VERSION: u16 = 13;

const VALUES_START: &str = "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<resources>\n";
const VALUES_END: &str = "</resources>\n";

/// The source file of each entry. Every path is relative, has three components, and is made only of valid names.
#[derive(Default)]
pub struct SourceLayout<'a> {
    /// The entries of each values file, in ascending order of ID.
    pub values: BTreeMap<String, Vec<Entry<'a>>>,
    /// The entry of each other file, with its name in the archive.
    pub files: BTreeMap<String, (Entry<'a>, Cow<'a, str>)>,
}

impl<'a> SourceLayout<'a> {
    /// Assigns a path to each entry of `resources`. `has_file` returns true if the archive has an entry.
    pub fn new(resources: &'a ResourceSet<'a>, has_file: impl Fn(&str) -> bool) -> Result<Self> {
        let mut layout = Self::default();
        let entries: Vec<_> = resources.entries().collect();
        for entries in entries.chunk_by(|a, b| std::ptr::eq(a.type_chunk, b.type_chunk)) {
            let Some(type_name) = resources.find_source_name(entries[0].id).map(|name| name.type_name) else {
                break;
            };
            let (config, mut values) = (format_qualifiers(resources, &entries[0]), Vec::new());
            for entry in entries {
                let stored_path = entry.get_file_path();
                resources.budget().charge_if_large(stored_path.as_ref().map_or(0, |path| path.len()))?;
                match stored_path.filter(|path| has_file(path)) {
                    Some(path) if let Some(name) = resources.find_source_name(entry.id) => {
                        let source_path = format!(
                            "res/{type_name}{config}/{}{}",
                            name.name,
                            entry.get_source_extension().unwrap_or_default()
                        );
                        layout.files.entry(source_path).or_insert((*entry, path));
                    }
                    _ => values.push(*entry),
                }
            }
            if !values.is_empty() {
                let suffix = match entries[0].type_name() {
                    "plurals" => "",
                    PRIVATE_ATTRIBUTE_TYPE => "s-private",
                    _ => "s",
                };
                layout
                    .values
                    .entry(format!("res/values{config}/{type_name}{suffix}.xml"))
                    .or_default()
                    .extend(values);
            }
        }
        for entries in layout.values.values_mut() {
            entries.sort_by_key(|entry| entry.id);
            entries.dedup_by_key(|entry| entry.id);
        }
        resources.budget().check().map(|()| layout)
    }
}

/// Returns the suffix of the directory of `entry`. It omits a version that the other qualifiers imply, unless the
/// type also has the configuration without it.
fn format_qualifiers(resources: &ResourceSet, entry: &Entry) -> String {
    let (config, unversioned) = (entry.config(), entry.config().with_version(0));
    let is_implied = config.version() <= MAX_OMITTED_VERSION
        && config.version() == unversioned.compute_implied_version()
        && !resources.has_config(entry.id, &unversioned);
    let config = if is_implied { &unversioned } else { config };
    if config.is_default() { String::new() } else { format!("-{config}") }
}

impl Entry<'_> {
    /// Returns the extension that the file of this resource has in a source tree. Android loads some types as XML
    /// regardless of their extension, so obfuscators change it.
    pub fn get_source_extension(&self) -> Option<String> {
        let path = self.get_file_path()?;
        let is_always_xml =
            ["anim", "animator", "interpolator", "layout", "menu", "navigation", "transition"]
                .contains(&self.type_name());
        Some(if is_always_xml { ".xml" } else { get_extension(&path) }.to_owned())
    }
}

/// Returns the extension of the entry `path`, with its dot. That of a 9-patch is `.9.png`.
pub(crate) fn get_extension(path: &str) -> &str {
    let start = if path.ends_with(".9.png") { Some(path.len() - 6) } else { path.rfind('.') };
    let is_valid = |extension: &&str| {
        extension.len() <= 16 && extension.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')
    };
    // A name may contain dots, so a file always has an extension.
    start
        .map(|start| &path[start..])
        .filter(|extension| extension.len() > 1)
        .filter(is_valid)
        .unwrap_or(".bin")
}

/// Splits a path such as `res/layout-land/main.xml` into its type, its configuration and its file name.
pub(crate) fn parse_source_path(path: &str) -> Option<Result<(&str, Config, &str)>> {
    let (directory, file_name) =
        path.strip_prefix("res/")?.split_once('/').filter(|(_, name)| !name.contains('/'))?;
    let (type_name, qualifiers) = directory.split_once('-').unwrap_or((directory, ""));
    Some(qualifiers.parse().map(|config| (type_name, config, file_name)))
}

/// Returns the entry name of the file resource whose source path is `path`.
pub fn find_stored_path(resources: &ResourceSet, path: &str) -> Option<String> {
    let (type_name, config, file_name) = parse_source_path(path)?.ok()?;
    let id = resources.find_id(type_name, file_name.strip_suffix(get_extension(file_name))?)?;
    let config = resources.find_stored_config(id, &config)?;
    resources.find_entries(id).find(|entry| *entry.config() == config)?.get_file_path().map(String::from)
}

/// Formats a values file that has `entries`.
pub fn print_values_file(resources: &ResourceSet, entries: &[Entry]) -> Result<String> {
    let mut out = String::from(VALUES_START);
    for entry in entries {
        print_entry(resources, entry)?.lines().for_each(|line| out.extend(["    ", line, "\n"]));
    }
    resources.budget().charge(out.len()).map(|()| out + VALUES_END)
}

/// Formats [`PUBLIC_XML`].
pub fn print_public_xml(resources: &ResourceSet) -> Result<String> {
    let (mut out, mut seen) = (String::from(VALUES_START), HashSet::default());
    for entry in resources.list_resources()?.iter().filter(|entry| seen.insert(entry.id)) {
        if let Some(name) = resources.find_source_name(entry.id) {
            _ = writeln!(
                out,
                "    <public type=\"{}\" name=\"{}\" id=\"{:#010x}\" />",
                if entry.type_name() == PRIVATE_ATTRIBUTE_TYPE {
                    PRIVATE_ATTRIBUTE_TYPE
                } else {
                    &name.type_name
                },
                name.name,
                entry.id
            );
        }
    }
    resources.budget().charge(out.len()).map(|()| out + VALUES_END)
}
