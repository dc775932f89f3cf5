//! The seed inputs and the assertions that the fuzz targets share.

pub mod seeds;

use std::fmt::Display;

use dexsmith::apk::Signing;
use dexsmith::{App, EditOptions, Patch, Result, Selector, SmaliOptions, VerifyMode, VerifyOptions};

/// Returns options that skip verification.
pub fn skip_verification() -> EditOptions {
    EditOptions::default().with_verify(VerifyMode::Skip)
}

/// Returns the selector `*`.
pub fn select_all() -> Selector {
    "*".parse().unwrap()
}

/// Asserts that `text` contains no control character other than a newline or a tab.
#[track_caller]
pub fn assert_no_control_chars(text: impl Display) {
    let text = text.to_string();
    assert!(!text.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "control character in {text:?}");
}

/// Discards the error of `result`, after asserting that it is safe to print.
#[track_caller]
pub fn discard_error<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert_no_control_chars(error)).ok()
}

/// Returns the first verifier error in `app`.
pub fn find_first_error(app: &App, structure_only: bool) -> Option<String> {
    let findings = match app.verify(&VerifyOptions::default().with_structure_only(structure_only)) {
        Ok(findings) => findings,
        Err(error) => return Some(error.to_string()),
    };
    findings.iter().for_each(|finding| assert_no_control_chars(finding));
    findings.iter().find(|finding| finding.is_error()).map(|finding| finding.to_string())
}

/// Asserts that the saved bytes of `app` pass the structure check.
#[track_caller]
pub fn assert_loadable(app: &App) {
    if let Some(bytes) = discard_error(app.to_bytes_with(Signing::Remove)) {
        assert_eq!(find_first_error(&App::from_bytes("saved", bytes).unwrap(), true), None);
    }
}

/// Returns the smali of all classes of `app`, or `None` if printing fails or warns.
pub fn print_smali(app: &App, style: &SmaliOptions) -> Option<String> {
    let mut text = String::new();
    app.take_warnings();
    discard_error(app.show(&select_all(), style, |item| {
        text += &item.smali;
        Ok(())
    }))?;
    assert_no_control_chars(&text);
    app.take_warnings().is_empty().then_some(text)
}

/// Assembles `text` into an app, without verification.
pub fn assemble(text: &str) -> Result<App> {
    Ok(App::from_patch(&Patch::parse("source.smali", text)?, &skip_verification())?.0)
}

/// Asserts that, if `app` is valid, its smali assembles and disassembles to the same text.
pub fn assert_round_trip(app: &App) {
    if find_first_error(app, false).is_none()
        && let Some(text) = print_smali(app, &SmaliOptions::default())
    {
        let reassembled = assemble(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let reassembled = print_smali(&reassembled, &SmaliOptions::default()).unwrap();
        let difference = text.lines().zip(reassembled.lines()).find(|(old, new)| old != new);
        assert!(text == reassembled, "{difference:?} in\n{text}");
    }
}
