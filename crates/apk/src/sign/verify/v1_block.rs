//! Verifies the PKCS#7 signature block file of a v1 signer against its signature file.

use const_oid::db::rfc5911::{ID_CONTENT_TYPE, ID_MESSAGE_DIGEST};
use dexsmith_base::Rule;

use super::{SdkRange, create_violation};
use crate::key::ber::{Value, tag};
use crate::key::x509::is_valid_certificate;
use crate::key::{DigestAlgorithm, KeyAlgorithm, SignatureAlgorithm, format_oid};
use crate::limits::MAX_SIGNATURES;
use crate::sign::create_signature_limit_error;
use crate::sign::pkcs7::{SignedData, SignerInfo, decode_signature_oid};
use crate::signatures::MAX_SDK;
use crate::{Certificate, Error, Result, Scheme};

/// The API level that first verified signed attributes correctly.
const MIN_SDK_FOR_SIGNED_ATTRIBUTES: u32 = 19;

struct BlockFile<'a> {
    name: &'a str,
    signed_data: SignedData<'a>,
    certificates: Vec<Certificate>,
    range: SdkRange,
}

/// Verifies that `block`, the content of the entry `name`, signs `signature_file`. Returns the signer's certificate.
pub fn verify(name: &str, block: &[u8], signature_file: &[u8], range: SdkRange) -> Result<Certificate> {
    let malformed = |reason| create_violation(Rule::MalformedSignature, format!("{name}: {reason}"));
    let signed_data = SignedData::parse(block).ok_or_else(|| malformed("not a PKCS#7 signature"))?;
    if signed_data.signers.len() > MAX_SIGNATURES {
        return Err(create_signature_limit_error());
    }
    let certificates = signed_data
        .certificates
        .iter()
        .map(|value| Certificate::from_der(value.encoded).filter(|_| is_valid_certificate(value.encoded)));
    let certificates =
        certificates.collect::<Option<_>>().ok_or_else(|| malformed("a certificate is malformed"))?;
    let file = BlockFile { name, signed_data, certificates, range };

    // Before Android 7.0 only the first signer counts. Later versions use the first one that verifies.
    let signer_count = if range.min < Scheme::V2.min_sdk() { 1 } else { MAX_SIGNATURES };
    let mut verified = None;
    for signer in file.signed_data.signers.iter().take(signer_count) {
        verified = verified.or(file.verify_signer(signer, signature_file)?);
    }
    verified
        .cloned()
        .ok_or_else(|| file.create_error(Rule::InvalidSignature, "it is not a signature of its .SF file"))
}

