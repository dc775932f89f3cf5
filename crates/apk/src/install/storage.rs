//! The entries that Android maps directly from an APK, and that must therefore be uncompressed and aligned.

use dexsmith_base::{Diagnostic, Rule, Severity};

use super::AppApk;
use super::libraries::Library;
use crate::limits::MAX_INSTALL_FINDINGS;
use crate::res::RESOURCES;
use crate::signatures::{find_signing_block, is_signature_entry};
use crate::zip::parse_dex_index;
use crate::{CompressionMethod, Entry, Manifest};

/// The smallest page size of a device, in bytes.
const MIN_PAGE_SIZE: usize = 4096;

/// Returns true if the entry `name` is written uncompressed, because Android may reject it otherwise.
pub fn must_be_stored(name: &str, manifest: &Manifest) -> bool {
    (is_native_library(name) && !manifest.extract_native_libs) || find_requirement(name, manifest).is_some()
}

/// Returns true for a shared object at any depth below `lib/`.
pub fn is_native_library(name: &str) -> bool {
    name.starts_with("lib/") && name.ends_with(".so")
}

/// Returns true if the entry `name` is aligned to a page when it is stored uncompressed.
pub fn needs_page_alignment(name: &str) -> bool {
    name.ends_with(".so")
        || Library::from_entry_name(name, true).is_some_and(|library| library.has_known_abi())
}

/// Returns the alignment that the installer requires of the entry `name`, and the setting that is the reason.
fn find_requirement(name: &str, manifest: &Manifest) -> Option<(usize, &'static str)> {
    let is_library =
        || Library::from_entry_name(name, manifest.debuggable).is_some_and(|library| library.has_known_abi());
    if !manifest.extract_native_libs && is_library() {
        Some((MIN_PAGE_SIZE, "android:extractNativeLibs is false"))
    } else if manifest.use_embedded_dex && parse_dex_index(name).is_some() {
        Some((4, "android:useEmbeddedDex is true"))
    } else {
        (name == RESOURCES && manifest.target_sdk >= 30).then_some((4, "the target SDK is 30 or more"))
    }
}

/// Checks the unchanged entries of `apk` against the settings of `base`.
pub fn check_entries<B: AsRef<[u8]>>(apk: &AppApk<'_, B>, base: &Manifest) -> Vec<Diagnostic> {
    let archive = apk.archive;
    let is_signed = std::cell::LazyCell::new(|| {
        find_signing_block(archive.before_directory()).is_some()
            || archive.entries().iter().any(|entry| is_signature_entry(entry.name()))
    });
    let check_entry = |entry: &Entry| {
        let (alignment, reason) =
            find_requirement(entry.name(), base).filter(|_| apk.changes.get(entry.name()).is_none())?;
        let problem = match entry.method() {
            CompressionMethod::Stored if archive.find_data_range(entry).ok()?.start % alignment == 0 => {
                return None;
            }
            CompressionMethod::Stored => format!("is not aligned to {alignment} bytes"),
            _ => "is compressed".to_owned(),
        };
        // An unsigned APK is a build's intermediate output, and has yet to be aligned.
        let severity = if *is_signed { Severity::Error } else { Severity::Warning };
        let message = format!("the entry {problem}, which Android rejects because {reason}");
        Some(apk.locate_in_entry(entry.name(), Diagnostic::new(severity, Rule::EntryStorage, message)))
    };
    archive.entries().iter().filter_map(check_entry).take(MAX_INSTALL_FINDINGS).collect()
}
