//! The ZIP writer copies unchanged entries, compresses new ones, and aligns stored ones.

use dexsmith_apk::testing::{TestApk, build_zip, get_test_key};
use dexsmith_apk::{CompressionMethod, MANIFEST};

use crate::*;

fn get_compressed_data<'a>(apk: &'a Apk, name: &str) -> &'a [u8] {
    &apk.bytes()[apk.find_data_range(apk.entry(name).unwrap()).unwrap()]
}

fn create_changes<'a>(names: &[&str]) -> Changes<'a> {
    let mut changes = Changes::new();
    names.iter().for_each(|name| _ = changes.put(name, b"new".as_slice()));
    changes
}

/// Returns `len` bytes of words from a small vocabulary, with a compression ratio close to that of DEX code.
fn generate_compressible_data(len: usize) -> Vec<u8> {
    let vocabulary: Vec<u8> = generate_random_numbers(1).map(|value| value as u8 % 64).take(2000).collect();
    generate_random_numbers(2)
        .flat_map(|value| &vocabulary[value % 1990..][..4 + value % 5])
        .copied()
        .take(len)
        .collect()
}

#[test]
fn patched_apk_is_aligned_and_keeps_other_entries() {
    let kept = [
        "lib/arm64-v8a/libdemo.so",
        "META-INF/services/app.Plugin",
        "META-INF/demo.version",
        "assets/blob.dex",
    ];
    let app = TestApk { min_sdk: 21, ..TestApk::default() }.with("classes.dex", "old");
    let old = open_apk(kept.iter().fold(app, |app, name| app.with(name, name.repeat(9))).build());
    for len in [1, 2, 3, 4, 70_000] {
        let mut changes = Changes::new();
        changes.put("classes.dex", generate_compressible_data(len));
        let (new, _) = rewrite_apk(&old, &changes, Signing::Key(get_test_key()));
        assert_eq!(list_entry_names(&new)[..old.entries().len()], list_entry_names(&old));
        assert_eq!(read_entry(&new, "classes.dex"), generate_compressible_data(len));
        for name in kept.into_iter().chain([MANIFEST, "resources.arsc"]) {
            assert_eq!(get_compressed_data(&new, name), get_compressed_data(&old, name));
        }
        for (name, alignment) in [(kept[0], 16_384), ("resources.arsc", 4)] {
            let entry = new.entry(name).unwrap();
            assert_eq!(
                (entry.method(), new.find_data_range(entry).unwrap().start % alignment),
                (CompressionMethod::Stored, 0)
            );
        }
    }
}

#[test]
fn chunks_form_one_valid_deflate_stream() {
    let random: Vec<u8> = generate_random_numbers(3).map(|value| value as u8).take(100_000).collect();
    // Every deflate block type, and enough dynamic blocks to end at each bit offset within a byte.
    let mixed = [
        generate_compressible_data(1 << 20),
        random,
        vec![0; 100_000],
        b"ab".repeat(50_000),
        generate_compressible_data(77),
    ]
    .concat();
    for len in [0, 1, 32_767, 32_768, 32_769, 131_072, 131_073, mixed.len()] {
        assert!(
            read_entry(&open_apk(build_zip(&[("data", &mixed[..len])])), "data") == mixed[..len],
            "{len} bytes"
        );
    }
}

#[test]
fn chunked_compression_ratio_is_close_to_single_stream() {
    let text = generate_compressible_data(1 << 20);
    let mut compressor = libdeflater::Compressor::new(libdeflater::CompressionLvl::new(1).unwrap());
    let single_stream_size = compressor.deflate_compress(&text, &mut vec![0; text.len()]).unwrap();
    let chunked_size = get_compressed_data(&open_apk(build_zip(&[("data", &text)])), "data").len();
    assert!(chunked_size < single_stream_size * 5 / 4, "{chunked_size} bytes against {single_stream_size}");
}

#[test]
fn chunks_with_fixed_huffman_codes_stay_compressed() {
    let cycles: Vec<u8> =
        (200..256).flat_map(|period| (0..32_768).map(move |value| (value % period) as u8)).collect();
    let archive = open_apk(build_zip(&[("data", &cycles)]));
    assert!(read_entry(&archive, "data") == cycles);
    assert!(get_compressed_data(&archive, "data").len() < cycles.len() / 20);
}

#[test]
fn output_is_independent_of_thread_count() {
    let apk = open_apk(TestApk { min_sdk: 19, ..TestApk::default() }.build());
    let mut changes = Changes::new();
    changes.put("classes.dex", generate_compressible_data(600_000));
    let [one, many] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| rewrite_apk(&apk, &changes, Signing::Key(get_test_key())).0)
    });
    assert!(one.bytes() == many.bytes());
}

