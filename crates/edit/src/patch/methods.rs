//! `.patch method`: applies each action in turn to all the matching methods.

use dexsmith_base::{Diagnostic, DiagnosticCode, ItemRef, Result, Span};
use dexsmith_dex::{Method, SourceId};
use dexsmith_smali::patch::{Expect, MethodBlock, MethodEdit, Spanned};

use super::calls::CallMatcher;
use super::fingerprints::Fingerprints;
use super::insert::Insertions;
use super::matching::{MethodMatcher, get_expectation};
use super::redirect::Hook;
use super::{Script, change_method_access, describe_return, set_return_body, strings};
use crate::transaction::MemberSelection;
use crate::{ChangeKind, EditReport, FragmentBuilder, SourceMap, Transaction};

impl<'p> Script<'p> {
    pub(super) fn patch_methods<'a: 'f, 'f>(
        self,
        transaction: &mut Transaction<'a>,
        block: &'p MethodBlock,
        fingerprints: &Fingerprints<'f>,
        insertions: &mut Insertions<'p>,
    ) -> Result<()> {
        let matches =
            MethodMatcher::new(self, transaction, block, fingerprints)?.find_methods(transaction)?;
        insertions.start_group();
        // Regardless of source order, `.at` inserts into the body that `.return` creates, and sees the original
        // targets of redirected calls.
        let mut actions = Vec::from_iter(&block.edits);
        actions.sort_by_key(|action| match action.value {
            MethodEdit::Access(_) | MethodEdit::Return(_) | MethodEdit::Replace(_) => 0,
            MethodEdit::Insert(..) => 1,
            MethodEdit::Redirect(..) => 2,
        });
        for action in actions {
            let result = self.apply_action(transaction, &matches, action, fingerprints, insertions);
            if result.map_err(|error| self.locate_error(action.span, error))? || matches.is_empty() {
                continue;
            }
            let message = "no matching method contains anything that this action changes";
            match get_expectation(block) {
                Expect::Optional => {}
                Expect::Many => {
                    let warning = Diagnostic::warning(DiagnosticCode::NoEffect, message);
                    transaction.report.warnings.push(warning.at_span(self.source, action.span));
                }
                Expect::Exactly(_) => {
                    let error = Diagnostic::error(DiagnosticCode::UnmatchedAction, message);
                    return Err(error.at_span(self.source, action.span).into());
                }
            }
        }
        Ok(())
    }

    /// Applies `action` to `matches`. Returns false if it finds nothing to change.
    fn apply_action<'a: 'f, 'f>(
        self,
        transaction: &mut Transaction<'a>,
        matches: &[MemberSelection],
        action: &'p Spanned<MethodEdit>,
        fingerprints: &Fingerprints<'f>,
        insertions: &mut Insertions<'p>,
    ) -> Result<bool> {
        let span = action.span;
        let query_index = fingerprints.find_query(self, span).map(|(query_index, _)| query_index);
        let mut sources = Vec::new();
        for selection in matches
            .iter()
            .filter(|_| query_index.is_some() && !matches!(action.value, MethodEdit::Replace(_)))
        {
            match transaction.get_unchanged_location(selection.class) {
                Some(location) => sources.push(SourceId(location.dex_index as u32)),
                None => {
                    let class = transaction.load_class(selection.class)?;
                    sources.extend(selection.methods.iter().map(|&index| class.methods[index].code_source));
                }
            }
        }
        let matchers = fingerprints.load_matchers(transaction, sources)?;
        let call_matcher = CallMatcher { matchers: &matchers, query_index: query_index.unwrap_or_default() };
        match &action.value {
            MethodEdit::Access(edit) => {
                change_method_access(transaction, matches, *edit, Some(&self.create_source_map(span)))
                    .map(|()| true)
            }
            MethodEdit::Return(value) => {
                insertions.discard_requests(transaction, matches)?;
                self.change_code(transaction, matches, span, |transaction, builder, method| {
                    set_return_body(builder, transaction.dex(method.source), method, value)?;
                    Ok(Some(describe_return(value)))
                })
            }
            MethodEdit::Replace(replacement) => {
                transaction.drop_unused_entries();
                self.change_code(transaction, matches, span, |transaction, builder, method| {
                    let is_replaced = strings::replace_in_code(transaction, builder, method, replacement)?;
                    Ok(is_replaced.then(|| strings::describe_replacement(replacement)))
                })
            }
            MethodEdit::Redirect(call_selector, target) => {
                let hook = Hook::new(transaction, &self.parse_selector(call_selector)?, target)?;
                let target = ItemRef::Method(target.clone());
                self.change_code(transaction, matches, span, |transaction, builder, method| {
                    Ok(match hook.redirect_calls(transaction, builder, call_matcher, method)? {
                        0 => None,
                        1 => Some(format!("1 call goes to {target}")),
                        call_count => Some(format!("{call_count} calls go to {target}")),
                    })
                })
            }
            MethodEdit::Insert(point, snippet) => {
                insertions.add_block(self, transaction, matches, (point, snippet, span), call_matcher)
            }
        }
    }

    /// Calls `change` for each of `matches`. It returns the detail to report, or `None` if it did not change the
    /// method. Returns true if any method changed.
    fn change_code(
        self,
        transaction: &mut Transaction<'_>,
        matches: &[MemberSelection],
        span: Span,
        change: impl Fn(&Transaction<'_>, &mut FragmentBuilder, &mut Method) -> Result<Option<String>> + Sync,
    ) -> Result<bool> {
        let reports = transaction.edit_classes(matches, |transaction, builder, _, class| {
            let mut report = EditReport::default();
            for method in &mut class.methods {
                if let Some(detail) = change(transaction, builder, method)? {
                    report.record(
                        ChangeKind::Changed,
                        transaction.read_item_ref(method.source, method.id)?,
                        Some(detail),
                    );
                }
            }
            let create_source_map =
                || SourceMap { source: FragmentBuilder::SOURCE, ..self.create_source_map(span) };
            Ok((!report.changes.is_empty()).then(|| (create_source_map(), report)))
        })?;
        let is_changed = !reports.is_empty();
        transaction.report.changes.extend(reports.into_iter().flat_map(|report| report.changes));
        Ok(is_changed)
    }
}
