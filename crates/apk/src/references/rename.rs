//! Rewrites the class names in an APK's manifest, XML resources and service files.

use foldhash::HashMap;

use super::site::{Site, SiteFinder, SiteLocation};
use super::{ReferenceScope, Role, services};
use crate::error::create_entry_error;
use crate::limits::MAX_NAME_BYTES;
use crate::manifest::update_end_names;
use crate::res::value::{self, Value};
use crate::res::xml::Document;
use crate::{Archive, Changes, MANIFEST, Result};

/// The number of names that [`Archive::rename_classes`] changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RenameCounts {
    /// In the manifest.
    pub manifest: usize,
    /// In XML resources and service files.
    pub resources: usize,
}

impl<B: AsRef<[u8]> + Sync> Archive<B> {
    /// Renames the classes that the entries in `scope` refer to, on top of `changes`. After an error, `changes` is
    /// unmodified.
    ///
    /// `rename` receives a fully qualified Java name such as `com.example.Main$Inner`, even if the entry abbreviates
    /// it, and returns the new name or `None`.
    pub fn rename_classes(
        &self,
        changes: &mut Changes,
        scope: ReferenceScope<'_>,
        rename: impl Fn(&str) -> Option<String>,
    ) -> Result<RenameCounts> {
        let rename = |old: &str| rename(old).filter(|new| new != old);
        let (mut counts, mut old_names, mut new_entries) = (RenameCounts::default(), Vec::new(), Vec::new());
        self.with_site_finder(changes, true, |finder| -> Result<()> {
            for name in self.list_referencing_entries(changes, scope)? {
                let bytes = self.read_after(changes, name).unwrap_or_default().unwrap_or_default();
                let (new_name, content, count) = match services::get_interface_name(name) {
                    Some(interface) => rename_in_service_file(interface, &bytes, rename),
                    None => rename_in_xml(finder, name, &bytes, |site| rename(&site.name))
                        .map(|(content, count)| (name.to_owned(), content, count))?,
                };
                *if name == MANIFEST { &mut counts.manifest } else { &mut counts.resources } += count;
                if count > 0 {
                    old_names.push(name.to_owned());
                    new_entries.push((new_name, content));
                }
            }
            Ok(())
        })?;
        // All removals come first, because a mapping may exchange the names of two interfaces.
        old_names.iter().for_each(|name| _ = changes.remove(name));
        new_entries.into_iter().for_each(|(name, content)| _ = changes.put(&name, content));
        Ok(counts)
    }

    /// Makes each class name in XML that is relative to the app's package absolute, on top of `changes`. A value that
    /// need not be a class, such as `.png` in `meta-data`, changes only if `has_class` returns true for it.
    pub(crate) fn qualify_class_names(
        &self,
        changes: &mut Changes,
        has_class: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let qualify = |site: &Site| {
            (site.is_relative && (site.role != Role::PossibleClass || has_class(&site.name)))
                .then(|| site.name.clone())
        };
        let mut new_entries = Vec::new();
        self.with_site_finder(changes, true, |finder| -> Result<()> {
            for name in self.list_referencing_entries(changes, ReferenceScope::All)? {
                let bytes = self.read_after(changes, name).unwrap_or_default().unwrap_or_default();
                if let (content, 1..) = rename_in_xml(finder, name, &bytes, qualify)? {
                    new_entries.push((name.to_owned(), content));
                }
            }
            Ok(())
        })?;
        new_entries.into_iter().for_each(|(name, content)| _ = changes.put(&name, content));
        Ok(())
    }
}

/// Returns the new entry name and content of the service file for `interface`, and the number of changed names.
fn rename_in_service_file(
    interface: &str,
    content: &[u8],
    rename: impl Fn(&str) -> Option<String>,
) -> (String, Vec<u8>, usize) {
    let new_interface = rename(interface);
    let (mut new_content, mut count) = (Vec::new(), usize::from(new_interface.is_some()));
    for line in content.split_inclusive(|&byte| byte == b'\n') {
        let new_line = services::rename_provider(line, &rename);
        count += usize::from(new_line.is_some());
        new_content.extend(new_line.as_ref().map_or(line, String::as_bytes));
    }
    (services::format_entry_name(new_interface.as_deref().unwrap_or(interface)), new_content, count)
}

/// Returns the new content of the XML entry `name`, and the number of changed names. If there are none, the content
/// is empty.
fn rename_in_xml(
    finder: &SiteFinder,
    name: &str,
    bytes: &[u8],
    rename: impl Fn(&Site) -> Option<String>,
) -> Result<(Vec<u8>, usize)> {
    let Ok(mut document) = Document::parse(bytes) else { return Ok((Vec::new(), 0)) };
    let (mut string_indices, mut count) = (HashMap::default(), 0);
    for site in finder.find_sites(name, &document, bytes.len())? {
        let Some(new) = rename(&site).filter(|_| !matches!(site.role, Role::Text | Role::ClickHandler))
        else {
            continue;
        };
        let Site { name: old, location, affixes: (prefix, suffix), .. } = site;
        if new.len() > MAX_NAME_BYTES / 2 || !new.contains('.') {
            let reason = format!(
                "cannot rename {old:?} to {new:?}: a class name in XML needs a package, and has a limit of {} bytes",
                MAX_NAME_BYTES / 2
            );
            return Err(create_entry_error(name, reason));
        }
        let string_index = *string_indices
            .entry(format!("{prefix}{new}{suffix}"))
            .or_insert_with_key(|text| document.add_string(text));
        match location {
            SiteLocation::Tag(element) => document.element_mut(element).name = string_index,
            SiteLocation::Attribute(element, index) => {
                let attribute = &mut document.element_mut(element).attributes[index];
                (attribute.raw, attribute.value) =
                    (string_index, Value { kind: value::STRING, data: string_index });
            }
            SiteLocation::Text => continue,
        }
        count += 1;
    }
    update_end_names(&mut document);
    Ok((if count > 0 { document.to_bytes() } else { Vec::new() }, count))
}
