//! The APK Signing Block, which contains the v2, v3 and v3.1 signatures and precedes the central directory.

use super::algorithm::BlockAlgorithm;
use crate::bytes::take;
use crate::key::DigestAlgorithm;
use crate::signatures::{BLOCK_FOOTER_SIZE, BLOCK_MAGIC, MAX_SDK};
use crate::{Certificate, Error, Result, Scheme, SigningKey};

const V2_ID: u32 = 0x7109_871a;
const V3_ID: u32 = 0xf053_68c0;
const V31_ID: u32 = 0x1b93_ad61;
/// A v2 attribute that declares a newer scheme, so that removing the newer signature fails verification.
pub const STRIPPING_PROTECTION: u32 = 0xbeef_f00d;

/// An ID with its value: a signature or a digest with its algorithm, or an attribute.
pub type Tagged<'a> = (u32, &'a [u8]);

/// One signer of a scheme, before its signatures are verified.
pub struct BlockSigner<'a> {
    pub signed_data: &'a [u8],
    /// The lowest and the highest API level that use this signer. `None` in v2.
    pub sdk_range: Option<[u32; 2]>,
    pub signatures: Vec<Tagged<'a>>,
    pub public_key: &'a [u8],
}

/// The data that the signatures of a [`BlockSigner`] cover.
pub struct SignerData<'a> {
    pub digests: Vec<Tagged<'a>>,
    pub certificates: Vec<&'a [u8]>,
    pub sdk_range: Option<[u32; 2]>,
    pub attributes: Vec<Tagged<'a>>,
}

/// Returns an APK Signing Block with the v2 and v3 signatures in `schemes`, of the content digest `digest`.
pub fn build_signing_block(key: &SigningKey, digest: &[u8], schemes: &[Scheme]) -> Result<Vec<u8>> {
    let (has_v2, has_v3) = (schemes.contains(&Scheme::V2), schemes.contains(&Scheme::V3));
    let protection = concat_with_length_prefix(&[&STRIPPING_PROTECTION.to_le_bytes(), &3u32.to_le_bytes()]);
    let sdk_range = [Scheme::V3.min_sdk(), MAX_SDK].map(u32::to_le_bytes).concat();
    let (v2, v3) = rayon::join(
        || has_v2.then(|| encode_signers(key, digest, &[], if has_v3 { &protection } else { &[] })),
        || has_v3.then(|| encode_signers(key, digest, &sdk_range, &[])),
    );

    let mut pairs = Vec::new();
    for (id, value) in [(V2_ID, v2), (V3_ID, v3)] {
        let Some(value) = value.transpose()? else { continue };
        pairs.extend((4 + value.len() as u64).to_le_bytes());
        pairs.extend(id.to_le_bytes());
        pairs.extend(value);
    }
    let size = ((pairs.len() + BLOCK_FOOTER_SIZE) as u64).to_le_bytes();
    Ok([&size[..], &pairs, &size, BLOCK_MAGIC].concat())
}

/// Encodes a signer list whose only signer is `key`. `sdk_range` is empty for v2; v3 is otherwise identical.
fn encode_signers(key: &SigningKey, digest: &[u8], sdk_range: &[u8], attributes: &[u8]) -> Result<Vec<u8>> {
    let algorithm_id = BlockAlgorithm::select_id(key.algorithm());
    let tag_with_algorithm = |value| {
        concat_with_length_prefix(&[&concat_with_length_prefix(&[
            &algorithm_id.to_le_bytes(),
            &concat_with_length_prefix(&[value]),
        ])])
    };
    let chain: Vec<u8> =
        key.chain().iter().flat_map(|certificate| concat_with_length_prefix(&[certificate.der()])).collect();
    let signed_data = [
        &tag_with_algorithm(digest),
        &concat_with_length_prefix(&[&chain]),
        sdk_range,
        &concat_with_length_prefix(&[attributes]),
    ]
    .concat();
    let signature = key.sign(DigestAlgorithm::Sha256, &signed_data)?;
    let signer = concat_with_length_prefix(&[
        &concat_with_length_prefix(&[&signed_data]),
        sdk_range,
        &tag_with_algorithm(&signature),
        &concat_with_length_prefix(&[&key.certificate().encode_public_key()]),
    ]);
    Ok(concat_with_length_prefix(&[&signer]))
}

