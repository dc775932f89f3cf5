//! Public keys, and the verification of their signatures.

use std::ops::RangeInclusive;

use const_oid::db::rfc5912::{
    ID_DSA, ID_EC_PUBLIC_KEY, RSA_ENCRYPTION, SECP_256_R_1, SECP_384_R_1, SECP_521_R_1,
};
use der::Encode;
use der::asn1::{BitStringRef, ObjectIdentifier, UintRef};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::BoxedUint;
use x509_cert::spki::SubjectPublicKeyInfoRef;

use super::ber::{Algorithm, Reader, Value, tag};
use super::build_algorithm_identifier;
use super::digest::{DigestAlgorithm, with_hasher};
use crate::limits::{MAX_DSA_BITS, MAX_RSA_BITS};
use crate::{Error, Result};

/// The shortest RSA or DSA modulus that Java accepts, in bits.
const MIN_MODULUS_BITS: usize = 512;
const RSA_BITS: RangeInclusive<usize> = MIN_MODULUS_BITS..=MAX_RSA_BITS;
/// The sizes of a DSA subgroup order that FIPS 186 defines, in bits.
const DSA_ORDER_BITS: [u32; 3] = [160, 224, 256];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAlgorithm {
    Rsa,
    Dsa,
    Ec,
}

#[derive(Clone, Copy)]
pub enum Curve {
    P256,
    P384,
    P521,
}

#[derive(PartialEq)]
pub enum PublicKey {
    Rsa(rsa::PublicKey),
    Dsa(dsa::VerifyingKey),
    P256(p256::ecdsa::VerifyingKey),
    P384(p384::ecdsa::VerifyingKey),
    P521(p521::ecdsa::VerifyingKey),
}

/// The algorithms of one signature.
#[derive(Clone, Copy)]
pub struct SignatureAlgorithm {
    pub key: KeyAlgorithm,
    pub digest: DigestAlgorithm,
    /// Whether an RSA signature has PSS padding, with a salt of the digest's size, instead of PKCS#1 v1.5 padding.
    pub is_pss: bool,
}

impl KeyAlgorithm {
    pub fn from_oid(oid: ObjectIdentifier) -> Result<Self> {
        let algorithm = [Self::Rsa, Self::Dsa, Self::Ec].into_iter().find(|algorithm| algorithm.oid() == oid);
        algorithm
            .ok_or_else(|| create_unsupported_key_error(format!("the key algorithm is {}", format_oid(oid))))
    }

    pub fn oid(self) -> ObjectIdentifier {
        match self {
            Self::Rsa => RSA_ENCRYPTION,
            Self::Dsa => ID_DSA,
            Self::Ec => ID_EC_PUBLIC_KEY,
        }
    }

    /// The name, which is also the extension of a v1 signature block file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rsa => "RSA",
            Self::Dsa => "DSA",
            Self::Ec => "EC",
        }
    }
}

impl Curve {
    /// Parses the `ECParameters` of a key.
    pub fn parse(parameters: Option<Value>) -> Result<Self> {
        match Reader::new(parameters.ok_or_else(create_malformed_key_error)?.encoded).read_oid() {
            Some(SECP_256_R_1) => Ok(Self::P256),
            Some(SECP_384_R_1) => Ok(Self::P384),
            Some(SECP_521_R_1) => Ok(Self::P521),
            Some(oid) => {
                Err(create_unsupported_key_error(format!("the key is on the curve {}", format_oid(oid))))
            }
            None => Err(Error::invalid_operation(
                "the EC key has explicit curve parameters, and Android requires a named curve",
            )
            .with_help(
                "convert it with `openssl ec -in KEY -param_enc named_curve -out named.pem`, and issue a \
                 certificate for the result",
            )),
        }
    }
}

