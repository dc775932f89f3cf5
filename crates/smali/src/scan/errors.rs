//! Error reporting and error recovery.

use std::fmt::Display;

use dexsmith_base::suggest::did_you_mean;
use dexsmith_base::{DiagnosticCode, Quoted, Thousands};

use super::Scanner;
use crate::{Diagnostic, MAX_ERRORS, Span};

/// Proof that an error was reported. It is zero-sized, so that parse results are returned in registers.
pub(crate) struct ErrorReported(());

pub(crate) type ParseResult<T> = Result<T, ErrorReported>;

/// The output of a parser that recovers from errors: everything that parsed, together with the errors.
///
/// If there are errors, `value` is suitable for inspection, as in an editor, but not for linking or applying.
#[derive(Debug, Clone)]
#[must_use]
pub struct Parse<T> {
    /// The parts of the source that parsed.
    pub value: T,
    /// The errors, sorted by source position.
    pub errors: Vec<Diagnostic>,
}

impl<T> Parse<T> {
    /// Returns the value if there are no errors, or else the errors.
    pub fn into_result(self) -> Result<T, Vec<Diagnostic>> {
        if self.errors.is_empty() { Ok(self.value) } else { Err(self.errors) }
    }
}

impl Scanner<'_> {
    #[cold]
    pub fn report_error(&mut self, span: Span, message: impl Display, help: impl Display) -> ErrorReported {
        self.report_error_with_code(DiagnosticCode::InvalidSource, span, message, help)
    }

    #[cold]
    pub fn report_error_with_code(
        &mut self,
        code: DiagnosticCode,
        span: Span,
        message: impl Display,
        help: impl Display,
    ) -> ErrorReported {
        self.record_error(span, || Diagnostic::error(code, message).with_help(help))
    }

    /// Reports the item at `duplicate` as a repetition of the one at `first`.
    #[cold]
    pub fn report_duplicate(
        &mut self,
        first: Span,
        duplicate: Span,
        message: impl Display,
        help: &str,
    ) -> ErrorReported {
        let source = self.source;
        self.record_error(duplicate, || {
            Diagnostic::error(DiagnosticCode::DuplicateDefinition, message)
                .with_label(source, first, "first here")
                .with_help(help)
        })
    }

    /// Reports that `container` has more than `limit` of `item_kind`, and aborts the parse.
    #[cold]
    pub fn abort_on_limit(&mut self, container: &str, limit: usize, item_kind: &str) -> ErrorReported {
        let message = format_args!("{container} may have at most {} {item_kind}", Thousands(limit));
        self.report_error_with_code(DiagnosticCode::LimitExceeded, self.peek_span(0), message, "split it");
        self.max_errors = self.errors.len() - 1;
        ErrorReported(())
    }

    fn record_error(&mut self, span: Span, error: impl FnOnce() -> Diagnostic) -> ErrorReported {
        if self.errors.len() < self.max_errors {
            self.errors.push(error().at_span(self.source, span));
        } else if self.errors.len() == self.max_errors {
            let message = format_args!("stopped parsing this file after {MAX_ERRORS} errors");
            self.errors
                .push(Diagnostic::error(DiagnosticCode::LimitExceeded, message).at_span(self.source, span));
        }
        ErrorReported(())
    }

    /// Reports that `expected` is missing inside a statement.
    #[cold]
    pub fn report_expected(&mut self, expected: impl Display, help: impl Display) -> ErrorReported {
        if self.at_new_line() && self.describe_invalid_char().is_none() {
            let unit = if self.at_end() { "file" } else { "line" };
            let message = format_args!("expected {expected}, but the {unit} ends");
            return self.report_error((self.previous_end..self.previous_end).into(), message, help);
        }
        self.report_unexpected(expected, help)
    }

    /// Reports a list of elements or entries that lacks its closing directive `end`.
    #[cold]
    pub fn report_missing_end(&mut self, end: &str) -> ErrorReported {
        self.report_error(
            self.span_from(self.previous_end),
            format_args!("`{end}` is missing"),
            "add it after this line",
        )
    }

    /// Reports the next token as unexpected; `expected` describes what is valid there.
    #[cold]
    pub fn report_unexpected(&mut self, expected: impl Display, help: impl Display) -> ErrorReported {
        let length = self.token_length();
        match self.describe_invalid_char() {
            Some((name, help)) => self.report_error(
                self.peek_span(length),
                format_args!("expected {expected}, found {name}"),
                help,
            ),
            None => {
                let found = Quoted(self.peek_text(length));
                self.report_error(
                    self.peek_span(length),
                    format_args!("expected {expected}, found {found}"),
                    help,
                )
            }
        }
    }

    #[cold]
    pub(super) fn report_expected_symbol(&mut self, symbol: &str, example: &str) -> ErrorReported {
        self.report_expected(Quoted(symbol), format_args!("write it as in `{example}`"))
    }

    #[cold]
    pub fn report_expected_one_of(&mut self, expected: &str, names: &[&str]) -> ErrorReported {
        let help = did_you_mean(self.peek_word(), names.iter().copied());
        self.report_expected(
            expected,
            help.unwrap_or_else(|| format!("write one of `{}`", names.join("`, `"))),
        )
    }

    /// Reports a token that does not start a statement. `valid_directives` are the candidates for a
    /// suggestion.
    #[cold]
    pub fn report_unknown_statement(
        &mut self,
        expected: &str,
        valid_directives: &[&str],
        help: &str,
    ) -> ErrorReported {
        let token = self.peek_text(self.token_length());
        if token.starts_with(".end") {
            self.unmatched_end_offset = self.offset;
        }
        let suggestion = match token.trim_end() {
            first @ (".end" | ".restart") => Some(format!("one space and a word follow `{first}`")),
            _ if token.starts_with(".end ") && valid_directives.contains(&".end patch") => {
                Some("this block is closed by `.end patch`".to_owned())
            }
            ".extends" => Some("write `.super`".to_owned()),
            ".parameter" => Some("the current syntax is `.param p1, \"name\"`".to_owned()),
            _ => {
                did_you_mean(token, valid_directives.iter().copied().filter(|&directive| directive != token))
            }
        };
        self.report_unexpected(expected, suggestion.as_deref().unwrap_or(help))
    }

    /// Reports that the block opened at `header` lacks `end`, unless a mismatched `.end` inside it was
    /// already reported.
    #[cold]
    pub fn report_unclosed_block(&mut self, header: Span, end: &str) {
        if self.unmatched_end_offset <= header.start as usize {
            self.report_error(
                header,
                format_args!("this has no `{end}`"),
                format_args!("add `{end}` after its last statement"),
            );
        }
    }

    /// Whether the previous token ended with `byte`.
    pub fn previous_ends_with(&self, byte: u8) -> bool {
        self.text.as_bytes()[..self.previous_end].ends_with(&[byte])
    }

    /// Returns a description and a help line if the next character is invalid in smali and typically comes
    /// from an editor, a web page or another language.
    pub fn describe_invalid_char(&self) -> Option<(String, &'static str)> {
        let mut rest = self.text[self.offset..].chars();
        let c = rest.next()?;
        let (name, help) = match c {
            '“' | '”' | '„' => ("a curly quote", "write a straight `\"`"),
            '‘' | '’' => ("a curly quote", "write a straight `'`"),
            '\u{a0}' | '\u{202f}' => ("a no-break space", "write a plain space"),
            '\u{2000}'..='\u{200a}' | '\u{3000}' => ("a typographic space", "write a plain space"),
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", "delete it"),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "write a plain `-`"),
            '\u{ff01}'..='\u{ff5e}' => ("a full-width character", "write its ASCII form"),
            '\0' => ("a NUL", "save the file as UTF-8, or as UTF-16 with a byte order mark"),
            char::REPLACEMENT_CHARACTER => ("bytes that are not text", "save the file as UTF-8"),
            '/' if matches!(rest.next(), Some('/' | '*')) => {
                return Some(("a Java comment".into(), "comments start with `#`"));
            }
            c if c.is_control() => ("a control character", "delete it"),
            _ => return None,
        };
        Some((format!("{name} (U+{:04X})", c as u32), help))
    }

    /// Skips the rest of the invalid statement that began at `start`.
    #[cold]
    pub fn recover_statement(&mut self, start: usize) {
        if self.rest().starts_with(b"/*") {
            let rest = self.rest();
            self.advance(memchr::memmem::find(rest, b"*/").map_or(rest.len(), |end| end + 2));
        } else if self.offset == start || !self.at_new_line() {
            self.advance(self.find_line_end());
        }
    }

    /// Skips the rest of the invalid block that began at `start`: past `end`, or up to a directive that
    /// cannot occur in it.
    #[cold]
    pub fn recover_block(&mut self, start: usize, end: &str) {
        self.recover_statement(start);
        while !self.at_end()
            && matches!(self.peek_directive(), "" | ".enum" | ".subannotation" | ".end subannotation")
        {
            self.advance(self.find_line_end());
        }
        self.eat_word(end);
    }

    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    /// Returns `value` with the reported errors, sorted by source position.
    pub fn finish<T>(mut self, value: T) -> Parse<T> {
        // The error that reports `MAX_ERRORS` stays last.
        let sorted_count = self.errors.len().min(MAX_ERRORS);
        self.errors[..sorted_count].sort_by_key(Diagnostic::start);
        self.errors.dedup();
        Parse { value, errors: self.errors }
    }
}
