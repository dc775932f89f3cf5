//! A decoded instruction, and its conversion to and from code units.

use std::fmt;

use crate::Format::*;
use crate::raw::U16;
use crate::{Opcode, ProtoIdx, Reference};

/// Any instruction but a payload. Operands that its format lacks are zero.
///
/// ```
/// use dexsmith_dex::{Instruction, Opcode};
///
/// let one = Instruction::new(Opcode::CONST_4, &[0]).with_literal(1);
/// assert_eq!(Instruction::decode(&[0x1012.into()]), Some(one));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Instruction {
    /// The opcode, which determines the operation and the format.
    pub opcode: Opcode,
    /// The number of register operands.
    pub count: u8,
    /// The registers in source order. For a range, only the first is stored.
    pub registers: [u16; 5],
    /// The index operand, into the pool of [`Opcode::pool`].
    pub index: u32,
    /// The prototype of an `invoke-polymorphic`.
    pub proto: ProtoIdx,
    /// The literal value (already shifted for `/high16` forms), or the branch offset in code units.
    pub literal: i64,
}

/// An operand that cannot be encoded in its instruction's format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-explanatory fields")]
pub enum EncodeError {
    /// The `register` of the operand at `operand_index` exceeds `max`.
    Register { operand_index: usize, register: u16, max: u16 },
    /// A register list has more than five registers.
    TooManyRegisters,
    /// The literal or the branch offset is out of range.
    Literal { min: i64, max: i64 },
    /// A `/high16` literal has bits set below its top 16.
    LowBits,
    /// The index needs more than 16 bits.
    Index,
}

impl fmt::Display for EncodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register { register, max, .. } => {
                write!(f, "v{register} is out of range: the maximum for this operand is v{max}")
            }
            Self::TooManyRegisters => f.write_str("a register list has at most five registers"),
            Self::Literal { min, max } => write!(f, "the literal must be between {min} and {max}"),
            Self::LowBits => f.write_str("only the literal's top 16 bits may be set"),
            Self::Index => f.write_str("the index needs more than 16 bits"),
        }
    }
}

impl Instruction {
    /// Creates an instruction with `registers`. If there are more than five, encoding fails with
    /// [`EncodeError::TooManyRegisters`].
    #[inline]
    pub fn new(opcode: Opcode, registers: &[u16]) -> Self {
        let mut instruction = Self { opcode, count: registers.len().min(255) as u8, ..Self::default() };
        instruction.registers.iter_mut().zip(registers).for_each(|(slot, &register)| *slot = register);
        instruction
    }

    /// Creates a `/range` instruction with `count` registers that start at `first`.
    #[inline]
    pub fn range(opcode: Opcode, first: u16, count: u8) -> Self {
        Self { count, ..Self::new(opcode, &[first]) }
    }

    /// Sets the literal.
    #[inline]
    pub fn with_literal(self, literal: i64) -> Self {
        Self { literal, ..self }
    }

    /// Sets the index operand.
    #[inline]
    pub fn with_index(self, index: impl Into<u32>) -> Self {
        Self { index: index.into(), ..self }
    }

    /// Every register operand, with a range expanded. An invalid range may exceed 65,535.
    #[inline]
    pub fn all_registers(&self) -> impl ExactSizeIterator<Item = u32> + Clone + use<> {
        let (registers, is_range) = (self.registers, self.opcode.format().is_range());
        let count = if is_range { self.count } else { self.count.min(5) };
        (0..u32::from(count)).map(move |index| {
            if is_range { u32::from(registers[0]) + index } else { registers[index as usize].into() }
        })
    }

    /// The element of [`all_registers`](Self::all_registers) at `index`, which must be less than `count`.
    #[inline]
    pub fn register_at(&self, index: usize) -> u16 {
        if self.opcode.format().is_range() {
            self.registers[0].wrapping_add(index as u16)
        } else {
            self.registers[index]
        }
    }

    /// The registers that the instruction would have with its [canonical](Opcode::canonical) opcode: a range is
    /// expanded, and the first register of a `/2addr` form is repeated.
    ///
    /// Two instructions are equivalent if their canonical opcodes, canonical registers, literals and
    /// references are equal.
    #[inline]
    pub fn canonical_registers(&self) -> impl Iterator<Item = u32> + Clone + use<> {
        let is_two_address = self.opcode.format() == F12x && self.opcode.canonical().format() == F23x;
        is_two_address.then_some(self.registers[0].into()).into_iter().chain(self.all_registers())
    }

    /// The pool entry that the index operand refers to.
    #[inline]
    pub fn reference(&self) -> Option<Reference> {
        self.opcode.pool().map(|pool| Reference { pool, index: self.index })
    }

    /// The address of the branch target or payload of an instruction at `address`. `None` if the format has
    /// no target, or the address would be negative.
    #[inline]
    pub fn target(&self, address: u32) -> Option<u32> {
        self.opcode.format().has_target().then(|| u32::try_from(i64::from(address) + self.literal).ok())?
    }

    /// Replaces each index operand with the result of `renumber`.
    #[inline]
    pub fn map_indices<E>(
        mut self,
        mut renumber: impl FnMut(Reference) -> Result<u32, E>,
    ) -> Result<Self, E> {
        if let Some(reference) = self.reference() {
            self.index = renumber(reference)?;
        }
        if self.opcode.format().has_proto() {
            self.proto.0 = renumber(self.proto.into())?;
        }
        Ok(self)
    }

