//! Writes LEB128 in DEX's three forms. [`Cursor`](crate::Cursor) reads them.

/// Appends an unsigned LEB128.
#[inline]
pub fn write_unsigned(out: &mut Vec<u8>, mut value: u32) {
    while value > 0x7f {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends a signed LEB128.
#[inline]
pub fn write_signed(out: &mut Vec<u8>, mut value: i32) {
    while !(-0x40..0x40).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}

/// Appends `value + 1`, or zero for none.
#[inline]
pub fn write_plus_one(out: &mut Vec<u8>, value: Option<u32>) {
    write_unsigned(out, value.map_or(0, |value| value.wrapping_add(1)));
}
