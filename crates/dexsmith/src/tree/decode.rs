//! Writes an APK as a tree of source files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use dexsmith_apk::limits::MAX_XML_SIZE;
use dexsmith_apk::{CompressionMethod, MANIFEST, is_jar_manifest, is_signature_entry};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Quoted, pluralize, try_collect_ordered};
use dexsmith_fs::StagedTree;
use dexsmith_resources::layout::{PUBLIC_XML, SourceLayout, print_public_xml, print_values_file};
use dexsmith_resources::print::{Syntax, print_document};
use dexsmith_resources::table::Entry;
use dexsmith_resources::xml::{Document, is_binary_xml};
use dexsmith_resources::{RESOURCES, ResourceSet, nine_patch};
use dexsmith_smali::print::Options;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::files::{is_portable_path, list_input_files, to_copied_path};
use super::index::{Index, compute_digest};
use super::metadata::Metadata;
use super::{INDEX_PATH, METADATA_PATH, ORIGINAL_APK_PATH, is_tree, read_framework_tables};
use crate::app::ApkFile;
use crate::limits::MAX_LISTED_TREE_WARNINGS;
use crate::{App, DisassembleOptions, Error, InputFormat, Result, SmaliOptions};

/// The options of [`App::decode`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DecodeOptions {
    /// If true, the DEX files are copied, and not disassembled.
    pub no_src: bool,
    /// If true, the manifest, the resource table and its files are copied in binary form.
    pub no_res: bool,
    /// If true, the smali has no debug information.
    pub no_debug_info: bool,
    /// If true, the output directory may have files. If it is a decoded tree, its source files are replaced, and
    /// any edits in them are lost.
    pub force: bool,
    /// The framework APKs whose resources the app refers to, besides Android's public ones.
    pub frameworks: Vec<PathBuf>,
}

dexsmith_base::impl_setters!(DecodeOptions {
    with_no_src => no_src: bool,
    with_no_res => no_res: bool,
    with_no_debug_info => no_debug_info: bool,
    with_force => force: bool,
    with_frameworks => frameworks: Vec<PathBuf>,
});

/// The counts of what [`App::decode`] has written.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DecodeReport {
    /// The number of smali files.
    pub classes: usize,
    /// The number of resources that were decoded.
    pub resources: usize,
    /// The number of source files other than smali.
    pub files: usize,
}