    /// Decodes the instruction at the start of `units`. Returns `None` if it is truncated, has an unused
    /// opcode or lists more than five registers. The start of a payload decodes as `nop`.
    #[inline(always)]
    pub fn decode(units: &[U16]) -> Option<Self> {
        let first = units.first()?.get();
        let opcode = Opcode(first as u8);
        let (aa, a, b) = (first >> 8, first >> 8 & 0xf, first >> 12);
        let read_unit = |index: usize| units.get(index).map(|read_unit| read_unit.get());
        let read_u32 =
            |index: usize| Some(u32::from(read_unit(index)?) | u32::from(read_unit(index + 1)?) << 16);
        let read_i16 = || Some(i64::from(read_unit(1)? as i16));
        let read_i32 = || Some(i64::from(read_u32(1)? as i32));
        let with_registers = |registers: &[u16]| Self::new(opcode, registers);
        let mut instruction = match opcode.format() {
            F10x if opcode.kind() == crate::OpcodeKind::Unused => return None,
            F10x => with_registers(&[]),
            F12x => with_registers(&[a, b]),
            F11n => with_registers(&[a]).with_literal((first as i16 >> 12).into()),
            F11x => with_registers(&[aa]),
            F10t => with_registers(&[]).with_literal((aa as i8).into()),
            F20t => with_registers(&[]).with_literal(read_i16()?),
            F22x => with_registers(&[aa, read_unit(1)?]),
            F21t | F21s => with_registers(&[aa]).with_literal(read_i16()?),
            F21h => with_registers(&[aa]).with_literal(read_i16()? << get_high16_shift(opcode)),
            F21c => with_registers(&[aa]).with_index(read_unit(1)?),
            F23x => with_registers(&[aa, read_unit(1)? & 0xff, read_unit(1)? >> 8]),
            F22b => with_registers(&[aa, read_unit(1)? & 0xff]).with_literal(read_i16()? >> 8),
            F22t | F22s => with_registers(&[a, b]).with_literal(read_i16()?),
            F22c => with_registers(&[a, b]).with_index(read_unit(1)?),
            F30t => with_registers(&[]).with_literal(read_i32()?),
            F32x => with_registers(&[read_unit(1)?, read_unit(2)?]),
            F31i | F31t => with_registers(&[aa]).with_literal(read_i32()?),
            F31c => with_registers(&[aa]).with_index(read_u32(1)?),
            F51l => {
                with_registers(&[aa]).with_literal(i64::from(read_u32(1)?) | i64::from(read_u32(3)?) << 32)
            }
            F35c | F45cc if b > 5 => return None,
            F35c | F45cc => {
                let nibbles = (u32::from(read_unit(2)?) | u32::from(a) << 16) & ((1 << (4 * b)) - 1);
                let registers = [0, 4, 8, 12, 16].map(|shift| (nibbles >> shift & 0xf) as u16);
                Self { count: b as u8, ..with_registers(&registers) }.with_index(read_unit(1)?)
            }
            F3rc | F4rcc => Self::range(opcode, read_unit(2)?, aa as u8).with_index(read_unit(1)?),
        };
        if opcode.format().has_proto() {
            instruction.proto = ProtoIdx(read_unit(3)?.into());
        }
        Some(instruction)
    }

    /// Checks that the registers and the literal fit the format.
    #[inline]
    pub fn check(&self) -> Result<(), EncodeError> {
        let format = self.opcode.format();
        if format.is_list() && self.count > 5 {
            return Err(EncodeError::TooManyRegisters);
        }
        for (operand_index, (&register, &max)) in
            self.registers.iter().zip(format.register_limits()).enumerate()
        {
            if register > max {
                return Err(EncodeError::Register { operand_index, register, max });
            }
        }
        let range = match self.opcode {
            Opcode::CONST_HIGH16 => F31i.literal_range(),
            _ => format.literal_range(),
        };
        if !range.contains(&self.literal) {
            return Err(EncodeError::Literal { min: *range.start(), max: *range.end() });
        }
        if format == F21h && self.literal.trailing_zeros() < get_high16_shift(self.opcode) {
            return Err(EncodeError::LowBits);
        }
        Ok(())
    }

    /// Appends the encoded instruction to `out`.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        self.check()?;
        let format = self.opcode.format();
        if (self.index > 0xffff && format != F31c) || self.proto.0 > 0xffff {
            return Err(EncodeError::Index);
        }
        let [a, b, c, d, e] = self.registers.map(u64::from);
        let (literal, index, count) = (self.literal as u64, u64::from(self.index), u64::from(self.count));
        let proto = u64::from(self.proto.0) << 32;
        // The high byte of the first code unit, and the remaining code units.
        let (high_byte, tail) = match format {
            F10x => (0, 0),
            F12x => (a | b << 4, 0),
            F11n => (a | literal << 4, 0),
            F11x => (a, 0),
            F10t => (literal, 0),
            F20t | F30t => (0, literal),
            F22x => (a, b),
            F21t | F21s | F31i | F31t | F51l => (a, literal),
            F21h => (a, literal >> get_high16_shift(self.opcode)),
            F21c | F31c => (a, index),
            F23x => (a, b | c << 8),
            F22b => (a, b | literal << 8),
            F22t | F22s => (a | b << 4, literal),
            F22c => (a | b << 4, index),
            F32x => (0, a | b << 16),
            F35c | F45cc => (e | count << 4, index | (a | b << 4 | c << 8 | d << 12) << 16 | proto),
            F3rc | F4rcc => (count, index | a << 16 | proto),
        };
        let end = out.len() + 2 * format.units();
        let bits = u128::from(self.opcode.0) | u128::from(high_byte as u8) << 8 | u128::from(tail) << 16;
        out.extend_from_slice(&bits.to_le_bytes());
        out.truncate(end);
        Ok(())
    }
}

#[inline]
fn get_high16_shift(opcode: Opcode) -> u32 {
    if opcode == Opcode::CONST_HIGH16 { 16 } else { 48 }
}
