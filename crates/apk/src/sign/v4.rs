//! The v4 signature: an `.idsig` file beside the APK, with a Merkle tree for incremental installation.

use super::algorithm::BlockAlgorithm;
use super::block::{concat_with_length_prefix, take_prefixed, take_u32};
use super::content::{VERITY_BLOCK_SIZE, build_merkle_tree, sum_lengths};
use crate::key::DigestAlgorithm;
use crate::{Error, Result, SigningKey};

const VERSION: u32 = 2;
const HASH_ALGORITHM_SHA256: u32 = 1;
/// The space that the incremental file system reserves for the signers, in bytes.
const MAX_SIGNERS_SIZE: usize = 7168;

pub struct V4Signature<'a> {
    /// The hash algorithm, the block size, the salt and the root hash.
    pub hashing_info: &'a [u8],
    /// The signer that corresponds to the v3 or v2 signer, and then the one for v3.1.
    pub signers: Vec<V4Signer<'a>>,
    /// The levels of the Merkle tree, which are optional.
    pub tree: Option<&'a [u8]>,
}

pub struct V4Signer<'a> {
    /// The content digest of the corresponding signer in the APK Signing Block.
    pub apk_digest: &'a [u8],
    pub certificate: &'a [u8],
    /// The encoding of `apk_digest`, `certificate` and additional data.
    pub signed_fields: &'a [u8],
    pub public_key: &'a [u8],
    pub algorithm_id: u32,
    pub signature: &'a [u8],
}

/// Returns the `.idsig` file for the signed APK that consists of `parts` and has the content digest `apk_digest`.
pub fn build_signature(key: &SigningKey, parts: &[&[u8]], apk_digest: &[u8]) -> Result<Vec<u8>> {
    let _span = tracing::debug_span!("sign_v4").entered();
    let prefix_length = |bytes: &[u8]| concat_with_length_prefix(&[bytes]);
    let tree = build_merkle_tree(parts, &[]);
    let hashing_info = encode_hashing_info(&tree.root_hash);
    let signed_fields = [apk_digest, key.certificate().der(), &[]].map(prefix_length).concat();
    let signed_data = encode_signed_data(sum_lengths(parts), &hashing_info, &signed_fields);
    let signer = [
        signed_fields,
        prefix_length(&key.certificate().encode_public_key()),
        BlockAlgorithm::select_id(key.algorithm()).to_le_bytes().into(),
        prefix_length(&key.sign(DigestAlgorithm::Sha256, &signed_data)?),
    ]
    .concat();
    if signer.len() > MAX_SIGNERS_SIZE {
        return Err(Error::invalid_operation(format!(
            "the key and its certificate need {} bytes in a v4 signature; Android's limit is {MAX_SIGNERS_SIZE}",
            signer.len()
        )));
    }
    let fields = [&hashing_info[..], &signer, &tree.levels].map(prefix_length).concat();
    Ok([&VERSION.to_le_bytes()[..], &fields].concat())
}

/// Encodes the parameters of an unsalted SHA-256 Merkle tree with `root_hash`, the only kind that Android accepts.
pub fn encode_hashing_info(root_hash: &[u8]) -> Vec<u8> {
    let (salt, root_hash) = (concat_with_length_prefix(&[]), concat_with_length_prefix(&[root_hash]));
    [&HASH_ALGORITHM_SHA256.to_le_bytes()[..], &[VERITY_BLOCK_SIZE.ilog2() as u8], &salt, &root_hash].concat()
}

/// Encodes the data that a signer signs. Its size prefix counts itself.
pub fn encode_signed_data(apk_size: usize, hashing_info: &[u8], signed_fields: &[u8]) -> Vec<u8> {
    let content = [&(apk_size as u64).to_le_bytes(), hashing_info, signed_fields].concat();
    [&((size_of::<u32>() + content.len()) as u32).to_le_bytes()[..], &content].concat()
}

impl<'a> V4Signature<'a> {
    pub fn parse(mut file: &'a [u8]) -> Option<Self> {
        take_u32(&mut file).filter(|&version| version == VERSION)?;
        let hashing_info = take_prefixed(&mut file)?;
        let mut rest = take_prefixed(&mut file).filter(|signers| signers.len() <= MAX_SIGNERS_SIZE)?;
        let mut signers = vec![V4Signer::take(&mut rest)?];
        while !rest.is_empty() {
            let _block_id = take_u32(&mut rest)?;
            signers.push(V4Signer::take(&mut take_prefixed(&mut rest)?)?);
        }
        let tree = if file.is_empty() { None } else { Some(take_prefixed(&mut file)?) };
        Some(Self { hashing_info, signers, tree })
    }
}

impl<'a> V4Signer<'a> {
    fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let start = *bytes;
        let (apk_digest, certificate) = (take_prefixed(bytes)?, take_prefixed(bytes)?);
        let _additional_data = take_prefixed(bytes)?;
        Some(Self {
            apk_digest,
            certificate,
            signed_fields: &start[..start.len() - bytes.len()],
            public_key: take_prefixed(bytes)?,
            algorithm_id: take_u32(bytes)?,
            signature: take_prefixed(bytes)?,
        })
    }
}
