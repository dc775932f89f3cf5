//! The one representation of syntax errors, verifier findings, warnings and error details.

mod code;
mod location;
mod message;
mod render;
mod rule;
mod serialize;

use std::fmt::{self, Display};

pub use code::DiagnosticCode;
pub use location::{Item, Label, Location, SourceRange};
pub use message::Message;
pub use rule::Rule;

use crate::escape::escape_message;
use crate::{ItemRef, LineColumn, Source, Span};

/// The severity of a [`Diagnostic`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// The input is accepted, but is probably incorrect.
    Warning,
    /// The input is rejected, by dexsmith or by Android.
    Error,
}

impl Severity {
    /// `warning` or `error`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An error or a warning, with its location. It owns its data, and its rendered text is safe for a terminal.
///
/// A location builder has no effect if its field is already set, so the innermost caller takes precedence.
///
/// ```
/// use dexsmith_base::{Diagnostic, DiagnosticCode, ItemRef, MemberRef, Rule, Source};
///
/// let finding = Diagnostic::error(Rule::UndefinedRegister, "v0 is not set")
///     .in_item(ItemRef::Method(MemberRef::new("Lapp/Gate;", "isOpen", "()Z")))
///     .at_address(3);
/// assert_eq!(finding.to_string(), "Lapp/Gate;->isOpen()Z+0x3: error: v0 is not set [undefined-register]");
///
/// let source = Source::new("fix.smali", "\n.remove class Lapp/Ads;");
/// let error = Diagnostic::error(DiagnosticCode::NotFound, "no class matches").at_span(&source, (15..24).into());
/// assert!(error.to_string().contains("fix.smali:2:15"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether this is an error or a warning.
    pub severity: Severity,
    /// The machine-readable kind of problem. Match on this, never on the message.
    pub code: DiagnosticCode,
    /// The description of the problem, without its location.
    pub message: Message,
    /// The primary location.
    pub location: Location,
    /// Secondary source locations.
    pub labels: Vec<Label>,
    /// Lines of detail.
    pub notes: Vec<String>,
    /// Lines that suggest a fix.
    pub help: Vec<String>,
}

impl Diagnostic {
    /// Creates a diagnostic with no location.
    #[cold]
    pub fn new(severity: Severity, code: impl Into<DiagnosticCode>, message: impl Into<Message>) -> Self {
        let (location, labels, notes, help) = Default::default();
        Self { severity, code: code.into(), message: message.into(), location, labels, notes, help }
    }

    /// Creates an error with no location.
    #[cold]
    pub fn error(code: impl Into<DiagnosticCode>, message: impl Into<Message>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    /// Creates a warning with no location.
    #[cold]
    pub fn warning(code: impl Into<DiagnosticCode>, message: impl Into<Message>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    /// Replaces the severity.
    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sets the file or archive entry.
    pub fn in_file(mut self, name: impl Display) -> Self {
        self.location.file.get_or_insert_with(|| name.to_string());
        self
    }

    /// Sets the class or member.
    pub fn in_item(mut self, item: impl Into<Item>) -> Self {
        self.location.item.get_or_insert_with(|| item.into());
        self
    }

    /// Sets the code address, in 16-bit units.
    pub fn at_address(mut self, address: u32) -> Self {
        self.location.address.get_or_insert(address);
        self
    }

    /// Sets the file offset.
    pub fn at_offset(mut self, offset: usize) -> Self {
        self.location.offset.get_or_insert(offset);
        self
    }

    /// Sets the source range to `span`, and replaces the file with the name of `source`.
    pub fn at_span(mut self, source: &Source<'_>, span: Span) -> Self {
        if self.location.range.is_none() {
            self.location.file = Some(source.name().to_owned());
            self.location.range = Some(Box::new(SourceRange::new(source, span)));
        }
        self
    }

    /// Appends a secondary location. `source` may differ from the source of the primary location.
    pub fn with_label(mut self, source: &Source<'_>, span: Span, message: impl Display) -> Self {
        let (file, range) = (source.name().to_owned(), SourceRange::new(source, span));
        self.labels.push(Label { file, range, message: escape_message(message) });
        self
    }

    /// Appends a line of detail.
    pub fn with_note(mut self, note: impl Display) -> Self {
        self.notes.push(escape_message(note));
        self
    }

    /// Appends a line that suggests a fix, unless `help` is empty.
    pub fn with_help(mut self, help: impl Display) -> Self {
        self.help.extend(Some(escape_message(help)).filter(|help| !help.is_empty()));
        self
    }

    /// Whether the severity is [`Severity::Error`].
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The text of the message, without the location.
    pub fn message(&self) -> &str {
        self.message.as_str()
    }

    /// The violated rule, if this is a verifier finding.
    pub fn rule(&self) -> Option<Rule> {
        match self.code {
            DiagnosticCode::Rule(rule) => Some(rule),
            _ => None,
        }
    }

    /// The class or member of the location, if it has a structured reference.
    pub fn item_ref(&self) -> Option<&ItemRef> {
        match self.location.item.as_ref()? {
            Item::Reference(reference) => Some(reference),
            Item::Description(_) => None,
        }
    }

    /// The start of the source range, if the diagnostic refers to source text.
    pub fn start(&self) -> Option<LineColumn> {
        self.location.range.as_ref().map(|range| range.start)
    }
}
