//! Verifies the v2, v3 and v3.1 signatures in the APK Signing Block.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;

use dexsmith_base::Rule;

use super::{MAX_SIGNERS, SdkRange, create_stripped_error, create_violation, lineage};
use crate::bytes::read_u32_at;
use crate::key::PublicKey;
use crate::limits::MAX_SIGNATURES;
use crate::sign::algorithm::{BlockAlgorithm, ContentDigest};
use crate::sign::block::{BlockSigner, STRIPPING_PROTECTION, SignerData, Tagged, find_scheme, parse_signers};
use crate::sign::content::{VERITY_BLOCK_SIZE, compute_content_digest};
use crate::sign::create_signature_limit_error;
use crate::signatures::{MAX_SDK, find_signing_block};
use crate::{Archive, Certificate, Error, Result, Scheme};

/// A v3 attribute that contains the lineage of the signer's certificate.
const PROOF_OF_ROTATION: u32 = 0x3ba0_6f8c;
/// A v3 attribute that contains the lowest API level of the v3.1 signature, so that it cannot be stripped.
const ROTATION_MIN_SDK: u32 = 0x559f_8b02;
/// A v3.1 attribute that marks a signer for a preview release, which has the API level of its predecessor.
const ROTATION_ON_DEV_RELEASE: u32 = 0xc2a6_b3ba;

/// A signer whose signatures and content digests are valid.
pub struct VerifiedSigner {
    pub certificate: Certificate,
    /// The certificates that the signer has used, oldest first. Empty if it declares none.
    pub lineage: Vec<Certificate>,
    /// The content digest that Android prefers, which a v4 signature repeats.
    pub content_digest: Vec<u8>,
    sdk_range: SdkRange,
    attributes: Vec<(u32, Vec<u8>)>,
}

pub struct BlockVerifier<'a> {
    range: SdkRange,
    block: &'a [u8],
    entries: &'a [u8],
    directory: &'a [u8],
    /// The end record as it would be without `block`.
    end_record: Vec<u8>,
    /// The content digests that have been computed. All signers share them.
    digests: BTreeMap<ContentDigest, Vec<u8>>,
}

/// Identifies a signer in messages.
#[derive(Clone, Copy)]
pub struct SignerName {
    pub scheme: Scheme,
    pub index: usize,
}

impl<'a> BlockVerifier<'a> {
    /// Returns `None` if Android finds no APK Signing Block in `archive`.
    pub fn new(archive: &'a Archive<impl AsRef<[u8]>>, range: SdkRange) -> Option<Self> {
        let block = find_signing_block(archive.before_directory())?;
        let entries = &archive.before_directory()[..archive.before_directory().len() - block.len()];
        let (directory, end_record) = archive.relocate_directory(entries.len())?;
        Some(Self { range, block, entries, directory, end_record, digests: BTreeMap::new() })
    }

    /// Verifies the v2 signature, if there is one. `has_v3` is true if a v3 signature was verified.
    pub fn verify_v2(&mut self, has_v3: bool) -> Result<Vec<VerifiedSigner>> {
        let signers = self.verify_signers(Scheme::V2)?;
        if signers.len() > MAX_SIGNERS {
            let message =
                format!("the v2 signature has {} signers; Android accepts {MAX_SIGNERS}", signers.len());
            return Err(create_violation(Rule::MalformedSignature, message));
        }
        for version in read_integer_attributes(&signers, STRIPPING_PROTECTION, Scheme::V2)? {
            if version == 3 && !has_v3 && self.range.max >= Scheme::V3.min_sdk() {
                return Err(create_stripped_error("the v2 signature", Scheme::V3));
            }
        }
        Ok(signers)
    }

