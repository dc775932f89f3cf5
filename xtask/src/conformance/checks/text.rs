//! Checks disassembly and assembly against baksmali and smali.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::conformance::Case;
use crate::conformance::harness::{Dex, Harness, Input};
use crate::conformance::jvm::{BAKSMALI, SMALI};
use crate::conformance::tree::{SmaliTree, expect_same_text, parse_class_descriptor};
use crate::process::CommandExt;
use crate::workspace;

/// The flags of `disassemble` that take no file or class name.
const FLAGS: [&[&str]; 7] = [
    &["-l"],
    &["--sl"],
    &["--offsets"],
    &["--ir"],
    &["--di", "false"],
    &["--ac", "false"],
    &["--pr", "false"],
];

/// Checks that the output is identical to baksmali's.
pub fn build_disassemble_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    let case = |dex: &'a Dex| {
        Case::new(&dex.name, move |directory| {
            run_disassemble(harness, dex, &[], directory)?
                .expect_identical(harness.load_reference_smali(dex)?)
        })
    };
    Ok(harness.readable_dex_files().map(case).collect())
}

/// Checks that baksmali's output assembles to a valid DEX that disassembles to the same program.
pub fn build_assemble_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    let case = |dex: &'a Dex| {
        Case::new(&dex.name, move |directory| {
            let (expected, output) = (harness.load_reference_smali(dex)?, directory.join("out.dex"));
            dexsmith!(harness, "assemble", dex.reference_directory, "-o", output)
                .args(dex.has_invalid_code().then_some("--no-verify"))
                .run()?;
            harness.run_dexdump(&output)?;
            harness.run_baksmali(&output, &[])?.expect_same_program(expected)
        })
    };
    Ok(harness.readable_dex_files().map(case).collect())
}

/// Checks that each baksmali flag has the same effect in dexsmith.
pub fn build_flag_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases = Vec::new();
    for dex in harness.readable_dex_files() {
        let compare = move |flags: &[&str], directory: &Path| {
            run_disassemble(harness, dex, flags, directory)?
                .expect_identical(&harness.run_baksmali(&dex.path, flags)?)
        };
        for flag in FLAGS {
            let case = Case::new(format!("{} {}", dex.name, flag.join(" ")), move |directory| {
                compare(flag, directory)
            });
            cases.push(case.mark_slow_if(dex.size > 1 << 20));
        }
        cases.push(Case::new(format!("{} with --rr and all other flags", dex.name), move |directory| {
            let names = workspace::write_file(
                directory,
                "public.xml",
                format_public_xml(harness.load_reference_smali(dex)?),
            )?;
            compare(&[&["--rr", "app.R", &names.to_string_lossy()], &FLAGS.concat()[..]].concat(), directory)
        }));
        cases.push(Case::new(format!("{} --classes", dex.name), move |directory| {
            let classes: Vec<_> = harness
                .load_reference_smali(dex)?
                .0
                .values()
                .step_by(97)
                .map(|text| parse_class_descriptor(text))
                .collect();
            compare(&["--classes", &classes.join(","), "-j", "1"], directory)
        }));
    }
    Ok(cases)
}

/// Checks that `list` prints the same output as baksmali.
pub fn build_list_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let case = |kind, name, input| {
        Case::new(format!("{name} {kind}"), move |_| {
            let expected = harness.jvm.run_tool(&command!(BAKSMALI, "list", kind, input))?;
            expect_same_text(&dexsmith!(harness, "list", kind, input).read_stdout()?, &expected)
        })
    };
    let mut cases = Vec::new();
    for kind in ["classes", "methods", "fields", "strings", "types"] {
        cases.extend(harness.readable_dex_files().map(|dex| case(kind, &dex.name, &dex.path)));
    }
    let archives = harness.corpus_apps().iter().filter(|app| !app.name.ends_with(".dex"));
    cases.extend(archives.map(|app| case("dex", &app.name, &app.path)));
    Ok(cases)
}

/// Checks that each grammar test file assembles to the same program as with smali.
pub fn build_grammar_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut sources = workspace::list_files(&workspace::resolve_path("crates/smali/tests/grammar"))?;
    sources.retain(|source| source.extension().is_some_and(|extension| extension == "smali"));
    let case = |source: PathBuf| {
        Case::new(Input::new(&source), move |directory| {
            let (actual_path, expected_path) = (directory.join("ours.dex"), directory.join("theirs.dex"));
            harness.jvm.run_tool(&command!(
                SMALI,
                "a",
                "--api",
                "30",
                "-j",
                "1",
                source,
                "-o",
                expected_path
            ))?;
            dexsmith!(harness, "assemble", "--no-verify", source, "-o", actual_path).run()?;
            harness.run_dexdump(&actual_path)?;
            harness
                .run_baksmali(&actual_path, &[])?
                .expect_same_program(&harness.run_baksmali(&expected_path, &[])?)
        })
    };
    Ok(sources.into_iter().map(case).collect())
}

/// Checks that symlinks named `baksmali` and `smali` write the same files as those tools with default
/// options.
pub fn build_symlink_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let case = |name| {
        Case::new(name, move |directory| {
            let [baksmali, smali] = ["baksmali", "smali"].map(|tool| directory.join(tool));
            let (app, expected_path) = (harness.corpus.app_path(name), directory.join("theirs"));
            for link in [&baksmali, &smali] {
                command!("ln", "-s", harness.dexsmith, link).run()?;
            }
            harness.jvm.run_tool(&command!(BAKSMALI, "dis", app, "-o", expected_path))?;
            let expected = SmaliTree::read(&expected_path)?;
            command!(baksmali, "dis", app).current_dir(directory).run()?;
            SmaliTree::read(&directory.join("out"))?.expect_identical(&expected)?;
            command!(smali, "ass", "out").current_dir(directory).run()?;
            harness.run_baksmali(&directory.join("out.dex"), &[])?.expect_same_program(&expected)
        })
    };
    // A DEX, and an archive with three DEX files.
    Ok(["tc-proguard", "mobly-scrcpy-l8"].map(case).into())
}

fn run_disassemble(harness: &Harness, dex: &Dex, flags: &[&str], directory: &Path) -> Result<SmaliTree> {
    let output = directory.join("ours");
    dexsmith!(harness, "disassemble", dex.path, "-o", output).args(flags).run()?;
    SmaliTree::read(&output)
}

/// Returns a `public.xml` that declares each constant in `classes` that is in the range of app resource IDs.
fn format_public_xml(classes: &SmaliTree) -> String {
    let words = classes
        .0
        .values()
        .flat_map(|text| text.match_indices("0x7f").filter_map(|(offset, _)| text.get(offset..offset + 10)));
    let ids: BTreeSet<_> =
        words.filter(|id| id[2..].bytes().all(|digit| digit.is_ascii_hexdigit())).collect();
    let rows: String =
        ids.iter().map(|id| format!("<public type=\"id\" name=\"n{id}\" id=\"{id}\"/>\n")).collect();
    format!("<resources>\n{rows}</resources>\n")
}
