//! The APK signature schemes, and the handling of existing signatures.

use base64ct::{Base64, Encoding};
use dexsmith_apk::Scheme::{V1, V2, V3, V4};
use dexsmith_apk::testing::{TestApk, build_zip, get_test_key};
use dexsmith_apk::{MANIFEST, SchemeOptions, Signer};
use pkcs8::DecodePublicKey;
use sha2::{Digest, Sha256};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::*;

fn sign_apk(app: TestApk) -> Apk {
    rewrite_apk(&open_apk(app.build()), &Changes::new(), Signing::Key(get_test_key())).0
}

fn create_apk_with_min_sdk(min_sdk: u32) -> TestApk {
    TestApk { min_sdk, ..TestApk::default() }
}

fn read_entry_text(apk: &Apk, name: &str) -> String {
    String::from_utf8(read_entry(apk, name)).unwrap()
}

#[test]
fn min_sdk_determines_signature_schemes() {
    for (min_sdk, digest) in [(14, Some("SHA1-Digest")), (18, Some("SHA-256-Digest")), (24, None), (28, None)]
    {
        let apk = sign_apk(create_apk_with_min_sdk(min_sdk));
        let schemes = if digest.is_some() { vec![V1, V2, V3] } else { vec![V2, V3] };
        assert_eq!(
            apk.read_signers().unwrap(),
            [Signer { certificate: get_test_key().certificate().clone(), schemes }]
        );
        assert!(digest.is_none_or(|digest| read_entry_text(&apk, "META-INF/MANIFEST.MF").contains(digest)));
    }
}

#[test]
fn v1_manifest_lists_every_file_and_wraps_lines() {
    let name = format!("assets/{}", "é".repeat(100));
    let apk = sign_apk(create_apk_with_min_sdk(21).with(&name, "abc").with("assets/", ""));
    let manifest = read_entry_text(&apk, "META-INF/MANIFEST.MF");
    assert!(manifest.lines().all(|line| line.len() <= 72));
    let abc_digest = "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0=";
    assert!(
        manifest
            .replace("\r\n ", "")
            .contains(&format!("Name: {name}\r\nSHA-256-Digest: {abc_digest}\r\n\r\n"))
    );
    assert_eq!(manifest.matches("Name: ").count(), 3);
    let signature_file = read_entry_text(&apk, "META-INF/CERT.SF");
    assert!(signature_file.contains(&Base64::encode_string(&Sha256::digest(&manifest))));
    assert!(signature_file.contains("X-Android-APK-Signed: 2, 3\r\n"));
}

#[test]
fn v2_signs_digest_of_whole_file() {
    let library: Vec<u8> = generate_random_numbers(5).map(|random| random as u8).take(2_200_000).collect();
    let apk = sign_apk(TestApk::default().with("lib/x86/libbig.so", library));
    let bytes = apk.bytes();
    let read_u32 = |offset: usize| u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize;
    let (end, directory) = (bytes.len() - 22, read_u32(bytes.len() - 6));
    let block = directory - read_u32(directory - 24) - 8;
    let mut end_record = bytes[end..].to_vec();
    overwrite_bytes(&mut end_record, 16, &(block as u32).to_le_bytes());
    let chunks = [&bytes[..block], &bytes[directory..end], &end_record]
        .into_iter()
        .flat_map(|section| section.chunks(1 << 20));
    let hash = |tag: u8, count: usize, data: &[u8]| {
        Sha256::digest([&[tag][..], &(count as u32).to_le_bytes(), data].concat())
    };
    let digests: Vec<u8> = chunks.flat_map(|chunk| hash(0xa5, chunk.len(), chunk)).collect();

    // Skip the block's size, the first pair's size and id, and the lengths of the signer list and of the
    // first signer.
    let signer = block + 8 + 12 + 8;
    let signed_data = &bytes[signer + 4..][..read_u32(signer)];
    assert_eq!(signed_data[16..48], *hash(0x5a, 5, &digests));
    let signature = &bytes[signer + 4 + signed_data.len() + 16..][..256];
    let certificate = X509Certificate::from_der(get_test_key().certificate().der()).unwrap().1;
    let public_key = rsa::PublicKey::from_public_key_der(certificate.public_key().raw).unwrap();
    public_key.pkcs1v15_verify::<Sha256>(signed_data, signature).unwrap();
}

