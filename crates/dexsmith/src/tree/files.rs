//! Lists the files of a tree, and maps them to the entries of an archive.

use std::path::{Path, PathBuf};

use dexsmith_apk::MANIFEST;
use dexsmith_base::try_collect_ordered;
use dexsmith_resources::RESOURCES;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::METADATA_PATH;
use crate::{Error, Result};

/// The directories whose files are entries of the same name. Apktool 2 also has the last two.
const COPIED_DIRECTORIES: [&str; 5] = ["assets", "lib", "libs", "kotlin", "META-INF"];
/// The directory of all other entries.
const UNKNOWN_DIRECTORY: &str = "unknown";
const MAX_FILE_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 1024;

/// Returns true if the file or directory `name` at the root of a tree is an input of its build.
fn is_input(name: &str) -> bool {
    COPIED_DIRECTORIES.contains(&name)
        || [UNKNOWN_DIRECTORY, "res", "smali", MANIFEST, RESOURCES, METADATA_PATH].contains(&name)
        || name.starts_with("smali_")
        || name.starts_with("smali@")
        || name.ends_with(".dex")
}

/// Returns true for a file that an editor, a file manager or version control has left in the tree.
pub fn is_ignored_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_hidden = name.starts_with('.')
        && (path.starts_with("res/")
            || name.ends_with(".swp")
            || name.starts_with(".git")
            || name.starts_with("._"));
    is_hidden
        || name.ends_with('~')
        || [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name)
        || path.contains("/.git/")
}

/// Returns the sorted paths of the input files of the tree at `root`, relative to it and separated by `/`.
pub fn list_input_files(root: &Path) -> Result<Vec<String>> {
    list_files_below(root, is_input)
}

/// Like [`list_input_files`], for the children of `root` whose names `is_input` accepts.
pub fn list_files_below(root: &Path, is_input: fn(&str) -> bool) -> Result<Vec<String>> {
    let canonical_root = root.canonicalize().map_err(|error| Error::io(root, error))?;
    let children = root.read_dir().and_then(|children| children.map(|child| Ok(child?.path())).collect());
    let mut children: Vec<PathBuf> = children.map_err(|error| Error::io(root, error))?;
    children.retain(|child| child.file_name().and_then(|name| name.to_str()).is_some_and(is_input));
    children.sort();
    let list_files = |child: &PathBuf| {
        let mut paths = Vec::new();
        for entry in WalkDir::new(child).follow_links(true) {
            let entry = entry.map_err(|error| {
                let path = error.path().unwrap_or(child).to_owned();
                Error::io(&path, error.into())
            })?;
            let create_error = |message| Error::invalid_operation(message).in_file(entry.path().display());
            // A tree may come from anywhere, and must not put the user's other files into the APK.
            if entry.path_is_symlink()
                && !entry.path().canonicalize().is_ok_and(|target| target.starts_with(&canonical_root))
            {
                return Err(
                    create_error("the link points outside the tree").with_help("copy the file into the tree")
                );
            } else if entry.file_type().is_file() {
                let path = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
                paths.push(
                    path.ok_or_else(|| create_error("the file name is not valid UTF-8"))?
                        .replace(std::path::MAIN_SEPARATOR, "/"),
                );
            }
        }
        Ok(paths)
    };
    let mut paths = try_collect_ordered(children.par_iter().map(list_files))?.concat();
    paths.par_sort_unstable();
    Ok(paths)
}

/// Returns the path in a tree of the entry `name`, which is neither decoded nor a loaded DEX.
pub fn to_copied_path(name: &str) -> String {
    let is_at_root = name.starts_with("assets/") || name.starts_with("lib/");
    if is_at_root { name.to_owned() } else { format!("{UNKNOWN_DIRECTORY}/{name}") }
}

/// Returns the entry that the copied file `path` is.
pub fn to_entry_name(path: &str) -> &str {
    path.strip_prefix(UNKNOWN_DIRECTORY).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

/// Returns true if `path` stays inside a tree, and is valid on every common file system.
pub fn is_portable_path(path: &str) -> bool {
    let is_portable_name = |name: &str| {
        (1..=MAX_FILE_NAME_BYTES).contains(&name.len())
            && !name.ends_with(['.', ' '])
            && !name.contains(|c: char| c.is_control() || "\\:*?\"<>|\u{fffd}".contains(c))
            // Git would read its configuration, which can name programs to run.
            && !name.eq_ignore_ascii_case(".git")
    };
    path.len() <= MAX_PATH_BYTES && path.split('/').all(is_portable_name)
}
