//! Matches a string pool against all the substrings and regular expressions of a search at once.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use dexsmith_dex::raw::U32;
use dexsmith_dex::{DexFile, Mutf8, Pool, StringIdx};
use rayon::prelude::*;
use regex::{RegexSet, RegexSetBuilder};

use super::Filter;
use super::search::FilterId;
use crate::limits::{MAX_DFA_PATTERN_BYTES, MAX_REGEX_SET_SIZE};
use crate::{Error, Result};
use dexsmith_base::{Budget, try_collect_ordered};

const STRINGS_PER_TASK: usize = 8192;

/// The compiled [`Filter::String`] and [`Filter::Regex`] filters of a search.
#[derive(Debug)]
pub(super) struct StringFilters {
    /// An automaton for all substrings, and the filter of each of its patterns.
    substrings: Option<(AhoCorasick, Vec<FilterId>)>,
    /// A leftmost-first automaton for the same substrings, the only kind that searches for several with SIMD.
    /// `None` if there are regular expressions, which must be run on every string anyway.
    prefilter: Option<AhoCorasick>,
    /// The regular expressions, and the filter of each.
    regexes: Option<(RegexSet, Vec<FilterId>)>,
}

impl StringFilters {
    pub fn new<'q>(filters: impl Iterator<Item = (FilterId, &'q Filter)>) -> Result<Self> {
        let (mut substrings, mut regexes) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
        for (id, filter) in filters {
            match filter {
                Filter::String(text) => substrings.extend([(text.as_mutf8().as_bytes(), id)]),
                Filter::Regex(pattern) | Filter::Text(pattern) => regexes.extend([(pattern.as_str(), id)]),
                _ => {}
            }
        }
        let ((substrings, substring_ids), (regexes, regex_ids)) = (substrings, regexes);
        let mut compiled = Self { substrings: None, prefilter: None, regexes: None };
        if !substrings.is_empty() {
            let is_small = substrings.iter().map(|text| text.len()).sum::<usize>() < MAX_DFA_PATTERN_BYTES;
            let kind = if is_small { AhoCorasickKind::DFA } else { AhoCorasickKind::ContiguousNFA };
            let build_automaton = |match_kind| {
                let automaton =
                    AhoCorasick::builder().kind(Some(kind)).match_kind(match_kind).build(&substrings);
                automaton.map_err(Error::invalid_operation)
            };
            compiled.prefilter =
                regexes.is_empty().then(|| build_automaton(MatchKind::LeftmostFirst)).transpose()?;
            compiled.substrings = Some((build_automaton(MatchKind::Standard)?, substring_ids));
        }
        if !regexes.is_empty() {
            let set = RegexSetBuilder::new(regexes)
                .size_limit(MAX_REGEX_SET_SIZE)
                .dfa_size_limit(MAX_REGEX_SET_SIZE / 8)
                .build();
            let set = set.map_err(|error| {
                Error::invalid_operation(error)
                    .with_help("`(?-u)` or `[a-z]` compiles to far less memory than `\\w`")
            })?;
            compiled.regexes = Some((set, regex_ids));
        }
        Ok(compiled)
    }

    /// Returns each pair of a string of `dex` and a filter that it matches.
    pub fn match_pool(&self, dex: &DexFile<'_>, budget: &Budget) -> Result<Vec<(StringIdx, FilterId)>> {
        if self.substrings.is_none() && self.regexes.is_none() {
            return Ok(Vec::new());
        }
        let table_offset = dex.header().string_ids.offset.get();
        let offsets: &[U32] =
            dex.cursor(table_offset).read_records(dex.count(Pool::String)).unwrap_or_default();
        let tasks = offsets.par_chunks(STRINGS_PER_TASK).enumerate().map(|(task_index, offsets)| {
            let (mut matches, mut local_budget) = (Vec::new(), budget.local());
            for index_in_task in self.find_candidates(dex, offsets, budget)? {
                let index = StringIdx((task_index * STRINGS_PER_TASK + index_in_task) as u32);
                // A malformed string affects only the code that uses it, which then does not match.
                let Ok(text) = dex.string(index) else { continue };
                local_budget.charge(text.as_bytes().len())?;
                matches.extend(self.match_string(text).into_iter().map(|id| (index, id)));
            }
            Ok(matches)
        });
        Ok(try_collect_ordered(tasks)?.concat())
    }

    /// Returns the indices in `offsets` of the strings that may match. Compilers store strings contiguously and in
    /// order, and one search over the whole region is ten times as fast as one search in each string.
    fn find_candidates(&self, dex: &DexFile<'_>, offsets: &[U32], budget: &Budget) -> Result<Vec<usize>> {
        let offset_at = |index: usize| offsets[index].get() as usize;
        let last_index = offsets.len() - 1;
        let is_sorted = offsets.is_sorted_by(|left, right| left.get() < right.get());
        let region = dex.bytes().get(..offset_at(last_index)).filter(|_| is_sorted);
        let (Some(prefilter), Some(region)) = (&self.prefilter, region) else {
            return Ok((0..=last_index).collect());
        };
        budget.charge(region.len() - offset_at(0))?;
        let (mut candidates, mut next_index) = (Vec::new(), 0);
        while next_index < last_index
            && let Some(hit) = prefilter.find(&region[offset_at(next_index)..])
        {
            let hit_offset = offset_at(next_index) + hit.start();
            next_index +=
                offsets[next_index..last_index].partition_point(|offset| offset.get() as usize <= hit_offset);
            candidates.push(next_index - 1);
        }
        // The region ends where the last string starts.
        candidates.push(last_index);
        Ok(candidates)
    }

    /// Returns the distinct filters that `text` matches.
    fn match_string(&self, text: Mutf8<'_>) -> Vec<FilterId> {
        let mut matched = Vec::new();
        if let Some((automaton, ids)) = &self.substrings {
            matched.extend(automaton.find_overlapping_iter(text.as_bytes()).map(|hit| ids[hit.pattern()]));
            matched.sort_unstable();
            matched.dedup();
        }
        if let Some((set, ids)) = &self.regexes {
            let text = text.to_str_lossy();
            if set.is_match(&text) {
                matched.extend(set.matches(&text).into_iter().map(|regex_index| ids[regex_index]));
            }
        }
        matched
    }
}
