//! Verifies an app with Android's rules.

use bytes::Bytes;
use dexsmith_analysis::{ClasspathEntry, Hierarchy};
use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, try_collect_ordered};
use dexsmith_dex::DexFile;
use dexsmith_verify::{DexVerifier, VerifyLevel, check_structure, recover_header};
use rayon::prelude::*;

use crate::app::DexEntry;
use crate::check::AppCode;
use crate::{App, Classpath, InputFormat, Result};

/// The options of [`App::verify`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// If true, only the file structure is checked, as Android does before it loads a file.
    pub structure_only: bool,
    /// Libraries to resolve references in, before [the app's](App::set_classpath). An unresolved class never causes an error.
    pub classpath: Classpath,
}

dexsmith_base::impl_setters!(VerifyOptions {
    with_structure_only => structure_only: bool,
    with_classpath => classpath: Classpath,
});

/// The findings of [`App::verify_with_report`], and the extent of its checks.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct VerifyReport {
    /// The findings in each DEX file, followed by those about the app as a whole.
    pub findings: Vec<Diagnostic>,
    /// The number of DEX files whose structure was checked.
    pub dex_count: usize,
    /// The number of class definitions that were linked and verified.
    pub class_count: usize,
    /// The number of APKs whose manifest and packaging were checked.
    pub apk_count: usize,
    /// The number of classes that the manifests and the XML resources name, and that were checked.
    pub referenced_class_count: usize,
}

impl App {
    /// Verifies the structure of each DEX, then every method against all the app's classes, and then what the package
    /// manager and the class loader require of an APK. Malformed content is reported as a finding; the call fails
    /// only if the input is unreadable or is not a DEX.
    pub fn verify(&self, options: &VerifyOptions) -> Result<Vec<Diagnostic>> {
        self.verify_with_report(options).map(|report| report.findings)
    }

    /// Like [`verify`](Self::verify), but also returns what was checked.
    pub fn verify_with_report(&self, options: &VerifyOptions) -> Result<VerifyReport> {
        let entries = self.dex_entries.par_iter().with_max_len(1);
        let (findings, app_report) = if options.structure_only {
            let check = |dex_entry| Ok(check_structure(&self.read_for_verification(dex_entry)?));
            (try_collect_ordered(entries.map(check))?, VerifyReport::default())
        } else {
            let contents =
                try_collect_ordered(entries.map(|dex_entry| self.read_for_verification(dex_entry)))?;
            let classpath = self.open_classpath_after(&options.classpath)?;
            let (mut findings, (code_findings, app_report)): (Vec<_>, _) = rayon::join(
                || contents.par_iter().map(|content| check_structure(content)).collect(),
                || self.check_code(&contents, &classpath),
            );
            findings.iter_mut().zip(code_findings).for_each(|(findings, more)| findings.extend(more));
            (findings, app_report)
        };
        if self.dex_entries.is_empty() {
            self.warn(
                Diagnostic::warning(DiagnosticCode::NoEffect, "there is no code to check")
                    .in_file(self.name()),
            );
        }
        let dex_findings = self.dex_entries.iter().zip(findings).flat_map(|(dex_entry, mut findings)| {
            if dex_entry.is_stored_as_compact() && dex_entry.slot.archive_index.is_some() {
                let message = "this is a compact DEX, which Android does not load from an archive";
                findings.insert(0, Diagnostic::error(dexsmith_base::Rule::Magic, message).at_offset(0));
            }
            findings.into_iter().map(|finding| finding.in_file(self.format_entry_path(dex_entry)))
        });
        let findings = dex_findings.chain(app_report.findings).collect();
        Ok(VerifyReport { findings, dex_count: self.dex_entries.len(), ..app_report })
    }

    /// Fails if the input is a single file that is not a DEX. [`open`](Self::open) defers this check to the
    /// first operation.
    pub fn check_format(&self) -> Result<()> {
        let mut entries =
            self.dex_entries.iter().filter(|_| self.kind() == InputFormat::Dex && self.binary_xml.is_none());
        entries.try_for_each(|dex_entry| self.read_for_verification(dex_entry).map(drop))
    }

    /// Returns the stored bytes of `dex_entry`. A single input file of another format is an error, not a
    /// finding.
    fn read_for_verification(&self, dex_entry: &DexEntry) -> Result<Bytes> {
        let content = self.read_raw_content(dex_entry)?;
        let is_dex =
            content.starts_with(b"dex\n") && dexsmith_dex::detect_unsupported_format(&content).is_none();
        if self.kind() == InputFormat::Dex && !is_dex {
            recover_header(&content).in_file(self.format_entry_path(dex_entry))?;
        }
        Ok(content)
    }

    /// Returns the findings in the methods of each file, and the report on the app as a whole. A file that can't be
    /// opened has no findings; the structure check reports it.
    fn check_code(
        &self,
        contents: &[Bytes],
        classpath: &[ClasspathEntry<'_>],
    ) -> (Vec<Vec<Diagnostic>>, VerifyReport) {
        let recovered: Vec<_> = contents
            .iter()
            .map(|content| {
                DexFile::parse_all(content).is_err().then(|| recover_header(content).ok()).flatten()
            })
            .collect();
        let readable = contents
            .iter()
            .zip(&recovered)
            .map(|(raw, recovered)| recovered.as_ref().map_or(&raw[..], |dex| &dex.bytes));
        let members: Vec<_> =
            readable.map(|content| DexFile::parse_all(content).unwrap_or_default()).collect();
        let hierarchy = Hierarchy::new(&members.concat(), classpath);
        let check = |dex: &DexFile<'_>| {
            DexVerifier::new(&hierarchy, *dex).allow_shadowed_errors().verify(VerifyLevel::Full)
        };
        let slots = self.dex_entries.iter().map(|dex_entry| &dex_entry.slot);
        rayon::join(
            || {
                members
                    .par_iter()
                    .with_max_len(1)
                    .map(|members| members.iter().flat_map(check).collect())
                    .collect()
            },
            || self.check_whole_app(&hierarchy, &AppCode::new(slots.zip(members.iter().cloned()))),
        )
    }
}
