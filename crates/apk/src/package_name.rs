//! Changes an app's package name, and the other names that two installed apps cannot share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use dexsmith_base::InFile;
use foldhash::HashMap;

use crate::error::create_entry_error;
use crate::install::is_valid_package_name;
use crate::limits::MAX_REFERENCED_NAMES_SIZE;
use crate::manifest::{list_children, parse_xml};
use crate::references::qualify_component_name;
use crate::res::RESOURCES;
use crate::res::attributes::{self as attr, Attr};
use crate::res::table::Table;
use crate::res::value::{self, Value};
use crate::res::xml::Document;
use crate::{Archive, Changes, Error, MANIFEST, ReferenceScope, Result};

const PERMISSION_DECLARATIONS: [&str; 3] = ["permission", "permission-group", "permission-tree"];
const CONTENT_SCHEME: &str = "content://";

/// The names that [`change_package`] replaced. Each map has the new name for each old one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PackageChange {
    /// The authorities of the app's providers.
    pub authorities: BTreeMap<String, String>,
    /// The permissions, permission groups and permission trees that the app declares.
    pub permissions: BTreeMap<String, String>,
}

/// Renames the app from the package `old` to `new`, so that it installs beside the original.
///
/// `apks` are its archives with their paths, and `changes` has an element for each. `has_class` returns true if the
/// app defines the class with a given Java name. After an error, `changes` may be partially updated.
pub fn change_package<B: AsRef<[u8]> + Sync>(
    apks: &[(&str, &Archive<B>)],
    changes: &mut [Changes],
    (old, new): (&str, &str),
    has_class: impl Fn(&str) -> bool,
) -> Result<PackageChange> {
    if new == "android" || !is_valid_package_name(new) || new.split('.').any(str::is_empty) {
        return Err(Error::invalid_operation(format!("{new:?} is not a valid package name")).with_help(
            "use two or more parts of letters, digits and underscores that start with a letter, such as com.example.copy",
        ));
    }
    let mut table_contents = Vec::new();
    for (&(path, archive), changes) in apks.iter().zip(&mut *changes) {
        archive.qualify_class_names(changes, &has_class).in_file(path)?;
        table_contents.push(archive.read_after(changes, RESOURCES).in_file(path)?.map(Cow::into_owned));
    }
    let mut tables = Vec::new();
    for (&(path, _), content) in apks.iter().zip(&table_contents) {
        let table = content.as_deref().filter(|content| !content.is_empty()).map(Table::parse).transpose();
        tables.push(table.map_err(|error| create_entry_error(RESOURCES, error)).in_file(path)?);
    }
    let mut renamer = Renamer {
        old,
        new,
        tables: &tables,
        names: PackageChange::default(),
        resource_texts: BTreeMap::new(),
    };
    for (&(path, archive), changes) in apks.iter().zip(&*changes) {
        renamer.collect_declarations(&archive.require_xml(changes, MANIFEST).in_file(path)?).in_file(path)?;
    }
    for ((&(path, archive), changes), table) in apks.iter().zip(changes).zip(&tables) {
        renamer.edit_apk(archive, changes, table.as_ref()).in_file(path)?;
    }
    Ok(renamer.names)
}

struct Renamer<'a> {
    old: &'a str,
    new: &'a str,
    tables: &'a [Option<Table<'a>>],
    names: PackageChange,
    /// The new text of each string resource that declares a name. Code may read it too.
    resource_texts: BTreeMap<u32, String>,
}

