//! Looks up resources in all the tables of an app, and in the framework.

use std::borrow::Cow;
use std::collections::hash_map;
use std::fmt::{self, Display};
use std::sync::{Arc, OnceLock};

use dexsmith_base::{Budget, BudgetKind};
use foldhash::{HashMap, HashSet};

use crate::definition::{AttributeDefinition, Formats};
use crate::limits::MAX_SOURCE_NAME_BYTES;
use crate::table::{BagKind, Content, Entry, KEY_FORMATS, KEY_MAX, KEY_MIN, PRIVATE_ATTRIBUTE_TYPE, Table};
use crate::{Config, Error, Result, framework};

/// The resources of an app: the tables of its base APK and its splits.
///
/// Entries and strings may be shared, so a small table can expand to a huge text. A set has a work budget in
/// proportion to the size of its input, and is meant for one operation.
pub struct ResourceSet<'a> {
    tables: Arc<[Table<'a>]>,
    /// The resources of each framework APK, with the name of its package.
    frameworks: Vec<(String, ResourceSet<'a>)>,
    budget: Budget,
    source_names: OnceLock<SourceNames>,
}

/// The name of a resource. It is displayed as `string/app_name` or `android:string/ok`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceName<'a> {
    /// The package, unless it is the app's own.
    pub package: Option<&'a str>,
    /// Whether the resource is in another package, and is not public.
    pub is_private: bool,
    /// The type, such as `string`.
    pub type_name: Cow<'a, str>,
    /// The name within the type.
    pub name: Cow<'a, str>,
}

/// The names that source files use for the app's resources.
#[derive(Default)]
struct SourceNames {
    /// The ID of each `type/name`.
    ids: HashMap<String, u32>,
    /// The resources whose stored name is invalid or not unique.
    renamed: HashSet<u32>,
}

impl<'a> ResourceSet<'a> {
    /// Creates a set of `tables`, base first. With no tables, only the framework's resources have names.
    pub fn new(tables: Vec<Table<'a>>) -> Self {
        let budget = Budget::new(BudgetKind::Printing, tables.iter().map(|table| table.file.bytes.len()));
        Self { tables: tables.into(), frameworks: Vec::new(), budget, source_names: OnceLock::new() }
    }

    /// Returns a set of the same tables with a new budget, which is empty until the size of one XML file is added.
    pub fn fork(&self) -> Self {
        let budget = Budget::without_inputs(BudgetKind::Checking);
        Self { tables: self.tables.clone(), frameworks: Vec::new(), budget, source_names: OnceLock::new() }
    }

    /// The budget that lookups and printers charge. Add the size of each XML file that the operation reads.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Adds the tables of framework APKs, which supply the names that Android's public resources lack.
    pub fn with_frameworks(mut self, tables: Vec<Table<'a>>) -> Self {
        let named = tables.into_iter().filter_map(|table| Some((table.describe_main_package()?.1, table)));
        self.frameworks.extend(
            named.filter(|(name, _)| is_valid_name(name)).map(|(name, table)| (name, Self::new(vec![table]))),
        );
        self
    }

    /// Returns the tables, base first.
    pub(crate) fn get_tables(&self) -> &[Table<'_>] {
        &self.tables
    }

