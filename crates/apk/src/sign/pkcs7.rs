//! The PKCS#7 `SignedData` of a v1 signature. It is written in the minimal form that every Android version parses.
//!
//! `cms::signed_data` is unsuitable here. It sorts the certificate chain and re-encodes each certificate and
//! issuer name, but Android identifies a signer by the exact bytes, which need not be canonical DER.

use std::borrow::Cow;

use cms::content_info::{CmsVersion, ContentInfo};
use cms::signed_data::EncapsulatedContentInfo;
use const_oid::db::rfc5911::{ID_DATA, ID_SIGNED_DATA};
use der::asn1::{ObjectIdentifier, OctetStringRef, SetOfVec};
use der::{Any, AnyRef, Encode, Sequence, Tag, TagNumber, ValueOrd};
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::key::ber::{Reader, Value, tag};
use crate::key::{DigestAlgorithm, KeyAlgorithm, build_algorithm_identifier};
use crate::{Certificate, Error, Result, SigningKey};

/// The tag of `certificates [0] IMPLICIT`.
const CERTIFICATES_TAG: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };

/// The signature algorithms whose OID also names a digest.
const COMBINED_ALGORITHMS: [(ObjectIdentifier, KeyAlgorithm, DigestAlgorithm); 14] = {
    use DigestAlgorithm::*;
    use KeyAlgorithm::*;
    use const_oid::db::rfc5912::*;
    [
        (MD_5_WITH_RSA_ENCRYPTION, Rsa, Md5),
        (SHA_1_WITH_RSA_ENCRYPTION, Rsa, Sha1),
        (SHA_224_WITH_RSA_ENCRYPTION, Rsa, Sha224),
        (SHA_256_WITH_RSA_ENCRYPTION, Rsa, Sha256),
        (SHA_384_WITH_RSA_ENCRYPTION, Rsa, Sha384),
        (SHA_512_WITH_RSA_ENCRYPTION, Rsa, Sha512),
        (DSA_WITH_SHA_1, Dsa, Sha1),
        (DSA_WITH_SHA_224, Dsa, Sha224),
        (DSA_WITH_SHA_256, Dsa, Sha256),
        (ObjectIdentifier::new_unwrap("1.2.840.10045.4.1"), Ec, Sha1),
        (ECDSA_WITH_SHA_224, Ec, Sha224),
        (ECDSA_WITH_SHA_256, Ec, Sha256),
        (ECDSA_WITH_SHA_384, Ec, Sha384),
        (ECDSA_WITH_SHA_512, Ec, Sha512),
    ]
};

/// An existing signature, or a bundle of certificates without signers.
pub struct SignedData<'a> {
    pub content_type: ObjectIdentifier,
    pub certificates: Vec<Value<'a>>,
    pub signers: Vec<SignerInfo<'a>>,
}

pub struct SignerInfo<'a> {
    /// An `IssuerAndSerialNumber`, or a subject key identifier, which Android does not support.
    identifier: Value<'a>,
    pub digest_oid: ObjectIdentifier,
    pub signed_attributes: Option<Value<'a>>,
    pub signature_oid: ObjectIdentifier,
    pub signature: Cow<'a, [u8]>,
}

/// RFC 5652, section 5.1, without revocation lists.
#[derive(Sequence)]
struct NewSignedData<'a> {
    version: CmsVersion,
    digest_algorithms: SetOfVec<AlgorithmIdentifierRef<'a>>,
    content_info: EncapsulatedContentInfo,
    certificates: AnyRef<'a>,
    signer_infos: SetOfVec<NewSignerInfo<'a>>,
}

/// RFC 5652, section 5.3, without attributes.
#[derive(Sequence, ValueOrd)]
struct NewSignerInfo<'a> {
    version: CmsVersion,
    issuer_and_serial: AnyRef<'a>,
    digest_algorithm: AlgorithmIdentifierRef<'a>,
    signature_algorithm: AlgorithmIdentifierRef<'a>,
    signature: &'a OctetStringRef,
}

