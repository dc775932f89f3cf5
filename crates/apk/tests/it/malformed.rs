//! Corrupted input causes an error or a valid result, never a panic.

use dexsmith_apk::testing::{TestApk, get_test_key};
use dexsmith_apk::{AppApk, MANIFEST, ManifestEdits, ReferenceScope, check_installation};

use crate::*;

/// Returns `count` copies of `bytes`, each with up to three bytes replaced by boundary values.
fn generate_mutants(bytes: &[u8], count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(|seed| {
        let mut mutant = bytes.to_vec();
        for random in generate_random_numbers(seed).skip(1).take(1 + seed as usize % 3) {
            let byte = &mut mutant[(random >> 3) % bytes.len()];
            *byte = [0, 1, 0x7f, 0x80, 0xff, byte.wrapping_add(1), byte.wrapping_sub(4), !*byte][random % 8];
        }
        mutant
    })
}

#[test]
fn corrupted_archive_is_rewritten_validly_or_rejected() {
    let app = TestApk { min_sdk: 21, ..TestApk::default() }.with("classes.dex", "code");
    let (signed, _) = rewrite_apk(&open_apk(app.build()), &Changes::new(), Signing::Key(get_test_key()));
    let mut rewritten_count = 0;
    for apk in generate_mutants(signed.bytes(), 3000).flat_map(Archive::open) {
        apk.read_signers().into_iter().flatten().for_each(|signer| _ = signer.certificate.subject());
        apk.entries().iter().for_each(|entry| _ = apk.read(entry));
        let mut output = Vec::new();
        if apk.write(&Changes::new(), Signing::Keep, &mut output).is_ok() {
            let new = open_apk(output);
            assert!(new.entries().iter().all(|entry| new.find_data_range(entry).is_ok()));
            rewritten_count += 1;
        }
    }
    assert!(rewritten_count > 1000);
}

#[test]
fn edit_of_corrupted_resources_applies_or_fails() {
    let config = "network-security-config\n domain-config\n  pin-set\n  trust-anchors";
    let configured = open_apk(TestApk { network_config: Some(config), ..TestApk::default() }.build());
    let plain = open_apk(TestApk { activities: vec![".Main"], ..TestApk::default() }.build());
    let edits = ManifestEdits::default()
        .with_debuggable(true)
        .with_cleartext(true)
        .with_trust_user_certs(true)
        .with_add_permissions(vec!["a.B".into()]);
    let targets = [(&plain, MANIFEST), (&plain, "resources.arsc"), (&configured, "resources.arsc")];
    for (apk, name) in targets.into_iter().chain([(&configured, "res/xml/network.xml")]) {
        let mut edited_count = 0;
        for mutant in generate_mutants(&read_entry(apk, name), 1000) {
            let (apk, _) = rewrite_apk(apk, Changes::new().put(name, mutant), Signing::Remove);
            let mut changes = Changes::new();
            _ = (apk.decode_xml(MANIFEST), apk.find_code_references(&changes, ReferenceScope::All));
            _ = apk.rename_classes(&mut changes, ReferenceScope::All, |name| Some(format!("x.{name}")));
            if let Ok(Some(manifest)) = &apk.read_manifest() {
                _ = check_installation(&[AppApk {
                    path: "",
                    archive: &apk,
                    changes: &changes,
                    manifest,
                    has_dex: true,
                }]);
            }
            if apk.edit_manifest(&edits, &mut changes).is_ok() {
                assert!(
                    rewrite_apk(&apk, &changes, Signing::Remove)
                        .0
                        .read_manifest()
                        .unwrap()
                        .unwrap()
                        .debuggable
                );
                edited_count += 1;
            }
        }
        assert!(edited_count > 300, "{name}: {edited_count}");
    }
}
