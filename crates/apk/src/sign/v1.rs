//! JAR signing (v1), the only scheme that Android verifies before version 7.0.

use base64ct::{Base64, Encoding};
use rayon::prelude::*;

use super::jar_manifest::format_section;
use super::pkcs7::SignedData;
use super::{create_signature_limit_error, pkcs7};
use crate::error::create_entry_error;
use crate::key::x509::is_valid_certificate;
use crate::key::{DigestAlgorithm, KeyAlgorithm};
use crate::limits::{MAX_SIGNATURE_FILE_SIZE, MAX_SIGNATURES};
use crate::rewrite::OutputEntry;
use crate::signatures::is_signature_block_file;
use crate::{Archive, Certificate, Entry, Error, Manifest, Result, Scheme, SigningKey};

pub const JAR_MANIFEST: &str = "META-INF/MANIFEST.MF";
/// An attribute of a `.SF` file that lists the newer schemes, so that removing them fails verification.
pub const SCHEMES_ATTRIBUTE: &str = "X-Android-APK-Signed";
/// Android 4.3 added both SHA-256 and EC keys to JAR signatures.
pub const MIN_SDK_FOR_SHA256: u32 = 18;
/// Android 5.0 added SHA-256 with DSA keys.
const MIN_SDK_FOR_DSA_SHA256: u32 = 21;
/// Entries above this size are inflated sequentially, so that peak memory is independent of the thread count.
const LARGE_ENTRY_SIZE: u64 = 32 << 20;

impl SigningKey {
    /// Returns the name and content of the signature file, signature block file and JAR manifest for `entries`.
    pub(crate) fn build_v1_files<B: AsRef<[u8]> + Sync>(
        &self,
        archive: &Archive<B>,
        entries: &[OutputEntry],
        manifest: &Manifest,
        schemes: &[Scheme],
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let _span = tracing::debug_span!("sign_v1").entered();
        let is_malformed = self.chain().iter().any(|certificate| !is_valid_certificate(certificate.der()));
        let restriction = self.certificate().find_v1_restriction();
        if let Some(reason) = restriction.or(is_malformed.then_some("a certificate is malformed")) {
            return Err(Error::invalid_operation(format!("Android would reject the v1 signature: {reason}")));
        }
        let algorithm = select_digest_algorithm(self, manifest)?;
        let digest_attribute = format!("{}-Digest", algorithm.name());
        let format_entry_section = |name: &[u8], digest: &[u8]| {
            format_section(&[("Name", name), (&digest_attribute, Base64::encode_string(digest).as_bytes())])
        };
        let mut jar_manifest = format_section(&[("Manifest-Version", b"1.0"), ("Created-By", b"dexsmith")]);
        let mut sections = Vec::new();
        for (name, digest) in compute_entry_digests(archive, entries, algorithm)? {
            let section = format_entry_section(name, &digest);
            sections.extend(format_entry_section(name, &algorithm.digest(&section)));
            jar_manifest.extend(section);
        }
        let manifest_attribute = format!("{digest_attribute}-Manifest");
        let manifest_digest = Base64::encode_string(&algorithm.digest(&jar_manifest));
        let versions =
            [(Scheme::V2, "2"), (Scheme::V3, "3")].into_iter().filter(|(scheme, _)| schemes.contains(scheme));
        let versions = Vec::from_iter(versions.map(|(_, version)| version)).join(", ");
        let mut attributes = vec![
            ("Signature-Version", &b"1.0"[..]),
            ("Created-By", b"dexsmith"),
            (&manifest_attribute, manifest_digest.as_bytes()),
        ];
        attributes.extend((!versions.is_empty()).then_some((SCHEMES_ATTRIBUTE, versions.as_bytes())));
        let mut signature_file = format_section(&attributes);
        signature_file.extend(sections);
        // Android before 4.4 misparses a signature file whose size is a multiple of its 1,024-byte buffer.
        if signature_file.len().is_multiple_of(1024) {
            signature_file.extend(b"\r\n");
        }
        let block = pkcs7::sign_detached(self, algorithm, &signature_file)?;
        Ok(vec![
            ("META-INF/CERT.SF".into(), signature_file),
            (format!("META-INF/CERT.{}", self.algorithm().name()), block),
            (JAR_MANIFEST.into(), jar_manifest),
        ])
    }
}

