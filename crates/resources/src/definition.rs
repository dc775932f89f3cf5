//! The definition of an attribute: the formats that it accepts, and its enum or flag names.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::{self, Display};

use crate::limits::MAX_FLAG_NAMES;
use crate::literal::{parse_literal, trim};
use crate::value::{self, Value};

/// A set of value formats, as in the `format` of an `<attr>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formats(pub u32);

#[allow(missing_docs, reason = "self-explanatory")]
impl Formats {
    pub const REFERENCE: Self = Self(1);
    pub const STRING: Self = Self(1 << 1);
    pub const INTEGER: Self = Self(1 << 2);
    pub const BOOLEAN: Self = Self(1 << 3);
    pub const COLOR: Self = Self(1 << 4);
    pub const FLOAT: Self = Self(1 << 5);
    pub const DIMENSION: Self = Self(1 << 6);
    pub const FRACTION: Self = Self(1 << 7);
    /// Every format except enums and flags.
    pub const ANY: Self = Self(0xffff);
    pub const ENUM: Self = Self(1 << 16);
    pub const FLAGS: Self = Self(1 << 17);
}

impl Formats {
    pub(crate) const NAMES: [(&str, Self); 10] = [
        ("reference", Self::REFERENCE),
        ("string", Self::STRING),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("color", Self::COLOR),
        ("float", Self::FLOAT),
        ("dimension", Self::DIMENSION),
        ("fraction", Self::FRACTION),
        ("enum", Self::ENUM),
        ("flags", Self::FLAGS),
    ];

    /// Returns the format of a value of type `kind`.
    pub(crate) fn from_value_type(kind: u8) -> Self {
        match kind {
            value::STRING => Self::STRING,
            value::FLOAT => Self::FLOAT,
            value::DIMENSION => Self::DIMENSION,
            value::FRACTION => Self::FRACTION,
            value::DECIMAL | value::HEXADECIMAL => Self::INTEGER,
            value::BOOLEAN => Self::BOOLEAN,
            value::COLOR_ARGB8..=value::COLOR_RGB4 => Self::COLOR,
            _ => Self::REFERENCE,
        }
    }

    /// Returns the formats of the element `<type_name>` in a values file, or `None` if there is no such element.
    pub(crate) fn for_resource_type(type_name: &str) -> Option<Self> {
        Some(match type_name {
            "string" => Self::STRING,
            "integer" => Self::INTEGER,
            "bool" => Self::BOOLEAN,
            "color" | "drawable" => Self::COLOR,
            "dimen" | "fraction" => Self(Self::FLOAT.0 | Self::DIMENSION.0 | Self::FRACTION.0),
            _ => return None,
        })
    }

    /// Returns true if the set has all of `formats`.
    pub fn contains(self, formats: Self) -> bool {
        self.0 & formats.0 == formats.0
    }

    /// Returns true if a value of type `kind` is valid. A reference always is.
    pub(crate) fn accepts(self, kind: u8) -> bool {
        Self(self.0 | Self::REFERENCE.0).contains(Self::from_value_type(kind))
    }
}

/// Displays the names of the formats, separated by `|`.
impl Display for Formats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::NAMES.iter().filter(|&&(_, format)| self.contains(format)).map(|&(name, _)| name);
        f.write_str(&names.collect::<Vec<_>>().join("|"))
    }
}

/// The values that an attribute accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeDefinition<'a> {
    /// The accepted formats.
    pub formats: Formats,
    /// The enum or flag names, with their integer values.
    pub symbols: Vec<(Cow<'a, str>, Value)>,
    /// The least accepted integer.
    pub min: Option<i32>,
    /// The greatest accepted integer.
    pub max: Option<i32>,
}

impl AttributeDefinition<'_> {
    /// Creates a definition without symbols or bounds.
    pub(crate) const fn new(formats: Formats) -> Self {
        Self { formats, symbols: Vec::new(), min: None, max: None }
    }

    /// Returns the enum name of `number`, or its flag names separated by `|`. Returns `None` if some bits have no
    /// name.
    pub(crate) fn format_symbols(&self, number: u32) -> Option<String> {
        // `fill_parent` is the deprecated name of `match_parent`.
        let equal = self.symbols.iter().filter(|(_, value)| value.data == number);
        if let Some((name, _)) = equal.min_by_key(|(name, _)| name == "fill_parent") {
            return Some(name.to_string());
        }
        let mut flags: Vec<_> = self.symbols.iter().filter(|(_, value)| value.data & !number == 0).collect();
        flags.sort_by_key(|(_, value)| Reverse(value.data.count_ones()));
        let mut unnamed = number;
        flags.retain(|(_, value)| {
            let is_needed = unnamed & value.data != 0;
            unnamed &= !value.data;
            is_needed
        });
        // Drop each flag that the others imply, such as `center` in `center|top|end`.
        for index in (0..flags.len()).rev() {
            let flag = flags.remove(index);
            if flags.iter().fold(0, |bits, (_, value)| bits | value.data) & flag.1.data != flag.1.data {
                flags.push(flag);
            }
        }
        flags.sort_by_key(|(_, value)| value.data);
        (self.formats.contains(Formats::FLAGS) && unnamed == 0 && !flags.is_empty())
            .then(|| flags.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join("|"))
    }

    /// Parses `text` as a literal of an accepted format, or as enum or flag names.
    pub(crate) fn parse_value(&self, text: &str) -> Option<Value> {
        let find_symbol =
            |text| self.symbols.iter().find(|(name, _)| name == trim(text)).map(|&(_, value)| value);
        let parse_flags = || {
            if text.split('|').count() > MAX_FLAG_NAMES {
                return None;
            }
            let mut names = text.split('|').filter(|_| !trim(text).is_empty());
            let data = names.try_fold(0, |data, name| Some(data | find_symbol(name)?.data))?;
            Some(Value { kind: value::HEXADECIMAL, data })
        };
        parse_literal(text, self.formats)
            .or_else(|| self.formats.contains(Formats::ENUM).then(|| find_symbol(text))?)
            .or_else(|| self.formats.contains(Formats::FLAGS).then(parse_flags)?)
    }
}