    /// Returns the table of the base APK.
    pub fn get_base_table(&self) -> Result<&Table<'_>> {
        self.tables.first().ok_or_else(|| Error::invalid_operation("the app has no resource table"))
    }

    /// Charges for a search of the configurations of resource `id`. Returns false if the budget is exhausted.
    fn charge_lookup(&self, id: u32) -> bool {
        self.budget
            .charge_if_large(self.tables.iter().map(|table| 1 + table.get_type_chunks(id).len()).sum())
            .is_ok()
    }

    /// Yields the entry of resource `id` in each configuration. Yields none once the budget is exhausted.
    pub fn find_entries(&self, id: u32) -> impl Iterator<Item = Entry<'_>> {
        let tables = if self.charge_lookup(id) { &self.tables[..] } else { &[] };
        tables.iter().flat_map(move |table| table.find_entries(id))
    }

    /// Yields every entry, in file order.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.tables.iter().flat_map(Table::entries)
    }

    /// Returns the first entry of each resource, in ascending order of ID.
    pub fn list_resources(&self) -> Result<Vec<Entry<'_>>> {
        let mut entries: Vec<_> = self.tables.iter().flat_map(Table::list_first_entries).collect();
        entries.sort_by_key(|entry| entry.id);
        entries.dedup_by_key(|entry| entry.id);
        let name_sizes = entries.iter().map(|entry| entry.package().keys.get_size(entry.key));
        self.budget.charge(name_sizes.fold(0, usize::saturating_add))?;
        Ok(entries)
    }

    /// Returns the stored name of resource `id`, which may contain any character and need not be unique.
    pub fn find_name(&self, id: u32) -> Option<ResourceName<'_>> {
        let own = self.find_entries(id).next().as_ref().map(ResourceName::from_entry);
        own.or_else(|| {
            framework::find_by_id(id).map(|resource| ResourceName {
                package: Some(framework::PACKAGE_NAME),
                is_private: false,
                type_name: resource.type_name.into(),
                name: resource.name.into(),
            })
        })
        .or_else(|| {
            self.frameworks.iter().find_map(|(package, resources)| {
                let is_private = !resources.find_entries(id).next()?.is_public();
                Some(ResourceName {
                    package: Some(package),
                    is_private,
                    ..resources.find_own_source_name(id)?
                })
            })
        })
    }

    /// Returns the name of resource `id` in source text. That is its stored name, unless this is invalid or not
    /// unique, as after obfuscation. It is then `renamed_0x7f010000`.
    pub fn find_source_name(&self, id: u32) -> Option<ResourceName<'_>> {
        self.find_own_source_name(id).or_else(|| self.find_name(id))
    }

    fn find_own_source_name(&self, id: u32) -> Option<ResourceName<'_>> {
        let mut name = ResourceName::from_entry(&self.find_entries(id).next()?);
        name.type_name = to_source_type_name(name.type_name, id);
        if self.get_source_names().renamed.contains(&id) {
            name.name = format_replacement_name(id).into();
        }
        Some(name)
    }

    /// Returns the ID of the app's resource whose [source name](Self::find_source_name) is `type_name/name`.
    pub fn find_id(&self, type_name: &str, name: &str) -> Option<u32> {
        self.get_source_names().ids.get(&format!("{type_name}/{name}")).copied()
    }

    /// Yields the `type/name` of each of the app's resources in source text, in no order.
    pub(crate) fn list_source_names(&self) -> impl Iterator<Item = &str> {
        self.get_source_names().ids.keys().map(String::as_str)
    }

    /// Yields the name of each type in source text, with an ID of that type.
    pub(crate) fn list_source_types(&self) -> impl Iterator<Item = (Cow<'_, str>, u32)> {
        self.tables.iter().flat_map(|table| {
            table.types.iter().map(|(key, chunks)| {
                let name = table.packages[chunks[0].package].get_type_name(chunks[0].id);
                (to_source_type_name(name.into(), key << 16), key << 16)
            })
        })
    }

    /// Returns true if the type of resource `id` has the configuration `config`.
    pub(crate) fn has_config(&self, id: u32, config: &Config) -> bool {
        let mut type_chunks = self.tables.iter().flat_map(|table| table.get_type_chunks(id));
        self.charge_lookup(id) && type_chunks.any(|type_chunk| type_chunk.config == *config)
    }

    /// Returns the configuration of the type of resource `id` that the qualifiers `config` name: the same, or the one
    /// with the version that they imply.
    pub(crate) fn find_stored_config(&self, id: u32, config: &Config) -> Option<Config> {
        let versioned = config.with_required_version(0);
        [config, &versioned].into_iter().find(|config| self.has_config(id, config)).cloned()
    }

    pub(crate) fn is_framework_package(&self, package: &str) -> bool {
        package == framework::PACKAGE_NAME || self.frameworks.iter().any(|(name, _)| name == package)
    }

    pub(crate) fn find_framework_id(&self, package: &str, type_name: &str, name: &str) -> Option<u32> {
        let public =
            (package == framework::PACKAGE_NAME).then(|| framework::find_id(type_name, name)).flatten();
        let mut frameworks = self.frameworks.iter().filter(|(other, _)| other == package);
        public.or_else(|| frameworks.find_map(|(_, resources)| resources.find_id(type_name, name)))
    }

    fn get_source_names(&self) -> &SourceNames {
        self.source_names.get_or_init(|| {
            let (mut names, mut lowercase_names) = (SourceNames::default(), HashSet::default());
            // If the budget is exhausted, the operation fails at its next charge.
            for entry in self.list_resources().unwrap_or_default() {
                let (type_name, name) =
                    (to_source_type_name(entry.type_name().into(), entry.id), entry.name());
                let key = format!("{type_name}/{name}");
                // A file resource is named by its path, and a file system may ignore case.
                let may_be_file = !VALUE_TYPES.contains(&&*type_name);
                // The name of an enum may start with a digit, and is also that of an `id`.
                let is_usable = (is_valid_name(&name) || type_name == "id" && is_symbol_name(&name))
                    && (!name.starts_with(REPLACEMENT_PREFIX) || name == format_replacement_name(entry.id))
                    && (!may_be_file || !name.ends_with(".9") && lowercase_names.insert(key.to_lowercase()));
                if is_usable && let hash_map::Entry::Vacant(slot) = names.ids.entry(key) {
                    slot.insert(entry.id);
                } else {
                    names.ids.insert(format!("{type_name}/{}", format_replacement_name(entry.id)), entry.id);
                    names.renamed.insert(entry.id);
                }
            }
            names
        })
    }

    /// Returns the definition of the attribute `id`. It omits the enum and flag values whose names a resource
    /// shrinker has removed.
    pub fn find_attribute(&self, id: u32) -> Option<AttributeDefinition<'_>> {
        let Some(entry) = self.find_entries(id).next() else {
            let find_vendor =
                || self.frameworks.iter().find_map(|(_, resources)| resources.find_attribute(id));
            return framework::find_by_id(id).map_or_else(find_vendor, |public| public.parse_definition());
        };
        let Content::Bag(bag) = entry.content else { return None };
        if entry.classify_bag(bag) != BagKind::Attribute || self.budget.charge_if_large(bag.size()).is_err() {
            return None;
        }
        let mut definition = AttributeDefinition::new(Formats::ANY);
        for (key, value) in bag.items() {
            match key {
                KEY_FORMATS => definition.formats = Formats(value.data),
                KEY_MIN => definition.min = Some(value.data as i32),
                KEY_MAX => definition.max = Some(value.data as i32),
                _ => {
                    let name = self.find_name(key).map(|name| name.name);
                    self.budget.charge_if_large(name.as_ref().map_or(0, |name| name.len())).ok()?;
                    definition
                        .symbols
                        .extend(name.filter(|name| is_symbol_name(name)).map(|name| (name, value)));
                }
            }
        }
        // Obfuscators give every resource the same name.
        let mut names = HashSet::default();
        definition.symbols.retain(|(name, _)| names.insert(name.clone()));
        Some(definition)
    }
}

