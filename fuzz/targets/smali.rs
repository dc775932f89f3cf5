//! Fuzzes smali and patches.
#![no_main]

use dexsmith::smali::Source;
use dexsmith::{App, EditOptions, Patch};
use dexsmith_fuzz::*;

libfuzzer_sys::fuzz_target!(init: seeds::init_target("smali", seeds::read_smali), |data: &[u8]| {
    let source = Source::decode("in.smali", data);
    let Some(patch) = discard_error(Patch::parse("in.smali", source.text())) else { return };
    if let Some((app, _)) = discard_error(App::from_patch(&patch, &skip_verification())) {
        assert_round_trip(&app);
    }
    let mut app = seeds::PROGRAM.clone();
    if let Some(report) = discard_error(app.apply(&patch, &EditOptions::default())) {
        report.changes.iter().for_each(assert_no_control_chars);
        assert_loadable(&app);
    }
});