/// Concatenates `parts` after their total length as a `u32`.
pub fn concat_with_length_prefix(parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&(content.len() as u32).to_le_bytes()[..], &content].concat()
}

pub fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    take(bytes).map(u32::from_le_bytes)
}

pub fn take_prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_u32(bytes)?;
    bytes.split_off(..len as usize)
}

/// Parses each of the consecutive length-prefixed elements in `bytes` with `parse`.
pub fn parse_list<'a, T>(mut bytes: &'a [u8], parse: impl Fn(&'a [u8]) -> Option<T>) -> Option<Vec<T>> {
    std::iter::from_fn(|| (!bytes.is_empty()).then(|| parse(take_prefixed(&mut bytes)?))).collect()
}

fn parse_algorithm_and_value(mut bytes: &[u8]) -> Option<Tagged<'_>> {
    Some((take_u32(&mut bytes)?, take_prefixed(&mut bytes)?))
}

/// Removes the API levels from the front of `bytes`, unless `scheme` is v2, which has none.
fn take_sdk_range(bytes: &mut &[u8], scheme: Scheme) -> Option<Option<[u32; 2]>> {
    Some(if scheme == Scheme::V2 { None } else { Some([take_u32(bytes)?, take_u32(bytes)?]) })
}

/// Returns the value of `scheme` in `block`, which `find_signing_block` has validated. Like Android, stops at the
/// first pair with the scheme's ID, or at the first malformed pair.
pub fn find_scheme(block: &[u8], scheme: Scheme) -> Option<&[u8]> {
    let scheme_id = match scheme {
        Scheme::V2 => V2_ID,
        Scheme::V3 => V3_ID,
        Scheme::V31 => V31_ID,
        Scheme::V1 | Scheme::V4 => return None,
    };
    let mut pairs = &block[8..block.len() - BLOCK_FOOTER_SIZE];
    loop {
        let len = usize::try_from(u64::from_le_bytes(take(&mut pairs)?)).ok()?;
        let mut pair = pairs.split_off(..len)?;
        if take_u32(&mut pair)? == scheme_id {
            return Some(pair);
        }
    }
}

/// Parses the signer list in the `value` of `scheme`.
pub fn parse_signers(mut value: &[u8], scheme: Scheme) -> Option<Vec<BlockSigner<'_>>> {
    parse_list(take_prefixed(&mut value)?, |mut bytes| {
        Some(BlockSigner {
            signed_data: take_prefixed(&mut bytes)?,
            sdk_range: take_sdk_range(&mut bytes, scheme)?,
            signatures: parse_list(take_prefixed(&mut bytes)?, parse_algorithm_and_value)?,
            public_key: take_prefixed(&mut bytes)?,
        })
    })
}

impl<'a> SignerData<'a> {
    pub fn parse(mut bytes: &'a [u8], scheme: Scheme) -> Option<Self> {
        Some(Self {
            digests: parse_list(take_prefixed(&mut bytes)?, parse_algorithm_and_value)?,
            certificates: parse_list(take_prefixed(&mut bytes)?, Some)?,
            sdk_range: take_sdk_range(&mut bytes, scheme)?,
            attributes: parse_list(take_prefixed(&mut bytes)?, |mut value| {
                Some((take_u32(&mut value)?, value))
            })?,
        })
    }
}

/// Reads the leaf certificate of each signer in `block`, which `find_signing_block` has validated.
pub fn read_certificates(block: &[u8]) -> Result<Vec<(Scheme, Certificate)>> {
    let mut certificates = Vec::new();
    for scheme in [Scheme::V2, Scheme::V3, Scheme::V31] {
        let Some(value) = find_scheme(block, scheme) else { continue };
        let read_leaf = |signer: &BlockSigner| {
            let leaf = *SignerData::parse(signer.signed_data, scheme)?.certificates.first()?;
            Some((scheme, Certificate::from_der(leaf)?))
        };
        let leaves = parse_signers(value, scheme)
            .and_then(|signers| signers.iter().map(read_leaf).collect::<Option<Vec<_>>>());
        certificates.extend(leaves.ok_or_else(|| Error::malformed("the APK Signing Block is malformed"))?);
    }
    Ok(certificates)
}
