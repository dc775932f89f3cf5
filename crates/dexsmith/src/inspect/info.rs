//! Summary information about an app and its DEX files.

use dexsmith_dex::{Checksums, DexFile, Pool, adler32, sha1};
use serde::Serialize;

use crate::app::{ApkFile, LoadedClasses, run_pipeline};
use crate::{App, InputFormat, Result};
use dexsmith_analysis::Dex;

/// The result of [`App::info`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The input format.
    pub kind: InputFormat,
    /// Each APK, base first. Empty for DEX input without an archive.
    pub packages: Vec<PackageInfo>,
    /// Each DEX, in load order.
    pub dex: Vec<DexInfo>,
}

/// The identity of one APK. The strings come from the manifest unescaped, and may contain any character.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the manifest's names")]
pub struct PackageInfo {
    pub package: String,
    /// `None` for the base APK.
    pub split: Option<String>,
    pub version_code: u64,
    pub version_name: Option<String>,
    pub min_sdk: u32,
    pub target_sdk: u32,
    pub debuggable: bool,
    /// The declared signers. The signatures are read, not verified.
    pub signers: Vec<SignerInfo>,
}

/// One signer of an APK.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SignerInfo {
    /// The certificate's subject.
    pub subject: String,
    /// The signature schemes that contain this signer, such as `v2`.
    pub schemes: Vec<String>,
    /// The certificate's SHA-256 digest.
    pub sha256: String,
    /// The certificate's SHA-1 digest.
    pub sha1: String,
}

/// The header fields and pool sizes of one DEX.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct DexInfo {
    /// The name within the app.
    pub name: String,
    /// The format's version, such as `035`.
    pub version: String,
    /// True if the magic is malformed, so that `version` was inferred from the content.
    pub version_is_inferred: bool,
    /// The size in bytes, including any trailing padding.
    pub size: usize,
    /// The Adler-32 checksum. Android rejects the file if it does not match.
    pub adler32: Checksum,
    /// The SHA-1 signature, which Android does not check.
    pub sha1: Checksum,
    /// The number of class definitions.
    pub classes: usize,
    /// The size and the limit of each pool.
    pub pools: Vec<PoolInfo>,
}

/// A checksum, in hexadecimal.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Checksum {
    /// The value in the header.
    pub stored: String,
    /// The value computed from the content.
    pub computed: String,
    /// True if both values are equal.
    pub matches: bool,
}

/// The size and the limit of one pool.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PoolInfo {
    /// The pool's name, such as `method`.
    pub name: String,
    /// The number of entries.
    pub count: usize,
    /// The maximum number of entries.
    pub limit: usize,
}

impl App {
    /// Returns the app's identity and signers, and each DEX's version, size, checksums and pool sizes.
    pub fn info(&self) -> Result<Info> {
        let (mut dex, mut classes) = (Vec::new(), LoadedClasses::default());
        let summarize = |file_index: usize| {
            let stored = self.read_raw_content(&self.dex_entries[file_index])?;
            let recovered = self.recover_content(&self.dex_entries[file_index], stored.clone());
            let summaries = Vec::from_iter(
                self.open_dexes(file_index, &recovered)?.iter().map(|dex| DexInfo::new(dex, &stored)),
            );
            Ok((summaries, recovered))
        };
        run_pipeline(self.dex_entries.len(), summarize, |file_index, (summaries, recovered)| {
            let is_only_dex = self.dex_entries.len() == 1 && summaries.len() == 1;
            for member in self
                .open_dexes(file_index, &recovered)?
                .iter()
                .filter(|dex| !is_only_dex && dex.check_class_names().is_ok())
            {
                classes.add(member);
            }
            dex.extend(summaries);
            Ok(())
        })?;
        classes.warn_about_duplicates(self);
        if self.dex_entries.is_empty() && self.manifest().is_none() {
            self.warn(self.no_dex_error().into_warning());
        }
        let packages = self.apks.iter().filter_map(|apk| self.describe_apk(apk)).collect();
        Ok(Info { kind: self.kind(), packages, dex })
    }

    fn describe_apk(&self, apk: &ApkFile) -> Option<PackageInfo> {
        let manifest = apk.manifest.clone()?;
        Some(PackageInfo {
            package: manifest.package,
            split: manifest.split,
            version_code: manifest.version_code,
            version_name: manifest.version_name,
            min_sdk: manifest.min_sdk,
            target_sdk: manifest.target_sdk,
            debuggable: manifest.debuggable,
            signers: cfg_select! {
                feature = "signing" => self.read_signers(apk),
                _ => Vec::new(),
            },
        })
    }

    /// Returns the signers that `apk` declares. A malformed signature is reported as a warning.
    #[cfg(feature = "signing")]
    fn read_signers(&self, apk: &ApkFile) -> Vec<SignerInfo> {
        let signers = apk
            .archive
            .read_signers()
            .inspect_err(|error| self.warn(error.clone().into_warning().in_file(&apk.path)));
        signers.unwrap_or_default().iter().map(SignerInfo::new).collect()
    }
}

#[cfg(feature = "signing")]
impl SignerInfo {
    pub(super) fn new(signer: &dexsmith_apk::Signer) -> Self {
        Self {
            subject: signer.certificate.subject(),
            schemes: signer.schemes.iter().map(ToString::to_string).collect(),
            sha256: signer.certificate.sha256(),
            sha1: signer.certificate.sha1(),
        }
    }
}

impl DexInfo {
    /// Describes a DEX. The header fields come from the `stored` bytes, even if `file` has a recovered
    /// header.
    fn new(Dex { name, file, .. }: &Dex<'_>, stored: &[u8]) -> Self {
        let as_stored = DexFile::parse_lenient(stored, file.header_offset()).unwrap_or(*file);
        let is_last = matches!(file.next_member(), Ok(None));
        let size =
            if is_last { stored.len().saturating_sub(file.header_offset()) } else { file.own_bytes().len() };
        let own = stored.get(file.header_offset()..).unwrap_or_default();
        let own = &own[..own.len().min(file.own_bytes().len())];
        let (stored, computed) =
            (as_stored.stored_checksums(), Checksums { adler32: adler32(own), sha1: sha1(own) });
        let pool =
            |pool: Pool| PoolInfo { name: pool.to_string(), count: file.count(pool), limit: pool.limit() };
        Self {
            name: name.clone(),
            version: file.version().to_string(),
            version_is_inferred: as_stored.header().magic != file.header().magic,
            size,
            adler32: Checksum::new(&stored.adler32.to_be_bytes(), &computed.adler32.to_be_bytes()),
            sha1: Checksum::new(&stored.sha1, &computed.sha1),
            classes: file.class_defs().len(),
            pools: Pool::ALL.map(pool).into(),
        }
    }
}

impl Checksum {
    fn new(stored: &[u8], computed: &[u8]) -> Self {
        Self { stored: hex::encode(stored), computed: hex::encode(computed), matches: stored == computed }
    }
}
