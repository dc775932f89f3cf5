//! Assembles an edited disassembly back into the app that it came from.

use std::path::Path;

use dexsmith_analysis::equivalence::{ClassComparer, EquivalenceOptions, IgnoredWidths};
use dexsmith_dex::{Class, Mutf8, SourceId};
use dexsmith_smali::print::{Options, Printer};
use foldhash::HashMap;
use rayon::prelude::*;

use super::debug_offsets::keep_false_debug_offsets;
use super::{NewClass, SmaliFiles, check_no_duplicates};
use crate::text::DirectoryLayout;
use crate::{App, BuildOptions, EditOptions, EditReport, Result};
use dexsmith_base::{Budget, BudgetKind, Diagnostic, DiagnosticCode, try_collect_ordered};
use dexsmith_edit::{ChangeKind, EntryId, Transaction};

impl App {
    /// Assembles smali files, and directories of them, into the app: their classes are added, or replace those
    /// of the same name. With `prune`, the app's other classes are removed.
    ///
    /// A class that is equivalent to the app's definition is not replaced, so a DEX with only such classes
    /// is copied byte for byte. If a directory is a tree from [`App::decode`] or from Apktool, its manifest,
    /// resources and other files are applied too.
    pub fn assemble_into(
        &mut self,
        paths: &[impl AsRef<Path>],
        prune: bool,
        options: &EditOptions,
    ) -> Result<EditReport> {
        let options = BuildOptions::default().with_edit(*options);
        self.assemble_trees_into(paths, prune, &options).map(|report| report.edit_report)
    }

    pub(crate) fn assemble_smali_into(
        &mut self,
        paths: &[impl AsRef<Path>],
        prune: bool,
        options: &EditOptions,
    ) -> Result<EditReport> {
        let files = SmaliFiles::find_distinct(paths)?;
        self.edit_all_variants(|variant| variant.assemble_into_variant(&files, prune, options))
    }

    fn assemble_into_variant(
        &mut self,
        files: &SmaliFiles,
        prune: bool,
        options: &EditOptions,
    ) -> Result<EditReport> {
        let mut ignored_edits = Vec::new();
        let output = self.prepare_edit(options, |transaction| {
            transaction.drop_unused_entries();
            let mut in_tree = vec![false; transaction.program.classes().len()];
            let budget = Budget::new(BudgetKind::Printing, transaction.sources());
            let new_matcher = || DisassemblyMatcher::new(transaction, &budget);
            let (assemblies, unedited) =
                files.assemble(options, new_matcher, DisassemblyMatcher::find_class)?;
            budget.check()?;
            let is_duplicate = |id: &EntryId| std::mem::replace(&mut in_tree[id.0], true);
            let has_duplicates = unedited.iter().copied().filter(is_duplicate).count() > 0;
            let mut classes = files.add_to_transaction(transaction, assemblies)?;
            if has_duplicates
                || classes.iter().any(|new| transaction.find_class(new.name).is_some_and(|id| in_tree[id.0]))
            {
                // The error for a duplicate class names both files, so both must be assembled.
                classes = files
                    .add_to_transaction(transaction, files.assemble(options, || (), |(), _| None::<()>)?.0)?;
            }
            let groups = || classes.chunk_by(|a, b| a.name == b.name);
            check_no_duplicates(
                groups()
                    .filter(|group| group.len() != 1 + transaction.get_shadowed_copies(group[0].name).len()),
            )?;

            let groups: Vec<_> = groups().collect();
            let planner = UpdatePlanner::new(self, transaction, files);
            let updates =
                try_collect_ordered(groups.par_iter().map(|group| planner.plan_updates(group, prune)))?;
            let pruned_copies = Vec::from_iter(
                groups
                    .iter()
                    .filter(|_| prune)
                    .flat_map(|group| planner.find_redundant_copies(group))
                    .copied(),
            );
            drop(planner);
            transaction.report.unchanged_classes = unedited.len();
            for (mut new, update) in classes.into_iter().zip(updates.into_iter().flatten()) {
                if let Some(class_index) = transaction.program.find_class_index(new.name) {
                    in_tree[class_index] = true;
                }
                match update {
                    ClassUpdate::Unchanged => transaction.report.unchanged_classes += 1,
                    ClassUpdate::Upsert => {
                        if let Some(id) = transaction.find_class(new.name) {
                            keep_false_debug_offsets(transaction, id, &mut new.class)?;
                        }
                        let kind = transaction.upsert_class(new.class, Some(new.source_map))?;
                        transaction.report.record_class(kind, new.name, None);
                    }
                    ClassUpdate::ReplaceShadowed(id) => {
                        keep_false_debug_offsets(transaction, id, &mut new.class)?;
                        transaction.replace(id, new.class, Some(new.source_map))?;
                        transaction.report.record_class(
                            ChangeKind::Replaced,
                            new.name,
                            Some("a copy that Android ignores".into()),
                        );
                        ignored_edits.push(files.0[new.file_index].clone());
                    }
                }
            }
            for id in pruned_copies {
                let detail = transaction.get_defining_dex(id).map(|dex| format!("the copy in {}", dex.name));
                transaction.report.record_class(ChangeKind::Removed, transaction.class_name(id), detail);
                transaction.remove_copy(id);
            }
            for id in (0..in_tree.len()).filter(|&id| !in_tree[id]).map(EntryId) {
                if prune {
                    transaction.remove(id);
                    transaction.report.record_class(ChangeKind::Removed, transaction.class_name(id), None);
                } else {
                    transaction.report.kept_classes += 1;
                }
            }
            Ok(())
        })?;
        for file in ignored_edits {
            self.warn(
                Diagnostic::warning(
                    DiagnosticCode::NoEffect,
                    "Android loads an earlier copy of this class, so the edit has no effect",
                )
                .in_file(file.display()),
            );
        }
        Ok(self.commit_edit(output))
    }
}

