//! Edits of a program's code: patches, renaming, merging, extraction and stripping.
//!
//! Every edit records its changes in a [`Transaction`]. [`run_transaction`] then relinks the affected DEX
//! files, spills classes where a pool overflows, and verifies the result. This crate sees a program and its
//! [`Placement`]; it opens and writes no files.

mod editor;
mod extract;
mod import;
mod jni;
mod limits;
mod link;
mod merge;
mod options;
mod patch;
mod placement;
mod rename;
mod report;
mod source_map;
mod strip;
mod transaction;
mod validation;

use dexsmith_analysis::Program;
use dexsmith_base::Result;
use source_map::{InsertedCode, NamedRegisters};
use transaction::FragmentBuilder;

pub use editor::{CodeEditor, Editor, run_editor};
pub use extract::extract;
pub use link::{LinkedFile, OutputFile};
pub use merge::{MergeReport, merge};
pub use options::{EditOptions, MissingReferences, VerifyMode};
pub use patch::{PatchPart, apply_patch};
pub use placement::{ArchivePlacement, FileSlot, InputFile, NativeLibraries, Placement};
pub use rename::{
    Direction, ExternalClassNames, Mapping, RenameReport, SkipReason, SkippedRename, StaleReference, rename,
};
pub use report::{Change, ChangeKind, ClassSpill, EditReport, OutputDex};
pub use source_map::{SourceFile, SourceLoader, SourceMap};
pub use strip::strip;
pub use transaction::{EntryId, Transaction};
pub use validation::list_required_externs;

/// The result of a transaction that was linked and verified.
#[derive(Debug)]
pub struct EditOutput {
    /// Every DEX file of the edited program, in load order.
    pub files: Vec<OutputFile>,
    /// The pool overflow that made a file spill, if one did.
    pub overflow: Option<String>,
    /// The report of the edit.
    pub report: EditReport,
    /// The number of warnings that `report` omits because of its size limit.
    pub omitted_warning_count: usize,
}

/// Calls `record_changes` with a new transaction on `program`, then links and verifies the result.
///
/// `imports` are other programs whose classes the transaction may copy.
pub fn run_transaction(
    program: &Program<'_>,
    placement: &Placement<'_>,
    imports: &[Program<'_>],
    options: &EditOptions,
    record_changes: impl FnOnce(&mut Transaction<'_>) -> Result<()>,
) -> Result<EditOutput> {
    let storage = transaction::SourceStorage::default();
    let mut transaction = Transaction::new(program, placement, imports, options, &storage);
    tracing::debug_span!("record changes").in_scope(|| record_changes(&mut transaction))?;
    let mut report = std::mem::take(&mut transaction.report);
    let link::LinkOutput { files, overflow } =
        link::Relinker::new(&transaction, options).link(&mut report)?;
    let omitted_warning_count = validation::validate(&transaction, &files, options, &mut report)?;
    Ok(EditOutput { files, overflow, report, omitted_warning_count })
}