#[test]
fn stores_new_entries_uncompressed_where_android_requires() {
    let added = ["classes.dex", "lib/x86/libnew.so", "assets/a.txt", "assets/b.OGG"];
    let list_stored_flags = |app: TestApk| {
        let (new, _) = rewrite_apk(&open_apk(app.build()), &create_changes(&added), Signing::Remove);
        added.map(|name| new.entry(name).unwrap().method() == CompressionMethod::Stored)
    };
    let create_apk_with_flag = |name, value| TestApk { flags: vec![(name, value)], ..TestApk::default() };
    assert_eq!(list_stored_flags(TestApk::default()), [false, false, false, true]);
    assert_eq!(
        list_stored_flags(create_apk_with_flag("extractNativeLibs", false)),
        [false, true, false, true]
    );
    assert_eq!(list_stored_flags(create_apk_with_flag("useEmbeddedDex", true)), [true, false, false, true]);
    assert_eq!(
        list_stored_flags(TestApk { split: Some("config.x86"), ..TestApk::default() }),
        [false, true, false, true]
    );
    // A replaced entry keeps its method.
    assert_eq!(
        list_stored_flags(TestApk::default().with(added[1], "").with(added[3], "")),
        [false, true, false, false]
    );
}

#[test]
fn removes_baseline_profiles_only_when_dex_changes() {
    let profiles = ["assets/dexopt/baseline.prof", "assets/art-profile/baseline.prof"];
    let old = open_apk(TestApk::default().with(profiles[0], "").with(profiles[1], "").build());
    let (new, report) = rewrite_apk(&old, &create_changes(&["classes.dex"]), Signing::Remove);
    assert_eq!(report.stale_profiles, profiles);
    assert_eq!(list_entry_names(&new), [MANIFEST, "resources.arsc", "classes.dex"]);
    let (new, _) = rewrite_apk(&old, &create_changes(&["assets/classes.dex"]), Signing::Remove);
    assert_eq!(list_entry_names(&new)[2..4], profiles);
}

#[test]
fn new_archive_lists_dex_files_in_load_order() {
    let mut bytes = Vec::new();
    create_changes(&["classes10.dex", "classes.dex", "classes9.dex"]).write_zip(&mut bytes).unwrap();
    assert_eq!(list_entry_names(&open_apk(bytes)), ["classes.dex", "classes9.dex", "classes10.dex"]);
}

#[test]
fn rejects_invalid_names_empty_archive_and_write_error() {
    for name in ["", "/a", "a/../b", "a\\b", "a/", "a\nb"] {
        assert_error_contains(create_changes(&[name]).write_zip(Vec::new()), "normalized relative path");
    }
    let archive = open_apk(build_zip(&[("only", "")]));
    assert_error_contains(archive.write(Changes::new().remove("only"), Signing::Remove, Vec::new()), "empty");
    let full_disk = archive.write(&Changes::new(), Signing::Remove, &mut [0; 10][..]);
    assert!(matches!(full_disk, Err(error) if matches!(error.kind(), dexsmith_base::ErrorKind::Io(_))));
}

#[test]
fn encrypted_entry_keeps_data_descriptor_flag() {
    let mut bytes = build_zip(&[("secret.txt", "cipher")]);
    let (local, central) = find_headers(&bytes, "secret.txt");
    bytes[local + 6] |= 9;
    bytes[central + 8] |= 9;
    let (new, _) = rewrite_apk(&open_apk(bytes.clone()), &Changes::new(), Signing::Remove);
    let after_data = new.find_data_range(&new.entries()[0]).unwrap().end;
    assert_eq!(new.bytes()[6] & 9, 9);
    assert_eq!(new.bytes()[after_data..][..16], [b"PK\x07\x08", &bytes[14..26]].concat());
}

#[test]
fn signing_decompresses_entries_that_android_requires_stored() {
    let library = "lib/x86/liba.so";
    let strict =
        open_apk(TestApk { flags: vec![("extractNativeLibs", false)], ..TestApk::default() }.build());
    let (mut entries, mut zipped) = (Changes::new(), Vec::new());
    entries
        .put(MANIFEST, read_entry(&strict, MANIFEST))
        .put(library, vec![0; 4000])
        .write_zip(&mut zipped)
        .unwrap();
    let zipped = open_apk(zipped);
    assert_eq!(zipped.entry(library).unwrap().method(), CompressionMethod::Deflated);
    let (new, report) = rewrite_apk(&zipped, &Changes::new(), Signing::Key(get_test_key()));
    assert_eq!(
        (new.entry(library).unwrap().method(), read_entry(&new, library)),
        (CompressionMethod::Stored, vec![0; 4000])
    );
    assert!(report.warnings[0].message().contains("now stored"));
}
