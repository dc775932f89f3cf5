//! The signature schemes, and the location of their data in an APK. Removing or keeping signatures needs only
//! this module, so it does not depend on the `signing` feature.

use std::fmt;

use crate::bytes::read_at;
use crate::{Archive, Changes, MANIFEST, Manifest};

/// The last bytes of the APK Signing Block.
pub const BLOCK_MAGIC: &[u8; 16] = b"APK Sig Block 42";
/// The APK Signing Block ends with its 64-bit size and [`BLOCK_MAGIC`].
pub const BLOCK_FOOTER_SIZE: usize = 8 + BLOCK_MAGIC.len();

/// The API level that means "no upper bound" in a signature.
#[cfg(feature = "signing")]
pub const MAX_SDK: u32 = i32::MAX as u32;
/// An app that targets this API level or a later one needs a v2 or v3 signature.
pub const MIN_TARGET_SDK_FOR_V2: u32 = 30;

/// The signatures that cover a whole archive.
#[derive(Default)]
pub struct ArchiveSignatures {
    /// The APK Signing Block. Empty if the archive has only a v1 signature.
    pub block: Vec<u8>,
    /// The content of the `.idsig` file.
    pub v4: Option<Vec<u8>>,
}

/// An APK signature scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scheme {
    /// JAR signing, with files under `META-INF/`.
    V1,
    /// A signature of the whole file, in the APK Signing Block.
    V2,
    /// v2 with key rotation.
    V3,
    /// v3 for a rotated key that only newer Android versions should use.
    V31,
    /// A Merkle tree in a separate `.idsig` file, for incremental installation.
    V4,
}

impl Scheme {
    /// The lowest API level that verifies the scheme.
    pub fn min_sdk(self) -> u32 {
        match self {
            Self::V1 => 1,
            Self::V2 => 24,
            Self::V3 => 28,
            Self::V31 => 33,
            Self::V4 => 30,
        }
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V1 => "v1",
            Self::V2 => "v2",
            Self::V3 => "v3",
            Self::V31 => "v3.1",
            Self::V4 => "v4",
        })
    }
}

/// Returns the APK Signing Block at the end of `body`, the bytes that precede the central directory.
pub fn find_signing_block(body: &[u8]) -> Option<&[u8]> {
    let size_bytes = body.strip_suffix(BLOCK_MAGIC)?.last_chunk::<8>()?;
    let size =
        usize::try_from(u64::from_le_bytes(*size_bytes)).ok().filter(|&size| size >= BLOCK_FOOTER_SIZE)?;
    let start = body.len().checked_sub(size.checked_add(8)?)?;
    (read_at(body, start) == Some(*size_bytes)).then(|| &body[start..])
}

/// Returns the upper-case file name of the entry `name` if it is directly under `META-INF/`.
fn strip_meta_inf(name: &str) -> Option<String> {
    let (directory, file) = name.split_at_checked("META-INF/".len())?;
    (directory.eq_ignore_ascii_case("META-INF/") && !file.contains('/')).then(|| file.to_ascii_uppercase())
}

/// Returns true if the entry `name` is the PKCS#7 signature block file of a v1 signer.
pub fn is_signature_block_file(name: &str) -> bool {
    strip_meta_inf(name).is_some_and(|file| strip_block_extension(&file).is_some())
}

fn strip_block_extension(name: &str) -> Option<&str> {
    [".RSA", ".DSA", ".EC"].iter().find_map(|extension| name.strip_suffix(extension))
}

/// Returns those of `names` that form v1 signers in subdirectories of `META-INF/`. Android verifies such a pair of a
/// signature block file and a `.SF` file like any other, although signing tools treat it as ordinary content.
pub fn find_nested_signature_files<'a>(names: impl Iterator<Item = &'a str>) -> foldhash::HashSet<&'a str> {
    let is_nested = |name: &&str| name.strip_prefix("META-INF/").is_some_and(|path| path.contains('/'));
    let nested = Vec::from_iter(names.filter(is_nested).map(|name| (name.to_ascii_uppercase(), name)));
    let collect_stems = |strip: fn(&str) -> Option<&str>| {
        nested.iter().filter_map(|(uppercase, _)| strip(uppercase)).collect::<foldhash::HashSet<_>>()
    };
    let (block_stems, file_stems) =
        (collect_stems(strip_block_extension), collect_stems(|name| name.strip_suffix(".SF")));
    let is_paired = |name: &str| {
        let stem = strip_block_extension(name).or(name.strip_suffix(".SF"));
        stem.is_some_and(|stem| block_stems.contains(stem) && file_stems.contains(stem))
    };
    nested.iter().filter(|(uppercase, _)| is_paired(uppercase)).map(|&(_, name)| name).collect()
}

/// Describes why Android would reject the v1 signature that is kept from `archive`, even in a system app, if it
/// would. `removed_names` are the entries that are omitted besides those in `changes`.
///
/// For a system app, Android skips the digests of a v2 or v3 signature. Of a v1 signature it still checks the digest
/// of the manifest, and that each listed entry exists.
pub fn describe_kept_v1_failure(
    archive: &Archive<impl AsRef<[u8]>>,
    changes: &Changes,
    removed_names: &[String],
    manifest: &Manifest,
) -> Option<String> {
    let devices = match find_signing_block(archive.before_directory()) {
        None => "Android",
        Some(_) if manifest.min_sdk < Scheme::V2.min_sdk() => "Android before 7.0",
        Some(_) => return None,
    };
    let removed = changes.iter().filter(|(name, content)| content.is_none() && archive.entry(name).is_some());
    let mut removed = removed.map(|(name, _)| name).chain(removed_names.iter().map(String::as_str));
    let is_manifest_changed = changes.get(MANIFEST).flatten().is_some_and(|content| {
        archive.entry(MANIFEST).is_none_or(|entry| archive.read(entry).is_ok_and(|old| *old != *content))
    });
    let reason = if is_manifest_changed {
        "does not match the changed manifest".to_owned()
    } else {
        format!("lists the removed entry {:?}", removed.next()?)
    };
    archive.entries().iter().any(|entry| is_signature_block_file(entry.name())).then(|| {
        format!("the kept v1 signature {reason}, so {devices} rejects the APK even as a system app; sign it instead")
    })
}

/// Returns true if the entry `name` is part of a signature, which any change to the archive invalidates.
pub fn is_signature_entry(name: &str) -> bool {
    name == "stamp-cert-sha256"
        || is_signature_block_file(name)
        || strip_meta_inf(name).is_some_and(|file| file.ends_with(".SF") || file.starts_with("SIG-"))
}

/// Returns true if the entry `name` is the JAR manifest, which in an APK contains only digests.
pub fn is_jar_manifest(name: &str) -> bool {
    strip_meta_inf(name).is_some_and(|file| file == "MANIFEST.MF")
}
