//! Tests methods against a search.

use std::ops::Range;

use dexsmith_base::{Budget, InFile, LocalBudget, try_collect_ordered};
use dexsmith_dex::{
    Code, CodeOff, DecodedElement, DexFile, MethodIdx, Mutf8, Opcode, OpcodeKind, Pool, Reference, TypeIdx,
};
use foldhash::HashMap;
use rayon::prelude::*;

use super::number::LiteralBits;
use super::pool_matches::PoolMatches;
use super::search::{FilterId, create_budget, enumerate_filters};
use super::{Filter, Search};
use crate::{ClassDefLocation, Program, Result};

const CLASSES_PER_TASK: usize = 64;

/// A [`Search`], evaluated against the pools of one DEX file.
#[derive(Debug)]
pub struct Matcher<'a> {
    pub(super) search: &'a Search<'a>,
    pub(super) dex: DexFile<'a>,
    pub(super) pool_matches: PoolMatches,
    pub(super) budget: Budget,
}

/// The set of filters that one method, value or annotation matches.
#[derive(Debug, Clone, Default)]
pub struct MatchedFilters {
    /// Sorted and distinct.
    ids: Vec<FilterId>,
}

impl MatchedFilters {
    /// Returns true if the set contains the filter at `filter_index` of the query at `query_index` of `search`.
    pub fn contains(&self, search: &Search<'_>, query_index: usize, filter_index: usize) -> bool {
        self.ids.binary_search(&search.query_filters[query_index][filter_index]).is_ok()
    }

    /// Returns the index of each query that has at least one filter, and all of whose filters are in the set.
    pub fn iter_matched_queries(&self, search: &Search<'_>) -> impl Iterator<Item = usize> {
        let candidates = self.ids.iter().filter_map(|id| search.queries_by_filter.get(id)).flatten().copied();
        candidates.filter(|&query_index| {
            search.query_filters[query_index].iter().all(|id| self.ids.binary_search(id).is_ok())
        })
    }

    pub(super) fn matches_any_query(&self, search: &Search<'_>) -> bool {
        self.iter_matched_queries(search).next().is_some()
    }

    #[inline]
    pub(super) fn insert(&mut self, id: FilterId) {
        if let Err(index) = self.ids.binary_search(&id) {
            self.ids.insert(index, id);
        }
    }
}

/// The part of a method's code that matches a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum HitLocation {
    Instruction,
    /// An exception handler, with the type that it catches.
    Handler(TypeIdx),
}

impl<'a> Matcher<'a> {
    pub(super) fn new(search: &'a Search<'a>, dex: &DexFile<'a>) -> Result<Self> {
        let budget = create_budget(dex, search.queries().len());
        Ok(Self { search, dex: *dex, pool_matches: PoolMatches::compute(search, dex, &budget)?, budget })
    }

    /// Returns the filters that one method of `class` matches. `code` is an offset in this matcher's DEX file.
    pub fn match_method(&self, class: Mutf8<'_>, code: Option<CodeOff>) -> Result<MatchedFilters> {
        let (mut matched, budget) = (MatchedFilters::default(), Budget::for_reading(self.dex));
        self.match_code(self.extends_filters(class), code, &mut matched, &mut budget.local())?;
        Ok(matched)
    }

    /// Returns true if the pool `entry` matches some filter of the query at `query_index`.
    pub fn matches_entry(&self, query_index: usize, entry: Reference) -> bool {
        self.pool_matches.filters(entry).any(|id| self.search.query_filters[query_index].contains(&id))
    }

