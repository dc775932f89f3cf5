//! Checks that a patch that renumbers every pool changes nothing else.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::conformance::Case;
use crate::conformance::harness::{Dex, Harness, Input};
use crate::conformance::tree::{canonicalize, expect_same_text, parse_class_descriptor};
use crate::process::CommandExt;
use crate::workspace;

/// The field added to an existing class. It sorts before the class's other fields, so their static values
/// must shift.
const FIELD: &str = ".field public static final $:B = 0x7t";

/// Adds entries at the front of every pool, which shifts every index. With 65,536 more strings, every
/// `const-string` must also widen.
pub fn build_renumbering_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases = Vec::new();
    for dex in harness.readable_dex_files() {
        cases.push(Case::new(&dex.name, move |directory| check_patch(harness, dex, 0, directory)));
        if dex.name.starts_with("okhttp") {
            let name = format!("{} with 65,536 more strings", dex.name);
            cases.push(Case::new(name, move |directory| check_patch(harness, dex, 1 << 16, directory)));
        }
    }
    Ok(cases)
}

/// Checks that each app stays valid with code inserted at the entry and exits of every method.
pub fn build_probe_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    let case = |app: &'a Input| {
        Case::new(app, move |directory| {
            let (probe, output) =
                (workspace::resolve_path("xtask/fixtures/probes/methods.smali"), directory.join(&app.name));
            dexsmith!(harness, "patch", app.path, probe, "-o", output).run()?;
            harness.expect_valid(&output)?;
            let probed = dexsmith!(harness, "find", output, "--calls", "Lprobe/Trace;->hit", "-l")
                .read_stdout()?
                .lines()
                .count();
            let classes = harness.load_app_reference_smali(&app.path)?;
            let with_code: usize =
                classes.0.values().map(|text| text.matches("\n    .registers ").count()).sum();
            ensure!(probed == with_code, "{probed} methods have a probe, but {with_code} have code");
            Ok(())
        })
    };
    Ok(harness.corpus_apps().iter().map(case).collect())
}

fn check_patch(harness: &Harness, dex: &Dex, string_count: usize, directory: &Path) -> Result<()> {
    let mut expected = harness.load_reference_smali(dex)?.clone();
    let (changed_file, old_text) = expected.0.pop_first().context("the DEX has no class")?;
    let edit = format!(
        ".patch class {}\n{FIELD}\n.end patch\n{}",
        parse_class_descriptor(&old_text),
        format_string_class(string_count)
    );
    let output = directory.join("out.dex");
    dexsmith!(
        harness,
        "patch",
        dex.path,
        "-o",
        output,
        workspace::write_file(directory, "edit.smali", edit)?
    )
    .arg(workspace::resolve_path("xtask/fixtures/front.smali"))
    .args((dex.version >= 38).then(|| workspace::resolve_path("xtask/fixtures/front-call-site.smali")))
    .run()?;
    harness.run_dexdump(&output)?;

    let mut actual = harness.run_baksmali(&output, &[])?;
    let added: Vec<_> = actual.0.extract_if(.., |name, _| name.starts_with("$/")).collect();
    ensure!(added.len() == 2 + usize::from(dex.version >= 38), "a class of the patch is missing");
    let new_text = actual.0.remove(&changed_file).context("the patched class is missing")?;
    ensure!(new_text.contains(FIELD), "the new field is missing");
    expect_same_text(&canonicalize(&new_text.replace(FIELD, "")), &canonicalize(&old_text))
        .context(changed_file)?;
    actual.expect_same_program(&expected)
}

/// Returns the smali of a class that loads `count` strings, which sort before nearly all others.
fn format_string_class(count: usize) -> String {
    let loads: String = (0..count).map(|index| format!("const-string v0, \"\\u0001{index}\"\n")).collect();
    format!(
        ".class L$/Strings;\n.super Ljava/lang/Object;\n.method static load()V\n.locals 1\n{loads}return-void\n.end method\n"
    )
}
