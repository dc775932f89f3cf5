//! Bounds-checked reading, and writing, of little-endian data.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Reads a `T` at `offset`. Returns `None` if it extends past the end of `bytes`.
pub fn read_at<T: FromBytes>(bytes: &[u8], offset: usize) -> Option<T> {
    T::read_from_prefix(bytes.get(offset..)?).ok().map(|(value, _)| value)
}

/// Reads a `u16` at `offset`.
pub fn read_u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    read_at(bytes, offset).map(u16::from_le_bytes)
}

/// Reads a `u32` at `offset`.
pub fn read_u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    read_at(bytes, offset).map(u32::from_le_bytes)
}

/// Returns the `len` bytes at `offset`.
pub fn get_slice(bytes: &[u8], offset: usize, len: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..len)
}

/// Removes a `T` from the front of `bytes`.
pub fn take<T: FromBytes>(bytes: &mut &[u8]) -> Option<T> {
    let (value, rest) = T::read_from_prefix(bytes).ok()?;
    *bytes = rest;
    Some(value)
}

/// Appends the bytes of `value`.
pub fn append_record(out: &mut Vec<u8>, value: &(impl IntoBytes + Immutable + ?Sized)) {
    out.extend_from_slice(value.as_bytes());
}

/// Appends 16-bit `values`.
pub fn append_u16s(out: &mut Vec<u8>, values: impl IntoIterator<Item = u16>) {
    out.extend(values.into_iter().flat_map(u16::to_le_bytes));
}

/// Appends 32-bit `values`.
pub fn append_u32s(out: &mut Vec<u8>, values: impl IntoIterator<Item = u32>) {
    out.extend(values.into_iter().flat_map(u32::to_le_bytes));
}

/// Appends zeros until the length of `out` is a multiple of 4.
pub fn pad_to_4(out: &mut Vec<u8>) {
    out.resize(out.len().next_multiple_of(4), 0);
}
