//! Reads, edits, aligns and signs Android APKs. DEX files are opaque entries to this crate.
//!
//! | Task | Entry point |
//! |---|---|
//! | Read an APK, JAR or ZIP as Android does | [`Archive`] |
//! | Change entries, align and sign | [`Changes`], [`Archive::write`], [`SigningKey`] |
//! | Read the app's metadata and signers | [`Archive::read_manifest`], `Archive::read_signers` |
//! | Verify signatures | `Archive::verify_signatures` |
//! | Decode or edit the manifest | [`Archive::decode_xml`], [`Archive::edit_manifest`], [`change_package`] |
//! | Check that an app installs, and find the classes that its XML names | [`check_installation`], [`Archive::find_code_references`] |
//! | Handle split APKs | [`Archive::bundled_apks`], [`Archive::read_variants`], [`check_splits`], [`merge_splits`], [`BundleWriter`] |
//!
//! ```no_run
//! use dexsmith_apk::{Archive, Changes, ManifestEdits, Signing, SigningKey};
//!
//! let apk = Archive::open(std::fs::read("app.apk")?)?;
//! let mut changes = Changes::new();
//! changes.put("assets/notes.txt", b"patched".as_slice());
//! apk.edit_manifest(&ManifestEdits::default().with_debuggable(true), &mut changes)?;
//! apk.write(&changes, Signing::Key(&SigningKey::load_user_debug_key()?), std::fs::File::create("new.apk")?)?;
//! # Ok::<(), dexsmith_apk::Error>(())
//! ```
//!
//! The output is deterministic, and the crate never reads from or writes to a terminal.
//!
//! # Features
//!
//! `signing` (default) loads keys, and creates, reads and verifies signatures. Without it, no
//! cryptography crate is compiled, and only [`Signing::Remove`] and [`Signing::Keep`] can be constructed.

mod apk_set;
mod app_bundle;
mod entry_limit;
mod error;
mod install;
#[cfg(feature = "signing")]
mod key;
pub mod limits;
mod manifest;
mod merge;
mod package_name;
mod references;
mod rewrite;
mod schemes;
#[cfg(feature = "signing")]
mod sign;
mod signatures;
#[cfg(not(feature = "signing"))]
mod signing_disabled;
mod splits;
#[cfg(feature = "testing")]
pub mod testing;
mod zip;

pub use apk_set::TABLE_OF_CONTENTS;
use dexsmith_base::bytes;
pub use dexsmith_base::{Error, Result};
use dexsmith_resources as res;
pub use install::{AppApk, check_installation, compare_entries};
#[cfg(feature = "signing")]
pub use key::{Certificate, KeyFiles, KeyOrigin, Password, Prompt, SigningKey};
pub use manifest::{MANIFEST, Manifest, ManifestEdits};
pub use merge::{SplitApk, merge_splits};
pub use package_name::{PackageChange, change_package};
pub use references::{CodeReference, LoadTime, ReferenceScope, RenameCounts, Role};
pub use rewrite::{Changes, Signing, WriteReport};
pub use schemes::SchemeOptions;
#[cfg(feature = "signing")]
pub use sign::{SignatureVerification, Signer};
pub use signatures::{Scheme, is_jar_manifest, is_signature_entry};
#[cfg(not(feature = "signing"))]
pub use signing_disabled::SigningKey;
pub use splits::{SplitLoaders, check_not_encrypted_apkm, check_splits};
pub use zip::{
    Archive, BundleWriter, CompressionMethod, DexEntries, Entry, dex_name, is_unloaded_dex, is_zip,
};
