//! The entries of an app's archives, and the text of those that are XML.

use bytes::Bytes;
use dexsmith_apk::limits::MAX_XML_SIZE;
use dexsmith_apk::{Changes, CompressionMethod, MANIFEST};
use dexsmith_base::{InFile, Source, escape_control_chars};
use dexsmith_resources::ResourceSet;
use dexsmith_resources::layout::find_stored_path;
use dexsmith_resources::print::{Syntax, print_document};
use dexsmith_resources::xml::{Document, is_binary_xml};
use serde::Serialize;

use super::LoadedResources;
use crate::app::ApkFile;
use crate::{App, Error, ErrorKind, Result};

/// An entry of an archive.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// The entry's name. In a set of splits, it starts with the file name of its APK. It is untrusted.
    pub name: String,
    /// The size of the content, in bytes.
    pub size: u64,
    /// The size in the archive, or `None` if an edit has added or replaced the entry.
    pub compressed_size: Option<u64>,
    /// Whether the archive has the entry in compressed form.
    pub compressed: bool,
}

impl ApkFile {
    /// Returns the content of the entry `name` after `changes`.
    pub(crate) fn read_entry_after(&self, changes: &Changes<'_>, name: &str) -> Result<Option<Bytes>> {
        match changes.get(name) {
            Some(content) => Ok(content.map(Bytes::copy_from_slice)),
            None => self
                .archive
                .entry(name)
                .map(|entry| Self::read(&self.archive, entry))
                .transpose()
                .in_file(&self.path),
        }
    }

    /// Returns the size of the entry `name` after the edits so far, or `None` if there is no such entry.
    pub(crate) fn get_entry_size(&self, name: &str) -> Option<u64> {
        match self.changes.get(name) {
            Some(content) => content.map(|content| content.len() as u64),
            None => self.archive.entry(name).map(|entry| entry.size()),
        }
    }

    /// Reads the entry `name` after the edits so far. Fails if it is too large for an XML file.
    pub(crate) fn read_xml(&self, name: &str) -> Result<Option<Bytes>> {
        check_xml_size(self.get_entry_size(name).unwrap_or(0))
            .in_file(format_args!("{}/{name}", self.path))?;
        self.read_entry_after(&self.changes, name)
    }
}

impl App {
    /// Returns the entries of each APK, in archive order. Directories are omitted.
    pub fn list_files(&self) -> Result<Vec<FileInfo>> {
        if self.apks.is_empty() {
            self.get_base_apk()?;
        }
        let mut files = Vec::new();
        for apk in &self.apks {
            let prefix = apk.name_prefix();
            let entries =
                apk.archive.entries().iter().filter(|entry| apk.changes.get(entry.name()).is_none());
            files.extend(entries.filter(|entry| !entry.name().ends_with('/')).map(|entry| FileInfo {
                name: format!("{prefix}{}", entry.name()),
                size: entry.size(),
                compressed_size: Some(entry.compressed_size()),
                compressed: entry.method() != CompressionMethod::Stored,
            }));
            files.extend(apk.changes.iter().filter_map(|(name, content)| {
                let size = content?.len() as u64;
                Some(FileInfo {
                    name: format!("{prefix}{name}"),
                    size,
                    compressed_size: None,
                    compressed: false,
                })
            }));
        }
        Ok(files)
    }

    /// Returns true if the app has the entry `path`, which may start with the file name of a split.
    pub fn has_file(&self, path: &str) -> bool {
        self.find_file(path).is_some()
    }

    /// Returns the first APK that has the entry `path`, and the entry's name in it.
    pub(crate) fn find_file<'p>(&self, path: &'p str) -> Option<(&ApkFile, &'p str)> {
        let in_split = self.apks.iter().filter_map(|apk| Some((apk, path.strip_prefix(&apk.name_prefix())?)));
        let mut candidates = self.apks.iter().map(|apk| (apk, path)).chain(in_split);
        candidates.find(|(apk, name)| apk.get_entry_size(name).is_some())
    }

    /// Returns the XML entry `path` as source text. A path such as `res/layout/main.xml` also finds the file of
    /// that resource if the build has shortened its name.
    pub fn show_xml(&self, path: &str) -> Result<String> {
        self.get_base_apk()?;
        let resources = self.load_resource_names();
        let stored_path = if self.has_file(path) { None } else { find_stored_path(resources.get(), path) };
        let Some((apk, name)) = self.find_file(stored_path.as_deref().unwrap_or(path)) else {
            let error = Error::new(ErrorKind::NotFound, format_args!("there is no entry `{path}`"));
            let files = self.list_files()?;
            let names = files.iter().map(|file| file.name.as_str());
            return Err(dexsmith_search::suggest_paths(error.in_file(self.name()), path, names));
        };
        let bytes = apk.read_xml(name)?.unwrap_or_default();
        let location = format!("{}/{name}", apk.path);
        if is_binary_xml(&bytes) || name == MANIFEST && !bytes.starts_with(b"<") {
            return format_xml(&bytes, resources.get(), Syntax::Source).in_file(location);
        }
        let source = Source::decode(name, &bytes);
        if source.is_lossy() || !source.text().trim_start().starts_with('<') {
            return Err(Error::invalid_operation("the entry is not XML").in_file(location));
        }
        let escape_line =
            |line: &str| line.split('\t').map(escape_control_chars).collect::<Vec<_>>().join("\t") + "\n";
        Ok(source.text().lines().map(escape_line).collect())
    }

    /// Like [`manifest_xml`](Self::manifest_xml), with the values in the given `syntax`.
    pub fn manifest_xml_with(&self, syntax: Syntax) -> Result<String> {
        if let Some(bytes) = &self.binary_xml {
            check_xml_size(bytes.len() as u64).in_file(self.name())?;
            return format_xml(bytes, LoadedResources::empty().get(), syntax).in_file(self.name());
        }
        if self.kind() == crate::InputFormat::AppBundle {
            let bytes = self.apks[0].archive.convert_module_manifest().in_file(self.name())?;
            return format_xml(&bytes, LoadedResources::empty().get(), syntax).in_file(self.name());
        }
        let base = self.get_base_apk()?;
        let missing = || Error::malformed(format_args!("entry {MANIFEST:?}: the archive has no such entry"));
        let bytes = base.read_xml(MANIFEST)?.ok_or_else(missing).in_file(&base.path)?;
        format_xml(&bytes, self.load_resource_names().get(), syntax)
            .in_file(format_args!("{}/{MANIFEST}", base.path))
    }
}

fn check_xml_size(size: u64) -> Result<()> {
    match size {
        0..=MAX_XML_SIZE => Ok(()),
        _ => Err(Error::limit_exceeded(format!(
            "the file exceeds the limit of {} MiB for XML",
            MAX_XML_SIZE >> 20
        ))),
    }
}

/// Decodes the binary XML in `bytes`, and raises the budget of `resources` by its size.
pub(crate) fn format_xml(bytes: &[u8], resources: &ResourceSet<'_>, syntax: Syntax) -> Result<String> {
    resources.budget().add_input(bytes.len());
    print_document(&Document::parse(bytes)?, resources, syntax)
}