#[test]
fn replaces_removes_or_keeps_existing_signatures() {
    let stale = ["META-INF/OLD.sf", "meta-inf/OLD.DSA", "META-INF/SIG-X", "stamp-cert-sha256"];
    let app = stale
        .iter()
        .fold(create_apk_with_min_sdk(21), |app, name| app.with(name, ""))
        .with("META-INF/a/KEEP.RSA", "");
    let apk = sign_apk(app);
    let unsigned = [MANIFEST, "resources.arsc", "META-INF/a/KEEP.RSA"];
    let v1 = ["META-INF/CERT.SF", "META-INF/CERT.RSA", "META-INF/MANIFEST.MF"];
    assert_eq!(list_entry_names(&apk), [unsigned, v1].concat());
    assert!(rewrite_apk(&apk, &Changes::new(), Signing::Key(get_test_key())).0.bytes() == apk.bytes());

    let (removed, _) = rewrite_apk(&apk, &Changes::new(), Signing::Remove);
    assert_eq!((list_entry_names(&removed), removed.read_signers().unwrap()), (unsigned.to_vec(), vec![]));
    let (kept, _) = rewrite_apk(&apk, Changes::new().put("classes.dex", vec![1]), Signing::Keep);
    assert_eq!(kept.read_signers().unwrap(), apk.read_signers().unwrap());
}

#[test]
fn jar_is_not_signed_and_keeps_its_manifest() {
    let jar = open_apk(build_zip(&[("META-INF/MANIFEST.MF", "Main-Class: A"), ("classes.dex", "")]));
    let (new, report) = rewrite_apk(&jar, &Changes::new(), Signing::Key(get_test_key()));
    assert_eq!((new.bytes(), report.schemes), (jar.bytes(), vec![]));
}

fn sign_with_options(
    app: &TestApk,
    [v1, v2, v3, v4]: [Option<bool>; 4],
) -> dexsmith_apk::Result<(Apk, WriteReport)> {
    let options = SchemeOptions::default().with_v1(v1).with_v2(v2).with_v3(v3).with_v4(v4);
    let (key, mut bytes) = (load_fixture_key("rsa1024").with_schemes(options), Vec::new());
    let report = open_apk(app.build()).write(&Changes::new(), Signing::Key(&key), &mut bytes)?;
    Ok((open_apk(bytes), report))
}

fn join_warnings(report: &WriteReport) -> String {
    Vec::from_iter(report.warnings.iter().map(|warning| warning.message())).join("\n")
}

#[test]
fn scheme_options_select_schemes_and_stripping_protection() {
    let (on, off) = (Some(true), Some(false));
    for (min_sdk, options, expected) in [
        (24, [on, None, None, None], vec![V1, V2, V3]),
        (21, [None, None, off, None], vec![V1, V2]),
        (24, [None, off, None, None], vec![V1, V3]),
        (28, [None, off, None, on], vec![V3, V4]),
        (24, [None, None, off, on], vec![V2, V4]),
        (24, [None, off, off, None], vec![V1]),
    ] {
        let (apk, report) =
            sign_with_options(&TestApk { min_sdk, target_sdk: 29, ..TestApk::default() }, options).unwrap();
        assert_eq!((&report.schemes, join_warnings(&report).as_str()), (&expected, ""));
        let oldest_sdk = if expected[0] == V1 { 18 } else { min_sdk };
        let verification =
            apk.verify_signatures(oldest_sdk..=u32::MAX, report.v4_signature.as_deref()).unwrap();
        assert_eq!((verification.findings, &verification.signers[0].schemes), (vec![], &expected));
    }
}

