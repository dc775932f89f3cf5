//! Assembles the smali directories of a tree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dexsmith_base::Source;

use super::changes::SourceTree;
use crate::app::ApkFile;
use crate::{App, ChangeKind, EditOptions, EditReport, Result, VerifyMode};

fn is_smali(path: &str) -> bool {
    path.starts_with("smali") && path.ends_with(".smali")
}

/// Returns the index of the DEX that the directory `name` represents, if Android loads it with the app.
fn parse_dex_index(name: &str) -> Option<usize> {
    // The later members of a container have a suffix.
    match name.split('@').next()?.strip_prefix("smali")? {
        "" => Some(0),
        suffix => suffix
            .strip_prefix("_classes")?
            .parse::<usize>()
            .ok()
            .filter(|&number| number >= 2)
            .map(|number| number - 1),
    }
}

fn get_top_directory(path: &str) -> &str {
    path.split('/').next().unwrap_or(path)
}

fn is_app_smali(path: &str) -> bool {
    is_smali(path) && parse_dex_index(get_top_directory(path)).is_some()
}

impl SourceTree {
    /// Returns the directories of the app's own code, in load order.
    pub fn list_app_directories(&self) -> Vec<PathBuf> {
        let names = self.paths.iter().filter(|path| is_app_smali(path)).map(|path| get_top_directory(path));
        let mut names = Vec::from_iter(names);
        names.dedup();
        names.sort_by_key(|name| parse_dex_index(name));
        names.into_iter().map(|name| self.root.join(name)).collect()
    }

    /// Applies the edits of the app's own smali to `app`, which the tree was decoded from.
    pub fn assemble_edits(&self, app: &mut App, options: &EditOptions) -> Result<EditReport> {
        let changed = Vec::from_iter(self.changed_paths.iter().filter(|path| is_app_smali(path)));
        if !self.deleted_paths.iter().any(|path| is_app_smali(path)) {
            if changed.is_empty() {
                return Ok(EditReport::default());
            }
            // The changed files suffice, unless one now defines another class, or repeats that of an unchanged file.
            let (mut edited, paths) =
                (app.clone(), Vec::from_iter(changed.iter().map(|path| self.root.join(path))));
            let mut report = edited.assemble_smali_into(&paths, false, options)?;
            let new_file_count = changed
                .iter()
                .filter(|path| self.index.as_ref().is_none_or(|index| !index.0.contains_key(**path)))
                .count();
            if report.changes.iter().filter(|change| change.action == ChangeKind::Added).count()
                == new_file_count
            {
                (*app, report.kept_classes, report.unchanged_classes) = (edited, 0, 0);
                return Ok(report);
            }
        }
        app.assemble_smali_into(&self.list_app_directories(), true, options)
    }

    /// Assembles each directory of the app's own code to its own DEX, without verification.
    pub fn assemble_app_directories(&self, options: &EditOptions) -> Result<Vec<(String, Vec<u8>)>> {
        let (mut files, options) = (Vec::new(), options.with_verify(VerifyMode::Skip));
        for directory in self.list_app_directories() {
            let (code, _) = App::assemble(&[directory], &options)?;
            // A directory whose pools overflow becomes several files, and the later ones are renumbered.
            for dex_entry in &code.dex_entries {
                let used_names =
                    |name: &String| self.paths.contains(name) || files.iter().any(|(used, _)| used == name);
                let name = (0..)
                    .map(dexsmith_apk::dex_name)
                    .find(|name| !used_names(name))
                    .expect("a tree is finite");
                files.push((name, code.cache_raw_content(dex_entry)?.to_vec()));
            }
        }
        Ok(files)
    }

    /// Assembles the directories of DEX files that Android does not load with the app, such as `smali_assets/ads`
    /// for `assets/ads.dex`. Returns the entries that differ from those of `base`.
    pub fn assemble_other_directories(
        &self,
        base: Option<&ApkFile>,
        options: &EditOptions,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut directories = Vec::<&str>::new();
        for path in self.paths.iter().filter(|path| is_smali(path) && !is_app_smali(path)) {
            if !directories.last().is_some_and(|directory| {
                path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
            }) {
                directories.push(self.find_package_root(path)?);
            }
        }
        let mut entries = BTreeMap::new();
        for directory in directories {
            let (name, paths) = (
                format!("{}.dex", directory.trim_start_matches("smali_").replace('@', "/")),
                [self.root.join(directory)],
            );
            let old = base.map(|apk| apk.read_entry_after(&apk.changes, &name)).transpose()?.flatten();
            let code = match old {
                None => App::assemble(&paths, options)?.0,
                Some(old) => {
                    let mut code = App::from_bytes(&name, old.into())?;
                    if code.assemble_smali_into(&paths, true, options)?.changes.is_empty() {
                        continue;
                    }
                    code
                }
            };
            entries.insert(name, code.to_bytes()?);
        }
        Ok(entries)
    }

    /// Returns the directory in which the package directories of the smali file `path` start.
    fn find_package_root<'p>(&self, path: &'p str) -> Result<&'p str> {
        let content = self.read_file(path)?;
        let source = Source::decode(path, &content);
        let header = source.text().lines().map(str::trim_start).find(|line| line.starts_with(".class"));
        let depth =
            header.and_then(|line| line.split(';').next()).map_or(0, |line| line.matches('/').count());
        Ok(path.rmatch_indices('/').nth(depth).map_or(get_top_directory(path), |(end, _)| &path[..end]))
    }
}
