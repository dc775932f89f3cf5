//! Deflates one entry in parallel.
//!
//! libdeflate is the fastest compressor, but it writes only complete streams, and does not report where the
//! last block starts or at which bit it ends. The content is therefore split into chunks that each compress
//! to a single block. The BFINAL flag is then the first bit of the stream, and the end-of-block code, read
//! from the block header, locates the padding. No data is decompressed.

use libdeflater::{CompressionLvl, Compressor, Decompressor};
use rayon::prelude::*;

use crate::bytes::append_u16s;

/// At level 1, libdeflate ends a block after 8,192 matches, and a match covers at least four bytes.
const CHUNK_SIZE: usize = 32 << 10;
/// The number of input bytes in one parallel task.
const BATCH_SIZE: usize = 4 * CHUNK_SIZE;

/// The number of input bytes that a streaming writer buffers for [`deflate_segment`].
pub const SEGMENT_SIZE: usize = 32 * BATCH_SIZE;

const END_OF_BLOCK: usize = 256;
const FINAL_BLOCK_FLAG: u8 = 1;
const FINAL_DYNAMIC_BLOCK: u32 = 0b101;
const EMPTY_STORED_LENGTH: [u8; 4] = [0, 0, 0xff, 0xff];
const EMPTY_FINAL_BLOCK: [u8; 2] = [3, 0];
/// The order of the precode lengths in a dynamic block header (RFC 1951, section 3.2.7).
const PRECODE_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// Returns the consecutive parts of the deflate stream for `content`, independent of the thread count.
pub fn deflate(content: &[u8]) -> Vec<Vec<u8>> {
    deflate_segment(content, true)
}

/// Like [`deflate`], for one segment of the content. Unless `is_last` is true, the stream can be continued.
pub fn deflate_segment(content: &[u8], is_last: bool) -> Vec<Vec<u8>> {
    let batch_count = content.len().div_ceil(BATCH_SIZE).max(1);
    let new_compressor = || Compressor::new(CompressionLvl::new(1).expect("1 is a valid level"));
    let deflate_batch = |compressor: &mut Compressor, batch: usize| {
        let end = content.len().min((batch + 1) * BATCH_SIZE);
        let mut out = Vec::with_capacity(BATCH_SIZE / 2);
        let mut stream = vec![0; compressor.deflate_compress_bound(CHUNK_SIZE)];
        for start in (batch * BATCH_SIZE..end.max(1)).step_by(CHUNK_SIZE) {
            let chunk = &content[start..end.min(start + CHUNK_SIZE)];
            let len = compressor
                .deflate_compress(chunk, &mut stream)
                .expect("`stream` has the size of the compression bound");
            if is_last && start + chunk.len() == content.len() {
                out.extend_from_slice(&stream[..len]);
            } else {
                append_non_final_block(&mut out, chunk, &stream[..len]);
            }
        }
        out
    };
    (0..batch_count).into_par_iter().with_max_len(2).map_init(new_compressor, deflate_batch).collect()
}

/// Appends `stream`, the compressed `chunk`, as a non-final block that ends on a byte boundary.
fn append_non_final_block(out: &mut Vec<u8>, chunk: &[u8], stream: &[u8]) {
    if stream[0] & FINAL_BLOCK_FLAG == 0 {
        // The stream has several blocks, which current libdeflate never produces for one chunk. Fall back to
        // a stored block.
        out.push(0);
        append_u16s(out, [chunk.len() as u16, !(chunk.len() as u16)]);
        return out.extend_from_slice(chunk);
    }
    let start = out.len();
    out.extend_from_slice(stream);
    out[start] &= !FINAL_BLOCK_FLAG;
    // An empty stored block restores byte alignment. Its three zero header bits may fit in the padding.
    let header_fits = count_padding_bits(stream)
        .map_or_else(|| header_fits_in_padding(&out[start..], chunk), |bits| bits >= 3);
    out.extend((!header_fits).then_some(0));
    out.extend(EMPTY_STORED_LENGTH);
}

