//! Manifest edits for debugging and security testing.

use super::{MANIFEST, label, network, parse_xml, permissions};
use crate::error::create_entry_error;
use crate::limits::{MAX_NAME_BYTES, MAX_NETWORK_CONFIG_SIZE};
use crate::res::attributes as attr;
use crate::res::compile::TableEditor;
use crate::res::table::{APP_PACKAGE_ID, Table, build_empty_table};
use crate::res::value::{self, Value};
use crate::res::xml::Document;
use crate::res::{RESOURCES, ResourceSet};
use crate::{Archive, Changes, Error, Result};

/// Edits to a base APK's manifest. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManifestEdits {
    /// Sets `android:debuggable`, so that a debugger can attach.
    pub debuggable: bool,
    /// Allows cleartext HTTP to every host, overriding the network security config.
    pub cleartext: bool,
    /// Trusts user-installed certificate authorities, and removes the config's certificate pins and its
    /// certificate transparency requirements.
    pub trust_user_certs: bool,
    /// The permissions to request. A name without a dot, such as `INTERNET`, is one of the platform's.
    pub add_permissions: Vec<String>,
    /// The name of the app and of its launcher entry, in every language: a text, or a reference such as `@string/name`.
    pub label: Option<String>,
}

dexsmith_base::impl_setters!(ManifestEdits {
    with_debuggable => debuggable: bool,
    with_cleartext => cleartext: bool,
    with_trust_user_certs => trust_user_certs: bool,
    with_add_permissions => add_permissions: Vec<String>,
    with_label => label: Option<String>,
});

impl ManifestEdits {
    /// Returns true if no edit is requested.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Applies `edits` on top of `changes`, and adds the resulting entries to `changes`. Returns a
    /// description of each edit that had an effect. After an error, `changes` may be partially updated.
    pub fn edit_manifest(&self, edits: &ManifestEdits, changes: &mut Changes) -> Result<Vec<String>> {
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = self.require_xml(changes, MANIFEST)?;
        let document = parse_xml(MANIFEST, &bytes)?;
        let mut editor =
            Editor { archive: self, changes, document, is_changed: false, descriptions: Vec::new() };
        for permission in &edits.add_permissions {
            editor.add_permission(permission)?;
        }
        if let Some(text) = &edits.label {
            editor.set_label(text)?;
        }
        if edits.debuggable {
            editor.set_application_attribute(
                attr::DEBUGGABLE,
                Value::boolean(true),
                "made the app debuggable".into(),
            );
        }
        if edits.cleartext {
            editor.set_application_attribute(
                attr::USES_CLEARTEXT_TRAFFIC,
                Value::boolean(true),
                "allowed cleartext traffic".into(),
            );
        }
        if edits.cleartext || edits.trust_user_certs {
            editor.edit_network_config(edits)?;
        }
        if editor.is_changed {
            editor.changes.put(MANIFEST, editor.document.to_bytes());
        }
        Ok(editor.descriptions)
    }

    /// Sets `android:hasCode` on top of `changes`, so that Android loads the APK's DEX files.
    pub fn enable_code(&self, changes: &mut Changes) -> Result<()> {
        let bytes = self.require_xml(changes, MANIFEST)?;
        let mut document = parse_xml(MANIFEST, &bytes)?;
        let application = document.find_children(document.root(), "application").next();
        if application
            .is_some_and(|element| document.set_attribute(element, attr::HAS_CODE, Value::boolean(true)))
        {
            changes.put(MANIFEST, document.to_bytes());
        }
        Ok(())
    }

    /// Applies `edits` to each variant of the network security config with resource ID `id`; splits can
    /// contain variants too. Returns a description of each change, or `None` if the archive has no variant.
    pub fn edit_network_config(
        &self,
        id: u32,
        edits: &ManifestEdits,
        changes: &mut Changes,
    ) -> Result<Option<Vec<String>>> {
        let table = self.read_after(changes, RESOURCES)?;
        let files = table.as_deref().map(parse_table).transpose()?.map(|table| table.resolve_file_paths(id));
        let Some(files) = files.filter(|files| !files.is_empty()) else { return Ok(None) };
        let (mut descriptions, mut size) = (Vec::new(), 0);
        for file in files {
            let bytes = self.require_xml(changes, &file)?;
            size += bytes.len();
            if size > MAX_NETWORK_CONFIG_SIZE {
                let limit = MAX_NETWORK_CONFIG_SIZE >> 20;
                return Err(Error::limit_exceeded(format!(
                    "the network security config exceeds the limit of {limit} MiB"
                )));
            }
            let mut config = parse_xml(&file, &bytes)?;
            let applied =
                network::apply_edits(&mut config, edits).map_err(|error| create_entry_error(&file, error))?;
            if !applied.is_empty() {
                descriptions.push(format!("{} in {file:?}", applied.join(", ")));
                changes.put(&file, config.to_bytes());
            }
        }
        Ok(Some(descriptions))
    }
}

