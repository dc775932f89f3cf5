//! Checks that whole-app rewrites produce valid output and preserve the program.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::conformance::Case;
use crate::conformance::harness::{Harness, Input};
use crate::conformance::tree::{SmaliTree, canonicalize, parse_class_descriptor};
use crate::process::CommandExt;
use crate::{mapping, workspace};

type Rewrite = fn(&Harness, &Input, &Path) -> Result<()>;

const REWRITES: [(&str, Rewrite); 4] = [
    ("merge", check_merge),
    ("extract", check_extract),
    ("strip", check_strip),
    ("rename", check_obfuscation),
];

/// Applies every rewrite to the corpus. Also renames any other `NAME.dex` that has a `NAME.mapping.txt` in
/// its directory.
pub fn build_rewrite_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases = Vec::new();
    // Skip the older uia2: it differs from the newer one in a few classes, and would double the run time.
    for app in harness.corpus_apps().iter().filter(|app| app.name != "uia2-10.6.4.apk") {
        for (name, rewrite) in REWRITES {
            cases.push(Case::new(format!("{name} {app}"), move |directory| rewrite(harness, app, directory)));
        }
    }
    for app in &harness.apps {
        let mapping = app.path.with_extension("mapping.txt");
        if mapping.exists() {
            cases.push(Case::new(format!("rename {app} by its mapping"), move |directory| {
                check_rename_round_trip(harness, app, &mapping, [None, Some("--reverse")], directory)
            }));
        }
    }
    Ok(cases)
}

fn check_obfuscation(harness: &Harness, app: &Input, directory: &Path) -> Result<()> {
    let classes = dexsmith!(harness, "list", "classes", app.path).read_stdout()?;
    let mapping = workspace::write_file(
        directory,
        "mapping.txt",
        mapping::build_class_mapping(&classes, mapping::obfuscate),
    )?;
    check_rename_round_trip(harness, app, &mapping, [Some("--reverse"), None], directory)
}

/// Renames `app` and reverses the renaming. Checks that both results are valid, and that the second equals
/// the input.
fn check_rename_round_trip(
    harness: &Harness,
    app: &Input,
    mapping: &Path,
    flags: [Option<&str>; 2],
    directory: &Path,
) -> Result<()> {
    let [renamed, restored] = ["renamed", "back"].map(|stage| directory.join(format!("{stage}-{app}")));
    for (input, flag, output) in [(&app.path, flags[0], &renamed), (&renamed, flags[1], &restored)] {
        dexsmith!(harness, "rename", input, "--mapping", mapping, "-o", output).args(flag).run()?;
        harness.expect_valid(output)?;
    }
    let classes = |input| {
        dexsmith!(harness, "list", "classes", input)
            .read_stdout()
            .map(|list| list.lines().map(String::from).collect::<BTreeSet<_>>())
    };
    ensure!(classes(&renamed)? != classes(&app.path)?, "no class was renamed");
    harness
        .run_baksmali(&restored, &[])?
        .expect_equal_as(&harness.load_app_reference_smali(&app.path)?, join_signature_fragments)
}

/// Canonicalizes `text` and joins the fragments of each generic signature, because renaming may split it
/// differently.
fn join_signature_fragments(text: &str) -> String {
    let join = |part: &str| {
        if part.contains("Ldalvik/annotation/Signature;") {
            part.replace("\",\n\"", "")
        } else {
            part.to_owned()
        }
    };
    canonicalize(text).split_inclusive(".end annotation").map(join).collect()
}

/// Merges `app` with itself, which must deduplicate every class.
fn check_merge(harness: &Harness, app: &Input, directory: &Path) -> Result<()> {
    let output = directory.join("out.jar");
    dexsmith!(harness, "merge", app.path, app.path, "-o", output).run()?;
    harness.expect_valid(&output)?;
    harness.run_baksmali(&output, &[])?.expect_same_program(&harness.load_app_reference_smali(&app.path)?)
}

fn check_extract(harness: &Harness, app: &Input, directory: &Path) -> Result<()> {
    let output = directory.join("out.dex");
    let expected =
        SmaliTree(harness.load_app_reference_smali(&app.path)?.0.into_iter().step_by(29).collect());
    dexsmith!(harness, "extract", app.path, "-o", output)
        .args(expected.0.values().map(|text| parse_class_descriptor(text)))
        .run()?;
    harness.expect_valid(&output)?;
    harness.run_baksmali(&output, &[])?.expect_same_program(&expected)
}

fn check_strip(harness: &Harness, app: &Input, directory: &Path) -> Result<()> {
    let output = directory.join(&app.name);
    dexsmith!(harness, "strip", app.path, "-o", output).run()?;
    harness.expect_valid(&output)?;
    let actual = harness.run_baksmali(&output, &[])?;
    let has_debug_info = |text: &String| text.contains("\n    .line ") || text.contains("\n    .local ");
    ensure!(!actual.0.values().any(has_debug_info), "the output still has debug info");
    let expected = harness.run_baksmali(&app.path, &["--di", "false"])?;
    actual.expect_same_program(&expected)
}
