//! Writes an app in the format of its input.

use std::io::{Cursor, Write};
use std::path::Path;

use dexsmith_apk::{Changes, Manifest, Signing, dex_name};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile};
use serde::Serialize;

use super::destination::Destination;
use crate::{App, Error, ErrorKind, Result};
use dexsmith_fs::{StagedFile, with_commit_lock};

/// The side effects of [`App::save`].
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
#[serde(rename = "Saved")]
pub struct SaveReport {
    /// The output's signature, if it was signed.
    pub signature: Option<Signature>,
    /// The baseline profiles that were omitted, because the code that they describe has changed.
    pub removed_profiles: Vec<String>,
    /// True if one of the app's [warnings](App::take_warnings) says why a plain install of the output may fail.
    #[serde(skip)]
    pub has_install_warnings: bool,
    /// The v4 signature of each APK that was written, until it is staged.
    #[serde(skip)]
    v4_signatures: Vec<Option<Vec<u8>>>,
}

/// The signature of a saved app.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Signature {
    /// The schemes of the base APK, such as `v2`.
    pub schemes: Vec<String>,
    /// A description of the key's origin.
    pub key: String,
    /// The certificate's SHA-256 digest, in hexadecimal.
    pub sha256: String,
    /// True if the input has the same package and a different signer, so that a device rejects the output as an update to it.
    pub signer_changed: bool,
}

impl App {
    /// Returns true if the output can be signed, which requires an archive with a manifest.
    pub fn is_signable(&self) -> bool {
        self.apks.iter().any(|apk| apk.archive.is_apk_after(&apk.changes))
    }

