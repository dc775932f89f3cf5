//! Runs edited programs on ART 11 and 14, and compares their output.

mod oracle;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::art::ArtVersion;
use crate::conformance::Case;
use crate::conformance::harness::Harness;
use crate::conformance::jvm::SMALI;
use crate::conformance::programs::{Program, SMALI_PROGRAM};
use crate::conformance::tree::{SmaliTree, expect_same_text};
use crate::process::CommandExt;
use crate::{mapping, workspace, zip};

const MAX_METHOD_IDS: usize = 1 << 16;

/// A program, with the results that the scenarios compare with.
struct Sample<'a> {
    harness: &'a Harness,
    program: &'a Program,
    classes: SmaliTree,
    output: String,
}

type Scenario = fn(&Sample, &Path) -> Result<()>;

const SCENARIOS: [(&str, Scenario); 11] = [
    ("a patch", check_patch),
    ("entry and exit", |sample, directory| check_probes(sample, &["methods"], directory)),
    ("before and after", |sample, directory| check_probes(sample, &["calls"], directory)),
    ("redirect", |sample, directory| check_probes(sample, &["redirect"], directory)),
    ("all probes at once", |sample, directory| {
        check_probes(sample, &["calls", "redirect", "methods"], directory)
    }),
    ("high temporaries", |sample, directory| {
        sample
            .check_rewrite(&["patch", &resolve_probe_path("crowded").to_string_lossy()], directory)
            .map(drop)
    }),
    ("merge", check_merge),
    ("extract", |sample, directory| {
        sample.check_rewrite(&["extract", "sample.Main", "--with-deps"], directory).map(drop)
    }),
    ("strip", |sample, directory| sample.check_rewrite(&["strip"], directory).map(drop)),
    ("rename everything", check_obfuscation),
    ("spill", check_spill),
];

pub fn build_behavior_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let programs = harness.load_programs()?;
    let jvm_output = command!("java", "-cp", programs.classes, "sample.Main").read_stdout()?;
    let mut cases = Vec::new();
    for program in &programs.programs {
        let (classes, output) =
            (harness.run_baksmali(&program.dex, &[])?, run_program(harness, &program.dex)?);
        let mut scenarios = SCENARIOS.to_vec();
        if program.name == SMALI_PROGRAM {
            scenarios.push(("rename overrides", check_override_renaming));
        } else {
            scenarios.push(("replace the cases of string switches", check_string_switches));
            expect_same_text(&output, &jvm_output)
                .context("ART and the JVM disagree on an unedited program")?;
        }
        let sample = Arc::new(Sample { harness, program, classes, output });
        cases.extend(scenarios.into_iter().map(|(name, scenario)| {
            let sample = Arc::clone(&sample);
            Case::new(format!("{name} in {}", program.name), move |directory| scenario(&sample, directory))
        }));
    }
    Ok(cases)
}

fn resolve_probe_path(name: &str) -> PathBuf {
    workspace::resolve_path(&format!("xtask/fixtures/probes/{name}.smali"))
}

fn check_patch(sample: &Sample, directory: &Path) -> Result<()> {
    let (patch, output) = (workspace::resolve_path("xtask/fixtures/gate.smali"), directory.join("out.dex"));
    dexsmith!(sample.harness, "patch", sample.program.dex, patch, "-o", output).run()?;
    let rest = sample
        .output
        .strip_prefix("gate: false\nparsed: 5\n")
        .context("the sample's output has an unexpected prefix")?;
    sample.expect_output(&output, &format!("gate: true\nparsed: -1\n{rest}"))
}

fn check_probes(sample: &Sample, probes: &[&str], directory: &Path) -> Result<()> {
    sample.check_trace(&sample.program.dex, probes, &directory.join("out.dex"))
}

/// Replaces some cases of the switches in `Names`, together with the strings that select them.
fn check_string_switches(sample: &Sample, directory: &Path) -> Result<()> {
    let patch = workspace::resolve_path("xtask/fixtures/cases.smali");
    sample.check_rewrite(&["patch", &patch.to_string_lossy()], directory).map(drop)
}

/// Merges two files, each of which has every second class.
fn check_merge(sample: &Sample, directory: &Path) -> Result<()> {
    let mut merge = sample.harness.command();
    merge.arg("merge");
    for start in [0, 1] {
        let half = SmaliTree(sample.classes.0.clone().into_iter().skip(start).step_by(2).collect());
        merge.arg(sample.assemble(&half, &directory.join(format!("half{start}")))?);
    }
    let output = directory.join("out.dex");
    merge.arg("-o").arg(&output).run()?;
    sample.expect_output(&output, &sample.output)
}

/// Requests a new name for every class and member except those of the main class.
fn check_obfuscation(sample: &Sample, directory: &Path) -> Result<()> {
    let list = |kind| dexsmith!(sample.harness, "list", kind, sample.program.dex).read_stdout();
    let classes = list("classes")?.replace("Lsample/Main;\n", "");
    let mapping = mapping::build_member_mapping(&classes, &(list("fields")? + &list("methods")?));
    let mapping = workspace::write_file(directory, "mapping.txt", mapping)?;
    let classes = sample.check_renaming(&mapping, directory)?;
    let frames = classes.0.get("sample/semarF.smali").context("Frames was not renamed")?;
    ensure!(frames.contains(" elbmarcs(J)J"), "Frames.scramble was not renamed");
    Ok(())
}

