//! Terminal output. Results go to standard output; warnings and errors go to standard error. With `--json`, a
//! failure is a result.

use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use anstyle::{AnsiColor, Style};
use dexsmith::{App, Diagnostic, Error, ErrorKind, InputFormat, Result};
use serde::Serialize;

use crate::hints::with_hint;
pub use crate::json::write_json_line;
use crate::json::{DiagnosticRecord, FailureRecord, encode_json_line};
use crate::progress::Progress;
use crate::tool::Tool;

const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub struct Console {
    /// Whether to print results, warnings and failures as JSON.
    pub is_json: bool,
    /// The tool whose defaults apply.
    pub tool: Tool,
    pub progress: Progress,
    /// Whether the output file is standard output, in which case the summary goes to standard error.
    output_is_stdout: AtomicBool,
    deferred_errors: Mutex<Vec<Error>>,
}

impl Console {
    pub fn new(json: bool, tool: Tool, show_progress: bool) -> Self {
        Self {
            is_json: json,
            tool,
            progress: Progress::start(show_progress && !json),
            output_is_stdout: false.into(),
            deferred_errors: Mutex::default(),
        }
    }

    /// Opens `input` and runs `operation` on it. Prints the app's warnings, even if `operation` fails.
    pub fn with_app<T>(&self, input: &Path, operation: impl FnOnce(&mut App) -> Result<T>) -> Result<T> {
        self.with_open_app(App::open_mapped(input)?, operation)
    }

    /// Like [`with_app`](Self::with_app), but in compatibility mode opens only the `classes.dex` of an
    /// archive, as baksmali does.
    pub fn with_dex_input<T>(
        &self,
        input: &Path,
        operation: impl FnOnce(&mut App) -> Result<T>,
    ) -> Result<T> {
        match App::open_mapped(input)? {
            app if self.tool.is_compatibility_mode() && app.kind() == InputFormat::Archive => {
                self.with_app(&input.join("classes.dex"), operation)
            }
            app => self.with_open_app(app, operation),
        }
    }

    /// Like [`with_app`](Self::with_app), for an `app` that is already open.
    pub fn with_open_app<T>(&self, mut app: App, operation: impl FnOnce(&mut App) -> Result<T>) -> Result<T> {
        self.progress.set_input_name(app.name());
        let result = operation(&mut app);
        app.take_warnings().iter().for_each(|warning| self.warn(warning));
        app.check_unchanged().and(result)
    }

    /// Runs `write` on buffered standard output.
    pub fn write_stdout<T>(&self, write: impl FnOnce(&mut BufWriter<Stdout>) -> Result<T>) -> Result<T> {
        // Stop the spinner: the streamed results show progress, and a pager may control the terminal.
        self.progress.stop();
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
        let result = write(&mut out);
        // Flushing retries a failed write, so that the error names standard output instead of the input.
        out.flush().map_err(|error| Error::from(error).in_file("standard output")).and(result)
    }

    /// Like [`write_stdout`](Self::write_stdout), but a closed pipe is not an error, so that the command
    /// keeps its exit status.
    pub fn write_stdout_ignoring_broken_pipe(
        &self,
        write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>,
    ) -> Result<()> {
        match self.write_stdout(|out| Ok(write(out)?)) {
            Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::BrokenPipe) => Ok(()),
            result => result,
        }
    }

    /// Records the `path` that the command wrote its output to.
    pub fn record_output_path(&self, path: &Path) {
        self.output_is_stdout.store(dexsmith_fs::is_standard_output(path), Relaxed);
    }

    /// Like [`print_result`](Self::print_result), for use after the output files are committed. A write error
    /// is only a warning.
    pub fn print_summary(
        &self,
        result: &impl Serialize,
        write_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) {
        if self.output_is_stdout.load(Relaxed) {
            self.progress.stop();
            _ = self.write_result(&mut io::stderr(), result, write_text);
        } else if let Err(error) = self.print_result(result, write_text) {
            self.warn(&error.into_warning());
        }
    }

    /// Prints `result` as one line of JSON with `--json`, and otherwise calls `write_text`.
    pub fn print_result(
        &self,
        result: &impl Serialize,
        write_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.write_stdout_ignoring_broken_pipe(|out| self.write_result(out, result, write_text))
    }

    fn write_result(
        &self,
        out: &mut dyn Write,
        result: &impl Serialize,
        write_text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_json { write_json_line(out, result) } else { write_text(out) }
    }

    /// Prints `warning` on standard error, with the hint for its code.
    pub fn warn(&self, warning: &Diagnostic) {
        _ = self.progress.suspend(|| match self.is_json {
            true => io::stderr().write_all(&encode_json_line(&DiagnosticRecord::from(warning))),
            // A finding or a snippet displays its own severity.
            false if warning.rule().is_some() || warning.start().is_some() => {
                writeln!(anstream::stderr(), "{}", with_hint(warning))
            }
            false => writeln!(anstream::stderr(), "{WARNING}warning{WARNING:#}: {}", with_hint(warning)),
        });
    }

    /// Prints `note`, whose control characters must already be escaped. `--json` omits it, so the result must
    /// contain the same information.
    pub fn print_note(&self, note: impl Display) {
        if !self.is_json {
            _ = self.progress.suspend(|| writeln!(anstream::stderr(), "note: {note}"));
        }
    }

    /// Prints `error`. With `--json`, defers it to [`fail`](Self::fail), which prints all errors as one object.
    pub fn print_error(&self, error: &Error) {
        if self.is_json {
            return self.deferred_errors.lock().unwrap_or_else(PoisonError::into_inner).push(error.clone());
        }
        self.print_diagnostics(error.related());
        _ = writeln!(anstream::stderr(), "{ERROR}error{ERROR:#}: {}", with_hint(error.diagnostic()));
    }

    /// Prints the command's last `error`, and returns the exit status of a failure.
    pub fn fail(self, error: &Error) -> u8 {
        self.print_error(error);
        let errors = self.deferred_errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(line) = FailureRecord::from_errors(&errors).as_ref().map(encode_json_line) {
            // The failure may be that standard output is not writable.
            let written = io::stdout().write_all(&line).and_then(|()| io::stdout().flush());
            _ = written.or_else(|_| io::stderr().write_all(&line));
        }
        crate::FAILURE_STATUS
    }

    /// Prints `diagnostics` on standard error, each with its source line if it has one.
    pub fn print_diagnostics(&self, diagnostics: &[Diagnostic]) {
        self.progress.stop();
        for diagnostic in diagnostics {
            // Only a snippet or a verifier finding renders its own severity.
            let needs_prefix =
                !diagnostic.is_error() && diagnostic.start().is_none() && diagnostic.rule().is_none();
            match self.is_json || needs_prefix {
                true => self.warn(diagnostic),
                false => _ = writeln!(anstream::stderr(), "{}\n", with_hint(diagnostic).render(true)),
            }
        }
    }
}
