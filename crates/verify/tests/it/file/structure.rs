//! Each rule of the structure check, violated by one edit of a valid sample.

use dexsmith_dex::{DexFile, Linker, Version, raw::Section};
use dexsmith_verify::{
    MAX_CONTAINER_MEMBERS, MAX_STRUCTURE_FINDINGS, Severity, check_structure,
    check_structure_without_checksums,
};

use super::sample::{
    FieldOffsets, assemble_dex, build_container, build_sample, find_second_member, list_violated_rules,
    overwrite_bytes, with_checksums,
};

/// An edit of one field.
#[derive(Debug, Clone, Copy)]
enum Edit {
    Set(&'static [u8]),
    /// Sets the byte at the given offset from the start of the field.
    SetByte(usize, u8),
    /// Copies the given number of bytes from another field.
    CopyFrom(&'static str, usize),
}

use Edit::{CopyFrom, Set, SetByte};

const WORK: &str = "Lapp/Gate;->work(I)I";
const GATE: &str = "Lapp/Gate;";
const FACE: &str = "Lapp/Face;";

/// A field pattern, its edit, the violated rule, and the class or member of the finding (`*` for any).
#[rustfmt::skip]
const VIOLATIONS: &[(&str, Edit, &str, &str)] = &[
    ("magic", Set(b"dey "), "magic", ""),
    ("magic", Set(b"cdex"), "magic", ""),
    ("magic", SetByte(6, b'6'), "version", ""),
    ("file_size", SetByte(2, 1), "file-size", ""),
    ("header_size", Set(&[0x78]), "header-size", ""),
    ("endian_tag", Set(&[0]), "endian-tag", ""),
    ("link_off", Set(&[4]), "header-range", ""),
    ("link_size", SetByte(3, 1), "header-range", ""),
    ("type_ids_size", SetByte(2, 1), "pool-size", ""),
    ("map_off", Set(&[0; 4]), "map-missing", ""),
    ("field_ids_size", Set(&[1]), "map-header", ""),
    ("data_size", Set(&[0xff, 0]), "data-range", ""),
    ("map_list*code_item", Set(&[0x77]), "map-type", ""),
    ("map_list*code_item", Set(&[0x03]), "map-type", ""),
    ("map_list*code_item", SetByte(10, 1), "map-range", ""),
    ("map_list*code_item", SetByte(10, 1), "map-order", ""),
    ("map_list*type_list", SetByte(8, 1), "alignment", ""),
    ("map_list*string_data_item", SetByte(4, 0xf0), "section-overlap", ""),
    ("map_list*method_handle_item", SetByte(4, 0), "empty-section", ""),
    ("map_list*debug_info_item", SetByte(4, 0), "padding", ""),
    ("string_id_item \"open\"", CopyFrom("string_id_item \"run\"", 4), "string-order", ""),
    ("string_id_item \"open\"", Set(&[4, 0]), "item-offset", ""),
    ("data = \"open\"", Set(b"a"), "string-order", ""),
    ("data = \"open\"", SetByte(1, 0xf0), "string-encoding", ""),
    ("data = \"caf", SetByte(3, 0xc1), "string-encoding", ""),
    ("utf16_size = 4", Set(&[3]), "string-length", ""),
    ("data = \"Lapp/Second;\"", SetByte(5, b'/'), "descriptor", ""),
    ("data = \"Lapp/Second;\"", SetByte(7, b'.'), "descriptor", ""),
    ("data = \"work\"", SetByte(1, b'.'), "member-name", "Lapp/Gate;->w.rk(I)I"),
    ("type_id_item Lapp/Gate;", CopyFrom("type_id_item Lapp/Face;", 4), "type-order", ""),
    ("type_id_item V", SetByte(2, 1), "index-range", ""),
    ("proto_id_item (I)I*shorty_idx", CopyFrom("proto_id_item ()V*shorty_idx", 4), "shorty", ""),
    ("proto_id_item ()V", CopyFrom("proto_id_item (I)I", 12), "proto-order", ""),
    ("field_id_item*right*type_idx", CopyFrom("proto_id_item ()V*return_type_idx", 2), "type-kind", "Lapp/Gate;->right:V"),
    ("field_id_item*right*name_idx", Set(&[0]), "field-order", "*"),
    ("method_id_item*work*class_idx", Set(&[0]), "type-kind", "I->work(I)I"),
    ("method_id_item*work*name_idx", Set(&[1]), "method-order", "*"),
    ("method_id_item*<clinit>*proto_idx", Set(&[0]), "initializer-signature", "Lapp/Gate;-><clinit>(I)I"),
    ("method_id_item*Gate;-><init>*proto_idx", Set(&[0]), "initializer-signature", "Lapp/Gate;-><init>(I)I"),
    ("method_handle_type", Set(&[9]), "handle-kind", ""),
    ("field_or_method_id", Set(&[99]), "index-range", ""),
    ("call_site_off", CopyFrom("class_def_item Lapp/Gate;*static_values_off", 4), "call-site", "call_site_0"),
    ("class_def_item Lapp/Gate;", CopyFrom("class_def_item Lapp/Face;", 4), "duplicate-class", FACE),
    ("class_def_item Lapp/Gate;*access_flags", SetByte(2, 1), "unknown-flags", GATE),
    ("class_def_item Lapp/Gate;*superclass_idx", Set(&[0]), "type-kind", GATE),
    ("class_def_item Lapp/Gate;*superclass_idx", CopyFrom("class_def_item Lapp/Gate;", 4), "self-inheritance", GATE),
    ("class_def_item Lapp/Face;*superclass_idx", CopyFrom("class_def_item Lapp/Gate;", 4), "class-order", FACE),
    ("class_def_item Lapp/Face;*class_data_off", CopyFrom("class_def_item Lapp/Gate;*class_data_off", 4), "foreign-member", FACE),
    ("class_def_item Lapp/Face;*annotations_off", CopyFrom("class_def_item Lapp/Gate;*annotations_off", 4), "foreign-member", FACE),
    ("class_def_item Lapp/Face;*static_values_off", CopyFrom("class_def_item Lapp/Gate;*static_values_off", 4), "static-values", FACE),
    ("type_list*Serializable", CopyFrom("type_list*: Lapp/Face;", 2), "duplicate-interface", GATE),
    ("encoded_array_item*int = 3", Set(&[0x02]), "static-values", "Lapp/Gate;->count:I"),
    ("encoded_array_item*int = 3", Set(&[0x05]), "unreadable-item", GATE),
    ("class_data_item*left", CopyFrom("class_data_item*count", 1), "duplicate-member", "Lapp/Gate;->count:I"),
    ("class_data_item*left", SetByte(1, 0x08), "member-list", "Lapp/Gate;->left:J"),
    ("class_data_item*left", SetByte(1, 0x03), "visibility", "Lapp/Gate;->left:J"),
    ("class_data_item*left", SetByte(1, 0x50), "field-flags", "Lapp/Gate;->left:J"),
    ("class_data_item*LIMIT", SetByte(1, 0x09), "interface-member", "Lapp/Face;->LIMIT:I"),
    ("class_data_item*run", SetByte(1, 0x84), "interface-member", "Lapp/Face;->run()V"),
    ("class_data_item*close", SetByte(1, 0x91), "abstract-flags", "Lapp/Gate;->close()V"),
    ("class_data_item*close", SetByte(2, 0x00), "method-body", "Lapp/Gate;->close()V"),
    ("class_data_item*public constructor", Set(&[0x91]), "constructor-flags", "Lapp/Gate;-><init>()V"),
    ("class_data_item*public constructor", SetByte(1, 0x82), "method-body", "Lapp/Gate;-><init>()V"),
    ("class_data_item*static constructor", Set(&[0x80]), "constructor-flags", "Lapp/Gate;-><clinit>()V"),
    ("class_data_item*work", SetByte(1, 0x02), "member-list", WORK),
    ("class_data_item*work", SetByte(2, 0x81), "item-offset", WORK),
    ("code_item*work*ins_size", Set(&[7]), "frame-size", WORK),
    ("code_item*work*outs_size", Set(&[7]), "frame-size", WORK),
    ("code_item*work*insns_size", SetByte(3, 1), "unreadable-item", WORK),
    ("code_item*start_addr", Set(&[99]), "try-range", WORK),
    ("code_item*start_addr = 0x2", Set(&[1]), "try-order", WORK),
    ("code_item*handler_off =", Set(&[2]), "handler-offset", WORK),
    ("code_item*catch_all_addr", Set(&[99]), "handler-address", WORK),
    ("code_item*type_idx", Set(&[99]), "index-range", WORK),
    ("debug_info_item*parameter_name", Set(&[127]), "index-range", WORK),
    ("debug_info_item*name_idx", Set(&[127]), "index-range", WORK),
    ("debug_info_item*type_idx", Set(&[20]), "index-range", WORK),
    ("DBG_START_LOCAL", Set(&[5, 0x80, 0x80, 0x04]), "debug-info", WORK),
    ("annotation_item Lapp/Gate; *visibility", Set(&[3]), "annotation-visibility", GATE),
    ("annotation_item*name_idx*\"size\"", CopyFrom("annotation_item*name_idx*\"names\"", 1), "element-order", GATE),
    ("annotation_item*string =", SetByte(1, 127), "index-range", GATE),
    ("annotation_item Lapp/Gate; *type_idx*Second", Set(&[0]), "annotation-order", GATE),
    ("class_annotations_off", Set(&[2]), "item-offset", GATE),
    ("directory_item*right", CopyFrom("directory_item*left", 4), "directory-order", "Lapp/Gate;->left:J"),
    ("directory_item*method_idx", Set(&[0]), "foreign-member", "Lapp/Face;->run()V"),
    ("hiddenapi_class_data_item*offset*Gate", Set(&[13]), "hidden-api", GATE),
];

#[test]
fn samples_are_valid_and_contain_every_section() {
    assert_eq!(check_structure(&build_sample()), []);
    assert_eq!(check_structure(&build_container()), []);
    assert_eq!(DexFile::parse(&build_sample()).unwrap().map().len(), Section::ALL.len());
}

#[test]
fn reports_each_violation_with_rule_and_location() {
    let valid = build_sample();
    let fields = FieldOffsets::from_dex(&valid);
    let mut failures = Vec::new();
    for &(field, edit, rule, item) in VIOLATIONS {
        let offset = fields.find(field);
        let findings = check_structure(&with_checksums(match edit {
            Set(new) => overwrite_bytes(&valid, offset, new),
            SetByte(relative_offset, byte) => overwrite_bytes(&valid, offset + relative_offset, &[byte]),
            CopyFrom(other, length) => {
                overwrite_bytes(&valid, offset, &valid[fields.find(other)..][..length])
            }
        }));
        let mut errors = findings.iter().filter(|finding| {
            finding.is_error() && finding.code.name() == rule && finding.location.offset.is_some()
        });
        if !errors.any(|error| {
            item == "*" || error.location.item.as_ref().map(ToString::to_string).unwrap_or_default() == item
        }) {
            let actual: Vec<_> = findings.iter().take(4).map(ToString::to_string).collect();
            failures.push(format!("{field}, {edit:?}: no {rule} in {actual:#?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn violations_that_art_tolerates_are_not_errors() {
    let valid = build_sample();
    let fields = FieldOffsets::from_dex(&valid);
    let tolerated: [(&str, &[u8], &[&str]); 6] = [
        ("class_data_item*right", &[0], &["repeated-member"]),
        ("code_item*work*debug_info_off", &[0xff; 4], &[]),
        ("code_item*const-string", &[0x3e], &[]),
        ("code_item*<clinit>*outs_size", &[5], &[]),
        ("class_def_item Lapp/Gate;*source_file_idx", &[0xff], &["source-file"]),
        ("class_def_item Lapp/Gate;*access_flags", &[1, 0], &["abstract-flags"]),
    ];
    for (field, new, warnings) in tolerated {
        let findings = check_structure(&with_checksums(overwrite_bytes(&valid, fields.find(field), new)));
        assert!(findings.iter().all(|finding| finding.severity == Severity::Warning), "{findings:?}");
        assert_eq!(findings.iter().map(|finding| finding.code.name()).collect::<Vec<_>>(), warnings);
    }
}

#[test]
fn interface_member_flags_only_warn_in_version_035() {
    let valid = build_sample();
    let strict = with_checksums(overwrite_bytes(
        &valid,
        FieldOffsets::from_dex(&valid).find("class_data_item*LIMIT") + 1,
        &[0x09],
    ));
    assert_eq!(list_violated_rules(&strict), ["interface-member"]);
    let findings = check_structure(&overwrite_bytes(&strict, 0, &Version::V035.magic()));
    assert_eq!((findings.len(), findings[0].severity), (1, Severity::Warning));
}

#[test]
fn adler32_mismatch_is_error_but_sha1_mismatch_is_warning() {
    let mut bytes = overwrite_bytes(&build_sample(), 12, &[0; 20]);
    assert_eq!(list_violated_rules(&bytes), ["checksum"]);
    assert_eq!(check_structure_without_checksums(&bytes), []);
    let checksum = dexsmith_dex::adler32(&bytes);
    bytes = overwrite_bytes(&bytes, 8, &checksum.to_le_bytes());
    let findings = check_structure(&bytes);
    assert_eq!(
        (findings.len(), findings[0].code.name(), findings[0].severity),
        (1, "signature", Severity::Warning)
    );
}

#[test]
fn reports_independent_errors_even_with_zeroed_header() {
    let valid = build_sample();
    let fields = FieldOffsets::from_dex(&valid);
    let mut bytes = overwrite_bytes(&valid, fields.find("code_item*work*ins_size"), &[7]);
    bytes[fields.find("data = \"open\"") + 1] = 0xff;
    bytes[fields.find("method_handle_type")] = 9;
    assert_eq!(
        list_violated_rules(&with_checksums(bytes.clone())),
        ["handle-kind", "frame-size", "string-encoding"]
    );
    bytes[..0x70].fill(0);
    assert_eq!(list_violated_rules(&bytes), ["magic", "handle-kind", "frame-size", "string-encoding"]);
}

#[test]
fn checks_each_container_member() {
    let valid = build_container();
    let second = find_second_member(&valid);
    let list_rules_after_edit =
        |offset, new: &[u8]| list_violated_rules(&overwrite_bytes(&valid, offset, new));
    assert_eq!(list_rules_after_edit(second + 8, &[0; 4]), ["checksum"]);
    assert_eq!(list_rules_after_edit(second + 0x74, &[0; 4]), ["checksum", "container"]);
    assert!(list_rules_after_edit(0x70, &[0xff; 4]).contains(&"container"));
    assert!(list_rules_after_edit(second + 0x3c, &[0x78, 0]).contains(&"header-range"));
    assert!(list_violated_rules(&valid[..second + 8]).contains(&"truncated"));
}

#[test]
fn truncates_findings_of_corrupted_section() {
    let fields: String =
        (0..3 * MAX_STRUCTURE_FINDINGS).map(|index| format!(".field f{index}:I\n")).collect();
    let mut bytes = assemble_dex(&format!(".class LA;\n.super Ljava/lang/Object;\n{fields}"), Version::V035);
    let table = DexFile::parse(&bytes).unwrap().header().field_ids;
    bytes[table.offset.get() as usize..][..8 * table.size.get() as usize].fill(0xff);
    let rules = list_violated_rules(&with_checksums(bytes));
    assert!(rules.len() < MAX_STRUCTURE_FINDINGS && rules.contains(&"too-many"), "{}", rules.len());
}

#[test]
fn rejects_container_with_too_many_members() {
    let link_members = |members| Linker::link_container(&vec![Linker::new(&[], &[]); members]).unwrap();
    assert_eq!(check_structure(&link_members(MAX_CONTAINER_MEMBERS)), []);
    assert_eq!(list_violated_rules(&link_members(MAX_CONTAINER_MEMBERS + 1)), ["limit"]);
    assert!(dexsmith_dex::DexFile::parse_all(&link_members(MAX_CONTAINER_MEMBERS)).is_ok());
    assert!(dexsmith_dex::DexFile::parse_all(&link_members(MAX_CONTAINER_MEMBERS + 1)).is_err());
}

#[test]
fn rejects_huge_type_list_shared_by_every_class() {
    let interfaces: String = (0..5000).map(|index| format!(".implements LI{index};\n")).collect();
    let others: String = (0..5000).map(|index| format!(".class LC{index};\n.super LB;\n")).collect();
    let mut bytes = assemble_dex(&format!(".class LA;\n.super LB;\n{interfaces}{others}"), Version::V035);
    let dex = DexFile::parse(&bytes).unwrap();
    let (table, list) = (dex.header().class_defs, dex.class_defs()[0].interfaces_off);
    for class in bytes[table.offset.get() as usize..].chunks_mut(32).take(table.size.get() as usize) {
        class[12..16].copy_from_slice(&list.to_bytes());
    }
    assert_eq!(list_violated_rules(&with_checksums(bytes)), ["limit"]);
}

#[test]
fn accepts_values_nested_to_any_depth() {
    let depth = 20_000;
    let nulls = vec!["null"; 2 * depth + 1].join(",");
    let smali = format!(".class LA;\n.super LB;\n.annotation build LC;\nv = {{{nulls}}}\n.end annotation");
    let flat = assemble_dex(&smali, Version::V035);
    // Overwrite the array's four-byte header and its nulls with nested single-element arrays of two bytes
    // each.
    let nested = [[0x1c, 1].repeat(depth + 2), vec![0x1e]].concat();
    let bytes =
        with_checksums(overwrite_bytes(&flat, FieldOffsets::from_dex(&flat).find("array = size"), &nested));
    assert_eq!(check_structure(&bytes), []);
    assert!(super::sample::dump_json(&bytes).iter().any(|line| line["kind"] == "note"));
}