    /// Verifies the signature of `scheme`, v3 or v3.1, if there is one, and returns its signers in the order of
    /// their API levels. `successors` are the v3.1 signers that take over from a v3 signature.
    pub fn verify_v3(
        &mut self,
        scheme: Scheme,
        successors: &[VerifiedSigner],
    ) -> Result<Vec<VerifiedSigner>> {
        let mut signers = self.verify_signers(scheme)?;
        let rotation_min_sdk = successors.iter().map(|signer| signer.sdk_range.min).min();
        signers.sort_by_key(|signer| signer.sdk_range.max);
        let (Some(first), Some(last)) = (signers.first(), signers.last()) else {
            let error =
                create_violation(Rule::SchemeMissing, "the APK has a v3.1 signature, but no v3 signature");
            return if successors.is_empty() { Ok(signers) } else { Err(error) };
        };
        let fail = |reason: String| Err(create_violation(Rule::SignatureApiLevel, reason));
        if self.range.max >= Scheme::V31.min_sdk() {
            for declared in read_integer_attributes(&signers, ROTATION_MIN_SDK, scheme)? {
                match rotation_min_sdk {
                    None => {
                        return Err(create_stripped_error(
                            format_args!("the {scheme} signature"),
                            Scheme::V31,
                        ));
                    }
                    Some(actual) if actual != declared => {
                        return fail(format!(
                            "the v3 signature declares a v3.1 signature from API level {declared}, but that starts \
                             at {actual}"
                        ));
                    }
                    Some(_) => {}
                }
            }
        }
        for [previous, next] in signers.array_windows() {
            let (end, start) = (previous.sdk_range.max, next.sdk_range.min);
            let is_preview = next.attributes.iter().any(|&(id, _)| id == ROTATION_ON_DEV_RELEASE);
            if start != end + 1 && !(start == end && is_preview) {
                return fail(format!(
                    "one {scheme} signer ends at API level {end}, and the next starts at {start}"
                ));
            }
        }
        // An API level below the first v3.1 signer uses the v3 signature.
        let required_min =
            if scheme == Scheme::V31 { self.range.max } else { self.range.min.max(scheme.min_sdk()) };
        let required_max = rotation_min_sdk.map_or(self.range.max, |level| level.saturating_sub(1));
        let covered = SdkRange { min: first.sdk_range.min, max: last.sdk_range.max };
        if covered.min > required_min || covered.max < required_max {
            let uncovered = if covered.min > required_min { required_min } else { covered.max + 1 };
            return fail(format!("no {scheme} signer applies to API level {uncovered}"));
        }
        Ok(signers)
    }

    /// Verifies each signer of `scheme`. Returns none if the scheme is absent, or no API level in the range knows it.
    fn verify_signers(&mut self, scheme: Scheme) -> Result<Vec<VerifiedSigner>> {
        let Some(value) = find_scheme(self.block, scheme).filter(|_| self.range.max >= scheme.min_sdk())
        else {
            return Ok(Vec::new());
        };
        let signers =
            parse_signers(value, scheme).filter(|signers| !signers.is_empty()).ok_or_else(|| {
                create_violation(
                    Rule::MalformedSignature,
                    format!("the {scheme} signer list is empty or malformed"),
                )
            })?;
        if signers.len() > MAX_SIGNATURES {
            return Err(create_signature_limit_error());
        }
        let verify = |(index, signer)| self.verify_signer(SignerName { scheme, index }, signer);
        signers.iter().enumerate().map(verify).collect()
    }

    fn verify_signer(&mut self, name: SignerName, signer: &BlockSigner) -> Result<VerifiedSigner> {
        let sdk_range = match signer.sdk_range {
            None => SdkRange { min: self.range.min.max(Scheme::V2.min_sdk()), max: self.range.max },
            Some([min, max]) if min <= max && max <= MAX_SDK => SdkRange { min, max },
            Some([min, max]) => {
                return Err(
                    name.create_error(Rule::SignatureApiLevel, format!("its API levels are {min} to {max}"))
                );
            }
        };
        let signatures = select_signatures(&signer.signatures, sdk_range);
        if !signatures.iter().any(|(algorithm, _)| algorithm.min_sdk() <= sdk_range.min) {
            let reason =
                format!("it has no signature with an algorithm that API level {} knows", sdk_range.min);
            return Err(name.create_error(Rule::SignatureApiLevel, reason));
        }
        for &(algorithm, signature) in &signatures {
            name.check_signature(signer.public_key, algorithm, signer.signed_data, signature)?;
        }

        let malformed = |reason| name.create_error(Rule::MalformedSignature, reason);
        let data = SignerData::parse(signer.signed_data, name.scheme)
            .ok_or_else(|| malformed("its signed data is malformed"))?;
        let certificate = name.parse_certificates(&data.certificates, signer.public_key)?;
        if data.sdk_range != signer.sdk_range {
            return Err(
                name.create_error(Rule::SignatureApiLevel, "its API levels differ from those that it signed")
            );
        }
        if !data
            .digests
            .iter()
            .map(|digest| digest.0)
            .eq(signer.signatures.iter().map(|signature| signature.0))
        {
            return Err(malformed("its signatures and its digests have different algorithms"));
        }
        let digests = data
            .digests
            .iter()
            .filter_map(|&(id, digest)| Some((BlockAlgorithm::from_id(id)?.content, digest)));
        for (content, digest) in digests.clone() {
            if signatures.iter().any(|(algorithm, _)| algorithm.content == content) {
                self.check_content_digest(name, content, digest)?;
            }
        }
        let proof =
            data.attributes.iter().find(|&&(id, _)| id == PROOF_OF_ROTATION && name.scheme != Scheme::V2);
        Ok(VerifiedSigner {
            lineage: proof
                .map(|(_, proof)| lineage::verify(name, proof, &certificate))
                .transpose()?
                .unwrap_or_default(),
            certificate,
            content_digest: digests
                .max_by_key(|&(content, _)| content)
                .map(|(_, digest)| digest.into())
                .unwrap_or_default(),
            sdk_range,
            attributes: data.attributes.iter().map(|&(id, value)| (id, value.into())).collect(),
        })
    }

