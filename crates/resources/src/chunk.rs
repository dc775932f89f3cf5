//! Resource chunks (`ResChunk_header`), which consist of a type, a header and a body.

use crate::create_resource_error;
use crate::{Error, Result};
use dexsmith_base::bytes::{append_u16s, append_u32s, get_slice, pad_to_4, read_u16_at, read_u32_at};

pub const STRING_POOL: u16 = 0x0001;
pub const TABLE: u16 = 0x0002;
pub const XML: u16 = 0x0003;
pub const XML_START_NAMESPACE: u16 = 0x0100;
pub const XML_END_NAMESPACE: u16 = 0x0101;
pub const XML_START_ELEMENT: u16 = 0x0102;
pub const XML_END_ELEMENT: u16 = 0x0103;
pub const XML_TEXT: u16 = 0x0104;
pub const XML_RESOURCE_MAP: u16 = 0x0180;
pub const TABLE_PACKAGE: u16 = 0x0200;
pub const TABLE_TYPE: u16 = 0x0201;
pub const TABLE_TYPE_SPEC: u16 = 0x0202;

/// The size of the type, header size and chunk size fields that start every header.
pub const PREFIX_SIZE: usize = 8;

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub kind: u16,
    /// The offset of the chunk in its file.
    pub offset: usize,
    pub header_size: usize,
    /// The header and the body.
    pub bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    /// Parses the chunk at the start of `bytes`. `offset` is the file offset of `bytes`.
    pub fn parse(bytes: &'a [u8], offset: usize) -> Result<Self> {
        let parse = || {
            let (kind, header_size) = (read_u16_at(bytes, 0)?, read_u16_at(bytes, 2)?.into());
            let bytes = get_slice(bytes, 0, read_u32_at(bytes, 4)? as usize)?;
            (PREFIX_SIZE..=bytes.len()).contains(&header_size).then_some(Self {
                kind,
                offset,
                header_size,
                bytes,
            })
        };
        parse().ok_or_else(|| create_resource_error(offset, "a resource chunk has an invalid size"))
    }

    /// The header's fields after the prefix.
    pub fn header(&self) -> &'a [u8] {
        &self.bytes[PREFIX_SIZE..self.header_size]
    }

    pub fn body(&self) -> &'a [u8] {
        &self.bytes[self.header_size..]
    }

    /// Yields the chunks in the body. Stops after the first malformed one.
    pub fn children(self) -> impl Iterator<Item = Result<Chunk<'a>>> {
        let mut cursor = self.header_size;
        std::iter::from_fn(move || {
            let rest = self.bytes.get(cursor..).filter(|rest| rest.len() >= PREFIX_SIZE)?;
            let child = Chunk::parse(rest, self.offset + cursor);
            cursor += child.as_ref().map_or(rest.len(), |child| child.bytes.len());
            Some(child)
        })
    }

    /// Appends the chunk to `out`, padded to the multiple of 4 bytes that Android requires.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        match self.bytes.len() % 4 {
            0 => out.extend_from_slice(self.bytes),
            _ => out.extend(build_chunk(self.kind, self.header(), self.body())),
        }
    }

    pub fn create_error(&self, reason: &'static str) -> Error {
        create_resource_error(self.offset, reason)
    }
}

/// Encodes a chunk of type `kind`. `header` contains the fields that follow the prefix.
pub fn build_chunk(kind: u16, header: &[u8], body: &[u8]) -> Vec<u8> {
    let header_size = PREFIX_SIZE + header.len();
    let mut out = Vec::with_capacity(header_size + body.len() + 3);
    append_u16s(&mut out, [kind, header_size as u16]);
    append_u32s(&mut out, [(header_size + body.len()).next_multiple_of(4) as u32]);
    out.extend_from_slice(header);
    out.extend_from_slice(body);
    pad_to_4(&mut out);
    out
}

pub fn encode_words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}
