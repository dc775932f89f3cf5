//! Finds what the source files define and remove, and assigns an ID to each new resource.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use dexsmith_base::{Diagnostic, DiagnosticCode, Quoted};
use foldhash::{HashMap, HashSet};

use super::source::{Compiled, ValueError, create_attribute_error, create_element_error};
use super::symbols::Symbols;
use super::values::{
    Declaration, DeclarationKind, add_declarations, get_effective_tag, parse_definition, parse_public_id,
};
use super::xml::{list_defined_ids, parse_defined_id};
use super::{MANIFEST, ParsedFile, Sources, collect_results};
use crate::layout::{SourceLayout, parse_source_path};
use crate::limits::MAX_SOURCE_NAME_BYTES;
use crate::literal::parse_integer;
use crate::set::is_valid_name;
use crate::table::{Entry, IdAllocator, PRIVATE_ATTRIBUTE_TYPE};
use crate::{Config, Result};

/// Where the value of a resource is.
pub enum DefinitionSite<'a> {
    /// An element of a values file.
    Element(&'a ParsedFile<'a>, Declaration<'a>),
    /// A whole file.
    File(&'a ParsedFile<'a>),
    /// Nowhere: it is an `id` that `@+id/name` or the name of an enum or a flag defines.
    Implicit,
}

/// The value of one resource in one configuration.
pub struct Definition<'a> {
    pub type_name: &'a str,
    pub name: &'a str,
    pub config: Config,
    pub site: DefinitionSite<'a>,
    pub id: u32,
    pub is_public: bool,
    /// The entry that the table has for the same ID and configuration.
    pub previous: Option<Entry<'a>>,
}

pub struct Definitions<'a> {
    /// The definitions, in order of type, name and configuration.
    pub values: Vec<Definition<'a>>,
    /// The entries whose source was deleted.
    pub removed: Vec<Entry<'a>>,
    /// The upper 16 bits of the IDs that `<public>` gives the type `^attr-private`.
    private_attribute_type: Option<u32>,
}

struct Collector<'a, 's> {
    symbols: &'s mut Symbols<'a>,
    min_sdk: u32,
    definitions: BTreeMap<(&'a str, &'a str, Config), Definition<'a>>,
    /// The names that `@+id/name`, enums and flags define.
    implicit_ids: BTreeSet<&'a str>,
    public_declarations: Vec<(&'a ParsedFile<'a>, Declaration<'a>)>,
    errors: Vec<Diagnostic>,
}

impl<'a> Definitions<'a> {
    /// Collects the definitions in `files`, and records their IDs and attributes in `symbols`.
    pub fn collect(
        files: &'a [ParsedFile<'a>],
        layout: &SourceLayout<'a>,
        sources: &Sources,
        symbols: &mut Symbols<'a>,
    ) -> Result<Self> {
        let (definitions, implicit_ids, public_declarations, errors) = Default::default();
        let mut collector = Collector {
            symbols,
            min_sdk: sources.min_sdk,
            definitions,
            implicit_ids,
            public_declarations,
            errors,
        };
        let elements = files
            .iter()
            .filter_map(|file| file.document.as_ref())
            .flat_map(|document| document.root_element().children());
        for element in elements.filter(|element| element.has_tag_name("public")) {
            collector.add_public_name(element, sources.deleted_paths.is_none());
        }
        for file in files {
            let result = collector.add_file(file);
            collector.record_error(result);
        }
        let removed = sources
            .deleted_paths
            .map(|deleted| collector.find_removed_entries(layout, files, deleted))
            .unwrap_or_default();
        let private_attribute_type = collector.assign_ids()?;
        collector.parse_attributes();
        collect_results::<()>(vec![Err(collector.errors)])?;
        Ok(Self { values: collector.definitions.into_values().collect(), removed, private_attribute_type })
    }

    /// Returns the name to store for the type of `definition`, if the table does not have it yet.
    pub fn get_stored_type_name(&self, definition: &Definition<'a>) -> &'a str {
        if self.private_attribute_type == Some(definition.id >> 16) {
            PRIVATE_ATTRIBUTE_TYPE
        } else {
            definition.type_name
        }
    }
}

impl<'a> DefinitionSite<'a> {
    fn is_weak(&self) -> bool {
        matches!(self, Self::Element(_, declaration) if declaration.kind == DeclarationKind::WeakValue)
    }

