//! Registers temporary paths, so that an interrupted process can delete them.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static TEMP_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static COMMIT_LOCK: Mutex<()> = Mutex::new(());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Registers a temporary file or directory until it is dropped.
#[derive(Debug)]
pub(crate) struct TempPathGuard(PathBuf);

impl TempPathGuard {
    pub fn new(path: &Path) -> Self {
        lock(&TEMP_PATHS).push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for TempPathGuard {
    fn drop(&mut self) {
        lock(&TEMP_PATHS).retain(|path| *path != self.0);
    }
}

/// Calls `commit`, which renames output to its target. [`remove_temp_files`] waits until it returns.
pub fn with_commit_lock<T>(commit: impl FnOnce() -> T) -> T {
    let _commit_guard = lock(&COMMIT_LOCK);
    commit()
}

/// Deletes all uncommitted output, and then calls `exit`, which should terminate the process. Call it from an
/// ordinary thread, not from a signal handler.
pub fn remove_temp_files(exit: impl FnOnce()) {
    let (_commit_guard, paths) = (lock(&COMMIT_LOCK), lock(&TEMP_PATHS));
    for path in paths.iter().filter(|path| std::fs::remove_file(path).is_err()) {
        // Retry, because other threads may still be creating files in the directory.
        _ = (0..100).find(|_| std::fs::remove_dir_all(path).is_ok() || !path.exists());
    }
    exit();
}
