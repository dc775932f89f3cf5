//! Seed inputs, generated from the project's own files.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use dexsmith::App;
use dexsmith_apk::testing::{TestApk, get_test_key};
use dexsmith_apk::{Archive, Changes, Signing};

const FUZZ_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");

/// The sample program of the conformance checks, which patches and mappings are applied to.
pub static PROGRAM: LazyLock<App> =
    LazyLock::new(|| crate::assemble(&read_smali_files("xtask/fixtures/program").concat()).unwrap());

/// Writes `seeds` to the corpus of `target`. Also restricts rayon to this thread, so that coverage depends
/// only on the input.
pub fn init_target<S: AsRef<[u8]>>(target: &str, seeds: impl FnOnce() -> Vec<S>) {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let corpus = Path::new(FUZZ_DIRECTORY).join("corpus").join(target);
    if !corpus.join("seed-0").exists() {
        fs::create_dir_all(&corpus).unwrap();
        for (index, seed) in seeds().iter().enumerate() {
            fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

fn read_smali_files(directory: &str) -> Vec<String> {
    let entries =
        walkdir::WalkDir::new(Path::new(FUZZ_DIRECTORY).join("..").join(directory)).sort_by_file_name();
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "smali"))
        .flat_map(fs::read_to_string)
        .collect()
}

/// Returns every smali file and patch in the project.
pub fn read_smali() -> Vec<String> {
    ["crates", "examples", "xtask/fixtures"].map(read_smali_files).concat()
}

/// Returns a DEX for each smali file that assembles.
pub fn assemble_dex_files() -> Vec<Vec<u8>> {
    read_smali().iter().flat_map(|text| crate::assemble(text)?.to_bytes()).collect()
}

/// Returns an APK with code, an activity and a network security config.
pub fn create_apk() -> TestApk {
    let network_config = Some("network-security-config\n domain-config\n  pin-set\n  trust-anchors");
    TestApk { min_sdk: 21, activities: vec![".Main"], network_config, ..TestApk::default() }
        .with("classes.dex", *include_bytes!("../../examples/hello/hello.dex"))
}

/// Returns that APK, signed with v1, v2 and v3.
pub fn create_signed_apk() -> Vec<u8> {
    let mut signed = Vec::new();
    Archive::open(create_apk().build())
        .unwrap()
        .write(&Changes::new(), Signing::Key(get_test_key()), &mut signed)
        .unwrap();
    signed
}
