//! Private keys: their unencrypted encodings, and signing.

use p256::ecdsa::signature::SignatureEncoding;
use p256::ecdsa::signature::hazmat::PrehashSigner;
use zeroize::Zeroizing;

use super::ber::{Reader, Value, strip_leading_zeros, tag};
use super::digest::{DigestAlgorithm, with_hasher};
use super::public::{
    Curve, KeyAlgorithm, PublicKey, create_dsa_components, create_malformed_key_error, decode_integer,
    decode_rsa_components, read_integers,
};
use crate::{Error, Result};

/// The number of fields in OpenSSL's traditional encoding of a DSA key: version, p, q, g, y and x.
const DSA_FIELD_COUNT: usize = 6;

pub enum PrivateKey {
    Rsa(Box<rsa::PrivateKey>),
    Dsa(dsa::SigningKey),
    P256(p256::ecdsa::SigningKey),
    P384(p384::ecdsa::SigningKey),
    P521(Box<p521::ecdsa::SigningKey>),
}

impl PrivateKey {
    /// Parses a key in PKCS#8, PKCS#1 or SEC 1, or a DSA key in OpenSSL's traditional encoding. Bytes after it
    /// are ignored.
    pub fn parse(encoded: &[u8]) -> Result<Self> {
        let fields = Reader::new(encoded).read_sequence();
        let values = fields.and_then(Reader::read_remaining).unwrap_or_default();
        match (Vec::from_iter(values.iter().map(|value| value.tag)).as_slice(), fields) {
            ([tag::INTEGER, tag::SEQUENCE, ..], Some(fields)) => Self::parse_pkcs8(fields),
            ([tag::INTEGER, tag::OCTET_STRING, ..], _) => Self::parse_sec1(encoded, None),
            ([tag::INTEGER, tag::INTEGER, ..], Some(mut fields)) if values.len() == DSA_FIELD_COUNT => {
                let [_version, p, q, g, _y, x] = read_integers(&mut fields)?;
                Self::create_dsa([p, q, g], x)
            }
            ([tag::INTEGER, tag::INTEGER, ..], _) => Self::parse_pkcs1(encoded),
            _ => Err(Error::invalid_operation("not a private key in PKCS#8, PKCS#1 or SEC 1 encoding")),
        }
    }

    fn parse_pkcs8(mut fields: Reader) -> Result<Self> {
        let _version = fields.read_any();
        let (algorithm, key) =
            fields.read_algorithm().zip(fields.read_octets()).ok_or_else(create_malformed_key_error)?;
        match KeyAlgorithm::from_oid(algorithm.oid)? {
            KeyAlgorithm::Rsa => Self::parse_pkcs1(&key),
            KeyAlgorithm::Ec => Self::parse_sec1(&key, algorithm.parameters),
            KeyAlgorithm::Dsa => {
                let mut parameters = algorithm.parameters.ok_or_else(create_malformed_key_error)?.fields();
                let [x] = read_integers(&mut Reader::new(&key))?;
                Self::create_dsa(read_integers(&mut parameters)?, x)
            }
        }
    }

    fn parse_pkcs1(encoded: &[u8]) -> Result<Self> {
        let mut fields = Reader::new(encoded).read_sequence().ok_or_else(create_malformed_key_error)?;
        let [version, modulus, public_exponent, private_exponent, p, q] = read_integers(&mut fields)?;
        if !version.is_empty() {
            return Err(Error::invalid_operation("RSA keys with more than two primes are not supported"));
        }
        let (n, e) = decode_rsa_components(modulus, public_exponent)?;
        let decode = |bytes| decode_integer(bytes, n.bits_precision());
        // Only primes of equal size have the faster, half-width representation.
        let is_balanced = [p, q].iter().all(|prime| prime.len() * 8 <= n.bit_width().div_ceil(2) as usize);
        let create = if is_balanced {
            rsa::PrivateKey::from_components
        } else {
            rsa::PrivateKey::from_components_with_wide_primes
        };
        let (d, primes) = (decode(private_exponent)?, vec![decode(p)?, decode(q)?]);
        let key = create(n, e, d, primes);
        Ok(Self::Rsa(
            key.map_err(|error| Error::invalid_operation(format!("the RSA key is invalid: {error}")))?.into(),
        ))
    }

