//! One archive of an app, and the changes to its non-code entries.

use std::borrow::Cow;
use std::ffi::OsString;
use std::sync::Arc;

use bytes::Bytes;
use dexsmith_apk::{Archive, Changes, MANIFEST, Manifest, ManifestEdits, is_unloaded_dex};
use dexsmith_base::InFile;

use crate::{App, Error, Result};

/// An APK, JAR or ZIP.
#[derive(Debug, Clone)]
pub(crate) struct ApkFile {
    /// The file name within a set of splits. Empty for a single archive.
    pub name: String,
    /// `name` as the operating system encodes it, which may not be UTF-8.
    pub file_name: OsString,
    /// The path for diagnostics.
    pub path: String,
    pub archive: Arc<Archive<Bytes>>,
    pub manifest: Option<Manifest>,
    pub changes: Changes<'static>,
}

impl ApkFile {
    /// Returns the content of `entry`. An uncompressed entry shares the memory of `archive`.
    pub fn read(archive: &Archive<Bytes>, entry: &dexsmith_apk::Entry) -> Result<Bytes> {
        Ok(match archive.read(entry)? {
            Cow::Borrowed(stored) => archive.storage().slice_ref(stored),
            Cow::Owned(inflated) => inflated.into(),
        })
    }

    /// Returns the content of the entry `name` after `changes`, or `None` if there is no such entry.
    pub(super) fn read_edited_entry(&self, name: &str) -> Result<Option<Cow<'_, [u8]>>> {
        match self.changes.get(name) {
            Some(content) => Ok(content.map(Cow::Borrowed)),
            None => {
                self.archive.entry(name).map(|entry| self.archive.read(entry)).transpose().in_file(&self.path)
            }
        }
    }

    /// Returns true if `name` is in a directory in which the archive has entries.
    pub(super) fn has_sibling_entry(&self, name: &str) -> bool {
        let directory = name.rfind('/').map(|slash| &name[..=slash]);
        directory.is_some_and(|directory| {
            self.archive.entries().iter().any(|other| other.name().starts_with(directory))
        })
    }

    /// Returns the split name in the manifest, or `None` for a base APK.
    pub fn split_name(&self) -> Option<&str> {
        self.manifest.as_ref()?.split.as_deref()
    }

    /// Returns the prefix that qualifies an entry name within the app, such as `split.apk/`.
    pub fn name_prefix(&self) -> String {
        if self.name.is_empty() { String::new() } else { format!("{}/", self.name) }
    }

    /// Returns the entries that are named like DEX files but that Android does not load, after `changes`.
    pub fn list_ignored_dex_names(&self) -> Vec<&str> {
        let stored = self.archive.dex_entries();
        let mut names: Vec<_> = stored.ignored.iter().map(|entry| entry.name()).collect();
        for (name, content) in
            self.changes.iter().filter(|(name, _)| is_unloaded_dex(name, stored.loaded.len()))
        {
            names.retain(|&other| other != name);
            names.extend(content.map(|_| name));
        }
        names
    }

    /// Parses the manifest again if `entry` is the manifest.
    pub fn refresh_manifest(&mut self, entry: &str) {
        if entry == MANIFEST {
            self.manifest = self.archive.read_manifest_after(&self.changes).unwrap_or_default();
        }
    }
}

impl App {
    pub(crate) fn get_base_apk(&self) -> Result<&ApkFile> {
        self.check_editable()?;
        let no_archive_error = || {
            Error::invalid_operation("the input contains only DEX code, and has no manifest or other entries")
                .in_file(&self.name)
        };
        self.apks.first().ok_or_else(no_archive_error)
    }

    /// Returns the binary manifest as XML text, with resources, enums and flags shown by name. If the
    /// input is a binary XML file, returns its text.
    pub fn manifest_xml(&self) -> Result<String> {
        self.manifest_xml_with(crate::resources::Syntax::Readable)
    }

    /// Edits the binary manifest, and returns a description of each change.
    pub fn edit_manifest(&mut self, edits: &ManifestEdits) -> Result<Vec<String>> {
        if edits.is_empty() {
            return Ok(Vec::new());
        }
        self.edit_all_variants(|variant| variant.edit_variant_manifest(edits))
    }

