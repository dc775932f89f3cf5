//! Tests of the crate's public API.

mod anomalies;
mod keys;
mod malformed;
mod manifest;
mod reading;
mod signing;
mod splits;
mod verification;
mod writing;

use std::path::{Path, PathBuf};

use dexsmith_apk::{Archive, Changes, Signing, SigningKey, WriteReport};

type Apk = Archive<Vec<u8>>;

fn resolve_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(resolve_fixture(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
}

fn load_fixture_key(name: &str) -> SigningKey {
    let [key, certificate] =
        ["pk8", "crt"].map(|extension| read_fixture(&format!("keys/{name}.{extension}")));
    SigningKey::from_der(&key, &[certificate]).unwrap()
}

fn open_apk(bytes: Vec<u8>) -> Apk {
    Archive::open(bytes).unwrap()
}

fn rewrite_apk(apk: &Apk, changes: &Changes, signing: Signing) -> (Apk, WriteReport) {
    let mut bytes = Vec::new();
    let report = apk.write(changes, signing, &mut bytes).unwrap();
    (open_apk(bytes), report)
}

fn list_entry_names(apk: &Apk) -> Vec<&str> {
    apk.entries().iter().map(|entry| entry.name()).collect()
}

fn read_entry(apk: &Apk, name: &str) -> Vec<u8> {
    apk.read(apk.entry(name).unwrap()).unwrap().into_owned()
}

fn find_bytes(bytes: &[u8], needle: &[u8]) -> usize {
    memchr::memmem::find(bytes, needle).unwrap()
}

/// Returns the offsets of the local header and the central directory header of the entry `name`.
fn find_headers(zip: &[u8], name: &str) -> (usize, usize) {
    (find_bytes(zip, name.as_bytes()) - 30, memchr::memmem::rfind(zip, name.as_bytes()).unwrap() - 46)
}

fn overwrite_bytes(bytes: &mut [u8], offset: usize, new: &[u8]) {
    bytes[offset..][..new.len()].copy_from_slice(new);
}

/// Returns pseudorandom numbers from a linear congruential generator with the seed `state`.
fn generate_random_numbers(mut state: u64) -> impl Iterator<Item = usize> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize
    })
}

#[track_caller]
fn assert_error_contains<T>(result: dexsmith_apk::Result<T>, expected: &str) {
    let message = result.err().expect("expected an error").to_string();
    assert!(message.contains(expected), "{message:?} does not contain {expected:?}");
}
