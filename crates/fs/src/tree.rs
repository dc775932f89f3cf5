//! Writes a directory tree atomically: to a staging directory, whose files are then renamed into the target.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use dexsmith_base::{DiagnosticCode, InFile};
use tempfile::TempDir;

use crate::output::{TEMPORARY_PREFIX, create_parent_directory};
use crate::temp_paths::{TempPathGuard, with_commit_lock};
use dexsmith_base::{Error, Result};

/// A tree of files that are not yet moved to their target. Dropping it deletes the staging directory.
#[derive(Debug)]
pub struct StagedTree {
    target: PathBuf,
    target_exists: bool,
    stage: TempDir,
    _guard: TempPathGuard,
}

/// One directory of a [`StagedTree`].
#[derive(Debug)]
pub struct StagedDirectory {
    target: PathBuf,
    target_exists: bool,
    staged: PathBuf,
    is_created: bool,
}

/// How a staged file compares with the file of the same name in the target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileComparison {
    /// The target has no such file.
    New,
    /// The target's file has the same content.
    Same,
    /// The target's file has other content.
    Different,
}

impl StagedTree {
    /// Creates an empty staging directory for `target`.
    pub fn new(target: &Path) -> Result<Self> {
        let target_exists = target.is_dir();
        if !target_exists && target.symlink_metadata().is_ok() {
            return Err(
                Error::invalid_operation("the output path is not a directory").in_file(target.display())
            );
        }
        let stage = if target_exists {
            create_staging_directory_for(target)
        } else {
            create_parent_directory(target).and_then(create_staging_directory_in)
        };
        let stage = stage.in_file(target.display())?;
        let tree = Self {
            target: target.to_owned(),
            target_exists,
            _guard: TempPathGuard::new(stage.path()),
            stage,
        };
        fs::create_dir_all(tree.root()).in_file(target.display())?;
        Ok(tree)
    }

    fn root(&self) -> PathBuf {
        self.stage.path().join("new")
    }

    /// Returns the directory at the relative `path`. Fails if a component is a symbolic link, which could
    /// point outside the tree.
    pub fn open_directory(&self, path: &Path) -> Result<StagedDirectory> {
        let (mut target, mut target_exists) = (self.target.clone(), self.target_exists);
        for name in path {
            target.push(name);
            let existing =
                if target_exists { read_metadata(&target).in_file(target.display())? } else { None };
            target_exists = existing.is_some();
            if let Some(existing) = existing.filter(|metadata| !metadata.is_dir()) {
                return Err(create_path_conflict_error(
                    if existing.is_symlink() { "link" } else { "file" },
                    "directory",
                    &target,
                ));
            }
        }
        Ok(StagedDirectory { target, target_exists, staged: self.root().join(path), is_created: false })
    }

    /// Moves the files into the target, replacing those of the same name. An error rolls back the completed
    /// moves.
    pub fn commit(self) -> Result<()> {
        let mut log = RenameLog { completed: Vec::new(), backup_directory: self.stage.path() };
        with_commit_lock(|| {
            let moved = match self.target_exists {
                true => log.merge(&self.root(), &self.target),
                false => fs::rename(self.root(), &self.target)
                    .map_err(|error| match self.target.exists() {
                        true => Error::invalid_operation(
                            "another process created this directory concurrently, so nothing was written",
                        ),
                        false => error.into(),
                    })
                    .in_file(self.target.display()),
            };
            moved.inspect_err(|_| log.completed.iter().rev().for_each(|(from, to)| _ = fs::rename(to, from)))
        })
    }
}

fn create_staging_directory_in(directory: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir_in(directory)
}

/// Creates the staging directory beside `directory`, so that a killed process leaves nothing inside it. Falls
/// back to a subdirectory of `directory` if renames between the two fail, as they do for a mount point.
fn create_staging_directory_for(directory: &Path) -> io::Result<TempDir> {
    let (inside, beside) =
        (create_staging_directory_in(directory)?, create_staging_directory_in(&directory.join("..")));
    let reachable = beside.ok().filter(|beside| fs::rename(inside.path(), beside.path().join("new")).is_ok());
    Ok(reachable.unwrap_or(inside))
}

