//! Collects findings, limits their number and the work of the checks, and attributes them to classes and
//! members.

use std::fmt::Arguments;

use dexsmith_base::{Budget, BudgetKind, Diagnostic, Rule, Severity, Thousands};
use dexsmith_dex::raw::Section;
use dexsmith_dex::{DexFile, PerPool, Pool, Reference, Version};

use crate::limits::{MAX_DISPLAYED_REFERENCE_LENGTH, MAX_FINDINGS_PER_SECTION, MAX_STRUCTURE_FINDINGS};
use crate::pointers;
use crate::references::to_bounded_item;

/// Collects the findings of one section, or of one DEX file.
pub(super) struct Reporter<'d> {
    dex: &'d DexFile<'d>,
    counts: PerPool<usize>,
    /// The class or member that is being checked, if the item identifies it.
    pub owner: Option<Reference>,
    /// The offset of the item that is being checked. Without an `owner`, the pointer to this offset
    /// determines it.
    pub item_offset: usize,
    entries: Vec<Entry>,
    warning_count: usize,
    error_count: usize,
    /// One per section, so that the findings do not depend on thread scheduling.
    budget: Budget,
    is_closed: bool,
}

struct Entry {
    finding: Diagnostic,
    owner: Option<Reference>,
    item_offset: usize,
}

impl<'d> Reporter<'d> {
    pub fn new(dex: &'d DexFile<'d>) -> Self {
        let budget = Budget::new(BudgetKind::Checking, [dex]);
        // A container member may use all of the container's strings.
        budget.raise_limit(dex.bytes().len());
        Self {
            dex,
            counts: PerPool::from_fn(|pool| dex.count(pool)),
            owner: None,
            item_offset: 0,
            entries: Vec::new(),
            warning_count: 0,
            error_count: 0,
            budget,
            is_closed: false,
        }
    }

    /// Whether the section has reached its error or work limit, so that checking it should stop.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    #[cold]
    pub fn add_error(&mut self, rule: Rule, offset: usize, message: Arguments<'_>) {
        self.add_finding(Severity::Error, rule, offset, message);
    }

    #[cold]
    pub fn add_warning(&mut self, rule: Rule, offset: usize, message: Arguments<'_>) {
        self.add_finding(Severity::Warning, rule, offset, message);
    }

    /// Reports a violation that Android tolerates only in version 035.
    #[cold]
    pub fn add_error_from_037(&mut self, rule: Rule, offset: usize, message: Arguments<'_>) {
        match self.dex.version() {
            Version::V035 => {
                self.add_warning(rule, offset, format_args!("{message}; DEX 037 and later forbid it"))
            }
            _ => self.add_error(rule, offset, message),
        }
    }

    /// Reports an item that could not be decoded.
    #[cold]
    pub fn add_unreadable_item(&mut self, section: Section, error: &dexsmith_dex::Error) {
        let message = format_args!("this {} can't be read: {}", section.name(), error.message());
        self.add_error(Rule::UnreadableItem, error.offset().unwrap_or(self.item_offset), message);
        self.add_note(format_args!("the items after it in its section are not checked"));
    }

    /// Appends `note` to the last finding.
    pub fn add_note(&mut self, note: Arguments<'_>) {
        if let (Some(entry), false) = (self.entries.last_mut(), self.is_closed) {
            entry.finding.notes.push(note.to_string());
        }
    }

    /// Checks that `entry` is in range for its pool. `description` names the field that stores it.
    #[inline]
    pub fn check_index(&mut self, entry: impl Into<Reference>, offset: usize, description: &str) -> bool {
        let entry = entry.into();
        let is_valid = (entry.index as usize) < self.counts[entry.pool];
        if !is_valid {
            self.add_index_error(entry, offset, description);
        }
        is_valid
    }

    #[cold]
    fn add_index_error(&mut self, Reference { pool, index }: Reference, offset: usize, description: &str) {
        let count = Thousands(self.counts[pool]);
        self.add_error(
            Rule::IndexRange,
            offset,
            format_args!("{description} is {pool} {index}, but the pool has {count}"),
        );
    }

