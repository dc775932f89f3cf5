//! Repair restores the original bytes, and reports the errors that remain.

use std::borrow::Cow;

use dexsmith_dex::{DexFile, Version};
use dexsmith_verify::{Change, recover_header, repair};

use super::sample::{
    FieldOffsets, assemble_dex, build_container, build_sample, find_second_member, list_violated_rules,
    overwrite_bytes, with_checksums,
};

fn list_changed_fields(changes: &[Change]) -> Vec<&str> {
    changes.iter().map(|change| &*change.field).collect()
}

fn pad_to_page(bytes: &[u8]) -> Vec<u8> {
    let mut padded = bytes.to_vec();
    padded.resize(bytes.len().next_multiple_of(4096), 0);
    padded
}

#[track_caller]
fn assert_restores(malformed: &[u8], valid: &[u8]) -> Vec<Change> {
    let repaired = repair(malformed).unwrap();
    assert!(repaired.bytes == valid, "{:#?}", repaired.changes);
    assert_eq!(repaired.remaining, []);
    repaired.changes
}

#[test]
fn valid_file_is_unchanged() {
    for valid in [build_sample(), build_container()] {
        assert_eq!(assert_restores(&valid, &valid), []);
        let recovered = recover_header(&valid).unwrap();
        assert!(
            recovered.fixes.is_empty() && matches!(recovered.bytes, Cow::Borrowed(bytes) if bytes == valid)
        );
    }
}

#[test]
fn detects_and_repairs_memory_dump_headers() {
    let valid = build_sample();
    let cases: [(_, _, &[&str]); 3] = [
        (overwrite_bytes(&valid, 8, &[0; 24]), "checksum", &["checksum", "signature"]),
        (overwrite_bytes(&valid, 0, &[0; 8]), "magic", &["magic"]),
        (pad_to_page(&valid), "trailing-bytes", &["length"]),
    ];
    for (malformed, rule, changed) in cases {
        assert_eq!(list_violated_rules(&malformed), [rule]);
        assert_eq!(list_changed_fields(&assert_restores(&malformed, &valid)), changed);
        let recovered = recover_header(&malformed).unwrap();
        assert_eq!(list_changed_fields(&recovered.fixes), changed[..1]);
        assert_eq!(DexFile::parse(&recovered.bytes).unwrap().class_defs().len(), 2);
    }
}

#[test]
fn restores_any_single_header_field() {
    let valid = build_sample();
    for offset in (0..0x70).step_by(4) {
        for filler in [0, 0x41, 0xff] {
            assert_restores(&overwrite_bytes(&valid, offset, &[filler; 4]), &valid);
        }
    }
}

#[test]
fn restores_whole_header_from_map() {
    let valid = build_sample();
    for filler in [0, 0xa5] {
        assert_restores(&pad_to_page(&overwrite_bytes(&valid, 0, &[filler; 0x70])), &valid);
    }
    let valid = build_container();
    let first_wiped = overwrite_bytes(&valid, 0, &[0; 0x78]);
    assert_restores(
        &pad_to_page(&overwrite_bytes(&first_wiped, find_second_member(&valid), &[0; 0x78])),
        &valid,
    );
}

#[test]
fn infers_lowest_version_that_supports_content() {
    let format_class = |flags: &str, name: &str, code: &str| {
        format!(
            ".class {flags} LA;\n.super LB;\n.method public {name}()V\n.registers 1\n{code}\nreturn-void\n.end method"
        )
    };
    for (smali, version) in [
        (format_class("public", "run", "nop"), Version::V035),
        (format_class("interface abstract", "run", "nop"), Version::V037),
        (format_class("public", "run", "invoke-polymorphic {p0}, LC;->call()V, ()V"), Version::V038),
        (format_class("public", "run", "const-method-type v0, ()V"), Version::V039),
        (format_class("public", "`run it`", "nop"), Version::V040),
        (format_class("public", "run", "nop"), Version::V041),
    ] {
        let valid = assemble_dex(&smali, version);
        assert_restores(&overwrite_bytes(&valid, 0, &[0; 8]), &valid);
    }
    let only_old = assemble_dex(
        &(format_class("interface abstract", "run", "nop") + "\n.field static loose:I"),
        Version::V035,
    );
    assert_eq!(repair(&overwrite_bytes(&only_old, 0, &[0; 8])).unwrap().bytes, only_old);
}

