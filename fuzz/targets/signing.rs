//! Fuzzes the parsing and verification of signatures. The input is used as the content of an APK Signing Block, as a
//! v4 signature, and as each file of a v1 signature.
#![no_main]

use std::sync::LazyLock;

use dexsmith_apk::Archive;
use dexsmith_apk::testing::build_zip;
use dexsmith_fuzz::*;

const MAGIC: &[u8] = b"APK Sig Block 42";

/// An APK with v2, v3 and v3.1 signatures and a lineage. Its content stays valid when the block is replaced.
const ROTATED_APK: &[u8] = include_bytes!("../../crates/apk/tests/fixtures/apks/rotated-v31.apk");
const V4_SIGNATURE: &[u8] = include_bytes!("../../crates/apk/tests/fixtures/apks/rotated-v31.apk.idsig");

/// The entries of an APK with only a v1 signature, which has signed attributes.
static V1_ENTRIES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let apk = Archive::open(include_bytes!("../../crates/apk/tests/fixtures/apks/jarsigner.apk")).unwrap();
    apk.entries().iter().map(|entry| (entry.name().into(), apk.read(entry).unwrap().into())).collect()
});

/// Returns the range of the APK Signing Block in `ROTATED_APK`, which has no comment.
fn find_block() -> std::ops::Range<usize> {
    let end = u32::from_le_bytes(*ROTATED_APK[ROTATED_APK.len() - 6..].first_chunk().unwrap()) as usize;
    end - 8 - u64::from_le_bytes(*ROTATED_APK[end - 24..].first_chunk().unwrap()) as usize..end
}

fn build_apk_with_block(pairs: &[u8]) -> Vec<u8> {
    let (old, size) = (find_block(), (pairs.len() as u64 + 24).to_le_bytes());
    let head = [&ROTATED_APK[..old.start], &size, pairs, &size, MAGIC].concat();
    let directory_offset = (head.len() as u32).to_le_bytes();
    [&head, &ROTATED_APK[old.end..ROTATED_APK.len() - 6], &directory_offset, &[0, 0]].concat()
}

fn create_seeds() -> Vec<Vec<u8>> {
    let block = find_block();
    let others = [ROTATED_APK[block.start + 8..block.end - 24].to_vec(), V4_SIGNATURE.to_vec()];
    V1_ENTRIES.iter().map(|(_, content)| content.clone()).chain(others).collect()
}

/// Returns true if `apk` verifies from `min_sdk` on.
fn verify_apk(apk: &[u8], min_sdk: u32, v4_signature: Option<&[u8]>) -> bool {
    let archive = Archive::open(apk).unwrap();
    for signer in discard_error(archive.read_signers()).into_iter().flatten() {
        _ = (signer.certificate.subject(), signer.certificate.sha256());
    }
    discard_error(archive.verify_signatures(min_sdk..=u32::MAX, v4_signature))
        .is_some_and(|verification| !verification.signers.is_empty())
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("signing", create_seeds), |data: &[u8]| {
    verify_apk(&build_apk_with_block(data), 24, None);
    // Verifying the APK itself is slow, so only an input with the version of a v4 signature gets that far.
    if data.starts_with(&V4_SIGNATURE[..4]) {
        verify_apk(ROTATED_APK, 24, Some(data));
    }
    for (replaced, _) in V1_ENTRIES.iter().filter(|(name, _)| name.starts_with("META-INF/")) {
        let entries = V1_ENTRIES.iter().map(|(name, content)| (&name[..], if name == replaced { data } else { content }));
        let apk = build_zip(&Vec::from_iter(entries.chain([("added", &[][..])])));
        assert!(!verify_apk(&apk, 21, None), "the v1 signature covers an entry that was added to {replaced}");
    }
});
