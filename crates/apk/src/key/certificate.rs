//! X.509 certificates.

use std::fmt;

use der::{AnyRef, Encode, Tag};
use x509_parser::prelude::{FromDer, ParsedExtension, X509Certificate, X509Name};

use super::public::normalize_public_key;
use super::{DigestAlgorithm, PublicKey, x509};
use crate::Result;

/// An X.509 certificate, in its original encoding. Android compares signers by these bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Certificate {
    der: Vec<u8>,
}

impl Certificate {
    pub(crate) fn from_der(der: &[u8]) -> Option<Self> {
        let (rest, _) = X509Certificate::from_der(der).ok()?;
        Some(Self { der: der[..der.len() - rest.len()].to_vec() })
    }

    fn parse(&self) -> X509Certificate<'_> {
        X509Certificate::from_der(&self.der).expect("`from_der` validated the encoding").1
    }

    /// The DER encoding.
    pub fn der(&self) -> &[u8] {
        &self.der
    }

    /// The subject, in the order that apksigner and keytool print: `CN=Android Debug, O=Android, C=US`. The
    /// text is untrusted, and may contain any character.
    pub fn subject(&self) -> String {
        let parsed = self.parse();
        let mut parts: Vec<_> = parsed.subject().iter().cloned().collect();
        parts.reverse();
        X509Name::new(parts, &[]).to_string()
    }

    /// The SHA-256 fingerprint, in lowercase hexadecimal.
    pub fn sha256(&self) -> String {
        self.compute_fingerprint(DigestAlgorithm::Sha256)
    }

    /// The SHA-1 fingerprint, in lowercase hexadecimal.
    pub fn sha1(&self) -> String {
        self.compute_fingerprint(DigestAlgorithm::Sha1)
    }

    fn compute_fingerprint(&self, algorithm: DigestAlgorithm) -> String {
        hex::encode(algorithm.digest(&self.der))
    }

    pub(crate) fn parse_public_key(&self) -> Result<PublicKey> {
        PublicKey::parse(self.parse().public_key().raw)
    }

    /// Returns the `SubjectPublicKeyInfo` in DER, which is how Android compares it with a signer's public key. It
    /// differs from the certificate's bytes if, for example, an RSA modulus lacks its leading zero.
    pub(crate) fn encode_public_key(&self) -> Vec<u8> {
        let raw = self.parse().tbs_certificate.subject_pki.raw;
        normalize_public_key(raw).unwrap_or_else(|| raw.to_vec())
    }

    /// Returns the encoded subject and the encoded issuer.
    pub(crate) fn encode_subject_and_issuer(&self) -> (Vec<u8>, Vec<u8>) {
        let parsed = self.parse();
        (parsed.subject().as_raw().to_vec(), parsed.issuer().as_raw().to_vec())
    }

    /// Returns true if the certificate has the encoded name `issuer` and the content octets `serial_number`. Like
    /// Java, ignores redundant leading bytes in the number.
    pub(crate) fn has_issuer_and_serial(&self, issuer: &[u8], serial_number: &[u8]) -> bool {
        fn minimize_integer(mut bytes: &[u8]) -> &[u8] {
            while let [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = bytes {
                bytes = &bytes[1..];
            }
            bytes
        }
        let parsed = self.parse();
        minimize_integer(parsed.raw_serial()) == minimize_integer(serial_number)
            && x509::are_names_equal(parsed.issuer().as_raw(), issuer)
    }

    /// Returns the reason that Android rejects this certificate in a v1 signature, if it does.
    pub(crate) fn find_v1_restriction(&self) -> Option<&'static str> {
        self.parse().extensions().iter().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::UnsupportedExtension { .. } | ParsedExtension::ParseError { .. }
                if extension.critical =>
            {
                Some("the certificate has an unsupported critical extension")
            }
            ParsedExtension::KeyUsage(usage) if !usage.digital_signature() && !usage.non_repudiation() => {
                Some("the certificate's key usage allows neither digitalSignature nor nonRepudiation")
            }
            _ => None,
        })
    }

    /// Encodes the content of the PKCS#7 `IssuerAndSerialNumber` that identifies this certificate.
    pub(crate) fn encode_issuer_and_serial(&self) -> der::Result<Vec<u8>> {
        let parsed = self.parse();
        Ok([parsed.issuer().as_raw(), &AnyRef::new(Tag::Integer, parsed.raw_serial())?.to_der()?].concat())
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate")
            .field("subject", &self.subject())
            .field("sha256", &self.sha256())
            .finish()
    }
}