#[test]
fn header_recovery_preserves_unknown_version() {
    let future = overwrite_bytes(&build_sample(), 4, b"099");
    assert!(DexFile::parse(&recover_header(&future).unwrap().bytes).is_err());
    assert_restores(&future, &build_sample());
}

#[test]
fn corrects_map_entry_from_header() {
    let valid = build_sample();
    let malformed =
        overwrite_bytes(&valid, FieldOffsets::from_dex(&valid).find("map_list*method_id_item") + 4, &[2]);
    assert_eq!(list_changed_fields(&assert_restores(&malformed, &valid)), ["the map's method_ids_size"]);
}

#[test]
fn zeroes_nonzero_padding() {
    let valid = build_sample();
    let malformed =
        with_checksums(overwrite_bytes(&valid, FieldOffsets::from_dex(&valid).find("= padding"), &[0xcc]));
    assert_eq!(list_violated_rules(&malformed), ["padding"]);
    assert_eq!(
        list_changed_fields(&assert_restores(&malformed, &valid)),
        ["checksum", "signature", "padding"]
    );
}

#[test]
fn preserves_referenced_trailing_data() {
    let valid = build_sample();
    let offset = FieldOffsets::from_dex(&valid).find("string_id_item \"work\"");
    let grown =
        [overwrite_bytes(&valid, offset, &(valid.len() as u32).to_le_bytes()), b"\x04work\0".to_vec()]
            .concat();
    let repaired = repair(&grown).unwrap();
    assert_eq!(repaired.bytes.len(), grown.len());
    assert!(!repaired.is_valid());
}

#[test]
fn reports_unrepairable_errors() {
    let valid = build_sample();
    let repaired = repair(&overwrite_bytes(
        &valid,
        FieldOffsets::from_dex(&valid).find("code_item*work*ins_size"),
        &[7],
    ))
    .unwrap();
    assert_eq!(list_changed_fields(&repaired.changes), ["checksum", "signature"]);
    assert_eq!((repaired.is_valid(), repaired.remaining[0].code.name()), (false, "frame-size"));

    let truncated = repair(&valid[..valid.len() / 2]).unwrap();
    assert!(truncated.changes.is_empty() && !truncated.is_valid());
    for not_dex in [&b""[..], b"dex\n035\0", &[0; 4096], &overwrite_bytes(&valid, 0, b"cdex")] {
        assert!(repair(not_dex).is_err());
    }
}

#[test]
fn rebuilds_a_missing_map() {
    for valid in [build_sample(), build_container()] {
        let last = *DexFile::parse_all(&valid).unwrap().last().unwrap();
        let map_offset = last.header().map_off.get() as usize;
        let wiped = overwrite_bytes(&valid, map_offset, &vec![0; valid.len() - map_offset]);
        let truncated = [0, 2, 4, 30].map(|length| valid[..map_offset + length].to_vec());
        for malformed in truncated.into_iter().chain([wiped, valid[..valid.len() - 1].to_vec()]) {
            assert_eq!(list_changed_fields(&assert_restores(&malformed, &valid)), ["map_list"]);
            let recovered = recover_header(&malformed).unwrap();
            assert!(recovered.had_no_map && recovered.bytes == valid);
        }
    }
}

#[test]
fn rebuilt_map_does_not_overwrite_a_payload() {
    let valid = build_sample();
    let map_offset = DexFile::parse(&valid).unwrap().header().map_off.get() as usize;
    let payload = [0x5a; 1000];
    let repaired = repair(&[&valid[..map_offset], &payload].concat()).unwrap();
    assert!(repaired.is_valid() && repaired.bytes[map_offset..] == [&valid[map_offset..], &payload].concat());
}
