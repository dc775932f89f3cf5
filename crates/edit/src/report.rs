//! The summary of an edit.

use std::fmt;

use dexsmith_base::{Diagnostic, ItemRef, Mutf8, escape_control_chars};
use serde::Serialize;

/// The changes, the output files and the warnings of an edit.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
#[serde(rename = "Account")]
pub struct EditReport {
    /// The changes, in the order in which they were applied.
    pub changes: Vec<Change>,
    /// The DEX files that were linked. All others are unchanged, byte for byte.
    #[serde(rename = "written")]
    pub output_dex_files: Vec<OutputDex>,
    /// The classes that moved to a new DEX because a pool overflowed.
    #[serde(rename = "moved")]
    pub spills: Vec<ClassSpill>,
    /// When assembling into an app: the number of classes whose smali is equivalent to the app's definition.
    pub unchanged_classes: usize,
    /// When assembling into an app: the number of its classes that have no smali file, and were kept.
    pub kept_classes: usize,
    /// Code that Android accepts, but that is probably incorrect.
    pub warnings: Vec<Diagnostic>,
    /// A description of each change that a patch makes to resources, the manifest and other entries.
    #[serde(skip)]
    pub other_changes: Vec<String>,
}

/// One change to a class or a member.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The kind of change.
    pub action: ChangeKind,
    /// The kind of `target`: `class`, `method` or `field`.
    pub kind: &'static str,
    /// The class or member that changed.
    pub target: ItemRef,
    /// A description of the change, such as `returns true`.
    pub detail: Option<String>,
}

/// The kind of a [`Change`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// The item is new.
    Added,
    /// The whole definition was replaced.
    Replaced,
    /// Part of the definition was modified.
    Changed,
    /// The item was removed.
    Removed,
}

/// A DEX file that an edit linked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[serde(rename = "Written")]
pub struct OutputDex {
    /// The file's name within the app.
    pub name: String,
    /// The format version, such as `035`.
    pub version: String,
    /// The input file's version, if new code required a higher one.
    pub raised_from: Option<String>,
    /// The number of classes in the file.
    pub classes: usize,
    /// The file size in bytes.
    pub size: usize,
}

/// Classes that moved from an overflowing DEX to a new one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[serde(rename = "Move")]
pub struct ClassSpill {
    /// The name of the DEX that overflowed.
    pub from: String,
    /// The name of the new DEX.
    pub to: String,
    /// The pool that overflowed, with its size and its limit.
    pub reason: String,
    /// The descriptors of the classes.
    pub classes: Vec<String>,
}

impl EditReport {
    /// Appends a change to `target`.
    pub fn record(&mut self, action: ChangeKind, target: ItemRef, detail: Option<String>) {
        let kind = match target {
            ItemRef::Class(_) => "class",
            ItemRef::Field(_) => "field",
            ItemRef::Method(_) => "method",
        };
        self.changes.push(Change { action, kind, target, detail: detail.map(escape_control_chars) });
    }

    /// Appends a change to the class `descriptor`.
    pub fn record_class(&mut self, action: ChangeKind, descriptor: Mutf8<'_>, detail: Option<String>) {
        self.record(action, ItemRef::Class(descriptor.to_buf()), detail);
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Replaced => "replaced",
            Self::Changed => "changed",
            Self::Removed => "removed",
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.action, self.kind, self.target)?;
        self.detail.as_ref().map_or(Ok(()), |detail| write!(f, ": {detail}"))
    }
}
