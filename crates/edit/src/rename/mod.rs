//! Renames classes and members according to a mapping.
//!
//! A [`RenamePlan`] first decides the names for the whole program. Each DEX file is then linked from a copy whose
//! pool entries point to the new names, so the only instructions that are edited are the string constants that
//! reflection uses as names.

mod access;
mod annotations;
mod classes;
mod conflicts;
mod generic_signatures;
mod lambdas;
mod linkage;
mod mapping;
mod matching;
mod members;
mod natives;
mod packages;
mod plan;
mod reflection;
mod report;
mod revision;
mod stale_references;
mod symbol_builder;
mod symbols;

use dexsmith_analysis::hierarchy::Hierarchy;
use dexsmith_base::{Budget, BudgetKind, InFile, Result, try_collect_ordered};
use dexsmith_dex::{Mutf8, Mutf8Buf, PoolRetention, descriptor};
use foldhash::HashMap;
use rayon::prelude::*;

pub use self::mapping::Mapping;
use self::plan::RenamePlan;
pub use self::report::{RenameReport, SkipReason, SkippedRename, StaleReference};
use crate::Transaction;

/// The direction in which a [`Mapping`] is applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Direction {
    /// From the obfuscated names to the original ones.
    #[default]
    Restore,
    /// From the original names to the obfuscated ones.
    Obfuscate,
}

impl Direction {
    /// Converts an original and an obfuscated name to the old and the new name. It is its own inverse.
    fn to_old_and_new<T>(self, original: T, obfuscated: T) -> (T, T) {
        match self {
            Self::Restore => (obfuscated, original),
            Self::Obfuscate => (original, obfuscated),
        }
    }
}

/// The Java names that an app's entries other than code contain.
#[derive(Debug, Default)]
pub struct ExternalClassNames {
    /// The classes that the manifests, XML resources and service files name, and that the caller renames there.
    pub components: Vec<String>,
    /// The strings in XML resources that may be class names but that stay unchanged, each after the name of its entry.
    pub resources: Vec<(String, String)>,
    /// The names of the methods that layouts have in `android:onClick`.
    pub click_handlers: Vec<String>,
}

/// Renames classes and members by `mapping`. Returns the report, and the new name of each renamed component.
pub fn rename(
    transaction: &mut Transaction<'_>,
    mapping: &Mapping,
    direction: Direction,
    external_names: &ExternalClassNames,
) -> Result<(RenameReport, HashMap<String, String>)> {
    let (program, placement) = (transaction.program, transaction.placement);
    let (hierarchy, budget) = (
        Hierarchy::for_app(program.files(), program.classpath()),
        Budget::new(BudgetKind::Reading, program.files()),
    );
    let plan = RenamePlan::new(program, placement, &hierarchy, (mapping, direction), external_names, &budget)
        .in_file(placement.app_name)?;

    let _span = tracing::debug_span!("revise files").entered();
    let file_indices = (0..placement.files.len()).into_par_iter().with_max_len(1);
    let (revised_files, report) = rayon::join(
        || try_collect_ordered(file_indices.map(|file_index| plan.revise_file(program, file_index))),
        || RenameReport {
            stale_references: plan.find_stale_references(program, external_names),
            ..plan.build_report()
        },
    );
    // The old names must not remain in the pools.
    (transaction.keep, transaction.code_is_unchanged) = (PoolRetention::Used, true);
    for file in revised_files?.into_iter().flatten() {
        transaction.revise(file.file_index, file.bytes.into(), file.changed_classes)?;
    }
    reflection::apply_string_edits(transaction, &plan.string_edits)?;
    if let Some(level) = plan.required_verify_level() {
        transaction.request_verification(level, Vec::from_iter(transaction.classes()));
    }
    let components = external_names.components.iter();
    Ok((report, components.filter_map(|name| Some((name.clone(), plan.find_new_java_name(name)?))).collect()))
}

impl RenamePlan<'_> {
    /// Returns the new Java name of the class with `java_name`, if it is renamed.
    fn find_new_java_name(&self, java_name: &str) -> Option<String> {
        let new_descriptor = self.classes.find_new_descriptor(&java_name_to_descriptor(java_name))?;
        Some(descriptor::to_java_name(Mutf8::new(new_descriptor)).as_mutf8().to_str_lossy().into_owned())
    }
}

fn java_name_to_descriptor(java_name: &str) -> Vec<u8> {
    descriptor::from_class_name(Mutf8Buf::from(java_name).as_mutf8()).into_bytes()
}
