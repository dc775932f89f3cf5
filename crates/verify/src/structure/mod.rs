//! The checks that Android performs before it loads a DEX file: those of ART's file verifier and of its
//! loader.
//!
//! The header and the map are checked first, because they locate everything else. Then each section is
//! traversed once, in parallel with the other sections and with the checksums.

mod annotations;
mod classes;
mod code;
mod debug;
mod flags;
mod header;
mod ids;
mod map;
mod members;
mod reporter;
mod sections;
mod strings;
mod values;

pub(crate) use values::INVALID_CALL_SITE_MESSAGE;

use std::ops::Range;

use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::DexFile;
use dexsmith_dex::raw::Section;
use rayon::prelude::*;

use crate::limits::CONTAINER_MEMBER_BATCH_SIZE;

/// Checks a DEX file or container as Android does before loading it. `bytes` may be arbitrary.
///
/// An error means that Android rejects the file. Findings are sorted by offset, with at most
/// [`MAX_STRUCTURE_FINDINGS`](crate::MAX_STRUCTURE_FINDINGS) of each severity. Instructions are not checked.
///
/// ```
/// let findings = dexsmith_verify::check_structure(b"dex\n035\0");
/// assert_eq!(findings[0].to_string(), "0x8: error: the file ends inside the DEX header [truncated]");
/// ```
pub fn check_structure(bytes: &[u8]) -> Vec<Diagnostic> {
    let _span = tracing::debug_span!("check structure", size = bytes.len()).entered();
    let (members, mut findings) = header::read_members(bytes);
    let (checksums, contents) = rayon::join(
        || members.par_iter().flat_map_iter(header::check_checksums).collect::<Vec<_>>(),
        || check_members(&members),
    );
    findings.extend(checksums.into_iter().chain(contents));
    finish_check(bytes, findings)
}

/// Like [`check_structure`], without the Adler-32 and SHA-1 checks, for a file whose checksums are computed
/// separately.
pub fn check_structure_without_checksums(bytes: &[u8]) -> Vec<Diagnostic> {
    let _span = tracing::debug_span!("check structure", size = bytes.len()).entered();
    let (members, mut findings) = header::read_members(bytes);
    findings.extend(check_members(&members));
    finish_check(bytes, findings)
}

/// Sorts and truncates `findings`. A malformed header hides later errors, so in that case it first checks the
/// file again with a recovered header.
fn finish_check(bytes: &[u8], mut findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    if findings
        .iter()
        .any(|finding| matches!(finding.rule(), Some(Rule::Magic | Rule::MapMissing | Rule::MapHeader)))
        && let Ok(recovered) = crate::recover_header(bytes)
    {
        findings.extend(check_members(&header::read_members(&recovered.bytes).0));
    }
    reporter::sort_and_truncate(findings)
}

fn check_members(members: &[DexFile<'_>]) -> Vec<Diagnostic> {
    members.chunks(CONTAINER_MEMBER_BATCH_SIZE).fold(Vec::new(), |mut findings, batch| {
        findings.par_extend(batch.par_iter().flat_map_iter(check_member));
        reporter::sort_and_truncate(findings)
    })
}

fn check_member(dex: &DexFile<'_>) -> Vec<Diagnostic> {
    let mut reporter = reporter::Reporter::new(dex);
    header::check_tables(dex, &mut reporter);
    if let Some(extents) = map::check_map(dex, &mut reporter) {
        sections::check_sections(dex, &extents, &mut reporter);
    }
    reporter.into_findings()
}

/// Returns the byte range of each section, in file order; `None` unless every section can be traversed.
pub(crate) fn measure_sections(dex: &DexFile<'_>) -> Option<Vec<(Section, Range<usize>)>> {
    let mut ignored_findings = reporter::Reporter::new(dex);
    let extents =
        map::check_map(dex, &mut ignored_findings).filter(|extents| extents.len() == dex.map().len())?;
    let measure = |(extent, end): (map::Extent, Option<usize>)| {
        Some((extent.section, extent.start..end.filter(|&end| end <= extent.limit)?))
    };
    sections::check_sections(dex, &extents, &mut ignored_findings).into_iter().map(measure).collect()
}