    fn check_content_digest(
        &mut self,
        name: SignerName,
        content: ContentDigest,
        expected: &[u8],
    ) -> Result<()> {
        let is_aligned =
            [self.entries, self.block].iter().all(|part| part.len().is_multiple_of(VERITY_BLOCK_SIZE));
        if content == ContentDigest::VeritySha256 && !is_aligned {
            let reason = "it has a verity digest, but the APK Signing Block is not aligned to 4,096 bytes";
            return Err(name.create_error(Rule::MalformedSignature, reason));
        }
        let sections = [self.entries, self.directory, &self.end_record].map(|section| vec![section]);
        if self.digests.entry(content).or_insert_with(|| compute_content_digest(content, &sections))
            != expected
        {
            let reason = "the APK's content does not match the signed digest; it was modified after signing";
            return Err(name.create_error(Rule::DigestMismatch, reason));
        }
        Ok(())
    }
}

impl SignerName {
    pub fn create_error(self, rule: Rule, reason: impl Display) -> Error {
        create_violation(rule, format!("{} signer #{}: {reason}", self.scheme, self.index + 1))
    }

    /// Fails unless `signature` is a signature of `message` by the encoded `public_key`.
    pub fn check_signature(
        self,
        public_key: &[u8],
        algorithm: BlockAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let key = PublicKey::parse(public_key)
            .map_err(|error| self.create_error(Rule::MalformedSignature, error.message()))?;
        if !key.verify(algorithm.signature, message, signature) {
            return Err(
                self.create_error(Rule::InvalidSignature, "its signature does not match its signed data")
            );
        }
        Ok(())
    }

    /// Parses the certificates in `chain`, and returns the first, which must contain `public_key`.
    pub fn parse_certificates(self, chain: &[&[u8]], public_key: &[u8]) -> Result<Certificate> {
        let chain: Option<Vec<_>> = chain.iter().map(|der| Certificate::from_der(der)).collect();
        let leaf = chain.and_then(|chain| chain.into_iter().next());
        match leaf {
            Some(leaf) if leaf.encode_public_key() == public_key => Ok(leaf),
            Some(_) => {
                Err(self.create_error(Rule::SignerMismatch, "its public key is not that of its certificate"))
            }
            None => {
                Err(self.create_error(Rule::MalformedSignature, "its certificate is missing or malformed"))
            }
        }
    }
}

/// Returns the signatures that some API level up to `sdk_range.max` verifies: of the algorithms that one release
/// added, the first with the strongest digest.
fn select_signatures<'a>(signatures: &[Tagged<'a>], sdk_range: SdkRange) -> Vec<(BlockAlgorithm, &'a [u8])> {
    let known =
        signatures.iter().filter_map(|&(id, signature)| Some((BlockAlgorithm::from_id(id)?, signature)));
    let mut selected = Vec::from_iter(known.filter(|(algorithm, _)| algorithm.min_sdk() <= sdk_range.max));
    selected.sort_by_key(|(algorithm, _)| (algorithm.min_sdk(), Reverse(algorithm.content)));
    selected.dedup_by_key(|(algorithm, _)| algorithm.min_sdk());
    selected
}

/// Returns the value of each attribute of `signers` that has `id`.
fn read_integer_attributes(signers: &[VerifiedSigner], id: u32, scheme: Scheme) -> Result<Vec<u32>> {
    let attributes =
        signers.iter().flat_map(|signer| &signer.attributes).filter(|attribute| attribute.0 == id);
    attributes.map(|(_, value)| read_u32_at(value, 0)).collect::<Option<_>>().ok_or_else(|| {
        create_violation(Rule::MalformedSignature, format!("the {scheme} attribute {id:#010x} is truncated"))
    })
}
