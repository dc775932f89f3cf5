//! An app: its DEX files, and the archives that contain them.

mod apk_file;
mod compact;
mod destination;
mod dex_entry;
mod duplicates;
mod formats;
mod merge_splits;
mod open;
mod package_name;
mod program;
mod save;
mod save_splits;
mod splits;
mod stream;
mod v4_files;
mod variants;

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use dexsmith_apk::{Archive, Manifest};
use dexsmith_base::Diagnostic;

pub(crate) use apk_file::ApkFile;
pub(crate) use dex_entry::DexEntry;
pub(crate) use duplicates::LoadedClasses;
pub(crate) use formats::{check_is_mapping_text, check_is_source_text};
pub(crate) use open::check_inflated_size;
pub use save::{SaveReport, Signature};
pub(crate) use stream::{ContentCache, run_pipeline};

use crate::{Classpath, Result};
use dexsmith_fs::Loader;

/// A DEX file, an APK, JAR or ZIP, or a set of split APKs. All its DEX files form one program.
///
/// Edits are atomic, and are applied in memory. A clone shares the input bytes and the warning queue, and is
/// edited independently.
#[derive(Debug, Clone)]
pub struct App {
    name: String,
    /// The input files. Empty for an app that was created in memory.
    input_paths: Vec<destination::InputPath>,
    kind: InputFormat,
    /// The archive that contains a set of splits.
    pub(crate) bundle: Option<Arc<Archive<Bytes>>>,
    /// The bundle's variants for other devices, which receive the same edits.
    other_variants: Option<Arc<variants::OtherVariants>>,
    /// The lowest minSdk of `other_variants`.
    variant_min_sdk: Option<u32>,
    /// The asset slices that the app downloads after installation. They are only signed.
    on_demand_asset_packs: Vec<ApkFile>,
    /// The content of the input, if it is one binary XML file. Reading it as code is an error.
    pub(crate) binary_xml: Option<Bytes>,
    /// The archives, base APK first.
    pub(crate) apks: Vec<ApkFile>,
    /// The DEX files in load order.
    pub(crate) dex_entries: Vec<DexEntry>,
    /// The minSdk of the enclosing APK, if the input is one entry of an APK.
    enclosing_min_sdk: Option<u32>,
    /// The pool overflow that made the code spill into several DEX files.
    pub(crate) overflow_description: Option<String>,
    /// True if the input is one DEX file. It is then saved as one file, even to a path without an extension.
    is_single_file: bool,
    /// True if `dex_entries` omits the app's first DEX files, so that the loaded definition of a class is
    /// unknown.
    pub(crate) is_partial: bool,
    pub(crate) classpath: Classpath,
    /// The checks that run when the app is saved.
    pub(crate) output_checks: crate::check::OutputChecks,
    loader: Arc<Loader>,
    warnings: Arc<Mutex<Vec<Diagnostic>>>,
}

/// The format of an [`App`]'s input, which is also its default output format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum InputFormat {
    /// DEX code without an archive: one file, one entry of an archive, or newly assembled code.
    Dex,
    /// A directory of `classesN.dex` files.
    #[serde(rename = "dex-folder")]
    DexDirectory,
    /// An APK, JAR or ZIP.
    Archive,
    /// Split APKs in an `.apks`, `.xapk` or `.apkm`.
    Bundle,
    /// Split APKs in a directory.
    #[serde(rename = "split-folder")]
    SplitDirectory,
    /// An Android App Bundle (`.aab`). It is read-only.
    AppBundle,
}

impl App {
    pub(crate) fn empty(name: &str, kind: InputFormat) -> Self {
        Self {
            name: name.to_owned(),
            input_paths: Vec::new(),
            kind,
            bundle: None,
            other_variants: None,
            variant_min_sdk: None,
            on_demand_asset_packs: Vec::new(),
            binary_xml: None,
            apks: Vec::new(),
            dex_entries: Vec::new(),
            enclosing_min_sdk: None,
            overflow_description: None,
            is_single_file: false,
            is_partial: false,
            classpath: Classpath::default(),
            output_checks: Default::default(),
            loader: Loader::new(u64::MAX).into(),
            warnings: Arc::default(),
        }
    }

    /// Creates an app without code. Saving it is checked against overwriting the files of `inputs`.
    pub(crate) fn derive_from(inputs: &[&Self]) -> Self {
        let input_paths = inputs.iter().flat_map(|input| input.input_paths.clone()).collect();
        let classpath = inputs.first().map(|first| first.classpath.clone()).unwrap_or_default();
        Self {
            input_paths,
            classpath,
            ..Self::empty(inputs.first().map_or("", |first| first.name()), InputFormat::Dex)
        }
    }

    /// Records that the app has only some classes of its inputs, so that saving it must not replace them.
    pub(crate) fn mark_as_extracted(&mut self) {
        self.input_paths.iter_mut().for_each(|input| input.has_omitted_classes = true);
    }

    /// Makes it an error to save the app over its input.
    pub(crate) fn with_read_only_input(mut self) -> Self {
        self.input_paths.iter_mut().for_each(|input| input.is_read_only = true);
        self
    }

    /// Opens `bytes`, which is a new version of this app's input, with the same settings and warning queue.
    pub(crate) fn reopen_from_bytes(&self, bytes: Vec<u8>) -> Result<Self> {
        let Self { input_paths, classpath, output_checks, warnings, .. } = self.clone();
        Ok(Self { input_paths, classpath, output_checks, warnings, ..Self::from_bytes(&self.name, bytes)? })
    }

    /// Returns true if an edit has changed the code or another entry.
    pub(crate) fn is_edited(&self) -> bool {
        let stored_dex_count: usize =
            self.apks.iter().map(|apk| apk.archive.dex_entries().loaded.len()).sum();
        self.apks.iter().any(|apk| !apk.changes.is_empty())
            || self.dex_entries.iter().any(|entry| entry.is_changed)
            || self.dex_entries.len() < stored_dex_count
    }

    pub(crate) fn min_sdk(&self) -> Option<u32> {
        let min_sdk = self.manifest().map(|manifest| manifest.min_sdk).or(self.enclosing_min_sdk);
        min_sdk.into_iter().chain(self.variant_min_sdk).min()
    }

    /// Returns the path or the name that the app was opened with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the input format.
    pub fn kind(&self) -> InputFormat {
        self.kind
    }

    /// Returns the parsed manifest of the base APK, if there is one.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.apks.first()?.manifest.as_ref()
    }

    /// Returns the name of each DEX file in load order, such as `classes2.dex` or `split.apk/classes.dex`.
    pub fn dex_names(&self) -> impl ExactSizeIterator<Item = String> {
        self.dex_entries.iter().map(|dex_entry| self.format_entry_name(dex_entry))
    }

    /// Removes and returns the pending warnings, such as a malformed header or a duplicate class definition.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.iter().rev().take(64).any(|recent| *recent == warning) {
            warnings.push(warning);
        }
    }

    /// Fails if another process has modified a memory-mapped input since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        self.loader.check_unchanged()
    }
}
