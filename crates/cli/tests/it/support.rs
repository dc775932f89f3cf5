//! Runs the command in a temporary directory, and compares its output with snapshots.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use dexsmith_apk::testing::TestApk;
use regex::Regex;
use snapbox::{Assert, IntoData};
use tempfile::TempDir;

/// A temporary directory that serves as the working directory and the home directory of the command.
pub struct Sandbox(TempDir);

/// The exit status and the output of one run. The sandbox's absolute path is replaced by `[ROOT]`.
#[derive(Debug)]
pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("cannot read `{name}`: {error}"))
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Returns the sorted relative paths of all files under `directory`, with `/` as the separator.
    pub fn list_files(&self, directory: &str) -> Vec<String> {
        let root = self.path(directory);
        let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let to_name = |path: &Path| path.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        let mut names: Vec<_> = files.map(|file| to_name(file.path())).collect();
        names.sort();
        names
    }

    /// Returns a `Command` for the executable, without arguments and isolated from the user's configuration.
    pub fn create_command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dexsmith"));
        command.current_dir(self.0.path()).env("HOME", self.0.path()).env("USERPROFILE", self.0.path());
        command.env_remove("XDG_CONFIG_HOME").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn run_args(&self, args: &[&str]) -> CommandOutput {
        let output = self.create_command().args(args).output().unwrap();
        let root = self.0.path().to_string_lossy();
        let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(&*root, "[ROOT]");
        CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: decode(&output.stdout),
            stderr: decode(&output.stderr),
        }
    }

    /// Runs the command with the whitespace-separated arguments in `line`.
    pub fn run(&self, line: &str) -> CommandOutput {
        self.run_args(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    fn run_expecting_status(&self, line: &str, expected: i32) -> CommandOutput {
        let output = self.run(line);
        assert_eq!(output.status, expected, "exit status of `{line}`:\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Asserts that `line` exits with status 0, and returns its stdout.
    #[track_caller]
    pub fn run_ok(&self, line: &str) -> String {
        self.run_expecting_status(line, 0).stdout
    }

    /// Asserts that `line` exits with status 0, and returns its stderr.
    #[track_caller]
    pub fn run_ok_stderr(&self, line: &str) -> String {
        self.run_expecting_status(line, 0).stderr
    }

    /// Asserts that `line` exits with status 1 (findings, differences or no match), and returns its stdout.
    #[track_caller]
    pub fn run_negative(&self, line: &str) -> String {
        self.run_expecting_status(line, 1).stdout
    }

    /// Asserts that `line` exits with status 2, and returns its stderr.
    #[track_caller]
    pub fn run_err(&self, line: &str) -> String {
        self.run_expecting_status(line, 2).stderr
    }

    /// Assembles `smali`, which may define several classes, into the file `name`, and returns its bytes.
    #[track_caller]
    pub fn assemble_dex(&self, name: &str, smali: &str) -> Vec<u8> {
        self.write("source.txt", smali).run_ok(&format!("assemble source.txt -o {name}"));
        self.read(name)
    }

    /// Writes an unsigned APK that contains `entries`.
    pub fn write_apk(&self, name: &str, min_sdk: u32, entries: &[(&str, &[u8])]) -> &Self {
        let apk = TestApk { min_sdk, ..TestApk::default() };
        self.write(name, entries.iter().fold(apk, |apk, &(entry, content)| apk.with(entry, content)).build())
    }

    /// Returns the content of `entry` in the file `archive`, or `None` if there is no such entry.
    #[track_caller]
    pub fn read_entry(&self, archive: &str, entry: &str) -> Option<Vec<u8>> {
        let archive = dexsmith_apk::Archive::open(self.read(archive)).unwrap();
        archive.entry(entry).map(|entry| archive.read(entry).unwrap().into_owned())
    }
}

/// Returns the smali of a public class that extends `Object`.
pub fn format_class(descriptor: &str, members: &str) -> String {
    format!(".class public {descriptor}\n.super Ljava/lang/Object;\n{members}\n")
}

/// Returns the smali of a method. `header` consists of its access flags, name and prototype.
pub fn format_method(header: &str, locals: u32, code: &str) -> String {
    format!(".method {header}\n.locals {locals}\n{code}\n.end method\n")
}

/// Returns the lines of `text` that match the regular expression `pattern`.
pub fn filter_lines(text: &str, pattern: &str) -> String {
    let pattern = Regex::new(pattern).unwrap();
    text.lines().filter(|line| pattern.is_match(line)).flat_map(|line| [line, "\n"]).collect()
}

/// Returns the first `count` non-empty lines of `text`.
pub fn take_lines(text: &str, count: usize) -> String {
    text.lines().filter(|line| !line.is_empty()).take(count).flat_map(|line| [line, "\n"]).collect()
}

/// Patterns of output that depends on the operating system or on a generated key, with their placeholders.
static REDACTIONS: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
    [
        (r"[A-Z][^:\n]* \(os error \d+\)", "[OS ERROR]"),
        (r"\b[0-9a-f]{64}\b", "[SHA-256]"),
        (r"\bdexsmith\.exe\b", "dexsmith"),
    ]
    .map(|(pattern, placeholder)| (Regex::new(pattern).unwrap(), placeholder))
});

/// Asserts that `actual`, after redaction, equals the snapshot `expected`: a `str![]` or a `file![]`.
///
/// Snapshots have no wildcards. `SNAPSHOTS=overwrite` updates them, except on Windows.
#[track_caller]
pub fn assert_snapshot(actual: impl AsRef<str>, expected: impl IntoData) {
    let actual = REDACTIONS.iter().fold(actual.as_ref().to_owned(), |text, (pattern, placeholder)| {
        pattern.replace_all(&text, *placeholder).into_owned()
    });
    if cfg!(windows) {
        // A path separator is indistinguishable from the backslash of an escape, so normalize both texts.
        let expected = expected.into_data().render().unwrap();
        assert_eq!(actual.replace('\\', "/"), expected.replace('\\', "/"));
    } else {
        Assert::new().action_env("SNAPSHOTS").eq(actual, expected.raw());
    }
}
