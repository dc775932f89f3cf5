//! Fits an APK to the 16-bit entry count of the ZIP format.
//!
//! Android finds no APK Signing Block in a zip64 archive, and otherwise reads only as many entries as the end record
//! counts. So an APK may list more than 65,535 entries in its central directory, but Android sees only the first 65,535.

use crate::rewrite::OutputEntry;
use crate::zip::parse_dex_index;
use crate::zip::records::MAX_PLAIN_ENTRY_COUNT;
use crate::{Entry, Error, MANIFEST, Result, Scheme, WriteReport};

/// The number of entries in a v1 signature.
const V1_FILE_COUNT: usize = 3;

/// Removes and returns the `entries` that do not fit the entry count with the signature files of `report`. Fails if
/// the input had at most 65,535 entries, so that Android would lose entries that it sees now.
pub fn split_off_excess<'a>(
    entries: &mut Vec<OutputEntry<'a>>,
    input_count: usize,
    report: &mut WriteReport,
) -> Result<Vec<&'a Entry>> {
    let total_count = entries.len() + if report.schemes.contains(&Scheme::V1) { V1_FILE_COUNT } else { 0 };
    let Some(excess_count @ 1..) = total_count.checked_sub(MAX_PLAIN_ENTRY_COUNT) else {
        return Ok(Vec::new());
    };
    let mut ranked = Vec::from_iter(
        (0..entries.len()).rev().filter_map(|index| Some((rank_entry(&entries[index])?, index))),
    );
    if input_count <= MAX_PLAIN_ENTRY_COUNT || ranked.len() < excess_count {
        return Err(Error::limit_exceeded(format!(
            "the APK would have {total_count} entries; Android reads at most 65,535"
        )));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    let mut is_excess = vec![false; entries.len()];
    ranked[..excess_count].iter().for_each(|&(_, index)| is_excess[index] = true);
    let mut flags = is_excess.into_iter();
    let excess = entries.extract_if(.., |_| flags.next() == Some(true)).filter_map(OutputEntry::as_copied);
    let excess = Vec::from_iter(excess);
    report.warn(format_args!(
        "Android reads only 65,535 entries, so the app cannot open the last {excess_count}, from {:?} on",
        excess[0].name()
    ));
    Ok(excess)
}

/// Returns a lower rank for an entry that the app is less likely to need, or `None` if it is required.
fn rank_entry(entry: &OutputEntry) -> Option<u8> {
    match entry.as_copied()?.name() {
        name if name.ends_with('/') => Some(0),
        MANIFEST | crate::res::RESOURCES => None,
        name if parse_dex_index(name).is_some() => None,
        name if name.starts_with("lib/") => Some(3),
        name if name.starts_with("res/") => Some(2),
        _ => Some(1),
    }
}
