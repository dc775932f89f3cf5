//! Builds an APK from a tree, or applies a tree to an app.

use std::path::{Path, PathBuf};

use dexsmith_apk::{Changes, Signing};
use dexsmith_base::InFile;
use dexsmith_resources::RESOURCES;

use super::changes::{EntryChanges, SourceTree};
use super::metadata::Metadata;
use super::{METADATA_PATH, ORIGINAL_APK_PATH, is_tree};
use crate::check::enforce_findings;
use crate::{App, Classpath, Diagnostic, EditOptions, EditReport, Result, VerifyMode, VerifyOptions};

/// The options of [`App::build`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BuildOptions {
    /// How the code is assembled and verified.
    pub edit: EditOptions,
    /// The libraries that the code may refer to.
    pub classpath: Classpath,
    /// The framework APKs whose resources the sources refer to, besides Android's public ones.
    pub frameworks: Vec<PathBuf>,
}

dexsmith_base::impl_setters!(BuildOptions {
    with_edit => edit: EditOptions,
    with_classpath => classpath: Classpath,
    with_frameworks => frameworks: Vec<PathBuf>,
});

/// What a tree changes in the APK that it is applied to. It is empty for a build of Apktool's tree, which has none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BuildReport {
    /// The changes to the code.
    pub edit_report: EditReport,
    /// A description of each change of a resource or a file.
    pub other_changes: Vec<String>,
}

impl App {
    /// Builds the tree in `directory`, which [`App::decode`] or Apktool 2 or 3 has written, and verifies the result.
    ///
    /// In a tree from `decode`, only the files that were edited are compiled. Every other entry keeps its bytes, and
    /// no resource ID changes.
    ///
    /// ```no_run
    /// dexsmith::App::open("app.apk")?.decode("tree", &Default::default())?;
    /// // Edit the files in `tree`.
    /// let (app, _report) = dexsmith::App::build("tree", &Default::default())?;
    /// app.save("new.apk")?;
    /// # Ok::<(), dexsmith::Error>(())
    /// ```
    pub fn build(directory: impl AsRef<Path>, options: &BuildOptions) -> Result<(Self, BuildReport)> {
        let tree = SourceTree::open(directory.as_ref())?;
        if tree.index.is_none() {
            return Self::build_from_sources(&tree, options).map(|app| (app, BuildReport::default()));
        }
        let mut app = Self::open(tree.root.join(ORIGINAL_APK_PATH))?.with_read_only_input();
        app.set_classpath(options.classpath.clone());
        app.set_output_verification(options.edit.verify);
        let other_changes = app.apply_tree_files(&tree, true, options)?;
        let edit_report = tree.assemble_edits(&mut app, &options.edit)?;
        Ok((app, BuildReport { edit_report, other_changes }))
    }

    /// Returns the path to which Apktool builds the tree in `directory` by default: `dist/`, and the original's name.
    pub fn find_default_build_path(directory: impl AsRef<Path>) -> Result<PathBuf> {
        let metadata = Metadata::read(&directory.as_ref().join(METADATA_PATH))?;
        let file_name = metadata.get_apk_file_name().and_then(|name| Path::new(name).file_name());
        Ok(directory.as_ref().join("dist").join(file_name.unwrap_or("out.apk".as_ref())))
    }

    /// Like [`assemble_into`](Self::assemble_into), but also reports the changes that decoded trees make to resources
    /// and files.
    pub fn assemble_trees_into(
        &mut self,
        paths: &[impl AsRef<Path>],
        prune: bool,
        options: &BuildOptions,
    ) -> Result<BuildReport> {
        let (mut trees, mut smali_paths) = (Vec::new(), Vec::new());
        for path in paths.iter().map(AsRef::as_ref) {
            if is_tree(path) {
                smali_paths.extend(trees.push_mut(SourceTree::open(path)?).list_app_directories());
            } else {
                smali_paths.push(path.to_owned());
            }
        }
        // DEX code has no other entries.
        trees.retain(|_| self.manifest().is_some());
        if trees.is_empty() {
            let edit_report = self.assemble_smali_into(&smali_paths, prune, &options.edit)?;
            return Ok(BuildReport { edit_report, other_changes: Vec::new() });
        }
        let mut edited = self.clone();
        let other_changes = edited.edit_all_variants(|variant| {
            let mut descriptions = Vec::new();
            for tree in &trees {
                let original = tree.index.as_ref().map(|_| tree.read_file(ORIGINAL_APK_PATH)).transpose()?;
                let is_original = !variant.is_edited()
                    && original.is_some_and(|bytes| bytes == variant.apks[0].archive.bytes());
                descriptions.extend(variant.apply_tree_files(tree, is_original, options)?);
            }
            Ok(descriptions)
        })?;
        let edit_report =
            (!smali_paths.is_empty()).then(|| edited.assemble_smali_into(&smali_paths, prune, &options.edit));
        let edit_report = edit_report.transpose()?.unwrap_or_default();
        *self = edited;
        Ok(BuildReport { edit_report, other_changes })
    }

