//! Helpers that assemble and verify DEX files.

use dexsmith_analysis::Hierarchy;
use dexsmith_dex::{DexFile, Linker, Method, Version};
use dexsmith_smali::{Assembler, Source};
use dexsmith_verify::{DexVerifier, Diagnostic, VerifyLevel};

/// Classes that any test may reference.
pub const COMMON_CLASSES: &str = include_str!("../common-classes.smali");

pub fn assemble_with_version(version: Version, smali: &str) -> Vec<u8> {
    let mut assembler = Assembler::default();
    assembler.add(&Source::new("test.smali", smali), 0).unwrap();
    let assembly = assembler.finish();
    let sources: Vec<_> = assembly.fragments.iter().map(|fragment| fragment.dex()).collect();
    let classes: Vec<_> = assembly.classes.iter().map(|assembled| assembled.class.clone()).collect();
    Linker::new(&sources, &classes).version(version).link().unwrap()
}

pub fn assemble_dex(smali: &str) -> Vec<u8> {
    assemble_with_version(Version::V039, smali)
}

/// Assembles a DEX whose only method is the static `LT;->test`, with the prototype `signature`.
pub fn assemble_method(signature: &str, body: &str) -> Vec<u8> {
    assemble_dex(&format!(
        ".class public LT;\n.super Ljava/lang/Object;\n.method public static test{signature}\n{body}\n.end method"
    ))
}

pub fn get_first_method(dex: &DexFile<'_>) -> Method {
    dex.class(0).unwrap().methods[0]
}

pub fn parse_files(files: &[Vec<u8>]) -> Vec<DexFile<'_>> {
    files.iter().map(|bytes| DexFile::parse(bytes).unwrap()).collect()
}

pub fn verify_files(files: &[Vec<u8>]) -> Vec<Diagnostic> {
    let files = parse_files(files);
    let hierarchy = Hierarchy::new(&files, &[]);
    files.iter().flat_map(|&dex| DexVerifier::new(&hierarchy, dex).verify(VerifyLevel::Full)).collect()
}

pub fn list_rules(findings: &[Diagnostic]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.code.name()).collect()
}
