//! The header's two checksums.

use std::mem::offset_of;

use sha1::{Digest, Sha1};

use crate::raw::Header;

const ADLER_OFFSET: usize = offset_of!(Header, checksum);
const SHA1_OFFSET: usize = offset_of!(Header, signature);
const SHA1_INPUT_OFFSET: usize = offset_of!(Header, file_size);
const ADLER_MODULUS: u64 = 65_521;
/// The largest input whose Adler-32 is computed on one thread.
const ADLER_CHUNK_SIZE: usize = 2 << 20;

/// A DEX's two checksums.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checksums {
    /// The Adler-32 checksum. Android rejects a file in which it is wrong.
    pub adler32: u32,
    /// The SHA-1 signature, which Android never checks.
    pub sha1: [u8; 20],
}

/// Computes the Adler-32 checksum of `dex`, which must span from a header through its `file_size`.
pub fn adler32(dex: &[u8]) -> u32 {
    compute_adler32(dex.get(SHA1_OFFSET..).unwrap_or_default())
}

/// Computes the Adler-32 of `bytes`, in parallel if they are large. This is usually the first read of a mapped
/// file, so it also distributes the page faults.
fn compute_adler32(bytes: &[u8]) -> u32 {
    if bytes.len() <= ADLER_CHUNK_SIZE {
        return simd_adler32::adler32(&bytes);
    }
    let (left, right) = bytes.split_at(bytes.len() / 2);
    let checksums = rayon::join(|| compute_adler32(left), || compute_adler32(right));
    // Each checksum is a sum of bytes `a`, which starts at 1, and a sum `b` of the successive values of `a`.
    let [(left_a, left_b), (right_a, right_b)] =
        <[u32; 2]>::from(checksums).map(|checksum| (u64::from(checksum & 0xffff), u64::from(checksum >> 16)));
    let left_sum = left_a + ADLER_MODULUS - 1;
    let a = (left_sum + right_a) % ADLER_MODULUS;
    let b = (left_b + right_b + right.len() as u64 * left_sum) % ADLER_MODULUS;
    (b << 16 | a) as u32
}

/// Computes the SHA-1 signature of `dex`, which must span from a header through its `file_size`.
pub fn sha1(dex: &[u8]) -> [u8; 20] {
    Sha1::digest(dex.get(SHA1_INPUT_OFFSET..).unwrap_or_default()).into()
}

/// Recomputes both checksums, and stores them in the header of `dex`.
pub fn update_checksums(dex: &mut [u8]) {
    if dex.len() >= SHA1_INPUT_OFFSET {
        Checksums::compute(dex).store(dex);
    }
}

impl Checksums {
    /// Computes both checksums, ignoring the stored ones. The Adler-32 covers the new SHA-1.
    pub(crate) fn compute(dex: &[u8]) -> Self {
        let (sha1, mut adler) = (sha1(dex), simd_adler32::Adler32::new());
        adler.write(&sha1);
        adler.write(&dex[SHA1_INPUT_OFFSET..]);
        Self { adler32: adler.finish(), sha1 }
    }

    pub(crate) fn store(self, dex: &mut [u8]) {
        dex[ADLER_OFFSET..SHA1_OFFSET].copy_from_slice(&self.adler32.to_le_bytes());
        dex[SHA1_OFFSET..SHA1_INPUT_OFFSET].copy_from_slice(&self.sha1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parallel_adler32_equals_sequential() {
        let pattern = Vec::from_iter((0..3 * ADLER_CHUNK_SIZE + 5).map(|index| (index % 251) as u8));
        for bytes in [pattern, vec![0; ADLER_CHUNK_SIZE + 1], vec![0xff; 2 * ADLER_CHUNK_SIZE + 1]] {
            assert_eq!(compute_adler32(&bytes), simd_adler32::adler32(&bytes.as_slice()));
        }
    }
}
