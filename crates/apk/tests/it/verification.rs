//! Signature verification, of APKs that apksigner and jarsigner signed and of modified copies.

use std::ops::RangeInclusive;

use dexsmith_apk::Scheme::{self, V1, V2, V3, V4, V31};
use dexsmith_apk::testing::{TestApk, build_zip};
use dexsmith_apk::{MANIFEST, SchemeOptions};
use dexsmith_base::Rule;

use crate::*;

const MAX_SDK: u32 = i32::MAX as u32;
const V2_ID: u32 = 0x7109_871a;
const V3_ID: u32 = 0xf053_68c0;
const V31_ID: u32 = 0x1b93_ad61;
const PADDING_ID: u32 = 0x4272_6577;

fn read_apk(name: &str) -> Vec<u8> {
    read_fixture(&format!("apks/{name}.apk"))
}

/// Returns each verified signer's subject and schemes, or the rule that `apk` violates.
fn verify_in_range(
    apk: &[u8],
    range: RangeInclusive<u32>,
    v4: Option<&[u8]>,
) -> Result<Vec<(String, Vec<Scheme>)>, Rule> {
    let verification = Archive::open(apk).unwrap().verify_signatures(range, v4).unwrap();
    match verification.findings.iter().find(|finding| finding.is_error()) {
        Some(finding) => Err(finding.rule().unwrap()),
        None => Ok(verification
            .signers
            .into_iter()
            .map(|signer| (signer.certificate.subject(), signer.schemes))
            .collect()),
    }
}

fn find_violation(apk: &[u8], min_sdk: u32) -> Option<Rule> {
    verify_in_range(apk, min_sdk..=MAX_SDK, None).err()
}

/// Returns the range of the pair with `id` in the APK Signing Block, from its ID to its end.
fn find_pair(apk: &[u8], id: u32) -> std::ops::Range<usize> {
    let start = find_bytes(apk, &id.to_le_bytes());
    start..start + u64::from_le_bytes(*apk[..start].last_chunk().unwrap()) as usize
}

fn read_u32(apk: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(*apk[offset..].first_chunk().unwrap()) as usize
}

/// Returns the range of the signed data of the first signer in the pair with `id`.
fn find_signed_data(apk: &[u8], id: u32) -> std::ops::Range<usize> {
    // The ID, and the sizes of the signer list, the signer and the signed data.
    let start = find_pair(apk, id).start + 16;
    start..start + read_u32(apk, start - 4)
}

/// Returns `apk` with unknown IDs instead of `ids`, which removes those schemes without changing the content digest.
fn strip_schemes(mut apk: Vec<u8>, ids: &[u32]) -> Vec<u8> {
    for &id in ids {
        let offset = find_pair(&apk, id).start;
        apk[offset] ^= 1;
    }
    apk
}

/// Rebuilds the archive `name` without its APK Signing Block, after `edit` has changed its entries.
fn edit_entries(name: &str, edit: impl FnOnce(&mut Vec<(String, Vec<u8>)>)) -> Vec<u8> {
    let apk = open_apk(read_apk(name));
    let mut entries =
        Vec::from_iter(list_entry_names(&apk).into_iter().map(|name| (name.into(), read_entry(&apk, name))));
    edit(&mut entries);
    build_zip(&Vec::from_iter(entries.iter().map(|(name, content)| (name.as_str(), content))))
}

fn find_content<'a>(entries: &'a mut [(String, Vec<u8>)], suffix: &str) -> &'a mut Vec<u8> {
    &mut entries.iter_mut().find(|(name, _)| name.ends_with(suffix)).unwrap().1
}

#[test]
fn verifies_apks_of_reference_tools() {
    let signer = |name: &str, schemes: &[Scheme]| (format!("CN={name}"), schemes.to_vec());
    for (name, range, expected) in [
        ("v1", 21..=MAX_SDK, vec![signer("p256", &[V1])]),
        ("jarsigner", 21..=MAX_SDK, vec![signer("p256", &[V1])]),
        ("dsa", 21..=MAX_SDK, vec![signer("dsa2048", &[V1, V2, V3])]),
        ("dsa", 21..=23, vec![signer("dsa2048", &[V1])]),
        ("dsa", 24..=27, vec![signer("dsa2048", &[V2])]),
        ("dsa", 28..=u32::MAX, vec![signer("dsa2048", &[V3])]),
        ("sha512", 24..=MAX_SDK, vec![signer("p521", &[V2, V3])]),
        ("verity", 24..=MAX_SDK, vec![signer("p256", &[V2, V3])]),
        ("two-signers", 18..=MAX_SDK, vec![signer("rsa1024", &[V1, V2]), signer("p384", &[V1, V2])]),
        ("rotated-v3", 14..=MAX_SDK, vec![signer("rsa1024", &[V1, V2]), signer("p256", &[V3])]),
        ("rotated-v31", 24..=MAX_SDK, vec![signer("rsa1024", &[V2, V3]), signer("p256", &[V31])]),
        ("rotated-v31", 24..=32, vec![signer("rsa1024", &[V2, V3])]),
    ] {
        assert_eq!(
            verify_in_range(&read_apk(name), range.clone(), None),
            Ok(expected),
            "{name} in {range:?}"
        );
    }
}

