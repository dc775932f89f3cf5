//! Paths: the checkout, the binary under test and temporary directories.

use std::path::{Path, PathBuf, absolute};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

/// Resolves `relative` against the root of the checkout.
pub fn resolve_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(relative)
}

/// Resolves `relative` against Cargo's target directory.
pub fn resolve_target_path(relative: &str) -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| resolve_path("target"), PathBuf::from).join(relative)
}

/// Returns the binary in `DEXSMITH`, or else builds the release binary.
pub fn locate_dexsmith() -> Result<PathBuf> {
    if let Some(binary) = env::var_os("DEXSMITH") {
        return fs::canonicalize(&binary)
            .with_context(|| format!("cannot resolve DEXSMITH={}", binary.display()));
    }
    build_release(&resolve_path("crates/cli"), &resolve_target_path(""))?;
    Ok(absolute(resolve_target_path("release/dexsmith"))?)
}

/// Builds the package in the directory `package`, and shows Cargo's progress.
pub fn build_release(package: &Path, target: &Path) -> Result<()> {
    let mut build =
        command!(env!("CARGO"), "build", "--release", "--locked", "--target-dir", absolute(target)?);
    ensure!(build.current_dir(package).status()?.success(), "cannot build {}", package.display());
    Ok(())
}

/// Creates a temporary directory on the RAM disk.
pub fn create_temp_dir() -> Result<TempDir> {
    TempDir::with_prefix_in("xtask-", "/dev/shm").context("xtask needs Linux's RAM disk, /dev/shm")
}

/// Returns the files at or under `path`, sorted by name.
pub fn list_files(path: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .filter(|entry| !entry.file_type().is_dir())
        .map(|entry| entry.into_path())
        .collect())
}

/// Writes a file and returns its path.
pub fn write_file(directory: &Path, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
    let path = directory.join(name);
    fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
