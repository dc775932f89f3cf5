//! Compiles a single value or XML text against an app's tables, without a source tree.

use std::collections::BTreeMap;

use dexsmith_base::{Diagnostic, DiagnosticCode, ErrorKind, Quoted, Source};

use super::source::{ValueError, parse_xml};
use super::symbols::{Reference, Symbols};
use super::xml::{compile_document, list_defined_ids};
use crate::definition::{AttributeDefinition, Formats};
use crate::set::is_valid_name;
use crate::table::{IdAllocator, NewContent, NewEntry, NewValue, TableEdits};
use crate::value::Value;
use crate::xml::Document;
use crate::{Config, Error, ResourceSet, Result};

/// The new content of each changed table, by its index in the [`ResourceSet`].
pub type NewTables = BTreeMap<usize, Vec<u8>>;

/// Compiles values and XML, and collects the changes that they make to the tables.
pub struct TableEditor<'a> {
    symbols: Symbols<'a>,
    allocator: Option<IdAllocator>,
    edits: TableEdits,
    /// A description of each change.
    pub descriptions: Vec<String>,
    /// The warnings about the changes.
    pub warnings: Vec<Diagnostic>,
}

impl<'a> TableEditor<'a> {
    /// Creates an editor of the tables of `resources`.
    pub fn new(resources: &'a ResourceSet<'a>) -> Self {
        let (allocator, edits, descriptions, warnings) = Default::default();
        Self { symbols: Symbols::new(resources), allocator, edits, descriptions, warnings }
    }

    /// Returns the resources as they were before the changes.
    pub fn get_resources(&self) -> &'a ResourceSet<'a> {
        self.symbols.resources
    }

    /// Returns the ID of the resource `reference`, such as `@string/ok` or `android:string/ok`.
    pub fn resolve_reference(&self, reference: &str) -> Result<u32> {
        let parsed = Reference::parse(reference.trim_start_matches('@'), None).ok_or_else(|| {
            Error::invalid_operation(format_args!("{} does not have the form TYPE/NAME", Quoted(reference)))
        })?;
        if !self.symbols.is_type(parsed.type_name) {
            return Err(to_error(Symbols::create_type_error(parsed.type_name)));
        }
        self.symbols.resolve(parsed).map_err(to_error)
    }

    /// Sets the existing resource `key` to `text`. The key is `TYPE/NAME` for the default configuration,
    /// `TYPE-QUALIFIERS/NAME` for another, or `TYPE-*/NAME` for each that has a value.
    pub fn set_value(&mut self, key: &str, text: &str) -> Result<()> {
        let (directory, name) = key.trim_start_matches('@').split_once('/').ok_or_else(|| {
            Error::invalid_operation(format_args!("{} does not have the form TYPE/NAME", Quoted(key)))
        })?;
        let (type_name, qualifiers) = directory.split_once('-').unwrap_or((directory, ""));
        let (resources, reference) = (self.symbols.resources, format!("@{type_name}/{name}"));
        let id = self.resolve_reference(&reference)?;
        let entries = Vec::from_iter(resources.find_entries(id));
        let Some(first) = entries.first() else {
            return Err(Error::invalid_operation(format_args!("{} is not the app's", Quoted(&reference))));
        };
        let Some(old_value) = first.value().filter(|_| type_name != "id") else {
            return Err(Error::invalid_operation(format_args!("{} has no single value", Quoted(&reference)))
                .with_help("define it in `res/values` of a patch directory"));
        };
        let value = self.compile_value(type_name, old_value, text).map_err(to_error)?;
        if matches!(value, NewValue::Data(value) if value.as_reference() == Some(id)) {
            return Err(Error::invalid_operation(format_args!("{} refers to itself", Quoted(&reference))));
        }
        let configs = match qualifiers {
            "*" => entries.iter().map(|entry| entry.config().clone()).collect(),
            _ => {
                let config: Config = qualifiers.parse()?;
                vec![resources.find_stored_config(id, &config).unwrap_or(config.with_required_version(0))]
            }
        };
        let entry = NewEntry {
            type_name: first.type_name().into(),
            name: first.name().into(),
            is_public: first.is_public(),
            content: NewContent::Value(value),
        };
        let is_current = |config: &Config| {
            !self.edits.contains_key(&(id, config.clone()))
                && entries.iter().any(|old| old.config() == config && old.has_content(&entry.content))
        };
        let changed = Vec::from_iter(configs.into_iter().filter(|config| !is_current(config)));
        self.descriptions
            .extend((!changed.is_empty()).then(|| format!("changed resource {reference} ({id:#010x})")));
        self.edits.extend(changed.into_iter().map(|config| ((id, config), Some(entry.clone()))));
        let mut others =
            entries.iter().filter(|old| !old.config().is_default() && !old.has_content(&entry.content));
        if let Some(other) = others.next().filter(|_| qualifiers.is_empty()) {
            let count =
                dexsmith_base::pluralize(others.count() + 1, "other configuration", "other configurations");
            let message =
                format!("{} keeps its value in {count}, such as `{}`", Quoted(&reference), other.config());
            let help =
                format!("set {} to change every configuration", Quoted(&format!("{type_name}-*/{name}")));
            self.warnings.push(Diagnostic::warning(DiagnosticCode::NoEffect, message).with_help(help));
        }
        Ok(())
    }

