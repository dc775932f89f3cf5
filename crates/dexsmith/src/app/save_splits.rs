//! Writes a set of split APKs, one APK at a time: as a bundle, or as the files of a directory.

use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use dexsmith_apk::{Archive, BundleWriter, Entry, Signing, TABLE_OF_CONTENTS};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, pluralize};
use dexsmith_fs::{StagedFile, has_extension};
use foldhash::{HashMap, HashSet};

use super::open::check_inflated_size;
use super::{ApkFile, SaveReport};
use crate::{App, ErrorKind, Result};

const WRITE_BUFFER_SIZE: usize = 256 << 10;
/// The subdirectory for a bundle's on-demand asset packs, which `adb install-multiple` must not receive.
const ASSET_PACK_DIRECTORY: &str = "asset-slices";

impl App {
    /// Yields the APKs of the app, and then its on-demand asset packs. [`write_apk`](Self::write_apk) takes an index
    /// in this sequence.
    pub(crate) fn iter_output_apks(&self) -> impl Iterator<Item = &ApkFile> {
        self.apks.iter().chain(&self.on_demand_asset_packs)
    }

    /// Writes `bundle` with each APK of each variant rewritten.
    pub(super) fn write_bundle(
        &self,
        bundle: &Archive<Bytes>,
        signing: Signing<'_>,
        out: impl Write + Seek + Send,
        report: &mut SaveReport,
    ) -> Result<()> {
        let variants = self.build_other_variants()?;
        let mut apks = HashMap::default();
        for variant in [self].into_iter().chain(&variants) {
            for (apk_index, apk) in variant.iter_output_apks().enumerate() {
                apks.entry(apk.name.as_str()).or_insert((variant, apk_index));
            }
        }
        let out = self.loader.release_pages_during(BufWriter::with_capacity(WRITE_BUFFER_SIZE, out));
        let mut writer = BundleWriter::new(bundle, out);
        for entry in bundle.entries() {
            let written = match (apks.get(entry.name()), bundle.find_data_range(entry)) {
                (Some(&(variant, apk_index)), _) => writer.replace_entry(entry, |out| {
                    let mut apk_report = SaveReport::default();
                    variant.write_apk(apk_index, signing, out, &mut apk_report)?;
                    report.has_install_warnings |= apk_report.has_install_warnings;
                    if std::ptr::eq(variant, self) {
                        report.removed_profiles.extend(apk_report.removed_profiles);
                        report.signature =
                            apk_report.signature.filter(|_| apk_index == 0).or(report.signature.take());
                    }
                    Ok(())
                }),
                (None, Ok(_)) => writer.copy_entry(entry),
                (None, Err(error)) => {
                    self.warn_about_output(format_args!("{}: omitted {error}", self.name));
                    Ok(())
                }
            };
            written.map_err(|error| match error.kind() {
                ErrorKind::Io(_) => error,
                _ => error.in_file(&self.name),
            })?;
        }
        variants.iter().flat_map(Self::take_warnings).for_each(|warning| self.warn(warning));
        writer.finish()
    }

