//! Compares the resources that dexsmith reads with those that aapt2 reads.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::conformance::Case;
use crate::conformance::harness::{FRAMEWORK, Harness, Input};
use crate::conformance::tree::expect_same_text;
use crate::process::CommandExt;
use crate::resource_tools::fetch_aapt2;
use crate::workspace;

/// Returns every APK of the run, Debian's framework, and the fixture that has every kind of resource.
pub(super) fn list_apks(harness: &Harness) -> Vec<Input> {
    let fixture = workspace::resolve_path("crates/resources/tests/fixture/app.apk");
    let others = [("framework-res.apk", FRAMEWORK.into()), ("fixture", fixture)];
    let apps = harness.apps.iter().filter(|app| app.name.ends_with(".apk")).cloned();
    apps.chain(others.map(|(name, path)| Input { name: name.into(), path })).collect()
}

pub fn build_reading_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let aapt2 = fetch_aapt2()?;
    let build_case = |apk: Input| {
        let aapt2 = aapt2.clone();
        Case::new(apk.name.clone(), move |_| check_reading(harness, &aapt2, &apk.path))
    };
    Ok(list_apks(harness).into_iter().map(build_case).collect())
}

/// A resource in the output of `aapt2 dump resources`.
pub(super) struct DumpedResource {
    pub name: String,
    /// The text of the value in each configuration.
    pub values: BTreeMap<String, String>,
}

/// Returns the resources of `apk` by ID.
pub(super) fn dump_resources(aapt2: &Path, apk: &Path) -> Result<BTreeMap<u32, DumpedResource>> {
    let (mut resources, mut current) = (BTreeMap::new(), (0, None));
    for line in command!(aapt2, "dump", "resources", apk).read_stdout()?.split('\n') {
        if let Some((id, rest)) = line.strip_prefix("    resource 0x").and_then(|rest| rest.split_once(' ')) {
            current = (u32::from_str_radix(id, 16)?, None);
            let name = rest.split(' ').next().unwrap_or_default().to_owned();
            resources.insert(current.0, DumpedResource { name, values: BTreeMap::new() });
        } else if let Some((resource, rest)) = resources.get_mut(&current.0).zip(line.strip_prefix("      "))
        {
            // A string continues on further lines until its closing quote.
            let value = current.1.as_ref().and_then(|config| resource.values.get_mut(config));
            let is_open =
                |value: &String| value.starts_with('"') && (value.len() == 1 || !value.ends_with('"'));
            match (rest.strip_prefix('(').and_then(|rest| rest.split_once(") ")), value) {
                (Some((config, text)), value)
                    if !value.as_deref().is_some_and(is_open) && !config.contains(' ') =>
                {
                    resource.values.insert(config.to_owned(), text.to_owned());
                    current.1 = Some(config.to_owned());
                }
                (_, value) => value.context("the dump has a line outside a value")?.extend(["\n", rest]),
            }
        } else if let Some((resource, config)) =
            resources.get_mut(&current.0).zip(current.1.as_ref()).filter(|_| line.is_empty())
        {
            resource.values.entry(config.clone()).and_modify(|value| value.push('\n'));
        }
    }
    resources
        .values_mut()
        .flat_map(|resource| resource.values.values_mut())
        .for_each(|value| value.truncate(value.trim_end().len()));
    Ok(resources)
}

fn check_reading(harness: &Harness, aapt2: &Path, apk: &Path) -> Result<()> {
    let expected = dump_resources(aapt2, apk)?;
    let expected_list: String =
        expected.iter().map(|(id, resource)| format!("{id:#010x} @{}\n", resource.name)).collect();
    expect_same_text(&dexsmith!(harness, "list", "resources", apk).read_stdout()?, &expected_list)?;
    let files = command!("unzip", "-Z1", apk).read_stdout()?;
    let files: String = files.split_inclusive('\n').filter(|line| !line.ends_with("/\n")).collect();
    expect_same_text(&dexsmith!(harness, "list", "files", apk).read_stdout()?, &files)?;
    if expected.is_empty() {
        return Ok(());
    }
    let leading_zeros = regex::Regex::new("(m[cn]c)0+([1-9])")?;
    for line in dexsmith!(harness, "show", apk, "@*/*", "--json").read_stdout()?.lines() {
        let resource: Value = serde_json::from_str(line)?;
        let dumped = &expected[&(resource["id"].as_u64().context("a resource has no ID")? as u32)];
        let values = resource["values"].as_array().context("a resource has no values")?;
        ensure!(values.len() == dumped.values.len(), "{}: the configurations differ", dumped.name);
        for value in values {
            // A directory's name needs the leading zeros of a country or network code, which aapt2 does not print.
            let config = &*leading_zeros.replace_all(value["config"].as_str().unwrap_or_default(), "$1$2");
            // aapt2 prints the network code `00` as it is stored.
            let config = &config.replace("mnc00", "mnc65535");
            let text = dumped
                .values
                .get(config)
                .with_context(|| format!("{}: aapt2 has no `{config}`", dumped.name))?;
            ensure!(
                is_same_value(value, text),
                "{} [{config}]: aapt2 has {text:?}, but dexsmith has {value}",
                dumped.name
            );
        }
    }
    Ok(())
}

/// Returns true if `value`, from `show --json`, agrees with `dumped`, from aapt2.
fn is_same_value(value: &Value, dumped: &str) -> bool {
    let Some(actual) = value["value"].as_str() else {
        let size = dumped
            .lines()
            .next()
            .and_then(|line| line.split(" size=").nth(1)?.split(' ').next()?.parse().ok());
        let child_count = value["xml"]
            .as_str()
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with("    <"))
            .count();
        // An attribute omits the enums and flags whose names a shrinker has removed.
        return child_count == size.unwrap_or(0) || dumped.starts_with("(attr)") && Some(child_count) < size;
    };
    let parse_number = |text: &str| {
        let number = text.trim_end_matches(|c: char| c.is_ascii_lowercase() || c == '%');
        let hexadecimal = text.strip_prefix("0x").and_then(|digits| u32::from_str_radix(digits, 16).ok());
        hexadecimal
            .map(|number| (number.into(), String::new()))
            .or(number.parse::<f64>().ok().zip(Some(text[number.len()..].to_owned())))
    };
    match (parse_number(actual), parse_number(dumped)) {
        _ if dumped == actual || dumped == format!("\"{actual}\"") || dumped == "(id)" => true,
        _ if dumped.starts_with("(file) ") => dumped.split(' ').nth(1) == Some(actual),
        _ if dumped.starts_with("(styled string) ") => dumped.contains(&format!("\"{actual}\"")),
        // aapt2 prints the framework's resources by ID, and a fraction as a factor.
        _ if dumped.starts_with("@0x01") || dumped.starts_with("?0x01") => {
            actual[1..].starts_with("android:")
        }
        (Some((actual, unit)), Some((dumped, dumped_unit))) => {
            let actual = if unit.starts_with('%') { actual / 100.0 } else { actual };
            // aapt2 prints a negative mantissa as unsigned, which adds the range of one of the four radixes.
            let offsets: &[f64] = if actual < 0.0 && !unit.is_empty() {
                &[2.0, 512.0, 131_072.0, 16_777_216.0]
            } else {
                &[0.0]
            };
            unit == dumped_unit
                && offsets
                    .iter()
                    .any(|offset| (actual + offset - dumped).abs() <= 1e-4 * actual.abs().max(1.0))
        }
        _ => false,
    }
}
