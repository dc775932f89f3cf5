//! Merges a set of split APKs into one APK.

use std::ffi::OsString;
use std::sync::Arc;

use bytes::Bytes;
use dexsmith_apk::{Archive, Signing, SplitApk, check_installation, merge_splits};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Rule, Severity};

use super::ApkFile;
use super::open::check_inflated_size;
use crate::check::enforce_findings;
use crate::limits::MAX_INFLATED_APKS_IN_MEMORY;
use crate::{App, EditOptions, InputFormat, Result, SaveReport};

impl App {
    /// Merges a set of splits into one APK, with all their code, resources, files and components. No resource ID
    /// changes. `inputs` is one bundle or directory, or the APKs themselves.
    ///
    /// It is an error if a required split is missing, unless `options` disables verification.
    pub fn merge_splits(inputs: &[&Self], options: &EditOptions) -> Result<Self> {
        let mut splits = Self { kind: InputFormat::SplitDirectory, ..Self::derive_from(inputs) };
        let mut apks = Vec::new();
        for input in inputs {
            apks.extend(input.list_edited_apks()?);
        }
        let size = apks.iter().map(|apk| apk.archive.bytes().len()).sum();
        splits.set_splits(apks, size)?;
        let mut merged = Self { kind: InputFormat::Archive, ..Self::derive_from(inputs) };
        let missing = check_installation(&splits.describe_apks()).into_iter();
        let missing = missing.filter(|finding| finding.rule() == Some(Rule::MissingSplit));
        let missing = missing.map(|finding| finding.with_severity(Severity::Error)).collect();
        enforce_findings(missing, options.verify)?.into_iter().for_each(|warning| merged.warn(warning));

        let (bytes, warnings) = splits.write_merged_apk(size)?;
        inputs.iter().try_for_each(|input| input.check_unchanged())?;
        let omissions = inputs.iter().copied().chain([&splits]).flat_map(Self::list_unmerged_parts);
        warnings.into_iter().chain(omissions).for_each(|warning| merged.warn(warning));
        merged.loader = splits.loader.clone();
        let archive = Archive::open(bytes).in_file(&merged.name)?;
        merged.set_apks(vec![merged.open_apk(OsString::new(), archive)], size)?;
        if splits.create_split_loaders().is_some() {
            // Isolated splits may define the same class. Loading the program warns about that.
            merged.load_program()?;
        }
        Ok(merged)
    }

    /// Returns the app's APKs, each with its edits written to its archive.
    fn list_edited_apks(&self) -> Result<Vec<ApkFile>> {
        self.get_base_apk()?;
        let is_edited = self.is_edited();
        if is_edited {
            self.verify_output()?;
        }
        let mut apks = self.apks.clone();
        for (apk_index, apk) in apks.iter_mut().enumerate() {
            if apk.name.is_empty() {
                apk.name.clone_from(&apk.path);
            }
            if is_edited {
                let mut bytes = Vec::new();
                self.write_apk(apk_index, Signing::Remove, &mut bytes, &mut SaveReport::default())?;
                apk.archive = Arc::new(Archive::open(Bytes::from(bytes))?);
                apk.changes = Default::default();
            }
        }
        Ok(apks)
    }

    /// Returns the merged APK and the warnings. `size` is the total size of the splits.
    fn write_merged_apk(&self, size: usize) -> Result<(Bytes, Vec<Diagnostic>)> {
        let entries = self.apks.iter().flat_map(|apk| apk.archive.entries());
        let is_inflated =
            |name: &str| name == dexsmith_resources::RESOURCES || name.starts_with("META-INF/services/");
        let sizes = entries.filter(|entry| is_inflated(entry.name())).map(|entry| entry.size());
        check_inflated_size("resource tables and service files", sizes, size).in_file(&self.name)?;
        let apks = Vec::from_iter(self.apks.iter().filter_map(|apk| {
            Some(SplitApk { path: &apk.path, archive: &apk.archive, manifest: apk.manifest.as_ref()? })
        }));
        let mut warnings = Vec::new();
        let bytes = if size as u64 <= MAX_INFLATED_APKS_IN_MEMORY {
            let mut bytes = Vec::with_capacity(size);
            warnings = merge_splits(&apks, &mut bytes)?;
            bytes.into()
        } else {
            self.loader.load_temporary(|file| merge_splits(&apks, file).map(|found| warnings = found))?
        };
        Ok((bytes, warnings))
    }

    /// Returns a warning for each on-demand asset pack and expansion file, which the app does not read from its APK.
    fn list_unmerged_parts(&self) -> Vec<Diagnostic> {
        let packs = self
            .on_demand_asset_packs
            .iter()
            .map(|apk| (apk.name.as_str(), "Google Play delivers this asset pack on demand"));
        let files = self.bundle.iter().flat_map(|bundle| bundle.entries()).map(|entry| entry.name());
        let expansion_files =
            files.filter(|name| dexsmith_fs::has_extension(std::path::Path::new(name), "obb"));
        let parts = packs.chain(
            expansion_files
                .map(|name| (name, "copy this expansion file to the device's Android/obb directory")),
        );
        let create_warning = |(name, reason)| {
            Diagnostic::warning(DiagnosticCode::OutputAdjusted, format!("omitted `{name}`: {reason}"))
                .in_file(&self.name)
        };
        parts.map(create_warning).collect()
    }
}
