//! Answers whether the input of an edit already makes a reference. Such a reference is not the edit's mistake.

use std::cell::OnceCell;

use dexsmith_analysis::{ClassDefLocation, Hierarchy, Program};
use dexsmith_base::{Budget, BudgetKind, ItemRef, Mutf8, Result, Rule};
use dexsmith_dex::{Opcode, Reference};
use dexsmith_verify::{DexVerifier, VerifyLevel};
use foldhash::{HashMap, HashSet};

use super::operands::{LinkFailure, find_link_failures};
use super::scan::{Availability, for_each_use};

/// How the input uses a reference that does not resolve in the output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InputUse {
    /// The input does not contain it.
    Absent,
    /// It does not resolve in the input either, so the device is expected to have it.
    Unresolved,
    /// It resolves in the input, so the edit removed its target.
    Resolved,
}

/// The references of a program. Everything is computed on demand, because most edits need none of it.
pub(super) struct InputReferences<'i> {
    program: &'i Program<'i>,
    hierarchy: OnceCell<Hierarchy<'i>>,
    /// The failing instructions of each DEX file that has been verified.
    link_failures: HashMap<usize, HashSet<(Rule, Opcode, ItemRef)>>,
    /// The references of the class that was read last.
    class_references: Option<(ClassDefLocation, HashSet<Reference>)>,
    budget: Budget,
}

impl<'i> InputReferences<'i> {
    pub fn new(program: &'i Program<'i>) -> Self {
        let budget = Budget::new(BudgetKind::Reading, program.files());
        Self {
            program,
            hierarchy: OnceCell::new(),
            link_failures: HashMap::default(),
            class_references: None,
            budget,
        }
    }

    /// Classifies `item`, which does not resolve in the output. If `keeps_declarations` is true, the edit removed
    /// nothing, so `item` did not resolve in the input either.
    pub fn classify(&self, item: &ItemRef, keeps_declarations: bool) -> InputUse {
        match self.program.files().iter().find_map(|dex| Some((dex, dex.find_item(item)?))) {
            None => InputUse::Absent,
            Some(_) if keeps_declarations => InputUse::Unresolved,
            Some((dex, reference)) => match Availability::resolve(self.load_hierarchy(), dex, reference) {
                Availability::Since(_) => InputUse::Resolved,
                Availability::MissingClass | Availability::MissingMember => InputUse::Unresolved,
            },
        }
    }

    /// Returns true if the input has an instruction with the opcode and the operand of `failure`, which violates the
    /// same rule.
    pub fn has_link_failure(&mut self, failure: &LinkFailure) -> bool {
        let files = self.program.files().iter().enumerate();
        files.filter(|(_, dex)| dex.find_item(&failure.item).is_some()).any(|(dex_index, &dex)| {
            if !self.link_failures.contains_key(&dex_index) {
                let hierarchy = self.load_hierarchy();
                let findings = DexVerifier::new(hierarchy, dex).verify(VerifyLevel::References);
                let failures = find_link_failures(hierarchy, &findings).into_iter().flatten();
                self.link_failures.insert(dex_index, failures.map(|failure| failure.to_key()).collect());
            }
            self.link_failures[&dex_index].contains(&failure.to_key())
        })
    }

    /// Returns true if the input's definition of `class` uses `item`. Consecutive calls for one class read it once.
    pub fn is_used_by(&mut self, item: &ItemRef, class: Mutf8<'_>) -> Result<bool> {
        let Some(location) = self.program.find(class) else { return Ok(false) };
        let Some(reference) = self.program.files()[location.dex_index].find_item(item) else {
            return Ok(false);
        };
        if self.class_references.as_ref().is_none_or(|(cached, _)| *cached != location) {
            let mut references = HashSet::default();
            for_each_use(self.program.files(), location, &mut self.budget.local(), |usage| {
                _ = references.insert(usage.reference)
            })?;
            self.class_references = Some((location, references));
        }
        Ok(self.class_references.as_ref().is_some_and(|(_, references)| references.contains(&reference)))
    }

    fn load_hierarchy(&self) -> &Hierarchy<'i> {
        self.hierarchy.get_or_init(|| Hierarchy::new(self.program.files(), self.program.classpath()))
    }
}
