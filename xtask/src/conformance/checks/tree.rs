//! Checks `decode` and `build`, with aapt2 and Apktool 3 as references.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::resources::{dump_resources, list_apks};
use super::signing::expect_installable;
use crate::conformance::Case;
use crate::conformance::harness::Harness;
use crate::conformance::tree::expect_same_text;
use crate::process::CommandExt;
use crate::resource_tools::{fetch_aapt2, fetch_apktool};
use crate::{workspace, zip};

/// A resource that the edit adds, in a configuration that no app has.
const ADDED_VALUES: &str =
    r#"<resources><string name="dexsmith_added">Added <b>here</b></string></resources>"#;
const ADDED_PATH: &str = "res/values-mcc1-watch/strings.xml";

/// One case of a [`TreeCheck`], which receives a working directory.
type Step = fn(&TreeCheck<'_>, &Path) -> Result<()>;

#[derive(Clone)]
struct TreeCheck<'a> {
    harness: &'a Harness,
    aapt2: PathBuf,
    apktool: PathBuf,
    apk: PathBuf,
}

pub fn build_tree_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let (aapt2, apktool, mut cases) = (fetch_aapt2()?, fetch_apktool()?, Vec::new());
    for apk in list_apks(harness) {
        let check =
            TreeCheck { harness, aapt2: aapt2.clone(), apktool: apktool.clone(), apk: apk.path.clone() };
        let steps: [(_, Step); 3] = [
            ("unedited and edited", |check, directory| check.check_edits(directory)),
            ("compiled from our tree", |check, directory| check.check_own_tree(directory)),
            ("compiled from Apktool's tree", |check, directory| check.check_apktool_tree(directory)),
        ];
        for (index, (name, step)) in steps.into_iter().enumerate() {
            let check = check.clone();
            let case = Case::new(format!("{apk} {name}"), move |directory| step(&check, directory));
            // Apktool takes tens of seconds for a full compile.
            cases.push(case.mark_slow_if(
                index > 0 && !["fixture", "apidemos"].iter().any(|name| apk.name.starts_with(name)),
            ));
        }
    }
    Ok(cases)
}

