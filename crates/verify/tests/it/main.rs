//! Tests of the crate's public API. `tests/cases.rs` runs the file-based tests.

mod file;
mod method;
mod support;
