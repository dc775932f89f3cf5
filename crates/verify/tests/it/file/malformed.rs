//! Properties that are true for any corruption of a file.

use dexsmith_dex::DexFile;
use dexsmith_verify::{check_structure, recover_header, repair};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::dump::assert_text_covers;
use super::sample::{build_container, build_sample, list_violated_rules, with_checksums};

fn for_each_corrupted_file(check: impl Fn(Vec<u8>)) {
    let files = [build_sample(), build_container()];
    let edit = (any::<Index>(), any::<bool>(), prop_oneof![Just(0), Just(0xff), any::<u8>()]);
    let corruption =
        (0..files.len(), prop::collection::vec(edit, 1..4), prop::option::weighted(0.1, any::<Index>()));
    let config =
        Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let run_case = |(file, edits, truncation): (usize, Vec<(Index, bool, u8)>, Option<Index>)| {
        let mut bytes = files[file].clone();
        for (location, in_header, byte) in edits {
            let offset = location.index(if in_header { 0x78 } else { bytes.len() });
            bytes[offset] = byte;
        }
        bytes.truncate(truncation.map_or(bytes.len(), |truncation| truncation.index(bytes.len())));
        check(bytes);
        Ok(())
    };
    TestRunner::new(config).run(&corruption, run_case).unwrap();
}

#[test]
fn dump_covers_every_byte() {
    for_each_corrupted_file(|bytes| {
        if recover_header(&bytes).is_ok() {
            assert_text_covers(&bytes);
        }
    });
}

#[test]
fn file_that_passes_structure_check_is_readable() {
    for_each_corrupted_file(|bytes| {
        let bytes = with_checksums(bytes);
        if list_violated_rules(&bytes).is_empty() {
            for dex in DexFile::parse_all(&bytes).unwrap() {
                assert!(dex.classes().all(|class| class.is_ok()));
            }
        }
    });
}

#[test]
fn repair_reports_every_change_and_is_idempotent() {
    for_each_corrupted_file(|bytes| {
        let Ok(repaired) = repair(&bytes) else { return };
        assert_eq!(repaired.changes.is_empty(), repaired.bytes == bytes);
        assert!(repaired.changes.is_empty() || !check_structure(&bytes).is_empty());
        if repaired.is_valid() {
            assert_eq!(repair(&repaired.bytes).unwrap().changes, []);
        }
    });
}
