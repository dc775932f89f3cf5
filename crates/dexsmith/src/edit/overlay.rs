//! The files of a patch directory that are not code: `res/`, `AndroidManifest.xml`, `assets/` and `lib/`.

use std::path::{Path, PathBuf};

use dexsmith_apk::MANIFEST;
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Source, try_collect_ordered};
use dexsmith_resources::compile::{ArchiveFiles, SourceFile, Sources, compile};
use dexsmith_resources::edit::{list_file_variants, merge_manifest};
use dexsmith_resources::table::Table;
use rayon::prelude::*;

use super::patch_files::{DATA_DIRECTORIES, is_excluded};
use crate::tree::files::{is_ignored_file, list_files_below};
use crate::{App, Result};

/// The non-code files of one patch directory.
#[derive(Debug)]
pub(super) struct Overlay {
    root: PathBuf,
    /// The relative path and the content of each file, in order of path.
    files: Vec<(String, Vec<u8>)>,
}

impl Overlay {
    /// Reads the overlay in the directory `root`, except the `excluded` files. Returns `None` if it has no file.
    pub fn read(root: &Path, excluded: &[&Path]) -> Result<Option<Self>> {
        let mut paths = list_files_below(root, |name| name == MANIFEST || DATA_DIRECTORIES.contains(&name))?;
        // A `.smali` file is code wherever it is.
        paths.retain(|path| {
            !is_ignored_file(path) && !path.ends_with(".smali") && !is_excluded(&root.join(path), excluded)
        });
        let read_file =
            |path: String| dexsmith_fs::read_file(root.join(&path)).map(|content| (path, content));
        let files = try_collect_ordered(paths.into_par_iter().map(read_file))?;
        Ok((!files.is_empty()).then(|| Self { root: root.to_owned(), files }))
    }

    fn format_path(&self, path: &str) -> String {
        self.root.join(path).display().to_string()
    }

    /// Applies the overlay to one variant of an app, and returns a description of each change.
    pub fn apply(&self, app: &mut App) -> Result<Vec<String>> {
        let is_compiled = |path: &str| path == MANIFEST || path.starts_with("res/");
        if app.apks.is_empty() && !self.files.iter().any(|(path, _)| is_compiled(path)) {
            let message = "`assets/` and `lib/` are not applied, because the input contains only DEX code";
            app.warn(Diagnostic::warning(DiagnosticCode::IgnoredInput, message).in_file(self.root.display()));
            return Ok(Vec::new());
        }
        let mut descriptions = self.compile_resources(app)?;
        for (path, content) in &self.files {
            if path == MANIFEST {
                let source = Source::decode(self.format_path(path), content);
                descriptions.extend(app.edit_tables(|app, editor| {
                    app.edit_xml_entry(0, MANIFEST, |manifest| merge_manifest(editor, manifest, &source))
                })?);
            } else if !is_compiled(path) {
                descriptions.push(describe_file(path, app.put_file(path, content.clone())?));
            }
        }
        Ok(descriptions)
    }

    fn compile_resources(&self, app: &mut App) -> Result<Vec<String>> {
        let files = self.files.iter().filter(|(path, _)| path.starts_with("res/"));
        let files = Vec::from_iter(files.map(|(path, content)| SourceFile {
            path,
            display_path: self.format_path(path),
            content,
        }));
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let (resources, apk_indices) = app.load_editable_resources()?;
        let min_sdk = app.min_sdk().unwrap_or(1);
        let sources = Sources { files: &files, deleted_paths: None, min_sdk, complete_manifest: &|_, _| {} };
        let output = compile(resources.get(), &*app, &sources)?;
        for file in &files {
            let newer_copies = list_file_variants(resources.get(), file.path).into_iter().filter(|variant| {
                variant.is_newer_copy
                    && files.binary_search_by_key(&&*variant.source_path, |file| file.path).is_err()
            });
            for variant in newer_copies {
                let warning = create_newer_copy_warning(&variant.source_path);
                app.warn(warning.in_file(&file.display_path).with_help("add that file to the patch too"));
            }
        }
        let mut descriptions = Vec::from_iter(output.changed_resources.iter().map(|resource| {
            let verb = if resource.existed { "changed" } else { "added" };
            format!("{verb} resource {} ({:#010x})", resource.reference, resource.id)
        }));
        let split_tables =
            output.split_tables.iter().map(|(&index, bytes)| Ok((apk_indices[index], Table::parse(bytes)?)));
        let split_tables = split_tables.collect::<Result<Vec<_>>>().in_file(app.name())?;
        for (name, content) in output.files {
            let Some(content) = content else {
                app.remove_file(&name)?;
                descriptions.push(format!("removed file {name}"));
                continue;
            };
            // Android opens a resource's file in the APK whose table has its path.
            let existing_index = app.apks.iter().position(|apk| apk.get_entry_size(&name).is_some());
            let find_table =
                || split_tables.iter().find(|(_, table)| table.strings.find_string(&name).is_some());
            app.put_entry(existing_index.or_else(|| Some(find_table()?.0)).unwrap_or(0), &name, content);
            descriptions.push(describe_file(&name, existing_index.is_some()));
        }
        drop(split_tables);
        app.put_tables(
            &apk_indices,
            output.table.map(|table| (0, table)).into_iter().chain(output.split_tables),
        );
        Ok(descriptions)
    }
}

impl ArchiveFiles for App {
    fn has_file(&self, name: &str) -> bool {
        self.apks.iter().any(|apk| apk.get_entry_size(name).is_some())
    }

    fn read_file(&self, name: &str) -> Option<Vec<u8>> {
        self.apks.iter().find_map(|apk| apk.read_entry_after(&apk.changes, name).ok()?).map(Vec::from)
    }
}

fn describe_file(name: &str, is_replaced: bool) -> String {
    format!("{} file {name}", if is_replaced { "replaced" } else { "added" })
}

/// Creates the warning that the file `source_path` takes precedence over an edited one.
pub(super) fn create_newer_copy_warning(source_path: &str) -> Diagnostic {
    let message = format!("newer versions of Android load `{source_path}` instead of this file");
    Diagnostic::warning(DiagnosticCode::NoEffect, message)
}
