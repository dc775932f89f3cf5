//! Fuzzes key loading. The input is used as a key store, as a private key and as a certificate.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use dexsmith_apk::testing::TestApk;
use dexsmith_apk::{Archive, Changes, KeyFiles, Password, Signing};
use dexsmith_fuzz::*;

const KEY_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/apk/tests/fixtures/keys");

static INPUT_PATH: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::temp_dir().join(format!("dexsmith-fuzz-key-{}", std::process::id())));
static APK: LazyLock<Archive<Vec<u8>>> =
    LazyLock::new(|| Archive::open(TestApk { min_sdk: 21, ..TestApk::default() }.build()).unwrap());

fn read_seeds() -> Vec<Vec<u8>> {
    fs::read_dir(KEY_DIRECTORY).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("keys", read_seeds), |data: &[u8]| {
    fs::write(&*INPUT_PATH, data).unwrap();
    let (input, password) = (Some(INPUT_PATH.clone()), Some(Password::literal("secret")));
    let [key, certificate] = ["p256.pk8", "p256.crt"].map(|name| Some(Path::new(KEY_DIRECTORY).join(name)));
    for files in [
        KeyFiles { store: input.clone(), store_password: password.clone(), ..KeyFiles::default() },
        KeyFiles { key: input.clone(), certificate, key_password: password, ..KeyFiles::default() },
        KeyFiles { key, certificate: input, ..KeyFiles::default() },
    ] {
        let Some(key) = discard_error(files.load(&mut |_| io::Result::Ok("other".into()))) else { continue };
        let mut signed = Vec::new();
        if discard_error(APK.write(&Changes::new(), Signing::Key(&key), &mut signed)).is_some() {
            let verification = Archive::open(signed).unwrap().verify_signatures(21..=u32::MAX, None).unwrap();
            assert_eq!(verification.findings, []);
        }
    }
    fs::remove_file(&*INPUT_PATH).unwrap();
});
