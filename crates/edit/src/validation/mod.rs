//! Verifies the output of a transaction, and reports the findings that its input did not have.

mod abstract_methods;
mod baseline;
mod impact;
mod references;
mod shadowing;
mod subject;

use std::sync::OnceLock;

use dexsmith_analysis::{ClassDefLocation, Hierarchy};
use dexsmith_base::{
    Diagnostic, DiagnosticCode, Error, ErrorKind, InFile, ItemRef, Result, Rule, Severity, pluralize,
};
use dexsmith_dex::{DexFile, adler32};
use dexsmith_verify::{DexVerifier, VerifyLevel, check_structure, check_structure_without_checksums};
use foldhash::HashSet;
use rayon::prelude::*;

use self::baseline::{Baseline, Origin};
pub use self::references::list_required_externs;
use self::references::{ReferenceChecker, is_link_failure};
use self::subject::{TracedFinding, trace_findings};
use crate::limits::MAX_DIAGNOSTICS;
use crate::{EditOptions, EditReport, EntryId, OutputFile, Placement, Transaction, VerifyMode};

/// Verifies `files`, the linked output of `transaction`. Fails if there are new errors and `options` deny them.
/// Otherwise adds the warnings to `report`, and returns the number of warnings that exceed its limit.
pub(crate) fn validate(
    transaction: &Transaction<'_>,
    files: &[OutputFile],
    options: &EditOptions,
    report: &mut EditReport,
) -> Result<usize> {
    let mode = options.verify;
    if mode == VerifyMode::Skip {
        return Ok(0);
    }
    let _span = tracing::debug_span!("validate").entered();
    let errors_by_file: Vec<_> =
        files.par_iter().map(|file| find_load_errors(transaction.placement, file)).collect();
    let has_unloadable_input = files
        .iter()
        .zip(&errors_by_file)
        .any(|(file, errors)| matches!(file, OutputFile::Unchanged(_)) && !errors.is_empty());
    let load_errors = errors_by_file.concat();
    let checks_code = files.iter().any(|file| matches!(file, OutputFile::Linked(_)))
        && (!transaction.code_is_unchanged || !transaction.verification_requests.is_empty())
        && (load_errors.is_empty() || mode == VerifyMode::Warn);
    if !checks_code && load_errors.is_empty() {
        return Ok(0);
    }
    let hierarchy = Hierarchy::new(&open_output_files(transaction, files)?, transaction.program.classpath());
    let mut findings = trace_findings(transaction, &hierarchy, load_errors)?;
    if checks_code {
        findings.extend(find_new_code_findings(transaction, &hierarchy, options)?);
    }
    if mode == VerifyMode::Warn {
        findings.iter_mut().for_each(|finding| finding.diagnostic.severity = Severity::Warning);
    }
    report_findings(transaction, findings, report).map_err(|error| {
        if has_unloadable_input { error.with_code(DiagnosticCode::UnloadableInput) } else { error }
    })
}

/// Returns the errors that prevent Android from loading `file`. They are never treated as pre-existing, because
/// the app cannot start with them.
fn find_load_errors(placement: &Placement<'_>, file: &OutputFile) -> Vec<Diagnostic> {
    let (mut findings, note) = match file {
        OutputFile::Linked(file) => {
            // The file is not written if it has errors, so an offset into it would be useless.
            let mut findings = file.structure_findings.clone();
            findings.iter_mut().for_each(|finding| finding.location.offset = None);
            (
                findings,
                format!("Android would not load {} at all", placement.format_qualified_name(&file.slot)),
            )
        }
        OutputFile::Unchanged(index) => {
            let input = &placement.files[*index];
            (check_loadable(input.bytes), format!("Android would not load {}", input.path))
        }
    };
    findings.retain(Diagnostic::is_error);
    findings.into_iter().map(|finding| finding.with_note(&note)).collect()
}

/// Runs the structure check. Android ignores the SHA-1, so it is computed only if the Adler-32 is wrong.
fn check_loadable(bytes: &[u8]) -> Vec<Diagnostic> {
    let has_valid_checksum = |dex: &DexFile<'_>| dex.stored_checksums().adler32 == adler32(dex.own_bytes());
    match DexFile::parse_all(bytes).is_ok_and(|members| members.iter().all(has_valid_checksum)) {
        true => check_structure_without_checksums(bytes),
        false => check_structure(bytes),
    }
}

/// Opens every DEX of the output, in load order.
fn open_output_files<'f>(transaction: &Transaction<'f>, files: &'f [OutputFile]) -> Result<Vec<DexFile<'f>>> {
    let mut dexes = Vec::new();
    for file in files {
        match file {
            OutputFile::Unchanged(index) => {
                let members = transaction.program.dexes().iter().filter(|dex| dex.file_index == *index);
                dexes.extend(members.map(|dex| dex.file));
            }
            OutputFile::Linked(file) => {
                let name = transaction.placement.format_qualified_name(&file.slot);
                dexes.extend(DexFile::parse_all(&file.bytes).in_file(name)?);
            }
        }
    }
    Ok(dexes)
}

