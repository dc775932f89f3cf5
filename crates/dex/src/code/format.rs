//! Instruction formats, which define how operands are encoded in code units.

use std::ops::RangeInclusive;

/// An instruction format, named as in the specification: the number of code units, the number of registers,
/// and letters for the other operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in the specification")]
#[rustfmt::skip]
pub enum Format {
    F10x, F12x, F11n, F11x, F10t,
    F20t, F22x, F21t, F21s, F21h, F21c, F23x, F22b, F22t, F22s, F22c,
    F30t, F32x, F31i, F31t, F31c, F35c, F3rc,
    F45cc, F4rcc,
    F51l,
}

use Format::*;

impl Format {
    /// The length in 16-bit code units.
    #[inline]
    pub const fn units(self) -> usize {
        match self {
            F10x | F12x | F11n | F11x | F10t => 1,
            F20t | F22x | F21t | F21s | F21h | F21c | F23x | F22b | F22t | F22s | F22c => 2,
            F30t | F32x | F31i | F31t | F31c | F35c | F3rc => 3,
            F45cc | F4rcc => 4,
            F51l => 5,
        }
    }

    /// The maximum register number of each operand. A range has one operand: its first register.
    #[inline]
    pub const fn register_limits(self) -> &'static [u16] {
        match self {
            F10x | F10t | F20t | F30t => &[],
            F11n => &[15],
            F12x | F22t | F22s | F22c => &[15, 15],
            F11x | F21t | F21s | F21h | F21c | F31i | F31t | F31c | F51l => &[255],
            F22b => &[255, 255],
            F23x => &[255, 255, 255],
            F22x => &[255, 65_535],
            F32x => &[65_535, 65_535],
            F35c | F45cc => &[15; 5],
            F3rc | F4rcc => &[65_535],
        }
    }

    /// The range of encodable literals or branch offsets. `F21h` also requires all bits below the top 16 to
    /// be zero.
    #[inline]
    pub const fn literal_range(self) -> RangeInclusive<i64> {
        let bits = match self {
            F11n => 4,
            F10t | F22b => 8,
            F20t | F21t | F21s | F22t | F22s => 16,
            F30t | F31i | F31t => 32,
            F21h | F51l => 64,
            F10x | F12x | F11x | F22x | F21c | F23x | F22c | F32x | F31c | F35c | F3rc | F45cc | F4rcc => {
                return 0..=0;
            }
        };
        i64::MIN >> (64 - bits)..=i64::MAX >> (64 - bits)
    }

    /// Whether the format has a literal operand.
    #[inline]
    pub const fn has_literal(self) -> bool {
        matches!(self, F11n | F21s | F21h | F22b | F22s | F31i | F51l)
    }

    /// Whether the format has the offset of a branch target or of a payload.
    #[inline]
    pub const fn has_target(self) -> bool {
        matches!(self, F10t | F20t | F21t | F22t | F30t | F31t)
    }

    /// Whether the registers are a list of up to five: `{v0, v3}`.
    #[inline]
    pub const fn is_list(self) -> bool {
        matches!(self, F35c | F45cc)
    }

    /// Whether the registers are a range: `{v0 .. v3}`.
    #[inline]
    pub const fn is_range(self) -> bool {
        matches!(self, F3rc | F4rcc)
    }

    /// Whether a prototype index follows the method index, as in `invoke-polymorphic`.
    #[inline]
    pub const fn has_proto(self) -> bool {
        matches!(self, F45cc | F4rcc)
    }
}
