//! The ZIP reader accepts and rejects the same archives as Android.

use dexsmith_apk::testing::{TestApk, build_zip, get_test_key};
use dexsmith_apk::{CompressionMethod, Entry, MANIFEST};

use crate::*;

fn build_two_entry_zip() -> Vec<u8> {
    build_zip(&[("first", "one"), ("other", "two")])
}

fn read_first_entry(bytes: Vec<u8>) -> dexsmith_apk::Result<Vec<u8>> {
    let archive = open_apk(bytes);
    archive.read(&archive.entries()[0]).map(Into::into)
}

#[test]
fn rejects_archives_that_android_rejects() {
    let valid = build_two_entry_zip();
    let open_with_bytes = |offset, new: &[u8]| {
        let mut bytes = valid.clone();
        overwrite_bytes(&mut bytes, offset, new);
        Archive::open(bytes)
    };
    let (name, end) = (find_headers(&valid, "other").1 + 46, valid.len() - 22);
    assert_error_contains(open_with_bytes(name, b"first"), "two entries are named \"first\"");
    assert_error_contains(open_with_bytes(name, b"\0"), "NUL");
    assert_error_contains(open_with_bytes(name, b"\xff"), "UTF-8");
    assert_error_contains(open_with_bytes(0, b"dex\n"), "does not start with an entry");
    assert_error_contains(open_with_bytes(end + 10, &[0, 0]), "no entries");
    assert_error_contains(open_with_bytes(end + 10, &[9, 0]), "malformed");
    assert_error_contains(open_with_bytes(end + 16, &[0xf0; 4]), "past the end record");
    assert_error_contains(Archive::open([&valid[..], b"junk"].concat()), "does not match the file size");
    assert_error_contains(Archive::open(&valid[..valid.len() - 1]), "truncated");
}

#[test]
fn local_header_must_match_unless_data_descriptor_is_used() {
    for (offset, expected) in
        [(30, "different name"), (14, "different size or CRC"), (22, "different size or CRC")]
    {
        let mut bytes = build_two_entry_zip();
        bytes[offset] ^= 1;
        assert_error_contains(read_first_entry(bytes), expected);
    }
    let mut bytes = build_two_entry_zip();
    bytes[6] |= 8;
    overwrite_bytes(&mut bytes, 14, &[0; 12]);
    assert_eq!(read_first_entry(bytes).unwrap(), b"one");
}

#[test]
fn tolerates_wrong_crc_and_local_compression_method() {
    let mut bytes = build_two_entry_zip();
    let (local, central) = find_headers(&bytes, "first");
    bytes[local + 8] = 99;
    bytes[local + 14] ^= 1;
    bytes[central + 16] ^= 1;
    assert_eq!(read_first_entry(bytes).unwrap(), b"one");
}

#[test]
fn checks_sizes_before_allocating() {
    for (size, expected) in
        [(0xf000_0000u32, "the limit is 1 GiB"), (1 << 29, "does not inflate"), (2, "does not inflate")]
    {
        let mut bytes = build_two_entry_zip();
        let (local, central) = find_headers(&bytes, "first");
        overwrite_bytes(&mut bytes, local + 22, &size.to_le_bytes());
        overwrite_bytes(&mut bytes, central + 24, &size.to_le_bytes());
        assert_error_contains(read_first_entry(bytes), expected);
    }
}

/// Builds an archive with one entry. Its offset and the entry count, `count`, appear only in ZIP64 records.
fn build_zip64(count: u64) -> Vec<u8> {
    let mut bytes = build_zip(&[("first", "one")]);
    let central = find_headers(&bytes, "first").1;
    let mut end = bytes.split_off(bytes.len() - 22);
    overwrite_bytes(&mut end, 8, &[0xff; 12]);
    bytes[central + 30] = 12;
    overwrite_bytes(&mut bytes, central + 42, &[0xff; 4]);
    bytes.extend([1, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let (start, stop) = (central as u64, bytes.len() as u64);
    bytes.extend(b"PK\x06\x06");
    bytes.extend([44, 0].map(u64::to_le_bytes).concat());
    bytes.extend([0; 4]);
    bytes.extend([count, count, stop - start, start].map(u64::to_le_bytes).concat());
    [&bytes[..], b"PK\x06\x07\0\0\0\0", &stop.to_le_bytes(), &[1, 0, 0, 0], &end].concat()
}

#[test]
fn reads_and_rewrites_zip64() {
    let (plain, _) = rewrite_apk(&open_apk(build_zip64(1)), &Changes::new(), Signing::Keep);
    assert_eq!(plain.bytes(), build_zip(&[("first", "one")]));
    assert_error_contains(Archive::open(build_zip64(1 << 40)), "the limit is 1048576");
}

#[test]
fn loads_dex_files_until_first_missing_number() {
    let all =
        ["classes4.dex", "classes2.dex", "classes.dex", "classes1.dex", "classes03.dex", "assets/blob.dex"];
    let archive = open_apk(build_zip(&all.map(|name| (name, ""))));
    let dex = archive.dex_entries();
    let join_names =
        |entries: Vec<&Entry>| entries.iter().map(|entry| entry.name()).collect::<Vec<_>>().join(" ");
    assert_eq!(join_names(dex.loaded), "classes.dex classes2.dex");
    assert_eq!(join_names(dex.ignored), "classes4.dex classes1.dex classes03.dex");
}

#[test]
fn false_encryption_flag_only_warns() {
    let clean = TestApk::default().with("classes.dex", "1").with("classes2.dex", "2").build();
    let mut bytes = clean.clone();
    for name in list_entry_names(&open_apk(clean.clone())) {
        let (local, central) = find_headers(&clean, name);
        bytes[local + 6] |= 1;
        bytes[central + 8] |= 1;
    }
    let apk = open_apk(bytes);
    assert_eq!(apk.warnings().len(), 1);
    assert!(apk.warnings()[0].message().contains("and 3 more: marked as encrypted"));
    assert_eq!(read_entry(&apk, "classes2.dex"), b"2");
    assert_eq!(rewrite_apk(&apk, &Changes::new(), Signing::Keep).0.bytes(), clean);
}

#[test]
fn unknown_compression_method_means_stored_except_for_dex() {
    let mut bytes = TestApk::default().with("classes.dex", "code").build();
    let table = read_entry(&open_apk(bytes.clone()), "resources.arsc");
    for name in ["resources.arsc", "classes.dex"] {
        let (local, central) = find_headers(&bytes, name);
        bytes[central + 10] = 77;
        bytes[central + 20] = 1;
        bytes[local + 18] = 1;
    }
    let apk = open_apk(bytes);
    assert_error_contains(apk.read(apk.entry("classes.dex").unwrap()), "compression method 77");
    let (new, _) = rewrite_apk(&apk, &Changes::new(), Signing::Key(get_test_key()));
    assert_eq!(new.entry("resources.arsc").unwrap().method(), CompressionMethod::Stored);
    assert_eq!(read_entry(&new, "resources.arsc"), table);
}

#[test]
fn omits_unreadable_entry_with_warning() {
    let mut bytes = TestApk::default().with("junk", "x").build();
    let local = find_headers(&bytes, "junk").0;
    bytes[local] = 0;
    let (new, report) = rewrite_apk(&open_apk(bytes), &Changes::new(), Signing::Remove);
    assert_eq!(list_entry_names(&new), [MANIFEST, "resources.arsc"]);
    assert_eq!(
        Vec::from_iter(report.warnings.iter().map(ToString::to_string)),
        ["omitted entry \"junk\": its local header is missing"]
    );
}