    /// Compiles `text` for a resource that has `old_value`. A string is verbatim, unless it is a reference or
    /// starts with `\@`.
    fn compile_value(&self, type_name: &str, old_value: Value, text: &str) -> Result<NewValue, ValueError> {
        let (mut formats, is_string) =
            (Formats::for_resource_type(type_name).unwrap_or(Formats::REFERENCE), type_name == "string");
        if is_string && !text.starts_with('@') {
            return Ok(NewValue::String(
                text.strip_prefix('\\').filter(|rest| rest.starts_with('@')).unwrap_or(text).into(),
            ));
        }
        // The string of any other type is the path of a file.
        if old_value.as_string_index().is_none() {
            formats.0 |= Formats::from_value_type(old_value.kind).0;
        }
        let subject = format!("a resource of type `{type_name}`");
        let value = self.symbols.compile_value(text, &AttributeDefinition::new(formats), &subject)?;
        Ok(value.map_or_else(|| NewValue::String(text.into()), NewValue::Data))
    }

    /// Compiles the XML text `source`, and adds the `id` resources that it defines. It replaces `previous`, whose
    /// attributes it may repeat even if they have no definition.
    pub fn compile_xml(&mut self, source: &Source, previous: Option<&Document>) -> Result<Document<'static>> {
        self.parse_and_compile_xml(source, previous).map(|(_, compiled)| compiled)
    }

    /// Like [`compile_xml`](Self::compile_xml), but also returns the parsed text.
    pub(crate) fn parse_and_compile_xml<'s>(
        &mut self,
        source: &'s Source,
        previous: Option<&Document>,
    ) -> Result<(roxmltree::Document<'s>, Document<'static>)> {
        self.symbols.resources.budget().add_input(source.text().len());
        let parsed = parse_xml(source).map_err(|error| Error::from(vec![*error]))?;
        for (name, _) in list_defined_ids(&parsed).filter(|(name, _)| is_valid_name(name)) {
            self.define_id(name)?;
        }
        let is_manifest = parsed.root_element().has_tag_name("manifest");
        let compiled = compile_document(source, &parsed, &self.symbols, previous, is_manifest)?;
        Ok((parsed, compiled))
    }

    fn define_id(&mut self, name: &str) -> Result<()> {
        if self.symbols.find_own_id("id", name).is_some() {
            return Ok(());
        }
        let allocator = match &mut self.allocator {
            Some(allocator) => allocator,
            None => self.allocator.insert(IdAllocator::new(self.symbols.resources.get_tables())?),
        };
        let (id, content) =
            (allocator.allocate_id("id")?, NewContent::Value(NewValue::Data(Value::boolean(false))));
        let entry = NewEntry { type_name: "id".into(), name: name.into(), is_public: false, content };
        self.edits.insert((id, Config::default()), Some(entry));
        self.symbols.new_ids.insert(format!("id/{name}"), id);
        self.descriptions.push(format!("added resource @id/{name} ({id:#010x})"));
        Ok(())
    }

    /// Encodes the tables that have changed.
    pub fn encode_tables(&mut self) -> Result<NewTables> {
        let resources = self.symbols.resources;
        resources.budget().check()?;
        let mut tables = apply_split_edits(resources, &mut self.edits)?;
        if !self.edits.is_empty() {
            tables.insert(0, resources.get_base_table()?.apply_edits(&self.edits)?);
        }
        Ok(tables)
    }
}

/// Removes from `edits` those that belong to the table of a split, and applies them to it. An edit belongs to the
/// first table with its entry, or else with its package.
pub(super) fn apply_split_edits(resources: &ResourceSet, edits: &mut TableEdits) -> Result<NewTables> {
    let (tables, mut split_edits) = (resources.get_tables(), BTreeMap::<_, TableEdits>::new());
    if tables.len() > 1 {
        for ((id, config), entry) in std::mem::take(edits) {
            let index = tables
                .iter()
                .position(|table| table.find_entries(id).any(|entry| *entry.config() == config))
                .or_else(|| {
                    tables
                        .iter()
                        .position(|table| table.packages.iter().any(|package| package.id == id >> 24))
                });
            split_edits.entry(index.unwrap_or(0)).or_default().insert((id, config), entry);
        }
        *edits = split_edits.remove(&0).unwrap_or_default();
    }
    split_edits.into_iter().map(|(index, edits)| Ok((index, tables[index].apply_edits(&edits)?))).collect()
}

fn to_error(ValueError { code, message, help }: ValueError) -> Error {
    let kind =
        if code == DiagnosticCode::NotFound { ErrorKind::NotFound } else { ErrorKind::InvalidOperation };
    Error::from_diagnostic(kind, Diagnostic::error(code, message).with_help(help.unwrap_or_default()))
}