/// Recognizes files that are the unedited default disassembly of a class, so that they need not be assembled.
/// Printing costs a third as much as assembling, and most files of a tree are never edited.
struct DisassemblyMatcher<'t, 'a> {
    transaction: &'t Transaction<'a>,
    budget: &'t Budget,
    printers: HashMap<SourceId, Printer<'a>>,
    disassembly: Vec<u8>,
}

impl<'t, 'a> DisassemblyMatcher<'t, 'a> {
    fn new(transaction: &'t Transaction<'a>, budget: &'t Budget) -> Self {
        Self { transaction, budget, printers: HashMap::default(), disassembly: Vec::new() }
    }

    /// Returns the class whose disassembly is exactly `text`. Always returns `None` once the budget is exhausted,
    /// so the caller must check the budget afterwards.
    fn find_class(&mut self, text: &[u8]) -> Option<EntryId> {
        let transaction = self.transaction;
        let first_line = text.strip_prefix(b".class ")?.split(|&byte| byte == b'\n').next()?;
        let id = transaction.find_class(Mutf8::new(first_line.rsplit(|&byte| byte == b' ').next()?))?;
        if !transaction.get_shadowed_copies(transaction.class_name(id)).is_empty() {
            return None;
        }
        self.budget.check().ok()?;
        let class = transaction.load_class(id).ok()?;
        let new_printer = || Printer::new(&transaction.sources()[class.source.index()], &Options::default());
        let printer = self.printers.entry(class.source).or_insert_with(new_printer);
        self.disassembly.clear();
        let (initial_cost, result) = (printer.cost(), printer.print_class(&class, &mut self.disassembly));
        self.budget.charge((printer.cost() - initial_cost) as usize).ok()?;
        printer.take_warnings();
        (result.is_ok() && self.disassembly == text).then_some(id)
    }
}

/// The update to apply for an assembled class.
enum ClassUpdate {
    Unchanged,
    /// Add it, or replace the definition that Android loads.
    Upsert,
    /// Replace a shadowed definition.
    ReplaceShadowed(EntryId),
}

/// Matches assembled classes with the app's definitions, and distinguishes edits of code from edits of comments, spacing
/// or label names.
struct UpdatePlanner<'t, 'a> {
    transaction: &'t Transaction<'a>,
    files: &'t SmaliFiles,
    directories: DirectoryLayout<'t>,
    comparer: ClassComparer<'t>,
}

impl<'t, 'a> UpdatePlanner<'t, 'a> {
    fn new(app: &'t App, transaction: &'t Transaction<'a>, files: &'t SmaliFiles) -> Self {
        let options = EquivalenceOptions { ignore_lines: false, ignored_widths: IgnoredWidths::None };
        let comparer = ClassComparer::new(transaction.sources(), options);
        Self { transaction, files, directories: DirectoryLayout::new(app), comparer }
    }

