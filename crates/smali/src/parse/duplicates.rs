//! Members that a class defines more than once.

use dexsmith_base::DiagnosticCode;
use dexsmith_dex::{MemberKey, Result};

use super::{AssembledClass, Parser};
use crate::scan::Scanner;
use crate::{Diagnostic, Source, Span};

/// A repeated definition of a member, which was dropped in favor of the first.
#[derive(Debug, Clone, Copy)]
pub(crate) struct IgnoredDuplicate {
    member_kind: &'static str,
    first_span: Span,
    span: Span,
    is_identical: bool,
}

impl IgnoredDuplicate {
    pub fn to_warning(self, source: &Source<'_>) -> Diagnostic {
        let outcome =
            if self.is_identical { "both definitions are identical" } else { "the first definition is used" };
        let message = format_args!("this {} is defined twice; {outcome}", self.member_kind);
        Diagnostic::warning(DiagnosticCode::DuplicateDefinition, message)
            .at_span(source, self.span)
            .with_label(source, self.first_span, "first here")
            .with_help("remove one of the two")
    }
}

impl Parser<'_, '_> {
    /// Removes the repeated definitions of members from `assembled`, and adds them to `ignored_duplicates`. One that
    /// differs from the first definition is an error, unless `allows_conflicting_members` is set.
    pub(super) fn remove_duplicate_members(&mut self, assembled: &mut AssembledClass) {
        let (class, fragment) = (&mut assembled.class, &*self.fragment);
        let mut finder = DuplicateFinder {
            scanner: self.scanner,
            allows_conflicts: self.allows_conflicting_members,
            ignored: &mut self.ignored_duplicates,
        };
        let fields = class.fields.iter().zip(&assembled.fields).map(|(field, &span)| (field.id.0, span));
        let indices = finder.find("field", fields, |index| fragment.read_field_key(&class.fields[index]));
        remove_indices(&mut class.fields, &indices);
        remove_indices(&mut assembled.fields, &indices);

        let methods =
            class.methods.iter().zip(&assembled.methods).map(|(method, origin)| (method.id.0, origin.span));
        let indices = finder.find("method", methods, |index| fragment.read_method_key(&class.methods[index]));
        remove_indices(&mut class.methods, &indices);
        remove_indices(&mut assembled.methods, &indices);
    }
}

struct DuplicateFinder<'f, 'a> {
    scanner: &'f mut Scanner<'a>,
    allows_conflicts: bool,
    ignored: &'f mut Vec<IgnoredDuplicate>,
}

impl DuplicateFinder<'_, '_> {
    /// Reports the repeated definitions among `members`, each a pool index with its span. Returns the sorted indices
    /// of those to remove.
    fn find<'k>(
        &mut self,
        member_kind: &'static str,
        members: impl Iterator<Item = (u32, Span)>,
        read_key: impl Fn(usize) -> Result<MemberKey<'k>>,
    ) -> Vec<usize> {
        let mut members = Vec::from_iter(members.zip(0..).map(|((id, span), index)| (id, index, span)));
        members.sort_unstable_by_key(|&(id, index, _)| (id, index));
        let mut removed_indices = Vec::new();
        for group in members.chunk_by(|left, right| left.0 == right.0).filter(|group| group.len() > 1) {
            let (_, first_index, first_span) = group[0];
            let first_key = read_key(first_index).ok();
            for &(_, index, span) in &group[1..] {
                let is_identical = first_key.is_some() && read_key(index).ok() == first_key;
                if is_identical || self.allows_conflicts {
                    self.ignored.push(IgnoredDuplicate { member_kind, first_span, span, is_identical });
                    removed_indices.push(index);
                } else {
                    let message = format_args!("this {member_kind} is defined twice");
                    self.scanner.report_duplicate(first_span, span, message, "remove one of the two");
                }
            }
        }
        removed_indices.sort_unstable();
        removed_indices
    }
}

fn remove_indices<T>(items: &mut Vec<T>, sorted_indices: &[usize]) {
    if !sorted_indices.is_empty() {
        let mut indices = 0..;
        items.retain(|_| indices.next().is_some_and(|index| sorted_indices.binary_search(&index).is_err()));
    }
}
