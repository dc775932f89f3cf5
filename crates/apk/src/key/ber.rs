//! Lenient traversal of BER values.
//!
//! Android and Java accept encodings that the `der` crate rejects, such as indefinite and non-minimal lengths.
//! Existing keys and signatures are therefore parsed with `asn1_rs`, and only new data is encoded with `der`.

use std::borrow::Cow;

use der::asn1::ObjectIdentifier;
use der::{Encode, Length};
use x509_parser::asn1_rs::{Any, FromBer};

use crate::limits::MAX_BER_DEPTH;

/// Identifier octets.
pub mod tag {
    pub const INTEGER: u8 = 0x02;
    pub const BIT_STRING: u8 = 0x03;
    pub const OCTET_STRING: u8 = 0x04;
    pub const NULL: u8 = 0x05;
    pub const OID: u8 = 0x06;
    pub const SEQUENCE: u8 = 0x30;
    pub const SET: u8 = 0x31;
    /// `[0]`, constructed.
    pub const CONTEXT_0: u8 = 0xa0;
    /// `[1]`, constructed.
    pub const CONTEXT_1: u8 = 0xa1;
    /// The bit that marks a constructed encoding.
    pub const CONSTRUCTED: u8 = 0x20;
}

/// One BER value.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// The first identifier octet.
    pub tag: u8,
    pub content: &'a [u8],
    /// The complete encoding, including the identifier and the length.
    pub encoded: &'a [u8],
}

/// An `AlgorithmIdentifier`.
#[derive(Clone, Copy)]
pub struct Algorithm<'a> {
    pub oid: ObjectIdentifier,
    pub parameters: Option<Value<'a>>,
}

/// An `Attribute` of PKCS#7 or PKCS#12.
pub struct Attribute<'a> {
    /// The content octets of the type.
    pub oid: &'a [u8],
    pub values: Vec<Value<'a>>,
}

/// A cursor over consecutive BER values. Each method returns `None` if the next value is absent, is malformed or
/// has another type.
#[derive(Clone, Copy)]
pub struct Reader<'a>(&'a [u8]);

impl<'a> Value<'a> {
    /// Returns a reader of the values that this constructed value contains.
    pub fn fields(self) -> Reader<'a> {
        Reader(self.content)
    }

    /// Returns the content of a string value. The segments of a constructed string are concatenated.
    pub fn to_octets(self) -> Option<Cow<'a, [u8]>> {
        if self.tag & tag::CONSTRUCTED == 0 {
            return Some(self.content.into());
        }
        let mut octets = Vec::new();
        self.append_segments(&mut octets, MAX_BER_DEPTH)?;
        Some(octets.into())
    }

    fn append_segments(self, out: &mut Vec<u8>, depth: usize) -> Option<()> {
        if self.tag & tag::CONSTRUCTED == 0 {
            out.extend_from_slice(self.content);
            return Some(());
        }
        let depth = depth.checked_sub(1)?;
        self.fields()
            .read_remaining()?
            .into_iter()
            .try_for_each(|segment| segment.append_segments(out, depth))
    }

    /// Encodes the value with minimal definite lengths and primitive octet strings, for a DER decoder.
    pub fn to_der(self) -> Option<Vec<u8>> {
        self.normalize(MAX_BER_DEPTH)
    }

    fn normalize(self, depth: usize) -> Option<Vec<u8>> {
        let (tag, content) = match self.tag {
            tag if tag & tag::CONSTRUCTED == 0 => (tag, self.content.into()),
            tag if tag == tag::OCTET_STRING | tag::CONSTRUCTED => (tag::OCTET_STRING, self.to_octets()?),
            tag => {
                let (depth, fields) = (depth.checked_sub(1)?, self.fields().read_remaining()?);
                let fields: Option<Vec<_>> = fields.into_iter().map(|field| field.normalize(depth)).collect();
                (tag, fields?.concat().into())
            }
        };
        let length = Length::try_from(content.len()).and_then(|length| length.to_der()).ok()?;
        Some([&[tag], &length[..], &content].concat())
    }
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read_any(&mut self) -> Option<Value<'a>> {
        let (rest, value) = Any::from_ber(self.0).ok()?;
        let encoded = self.0.split_off(..self.0.len() - rest.len())?;
        Some(Value { tag: *encoded.first()?, content: value.data, encoded })
    }

    /// Reads the next value if it has `tag`. Otherwise does not advance, so the field may be optional.
    pub fn read(&mut self, tag: u8) -> Option<Value<'a>> {
        if self.0.first() == Some(&tag) { self.read_any() } else { None }
    }

    pub fn read_remaining(mut self) -> Option<Vec<Value<'a>>> {
        std::iter::from_fn(|| (!self.is_empty()).then(|| self.read_any())).collect()
    }

    pub fn read_sequence(&mut self) -> Option<Self> {
        self.read(tag::SEQUENCE).map(Value::fields)
    }

    pub fn read_oid(&mut self) -> Option<ObjectIdentifier> {
        ObjectIdentifier::from_bytes(self.read(tag::OID)?.content).ok()
    }

    /// Reads the content octets of an OID, which need not fit an `ObjectIdentifier`.
    pub fn read_raw_oid(&mut self) -> Option<&'a [u8]> {
        // The high bit of a byte means that the arc continues.
        Some(self.read(tag::OID)?.content)
            .filter(|content| content.last().is_some_and(|byte| byte & 0x80 == 0))
    }

    /// Reads an `INTEGER` as big-endian bytes without leading zeros. Like Java, ignores the sign bit.
    pub fn read_unsigned(&mut self) -> Option<&'a [u8]> {
        self.read(tag::INTEGER).map(|value| strip_leading_zeros(value.content))
    }

    pub fn read_u32(&mut self) -> Option<u32> {
        let bytes = self.read_unsigned().filter(|bytes| bytes.len() <= size_of::<u32>())?;
        Some(bytes.iter().fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }

    pub fn read_octets(&mut self) -> Option<Cow<'a, [u8]>> {
        self.read(tag::OCTET_STRING).or_else(|| self.read(tag::OCTET_STRING | tag::CONSTRUCTED))?.to_octets()
    }

    pub fn read_algorithm(&mut self) -> Option<Algorithm<'a>> {
        let mut fields = self.read_sequence()?;
        let oid = fields.read_oid()?;
        let parameters = if fields.is_empty() { None } else { Some(fields.read_any()?) };
        Some(Algorithm { oid, parameters })
    }

    /// Reads a type and its `[0] EXPLICIT` content, the layout of `ContentInfo` and of PKCS#12 bags.
    pub fn read_typed_content(&mut self) -> Option<(ObjectIdentifier, Self)> {
        Some((self.read_oid()?, self.read(tag::CONTEXT_0)?.fields()))
    }

    /// Reads all remaining values as attributes.
    pub fn read_attributes(mut self) -> Option<Vec<Attribute<'a>>> {
        let mut attributes = Vec::new();
        while !self.is_empty() {
            let mut fields = self.read_sequence()?;
            let oid = fields.read_raw_oid()?;
            attributes.push(Attribute { oid, values: fields.read(tag::SET)?.fields().read_remaining()? });
        }
        Some(attributes)
    }
}

pub fn strip_leading_zeros(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|&&byte| byte == 0).count()..]
}

/// Returns true if `bytes` is exactly one `SEQUENCE` of well-formed values.
pub fn is_sequence(bytes: &[u8]) -> bool {
    let mut reader = Reader::new(bytes);
    reader.read_sequence().and_then(Reader::read_remaining).is_some() && reader.is_empty()
}
