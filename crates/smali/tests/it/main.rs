//! Tests of the assembler and the printer. `tests/cases.rs` runs the file-based tests.

mod assemble;
mod errors;
mod hostile;
mod partial_results;
mod print;
mod support;