    /// Stages a file in `directory` for each APK, and for each expansion file of a bundle. `write_apk` receives
    /// an index in [`iter_output_apks`](Self::iter_output_apks).
    pub(super) fn stage_splits(
        &self,
        directory: &Path,
        mut write_apk: impl FnMut(usize, &mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<Vec<StagedFile>> {
        let stage = |path: &Path, write: &mut dyn FnMut(&mut (dyn Write + Send)) -> Result<()>| {
            let path = directory.join(path);
            let bundle_paths =
                self.input_paths.iter().map(|input| input.path()).filter(|path| path.is_file());
            dexsmith_fs::check_output_is_not_input(&path, &Vec::from_iter(bundle_paths))?;
            let write = |file: &mut _| {
                let mut out =
                    self.loader.release_pages_during(BufWriter::with_capacity(WRITE_BUFFER_SIZE, file));
                write(&mut out).and_then(|()| Ok(out.flush()?))
            };
            StagedFile::write(&path, write).map(|(file, ())| file)
        };
        let (apk_paths, mut files) = (self.list_split_paths(), Vec::new());
        for (apk_index, path) in apk_paths.iter().enumerate() {
            files.push(stage(path, &mut |out| write_apk(apk_index, out))?);
        }
        if let Some(bundle) = &self.bundle {
            let (expansion_files, mut names) = (self.select_expansion_files(bundle)?, FileNames::default());
            for entry in expansion_files {
                files
                    .push(stage(&names.allocate(entry.name()), &mut |out| bundle.extract_entry(entry, out))?);
            }
        }
        self.warn_about_other_apks(directory, &apk_paths);
        Ok(files)
    }

    /// Returns the path of each output APK, relative to the output directory.
    pub(super) fn list_split_paths(&self) -> Vec<PathBuf> {
        let mut names = FileNames::default();
        let get_path = |(apk_index, apk): (usize, &ApkFile)| match self.bundle {
            None => PathBuf::from(&apk.file_name),
            Some(_) if apk_index < self.apks.len() => names.allocate(&apk.name),
            Some(_) => Path::new(ASSET_PACK_DIRECTORY).join(names.allocate(&apk.name)),
        };
        self.iter_output_apks().enumerate().map(get_path).collect()
    }

    /// Returns the OBB entries of `bundle`, and warns about everything else that a directory does not receive.
    /// Other files only describe the bundle, and their names could be those of the user's files.
    fn select_expansion_files<'b>(&self, bundle: &'b Archive<Bytes>) -> Result<Vec<&'b Entry>> {
        let apk_names = HashSet::from_iter(bundle.bundled_apks().into_iter().map(Entry::name));
        let is_other_file = |entry: &&Entry| {
            !apk_names.contains(entry.name())
                && !entry.name().ends_with('/')
                && entry.name() != TABLE_OF_CONTENTS
        };
        let other_files = bundle.entries().iter().filter(is_other_file);
        let (expansion_files, omitted): (Vec<_>, Vec<_>) =
            other_files.partition(|entry| has_extension(Path::new(entry.name()), "obb"));
        let sizes = expansion_files.iter().map(|entry| entry.size());
        check_inflated_size("OBB files", sizes, bundle.bytes().len()).in_file(&self.name)?;
        if let [first, others @ ..] = &omitted[..] {
            let suffix =
                if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.warn_about_output(format_args!(
                "omitted `{}`{suffix}: a directory receives only the bundle's APK and OBB files",
                first.name()
            ));
        }
        if let count @ 1.. = self.count_other_variants() {
            self.warn_about_output(format_args!(
                "omitted {} for other devices: a directory receives only the variant with `{}`",
                pluralize(count, "variant", "variants"),
                self.apks[0].name
            ));
        }
        Ok(expansion_files)
    }

    /// Adds a warning if `directory` contains APKs besides `output_paths`, which `adb install-multiple *.apk` would
    /// install too.
    fn warn_about_other_apks(&self, directory: &Path, output_paths: &[PathBuf]) {
        let output_paths = HashSet::from_iter(output_paths.iter().map(|path| directory.join(path)));
        let files = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        if let Some(other) =
            files.filter(|file| has_extension(file, "apk") && !output_paths.contains(file)).min()
        {
            self.warn_about_output(format_args!(
                "{} is not part of this output, and was not signed with it",
                other.display()
            ));
        }
    }

    fn warn_about_output(&self, message: std::fmt::Arguments<'_>) {
        self.warn(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message));
    }
}

/// Allocates file names that are distinct even if case is ignored.
#[derive(Default)]
struct FileNames {
    /// The number of requests for each name, in lower case.
    request_counts: HashMap<String, usize>,
}

impl FileNames {
    /// Returns a file name for the untrusted `entry_name`, which has an extension: its last component, without
    /// the characters that have a meaning in a path or a glob.
    fn allocate(&mut self, entry_name: &str) -> PathBuf {
        let file_name = entry_name.rsplit('/').next().unwrap_or_default();
        let is_safe = |index, c: char| c.is_ascii_alphanumeric() || (index > 0 && "._-+ ()".contains(c));
        let name = String::from_iter(
            file_name.char_indices().map(|(index, c)| if is_safe(index, c) { c } else { '_' }),
        );
        let count = self.request_counts.entry(name.to_ascii_lowercase()).or_default();
        *count += 1;
        match name.rsplit_once('.').filter(|_| *count > 1) {
            // No sanitized name contains `@`.
            Some((stem, extension)) => format!("{stem}@{count}.{extension}").into(),
            None => name.into(),
        }
    }
}
