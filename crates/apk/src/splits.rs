//! Split APKs: a base APK, with splits for features and device configurations.

use std::path::Path;

use foldhash::HashMap;

use crate::error::create_splits_error;
use crate::limits::MAX_SPLIT_DEPTH;
use crate::{Archive, Entry, Error, Manifest, Result, dex_name, is_zip};

impl<B: AsRef<[u8]>> Archive<B> {
    /// Returns the APK entries of an `.apks`, `.xapk` or `.apkm` bundle. Empty if the archive is an APK or a
    /// JAR.
    ///
    /// A [`BundleWriter`](crate::BundleWriter) rewrites the bundle.
    pub fn bundled_apks(&self) -> Vec<&Entry> {
        if self.is_apk() || self.entry(&dex_name(0)).is_some() {
            return Vec::new();
        }
        // macOS adds an AppleDouble file, such as `._base.apk`, for each file that it archives.
        let is_apk = |entry: &&Entry| {
            let file = entry.name().rsplit('/').next().unwrap_or_default();
            has_extension(Path::new(file), "apk") && !file.starts_with("._")
        };
        self.entries().iter().filter(is_apk).collect()
    }
}

/// Checks that Android would install `apks`, pairs of a file name and a manifest, as one app. Returns the
/// index of the base APK.
pub fn check_splits<'a>(apks: impl IntoIterator<Item = (&'a str, &'a Manifest)>) -> Result<usize> {
    let apks: Vec<_> = apks.into_iter().collect();
    let base = apks.iter().position(|(_, manifest)| manifest.split.is_none());
    let base = base.ok_or_else(|| create_splits_error("the base APK is missing"))?;
    let (base_name, base_manifest) = apks[base];
    let mut splits = HashMap::default();
    for &(name, Manifest { package, version_code, split, .. }) in &apks {
        let reason = if *package != base_manifest.package {
            format!("{name:?} has package {package:?}, but {base_name:?} has {:?}", base_manifest.package)
        } else if *version_code != base_manifest.version_code {
            format!(
                "{name:?} has versionCode {version_code}, but {base_name:?} has {}",
                base_manifest.version_code
            )
        } else if let Some(other) = splits.insert(split, name) {
            let role = split.as_ref().map_or("the base".into(), |split| format!("split {split:?}"));
            format!(
                "{other:?} and {name:?} are both {role}; keep one device's APKs, as `bundletool extract-apks` does"
            )
        } else {
            continue;
        };
        return Err(create_splits_error(reason));
    }
    Ok(base)
}

/// The class loaders of an app with `isolatedSplits`. Each APK has its own, which sees the classes of that APK, of
/// the splits that it depends on, and of the base.
#[derive(Clone, Debug)]
pub struct SplitLoaders {
    /// The index of the parent of each APK. The base, at index 0, is its own parent.
    parent_indices: Vec<usize>,
}

impl SplitLoaders {
    /// Returns the loaders for `manifests`, of which the base's is first, or `None` if all APKs share one loader.
    pub fn from_manifests(manifests: &[&Manifest]) -> Option<Self> {
        if manifests.len() < 2 || !manifests[0].isolated_splits {
            return None;
        }
        let indices: HashMap<_, _> = manifests.iter().map(|manifest| &manifest.split).zip(0..).collect();
        let parents =
            manifests[1..].iter().map(|split| indices.get(&split.parent_split).copied().unwrap_or(0));
        Some(Self { parent_indices: std::iter::once(0).chain(parents).collect() })
    }

    /// Yields the indices of the APKs whose classes the APK at `apk_index` can load, from itself to the base.
    pub fn list_visible_apks(&self, apk_index: usize) -> impl Iterator<Item = usize> {
        let ancestors = std::iter::successors(Some(apk_index), |&index| Some(self.parent_indices[index]));
        // The limit also ends a dependency cycle.
        ancestors.take_while(|&index| index != 0).take(MAX_SPLIT_DEPTH).chain([0])
    }
}

/// Fails if `bytes` is one of APKMirror's legacy encrypted bundles. Call it on a file of unrecognized format:
/// these bundles have no magic number, so they are detected by the extension of `path` or by their header
/// layout.
pub fn check_not_encrypted_apkm(path: &Path, bytes: &[u8]) -> Result<()> {
    // A version, libsodium's Argon2 variant, and three small 64-bit integers: two cost parameters and a chunk
    // size.
    let is_small = |number: &[u8; 8]| (1..=u32::MAX.into()).contains(&u64::from_le_bytes(*number));
    let has_header = matches!(bytes, [_, 1 | 2, ..])
        && bytes.get(2..26).is_some_and(|numbers| numbers.as_chunks().0.iter().all(is_small));
    if !is_zip(bytes) && (has_header || has_extension(path, "apkm")) {
        let reason = "this is an encrypted .apkm, which only APKMirror's installer opens; get the plain APKs";
        return Err(Error::invalid_operation(reason));
    }
    Ok(())
}

fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}
