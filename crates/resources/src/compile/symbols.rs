//! Resolves the names in source text, and compiles references and literals.

use dexsmith_base::limits::MAX_QUOTE_LENGTH;
use dexsmith_base::suggest::find_closest;
use dexsmith_base::{DiagnosticCode, Quoted};
use foldhash::{HashMap, HashSet};

use super::source::ValueError;
use crate::definition::{AttributeDefinition, Formats};
use crate::literal::{parse_hex, parse_integer, trim};
use crate::set::is_valid_name;
use crate::table::PRIVATE_ATTRIBUTE_TYPE;
use crate::value::{self, Value};
use crate::{ResourceSet, framework};

/// The types that aapt2 knows.
const RESOURCE_TYPES: [&str; 23] = [
    "anim",
    "animator",
    "array",
    "attr",
    "bool",
    "color",
    "dimen",
    "drawable",
    "font",
    "fraction",
    "id",
    "integer",
    "interpolator",
    "layout",
    "menu",
    "mipmap",
    "navigation",
    "plurals",
    "raw",
    "string",
    "style",
    "transition",
    "xml",
];

/// The parts of a reference such as `@+android:id/list` or `?colorPrimary`.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// Whether the reference has a plus sign, which defines an `id` resource.
    pub is_definition: bool,
    pub package: Option<&'a str>,
    pub type_name: &'a str,
    pub name: &'a str,
}

impl<'a> Reference<'a> {
    /// Parses `text`, which has no sigil. Its type is `default_type` if it has none.
    pub fn parse(text: &'a str, default_type: Option<&'a str>) -> Option<Self> {
        let body = text.trim_start_matches(['+', '*']);
        let split_package = |text: &'a str| {
            text.split_once(':').map_or((None, text), |(package, rest)| (Some(package), rest))
        };
        let (package, rest) = split_package(body);
        let (type_name, name) = rest.split_once('/').or_else(|| Some((default_type?, rest)))?;
        // The package may also follow the type.
        let (package, type_name, name) = match package.and_then(|package| package.split_once('/')) {
            Some((type_name, package)) => (Some(package), type_name, rest),
            None => (package, type_name, name),
        };
        let type_name = if type_name == PRIVATE_ATTRIBUTE_TYPE { "attr" } else { type_name };
        Some(Self { is_definition: text.starts_with('+'), package, type_name, name })
    }
}

/// The resources that source text may refer to: those of the tables, with the changes being compiled.
pub struct Symbols<'a> {
    pub resources: &'a ResourceSet<'a>,
    /// The ID of each new `type/name`.
    pub new_ids: HashMap<String, u32>,
    /// The existing resources that lose all their values.
    pub removed_ids: HashSet<u32>,
    /// The attributes that the sources define.
    pub definitions: HashMap<u32, AttributeDefinition<'static>>,
    /// The types of the tables, each with one of its IDs, and those that `<public>` adds, with the ID 0.
    pub types: HashMap<String, u32>,
}

impl<'a> Symbols<'a> {
    pub fn new(resources: &'a ResourceSet<'a>) -> Self {
        let (new_ids, removed_ids, definitions) = Default::default();
        let types = resources.list_source_types().map(|(name, id)| (name.into_owned(), id)).collect();
        Self { resources, new_ids, removed_ids, definitions, types }
    }

    pub fn is_type(&self, type_name: &str) -> bool {
        RESOURCE_TYPES.contains(&type_name) || self.types.contains_key(type_name)
    }

    /// Returns the error for the unknown type `type_name`.
    pub fn create_type_error(type_name: &str) -> ValueError {
        let help =
            dexsmith_base::suggest::did_you_mean(type_name, RESOURCE_TYPES.into_iter().chain(["values"]));
        ValueError::from(format_args!("{} is not a resource type", Quoted(type_name))).with_help(help)
    }

    pub fn find_own_id(&self, type_name: &str, name: &str) -> Option<u32> {
        let existing = self.resources.find_id(type_name, name).filter(|id| !self.removed_ids.contains(id));
        existing.or_else(|| self.new_ids.get(&format!("{type_name}/{name}")).copied())
    }

    pub fn find_id(&self, Reference { package, type_name, name, .. }: Reference) -> Option<u32> {
        match package {
            // Any other package is the app's own, whose name may have been changed.
            Some(package) if self.resources.is_framework_package(package) => {
                let own = || self.find_own_id(type_name, name).filter(|id| id >> 24 == framework::PACKAGE_ID);
                own().or_else(|| self.resources.find_framework_id(package, type_name, name))
            }
            _ => self.find_own_id(type_name, name),
        }
    }

    /// Returns the ID of `reference`. The error suggests the nearest name.
    pub fn resolve(&self, reference: Reference) -> Result<u32, ValueError> {
        self.find_id(reference).ok_or_else(|| {
            let Reference { package, type_name, name, .. } = reference;
            let prefix = package.map(|package| format!("{package}:")).unwrap_or_default();
            let format_name = |name: &str| match type_name {
                "attr" => format!("{prefix}{name}"),
                _ => format!("@{prefix}{type_name}/{name}"),
            };
            let noun = if type_name == "attr" { "attribute" } else { "resource" };
            let is_framework = package.is_some_and(|package| self.resources.is_framework_package(package));
            let help = self
                .find_nearest_name(type_name, name, is_framework)
                .map(|name| format!("did you mean {}?", Quoted(&format_name(&name))));
            let message = format!(
                "the {noun} {} does not exist{}",
                Quoted(&format_name(name)),
                if is_framework { ", or is private" } else { "" }
            );
            ValueError { code: DiagnosticCode::NotFound, message, help }
        })
    }

