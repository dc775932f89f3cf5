//! `apktool.yml`, which has the versions and SDK levels that a decoded manifest lacks.
//!
//! Apktool has its own reader and writer for a subset of YAML, whose output other parsers may reject. This module
//! implements that subset: two levels of keys, and lists of scalars.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use dexsmith_base::{Diagnostic, DiagnosticCode, Quoted, Source};
use dexsmith_resources::attributes::{self as attr, Attr};
use dexsmith_resources::framework;
use dexsmith_resources::value::{self, Value};
use dexsmith_resources::xml::{Document, NodeKind};

use crate::{Error, Result};

/// The release of Apktool whose tree this is.
const APKTOOL_VERSION: &str = "3.0.3";

/// The manifest attributes that the file has, each with its section.
const MANIFEST_ATTRIBUTES: [(&str, Attr); 5] = [
    ("sdkInfo", attr::MIN_SDK_VERSION),
    ("sdkInfo", attr::TARGET_SDK_VERSION),
    ("sdkInfo", attr::MAX_SDK_VERSION),
    ("versionInfo", attr::VERSION_CODE),
    ("versionInfo", attr::VERSION_NAME),
];

#[derive(Default)]
pub struct Metadata {
    /// The scalars, by `section.key`.
    values: BTreeMap<String, String>,
    /// The extensions and the names of the entries that are stored uncompressed.
    pub stored_patterns: Vec<String>,
}

impl Metadata {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::io(path, error))?;
        let source = Source::decode(path.to_string_lossy(), &bytes);
        let (mut metadata, mut section, mut offset) = (Self::default(), "", 0);
        for line in source.text().split_inclusive('\n') {
            let (text, span) = (line.trim(), offset..offset + line.trim_end().len());
            offset += line.len();
            let create_error = |message: String| {
                Error::from(
                    Diagnostic::error(DiagnosticCode::InvalidSource, message)
                        .at_span(&source, span.clone().into()),
                )
            };
            if let Some(item) = text.strip_prefix("- ") {
                metadata
                    .stored_patterns
                    .extend((section == "doNotCompress").then(|| parse_scalar(item)).flatten());
            } else if let Some((key, scalar)) = text.split_once(':').filter(|_| !text.starts_with('#')) {
                let is_nested = line.starts_with(' ');
                section = if is_nested { section } else { key };
                let Some(scalar) = parse_scalar(scalar) else { continue };
                if matches!(key, "versionCode" | "packageId" | "forcedPackageId")
                    && parse_number(&scalar).is_none()
                {
                    return Err(create_error(format!(
                        "`{key}` must be a 32-bit integer, not {}",
                        Quoted(&scalar)
                    )));
                }
                metadata
                    .values
                    .insert(if is_nested { format!("{section}.{key}") } else { key.to_owned() }, scalar);
            } else if !text.is_empty()
                && !text.starts_with(['#', '!'])
                && text != "---"
                && !line.starts_with("    ")
            {
                return Err(create_error("expected `key: value` or `- item`".into()));
            }
        }
        Ok(metadata)
    }

    fn get_value(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.values.get(*key)).map(String::as_str)
    }

    pub fn get_apk_file_name(&self) -> Option<&str> {
        self.get_value(&["apkFileName"])
    }

    pub fn get_min_sdk(&self) -> Option<u32> {
        parse_number(self.get_value(&["sdkInfo.minSdkVersion"])?)
    }

    pub fn get_package_id(&self) -> Option<u32> {
        parse_number(self.get_value(&["resourcesInfo.packageId", "packageInfo.forcedPackageId"])?)
    }

    /// Returns the name of the table's package, if it differs from the manifest's.
    pub fn get_package_name(&self) -> Option<&str> {
        self.get_value(&["resourcesInfo.packageName"])
    }

    pub fn set_package(&mut self, id: u32, name: Option<String>) {
        self.values.insert("resourcesInfo.packageId".into(), id.to_string());
        self.values.extend(name.map(|name| ("resourcesInfo.packageName".into(), name)));
    }

    /// Returns true if the entry `name` must be stored uncompressed.
    pub fn is_stored(&self, name: &str) -> bool {
        let has_extension = |pattern: &str| {
            name.strip_suffix(pattern).is_some_and(|stem| stem.ends_with('.') || pattern.starts_with('.'))
        };
        self.stored_patterns.iter().any(|pattern| pattern == name || has_extension(pattern))
    }

    /// Moves the versions and the SDK levels out of `manifest`. A value that would not come back as it is stays.
    pub fn extract_from_manifest(&mut self, manifest: &mut Document<'_>) {
        let root = manifest.root();
        let sdk_elements = Vec::from_iter(manifest.find_children(root, "uses-sdk"));
        for (section, attribute) in MANIFEST_ATTRIBUTES {
            let element = match (section, &sdk_elements[..]) {
                ("versionInfo", _) => root,
                (_, &[element]) => element,
                _ => continue,
            };
            let text = match manifest.get_value(element, attribute) {
                Some(Value { kind: value::DECIMAL, data }) if attribute != attr::VERSION_NAME => {
                    Some((data as i32).to_string())
                }
                _ if attribute == attr::VERSION_NAME => {
                    manifest.get_name(element, attribute).map(String::from)
                }
                _ => None,
            };
            if let Some(text) = text.filter(|text| {
                !text.is_empty() && !text.contains(char::is_control) && !text.starts_with(['@', '?'])
            }) {
                self.values.insert(format!("{section}.{}", attribute.name()), text);
                manifest.remove_attribute(element, attribute);
            }
        }
        if let &[element] = &sdk_elements[..]
            && manifest.element(element).attributes.is_empty()
            && matches!(manifest.nodes[element + 1].kind, NodeKind::End { .. })
            && self.values.keys().any(|key| key.starts_with("sdkInfo."))
        {
            manifest.nodes.drain(element..=element + 1);
        }
    }

    /// Adds the versions and the SDK levels that `manifest` lacks. `previous` is the manifest that it replaces.
    pub fn complete_manifest(&self, manifest: &mut Document<'_>, previous: Option<&Document<'_>>) {
        let root = manifest.root();
        for (section, attribute) in MANIFEST_ATTRIBUTES {
            let Some(text) = self.values.get(&format!("{section}.{}", attribute.name())) else { continue };
            let existing = if section == "versionInfo" {
                Some(root)
            } else {
                manifest.find_children(root, "uses-sdk").last()
            };
            let element = existing.unwrap_or_else(|| {
                // The element keeps its index among the children of the root, so that an unedited manifest is equal.
                let index = previous.and_then(|previous| {
                    previous
                        .list_children(previous.root())
                        .position(|child| previous.is_named(child, "uses-sdk"))
                });
                let next = manifest.list_children(root).nth(index.unwrap_or(0));
                manifest.insert_before(next.unwrap_or_else(|| manifest.find_end_node(root)), "uses-sdk")
            });
            if manifest.get_value(element, attribute).is_none() {
                let number = parse_number(text).filter(|_| attribute != attr::VERSION_NAME);
                let value = number
                    .map_or_else(|| manifest.intern_value(text), |data| Value { kind: value::DECIMAL, data });
                manifest.set_attribute(element, attribute, value);
            }
        }
        if let Some(package) = self.get_value(&["packageInfo.renameManifestPackage"]) {
            let value = manifest.intern_value(package);
            manifest.set_attribute(root, Attr::Plain("package"), value);
        }
    }

    /// Formats the file for the APK named `apk_file_name`.
    pub fn to_text(&self, apk_file_name: &str) -> String {
        let mut text = format!("version: {APKTOOL_VERSION}\napkFileName: {}\n", format_scalar(apk_file_name));
        if self.get_package_id() != Some(framework::PACKAGE_ID) {
            text.push_str("usesFramework:\n  ids:\n  - 1\n");
        }
        for section in ["sdkInfo", "versionInfo", "resourcesInfo"] {
            let values = self
                .values
                .iter()
                .filter_map(|(key, value)| Some((key.strip_prefix(section)?.strip_prefix('.')?, value)));
            for (index, (key, value)) in values.enumerate() {
                text.extend((index == 0).then(|| format!("{section}:\n")));
                _ = writeln!(text, "  {key}: {}", format_scalar(value));
            }
        }
        for (index, pattern) in self.stored_patterns.iter().enumerate() {
            _ = writeln!(
                text,
                "{}- {}",
                if index == 0 { "doNotCompress:\n" } else { "" },
                format_scalar(pattern)
            );
        }
        text
    }
}

