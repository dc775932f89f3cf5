//! The directory that each DEX of an app is disassembled into.

use std::path::PathBuf;

use foldhash::{HashMap, HashSet};

use crate::{App, InputFormat};
use dexsmith_analysis::Dex;

const MAX_SPLIT_NAME_LENGTH: usize = 100;

/// Names directories as Apktool does: `smali`, `smali_classes2` and so on. Later members of a container
/// append `@2`, `@3`, and the directories of a split are below `split_NAME`. A single DEX input has no
/// directory.
pub(crate) struct DirectoryLayout<'a> {
    app: &'a App,
    /// The directory of each APK.
    apk_directories: Vec<String>,
    /// The directory of each feature module of an app bundle.
    module_directories: HashMap<&'a str, String>,
}

impl<'a> DirectoryLayout<'a> {
    pub fn new(app: &'a App) -> Self {
        let mut used_names = HashSet::default();
        let mut allocate_directory = |split: &str, index: usize| {
            let sanitized = split.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
            let name = format!("split_{}", String::from_iter(sanitized.take(MAX_SPLIT_NAME_LENGTH)));
            if used_names.insert(name.to_ascii_lowercase()) { name } else { format!("{name}@{index}") }
        };
        let apk_directories = Vec::from_iter(app.apks.iter().enumerate().map(|(apk_index, apk)| {
            let split = apk.split_name().filter(|_| app.kind() != InputFormat::Archive);
            split.map_or_else(String::new, |split| allocate_directory(split, apk_index))
        }));
        let mut module_directories = HashMap::default();
        for (index, dex_entry) in app.dex_entries.iter().enumerate() {
            let (module, _) = split_module_path(&dex_entry.slot.entry_name);
            if app.kind() == InputFormat::AppBundle && module != "base" {
                module_directories.entry(module).or_insert_with(|| allocate_directory(module, index));
            }
        }
        Self { app, apk_directories, module_directories }
    }

    pub fn for_dex(&self, dex: &Dex<'_>) -> PathBuf {
        let dex_entry = &self.app.dex_entries[dex.file_index];
        let member = dex
            .name
            .strip_prefix(&self.app.format_entry_name(dex_entry))
            .unwrap_or_default()
            .replace('/', "@");
        let is_whole_file = member.is_empty() && matches!(dex.file.next_member(), Ok(None));
        let mut directory = dex_entry.slot.archive_index.map_or("", |index| &self.apk_directories[index]);
        let stem = match self.app.kind() {
            InputFormat::AppBundle => {
                let (module, file_name) = split_module_path(&dex_entry.slot.entry_name);
                directory = self.module_directories.get(module).map_or("", String::as_str);
                file_name.to_owned()
            }
            InputFormat::Dex if self.app.dex_entries.len() == 1 && is_whole_file => return PathBuf::new(),
            InputFormat::Dex => dexsmith_apk::dex_name(dex.file_index),
            _ => dex_entry.slot.entry_name.clone(),
        };
        let name = match stem.trim_end_matches(".dex") {
            "classes" => format!("smali{member}"),
            other => format!("smali_{other}{member}"),
        };
        [directory, &name].iter().collect()
    }
}

/// Returns the module name and the file name in `path`, such as `base/dex/classes.dex`.
fn split_module_path(path: &str) -> (&str, &str) {
    path.split_once("/dex/").unwrap_or(("", path))
}
