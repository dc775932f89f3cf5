//! Fuzzes the resource compiler. The first byte selects a file of a source tree, and the rest is its content.
#![no_main]

use std::sync::LazyLock;

use dexsmith_apk::Archive;
use dexsmith_fuzz::*;
use dexsmith_resources::compile::{ArchiveFiles, SourceFile, Sources, compile};
use dexsmith_resources::layout::{SourceLayout, print_values_file};
use dexsmith_resources::table::Table;
use dexsmith_resources::xml::Document;
use dexsmith_resources::{RESOURCES, ResourceSet, nine_patch};

macro_rules! fixture {
    ($path:literal) => {
        ($path, include_bytes!(concat!("../../crates/resources/tests/fixture/", $path)))
    };
}

const FILES: [(&str, &[u8]); 4] = [
    fixture!("res/values/values.xml"),
    fixture!("res/layout/login.xml"),
    fixture!("res/drawable/frame.9.png"),
    fixture!("AndroidManifest.xml"),
];

struct Fixture(Archive<&'static [u8]>);

static APK: LazyLock<Fixture> = LazyLock::new(|| Fixture(Archive::open(&fixture!("app.apk").1[..]).unwrap()));

impl ArchiveFiles for Fixture {
    fn has_file(&self, name: &str) -> bool {
        self.0.entry(name).is_some()
    }

    fn read_file(&self, name: &str) -> Option<Vec<u8>> {
        Some(self.0.read(self.0.entry(name)?).ok()?.into_owned())
    }
}

fn create_seeds() -> Vec<Vec<u8>> {
    (0..).zip(FILES).map(|(selector, (_, content))| [&[selector], content].concat()).collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::init_target("compile", create_seeds), |data: &[u8]| {
    let Some((&selector, content)) = data.split_first() else { return };
    let (path, table) = (FILES[usize::from(selector) % FILES.len()].0, APK.read_file(RESOURCES).unwrap());
    let resources = ResourceSet::new(vec![Table::parse(&table).unwrap()]);
    _ = nine_patch::decode(content, resources.budget());
    let files = [SourceFile { path, display_path: path.into(), content }];
    let sources = Sources { files: &files, deleted_paths: None, min_sdk: 24, complete_manifest: &|_, _| () };
    let output = match compile(&resources, &*APK, &sources) {
        Ok(output) => output,
        Err(error) => return assert_no_control_chars(error),
    };
    for (_, content) in output.files.iter().filter(|(name, new)| name.ends_with(".xml") && new.as_deref() != Some(content)) {
        content.iter().for_each(|content| drop(Document::parse(content).unwrap()));
    }
    let Some(table) = output.table else { return };
    let resources = ResourceSet::new(vec![Table::parse(&table).unwrap()]);
    for entries in SourceLayout::new(&resources, |name| APK.has_file(name)).unwrap().values.values() {
        assert_no_control_chars(print_values_file(&resources, entries).unwrap());
    }
});
