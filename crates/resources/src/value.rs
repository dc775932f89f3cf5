//! A typed value (`Res_value`) of an attribute or a resource.

use dexsmith_base::bytes::{append_u32s, read_u32_at};

/// No value. The data is 0 for undefined, or 1 for `@empty`.
pub const NULL: u8 = 0x00;
/// A resource ID.
pub const REFERENCE: u8 = 0x01;
/// The ID of a theme attribute.
pub const ATTRIBUTE: u8 = 0x02;
/// An index into the string pool of the file.
pub const STRING: u8 = 0x03;
/// An IEEE 754 single-precision number.
pub const FLOAT: u8 = 0x04;
/// A fixed-point number with a unit of length.
pub const DIMENSION: u8 = 0x05;
/// A fixed-point fraction of the element or of its parent.
pub const FRACTION: u8 = 0x06;
/// A resource ID whose package ID is assigned at run time.
pub const DYNAMIC_REFERENCE: u8 = 0x07;
/// An attribute ID whose package ID is assigned at run time.
pub const DYNAMIC_ATTRIBUTE: u8 = 0x08;
/// An integer that was written in decimal.
pub const DECIMAL: u8 = 0x10;
/// An integer that was written in hexadecimal.
pub const HEXADECIMAL: u8 = 0x11;
/// False if the data is 0, and otherwise true.
pub const BOOLEAN: u8 = 0x12;
/// A color that was written as `#aarrggbb`. The data of every color type has this format.
pub const COLOR_ARGB8: u8 = 0x1c;
/// A color that was written as `#rrggbb`.
pub const COLOR_RGB8: u8 = 0x1d;
/// A color that was written as `#argb`.
pub const COLOR_ARGB4: u8 = 0x1e;
/// A color that was written as `#rgb`.
pub const COLOR_RGB4: u8 = 0x1f;

/// A type and 32 bits of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// The data type: one of the constants in this module.
    pub kind: u8,
    /// The data, whose meaning depends on `kind`.
    pub data: u32,
}

impl Value {
    const SIZE: u32 = 8;

    /// Creates a boolean value.
    pub fn boolean(value: bool) -> Self {
        Self { kind: BOOLEAN, data: if value { u32::MAX } else { 0 } }
    }

    pub(crate) fn read(bytes: &[u8], offset: usize) -> Option<Self> {
        Some(Self { kind: *bytes.get(offset + 3)?, data: read_u32_at(bytes, offset + 4)? })
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        append_u32s(out, [u32::from(self.kind) << 24 | Self::SIZE, self.data]);
    }

    /// Returns the referenced resource ID, or `None` for another type or for ID 0 (`@null`).
    pub fn as_reference(self) -> Option<u32> {
        (matches!(self.kind, REFERENCE | DYNAMIC_REFERENCE) && self.data != 0).then_some(self.data)
    }

    /// Returns the ID of the resource or the theme attribute that the value refers to.
    pub fn as_resource_id(self) -> Option<u32> {
        self.as_reference().or(matches!(self.kind, ATTRIBUTE | DYNAMIC_ATTRIBUTE).then_some(self.data))
    }

    /// Returns the string pool index of a string value.
    pub fn as_string_index(self) -> Option<u32> {
        (self.kind == STRING).then_some(self.data)
    }

    /// Returns the data of an integer value. Android's integer types include booleans and colors.
    pub fn as_integer(self) -> Option<u32> {
        (DECIMAL..=COLOR_RGB4).contains(&self.kind).then_some(self.data)
    }
}
