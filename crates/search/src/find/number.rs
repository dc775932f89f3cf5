//! Numbers to search for, and their encodings in instructions, payloads and values.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use dexsmith_dex::{Instruction, Payload, Value};
use dexsmith_smali::parse_number;

use crate::{Error, ErrorKind, Result};

/// An integer or a floating-point number, written as in smali or Java: `42`, `-0x2a`, `0xdeadbeef`, `1.5f`.
///
/// Registers have no types, so a number is compared by its 32-bit and 64-bit encodings.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "self-explanatory")]
pub enum Number {
    Integer(i64),
    Float(f64),
}

/// The bit pattern of a 32-bit or 64-bit constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LiteralBits {
    Narrow(i32),
    Wide(i64),
}

impl Number {
    /// Returns the 32-bit encoding, if the number has one, and the 64-bit encoding.
    pub(super) fn encodings(self) -> impl Iterator<Item = LiteralBits> {
        let (narrow, wide) = match self {
            Self::Integer(value) => {
                let fits = (i32::MIN.into()..=u32::MAX.into()).contains(&value);
                (fits.then_some(value as i32), value)
            }
            Self::Float(value) => {
                let single = value as f32;
                let fits = single.is_finite() == value.is_finite() && (single == 0.0) == (value == 0.0);
                (fits.then_some(single.to_bits() as i32), value.to_bits() as i64)
            }
        };
        narrow.map(LiteralBits::Narrow).into_iter().chain([LiteralBits::Wide(wide)])
    }
}

/// Floating-point numbers are equal if their encodings are.
impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            && self.encodings().eq(other.encodings())
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.encodings().for_each(|bits| bits.hash(state));
    }
}

impl FromStr for Number {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = parse_number(&text.trim().replace('_', "")).and_then(|value| match value {
            Value::Byte(value) => Some(Self::Integer(value.into())),
            Value::Short(value) => Some(Self::Integer(value.into())),
            Value::Long(value) => Some(Self::Integer(value)),
            Value::Float(bits) => Some(Self::Float(f32::from_bits(bits).into())),
            Value::Double(bits) => Some(Self::Float(f64::from_bits(bits))),
            _ => None,
        });
        number.ok_or_else(|| {
            Error::new(ErrorKind::Source, format_args!("`{text}` is not a number of up to 64 bits"))
        })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl LiteralBits {
    /// Returns the literal operand of `instruction`, if it has one.
    #[inline]
    pub fn from_instruction(instruction: &Instruction) -> Option<Self> {
        let is_wide = || instruction.opcode.operands().first().is_some_and(|operand| operand.kind.is_wide());
        instruction.opcode.format().has_literal().then(|| match is_wide() {
            true => Self::Wide(instruction.literal),
            false => Self::Narrow(instruction.literal as i32),
        })
    }

    /// Returns the encodings of a numeric `value`. A negative byte or short is both sign-extended and zero-extended.
    pub fn from_value(value: Value) -> impl Iterator<Item = Self> {
        let unsigned = match value {
            Value::Byte(value @ ..0) => Some(Self::Narrow(value.cast_unsigned().into())),
            Value::Short(value @ ..0) => Some(Self::Narrow(value.cast_unsigned().into())),
            _ => None,
        };
        Self::sign_extend(value).into_iter().chain(unsigned)
    }

    fn sign_extend(value: Value) -> Option<Self> {
        Some(match value {
            Value::Byte(value) => Self::Narrow(value.into()),
            Value::Short(value) => Self::Narrow(value.into()),
            Value::Char(value) => Self::Narrow(value.into()),
            Value::Int(value) => Self::Narrow(value),
            Value::Float(bits) => Self::Narrow(bits as i32),
            Value::Long(value) => Self::Wide(value),
            Value::Double(bits) => Self::Wide(bits as i64),
            _ => return None,
        })
    }

    /// Calls `visit` for each switch key or array element. A negative byte or short is both sign-extended and
    /// zero-extended.
    pub fn for_each_in_payload(payload: &Payload<'_>, mut visit: impl FnMut(Self)) {
        payload.cases().for_each(|(key, _)| visit(Self::Narrow(key)));
        let &Payload::ArrayData { width, .. } = payload else { return };
        for signed in payload.elements() {
            visit(if width == 8 { Self::Wide(signed) } else { Self::Narrow(signed as i32) });
            if width < 4 && signed < 0 {
                visit(Self::Narrow(signed as i32 + (1 << (8 * width))));
            }
        }
    }
}
