//! The digest algorithms of APK signatures.

use const_oid::AssociatedOid;
use der::asn1::ObjectIdentifier;
use sha2::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DigestAlgorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Evaluates `$body` with `$hasher` as an alias of the hasher type of `$algorithm`.
macro_rules! with_hasher {
    ($algorithm:expr, $hasher:ident => $body:expr) => {
        with_hasher!(@match $algorithm, $hasher, $body, Md5: md5::Md5, Sha1: sha1::Sha1, Sha224: sha2::Sha224,
            Sha256: sha2::Sha256, Sha384: sha2::Sha384, Sha512: sha2::Sha512)
    };
    (@match $algorithm:expr, $hasher:ident, $body:expr, $($variant:ident: $type:ty),+) => {
        match $algorithm {
            $(DigestAlgorithm::$variant => {
                type $hasher = $type;
                $body
            })+
        }
    };
}
pub(super) use with_hasher;

impl DigestAlgorithm {
    pub fn from_oid(oid: ObjectIdentifier) -> Option<Self> {
        let all = [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];
        all.into_iter().find(|algorithm| algorithm.oid() == oid)
    }

    pub fn oid(self) -> ObjectIdentifier {
        with_hasher!(self, Hasher => Hasher::OID)
    }

    /// The prefix of the algorithm's attributes in a JAR manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Md5 => "MD5",
            Self::Sha1 => "SHA1",
            Self::Sha224 => "SHA-224",
            Self::Sha256 => "SHA-256",
            Self::Sha384 => "SHA-384",
            Self::Sha512 => "SHA-512",
        }
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        self.digest_parts([bytes])
    }

    /// Returns the digest of the concatenation of `parts`.
    pub fn digest_parts<'a>(self, parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        with_hasher!(self, Hasher => parts.into_iter().fold(Hasher::new(), Digest::chain_update).finalize().to_vec())
    }
}
