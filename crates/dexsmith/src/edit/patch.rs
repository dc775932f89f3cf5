//! Loads patches from files, and applies them to an app.

use std::path::Path;
use std::sync::Arc;

use dexsmith_base::{Diagnostic, DiagnosticCode, InFile};
use dexsmith_dex::{DexFile, detect_unsupported_format};
use dexsmith_edit::PatchPart;
use dexsmith_smali::{MAX_ERRORS, Source};
use rayon::prelude::*;

use super::overlay::Overlay;
use super::patch_files::{PatchFiles, find_patch_files};
use crate::assemble::read_source;
use crate::diff::{Diff, DiffOptions};
use crate::{App, EditOptions, EditReport, Error, ErrorKind, InputFormat, Result};

/// One or more parsed patches. A patch is independent of any app, so it can be applied to many.
#[derive(Debug, Clone, Default)]
pub struct Patch {
    parts: Vec<PatchPart>,
    overlays: Vec<Arc<Overlay>>,
    /// The key and the value of each resource to set.
    resource_values: Vec<(String, String)>,
    /// The warnings from loading, which each app that the patch is applied to receives.
    warnings: Vec<Diagnostic>,
}

/// Concatenates patches into one that applies them in order.
impl FromIterator<Self> for Patch {
    fn from_iter<I: IntoIterator<Item = Self>>(patches: I) -> Self {
        patches.into_iter().fold(Self::default(), |mut combined, patch| {
            combined.parts.extend(patch.parts);
            combined.overlays.extend(patch.overlays);
            combined.resource_values.extend(patch.resource_values);
            combined.warnings.extend(patch.warnings);
            combined
        })
    }
}

impl Patch {
    /// Parses the text of a patch. Diagnostics use `name` as its file name.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Self::from_source(Source::new(name, text))
    }

    /// Reads patches that apply in the order of `paths`. Each path is a text file, a DEX or JAR of compiled
    /// classes, or a directory of `.smali`, `.dex` and `.jar` files. A directory may also have `res/`,
    /// `AndroidManifest.xml`, `assets/` and `lib/`. The error contains the syntax errors of all files.
    pub fn load(paths: &[impl AsRef<Path>]) -> Result<Self> {
        Self::load_excluding(paths, &[])
    }

    /// Like [`load`](Self::load), but skips the `excluded` files where a directory contains them. Pass the input and
    /// the output of the edit, which are not patches.
    pub fn load_excluding(paths: &[impl AsRef<Path>], excluded: &[&Path]) -> Result<Self> {
        let PatchFiles { code_paths, overlays, warnings } = find_patch_files(paths, excluded)?;
        let load_file = |buffer: &mut Vec<u8>, path: &Arc<Path>| {
            Self::from_bytes(&path.to_string_lossy(), read_source(path, buffer)?)
        };
        let (mut patches, mut diagnostics) =
            (vec![Self { overlays, warnings, ..Self::default() }], Vec::new());
        for result in code_paths.par_iter().map_init(Vec::new, load_file).collect::<Vec<_>>() {
            match result {
                Ok(patch) => patches.push(patch),
                Err(error) if error.related().is_empty() => return Err(error),
                Err(error) => diagnostics.extend_from_slice(error.related()),
            }
        }
        diagnostics.truncate(MAX_ERRORS);
        if diagnostics.is_empty() { Ok(Self::from_iter(patches)) } else { Err(diagnostics.into()) }
    }

    /// Reads the content of a patch file: text, or compiled classes. Diagnostics use `name` as its file name.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        if !(bytes.starts_with(b"dex\n")
            || dexsmith_apk::is_zip(bytes)
            || detect_unsupported_format(bytes).is_some())
        {
            crate::app::check_is_source_text(bytes).in_file(name)?;
            return Self::from_source(Source::decode(name, bytes));
        }
        let compiled = App::from_bytes(name, bytes.to_vec())?;
        if compiled.dex_entries.is_empty() {
            let error = Error::new(ErrorKind::Input, "the archive contains no classes.dex").in_file(name);
            return Err(error.with_help("compile its classes with d8 first"));
        }
        // A later part replaces an earlier one's classes, so the definition that Android loads must come last.
        let parts = compiled.dex_entries.iter().rev().map(|entry| {
            let (path, content) = (compiled.format_entry_path(entry), compiled.read_content(entry)?);
            DexFile::parse_all(&content).in_file(&path)?;
            Ok(PatchPart::Dex(path, content))
        });
        Ok(Self {
            parts: parts.collect::<Result<_>>()?,
            warnings: compiled.take_warnings(),
            ..Self::default()
        })
    }

    fn from_source(source: Source<'_>) -> Result<Self> {
        let file = dexsmith_smali::patch::parse(&source).into_result()?;
        let warnings = Vec::from_iter((file.blocks.is_empty() && file.xml_blocks.is_empty()).then(|| {
            Diagnostic::warning(DiagnosticCode::NoEffect, "the patch is empty").in_file(source.name())
        }));
        Ok(Self {
            parts: vec![PatchPart::Text(source.into_owned().into(), file)],
            warnings,
            ..Self::default()
        })
    }

    /// Makes the patch also set resources, as [`App::set_resource`] does for each key and value. They override the
    /// values in the patch's `res/` directories.
    pub fn with_resource_values(mut self, values: impl IntoIterator<Item = (String, String)>) -> Self {
        self.resource_values.extend(values);
        self
    }

    fn has_code(&self) -> bool {
        self.parts.iter().any(|part| !matches!(part, PatchPart::Text(_, file) if file.blocks.is_empty()))
    }

    fn has_resource_edits(&self) -> bool {
        !self.overlays.is_empty()
            || !self.resource_values.is_empty()
            || self
                .parts
                .iter()
                .any(|part| matches!(part, PatchPart::Text(_, file) if !file.xml_blocks.is_empty()))
    }
}

