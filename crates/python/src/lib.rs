//! The native module of the Python package. It converts arguments and results; the logic is in [`dexsmith`].
//!
//! The doc comments of exported classes and methods become their docstrings.

mod app;
mod arguments;
mod browse;
mod convert;
mod error;
mod graph;
mod instruction;
mod pools;
mod records;
mod state;
mod workers;

use std::ffi::OsString;
use std::io::Write;

use pyo3::prelude::*;

/// mimalloc requests transparent huge pages, which avoids most page faults. Python objects still use the
/// interpreter's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line `args`, whose first element is the program name, and returns the exit status.
#[pyfunction]
fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| {
        let status = dexsmith_cli::run(args);
        // Rust flushes standard output at exit only in a Rust executable.
        _ = std::io::stdout().flush();
        status
    })
}

// `workers` relies on the GIL so that `fork` never happens while its lock is held.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        app::{App, assemble, build, merge, merge_splits, open},
        browse::{Class, Field, Method},
        graph::Graph,
        instruction::Instruction,
        pools::{DexFile, Entry, Interner, build_dex},
        run_command,
        workers::set_threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
