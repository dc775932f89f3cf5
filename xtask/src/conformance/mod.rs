//! `cargo xtask conformance`: the checks that require a reference tool or a real app.

/// Builds a `Command` for the binary under test with the given arguments.
macro_rules! dexsmith {
    ($harness:expr $(, $argument:expr)* $(,)?) => {
        $harness.command()$(.arg(&$argument))*
    };
}

mod checks;
mod harness;
mod jvm;
mod programs;
mod stubs;
mod tree;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::builder::PossibleValuesParser;
use rayon::iter::{ParallelBridge, ParallelIterator};

use self::checks::CHECKS;
use self::harness::Harness;

/// The previous release of the largest app. Except in `diff`, its cases nearly repeat that app's.
const OLDER_RELEASE: &str = "uia2-10.6.4";

/// Check dexsmith's results against the reference tools, on real apps
#[derive(clap::Args)]
pub struct Args {
    /// Additional .dex, .apk or .jar files to test, or directories of them
    paths: Vec<PathBuf>,
    /// Run only these checks
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(CHECKS.iter().map(|check| check.0)))]
    only: Vec<String>,
    /// Omit the slow cases that repeat another case on a larger input, and count them
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    mutation: MutationOptions,
}

/// Selects the mutants of the `agreement` and `signatures` checks.
#[derive(clap::Args)]
struct MutationOptions {
    /// Seed of the mutants that ART and apksig judge
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Multiply the number of those mutants
    #[arg(long, value_name = "N", default_value_t = 1)]
    scale: usize,
    /// Also mutate the first DEX file of this app
    #[arg(long = "mutate", value_name = "PATH")]
    apps: Vec<PathBuf>,
}

/// One test case of a check. `body` receives an empty working directory.
struct Case<'a> {
    name: String,
    /// True if `--quick` omits the case.
    is_slow: bool,
    body: Box<CaseBody<'a>>,
}

type CaseBody<'a> = dyn FnOnce(&Path) -> Result<()> + Send + 'a;

/// Returns the cases of a check. An error counts as one failed case.
type Check = for<'a> fn(&'a Harness) -> Result<Vec<Case<'a>>>;

impl<'a> Case<'a> {
    fn new(name: impl Display, body: impl FnOnce(&Path) -> Result<()> + Send + 'a) -> Self {
        Self { name: name.to_string(), is_slow: false, body: Box::new(body) }
    }

    fn mark_slow_if(self, is_slow: bool) -> Self {
        Self { is_slow, ..self }
    }

    /// Runs the case, and returns true if it passes. A failure is printed immediately.
    fn run(self, harness: &Harness, check: &str) -> bool {
        let result = harness.create_temp_dir().and_then(|directory| (self.body)(directory.path()));
        if let Err(error) = &result {
            let reason = format!("{error:#}");
            println!("FAILED {check}: {}\n    {}", self.name, reason.trim_end().replace('\n', "\n    "));
        }
        result.is_ok()
    }
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let harness = Harness::new(&self.paths, self.mutation)?;
        for dex in harness.dex_files.iter().filter(|dex| dex.version >= 40) {
            println!(
                "note: baksmali cannot read version {:03}, so {} gets only the checks without it",
                dex.version, dex.name
            );
        }
        let (mut results, mut omitted_count) = (Vec::new(), 0);
        for &(name, check) in CHECKS {
            if !self.only.is_empty() && !self.only.iter().any(|selected| selected == name) {
                continue;
            }
            let start = Instant::now();
            let cases = check(&harness)
                .and_then(|cases| if cases.is_empty() { bail!("the check has no cases") } else { Ok(cases) });
            let mut cases = cases.unwrap_or_else(|error| vec![Case::new("setup", |_| Err(error))]);
            let is_slow =
                |case: &Case<'_>| case.is_slow || (name != "diff" && case.name.starts_with(OLDER_RELEASE));
            omitted_count += cases.extract_if(.., |case| self.quick && is_slow(case)).count();
            let passes: Vec<_> =
                cases.into_iter().par_bridge().map(|case| case.run(&harness, name)).collect();
            let passed = passes.iter().filter(|&&passed| passed).count();
            println!(
                "{name:<12} {passed:>3} of {:>3} {:>6.1} s",
                passes.len(),
                start.elapsed().as_secs_f64()
            );
            results.extend(passes);
        }
        let failed = results.iter().filter(|&&passed| !passed).count();
        println!("{} passed, {failed} failed, {omitted_count} omitted by --quick", results.len() - failed);
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
