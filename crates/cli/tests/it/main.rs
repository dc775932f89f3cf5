//! End-to-end tests of the command. `SNAPSHOTS=overwrite cargo test` updates the snapshots.

mod apps;
mod assemble;
mod bundles;
mod compatibility;
mod completions;
mod diff;
mod disassemble;
mod find;
mod fixtures;
mod graph;
mod hierarchy;
mod hostile;
mod insert;
mod json;
mod list_show;
mod malformed;
mod outputs;
mod patch;
mod patch_order;
mod rename;
mod rewrite;
mod support;
mod system_errors;
mod validation;
mod verbose;
mod wrong_formats;
