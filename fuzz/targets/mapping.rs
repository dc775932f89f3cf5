//! Fuzzes R8 and ProGuard mappings.
#![no_main]

use dexsmith::{Direction, EditOptions, Mapping};
use dexsmith_fuzz::*;

const SEED: &str = include_str!("../../xtask/fixtures/program.mapping.txt");

libfuzzer_sys::fuzz_target!(init: seeds::init_target("mapping", || vec![SEED]), |data: &[u8]| {
    let Some(mapping) = discard_error(Mapping::parse("mapping.txt", data)) else { return };
    let mut app = seeds::PROGRAM.clone();
    for direction in [Direction::Obfuscate, Direction::Restore] {
        if discard_error(app.rename(&mapping, direction, &EditOptions::default())).is_some() {
            assert_loadable(&app);
        }
    }
});
