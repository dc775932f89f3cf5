//! The labels of one method.

use std::hash::BuildHasher;

use dexsmith_base::Quoted;
use dexsmith_base::suggest::did_you_mean;
use dexsmith_dex::{Label, MAX_STATEMENTS, Node};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Parser;
use crate::Span;
use crate::limits::MAX_LABEL_SUGGESTION_CANDIDATES;
use crate::scan::ParseResult;

/// Clearing a table takes time proportional to its capacity, so one huge method must not slow down all later
/// ones.
const MAX_RETAINED_CAPACITY: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Labels {
    table: HashTable<(u64, Label)>,
    hasher: RandomState,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    /// The span of the name, without the colon or backticks.
    name_span: Span,
    /// The span of the definition, or else of the first reference.
    span: Span,
    is_defined: bool,
}

impl Labels {
    pub fn clear(&mut self) {
        self.table.clear();
        self.table.shrink_to(MAX_RETAINED_CAPACITY, |&(hash, _)| hash);
        self.entries.clear();
    }
}

impl Parser<'_, '_> {
    /// Parses a label reference such as `:done`.
    pub(super) fn parse_label(&mut self) -> ParseResult<Label> {
        let start = self.scanner.offset();
        if !self.scanner.eat(":") {
            return Err(self
                .scanner
                .report_expected("a label", "a label starts with a colon, as in `:done`"));
        }
        let (name, length) = self.scanner.peek_name(0);
        if length == 0 {
            return Err(self.scanner.report_expected("the label's name", "write it as in `:done`"));
        }
        let name_start = self.scanner.offset() + (length - name.len()) / 2;
        self.scanner.advance(length);

        let Labels { table, hasher, entries } = &mut self.scratch.labels;
        let hash = hasher.hash_one(name);
        let matches_name = |&(entry_hash, label): &(u64, Label)| {
            entry_hash == hash && self.scanner.slice(entries[label.0 as usize].name_span) == name
        };
        let entry = table.entry(hash, matches_name, |&(hash, _)| hash).or_insert_with(|| {
            let name = (name_start..name_start + name.len()).into();
            entries.push(Entry { name_span: name, span: self.scanner.span_from(start), is_defined: false });
            (hash, self.scratch.body.new_label())
        });
        let label = entry.get().1;
        if entries.len() > MAX_STATEMENTS {
            self.scanner.abort_on_limit("a method", MAX_STATEMENTS, "labels");
        }
        Ok(label)
    }

    /// Parses a label definition.
    pub(super) fn parse_label_definition(&mut self) -> ParseResult<Node> {
        let start = self.scanner.offset();
        let label = self.parse_label()?;
        let (entry, span) =
            (&mut self.scratch.labels.entries[label.0 as usize], self.scanner.span_from(start));
        if entry.is_defined {
            return Err(self.scanner.report_duplicate(
                entry.span,
                span,
                "this label is defined twice",
                "rename one of the two",
            ));
        }
        (entry.span, entry.is_defined) = (span, true);
        Ok(Node::Label(label))
    }

    pub(super) fn report_missing_labels(&mut self) {
        let entries = &self.scratch.labels.entries;
        if entries.iter().all(|entry| entry.is_defined) {
            return;
        }
        let defined = entries.iter().filter(|entry| entry.is_defined).take(MAX_LABEL_SUGGESTION_CANDIDATES);
        let defined: Vec<_> = defined.map(|entry| self.scanner.slice(entry.span)).collect();
        for missing in entries.iter().filter(|entry| !entry.is_defined).take(crate::MAX_ERRORS + 1) {
            let name = self.scanner.slice(missing.span);
            let help = did_you_mean(name, defined.iter().copied()).unwrap_or_else(|| {
                format!("put {} on a line of its own before the code that it marks", Quoted(name))
            });
            self.scanner.report_error(missing.span, format_args!("there is no label {}", Quoted(name)), help);
        }
    }
}