    fn create_error(&self, error: impl Into<ValueError>) -> Box<Diagnostic> {
        match self {
            Self::Element(file, declaration) => {
                create_attribute_error(file.source, declaration.element, "name", error)
            }
            Self::File(file) => file.create_error(error),
            Self::Implicit => Diagnostic::error(DiagnosticCode::InvalidSource, error.into().message).into(),
        }
    }

    fn create_duplicate_error(&self, type_name: &str, name: &str, other_path: &str) -> Box<Diagnostic> {
        let message = format!("`@{type_name}/{name}` is defined twice for one configuration");
        self.create_error(ValueError {
            code: DiagnosticCode::DuplicateDefinition,
            message,
            help: Some(format!("it is also in {other_path}")),
        })
    }

    fn get_path(&self) -> &'a str {
        match self {
            Self::Element(file, _) | Self::File(file) => file.file.path,
            Self::Implicit => "",
        }
    }
}

impl<'a> Collector<'a, '_> {
    fn record_error(&mut self, result: Compiled<()>) {
        self.errors.extend(result.err().map(|error| *error));
    }

    /// Records the type of the `<public>` `element`, which aapt2 may not know. In an overlay, its name also becomes
    /// an alias of the existing resource with its ID, because each decoder replaces invalid names in its own way.
    fn add_public_name(&mut self, element: roxmltree::Node, is_overlay: bool) {
        let (Some(type_name), Some(name)) = (element.attribute("type"), element.attribute("name")) else {
            return;
        };
        if !self.symbols.is_type(type_name) && is_valid_name(type_name) {
            self.symbols.types.insert(type_name.to_owned(), 0);
        }
        let resources = self.symbols.resources;
        let id = element.attribute("id").and_then(parse_integer).map(|id| id.data);
        if let Some(id) = id.filter(|&id| {
            is_overlay
                && resources.find_entries(id).next().is_some()
                && resources.find_id(type_name, name).is_none()
        }) {
            self.symbols.new_ids.insert(format!("{type_name}/{name}"), id);
        }
    }

    fn add_file(&mut self, file: &'a ParsedFile<'a>) -> Compiled<()> {
        let path = file.file.path;
        let parsed =
            parse_source_path(path).transpose().map_err(|error| file.create_error(error.message()))?;
        if let Some(("values", config, _)) = &parsed {
            return self.add_values_file(file, config);
        }
        for (name, attribute) in file.document.iter().flat_map(list_defined_ids) {
            let result = check_name(name).map(|()| _ = self.implicit_ids.insert(name));
            self.record_error(result.map_err(|error| error.locate(file.source, attribute.range_value())));
        }
        match parsed {
            None if path == MANIFEST => Ok(()),
            None => {
                Err(file.create_error("a resource file must be directly in a directory such as `res/layout`"))
            }
            Some((type_name, ..)) if !self.symbols.is_type(type_name) => {
                Err(file.create_error(Symbols::create_type_error(type_name)))
            }
            Some((type_name, config, file_name)) => {
                let name = file_name
                    .strip_suffix(".9.png")
                    .or_else(|| Some(file_name.rsplit_once('.')?.0))
                    .unwrap_or(file_name);
                self.add_definition(type_name, name, &config, DefinitionSite::File(file))
            }
        }
    }

    fn add_values_file(&mut self, file: &'a ParsedFile<'a>, config: &Config) -> Compiled<()> {
        let root = file
            .document
            .as_ref()
            .ok_or_else(|| file.create_error("a values file must be XML text"))?
            .root_element();
        if !root.has_tag_name("resources") {
            return Err(create_element_error(
                file.source,
                root,
                "the root element of a values file must be <resources>",
            ));
        }
        let mut declarations = Vec::new();
        for element in root.children().filter(|child| child.is_element()) {
            let result = add_declarations(file.source, element, self.symbols, &mut declarations);
            self.record_error(result);
        }
        for declaration in declarations {
            if declaration.kind == DeclarationKind::Public {
                self.public_declarations.push((file, declaration));
                continue;
            }
            for node in declaration.element.descendants() {
                let symbol = node.attribute("name").filter(|_| {
                    matches!(node.tag_name().name(), "enum" | "flag") && declaration.element != node
                });
                let defined = node.text().filter(|_| node.is_text()).and_then(parse_defined_id);
                self.implicit_ids.extend(
                    symbol
                        .map(crate::literal::trim)
                        .or(defined)
                        .filter(|name| name.len() <= MAX_SOURCE_NAME_BYTES),
                );
            }
            let result = self.add_definition(
                declaration.type_name,
                declaration.name,
                config,
                DefinitionSite::Element(file, declaration),
            );
            self.record_error(result);
        }
        Ok(())
    }

    fn add_definition(
        &mut self,
        type_name: &'a str,
        name: &'a str,
        config: &Config,
        site: DefinitionSite<'a>,
    ) -> Compiled<()> {
        let resources = self.symbols.resources;
        let existing_id = self.symbols.find_own_id(type_name, name);
        // The name of an enum may start with a digit, and is also that of an `id`.
        if existing_id.is_none()
            && !(site.is_weak() && type_name == "id" && is_valid_name(&format!("_{name}")))
        {
            check_name(name).map_err(|error| site.create_error(error))?;
        }
        let stored_config = existing_id
            .or_else(|| self.symbols.types.get(type_name).copied())
            .and_then(|id| resources.find_stored_config(id, config));
        let config = stored_config.unwrap_or_else(|| config.with_required_version(self.min_sdk));
        let previous =
            existing_id.and_then(|id| resources.find_entries(id).find(|entry| *entry.config() == config));
        let definition = Definition {
            type_name,
            name,
            config: config.clone(),
            site,
            id: existing_id.unwrap_or(0),
            is_public: false,
            previous,
        };
        match self.definitions.entry((type_name, name, config)) {
            btree_map::Entry::Vacant(slot) => _ = slot.insert(definition),
            btree_map::Entry::Occupied(_) if definition.site.is_weak() => {}
            btree_map::Entry::Occupied(mut slot) if slot.get().site.is_weak() => _ = slot.insert(definition),
            btree_map::Entry::Occupied(slot) => {
                return Err(definition.site.create_duplicate_error(
                    type_name,
                    name,
                    slot.get().site.get_path(),
                ));
            }
        }
        Ok(())
    }

    /// Returns the entries that the layout has in `files` or in `deleted_paths`, and that nothing defines any more.
    /// Reports a definition whose entry is also in a file that has not changed.
    fn find_removed_entries(
        &mut self,
        layout: &SourceLayout<'a>,
        files: &[ParsedFile],
        deleted_paths: &[String],
    ) -> Vec<Entry<'a>> {
        let replaced_paths = HashSet::from_iter(
            files.iter().map(|file| file.file.path).chain(deleted_paths.iter().map(String::as_str)),
        );
        let redefined = self.definitions.values().filter(|definition| definition.previous.is_some());
        let redefined =
            HashMap::from_iter(redefined.map(|definition| ((definition.id, &definition.config), definition)));
        let redefined_ids = HashSet::from_iter(self.definitions.values().map(|definition| definition.id));
        let values =
            layout.values.iter().flat_map(|(path, entries)| entries.iter().map(move |entry| (path, entry)));
        let (mut removed, mut kept_ids, mut last_path) = (Vec::new(), HashSet::default(), None);
        for (path, entry) in values.chain(layout.files.iter().map(|(path, (entry, _))| (path, entry))) {
            let is_replaced = match last_path {
                Some((last, is_replaced)) if std::ptr::eq(last, path) => is_replaced,
                _ => last_path.insert((path, replaced_paths.contains(path.as_str()))).1,
            };
            match redefined_ids
                .contains(&entry.id)
                .then(|| redefined.get(&(entry.id, entry.config())))
                .flatten()
            {
                Some(Definition { site, type_name, name, .. }) if !is_replaced && !site.is_weak() => {
                    self.errors.push(*site.create_duplicate_error(type_name, name, path))
                }
                None if is_replaced
                    && !(entry.type_name() == "id" && self.implicit_ids.contains(&*entry.name())) =>
                {
                    removed.push(*entry)
                }
                _ => _ = kept_ids.insert(entry.id),
            }
        }
        let removed_ids = removed
            .iter()
            .map(|entry| entry.id)
            .filter(|id| !kept_ids.contains(id) && !redefined_ids.contains(id));
        self.symbols.removed_ids = removed_ids.collect();
        removed
    }

    /// Gives each new resource the ID that `<public>` declares, or else a free one. Returns the type of private
    /// attributes, if it is declared.
    fn assign_ids(&mut self) -> Result<Option<u32>> {
        let resources = self.symbols.resources;
        for name in std::mem::take(&mut self.implicit_ids)
            .into_iter()
            .filter(|name| self.symbols.find_own_id("id", name).is_none())
        {
            let (type_name, config, site) = ("id", Config::default(), DefinitionSite::Implicit);
            let definition =
                Definition { type_name, name, config, site, id: 0, is_public: false, previous: None };
            self.definitions.entry((type_name, name, Config::default())).or_insert(definition);
        }
        if self.public_declarations.is_empty()
            && self.definitions.values().all(|definition| definition.id != 0)
        {
            return Ok(None);
        }
        let mut allocator = IdAllocator::new(std::slice::from_ref(resources.get_base_table()?))?;
        let (mut public_ids, mut owners, mut private_attribute_type) =
            (HashMap::default(), HashMap::default(), None);
        for (file, Declaration { type_name, name, element, .. }) in
            std::mem::take(&mut self.public_declarations)
        {
            let id = parse_public_id(file.source, element)
                .map_err(|error| self.errors.push(*error))
                .ok()
                .flatten();
            public_ids.insert((type_name, name), id);
            let Some(id) = id else { continue };
            let is_taken =
                |id| resources.find_entries(id).next().is_some() && !self.symbols.removed_ids.contains(&id);
            let result = match resources
                .find_id(type_name, name)
                .or_else(|| self.symbols.find_own_id(type_name, name))
            {
                Some(existing) if existing == id => Ok(()),
                Some(existing) => Err(format!(
                    "`@{type_name}/{name}` has the ID {existing:#010x}, which code may contain, so it cannot change"
                )),
                None if is_taken(id) || owners.insert(id, name).is_some_and(|other| other != name) => {
                    Err(format!("the ID {id:#010x} belongs to another resource"))
                }
                None => allocator.reserve_id(type_name, id),
            };
            self.record_error(
                result.map_err(|message| create_attribute_error(file.source, element, "id", message)),
            );
            private_attribute_type = private_attribute_type
                .or((element.attribute("type") == Some(PRIVATE_ATTRIBUTE_TYPE)).then_some(id >> 16));
        }
        for definition in self.definitions.values_mut().filter(|definition| definition.id == 0) {
            let (key, public_id) = (
                format!("{}/{}", definition.type_name, definition.name),
                public_ids.get(&(definition.type_name, definition.name)),
            );
            let known_id = self.symbols.new_ids.get(&key).copied().or(public_id.copied().flatten());
            definition.id = known_id.map_or_else(|| allocator.allocate_id(definition.type_name), Ok)?;
            definition.is_public = public_id.is_some();
            self.symbols.new_ids.insert(key, definition.id);
        }
        Ok(private_attribute_type)
    }

    /// Records the attributes whose definitions are new or have changed.
    fn parse_attributes(&mut self) {
        for Definition { site, id, .. } in self.definitions.values() {
            if let DefinitionSite::Element(file, Declaration { element, .. }) = site
                && get_effective_tag(*element) == "attr"
            {
                match parse_definition(file.source, *element) {
                    Ok(definition)
                        if self.symbols.resources.find_attribute(*id).as_ref() == Some(&definition) => {}
                    Ok(definition) => _ = self.symbols.definitions.insert(*id, definition),
                    Err(error) => self.errors.push(*error),
                }
            }
        }
    }
}

fn check_name(name: &str) -> Result<(), ValueError> {
    let help =
        "a name has letters, digits, underscores, dots and hyphens, and starts with a letter".to_owned();
    is_valid_name(name).then_some(()).ok_or_else(|| {
        ValueError::from(format_args!("{} is not a valid resource name", Quoted(name))).with_help(help)
    })
}
