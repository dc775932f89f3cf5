//! Small inputs, built from smali.

use dexsmith::DexFile;
use dexsmith::dex::{Linker, update_checksums};
use dexsmith_apk::testing::TestApk;

use crate::support::{Sandbox, format_class, format_method};

/// Returns the smali of a class with one empty static method, `run`.
pub fn format_runnable_class(descriptor: &str) -> String {
    format_class(descriptor, &format_method("public static run()V", 0, "return-void"))
}

/// Assembles `classes` into a DEX, without verification.
pub fn build_dex(classes: &[impl AsRef<str>]) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.write("source.txt", String::from_iter(classes.iter().map(AsRef::as_ref)));
    sandbox.run_ok("assemble source.txt -o out.dex --no-verify");
    sandbox.read("out.dex")
}

/// Builds an APK with one DEX for each of `classes`.
pub fn build_apk(classes: &[impl AsRef<str>]) -> TestApk {
    classes.iter().enumerate().fold(TestApk::default(), |apk, (index, class)| {
        apk.with(&dexsmith_apk::dex_name(index), build_dex(&[class]))
    })
}

/// Builds a version 041 container with one member for each of `classes`.
pub fn build_container(classes: &[impl AsRef<str>]) -> Vec<u8> {
    let contents: Vec<_> = classes.iter().map(|class| build_dex(&[class])).collect();
    let files: Vec<_> = contents.iter().map(|bytes| [DexFile::parse(bytes).unwrap()]).collect();
    let classes: Vec<_> = files.iter().map(|[file]| file.all_classes().unwrap()).collect();
    let members: Vec<_> =
        files.iter().zip(&classes).map(|(file, classes)| Linker::new(file, classes)).collect();
    Linker::link_container(&members).unwrap()
}

/// Replaces the only occurrence of `old` in `dex` with `new`, and updates the checksums.
pub fn replace_bytes(mut dex: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let offsets: Vec<_> = (0..dex.len()).filter(|&offset| dex[offset..].starts_with(old)).collect();
    assert_eq!(offsets.len(), 1, "the bytes to replace must occur once");
    dex[offsets[0]..][..new.len()].copy_from_slice(new);
    update_checksums(&mut dex);
    dex
}

/// Builds a DEX of `app.Good` and `app.Malformed`, whose `class_data_off` is out of bounds.
pub fn build_dex_with_malformed_class() -> Vec<u8> {
    let bytes = build_dex(&[format_runnable_class("Lapp/Good;"), format_runnable_class("Lapp/Malformed;")]);
    let class_def_offset = DexFile::parse(&bytes).unwrap().header().class_defs.offset.get() as usize + 32;
    let mut definition = bytes[class_def_offset..][..32].to_vec();
    definition[24..28].copy_from_slice(&0xffff_ff00_u32.to_le_bytes());
    replace_bytes(bytes.clone(), &bytes[class_def_offset..][..32], &definition)
}
