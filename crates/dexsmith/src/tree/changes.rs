//! Finds the edits in a tree, and compiles all but its smali to entries of an archive.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dexsmith_apk::MANIFEST;
use dexsmith_apk::limits::MAX_INFLATED_ENTRY;
use dexsmith_base::{InFile, try_collect_ordered};
use dexsmith_resources::RESOURCES;
use dexsmith_resources::attributes::Attr;
use dexsmith_resources::compile::{ArchiveFiles, SourceFile, Sources, compile};
use dexsmith_resources::table::{APP_PACKAGE_ID, Table, build_empty_table};
use dexsmith_resources::xml::{Document, is_binary_xml};
use rayon::prelude::*;

use super::files::{is_ignored_file, list_input_files, to_entry_name};
use super::index::{Index, compute_digest};
use super::metadata::Metadata;
use super::{METADATA_PATH, is_tree, read_framework_tables};
use crate::app::ApkFile;
use crate::resources::LoadedResources;
use crate::{Error, ErrorKind, Result};

/// A tree, and how it differs from what was decoded. In Apktool's tree, every file counts as changed.
pub struct SourceTree {
    pub root: PathBuf,
    pub metadata: Metadata,
    pub index: Option<Index>,
    /// The path of every input file.
    pub paths: Vec<String>,
    pub changed_paths: Vec<String>,
    pub deleted_paths: Vec<String>,
}

/// The changes to an archive.
#[derive(Default)]
pub struct EntryChanges {
    /// The new content of each entry, or `None` to remove it.
    pub entries: BTreeMap<String, Option<Vec<u8>>>,
    /// A description of each change of a resource.
    pub descriptions: Vec<String>,
}

/// The entries of an APK, or of none.
struct BaseFiles<'a>(Option<&'a ApkFile>);

impl ArchiveFiles for BaseFiles<'_> {
    fn has_file(&self, name: &str) -> bool {
        self.0.is_some_and(|apk| apk.get_entry_size(name).is_some())
    }

    fn read_file(&self, name: &str) -> Option<Vec<u8>> {
        self.0?.read_entry_after(&self.0?.changes, name).ok()?.map(Vec::from)
    }
}

impl SourceTree {
    pub fn open(root: &Path) -> Result<Self> {
        let _span = tracing::debug_span!("read_tree").entered();
        if !is_tree(root) {
            let error = Error::new(
                ErrorKind::NotFound,
                format_args!("this is not a decoded tree: it has no {METADATA_PATH}"),
            );
            return Err(error.in_file(root.display()));
        }
        let (metadata, index) = (Metadata::read(&root.join(METADATA_PATH))?, Index::read(root)?);
        let get_digest = |path: &str| index.as_ref()?.0.get(path).copied();
        let mut paths = list_input_files(root)?;
        paths.retain(|path| get_digest(path).is_some() || !is_ignored_file(path));
        let has_changed = |buffer: &mut Vec<u8>, path: &String| match get_digest(path) {
            Some(digest) => {
                read_file(&root.join(path), buffer).map(|()| compute_digest(path, buffer) != digest)
            }
            None => Ok(true),
        };
        let is_changed = try_collect_ordered(paths.par_iter().map_init(Vec::new, has_changed))?;
        let changed_paths = paths
            .iter()
            .zip(is_changed)
            .filter(|(_, is_changed)| *is_changed)
            .map(|(path, _)| path.clone())
            .collect();
        let indexed_paths = index.iter().flat_map(|index| index.0.keys());
        let deleted_paths =
            indexed_paths.filter(|path| paths.binary_search(path).is_err()).cloned().collect();
        Ok(Self { root: root.to_owned(), metadata, index, paths, changed_paths, deleted_paths })
    }

    fn has_path(&self, path: &str) -> bool {
        self.paths.binary_search_by(|other| other.as_str().cmp(path)).is_ok()
    }

