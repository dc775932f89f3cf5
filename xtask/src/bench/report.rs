//! Formats the results as Markdown, and writes them to the documentation.

use std::fs;
use std::thread::available_parallelism;

use anyhow::{Context, Result};

use super::measure::Measurement;
use super::rows::{Row, Target};
use crate::workspace;

/// The measurements of one row.
pub struct RowResult {
    pub row: &'static Row,
    pub dexsmith_run: Measurement,
    pub baseline: Measurement,
    pub floor: Option<Measurement>,
}

pub const HEADER: &str = "\
| Job | dexsmith | Memory | Against | Its time | Its memory | Result | Target | Floor |
|---|--:|--:|---|--:|--:|---|---|--:|";

impl RowResult {
    /// The baseline's time divided by dexsmith's time.
    pub fn speedup(&self) -> f64 {
        self.baseline.seconds / self.dexsmith_run.seconds
    }

    /// Formats this row of the table.
    pub fn format_row(&self) -> String {
        let Self { row, dexsmith_run, baseline, floor } = self;
        let (speedup, cost) = (self.speedup(), self.speedup().recip());
        let (result, speed_target, meets_target) = match row.target {
            Target::Speedup(minimum) => (
                format!("**{}×** as fast", format_number(speedup)),
                format!("≥ {minimum}×"),
                speedup >= minimum,
            ),
            Target::Cost(maximum) => {
                (format!("{cost:.2}× its time"), format!("≤ {maximum}×"), cost <= maximum)
            }
        };
        let format_miss_marker = |is_met| if is_met { "" } else { " (missed)" };
        let memory_target = row.memory_limit_mib.map(|maximum| {
            format!(", ≤ {maximum} MiB{}", format_miss_marker(dexsmith_run.mebibytes <= maximum.into()))
        });
        format_table_row([
            row.title.to_owned(),
            format_duration(dexsmith_run.seconds),
            format_memory(*dexsmith_run),
            row.baseline.name.to_owned(),
            format_duration(baseline.seconds),
            format_memory(*baseline),
            result,
            speed_target + format_miss_marker(meets_target) + &memory_target.unwrap_or_default(),
            floor.map(|floor| format_duration(floor.seconds)).unwrap_or_default(),
        ])
    }
}

/// Formats `cells` as a Markdown table row.
pub fn format_table_row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "))
}

/// Formats `value` with one decimal below 10, and otherwise with none.
pub fn format_number(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 9.95))
}

pub fn format_duration(seconds: f64) -> String {
    if seconds < 0.9995 {
        format!("{} ms", format_number(seconds * 1000.0))
    } else {
        format!("{seconds:.1} s")
    }
}

pub fn format_memory(measurement: Measurement) -> String {
    format!("{:.0} MiB", measurement.mebibytes)
}

/// Describes the CPU, such as "2 cores of Intel(R) Xeon(R) Processor".
pub fn describe_hardware() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    Ok(format!(
        "{} cores of {}",
        available_parallelism()?,
        model.map_or(std::env::consts::ARCH, |(_, name)| name)
    ))
}

/// Replaces the text between `<!-- NAME -->` and `<!-- /NAME -->` in `docs/performance.md` with `table`.
pub fn publish(name: &str, table: &[String]) -> Result<()> {
    let path = workspace::resolve_path("docs/performance.md");
    let page = fs::read_to_string(&path)?;
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let parts = page.split_once(&open).and_then(|(before, rest)| Some((before, rest.split_once(&close)?.1)));
    let (before, after) = parts.with_context(|| format!("{} lacks {open} or {close}", path.display()))?;
    let (table, hardware) = (table.join("\n"), describe_hardware()?);
    Ok(fs::write(&path, format!("{before}{open}\n\n{table}\n\nMeasured on {hardware}.\n\n{close}{after}"))?)
}