fn parse_number(text: &str) -> Option<u32> {
    text.parse().ok().or(text.parse::<i32>().ok().map(i32::cast_unsigned))
}

/// Returns the text of a scalar, or `None` if it is null or an empty collection.
fn parse_scalar(text: &str) -> Option<String> {
    let text = text.trim();
    if let Some(quoted) = text.strip_prefix('\'').and_then(|rest| rest.rsplit_once('\'')) {
        return Some(quoted.0.replace("''", "'"));
    }
    let quoted = text.strip_prefix('"').and_then(|rest| rest.rsplit_once('"')).map(|(quoted, _)| quoted);
    let plain = text.split(" #").next().unwrap_or(text).trim_end();
    if quoted.is_none() && matches!(plain, "" | "null" | "~" | "{}" | "[]") {
        return None;
    }
    let (mut units, mut characters) = (Vec::new(), quoted.unwrap_or(plain).chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match (escaped, characters.as_str().get(..4).and_then(|digits| u16::from_str_radix(digits, 16).ok()))
        {
            (Some('u'), Some(unit)) => units.push((unit, characters.nth(3)).0),
            (Some('n'), _) => units.push(b'\n'.into()),
            (Some('t'), _) => units.push(b'\t'.into()),
            _ => units.extend_from_slice(escaped.unwrap_or(character).encode_utf16(&mut [0; 2])),
        }
    }
    Some(String::from_utf16_lossy(&units))
}

fn format_scalar(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-/+".contains(c);
    if text.chars().all(is_plain) && !matches!(text, "" | "null" | "-") {
        return text.to_owned();
    }
    let escape_unit = |unit: u16| match char::from_u32(unit.into()) {
        Some(character @ ' '..='~') if !"\"\\#".contains(character) => character.to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", String::from_iter(text.encode_utf16().map(escape_unit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_round_trip() {
        for text in ["1.10", "null", "a: b # c", "it's \"😀\"\n\\", " "] {
            assert_eq!(parse_scalar(&format_scalar(text)).as_deref(), Some(text));
        }
        assert_eq!(
            [" '1''0' ", "16 # comment", "null"].map(parse_scalar),
            [Some("1'0".into()), Some("16".into()), None]
        );
    }
}
