//! Header validation: files that Android does not load from an app are rejected.

use dexsmith_dex::{DexFile, Linker, Version};

fn build_empty_dex() -> Vec<u8> {
    Linker::new(&[], &[]).link().unwrap()
}

fn build_dex_with_bytes(offset: usize, replacement: &[u8]) -> Vec<u8> {
    let mut bytes = build_empty_dex();
    bytes[offset..][..replacement.len()].copy_from_slice(replacement);
    bytes
}

#[test]
fn identifies_unsupported_formats_in_error() {
    let cases: [(usize, &[u8], &str); 9] = [
        (0, b"dex\n935", "unknown DEX version 935"),
        (0, b"dex\n036", "unknown DEX version 036"),
        (40, b"\x12\x34\x56\x78", "reverse byte order"),
        (40, b"\0\0\0\0", "not a valid endian tag"),
        (0, b"cdex001", "compact DEX"),
        (0, b"dey\n036", "Dalvik odex"),
        (0, b"\x7fELF", "ART's odex or oat"),
        (0, b"vdex027", "a vdex file"),
        (0, b"PK\x03\x04", "not a DEX file"),
    ];
    for (offset, replacement, expected) in cases {
        let error = DexFile::parse(&build_dex_with_bytes(offset, replacement)).unwrap_err();
        assert!(error.message().contains(expected) && error.offset().is_some(), "{error}");
    }
}

/// The version therefore needs a check of its own.
#[test]
fn checksums_do_not_cover_magic() {
    let bytes = build_dex_with_bytes(0, b"dex\n040");
    let dex = DexFile::parse(&bytes).unwrap();
    assert_eq!((dex.version(), dex.computed_checksums()), (Version::V040, dex.stored_checksums()));
}

#[test]
fn rejects_truncated_file() {
    let bytes = build_empty_dex();
    assert!((0..bytes.len()).all(|length| DexFile::parse(&bytes[..length]).is_err()));
}
