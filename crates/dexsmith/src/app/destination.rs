//! Determines the output format from an output path, and rejects paths at which saving would lose data.

use std::path::{Path, PathBuf};

use dexsmith_apk::dex_name;
use dexsmith_base::DiagnosticCode;

use crate::{App, Error, InputFormat, Result};
use dexsmith_fs::{has_extension, is_same_file};

/// The format in which an app is saved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Destination {
    /// One DEX file, archive or bundle.
    File,
    DexZip,
    DexDirectory,
    SplitDirectory,
}

/// An input of the app. The output must not replace it with a subset of its content.
#[derive(Debug, Clone)]
pub(super) struct InputPath {
    path: PathBuf,
    kind: InputFormat,
    has_non_code_entries: bool,
    /// True if the app has only some of the input's classes.
    pub has_omitted_classes: bool,
    /// True if the input is the original APK of a decoded tree, which every later build needs.
    pub is_read_only: bool,
}

impl InputPath {
    pub fn new(path: PathBuf, app: &App) -> Self {
        let entry_count = app.apks.iter().map(|apk| apk.archive.entries().len()).sum::<usize>();
        let has_non_code_entries = entry_count > app.dex_entries.len();
        Self { path, kind: app.kind, has_non_code_entries, has_omitted_classes: false, is_read_only: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns true if `path` is the input, or one of the DEX files or APKs of an input directory.
    fn contains(&self, path: &Path) -> bool {
        let is_output = |file: PathBuf| is_same_file(path, &file);
        is_same_file(path, &self.path)
            || match self.kind {
                InputFormat::DexDirectory => (0..)
                    .map(|index| self.path.join(dex_name(index)))
                    .take_while(|file| file.is_file())
                    .any(is_output),
                InputFormat::SplitDirectory => {
                    let files =
                        self.path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                    files.filter(|file| has_extension(file, "apk")).any(is_output)
                }
                _ => false,
            }
    }
}

/// Returns the file that `path` points into, as `app.apk/classes2.dex` points into `app.apk`.
pub(super) fn find_enclosing_file(path: &Path) -> Option<&Path> {
    path.ancestors()
        .find(|ancestor| ancestor.exists())
        .filter(|ancestor| *ancestor != path && ancestor.is_file())
}

fn is_directory(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator)
}

impl App {
    pub(super) fn select_destination(&self, path: &Path) -> Result<Destination> {
        self.check_editable()?;
        let reject = |message: &str, help: &str| {
            Err(Error::invalid_operation(message).in_file(path.display()).with_help(help))
        };
        let has_any_extension =
            |extensions: &[&str]| extensions.iter().any(|extension| has_extension(path, extension));
        let is_same = |other: &Path| is_same_file(path, other);
        let whole_app_help = "use the whole app as the input; only the changed entries are rewritten";
        if self.input_paths.iter().any(|input| input.is_read_only && is_same(&input.path)) {
            return reject(
                "the output would overwrite the tree's original APK",
                "choose another output path",
            );
        }
        if find_enclosing_file(path).is_some() {
            return reject("the output path is inside an archive", whole_app_help);
        }
        if self.input_paths.iter().filter_map(|origin| find_enclosing_file(&origin.path)).any(is_same) {
            return reject(
                "the input is one entry of this archive; writing it here would delete the other entries",
                whole_app_help,
            );
        }
        let is_dex_in_output = |origin: &InputPath| {
            origin.kind == InputFormat::Dex
                && origin.path.parent().is_some_and(|directory| is_same(&directory.join(".")))
        };
        match self.kind {
            InputFormat::Dex
                if self
                    .input_paths
                    .iter()
                    .any(|origin| origin.has_non_code_entries && is_same(&origin.path)) =>
            {
                reject(
                    "the output contains only DEX code; writing it here would delete this archive's other entries",
                    "choose another output path",
                )
            }
            InputFormat::Dex
                if self
                    .input_paths
                    .iter()
                    .any(|origin| origin.has_omitted_classes && origin.contains(path)) =>
            {
                reject(
                    "the output contains only the extracted classes; writing it here would delete the input's other classes",
                    "choose another output path",
                )
            }
            InputFormat::Dex | InputFormat::DexDirectory if has_any_extension(&["apk"]) => reject(
                "the output contains only DEX code, so it can't be saved as an APK",
                "write a .dex, a .jar or a directory, or patch the classes into an app",
            )
            .map_err(|error: Error| error.with_code(DiagnosticCode::ArchiveRequired)),
            InputFormat::Dex | InputFormat::DexDirectory if has_any_extension(&["jar", "zip"]) => {
                Ok(Destination::DexZip)
            }
            InputFormat::Dex | InputFormat::DexDirectory if !self.is_directory_output(path) => {
                Ok(Destination::File)
            }
            InputFormat::Dex if self.input_paths.iter().any(is_dex_in_output) => reject(
                "the input is one DEX of this directory; writing it here would replace the other DEX files",
                "choose an output file, or use the whole directory as the input",
            ),
            InputFormat::Dex | InputFormat::DexDirectory => Ok(Destination::DexDirectory),
            InputFormat::SplitDirectory
                if !path.is_dir()
                    && has_any_extension(&["apk", "apks", "xapk", "apkm", "zip", "jar", "dex"]) =>
            {
                reject("a directory of split APKs can only be saved to a directory", "omit the extension")
            }
            InputFormat::SplitDirectory => Ok(Destination::SplitDirectory),
            InputFormat::Bundle if self.is_directory_output(path) => Ok(Destination::SplitDirectory),
            InputFormat::Bundle
                if has_any_extension(&["apk"])
                    && !self.input_paths.iter().any(|origin| is_same(&origin.path)) =>
            {
                reject(
                    "the input is a set of split APKs, which can't be saved as one APK",
                    "use the extension .apks or a directory, or merge the splits first",
                )
            }
            InputFormat::Archive | InputFormat::Bundle
                if has_any_extension(&["dex"]) || is_directory(path) =>
            {
                let first_dex = self.dex_entries.first().map(|dex_entry| self.format_entry_path(dex_entry));
                let alternative =
                    first_dex.map(|dex| format!("; to write one DEX, use `{dex}` as the input"));
                reject(
                    "the input is an archive, so the output must be an archive too",
                    &format!("choose an archive path{}", alternative.unwrap_or_default()),
                )
            }
            InputFormat::Archive | InputFormat::Bundle | InputFormat::AppBundle => Ok(Destination::File),
        }
    }

    /// Returns true if `path` denotes a directory. A new path without an extension does, unless the input is
    /// a single DEX file.
    fn is_directory_output(&self, path: &Path) -> bool {
        let is_single_file_input = self.is_single_file && self.dex_entries.len() == 1;
        is_directory(path) || (!path.exists() && path.extension().is_none() && !is_single_file_input)
    }
}