impl<'a> ResourceName<'a> {
    /// Returns the stored name of the resource of `entry`.
    pub fn from_entry(entry: &Entry<'a>) -> Self {
        Self { package: None, is_private: false, type_name: entry.type_name().into(), name: entry.name() }
    }
}

impl Display for ResourceName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_private { "*" } else { "" })?;
        self.package.iter().try_for_each(|package| write!(f, "{package}:"))?;
        write!(f, "{}/{}", self.type_name, self.name)
    }
}

const REPLACEMENT_PREFIX: &str = "renamed_0x";

/// The types whose resources are never files.
const VALUE_TYPES: [&str; 10] =
    ["array", "attr", "bool", "dimen", "fraction", "id", "integer", "plurals", "string", "style"];

fn format_replacement_name(id: u32) -> String {
    format!("{REPLACEMENT_PREFIX}{id:08x}")
}

/// Returns the name in source text of the type of resource `id`, whose stored name is `type_name`.
pub(crate) fn to_source_type_name(type_name: Cow<'_, str>, id: u32) -> Cow<'_, str> {
    // A type is also the name of a directory, which a hyphen ends.
    let is_valid = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    match &*type_name {
        PRIVATE_ATTRIBUTE_TYPE => "attr".into(),
        name if (1..=32).contains(&name.len())
            && name.chars().all(is_valid)
            && !matches!(name, "values" | "public") =>
        {
            type_name
        }
        _ => format!("type_{:04x}", id >> 16).into(),
    }
}

/// Returns true if `name` can name a resource in source text, and a file. aapt2 generates names with `$`.
pub(crate) fn is_valid_name(name: &str) -> bool {
    name.len() <= MAX_SOURCE_NAME_BYTES
        && name.starts_with(|c: char| c.is_alphabetic() || matches!(c, '_' | '$'))
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$' | '.' | '-'))
}

/// Returns true if `name` can be an enum or flag name. Unlike other names, it may start with a digit.
fn is_symbol_name(name: &str) -> bool {
    (1..=MAX_SOURCE_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '.' | '-'))
        && !name.ends_with("resource_name_obfuscated")
}
