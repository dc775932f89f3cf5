//! Encoded values: the constants in annotations, static fields and call sites.

use crate::{
    Cursor, Error, FieldIdx, MethodHandleIdx, MethodIdx, Mutf8, ProtoIdx, Reference, Result, StringIdx,
    TypeIdx, leb128,
};

/// One token of an encoded value. For an array or an annotation it is only the header: the contents follow in
/// the stream, so reading a token allocates nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum Value {
    Byte(i8),
    Short(i16),
    Char(u16),
    Int(i32),
    Long(i64),
    /// The bits, so that a NaN keeps its payload.
    Float(u32),
    /// The bits, so that a NaN keeps its payload.
    Double(u64),
    MethodType(ProtoIdx),
    MethodHandle(MethodHandleIdx),
    String(StringIdx),
    Type(TypeIdx),
    Field(FieldIdx),
    Method(MethodIdx),
    Enum(FieldIdx),
    /// `len` values follow.
    Array {
        len: u32,
    },
    /// `len` elements follow, each a LEB128 string index (its name) and a value.
    Annotation {
        ty: TypeIdx,
        len: u32,
    },
    Null,
    Boolean(bool),
}

mod tag {
    pub const BYTE: u8 = 0x00;
    pub const SHORT: u8 = 0x02;
    pub const CHAR: u8 = 0x03;
    pub const INT: u8 = 0x04;
    pub const LONG: u8 = 0x06;
    pub const FLOAT: u8 = 0x10;
    pub const DOUBLE: u8 = 0x11;
    pub const METHOD_TYPE: u8 = 0x15;
    pub const METHOD_HANDLE: u8 = 0x16;
    pub const STRING: u8 = 0x17;
    pub const TYPE: u8 = 0x18;
    pub const FIELD: u8 = 0x19;
    pub const METHOD: u8 = 0x1a;
    pub const ENUM: u8 = 0x1b;
    pub const ARRAY: u8 = 0x1c;
    pub const ANNOTATION: u8 = 0x1d;
    pub const NULL: u8 = 0x1e;
    pub const BOOLEAN: u8 = 0x1f;
}

impl Value {
    /// Reads the next token.
    #[inline(always)]
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let start = cursor.offset();
        let header_byte = cursor.read_u8()?;
        let (kind, argument) = (header_byte & 0x1f, usize::from(header_byte >> 5));
        let unused_bits = 56 - 8 * argument;
        let mut bits = || -> Result<u64> {
            let bytes = cursor.read_records::<u8>(argument + 1)?;
            Ok(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        };
        let signed = |bits: u64| (bits << unused_bits) as i64 >> unused_bits;
        Ok(match (kind, argument) {
            (tag::BYTE, 0) => Self::Byte(bits()? as i8),
            (tag::SHORT, ..2) => Self::Short(signed(bits()?) as i16),
            (tag::CHAR, ..2) => Self::Char(bits()? as u16),
            (tag::INT, ..4) => Self::Int(signed(bits()?) as i32),
            (tag::LONG, _) => Self::Long(signed(bits()?)),
            (tag::FLOAT, ..4) => Self::Float((bits()? << unused_bits >> 32) as u32),
            (tag::DOUBLE, _) => Self::Double(bits()? << unused_bits),
            (tag::METHOD_TYPE, ..4) => Self::MethodType(ProtoIdx(bits()? as u32)),
            (tag::METHOD_HANDLE, ..4) => Self::MethodHandle(MethodHandleIdx(bits()? as u32)),
            (tag::STRING, ..4) => Self::String(StringIdx(bits()? as u32)),
            (tag::TYPE, ..4) => Self::Type(TypeIdx(bits()? as u32)),
            (tag::FIELD, ..4) => Self::Field(FieldIdx(bits()? as u32)),
            (tag::METHOD, ..4) => Self::Method(MethodIdx(bits()? as u32)),
            (tag::ENUM, ..4) => Self::Enum(FieldIdx(bits()? as u32)),
            (tag::ARRAY, 0) => Self::Array { len: cursor.read_count()? as u32 },
            (tag::ANNOTATION, 0) => {
                Self::Annotation { ty: TypeIdx(cursor.read_uleb()?), len: cursor.read_count()? as u32 }
            }
            (tag::NULL, 0) => Self::Null,
            (tag::BOOLEAN, ..2) => Self::Boolean(argument == 1),
            _ => {
                return Err(Error::malformed_at(
                    start,
                    format_args!("{header_byte:#04x} is not a valid encoded value header"),
                ));
            }
        })
    }

