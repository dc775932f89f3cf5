//! Generates an RSA key with a self-signed certificate.

use const_oid::db::rfc5912::SHA_256_WITH_RSA_ENCRYPTION;
use der::asn1::{BitStringRef, UtcTime};
use der::{DateTime, Decode, Encode, Sequence};
use pkcs8::{EncodePrivateKey, EncodePublicKey};
use x509_cert::name::Name;
use x509_cert::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};
use x509_cert::time::{Time, Validity};
use zeroize::Zeroizing;

use super::{DigestAlgorithm, PrivateKey, build_algorithm_identifier, pem};

const SUBJECT: &str = "CN=dexsmith debug";
const RSA_BITS: usize = 2048;

/// An X.509 version 1 `TBSCertificate` (RFC 5280, section 4.1).
#[derive(Sequence)]
struct TbsCertificate<'a> {
    serial_number: u8,
    signature_algorithm: AlgorithmIdentifierRef<'a>,
    issuer: Name,
    validity: Validity,
    subject: Name,
    public_key: SubjectPublicKeyInfoRef<'a>,
}

#[derive(Sequence)]
struct SignedCertificate<'a> {
    tbs_certificate: TbsCertificate<'a>,
    signature_algorithm: AlgorithmIdentifierRef<'a>,
    signature: BitStringRef<'a>,
}

/// Returns a new key and a certificate that never expires, in PEM. The key is RSA, because Android versions
/// before 4.3 do not support EC keys.
pub fn generate_pem() -> Result<Zeroizing<String>, Box<dyn std::error::Error>> {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, RSA_BITS)?;
    let mut text = pem::encode_block("PRIVATE KEY", key.to_pkcs8_der()?.as_bytes());

    let public_key = key.to_public_key().to_public_key_der()?;
    let signature_algorithm = build_algorithm_identifier(SHA_256_WITH_RSA_ENCRYPTION);
    let not_before = UtcTime::from_date_time(DateTime::new(2000, 1, 1, 0, 0, 0)?)?;
    let tbs_certificate = TbsCertificate {
        serial_number: 1,
        signature_algorithm,
        issuer: SUBJECT.parse()?,
        validity: Validity::new(not_before.into(), Time::INFINITY),
        subject: SUBJECT.parse()?,
        public_key: SubjectPublicKeyInfoRef::from_der(public_key.as_bytes())?,
    };
    let signature = PrivateKey::Rsa(key.into()).sign(DigestAlgorithm::Sha256, &tbs_certificate.to_der()?)?;
    let certificate = SignedCertificate {
        tbs_certificate,
        signature_algorithm,
        signature: BitStringRef::from_bytes(&signature)?,
    };
    text.push_str(&pem::encode_block("CERTIFICATE", &certificate.to_der()?));
    Ok(text)
}
