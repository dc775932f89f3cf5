//! Writes an app as a tree of smali files.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dexsmith_base::{Budget, BudgetKind, Diagnostic, DiagnosticCode, Thousands, pluralize};
use dexsmith_dex::{Mutf8, Packing};
use dexsmith_smali::file_names::{NamingRules, assign_file_names};
use rayon::prelude::*;

use super::filter::ClassFilter;
use super::layout::DirectoryLayout;
use super::printer::{ClassPrinter, PrintContext};
use crate::{App, Error, Result, Selector, SmaliOptions};
use dexsmith_analysis::Dex;
use dexsmith_fs::{FileComparison, StagedTree};
use dexsmith_search::ItemKind;

/// The maximum number of files in one batch. A batch is within one directory, so threads rarely contend for a
/// directory's lock.
const FILES_PER_BATCH: usize = 128;
/// The maximum number of conflicting files or unmatched selectors that diagnostics list.
const MAX_LISTED_ITEMS: usize = 5;

/// A function that receives the path and the content of each staged file.
type FileObserver<'a> = dyn Fn(&Path, &[u8]) + Sync + 'a;

/// The options of [`App::disassemble`]. The default output is identical to baksmali's.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DisassembleOptions {
    /// The format of the smali text.
    pub style: SmaliOptions,
    /// The classes to write. Empty means all.
    pub classes: Vec<Selector>,
    /// If true, file names are distinct and valid on every operating system, not only on this one.
    pub portable_names: bool,
    /// If true, existing files with different content are overwritten, although they may contain edits.
    pub force: bool,
    /// If true, classes that are too malformed to print are skipped with a warning. A malformed method never
    /// causes its class to be skipped.
    pub skip_malformed: bool,
}

dexsmith_base::impl_setters!(DisassembleOptions {
    with_style => style: SmaliOptions,
    with_classes => classes: Vec<Selector>,
    with_portable_names => portable_names: bool,
    with_force => force: bool,
    with_skip_malformed => skip_malformed: bool,
});

/// The file counts of [`App::disassemble`].
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
#[serde(rename = "Disassembled")]
pub struct DisassembleReport {
    /// The number of classes that have a file in the output directory.
    pub classes: usize,
    /// The number of those files that already existed with the same content.
    pub unchanged: usize,
    /// The number of those files that replaced different content.
    pub replaced: usize,
    /// The number of malformed classes that were skipped.
    pub skipped: usize,
}

impl App {
    /// Writes a smali file for each class, atomically. A single DEX is written directly to `directory`;
    /// otherwise each DEX has a subdirectory: `smali`, `smali_classes2` and so on. Other files in `directory`
    /// are kept.
    pub fn disassemble(
        &self,
        directory: impl AsRef<Path>,
        options: &DisassembleOptions,
    ) -> Result<DisassembleReport> {
        if self.dex_entries.is_empty() {
            return Err(self.no_dex_error());
        }
        let tree = StagedTree::new(directory.as_ref())?;
        let (report, differing) = self.stage_smali(&tree, options, None)?;
        if !options.force && !differing.is_empty() {
            return Err(create_conflict_error(&differing).in_file(directory.as_ref().display()));
        }
        self.check_unchanged()?;
        tree.commit().map(|()| report)
    }

    /// Stages the smali files in `tree`, and passes each to `observer`. Also returns the paths of the existing files
    /// that differ.
    pub(crate) fn stage_smali(
        &self,
        tree: &StagedTree,
        options: &DisassembleOptions,
        observer: Option<&FileObserver<'_>>,
    ) -> Result<(DisassembleReport, Vec<PathBuf>)> {
        let layout = DirectoryLayout::new(self);
        let (mut filter, mut counts) = (ClassFilter::new(&options.classes), FileCounts::default());
        let (hierarchy, budget) =
            (options.style.build_hierarchy(self)?, Budget::without_inputs(BudgetKind::Printing));
        let classes = self.for_each_loaded_dex(|dex, _| {
            if options.classes.is_empty() && dex.file.header_offset() == 0 {
                self.warn_about_unmapped_data(dex);
            }
            let files = plan_files(dex, options, &mut filter);
            let print_context = PrintContext::new(dex.file, &options.style, hierarchy.as_ref(), &budget);
            let writer =
                DexWriter { dex, options, print_context, tree, observer, directory: layout.for_dex(dex) };
            writer.write_all(&files).into_iter().try_for_each(|batch| {
                let mut batch = batch?;
                self.forward_printer_warnings(dex, std::mem::take(&mut batch.warnings));
                counts.add(batch);
                Ok(())
            })
        })?;
        self.report_unmatched_selectors(&filter.unmatched_selectors(), options, classes.descriptors())?;
        let FileCounts { classes, unchanged, skipped, differing, .. } = counts;
        Ok((DisassembleReport { classes, unchanged, skipped, replaced: differing.len() }, differing))
    }

    /// Adds a warning if the file that starts with `dex` has bytes outside its sections, which smali can't express.
    fn warn_about_unmapped_data(&self, dex: &Dex<'_>) {
        // A file that can't be inspected lacks its map, which header recovery or `verify` reports.
        let packings = Packing::inspect(dex.file.bytes()).unwrap_or_default();
        let size: usize = packings.iter().map(|packing| packing.unmapped.len()).sum();
        if size > 0 {
            let size = pluralize(size, "byte", "bytes");
            let message =
                format_args!("the DEX looks packed: the smali lacks the {size} outside its sections");
            let warning = Diagnostic::warning(DiagnosticCode::PackedInput, message).in_file(&dex.path);
            self.warn(warning.with_note("assembling into the original app keeps them"));
        }
    }

