//! Finds the methods that a `.patch method` block applies to, and explains an unexpected number of matches.

use dexsmith_base::{Error, ErrorKind, Result, try_collect_ordered};
use dexsmith_dex::{Method, Mutf8, Pool};
use dexsmith_search::{Filter, ItemKind, Selector};
use dexsmith_smali::patch::{Expect, MethodBlock, MethodEdit, Spanned};
use rayon::prelude::*;

use super::calls::CallMatcher;
use super::fingerprints::{Candidate, Fingerprints, Matchers};
use super::redirect::Hook;
use super::{Script, strings};
use crate::limits::MAX_LISTED_METHODS;
use crate::transaction::{MemberKey, MemberSelection};
use crate::{EntryId, Transaction};

/// A method with its index in its class.
type IndexedMethod = (usize, Method);

/// The instruction that a method must contain for an action to change it.
enum ActionTarget<'t> {
    String(Mutf8<'t>),
    Call,
    RedirectedCall(Hook),
}

/// A method that almost matches a block.
struct PartialMatch {
    method: Method,
    /// The number of failed conditions, counting the selector as one.
    failure_count: usize,
    fails_every_clause: bool,
    /// The reason that the method does not match, as a clause whose subject is the method.
    reason: String,
}

/// Returns the number of matches that `block` expects.
pub(super) fn get_expectation(block: &MethodBlock) -> Expect {
    block.expect.as_ref().map_or(Expect::Exactly(1), |expect| expect.value)
}