#[test]
fn warns_if_selected_schemes_leave_out_api_levels() {
    let (app, on, off) = (create_apk_with_min_sdk(21), Some(true), Some(false));
    let get_warnings = |options| join_warnings(&sign_with_options(&app, options).unwrap().1);
    assert!(get_warnings([off, None, None, None]).contains("does not install below API level 24"));
    assert!(get_warnings([None, off, off, None]).contains("targets API level 34"));
    assert_error_contains(sign_with_options(&app, [off; 4]), "every signature scheme is disabled");
    assert_error_contains(sign_with_options(&app, [on, off, off, on]), "requires a v2 or v3");
}

#[test]
fn v4_tree_of_large_apk_has_two_levels() {
    let app = TestApk::default().with("lib/x86/libbig.so", vec![7; 1_100_000]);
    let (apk, report) = sign_with_options(&app, [None, None, None, Some(true)]).unwrap();
    let hash_blocks = |data: &[u8]| {
        let pad = |data: &[u8]| [data, &vec![0; data.len().next_multiple_of(4096) - data.len()]].concat();
        pad(&Vec::from_iter(pad(data).chunks(4096).flat_map(Sha256::digest)))
    };
    let (leaves, file) = (hash_blocks(apk.bytes()), report.v4_signature.unwrap());
    let top = hash_blocks(&leaves);
    assert!(file.ends_with(&[&top[..], &leaves].concat()));
    // The version, the size of the hashing info, the algorithm, the block size, and two more sizes.
    assert_eq!(file[21..53], *Sha256::digest(&top));
}

#[test]
fn v1_signing_omits_old_signers_in_subdirectories() {
    let nested =
        ["META-INF/original/CERT.SF", "META-INF/original/CERT.RSA", "META-INF/a/b/X.ec", "META-INF/a/b/X.sf"];
    let unpaired =
        ["META-INF/original/MANIFEST.MF", "META-INF/original/OTHER.SF", "assets/A.SF", "assets/A.RSA"];
    let create_app = |min_sdk| {
        nested.iter().chain(&unpaired).fold(create_apk_with_min_sdk(min_sdk), |app, name| app.with(name, "x"))
    };

    let (apk, report) = sign_with_options(&create_app(21), [None; 4]).unwrap();
    assert_eq!(apk.verify_signatures(21..=u32::MAX, None).unwrap().findings, []);
    assert!(nested.iter().all(|name| apk.entry(name).is_none() && join_warnings(&report).contains(name)));
    assert!(unpaired.iter().all(|name| apk.entry(name).is_some()));
    // Without a v1 signature, Android does not read them.
    let (apk, report) = sign_with_options(&create_app(24), [None; 4]).unwrap();
    assert!(nested.iter().all(|name| apk.entry(name).is_some()) && report.warnings.is_empty());
}

#[test]
fn warns_if_kept_v1_signature_fails_even_for_system_app() {
    let get_warnings = |min_sdk, v2_and_v3, changes: &Changes| {
        let app = TestApk { min_sdk, target_sdk: 29, ..TestApk::default() }.with("assets/a", "a");
        let (apk, _) = sign_with_options(&app, [Some(true), Some(v2_and_v3), Some(v2_and_v3), None]).unwrap();
        join_warnings(&rewrite_apk(&apk, changes, Signing::Keep).1)
    };
    let change_manifest = |min_sdk| {
        let manifest = read_entry(
            &open_apk(TestApk { min_sdk, version_code: 2, ..TestApk::default() }.build()),
            MANIFEST,
        );
        Changes::new().put(MANIFEST, manifest).clone()
    };
    assert!(get_warnings(24, false, &change_manifest(24)).contains("changed manifest, so Android rejects"));
    assert!(get_warnings(21, true, &change_manifest(21)).contains("so Android before 7.0 rejects"));
    assert!(
        get_warnings(24, false, Changes::new().remove("assets/a")).contains("removed entry \"assets/a\"")
    );
    assert_eq!(get_warnings(24, true, &change_manifest(24)), "");
    assert_eq!(get_warnings(24, false, Changes::new().put("assets/a", vec![1])), "");
}