    /// Returns an update for each class of `group`, which has either one file, or one for each of the app's
    /// definitions of the class. A single file corresponds to the definition in whose directory it is. In any other
    /// directory it is unchanged if it is equivalent to any definition.
    fn plan_updates(&self, group: &[NewClass<'a>], prune: bool) -> Result<Vec<ClassUpdate>> {
        let Some(loaded) = self.transaction.find_class(group[0].name) else {
            return Ok(vec![ClassUpdate::Upsert]);
        };
        let copies = [&[loaded], self.transaction.get_shadowed_copies(group[0].name)].concat();
        let plan_update = |copy, new: &NewClass<'a>| {
            Ok(match self.is_equivalent(copy, &new.class)? {
                true => ClassUpdate::Unchanged,
                false if copy == loaded => ClassUpdate::Upsert,
                false => ClassUpdate::ReplaceShadowed(copy),
            })
        };
        let [new] = group else {
            return self
                .assign_copies(group, copies)?
                .into_iter()
                .zip(group)
                .map(|(copy, new)| plan_update(copy, new))
                .collect();
        };
        Ok(vec![match self.find_copy_by_directory(new, &copies) {
            // The other copies are pruned, so this one replaces the loaded definition.
            Some(copy) if copy != loaded && prune => ClassUpdate::Upsert,
            Some(copy) => plan_update(copy, new)?,
            None if self.find_equivalent_copy(new, &copies)?.is_some() => ClassUpdate::Unchanged,
            None => ClassUpdate::Upsert,
        }])
    }

    /// Returns the shadowed definitions of a class whose only file is in the directory of one of its definitions.
    fn find_redundant_copies(&self, group: &[NewClass<'a>]) -> &'t [EntryId] {
        let ([new], Some(loaded)) = (group, self.transaction.find_class(group[0].name)) else { return &[] };
        let shadowed = self.transaction.get_shadowed_copies(new.name);
        self.find_copy_by_directory(new, &[&[loaded], shadowed].concat()).map_or(&[], |_| shadowed)
    }

    /// Assigns one of `copies` to each file of `group`: the one in whose directory the file is, or else an
    /// equivalent one, or else the first unassigned one.
    fn assign_copies(&self, group: &[NewClass<'a>], copies: Vec<EntryId>) -> Result<Vec<EntryId>> {
        let mut unassigned = copies.clone();
        let mut assignments = Vec::from_iter(group.iter().map(|new| {
            let copy = self.find_copy_by_directory(new, &copies)?;
            unassigned.iter().position(|&other| other == copy).map(|index| unassigned.remove(index))
        }));
        for (new, assignment) in
            group.iter().zip(&mut assignments).filter(|(_, assignment)| assignment.is_none())
        {
            *assignment = self.find_equivalent_copy(new, &unassigned)?.map(|index| unassigned.remove(index));
        }
        let mut unassigned = unassigned.into_iter();
        Ok(assignments
            .into_iter()
            .filter_map(|assignment| assignment.or_else(|| unassigned.next()))
            .collect())
    }

    /// Returns the one of `copies` that `disassemble` writes to the directory of `new`.
    fn find_copy_by_directory(&self, new: &NewClass<'a>, copies: &[EntryId]) -> Option<EntryId> {
        let depth = new.name.as_bytes().split(|&byte| byte == b'/').count();
        let path = std::path::absolute(&self.files.0[new.file_index]).ok().filter(|_| copies.len() > 1)?;
        let root = path.ancestors().nth(depth)?;
        // Searches backwards, since a split's `split_NAME/smali` also ends with the base APK's directory.
        copies.iter().copied().rfind(|&copy| {
            self.transaction
                .get_defining_dex(copy)
                .is_some_and(|dex| root.ends_with(self.directories.for_dex(dex)))
        })
    }

    /// Returns the index of the first of `copies` that is equivalent to `new`.
    fn find_equivalent_copy(&self, new: &NewClass<'a>, copies: &[EntryId]) -> Result<Option<usize>> {
        for (index, &copy) in copies.iter().enumerate() {
            if self.is_equivalent(copy, &new.class)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// An unreadable definition is equivalent to no class, so that it can be replaced.
    fn is_equivalent(&self, copy: EntryId, new: &Class) -> Result<bool> {
        let Ok(old) = self.transaction.load_class(copy) else { return Ok(false) };
        self.comparer.are_equivalent(&old, new)
    }
}
