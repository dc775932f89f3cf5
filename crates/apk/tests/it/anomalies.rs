//! Archives with false header fields, names that are not UTF-8, or more than 65,535 entries.

use std::sync::LazyLock;

use dexsmith_apk::testing::{TestApk, build_zip, get_test_key};
use dexsmith_apk::{CompressionMethod, MANIFEST};

use crate::*;

const METHOD: usize = 8;
const COMPRESSED_SIZE: usize = 18;
const SIZE: usize = 22;

/// Overwrites the field at `local_offset` of the local header of `name`, and the same field of its central header.
fn overwrite_field(bytes: &mut [u8], name: &str, local_offset: usize, value: &[u8]) {
    let (local, central) = find_headers(bytes, name);
    overwrite_bytes(bytes, local + local_offset, value);
    overwrite_bytes(bytes, central + local_offset + 2, value);
}

/// Asserts that `malformed` opens with one warning that contains `expected`, and is written as `original`.
#[track_caller]
fn assert_repairs(malformed: Vec<u8>, original: &[u8], expected: &str) {
    let archive = open_apk(malformed);
    let [warning] = archive.warnings() else { panic!("expected one warning: {:?}", archive.warnings()) };
    assert!(warning.message().contains(expected), "{warning}");
    assert!(rewrite_apk(&archive, &Changes::new(), Signing::Remove).0.bytes() == original);
}

#[track_caller]
fn sign_and_verify(apk: &Apk, changes: &Changes) -> (Apk, WriteReport) {
    let (signed, report) = rewrite_apk(apk, changes, Signing::Key(get_test_key()));
    assert_eq!(signed.verify_signatures(21..=u32::MAX, None).unwrap().findings, []);
    (signed, report)
}

#[test]
fn stored_entry_has_its_uncompressed_size_unless_that_is_impossible() {
    let apk = TestApk::default().with("lib/x86/liba.so", "content").build();
    for original in [apk, build_zip(&[("lib/x86/liba.so", "content")])] {
        for (field, size, expected) in [
            (COMPRESSED_SIZE, 0, "uses the uncompressed size"),
            (COMPRESSED_SIZE, 1u32 << 30, "uses the uncompressed size"),
            (SIZE, 1 << 30, "uses the compressed size"),
        ] {
            let mut bytes = original.clone();
            overwrite_field(&mut bytes, "lib/x86/liba.so", field, &size.to_le_bytes());
            assert_repairs(bytes, &original, expected);
        }
    }
}

#[test]
fn data_determines_the_meaning_of_unknown_method() {
    let content = "text ".repeat(100);
    let original = TestApk::default().with("classes.dex", &*content).with("META-INF/a.so", &*content).build();
    for (name, expected) in [
        (MANIFEST, "as deflated"),
        ("classes.dex", "as deflated"),
        ("resources.arsc", "as stored"),
        ("META-INF/a.so", "as stored"),
    ] {
        let mut bytes = original.clone();
        overwrite_field(&mut bytes, name, METHOD, &7001u16.to_le_bytes());
        assert_repairs(bytes, &original, expected);
    }
}

#[test]
fn real_unknown_method_outside_apk_is_copied() {
    let mut bytes = build_zip(&[("a.so", "not deflate data")]);
    overwrite_field(&mut bytes, "a.so", METHOD, &[12, 0]);
    overwrite_field(&mut bytes, "a.so", SIZE, &[99, 0, 0, 0]);
    let archive = open_apk(bytes);
    assert_eq!((archive.entries()[0].method(), archive.warnings()), (CompressionMethod::Other(12), &[][..]));
    let (copy, _) = rewrite_apk(&archive, &Changes::new(), Signing::Remove);
    let entry = &copy.entries()[0];
    assert_eq!((entry.method(), entry.size()), (CompressionMethod::Other(12), 99));
    assert_eq!(&copy.bytes()[copy.find_data_range(entry).unwrap()], b"not deflate data");
}