/// Verifies the classes that the transaction can have affected. `hierarchy` describes the output. Returns the new
/// findings, and as warnings the pre-existing errors of methods whose code changed.
fn find_new_code_findings(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    options: &EditOptions,
) -> Result<Vec<TracedFinding>> {
    let input_hierarchy = OnceLock::new();
    let changed: Vec<_> = match transaction.code_is_unchanged {
        true => Vec::new(),
        false => {
            transaction.classes().filter(|&id| transaction.get_unchanged_location(id).is_none()).collect()
        }
    };
    let (mut findings, levels) = match transaction.code_is_unchanged {
        true => verify_requested_classes(transaction, hierarchy),
        false => verify_affected_classes(transaction, hierarchy, &input_hierarchy, &changed)?,
    };
    findings.retain(|finding| finding.rule() != Some(Rule::DuplicateClass));
    let mut findings = trace_findings(transaction, hierarchy, findings)?;
    // The input's hierarchy is built if the edit may have removed a declaration that other classes use.
    let keeps_declarations = input_hierarchy.get().is_none() && changed.len() < transaction.classes().count();
    let origins = Baseline::new(transaction, &findings, &levels, input_hierarchy).classify(&findings)?;
    let mut checker = ReferenceChecker::new(transaction, hierarchy, options);
    if !transaction.code_is_unchanged {
        let in_new_code = findings.iter_mut().zip(&origins).filter(|&(_, &origin)| origin == Origin::NewCode);
        checker.deny_link_failures(in_new_code.map(|(finding, _)| &mut finding.diagnostic).collect());
    }

    let mut more = checker
        .check_classes(&find_output_locations(transaction, hierarchy, &changed), keeps_declarations)?;
    remove_repeated_link_failures(&mut more, &findings);
    for &id in &changed {
        more.extend(shadowing::check_shadowed_class(transaction, id));
        more.extend(abstract_methods::find_lost_implementations(transaction, hierarchy, id));
    }

    let findings = findings.into_iter().zip(origins).filter_map(|(finding, origin)| match origin {
        Origin::Input => demote_preexisting_finding(transaction, finding),
        Origin::ExistingCode | Origin::NewCode => Some(adjust_new_finding(transaction, finding)),
    });
    Ok(findings.chain(trace_findings(transaction, hierarchy, more)?).collect())
}

/// Removes each of `findings` that is about a class or an instruction for which the verifier has `reported` a link
/// failure.
fn remove_repeated_link_failures(findings: &mut Vec<Diagnostic>, reported: &[TracedFinding]) {
    fn get_site(finding: &Diagnostic) -> Option<(&ItemRef, Option<u32>)> {
        Some((finding.item_ref().filter(|_| is_link_failure(finding))?, finding.location.address))
    }
    let sites = HashSet::from_iter(reported.iter().filter_map(|finding| get_site(&finding.diagnostic)));
    findings.retain(|finding| get_site(finding).is_none_or(|site| !sites.contains(&site)));
}

/// Verifies the `changed` classes fully, and all other classes at the level that the impact of the changes
/// requires. Returns the findings, and the levels that were used.
fn verify_affected_classes<'a>(
    transaction: &Transaction<'a>,
    hierarchy: &Hierarchy<'_>,
    input_hierarchy: &OnceLock<Hierarchy<'a>>,
    changed: &[EntryId],
) -> Result<(Vec<Diagnostic>, Vec<VerifyLevel>)> {
    let impact = impact::compute_impact(transaction, hierarchy, changed)?;
    let verifiers = Vec::from_iter(hierarchy.files().iter().map(|&dex| match impact {
        Some(_) => {
            let before = input_hierarchy
                .get_or_init(|| Hierarchy::new(transaction.program.files(), transaction.program.classpath()));
            DexVerifier::after_change(hierarchy, before, dex)
        }
        None => DexVerifier::new(hierarchy, dex),
    }));
    if impact == Some(VerifyLevel::Full) {
        let findings = verifiers.iter().flat_map(|verifier| verifier.verify(VerifyLevel::Full));
        return Ok((findings.collect(), vec![VerifyLevel::Full]));
    }
    let changed_locations = find_output_locations(transaction, hierarchy, changed);
    let mut findings = verify_classes(&verifiers, changed_locations.clone(), VerifyLevel::Full);
    if let Some(level) = impact {
        let changed_locations = HashSet::from_iter(changed_locations);
        let all_locations = hierarchy.classes().filter_map(|class| hierarchy.location(class));
        let unchanged_locations = all_locations.filter(|location| !changed_locations.contains(location));
        findings.extend(verify_classes(&verifiers, unchanged_locations.collect(), level));
    }
    Ok((findings, [VerifyLevel::Full].into_iter().chain(impact).collect()))
}

