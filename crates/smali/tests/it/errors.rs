//! Errors for oversized and corrupted sources. `tests/errors` has a snapshot of each message.

use std::fs;

use dexsmith_smali::{Assembler, Diagnostic, MAX_ERRORS, Source, patch};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::list_smali_files;

/// Returns the text of every file-based test.
fn read_test_sources() -> Vec<String> {
    let paths = ["grammar", "errors"].into_iter().flat_map(list_smali_files);
    paths.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn collect_errors(text: &str) -> Vec<Diagnostic> {
    Assembler::default().add(&Source::new("Main.smali", text), 0).unwrap_err()
}

#[test]
fn error_count_and_rendered_size_are_bounded() {
    let line = format!("{}{}\n", " ".repeat(5000), "x".repeat(5000));
    let errors = collect_errors(&format!(".class La;\n.method a()V\n{}", line.repeat(2 * MAX_ERRORS)));
    assert_eq!(errors.len(), MAX_ERRORS + 1);
    assert_eq!(errors[0].start().map(|start| (start.line, start.column)), Some((3, 5001)));
    assert!(errors[0].render(false).contains("Main.smali:3:5001"));
    assert!(errors.iter().all(|error| error.render(false).len() < 1500));
}

#[test]
fn rejects_deeply_nested_values() {
    let errors = collect_errors(&format!(
        ".class La;\n.super Lb;\n.annotation build La;\nv = {}",
        "{".repeat(1 << 20)
    ));
    assert_eq!(errors[0].message(), "values nest more than 128 deep");
}

#[test]
fn accepts_invalid_utf8_only_in_comments() {
    let assemble_bytes = |bytes: &[u8]| Assembler::default().add(&Source::decode("Main.smali", bytes), 0);
    assert_eq!(assemble_bytes(b".class La; # caf\xe9\n.super Lb;"), Ok(()));
    let errors = assemble_bytes(b".class La;\n.super Lb;\n.source \"caf\xe9\"").unwrap_err();
    assert_eq!(errors[0].message(), "the string contains bytes that are not UTF-8");
}

const REPLACEMENTS: [&str; 24] = [
    "",
    "\n",
    "\r",
    "\"",
    "'",
    "`",
    "\\",
    ".",
    ":",
    ";",
    "(",
    "{",
    "[",
    "L",
    "<",
    "é",
    "😀",
    "\u{202e}",
    "\x1b[2J",
    "\u{9b}",
    "\0",
    "NaN(0",
    ".end method",
    ".class",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn corrupted_source_errors_contain_no_control_characters(
        mut text in select(read_test_sources()),
        edits in prop::collection::vec((any::<Index>(), 0..8usize, select(&REPLACEMENTS[..])), 1..5),
        truncation in prop::option::weighted(0.2, any::<Index>()),
    ) {
        for (location, length, replacement) in edits {
            let start = text.floor_char_boundary(location.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), replacement);
        }
        text.truncate(truncation.map_or(text.len(), |truncation| text.floor_char_boundary(truncation.index(text.len() + 1))));
        if let Err(errors) = patch::parse(&Source::new("Main.smali", &text)).into_result() {
            prop_assert!(!errors.is_empty());
            for rendered in errors.iter().map(|error| error.render(false)) {
                prop_assert!(!rendered.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')), "{rendered:?}");
            }
        }
    }
}
