//! Detection of bundles by content, and consistency checks of split APKs.

use std::path::Path;

use dexsmith_apk::testing::{TestApk, build_zip, get_test_key};
use dexsmith_apk::{check_not_encrypted_apkm, check_splits};

use crate::*;

fn create_split(name: &'static str) -> TestApk {
    TestApk { split: Some(name), ..TestApk::default() }
}

fn check_split_set(apps: &[TestApk]) -> dexsmith_apk::Result<usize> {
    let manifests: Vec<_> =
        apps.iter().map(|app| open_apk(app.build()).read_manifest().unwrap().unwrap()).collect();
    check_splits(manifests.iter().map(|manifest| ("x.apk", manifest)))
}

#[test]
fn split_set_requires_one_base_and_matching_splits() {
    let base = TestApk::default;
    assert_eq!(check_split_set(&[create_split("a"), base(), create_split("b")]).unwrap(), 1);
    assert_error_contains(check_split_set(&[create_split("a")]), "base APK is missing");
    assert_error_contains(check_split_set(&[base(), base()]), "both the base");
    assert_error_contains(
        check_split_set(&[base(), create_split("a"), create_split("a")]),
        "both split \"a\"",
    );
    assert_error_contains(
        check_split_set(&[base(), TestApk { version_code: 2, ..create_split("a") }]),
        "versionCode 2",
    );
    assert_error_contains(
        check_split_set(&[base(), TestApk { package: "x.y", ..create_split("a") }]),
        "package \"x.y\"",
    );
}

#[test]
fn rewrites_bundle_with_signed_apks() {
    let bundle = open_apk(build_zip(&[
        ("toc.pb", vec![1]),
        ("splits/base.apk", TestApk::default().build()),
        ("splits/FR.APK", create_split("config.fr").build()),
        ("__MACOSX/._base.apk", vec![]),
    ]));
    let mut changes = Changes::new();
    for entry in bundle.bundled_apks() {
        let (signed, _) = rewrite_apk(
            &open_apk(read_entry(&bundle, entry.name())),
            &Changes::new(),
            Signing::Key(get_test_key()),
        );
        changes.put(entry.name(), signed.bytes().to_vec());
    }
    let (new, report) = rewrite_apk(&bundle, &changes, Signing::Key(get_test_key()));
    assert_eq!((list_entry_names(&new), report.schemes), (list_entry_names(&bundle), vec![]));
    assert_eq!(open_apk(read_entry(&new, "splits/FR.APK")).read_signers().unwrap().len(), 1);
    assert!(open_apk(TestApk::default().with("assets/plugin.apk", "").build()).bundled_apks().is_empty());
}

#[test]
fn rejects_encrypted_apkm() {
    let header = [&[1, 2][..], &[2u64, 64 << 20, 4096].map(u64::to_le_bytes).concat(), &[9; 40]].concat();
    assert_error_contains(check_not_encrypted_apkm(Path::new("app"), &header), "encrypted .apkm");
    assert_error_contains(check_not_encrypted_apkm(Path::new("app.APKM"), b"noise"), "encrypted .apkm");
    check_not_encrypted_apkm(Path::new("app.apkm"), &build_zip(&[("base.apk", "")])).unwrap();
    check_not_encrypted_apkm(Path::new("app"), b"noise").unwrap();
}
