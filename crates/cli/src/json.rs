//! The output of `--json`: the line writer, and the schemas of warnings and failures.

use std::io::{self, Write};

use dexsmith::{Diagnostic, Error, ErrorKind};
use serde::Serialize;

use crate::hints::with_hint;

/// A warning, or one diagnostic of a failure. Every key is present, and is null if it does not apply.
#[derive(Debug, Clone, Serialize)]
pub struct DiagnosticRecord {
    severity: &'static str,
    code: &'static str,
    message: String,
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    item: Option<String>,
    address: Option<u32>,
    offset: Option<usize>,
    labels: Vec<LabelRecord>,
    notes: Vec<String>,
    help: Vec<String>,
}

/// A secondary source location.
#[derive(Debug, Clone, Serialize)]
struct LabelRecord {
    message: String,
    file: String,
    line: usize,
    column: usize,
}

impl From<&Diagnostic> for DiagnosticRecord {
    fn from(diagnostic: &Diagnostic) -> Self {
        let diagnostic = with_hint(diagnostic).into_owned();
        let (start, message) = (diagnostic.start(), diagnostic.message().to_owned());
        let labels = diagnostic.labels.into_iter().map(|label| LabelRecord {
            message: label.message,
            file: label.file,
            line: label.range.start.line,
            column: label.range.start.column,
        });
        Self {
            severity: diagnostic.severity.name(),
            code: diagnostic.code.name(),
            message,
            file: diagnostic.location.file,
            line: start.map(|start| start.line),
            column: start.map(|start| start.column),
            item: diagnostic.location.item.as_ref().map(ToString::to_string),
            address: diagnostic.location.address,
            offset: diagnostic.location.offset,
            labels: labels.collect(),
            notes: diagnostic.notes,
            help: diagnostic.help,
        }
    }
}

/// The one object that a failed command prints.
#[derive(Debug, Serialize)]
pub struct FailureRecord {
    error: ErrorRecord,
}

#[derive(Debug, Serialize)]
struct ErrorRecord {
    kind: &'static str,
    /// A copy of the first error in `diagnostics`.
    #[serde(flatten)]
    first_error: DiagnosticRecord,
    diagnostics: Vec<DiagnosticRecord>,
}

impl FailureRecord {
    /// Combines `errors`, one for each input that failed. Returns `None` if there are none.
    pub fn from_errors(errors: &[Error]) -> Option<Self> {
        let first = errors.first()?;
        let first_error = first.related().iter().find(|related| related.is_error());
        let diagnostics = errors.iter().flat_map(|error| error.related().iter().chain([error.diagnostic()]));
        let error = ErrorRecord {
            kind: get_kind_name(first.kind()),
            first_error: first_error.unwrap_or(first.diagnostic()).into(),
            diagnostics: diagnostics.map(DiagnosticRecord::from).collect(),
        };
        Some(Self { error })
    }
}

fn get_kind_name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Io(_) => "io",
        ErrorKind::Input => "input",
        ErrorKind::Source => "source",
        ErrorKind::NotFound => "not-found",
        ErrorKind::Verify => "verify",
        _ => "invalid-operation",
    }
}

/// Writes `value` as one line of JSON.
pub fn write_json_line(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, TerminalSafeFormatter))?;
    out.write_all(b"\n")
}

/// Returns `value` as one line of JSON, so that one system call can write it.
pub fn encode_json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    _ = write_json_line(&mut line, value);
    line
}

/// Also escapes C1 controls and Unicode line separators. JSON allows them unescaped, but terminals and line
/// readers interpret them.
struct TerminalSafeFormatter;

impl serde_json::ser::Formatter for TerminalSafeFormatter {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        // `escape_control_chars` produces valid JSON escapes.
        out.write_all(dexsmith_base::escape_control_chars(fragment).as_bytes())
    }
}
