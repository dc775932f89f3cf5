//! Helpers that assemble and print smali.

use std::path::{Path, PathBuf};

use dexsmith_dex::{DexFile, Linker, Version};
use dexsmith_smali::print::{Options, Printer};
use dexsmith_smali::{Assembler, Source};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Returns the sorted paths of the smali files in `tests/{directory}`.
pub fn list_smali_files(directory: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(directory).read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "smali"));
    paths.sort();
    assert!(!paths.is_empty(), "`tests/{directory}` contains no smali file");
    paths
}

/// Assembles the classes in `text`, and links them into a DEX.
pub fn build_dex(text: &str) -> Vec<u8> {
    let mut assembler = Assembler::default();
    if let Err(errors) = assembler.add(&Source::new("test.smali", text), 0) {
        panic!("{}\n{text}", errors[0].render(false));
    }
    let assembly = assembler.finish();
    let sources: Vec<_> = assembly.fragments.iter().map(|fragment| fragment.dex()).collect();
    let classes: Vec<_> = assembly.classes.iter().map(|assembled| assembled.class.clone()).collect();
    Linker::new(&sources, &classes).version(Version::V039).link().unwrap()
}

/// Returns the smali of the first class in the DEX `bytes`, and the printer's warnings.
pub fn print_first_class(bytes: &[u8], options: &Options) -> (String, Vec<String>) {
    let dex = DexFile::parse(bytes).unwrap();
    let (mut printer, mut text) = (Printer::new(&dex, options), Vec::new());
    printer.print_class(&dex.class(0).unwrap(), &mut text).unwrap();
    (String::from_utf8(text).unwrap(), printer.take_warnings().iter().map(ToString::to_string).collect())
}

/// Assembles `text`, and prints its first class with the default options.
pub fn reprint_class(text: &str) -> String {
    print_first_class(&build_dex(text), &Options::default()).0
}

/// Returns the smali of the class `LA;` with `members`.
pub fn format_class(members: &str) -> String {
    format!(".class LA;\n.super Ljava/lang/Object;\n{members}\n")
}

/// Returns the smali of a class whose only method, `LA;->m()V`, has the body `code`.
pub fn format_class_with_code(code: &str) -> String {
    format_class(&format!(".method static m()V\n.registers 8\n{code}\n.end method"))
}

/// Returns the trimmed, non-empty lines of the body of the last method in `text`.
pub fn extract_code_lines(text: &str) -> Vec<&str> {
    let (_, code) = text.rsplit_once("    .registers").unwrap();
    code.lines().skip(1).map(str::trim).filter(|line| !["", ".end method"].contains(line)).collect()
}

/// Runs `test` on `case_count` values of `inputs`, with a fixed seed.
pub fn check_property<S: Strategy>(case_count: u32, inputs: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
