//! Finds smali files, and assembles them in parallel.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dexsmith_base::{InFile, try_collect_ordered};
use dexsmith_smali::{Assembler, Assembly, MAX_ERRORS, MAX_SOURCE_SIZE, Source};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::NewClass;
use crate::{EditOptions, Error, ErrorKind, Result};
use dexsmith_edit::{SourceFile, SourceLoader, Transaction};
use dexsmith_fs::{TEMPORARY_PREFIX, has_extension};

/// The number of files in one task. Adjacent files share most references, so one thread interns them once.
const FILES_PER_TASK: usize = 16;
/// The directory depth at which the walk becomes parallel. A tree has enough packages there to distribute.
const PARALLEL_DEPTH: usize = 2;

/// A list of smali files. The files of a directory are in natural order: `smali`, `smali_classes2`,
/// `smali_classes10`.
pub(crate) struct SmaliFiles(pub Vec<Arc<Path>>);

/// The path of a smali file that is read again only to show a diagnostic.
#[derive(Debug)]
struct SmaliPath(Arc<Path>);

impl SourceLoader for SmaliPath {
    fn load_source(&self) -> Option<Source<'static>> {
        // A pipe cannot be read twice.
        let bytes = self.0.is_file().then(|| std::fs::read(&self.0).ok())??;
        Some(Source::decode(self.0.to_string_lossy(), &bytes).into_owned())
    }
}

impl SmaliFiles {
    /// Lists each file in `paths`, whatever its extension, and every `.smali` file below each directory.
    pub fn find(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let mut files: Vec<Arc<Path>> = Vec::new();
        for path in paths.iter().map(AsRef::as_ref) {
            let first_index = files.len();
            if !path.is_dir() {
                files.push(path.into());
                continue;
            }
            files.extend(list_files(path, &["smali"])?);
            if files.len() == first_index {
                return Err(Error::new(ErrorKind::NotFound, "the directory contains no .smali file")
                    .in_file(path.display()));
            }
        }
        Ok(Self(files))
    }

    /// Like [`find`](Self::find), but removes duplicate paths.
    pub(super) fn find_distinct(paths: &[impl AsRef<Path>]) -> Result<Self> {
        let (mut files, mut seen) = (Self::find(paths)?, foldhash::HashSet::default());
        if paths.len() > 1 {
            files.0.retain(|file| seen.insert(file.clone()));
        }
        Ok(files)
    }

    /// Assembles every file for which `skip` returns `None`, and returns the assemblies with the other
    /// results of `skip`. `create_state` creates each thread's argument to `skip`. The error contains the
    /// diagnostics of all files.
    pub(super) fn assemble<S, T: Send>(
        &self,
        options: &EditOptions,
        create_state: impl Fn() -> S + Sync,
        skip: impl Fn(&mut S, &[u8]) -> Option<T> + Sync,
    ) -> Result<(Vec<Assembly>, Vec<T>)> {
        let (next, error_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = |_| {
            let mut assembler =
                Assembler::default().with_conflicting_members(options.allow_conflicting_members);
            let (mut state, mut buffer) = (create_state(), Vec::new());
            let (mut errors, mut skipped) = (Vec::new(), Vec::new());
            while error_count.load(Ordering::Relaxed) <= MAX_ERRORS {
                let first_index = next.fetch_add(FILES_PER_TASK, Ordering::Relaxed);
                let Some(files) = self.0.get(first_index..) else { break };
                for (file_index, path) in (first_index..).zip(files.iter().take(FILES_PER_TASK)) {
                    let bytes = read_source(path, &mut buffer)?;
                    if let Some(reason) = skip(&mut state, bytes) {
                        skipped.push(reason);
                    } else if let Err(diagnostics) =
                        assembler.add(&Source::decode(path.to_string_lossy(), bytes), file_index)
                    {
                        crate::app::check_is_source_text(bytes).in_file(path.display())?;
                        error_count.fetch_add(diagnostics.len(), Ordering::Relaxed);
                        errors.push((file_index, diagnostics));
                    }
                }
            }
            Ok((assembler.finish(), errors, skipped))
        };
        let threads = rayon::current_num_threads().min(self.0.len().div_ceil(FILES_PER_TASK));
        let (mut assemblies, mut errors, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for (assembly, more_errors, more_skipped) in
            try_collect_ordered((0..threads).into_par_iter().with_max_len(1).map(work))?
        {
            assemblies.push(assembly);
            errors.extend(more_errors);
            skipped.extend(more_skipped);
        }
        errors.sort_by_key(|&(file_index, _)| file_index);
        match errors.into_iter().flat_map(|(_, diagnostics)| diagnostics).take(MAX_ERRORS).collect::<Vec<_>>()
        {
            errors if errors.is_empty() => Ok((assemblies, skipped)),
            errors => Err(errors.into()),
        }
    }

    /// Adds the assemblies to the sources of `transaction`, and returns their classes sorted by name and then
    /// by file.
    pub(super) fn add_to_transaction<'a>(
        &self,
        transaction: &mut Transaction<'a>,
        mut assemblies: Vec<Assembly>,
    ) -> Result<Vec<NewClass<'a>>> {
        // Which thread assembled a file must not affect the order of the warnings.
        let mut warnings =
            Vec::from_iter(assemblies.iter_mut().flat_map(|assembly| assembly.warnings.drain(..)));
        warnings.sort_by_key(|&(file_index, _)| file_index);
        // A dropped duplicate leaves its pool entries in the fragment.
        transaction.fragments_are_exact &= warnings.is_empty();
        transaction.report.warnings =
            warnings.into_iter().take(MAX_ERRORS).map(|(_, warning)| warning).collect();
        let mut classes = Vec::with_capacity(assemblies.iter().map(|assembly| assembly.classes.len()).sum());
        for assembly in assemblies {
            let files: Vec<_> = assembly.classes.iter().map(|class| class.file).collect();
            let added = transaction.add_assembly(assembly, |file| {
                SourceFile::Deferred(Arc::new(SmaliPath(self.0[file].clone())))
            });
            for ((class, source_map), file) in added.into_iter().zip(files) {
                classes.push(NewClass {
                    name: transaction.read_descriptor(&class)?,
                    file_index: file,
                    class,
                    source_map,
                });
            }
        }
        classes.par_sort_by_key(|class| (class.name, class.file_index));
        Ok(classes)
    }
}