#[test]
fn names_that_only_android_accepts_keep_their_bytes() {
    let build_apk = |raw_name: &[u8]| {
        let placeholder = "?".repeat(raw_name.len());
        let mut bytes = TestApk { min_sdk: 21, ..TestApk::default() }
            .with("😀", "valid")
            .with(&placeholder, "old")
            .build();
        let (local, central) = find_headers(&bytes, &placeholder);
        overwrite_bytes(&mut bytes, local + 30, raw_name);
        overwrite_bytes(&mut bytes, central + 46, raw_name);
        bytes
    };
    for (raw_name, name) in [
        (&b"\xed\xa0\xbd\xed\xb8\x80"[..], "%ED%A0%BD%ED%B8%80"),
        (b"a\xed\xb8\x80\xc3\xa9", "a%ED%B8%80é"),
        (b"a/\xc0\x80b", "a/%C0%80b"),
        (b"\xfc\x80\x80\x80\x80\x80", "%FC%80%80%80%80%80"),
    ] {
        let apk = open_apk(build_apk(raw_name));
        for (changes, content) in [(&Changes::new(), b"old"), (Changes::new().put(name, &b"new"[..]), b"new")]
        {
            let (signed, _) = sign_and_verify(&apk, changes);
            assert_eq!(signed.entry(name).unwrap().name_bytes(), raw_name);
            assert_eq!(
                (read_entry(&signed, name), read_entry(&signed, "😀")),
                (content.into(), b"valid".into())
            );
        }
    }
    for raw_name in [b"abc\xed\xa0", b"\x80abcd", b"\xe9t\xe9ab", b"\xfe\x80\x80\x80\x80"] {
        assert_error_contains(Archive::open(build_apk(raw_name)), "not UTF-8");
    }
}

const ENTRY_COUNT: usize = 65_540;

/// An APK with `ENTRY_COUNT` entries, in zip64. The manifest is the last one.
static LARGE_APK: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let manifest = read_entry(&open_apk(TestApk { min_sdk: 21, ..TestApk::default() }.build()), MANIFEST);
    // `build_zip` stores these, which is much faster than deflating them.
    let names = Vec::from_iter((2..ENTRY_COUNT).map(|index| format!("assets/{index}.apk")));
    let assets = names.iter().map(|name| (name.as_str(), &[][..]));
    build_zip(&Vec::from_iter(
        [("assets/", &[][..])].into_iter().chain(assets).chain([(MANIFEST, &manifest[..])]),
    ))
});

#[test]
fn reads_all_entries_however_their_count_overflows() {
    let (directory, zip64_end) =
        (find_bytes(&LARGE_APK, b"PK\x01\x02"), find_bytes(&LARGE_APK, b"PK\x06\x06"));
    let (end_record, extent) =
        (LARGE_APK.len() - 22, [zip64_end - directory, directory].map(|value| value as u32));
    for (prefix_size, count, extent, visible_count) in [
        (end_record, u16::MAX, [u32::MAX; 2], ENTRY_COUNT),
        (end_record, u16::MAX, extent, 65_535),
        (zip64_end, u16::MAX, extent, 65_535),
        (zip64_end, ENTRY_COUNT as u16, extent, 4),
    ] {
        let (counts, extent) = (count.to_le_bytes().repeat(2), extent.map(u32::to_le_bytes).concat());
        let apk =
            open_apk([&LARGE_APK[..prefix_size], b"PK\x05\x06\0\0\0\0", &counts, &extent, &[0, 0]].concat());
        assert_eq!((apk.entries().len(), apk.visible_entries().len()), (ENTRY_COUNT, visible_count));
        assert_eq!(apk.warnings().len(), usize::from(visible_count < ENTRY_COUNT));
    }
}

#[test]
fn only_unsigned_output_uses_zip64() {
    for (signing, is_zip64) in [(Signing::Remove, true), (Signing::Keep, false)] {
        let (output, _) = rewrite_apk(&open_apk(LARGE_APK.clone()), &Changes::new(), signing);
        assert_eq!(output.entries().len(), ENTRY_COUNT);
        assert_eq!(output.visible_entries().last().unwrap().name(), MANIFEST);
        assert_eq!(output.bytes()[output.bytes().len() - 42..].starts_with(b"PK\x06\x07"), is_zip64);
    }
}

#[test]
fn signed_apk_keeps_excess_entries_after_those_that_android_needs() {
    let (signed, report) = sign_and_verify(&open_apk(LARGE_APK.clone()), Changes::new().put("new", vec![1]));
    assert_eq!((signed.entries().len(), signed.visible_entries().len()), (ENTRY_COUNT + 4, 65_535));
    let names = list_entry_names(&signed);
    assert_eq!(names[65_530..65_533], [MANIFEST, "new", "META-INF/CERT.SF"]);
    assert_eq!(names[65_535..65_537], ["assets/", "assets/65532.apk"]);
    assert!(report.warnings[0].message().contains("cannot open the last 9"));
}

#[test]
fn signing_never_hides_entry_of_apk_within_the_limit() {
    let mut changes = Changes::new();
    (2..7).for_each(|index| _ = changes.remove(&format!("assets/{index}.apk")));
    let (full, _) = rewrite_apk(&open_apk(LARGE_APK.clone()), &changes, Signing::Remove);
    assert_eq!(full.visible_entries().len(), 65_535);
    assert_error_contains(
        full.write(&Changes::new(), Signing::Key(get_test_key()), Vec::new()),
        "65538 entries",
    );
}