impl Renamer<'_> {
    /// Returns the name that a build with the new application ID would probably have given `name`.
    fn derive_name(&self, name: &str) -> String {
        match name.contains(self.old) && !self.old.is_empty() {
            true => name.replacen(self.old, self.new, 1),
            false => format!("{}.{name}", self.new),
        }
    }

    /// Returns the text of `value`, which is a string of `document` or a reference to a string resource.
    fn read_text<'d>(&'d self, document: &'d Document, mut value: Value) -> Option<Cow<'d, str>> {
        let mut strings = &document.strings;
        if value.as_reference().is_some() {
            (value, strings) = self
                .tables
                .iter()
                .flatten()
                .find_map(|table| Some((table.resolve(value)?, &table.strings)))?;
        }
        strings.get_name(value.as_string_index()?)
    }

    /// Records the authorities and the permissions that `manifest` declares.
    fn collect_declarations(&mut self, manifest: &[u8]) -> Result<()> {
        let document = parse_xml(MANIFEST, manifest)?;
        let root = document.root();
        let is_permission =
            |&element: &usize| PERMISSION_DECLARATIONS.iter().any(|name| document.is_named(element, name));
        let permissions =
            list_children(&document, root).filter(is_permission).map(|element| (element, attr::NAME));
        let providers = document
            .find_children(root, "application")
            .flat_map(|parent| document.find_children(parent, "provider"));
        let mut budget = TextBudget::for_file_size(manifest.len());
        for (element, attribute) in permissions.chain(providers.map(|element| (element, attr::AUTHORITIES))) {
            let Some(value) = document.get_value(element, attribute) else { continue };
            let text = self.read_text(&document, value).map(Cow::into_owned).ok_or_else(|| {
                let reason = format!(
                    "cannot read android:{} of a provider or permission, so it cannot be renamed",
                    attribute.name()
                );
                create_entry_error(MANIFEST, reason)
            })?;
            let is_authority = attribute == attr::AUTHORITIES;
            // The platform owns its permissions, even if an app declares one for older versions.
            if !is_authority && text.starts_with("android.permission") {
                continue;
            }
            let old_names =
                Vec::from_iter(text.split(|c| is_authority && c == ';').filter(|name| !name.is_empty()));
            let new_names = Vec::from_iter(old_names.iter().map(|name| self.derive_name(name)));
            let new_text = new_names.join(";");
            budget.charge(new_text.len())?;
            self.resource_texts.extend(value.as_reference().map(|id| (id, new_text)));
            let names = if is_authority { &mut self.names.authorities } else { &mut self.names.permissions };
            names.extend(old_names.into_iter().map(String::from).zip(new_names));
        }
        for names in [&self.names.authorities, &self.names.permissions] {
            if let Some((old, new)) = names.iter().find(|(_, new)| names.contains_key(*new)) {
                let message = format!("{old:?} would become {new:?}, which the original app declares too");
                return Err(Error::invalid_operation(message).with_help("choose another package name"));
            }
        }
        Ok(())
    }

    fn edit_apk<B: AsRef<[u8]> + Sync>(
        &self,
        archive: &Archive<B>,
        changes: &mut Changes,
        table: Option<&Table>,
    ) -> Result<()> {
        let mut new_entries = Vec::new();
        for name in archive.list_referencing_entries(changes, ReferenceScope::All)? {
            let bytes = archive.read_after(changes, name).unwrap_or_default().unwrap_or_default();
            let Ok(mut document) = Document::parse(&bytes) else { continue };
            if self.edit_document(&mut document, name == MANIFEST, TextBudget::for_file_size(bytes.len()))? {
                new_entries.push((name.to_owned(), document.to_bytes()));
            }
        }
        new_entries.into_iter().for_each(|(name, content)| _ = changes.put(&name, content));
        if let Some(table) = table {
            let renamed = table.with_package_prefix(self.old, self.new)?;
            let edited = Table::parse(&renamed)?.with_string_values(&self.resource_texts)?;
            changes.put(RESOURCES, edited.unwrap_or(renamed));
        }
        Ok(())
    }

    /// Replaces the old names in the attributes of `document`. Returns true if it changed.
    fn edit_document(
        &self,
        document: &mut Document,
        is_manifest: bool,
        mut budget: TextBudget,
    ) -> Result<bool> {
        let mut edits = Vec::new();
        for element in document.elements() {
            let has_content_scheme =
                document.get_name(element, attr::SCHEME).is_some_and(|scheme| scheme == "content");
            for (index, attribute) in document.element(element).attributes.iter().enumerate() {
                let key = Attr::Android(document.get_resource_id(attribute));
                let Some(text) = self.read_text(document, attribute.value) else { continue };
                let new_text = match key {
                    attr::HOST if has_content_scheme => self.names.authorities.get(&*text).cloned(),
                    _ if is_manifest
                        && let Some(new) = self.rename_in_manifest(document, element, key, &text) =>
                    {
                        Some(new)
                    }
                    _ => self.rename_reference(key, &text),
                };
                if let Some(new_text) = new_text.filter(|new_text| *new_text != text) {
                    budget.charge(new_text.len())?;
                    edits.push((element, index, new_text));
                }
            }
        }
        if is_manifest && let Some(index) = document.find_attribute(document.root(), Attr::Plain("package")) {
            edits.push((document.root(), index, self.new.to_owned()));
        }
        let (is_changed, mut string_indices) = (!edits.is_empty(), HashMap::default());
        for (element, index, text) in edits {
            let data = *string_indices.entry(text).or_insert_with_key(|text| document.add_string(text));
            let attribute = &mut document.element_mut(element).attributes[index];
            (attribute.raw, attribute.value) = (data, Value { kind: value::STRING, data });
        }
        Ok(is_changed)
    }

    /// Returns the new value of the attribute `key` of `element`, if only a manifest has such an attribute.
    fn rename_in_manifest(
        &self,
        document: &Document,
        element: usize,
        key: Attr,
        text: &str,
    ) -> Option<String> {
        let tag = || document.strings.get_name(document.element(element).name).unwrap_or_default();
        match key {
            _ if text.is_empty() => None,
            attr::NAME
                if tag().starts_with("uses-permission") || PERMISSION_DECLARATIONS.contains(&&*tag()) =>
            {
                self.names.permissions.get(text).cloned()
            }
            // An alias is no class, but its name is resolved in the same way.
            attr::NAME if tag() == "activity-alias" => Some(qualify_component_name(self.old, text)),
            attr::TARGET_ACTIVITY | attr::PARENT_ACTIVITY_NAME => {
                Some(qualify_component_name(self.old, text))
            }
            // Android prepends the package to a name that starts with a colon.
            attr::TASK_AFFINITY if !text.starts_with(':') => Some(self.derive_name(text)),
            attr::PROCESS if text.split(':').next() == Some(self.old) => Some(self.derive_name(text)),
            attr::SHARED_USER_ID if !text.starts_with("android.") => Some(self.derive_name(text)),
            _ => None,
        }
    }

    /// Returns the new value of the attribute `key`, if `text` refers to the package, an authority or a permission.
    fn rename_reference(&self, key: Attr, text: &str) -> Option<String> {
        let PackageChange { authorities, permissions } = &self.names;
        match key {
            attr::TARGET_PACKAGE => (text == self.old).then(|| self.new.to_owned()),
            attr::PERMISSION | attr::READ_PERMISSION | attr::WRITE_PERMISSION | attr::PERMISSION_GROUP => {
                permissions.get(text).cloned()
            }
            attr::AUTHORITIES | attr::CONTENT_AUTHORITY | attr::SEARCH_SUGGEST_AUTHORITY => {
                let names = text.split(';').map(|name| authorities.get(name).map_or(name, String::as_str));
                Some(Vec::from_iter(names).join(";"))
            }
            _ => {
                let rest = text.strip_prefix(CONTENT_SCHEME)?;
                let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
                Some(format!("{CONTENT_SCHEME}{}{path}", authorities.get(authority)?))
            }
        }
    }
}

/// The number of bytes of new names that one file may still receive. Many attributes may share one long string.
struct TextBudget(usize);

impl TextBudget {
    fn for_file_size(size: usize) -> Self {
        Self(MAX_REFERENCED_NAMES_SIZE.0 + MAX_REFERENCED_NAMES_SIZE.1 * size)
    }

    fn charge(&mut self, size: usize) -> Result<()> {
        // A UTF-8 string pool stores a length in 15 bits.
        let remaining = self.0.checked_sub(size).filter(|_| size < 1 << 14);
        self.0 = remaining.ok_or_else(|| {
            Error::limit_exceeded("the authorities and permission names are too long to rename")
        })?;
        Ok(())
    }
}