/// Returns a detached signature of `content`, without signed attributes.
pub fn sign_detached(key: &SigningKey, digest_algorithm: DigestAlgorithm, content: &[u8]) -> Result<Vec<u8>> {
    let signature = key.sign(digest_algorithm, content)?;
    let signature_algorithm = build_algorithm_identifier(match (key.algorithm(), digest_algorithm) {
        // API level 21 accepts DSA with SHA-256 only under the combined OID.
        (KeyAlgorithm::Dsa, DigestAlgorithm::Sha256) => const_oid::db::rfc5912::DSA_WITH_SHA_256,
        (algorithm, _) => algorithm.oid(),
    });
    let digest_algorithm = build_algorithm_identifier(digest_algorithm.oid());
    let encode = || {
        let issuer_and_serial = key.certificate().encode_issuer_and_serial()?;
        let chain: Vec<u8> = key.chain().iter().flat_map(Certificate::der).copied().collect();
        let signer_info = NewSignerInfo {
            version: CmsVersion::V1,
            issuer_and_serial: AnyRef::new(Tag::Sequence, &issuer_and_serial)?,
            digest_algorithm,
            signature_algorithm,
            signature: OctetStringRef::new(&signature)?,
        };
        let signed_data = NewSignedData {
            version: CmsVersion::V1,
            digest_algorithms: [digest_algorithm].try_into()?,
            content_info: EncapsulatedContentInfo { econtent_type: ID_DATA, econtent: None },
            certificates: AnyRef::new(CERTIFICATES_TAG, &chain)?,
            signer_infos: [signer_info].try_into()?,
        };
        ContentInfo { content_type: ID_SIGNED_DATA, content: Any::encode_from(&signed_data)? }.to_der()
    };
    encode().map_err(|error| Error::invalid_operation(format!("cannot encode the PKCS#7 signature: {error}")))
}

/// Returns the key algorithm of the signature algorithm `oid`, and the digest that it names, if any.
pub fn decode_signature_oid(oid: ObjectIdentifier) -> Option<(KeyAlgorithm, Option<DigestAlgorithm>)> {
    match COMBINED_ALGORITHMS.iter().find(|algorithm| algorithm.0 == oid) {
        Some(&(_, key, digest)) => Some((key, Some(digest))),
        None => Some((KeyAlgorithm::from_oid(oid).ok()?, None)),
    }
}

impl<'a> SignedData<'a> {
    /// Parses the `ContentInfo` at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let content_info = Reader::new(bytes).read_sequence()?.read_typed_content();
        let mut fields = content_info.filter(|(oid, _)| *oid == ID_SIGNED_DATA)?.1.read_sequence()?;
        let (_version, mut digest_algorithms) = (fields.read_u32()?, fields.read(tag::SET)?.fields());
        while !digest_algorithms.is_empty() {
            digest_algorithms.read_algorithm()?;
        }
        let mut content_info = fields.read_sequence()?;
        let (content_type, _content) = (content_info.read_oid()?, content_info.read_remaining()?);
        let certificates =
            fields.read(tag::CONTEXT_0).map_or(Reader::new(&[]), Value::fields).read_remaining()?;
        let _revocation_lists = fields.read(tag::CONTEXT_1);
        let signers = fields.read(tag::SET)?.fields().read_remaining()?;
        let signers = signers
            .into_iter()
            .map(|signer| SignerInfo::parse(Reader::new(signer.encoded).read_sequence()?))
            .collect::<Option<_>>()?;
        Some(Self { content_type, certificates, signers })
    }

    /// Returns the certificate that the first signer identifies, or else the first certificate.
    pub fn find_signer_certificate(&self) -> Option<Certificate> {
        let signer = self.signers.first()?;
        let mut certificates =
            self.certificates.iter().filter_map(|value| Certificate::from_der(value.encoded));
        certificates
            .clone()
            .find(|certificate| signer.is_identified_by(certificate))
            .or_else(|| certificates.next())
    }
}

impl<'a> SignerInfo<'a> {
    fn parse(mut fields: Reader<'a>) -> Option<Self> {
        let _version = fields.read_u32()?;
        Some(Self {
            identifier: fields.read_any()?,
            digest_oid: fields.read_algorithm()?.oid,
            signed_attributes: fields.read(tag::CONTEXT_0),
            signature_oid: fields.read_algorithm()?.oid,
            signature: fields.read_octets()?,
        })
    }

    pub fn is_identified_by(&self, certificate: &Certificate) -> bool {
        let mut fields = self.identifier.fields();
        let identifier = fields.read_any().zip(fields.read(tag::INTEGER));
        self.identifier.tag == tag::SEQUENCE
            && identifier.is_some_and(|(issuer, serial)| {
                certificate.has_issuer_and_serial(issuer.encoded, serial.content)
            })
    }
}
