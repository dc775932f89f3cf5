//! The `dexsmith` command: argument parsing and presentation. The logic is in the [`dexsmith`] library.

mod apktool;
mod classpath;
mod commands;
mod console;
mod editing;
mod hints;
mod json;
mod limits;
mod logging;
mod progress;
mod secrets;
#[cfg(unix)]
mod signals;
mod signature_check;
mod signing;
mod style;
mod tool;
mod usage;

use std::ffi::OsString;
use std::io::ErrorKind::BrokenPipe;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::{ArgAction, Parser};
use dexsmith::ErrorKind;

use apktool::Apktool;
use commands::Command;
use console::Console;
use limits::MAX_JOBS;
use tool::Tool;
use usage::{convert_usage_error, has_json_flag, sanitize_usage_error};

/// Reads, searches, checks, patches and rebuilds Android's DEX bytecode and the APKs around it
#[derive(Debug, Parser)]
#[command(name = "dexsmith", version, after_help = AFTER_HELP)]
#[command(disable_help_flag = true, disable_version_flag = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Number of threads [default: one per core]
    #[arg(short, long, global = true, value_name = "N", display_order = 100)]
    jobs: Option<NonZeroUsize>,
    /// Print results, warnings and errors as JSON; lists are JSON Lines
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    /// Print the duration of each phase on standard error
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
    /// Print help
    #[arg(short, long, short_alias = '?', global = true, action = ArgAction::Help, display_order = 101)]
    help: Option<bool>,
    /// Print the version
    #[arg(short = 'V', long, action = ArgAction::Version, display_order = 101)]
    version: Option<bool>,
}

const AFTER_HELP: &str = "\
An INPUT is a DEX, an APK, JAR or ZIP, a set of split APKs, or one entry, as in app.apk/classes2.dex.
Exit status: 0 success; 1 negative result (verification errors, differences, or no match); 2 failure.";

/// The exit status of a command that ran to completion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ExitStatus {
    Success = 0,
    /// `verify` found an error, `diff` found a difference, or `find` found no match.
    Negative = 1,
}

const FAILURE_STATUS: u8 = 2;

/// Runs the command line `args`, whose first element is the program name, and returns the exit status.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let args = Vec::from_iter(args);
    let tool = args.first().map_or(Tool::Dexsmith, |program| Tool::from_program_name(program));
    let fail_early = |args: &[OsString], error| Console::new(has_json_flag(args), tool, false).fail(&error);
    if args
        .first()
        .and_then(|program| Path::new(program).file_stem())
        .is_some_and(|name| name.eq_ignore_ascii_case("apktool"))
    {
        return match Apktool::parse_args(&args).map(Apktool::translate) {
            Ok(Ok(translated)) => translated.map_or(0, run),
            Ok(Err(error)) => fail_early(&args, error),
            Err(usage) => {
                _ = sanitize_usage_error(&usage, &args).print();
                if usage.use_stderr() { FAILURE_STATUS } else { 0 }
            }
        };
    }
    let args = match tool.expand_args(args.clone()) {
        Ok(expanded) => expanded,
        Err(error) => return fail_early(&args, error),
    };
    if let Err(error) = secrets::reject_misplaced_secrets(&args) {
        return fail_early(&args, error);
    }
    let cli = match Cli::try_parse_from(&args) {
        Ok(cli) => cli,
        Err(usage) => {
            let usage = sanitize_usage_error(&usage, &args);
            if usage.use_stderr() && has_json_flag(&args) {
                return fail_early(&args, convert_usage_error(&usage));
            }
            _ = usage.print();
            return if usage.use_stderr() { FAILURE_STATUS } else { 0 };
        }
    };
    // The main thread joins the pool, so that parallel work starts without waiting for a worker to wake up.
    let jobs = cli.jobs.map_or(0, |jobs| jobs.get().min(MAX_JOBS));
    _ = rayon::ThreadPoolBuilder::new().num_threads(jobs).use_current_thread().build_global();

    #[cfg(unix)]
    signals::install_handlers(cli.json);

    // smali's `--verbose` prints nothing on success, and scripts treat its standard error as a failure.
    let verbose = cli.verbose && !tool.is_compatibility_mode();
    if verbose {
        logging::install_subscriber();
    }
    let console = Console::new(cli.json, tool, !verbose);
    let status = tracing::debug_span!("run").in_scope(|| cli.command.run(&console));
    console.progress.stop();
    match status {
        Ok(status) => status as u8,
        Err(error) if error.kind() == ErrorKind::Io(BrokenPipe) => 0,
        Err(error) => console.fail(&error),
    }
}