fn check_override_renaming(sample: &Sample, directory: &Path) -> Result<()> {
    let classes =
        sample.check_renaming(&workspace::resolve_path("xtask/fixtures/program.mapping.txt"), directory)?;
    let square = classes.0.get("sample/c.smali").context("Square kept its name")?;
    ensure!(square.contains(".method public a()D"), "Square's override kept its name");
    Ok(())
}

/// Fills the method pool with references in dead code, so that the one that the probes add overflows it. Every
/// class gets a share, so that any class that spills is one that runs.
fn check_spill(sample: &Sample, directory: &Path) -> Result<()> {
    let method_count =
        dexsmith!(sample.harness, "list", "methods", sample.program.dex).read_stdout()?.lines().count();
    let mut classes = sample.classes.clone();
    let is_class =
        |text: &&mut String| text.lines().next().is_some_and(|header| !header.contains(" interface "));
    let mut texts: Vec<_> = classes.0.values_mut().filter(is_class).collect();
    let (class_count, reference_count) = (texts.len(), MAX_METHOD_IDS - method_count - texts.len());
    for (class_index, text) in texts.iter_mut().enumerate() {
        text.push_str(".method private static filler()V\n.registers 0\nreturn-void\n");
        let indices = (class_index..reference_count).step_by(class_count);
        text.extend(indices.map(|index| format!("invoke-static {{}}, Lfiller/Filler;->m{index}()V\n")));
        text.push_str(".end method\n");
    }
    sample.assemble(&classes, &directory.join("classes"))?;
    let [input, output] = ["in.jar", "out.jar"].map(|name| directory.join(name));
    command!("jar", "cf", input, "-C", directory, "classes.dex").run()?;
    sample.check_trace(&input, &["methods"], &output)?;
    ensure!(zip::extract_dex_files(&output, &directory.join("out"))?.len() > 1, "no class was spilled");
    Ok(())
}

impl Sample<'_> {
    /// Applies `probes` to `input`. Each probe prints a line, so the trace must match the oracle's in count, order
    /// and values, as must the program's own output.
    fn check_trace(&self, input: &Path, probes: &[&str], output: &Path) -> Result<()> {
        let harness = self.harness;
        dexsmith!(harness, "patch", input, "-o", output)
            .args(probes.iter().map(|name| resolve_probe_path(name)))
            .run()?;
        let instrumented = oracle::instrument_classes(&self.classes, probes);
        let expected =
            run_program(harness, &self.assemble(&instrumented, &output.with_file_name("oracle"))?)?;
        let (hits, own): (Vec<_>, Vec<_>) = expected.lines().partition(|line| line.starts_with("# "));
        ensure!(
            !hits.is_empty() && own.into_iter().eq(self.output.lines()),
            "the oracle's trace is empty or changes the program's output"
        );
        self.expect_output(output, &expected)
    }

    /// Runs the dexsmith subcommand in `args`, checks that the program's output is unchanged, and returns the
    /// new DEX.
    fn check_rewrite(&self, args: &[&str], directory: &Path) -> Result<PathBuf> {
        let output = directory.join("out.dex");
        dexsmith!(self.harness, args[0], self.program.dex, "-o", output).args(&args[1..]).run()?;
        self.expect_output(&output, &self.output)?;
        Ok(output)
    }

    /// Like `check_rewrite`, for `rename --reverse`. Returns the renamed classes.
    fn check_renaming(&self, mapping: &Path, directory: &Path) -> Result<SmaliTree> {
        let args = ["rename", "--reverse", "--mapping", &mapping.to_string_lossy()];
        self.harness.run_baksmali(&self.check_rewrite(&args, directory)?, &[])
    }

    fn expect_output(&self, program: &Path, expected: &str) -> Result<()> {
        self.harness.expect_valid(program)?;
        expect_same_text(&run_program(self.harness, program)?, expected)
    }

    /// Writes `classes` to the new `directory`, assembles them with smali, and returns `DIRECTORY.dex`.
    fn assemble(&self, classes: &SmaliTree, directory: &Path) -> Result<PathBuf> {
        fs::create_dir(directory)?;
        for (index, text) in classes.0.values().enumerate() {
            workspace::write_file(directory, &format!("{index}.smali"), text)?;
        }
        let dex = directory.with_extension("dex");
        self.harness.jvm.run_tool(&command!(SMALI, "a", "--api", "28", "-o", dex, directory))?;
        Ok(dex)
    }
}

/// Runs `program` on each version of ART, and returns its output, which must be the same on each.
fn run_program(harness: &Harness, program: &Path) -> Result<String> {
    let (art, classpath) = (harness.load_art()?, [program, &harness.load_programs()?.trace_dex]);
    let [old, new] = ArtVersion::ALL.map(|version| art.run_program(version, &classpath, "sample.Main"));
    let output = new?;
    expect_same_text(&old?, &output).context("ART 11 and ART 14 print different output")?;
    Ok(output)
}
