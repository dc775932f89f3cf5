//! Measures the time and peak memory of a job.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::environment::BenchEnvironment;
use crate::process::{CommandExt, format_excerpt};
use crate::workspace;

const MIN_RUNS: usize = 3;
const MAX_RUNS: usize = 21;
/// After this duration, no further run starts once there are `MIN_RUNS`.
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Measurement {
    /// The median wall-clock time.
    pub seconds: f64,
    /// The maximum resident set size of any step.
    pub mebibytes: f64,
}

/// Runs `job` several times, each in an empty directory.
pub fn measure(environment: &BenchEnvironment, job: &str) -> Result<Measurement> {
    let start = Instant::now();
    let (mut times, mut kibibytes) = (Vec::new(), 0.0_f64);
    while times.len() < MIN_RUNS || times.len() < MAX_RUNS && start.elapsed() < TIME_LIMIT {
        let directory = workspace::create_temp_dir()?;
        let mut seconds = 0.0;
        for step in job.split("&&") {
            // GNU time adds a millisecond, so it wraps only the first run, which the median discards.
            let launcher: &[&str] =
                if times.is_empty() { &["time", "--quiet", "-f", "%M", "-o", "peak"] } else { &[] };
            seconds += time_step(environment.create_command(launcher, step)?, step, directory.path())?;
            if times.is_empty() {
                kibibytes =
                    kibibytes.max(parse_last_line(&fs::read_to_string(directory.path().join("peak"))?)?);
            }
        }
        times.push(seconds);
    }
    times.sort_by(f64::total_cmp);
    Ok(Measurement { seconds: times[times.len() / 2], mebibytes: kibibytes / 1024.0 })
}

fn time_step(mut command: Command, step: &str, directory: &Path) -> Result<f64> {
    let step = step.trim();
    command.current_dir(directory);
    // A Python script reports its own time, which excludes interpreter startup.
    if step.starts_with("python ") {
        return parse_last_line(&command.read_stdout()?);
    }
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).capture_output()?;
    let seconds = start.elapsed().as_secs_f64();
    let expected = i32::from(step.starts_with("dexsmith diff "));
    // smali exits with status 0 after an error.
    let has_errors = step.starts_with("smali ") && !output.stderr.is_empty();
    ensure!(
        output.status.code() == Some(expected) && !has_errors,
        "`{step}` failed, {}\n{}",
        output.status,
        format_excerpt(&output.stderr)
    );
    Ok(seconds)
}

fn parse_last_line(text: &str) -> Result<f64> {
    text.lines()
        .last()
        .and_then(|line| line.parse().ok())
        .with_context(|| format!("expected a number on the last line of {text:?}"))
}