/// What a file of the tree has.
enum FileContent<'a> {
    /// An entry of the archive, as it is.
    Copied(&'a str),
    /// The file of a resource, which is decoded if it is binary XML or a 9-patch.
    Resource(&'a str),
    Values(&'a [Entry<'a>]),
    PublicXml,
    Generated(&'a [u8]),
}

impl App {
    /// Writes the APK to `directory` as a tree of smali, XML and other files, which [`App::build`] and Apktool can
    /// build. The tree includes the APK itself, so it can be moved.
    pub fn decode(&self, directory: impl AsRef<Path>, options: &DecodeOptions) -> Result<DecodeReport> {
        let (directory, apk) = (directory.as_ref(), self.get_base_apk()?);
        if self.kind() != InputFormat::Archive || !apk.archive.is_apk() {
            let help =
                if self.apks.len() > 1 { "decode each APK of the set" } else { "disassemble it instead" };
            return Err(Error::invalid_operation("only one APK can be decoded")
                .in_file(self.name())
                .with_help(help));
        } else if self.is_edited() {
            // The tree refers to the archive, so the edits must be in it.
            return self
                .reopen_from_bytes(self.to_bytes_with(dexsmith_apk::Signing::Keep)?)?
                .decode(directory, options);
        } else if !options.force && directory.read_dir().is_ok_and(|mut children| children.next().is_some()) {
            let error = Error::invalid_operation("the output directory is not empty")
                .with_code(DiagnosticCode::OutputConflict);
            return Err(error
                .in_file(directory.display())
                .with_help("nothing was written; choose another directory"));
        }
        let old_paths = if is_tree(directory) { list_input_files(directory)? } else { Vec::new() };
        let (tree, index) = (StagedTree::new(directory)?, Mutex::new(Vec::new()));
        let record_file = |path: &Path, content: &[u8]| {
            let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            let digest = compute_digest(&path, content);
            index.lock().unwrap_or_else(PoisonError::into_inner).push((path, digest));
        };
        let mut report = self.stage_files(apk, &tree, options, &record_file)?;
        if !options.no_src && !self.dex_entries.is_empty() {
            let print = Options::default()
                .with_use_locals(true)
                .with_sequential_labels(true)
                .with_accessor_comments(false);
            let style = SmaliOptions::default().with_print(print.with_debug_info(!options.no_debug_info));
            let smali_options = DisassembleOptions::default().with_style(style).with_portable_names(true);
            report.classes = self.stage_smali(&tree, &smali_options, Some(&record_file))?.0.classes;
        }
        let index = Index(index.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect());
        stage_file(&tree, INDEX_PATH, index.to_text().as_bytes())?;
        self.check_unchanged()?;
        tree.commit()?;
        // A stale file would become part of the next build.
        for path in
            old_paths.iter().filter(|path| !index.0.contains_key(*path)).map(|path| directory.join(path))
        {
            if !dexsmith_fs::is_same_file(&path, Path::new(self.name())) {
                std::fs::remove_file(&path).map_err(|error| Error::io(&path, error))?;
            }
        }
        Ok(report)
    }

    /// Stages every file except the smali and the index.
    fn stage_files(
        &self,
        apk: &ApkFile,
        tree: &StagedTree,
        options: &DecodeOptions,
        record_file: &(dyn Fn(&Path, &[u8]) + Sync),
    ) -> Result<DecodeReport> {
        let _span = tracing::debug_span!("decode_resources").entered();
        apk.archive.check_total_size(apk.archive.entries()).in_file(&apk.path)?;
        let loaded = match options.no_res {
            true => crate::resources::LoadedResources::empty(),
            false => self.load_resources_with(read_framework_tables(&options.frameworks)?)?,
        };
        let resources = loaded.get();
        resources.budget().add_input(apk.archive.bytes().len());
        let layout =
            SourceLayout::new(resources, |name| apk.archive.entry(name).is_some()).in_file(&apk.path)?;
        let resource_count = resources.list_resources().in_file(&apk.path)?.len();
        let mut metadata = Metadata::default();
        metadata.stored_patterns = list_stored_patterns(apk);
        let manifest =
            (!options.no_res).then(|| decode_manifest(apk, resources, &mut metadata)).transpose()?;
        let file_name = Path::new(self.name()).file_name().unwrap_or_default().to_string_lossy();
        let metadata = metadata.to_text(&file_name);

        let mut files = vec![(METADATA_PATH.to_owned(), FileContent::Generated(metadata.as_bytes()))];
        files.extend(
            manifest.as_ref().map(|text| (MANIFEST.to_owned(), FileContent::Generated(text.as_bytes()))),
        );
        files.extend((resource_count > 0).then(|| (PUBLIC_XML.to_owned(), FileContent::PublicXml)));
        files
            .extend(layout.values.iter().map(|(path, entries)| (path.clone(), FileContent::Values(entries))));
        files
            .extend(layout.files.iter().map(|(path, (_, name))| (path.clone(), FileContent::Resource(name))));
        let mut decoded_names = HashSet::from_iter(layout.files.values().map(|(_, name)| &**name));
        decoded_names.extend((resource_count > 0).then_some(RESOURCES));
        let dex_names =
            HashSet::from_iter(self.dex_entries.iter().map(|entry| entry.slot.entry_name.as_str()));
        for name in apk.archive.entries().iter().map(|entry| entry.name()).filter(|name| !name.ends_with('/'))
        {
            let is_at_root =
                dex_names.contains(name) || options.no_res && (name == RESOURCES || name.starts_with("res/"));
            let path = match name {
                _ if decoded_names.contains(name) || dex_names.contains(name) && !options.no_src => continue,
                MANIFEST if options.no_res => MANIFEST.to_owned(),
                _ if name == MANIFEST || is_signature_entry(name) || is_jar_manifest(name) => {
                    format!("original/{name}")
                }
                _ if is_at_root => name.to_owned(),
                _ => to_copied_path(name),
            };
            files.push((path, FileContent::Copied(name)));
        }
        let mut warnings = remove_unwritable_files(&mut files);
        let stage = |(path, content): &(String, FileContent<'_>)| {
            let (content, warning) = match content.produce(apk, resources, path) {
                // The entry stays in the original APK, and a build omits it as `sign` does.
                Err(error) if matches!(content, FileContent::Copied(_)) => {
                    return Ok(Some(error.into_warning()));
                }
                produced => produced?,
            };
            if !path.starts_with("original/") {
                record_file(Path::new(path), &content);
            }
            stage_file(tree, path, &content).map(|()| warning)
        };
        let (staged, copied) = rayon::join(
            || try_collect_ordered(files.par_iter().map(stage)),
            || stage_file(tree, ORIGINAL_APK_PATH, apk.archive.bytes()),
        );
        resources.budget().check().in_file(&apk.path).and(copied)?;
        warnings.extend(staged?.into_iter().flatten());
        let omitted_count = warnings.len().saturating_sub(MAX_LISTED_TREE_WARNINGS);
        warnings.truncate(MAX_LISTED_TREE_WARNINGS);
        warnings.extend((omitted_count > 0).then(|| {
            Diagnostic::warning(
                DiagnosticCode::OutputAdjusted,
                format!("{} also not decoded", pluralize(omitted_count, "more file was", "more files were")),
            )
        }));
        warnings.into_iter().for_each(|warning| self.warn(warning.in_file(&apk.path)));
        let file_count = files.iter().filter(|(path, _)| !path.starts_with("original/")).count();
        Ok(DecodeReport { classes: 0, resources: resource_count, files: file_count })
    }
}

impl<'a> FileContent<'a> {
    /// Returns the content of the file `path`, with a warning if it could not be decoded.
    fn produce(
        &self,
        apk: &'a ApkFile,
        resources: &ResourceSet<'_>,
        path: &str,
    ) -> Result<(Cow<'a, [u8]>, Option<Diagnostic>)> {
        let read_entry = |name| {
            apk.archive.read(apk.archive.entry(name).expect("the entry was listed")).in_file(&apk.path)
        };
        let text = match *self {
            Self::Generated(content) => return Ok((content.into(), None)),
            Self::Copied(name) => return Ok((read_entry(name)?, None)),
            Self::Values(entries) => print_values_file(resources, entries),
            Self::PublicXml => print_public_xml(resources),
            Self::Resource(name) => {
                // Any number of resources may share one file.
                resources
                    .budget()
                    .charge(apk.get_entry_size(name).unwrap_or(0) as usize)
                    .in_file(&apk.path)?;
                let bytes = read_entry(name)?;
                let document = match path {
                    _ if path.starts_with("res/raw/") || path.starts_with("res/raw-") => {
                        return Ok((bytes, None));
                    }
                    _ if path.ends_with(".9.png") => {
                        return Ok((
                            nine_patch::decode(&bytes, resources.budget()).map_or(bytes, Cow::Owned),
                            None,
                        ));
                    }
                    _ if !path.ends_with(".xml")
                        || !is_binary_xml(&bytes)
                        || bytes.len() as u64 > MAX_XML_SIZE =>
                    {
                        return Ok((bytes, None));
                    }
                    _ => Document::parse(&bytes),
                };
                match document {
                    Ok(document) => print_document(&document, resources, Syntax::Source),
                    Err(error) => {
                        let message = format!(
                            "{} was copied, because it cannot be decoded: {}",
                            Quoted(name),
                            error.message()
                        );
                        return Ok((
                            bytes.to_vec().into(),
                            Some(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message)),
                        ));
                    }
                }
            }
        };
        Ok((text.in_file(&apk.path)?.into_bytes().into(), None))
    }
}

