//! The text formats of a diagnostic.

use std::fmt::{self, Display};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::{Diagnostic, Location, SourceRange};
use crate::escape_control_chars;

impl Diagnostic {
    /// Formats the whole diagnostic, without a final newline. `Display` is `render(false)`.
    ///
    /// A diagnostic with a source range is rendered as an annotated snippet, with ANSI styles if `use_color` is
    /// true. Any other is rendered as its [`headline`](Self::headline), followed by its notes and help.
    pub fn render(&self, use_color: bool) -> String {
        if let Some(range) = &self.location.range {
            return self
                .render_snippet(range, if use_color { Renderer::styled() } else { Renderer::plain() });
        }
        let indent = if self.rule().is_some() { "    " } else { "  " };
        let notes = self.notes.iter().map(|note| format!("\n{indent}{note}"));
        let help = self.help.iter().map(|help| format!("\n{indent}help: {help}"));
        std::iter::once(self.headline().to_string()).chain(notes).chain(help).collect()
    }

    /// Displays the location and the message on one line. A verifier finding also shows its severity and rule.
    pub fn headline(&self) -> impl Display {
        fmt::from_fn(|f| {
            let Location { file, item, address, offset, .. } = &self.location;
            if let Some(file) = file {
                write!(f, "{}:", escape_control_chars(file))?;
                self.start().map_or(Ok(()), |start| write!(f, "{}:{}:", start.line, start.column))?;
                f.write_str(" ")?;
            }
            self.write_item_prefix(f)?;
            let mut offset = offset.filter(|_| address.is_none());
            if self.rule().is_some() {
                offset.take_if(|_| item.is_none()).map_or(Ok(()), |offset| write!(f, "{offset:#x}: "))?;
                write!(f, "{}: ", self.severity)?;
            }
            f.write_str(self.message())?;
            offset.map_or(Ok(()), |offset| write!(f, " (at offset {offset:#x})"))?;
            self.rule().map_or(Ok(()), |rule| write!(f, " [{rule}]"))
        })
    }

    /// The title of a snippet: the message, prefixed with the item and the code address.
    pub(super) fn snippet_title(&self) -> String {
        format!("{}{}", fmt::from_fn(|f| self.write_item_prefix(f)), self.message())
    }

    fn write_item_prefix(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location.item, self.location.address) {
            (Some(item), Some(address)) => write!(f, "{item}+{address:#x}: "),
            (Some(item), None) => write!(f, "{item}: "),
            (None, _) => Ok(()),
        }
    }

    fn render_snippet(&self, range: &SourceRange, renderer: Renderer) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(self.snippet_title()));
        group = add_snippet(group, self.location.file.as_deref().unwrap_or_default(), range, None);
        for label in &self.labels {
            group = add_snippet(group, &label.file, &label.range, Some(&label.message));
        }
        let footers = self.notes.iter().chain(&self.help).map(|line| Level::HELP.message(line));
        renderer.render(&[group.elements(footers)])
    }
}

/// Appends the excerpt of `range` to `group`. The range without a `label` is the primary one.
fn add_snippet<'a>(
    group: Group<'a>,
    file: &str,
    range: &'a SourceRange,
    label: Option<&'a str>,
) -> Group<'a> {
    let (file, SourceRange { start, excerpt, .. }) = (escape_control_chars(file), range);
    let kind = if label.is_none() { AnnotationKind::Primary } else { AnnotationKind::Context };
    let annotation = kind.span(excerpt.highlight.clone()).label(label);
    let snippet = Snippet::source(&excerpt.text).line_start(start.line).annotation(annotation);
    if excerpt.starts_line {
        return group.element(snippet.path(file));
    }
    // Without an explicit origin, the renderer would count the column from the start of the excerpt.
    group.element(Origin::path(file).line(start.line).char_column(start.column)).element(snippet)
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Diagnostic, DiagnosticCode, ItemRef, LineColumn, Rule, Source};

    #[test]
    fn finding_shows_its_most_specific_location() {
        let finding = Diagnostic::warning(Rule::Padding, "text").at_offset(0x70);
        assert_eq!(finding.to_string(), "0x70: warning: text [padding]");
        let finding = finding.in_item(ItemRef::Class("La;".into()));
        assert_eq!(finding.to_string(), "La;: warning: text (at offset 0x70) [padding]");
        let finding = finding.at_address(2).in_file("a.dex").with_note("note");
        assert_eq!(finding.to_string(), "a.dex: La;+0x2: warning: text [padding]\n    note");
    }

    #[test]
    fn multiline_range_has_an_end_position_and_shows_its_first_line() {
        let source = Source::new("a.smali", "one\ntwo é\nthree");
        let error = Diagnostic::error(DiagnosticCode::InvalidSource, "text").at_span(&source, (8..13).into());
        assert_eq!(error.location.range.as_ref().unwrap().end, LineColumn { line: 3, column: 3 });
        assert_eq!(error.headline().to_string(), "a.smali:2:5: text");
        assert_eq!(error.to_string(), "error: text\n --> a.smali:2:5\n  |\n2 | two é\n  |     ^");
    }

    #[test]
    fn every_part_is_escaped() {
        let (text, code) = ("\x1b[2J", DiagnosticCode::InvalidSource);
        let (source, span) = (Source::new(text, text), (0..2).into());
        let error = Diagnostic::error(code, text)
            .in_item(ItemRef::Class(text.into()))
            .with_note(text)
            .with_help(text);
        assert!(!error.clone().in_file(text).to_string().contains('\x1b'));
        assert!(!error.at_span(&source, span).with_label(&source, span, text).to_string().contains('\x1b'));
    }
}
