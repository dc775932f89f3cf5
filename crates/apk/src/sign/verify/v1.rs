//! Verifies a v1 signature. Each signature block file signs a `.SF` file, which contains digests of `MANIFEST.MF`,
//! which contains a digest of each entry.

use std::borrow::Cow;

use base64ct::{Base64Unpadded, Encoding};
use dexsmith_base::{Diagnostic, Rule, pluralize};
use foldhash::{HashMap, HashSet};

use super::{MAX_SIGNERS, SdkRange, VerifiedSchemes, create_stripped_error, create_violation, v1_block};
use crate::error::create_entry_error;
use crate::key::DigestAlgorithm;
use crate::limits::{MAX_JAR_MANIFEST_SIZE, MAX_SIGNATURE_FILE_SIZE};
use crate::sign::jar_manifest::{Section, parse_sections};
use crate::sign::v1::{JAR_MANIFEST, MIN_SDK_FOR_SHA256, SCHEMES_ATTRIBUTE, map_entries_in_parallel};
use crate::{Archive, Certificate, Entry, Error, Result, Scheme};

const META_INF: &str = "META-INF/";

/// The names that `Digest-Algorithms` may list, each with its algorithm and the lowest API level that has it.
const LEGACY_DIGESTS: [(&str, DigestAlgorithm, u32); 7] = [
    ("MD5", DigestAlgorithm::Md5, 0),
    ("SHA", DigestAlgorithm::Sha1, 0),
    ("SHA1", DigestAlgorithm::Sha1, 0),
    ("SHA-1", DigestAlgorithm::Sha1, 0),
    ("SHA-256", DigestAlgorithm::Sha256, 0),
    ("SHA-384", DigestAlgorithm::Sha384, 9),
    ("SHA-512", DigestAlgorithm::Sha512, 9),
];

struct JarManifest<'a> {
    bytes: &'a [u8],
    main: Section<'a>,
    sections: HashMap<Vec<u8>, Section<'a>>,
    range: SdkRange,
}

struct JarSigner {
    certificate: Certificate,
    /// The entries that the signer's `.SF` file lists.
    entry_names: HashSet<Vec<u8>>,
}

/// Verifies the v1 signature of `archive`, and returns the certificates that sign its entries. `verified` has the
/// signers of the newer schemes.
pub fn verify<B: AsRef<[u8]> + Sync>(
    archive: &Archive<B>,
    range: SdkRange,
    verified: &VerifiedSchemes,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Certificate>> {
    let entries = archive.visible_entries();
    let by_name: HashMap<_, _> = entries.iter().map(|entry| (entry.name_bytes(), entry)).collect();
    // A signature block file counts at any depth below `META-INF/`.
    let pair_with_signature_file = |block: &'_ Entry| {
        let (stem, extension) =
            block.name().rsplit_once('.').filter(|(stem, _)| stem.starts_with(META_INF))?;
        let is_block = matches!(extension, "RSA" | "DSA" | "EC");
        is_block.then(|| by_name.get(format!("{stem}.SF").as_bytes()).copied())?
    };
    let pairs =
        Vec::from_iter(entries.iter().filter_map(|block| Some((block, pair_with_signature_file(block)?))));
    let Some(&manifest_entry) = by_name.get(JAR_MANIFEST.as_bytes()).filter(|_| !pairs.is_empty()) else {
        return Err(create_missing_error(range, verified));
    };
    if pairs.len() > MAX_SIGNERS {
        let message = format!("the v1 signature has {} signers; Android accepts {MAX_SIGNERS}", pairs.len());
        return Err(create_violation(Rule::MalformedSignature, message));
    }
    let manifest_bytes = read_limited(archive, manifest_entry, MAX_JAR_MANIFEST_SIZE)?;
    let manifest = JarManifest::parse(&manifest_bytes, &by_name, range)?;
    let mut signers = Vec::new();
    for &(block, file) in &pairs {
        let content = read_limited(archive, file, MAX_JAR_MANIFEST_SIZE)?;
        let block_content = read_limited(archive, block, MAX_SIGNATURE_FILE_SIZE)?;
        let certificate = v1_block::verify(block.name(), &block_content, &content, range)?;
        let entry_names = manifest.verify_signature_file(file.name(), &content, verified)?;
        signers.push(JarSigner { certificate, entry_names });
    }

    let files = entries.iter().filter(|entry| !entry.name().ends_with('/'));
    let (exempt, covered): (Vec<_>, Vec<_>) = files.partition(|entry| entry.name().starts_with(META_INF));
    let certificates = manifest.verify_entries(archive, &covered, &signers)?;
    let unprotected_count = exempt.len().saturating_sub(1 + 2 * pairs.len());
    if unprotected_count > 0 && verified.v2.is_empty() && verified.v3.is_empty() {
        let count = pluralize(unprotected_count, "other file", "other files");
        let message = format!("the v1 signature does not protect the {count} below {META_INF}");
        warnings.push(Diagnostic::warning(Rule::UnsignedEntry, message));
    }
    Ok(certificates)
}