    /// Adds a warning for each selector that matched no class. Fails if no selector matched any.
    fn report_unmatched_selectors<'a>(
        &self,
        unmatched_selectors: &[&Selector],
        options: &DisassembleOptions,
        classes: impl Iterator<Item = Mutf8<'a>> + Clone,
    ) -> Result<()> {
        for selector in unmatched_selectors.iter().take(MAX_LISTED_ITEMS) {
            let error = selector.create_not_found_error_with(
                ItemKind::Class,
                classes.clone().enumerate(),
                |_| Vec::new(),
                |_| Vec::new(),
            );
            if unmatched_selectors.len() == options.classes.len() {
                return Err(error);
            }
            self.warn(error.into_warning());
        }
        if unmatched_selectors.len() > MAX_LISTED_ITEMS {
            self.warn(Diagnostic::warning(
                DiagnosticCode::NotFound,
                format_args!(
                    "{} more selectors match no class",
                    unmatched_selectors.len() - MAX_LISTED_ITEMS
                ),
            ));
        }
        Ok(())
    }
}

fn create_conflict_error(differing: &[PathBuf]) -> Error {
    let mut error = Error::invalid_operation(match differing.len() {
        1 => "an existing file differs from the disassembly, and may contain your edits".to_owned(),
        count => {
            format!(
                "{} existing files differ from the disassembly, and may contain your edits",
                Thousands(count)
            )
        }
    });
    error =
        differing.iter().take(MAX_LISTED_ITEMS).fold(error, |error, path| error.with_note(path.display()));
    error.with_code(DiagnosticCode::OutputConflict).with_help("nothing was written; choose another directory")
}

/// A class definition's index, and the path of its file within the directory of its DEX.
type ClassFile = (usize, PathBuf);

/// Returns the files to write, sorted by class name. Filtering out a class never changes the file name of
/// another.
fn plan_files(dex: &Dex<'_>, options: &DisassembleOptions, filter: &mut ClassFilter<'_>) -> Vec<ClassFile> {
    let defs = dex.file.class_defs();
    // An unreadable class name causes a located error when the class is printed.
    let names: Vec<_> =
        defs.iter().map(|def| dex.file.descriptor(def.ty()).unwrap_or(Mutf8::new(b""))).collect();
    let paths = assign_file_names(
        &names,
        if options.portable_names { NamingRules::PORTABLE } else { NamingRules::NATIVE },
    );
    let mut files: Vec<_> =
        paths.into_iter().enumerate().filter(|&(index, _)| filter.accepts(names[index])).collect();
    files.sort_unstable_by_key(|&(class_def_index, _)| (defs[class_def_index].ty(), class_def_index));
    files
}

#[derive(Default)]
struct FileCounts {
    classes: usize,
    unchanged: usize,
    skipped: usize,
    differing: Vec<PathBuf>,
    warnings: Vec<Diagnostic>,
}

impl FileCounts {
    fn add(&mut self, other: Self) {
        self.classes += other.classes;
        self.unchanged += other.unchanged;
        self.skipped += other.skipped;
        self.differing.extend(other.differing);
    }
}

/// Stages the files of one DEX.
struct DexWriter<'a> {
    dex: &'a Dex<'a>,
    options: &'a DisassembleOptions,
    print_context: PrintContext<'a>,
    tree: &'a StagedTree,
    observer: Option<&'a FileObserver<'a>>,
    directory: PathBuf,
}

impl DexWriter<'_> {
    /// Returns the result of each batch in order, up to the first error. Threads take batches from a shared
    /// counter, so that each reuses one printer and its caches.
    fn write_all(&self, files: &[ClassFile]) -> Vec<Result<FileCounts>> {
        let directories = files.chunk_by(|a, b| get_parent(&a.1).as_os_str() == get_parent(&b.1).as_os_str());
        let batches: Vec<_> = directories.flat_map(|directory| directory.chunks(FILES_PER_BATCH)).collect();
        let next = AtomicUsize::new(0);
        let work = |_| {
            let (mut printer, mut text) = (self.print_context.create_printer(), Vec::new());
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            let written = indices.take_while(|&index| index < batches.len()).map(|index| {
                let result = self.write_batch(batches[index], &mut printer, &mut text);
                (index, result.inspect_err(|_| next.store(batches.len(), Relaxed)))
            });
            written.collect::<Vec<_>>()
        };
        let threads = rayon::current_num_threads().min(batches.len());
        let mut results: Vec<_> = (0..threads).into_par_iter().with_max_len(1).flat_map_iter(work).collect();
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn write_batch(
        &self,
        files: &[ClassFile],
        printer: &mut ClassPrinter<'_>,
        text: &mut Vec<u8>,
    ) -> Result<FileCounts> {
        let mut directory = self.tree.open_directory(&self.directory.join(get_parent(&files[0].1)))?;
        let mut counts = FileCounts::default();
        for (class_def_index, path) in files {
            text.clear();
            let printed =
                self.dex.file.class(*class_def_index).and_then(|class| printer.print_class(&class, text));
            printer.charge_budget()?;
            counts.warnings.extend(printer.inner.take_warnings());
            match printed {
                Ok(()) => counts.classes += 1,
                Err(error) if self.options.skip_malformed => {
                    counts.warnings.push(error.into_warning());
                    counts.skipped += 1;
                    continue;
                }
                Err(error) => {
                    return Err(error.with_code(DiagnosticCode::UnprintableClass));
                }
            }
            self.observer.inspect(|observe| observe(&self.directory.join(path), text));
            match directory.add_file(path.file_name().unwrap_or_default(), text)? {
                FileComparison::New => {}
                FileComparison::Same => counts.unchanged += 1,
                FileComparison::Different => counts.differing.push(self.directory.join(path)),
            }
        }
        Ok(counts)
    }
}

fn get_parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
