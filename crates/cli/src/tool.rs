//! Compatibility mode: emulates smali or baksmali when the executable is invoked under that name.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use dexsmith::{Error, Result};

/// The tool whose defaults apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Dexsmith,
    Smali,
    Baksmali,
}

impl Tool {
    pub fn from_program_name(program: &OsStr) -> Self {
        match Path::new(program).file_stem().unwrap_or_default() {
            name if name.eq_ignore_ascii_case("smali") => Self::Smali,
            name if name.eq_ignore_ascii_case("baksmali") => Self::Baksmali,
            _ => Self::Dexsmith,
        }
    }

    pub fn is_compatibility_mode(self) -> bool {
        self != Self::Dexsmith
    }

    /// Expands `-v` to `--version` if it is the only argument, as in smali. In compatibility mode, also
    /// expands `h` to `help`, and `@FILE` to the lines of FILE.
    pub fn expand_args(self, mut args: Vec<OsString>) -> Result<Vec<OsString>> {
        if let [_, only] = &mut args[..]
            && only == "-v"
        {
            *only = "--version".into();
        }
        if !self.is_compatibility_mode() {
            return Ok(args);
        }
        if let Some(command) = args.get_mut(1).filter(|command| *command == "h") {
            *command = "help".into();
        }
        let mut expanded = Vec::new();
        for arg in args {
            let Some(path) = arg.to_str().and_then(|arg| arg.strip_prefix('@')).map(Path::new) else {
                expanded.push(arg);
                continue;
            };
            let text = std::fs::read_to_string(path).map_err(|error| Error::io(path, error))?;
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            expanded
                .extend(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(OsString::from));
        }
        Ok(expanded)
    }

    /// Returns the value of `-o`. Only compatibility mode falls back to `default`.
    pub fn resolve_output(self, given: Option<PathBuf>, default: &str) -> Result<PathBuf> {
        given.or_else(|| self.is_compatibility_mode().then(|| default.into())).ok_or_else(|| {
            Error::invalid_operation("no output path was given")
                .with_help(format_args!("add `-o {default}`, or another path"))
        })
    }
}

/// Returns the error for the baksmali command or option `name`, which applies only to odex and oat files.
pub fn create_odex_only_error(name: &str) -> Error {
    Error::invalid_operation(format_args!(
        "`{name}` applies only to odex and oat files, which dexsmith does not read"
    ))
    .with_help("use the app's APK or its own DEX files, or baksmali itself")
}