fn create_missing_error(range: SdkRange, verified: &VerifiedSchemes) -> Error {
    let level = range.min;
    let message = if verified.v2.is_empty() && verified.v3.is_empty() {
        format!("the APK has no signature that API level {level} can verify")
    } else {
        format!("the APK has no v1 signature, which API level {level} requires")
    };
    create_violation(Rule::SchemeMissing, message)
}

fn read_limited<'a>(
    archive: &'a Archive<impl AsRef<[u8]>>,
    entry: &Entry,
    limit: u64,
) -> Result<Cow<'a, [u8]>> {
    if entry.size() > limit {
        let (name, limit) = (entry.name(), limit >> 20);
        return Err(Error::limit_exceeded(format!("entry {name:?} exceeds the limit of {limit} MiB")));
    }
    archive.read_as_jar_verifier(entry)
}

impl<'a> JarManifest<'a> {
    fn parse(bytes: &'a [u8], entries: &HashMap<&[u8], &Entry>, range: SdkRange) -> Result<Self> {
        let mut parsed = parse_sections(bytes);
        let (main, mut sections) = (parsed.next().unwrap_or(Section(&[])), HashMap::default());
        for section in parsed {
            let name = read_new_name(section, JAR_MANIFEST, |name| sections.contains_key(name))?;
            if !entries.contains_key(&name[..]) {
                let message =
                    format!("{JAR_MANIFEST} lists {}, which is not in the archive", quote_name(&name));
                return Err(create_violation(Rule::DigestMismatch, message));
            }
            sections.insert(name, section);
        }
        Ok(Self { bytes, main, sections, range })
    }

    /// Verifies the `.SF` file `name` against this manifest, and returns the entry names that its `content` lists.
    fn verify_signature_file(
        &self,
        name: &str,
        content: &[u8],
        verified: &VerifiedSchemes,
    ) -> Result<HashSet<Vec<u8>>> {
        let mut sections = parse_sections(content);
        let main = sections.next().filter(|main| main.find_attribute("Signature-Version").is_some());
        let main = main.ok_or_else(|| {
            create_violation(Rule::MalformedSignature, format!("{name} has no Signature-Version"))
        })?;
        for version in main.find_attribute(SCHEMES_ATTRIBUTE).unwrap_or_default().split(',') {
            let (scheme, signers) = match version.trim().parse() {
                Ok(2) => (Scheme::V2, &verified.v2),
                Ok(3) => (Scheme::V3, &verified.v3),
                _ => continue,
            };
            if signers.is_empty() && self.range.max >= scheme.min_sdk() {
                return Err(create_stripped_error(name, scheme));
            }
        }

        let mismatch = |subject: &str| {
            create_violation(
                Rule::DigestMismatch,
                format!("{name} does not match {subject} in {JAR_MANIFEST}"),
            )
        };
        // Netscape's signtool names the attributes differently, and omits the empty line after a section.
        let is_signtool = main.find_attribute("Created-By").is_some_and(|tool| tool.contains("signtool"));
        let main_digests = self.select_digests(main, "-Digest-Manifest-Main-Attributes")?;
        if !is_signtool && !main_digests.is_empty() && !matches_digests(self.main.0, &main_digests) {
            return Err(mismatch("the main section"));
        }
        // The digests of the sections count only if that of the whole manifest does not match.
        let whole_digests =
            self.select_digests(main, if is_signtool { "-Digest" } else { "-Digest-Manifest" })?;
        let matches_whole = matches_digests(self.bytes, &whole_digests);
        let mut entry_names = HashSet::default();
        for section in sections {
            let entry_name = read_new_name(section, name, |name| entry_names.contains(name))?;
            if !matches_whole {
                let digests = self.select_digests(section, "-Digest")?;
                let signed_bytes = self.sections.get(&entry_name).map(|&Section(bytes)| {
                    if is_signtool && bytes.ends_with(b"\n\n") { &bytes[..bytes.len() - 1] } else { bytes }
                });
                if !signed_bytes.is_some_and(|bytes| matches_digests(bytes, &digests)) {
                    return Err(mismatch(&format!("the section of {}", quote_name(&entry_name))));
                }
            }
            entry_names.insert(entry_name);
        }
        Ok(entry_names)
    }

