//! The mapping from class descriptors to file paths.

use std::collections::HashSet;
use std::path::Component;

use dexsmith_dex::{Mutf8, Mutf8Buf};
use dexsmith_smali::file_names::{NamingRules, assign_file_names};
use proptest::prelude::*;

use crate::support::check_property;

const LINUX: NamingRules =
    NamingRules { is_case_insensitive: false, has_reserved_names: false, max_directory_bytes: 3072 };

fn compute_paths(names: &[&str], naming: NamingRules) -> Vec<String> {
    let descriptors: Vec<_> = names.iter().map(|name| Mutf8Buf::from(&*format!("L{name};"))).collect();
    let descriptors: Vec<_> = descriptors.iter().map(Mutf8Buf::as_mutf8).collect();
    assign_file_names(&descriptors, naming)
        .iter()
        .map(|path| path.to_str().unwrap().replace('\\', "/"))
        .collect()
}

#[test]
fn portable_naming_changes_names_that_linux_accepts() {
    let cases = [
        ("o/a", "o.1/a.1"),
        ("o/A", "o.1/A"),
        ("O/c", "O/c"),
        ("o/aux", "o.1/aux#"),
        ("con/Com1", "con#/Com1#"),
        ("a /b", "a #/b"),
        ("caf\u{e9}", "caf\u{e9}.1"),
        ("cafe\u{301}", "cafe\u{301}"),
        ("\u{20000}", "\u{20000}"),
    ];
    let names = cases.map(|(name, _)| name);
    assert_eq!(compute_paths(&names, LINUX), names.map(|name| format!("{name}.smali")));
    assert_eq!(compute_paths(&names, NamingRules::PORTABLE), cases.map(|(_, path)| format!("{path}.smali")));
}

#[test]
fn shortens_long_names_and_keeps_them_unique() {
    let half = "w".repeat(150);
    let (head, tail) = ("w".repeat(124), "w".repeat(118));
    let actual = compute_paths(&[&format!("{half}a{half}"), &format!("{half}b{half}")], LINUX);
    assert_eq!(actual, [format!("{head}#{tail}.smali"), format!("{head}#{tail}.1.smali")]);
}

#[test]
fn escapes_invalid_names() {
    let actual = compute_paths(&["../../x", "/etc//x", "a\\b\0", "c:", ""], LINUX);
    assert_eq!(
        actual,
        ["#2e#2e/#2e#2e/x.smali", "#/etc/#/x.smali", "a#5cb#00.smali", "c#3a.smali", "#.smali"]
    );
}

#[test]
fn arbitrary_names_map_to_unique_legal_relative_paths() {
    let (wide, deep) = ("\u{4e2d}".repeat(60), "p/".repeat(1000));
    let segments =
        ["L", ";", "/", "..", ".1", "#", "a", "A", "nul", " ", "\\", ":", "\0", ".smali", &wide, &deep];
    let name = prop::collection::vec(prop::sample::select(segments.map(String::from).to_vec()), 0..6);
    check_property(200, prop::collection::vec(name, 1..20), |names| {
        let names: Vec<_> = names.iter().map(|segments| segments.concat()).collect();
        let descriptors: Vec<_> = names.iter().map(|name| Mutf8::new(name.as_bytes())).collect();
        let paths = assign_file_names(&descriptors, NamingRules::PORTABLE);
        let folded: HashSet<_> = paths.iter().map(|path| path.to_str().unwrap().to_lowercase()).collect();
        assert_eq!(folded.len(), names.len());
        assert!(paths.iter().all(|path| path.as_os_str().len() < 800));
        for component in paths.iter().flat_map(|path| path.components()) {
            let Component::Normal(name) = component else {
                panic!("{component:?} escapes the output directory")
            };
            let name = name.to_str().unwrap();
            assert!(name.len() <= 255 && !name.contains(['\\', ':', '\0']) && !name.ends_with([' ', '.']));
        }
    });
}