impl BlockFile<'_> {
    fn create_error(&self, rule: Rule, reason: &str) -> Error {
        create_violation(rule, format!("{}: {reason}", self.name))
    }

    /// Returns the certificate of `signer`, or `None` if it did not sign `signature_file`.
    fn verify_signer(&self, signer: &SignerInfo, signature_file: &[u8]) -> Result<Option<&Certificate>> {
        let malformed = |reason: &str| self.create_error(Rule::MalformedSignature, reason);
        let (digest, algorithm) = self.select_algorithms(signer)?;
        let certificate = self.certificates.iter().find(|certificate| signer.is_identified_by(certificate));
        let certificate =
            certificate.ok_or_else(|| malformed("it does not contain its signer's certificate"))?;
        if let Some(reason) = certificate.find_v1_restriction() {
            return Err(malformed(reason));
        }
        let key = certificate.parse_public_key().map_err(|error| malformed(error.message()))?;
        let is_valid = match signer.signed_attributes {
            None => key.verify(algorithm, signature_file, &signer.signature),
            // The signature covers the attributes as a `SET`, instead of with their implicit tag.
            Some(attributes) => {
                self.verify_attributes(attributes, &digest.digest(signature_file))?
                    && key.verify(
                        algorithm,
                        &[&[tag::SET], &attributes.encoded[1..]].concat(),
                        &signer.signature,
                    )
            }
        };
        Ok(is_valid.then_some(certificate))
    }

    /// Returns the digest algorithm and the signature algorithm of `signer`. Fails unless all API levels in the
    /// range support their combination.
    fn select_algorithms(&self, signer: &SignerInfo) -> Result<(DigestAlgorithm, SignatureAlgorithm)> {
        let algorithms =
            DigestAlgorithm::from_oid(signer.digest_oid).zip(decode_signature_oid(signer.signature_oid));
        let supported =
            algorithms.map_or(&[][..], |(digest, (key, implied))| list_api_levels(digest, key, implied));
        let containing = supported.iter().find(|&&(min, max)| (min..=max).contains(&self.range.min));
        match (algorithms, containing) {
            (Some((digest, (key, implied))), Some(&(_, max))) if max >= self.range.max => {
                Ok((digest, SignatureAlgorithm { key, digest: implied.unwrap_or(digest), is_pss: false }))
            }
            _ => {
                let level = containing.map_or(self.range.min, |&(_, max)| max + 1);
                let (digest, signature) = (format_oid(signer.digest_oid), format_oid(signer.signature_oid));
                let reason =
                    format!("API level {level} does not support the digest {digest} with {signature}");
                Err(self.create_error(Rule::SignatureApiLevel, &reason))
            }
        }
    }

    /// Returns true if the signed `attributes` contain the content type and `digest`, that of the signature file.
    fn verify_attributes(&self, attributes: Value, digest: &[u8]) -> Result<bool> {
        if self.range.min < MIN_SDK_FOR_SIGNED_ATTRIBUTES {
            let reason =
                format!("it has signed attributes, which need API level {MIN_SDK_FOR_SIGNED_ATTRIBUTES}");
            return Err(self.create_error(Rule::SignatureApiLevel, &reason));
        }
        let malformed = || {
            self.create_error(
                Rule::MalformedSignature,
                "a signed attribute is missing, repeated or malformed",
            )
        };
        let mut attributes = attributes.fields().read_attributes().ok_or_else(malformed)?;
        attributes.sort_by_key(|attribute| attribute.oid);
        if attributes.array_windows().any(|[left, right]| left.oid == right.oid) {
            return Err(malformed());
        }
        let read_value = |oid: &[u8], tag: u8| match attributes
            .iter()
            .find(|attribute| attribute.oid == oid)
            .map(|attribute| &attribute.values[..])
        {
            Some([value]) if value.tag == tag => Ok(value.content),
            _ => Err(malformed()),
        };
        // Android checks the content type from version 7.0.
        let has_content_type = self.range.max < Scheme::V2.min_sdk()
            || read_value(ID_CONTENT_TYPE.as_bytes(), tag::OID)? == self.signed_data.content_type.as_bytes();
        Ok(has_content_type && read_value(ID_MESSAGE_DIGEST.as_bytes(), tag::OCTET_STRING)? == digest)
    }
}

/// Returns the inclusive ranges of API levels that verify a signer with the digest algorithm `digest` and a
/// signature algorithm for `key`. `implied` is the digest that the signature algorithm's OID names, if any.
fn list_api_levels(
    digest: DigestAlgorithm,
    key: KeyAlgorithm,
    implied: Option<DigestAlgorithm>,
) -> &'static [(u32, u32)] {
    use DigestAlgorithm::*;
    use KeyAlgorithm::*;
    match (key, digest, implied) {
        (Rsa, Sha224, Some(Sha256)) | (Rsa, Sha256, Some(Sha1)) | (Rsa, Sha512, Some(Sha384)) => &[(21, 21)],
        (_, _, Some(implied)) if implied != digest => &[(21, 23)],
        (Rsa, Md5, None) | (Rsa, Sha1, _) | (Dsa, Sha1, None) => &[(0, MAX_SDK)],
        (Rsa, Md5 | Sha224, _) => &[(0, 8), (21, MAX_SDK)],
        (Rsa, Sha256, _) => &[(0, 8), (18, MAX_SDK)],
        (Dsa, Sha1, Some(_)) => &[(9, MAX_SDK)],
        (Dsa, Sha224 | Sha256, None) => &[(22, MAX_SDK)],
        (Dsa, Md5 | Sha384 | Sha512, _) | (Ec, Md5, _) => &[],
        (Ec, Sha1, _) | (Ec, Sha256, None) | (Rsa | Ec, Sha384 | Sha512, None) => &[(18, MAX_SDK)],
        _ => &[(21, MAX_SDK)],
    }
}
