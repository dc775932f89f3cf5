//! The `dexsmith` command.

use std::process::ExitCode;

/// mimalloc requests transparent huge pages. With 4 KiB pages, page faults take a quarter of a short run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    dexsmith_cli::run(std::env::args_os()).into()
}
