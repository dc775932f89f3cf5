//! Compares an app's code before and after an edit, from the view of its manifest, resources and class loaders.

use dexsmith_analysis::{Hierarchy, Program};
use dexsmith_apk::{CodeReference, MANIFEST, ReferenceScope};
use dexsmith_base::{Diagnostic, DiagnosticCode, Mutf8, Severity};
use dexsmith_dex::DexFile;
use dexsmith_edit::{ChangeKind, EditOutput, OutputFile};
use foldhash::HashSet;

use super::AppCode;
use super::click_handlers::{find_lost_handlers, has_click_handlers};
use super::instantiation::ClassChecker;
use crate::{App, EditReport, ItemRef, Result};

impl App {
    /// Returns the findings that `output` has and `program`, the app's current code, does not. XML is read only if
    /// `may_break_reflection` is true.
    pub(crate) fn check_code_edit(
        &self,
        program: &Program<'_>,
        output: &EditOutput,
        may_break_reflection: bool,
    ) -> Result<Vec<Diagnostic>> {
        let loaders = self.create_split_loaders().filter(|_| !output.report.changes.is_empty());
        if !may_break_reflection && loaders.is_none() {
            return Ok(Vec::new());
        }
        let _span = tracing::debug_span!("check_code_edit").entered();
        let versions = self.open_versions(program, output)?;
        let isolations =
            loaders.map(|loaders| versions.each_ref().map(|code| code.index_classes(loaders.clone())));
        let mut findings = Vec::new();
        if let Some([old, new]) = &isolations {
            let preexisting = HashSet::from_iter(
                old.find_invisible_references().into_iter().map(|old| (old.apk_index, old.class)),
            );
            let invisible = new
                .find_invisible_references()
                .into_iter()
                .filter(|new| !preexisting.contains(&(new.apk_index, new.class)));
            findings.extend(invisible.map(|reference| reference.to_finding(self, Severity::Error)));
        }
        let references =
            if may_break_reflection { self.find_references(ReferenceScope::All)? } else { Vec::new() };
        if references.iter().all(Vec::is_empty) {
            return Ok(findings);
        }
        let hierarchies = build_hierarchies(&versions, program);
        let [old, new] = [0, 1].map(|index| {
            ClassChecker::new(self, &hierarchies[index], isolations.as_ref().map(|pair| &pair[index]))
        });
        findings.extend(new.compare_with_input(&old, &references));
        if has_click_handlers(&references) {
            let output = &hierarchies[1];
            let is_kept = |class: Mutf8<'_>| {
                output.find_class(class).and_then(|class| output.location(class)).is_some()
            };
            findings.extend(find_lost_handlers(self, &references, hierarchies.each_ref(), is_kept));
        }
        Ok(findings)
    }

    /// Returns an error for each click handler of `references` that the rename with this `output` renames.
    pub(crate) fn check_renamed_click_handlers(
        &self,
        references: &[Vec<CodeReference>],
        output: &EditOutput,
    ) -> Result<Vec<Diagnostic>> {
        if !has_click_handlers(references) {
            return Ok(Vec::new());
        }
        let program = self.load_program()?;
        let hierarchies = build_hierarchies(&self.open_versions(&program, output)?, &program);
        let findings = find_lost_handlers(self, references, hierarchies.each_ref(), |_| true).into_iter();
        Ok(findings.map(|finding| finding.with_help("remove the method from the mapping")).collect())
    }

    /// Opens the code before and after the edit of `program` that produced `output`.
    fn open_versions<'a>(&self, program: &Program<'a>, output: &'a EditOutput) -> Result<[AppCode<'a>; 2]> {
        let mut input_files = Vec::from_iter(self.dex_entries.iter().map(|entry| (&entry.slot, Vec::new())));
        program.dexes().iter().for_each(|dex| input_files[dex.file_index].1.push(dex.file));
        let output_files = output.files.iter().map(|file| match file {
            OutputFile::Unchanged(index) => Ok(input_files[*index].clone()),
            OutputFile::Linked(file) => Ok((&file.slot, DexFile::parse_all(&file.bytes)?)),
        });
        let output_files = output_files.collect::<Result<Vec<_>>>()?;
        Ok([input_files, output_files].map(AppCode::new))
    }

    /// Sets `android:hasCode` if it is false and the edit with this `report` adds a class. Android would otherwise give
    /// the app an empty class loader.
    pub(crate) fn update_has_code(&mut self, report: &EditReport) {
        let is_disabled =
            self.manifest().is_some_and(|manifest| !manifest.has_code && manifest.split.is_none());
        let adds_class = || {
            report.changes.iter().any(|change| {
                change.action == ChangeKind::Added && matches!(change.target, ItemRef::Class(_))
            })
        };
        if !is_disabled || !adds_class() {
            return;
        }
        let base = &mut self.apks[0];
        let warning = match base.archive.enable_code(&mut base.changes) {
            Ok(()) => Diagnostic::warning(
                DiagnosticCode::OutputAdjusted,
                "set android:hasCode to true, so that Android loads the new classes",
            ),
            Err(error) => error.into_warning(),
        };
        base.refresh_manifest(MANIFEST);
        self.warn(warning.in_file(&self.apks[0].path));
    }
}

/// Builds a hierarchy for each version of the code, with the classpath of `program`.
fn build_hierarchies<'a>([old, new]: &[AppCode<'a>; 2], program: &Program<'a>) -> [Hierarchy<'a>; 2] {
    let build = |code: &AppCode<'a>| Hierarchy::new(&code.list_files(), program.classpath());
    rayon::join(|| build(old), || build(new)).into()
}
