//! Checks that `verify`, without flags, agrees with ART 14 on real apps and on seeded mutants of them.

mod code;
mod comparison;
mod declarations;
mod dex;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use self::code::CodeMutator;
use self::comparison::{Errors, MutantStatistics, VerifierResults, run_verifiers};
use self::dex::{DexBytes, TYPE_IDS};
use crate::conformance::Case;
use crate::conformance::harness::{Harness, Input};
use crate::process::CommandExt;
use crate::{workspace, zip};

/// At most one mutant in this many may get different results.
const MUTANTS_PER_DISAGREEMENT: usize = 1000;

/// The corpus apps whose code is mutated. They cover dx, D8, R8, ProGuard and Kotlin.
const CODE_SOURCES: [&str; 7] = [
    "apidemos-5.0.0",
    "bootstrap",
    "okhttp-d8-039",
    "okhttp-dx-038",
    "scrcpy-3.3",
    "stfservice",
    "tc-proguard",
];

/// The corpus apps whose declarations are mutated. Each such mutant is a file, so they are small.
const DECLARATION_SOURCES: [&str; 2] = ["bootstrap", "scrcpy-3.3"];

/// The number of mutants of each kind of declaration in each source.
const DECLARATION_MUTANT_COUNT: usize = 350;

/// The number of random changes to try on a method before it is left as it is.
const MAX_ATTEMPTS: usize = 50;

#[derive(Clone, Copy)]
enum Kind {
    Instructions,
    Tries,
    Flags,
    Supertypes,
}

/// A file to mutate.
struct Source<'a> {
    harness: &'a Harness,
    input: Input,
    dex: DexBytes,
    random: Rng,
    /// The results for the unchanged file.
    baseline: VerifierResults,
}

pub fn build_agreement_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    harness.load_programs()?;
    harness.load_platform_stubs()?;
    let mut cases = Vec::from(
        [
            ("instructions", Kind::Instructions),
            ("try ranges", Kind::Tries),
            ("flags", Kind::Flags),
            ("supertypes", Kind::Supertypes),
        ]
        .map(|(name, kind)| Case::new(name, move |directory| check_mutants(harness, name, kind, directory))),
    );
    cases.extend(harness.apps.iter().map(|app| Case::new(app, move |_| check_app(harness, app))));
    Ok(cases)
}

/// Fails if dexsmith reports an error in `app` that ART does not.
fn check_app(harness: &Harness, app: &Input) -> Result<()> {
    let VerifierResults { art, dexsmith, .. } =
        run_verifiers(harness, std::slice::from_ref(&app.path))?.remove(0);
    let is_file_rejected = art.contains_key("");
    match dexsmith.iter().find(|(item, _)| !is_file_rejected && !art.contains_key(*item)) {
        Some((item, message)) => bail!("only dexsmith rejects {item}: {message}"),
        None => Ok(()),
    }
}

fn check_mutants(harness: &Harness, name: &str, kind: Kind, directory: &Path) -> Result<()> {
    let compare_mutants = |input| {
        let (mut source, directory) = (Source::load(harness, input)?, harness.create_temp_dir()?);
        match kind {
            Kind::Instructions => {
                source.compare_code_mutants(|mutator| mutator.mutate_instruction(), 2, directory.path())
            }
            Kind::Tries => source.compare_code_mutants(|mutator| mutator.mutate_try(), 6, directory.path()),
            Kind::Flags | Kind::Supertypes => source.compare_declaration_mutants(kind, directory.path()),
        }
    };
    let statistics = list_sources(harness, kind, directory)?.into_par_iter().map(compare_mutants);
    let MutantStatistics { mutant_count, rejected_count, disagreements } =
        statistics.try_reduce(MutantStatistics::default, |left, right| Ok(left.merge(right)))?;
    let report = workspace::resolve_target_path(&format!("disagreements-{}.txt", name.replace(' ', "-")));
    fs::write(&report, String::from_iter(disagreements.iter().map(|line| format!("{line}\n"))))?;
    let percentage = 100.0 * (mutant_count - disagreements.len()) as f64 / mutant_count as f64;
    println!(
        "note: mutants of {name}: {mutant_count}, of which ART rejects {rejected_count}; {} differ, {percentage:.3}% \
         agree",
        disagreements.len()
    );
    ensure!(
        mutant_count >= 2 * MUTANTS_PER_DISAGREEMENT
            && (mutant_count / 20..mutant_count).contains(&rejected_count),
        "there are too few mutants, or too few with each result"
    );
    ensure!(
        disagreements.len() * MUTANTS_PER_DISAGREEMENT <= mutant_count,
        "the agreement is below 99.9%; {} lists the differences",
        report.display()
    );
    Ok(())
}