    fn edit_variant_manifest(&mut self, edits: &ManifestEdits) -> Result<Vec<String>> {
        let base = self.get_base_apk()?;
        if base.manifest.as_ref().is_some_and(|manifest| manifest.split.is_some()) {
            let error = Error::invalid_operation(
                "this is a split, and Android reads these settings from the base APK",
            );
            return Err(error
                .in_file(&base.path)
                .with_help("use the base APK or the whole set as the input"));
        }
        let mut apk_changes = Vec::from_iter(self.apks.iter().map(|apk| apk.changes.clone()));
        let mut descriptions = base.archive.edit_manifest(edits, &mut apk_changes[0]).in_file(&base.path)?;
        self.check_permission_names(&edits.add_permissions, &apk_changes[0])?;
        let config = self.manifest().and_then(|manifest| manifest.network_security_config);
        if let Some(id) = config.filter(|_| edits.cleartext || edits.trust_user_certs) {
            for (split, changes) in self.apks.iter().zip(&mut apk_changes).skip(1) {
                let in_split = split.archive.edit_network_config(id, edits, changes).in_file(&split.path)?;
                descriptions.extend(
                    in_split
                        .into_iter()
                        .flatten()
                        .map(|description| format!("{description} of {}", split.name)),
                );
            }
        }
        self.apks.iter_mut().zip(apk_changes).for_each(|(apk, changes)| apk.changes = changes);
        self.apks[0].refresh_manifest(MANIFEST);
        Ok(descriptions)
    }

    /// Like [`add_file`](Self::add_file), but never compiles `content`.
    pub(crate) fn put_file(&mut self, entry: &str, content: Vec<u8>) -> Result<bool> {
        self.check_is_not_code(entry)?;
        let has_sibling = |apk: &ApkFile| apk.has_sibling_entry(entry);
        let containing_index = self.apks.iter().position(|apk| apk.archive.entry(entry).is_some());
        let apk_index = containing_index.or_else(|| self.apks.iter().position(has_sibling)).unwrap_or(0);
        self.put_entry(apk_index, entry, content);
        Ok(containing_index.is_some())
    }

    /// Sets the content of `entry` in the APK at `apk_index`. Saving checks the classes that it names.
    pub(crate) fn put_entry(&mut self, apk_index: usize, entry: &str, content: Vec<u8>) {
        self.apks[apk_index].changes.put(entry, content);
        self.apks[apk_index].refresh_manifest(entry);
        self.output_checks.added_entries.insert(entry.to_owned());
    }

    /// Removes a non-code entry from every APK that contains it.
    pub fn remove_file(&mut self, entry: &str) -> Result<()> {
        self.check_is_not_code(entry)?;
        let contains_entry = |apk: &ApkFile| {
            apk.archive.entry(entry).is_some() || apk.changes.iter().any(|(name, _)| name == entry)
        };
        if !self.apks.iter().any(contains_entry) {
            let names = self.apks.iter().flat_map(|apk| apk.archive.entries()).map(|entry| entry.name());
            let error = Error::new(crate::ErrorKind::NotFound, format_args!("there is no entry `{entry}`"));
            return Err(dexsmith_search::suggest_paths(error.in_file(&self.name), entry, names));
        }
        for apk in self.apks.iter_mut().filter(|apk| contains_entry(apk)) {
            apk.changes.remove(entry);
            apk.refresh_manifest(entry);
        }
        Ok(())
    }

    /// Fails if `entry` is a DEX that Android loads, or would load next. Changing it as a file would bypass
    /// verification, and could change which other DEX files are loaded.
    fn check_is_not_code(&self, entry: &str) -> Result<()> {
        let base = self.get_base_apk()?;
        let next_dex_name = dexsmith_apk::dex_name(
            self.dex_entries.iter().filter(|dex_entry| dex_entry.slot.archive_index == Some(0)).count(),
        );
        if entry == next_dex_name
            || self.dex_entries.iter().any(|dex_entry| dex_entry.slot.entry_name == entry)
        {
            let error = Error::invalid_operation(format_args!("`{entry}` is code that Android loads"))
                .in_file(&base.path);
            return Err(error.with_help("use a DEX as a patch to add its classes, or use `.remove class`"));
        }
        Ok(())
    }
}
