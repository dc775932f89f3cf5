//! Output paths that name an open file descriptor, such as `/dev/stdout` and `/dev/fd/3`.
//!
//! Such a path is a link to the descriptor's file. Replacing that file would leave the caller's descriptor on the
//! old one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// The number of symbolic links that Linux follows in one path.
const MAX_LINK_COUNT: usize = 40;

/// An entry of a process's descriptor directory.
struct Descriptor {
    path: PathBuf,
    /// The descriptor's number, if it belongs to this process.
    own_number: Option<u32>,
}

fn find_descriptor(path: &Path) -> Option<Descriptor> {
    let follow_link = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    let paths = std::iter::successors(std::path::absolute(path).ok(), follow_link);
    paths.take(MAX_LINK_COUNT).find_map(|path| {
        let number = path.file_name()?.to_str()?.parse().ok()?;
        let directory = path.parent()?.canonicalize().ok()?;
        let is_own = directory == Path::new("/dev/fd")
            || Path::new("/proc/self").canonicalize().is_ok_and(|process| directory.starts_with(process));
        let is_descriptor = directory.ends_with("fd") && (is_own || directory.starts_with("/proc"));
        is_descriptor.then(|| Descriptor { path, own_number: is_own.then_some(number) })
    })
}

/// Returns true if `path` names this process's standard output, directly or through symbolic links.
pub fn is_standard_output(path: &Path) -> bool {
    find_descriptor(path).is_some_and(|descriptor| descriptor.own_number == Some(1))
}

/// Opens the descriptor that `path` names for writing. Returns `None` if it names none.
pub(crate) fn open_descriptor(path: &Path) -> io::Result<Option<File>> {
    let Some(Descriptor { path, own_number }) = find_descriptor(path) else { return Ok(None) };
    let file = match own_number {
        // A duplicate shares the file offset and the append flag with the caller.
        #[cfg(unix)]
        Some(1) => std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?.into(),
        #[cfg(unix)]
        Some(2) => std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned()?.into(),
        // The link's permissions are the descriptor's access mode, which opening the link does not check.
        _ if path.symlink_metadata()?.permissions().readonly() => {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file descriptor is read-only"));
        }
        _ => File::options().append(true).open(path)?,
    };
    Ok(Some(file))
}
