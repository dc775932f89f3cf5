//! Builds sample files, and locates their fields by the names in the dump.

use dexsmith_dex::{DexFile, Linker, Version};
use dexsmith_smali::{Assembler, Source};
use dexsmith_verify::{Dump, DumpFormat, check_structure};
use serde_json::Value;

fn assemble_and_link<T>(smali: &str, write: impl FnOnce(Linker<'_>) -> T) -> T {
    let mut assembler = Assembler::default();
    for class in smali.split(".class ").skip(1) {
        assembler.add(&Source::new("sample.smali", format!(".class {class}")), 0).unwrap();
    }
    let assembly = assembler.finish();
    let sources: Vec<_> = assembly.fragments.iter().map(|fragment| fragment.dex()).collect();
    let classes: Vec<_> = assembly.classes.iter().map(|assembled| assembled.class.clone()).collect();
    write(Linker::new(&sources, &classes))
}

pub fn assemble_dex(smali: &str, version: Version) -> Vec<u8> {
    assemble_and_link(smali, |linker| linker.version(version).link().unwrap())
}

/// Builds a valid DEX that has every section type.
pub fn build_sample() -> Vec<u8> {
    assemble_dex(include_str!("sample.smali"), Version::V038)
}

/// Builds a container with two copies of the sample.
pub fn build_container() -> Vec<u8> {
    assemble_and_link(include_str!("sample.smali"), |linker| {
        Linker::link_container(&[linker.clone(), linker]).unwrap()
    })
}

pub fn dump_json(bytes: &[u8]) -> Vec<Value> {
    let mut text = Vec::new();
    Dump::new(bytes).unwrap().write(DumpFormat::JsonLines, &mut text).unwrap();
    parse_json_lines(&text)
}

pub fn parse_json_lines(text: &[u8]) -> Vec<Value> {
    str::from_utf8(text).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn get_usize(line: &Value, key: &str) -> usize {
    line[key].as_u64().unwrap() as usize
}

/// The offsets of a file's fields, each under a path such as `code_item Lapp/Gate;->work(I)I / ins_size = 2`.
pub struct FieldOffsets(Vec<(String, usize)>);

impl FieldOffsets {
    pub fn from_dex(bytes: &[u8]) -> Self {
        let (mut item, mut fields) = (String::new(), Vec::new());
        for line in dump_json(bytes) {
            let get_string = |key: &str| line[key].as_str().unwrap_or_default();
            match get_string("kind") {
                "item" => item = format!("{} {}", get_string("type"), get_string("owner")),
                "field" => fields.push((
                    format!("{item} / {} = {}", get_string("name"), get_string("value")),
                    get_usize(&line, "offset"),
                )),
                _ => {}
            }
        }
        Self(fields)
    }

    /// Returns the offset of the first field whose path contains the `*`-separated parts of `pattern`, in
    /// order.
    pub fn find(&self, pattern: &str) -> usize {
        let matches = |path: &str| {
            pattern.split('*').try_fold(path, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        self.0
            .iter()
            .find(|(path, _)| matches(path))
            .unwrap_or_else(|| panic!("no field matches `{pattern}`"))
            .1
    }
}

pub fn with_checksums(mut bytes: Vec<u8>) -> Vec<u8> {
    dexsmith_dex::update_checksums(&mut bytes);
    bytes
}

pub fn overwrite_bytes(bytes: &[u8], offset: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset..][..new.len()].copy_from_slice(new);
    bytes
}

/// Returns the rule of each error that the structure check reports for `bytes`.
pub fn list_violated_rules(bytes: &[u8]) -> Vec<&'static str> {
    check_structure(bytes)
        .iter()
        .filter(|finding| finding.is_error())
        .map(|finding| finding.code.name())
        .collect()
}

/// Returns the offset of the second member's header in `container`.
pub fn find_second_member(container: &[u8]) -> usize {
    DexFile::parse_all(container).unwrap()[1].header_offset()
}
