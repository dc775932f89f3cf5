//! Prints binary XML and the entries of a resource table as text. The XML is well-formed for any input.

mod escape;
mod values;
mod xml;

pub(crate) use escape::write_xml_attribute;
pub use values::{print_entry, print_framework_attribute, print_value};
pub(crate) use xml::list_printed_attributes;
pub use xml::{print_document, print_start_tags};

use crate::definition::AttributeDefinition;
use crate::literal::{format_literal, format_source_literal, trim};
use crate::pool::StringPool;
use crate::value::{self, Value};
use crate::{ResourceSet, Result};

/// How values are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// Source text, which compiles to the same values. Strings have Android's backslash escapes, and invalid or
    /// duplicate resource names are replaced.
    Source,
    /// Strings and resource names are verbatim. Framework resources, enums and flags have their names.
    #[default]
    Readable,
    /// Like `Readable`, but framework resources, enums and flags are numbers.
    Numeric,
}

/// Formats values, and charges the budget of `resources` for the strings that it decodes.
#[derive(Clone, Copy)]
struct ValueFormatter<'a> {
    resources: &'a ResourceSet<'a>,
    strings: &'a StringPool<'a>,
    syntax: Syntax,
}

impl<'a> ValueFormatter<'a> {
    /// Decodes the string at `index`. A malformed string is empty.
    fn decode_string(self, index: u32) -> Result<std::borrow::Cow<'a, str>> {
        self.resources.budget().charge_if_large(self.strings.get_size(index))?;
        Ok(self.strings.get_string(index).unwrap_or_default())
    }

    /// Formats resource `id` without a sigil: by name if it has one, and otherwise in hexadecimal.
    fn format_id(self, id: u32) -> String {
        let name = match self.syntax {
            Syntax::Source => self.resources.find_source_name(id),
            Syntax::Readable => self.resources.find_name(id),
            Syntax::Numeric => self.resources.find_name(id).filter(|name| name.package.is_none()),
        };
        name.map_or_else(|| format!("{id:#010x}"), |name| name.to_string())
    }

    /// Formats any value except a string. `attribute_id` is the attribute that has the value, or 0.
    fn format_non_string(self, value @ Value { kind, data }: Value, attribute_id: u32) -> String {
        match kind {
            value::NULL if data == 1 => "@empty".into(),
            value::NULL => "@null".into(),
            value::REFERENCE | value::DYNAMIC_REFERENCE if data == 0 => "@null".into(),
            value::REFERENCE | value::DYNAMIC_REFERENCE => format!("@{}", self.format_id(data)),
            value::ATTRIBUTE | value::DYNAMIC_ATTRIBUTE => format!("?{}", self.format_id(data)),
            value::DECIMAL | value::HEXADECIMAL
                if self.syntax != Syntax::Numeric
                    && let Some(definition) = self.resources.find_attribute(attribute_id)
                    && let Some(names) = definition.format_symbols(data) =>
            {
                names
            }
            _ if self.syntax == Syntax::Source => format_source_literal(value),
            _ => format_literal(value),
        }
    }
}

/// Returns true if the string `text` would compile to a reference, or to a literal that `definition` accepts.
fn is_ambiguous(text: &str, definition: &AttributeDefinition) -> bool {
    trim(text).starts_with(['@', '?']) || definition.parse_value(text).is_some()
}
