//! The dump of valid and malformed files.

use dexsmith_verify::{Dump, DumpFormat};

use super::sample::{
    FieldOffsets, build_container, build_sample, dump_json, get_usize, overwrite_bytes, parse_json_lines,
};

fn dump_text(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    Dump::new(bytes).unwrap().write(DumpFormat::Text, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// Asserts that the text dump contains each byte once and in order, and no terminal control characters.
pub fn assert_text_covers(bytes: &[u8]) {
    let (text, mut dumped) = (dump_text(bytes), Vec::new());
    assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'));
    for line in text.lines().skip_while(|line| !line.is_empty()).filter(|line| line.starts_with("00")) {
        assert_eq!(usize::from_str_radix(&line[..8], 16), Ok(dumped.len()));
        let hex = line[8..line.len().min(34)].split_ascii_whitespace();
        dumped.extend(hex.map(|byte| u8::from_str_radix(byte, 16).unwrap()));
    }
    assert!(dumped == bytes);
}

#[test]
fn dump_covers_every_byte_once() {
    for bytes in [
        build_sample(),
        build_container(),
        [build_sample(), vec![7; 200_000]].concat(),
        b"dex\n035\0abc".to_vec(),
    ] {
        assert_text_covers(&bytes);
        let lines = dump_json(&bytes);
        let filter_kind = |kind: &'static str| lines.iter().filter(move |line| line["kind"] == kind);
        let dumped: String = filter_kind("field").map(|field| field["bytes"].as_str().unwrap()).collect();
        assert!(dumped == bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        assert_eq!(
            filter_kind("section").map(|section| get_usize(section, "size")).sum::<usize>(),
            bytes.len()
        );
    }
}

#[test]
fn decodes_fields_and_resolves_indices() {
    let text = dump_text(&build_sample());
    assert!(text.starts_with("offset    section"));
    for expected in [
        "code_item #2 for Lapp/Gate;->work(I)I",
        "0000: const-string v0, \"open\"",
        "0002: invoke-custom {}, call_site_0",
        "target = +6 from the switch, for 5",
        "access_flags = 0x10001: public constructor",
        "address 0x0 is line 10",
        "double = 1.5",
        "data = \"café\"",
        r#"data = "\u001b[2J\"\n\u202e""#,
        "flags = 0x0: for Lapp/Gate;->label:Ljava/lang/String;",
    ] {
        assert!(text.contains(expected), "no {expected} in {text}");
    }
    assert!(!text.contains("gap") && !text.contains("unreferenced"));
}

#[test]
fn malformed_item_does_not_affect_other_items() {
    let valid = build_sample();
    let fields = FieldOffsets::from_dex(&valid);
    let last_method = "0000: const-string v0, \"open\"";

    let wiped = dump_text(&overwrite_bytes(&valid, 0, &[0; 0x70]));
    assert!(wiped.contains("map_off = none") && wiped.contains(last_method));

    let without_map = dump_text(&overwrite_bytes(&valid, fields.find("map_list"), &[0; 64]));
    assert!(without_map.contains("code_item for Lapp/Gate;->work(I)I") && without_map.contains(last_method));

    let overlong =
        dump_text(&overwrite_bytes(&valid, fields.find("code_item*<clinit>*insns_size"), &[0xff; 4]));
    assert!(overlong.contains("! the item is malformed") && overlong.contains(last_method));
    assert_eq!(overlong.matches(" 0000: ").count(), dump_text(&valid).matches(" 0000: ").count());
    assert!(!overlong.contains("inside the above"));

    let inside = (fields.find("data = \"open\"") as u32 + 1).to_le_bytes();
    let overlapping = dump_text(&overwrite_bytes(&valid, fields.find("string_id_item \"run\""), &inside));
    assert!(overlapping.contains("inside the above") && overlapping.contains("(unreferenced)"));
}

#[test]
fn dumps_item_at_offset_with_referrers() {
    let bytes = build_sample();
    let (dump, fields) = (Dump::new(&bytes).unwrap(), FieldOffsets::from_dex(&bytes));
    let dump_at = |offset| {
        let mut text = Vec::new();
        dump.write_at(offset, DumpFormat::JsonLines, &mut text).map(|()| parse_json_lines(&text))
    };
    let list_referrers = |field| {
        let lines =
            dump_at(fields.find(field)).unwrap().into_iter().filter(|line| line["kind"] == "referrer");
        lines.map(|line| format!("{} in {}", line["name"], line["type"]).replace('"', "")).collect::<Vec<_>>()
    };
    let lines = dump_at(fields.find("code_item*work*outs_size") + 1).unwrap();
    assert_eq!(lines[0]["owner"], "Lapp/Gate;->work(I)I");
    assert_eq!(lines.iter().find(|line| line["marked"] == true).unwrap()["name"], "outs_size");
    assert_eq!(list_referrers("code_item*work"), ["code_off in class_data_item"]);
    assert_eq!(
        list_referrers("string_id_item \"open\""),
        ["string in encoded_array_item", "const-string in code_item"]
    );
    assert_eq!(dump_at(bytes.len()).unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
}

#[test]
fn propagates_write_error() {
    assert!(Dump::new(&build_sample()).unwrap().write(DumpFormat::Text, &mut [0; 2000][..]).is_err());
}
