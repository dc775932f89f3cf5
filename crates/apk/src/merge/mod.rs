//! Merges a set of splits into one APK. Only the manifest and the resource table are encoded again.

mod manifest;

use std::borrow::Cow;
use std::cell::LazyCell;
use std::io::Write;

use dexsmith_base::{Diagnostic, DiagnosticCode, InFile};
use foldhash::{HashMap, HashSet};

use self::manifest::{MIN_SDK_FOR_SPLITS, merge_manifests};
use crate::error::create_entry_error;
use crate::limits::MAX_INSTALL_FINDINGS;
use crate::res::RESOURCES;
use crate::res::table::{SplitTable, Table, merge_tables};
use crate::signatures::{find_signing_block, is_jar_manifest, is_signature_entry};
use crate::zip::parse_dex_index;
use crate::zip::writer::{EncodedData, Writer};
use crate::{Archive, Changes, Entry, Error, MANIFEST, Manifest, Result, dex_name};

/// One input of [`merge_splits`].
#[derive(Debug)]
pub struct SplitApk<'a, B> {
    /// The path for diagnostics.
    pub path: &'a str,
    /// The APK.
    pub archive: &'a Archive<B>,
    /// The manifest of `archive`.
    pub manifest: &'a Manifest,
}

/// Writes one APK with the code, resources, files and components of `apks`, and returns the warnings. `apks` are in
/// load order, with the base first.
///
/// The output has the base's signatures, which no longer verify. [`Archive::write`] replaces them.
pub fn merge_splits<B: AsRef<[u8]>>(apks: &[SplitApk<B>], out: impl Write) -> Result<Vec<Diagnostic>> {
    let base = apks.first().ok_or_else(|| Error::invalid_operation("there is no APK to merge"))?;
    let no_changes = Changes::new();
    let table_contents =
        apks.iter().map(|apk| apk.archive.read_after(&no_changes, RESOURCES).in_file(apk.path));
    let table_contents = table_contents.collect::<Result<Vec<_>>>()?;
    let mut merger =
        EntryMerger { apks, entries: Vec::new(), indices: HashMap::default(), warnings: Vec::new() };
    let (mut tables, mut has_split_resources) = (Vec::new(), false);
    let dex_count = merger.add_dex_files()?;
    for (apk_index, (apk, content)) in apks.iter().zip(&table_contents).enumerate() {
        let table = content.as_deref().filter(|content| !content.is_empty()).map(Table::parse).transpose();
        let table = table.map_err(|error| create_entry_error(RESOURCES, error)).in_file(apk.path)?;
        let new_paths = merger.add_files(apk_index, table.as_ref()).in_file(apk.path)?;
        has_split_resources |= apk_index > 0 && table.as_ref().is_some_and(Table::has_package);
        tables.extend(table.map(|table| SplitTable { table, new_paths }));
    }
    let adds_code = dex_count > base.archive.dex_entries().loaded.len();
    let manifest = merge_manifests(apks, adds_code)?;
    let table = match has_split_resources {
        true => Some(Cow::Owned(merge_tables(&tables).in_file(base.path)?)),
        false => table_contents[0].as_deref().map(Cow::Borrowed),
    };

    let mut writer = Writer::new(&[], base.archive.comment());
    writer.add_entry(MANIFEST, EncodedData::deflated(&manifest), base.archive.entry(MANIFEST))?;
    if let Some(table) = &table {
        writer.add_entry(RESOURCES, EncodedData::new(table, true), base.archive.entry(RESOURCES))?;
    }
    for MergedEntry { name, apk, entry, content } in &merger.entries {
        let data = match content {
            Some(content) => EncodedData::deflated(content),
            None => EncodedData::from_entry(apk.archive, entry).in_file(apk.path)?,
        };
        writer.add_entry(name, data, Some(*entry).filter(|entry| entry.name() == name))?;
    }
    writer
        .finish()?
        .write_to(find_signing_block(base.archive.before_directory()).unwrap_or_default(), out)?;

    let mut warnings = merger.warnings;
    warnings.truncate(MAX_INSTALL_FINDINGS);
    if adds_code && base.manifest.min_sdk < MIN_SDK_FOR_SPLITS {
        let message =
            format!("raised minSdk to {MIN_SDK_FOR_SPLITS}, because earlier versions load only classes.dex");
        warnings.push(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message).in_file(base.path));
    }
    Ok(warnings)
}

/// An entry of the output, other than the manifest and the resource table.
struct MergedEntry<'a, B> {
    name: Cow<'a, str>,
    apk: &'a SplitApk<'a, B>,
    entry: &'a Entry,
    /// The content, if it differs from that of `entry`.
    content: Option<Vec<u8>>,
}

struct EntryMerger<'a, B> {
    apks: &'a [SplitApk<'a, B>],
    entries: Vec<MergedEntry<'a, B>>,
    /// The index in `entries` of each name.
    indices: HashMap<Cow<'a, str>, usize>,
    warnings: Vec<Diagnostic>,
}

