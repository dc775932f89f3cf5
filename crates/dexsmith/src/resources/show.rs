//! Lists resources, and prints their values.

use dexsmith_base::InFile;
use dexsmith_resources::print::{
    Syntax, print_document, print_entry, print_framework_attribute, print_value,
};
use dexsmith_resources::table::Entry;
use dexsmith_resources::xml::{Document, is_binary_xml};
use dexsmith_resources::{ResourceName, ResourceSet, framework};
use serde::Serialize;

use super::ResourceSelector;
use crate::{App, Result};

/// The ID and the name of a resource. The names are untrusted, and may contain any character.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ResourceInfo {
    /// The resource ID, such as `0x7f0e0001`.
    pub id: u32,
    /// The type, such as `string`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The name within the type, such as `app_name`.
    pub name: String,
    /// The reference in XML, such as `@string/app_name`.
    pub reference: String,
}

/// A resource, with its value in each configuration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resource {
    /// The resource ID, such as `0x7f0e0001`.
    pub id: u32,
    /// The reference in XML, such as `@string/app_name`.
    pub reference: String,
    /// The API level that added a public resource of the framework, if it is known.
    pub api_level: Option<u32>,
    /// The values, that of the default configuration first. Of the framework's resources, only attributes have one.
    pub values: Vec<ResourceValue>,
}

/// The value of a resource in one configuration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ResourceValue {
    /// The qualifiers, such as `de-land`. They are empty for the default configuration.
    pub config: String,
    /// A string without escapes or styles, a literal, a reference or the path of a file. `None` for a style, an
    /// array, plurals or an attribute.
    pub value: Option<String>,
    /// Whether `value` is the path of a file in the app.
    pub is_file: bool,
    /// The source text: an element of a values file, or the content of an XML file. `None` for any other file.
    pub xml: Option<String>,
}

impl App {
    /// Returns the resources of the base APK and its splits, in ascending order of ID.
    pub fn list_resources(&self) -> Result<Vec<ResourceInfo>> {
        self.get_base_apk()?;
        let resources = self.load_resources()?;
        let describe_entry = |entry: &Entry<'_>| {
            let name = ResourceName::from_entry(entry);
            let reference = format!("@{name}");
            ResourceInfo { id: entry.id, type_name: name.type_name.into(), name: name.name.into(), reference }
        };
        Ok(resources.get().list_resources().in_file(self.name())?.iter().map(describe_entry).collect())
    }

    /// Returns the resources that `selector` matches, in ascending order of ID. If there is none, the error
    /// suggests the nearest names.
    ///
    /// ```no_run
    /// let app = dexsmith::App::open("app.apk")?;
    /// for value in &app.show_resources(&"@string/app_name".parse()?)?[0].values {
    ///     println!("{}: {:?}", value.config, value.value);
    /// }
    /// # Ok::<(), dexsmith::Error>(())
    /// ```
    pub fn show_resources(&self, selector: &ResourceSelector) -> Result<Vec<Resource>> {
        let loaded = self.load_resources()?;
        let resources = loaded.get();
        self.apks.iter().for_each(|apk| resources.budget().add_input(apk.archive.bytes().len()));
        let describe_resource = |id| {
            let mut entries: Vec<_> = resources.find_entries(id).collect();
            entries.sort_by_key(|entry| !entry.config().is_default());
            let values = entries.iter().map(|entry| self.describe_value(resources, entry));
            let (mut values, public) = (values.collect::<Result<Vec<_>>>()?, framework::find_by_id(id));
            if values.is_empty() {
                let xml = public.as_ref().and_then(print_framework_attribute);
                values.extend(xml.map(|xml| ResourceValue {
                    config: String::new(),
                    value: None,
                    is_file: false,
                    xml: Some(xml),
                }));
            }
            let reference = resources.find_name(id).map(|name| format!("@{name}")).unwrap_or_default();
            resources.budget().check()?;
            Ok(Resource { id, reference, api_level: public.and_then(|public| public.api_level), values })
        };
        let ids = self.select_resources(resources, selector)?;
        ids.into_iter().map(describe_resource).collect::<Result<_>>().in_file(self.name())
    }

    fn describe_value(&self, resources: &ResourceSet<'_>, entry: &Entry<'_>) -> Result<ResourceValue> {
        let (config, path) = (entry.config().to_string(), entry.get_file_path());
        let value = entry.value().map(|value| print_value(resources, entry, value)).transpose()?;
        let Some((apk, name)) = path.as_deref().and_then(|path| self.find_file(path)) else {
            return Ok(ResourceValue {
                config,
                value,
                is_file: false,
                xml: Some(print_entry(resources, entry)?),
            });
        };
        let mut xml = None;
        if entry.get_source_extension().is_some_and(|extension| extension == ".xml") {
            // Any number of resources may share one file.
            resources.budget().charge(apk.get_entry_size(name).unwrap_or(0) as usize)?;
            let bytes = apk.read_xml(name)?.filter(|bytes| is_binary_xml(bytes));
            let text =
                bytes.map(|bytes| print_document(&Document::parse(&bytes)?, resources, Syntax::Source));
            xml = text.transpose().in_file(format_args!("{}/{name}", apk.path))?;
        }
        Ok(ResourceValue { config, value, is_file: true, xml })
    }
}
