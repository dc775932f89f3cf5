//! Tests of the crate's public API.

mod encodings;
mod header;
mod instructions;
mod lowering;
mod values;

use proptest::test_runner::{Config, RngSeed};

/// Returns a configuration that generates the same `cases` inputs on every run.
fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0xde5), failure_persistence: None, ..Config::default() }
}
