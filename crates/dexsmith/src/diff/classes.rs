//! Pairs the classes of two programs, and formats the parts that are not equivalent.

use dexsmith_analysis::equivalence::{ClassComparer, ClassPart, EquivalenceOptions, IgnoredWidths, PartPair};
use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{InFile, try_collect_ordered};
use dexsmith_dex::{Class, Mutf8, SourceId};
use dexsmith_edit::list_required_externs;
use dexsmith_smali::print::Options;
use foldhash::HashMap;
use rayon::prelude::*;

use super::printer::{Item, ItemPrinter, Source};
use super::{Diff, DiffOptions, patch, unified};
use crate::Result;

const CLASSES_PER_TASK: usize = 128;

/// The definitions of one class in the old and in the new program.
type ClassPair = [Option<ClassDefLocation>; 2];

pub(super) fn compare_programs(old: &Program<'_>, new: &Program<'_>, options: &DiffOptions) -> Result<Diff> {
    let _span = tracing::debug_span!("compare_programs").entered();
    // Source ids count the old program's files, and then the new program's.
    let files = [old.files(), new.files()].concat();
    let sources = Vec::from_iter(old.dexes().iter().chain(new.dexes()).map(Source::new));
    // A patch must reproduce the new code, except for the widths that the linker chooses.
    let ignored_widths = if options.patch { IgnoredWidths::LinkerChosen } else { IgnoredWidths::All };
    let comparer =
        ClassComparer::new(&files, EquivalenceOptions { ignore_lines: options.ignore_lines, ignored_widths });

    let read_class = |program: &Program<'_>, location: ClassDefLocation, first_source: usize| {
        let mut class = program.class(location)?;
        class.set_source(SourceId((first_source + location.dex_index) as u32));
        Ok::<_, crate::Error>(class)
    };
    let compare_batch = |pairs: &[ClassPair]| {
        let (mut builder, mut patched_classes) = (DiffBuilder::new(&sources, &comparer, options), Vec::new());
        for [old_location, new_location] in pairs {
            let old_class = old_location.map(|location| read_class(old, location, 0)).transpose()?;
            let new_class =
                new_location.map(|location| read_class(new, location, old.files().len())).transpose()?;
            let patch_length = builder.diff.patch.len();
            builder.compare_classes(old_class.as_ref(), new_class.as_ref())?;
            patched_classes.extend(new_location.filter(|_| builder.diff.patch.len() > patch_length));
        }
        Ok::<_, crate::Error>((builder.diff, patched_classes))
    };
    let (mut diff, mut patched_classes) = (Diff::default(), Vec::new());
    for (batch, classes) in
        try_collect_ordered(find_candidate_pairs(old, new).par_chunks(CLASSES_PER_TASK).map(compare_batch))?
    {
        patched_classes.extend(classes);
        diff.differences.extend(batch.differences);
        diff.patch += &batch.patch;
        diff.warnings.extend(batch.warnings);
    }
    if !patched_classes.is_empty() {
        diff.patch.insert_str(
            0,
            &super::patch::format_externs(&list_required_externs(old, new, &patched_classes)?),
        );
    }
    diff.warnings.dedup();
    Ok(diff)
}