/// Returns the strongest digest algorithm that the app's `minSdkVersion` supports.
fn select_digest_algorithm(key: &SigningKey, manifest: &Manifest) -> Result<DigestAlgorithm> {
    match key.algorithm() {
        KeyAlgorithm::Rsa if manifest.min_sdk < MIN_SDK_FOR_SHA256 => Ok(DigestAlgorithm::Sha1),
        KeyAlgorithm::Dsa if manifest.min_sdk < MIN_SDK_FOR_DSA_SHA256 => Ok(DigestAlgorithm::Sha1),
        // A split often omits `minSdkVersion`, but every Android version that installs splits supports EC.
        KeyAlgorithm::Ec if manifest.min_sdk < MIN_SDK_FOR_SHA256 && manifest.split.is_none() => {
            Err(Error::invalid_operation(format!(
                "an EC key needs minSdk {MIN_SDK_FOR_SHA256}, and this app's is {}; sign with an RSA key",
                manifest.min_sdk
            )))
        }
        _ => Ok(DigestAlgorithm::Sha256),
    }
}

/// Returns the name and content digest of each of `entries` except directories, sorted by name.
fn compute_entry_digests<'a, B: AsRef<[u8]> + Sync>(
    archive: &'a Archive<B>,
    entries: &[OutputEntry<'a>],
    algorithm: DigestAlgorithm,
) -> Result<Vec<(&'a [u8], Vec<u8>)>> {
    archive.check_total_size(entries.iter().filter_map(|entry| entry.as_copied()))?;
    let hash_entry = |entry: &OutputEntry<'a>| match *entry {
        _ if entry.name().contains(['\r', '\n']) => Err(create_entry_error(
            entry.name(),
            "a v1 signature cannot list a name that contains a line break; remove the entry",
        )),
        OutputEntry::Copied(source) => Ok((source.name_bytes(), algorithm.digest(&archive.read(source)?))),
        OutputEntry::New { name, content } => {
            Ok((archive.entry(name).map_or(name.as_bytes(), Entry::name_bytes), algorithm.digest(content)))
        }
    };
    let files = Vec::from_iter(entries.iter().copied().filter(|entry| !entry.name().ends_with('/')));
    let digests =
        map_entries_in_parallel(&files, |entry| entry.as_copied().map_or(0, Entry::size), hash_entry);
    let mut digests = digests.into_iter().collect::<Result<Vec<_>>>()?;
    digests.sort_unstable();
    Ok(digests)
}

/// Applies `map`, which inflates an entry, to each of `entries`. The results of the large entries come first.
pub fn map_entries_in_parallel<E: Sync, T: Send>(
    entries: &[E],
    get_size: impl Fn(&E) -> u64,
    map: impl Fn(&E) -> T + Sync,
) -> Vec<T> {
    let (large, small): (Vec<_>, Vec<_>) =
        entries.iter().partition(|entry| get_size(entry) > LARGE_ENTRY_SIZE);
    let (mut results, small_results): (Vec<_>, Vec<_>) = rayon::join(
        || large.into_iter().map(&map).collect(),
        || small.into_par_iter().with_max_len(8).map(&map).collect(),
    );
    results.extend(small_results);
    results
}

/// Reads the certificate of each v1 signer. A signature block file without a matching `.SF` file is ignored.
pub fn read_certificates<B: AsRef<[u8]>>(archive: &Archive<B>) -> Result<Vec<(Scheme, Certificate)>> {
    let mut certificates = Vec::new();
    for entry in archive.entries().iter().filter(|entry| is_signature_block_file(entry.name())) {
        if entry
            .name()
            .rsplit_once('.')
            .is_none_or(|(stem, _)| archive.entry(&format!("{stem}.SF")).is_none())
        {
            continue;
        }
        if certificates.len() == MAX_SIGNATURES {
            return Err(create_signature_limit_error());
        }
        let block = (entry.size() <= MAX_SIGNATURE_FILE_SIZE).then(|| archive.read(entry)).transpose()?;
        let certificate = block
            .and_then(|block| SignedData::parse(&block)?.find_signer_certificate())
            .ok_or_else(|| create_entry_error(entry.name(), "not a PKCS#7 signature"))?;
        certificates.push((Scheme::V1, certificate));
    }
    Ok(certificates)
}
