//! Combines all the code queries of a patch into one search, so that the app's code is read once for any number of
//! blocks.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{Result, Span, try_collect_ordered};
use dexsmith_dex::{MethodIdx, SourceId};
use dexsmith_search::{Filter, Matcher, Query, Search};
use dexsmith_smali::patch::{Block, Clause, MethodBlock, MethodEdit, Point, Spanned};
use foldhash::HashMap;
use rayon::prelude::*;

use super::{PatchPart, Script};
use crate::transaction::CodeChange;
use crate::{EntryId, Transaction};

/// The queries of a patch: one for each block's `.where` clauses, and one for each action that targets a call or a
/// string constant. Equal queries share one index.
#[derive(Debug, Default)]
pub(super) struct PatchQueries {
    pub queries: Vec<Query>,
    /// The index of each query, by the index of its part and the span of its block's selector or of its action.
    indices: HashMap<(usize, Span), usize>,
    indices_by_query: HashMap<Query, usize>,
}

impl PatchQueries {
    pub fn from_parts(parts: &[PatchPart]) -> Result<Self> {
        let mut queries = Self::default();
        for (part_index, part) in parts.iter().enumerate() {
            let PatchPart::Text(source, file) = part else { continue };
            for block in &file.blocks {
                if let Block::PatchMethod(block) = block {
                    queries
                        .add_block(Script { source, part_index, resource_ids: &file.resource_ids }, block)?;
                }
            }
        }
        Ok(queries)
    }

    fn add_block(&mut self, script: Script<'_>, block: &MethodBlock) -> Result<()> {
        let mut add_query = |span, filters: Vec<Filter>| {
            let index = *self.indices_by_query.entry(Query { filters }).or_insert_with_key(|query| {
                self.queries.push(query.clone());
                self.queries.len() - 1
            });
            self.indices.insert((script.part_index, span), index);
        };
        if !block.clauses.is_empty() {
            let filters = block.clauses.iter().map(|clause| script.parse_filter(clause));
            add_query(block.selector.span, filters.collect::<Result<_>>()?);
        }
        for Spanned { value: action, span } in &block.edits {
            match action {
                MethodEdit::Redirect(call_selector, _)
                | MethodEdit::Insert(Point::Before(call_selector) | Point::After(call_selector), _) => {
                    add_query(*span, vec![Filter::Calls(script.parse_selector(call_selector)?)]);
                }
                MethodEdit::Replace(replacement) => {
                    add_query(*span, vec![Filter::String(replacement.old.clone())])
                }
                MethodEdit::Return(_) | MethodEdit::Access(_) | MethodEdit::Insert(..) => {}
            }
        }
        Ok(())
    }
}

impl Script<'_> {
    fn parse_filter(self, Spanned { value: clause, span }: &Spanned<Clause>) -> Result<Filter> {
        let locate_error = |error| self.locate_error(*span, error);
        Ok(match clause {
            Clause::String(text) => Filter::String(text.clone()),
            Clause::Regex(pattern) => Filter::Regex(pattern.parse().map_err(locate_error)?),
            Clause::Number(number) => Filter::Number(number.parse().map_err(locate_error)?),
            Clause::Calls(selector) => Filter::Calls(self.parse_selector(selector)?),
            Clause::Reads(selector) => Filter::Reads(self.parse_selector(selector)?),
            Clause::Writes(selector) => Filter::Writes(self.parse_selector(selector)?),
            Clause::Uses(selector) => Filter::Uses(self.parse_selector(selector)?),
            Clause::Extends(selector) => Filter::Extends(self.parse_selector(selector)?),
        })
    }
}

/// The search for a patch's queries in one app. It resolves references in the hierarchy of the input, and computes
/// each result on first use.
pub(super) struct Fingerprints<'f> {
    queries: &'f PatchQueries,
    pub search: &'f Search<'f>,
    candidates: Mutex<Option<Candidates>>,
    matcher_cache: Mutex<Matchers<'f>>,
}

/// A method that has matched a query, although it may have changed since then.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub class: EntryId,
    pub source: SourceId,
    pub method: MethodIdx,
}

struct Candidates {
    by_query: Vec<Vec<Candidate>>,
    /// The number of the transaction's code changes that have been searched.
    change_count: usize,
}

/// The search, resolved against the pools of each of some sources.
pub(super) type Matchers<'f> = HashMap<SourceId, Arc<Matcher<'f>>>;

