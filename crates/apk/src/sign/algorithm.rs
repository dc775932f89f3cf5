//! The signature algorithms of schemes v2 to v4, by their IDs.

use crate::Scheme;
use crate::key::{DigestAlgorithm, KeyAlgorithm, SignatureAlgorithm};

/// How the content of an APK is digested, in ascending order of Android's preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ContentDigest {
    ChunkedSha256,
    VeritySha256,
    ChunkedSha512,
}

#[derive(Clone, Copy)]
pub struct BlockAlgorithm {
    pub signature: SignatureAlgorithm,
    pub content: ContentDigest,
}

impl BlockAlgorithm {
    pub fn from_id(id: u32) -> Option<Self> {
        use ContentDigest::*;
        use KeyAlgorithm::*;
        let (key, is_pss, content) = match id {
            0x0101 => (Rsa, true, ChunkedSha256),
            0x0102 => (Rsa, true, ChunkedSha512),
            0x0103 => (Rsa, false, ChunkedSha256),
            0x0104 => (Rsa, false, ChunkedSha512),
            0x0201 => (Ec, false, ChunkedSha256),
            0x0202 => (Ec, false, ChunkedSha512),
            0x0301 => (Dsa, false, ChunkedSha256),
            0x0421 => (Rsa, false, VeritySha256),
            0x0423 => (Ec, false, VeritySha256),
            0x0425 => (Dsa, false, VeritySha256),
            _ => return None,
        };
        Some(Self {
            signature: SignatureAlgorithm { key, digest: content.digest_algorithm(), is_pss },
            content,
        })
    }

    /// Returns the ID of the algorithm that signs with a `key` and SHA-256.
    pub fn select_id(key: KeyAlgorithm) -> u32 {
        match key {
            KeyAlgorithm::Rsa => 0x0103,
            KeyAlgorithm::Ec => 0x0201,
            KeyAlgorithm::Dsa => 0x0301,
        }
    }

    /// The lowest API level that knows the algorithm.
    pub fn min_sdk(self) -> u32 {
        if self.content == ContentDigest::VeritySha256 { Scheme::V3.min_sdk() } else { Scheme::V2.min_sdk() }
    }
}

impl ContentDigest {
    pub fn digest_algorithm(self) -> DigestAlgorithm {
        if self == Self::ChunkedSha512 { DigestAlgorithm::Sha512 } else { DigestAlgorithm::Sha256 }
    }
}