/// Determines by decompression whether the padding of `block` has at least three bits. This is the slow path,
/// for the rare block where `count_padding_bits` fails.
fn header_fits_in_padding(block: &[u8], chunk: &[u8]) -> bool {
    let stream = [block, &EMPTY_STORED_LENGTH, &EMPTY_FINAL_BLOCK].concat();
    Decompressor::new().deflate_decompress(&stream, &mut vec![0; chunk.len()]).is_ok()
}

/// Returns the number of padding bits at the end of `stream`, if it is one dynamic block and they can be
/// determined.
fn count_padding_bits(stream: &[u8]) -> Option<u32> {
    let mut bits = BitReader { bytes: stream, bit_offset: 0 };
    if bits.read(3)? != FINAL_DYNAMIC_BLOCK {
        return None;
    }
    let lengths = read_literal_code_lengths(&mut bits)?;
    let code = *build_canonical_codes(&lengths).get(END_OF_BLOCK).filter(|&&code| code != 0)?;
    // Codes are packed most significant bit first, so the stream's last set bit is the lowest set bit of
    // `code`.
    let last = stream.iter().rposition(|&byte| byte != 0)?;
    let zeros = (stream.len() - 1 - last) as u32 * 8 + stream[last].leading_zeros();
    zeros.checked_sub(code.trailing_zeros()).filter(|&padding| padding < 8)
}

fn read_literal_code_lengths(bits: &mut BitReader) -> Option<Vec<u8>> {
    let count = bits.read(5)? as usize + 257;
    bits.read(5)?;
    let mut precode = [0; PRECODE_ORDER.len()];
    for &symbol in &PRECODE_ORDER[..bits.read(4)? as usize + 4] {
        precode[symbol] = bits.read(3)? as u8;
    }
    // Indexed by the code prefixed with a 1 bit, which distinguishes codes of different lengths.
    let mut symbols = [None; 256];
    for (symbol, code) in build_canonical_codes(&precode).into_iter().enumerate() {
        *symbols.get_mut(1 << precode[symbol] | code as usize)? = Some(symbol as u8);
    }
    let mut lengths = Vec::with_capacity(count);
    while lengths.len() < count {
        let mut prefixed_code = 1;
        let symbol = loop {
            prefixed_code = prefixed_code << 1 | bits.read(1)? as usize;
            if let Some(symbol) = symbols.get(prefixed_code)? {
                break *symbol;
            }
        };
        let (length, repeat_count) = match symbol {
            16 => (*lengths.last()?, 3 + bits.read(2)?),
            17 => (0, 3 + bits.read(3)?),
            18 => (0, 11 + bits.read(7)?),
            length => (length, 1),
        };
        lengths.extend(std::iter::repeat_n(length, repeat_count as usize));
    }
    lengths.truncate(count);
    Some(lengths)
}

/// Returns the canonical Huffman code of each symbol (RFC 1951, section 3.2.2), or 0 for an unused symbol.
fn build_canonical_codes(lengths: &[u8]) -> Vec<u32> {
    let mut next = [0u32; 17];
    for &length in lengths.iter().filter(|&&length| length != 0) {
        next[usize::from(length) + 1] += 1;
    }
    for length in 1..next.len() {
        next[length] = (next[length - 1] + next[length]) << 1;
    }
    let assign = |&length: &u8| {
        let code = next[usize::from(length)];
        next[usize::from(length)] += u32::from(length != 0);
        code
    };
    lengths.iter().map(assign).collect()
}

struct BitReader<'a> {
    bytes: &'a [u8],
    bit_offset: usize,
}

impl BitReader<'_> {
    fn read(&mut self, count: u32) -> Option<u32> {
        (0..count).try_fold(0, |value, shift| {
            let bit = self.bytes.get(self.bit_offset / 8)? >> (self.bit_offset % 8) & 1;
            self.bit_offset += 1;
            Some(value | u32::from(bit) << shift)
        })
    }
}
