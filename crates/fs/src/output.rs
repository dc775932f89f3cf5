//! Writes a file atomically: to a temporary file beside the target, which is then renamed.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use dexsmith_base::InFile;
use tempfile::TempPath;

use crate::descriptor::open_descriptor;
use crate::has_extension;
use crate::temp_paths::TempPathGuard;
use dexsmith_base::{Error, ErrorKind, Result};

/// The prefix of temporary files and directories. Directory walks skip those that a killed process left.
pub const TEMPORARY_PREFIX: &str = ".dexsmith-";

/// A written file that is not yet renamed to its target. Dropping it deletes the temporary file.
#[derive(Debug)]
pub struct StagedFile {
    target: PathBuf,
    /// `None` for a device, a pipe or a file descriptor, which can't be replaced, and was written directly.
    temporary: Option<(TempPath, TempPathGuard)>,
}

impl StagedFile {
    /// Calls `write` with a temporary file for `path`, and returns its result with the staged file.
    pub fn write<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<(Self, T)> {
        Self::write_temporary(path, write).in_file(path.display())
    }

    /// Like [`write`](Self::write), but `write` may seek. Output for a path that can't be replaced is spooled
    /// through the temporary directory.
    pub fn write_seekable(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let Some(mut stream) = open_stream(path).in_file(path.display())? else {
            return Ok(Self::write(path, write)?.0);
        };
        let mut spool = create_spool_file(write)?;
        spool.rewind().and_then(|()| io::copy(&mut spool, &mut stream)).in_file(path.display())?;
        Ok(Self { target: path.to_owned(), temporary: None })
    }

    fn write_temporary<T>(path: &Path, write: impl FnOnce(&mut File) -> Result<T>) -> Result<(Self, T)> {
        if let Some(mut stream) = open_stream(path)? {
            return Ok((Self { target: path.to_owned(), temporary: None }, write(&mut stream)?));
        }
        let existing = fs::metadata(path).ok();
        // A symbolic link is preserved, and its target is replaced.
        let target =
            if path.is_symlink() && existing.is_some() { path.canonicalize()? } else { path.to_owned() };
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .make_in(create_parent_directory(&target)?, create)?;
        let guard = TempPathGuard::new(file.path());
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        let result = write(file.as_file_mut())?;
        Ok((Self { target, temporary: Some((file.into_temp_path(), guard)) }, result))
    }

    /// Renames the temporary file to its target.
    pub fn commit(self) -> Result<()> {
        let renamed = self.temporary.map_or(Ok(()), |(temporary, _)| temporary.persist(&self.target));
        renamed.map_err(|failure| failure.error).in_file(self.target.display())
    }
}

/// Returns true if `path` is a file descriptor, or an existing file that is not a regular one, such as a pipe.
pub fn is_stream(path: &Path) -> bool {
    matches!(open_descriptor(path), Ok(Some(_)))
        || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Opens `path` if it can't be replaced by a rename: a file descriptor, a device or a pipe.
fn open_stream(path: &Path) -> io::Result<Option<File>> {
    match open_descriptor(path)? {
        None if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) => {
            File::options().write(true).open(path).map(Some)
        }
        descriptor => Ok(descriptor),
    }
}

/// Returns an unnamed file in the temporary directory, after `write` has filled it.
pub(crate) fn create_spool_file(write: impl FnOnce(&mut File) -> Result<()>) -> Result<File> {
    let spool =
        tempfile::tempfile().map_err(Error::from).and_then(|mut file| write(&mut file).map(|()| file));
    spool.map_err(|error| match error.kind() {
        ErrorKind::Io(_) => error.in_file(std::env::temp_dir().display()),
        _ => error,
    })
}

/// Returns the parent directory of `path`, and creates it if necessary.
pub(crate) fn create_parent_directory(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if !parent.is_dir() {
        fs::create_dir_all(parent)?;
    }
    Ok(parent)
}

/// Writes `content` atomically. After an error or a kill, an existing file at `path` is unchanged.
pub fn write_file(path: impl AsRef<Path>, content: &[u8]) -> Result<()> {
    StagedFile::write(path.as_ref(), |file| Ok(file.write_all(content)?))?.0.commit()
}

/// Returns true if both paths exist, and resolve to the same file.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    first.canonicalize().is_ok_and(|first| second.canonicalize().is_ok_and(|second| second == first))
}

/// Fails if `output` is one of `sources`, such as a patch or a key store. A directory among `sources`
/// represents the smali files in it.
pub fn check_output_is_not_input(output: &Path, sources: &[impl AsRef<Path>]) -> Result<()> {
    let Some(file) = output.canonicalize().ok().filter(|file| file.is_file()) else { return Ok(()) };
    let contains_output =
        |source: PathBuf| file == source || (file.starts_with(source) && has_extension(&file, "smali"));
    if sources.iter().flat_map(|source| source.as_ref().canonicalize()).any(contains_output) {
        let error = Error::invalid_operation("the output would overwrite one of the input files");
        return Err(error.in_file(output.display()).with_help("choose another output path"));
    }
    Ok(())
}