#[test]
fn detects_change_of_any_signed_byte() {
    for (name, min_sdk) in [("verity", 24), ("rotated-v31", 24), ("two-signers", 18)] {
        let original = read_apk(name);
        // The padding, from the size of its pair on, is the only part of the file that nothing authenticates.
        let padding = find_pair(&original, PADDING_ID);
        for offset in (0..original.len())
            .step_by(13)
            .filter(|offset| !(padding.start - 8..padding.end).contains(offset))
        {
            let mut apk = original.clone();
            apk[offset] ^= 0x10;
            let is_rejected = Archive::open(&apk).is_err() || find_violation(&apk, min_sdk).is_some();
            assert!(is_rejected, "{name} at offset {offset}");
        }
    }
}

#[test]
fn reports_changed_content_and_changed_signature_differently() {
    let mut apk = read_apk("sha512");
    // The modification time of the first entry.
    apk[10] ^= 1;
    assert_eq!(find_violation(&apk, 24), Some(Rule::DigestMismatch));

    let mut apk = read_apk("sha512");
    let subject = find_bytes(&apk, b"p521");
    apk[subject] ^= 1;
    assert_eq!(find_violation(&apk, 24), Some(Rule::InvalidSignature));
    // That was the v2 signature, which API level 28 does not use.
    assert_eq!(find_violation(&apk, 28), None);
}

#[test]
fn detects_stripped_schemes() {
    for (name, min_sdk, ids, last_unaware_sdk) in [
        ("dsa", 21, &[V2_ID, V3_ID][..], 23),
        ("sha512", 24, &[V3_ID], 27),
        ("rotated-v31", 24, &[V31_ID], 32),
    ] {
        let apk = strip_schemes(read_apk(name), ids);
        assert_eq!(find_violation(&apk, min_sdk), Some(Rule::SchemeStripped), "{name}");
        assert_eq!(verify_in_range(&apk, min_sdk..=last_unaware_sdk, None).err(), None, "{name}");
    }
    assert_eq!(
        find_violation(&strip_schemes(read_apk("rotated-v31"), &[V3_ID]), 24),
        Some(Rule::SchemeMissing)
    );
}

#[test]
fn requires_scheme_and_algorithm_that_each_api_level_supports() {
    assert_eq!(find_violation(&TestApk::default().build(), 24), Some(Rule::SchemeMissing));
    assert_eq!(find_violation(&read_apk("dsa"), 20), Some(Rule::SignatureApiLevel));
    assert_eq!(find_violation(&read_apk("v1"), 17), Some(Rule::SignatureApiLevel));
    assert_eq!(find_violation(&read_apk("sandbox"), 21), Some(Rule::SchemeMissing));
    assert_eq!(verify_in_range(&read_apk("sandbox"), 21..=25, None).err(), None);

    let sign = |options: SchemeOptions| {
        let key = load_fixture_key("p256").with_schemes(options);
        rewrite_apk(&open_apk(TestApk::default().build()), &Changes::new(), Signing::Key(&key)).0
    };
    assert_eq!(find_violation(sign(SchemeOptions::default()).bytes(), 23), Some(Rule::SchemeMissing));
    let only_v1 = sign(SchemeOptions::default().with_v2(Some(false)).with_v3(Some(false)));
    assert_eq!(find_violation(only_v1.bytes(), 24), Some(Rule::SchemeMissing));
    assert_eq!(verify_in_range(only_v1.bytes(), 24..=29, None).err(), None);
    assert_error_contains(
        only_v1.verify_signatures(RangeInclusive::new(30, 29), None),
        "exceeds the maximum",
    );
}

#[test]
fn rejects_schemes_with_different_signers() {
    let unsigned = open_apk(TestApk::default().build());
    let [mut apk, other] = [1, 2].map(|suffix| {
        // Certificates of equal size, because RSA signatures have a fixed size too.
        let mut certificate = read_fixture("keys/rsa1024.crt");
        *certificate.last_mut().unwrap() = suffix;
        let key = SigningKey::from_der(&read_fixture("keys/rsa1024.pk8"), &[certificate]).unwrap();
        rewrite_apk(&unsigned, &Changes::new(), Signing::Key(&key)).0.bytes().to_vec()
    });
    let v3 = find_pair(&other, V3_ID);
    overwrite_bytes(&mut apk, v3.start, &other[v3]);
    assert_eq!([24, 28].map(|min_sdk| find_violation(&apk, min_sdk)), [Some(Rule::SignerMismatch), None]);
}