impl PublicKey {
    /// Parses a `SubjectPublicKeyInfo`.
    pub fn parse(encoded: &[u8]) -> Result<Self> {
        let (algorithm, bits) = split_public_key_info(encoded).ok_or_else(create_malformed_key_error)?;
        let key = match KeyAlgorithm::from_oid(algorithm.oid)? {
            KeyAlgorithm::Rsa => {
                let mut fields = Reader::new(bits).read_sequence().ok_or_else(create_malformed_key_error)?;
                let [modulus, exponent] = read_integers(&mut fields)?;
                let (modulus, exponent) = decode_rsa_components(modulus, exponent)?;
                rsa::PublicKey::new_with_size_limits(modulus, exponent, RSA_BITS).ok().map(Self::Rsa)
            }
            KeyAlgorithm::Dsa => {
                let mut fields = algorithm.parameters.ok_or_else(create_malformed_key_error)?.fields();
                let components = create_dsa_components(read_integers(&mut fields)?)?;
                let [y] = read_integers(&mut Reader::new(bits))?;
                let y = decode_integer(y, components.p().bits_precision())?;
                dsa::VerifyingKey::from_components(components, y).ok().map(Self::Dsa)
            }
            KeyAlgorithm::Ec => match Curve::parse(algorithm.parameters)? {
                Curve::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(bits).ok().map(Self::P256),
                Curve::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(bits).ok().map(Self::P384),
                Curve::P521 => p521::ecdsa::VerifyingKey::from_sec1_bytes(bits).ok().map(Self::P521),
            },
        };
        key.ok_or_else(create_malformed_key_error)
    }

    /// Returns true if `signature` is this key's signature of `message` with `algorithm`.
    pub fn verify(&self, algorithm: SignatureAlgorithm, message: &[u8], signature: &[u8]) -> bool {
        fn verify_der<'a, S: TryFrom<&'a [u8]>>(
            key: &impl PrehashVerifier<S>,
            digest: &[u8],
            der: &'a [u8],
        ) -> bool {
            S::try_from(der).is_ok_and(|signature| key.verify_prehash(digest, &signature).is_ok())
        }
        let digest = &algorithm.digest.digest(message);
        match (self, algorithm.key) {
            (Self::Rsa(key), KeyAlgorithm::Rsa) if algorithm.is_pss => {
                with_hasher!(algorithm.digest, Hasher => key.pss_verify_prehash::<Hasher>(digest, signature).is_ok())
            }
            (Self::Rsa(key), KeyAlgorithm::Rsa) => {
                with_hasher!(algorithm.digest, Hasher => key.pkcs1v15_verify_prehash::<Hasher>(digest, signature).is_ok())
            }
            (Self::Dsa(key), KeyAlgorithm::Dsa) => verify_der::<dsa::Signature>(key, digest, signature),
            (Self::P256(key), KeyAlgorithm::Ec) => {
                verify_der::<p256::ecdsa::DerSignature>(key, digest, signature)
            }
            (Self::P384(key), KeyAlgorithm::Ec) => {
                verify_der::<p384::ecdsa::DerSignature>(key, digest, signature)
            }
            (Self::P521(key), KeyAlgorithm::Ec) => {
                verify_der::<p521::ecdsa::DerSignature>(key, digest, signature)
            }
            _ => false,
        }
    }
}

/// Converts a `SubjectPublicKeyInfo` to DER. An RSA modulus that lacks its leading zero gets one.
pub(super) fn normalize_public_key(encoded: &[u8]) -> Option<Vec<u8>> {
    let Some((_, bits)) =
        split_public_key_info(encoded).filter(|(algorithm, _)| algorithm.oid == RSA_ENCRYPTION)
    else {
        return Reader::new(encoded).read_any()?.to_der();
    };
    let [modulus, exponent] = read_integers(&mut Reader::new(bits).read_sequence()?).ok()?;
    let encode = || {
        let key = [UintRef::new(modulus)?, UintRef::new(exponent)?].to_der()?;
        let algorithm = build_algorithm_identifier(RSA_ENCRYPTION);
        SubjectPublicKeyInfoRef { algorithm, subject_public_key: BitStringRef::from_bytes(&key)? }.to_der()
    };
    encode().ok()
}

