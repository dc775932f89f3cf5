//! Password sources, in apksigner's syntax.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt, io};

use zeroize::Zeroizing;

use super::read::{decode_text, read_secret_file};
use crate::{Error, Result};

/// A callback that prompts for a password. Its argument is the prompt, such as `Password for release.jks`.
pub type Prompt<'a> = &'a mut dyn FnMut(&str) -> io::Result<String>;

/// The source of a password: `pass:TEXT`, `env:NAME`, `file:PATH` or `stdin`.
///
/// Parsing never fails, because argument parsers echo a rejected value, which may be the password itself. A
/// malformed source is reported when the password is read.
#[derive(Clone)]
pub struct Password(Zeroizing<String>);

impl Password {
    /// Creates the source `pass:{text}`.
    pub fn literal(text: &str) -> Self {
        Self(format!("pass:{text}").into())
    }

    /// The path of a `file:PATH` source.
    pub fn file(&self) -> Option<&Path> {
        self.0.strip_prefix("file:").map(Path::new)
    }
}

impl FromStr for Password {
    type Err = Infallible;

    fn from_str(source: &str) -> Result<Self, Infallible> {
        Ok(Self(source.to_owned().into()))
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

/// Reads the store password and the key password of one key.
pub struct PasswordReader<'a> {
    prompt: Prompt<'a>,
    /// As in apksigner, a file that is given twice supplies its first line and then its second line.
    files_read: Vec<PathBuf>,
}

impl<'a> PasswordReader<'a> {
    pub fn new(prompt: Prompt<'a>) -> Self {
        Self { prompt, files_read: Vec::new() }
    }

    /// Reads the password of `subject` from `source`, or prompts for it if `source` is `None`.
    pub fn read_password(&mut self, source: Option<&Password>, subject: &str) -> Result<Zeroizing<String>> {
        let key_error =
            |reason: String| Error::invalid_operation(format!("no password for {subject}: {reason}"));
        let source = source.map_or("stdin", |source| &source.0);
        let text = match source.split_once(':') {
            Some(("pass", text)) => text.to_owned(),
            Some(("env", name)) => env::var(name)
                .map_err(|_| key_error(format!("the environment variable {name:?} is not set")))?,
            Some(("file", path)) => self.read_next_line(path.into())?,
            None if source == "stdin" => (self.prompt)(&format!("Password for {subject}"))
                .map_err(|error| key_error(error.to_string()))?,
            _ => return Err(key_error("expected pass:TEXT, env:NAME, file:PATH or stdin".into())),
        };
        Ok(text.into())
    }

    fn read_next_line(&mut self, path: PathBuf) -> Result<String> {
        let text = decode_text(&read_secret_file(&path)?);
        let line_index = self.files_read.iter().filter(|&previous| *previous == path).count();
        self.files_read.push(path);
        Ok(text.lines().take(line_index + 1).last().unwrap_or_default().to_owned())
    }
}
