//! The crate's integration tests.

mod cfg;
mod dataflow;
mod def_use;
mod platform;
mod properties;
mod support;
