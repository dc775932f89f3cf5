//! Checks each kind of resource edit of `patch`: aapt2 must show that edit and no other change.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::resources::{dump_resources, list_apks};
use super::signing::expect_installable;
use crate::conformance::Case;
use crate::conformance::harness::Harness;
use crate::process::CommandExt;
use crate::resource_tools::fetch_aapt2;
use crate::zip;

const MANIFEST: &str = "AndroidManifest.xml";
const TABLE: &str = "resources.arsc";
const ANDROID: &str = r#"xmlns:android="http://schemas.android.com/apk/res/android""#;

/// The resources of an APK: the value for each ID, name and configuration.
type Values = BTreeMap<(u32, String, String), String>;

/// One APK, and a directory for its edits.
struct OverlayCheck<'a> {
    harness: &'a Harness,
    aapt2: &'a Path,
    apk: &'a Path,
    directory: &'a Path,
    old_values: Values,
}

pub fn build_overlay_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let aapt2 = fetch_aapt2()?;
    let cases = list_apks(harness).into_iter().map(|apk| {
        let aapt2 = aapt2.clone();
        Case::new(apk.name.clone(), move |directory| {
            let old_values = dump_values(&aapt2, &apk.path)?;
            let check = OverlayCheck { harness, aapt2: &aapt2, apk: &apk.path, directory, old_values };
            check.check_set_resource().context("--set-resource")?;
            check.check_overlay().context("res/")?;
            check.check_manifest().context("the manifest")?;
            check.check_xml().context("XML")
        })
    });
    Ok(cases.collect())
}

fn dump_values(aapt2: &Path, apk: &Path) -> Result<Values> {
    let values = dump_resources(aapt2, apk)?.into_iter().flat_map(|(id, resource)| {
        resource.values.into_iter().map(move |(config, text)| ((id, resource.name.clone(), config), text))
    });
    Ok(values.collect())
}

/// Fails unless `actual` is `old` with one more line that contains each of `added`, in that order. A line of `old`
/// may be missing only if it contains `replaced`.
fn expect_added_lines(
    old: &[String],
    actual: &[String],
    added: &[&str],
    replaced: Option<&str>,
) -> Result<()> {
    let mut kept = old.iter().filter(|line| replaced.is_none_or(|text| !line.contains(text))).peekable();
    let mut new_lines = Vec::from_iter(actual.iter().filter(|line| kept.next_if_eq(line).is_none()));
    new_lines.retain(|line| !old.contains(line) || replaced.is_none_or(|text| !line.contains(text)));
    ensure!(kept.peek().is_none(), "aapt2 no longer shows {:?}", kept.peek());
    ensure!(
        new_lines.len() >= added.len()
            && (new_lines.len() == added.len() || replaced.is_some())
            && new_lines.iter().zip(added.iter().cycle()).all(|(line, text)| line.contains(text)),
        "expected {added:?}, but aapt2 shows {new_lines:#?}"
    );
    Ok(())
}

