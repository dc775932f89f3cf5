//! The differences between two versions of an app.
//!
//! The structural class equivalence decides what differs. Only those items are printed as smali, for display.

mod classes;
mod entries;
mod patch;
mod printer;
mod resources;
mod unified;

use dexsmith_base::Diagnostic;
use serde::Serialize;

use crate::{App, Program, Result};

/// The options of [`App::diff`] and [`Program::diff`].
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// Whether line numbers are ignored.
    pub ignore_lines: bool,
    /// Whether the non-DEX entries of archives are ignored.
    pub code_only: bool,
    /// Whether [`Diff::patch`] is written. If so, instruction widths are compared too, except those of `goto` and
    /// `const-string`.
    pub patch: bool,
}

dexsmith_base::impl_setters!(DiffOptions {
    with_ignore_lines => ignore_lines: bool,
    with_code_only => code_only: bool,
    with_patch => patch: bool,
});

/// The differences between two apps or programs.
#[derive(Debug, Clone, Default)]
pub struct Diff {
    /// The classes in name order, each followed by its members; then the archive entries and then the
    /// resources, both in name order.
    pub differences: Vec<Difference>,
    /// A patch that turns the old code into the new, if [`DiffOptions::patch`] is set.
    pub patch: String,
    /// The malformed items that could not be compared completely.
    pub warnings: Vec<Diagnostic>,
}

/// One class, member or entry that differs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Difference {
    /// A smali reference, an entry's name, or a resource such as `@string/app_name`.
    pub item: String,
    /// The kind of the item.
    pub kind: ItemKind,
    /// Whether it was added, removed or changed.
    pub status: Status,
    /// The number of lines of smali that only the new version has.
    pub added_lines: usize,
    /// The number of lines that only the old version has.
    pub removed_lines: usize,
    /// The hunks of a unified diff, with line numbers relative to the item's first line.
    pub diff: String,
}

/// The kind of item that a [`Difference`] describes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    /// A whole class that was added or removed, or else its flags, supertypes, source file or annotations.
    Class,
    /// A field of a class that both versions have.
    Field,
    /// A method of a class that both versions have.
    Method,
    /// A non-DEX entry of an archive.
    Entry,
    /// A resource, in all its configurations.
    Resource,
}

/// How an item differs between the old and the new version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "self-explanatory")]
pub enum Status {
    Added,
    Removed,
    Changed,
}

impl Status {
    fn from_presence(in_old: bool, in_new: bool) -> Self {
        match (in_old, in_new) {
            (false, _) => Self::Added,
            (_, false) => Self::Removed,
            _ => Self::Changed,
        }
    }
}

impl App {
    /// Compares this app's code with that of `new`. If both are archives, it also compares the other entries
    /// that they were opened with. If both are bundles, those include the files beside the APKs.
    pub fn diff(&self, new: &Self, options: &DiffOptions) -> Result<Diff> {
        let (old_program, new_program) = rayon::join(|| self.program(), || new.program());
        let mut diff = old_program?.diff(&new_program?, options)?;
        if !options.code_only {
            entries::compare_entries(self, new, &mut diff)?;
        }
        Ok(diff)
    }

    /// Compares the non-DEX entries that were edited, added or removed with those of the input. The difference
    /// of a binary XML file has the hunks of its decoded text.
    pub fn diff_edited_entries(&self) -> Vec<Difference> {
        entries::compare_edited_entries(self)
    }
}

impl Program {
    /// Compares the classes that Android loads. Pool numbering, the DEX that defines a class, instruction
    /// widths and label names are ignored.
    pub fn diff(&self, new: &Self, options: &DiffOptions) -> Result<Diff> {
        classes::compare_programs(self.index(), new.index(), options)
    }
}