    /// Writes the app atomically. An APK is aligned, and signed with the user's debug key.
    ///
    /// The output has the input's format. For DEX input without an archive, `path` decides instead: a `.jar`,
    /// a `.zip` or a directory receives as many `classesN.dex` as the code needs, and any other path is one
    /// DEX file. If the input is a bundle and `path` is a directory, that receives the APKs for one device.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<SaveReport> {
        self.with_default_key(|signing| self.save_with(path.as_ref(), signing))
    }

    /// Returns the bytes that [`save`](Self::save) would write to one file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.with_default_key(|signing| self.to_bytes_with(signing))
    }

    fn with_default_key<T>(&self, run: impl FnOnce(Signing<'_>) -> Result<T>) -> Result<T> {
        #[cfg(feature = "signing")]
        if self.is_signable() {
            return run(Signing::Key(&dexsmith_apk::SigningKey::load_user_debug_key()?));
        }
        run(Signing::Remove)
    }

    /// Like [`to_bytes`](Self::to_bytes), but `signing` selects how signatures are handled.
    pub fn to_bytes_with(&self, signing: Signing<'_>) -> Result<Vec<u8>> {
        self.check_editable()?;
        self.check_v4_destination(signing, None)?;
        self.check_output(signing)?;
        let (mut bytes, report) = (Vec::new(), &mut SaveReport::default());
        match &self.bundle {
            Some(bundle) => self.write_bundle(bundle, signing, Cursor::new(&mut bytes), report),
            None => self.write_single_file(signing, &mut bytes, report),
        }?;
        self.check_unchanged().map(|()| bytes)
    }

    /// Like [`save`](Self::save), but `signing` selects how signatures are handled.
    pub fn save_with(&self, path: impl AsRef<Path>, signing: Signing<'_>) -> Result<SaveReport> {
        let (path, mut report) = (path.as_ref(), SaveReport::default());
        let destination = self.select_destination(path)?;
        #[cfg(feature = "signing")]
        if let Signing::Key(key) = signing
            && let Some(file) = key.origin().user_file()
        {
            dexsmith_fs::check_output_is_not_input(path, &[file])?;
        }
        self.check_v4_destination(signing, Some((path, destination)))?;
        report.has_install_warnings = self.check_output(signing)?;
        let mut files = match destination {
            Destination::File if let Some(bundle) = &self.bundle => {
                vec![StagedFile::write_seekable(path, |file| {
                    self.write_bundle(bundle, signing, file, &mut report)
                })?]
            }
            Destination::File => {
                vec![StagedFile::write(path, |file| self.write_single_file(signing, file, &mut report))?.0]
            }
            Destination::DexZip => vec![StagedFile::write(path, |file| self.write_dex_zip(file))?.0],
            Destination::DexDirectory => self.stage_dex_directory(path)?,
            Destination::SplitDirectory => self
                .stage_splits(path, |apk_index, out| self.write_apk(apk_index, signing, out, &mut report))?,
        };
        files.extend(self.stage_v4_files(path, destination, std::mem::take(&mut report.v4_signatures))?);
        self.check_unchanged()?;
        with_commit_lock(|| files.into_iter().try_for_each(StagedFile::commit))?;
        if destination == Destination::DexDirectory {
            self.rename_stale_dex_files(path)?;
        }
        Ok(report)
    }

    /// Writes the input archives byte for byte, without any edit, so that their signatures stay valid.
    pub fn save_original(&self, path: impl AsRef<Path>) -> Result<()> {
        let (path, destination) = (path.as_ref(), self.select_destination(path.as_ref())?);
        let archives = Vec::from_iter(self.iter_output_apks().map(|apk| &apk.archive));
        let files = match self.bundle.as_ref().or(archives.first().copied()) {
            None => {
                return Err(Error::invalid_operation("the input contains only DEX code, and has no archive"));
            }
            Some(archive) if destination == Destination::File => {
                vec![StagedFile::write(path, |file| Ok(file.write_all(archive.bytes())?))?.0]
            }
            Some(_) => {
                self.stage_splits(path, |apk_index, out| Ok(out.write_all(archives[apk_index].bytes())?))?
            }
        };
        self.check_unchanged()?;
        with_commit_lock(|| files.into_iter().try_for_each(StagedFile::commit))
    }

    /// Renames the DEX files that an earlier, longer output left in `directory`, because Android would load
    /// them too. They are not deleted, since they may be the user's only copy.
    fn rename_stale_dex_files(&self, directory: &Path) -> Result<()> {
        for stale in (self.dex_entries.len()..)
            .map(|index| directory.join(dex_name(index)))
            .take_while(|path| path.is_file())
        {
            let mut names = (1..).map(|copy| stale.with_extension(format!("dex.old{copy}")));
            let backup = names.find(|name| !name.exists()).unwrap_or_default();
            std::fs::rename(&stale, &backup).in_file(stale.display())?;
            self.warn(Diagnostic::warning(
                DiagnosticCode::OutputAdjusted,
                format_args!(
                    "{} is not part of this output, so it was renamed to {}",
                    stale.display(),
                    backup.display()
                ),
            ));
        }
        Ok(())
    }

    fn write_single_file(
        &self,
        signing: Signing<'_>,
        mut out: impl Write + Send,
        report: &mut SaveReport,
    ) -> Result<()> {
        match (&self.apks[..], &self.dex_entries[..]) {
            ([_], _) => self.write_apk(0, signing, out, report),
            ([], [entry]) => Ok(out.write_all(&self.read_raw_content(entry)?)?),
            ([], entries) => {
                let reason = self
                    .overflow_description
                    .clone()
                    .unwrap_or_else(|| format!("it is in {} DEX files", entries.len()));
                let error = Error::invalid_operation(format_args!("the code does not fit one DEX: {reason}"));
                Err(error
                    .with_help("write to a .jar, a .zip or a directory, which can contain several DEX files"))
            }
            _ => Err(Error::invalid_operation("a directory of split APKs can only be saved to a directory")),
        }
    }

    fn write_dex_zip(&self, out: impl Write + Send) -> Result<()> {
        let contents = self
            .dex_entries
            .iter()
            .map(|dex_entry| self.read_raw_content(dex_entry))
            .collect::<Result<Vec<_>>>()?;
        let mut entries = Changes::new();
        contents
            .iter()
            .enumerate()
            .for_each(|(index, content)| _ = entries.put(&dex_name(index), &content[..]));
        entries.write_zip(out)
    }

    fn stage_dex_directory(&self, directory: &Path) -> Result<Vec<StagedFile>> {
        let stage = |(index, dex_entry)| {
            let content = self.read_raw_content(dex_entry)?;
            Ok(StagedFile::write(&directory.join(dex_name(index)), |file| Ok(file.write_all(&content)?))?.0)
        };
        self.dex_entries.iter().enumerate().map(stage).collect()
    }

    pub(super) fn write_apk(
        &self,
        apk_index: usize,
        signing: Signing<'_>,
        out: impl Write + Send,
        report: &mut SaveReport,
    ) -> Result<()> {
        let apk = self
            .apks
            .get(apk_index)
            .unwrap_or_else(|| &self.on_demand_asset_packs[apk_index - self.apks.len()]);
        let changed = self
            .dex_entries
            .iter()
            .filter(|dex_entry| dex_entry.is_changed && dex_entry.slot.archive_index == Some(apk_index));
        let code = changed
            .map(|dex_entry| Ok((&dex_entry.slot.entry_name, self.read_raw_content(dex_entry)?)))
            .collect::<Result<Vec<_>>>()?;
        let mut changes = apk.changes.to_borrowed();
        code.iter().for_each(|(name, content)| _ = changes.put(name, &content[..]));
        let manifest = apk
            .manifest
            .clone()
            .map(|manifest| self.manifest().into_iter().fold(manifest, Manifest::inherit_from));
        let written =
            apk.archive.write_with_manifest(manifest, &changes, signing, out).map_err(|error| match error
                .kind()
            {
                ErrorKind::Io(_) => error,
                _ => error.in_file(&apk.path),
            })?;
        report.has_install_warnings |= written.warnings.iter().any(|warning| warning.rule().is_some());
        report.v4_signatures.push(written.v4_signature);
        written.warnings.into_iter().for_each(|warning| self.warn(warning.in_file(&apk.path)));
        report.removed_profiles.extend(written.stale_profiles);
        #[cfg(feature = "signing")]
        if let (Signing::Key(key), None, false) = (signing, &report.signature, written.schemes.is_empty()) {
            let signers = apk.archive.read_signers().unwrap_or_default();
            report.signature = Some(Signature {
                schemes: written.schemes.iter().map(ToString::to_string).collect(),
                key: key.origin().to_string(),
                sha256: key.certificate().sha256(),
                signer_changed: signers.iter().any(|signer| signer.certificate != *key.certificate())
                    && !apk.has_new_package(),
            });
        }
        Ok(())
    }
}
