//! The public resources of the Android framework.
//!
//! `cargo xtask platform` generates the data. It is searched in place, so it costs nothing at start-up. Each line
//! has a resource's ID, its name, and the API level that added it. An attribute's line continues with the mask of
//! its formats, and with its enum or flag values:
//!
//! ```text
//! 010100c4 attr/orientation 1 10000 horizontal=0 vertical=1
//! ```

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::definition::{AttributeDefinition, Formats};
use crate::literal::{parse_hex, parse_integer};

/// The lines, in ascending order of ID.
const DATA: &str = include_str!("../data/framework.txt");

/// The package ID of the framework's resources.
pub const PACKAGE_ID: u32 = 0x01;

/// The package name of the framework's resources.
pub const PACKAGE_NAME: &str = "android";

/// A public resource of the framework.
#[derive(Clone, Copy, Debug)]
pub struct FrameworkResource {
    /// The resource ID, which is the same in every release.
    pub id: u32,
    /// The type, such as `attr`.
    pub type_name: &'static str,
    /// The name, such as `orientation`.
    pub name: &'static str,
    /// The API level that added the resource, if the sources record it.
    pub api_level: Option<u32>,
    /// The rest of the line, which is empty unless the resource is an attribute.
    definition: &'static str,
}

impl FrameworkResource {
    fn parse(line: &'static str) -> Option<Self> {
        let mut fields = line.splitn(4, ' ');
        let (id, (type_name, name)) = (parse_hex(fields.next()?)?, fields.next()?.split_once('/')?);
        let api_level = fields.next()?.parse().ok();
        Some(Self { id, type_name, name, api_level, definition: fields.next().unwrap_or_default() })
    }

    /// Returns the formats and symbols of an attribute, or `None` for another type.
    pub fn parse_definition(&self) -> Option<AttributeDefinition<'static>> {
        let mut fields = self.definition.split(' ');
        let formats = Formats(parse_hex(fields.next()?)?);
        let symbols = fields.map(|symbol| {
            let (name, number) = symbol.split_once('=')?;
            Some((name.into(), parse_integer(number)?))
        });
        Some(AttributeDefinition {
            symbols: symbols.collect::<Option<_>>()?,
            ..AttributeDefinition::new(formats)
        })
    }
}

/// Yields every public resource, in ascending order of ID.
pub fn list_resources() -> impl Iterator<Item = FrameworkResource> {
    DATA.lines().filter_map(FrameworkResource::parse)
}

/// Returns the public resource `id`.
pub fn find_by_id(id: u32) -> Option<FrameworkResource> {
    // A binary search over whole lines.
    let mut lines = if id >> 24 == PACKAGE_ID { DATA } else { "" };
    while !lines.is_empty() {
        let (before, rest) = lines.split_at(lines[..lines.len() / 2].rfind('\n').map_or(0, |end| end + 1));
        lines = match parse_hex(rest.get(..8)?)?.cmp(&id) {
            std::cmp::Ordering::Equal => return FrameworkResource::parse(rest.lines().next()?),
            std::cmp::Ordering::Greater => before,
            std::cmp::Ordering::Less => rest.split_once('\n')?.1,
        };
    }
    None
}

/// Returns the ID of the public resource `@android:type_name/name`.
pub fn find_id(type_name: &str, name: &str) -> Option<u32> {
    static IDS: LazyLock<HashMap<(&str, &str), u32>> = LazyLock::new(|| {
        list_resources().map(|resource| ((resource.type_name, resource.name), resource.id)).collect()
    });
    IDS.get(&(type_name, name)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_line_by_id_and_by_name() {
        assert_eq!(list_resources().count(), DATA.lines().count());
        for resource in list_resources() {
            assert_eq!(find_by_id(resource.id).unwrap().name, resource.name);
            assert_eq!(find_id(resource.type_name, resource.name), Some(resource.id));
            assert_eq!(resource.parse_definition().is_some(), resource.type_name == "attr");
        }
        assert!(
            [0x0100_0000, 0x0101_ffff, 0x01ff_ffff, 0x7f01_0000].iter().all(|&id| find_by_id(id).is_none())
        );
    }

    #[test]
    fn records_api_levels() {
        let find_level = |name| find_by_id(find_id("attr", name).unwrap()).unwrap().api_level;
        assert_eq!(["label", "elevation", "roundIcon"].map(find_level), [Some(1), Some(21), Some(25)]);
    }

    #[test]
    fn formats_enums_and_flags() {
        let cases = [
            ("layout_width", u32::MAX, Some("match_parent")),
            ("protectionLevel", 0x12, Some("signature|privileged")),
            ("protectionLevel", 0, Some("normal")),
            ("gravity", 0x80_0035, Some("top|end")),
            ("configChanges", 0, None),
            ("textStyle", 0x101, None),
            ("launchMode", 7, None),
        ];
        for (name, number, expected) in cases {
            let definition = find_by_id(find_id("attr", name).unwrap()).unwrap().parse_definition().unwrap();
            assert_eq!(definition.format_symbols(number).as_deref(), expected, "{name}");
            assert!(expected.is_none_or(|text| definition.parse_value(text).unwrap().data == number));
        }
    }
}