fn read_metadata(path: &Path) -> io::Result<Option<fs::Metadata>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        metadata => metadata.map(Some),
    }
}

fn create_path_conflict_error(actual: &str, expected: &str, path: &Path) -> Error {
    let error = Error::invalid_operation(format_args!(
        "the output needs a {expected} at this path, but a {actual} exists"
    ));
    error.in_file(path.display()).with_help("remove it, or choose another output directory")
}

impl StagedDirectory {
    /// Stages a file, unless the target already contains the same content under `name`.
    pub fn add_file(&mut self, name: &OsStr, content: &[u8]) -> Result<FileComparison> {
        let comparison = if self.target_exists {
            compare_file(&self.target.join(name), content)?
        } else {
            FileComparison::New
        };
        if comparison != FileComparison::Same {
            self.write(name, content).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    Error::invalid_operation("the file name collides with another class's file on this file system (case or Unicode normalization)")
                        .in_file(self.target.join(name).display())
                        .with_code(DiagnosticCode::FileNameCollision)
                        .with_help("use portable file names")
                }
                _ => Error::io(&self.target.join(name), error),
            })?;
        }
        Ok(comparison)
    }

    fn write(&mut self, name: &OsStr, content: &[u8]) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_created, true) {
            fs::create_dir_all(&self.staged)?;
        }
        File::create_new(self.staged.join(name))?.write_all(content)
    }
}

/// Compares the file at `path` with `content`. A symbolic link or a device always differs, and is never
/// opened.
fn compare_file(path: &Path, content: &[u8]) -> Result<FileComparison> {
    match read_metadata(path).in_file(path.display())? {
        None => Ok(FileComparison::New),
        Some(existing) if existing.is_dir() => Err(create_path_conflict_error("directory", "file", path)),
        Some(existing) if !existing.is_file() || existing.len() != content.len() as u64 => {
            Ok(FileComparison::Different)
        }
        Some(_) => {
            let mut existing = vec![0; content.len()];
            File::open(path).and_then(|mut file| file.read_exact(&mut existing)).in_file(path.display())?;
            Ok(if existing == content { FileComparison::Same } else { FileComparison::Different })
        }
    }
}

/// A log of renames, for rollback.
struct RenameLog<'a> {
    completed: Vec<(PathBuf, PathBuf)>,
    /// The directory that receives replaced files.
    backup_directory: &'a Path,
}

impl RenameLog<'_> {
    fn merge(&mut self, staged: &Path, target: &Path) -> Result<()> {
        let entries: io::Result<Vec<_>> = staged.read_dir().and_then(Iterator::collect);
        let mut entries = entries.in_file(target.display())?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let (from, to) = (entry.path(), target.join(entry.file_name()));
            match read_metadata(&to).in_file(to.display())? {
                Some(existing) if existing.is_dir() => self.merge(&from, &to)?,
                existing => self.move_file(&from, &to, existing.is_some()).in_file(to.display())?,
            }
        }
        Ok(())
    }

    fn move_file(&mut self, from: &Path, to: &Path, replaces: bool) -> io::Result<()> {
        if replaces {
            self.rename(to, &self.backup_directory.join(self.completed.len().to_string()))?;
        }
        self.rename(from, to)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to).map(|()| self.completed.push((from.to_owned(), to.to_owned())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_commit_rolls_back_completed_moves() {
        let target = TempDir::new().unwrap();
        let path = |name| target.path().join(name);
        fs::write(path("a"), "old").unwrap();
        let tree = StagedTree::new(target.path()).unwrap();
        let mut directory = tree.open_directory(Path::new("")).unwrap();
        let comparisons = ["a", "b", "c"].map(|name| directory.add_file(name.as_ref(), b"new").unwrap());
        assert_eq!(comparisons, [FileComparison::Different, FileComparison::New, FileComparison::New]);

        fs::create_dir(path("c")).unwrap();
        assert!(tree.commit().is_err());
        assert_eq!(fs::read(path("a")).unwrap(), b"old");
        assert!(!path("b").exists());
    }
}