fn split_public_key_info(encoded: &[u8]) -> Option<(Algorithm<'_>, &[u8])> {
    let mut fields = Reader::new(encoded).read_sequence()?;
    // The first content octet of a `BIT STRING` is its number of unused bits.
    Some((fields.read_algorithm()?, fields.read(tag::BIT_STRING)?.content.strip_prefix(&[0])?))
}

pub(super) fn read_integers<'a, const N: usize>(fields: &mut Reader<'a>) -> Result<[&'a [u8]; N]> {
    let mut integers = [&[][..]; N];
    for integer in &mut integers {
        *integer = fields.read_unsigned().ok_or_else(create_malformed_key_error)?;
    }
    Ok(integers)
}

/// Decodes the big-endian `bytes`. Fails if they need more than `precision` bits.
pub(super) fn decode_integer(bytes: &[u8], precision: u32) -> Result<BoxedUint> {
    BoxedUint::from_be_slice(bytes, precision).map_err(|_| create_malformed_key_error())
}

/// Decodes the `modulus` of a key of `algorithm`. Fails if its size in bits is outside `range`.
fn decode_modulus(
    modulus: &[u8],
    algorithm: KeyAlgorithm,
    range: RangeInclusive<usize>,
) -> Result<BoxedUint> {
    let bit_count = modulus.len() * 8 - modulus.first().map_or(0, |byte| byte.leading_zeros() as usize);
    if !range.contains(&bit_count) {
        let (name, min, max) = (algorithm.name(), range.start(), range.end());
        return Err(Error::invalid_operation(format!(
            "the {name} key has {bit_count} bits; the supported range is {min} to {max}"
        )));
    }
    decode_integer(modulus, modulus.len() as u32 * 8)
}

pub(super) fn decode_rsa_components(modulus: &[u8], exponent: &[u8]) -> Result<(BoxedUint, BoxedUint)> {
    Ok((decode_modulus(modulus, KeyAlgorithm::Rsa, RSA_BITS)?, decode_integer(exponent, u64::BITS)?))
}

pub(super) fn create_dsa_components([p, q, g]: [&[u8]; 3]) -> Result<dsa::Components> {
    let p = decode_modulus(p, KeyAlgorithm::Dsa, MIN_MODULUS_BITS..=MAX_DSA_BITS)?;
    let (q, g) =
        (decode_integer(q, q.len().clamp(1, 32) as u32 * 8)?, decode_integer(g, p.bits_precision())?);
    if !DSA_ORDER_BITS.contains(&q.bit_width()) || q.to_odd().is_none().into() {
        return Err(create_malformed_key_error());
    }
    // The checked constructor takes only four pairs of sizes. keytool and OpenSSL generate others too.
    dsa::Components::from_components_unchecked(p, q, g).map_err(|_| create_malformed_key_error())
}

/// Returns the name of `oid` with its number, or only the number if the name is unknown.
pub fn format_oid(oid: ObjectIdentifier) -> String {
    const CURVES: [(&str, &str); 4] = [
        ("1.3.132.0.10", "secp256k1"),
        ("1.3.36.3.3.2.8.1.1.7", "brainpoolP256r1"),
        ("1.3.36.3.3.2.8.1.1.11", "brainpoolP384r1"),
        ("1.3.36.3.3.2.8.1.1.13", "brainpoolP512r1"),
    ];
    let number = oid.to_string();
    let curve = CURVES.iter().find(|(curve_oid, _)| *curve_oid == number).map(|&(_, name)| name);
    match curve.or_else(|| const_oid::db::DB.by_oid(&oid)) {
        Some(name) => format!("{} ({number})", name.trim_start_matches("id-")),
        None => number,
    }
}

pub(super) fn create_malformed_key_error() -> Error {
    Error::invalid_operation("the key is malformed")
}

fn create_unsupported_key_error(reason: String) -> Error {
    Error::invalid_operation(format!("{reason}; an APK needs RSA, DSA, or EC on P-256, P-384 or P-521"))
        .with_help(
            "no conversion exists; create a key with `keytool -genkeypair -keyalg RSA -keystore release.p12`",
        )
}