/// The conditions that a method must satisfy to match a block.
pub(super) struct MethodMatcher<'m, 'f> {
    script: Script<'m>,
    block: &'m MethodBlock,
    fingerprints: &'m Fingerprints<'f>,
    selector: Selector,
    /// The query index and the filters of the `.where` clauses, if there are any.
    clauses: Option<(usize, &'f [Filter])>,
    /// True if the selector can match several methods and an action changes code.
    requires_code: bool,
    /// If the selector can match several methods, the targets of the actions with their query indices. A method must
    /// contain at least one.
    action_targets: Vec<(usize, ActionTarget<'m>)>,
}

impl<'m, 'f> MethodMatcher<'m, 'f> {
    pub fn new(
        script: Script<'m>,
        transaction: &mut Transaction<'_>,
        block: &'m MethodBlock,
        fingerprints: &'m Fingerprints<'f>,
    ) -> Result<Self> {
        let selector = script.parse_selector(&block.selector)?;
        let is_pattern = selector.has_wildcard() || !selector.is_member_selector();
        // In Java syntax, a method's name also parses as the name of a class, which usually does not exist.
        let selects_class = |class| transaction.find_class(class).is_some() && selector.matches_class(class);
        let names_methods =
            !selector.has_wildcard() && !selector.exact_classes().into_iter().flatten().any(selects_class);
        let requires_code =
            !names_methods && block.edits.iter().any(|action| !matches!(action.value, MethodEdit::Access(_)));
        let mut action_targets = Vec::new();
        for Spanned { value: action, span } in &block.edits {
            let Some((query_index, _)) = fingerprints.find_query(script, *span) else { continue };
            let target = match action {
                MethodEdit::Replace(replacement) => ActionTarget::String(replacement.old.as_mutf8()),
                MethodEdit::Redirect(call_selector, target) => {
                    let hook = Hook::new(transaction, &script.parse_selector(call_selector)?, target);
                    ActionTarget::RedirectedCall(hook.map_err(|error| script.locate_error(*span, error))?)
                }
                _ => ActionTarget::Call,
            };
            action_targets.extend(is_pattern.then_some((query_index, target)));
        }
        let clauses = fingerprints.find_query(script, block.selector.span);
        Ok(Self { script, block, fingerprints, selector, clauses, requires_code, action_targets })
    }

    /// Returns the matching methods, in program order. Fails if their number is not what the block expects.
    pub fn find_methods<'a: 'f>(&self, transaction: &mut Transaction<'a>) -> Result<Vec<MemberSelection>> {
        let query_indices = match self.clauses {
            Some((query_index, _)) => vec![query_index],
            None => self.action_targets.iter().map(|&(query_index, _)| query_index).collect(),
        };
        let selected = self.find_selected_methods(transaction, &query_indices)?;
        let methods = selected.iter().flat_map(|(_, methods)| methods).filter(|_| !query_indices.is_empty());
        let matchers =
            self.fingerprints.load_matchers(transaction, methods.map(|(_, method)| method.code_source))?;
        let mut matches = try_collect_ordered(selected.into_par_iter().map(|(id, methods)| {
            let mut indices = Vec::new();
            for (index, method) in methods {
                if self.find_failed_clauses(transaction, &matchers, id, &method)?.is_empty()
                    && self.has_action_target(transaction, &matchers, &method)?
                {
                    indices.push(index);
                }
            }
            Ok(MemberSelection::new(id, Pool::Method, indices))
        }))?;
        matches.retain(|selection| !selection.is_empty());
        self.check_match_count(transaction, &matches)
            .map_err(|error| self.script.locate_error(self.block.selector.span, error))?;
        Ok(matches)
    }

    /// Returns the methods that the selector matches in each class, with their indices. It may omit methods that match
    /// none of `query_indices`, if there are any.
    fn find_selected_methods<'a: 'f>(
        &self,
        transaction: &mut Transaction<'a>,
        query_indices: &[usize],
    ) -> Result<Vec<(EntryId, Vec<IndexedMethod>)>> {
        let mut candidates = None;
        let classes = if !query_indices.is_empty() && self.selector.exact_classes().is_none() {
            let candidates =
                candidates.insert(self.fingerprints.find_candidates(transaction, query_indices)?);
            let classes = candidates
                .chunk_by(|first, second| first.class == second.class)
                .map(|methods| methods[0].class);
            classes.filter(|&id| self.selector.matches_owner(transaction.class_name(id))).collect()
        } else {
            transaction.find_candidate_classes(&self.selector)
        };
        transaction.prepare_member_lookup(&classes)?;
        let transaction = &*transaction;
        let get_name_keys = |id| MemberKey::for_selector(&self.selector, transaction.class_name(id));
        // For a class that many blocks name, one search of the whole app costs less than a scan for each block.
        let needs_candidates = |&id: &EntryId| {
            !query_indices.is_empty()
                && transaction.is_indexed(id)
                && transaction.is_patchable(id)
                && get_name_keys(id).is_none()
        };
        if candidates.is_none() && classes.iter().any(needs_candidates) {
            candidates = Some(self.fingerprints.find_candidates(transaction, query_indices)?);
        }
        try_collect_ordered(classes.into_par_iter().map(|id| {
            let keys = match &candidates {
                Some(candidates) if needs_candidates(&id) => {
                    let start = candidates.partition_point(|candidate| candidate.class < id);
                    let in_class = candidates[start..].iter().take_while(|candidate| candidate.class == id);
                    let read_key = |candidate: &Candidate| {
                        transaction
                            .read_signature_key(transaction.dex(candidate.source), candidate.method.into())
                    };
                    Some(in_class.map(read_key).collect::<Result<_>>()?)
                }
                _ => transaction.is_indexed(id).then(|| get_name_keys(id)).flatten(),
            };
            let (class, mut methods) = (transaction.load_class(id)?, Vec::new());
            for index in transaction.find_candidate_members(id, &class, Pool::Method, keys.as_deref()) {
                let method = class.methods[index];
                methods.extend(transaction.selects(&self.selector, &method)?.then_some((index, method)));
            }
            Ok((id, methods))
        }))
    }

    /// Returns the `.where` clauses that `method` of `class` does not satisfy.
    fn find_failed_clauses(
        &self,
        transaction: &Transaction<'_>,
        matchers: &Matchers<'_>,
        class: EntryId,
        method: &Method,
    ) -> Result<Vec<&'f Filter>> {
        let Some((query_index, filters)) = self.clauses else { return Ok(Vec::new()) };
        // This charges the code to the block's budget. The matcher's own budget covers only one call.
        transaction.read_code(method)?;
        let matched_filters =
            matchers[&method.code_source].match_method(transaction.class_name(class), method.code)?;
        let failed_filters = filters
            .iter()
            .enumerate()
            .filter(|&(index, _)| !matched_filters.contains(self.fingerprints.search, query_index, index));
        Ok(failed_filters.map(|(_, filter)| filter).collect())
    }

    /// Returns true if the block's actions have something to change in `method`.
    fn has_action_target(
        &self,
        transaction: &Transaction<'_>,
        matchers: &Matchers<'_>,
        method: &Method,
    ) -> Result<bool> {
        for &(query_index, ref target) in &self.action_targets {
            let call_matcher = CallMatcher { matchers, query_index };
            let contains_target = match target {
                ActionTarget::String(text) => strings::loads_string(transaction, method, *text)?,
                ActionTarget::Call => !call_matcher.find_calls(transaction, method)?.is_empty(),
                ActionTarget::RedirectedCall(hook) => {
                    !hook.find_redirected_calls(transaction, call_matcher, method)?.is_empty()
                }
            };
            if contains_target {
                return Ok(true);
            }
        }
        Ok(self.action_targets.is_empty() && (method.code.is_some() || !self.requires_code))
    }

    fn check_match_count<'a: 'f>(
        &self,
        transaction: &Transaction<'a>,
        matches: &[MemberSelection],
    ) -> Result<()> {
        let match_count: usize = matches.iter().map(|selection| selection.methods.len()).sum();
        let expected_count = match get_expectation(self.block) {
            Expect::Optional => match_count,
            Expect::Many => match_count.max(1),
            Expect::Exactly(count) => count,
        };
        let message = match match_count {
            _ if match_count == expected_count => return Ok(()),
            0 => "no method matches".to_owned(),
            1 => format!("1 method matches, expected {expected_count}"),
            _ => format!("{match_count} methods match, expected {expected_count}"),
        };
        let mut error = Error::new(ErrorKind::NotFound, message);
        let methods = matches
            .iter()
            .flat_map(|selection| selection.methods.iter().map(|&index| (selection.class, index)));
        for (id, index) in methods.take(MAX_LISTED_METHODS) {
            let method = transaction.load_class(id)?.methods[index];
            error = error
                .with_note(format_args!("{} matches", transaction.dex(method.source).describe(method.id)));
        }
        if match_count > expected_count {
            return Err(error.with_help("narrow the selector, add a `.where` clause, or add `.expect many`"));
        }
        let notes = self.describe_near_misses(transaction)?;
        if notes.is_empty() && match_count == 0 {
            return Err(transaction.create_not_found_error(&self.selector, ItemKind::Method));
        }
        Err(notes.into_iter().fold(error, Error::with_note))
    }

    /// Returns a note for each of the methods that come closest to matching.
    fn describe_near_misses<'a: 'f>(&self, transaction: &Transaction<'a>) -> Result<Vec<String>> {
        let classes = match self.clauses {
            None => transaction.find_candidate_classes(&self.selector),
            Some(_) => transaction.classes().filter(|&id| !transaction.is_replaced_whole(id)).collect(),
        };
        let sources = try_collect_ordered(classes.par_iter().map(|&id| {
            let mut sources =
                Vec::from_iter(transaction.load_class(id)?.methods.iter().map(|method| method.code_source));
            sources.dedup();
            Ok(sources)
        }))?;
        let matchers = self.fingerprints.load_matchers(transaction, sources.into_iter().flatten())?;
        // The extra entry shows whether the list is complete.
        let retain_closest = |mut misses: Vec<PartialMatch>| {
            misses.sort_by_key(|miss| (miss.fails_every_clause, miss.failure_count));
            misses.truncate(MAX_LISTED_METHODS + 1);
            misses
        };
        let misses_by_class = try_collect_ordered(classes.par_iter().map(|&id| {
            let mut misses = Vec::new();
            for method in &transaction.load_class(id)?.methods {
                misses.extend(self.explain_mismatch(transaction, &matchers, id, method)?);
            }
            Ok(retain_closest(misses))
        }))?;
        let mut misses = retain_closest(misses_by_class.into_iter().flatten().collect());
        if misses.len() > MAX_LISTED_METHODS {
            // Among many methods, those that satisfy no clause are no closer than any other.
            if misses[0].fails_every_clause {
                return Ok(vec![format!(
                    "every method that matches `{}` {}",
                    self.selector, misses[0].reason
                )]);
            } else if self.clauses.is_none() {
                let selector = &self.selector;
                return Ok(vec![format!(
                    "methods match `{selector}`, but none contains the code, call or string constant to patch"
                )]);
            }
            misses.truncate(MAX_LISTED_METHODS);
            misses.retain(|miss| !miss.fails_every_clause);
        }
        let format_note = |PartialMatch { method, reason, .. }| {
            format!("{} {reason}", transaction.dex(method.source).describe(method.id))
        };
        Ok(misses.into_iter().map(format_note).collect())
    }

    /// Returns `None` if `method` of `class` matches, or if it fails both the selector and a clause.
    fn explain_mismatch(
        &self,
        transaction: &Transaction<'_>,
        matchers: &Matchers<'_>,
        class: EntryId,
        method: &Method,
    ) -> Result<Option<PartialMatch>> {
        let is_selected = transaction.selects(&self.selector, method)?;
        let failed_clauses = self.find_failed_clauses(transaction, matchers, class, method)?;
        let reason = match (is_selected, &failed_clauses[..]) {
            (true, []) if self.has_action_target(transaction, matchers, method)? => return Ok(None),
            (true, []) if method.code.is_none() => "has no code".to_owned(),
            (true, []) => "contains none of the calls or constants that the actions name".to_owned(),
            (true, clauses) => {
                format!(
                    "fails {}",
                    Vec::from_iter(clauses.iter().map(|clause| format!("`.where {clause}`"))).join(" and ")
                )
            }
            (false, []) if self.clauses.is_some() => {
                format!("satisfies every clause, but does not match `{}`", self.selector)
            }
            (false, _) => return Ok(None),
        };
        Ok(Some(PartialMatch {
            method: *method,
            failure_count: failed_clauses.len() + usize::from(!is_selected),
            fails_every_clause: self
                .clauses
                .is_some_and(|(_, filters)| failed_clauses.len() == filters.len()),
            reason,
        }))
    }
}
