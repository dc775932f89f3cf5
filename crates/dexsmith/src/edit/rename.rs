//! Renames an app's classes and members, in its code and in the entries that refer to it.

use std::path::Path;

use dexsmith_apk::{CodeReference, ReferenceScope, Role};
use dexsmith_base::InFile;
use dexsmith_edit::ExternalClassNames;
use foldhash::{HashMap, HashSet};

use crate::check::enforce_findings;
use crate::{App, Direction, EditOptions, EditReport, RenameReport, Result, VerifyMode};

/// The class and member names of an R8 or ProGuard `mapping.txt`.
///
/// ```
/// let mapping = dexsmith::Mapping::parse("mapping.txt", b"com.example.Gate -> a:\n    boolean open -> b\n")?;
/// assert_eq!(mapping.class_count(), 1);
/// # Ok::<(), dexsmith::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Mapping(dexsmith_edit::Mapping);

impl Mapping {
    /// Reads the mapping file at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::parse(&path.as_ref().to_string_lossy(), &dexsmith_fs::read_file(&path)?)
    }

    /// Parses a mapping in UTF-8, or in the encoding of its byte order mark. Diagnostics use `name` as its file
    /// name.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        crate::app::check_is_mapping_text(bytes).in_file(name)?;
        dexsmith_edit::Mapping::parse(name, bytes).map(Self)
    }

    /// Returns the number of classes in the mapping.
    pub fn class_count(&self) -> usize {
        self.0.class_count()
    }
}

impl App {
    /// Renames classes and members, with every reference to them: in code, in the annotations, call sites and
    /// reflective string constants that name them, and in the manifest, XML resources and service files.
    ///
    /// A rename that would change the program's behavior is skipped, and listed in the report.
    pub fn rename(
        &mut self,
        mapping: &Mapping,
        direction: Direction,
        options: &EditOptions,
    ) -> Result<(EditReport, RenameReport)> {
        self.edit_all_variants(|variant| variant.rename_variant(mapping, direction, options))
    }

    fn rename_variant(
        &mut self,
        mapping: &Mapping,
        direction: Direction,
        options: &EditOptions,
    ) -> Result<(EditReport, RenameReport)> {
        let references = self.find_references(ReferenceScope::All)?;
        let external_names = self.collect_external_class_names(&references);
        let (mut rename_report, mut new_names) = (RenameReport::default(), HashMap::default());
        let mut output = self.prepare_edit(options, |transaction| {
            (rename_report, new_names) =
                dexsmith_edit::rename(transaction, &mapping.0, direction, &external_names)?;
            Ok(())
        })?;
        if options.verify != VerifyMode::Skip && rename_report.method_count > 0 {
            let findings = self.check_renamed_click_handlers(&references, &output)?;
            output.report.warnings.extend(enforce_findings(findings, options.verify)?);
        }
        let mut apk_changes = Vec::new();
        for (apk, references) in self.apks.iter().zip(&references) {
            let renamed = references.iter().filter(|reference| new_names.contains_key(&reference.name));
            let entry_names = Vec::from_iter(renamed.map(|reference| &*reference.entry));
            let (mut changes, scope) = (apk.changes.clone(), ReferenceScope::Entries(&entry_names));
            let counts = apk
                .archive
                .rename_classes(&mut changes, scope, |name| new_names.get(name).cloned())
                .in_file(&apk.path)?;
            rename_report.component_count += counts.manifest;
            rename_report.resource_name_count += counts.resources;
            apk_changes.push(changes);
        }
        self.apks.iter_mut().zip(apk_changes).for_each(|(apk, changes)| apk.changes = changes);
        self.apks.iter_mut().for_each(|apk| apk.refresh_manifest(dexsmith_apk::MANIFEST));
        Ok((self.commit_edit(output), rename_report))
    }

    /// Partitions `references`, which are indexed by APK, into the names that are rewritten and those that stay.
    fn collect_external_class_names(&self, references: &[Vec<CodeReference>]) -> ExternalClassNames {
        let (mut names, mut seen) = (ExternalClassNames::default(), HashSet::default());
        for (apk, references) in self.apks.iter().zip(references) {
            for CodeReference { name, role, entry, .. } in references {
                match role {
                    Role::ClickHandler => names.click_handlers.push(name.clone()),
                    _ if !seen.insert((name, *role == Role::Text)) => {}
                    Role::Text => {
                        names.resources.push((format!("{}{entry}", apk.name_prefix()), name.clone()))
                    }
                    _ => names.components.push(name.clone()),
                }
            }
        }
        names
    }
}