impl App {
    /// Parses and applies the text of a patch. If a block fails, or the result has a new verifier error, the app
    /// is unchanged.
    pub fn patch(&mut self, text: &str) -> Result<EditReport> {
        self.apply(&Patch::parse("<patch>", text)?, &EditOptions::default())
    }

    /// Creates an app from the classes of `patch`. This assembles smali that is in memory.
    pub fn from_patch(patch: &Patch, options: &EditOptions) -> Result<(Self, EditReport)> {
        if patch.parts.is_empty() {
            return Err(Error::invalid_operation("there is nothing to assemble"));
        }
        let mut app = Self::empty("<smali>", InputFormat::Dex);
        app.apply(patch, options).map(|report| (app, report))
    }

    /// Like [`patch`](Self::patch), but takes a parsed patch and options.
    pub fn apply(&mut self, patch: &Patch, options: &EditOptions) -> Result<EditReport> {
        if patch.parts.is_empty() && !patch.has_resource_edits() {
            return Ok(EditReport::default());
        }
        patch.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        self.edit_all_variants(|variant| {
            if !patch.has_resource_edits() {
                return variant.apply_code(patch, options);
            }
            // The code may refer to new resources, and is checked against the new manifest.
            let mut edited = variant.clone();
            let other_changes = edited.apply_resource_edits(patch)?;
            let mut report =
                if patch.has_code() { edited.apply_code(patch, options)? } else { EditReport::default() };
            (*variant, report.other_changes) = (edited, other_changes);
            Ok(report)
        })
    }

    fn apply_code(&mut self, patch: &Patch, options: &EditOptions) -> Result<EditReport> {
        let parts = self.resolve_resource_references(&patch.parts)?;
        self.run_edit(options, |transaction| dexsmith_edit::apply_patch(transaction, &parts))
    }

    /// Applies all of `patch` but its code, and returns a description of each change.
    fn apply_resource_edits(&mut self, patch: &Patch) -> Result<Vec<String>> {
        let mut descriptions = Vec::new();
        for overlay in &patch.overlays {
            descriptions.extend(overlay.apply(self)?);
        }
        if !patch.resource_values.is_empty() {
            descriptions.extend(self.edit_tables(|_, editor| {
                patch.resource_values.iter().try_for_each(|(key, value)| editor.set_value(key, value))
            })?);
        }
        for part in &patch.parts {
            let PatchPart::Text(source, file) = part else { continue };
            for block in &file.xml_blocks {
                descriptions.extend(self.apply_xml_block(source, block)?);
            }
        }
        Ok(descriptions)
    }

    /// Like [`apply`](Self::apply), but also returns the change as a smali diff.
    pub fn apply_and_diff(&mut self, patch: &Patch, options: &EditOptions) -> Result<(EditReport, Diff)> {
        let old_program = self.program()?;
        let report = self.apply(patch, options)?;
        Ok((report, old_program.diff(&self.program()?, &DiffOptions::default())?))
    }
}