    /// Charges `bytes` of reading an item that may be shared by many others, so that time stays linear.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        if self.budget.charge_if_large(bytes).is_err() {
            let message = format_args!("too many items share huge lists or names for the rest to be checked");
            self.add_error(Rule::Limit, self.item_offset, message);
            self.is_closed = true;
        }
    }

    fn add_finding(&mut self, severity: Severity, rule: Rule, offset: usize, message: Arguments<'_>) {
        let count = if severity == Severity::Error { &mut self.error_count } else { &mut self.warning_count };
        *count += 1;
        if self.is_closed || *count > MAX_FINDINGS_PER_SECTION + 1 {
            return;
        }
        let entry = if *count <= MAX_FINDINGS_PER_SECTION {
            Entry {
                finding: Diagnostic::new(severity, rule, message),
                owner: self.owner,
                item_offset: self.item_offset,
            }
        } else {
            self.is_closed = severity == Severity::Error;
            let message =
                format_args!("this section has more {severity}s than the {MAX_FINDINGS_PER_SECTION} listed");
            Entry { finding: Diagnostic::new(severity, Rule::TooMany, message), owner: None, item_offset: 0 }
        };
        self.entries.push(Entry { finding: entry.finding.at_offset(offset), ..entry });
    }

    /// Appends the findings of `section`.
    pub fn append(&mut self, section: Self) {
        self.entries.extend(section.entries);
    }

    pub fn into_findings(mut self) -> Vec<Diagnostic> {
        self.find_owners();
        let attribute = |Entry { finding, owner, .. }| match owner {
            Some(owner) => finding.in_item(to_bounded_item(self.dex, owner, MAX_DISPLAYED_REFERENCE_LENGTH)),
            None => finding,
        };
        self.entries.into_iter().map(attribute).collect()
    }

    /// Finds the owners of items that do not identify them, such as code and annotations, by following the
    /// offsets to them.
    fn find_owners(&mut self) {
        let lacks_owner = |entry: &&mut Entry| entry.owner.is_none() && entry.item_offset != 0;
        let mut unowned: Vec<_> = self.entries.iter_mut().filter(lacks_owner).collect();
        if unowned.is_empty() {
            return;
        }
        unowned.sort_by_key(|entry| entry.item_offset);
        pointers::for_each_pointer(self.dex, &mut |pointer| {
            if matches!(pointer.owner.pool, Pool::Type | Pool::Field | Pool::Method | Pool::CallSite) {
                let target = pointer.target as usize;
                let first = unowned.partition_point(|entry| entry.item_offset < target);
                let matching = unowned[first..]
                    .iter_mut()
                    .take_while(|entry| entry.item_offset == target && entry.owner.is_none());
                matching.for_each(|entry| entry.owner = Some(pointer.owner));
            }
        });
    }
}

/// Sorts `findings` by offset, removes the duplicates that a container's shared items cause, and truncates
/// each severity at [`MAX_STRUCTURE_FINDINGS`].
pub(super) fn sort_and_truncate(mut findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    fn sort_key(finding: &Diagnostic) -> (Option<usize>, &str, &str) {
        (finding.location.offset, finding.code.name(), finding.message())
    }
    findings.sort_by(|left, right| sort_key(left).cmp(&sort_key(right)));
    findings.dedup();
    let mut counts = [0; 2];
    findings.retain_mut(|finding| {
        let (severity, count) = (finding.severity, &mut counts[finding.severity as usize]);
        *count += 1;
        if *count == MAX_STRUCTURE_FINDINGS {
            let message = format_args!("the {severity}s from here on are not listed");
            let offset = finding.location.offset;
            *finding = Diagnostic::new(severity, Rule::TooMany, message);
            finding.location.offset = offset;
        }
        *count <= MAX_STRUCTURE_FINDINGS
    });
    findings
}
