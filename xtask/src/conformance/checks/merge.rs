//! Checks `merge` of the splits that bundletool generates, and `patch --package`, with aapt2 as the reference.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::resources::{dump_resources, list_apks};
use super::signing::expect_installable;
use crate::conformance::Case;
use crate::conformance::harness::{FRAMEWORK, Harness};
use crate::conformance::tree::expect_same_text;
use crate::process::CommandExt;
use crate::resource_tools::{fetch_aapt2, fetch_bundletool};
use crate::{workspace, zip};

const NEW_PACKAGE: &str = "org.example.copy";

/// The name and the value of each resource ID in each configuration.
type ResourceValues = BTreeMap<(u32, String), String>;

pub fn build_merge_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let (aapt2, bundletool, mut cases) = (fetch_aapt2()?, fetch_bundletool()?, Vec::new());
    // The framework is not an app, and the fixture has no code.
    let is_app = |path: &Path| path != FRAMEWORK && path.file_name().is_some_and(|name| name != "app.apk");
    for apk in list_apks(harness).into_iter().filter(|apk| is_app(&apk.path)) {
        let (path, tool, bundletool) = (apk.path.clone(), aapt2.clone(), bundletool.clone());
        cases.push(Case::new(format!("{apk} split by bundletool"), move |directory| {
            generate_splits(&tool, &bundletool, &path, directory)?;
            check_merge(harness, &tool, &path, directory)
        }));
        let aapt2 = aapt2.clone();
        cases.push(Case::new(format!("{apk} with another package"), move |directory| {
            check_package_change(harness, &aapt2, &apk.path, &directory.join("copy.apk"))
        }));
    }
    Ok(cases)
}

/// Converts `apk` to an app bundle, and that to `app.apks` in `directory`.
fn generate_splits(aapt2: &Path, bundletool: &Path, apk: &Path, directory: &Path) -> Result<()> {
    let [proto, module, module_zip, bundle, splits] =
        ["proto.apk", "base", "base.zip", "app.aab", "app.apks"].map(|name| directory.join(name));
    command!(aapt2, "convert", "--output-format", "proto", "-o", proto, apk).run()?;
    command!("unzip", "-q", proto, "-d", directory.join("proto")).run()?;
    for entry in fs::read_dir(directory.join("proto"))? {
        let entry = entry?;
        let parent = module.join(match &*entry.file_name().to_string_lossy() {
            "AndroidManifest.xml" => "manifest",
            "resources.pb" | "res" | "assets" | "lib" => "",
            name if name.ends_with(".dex") => "dex",
            _ => continue,
        });
        fs::create_dir_all(&parent)?;
        fs::rename(entry.path(), parent.join(entry.file_name()))?;
    }
    let files = workspace::list_files(&module)?;
    let names = files.iter().map(|file| file.strip_prefix(&module)).collect::<Result<Vec<_>, _>>()?;
    command!("jar", "cfM0", module_zip).args(names).current_dir(&module).run()?;
    let create_command = || command!("java", "-XX:TieredStopAtLevel=1", "-jar", bundletool);
    create_command()
        .args(["build-bundle", "--modules"])
        .arg(module_zip)
        .arg("--output")
        .arg(&bundle)
        .run()?;
    create_command()
        .args(["build-apks", "--bundle"])
        .arg(bundle)
        .arg("--aapt2")
        .arg(aapt2)
        .arg("--output")
        .arg(splits)
        .run()
}

fn check_merge(harness: &Harness, aapt2: &Path, apk: &Path, directory: &Path) -> Result<()> {
    let (bundle, output) = (directory.join("app.apks"), directory.join("merged.apk"));
    dexsmith!(harness, "merge", bundle, "-o", output).run()?;
    expect_installable(harness, &output)?;
    command!("unzip", "-tq", output).run()?;

    command!("unzip", "-q", bundle, "splits/*", "-d", directory).run()?;
    let (mut expected, mut expected_names) = (ResourceValues::new(), BTreeSet::new());
    for split in workspace::list_files(&directory.join("splits"))? {
        let names = list_entry_names(&split)?;
        if names.contains("resources.arsc") {
            expected.extend(dump_values(aapt2, &split)?);
        }
        expected_names.extend(names);
    }
    // The splits add bundletool's own resource. For the rest, only the original's dump can name every reference.
    expected.extend(dump_values(aapt2, apk)?);
    expect_same_text(&format_values(&dump_values(aapt2, &output)?), &format_values(&expected))?;
    ensure!(
        list_entry_names(&output)? == expected_names,
        "the merged APK and the splits have different entries"
    );
    let manifest = dump_manifest(aapt2, &output)?;
    for marker in ["com.android.vending.splits", "SplitTypes", "splitTypes", "isSplitRequired"] {
        ensure!(!manifest.contains(marker), "the merged manifest contains `{marker}`");
    }
    Ok(())
}

fn check_package_change(harness: &Harness, aapt2: &Path, apk: &Path, output: &Path) -> Result<()> {
    dexsmith!(harness, "patch", apk, "--package", NEW_PACKAGE, "-o", output).run()?;
    expect_installable(harness, output)?;
    expect_same_text(command!(aapt2, "dump", "packagename", output).read_stdout()?.trim(), NEW_PACKAGE)?;
    let (old, new) = (dump_manifest(aapt2, apk)?, dump_manifest(aapt2, output)?);
    ensure!(old.lines().count() == new.lines().count(), "the manifest's structure changed");
    for (old, new) in old.lines().zip(new.lines()) {
        ensure!(old != new || !old.contains("android:authorities"), "the copy keeps {}", old.trim());
        ensure!(
            !new.contains("android:name(0x01010003)=\"."),
            "the copy has the relative name {}",
            new.trim()
        );
    }
    ensure!(
        dump_values(aapt2, apk)?.keys().eq(dump_values(aapt2, output)?.keys()),
        "the resource IDs changed"
    );
    Ok(())
}

fn dump_manifest(aapt2: &Path, apk: &Path) -> Result<String> {
    command!(aapt2, "dump", "xmltree", "--file", "AndroidManifest.xml", apk).read_stdout()
}

fn dump_values(aapt2: &Path, apk: &Path) -> Result<ResourceValues> {
    let resources = dump_resources(aapt2, apk)?;
    let mut values = ResourceValues::new();
    for (&id, resource) in &resources {
        for (config, text) in &resource.values {
            values.insert((id, config.clone()), format!("{} {text}", resource.name));
        }
    }
    Ok(values)
}

fn format_values(values: &ResourceValues) -> String {
    values.iter().map(|((id, config), text)| format!("{id:#010x} ({config}) {text}\n")).collect()
}

/// Returns the names of the entries of `apk`, except those of its signature.
fn list_entry_names(apk: &Path) -> Result<BTreeSet<String>> {
    let names = zip::read_entries(apk)?.into_iter().map(|entry| entry.name);
    Ok(names.filter(|name| !name.starts_with("META-INF/")).collect())
}