    pub fn read_file(&self, path: &str) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        read_file(&self.root.join(path), &mut content).map(|()| content)
    }

    /// Returns the changes that the files other than smali make to `base`. If `is_original`, the tree was decoded
    /// from `base`, and what was deleted from it is removed.
    pub fn compute_changes(
        &self,
        base: Option<&ApkFile>,
        is_original: bool,
        frameworks: &[PathBuf],
    ) -> Result<EntryChanges> {
        let _span = tracing::debug_span!("compile_resources").entered();
        let (archive, mut changes) = (BaseFiles(base), EntryChanges::default());
        let has_binary_resources = self.has_path(RESOURCES)
            || self.has_path(MANIFEST)
                && is_binary_xml(&self.read_file(MANIFEST)?)
                && !self.has_path("res/values/public.xml");
        let is_compiled =
            |path: &&String| !has_binary_resources && (*path == MANIFEST || path.starts_with("res/"));
        let is_file = |path: &&String| !path.starts_with("smali") && *path != METADATA_PATH;
        let (mut compiled, copied): (Vec<_>, Vec<_>) =
            self.changed_paths.iter().filter(is_file).partition(is_compiled);
        let deleted = self.deleted_paths.iter().filter(|_| is_original).filter(is_file);
        let (deleted_sources, deleted_copies): (Vec<_>, Vec<_>) = deleted.partition(is_compiled);
        if !self.has_path(MANIFEST) && (is_original || base.is_none()) {
            return Err(Error::new(ErrorKind::NotFound, format_args!("the tree has no {MANIFEST}"))
                .in_file(self.root.display()));
        }
        changes.entries.extend(deleted_copies.into_iter().map(|path| (to_entry_name(path).to_owned(), None)));
        let contents = try_collect_ordered(copied.par_iter().map(|path| {
            let (name, content) = (to_entry_name(path), self.read_file(path)?);
            let is_same = base.and_then(|apk| apk.get_entry_size(name)) == Some(content.len() as u64)
                && archive.read_file(name).as_ref() == Some(&content);
            Ok((!is_same).then(|| (name.to_owned(), Some(content))))
        }))?;
        changes.entries.extend(contents.into_iter().flatten());

        let manifest_path = MANIFEST.to_owned();
        if self.changed_paths.iter().any(|path| path == METADATA_PATH)
            && self.has_path(MANIFEST)
            && is_compiled(&&manifest_path)
            && !compiled.contains(&&manifest_path)
        {
            compiled.push(&manifest_path);
        }
        if !compiled.is_empty() || !deleted_sources.is_empty() {
            let deleted_paths = Vec::from_iter(deleted_sources.into_iter().cloned());
            self.compile_resources(
                &archive,
                &compiled,
                is_original.then_some(&deleted_paths),
                frameworks,
                &mut changes,
            )?;
        }
        Ok(changes)
    }

    fn compile_resources(
        &self,
        archive: &BaseFiles<'_>,
        paths: &[&String],
        deleted_paths: Option<&Vec<String>>,
        frameworks: &[PathBuf],
        changes: &mut EntryChanges,
    ) -> Result<()> {
        let contents = try_collect_ordered(paths.par_iter().map(|path| self.read_file(path)))?;
        let files = paths.iter().zip(&contents).map(|(path, content)| SourceFile {
            path,
            display_path: self.root.join(path).display().to_string(),
            content,
        });
        let old_manifest = archive.0.and_then(|apk| apk.manifest.as_ref());
        let old_package = old_manifest.map_or("", |manifest| &manifest.package);
        let old_table =
            archive.0.map(|apk| apk.read_entry_after(&apk.changes, RESOURCES)).transpose()?.flatten();
        // An app without resources has no table, or a table without a package.
        let old_table =
            old_table.filter(|bytes| Table::parse(bytes).ok().is_none_or(|table| table.has_package()));
        let create_table = || {
            build_empty_table(old_package, self.metadata.get_package_id().unwrap_or(APP_PACKAGE_ID)).into()
        };
        let table_path = format!("{}/{RESOURCES}", archive.0.map_or("", |apk| &apk.path));
        let table = old_table.clone().unwrap_or_else(create_table);
        let resources = LoadedResources::parse(
            vec![(table_path.clone(), table.clone())],
            read_framework_tables(frameworks)?,
        )?;
        let sources = Sources {
            files: &Vec::from_iter(files),
            deleted_paths: deleted_paths.map(Vec::as_slice),
            min_sdk: self
                .metadata
                .get_min_sdk()
                .or(old_manifest.map(|manifest| manifest.min_sdk))
                .unwrap_or(1),
            complete_manifest: &|manifest, previous| self.metadata.complete_manifest(manifest, previous),
        };
        let output = compile(resources.get(), archive, &sources)?;

        // `Resources.getIdentifier(name, type, getPackageName())` needs the table's package to follow the app's.
        let new_manifest =
            output.files.get(MANIFEST).and_then(|content| Document::parse(content.as_deref()?).ok());
        let new_package = new_manifest
            .as_ref()
            .and_then(|manifest| manifest.get_name(manifest.root(), Attr::Plain("package")));
        let mut new_table = output.table;
        if old_table.is_some() || new_table.is_some() {
            let table = Table::parse(new_table.as_deref().unwrap_or(&table)).in_file(&table_path)?;
            let name = self.metadata.get_package_name().or(new_package.as_deref());
            let old_name = table.describe_main_package().map(|(_, name)| name).unwrap_or_default();
            if let Some(name) = name.filter(|name| old_name == old_package && *name != old_name) {
                new_table = Some(table.with_package_name(name)?);
            }
        }
        changes.entries.extend(new_table.map(|table| (RESOURCES.to_owned(), Some(table))));
        changes.entries.extend(output.files);
        for resource in output.changed_resources {
            let verb = match (resource.existed, resource.exists) {
                (false, _) => "added",
                (_, false) => "removed",
                _ => "changed",
            };
            changes
                .descriptions
                .push(format!("{verb} resource {} ({:#010x})", resource.reference, resource.id));
        }
        Ok(())
    }
}

/// Replaces the content of `buffer` with that of the file `path`.
fn read_file(path: &Path, buffer: &mut Vec<u8>) -> Result<()> {
    buffer.clear();
    let read = std::fs::File::open(path).and_then(|file| {
        std::io::Read::read_to_end(&mut std::io::Read::take(file, MAX_INFLATED_ENTRY + 1), buffer)
    });
    match read.map_err(|error| Error::io(path, error))? as u64 {
        0..=MAX_INFLATED_ENTRY => Ok(()),
        _ => Err(Error::limit_exceeded(format_args!(
            "the file exceeds the limit of {} MiB",
            MAX_INFLATED_ENTRY >> 20
        ))
        .in_file(path.display())),
    }
}