    /// Verifies the digests of `entries`, and that the same `signers` cover each. Returns their certificates.
    fn verify_entries<B: AsRef<[u8]> + Sync>(
        &self,
        archive: &Archive<B>,
        entries: &[&Entry],
        signers: &[JarSigner],
    ) -> Result<Vec<Certificate>> {
        archive.check_total_size(entries.iter().copied())?;
        let list_signers = |entry: &Entry| {
            Vec::from_iter(
                (0..signers.len()).filter(|&index| signers[index].entry_names.contains(entry.name_bytes())),
            )
        };
        let expected_signers =
            entries.iter().map(|entry| list_signers(entry)).find(|indices| !indices.is_empty());
        let expected_signers = expected_signers.unwrap_or_default();
        let verify_entry = |entry: &&Entry| {
            let fail = |rule: Rule, reason: &str| {
                Err(create_entry_error(entry.name(), reason).with_code(rule.into()))
            };
            let entry_signers = list_signers(entry);
            let Some(&section) = self.sections.get(entry.name_bytes()).filter(|_| !entry_signers.is_empty())
            else {
                return fail(Rule::UnsignedEntry, "the v1 signature does not cover it");
            };
            if entry_signers != expected_signers {
                return fail(Rule::SignerMismatch, "its v1 signers differ from those of other entries");
            }
            let digests = self.select_digests(section, "-Digest")?;
            if digests.is_empty() {
                let reason =
                    format!("{JAR_MANIFEST} has no digest of it that API level {} supports", self.range.min);
                return fail(Rule::SignatureApiLevel, &reason);
            }
            if !matches_digests(&archive.read_as_jar_verifier(entry)?, &digests) {
                return fail(Rule::DigestMismatch, "its content does not match the v1 signature");
            }
            Ok(())
        };
        let results = map_entries_in_parallel(entries, |entry| entry.size(), verify_entry);
        let mut errors = results.into_iter().filter_map(Result::err);
        match (errors.next(), errors.count()) {
            (Some(error), 0) => Err(error),
            (Some(error), count) => Err(error.with_note(format!("other entries that fail: {count}"))),
            (None, _) => {
                Ok(expected_signers.iter().map(|&index| signers[index].certificate.clone()).collect())
            }
        }
    }

    /// Returns the digests in `section` that the API levels in the range check, from attributes whose names end
    /// with `suffix`. Returns none if the lowest API level finds none.
    fn select_digests(&self, section: Section, suffix: &str) -> Result<Vec<(DigestAlgorithm, Vec<u8>)>> {
        use DigestAlgorithm::*;
        let find_digest =
            |name: &str, algorithm| Some((algorithm, section.find_attribute(&format!("{name}{suffix}"))?));
        let mut digests = Vec::new();
        // Before Android 4.3 the section lists the algorithms to try. Later versions use the strongest one.
        if self.range.min < MIN_SDK_FOR_SHA256 {
            let list = section.find_attribute("Digest-Algorithms").unwrap_or_else(|| "SHA SHA1".into());
            let find_rank =
                |name: &str| list.split_ascii_whitespace().position(|token| token.eq_ignore_ascii_case(name));
            let candidates = LEGACY_DIGESTS.iter().filter(|&&(.., min_sdk)| min_sdk <= self.range.min);
            let ranked = candidates
                .filter_map(|&(name, algorithm, _)| Some((find_rank(name)?, find_digest(name, algorithm)?)));
            let Some((_, digest)) = ranked.min_by_key(|&(rank, _)| rank) else { return Ok(Vec::new()) };
            digests.push(digest);
        }
        if self.range.max >= MIN_SDK_FOR_SHA256 {
            digests.extend(
                [Sha512, Sha384, Sha256, Sha1]
                    .into_iter()
                    .find_map(|algorithm| find_digest(algorithm.name(), algorithm)),
            );
        }
        digests.dedup();
        let decode =
            |(algorithm, text): (_, String)| match Base64Unpadded::decode_vec(text.trim_end_matches('=')) {
                Ok(digest) => Ok((algorithm, digest)),
                Err(_) => Err(create_violation(
                    Rule::MalformedSignature,
                    format!("the v1 digest {text:.100} is not base64"),
                )),
            };
        digests.into_iter().map(decode).collect()
    }
}

/// Returns true if `digests` is not empty, and each is a digest of `bytes`.
fn matches_digests(bytes: &[u8], digests: &[(DigestAlgorithm, Vec<u8>)]) -> bool {
    !digests.is_empty() && digests.iter().all(|(algorithm, digest)| algorithm.digest(bytes) == *digest)
}

/// Returns the entry name of a `section` of `file`. Fails if it has none, or if `is_known` returns true for it.
fn read_new_name(section: Section, file: &str, is_known: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
    let message = match section.read_name() {
        Some(name) if !is_known(&name) => return Ok(name),
        Some(name) => format!("{file} has two sections for {}", quote_name(&name)),
        None => format!("{file} has a section without a name"),
    };
    Err(create_violation(Rule::MalformedSignature, message))
}

fn quote_name(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&name[..name.len().min(u16::MAX.into())]))
}
