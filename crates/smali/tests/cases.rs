//! Runs each smali file in `tests/grammar` and `tests/errors` as a test.
//!
//! To add a test, add a file and run with `SNAPSHOTS=overwrite`, which writes the expected `.txt` beside it.

#[allow(dead_code, reason = "shared with the `it` test target")]
#[path = "it/support.rs"]
mod support;

use std::fs;
use std::process::ExitCode;

use dexsmith_smali::{Source, patch};
use libtest_mimic::{Arguments, Trial};
use snapbox::Data;
use support::{build_dex, list_smali_files, reprint_class};

fn main() -> ExitCode {
    let trials =
        create_trials("grammar", check_valid_source).chain(create_trials("errors", check_invalid_source));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// Creates a test for each file in `directory`. `check` takes its name and text, and returns the output to
/// compare with its snapshot.
fn create_trials(directory: &str, check: fn(&str, &str) -> String) -> impl Iterator<Item = Trial> {
    list_smali_files(directory).into_iter().map(move |path| {
        Trial::test(format!("{directory}::{}", path.file_stem().unwrap().display()), move || {
            let name = path.file_name().unwrap().to_str().unwrap();
            let actual = check(name, &fs::read_to_string(&path)?);
            snapbox::assert_data_eq!(actual, Data::read_from(&path.with_extension("txt"), None).raw());
            Ok(())
        })
    })
}

/// Asserts that neither the encoding nor the line endings of `text` affect the DEX, and returns its disassembly.
/// The conformance run checks that the reference assembler produces the same program.
fn check_valid_source(name: &str, text: &str) -> String {
    let with_bom = format!("\u{feff}{}", text.trim_end());
    let variants = [
        ("tabs and CRLF", text.replace("\n    ", "\n\t").replace('\n', " \r\n").into_bytes()),
        ("CR", text.replace('\n', "\r").into_bytes()),
        ("UTF-16LE", with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("a UTF-8 BOM", with_bom.into_bytes()),
    ];
    let expected = build_dex(text);
    for (variant, bytes) in variants {
        assert!(build_dex(Source::decode(name, &bytes).text()) == expected, "the DEX differs with {variant}");
    }
    reprint_class(text)
}

/// Asserts that `text` fails to parse, and returns the rendered errors.
fn check_invalid_source(name: &str, text: &str) -> String {
    let errors =
        patch::parse(&Source::new(name, text)).into_result().expect_err("the source must have an error");
    Vec::from_iter(errors.iter().map(|error| error.render(false) + "\n")).join("\n")
}
