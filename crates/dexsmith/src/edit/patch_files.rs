//! Finds the files of a patch.

use std::path::Path;
use std::sync::Arc;

use dexsmith_base::{Diagnostic, DiagnosticCode};
use dexsmith_fs::has_extension;

use super::overlay::Overlay;
use crate::assemble::list_files;
use crate::{Error, ErrorKind, Result};

/// The subdirectories of a patch directory that contain an app's data. A DEX or JAR in them is not its code.
pub(super) const DATA_DIRECTORIES: [&str; 3] = ["assets", "lib", "res"];

/// The inputs of a patch.
#[derive(Default)]
pub(super) struct PatchFiles {
    /// The files of code and of patch text. A directory's files are in natural order.
    pub code_paths: Vec<Arc<Path>>,
    pub overlays: Vec<Arc<Overlay>>,
    /// A warning for each DEX or JAR that is skipped.
    pub warnings: Vec<Diagnostic>,
}

/// Returns each file in `paths`, and the files below each directory except the `excluded` ones.
pub(super) fn find_patch_files(paths: &[impl AsRef<Path>], excluded: &[&Path]) -> Result<PatchFiles> {
    let mut files = PatchFiles::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            files.code_paths.push(path.into());
            continue;
        }
        let (first_index, overlay) = (files.code_paths.len(), Overlay::read(path, excluded)?);
        for file in list_files(path, &["smali", "dex", "jar"])? {
            if has_extension(&file, "smali") {
                files.code_paths.push(file);
            } else if is_excluded(&file, excluded) {
                let message = "not applied as a patch, because it is the input or the output";
                files
                    .warnings
                    .push(Diagnostic::warning(DiagnosticCode::IgnoredInput, message).in_file(file.display()));
            } else if !DATA_DIRECTORIES.iter().any(|name| file.starts_with(path.join(name))) {
                files.code_paths.push(file);
            }
        }
        if files.code_paths.len() == first_index && overlay.is_none() {
            let message = "the directory contains no .smali, .dex or .jar file to apply";
            return Err(Error::new(ErrorKind::NotFound, message)
                .in_file(path.display())
                .with_note("it has no AndroidManifest.xml, and no file in res/, assets/ or lib/, either"));
        }
        files.overlays.extend(overlay.map(Arc::new));
    }
    Ok(files)
}

/// Returns true if `file` is one of the `excluded` files.
pub(super) fn is_excluded(file: &Path, excluded: &[&Path]) -> bool {
    file.canonicalize()
        .is_ok_and(|file| excluded.iter().any(|path| path.canonicalize().is_ok_and(|path| path == file)))
}
