//! A bounds-checked reader that tracks its file offset.

use zerocopy::{FromBytes, Immutable, KnownLayout, Unaligned};

use crate::{Error, Result};

/// A read offset in a file. Every read is bounds-checked, and an error contains the offset.
#[derive(Debug, Clone, Copy)]
pub struct Cursor<'a> {
    file: &'a [u8],
    offset: usize,
}

impl<'a> Cursor<'a> {
    /// Creates a cursor at `offset`, which may be outside `file`.
    #[inline]
    pub fn new(file: &'a [u8], offset: usize) -> Self {
        Self { file, offset }
    }

    /// The offset of the next byte.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Returns a cursor that is `distance` bytes after this one.
    #[inline]
    pub fn advanced_by(&self, distance: usize) -> Self {
        Self { offset: self.offset.saturating_add(distance), ..*self }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        self.file.get(self.offset..).unwrap_or_default()
    }

    /// Returns the bytes from the offset `start` up to the cursor.
    #[inline]
    pub fn bytes_since(&self, start: usize) -> &'a [u8] {
        self.file.get(start..self.offset).unwrap_or_default()
    }

    /// Reads one byte.
    #[inline]
    pub fn read_u8(&mut self) -> Result<u8> {
        let Some(&byte) = self.file.get(self.offset) else { return Err(end_of_file_error(self.offset)) };
        self.offset += 1;
        Ok(byte)
    }

    /// Reads a little-endian 32-bit number.
    #[inline]
    pub fn read_u32(&mut self) -> Result<u32> {
        Ok(self.read_record::<crate::raw::U32>()?.get())
    }

    /// Borrows one fixed-size record.
    #[inline]
    pub fn read_record<T: FromBytes + KnownLayout + Immutable + Unaligned>(&mut self) -> Result<&'a T> {
        let Ok((record, _)) = T::ref_from_prefix(self.remaining()) else {
            return Err(end_of_file_error(self.offset));
        };
        self.offset += size_of::<T>();
        Ok(record)
    }

    /// Borrows `count` fixed-size records.
    #[inline]
    pub fn read_records<T: FromBytes + Immutable + Unaligned>(&mut self, count: usize) -> Result<&'a [T]> {
        let Ok((records, _)) = <[T]>::ref_from_prefix_with_elems(self.remaining(), count) else {
            return Err(end_of_file_error(self.offset));
        };
        self.offset += size_of_val(records);
        Ok(records)
    }

    /// Borrows a list of records that starts with its 32-bit length.
    #[inline]
    pub fn read_list<T: FromBytes + Immutable + Unaligned>(&mut self) -> Result<&'a [T]> {
        let count = self.read_u32()?;
        self.read_records(count as usize)
    }

    /// Reads an unsigned LEB128. Like Android, it stops at the fifth byte and ignores bits past 32.
    #[inline(always)]
    pub fn read_uleb(&mut self) -> Result<u32> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.read_u8()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Ok(value | u32::from(self.read_u8()?) << 28)
    }

    /// Reads a signed LEB128.
    #[inline]
    pub fn read_sleb(&mut self) -> Result<i32> {
        let start = self.offset;
        let value = self.read_uleb()? as i32;
        let unused_bits = 32usize.saturating_sub(7 * (self.offset - start));
        Ok(value << unused_bits >> unused_bits)
    }

    /// Reads a LEB128 that is stored plus one, so that zero can mean "none".
    #[inline]
    pub fn read_uleb_p1(&mut self) -> Result<Option<u32>> {
        Ok(self.read_uleb()?.checked_sub(1))
    }

    /// Reads a LEB128 count of items that occupy at least one byte each. The count is checked against the
    /// remaining bytes, so it is safe to allocate for.
    #[inline]
    pub fn read_count(&mut self) -> Result<usize> {
        let start = self.offset;
        let count = self.read_uleb()? as usize;
        if count > self.remaining().len() {
            return Err(Error::malformed_at(
                start,
                format_args!("a count of {count} exceeds the number of remaining bytes"),
            ));
        }
        Ok(count)
    }
}

#[cold]
fn end_of_file_error(offset: usize) -> Error {
    Error::malformed_at(offset, "data runs past the end of the file")
}
