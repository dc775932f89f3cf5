//! Writes the v4 signature of an APK, which is a second file beside it.

use std::io::Write;
use std::path::{Path, PathBuf};

use dexsmith_apk::Signing;
use dexsmith_base::{Diagnostic, DiagnosticCode};
use dexsmith_fs::StagedFile;

use super::destination::Destination;
use crate::{App, Error, Result};

impl App {
    /// Fails if `signing` has a v4 signature, and `output` has no file to put it beside. `None` is memory.
    pub(super) fn check_v4_destination(
        &self,
        signing: Signing<'_>,
        output: Option<(&Path, Destination)>,
    ) -> Result<()> {
        if !matches!(signing, Signing::Key(key) if key.scheme_options().v4 == Some(true))
            || !self.is_signable()
        {
            return Ok(());
        }
        let help = match output {
            Some((_, Destination::File)) | None if self.bundle.is_some() => {
                "write the bundle's APKs to a directory"
            }
            Some((path, destination))
                if destination != Destination::File || !dexsmith_fs::is_stream(path) =>
            {
                return Ok(());
            }
            _ => "write the APK to a regular file",
        };
        Err(Error::invalid_operation("a v4 signature is a separate file beside its APK").with_help(help))
    }

    /// Stages the `signatures` of the APKs that were written to `path`, in their order. If one has none, warns about
    /// an earlier signature file, which `adb install` would use.
    pub(super) fn stage_v4_files(
        &self,
        path: &Path,
        destination: Destination,
        signatures: Vec<Option<Vec<u8>>>,
    ) -> Result<Vec<StagedFile>> {
        let apk_paths = match destination {
            Destination::SplitDirectory => {
                self.list_split_paths().iter().map(|name| path.join(name)).collect()
            }
            _ => vec![PathBuf::from(path)],
        };
        let mut files = Vec::new();
        for (apk_path, signature) in apk_paths.iter().zip(signatures) {
            let path = apk_path.with_added_extension("idsig");
            match signature {
                Some(signature) => {
                    files.push(StagedFile::write(&path, |file| Ok(file.write_all(&signature)?))?.0)
                }
                None if path.exists() => self.warn(Diagnostic::warning(
                    DiagnosticCode::OutputAdjusted,
                    format_args!(
                        "{} is the v4 signature of an earlier output; delete it, or enable v4",
                        path.display()
                    ),
                )),
                None => {}
            }
        }
        Ok(files)
    }
}