struct Editor<'a, 'c, B> {
    archive: &'a Archive<B>,
    changes: &'a mut Changes<'c>,
    document: Document<'a>,
    is_changed: bool,
    descriptions: Vec<String>,
}

impl<B: AsRef<[u8]>> Editor<'_, '_, B> {
    fn record_change(&mut self, description: String) {
        self.is_changed = true;
        self.descriptions.push(description);
    }

    fn ensure_application(&mut self) -> usize {
        let root = self.document.root();
        let application = self.document.find_children(root, "application").next();
        application.unwrap_or_else(|| self.document.append_child(root, "application"))
    }

    fn set_application_attribute(&mut self, attribute: attr::Attr, value: Value, description: String) {
        let application = self.ensure_application();
        if self.document.set_attribute(application, attribute, value) {
            self.record_change(description);
        }
    }

    fn set_label(&mut self, text: &str) -> Result<()> {
        let value = if text.starts_with("@string/") || text.starts_with("@android:string/") {
            let bytes = self.archive.read_after(self.changes, RESOURCES)?;
            let resources = ResourceSet::new(Vec::from_iter(bytes.as_deref().map(parse_table).transpose()?));
            Value { kind: value::REFERENCE, data: TableEditor::new(&resources).resolve_reference(text)? }
        } else if text.len() > MAX_NAME_BYTES {
            return Err(Error::limit_exceeded(format!(
                "the label exceeds the limit of {MAX_NAME_BYTES} bytes"
            )));
        } else {
            self.document.intern_value(text)
        };
        let application = self.ensure_application();
        if label::set_label(&mut self.document, application, value) {
            self.record_change(format!("set the label to {text:?}"));
        }
        Ok(())
    }

    fn add_permission(&mut self, name: &str) -> Result<()> {
        let name = permissions::qualify_name(&self.document, name)?;
        match permissions::remove_conditions(&mut self.document, &name) {
            Some(false) => {}
            Some(true) => {
                self.record_change(format!("extended permission {name} to every device and Android version"));
            }
            None => {
                let application = self.ensure_application();
                let element = self.document.insert_before(application, "uses-permission");
                let value = self.document.intern_value(&name);
                self.document.set_attribute(element, attr::NAME, value);
                self.record_change(format!("added permission {name}"));
            }
        }
        Ok(())
    }

    fn edit_network_config(&mut self, edits: &ManifestEdits) -> Result<()> {
        let application = self.ensure_application();
        let config =
            self.document.get_value(application, attr::NETWORK_SECURITY_CONFIG).and_then(Value::as_reference);
        let Some(id) = config else {
            return if edits.trust_user_certs { self.add_network_config(edits) } else { Ok(()) };
        };
        let applied = self.archive.edit_network_config(id, edits, self.changes)?.ok_or_else(|| {
            create_entry_error(
                RESOURCES,
                format!("missing resource {id:#010x}, the manifest's network security config"),
            )
        })?;
        self.descriptions.extend(applied);
        Ok(())
    }

    fn add_network_config(&mut self, edits: &ManifestEdits) -> Result<()> {
        let manifest = self.archive.read_manifest_after(self.changes)?.expect("the manifest is being edited");
        // Android ignores `usesCleartextTraffic` when a config exists, so the new config must repeat its
        // value.
        let mut config =
            network::new_config(edits.cleartext.then_some(true).or(manifest.uses_cleartext_traffic));
        network::apply_edits(&mut config, edits)?;

        let bytes = self.archive.read_after(self.changes, RESOURCES)?;
        // An app without resources has no table, or a table without a package.
        let (existing_table, empty_table) = (
            bytes.as_deref().map(parse_table).transpose()?,
            build_empty_table(&manifest.package, APP_PACKAGE_ID),
        );
        let table =
            existing_table.filter(Table::has_package).map_or_else(|| parse_table(&empty_table), Ok)?;
        let path = |name: &str| format!("res/xml/{name}.xml");
        let is_unused = |name: &str| {
            let path = path(name);
            !table.has_key(name) && self.archive.entry(&path).is_none() && self.changes.get(&path).is_none()
        };
        let names = ["network_security_config", "dexsmith_network_security_config"];
        let name = names.into_iter().find(|name| is_unused(name));
        let name = name
            .ok_or_else(|| create_entry_error(RESOURCES, format!("the names {names:?} are both in use")))?;
        let path = path(name);
        let (table, id) =
            table.with_resource("xml", name, &path).map_err(|error| create_entry_error(RESOURCES, error))?;

        self.changes.put(RESOURCES, table).put(&path, config.to_bytes());
        let description = format!("added {path}, a network security config that trusts user certificates");
        self.set_application_attribute(
            attr::NETWORK_SECURITY_CONFIG,
            Value { kind: value::REFERENCE, data: id },
            description,
        );
        Ok(())
    }
}

fn parse_table(bytes: &[u8]) -> Result<Table<'_>> {
    Table::parse(bytes).map_err(|error| create_entry_error(RESOURCES, error))
}