    /// Appends the token in its shortest form.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Byte(value) => write_signed(out, tag::BYTE, value.into()),
            Self::Short(value) => write_signed(out, tag::SHORT, value.into()),
            Self::Char(value) => write_unsigned(out, tag::CHAR, value.into()),
            Self::Int(value) => write_signed(out, tag::INT, value.into()),
            Self::Long(value) => write_signed(out, tag::LONG, value),
            Self::Float(bits) => write_high_bytes(out, tag::FLOAT, u64::from(bits) << 32),
            Self::Double(bits) => write_high_bytes(out, tag::DOUBLE, bits),
            Self::MethodType(index) => write_unsigned(out, tag::METHOD_TYPE, index.0),
            Self::MethodHandle(index) => write_unsigned(out, tag::METHOD_HANDLE, index.0),
            Self::String(index) => write_unsigned(out, tag::STRING, index.0),
            Self::Type(index) => write_unsigned(out, tag::TYPE, index.0),
            Self::Field(index) => write_unsigned(out, tag::FIELD, index.0),
            Self::Method(index) => write_unsigned(out, tag::METHOD, index.0),
            Self::Enum(index) => write_unsigned(out, tag::ENUM, index.0),
            Self::Array { len } => {
                out.push(tag::ARRAY);
                leb128::write_unsigned(out, len);
            }
            Self::Annotation { ty, len } => {
                out.push(tag::ANNOTATION);
                leb128::write_unsigned(out, ty.0);
                leb128::write_unsigned(out, len);
            }
            Self::Null => out.push(tag::NULL),
            Self::Boolean(value) => out.push(tag::BOOLEAN | u8::from(value) << 5),
        }
    }

    /// Passes the token's index, if it has one, through `renumber`.
    #[inline]
    pub fn map_index<E>(mut self, renumber: impl FnOnce(Reference) -> Result<u32, E>) -> Result<Self, E> {
        match &mut self {
            Self::MethodType(index) => index.0 = renumber((*index).into())?,
            Self::MethodHandle(index) => index.0 = renumber((*index).into())?,
            Self::String(index) => index.0 = renumber((*index).into())?,
            Self::Type(index) | Self::Annotation { ty: index, .. } => index.0 = renumber((*index).into())?,
            Self::Field(index) | Self::Enum(index) => index.0 = renumber((*index).into())?,
            Self::Method(index) => index.0 = renumber((*index).into())?,
            Self::Byte(_) | Self::Short(_) | Self::Char(_) | Self::Int(_) | Self::Long(_) => {}
            Self::Float(_) | Self::Double(_) | Self::Array { .. } | Self::Null | Self::Boolean(_) => {}
        }
        Ok(self)
    }

    /// The pool entry that the token refers to.
    #[inline]
    pub fn reference(self) -> Option<Reference> {
        self.map_index(Err).err()
    }

    /// Returns the default value of a field of the type `descriptor`.
    pub fn default_for(descriptor: Mutf8<'_>) -> Self {
        match descriptor.as_bytes() {
            b"Z" => Self::Boolean(false),
            b"B" => Self::Byte(0),
            b"S" => Self::Short(0),
            b"C" => Self::Char(0),
            b"I" => Self::Int(0),
            b"J" => Self::Long(0),
            b"F" => Self::Float(0),
            b"D" => Self::Double(0),
            _ => Self::Null,
        }
    }
}

#[inline]
fn write_bytes(out: &mut Vec<u8>, kind: u8, bits: u64, significant_bits: u32) {
    let length = significant_bits.div_ceil(8).max(1) as usize;
    out.push(kind | (length as u8 - 1) << 5);
    // A fixed-size copy and a truncation cost less than a copy of variable size.
    out.extend_from_slice(&bits.to_le_bytes());
    out.truncate(out.len() - (8 - length));
}

#[inline]
fn write_unsigned(out: &mut Vec<u8>, kind: u8, value: u32) {
    write_bytes(out, kind, value.into(), 32 - value.leading_zeros());
}

fn write_signed(out: &mut Vec<u8>, kind: u8, value: i64) {
    write_bytes(out, kind, value as u64, 65 - (value ^ (value >> 63)).leading_zeros());
}

/// Writes a floating-point value, whose encoding omits the low zero bytes instead of the high ones.
fn write_high_bytes(out: &mut Vec<u8>, kind: u8, bits: u64) {
    let dropped = (bits.trailing_zeros() / 8).min(7) * 8;
    write_bytes(out, kind, bits >> dropped, 64 - dropped);
}