/// Returns the APK `rotated-v3` after `edit` has changed the signed data of its v3 signer, with a valid signature.
fn edit_v3_signer(edit: impl Fn(&mut [u8])) -> Vec<u8> {
    use p256::ecdsa::signature::RandomizedSigner;
    use pkcs8::DecodePrivateKey;

    let mut apk = read_apk("rotated-v3");
    let std::ops::Range { start, end } = find_signed_data(&apk, V3_ID);
    edit(&mut apk[start..end]);
    // The API levels, the sizes of the signature list and the signature, its algorithm, and the size of its value.
    let signature_offset = end + 24;
    let key = p256::ecdsa::SigningKey::from_pkcs8_der(&read_fixture("keys/p256.pk8")).unwrap();
    let signature =
        std::iter::repeat_with(|| key.try_sign_with_rng(&mut getrandom::SysRng, &apk[start..end]).unwrap())
            .find(|signature: &p256::ecdsa::DerSignature| {
                signature.len() == read_u32(&apk, signature_offset - 4)
            });
    overwrite_bytes(&mut apk, signature_offset, signature.unwrap().as_bytes());
    apk
}

#[test]
fn verifies_lineage_and_signed_api_levels() {
    assert_eq!(find_violation(&edit_v3_signer(|_| {}), 14), None);
    // The lineage ends with the old key's signature of the new certificate.
    let forged = edit_v3_signer(|data| data[data.len() - 1] ^= 1);
    assert_eq!(find_violation(&forged, 14), Some(Rule::InvalidLineage));
    let other_ancestor = edit_v3_signer(|data| data[find_bytes(data, b"rsa1024")] ^= 1);
    assert_eq!(find_violation(&other_ancestor, 14), Some(Rule::SignerMismatch));
    let other_descendant = edit_v3_signer(|data| data[find_bytes(data, b"p256")] ^= 1);
    assert_eq!(find_violation(&other_descendant, 14), Some(Rule::InvalidLineage));

    let max_sdk = MAX_SDK.to_le_bytes();
    let mut narrowed =
        edit_v3_signer(|data| overwrite_bytes(data, find_bytes(data, &max_sdk), &[30, 0, 0, 0]));
    assert_eq!(verify_in_range(&narrowed, 14..=30, None), Err(Rule::SignatureApiLevel));
    let unsigned_copy = find_bytes(&narrowed, &max_sdk);
    overwrite_bytes(&mut narrowed, unsigned_copy, &[30, 0, 0, 0]);
    assert_eq!(verify_in_range(&narrowed, 14..=30, None).err(), None);
    assert_eq!(verify_in_range(&narrowed, 14..=31, None), Err(Rule::SignatureApiLevel));
}

#[test]
fn v1_signature_covers_each_entry_outside_meta_inf() {
    type Edit = fn(&mut Vec<(String, Vec<u8>)>);
    let cases: [(Edit, _); 9] = [
        (|entries| entries.reverse(), None),
        (|entries| entries.push(("assets/".into(), vec![])), None),
        (|entries| entries.push(("classes.dex".into(), vec![])), Some(Rule::UnsignedEntry)),
        (|entries| find_content(entries, MANIFEST).push(0), Some(Rule::DigestMismatch)),
        (|entries| find_content(entries, ".SF").push(b'\n'), Some(Rule::InvalidSignature)),
        (|entries| find_content(entries, ".EC").truncate(100), Some(Rule::MalformedSignature)),
        (|entries| entries.retain(|(name, _)| !name.ends_with(".SF")), Some(Rule::SchemeMissing)),
        // The digest of the whole manifest no longer matches, but that of each section does.
        (|entries| find_content(entries, ".MF").extend(b"\r\n"), None),
        (|entries| find_content(entries, ".MF").extend(b"Name: absent\r\n\r\n"), Some(Rule::DigestMismatch)),
    ];
    for name in ["v1", "jarsigner"] {
        for (index, (edit, expected)) in cases.into_iter().enumerate() {
            assert_eq!(find_violation(&edit_entries(name, edit), 21), expected, "case {index} of {name}");
        }
    }
}