    fn find_nearest_name(&self, type_name: &str, name: &str, is_framework: bool) -> Option<String> {
        let mut names: Vec<_> = if is_framework {
            framework::list_resources()
                .filter(|resource| resource.type_name == type_name)
                .map(|resource| resource.name)
                .collect()
        } else {
            let keys = self.resources.list_source_names().chain(self.new_ids.keys().map(String::as_str));
            keys.filter_map(|key| key.strip_prefix(type_name)?.strip_prefix('/'))
                .filter(|other| *other != name)
                .collect()
        };
        // The cost of a comparison is the product of the lengths.
        self.resources.budget().charge(names.len() * name.len().min(MAX_QUOTE_LENGTH).pow(2) / 8).ok()?;
        names.sort_unstable();
        find_closest(name, names).map(String::from)
    }

    /// Returns the definition of the attribute `id`. One without a definition accepts any value.
    pub fn get_definition(&self, id: u32) -> AttributeDefinition<'_> {
        let definition = self.definitions.get(&id).cloned().or_else(|| self.resources.find_attribute(id));
        definition.unwrap_or(AttributeDefinition::new(Formats::ANY))
    }

    /// Compiles `text` if it has the syntax of a reference.
    fn compile_reference(&self, text: &str) -> Result<Option<Value>, ValueError> {
        let (kind, body, default_type) = match text.split_at_checked(1) {
            _ if text == "@null" => return Ok(Some(Value { kind: value::REFERENCE, data: 0 })),
            _ if text == "@empty" => return Ok(Some(Value { kind: value::NULL, data: 1 })),
            Some(("@", body)) => (value::REFERENCE, body, None),
            Some(("?", body)) => (value::ATTRIBUTE, body, Some("attr")),
            _ => return Ok(None),
        };
        if let Some(id) = body.strip_prefix("0x").and_then(parse_hex) {
            return Ok(Some(Value { kind, data: id }));
        }
        let is_name = |name: &str| is_valid_name(name) || default_type.is_none() && !name.is_empty();
        match Reference::parse(body, default_type).filter(|reference| is_name(reference.name)) {
            Some(reference) if self.is_type(reference.type_name) => {
                Ok(Some(Value { kind, data: self.resolve(reference)? }))
            }
            // aapt2 makes this a string, which hides a mistyped type.
            Some(reference)
                if default_type.is_none() && find_closest(reference.type_name, RESOURCE_TYPES).is_some() =>
            {
                Err(Self::create_type_error(reference.type_name))
            }
            _ => Ok(None),
        }
    }

    /// Compiles `text` as a reference, a literal, or enum or flag names. Returns `None` if it is a string that
    /// `definition` accepts. `subject` names what has the value.
    pub fn compile_value(
        &self,
        text: &str,
        definition: &AttributeDefinition,
        subject: &str,
    ) -> Result<Option<Value>, ValueError> {
        let (text, formats) = (trim(text), definition.formats);
        // A shrinker may have removed the name of an enum or flag value.
        let has_symbols = formats.contains(Formats::ENUM) || formats.contains(Formats::FLAGS);
        let parse_number =
            || parse_integer(text).filter(|_| has_symbols && !formats.contains(Formats::STRING));
        let Some(value) =
            self.compile_reference(text)?.or_else(|| definition.parse_value(text)).or_else(parse_number)
        else {
            return if formats.contains(Formats::STRING) {
                Ok(None)
            } else {
                Err(create_format_error(text, definition, subject))
            };
        };
        let (min, max) = (definition.min.unwrap_or(i32::MIN), definition.max.unwrap_or(i32::MAX));
        if Formats::from_value_type(value.kind) == Formats::INTEGER
            && !(min..=max).contains(&(value.data as i32))
            && definition.symbols.iter().all(|(_, symbol)| symbol.data != value.data)
        {
            return Err(
                format_args!("{} is not in the range {min} to {max} of {subject}", Quoted(text)).into()
            );
        }
        Ok(Some(value))
    }
}

fn create_format_error(text: &str, definition: &AttributeDefinition, subject: &str) -> ValueError {
    let names = || definition.symbols.iter().map(|(name, _)| &**name);
    let unknown = text.split('|').map(trim).find(|part| !names().any(|name| name == *part)).unwrap_or(text);
    let help = dexsmith_base::suggest::did_you_mean(unknown, names());
    let help = help
        .or_else(|| names().next().map(|_| format!("its names are {}", Vec::from_iter(names()).join(", "))));
    let formats = Formats(definition.formats.0 | Formats::REFERENCE.0);
    ValueError::from(format_args!("{} is not valid for {subject}, whose formats are {formats}", Quoted(text)))
        .with_help(help)
}
