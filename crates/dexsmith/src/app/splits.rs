//! Opens a set of split APKs, from a bundle or a directory.

use std::sync::Arc;

use bytes::Bytes;
use dexsmith_apk::{Archive, CompressionMethod, Entry, MANIFEST, Manifest, check_splits};
use dexsmith_base::{InFile, try_collect_ordered};
use dexsmith_fs::Loader;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::ApkFile;
use super::open::check_inflated_size;
use crate::limits::MAX_INFLATED_APKS_IN_MEMORY;
use crate::{App, Error, ErrorKind, InputFormat, Result};

impl App {
    /// Opens the APKs of `bundle`. If they form several variants, the app is the first one.
    pub(super) fn open_bundle(name: &str, bundle: Archive<Bytes>, loader: &Loader) -> Result<Self> {
        let size = bundle.bytes().len();
        let mut app = Self::empty(name, InputFormat::Bundle);
        let apks = app.open_bundled_apks(&bundle, loader)?;
        let variants = bundle.read_variants().unwrap_or_else(|error| {
            app.warn(error.into_warning().in_file(name));
            Vec::new()
        });

        let by_name = HashMap::from_iter(apks.iter().map(|apk| (apk.name.as_str(), apk)));
        let find_apks = |names: &Vec<String>| {
            Vec::from_iter(names.iter().filter_map(|name| by_name.get(name.as_str()).copied()))
        };
        let is_base = |apk: &&ApkFile| apk.manifest.as_ref().is_some_and(|manifest| manifest.split.is_none());
        // A user may have deleted APKs from the bundle, and left its table of contents unchanged.
        let mut variants =
            Vec::from_iter(variants.iter().map(find_apks).filter(|apks| apks.iter().any(is_base)));
        // Each variant has its own copy of the parsed manifests.
        let manifests = variants.iter().flatten().filter_map(|apk| apk.archive.entry(MANIFEST));
        check_inflated_size("variants' manifests", manifests.map(Entry::size), size).in_file(name)?;
        let names = HashSet::from_iter(variants.iter().flatten().map(|apk| &apk.name));
        // Asset slices belong to no variant. Without a table of contents, no APK does.
        let mut first = if variants.is_empty() { Vec::new() } else { variants.remove(0) };
        first.extend(apks.iter().filter(|apk| !names.contains(&apk.name)));
        app.set_splits(first.into_iter().cloned().collect(), size)?;

        let open_variant = |apks: Vec<&ApkFile>| {
            let mut variant = Self::empty(name, InputFormat::Bundle);
            variant.set_splits(apks.into_iter().cloned().collect(), size)?;
            variant.take_warnings();
            Ok(variant)
        };
        app.set_other_variants(variants.into_iter().map(open_variant).collect::<Result<_>>()?);
        Ok(Self { bundle: Some(Arc::new(bundle)), ..app })
    }

    fn open_bundled_apks(&self, bundle: &Archive<Bytes>, loader: &Loader) -> Result<Vec<ApkFile>> {
        let entries = bundle.bundled_apks();
        check_inflated_size("APKs", entries.iter().map(|entry| entry.size()), bundle.bytes().len())
            .in_file(&self.name)?;
        let mut compressed =
            Vec::from_iter(entries.iter().filter(|entry| entry.method() != CompressionMethod::Stored));
        compressed.sort_by_key(|entry| entry.size());
        let mut total_size = 0;
        let fits_in_memory = |entry: &&&Entry| {
            total_size += entry.size();
            total_size <= MAX_INFLATED_APKS_IN_MEMORY
        };
        let spooled =
            HashSet::from_iter(compressed.into_iter().skip_while(fits_in_memory).map(|entry| entry.name()));
        let archives = try_collect_ordered(entries.par_iter().map(|entry| {
            let bytes = match spooled.contains(entry.name()) {
                true => spool_entry(bundle, entry, loader),
                false => ApkFile::read(bundle, entry),
            };
            Archive::open(bytes.in_file(&self.name)?).in_file(format_args!("{}/{}", self.name, entry.name()))
        }))?;
        let open_apk = |(entry, archive): (&&Entry, _)| self.open_apk(entry.name().into(), archive);
        Ok(entries.iter().zip(archives).map(open_apk).collect())
    }

    /// Sets the app's APKs, in load order: the base, and then the splits by name. Fails if `apks` are not one app's
    /// splits. `size` is the total size of the input files.
    pub(super) fn set_splits(&mut self, mut apks: Vec<ApkFile>, size: usize) -> Result<()> {
        apks.sort_by(|first, second| first.file_name.cmp(&second.file_name));
        let is_versioned_base = |apk: &ApkFile| {
            apk.manifest
                .as_ref()
                .is_some_and(|manifest| manifest.split.is_none() && manifest.version_code != 0)
        };
        if apks.iter().any(is_versioned_base) {
            self.on_demand_asset_packs = apks.extract_if(.., |apk| is_on_demand_asset_pack(apk)).collect();
        }
        let manifests = apks.iter().map(|apk| {
            let missing = || Error::new(ErrorKind::Input, "a split APK needs a manifest").in_file(&apk.path);
            Ok((apk.name.as_str(), apk.manifest.as_ref().ok_or_else(missing)?))
        });
        check_splits(manifests.collect::<Result<Vec<_>>>()?).in_file(&self.name)?;
        apks.sort_by_cached_key(|apk| apk.split_name().map(str::to_owned));
        self.set_apks(apks, size)
    }
}

/// bundletool gives a versionCode only to the asset slices that are installed with the app.
fn is_on_demand_asset_pack(apk: &ApkFile) -> bool {
    let is_asset_slice = |manifest: &Manifest| {
        manifest.split.is_some()
            && manifest.version_code == 0
            && manifest.version_name.is_some()
            && !manifest.has_code
    };
    apk.manifest.as_ref().is_some_and(is_asset_slice)
}

/// Returns the content of `entry`, which may be a nested APK of any size.
pub(super) fn read_nested_file(archive: &Archive<Bytes>, entry: &Entry, loader: &Loader) -> Result<Bytes> {
    if entry.method() == CompressionMethod::Stored || entry.size() <= MAX_INFLATED_APKS_IN_MEMORY {
        return ApkFile::read(archive, entry);
    }
    check_inflated_size("entries", [entry.size()].into_iter(), archive.bytes().len())?;
    spool_entry(archive, entry, loader)
}

fn spool_entry(archive: &Archive<Bytes>, entry: &Entry, loader: &Loader) -> Result<Bytes> {
    loader.load_temporary(|file| archive.extract_entry(entry, loader.release_pages_during(file)))
}