/// Verifies the classes that a rewrite requested. Returns the findings, and the levels that were used.
fn verify_requested_classes(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
) -> (Vec<Diagnostic>, Vec<VerifyLevel>) {
    let verifiers = create_verifiers(hierarchy);
    let (mut findings, mut levels, mut verified) = (Vec::new(), Vec::new(), HashSet::default());
    for level in [VerifyLevel::Full, VerifyLevel::References] {
        let requests = transaction.verification_requests.iter().filter(|request| request.0 == level);
        let ids: Vec<_> = requests.map(|&(_, id)| id).filter(|&id| verified.insert(id)).collect();
        levels.extend((!ids.is_empty()).then_some(level));
        findings.extend(verify_classes(
            &verifiers,
            find_output_locations(transaction, hierarchy, &ids),
            level,
        ));
    }
    (findings, levels)
}

fn find_output_locations(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    ids: &[EntryId],
) -> Vec<ClassDefLocation> {
    let classes = ids.iter().filter_map(|&id| hierarchy.find_class(transaction.output_class_name(id)));
    classes.filter_map(|class| hierarchy.location(class)).collect()
}

/// Returns a verifier for each file of `hierarchy`.
fn create_verifiers<'h>(hierarchy: &'h Hierarchy<'h>) -> Vec<DexVerifier<'h>> {
    hierarchy.files().iter().map(|&dex| DexVerifier::new(hierarchy, dex)).collect()
}

/// Verifies the classes at `locations`, in file order. `verifiers` is indexed by DEX index.
fn verify_classes(
    verifiers: &[DexVerifier<'_>],
    mut locations: Vec<ClassDefLocation>,
    level: VerifyLevel,
) -> Vec<Diagnostic> {
    locations.sort_unstable();
    locations.dedup();
    let findings = locations.chunk_by(|a, b| a.dex_index == b.dex_index).flat_map(|locations| {
        let class_def_indices = Vec::from_iter(locations.iter().map(|location| location.class_def_index));
        verifiers[locations[0].dex_index].verify_classes(&class_def_indices, level)
    });
    findings.collect()
}

/// Drops a pre-existing finding, unless it is an error in a method whose code changed. The verifier stops at a
/// method's first error, so that error becomes a warning that the new code is unverified.
fn demote_preexisting_finding(
    transaction: &Transaction<'_>,
    finding: TracedFinding,
) -> Option<TracedFinding> {
    let has_new_code =
        finding.method().is_some_and(|method| !transaction.is_input_source(method.code_source));
    (finding.diagnostic.is_error() && has_new_code).then(|| {
        let note = "the input had this error too, and it may hide one in the new code";
        TracedFinding {
            diagnostic: finding.diagnostic.with_severity(Severity::Warning).with_note(note),
            ..finding
        }
    })
}

/// Sets the severity of a finding that the input did not have.
fn adjust_new_finding(transaction: &Transaction<'_>, mut finding: TracedFinding) -> TracedFinding {
    let edits_existing_code = !transaction.program.files().is_empty();
    finding.diagnostic.severity = match finding.diagnostic.rule() {
        // The author of raw code units wants them emitted as they are.
        _ if finding.is_in_raw_method(transaction) => Severity::Warning,
        Some(Rule::NotChecked) => Severity::Warning,
        // An implementation that is not public passes ART 14's class linker, but fails when it is called.
        Some(Rule::Interface) if edits_existing_code => Severity::Error,
        // A rewrite must preserve behavior, and a warning predicts an exception at run time.
        _ if edits_existing_code && transaction.code_is_unchanged => Severity::Error,
        _ => finding.diagnostic.severity,
    };
    finding
}

/// Fails with the errors among `findings`, if there are any. Otherwise adds the warnings to `report`, and returns
/// the number that were omitted.
fn report_findings(
    transaction: &Transaction<'_>,
    mut findings: Vec<TracedFinding>,
    report: &mut EditReport,
) -> Result<usize> {
    let has_errors = findings.iter().any(|finding| finding.diagnostic.is_error());
    findings.retain(|finding| finding.diagnostic.is_error() == has_errors);
    let count = findings.len();
    let are_link_failures =
        !transaction.code_is_unchanged && findings.iter().all(|finding| is_link_failure(&finding.diagnostic));
    let mut diagnostics: Vec<_> = findings
        .into_iter()
        .take(MAX_DIAGNOSTICS)
        .map(|finding| finding.locate_in_source(transaction))
        .collect();
    diagnostics.sort_by_cached_key(|diagnostic| {
        let is_summary = diagnostic.code == DiagnosticCode::UnresolvedReference;
        (is_summary, diagnostic.start().map(|start| (diagnostic.location.file.clone(), start.line)))
    });
    if !has_errors {
        report.warnings.extend(diagnostics);
        return Ok(count.saturating_sub(MAX_DIAGNOSTICS));
    }
    let errors = pluralize(count, "error", "errors");
    let message = format_args!("verification failed with {errors}; no output was written");
    let code = if are_link_failures {
        DiagnosticCode::UnresolvedReference
    } else {
        DiagnosticCode::VerificationFailed
    };
    Err(Error::new(ErrorKind::Verify, message).with_code(code).with_related(diagnostics))
}