impl TreeCheck<'_> {
    fn run_apktool(&self, command: &str, input: &Path, output: &Path, directory: &Path) -> Result<()> {
        let mut apktool =
            command!("java", "-XX:TieredStopAtLevel=1", "-jar", self.apktool, command, input, "-o", output);
        apktool
            .args(["-p".as_ref(), directory.join("frameworks").as_os_str()])
            .args((command == "d").then_some("-s"))
            .run()
    }

    /// An unedited tree changes no entry. After an edit, aapt2 shows it and no other change.
    fn check_edits(&self, directory: &Path) -> Result<()> {
        let (harness, tree, output) = (self.harness, directory.join("tree"), directory.join("out.apk"));
        dexsmith!(harness, "decode", self.apk, "-o", tree).run()?;
        dexsmith!(harness, "build", tree, "-o", output, "--keep-signature").run()?;
        dexsmith!(harness, "diff", self.apk, output, "--stat").run()?;

        let (strings_path, mut expected) =
            (tree.join("res/values/strings.xml"), dump_resources(&self.aapt2, &self.apk)?);
        let is_plain_string = |name: &str, text: Option<&String>| {
            name.starts_with("string/")
                && text
                    .is_some_and(|text| text.starts_with('"') && text[1..].starts_with(char::is_alphabetic))
        };
        if let Some(resource) =
            expected.values_mut().find(|resource| is_plain_string(&resource.name, resource.values.get("")))
        {
            let start = format!("<string name=\"{}\">", &resource.name["string/".len()..]);
            fs::write(
                &strings_path,
                fs::read_to_string(&strings_path)?.replacen(&start, &format!("{start}Edited"), 1),
            )?;
            resource.values.entry(String::new()).and_modify(|text| text.insert_str(1, "Edited"));
        }
        fs::create_dir_all(tree.join(ADDED_PATH).parent().context("the path has a directory")?)?;
        fs::write(tree.join(ADDED_PATH), ADDED_VALUES)?;
        // A comment makes every XML file compile, and none may change.
        for file in workspace::list_files(&tree.join("res"))? {
            if file.extension().is_some_and(|extension| extension == "xml")
                && !file.to_string_lossy().contains("/res/raw")
            {
                fs::write(
                    &file,
                    fs::read_to_string(&file)?.replace(" name=", "  name=") + "<!-- edited -->",
                )?;
            }
        }
        dexsmith!(harness, "build", tree, "-o", output).run()?;
        expect_installable(harness, &output)?;
        let mut actual = dump_resources(&self.aapt2, &output)?;
        let added = actual.extract_if(.., |_, resource| resource.name == "string/dexsmith_added").next();
        ensure!(
            added
                .is_some_and(|(_, added)| added.values.values().eq(["(styled string) \"Added here\" b:6,9"])),
            "the new string is missing"
        );
        let changed = expected
            .iter()
            .find(|&(id, resource)| actual.get(id).is_none_or(|new| new.values != resource.values));
        ensure!(
            changed.is_none() && actual.len() == expected.len(),
            "{:?} changed",
            changed.map(|(_, resource)| &resource.name)
        );
        let (old_entries, new_entries) = (zip::read_entries(&self.apk)?, zip::read_entries(&output)?);
        let new_entries = BTreeMap::from_iter(new_entries.iter().map(|entry| (&entry.name, entry)));
        let changed = old_entries
            .iter()
            .find(|entry| entry.name.starts_with("res/") && new_entries.get(&entry.name) != Some(entry));
        ensure!(changed.is_none(), "{:?} changed", changed.map(|entry| &entry.name));
        Ok(())
    }

    /// Apktool builds our tree, and so do we without the original APK. Both have the original's resources.
    fn check_own_tree(&self, directory: &Path) -> Result<()> {
        let (tree, ours, theirs) =
            (directory.join("tree"), directory.join("ours.apk"), directory.join("theirs.apk"));
        dexsmith!(self.harness, "decode", self.apk, "-o", tree, "--no-src").run()?;
        self.run_apktool("b", &tree, &theirs, directory)?;
        fs::remove_dir_all(tree.join("original"))?;
        dexsmith!(self.harness, "build", tree, "-o", ours, "--no-verify").run()?;
        let expected = self.describe_resources(&self.apk, directory)?;
        expect_same_text(&self.describe_resources(&ours, directory)?, &expected).context("our build")?;
        expect_same_text(&self.describe_resources(&theirs, directory)?, &expected).context("Apktool's build")
    }

    /// Our build of Apktool's tree has the resources of Apktool's own build.
    fn check_apktool_tree(&self, directory: &Path) -> Result<()> {
        let (tree, ours, theirs) =
            (directory.join("tree"), directory.join("ours.apk"), directory.join("theirs.apk"));
        self.run_apktool("d", &self.apk, &tree, directory)?;
        dexsmith!(self.harness, "build", tree, "-o", ours, "--no-verify").run()?;
        expect_installable(self.harness, &ours)?;
        self.run_apktool("b", &tree, &theirs, directory)?;
        expect_same_text(
            &self.describe_resources(&ours, directory)?,
            &self.describe_resources(&theirs, directory)?,
        )
    }

    /// Returns aapt2's text of every value and every XML file, without what depends on the compiler: paths, line
    /// numbers, raw text, the order of items, the radix of integers, and versions that minSdk makes redundant.
    fn describe_resources(&self, apk: &Path, directory: &Path) -> Result<String> {
        let badging =
            command!(self.aapt2, "dump", "xmltree", "--file", "AndroidManifest.xml", apk).read_stdout()?;
        let min_sdk = badging
            .split("minSdkVersion(0x0101020c)=")
            .nth(1)
            .and_then(|rest| rest.lines().next()?.parse().ok())
            .unwrap_or(1);
        let (mut lines, mut xml_files) = (Vec::new(), Vec::new());
        for (id, resource) in dump_resources(&self.aapt2, apk)? {
            // Of the configurations that differ only by a version up to minSdk, Android selects the latest.
            let mut values = BTreeMap::new();
            for (config, value) in &resource.values {
                let (rest, last) = config.rsplit_once('-').unwrap_or(("", config));
                let version = last
                    .strip_prefix('v')
                    .and_then(|digits| digits.parse::<u32>().ok())
                    .filter(|&version| version <= min_sdk);
                let selected =
                    values.entry(if version.is_some() { rest } else { config }).or_insert((version, value));
                *selected = (version, value).max(*selected);
            }
            for (config, (_, value)) in values {
                let path = value.strip_prefix("(file) ").and_then(|rest| rest.split(' ').next());
                xml_files.extend(path.filter(|_| value.ends_with("type=XML")).map(String::from));
                let mut items =
                    Vec::from_iter(value.lines().filter(|_| path.is_none()).map(normalize_integers));
                items.sort_by_key(|item| (!value.starts_with("(array)")).then(|| item.clone()));
                lines.push(format!("{id:#010x} {} [{config}] {}", resource.name, items.join(" ")));
            }
        }
        let mut dumps = vec![badging];
        for paths in xml_files.chunks(500) {
            let mut dump = command!(self.aapt2, "dump", "xmltree", apk);
            dumps.push(
                dump.args(paths.iter().flat_map(|path| ["--file", path]))
                    .current_dir(directory)
                    .read_stdout()?,
            );
        }
        let is_compared = |line: &&str| {
            !line.starts_with("N: ")
                && !line.contains("compileSdkVersion")
                && !line.contains("platformBuildVersion")
        };
        let xml_lines = dumps.iter().flat_map(|dump| dump.lines()).map(str::trim_start).filter(is_compared);
        let xml_lines = xml_lines.map(|line| {
            normalize_integers(
                line.split(" (line=").next().unwrap_or(line).split(" (Raw: ").next().unwrap_or(line),
            )
        });
        let mut xml_lines = Vec::from_iter(xml_lines);
        // The element `uses-sdk` moves, so the manifest is compared as a set of lines.
        let manifest_line_count = dumps[0].lines().map(str::trim_start).filter(is_compared).count();
        xml_lines[..manifest_line_count].sort();
        Ok([lines, xml_lines].concat().join("\n"))
    }
}

/// Rewrites a trailing hexadecimal integer in decimal.
fn normalize_integers(line: &str) -> String {
    let number = line
        .rsplit_once("=0x")
        .and_then(|(name, digits)| Some((name, u32::from_str_radix(digits, 16).ok()?)));
    number.map_or_else(|| line.to_owned(), |(name, number)| format!("{name}={}", number as i32))
}