    /// Applies everything in `tree` except the app's own smali, and returns a description of each change.
    fn apply_tree_files(
        &mut self,
        tree: &SourceTree,
        is_original: bool,
        options: &BuildOptions,
    ) -> Result<Vec<String>> {
        let base = self.get_base_apk()?;
        let EntryChanges { mut entries, mut descriptions } =
            tree.compute_changes(Some(base), is_original, &options.frameworks)?;
        entries.extend(
            tree.assemble_other_directories(Some(base), &options.edit)?
                .into_iter()
                .map(|(name, content)| (name, Some(content))),
        );
        for (name, content) in entries
            .iter()
            .filter(|(name, _)| *name != RESOURCES || descriptions.is_empty())
            .collect::<Vec<_>>()
        {
            let verb = if content.is_none() {
                "removed"
            } else if base.get_entry_size(name).is_some() {
                "replaced"
            } else {
                "added"
            };
            descriptions.push(format!("{verb} file {name}"));
        }
        let is_dex = |name: &String, _: &mut Option<Vec<u8>>| name.ends_with(".dex") && !name.contains('/');
        let dex_files = Vec::from_iter(entries.extract_if(.., is_dex));
        if !dex_files.is_empty() {
            self.replace_dex_files(dex_files, options)?;
        }
        for (name, content) in entries {
            match content {
                Some(content) => {
                    let is_new = !self.put_file(&name, content)?;
                    if is_new && tree.metadata.is_stored(&name) {
                        self.apks.iter_mut().for_each(|apk| apk.changes.store_uncompressed(&name));
                    }
                }
                None if self.has_file(&name) => self.remove_file(&name)?,
                None => {}
            }
        }
        Ok(descriptions)
    }

    /// Replaces, adds and removes whole DEX files. Fails if the app then has an error that it did not have.
    fn replace_dex_files(
        &mut self,
        dex_files: Vec<(String, Option<Vec<u8>>)>,
        options: &BuildOptions,
    ) -> Result<()> {
        if self.apks.len() > 1 || self.is_edited() {
            return Err(crate::Error::invalid_operation(
                "a tree with changed DEX files applies only to one unedited APK",
            )
            .in_file(self.name()));
        }
        let (mut changes, mut bytes) = (Changes::new(), Vec::new());
        for (name, content) in dex_files {
            match content {
                Some(content) => changes.put(&name, content),
                None => changes.remove(&name),
            };
        }
        self.apks[0].archive.write(&changes, Signing::Keep, &mut bytes).in_file(self.name())?;
        let app = self.reopen_from_bytes(bytes)?;
        if options.edit.verify != VerifyMode::Skip {
            let mut errors = app.list_errors()?;
            if !errors.is_empty() {
                let old_errors = self.list_errors()?;
                errors.retain(|error| !old_errors.contains(error));
            }
            enforce_findings(errors, options.edit.verify)?.into_iter().for_each(|warning| app.warn(warning));
        }
        *self = app;
        Ok(())
    }

    fn list_errors(&self) -> Result<Vec<Diagnostic>> {
        let mut findings =
            if self.dex_entries.is_empty() { Vec::new() } else { self.verify(&VerifyOptions::default())? };
        findings.retain(Diagnostic::is_error);
        Ok(findings)
    }

    /// Builds Apktool's tree, which has no original APK.
    fn build_from_sources(tree: &SourceTree, options: &BuildOptions) -> Result<Self> {
        let edit_options = options.edit.with_api(options.edit.api.or(tree.metadata.get_min_sdk()));
        let (files, code) = rayon::join(
            || tree.compute_changes(None, false, &options.frameworks),
            || {
                Ok::<_, crate::Error>((
                    tree.assemble_app_directories(&edit_options)?,
                    tree.assemble_other_directories(None, &edit_options)?,
                ))
            },
        );
        let (files, (app_code, other_code)) =
            (files?.entries.into_iter().filter_map(|(name, content)| Some((name, content?))), code?);
        let (mut changes, mut bytes) = (Changes::new(), Vec::new());
        for (name, content) in files.chain(app_code).chain(other_code) {
            changes.put(&name, content);
            if tree.metadata.is_stored(&name) {
                changes.store_uncompressed(&name);
            }
        }
        changes.write_zip(&mut bytes).in_file(tree.root.display())?;
        drop(changes);
        let mut app = Self::from_bytes(&tree.root.to_string_lossy(), bytes)?;
        app.set_classpath(options.classpath.clone());
        app.set_output_verification(options.edit.verify);
        let errors = if options.edit.verify == VerifyMode::Skip { Vec::new() } else { app.list_errors()? };
        if !errors.is_empty()
            && options.edit.verify == VerifyMode::Deny
            && !tree.list_app_directories().is_empty()
        {
            // Only the assembler can locate an error in its smali file.
            Self::assemble_with_classpath(
                &tree.list_app_directories(),
                options.classpath.clone(),
                &edit_options,
            )?;
        }
        enforce_findings(errors, options.edit.verify)?.into_iter().for_each(|warning| app.warn(warning));
        Ok(app)
    }
}
