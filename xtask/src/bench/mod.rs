//! `cargo xtask bench`: measures the time and memory of dexsmith and of comparable tools in one run.

mod chart;
mod environment;
mod measure;
mod report;
mod rows;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use self::environment::BenchEnvironment;
use self::measure::measure;
use self::report::RowResult;
use self::rows::{ROWS, SCALING, SCALING_APK};
use crate::corpus::{Corpus, LARGEST_APP};
use crate::process::require_tools;
use crate::workspace;

/// The programs that the jobs run, each with its Debian package.
const PROGRAMS: [(&str, &str); 11] = [
    ("aapt", "aapt"),
    ("apksigner", "apksigner"),
    ("apktool", "apktool"),
    ("baksmali", "libsmali-java"),
    ("smali", "libsmali-java"),
    ("dexdump", "dexdump"),
    ("libdeflate-gzip", "libdeflate-tools"),
    ("openssl", "openssl"),
    ("python3", "python3-venv"),
    ("time", "time"),
    ("unzip", "unzip"),
];

/// Benchmark dexsmith against comparable tools
#[derive(clap::Args)]
pub struct Args {
    /// Measure only these rows
    #[arg(long, value_name = "ROW", value_delimiter = ',', conflicts_with_all = ["write", "scaling"])]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name).collect::<BTreeSet<_>>()))]
    only: Vec<String>,
    /// Instead, measure every command on inputs of four sizes
    #[arg(long)]
    scaling: bool,
    /// Write the results to docs/performance.md and docs/speed.svg
    #[arg(long)]
    write: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        require_tools(&PROGRAMS)?;
        let (dexsmith, corpus) = (workspace::locate_dexsmith()?, Corpus::fetch()?);
        if self.scaling {
            self.run_scaling(&dexsmith, &corpus)
        } else {
            self.run_comparison(&dexsmith, &corpus)
        }
    }

    fn run_comparison(&self, dexsmith: &Path, corpus: &Corpus) -> Result<()> {
        let is_selected = |name| self.only.is_empty() || self.only.iter().any(|selected| selected == name);
        let rows: Vec<_> = ROWS.iter().filter(|row| is_selected(row.name)).collect();
        let is_used = |word| rows.iter().any(|row| row.mentions(word));
        let mut environment = BenchEnvironment::for_rows(dexsmith, corpus)?;
        if is_used("droidsaw-rewrite") {
            environment.add_rust_peer()?;
        }
        if is_used("$apktool") {
            environment.add_apktool_peer(corpus)?;
        }
        if is_used("python ") {
            environment.add_python_peers()?;
        }
        if is_used("$python_bench.py") {
            environment.add_python_package()?;
        }

        // Several rows share a job, and must report the same measurement for it.
        let mut cache = HashMap::new();
        let mut measure_cached = |job| match cache.get(job) {
            Some(&measurement) => Ok(measurement),
            None => measure(&environment, job).inspect(|&measurement| _ = cache.insert(job, measurement)),
        };
        let mut table = Table::new(report::HEADER.to_owned());
        let mut results = Vec::new();
        for row in rows {
            let (dexsmith_run, baseline) =
                (measure_cached(row.command_line)?, measure_cached(row.baseline.command_line)?);
            let result = RowResult {
                row,
                dexsmith_run,
                baseline,
                floor: row.floor.map(&mut measure_cached).transpose()?,
            };
            table.add(result.format_row());
            results.push(result);
        }
        if self.write {
            report::publish("comparison", &table.lines)?;
            let headlines: Vec<_> = results.iter().filter(|result| result.row.is_in_chart).collect();
            fs::write(
                workspace::resolve_path("docs/speed.svg"),
                chart::draw(&headlines, &report::describe_hardware()?),
            )?;
        }
        Ok(())
    }

    fn run_scaling(&self, dexsmith: &Path, corpus: &Corpus) -> Result<()> {
        let directory = workspace::create_temp_dir()?;
        let tenfold = directory.path().join("tenfold.apk");
        BenchEnvironment::write_scaled_apk(dexsmith, corpus.app_path(LARGEST_APP), &tenfold)?;
        let apps =
            [corpus.app_path("tiny"), corpus.app_path("stfservice"), corpus.app_path(LARGEST_APP), &tenfold];
        let environments = apps
            .iter()
            .map(|app| BenchEnvironment::for_scaling(dexsmith, app))
            .collect::<Result<Vec<_>>>()?;

        let mut table = Table::new(
            "| Command | Tiny DEX | Mid-sized app | Large app | Ten times that |\n|---|--:|--:|--:|--:|"
                .to_owned(),
        );
        for (jobs, skipped_environments) in [(SCALING, 0), (SCALING_APK, 1)] {
            for (name, job) in jobs {
                let mut cells = vec![format!("`{name}`")];
                cells.resize(1 + skipped_environments, String::new());
                for environment in &environments[skipped_environments..] {
                    let result = measure(environment, job)?;
                    cells.push(format!(
                        "{}, {}",
                        report::format_duration(result.seconds),
                        report::format_memory(result)
                    ));
                }
                table.add(report::format_table_row(cells));
            }
        }
        if self.write { report::publish("scaling", &table.lines) } else { Ok(()) }
    }
}

/// The lines of a Markdown table. Each is printed when it is added, because a run takes minutes.
struct Table {
    lines: Vec<String>,
}

impl Table {
    fn new(header: String) -> Self {
        println!("{header}");
        Self { lines: vec![header] }
    }

    fn add(&mut self, line: String) {
        println!("{line}");
        self.lines.push(line);
    }
}