/// Returns the DEX files to mutate: the sample programs, and the first DEX of each selected app.
fn list_sources(harness: &Harness, kind: Kind, directory: &Path) -> Result<Vec<Input>> {
    let corpus_names: &[_] = match kind {
        Kind::Instructions | Kind::Tries => &CODE_SOURCES,
        Kind::Flags | Kind::Supertypes => &DECLARATION_SOURCES,
    };
    let mut apps: Vec<_> = corpus_names.iter().map(|name| harness.corpus.app_path(name)).collect();
    apps.extend(harness.mutation.apps.iter().map(PathBuf::as_path));
    let programs = harness.load_programs()?.programs.iter();
    let mut sources: Vec<_> =
        programs.map(|program| Input { name: program.name.to_owned(), path: program.dex.clone() }).collect();
    for (index, app) in apps.into_iter().enumerate() {
        let path = zip::extract_dex_files(app, &directory.join(index.to_string()))?.remove(0);
        sources.push(Input { path, ..Input::new(app) });
    }
    Ok(sources)
}

impl<'a> Source<'a> {
    fn load(harness: &'a Harness, input: Input) -> Result<Self> {
        let dex = DexBytes(fs::read(&input.path)?);
        let random = Rng::with_seed(harness.mutation.seed ^ (dex.0.len() as u64) << 32);
        let baseline = run_verifiers(harness, std::slice::from_ref(&input.path))?.remove(0);
        ensure!(!baseline.art.contains_key(""), "ART cannot open {input}");
        Ok(Self { harness, input, dex, random, baseline })
    }

