//! Development tasks that need external tools: the conformance run, the benchmark, and what they download.
//!
//! The checks run the built `dexsmith` executable as a subprocess, and share no code with it.

#[macro_use]
mod process;

mod art;
mod bench;
mod conformance;
mod corpus;
mod debian;
mod mapping;
mod platform;
mod resource_tools;
mod workspace;
mod zip;

use std::process::ExitCode;

use clap::Parser;

/// Compares dexsmith with the reference tools
///
/// DEXSMITH is the binary to test [default: a release build]. DEXSMITH_CORPUS is the cache directory for the
/// downloaded apps [default: target/corpus]. DEXSMITH_ART is the build directory of ART
/// [default: target/art].
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Art(art::Args),
    /// Download the apps of the corpus
    Corpus,
    Conformance(conformance::Args),
    Bench(bench::Args),
    Platform(platform::Args),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Art(args) => args.run(),
        Task::Corpus => corpus::Corpus::fetch().map(|_| ExitCode::SUCCESS),
        Task::Conformance(args) => args.run(),
        Task::Platform(args) => args.run().map(|()| ExitCode::SUCCESS),
        Task::Bench(args) => args.run().map(|()| ExitCode::SUCCESS),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}
