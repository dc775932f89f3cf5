//! Checks that an edited APK is signed and aligned, contains the edit, and has no other change.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

use super::signing::expect_installable;
use crate::conformance::Case;
use crate::conformance::harness::{Harness, Input};
use crate::process::CommandExt;
use crate::{workspace, zip};

const PERMISSION: &str = "dexsmith.permission.ADDED";

/// The `aapt dump` subcommands to compare, each with the arguments that follow the APK.
const AAPT_DUMPS: [(&str, &[&str]); 3] =
    [("badging", &[]), ("xmltree", &["AndroidManifest.xml"]), ("resources", &[])];

/// An edit, and the differences that it is allowed to cause.
struct Edit {
    flags: &'static [&'static str],
    /// Substrings of the names of the entries that may change, besides the signature files.
    entries: &'static [&'static str],
    /// Substrings that aapt's output must contain after the edit. Lines that contain one may differ from the
    /// input's.
    expected_output: &'static [&'static str],
    /// Substrings of the other lines of aapt's output that may differ.
    may_differ: &'static [&'static str],
}

const EDITS: [Edit; 3] = [
    Edit {
        flags: &["front.smali"],
        entries: &[".dex", "/baseline.prof"],
        expected_output: &[],
        may_differ: &[],
    },
    Edit {
        flags: &["--debuggable", "--cleartext", "--add-permission", PERMISSION],
        entries: &["AndroidManifest.xml", "network_security_config"],
        expected_output: &[
            "application-debuggable",
            "android:debuggable(0x0101000f)=(type 0x12)0xffffffff",
            "android:usesCleartextTraffic(0x010104ec)=(type 0x12)0xffffffff",
            PERMISSION,
        ],
        may_differ: &["E: uses-permission", "android:debuggable", "android:usesCleartextTraffic"],
    },
    Edit {
        flags: &["--trust-user-certs"],
        entries: &["AndroidManifest.xml", "network_security_config", "resources.arsc"],
        expected_output: &["android:networkSecurityConfig(0x01010527)=@0x7f", ":xml/network_security_config"],
        may_differ: &["res/xml/network_security_config", "entryCount=", "config (default):"],
    },
];

pub fn build_edit_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases = Vec::new();
    for apk in harness.apks() {
        for edit in &EDITS {
            cases.push(Case::new(format!("{apk} {}", edit.flags.join(" ")), move |directory| {
                edit.check(harness, apk, directory)
            }));
        }
        cases.push(Case::new(format!("{apk} through the edit loop"), move |directory| {
            check_edit_loop(harness, apk, directory)
        }));
        cases.push(Case::new(format!("{apk} killed while writing over itself"), move |directory| {
            check_atomic_write(harness, apk, directory)
        }));
    }
    Ok(cases)
}

/// Adds 2,000 method references, which overflow the largest DEX. Checks that classes spill, and that none is
/// lost or changed.
pub fn build_spill_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    Ok(vec![Case::new("2,000 method references", |directory| {
        let (apk, output) = (harness.corpus.app_path(crate::corpus::LARGEST_APP), directory.join("out.apk"));
        let calls: String =
            (0..2000).map(|index| format!("invoke-static {{}}, Lmod/Far;->m{index}()V\n")).collect();
        let patch = format!(
            ".extern Lmod/Far;\n.patch class Lcom/google/gson/Gson;\n.method static far()V\n.locals 0\n{calls}return-void\n.end method\n.end patch\n"
        );
        dexsmith!(harness, "patch", apk, workspace::write_file(directory, "far.smali", patch)?, "-o", output)
            .run()?;
        expect_installable(harness, &output)?;
        harness.expect_valid(&output)?;
        let count = |apk, name| zip::extract_dex_files(apk, &directory.join(name)).map(|files| files.len());
        ensure!(count(&output, "after")? > count(apk, "before")?, "no DEX was added");

        let (mut actual, mut expected) =
            (harness.run_baksmali(&output, &[])?, harness.load_app_reference_smali(apk)?);
        let [patched, _] =
            [&mut actual, &mut expected].map(|classes| classes.0.remove("com/google/gson/Gson.smali"));
        ensure!(
            patched.is_some_and(|text| text.contains("Lmod/Far;->m1999()V")),
            "the new method is missing"
        );
        actual.expect_same_program(&expected)
    })])
}

