//! Compares the non-DEX entries of two archives or of two sets of split APKs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use dexsmith_apk::{Archive, Changes, CompressionMethod, Entry};
use dexsmith_base::InFile;
use dexsmith_resources::RESOURCES;
use foldhash::HashSet;
use rayon::prelude::*;

use super::resources::ResourcePair;
use super::unified::build_difference;
use super::{Diff, Difference, ItemKind, Status};
use crate::app::check_inflated_size;
use crate::{App, Result};

pub(super) type ArchiveEntry<'a> = (&'a Archive<Bytes>, &'a Entry);

/// Identifies the corresponding archives of two apps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ArchiveKey<'a> {
    /// Splits are paired by the split name in their manifest, since their file names often contain a version.
    Apk {
        split: Option<&'a str>,
    },
    Bundle,
}

/// The old and the new version of an entry.
#[derive(Default)]
struct EntryPair<'a> {
    /// The file name of the APK that contains the latest version, within its set of splits.
    apk_name: &'a str,
    entries: [Option<ArchiveEntry<'a>>; 2],
}

/// Adds the entries and the resources that differ to `diff`.
pub(super) fn compare_entries<'a>(old: &'a App, new: &'a App, diff: &mut Diff) -> Result<()> {
    if old.apks.is_empty() || new.apks.is_empty() {
        return Ok(());
    }
    let mut pairs = BTreeMap::<(ArchiveKey<'_>, &str), EntryPair<'_>>::new();
    for (side, app) in [old, new].into_iter().enumerate() {
        let mut add_entry = |key, apk_name, archive, entry: &'a Entry| {
            let pair = pairs.entry((key, entry.name())).or_default();
            (pair.apk_name, pair.entries[side]) = (apk_name, Some((archive, entry)));
        };
        let dex_entries: HashSet<_> = app
            .dex_entries
            .iter()
            .map(|dex_entry| (dex_entry.slot.archive_index, dex_entry.slot.entry_name.as_str()))
            .collect();
        // A directory that was written from a bundle has only the APKs that are installed together.
        let apk_count = if old.kind() == new.kind() { usize::MAX } else { app.apks.len() };
        for (apk_index, apk) in app.iter_output_apks().take(apk_count).enumerate() {
            let split = apk.split_name();
            let entries = apk.archive.entries();
            apk.archive.check_total_size(entries).in_file(&apk.path)?;
            for entry in
                entries.iter().filter(|entry| !dex_entries.contains(&(Some(apk_index), entry.name())))
            {
                add_entry(ArchiveKey::Apk { split }, apk.name.as_str(), &*apk.archive, entry);
            }
        }
        if let Some(bundle) = app.bundle.as_deref().filter(|_| old.kind() == new.kind()) {
            let apk_names = HashSet::from_iter(app.iter_output_apks().map(|apk| apk.name.as_str()));
            let is_other_file =
                |entry: &&Entry| !apk_names.contains(entry.name()) && !entry.name().ends_with('/');
            let files = bundle.entries().iter().filter(is_other_file);
            let compressed = files.clone().filter(|entry| entry.method() != CompressionMethod::Stored);
            check_inflated_size("files", compressed.map(Entry::size), bundle.bytes().len())
                .in_file(app.name())?;
            files.for_each(|entry| add_entry(ArchiveKey::Bundle, "", bundle, entry));
        }
    }
    let (resources, has_changed_table) = (ResourcePair::new(old, new), AtomicBool::new(false));
    let differences = pairs.into_par_iter().filter_map(|((_, name), pair)| {
        let [old, new] = pair.entries;
        let is_equal = old.zip(new).is_some_and(|(old, new)| have_equal_contents(old, new));
        let status = Status::from_presence(old.is_some(), new.is_some());
        let difference = (!is_equal).then(|| build_entry_difference(pair.apk_name, name, status))?;
        has_changed_table.fetch_or(name == RESOURCES, Relaxed);
        Some(resources.compare_xml(&difference.item, pair.entries).unwrap_or(difference))
    });
    diff.differences.par_extend(differences);
    if has_changed_table.into_inner() {
        match resources.compare_tables() {
            Ok(differences) => diff.differences.extend(differences),
            Err(error) => diff.warnings.push(error.into_warning()),
        }
    }
    Ok(())
}

/// Compares each entry in the `changes` of an APK with the entry in its archive.
pub(super) fn compare_edited_entries(app: &App) -> Vec<Difference> {
    let mut differences = Vec::new();
    for apk in &app.apks {
        for (name, new) in BTreeMap::from_iter(apk.changes.iter()) {
            let old = apk.archive.entry(name);
            let is_equal = match (old, new) {
                (Some(old), Some(new)) => {
                    old.size() == new.len() as u64 && apk.archive.read(old).is_ok_and(|old| old == new)
                }
                (old, new) => old.is_none() && new.is_none(),
            };
            if is_equal {
                continue;
            }
            let status = Status::from_presence(old.is_some(), new.is_some());
            let difference = build_entry_difference(&apk.name, name, status);
            // An entry with this extension may also be plain text, which has no hunks.
            let decode =
                |changes| name.ends_with(".xml").then(|| apk.archive.decode_xml_after(changes, name).ok())?;
            let no_changes = Changes::new();
            let texts = [decode(&no_changes), decode(&apk.changes)];
            differences.push(match texts.each_ref().map(Option::is_some) == [old.is_some(), new.is_some()] {
                true => build_difference(
                    ItemKind::Entry,
                    difference.item,
                    texts.each_ref().map(Option::as_deref),
                    false,
                ),
                false => difference,
            });
        }
    }
    differences
}

fn build_entry_difference(apk_name: &str, entry_name: &str, status: Status) -> Difference {
    let item = if apk_name.is_empty() { entry_name.to_owned() } else { format!("{apk_name}/{entry_name}") };
    Difference { item, kind: ItemKind::Entry, status, added_lines: 0, removed_lines: 0, diff: String::new() }
}

/// Ignores the CRCs, which Android does not check. Entries with equal stored bytes are not inflated.
fn have_equal_contents<'a>(old: ArchiveEntry<'a>, new: ArchiveEntry<'a>) -> bool {
    let get_stored_bytes = |(archive, entry): ArchiveEntry<'a>| {
        Some((entry.method(), &archive.bytes()[archive.find_data_range(entry).ok()?]))
    };
    let read_content = |(archive, entry): ArchiveEntry<'a>| archive.read(entry).ok();
    old.1.size() == new.1.size()
        && (get_stored_bytes(old) == get_stored_bytes(new)
            || read_content(old).is_some_and(|old_bytes| Some(old_bytes) == read_content(new)))
}