    /// Returns the [`Filter::Extends`] filters that `class` matches, sorted.
    pub(super) fn extends_filters(&self, class: Mutf8<'_>) -> &'a [FilterId] {
        self.search.class_filters(class).map_or(&[], |filters| &filters.extends)
    }

    /// Sets `matched` to `extends_filters` and the filters that `code` matches.
    #[inline]
    fn match_code(
        &self,
        extends_filters: &[FilterId],
        code: Option<CodeOff>,
        matched: &mut MatchedFilters,
        budget: &mut LocalBudget<'_>,
    ) -> Result<()> {
        matched.ids.clear();
        matched.ids.extend_from_slice(extends_filters);
        let Some(code) = code else { return Ok(()) };
        self.for_each_hit(&self.dex.code(code)?, budget, |_, _, id| matched.insert(id))
    }

    /// Returns false if every query has a filter that no pool entry matches, so that the code need not be read.
    fn may_match(&self) -> bool {
        let pool_independent_filters = enumerate_filters(self.search.queries())
            .filter(|(_, filter)| {
                matches!(
                    filter,
                    Filter::Number(_) | Filter::Extends(_) | Filter::Text(_) | Filter::Resource(_)
                )
            })
            .map(|(id, _)| id);
        let mut possible = MatchedFilters::default();
        self.pool_matches.all_filters().chain(pool_independent_filters).for_each(|id| possible.insert(id));
        possible.matches_any_query(self.search)
    }

    /// Calls `visit(address, location, filter)` for each instruction and handler of `code` that matches a filter.
    #[inline]
    pub(super) fn for_each_hit(
        &self,
        code: &Code<'_>,
        budget: &mut LocalBudget<'_>,
        mut visit: impl FnMut(u32, HitLocation, FilterId),
    ) -> Result<()> {
        budget.charge(size_of_val(code.units()))?;
        code.instructions().for_each_index(|operand| {
            for id in self.pool_matches.filters(operand.reference) {
                let is_write =
                    matches!(operand.opcode.kind(), OpcodeKind::InstancePut(_) | OpcodeKind::StaticPut(_));
                if operand.reference.pool != Pool::Field
                    || self.search.filter(id).accepts_field_access(is_write)
                {
                    visit(operand.address, HitLocation::Instruction, id);
                }
            }
        });
        if !self.search.number_filters.is_empty() {
            self.for_each_number_hit(code, |address, id| visit(address, HitLocation::Instruction, id));
        }
        if self.pool_matches.has_matches(Pool::Type) {
            code.for_each_handler(budget, |handler| {
                let Some(ty) = handler.ty else { return };
                self.pool_matches
                    .filters(ty)
                    .for_each(|id| visit(handler.address, HitLocation::Handler(ty), id));
            })?;
        }
        Ok(())
    }

    /// Calls `visit(address, filter)` for each instruction whose literal or payload matches a [`Filter::Number`].
    fn for_each_number_hit(&self, code: &Code<'_>, mut visit: impl FnMut(u32, FilterId)) {
        let find_filters = |bits| self.search.number_filters.get(&bits).into_iter().flatten().copied();
        let (mut payload_uses, mut payload_matches) = (Vec::new(), HashMap::<u32, MatchedFilters>::default());
        for (address, decoded) in code.instructions() {
            match decoded {
                DecodedElement::Instruction(instruction) => {
                    let opcode = instruction.opcode;
                    if let Some(bits) = LiteralBits::from_instruction(&instruction) {
                        find_filters(bits).for_each(|id| visit(address, id));
                    } else if opcode.kind() == OpcodeKind::Switch || opcode == Opcode::FILL_ARRAY_DATA {
                        payload_uses.extend(
                            instruction.target(address).map(|payload_address| (address, payload_address)),
                        );
                    }
                }
                DecodedElement::Payload(payload) => LiteralBits::for_each_in_payload(&payload, |bits| {
                    find_filters(bits).for_each(|id| payload_matches.entry(address).or_default().insert(id));
                }),
                DecodedElement::Raw(_) => {}
            }
        }
        for (address, payload_address) in payload_uses {
            if let Some(matched) = payload_matches.get(&payload_address) {
                matched.ids.iter().for_each(|&id| visit(address, id));
            }
        }
    }

    /// Calls `visit` for each method of the class at `class_def_index` that matches at least one filter.
    #[inline]
    pub(super) fn for_each_matching_method(
        &self,
        class_def_index: usize,
        budget: &mut LocalBudget<'_>,
        mut visit: impl FnMut(MethodIdx, Option<CodeOff>, &MatchedFilters, &mut LocalBudget<'_>) -> Result<()>,
    ) -> Result<()> {
        let (def, mut matched) = (&self.dex.class_defs()[class_def_index], MatchedFilters::default());
        let extends_filters = self.extends_filters(self.dex.descriptor(def.ty())?);
        let members = self.dex.class_data(def)?;
        budget.charge(2 * members.counts().iter().sum::<usize>())?;
        for member in members {
            let member = member?;
            if member.list.has_methods() {
                let method = MethodIdx(member.index);
                self.match_code(extends_filters, member.code, &mut matched, budget)
                    .map_err(|error| error.in_item(self.dex.item(method)))?;
                if !matched.ids.is_empty() {
                    visit(method, member.code, &matched, budget)?;
                }
            }
        }
        Ok(())
    }

    /// Runs `task` in parallel on ranges of class definition indices, and concatenates the results in order. Runs
    /// nothing if no query can match.
    pub(super) fn scan_classes<T: Send>(
        &self,
        task: impl Fn(Range<usize>) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let _span = tracing::debug_span!("scan_code").entered();
        let class_count = if self.may_match() { self.dex.class_defs().len() } else { 0 };
        let starts = (0..class_count).into_par_iter().step_by(CLASSES_PER_TASK);
        let results =
            try_collect_ordered(starts.map(|start| task(start..class_count.min(start + CLASSES_PER_TASK))))?;
        Ok(results.into_iter().flatten().collect())
    }
}

impl Search<'_> {
    /// Returns, for each query, the methods of `program` that match all its filters, in file order. A query without
    /// filters matches nothing. The code is read once for all queries.
    pub fn find_methods(&self, program: &Program<'_>) -> Result<Vec<Vec<(ClassDefLocation, MethodIdx)>>> {
        let matches_by_dex =
            try_collect_ordered(program.dexes().par_iter().enumerate().map(|(dex_index, dex)| {
                let matcher = self.create_matcher(&dex.file).in_file(&dex.path)?;
                let scan_range = |class_def_indices: Range<usize>| {
                    let (mut matches, mut budget) = (Vec::new(), matcher.budget.local());
                    for class_def_index in class_def_indices {
                        let class = ClassDefLocation { dex_index, class_def_index };
                        if program.shadowed().binary_search_by_key(&class, |&(_, location)| location).is_err()
                        {
                            matcher.for_each_matching_method(
                                class_def_index,
                                &mut budget,
                                |method, _, matched, _| {
                                    matches.extend(
                                        matched
                                            .iter_matched_queries(self)
                                            .map(|query_index| (query_index, (class, method))),
                                    );
                                    Ok(())
                                },
                            )?;
                        }
                    }
                    Ok(matches)
                };
                matcher.scan_classes(scan_range).in_file(&dex.path)
            }))?;
        let mut methods = vec![Vec::new(); self.queries().len()];
        matches_by_dex
            .into_iter()
            .flatten()
            .for_each(|(query_index, method)| methods[query_index].push(method));
        Ok(methods)
    }
}