/// Pairs the classes by name, in name order. Omits those that have the same index in two identical files.
fn find_candidate_pairs(old: &Program<'_>, new: &Program<'_>) -> Vec<ClassPair> {
    let mut identical_files = HashMap::default();
    let mut is_identical = |old_location: ClassDefLocation, new_location: ClassDefLocation| {
        let (old_file, new_file) =
            (&old.files()[old_location.dex_index], &new.files()[new_location.dex_index]);
        let compare_files =
            || (old_file.header_offset(), old_file.bytes()) == (new_file.header_offset(), new_file.bytes());
        old_location.class_def_index == new_location.class_def_index
            && *identical_files
                .entry((old_location.dex_index, new_location.dex_index))
                .or_insert_with(compare_files)
    };
    let mut pairs: Vec<(Mutf8<'_>, ClassPair)> = Vec::new();
    for &(name, old_location) in old.classes() {
        let new_location = new.find(name);
        if !new_location.is_some_and(|new_location| is_identical(old_location, new_location)) {
            pairs.push((name, [Some(old_location), new_location]));
        }
    }
    let added = new.classes().iter().filter(|&&(name, _)| old.find(name).is_none());
    pairs.extend(added.map(|&(name, location)| (name, [None, Some(location)])));
    pairs.par_sort_unstable_by_key(|&(name, _)| name);
    pairs.into_iter().map(|(_, pair)| pair).collect()
}

/// Accumulates the [`Diff`] of one task's classes.
struct DiffBuilder<'a> {
    sources: &'a [Source<'a>],
    comparer: &'a ClassComparer<'a>,
    options: &'a DiffOptions,
    /// Prints canonical smali, so that hunks do not show label numbers or padding as changes.
    hunk_printer: ItemPrinter<'a>,
    /// Prints the new code for the patch, with the width of every instruction.
    patch_printer: ItemPrinter<'a>,
    diff: Diff,
}

impl<'a> DiffBuilder<'a> {
    fn new(sources: &'a [Source<'a>], comparer: &'a ClassComparer<'a>, options: &'a DiffOptions) -> Self {
        let patch_options = Options::default().with_sequential_labels(true).with_accessor_comments(false);
        Self {
            sources,
            comparer,
            options,
            hunk_printer: ItemPrinter::new(sources, Options::canonical()),
            patch_printer: ItemPrinter::new(sources, patch_options),
            diff: Diff::default(),
        }
    }

    fn compare_classes(&mut self, old: Option<&Class>, new: Option<&Class>) -> Result<()> {
        let mut differences = Vec::new();
        if let (Some(old), Some(new)) = (old, new) {
            differences = self.compare_parts([old, new])?;
            if differences.is_empty() {
                return Ok(());
            }
        } else {
            self.add_difference([old, new].map(|class| class.map(Item::whole)))?;
        }
        if self.options.patch {
            patch::write_block(&mut self.patch_printer, old, new, &differences, &mut self.diff.patch)?;
        }
        Ok(())
    }

    /// Adds a difference for each pair of parts that are not equivalent, and returns those pairs.
    fn compare_parts<'c>(&mut self, classes: [&'c Class; 2]) -> Result<Vec<PartPair<'c>>> {
        let [old, new] = classes;
        let mut comparison =
            self.comparer.compare(old, new).in_file(self.sources[new.source.index()].path())?;
        let to_items =
            |pair: PartPair<'c>| [0, 1].map(|side| pair[side].map(|part| Item::part(classes[side], part)));
        // Print each malformed item, so that the printer reports its parse error as a warning.
        for item in comparison.malformed.into_iter().flat_map(to_items).flatten() {
            self.hunk_printer.print_item(item, &mut self.diff.warnings)?;
        }
        // The header, then fields, then methods. Added members follow the others of their kind.
        comparison.differences.sort_by_key(|&[old, new]| {
            old.or(new).map(ClassPart::id).map(|id| (id.pool, old.is_none(), id.index))
        });
        comparison.differences.iter().try_for_each(|&pair| self.add_difference(to_items(pair)))?;
        Ok(comparison.differences)
    }

    fn add_difference(&mut self, [old, new]: [Option<Item<'_>>; 2]) -> Result<()> {
        let Some(item) = new.or(old) else { return Ok(()) };
        let mut print = |item| self.hunk_printer.print_item(item, &mut self.diff.warnings);
        let (old_text, new_text) = (old.map(&mut print).transpose()?, new.map(print).transpose()?);
        let (reference, texts) =
            (self.hunk_printer.print_reference(item)?, [old_text.as_deref(), new_text.as_deref()]);
        self.diff.differences.push(unified::build_difference(
            item.kind(),
            reference,
            texts,
            self.options.ignore_lines,
        ));
        Ok(())
    }
}