/// Lists the files below `directory` that have one of `extensions`. The subdirectories at [`PARALLEL_DEPTH`] are walked
/// in parallel.
pub(crate) fn list_files(directory: &Path, extensions: &[&str]) -> Result<Vec<Arc<Path>>> {
    let top = walk_directory(directory, PARALLEL_DEPTH).collect::<Result<Vec<_>>>()?;
    let to_path = |entry| to_selected_path(entry, extensions);
    let list_entry = |entry: DirEntry| match entry.depth() == PARALLEL_DEPTH && entry.file_type().is_dir() {
        true => walk_directory(entry.path(), usize::MAX)
            .filter_map(|entry| entry.map(to_path).transpose())
            .collect(),
        false => Ok(Vec::from_iter(to_path(entry))),
    };
    Ok(try_collect_ordered(top.into_par_iter().map(list_entry))?.into_iter().flatten().collect())
}

fn walk_directory(directory: &Path, depth: usize) -> impl Iterator<Item = Result<DirEntry>> {
    let by_name =
        |a: &DirEntry, b: &DirEntry| alphanumeric_sort::compare_os_str(a.file_name(), b.file_name());
    let is_staging_directory = |entry: &DirEntry| {
        entry.file_type().is_dir()
            && entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
    };
    let entries = WalkDir::new(directory).max_depth(depth).follow_links(true).sort_by(by_name).into_iter();
    entries.filter_entry(move |entry| !is_staging_directory(entry)).filter_map(move |entry| match entry {
        Ok(entry) => (entry.depth() == 0 || entry.file_type().is_dir() || !is_auxiliary_file(entry.path()))
            .then_some(Ok(entry)),
        Err(error) => {
            let path = error.path().unwrap_or(directory).to_owned();
            (!is_ignorable_link(&path)).then(|| Err(Error::io(&path, error.into())))
        }
    })
}

/// Returns true for a file that another program keeps beside a source, with the source's extension: the lock of Emacs,
/// LibreOffice or Microsoft Office, or the metadata that macOS stores on foreign file systems.
fn is_auxiliary_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    [b".#", b".~", b"~$", b"._"].iter().any(|prefix| name.starts_with(*prefix))
}

/// Returns true if `path` is a symbolic link without a target, and its name is neither a source's nor a package's.
fn is_ignorable_link(path: &Path) -> bool {
    let is_hidden = path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".");
    let is_source = ["smali", "dex", "jar", "java"].iter().any(|extension| has_extension(path, extension));
    let is_other_file = is_hidden || is_auxiliary_file(path) || (path.extension().is_some() && !is_source);
    is_other_file && path.is_symlink() && !path.exists()
}

fn to_selected_path(entry: DirEntry, extensions: &[&str]) -> Option<Arc<Path>> {
    let has_any_extension = extensions.iter().any(|extension| has_extension(entry.path(), extension));
    (has_any_extension && entry.file_type().is_file()).then(|| entry.into_path().into())
}

/// Reads a source file into `buffer`, reusing its capacity.
pub(crate) fn read_source<'b>(path: &Path, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]> {
    buffer.clear();
    buffer.reserve(1 << 16);
    let read = File::open(path).and_then(|file| file.take(MAX_SOURCE_SIZE as u64 + 1).read_to_end(buffer));
    match read.in_file(path.display())? {
        size if size > MAX_SOURCE_SIZE => {
            let message = format_args!("a source file may have at most {} MiB", MAX_SOURCE_SIZE >> 20);
            Err(Error::new(ErrorKind::Source, message).in_file(path.display()))
        }
        _ => Ok(buffer),
    }
}
