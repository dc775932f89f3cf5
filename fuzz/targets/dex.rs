//! Fuzzes every operation that reads a DEX file.
#![no_main]

use std::io::sink;
use std::sync::LazyLock;

use dexsmith::dex::Packing;
use dexsmith::diff::DiffOptions;
use dexsmith::find::{Filter, MatchDetail, Query};
use dexsmith::verify::DumpFormat;
use dexsmith::{App, EditOptions, ListKind, Patch, SmaliOptions};
use dexsmith_fuzz::*;

const ACTIONS: [&str; 4] = [
    ".at entry\nconst-string t0, @method\n.end at\n.at exit\nconst-wide t0, 0x1\n.end at",
    ".at before *->*\nconst/4 t0, 0x0\n.end at\n.at after *->*\nnop\n.end at",
    ".where regex \".\"\n.replace string \"a\" \"b\"",
    ".access public -final",
];

static PATCHES: LazyLock<[Patch; 4]> = LazyLock::new(|| {
    ACTIONS.map(|action| {
        Patch::parse("", &format!(".patch method *->*\n.expect optional\n{action}\n.end patch")).unwrap()
    })
});

/// Returns the project's DEX files, and variants of the first with trailing data and without a map.
fn create_seeds() -> Vec<Vec<u8>> {
    let mut files = seeds::assemble_dex_files();
    let map_offset = dexsmith::DexFile::parse(&files[0]).unwrap().header().map_off.get() as usize;
    files.extend([[&files[0][..], b"payload"].concat(), files[0][..map_offset].to_vec()]);
    files
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("dex", create_seeds), |data: &[u8]| {
    // Update the checksums, which would otherwise reject almost every mutation.
    let mut bytes = data.to_vec();
    dexsmith::dex::update_checksums(&mut bytes);
    assert_payload_survives(&bytes);
    if let Some(app) = discard_error(App::from_bytes("in.dex", bytes)) {
        exercise_readers(&app);
        exercise_search(&app);
        exercise_edits(&app);
        assert_round_trip(&app);
    }
});

/// Asserts that, if `bytes` have a valid structure, `strip` keeps each range that is outside their sections.
fn assert_payload_survives(bytes: &[u8]) {
    if let Some(packings) = discard_error(Packing::inspect(bytes))
        && let Some(mut app) = discard_error(App::from_bytes("in.dex", bytes.to_vec()))
        && find_first_error(&app, true).is_none()
        && discard_error(app.strip(&skip_verification())).is_some()
    {
        let output = app.to_bytes().unwrap();
        for range in packings.iter().flat_map(|packing| packing.unmapped.ranges()) {
            assert!(output.windows(range.len()).any(|window| *window == bytes[range.clone()]), "{range:#x?}");
        }
    }
}

fn exercise_readers(app: &App) {
    discard_error(app.info());
    discard_error(app.dump(DumpFormat::Text, &mut sink(), |_, _| Ok(())));
    let registers = "DEST,FULLMERGE".parse().unwrap();
    print_smali(app, &SmaliOptions::default().with_registers(registers));
    for kind in [ListKind::Classes, ListKind::Methods, ListKind::Fields, ListKind::Strings, ListKind::Types] {
        discard_error(app.list(kind, false, |entry| {
            assert_no_control_chars(entry.as_str());
            Ok(())
        }));
    }
}

fn exercise_search(app: &App) {
    for filter in [Filter::Uses(select_all()), Filter::Extends(select_all()), Filter::String("a".into())] {
        discard_error(app.find(&Query::from_iter([filter]), MatchDetail::Hits, |_, _| Ok(())));
    }
    let first =
        discard_error(app.callers(&"*->*".parse().unwrap())).and_then(|all| all.first()?.parse().ok());
    if let Some(graph) = first.and_then(|method| discard_error(app.graph(&method))) {
        assert_no_control_chars(graph.to_dot());
    }
}

fn exercise_edits(app: &App) {
    let options = EditOptions::default();
    let mut repaired = app.clone();
    if discard_error(repaired.repair()).is_some_and(|repair| repair.is_valid()) {
        assert_loadable(&repaired);
    }
    if let Some((merged, ..)) = discard_error(App::merge(&[app], &options)) {
        assert_loadable(&merged);
    }
    discard_error(app.clone().strip(&skip_verification()));
    for patch in PATCHES.iter() {
        let mut patched = app.clone();
        if discard_error(patched.apply(patch, &options)).is_some() {
            assert_loadable(&patched);
            discard_error(app.diff(&patched, &DiffOptions::default().with_patch(true)));
        }
    }
}