impl Edit {
    fn check(&self, harness: &Harness, apk: &Input, directory: &Path) -> Result<()> {
        let output = directory.join("out.apk");
        dexsmith!(harness, "patch", apk.path, "-o", output)
            .args(self.flags)
            .current_dir(workspace::resolve_path("xtask/fixtures"))
            .run()?;
        expect_installable(harness, &output)?;
        harness.run_dexdump(&output)?;
        let changed = find_changed_entries(&apk.path, &output)?;
        if let Some(name) = changed.iter().find(|name| !contains_any(name, self.entries)) {
            bail!("{name} changed");
        }

        let (before, after) = (dump_with_aapt(&apk.path)?, dump_with_aapt(&output)?);
        if let Some(missing) = self.expected_output.iter().find(|&part| !after.contains(part)) {
            bail!("aapt does not show {missing}");
        }
        let mut differing = find_differing_lines(&before, &after);
        differing
            .retain(|line| !contains_any(line, self.expected_output) && !contains_any(line, self.may_differ));
        ensure!(
            differing.is_empty(),
            "aapt shows other changes:\n{}",
            differing[..differing.len().min(8)].join("\n")
        );
        Ok(())
    }
}

/// Disassembles `apk`, edits one class and assembles it back. Checks that only that class's DEX is rewritten.
fn check_edit_loop(harness: &Harness, apk: &Input, directory: &Path) -> Result<()> {
    let (tree, output) = (directory.join("tree"), directory.join("out.apk"));
    dexsmith!(harness, "disassemble", apk.path, "-o", tree).run()?;
    let class = &workspace::list_files(&tree.join("smali"))?[0];
    fs::write(class, fs::read_to_string(class)? + "\n.field public static final edited:I = 0x1\n")?;
    dexsmith!(harness, "assemble", tree, "--into", apk.path, "-o", output).run()?;
    expect_installable(harness, &output)?;
    harness.run_dexdump(&output)?;
    let mut changed = find_changed_entries(&apk.path, &output)?;
    changed.retain(|name| !name.contains("/baseline.prof"));
    ensure!(changed == ["classes.dex"], "these entries changed: {changed:?}");
    Ok(())
}

/// Kills an in-place patch at several times. Checks that the file is always either the old one or the
/// complete new one.
fn check_atomic_write(harness: &Harness, apk: &Input, directory: &Path) -> Result<()> {
    const KILL_COUNT: u32 = 8;
    let old = fs::read(&apk.path)?;
    let file = workspace::write_file(directory, "app.apk", &old)?;
    let mut patch = harness.command();
    patch
        .arg("patch")
        .arg(&file)
        .arg(workspace::resolve_path("xtask/fixtures/front.smali"))
        .arg("-o")
        .arg(&file);
    let start = Instant::now();
    patch.run()?;
    let duration = start.elapsed();
    expect_installable(harness, &file)?;
    let new = fs::read(&file)?;
    for step in 1..=KILL_COUNT {
        fs::write(&file, &old)?;
        let mut run = patch.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        sleep(duration * step / KILL_COUNT);
        run.kill()?;
        run.wait()?;
        let content = fs::read(&file)?;
        ensure!(
            content == old || content == new,
            "after a kill, the file ({} bytes) is neither the old nor the new one",
            content.len()
        );
    }
    Ok(())
}

/// Returns the names of the entries that were added, removed or recompressed, excluding signature files.
/// Fails if the other entries changed order.
fn find_changed_entries(old: &Path, new: &Path) -> Result<Vec<String>> {
    let is_signature = |name: &str| {
        name.starts_with("META-INF/")
            && [".MF", ".SF", ".RSA", ".EC"].iter().any(|extension| name.ends_with(extension))
    };
    let (old, new) = (zip::read_entries(old)?, zip::read_entries(new)?);
    let (kept, dropped): (Vec<_>, Vec<_>) = old.iter().partition(|entry| new.contains(entry));
    let (copied, written): (Vec<_>, Vec<_>) = new.iter().partition(|entry| old.contains(entry));
    ensure!(kept == copied, "the untouched entries changed their order");
    let mut names: Vec<_> = dropped.iter().chain(&written).map(|entry| entry.name.clone()).collect();
    names.retain(|name| !is_signature(name));
    names.sort();
    names.dedup();
    Ok(names)
}

fn dump_with_aapt(apk: &Path) -> Result<String> {
    AAPT_DUMPS
        .iter()
        .map(|(subcommand, rest)| {
            command!("aapt", "dump", "--values", subcommand, apk).args(*rest).read_stdout()
        })
        .collect()
}

/// Returns the lines whose occurrence count differs between `old` and `new`.
fn find_differing_lines<'a>(old: &'a str, new: &'a str) -> Vec<&'a str> {
    let mut count_difference = HashMap::<_, i32>::new();
    for (text, weight) in [(old, -1), (new, 1)] {
        text.lines().for_each(|line| *count_difference.entry(line).or_default() += weight);
    }
    count_difference
        .into_iter()
        .filter(|&(_, count_difference)| count_difference != 0)
        .map(|(line, _)| line)
        .collect()
}

fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}
