//! Inputs that aapt2 would not produce. Each must decode, and keep all that an edit does not touch.

use snapbox::str;

use super::{LOGIN, STRINGS, build_and_diff, decode_entries, replace_text};
use crate::resources::{build_entries, replace_in_entry, write_entries};
use crate::support::{Sandbox, assert_snapshot, filter_lines};

const TABLE: &str = "resources.arsc";
const LAYOUT: &str = "res/layout/login.xml";
const IMAGE: &str = "res/drawable/frame.9.png";

/// Returns the bytes of a typed value.
fn encode_value(kind: u8, data: u32) -> Vec<u8> {
    [[8, 0, 0, kind], data.to_le_bytes()].concat()
}

fn encode_utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Asserts that an edit of the layout and one of the strings change only those two lines.
#[track_caller]
fn assert_only_edits_change(sandbox: &Sandbox) {
    assert_eq!(build_and_diff(sandbox), "");
    replace_text(sandbox, LOGIN, "Forgot", "Lost");
    replace_text(sandbox, STRINGS, ">42<", ">43<");
    let changed_lines = filter_lines(&build_and_diff(sandbox), "^[-+]");
    assert_eq!(
        (changed_lines.lines().count(), filter_lines(&changed_lines, "Forgot|Lost|>4[23]<").lines().count()),
        (4, 4),
        "{changed_lines}"
    );
}

#[test]
fn values_without_names_or_with_wrong_formats_are_kept() {
    let replacements = [
        // A framework attribute that is newer than the database.
        (0x0101_014f_u32.to_le_bytes().to_vec(), 0x0101_7fff_u32.to_le_bytes().to_vec()),
        // A private framework resource, and a resource that is in a split.
        (encode_value(1, 0x7f0d_0008), encode_value(1, 0x0104_0fff)),
        (encode_value(1, 0x7f0e_0000), encode_value(1, 0x7f0e_0100)),
        // Flags without a name, and a color as a width.
        (encode_value(0x11, 3), encode_value(0x11, 0x70)),
        (encode_value(0x10, u32::MAX), encode_value(0x1c, 0x1234_5678)),
    ];
    for (old, new) in replacements {
        let mut entries = build_entries();
        replace_in_entry(&mut entries, LAYOUT, &old, &new);
        assert_only_edits_change(&decode_entries(&entries));
    }
}

#[test]
fn obfuscated_tables_are_kept() {
    let replacements = [
        // Invalid, duplicate and unsafe names.
        (b"sign_in".to_vec(), b"$Sign-1".to_vec()),
        (b"unordered".to_vec(), b"collapsed".to_vec()),
        (b"\x07\x07network".to_vec(), b"\x07\x07../../x".to_vec()),
        // Characters that XML lacks.
        (b"two words".to_vec(), b"\x01\x00\xef\xbf\xbf\x1b[2J".to_vec()),
        // Renamed types.
        (encode_utf16("plurals"), encode_utf16("../evil")),
        (encode_utf16("array"), encode_utf16("aaaaa")),
        // An invalid locale.
        (b"de\0\0".to_vec(), b"/.\0\0".to_vec()),
    ];
    for (old, new) in replacements {
        let mut entries = build_entries();
        replace_in_entry(&mut entries, TABLE, &old, &new);
        let sandbox = decode_entries(&entries);
        assert!(sandbox.list_files("").iter().all(|path| path == "app.apk" || path.starts_with("tree/")));
        assert_only_edits_change(&sandbox);
        // The source text also compiles on its own.
        std::fs::remove_dir_all(sandbox.path("tree/original")).unwrap();
        sandbox.run_ok(super::BUILD);
    }
}

#[test]
fn shared_and_renamed_files_are_edited_separately() {
    let mut entries = build_entries();
    replace_in_entry(&mut entries, TABLE, b"res/layout/login.xml", b"r/aaaaaaaaaaaa/B.png");
    replace_in_entry(&mut entries, TABLE, b"res/xml/network.xml", b"res/layout/main.xml");
    entries.iter_mut().find(|(name, _)| name == LAYOUT).unwrap().0 = "r/aaaaaaaaaaaa/B.png".into();
    entries.retain(|(name, _)| name != "res/xml/network.xml");
    let sandbox = decode_entries(&entries);
    replace_text(&sandbox, LOGIN, "Forgot", "Lost");
    sandbox.write("tree/res/layout/main.xml", "<merge/>");
    assert_snapshot(
        filter_lines(&build_and_diff(&sandbox), "entry|layout/main"),
        str![[r#"
changed entry  r/aaaaaaaaaaaa/B.png
added   entry  res/layout/main~2.xml
changed entry  resources.arsc
-default: <item type="layout" name="main" format="string">res/layout/main.xml</item>
+default: <item type="layout" name="main" format="string">res/layout/main~2.xml</item>

"#]],
    );
}

#[test]
fn images_that_are_not_valid_9_patches_are_kept() {
    let without_chunk = include_bytes!("../../../../resources/tests/fixture/res/drawable/frame.9.png");
    for content in [&without_chunk[..], b"GIF89a", &without_chunk[..60]] {
        let mut entries = build_entries();
        entries.iter_mut().find(|(name, _)| name == IMAGE).unwrap().1 = content.to_vec();
        let sandbox = decode_entries(&entries);
        assert_only_edits_change(&sandbox);
        assert_eq!(sandbox.read_entry("new.apk", IMAGE).unwrap(), content);
    }
}

#[test]
fn unsafe_entry_names_stay_in_the_archive() {
    let (sandbox, names) = (
        Sandbox::new(),
        ["assets/../../evil", "assets/a", "assets/A", "assets/a/b", "assets/.git/config", "/root"],
    );
    write_entries(
        &sandbox,
        "app.apk",
        &[build_entries(), names.map(|name| (name.to_owned(), name.into())).into()].concat(),
    );
    assert_eq!(sandbox.run_ok_stderr("decode app.apk -o tree").lines().count(), names.len() - 1);
    assert_eq!(sandbox.list_files("tree/assets"), ["a"]);
    assert_only_edits_change(&sandbox);
}

#[test]
fn chunk_of_unaligned_size_is_padded() {
    let mut entries = build_entries();
    let table = &mut entries.iter_mut().find(|(name, _)| name == TABLE).unwrap().1;
    table.extend([0x99, 0x09, 8, 0, 9, 0, 0, 0, 1]);
    let size = (table.len() as u32).to_le_bytes();
    table[4..8].copy_from_slice(&size);
    let sandbox = decode_entries(&entries);
    assert_only_edits_change(&sandbox);
    assert!(
        sandbox.read_entry("new.apk", TABLE).unwrap().ends_with(&[0x99, 0x09, 8, 0, 12, 0, 0, 0, 1, 0, 0, 0])
    );
}