impl OverlayCheck<'_> {
    fn write_file(&self, path: &str, content: &str) -> Result<()> {
        let path = self.directory.join(path);
        fs::create_dir_all(path.parent().context("the path has no directory")?)?;
        Ok(fs::write(&path, content)?)
    }

    /// Patches the APK with `args`. Fails unless the output is installable, and only its entries `changed` differ.
    fn run_patch(&self, args: &[&str], changed: &[&str]) -> Result<PathBuf> {
        let output = self.directory.join("out.apk");
        dexsmith!(self.harness, "patch", self.apk, "-o", output)
            .args(args)
            .current_dir(self.directory)
            .run()?;
        expect_installable(self.harness, &output)?;
        let [old, new] = [self.apk, &output].map(|apk| {
            // Saving may store the table uncompressed, so it is compared through aapt2.
            let is_compared =
                |name: &str| !name.starts_with("META-INF/") && name != TABLE && !changed.contains(&name);
            zip::read_entries(apk)
                .map(|entries| Vec::from_iter(entries.into_iter().filter(|entry| is_compared(&entry.name))))
        });
        ensure!(old? == new?, "an entry other than {changed:?} changed");
        Ok(output)
    }

    /// Fails unless the values of `output` differ from the original's in exactly `expected`: names and default values.
    fn expect_changed_values(&self, output: &Path, expected: &[(&str, &str)]) -> Result<Values> {
        let values = dump_values(self.aapt2, output)?;
        let lost = self.old_values.keys().find(|key| !values.contains_key(key));
        ensure!(lost.is_none(), "{lost:?} is missing");
        let changed = values.iter().filter(|(key, text)| self.old_values.get(key) != Some(text));
        let mut changed = Vec::from_iter(
            changed.map(|((_, name, config), text)| (format!("{name}{config}"), text.as_str())),
        );
        changed.sort();
        ensure!(
            changed.iter().map(|(name, text)| (name.as_str(), *text)).eq(expected.iter().copied()),
            "expected {expected:?}, but aapt2 shows {changed:?}"
        );
        Ok(values)
    }

    /// Returns aapt2's dump of the XML `entry`, without source line numbers.
    fn dump_xml(&self, apk: &Path, entry: &str) -> Result<Vec<String>> {
        let dump = command!(self.aapt2, "dump", "xmltree", "--file", entry, apk).read_stdout()?;
        Ok(dump.lines().map(|line| line.split(" (line=").next().unwrap_or(line).to_owned()).collect())
    }

    /// Sets a string of the app. An app without one receives it from an overlay.
    fn check_set_resource(&self) -> Result<()> {
        self.write_file(
            "string-patch/res/values/a.xml",
            r#"<resources><string name="added">Added</string></resources>"#,
        )?;
        let own = self
            .old_values
            .keys()
            .rfind(|(_, name, config)| name.starts_with("string/") && config.is_empty());
        let name = own.map_or("string/added", |(_, name, _)| name);
        let assignment = format!("{name}=It's <édité>");
        let args = ["--set-resource", &assignment].into_iter().chain(own.is_none().then_some("string-patch"));
        let output = self.run_patch(&Vec::from_iter(args), &[])?;
        self.expect_changed_values(&output, &[(name, "\"It's <édité>\"")]).map(drop)
    }

    fn check_overlay(&self) -> Result<()> {
        self.write_file(
            "res-patch/res/values/a.xml",
            r#"<resources><string name="dexsmith_added">Added</string></resources>"#,
        )?;
        self.write_file(
            "res-patch/res/xml/dexsmith_added.xml",
            &format!(r#"<a {ANDROID} android:text="@string/dexsmith_added"/>"#),
        )?;
        self.write_file("res-patch/assets/dexsmith.txt", "asset")?;
        let file = "res/xml/dexsmith_added.xml";
        let output = self.run_patch(&["res-patch"], &[file, "assets/dexsmith.txt"])?;
        let expected = [
            ("string/dexsmith_added", "\"Added\""),
            ("xml/dexsmith_added", &format!("(file) {file} type=XML")),
        ];
        let values = self.expect_changed_values(&output, &expected)?;
        let (id, ..) =
            values.keys().find(|(_, name, _)| name == expected[0].0).context("the string is missing")?;
        let added = ["N: android", "E: a", &format!("text(0x0101014f)=@{id:#010x}")];
        expect_added_lines(&[], &self.dump_xml(&output, file)?, &added, None)
    }

    fn check_manifest(&self) -> Result<()> {
        let old = self.dump_xml(self.apk, MANIFEST)?;
        let output = self.run_patch(&["--label", "Edited"], &[MANIFEST])?;
        self.expect_changed_values(&output, &[])?;
        expect_added_lines(
            &old,
            &self.dump_xml(&output, MANIFEST)?,
            &["label(0x01010001)=\"Edited\""],
            Some(":label("),
        )?;

        let content = r#"<application><meta-data android:name="dexsmith" android:value="7"/></application>"#;
        self.write_file(
            "manifest-patch/AndroidManifest.xml",
            &format!("<manifest {ANDROID}>{content}</manifest>"),
        )?;
        let output = self.run_patch(&["manifest-patch"], &[MANIFEST])?;
        self.expect_changed_values(&output, &[])?;
        let added = ["E: meta-data", "name(0x01010003)=\"dexsmith\"", "value(0x01010024)=7"];
        expect_added_lines(&old, &self.dump_xml(&output, MANIFEST)?, &added, None)
    }

    /// Checks `.patch xml` and `--add-file` on a layout. An app without one has its manifest patched.
    fn check_xml(&self) -> Result<()> {
        let layouts = self.old_values.iter().filter(|((_, name, _), _)| name.starts_with("layout/"));
        let layout =
            layouts.filter_map(|(_, text)| text.strip_prefix("(file) ")?.split(' ').next()).next_back();
        let entry = layout.unwrap_or(MANIFEST);
        let actions = r#".set "/*" android:hint "Edited"
            .append "/*" "<Space android:visibility='gone'><Chronometer android:text='a'/></Space>"
            .remove "//Space/Chronometer""#;
        self.write_file("xml.smali", &format!(".patch xml {entry}\n{actions}\n.end patch"))?;
        let output = self.run_patch(&["xml.smali"], &[entry])?;
        self.expect_changed_values(&output, &[])?;
        let added = ["hint(0x01010150)=\"Edited\"", "E: Space", "visibility(0x010100dc)=2"];
        let mut old = self.dump_xml(self.apk, entry)?;
        // The edit declares the namespace if the file lacks it.
        let declaration = "N: android=http://schemas.android.com/apk/res/android";
        if !old.iter().any(|line| line.contains(declaration)) {
            old = [declaration.to_owned()]
                .into_iter()
                .chain(old.iter().map(|line| format!("  {line}")))
                .collect();
        }
        expect_added_lines(&old, &self.dump_xml(&output, entry)?, &added, None)?;

        let Some(entry) = layout else { return Ok(()) };
        self.write_file("layout.xml", &format!(r#"<Space {ANDROID} android:visibility="gone"/>"#))?;
        let output = self.run_patch(&["--add-file", &format!("{entry}=layout.xml")], &[entry])?;
        self.expect_changed_values(&output, &[])?;
        expect_added_lines(&[], &self.dump_xml(&output, entry)?, &["N: android", added[1], added[2]], None)
    }
}
