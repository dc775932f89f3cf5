//! Generates the list of the framework's public resources. `dexsmith_resources::framework` describes its format.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result};
use dexsmith_resources::table::Table;
use dexsmith_resources::{ResourceSet, value};

use super::sources::ANDROID_14;
use crate::process::CommandExt;
use crate::resource_tools::fetch_apktool;
use crate::workspace;

/// The API level of each release that `public-final.xml` names by letter.
const RELEASES: [(&str, u32); 11] = [
    ("M", 23),
    ("N", 24),
    ("N MR1", 25),
    ("O", 26),
    ("O MR1", 27),
    ("P", 28),
    ("Q", 29),
    ("R", 30),
    ("S", 31),
    ("S-V2", 32),
    ("T", 33),
];
/// The least type ID of staged resources, whose IDs change when they are released.
const FIRST_STAGED_TYPE_ID: u32 = 0x80;

/// Formats the public resources of Android 16, with the API levels that Android 14's sources record.
pub fn generate_resources() -> Result<String> {
    let [public_final] = ANDROID_14.read_files(["core/res/res/values/public-final.xml"])?;
    let (api_levels, directory) = (parse_api_levels(&public_final)?, workspace::create_temp_dir()?);
    command!("unzip", "-qj", fetch_apktool()?, "prebuilt/android-framework.jar", "-d", directory.path())
        .run()?;
    let framework = directory.path().join("android-framework.jar");
    let table = &command!("unzip", "-p", framework, "resources.arsc").read_stdout_with_status(&[0])?;
    let (resources, mut out) = (ResourceSet::new(vec![Table::parse(table)?]), String::new());
    for entry in resources.list_resources()? {
        if !entry.is_public() || entry.id >> 16 & 0xff >= FIRST_STAGED_TYPE_ID {
            continue;
        }
        let name = format!("{}/{}", entry.type_name(), entry.name());
        write!(out, "{:08x} {name} {}", entry.id, api_levels.get(&name).map_or("?".into(), u32::to_string))?;
        if let Some(definition) = resources.find_attribute(entry.id) {
            write!(out, " {:x}", definition.formats.0)?;
            for (symbol, number) in definition.symbols {
                match number.kind {
                    value::HEXADECIMAL => write!(out, " {symbol}={:#x}", number.data),
                    _ => write!(out, " {symbol}={}", number.data as i32),
                }?;
            }
        }
        out.push('\n');
    }
    Ok(out)
}

/// Returns the API level of each `type/name` in `xml`. A comment precedes the additions of each release.
fn parse_api_levels(xml: &str) -> Result<HashMap<String, u32>> {
    let (mut api_levels, mut api_level) = (HashMap::new(), 1);
    for node in roxmltree::Document::parse(xml)?.root_element().descendants() {
        let comment = node.text().filter(|_| node.is_comment()).unwrap_or_default();
        if let Some((_, rest)) = comment.split_once("Resources added in version ")
            && let Some((release, _)) = rest.split_once(" of the platform")
        {
            let by_letter = RELEASES.iter().find(|(name, _)| *name == release).map(|&(_, level)| level);
            api_level =
                by_letter.or(release.parse().ok()).with_context(|| format!("unknown release {release}"))?;
        } else if node.has_tag_name("public") {
            let type_name = node.ancestors().find_map(|node| node.attribute("type"));
            let (type_name, name) = type_name.zip(node.attribute("name")).context("<public> has no name")?;
            api_levels.entry(format!("{type_name}/{name}")).or_insert(api_level);
        }
    }
    Ok(api_levels)
}