impl<'f> Fingerprints<'f> {
    pub fn new(queries: &'f PatchQueries, search: &'f Search<'f>) -> Self {
        Self { queries, search, candidates: Mutex::default(), matcher_cache: Mutex::default() }
    }

    /// Returns the index and the filters of the query at `span` of `script`, if there is one.
    pub fn find_query(&self, script: Script<'_>, span: Span) -> Option<(usize, &'f [Filter])> {
        let &index = self.queries.indices.get(&(script.part_index, span))?;
        Some((index, &self.queries.queries[index].filters))
    }

    /// Returns a superset of the current methods that match one of `query_indices`, sorted by class. It omits the
    /// classes that the edit supplied. Each version of a method is searched once, for all queries.
    pub fn find_candidates<'a: 'f>(
        &self,
        transaction: &Transaction<'a>,
        query_indices: &[usize],
    ) -> Result<Vec<Candidate>> {
        let mut candidates = self.candidates.lock().unwrap_or_else(PoisonError::into_inner);
        let candidates = match &mut *candidates {
            Some(candidates) => candidates,
            empty => empty.insert(self.search_input(transaction.program)?),
        };
        self.search_changes(transaction, candidates)?;
        let matches = query_indices.iter().flat_map(|&index| &candidates.by_query[index]).copied();
        let mut matches =
            Vec::from_iter(matches.filter(|candidate| transaction.is_patchable(candidate.class)));
        matches.sort_unstable_by_key(|candidate| candidate.class);
        Ok(matches)
    }

    fn search_input(&self, program: &Program<'_>) -> Result<Candidates> {
        let to_candidate = |(location, method): (ClassDefLocation, MethodIdx)| Candidate {
            class: EntryId(program.classes().partition_point(|&(_, other)| other < location)),
            source: SourceId(location.dex_index as u32),
            method,
        };
        let by_query = self.search.find_methods(program)?.into_iter();
        let by_query = by_query.map(|methods| methods.into_iter().map(to_candidate).collect()).collect();
        Ok(Candidates { by_query, change_count: 0 })
    }

    /// Adds the methods that `transaction` has written since the last call to `candidates`.
    fn search_changes<'a: 'f>(
        &self,
        transaction: &Transaction<'a>,
        candidates: &mut Candidates,
    ) -> Result<()> {
        let mut methods = Vec::new();
        for &change in &transaction.code_changes[candidates.change_count..] {
            match change {
                CodeChange::Class(id) | CodeChange::Method(id, _) if !transaction.is_patchable(id) => {}
                CodeChange::Class(id) => {
                    methods.extend(transaction.load_class(id)?.methods.iter().map(|&method| (id, method)));
                }
                CodeChange::Method(id, method) => methods.push((id, method)),
            }
        }
        candidates.change_count = transaction.code_changes.len();
        let matchers =
            self.load_matchers(transaction, methods.iter().map(|(_, method)| method.code_source))?;
        let matched_filters = try_collect_ordered(methods.par_iter().map(|(id, method)| {
            matchers[&method.code_source].match_method(transaction.class_name(*id), method.code)
        }))?;
        for ((class, method), filters) in methods.into_iter().zip(matched_filters) {
            for query_index in filters.iter_matched_queries(self.search) {
                candidates.by_query[query_index].push(Candidate {
                    class,
                    source: method.source,
                    method: method.id,
                });
            }
        }
        Ok(())
    }

    /// Returns a matcher for each of `sources`, which may have duplicates.
    pub fn load_matchers<'a: 'f>(
        &self,
        transaction: &Transaction<'a>,
        sources: impl IntoIterator<Item = SourceId>,
    ) -> Result<Matchers<'f>> {
        let sources = BTreeSet::from_iter(sources);
        let mut cache = self.matcher_cache.lock().unwrap_or_else(PoisonError::into_inner);
        let uncached_sources =
            Vec::from_iter(sources.iter().copied().filter(|source| !cache.contains_key(source)));
        let create_matcher =
            |source| Ok((source, Arc::new(self.search.create_matcher(transaction.dex(source))?)));
        cache.extend(try_collect_ordered(uncached_sources.into_par_iter().map(create_matcher))?);
        Ok(sources.into_iter().map(|source| (source, cache[&source].clone())).collect())
    }
}
