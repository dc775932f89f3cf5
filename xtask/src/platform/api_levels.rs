//! Reads R8's table of API levels.
//!
//! The file is big-endian. It starts with a `u32` string count, and a table of `(u32 offset, u16 length)` pairs:
//! one for each string, 2^17 for the hash buckets of strings, and 2^18 for those of references. The offsets are
//! relative to the end of that table. Each entry of a reference bucket is a `u16` length, that many bytes of a tag
//! and `u16` string indices, and the level in one byte.

use anyhow::{Context, Result, bail};

use super::api::MemberKey;

const STRING_BUCKET_COUNT: usize = 1 << 17;
const REFERENCE_BUCKET_COUNT: usize = 1 << 18;
const PAIR_SIZE: usize = 6;

/// A class, or a member that a class declares or inherits, with the first level at which the reference resolves.
pub struct ApiLevel {
    pub class: String,
    pub member: Option<MemberKey>,
    pub level: u8,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<ApiLevel>> {
    let (string_count, rest) = bytes.split_first_chunk().context("the file is empty")?;
    let string_count = u32::from_be_bytes(*string_count) as usize;
    let (table, payload) =
        rest.split_at(PAIR_SIZE * (string_count + STRING_BUCKET_COUNT + REFERENCE_BUCKET_COUNT));
    let pairs = table.as_chunks::<PAIR_SIZE>().0.iter().map(|&[offset @ .., high, low]| {
        (i32::from_be_bytes(offset), usize::from(u16::from_be_bytes([high, low])))
    });
    let get_slice = |(offset, length): (i32, usize)| &payload[offset as usize..][..length];
    let strings = pairs.clone().take(string_count).map(|pair| str::from_utf8(get_slice(pair)));
    let strings = strings.map(|text| Ok(text?.trim_end_matches('\0'))).collect::<Result<Vec<_>>>()?;

    let mut levels = Vec::new();
    let buckets = pairs.skip(string_count + STRING_BUCKET_COUNT).filter(|&(offset, _)| offset > 0);
    for mut bucket in buckets.map(get_slice) {
        while let Some((length, rest)) = bucket.split_first_chunk() {
            let (reference, rest) = rest.split_at(u16::from_be_bytes(*length).into());
            let indices = reference[1..].as_chunks().0.iter().map(|&index| u16::from_be_bytes(index));
            let parts = Vec::from_iter(indices.map(|index| strings[usize::from(index)]));
            let member = match (reference[0], &parts[..]) {
                (0, [_]) => None,
                (1, [_, name, ty]) => Some(MemberKey::field(name, ty)),
                (2, [_, name, parameters @ .., return_type]) => {
                    Some(MemberKey::method(name, parameters, return_type))
                }
                (tag, _) => bail!("a reference has tag {tag} and the parts {parts:?}"),
            };
            levels.push(ApiLevel { class: parts[0].to_owned(), member, level: rest[0] });
            bucket = &rest[1..];
        }
    }
    Ok(levels)
}