    /// Parses an `ECPrivateKey`. `parameters` are those of the enclosing PKCS#8 structure, if there is one.
    fn parse_sec1(encoded: &[u8], parameters: Option<Value>) -> Result<Self> {
        let mut fields = Reader::new(encoded).read_sequence().ok_or_else(create_malformed_key_error)?;
        let _version = fields.read_any();
        let scalar = fields.read_octets().ok_or_else(create_malformed_key_error)?;
        let curve = Curve::parse(parameters.or_else(|| fields.read(tag::CONTEXT_0)?.fields().read_any()))?;
        // Some encoders add a sign byte to the scalar, and others omit its leading zeros.
        let scalar = strip_leading_zeros(&scalar);
        let pad =
            |size: usize| Zeroizing::new([&vec![0; size.saturating_sub(scalar.len())], scalar].concat());
        let key = match curve {
            Curve::P256 => p256::ecdsa::SigningKey::from_slice(&pad(32)).map(Self::P256),
            Curve::P384 => p384::ecdsa::SigningKey::from_slice(&pad(48)).map(Self::P384),
            Curve::P521 => p521::ecdsa::SigningKey::from_slice(&pad(66)).map(|key| Self::P521(key.into())),
        };
        key.map_err(|_| create_malformed_key_error())
    }

    fn create_dsa(parameters: [&[u8]; 3], x: &[u8]) -> Result<Self> {
        let components = create_dsa_components(parameters)?;
        let x = decode_integer(x, components.q().bits_precision())?;
        let y = components.g().pow_mod(&x, components.p());
        dsa::VerifyingKey::from_components(components, y)
            .and_then(|public_key| dsa::SigningKey::from_components(public_key, x))
            .map(Self::Dsa)
            .map_err(|_| create_malformed_key_error())
    }

    pub fn algorithm(&self) -> KeyAlgorithm {
        match self {
            Self::Rsa(_) => KeyAlgorithm::Rsa,
            Self::Dsa(_) => KeyAlgorithm::Dsa,
            Self::P256(_) | Self::P384(_) | Self::P521(_) => KeyAlgorithm::Ec,
        }
    }

    pub fn to_public_key(&self) -> PublicKey {
        match self {
            Self::Rsa(key) => PublicKey::Rsa(key.to_public_key()),
            Self::Dsa(key) => PublicKey::Dsa(key.verifying_key().clone()),
            Self::P256(key) => PublicKey::P256(*key.verifying_key()),
            Self::P384(key) => PublicKey::P384(*key.verifying_key()),
            Self::P521(key) => PublicKey::P521(*key.verifying_key()),
        }
    }

    /// Signs `message` deterministically: with PKCS#1 v1.5 padding, or with the nonce of RFC 6979.
    pub fn sign(&self, digest_algorithm: DigestAlgorithm, message: &[u8]) -> Result<Vec<u8>> {
        fn sign_der<S: SignatureEncoding>(key: &impl PrehashSigner<S>, digest: &[u8]) -> Option<Vec<u8>> {
            key.sign_prehash(digest).ok().map(|signature| signature.to_vec())
        }
        let digest = &digest_algorithm.digest(message);
        let signature = match self {
            Self::Rsa(key) => {
                with_hasher!(digest_algorithm, Hasher => key.pkcs1v15_sign_prehash::<Hasher>(digest).ok())
            }
            Self::Dsa(key) => sign_der::<dsa::Signature>(key, digest),
            Self::P256(key) => sign_der::<p256::ecdsa::DerSignature>(key, digest),
            Self::P384(key) => sign_der::<p384::ecdsa::DerSignature>(key, digest),
            Self::P521(key) => sign_der::<p521::ecdsa::DerSignature>(&**key, digest),
        };
        signature.ok_or_else(|| Error::invalid_operation("signing failed; the key may be too short"))
    }
}
