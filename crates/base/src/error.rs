//! The error type of every dexsmith crate.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use rayon::iter::ParallelIterator;

use crate::limits::MAX_ERRORS;
use crate::{Diagnostic, DiagnosticCode, Item, Location, Severity};

/// The result of any fallible dexsmith operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The failure of an operation: an [`ErrorKind`], a [`Diagnostic`], and any related diagnostics that it summarizes.
///
/// It is one pointer wide, so a successful `Result` is cheap to return.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<ErrorData>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct ErrorData {
    kind: ErrorKind,
    diagnostic: Diagnostic,
    related: Vec<Diagnostic>,
    os_error: Option<i32>,
}

const _: () = assert!(size_of::<Result<()>>() == size_of::<usize>());

/// The category of an [`Error`]. [`DiagnosticCode`] is more specific.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io(io::ErrorKind),
    /// A DEX file or an archive is malformed, has the wrong format, or exceeds a limit.
    Input,
    /// Smali, a patch, a selector or a mapping has errors.
    Source,
    /// A selector or a name matches nothing.
    NotFound,
    /// Android would reject the result.
    Verify,
    /// The inputs are valid, but the requested operation is invalid or unsupported for them.
    InvalidOperation,
}

impl ErrorKind {
    /// The code of an error of this kind, unless [`Error::with_code`] sets a more specific one.
    fn default_code(self) -> DiagnosticCode {
        match self {
            Self::Io(_) => DiagnosticCode::Io,
            Self::Input => DiagnosticCode::MalformedInput,
            Self::Source => DiagnosticCode::InvalidSource,
            Self::NotFound => DiagnosticCode::NotFound,
            Self::Verify => DiagnosticCode::VerificationFailed,
            Self::InvalidOperation => DiagnosticCode::InvalidOperation,
        }
    }
}

impl Error {
    /// Creates an error with no location.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::from_diagnostic(kind, Diagnostic::error(kind.default_code(), message))
    }

    /// Creates an error whose code, message and location are those of `diagnostic`.
    #[cold]
    pub fn from_diagnostic(kind: ErrorKind, diagnostic: Diagnostic) -> Self {
        Self(Box::new(ErrorData { kind, diagnostic, related: Vec::new(), os_error: None }))
    }

    /// Creates an [`ErrorKind::Input`] error for malformed input.
    #[cold]
    pub fn malformed(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Creates an [`ErrorKind::Input`] error for the malformed bytes at file offset `offset`.
    #[cold]
    pub fn malformed_at(offset: usize, message: impl Display) -> Self {
        Self::malformed(message).at_offset(offset)
    }

    /// Creates an [`ErrorKind::Input`] error for input that exceeds a size or work limit.
    #[cold]
    pub fn limit_exceeded(message: impl Display) -> Self {
        Self::malformed(message).with_code(DiagnosticCode::LimitExceeded)
    }

    /// Creates an [`ErrorKind::InvalidOperation`] error.
    #[cold]
    pub fn invalid_operation(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidOperation, message)
    }

    /// Creates an [`ErrorKind::Io`] error for the file at `path`.
    #[cold]
    pub fn io(path: &Path, error: io::Error) -> Self {
        Self::from(error).in_file(path.display())
    }

    /// Replaces the kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Replaces the diagnostic code.
    pub fn with_code(mut self, code: DiagnosticCode) -> Self {
        self.0.diagnostic.code = code;
        self
    }

    /// Replaces the [`related`](Self::related) diagnostics.
    pub fn with_related(mut self, related: Vec<Diagnostic>) -> Self {
        self.0.related = related;
        self
    }

    /// Sets the file or archive entry, unless one is already set.
    pub fn in_file(self, name: impl Display) -> Self {
        self.map_diagnostic(|diagnostic| diagnostic.in_file(name))
    }

    /// Sets the class or member, unless one is already set.
    pub fn in_item(self, item: impl Into<Item>) -> Self {
        self.map_diagnostic(|diagnostic| diagnostic.in_item(item))
    }

    /// Sets the file offset, unless one is already set.
    pub fn at_offset(self, offset: usize) -> Self {
        self.map_diagnostic(|diagnostic| diagnostic.at_offset(offset))
    }

    /// Appends a line of detail.
    pub fn with_note(self, note: impl Display) -> Self {
        self.map_diagnostic(|diagnostic| diagnostic.with_note(note))
    }

    /// Appends a line that suggests a fix, unless `help` is empty.
    pub fn with_help(self, help: impl Display) -> Self {
        self.map_diagnostic(|diagnostic| diagnostic.with_help(help))
    }

    #[cold]
    fn map_diagnostic(mut self, update: impl FnOnce(Diagnostic) -> Diagnostic) -> Self {
        self.0.diagnostic = update(self.0.diagnostic);
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operating system's error number, if this is an I/O error that has one.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.os_error
    }

    /// The diagnostic that describes the error as a whole.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.0.diagnostic
    }

    /// The individual syntax errors or verifier findings that the error summarizes. `Display` prints them first.
    pub fn related(&self) -> &[Diagnostic] {
        &self.0.related
    }

    /// The code of the [`diagnostic`](Self::diagnostic).
    pub fn code(&self) -> DiagnosticCode {
        self.0.diagnostic.code
    }

    /// The message of the [`diagnostic`](Self::diagnostic), without its location.
    pub fn message(&self) -> &str {
        self.0.diagnostic.message()
    }

    /// The location of the [`diagnostic`](Self::diagnostic).
    pub fn location(&self) -> &Location {
        &self.0.diagnostic.location
    }

    /// The file offset of the malformed bytes.
    pub fn offset(&self) -> Option<usize> {
        self.location().offset
    }

    /// Returns the [`diagnostic`](Self::diagnostic), and drops the related ones.
    pub fn into_diagnostic(self) -> Diagnostic {
        self.0.diagnostic
    }

    /// Converts an error that the caller has recovered from into a warning, without its related diagnostics.
    pub fn into_warning(self) -> Diagnostic {
        self.into_diagnostic().with_severity(Severity::Warning)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.related().iter().try_for_each(|diagnostic| write!(f, "{diagnostic}\n\n"))?;
        self.diagnostic().fmt(f)
    }
}

