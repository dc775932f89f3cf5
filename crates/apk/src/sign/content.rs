//! Digests of a whole APK: the chunked digest of v2 and v3, and the fs-verity Merkle tree.

use rayon::prelude::*;

use super::algorithm::ContentDigest;
use crate::key::DigestAlgorithm;

const CHUNK_SIZE: usize = 1 << 20;
pub const VERITY_BLOCK_SIZE: usize = 4096;
/// The salt of the Merkle tree in a v2 or v3 signature. A v4 signature has none.
const VERITY_SALT: [u8; 8] = [0; 8];

/// A byte sequence, as a list of slices.
pub type Parts<'a> = Vec<&'a [u8]>;

pub struct MerkleTree {
    pub root_hash: Vec<u8>,
    /// The levels from the top down, each padded to whole blocks.
    pub levels: Vec<u8>,
}

/// Computes the digest that v2 and v3 sign. `sections` are the entries, the central directory, and the end record
/// as it would be without the APK Signing Block.
pub fn compute_content_digest(algorithm: ContentDigest, sections: &[Parts; 3]) -> Vec<u8> {
    if algorithm == ContentDigest::VeritySha256 {
        let parts = sections.concat();
        let size = sum_lengths(&parts) as u64;
        return [&build_merkle_tree(&parts, &VERITY_SALT).root_hash[..], &size.to_le_bytes()].concat();
    }
    let hash_parts = |tag: u8, count: usize, parts: &[&[u8]]| {
        let prefix = [&[tag][..], &(count as u32).to_le_bytes()];
        algorithm.digest_algorithm().digest_parts(prefix.into_iter().chain(parts.iter().copied()))
    };
    let chunks = Vec::from_iter(sections.iter().flat_map(|section| split_into_chunks(section, CHUNK_SIZE)));
    let digests: Vec<_> =
        chunks.par_iter().with_max_len(1).map(|chunk| hash_parts(0xa5, sum_lengths(chunk), chunk)).collect();
    hash_parts(0x5a, digests.len(), &[&digests.concat()])
}

/// Builds the SHA-256 Merkle tree of the concatenation of `parts`, which must not be empty.
pub fn build_merkle_tree(parts: &[&[u8]], salt: &[u8]) -> MerkleTree {
    let hash_block = |block: &[&[u8]]| {
        let padding = &[0; VERITY_BLOCK_SIZE][sum_lengths(block)..];
        DigestAlgorithm::Sha256.digest_parts([salt].into_iter().chain(block.iter().copied()).chain([padding]))
    };
    let build_level = |parts: &[&[u8]]| {
        let hash_chunk = |chunk: &Parts| {
            Vec::from_iter(
                split_into_chunks(chunk, VERITY_BLOCK_SIZE).iter().flat_map(|block| hash_block(block)),
            )
        };
        let mut level =
            split_into_chunks(parts, CHUNK_SIZE).par_iter().map(hash_chunk).collect::<Vec<_>>().concat();
        level.resize(level.len().next_multiple_of(VERITY_BLOCK_SIZE), 0);
        level
    };
    let build_parent = |level: &Vec<u8>| (level.len() > VERITY_BLOCK_SIZE).then(|| build_level(&[level]));
    let mut levels = Vec::from_iter(std::iter::successors(Some(build_level(parts)), build_parent));
    levels.reverse();
    MerkleTree { root_hash: hash_block(&[&levels[0]]), levels: levels.concat() }
}

pub fn sum_lengths(parts: &[&[u8]]) -> usize {
    parts.iter().map(|part| part.len()).sum()
}

/// Splits the concatenation of `parts` into chunks of `size` bytes. The last chunk may be shorter.
fn split_into_chunks<'a>(parts: &[&'a [u8]], size: usize) -> Vec<Parts<'a>> {
    let mut chunks = Vec::new();
    let mut remaining = 0;
    for mut rest in parts.iter().copied() {
        while !rest.is_empty() {
            if remaining == 0 {
                chunks.push(Vec::new());
                remaining = size;
            }
            let (head, tail) = rest.split_at(remaining.min(rest.len()));
            chunks.last_mut().expect("a chunk was pushed above").push(head);
            (remaining, rest) = (remaining - head.len(), tail);
        }
    }
    chunks
}
