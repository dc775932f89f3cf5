//! The fixed-size parts of ZIP records, shared by the reader and the writer.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::bytes::take;

pub const LOCAL_MAGIC: [u8; 4] = *b"PK\x03\x04";
pub const CENTRAL_MAGIC: [u8; 4] = *b"PK\x01\x02";
pub const END_MAGIC: [u8; 4] = *b"PK\x05\x06";
pub const END64_MAGIC: [u8; 4] = *b"PK\x06\x06";
pub const LOCATOR64_MAGIC: [u8; 4] = *b"PK\x06\x07";

pub const FLAG_ENCRYPTED: u16 = 1;
pub const DESCRIPTOR_MAGIC: [u8; 4] = *b"PK\x07\x08";
pub const FLAG_DESCRIPTOR: u16 = 1 << 3;
pub const FLAG_UTF8: u16 = 1 << 11;

/// The number of entries that the end record can count without zip64.
pub const MAX_PLAIN_ENTRY_COUNT: usize = u16::MAX as usize;

pub const EXTRA_ZIP64: u16 = 1;
pub const EXTRA_ALIGNMENT: u16 = 0xd935;

/// The fields that the local header and the central header have in common.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct CommonHeader {
    pub version_needed: U16,
    pub flags: U16,
    pub method: U16,
    pub time: U16,
    pub date: U16,
    pub crc: U32,
    pub compressed_size: U32,
    pub size: U32,
    pub name_len: U16,
    pub extra_len: U16,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct LocalHeader {
    pub magic: [u8; 4],
    pub common: CommonHeader,
}

#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct CentralHeader {
    pub magic: [u8; 4],
    pub version_made_by: U16,
    pub common: CommonHeader,
    pub comment_len: U16,
    pub disk: U16,
    pub internal_attributes: U16,
    pub external_attributes: U32,
    pub local_offset: U32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct EndRecord {
    pub magic: [u8; 4],
    pub disks: [U16; 2],
    pub entries_on_disk: U16,
    pub entry_count: U16,
    pub directory_size: U32,
    pub directory_offset: U32,
    pub comment_len: U16,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Zip64Locator {
    pub magic: [u8; 4],
    pub disk: U32,
    pub end_offset: U64,
    pub disk_count: U32,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Zip64EndRecord {
    pub magic: [u8; 4],
    /// The size of the fields that follow this one.
    pub remaining_size: U64,
    pub versions: [U16; 2],
    pub disks: [U32; 2],
    pub entries_on_disk: U64,
    pub entry_count: U64,
    pub directory_size: U64,
    pub directory_offset: U64,
}

/// Yields the ID and data of each extra field in `extra`, up to the first malformed one.
pub fn parse_extra_fields(mut extra: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let [id, len]: [U16; 2] = take(&mut extra)?;
        Some((id.get(), extra.split_off(..usize::from(len.get()))?))
    })
}
