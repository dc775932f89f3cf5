//! Merges the classes of several programs.

use dexsmith_analysis::Program;
use dexsmith_analysis::equivalence::{ClassComparer, EquivalenceOptions};
use dexsmith_base::{DiagnosticCode, Error, InFile, Result, try_collect_ordered};
use dexsmith_dex::{Class, Mutf8, descriptor};
use dexsmith_verify::VerifyLevel;
use rayon::prelude::*;
use serde::Serialize;

use crate::Transaction;
use crate::import::ImportedProgram;

/// The maximum number of conflicts that an error lists after the first.
const MAX_LISTED_CONFLICTS: usize = 20;

/// The class counts of a merge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize)]
#[non_exhaustive]
pub struct MergeReport {
    /// The number of classes in the result.
    pub classes: usize,
    /// The number of equivalent duplicate definitions that were dropped.
    pub duplicates: usize,
}

/// One input's definition of a class.
struct Definition<'d> {
    name: Mutf8<'d>,
    /// The path of the defining DEX file, for messages.
    path: &'d str,
    class: Class,
}

/// Adds the classes of all imported programs. Fails if two of them define a class differently.
pub fn merge(transaction: &mut Transaction<'_>) -> Result<MergeReport> {
    transaction.imports_whole_files = true;
    let inputs = transaction.imported_programs();
    let mut definitions = try_collect_ordered(inputs.par_iter().flat_map(read_definitions))?;
    let definition_count = definitions.len();
    definitions.par_sort_by_key(|definition| definition.name);
    check_conflicts(transaction, &definitions)?;
    definitions.dedup_by_key(|definition| definition.name);
    let report = MergeReport { classes: definitions.len(), duplicates: definition_count - definitions.len() };
    transaction.add_imported_classes(definitions.into_iter().map(|definition| definition.class).collect())?;
    for input in &inputs {
        // Other classes resolve as they did in their input, so their findings cannot change.
        if depends_on_other_input(transaction, input.program)? {
            let classes =
                input.program.classes().iter().filter_map(|&(name, _)| transaction.find_class(name));
            transaction.request_verification(VerifyLevel::Full, Vec::from_iter(classes));
        }
    }
    Ok(report)
}

/// Returns true if `input` references a class that only another input defines. The merge makes that class known to
/// the verifier, which can affect any rule, including type flow.
fn depends_on_other_input(transaction: &Transaction<'_>, input: &Program<'_>) -> Result<bool> {
    for dex in input.files() {
        for descriptor in dex.indices().filter_map(|ty| dex.descriptor(ty).ok()) {
            transaction.charge(descriptor.as_bytes().len())?;
            let (_, class) = descriptor::split_array(descriptor);
            if input.find(class).is_none() && transaction.find_class(class).is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn read_definitions<'d>(
    input: &'d ImportedProgram<'d>,
) -> impl ParallelIterator<Item = Result<Definition<'d>>> {
    input.program.classes().par_iter().map(|&(name, location)| {
        Ok(Definition {
            name,
            path: &input.program.dexes()[location.dex_index].path,
            class: input.class(location)?,
        })
    })
}

/// Fails if any two definitions of one class are not equivalent. `definitions` must be sorted by name.
fn check_conflicts(transaction: &Transaction<'_>, definitions: &[Definition<'_>]) -> Result<()> {
    let _span = tracing::debug_span!("check_conflicts").entered();
    let pairs: Vec<_> =
        definitions.array_windows().filter(|[first, second]| first.name == second.name).collect();
    let comparer = ClassComparer::new(transaction.sources(), EquivalenceOptions::default());
    let find_conflict = |[first, second]: &[Definition<'_>; 2]| {
        let are_equivalent = comparer.are_equivalent(&first.class, &second.class).in_file(second.path)?;
        let describe = || format!("{} differs between {} and {}", first.name, first.path, second.path);
        Ok::<_, Error>((!are_equivalent).then(describe))
    };
    let conflicts = try_collect_ordered(pairs.into_par_iter().with_min_len(64).map(find_conflict))?;
    let conflicts = Vec::from_iter(conflicts.into_iter().flatten());
    let Some((first, others)) = conflicts.split_first() else { return Ok(()) };
    let mut error =
        others.iter().take(MAX_LISTED_CONFLICTS).fold(Error::invalid_operation(first), Error::with_note);
    if others.len() > MAX_LISTED_CONFLICTS {
        error = error.with_note(format_args!("... and {} more", others.len() - MAX_LISTED_CONFLICTS));
    }
    Err(error.with_code(DiagnosticCode::MergeConflict))
}
