//! Verifies a whole DEX file in parallel.

use dexsmith_analysis::Hierarchy;
use dexsmith_base::{Budget, BudgetKind, Diagnostic, Rule};
use dexsmith_dex::DexFile;
use rayon::prelude::*;

use super::resolution_cache::ResolutionCache;
use super::verifier::MethodVerifier;

/// Selects the checks that are applied to a method's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VerifyLevel {
    /// Checks only that each reference resolves to a class or member that the instruction can use. This
    /// detects valid code that a change elsewhere has invalidated.
    References,
    /// Applies ART's instruction and type rules, and checks the references of reachable instructions.
    Full,
}

/// Verifies one DEX file against the class hierarchy of its app. Threads share it and its resolution cache.
///
/// The file need not be part of the hierarchy, and need not pass the structure check. Unreadable class data
/// is skipped, since the structure check reports it.
///
/// ```
/// use dexsmith_analysis::Hierarchy;
/// use dexsmith_dex::DexFile;
/// use dexsmith_verify::{DexVerifier, Diagnostic, VerifyLevel};
///
/// fn verify(app: &[DexFile<'_>]) -> Vec<Diagnostic> {
///     let hierarchy = Hierarchy::new(app, &[]);
///     app.iter().flat_map(|&dex| DexVerifier::new(&hierarchy, dex).verify(VerifyLevel::Full)).collect()
/// }
/// ```
pub struct DexVerifier<'a> {
    pub(super) cache: ResolutionCache<'a>,
    pub(super) allows_shadowed_errors: bool,
}

impl<'a> DexVerifier<'a> {
    /// Creates a verifier for `dex`. This is cheap, since references are resolved on demand.
    pub fn new(hierarchy: &'a Hierarchy<'a>, dex: DexFile<'a>) -> Self {
        Self { cache: ResolutionCache::new(hierarchy, None, dex), allows_shadowed_errors: false }
    }

    /// Like [`new`](Self::new), for an app whose hierarchy was `before` prior to an edit. It also warns about
    /// references to classes and members that the edit removed, which would otherwise be assumed to be
    /// external.
    pub fn after_change(hierarchy: &'a Hierarchy<'a>, before: &'a Hierarchy<'a>, dex: DexFile<'a>) -> Self {
        Self { cache: ResolutionCache::new(hierarchy, Some(before), dex), allows_shadowed_errors: false }
    }

    /// Reports an error as a warning if it is in the app's copy of a platform class, which a device never loads.
    #[must_use]
    pub fn allow_shadowed_errors(self) -> Self {
        Self { allows_shadowed_errors: true, ..self }
    }

    /// Verifies every class in parallel. The findings are in file order.
    pub fn verify(&self, level: VerifyLevel) -> Vec<Diagnostic> {
        self.verify_classes(&Vec::from_iter(0..self.cache.dex.class_defs().len()), level)
    }

    /// Like [`verify`](Self::verify), for the classes at `class_def_indices` in
    /// [`class_defs`](DexFile::class_defs).
    pub fn verify_classes(&self, class_def_indices: &[usize], level: VerifyLevel) -> Vec<Diagnostic> {
        let _span =
            tracing::debug_span!("verify_classes", count = class_def_indices.len(), level = ?level).entered();
        // Methods can share code, so per-method limits alone would allow quadratic time.
        let budget = Budget::new(BudgetKind::Verifying, [&self.cache.dex]);
        let check_class = |verifier: &mut MethodVerifier<'_>, class_def_index| {
            budget.check()?;
            verifier.check_class(class_def_index, level, &budget)?;
            Ok(std::mem::take(&mut verifier.findings))
        };
        let classes = class_def_indices.par_iter().copied().with_min_len(32).with_max_len(128);
        let findings: dexsmith_base::Result<Vec<_>> =
            classes.map_init(|| MethodVerifier::new(self), check_class).collect();
        if let Ok(findings) = findings {
            return findings.into_iter().flatten().collect();
        }
        // The progress of each thread is nondeterministic, so partial results are discarded.
        vec![Diagnostic::warning(
            Rule::NotChecked,
            "the file's code was not checked: it needs too much work for its size",
        )]
    }
}