impl<'a, B: AsRef<[u8]>> EntryMerger<'a, B> {
    fn push_entry(&mut self, name: Cow<'a, str>, apk: &'a SplitApk<'a, B>, entry: &'a Entry) {
        self.indices.insert(name.clone(), self.entries.len());
        self.entries.push(MergedEntry { name, apk, entry, content: None });
    }

    /// Adds the DEX files that Android loads, numbered in load order. Returns their number.
    fn add_dex_files(&mut self) -> Result<usize> {
        for apk in self.apks {
            for entry in apk.archive.dex_entries().loaded {
                self.push_entry(dex_name(self.entries.len()).into(), apk, entry);
            }
        }
        let dex_count = self.entries.len();
        for apk in self.apks {
            let is_in_sequence =
                |entry: &&Entry| parse_dex_index(entry.name()).is_some_and(|index| index <= dex_count);
            if let Some(entry) = apk.archive.dex_entries().ignored.into_iter().find(is_in_sequence) {
                let message = format!(
                    "Android ignores `{}` in this APK, but would load it from the merged one",
                    entry.name()
                );
                return Err(Error::invalid_operation(message)
                    .in_file(apk.path)
                    .with_help("remove that entry first"));
            }
        }
        Ok(dex_count)
    }

    /// Adds the other entries of the APK at `apk_index`, whose resource table is `table`. Returns the new path of each
    /// file resource that had to move.
    fn add_files(&mut self, apk_index: usize, table: Option<&Table>) -> Result<HashMap<String, String>> {
        let apk = &self.apks[apk_index];
        let resource_paths = LazyCell::new(|| {
            let paths = table.into_iter().flat_map(Table::entries).filter_map(|entry| entry.get_file_path());
            HashSet::from_iter(paths.filter_map(|path| Some(apk.archive.entry(&path)?.name())))
        });
        let (mut new_paths, dex_count) = (HashMap::default(), apk.archive.dex_entries().loaded.len());
        for entry in apk.archive.entries() {
            let name = entry.name();
            if [MANIFEST, RESOURCES].contains(&name)
                || parse_dex_index(name).is_some_and(|index| index < dex_count)
                || apk_index > 0 && (is_signature_entry(name) || is_jar_manifest(name))
            {
                continue;
            }
            if let Err(error) = apk.archive.find_data_range(entry) {
                self.warn(apk, format!("omitted {error}"));
                continue;
            }
            let Some(&index) = self.indices.get(name) else {
                self.push_entry(name.into(), apk, entry);
                continue;
            };
            let earlier = &mut self.entries[index];
            if have_same_content((earlier.apk.archive, earlier.entry), (apk.archive, entry))? {
                continue;
            }
            if resource_paths.contains(name) {
                let new_path = self.find_unused_path(name, apk_index);
                new_paths.insert(name.to_owned(), new_path.clone());
                self.push_entry(new_path.into(), apk, entry);
            } else if name.starts_with("META-INF/services/") {
                // `ServiceLoader` reads the file of every APK.
                let content = match &mut earlier.content {
                    Some(content) => content,
                    content => content.insert(earlier.apk.archive.read(earlier.entry)?.into_owned()),
                };
                content.push(b'\n');
                content.extend_from_slice(&apk.archive.read(entry)?);
            } else {
                // `AssetManager` searches the APKs from the last, and a class loader from the first.
                let mut omitted = apk;
                if name.starts_with("assets/") {
                    omitted = std::mem::replace(&mut earlier.apk, apk);
                    earlier.entry = entry;
                }
                let message =
                    format!("omitted `{name}`: Android uses the different one in {}", earlier.apk.path);
                self.warn(omitted, message);
            }
        }
        Ok(new_paths)
    }

    /// Returns a variant of `path` that no APK has. Android needs the whole extension, such as `.9.png`.
    fn find_unused_path(&self, path: &str, apk_index: usize) -> String {
        let file_start = path.rfind('/').map_or(0, |slash| slash + 1);
        let (stem, extension) =
            path.split_at(path[file_start..].find('.').map_or(path.len(), |dot| file_start + dot));
        let is_unused = |path: &String| {
            !self.indices.contains_key(path.as_str()) && self.apks[apk_index].archive.entry(path).is_none()
        };
        (apk_index..usize::MAX)
            .map(|number| format!("{stem}_{number}{extension}"))
            .find(is_unused)
            .unwrap_or_default()
    }

    fn warn(&mut self, apk: &SplitApk<B>, message: String) {
        self.warnings.push(Diagnostic::warning(DiagnosticCode::OutputAdjusted, message).in_file(apk.path));
    }
}

fn have_same_content<B: AsRef<[u8]>>(
    first: (&Archive<B>, &Entry),
    second: (&Archive<B>, &Entry),
) -> Result<bool> {
    let [first_data, second_data] = [first, second]
        .map(|(archive, entry)| archive.find_data_range(entry).map(|range| &archive.bytes()[range]));
    Ok(first.1.size() == second.1.size()
        && (first.1.method() == second.1.method() && first_data? == second_data?
            || first.0.read(first.1)? == second.0.read(second.1)?))
}