impl std::error::Error for Error {}

/// Summarizes errors in source text as one [`ErrorKind::Source`] error.
impl From<Vec<Diagnostic>> for Error {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        let message = match diagnostics.len() {
            1 => "stopped at 1 error".to_owned(),
            count @ MAX_ERRORS.. => format!("stopped after the first {count} errors"),
            count => format!("stopped at {count} errors"),
        };
        Self::new(ErrorKind::Source, message).with_related(diagnostics)
    }
}

/// Wraps one error in source text as an [`ErrorKind::Source`] error.
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let mut converted = Self::new(ErrorKind::Io(error.kind()), &error);
        converted.0.os_error = error.raw_os_error();
        converted
    }
}

/// Adds a file name to the error in a `Result`.
pub trait InFile<T> {
    /// Converts the error to an [`Error`], and applies [`Error::in_file`].
    fn in_file(self, name: impl Display) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    #[inline]
    fn in_file(self, name: impl Display) -> Result<T> {
        self.map_err(|error| error.into().in_file(name))
    }
}

/// Collects parallel `results`. Returns the first error in iteration order, regardless of thread scheduling.
pub fn try_collect_ordered<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;
    use crate::ItemRef;

    #[test]
    fn innermost_location_takes_precedence() {
        let inner = Error::malformed_at(0x70, "bad index").in_item(ItemRef::Class("La;".into()));
        let outer =
            inner.at_offset(0).in_item(ItemRef::Class("Lb;".into())).in_file("a.dex").in_file("a.apk");
        assert_eq!(outer.to_string(), "a.dex: La;: bad index (at offset 0x70)");
    }

    #[test]
    fn try_collect_ordered_returns_the_error_with_the_lowest_index() {
        let results = (0..1000).into_par_iter().map(|index| match index {
            ..10 => Ok(index),
            _ => Err(Error::malformed_at(index, "invalid")),
        });
        assert_eq!(try_collect_ordered(results).unwrap_err().offset(), Some(10));
    }
}