    /// Builds `file_count` files in which `mutate` has changed each method, and compares the results by method.
    fn compare_code_mutants(
        &mut self,
        mutate: fn(&mut CodeMutator<'_>) -> Option<String>,
        file_count: usize,
        directory: &Path,
    ) -> Result<MutantStatistics> {
        let opcodes = &self.harness.load_art()?.read_opcodes()?;
        let methods = self.dex.list_methods_with_own_code().into_iter();
        let mut methods: Vec<_> =
            methods.map(|method| (self.dex.format_method(method.index), method)).collect();
        // ART reports only a method's first error, so a mutation of a method that it rejects has no effect.
        methods.retain(|(name, _)| !self.baseline.art.contains_key(name));
        let (mut files, mut mutations) = (Vec::new(), Vec::new());
        for file_index in 0..file_count * self.harness.mutation.scale {
            let mut dex = self.dex.clone();
            for (name, method) in &methods {
                let code_offset = method.code_offset;
                let mut mutator =
                    CodeMutator { dex: &mut dex, opcodes, random: &mut self.random, code_offset };
                let change = (0..MAX_ATTEMPTS).find_map(|_| mutate(&mut mutator));
                mutations.extend(change.map(|change| (file_index, name, change)));
            }
            files.push(workspace::write_file(
                directory,
                &format!("{file_index}.dex"),
                dex.into_checksummed(),
            )?);
        }
        let (results, mut statistics) = (run_verifiers(self.harness, &files)?, MutantStatistics::default());
        for (file_index, method, change) in mutations {
            let VerifierResults { art, dexsmith, .. } = &results[file_index];
            if let Some(error) = art.get("").or(dexsmith.get("")) {
                bail!("a mutant of {} is rejected as a whole: {error}", self.input);
            }
            let description = format!("{}: {method}: {change}", self.input);
            statistics.record(&description, art.get(method).cloned(), dexsmith.get(method).cloned());
        }
        Ok(statistics)
    }

    /// Builds a file for each mutant, and compares whether the verifiers find an error that the source lacks.
    fn compare_declaration_mutants(&mut self, kind: Kind, directory: &Path) -> Result<MutantStatistics> {
        let classes: Vec<_> = self.harness.run_baksmali(&self.input.path, &[])?.0.into_values().collect();
        let mut descriptors: Vec<_> =
            (0..self.dex.read_u32(TYPE_IDS)).map(|index| self.dex.read_descriptor(index)).collect();
        descriptors.retain(|descriptor| descriptor.starts_with('L'));
        let (mut files, mut changes) = (Vec::new(), Vec::new());
        while files.len() < DECLARATION_MUTANT_COUNT * self.harness.mutation.scale {
            let file = directory.join(format!("{}.dex", files.len()));
            let change = match files.len() % 2 {
                0 => self.mutate_in_place(kind, &file)?,
                _ => self.mutate_smali(kind, &classes, &descriptors, &file)?,
            };
            if let Some(change) = change {
                files.push(file);
                changes.push(change);
            }
        }
        let (baseline, mut statistics) = (&self.baseline, MutantStatistics::default());
        for (results, change) in run_verifiers(self.harness, &files)?.iter().zip(changes) {
            // If the new supertype is absent, the right result depends on the device.
            if find_new_error(&results.unresolved, &baseline.unresolved).is_none() {
                let dexsmith_error = find_new_error(&results.dexsmith, &baseline.dexsmith);
                // ART stops at an absent supertype, so it fails to load such a class before it finds the error.
                let load_error = || {
                    let class = dexsmith_error.as_ref()?.split_inclusive(';').next()?;
                    results.unresolved.get(class).cloned()
                };
                let art_error = find_new_error(&results.art, &baseline.art).or_else(load_error);
                statistics.record(&format!("{}: {change}", self.input), art_error, dexsmith_error);
            }
        }
        Ok(statistics)
    }

    /// Writes a mutant to `file`, and returns its description. Returns `None` if the chosen change does not apply.
    fn mutate_in_place(&mut self, kind: Kind, file: &Path) -> Result<Option<String>> {
        let mut dex = self.dex.clone();
        let change = match kind {
            Kind::Flags => declarations::mutate_flag_bits(&mut dex, &mut self.random),
            _ => declarations::mutate_supertype_index(&mut dex, &mut self.random),
        };
        if change.is_some() {
            fs::write(file, dex.into_checksummed())?;
        }
        Ok(change)
    }

    /// Like `mutate_in_place`, but changes the smali of one of `classes`, and may use any of `descriptors`.
    fn mutate_smali(
        &mut self,
        kind: Kind,
        classes: &[String],
        descriptors: &[String],
        file: &Path,
    ) -> Result<Option<String>> {
        let class = &classes[self.random.usize(..classes.len())];
        let mutant = match kind {
            Kind::Flags => declarations::mutate_flag_keyword(class, &mut self.random),
            _ => declarations::mutate_supertype_directive(class, descriptors, &mut self.random),
        };
        let Some((text, change)) = mutant else { return Ok(None) };
        let smali = file.with_extension("smali");
        fs::write(&smali, text)?;
        // The assembler rejects some mutants even without verification, such as a cycle of supertypes.
        dexsmith!(
            self.harness,
            "assemble",
            "--no-verify",
            "-j",
            "1",
            smali,
            "--into",
            self.input.path,
            "-o",
            file
        )
        .read_stdout_with_status(&[0, 1, 2])?;
        Ok(file.exists().then_some(change))
    }
}

/// Formats an error of `errors` whose item has none in `baseline`.
fn find_new_error(errors: &Errors, baseline: &Errors) -> Option<String> {
    errors
        .iter()
        .find(|(item, _)| !baseline.contains_key(*item))
        .map(|(item, message)| format!("{item}: {message}"))
}