fn stage_file(tree: &StagedTree, path: &str, content: &[u8]) -> Result<()> {
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
    tree.open_directory(Path::new(directory))?.add_file(name.as_ref(), content).map(drop)
}

/// Decodes the manifest, and moves its versions to `metadata`, with the table's package.
fn decode_manifest(apk: &ApkFile, resources: &ResourceSet<'_>, metadata: &mut Metadata) -> Result<String> {
    let (bytes, path) = (apk.read_xml(MANIFEST)?.unwrap_or_default(), format!("{}/{MANIFEST}", apk.path));
    let mut manifest = Document::parse(&bytes).in_file(&path)?;
    metadata.extract_from_manifest(&mut manifest);
    if let Some((id, name)) = resources.get_base_table().ok().and_then(|table| table.describe_main_package())
    {
        metadata.set_package(
            id,
            Some(name).filter(|name| apk.manifest.as_ref().is_none_or(|manifest| manifest.package != *name)),
        );
    }
    print_document(&manifest, resources, Syntax::Source).in_file(&path)
}

/// Returns each extension whose entries are all stored, and the names of the other stored entries.
fn list_stored_patterns(apk: &ApkFile) -> Vec<String> {
    let entries = apk.archive.entries().iter().filter(|entry| entry.size() > 0);
    let get_extension = |name| Path::extension(name).and_then(|extension| extension.to_str());
    let mut is_always_stored = BTreeMap::new();
    for entry in entries.clone() {
        *is_always_stored.entry(get_extension(Path::new(entry.name()))).or_insert(true) &=
            entry.method() == CompressionMethod::Stored;
    }
    let stored = entries.filter(|entry| entry.method() == CompressionMethod::Stored);
    let patterns = stored.map(|entry| {
        get_extension(Path::new(entry.name()))
            .filter(|&extension| is_always_stored[&Some(extension)])
            .unwrap_or(entry.name())
    });
    BTreeSet::from_iter(patterns).into_iter().map(String::from).collect()
}

/// Removes each file whose path is unsafe, or collides with an earlier one on a file system that ignores case.
/// Such a file is not in the index, so a build keeps it.
fn remove_unwritable_files(files: &mut Vec<(String, FileContent<'_>)>) -> Vec<Diagnostic> {
    // Each lowercase path of a file or a directory, with its original case if it is a directory.
    let (mut used_paths, mut warnings) = (HashMap::<String, Option<String>>::default(), Vec::new());
    files.retain(|(path, _)| {
        let directories = || path.match_indices('/').map(|(end, _)| &path[..end]);
        let is_writable = is_portable_path(path)
            && !used_paths.contains_key(&path.to_lowercase())
            && directories().all(|directory| {
                used_paths
                    .get(&directory.to_lowercase())
                    .is_none_or(|used| used.as_deref() == Some(directory))
            });
        if is_writable {
            used_paths.extend(
                directories().map(|directory| (directory.to_lowercase(), Some(directory.to_owned()))),
            );
            used_paths.insert(path.to_lowercase(), None);
        } else {
            let message = format!(
                "{} was not written, because its path is unsafe or collides with another; a build keeps it",
                Quoted(path)
            );
            warnings.push(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message));
        }
        is_writable
    });
    warnings
}