#[test]
fn v1_manifest_cannot_be_updated_without_the_key() {
    let edit_manifest = |old: &str, new: &str| {
        edit_entries("jarsigner", |entries| {
            let manifest = find_content(entries, ".MF");
            *manifest = str::from_utf8(manifest).unwrap().replacen(old, new, 1).into_bytes();
        })
    };
    assert_eq!(
        find_violation(&edit_manifest("Version: 1.0", "Version: 2.0"), 21),
        Some(Rule::DigestMismatch)
    );
    assert_eq!(
        find_violation(&edit_manifest("SHA-512-Digest", "sha-512-digest"), 21),
        Some(Rule::DigestMismatch)
    );
    let extended = edit_entries("v1", |entries| {
        let empty_digest = "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=";
        find_content(entries, ".MF")
            .extend(format!("Name: new\r\nSHA-256-Digest: {empty_digest}\r\n\r\n").bytes());
        entries.push(("new".into(), vec![]));
    });
    assert_eq!(find_violation(&extended, 21), Some(Rule::UnsignedEntry));
}

#[test]
fn v1_certificate_must_be_well_formed() {
    let certificate = read_fixture("keys/p256.crt");
    // The OID of ECDSA with SHA-256, which must equal its second occurrence, and the tags of the subject's component.
    let algorithm = find_bytes(&certificate, &[0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 3, 2]) + 7;
    let subject = memchr::memmem::rfind(&certificate, b"p256").unwrap() - 11;
    // Nothing verifies the certificate's own signature, which is at its end.
    for (offset, expected) in
        [(algorithm, true), (subject, true), (subject + 2, true), (certificate.len() - 1, false)]
    {
        let apk = edit_entries("v1", |entries| {
            let block = find_content(entries, ".EC");
            let start = find_bytes(block, &certificate);
            block[start + offset] ^= 1;
        });
        assert_eq!(
            find_violation(&apk, 21),
            expected.then_some(Rule::MalformedSignature),
            "at offset {offset}"
        );
    }
}

#[test]
fn verifies_rsa_pss_signature() {
    use pkcs8::DecodePrivateKey;

    let key = load_fixture_key("rsa1024").with_schemes(SchemeOptions::default().with_v3(Some(false)));
    let mut apk = rewrite_apk(&open_apk(TestApk::default().build()), &Changes::new(), Signing::Key(&key))
        .0
        .bytes()
        .to_vec();
    let signed_data = find_signed_data(&apk, V2_ID);
    // The algorithm of the digest and of the signature each follow the sizes of a list and of its element.
    for offset in [signed_data.start + 8, signed_data.end + 8] {
        overwrite_bytes(&mut apk, offset, &0x0101u32.to_le_bytes());
    }
    let key = rsa::PrivateKey::from_pkcs8_der(&read_fixture("keys/rsa1024.pk8")).unwrap();
    let message = &apk[signed_data.clone()];
    let signatures = [key.pss_sign::<sha2::Sha256>(message), key.pkcs1v15_sign::<sha2::Sha256>(message)];
    for (signature, expected) in signatures.into_iter().zip([None, Some(Rule::InvalidSignature)]) {
        overwrite_bytes(&mut apk, signed_data.end + 16, &signature.unwrap());
        assert_eq!(find_violation(&apk, 24), expected);
    }
}

#[test]
fn warns_about_files_that_only_v1_leaves_unprotected() {
    let apk = open_apk(edit_entries("v1", |entries| entries.push(("META-INF/services/a".into(), vec![]))));
    let findings = apk.verify_signatures(21..=MAX_SDK, None).unwrap().findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| (finding.rule(), finding.is_error()))),
        [(Some(Rule::UnsignedEntry), false)]
    );
}

#[test]
fn verifies_v4_signature_file() {
    let read_v4 = |name| read_fixture(&format!("apks/{name}.apk.idsig"));
    for name in ["sha512", "rotated-v31"] {
        let (apk, original) = (read_apk(name), read_v4(name));
        let signers = verify_in_range(&apk, 24..=MAX_SDK, Some(&original)).unwrap();
        assert!(signers.iter().all(|(_, schemes)| schemes.contains(&V4)));
        // Android does not read the ID of the second signer's block.
        let ignored =
            memchr::memmem::find(&original, &V31_ID.to_le_bytes()).map_or(0..0, |start| start..start + 4);
        for offset in (0..original.len()).step_by(101).filter(|offset| !ignored.contains(offset)) {
            let mut file = original.clone();
            file[offset] ^= 1;
            assert!(verify_in_range(&apk, 24..=MAX_SDK, Some(&file)).is_err(), "{name} at offset {offset}");
        }
    }
    assert_eq!(
        verify_in_range(&read_apk("verity"), 24..=MAX_SDK, Some(&read_v4("sha512"))),
        Err(Rule::DigestMismatch)
    );
}
