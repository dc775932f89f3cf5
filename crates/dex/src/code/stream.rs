//! Iterates over a method's code units: instructions, payloads, and invalid units.

use std::ops::Range;

use zerocopy::{FromBytes, IntoBytes};

use crate::raw::{I32, U16};
use crate::{Instruction, Opcode, Pool, Reference};

pub(crate) const PACKED_SWITCH: u16 = 0x0100;
pub(crate) const SPARSE_SWITCH: u16 = 0x0200;
pub(crate) const ARRAY_DATA: u16 = 0x0300;

/// The item that starts at one address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecodedElement<'a> {
    /// An instruction.
    Instruction(Instruction),
    /// The data of a switch or of `fill-array-data`.
    Payload(Payload<'a>),
    /// Code units that are not a valid instruction: an unused opcode, or a malformed or truncated
    /// instruction.
    Raw(&'a [U16]),
}

/// Data embedded in the instruction stream. Switch targets are relative to the *switch*, not to the payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in the specification")]
pub enum Payload<'a> {
    PackedSwitch {
        first_key: i32,
        targets: &'a [I32],
    },
    SparseSwitch {
        keys: &'a [I32],
        targets: &'a [I32],
    },
    /// `data` contains `count` little-endian elements of `width` bytes.
    ArrayData {
        width: u16,
        count: u32,
        data: &'a [u8],
    },
}

impl<'a> Payload<'a> {
    /// Decodes the payload at the start of `units`. Returns `None` if there is none, or it is truncated.
    pub fn decode(units: &'a [U16]) -> Option<Self> {
        let ([kind, size], rest) = units.split_first_chunk()?;
        let read_i32s = |count: usize| <[I32]>::ref_from_prefix_with_elems(rest.as_bytes(), count).ok();
        let size = usize::from(size.get());
        match kind.get() {
            PACKED_SWITCH => {
                let (first_key, targets) = read_i32s(1 + size)?.0.split_first()?;
                Some(Self::PackedSwitch { first_key: first_key.get(), targets })
            }
            SPARSE_SWITCH => {
                let (keys, targets) = read_i32s(2 * size)?.0.split_at(size);
                Some(Self::SparseSwitch { keys, targets })
            }
            ARRAY_DATA => {
                let (count, data) = read_i32s(1)?;
                let count = count[0].get() as u32;
                let data = data.get(..size.checked_mul(count as usize)?)?;
                Some(Self::ArrayData { width: size as u16, count, data })
            }
            _ => None,
        }
    }

    /// The length in code units.
    pub fn units(&self) -> usize {
        let count = if let Self::ArrayData { data, .. } = self { data.len() } else { self.cases().len() };
        Self::count_payload_units(self.referring_opcode(), count)
    }

    /// The length in code units of the payload for `opcode` with `count` cases or bytes of data.
    pub(crate) fn count_payload_units(opcode: Opcode, count: usize) -> usize {
        match opcode {
            Opcode::PACKED_SWITCH => 4 + 2 * count,
            Opcode::SPARSE_SWITCH => 2 + 4 * count,
            _ => 4 + count.div_ceil(2),
        }
    }

    /// The opcode of the instructions that may refer to this payload.
    pub fn referring_opcode(&self) -> Opcode {
        match self {
            Self::PackedSwitch { .. } => Opcode::PACKED_SWITCH,
            Self::SparseSwitch { .. } => Opcode::SPARSE_SWITCH,
            Self::ArrayData { .. } => Opcode::FILL_ARRAY_DATA,
        }
    }

    /// Each key of a switch, with the offset of its target from the switch. Empty for array data.
    pub fn cases(&self) -> impl ExactSizeIterator<Item = (i32, i32)> + use<'a> {
        let (first_key, keys, targets): (_, &[I32], &[I32]) = match *self {
            Self::PackedSwitch { first_key, targets } => (first_key, &[], targets),
            Self::SparseSwitch { keys, targets } => (0, keys, targets),
            Self::ArrayData { .. } => (0, &[], &[]),
        };
        let key =
            move |index: usize| keys.get(index).map_or(first_key.wrapping_add(index as i32), |key| key.get());
        targets.iter().enumerate().map(move |(index, target)| (key(index), target.get()))
    }

    /// The sign-extended elements of array data. Empty unless `width` is that of a primitive type.
    pub fn elements(&self) -> impl Iterator<Item = i64> + use<'a> {
        let (width, data) = match *self {
            Self::ArrayData { width: width @ (1 | 2 | 4 | 8), data, .. } => (usize::from(width), data),
            _ => (1, &[][..]),
        };
        let unused_bits = 64 - 8 * width;
        let bits = |element: &[u8]| element.iter().rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
        data.chunks_exact(width).map(move |element| bits(element) << unused_bits >> unused_bits)
    }
}

#[inline]
fn starts_payload(unit: u16) -> bool {
    matches!(unit, PACKED_SWITCH | SPARSE_SWITCH | ARRAY_DATA)
}

/// An index operand in a method's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexOperand {
    /// The instruction's address.
    pub address: u32,
    /// The instruction's opcode.
    pub opcode: Opcode,
    /// The pool entry that the operand refers to. The index is not validated.
    pub reference: Reference,
    /// The index, within the instruction, of the code unit that contains the operand or its low half.
    pub unit: u8,
}

/// The length in code units and the pool of each opcode. This compact copy of the opcode table serves the
/// hottest loop of the linker and of searches.
static LENGTH_AND_POOL: [(u8, Option<Pool>); 256] = {
    let mut table = [(0, None); 256];
    let mut code = 0;
    while code < 256 {
        let opcode = Opcode(code as u8);
        table[code] = (opcode.format().units() as u8, opcode.pool());
        code += 1;
    }
    table
};

/// An iterator over the items of a method and their addresses. It never fails, and covers every code unit.
#[derive(Debug, Clone)]
pub struct Instructions<'a> {
    units: &'a [U16],
    address: usize,
    /// The address ranges of a fragment that were written as raw code units, and must not be decoded.
    verbatim: &'a [Range<u32>],
}

impl<'a> Instructions<'a> {
    /// Iterates over `units` from address 0.
    pub fn new(units: &'a [U16]) -> Self {
        Self::with_verbatim(units, &[])
    }

    #[inline]
    pub(crate) fn with_verbatim(units: &'a [U16], verbatim: &'a [Range<u32>]) -> Self {
        Self { units, address: 0, verbatim }
    }

    /// The address of the next item, or the length of the code after the last item.
    #[inline]
    pub fn address(&self) -> u32 {
        self.address as u32
    }

    /// Calls `visit` with each index operand, without decoding anything else.
    #[inline]
    pub fn for_each_index(self, mut visit: impl FnMut(IndexOperand)) {
        let Ok(()) = self.try_for_each_index(|operand| {
            visit(operand);
            Ok::<(), std::convert::Infallible>(())
        });
    }

    /// Like [`for_each_index`](Self::for_each_index), but stops at the first error.
    #[inline]
    pub fn try_for_each_index<E>(
        self,
        mut visit: impl FnMut(IndexOperand) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut start, end) = (self.address, self.units.len() as u32);
        for skipped in self.verbatim.iter().chain([&(end..end)]) {
            visit_indices(&self.units[..skipped.start as usize], start, &mut visit)?;
            start = skipped.end as usize;
        }
        Ok(())
    }
}

/// A branch on whether an instruction has an index operand would be mispredicted often. So the addresses of
/// such instructions are first collected in batches without a branch, and then visited.
#[inline]
fn visit_indices<E>(
    units: &[U16],
    mut address: usize,
    visit: &mut impl FnMut(IndexOperand) -> Result<(), E>,
) -> Result<(), E> {
    const BATCH_SIZE: usize = 32;
    let mut batch = [0u32; BATCH_SIZE];
    while address < units.len() {
        let mut count = 0;
        while let (Some(first), Some(slot)) = (units.get(address), batch.get_mut(count)) {
            let (length, pool) = LENGTH_AND_POOL[usize::from(first.get() as u8)];
            *slot = address as u32;
            count += usize::from(pool.is_some());
            if first.get() as u8 == 0 && starts_payload(first.get()) {
                std::hint::cold_path();
                address += Payload::decode(&units[address..]).map_or(units.len(), |payload| payload.units());
            } else {
                address += usize::from(length);
            }
        }
        for &address in &batch[..count] {
            let rest = &units[address as usize..];
            let opcode = Opcode(rest[0].get() as u8);
            let (length, Some(mut pool)) = LENGTH_AND_POOL[usize::from(opcode.0)] else { continue };
            let Some([_, low, remaining_units @ ..]) = rest.get(..length.into()) else { break };
            let (mut index, mut unit) = (u32::from(low.get()), 1);
            if opcode == Opcode::CONST_STRING_JUMBO {
                index |= u32::from(remaining_units[0].get()) << 16;
            }
            loop {
                visit(IndexOperand { address, opcode, reference: Reference { pool, index }, unit })?;
                let ([_, proto], 1) = (remaining_units, unit) else { break };
                (pool, index, unit) = (Pool::Proto, proto.get().into(), 3);
            }
        }
    }
    Ok(())
}

/// The code units of one instruction or payload, not yet decoded.
#[derive(Debug, Clone, Copy)]
pub struct Undecoded<'a> {
    /// The address of the first code unit.
    pub address: u32,
    /// The code units of the item. Never empty.
    pub units: &'a [U16],
    verbatim: bool,
}

impl<'a> Undecoded<'a> {
    /// The first byte, which for a payload is that of `nop`.
    #[inline]
    pub fn opcode(&self) -> Opcode {
        Opcode(self.units[0].get() as u8)
    }

    /// Decodes the instruction. Returns `None` for a payload or for invalid code units.
    #[inline(always)]
    pub fn instruction(&self) -> Option<Instruction> {
        if self.verbatim || starts_payload(self.units[0].get()) {
            None
        } else {
            Instruction::decode(self.units)
        }
    }

    /// The payload, if this is a complete one.
    #[inline]
    pub fn payload(&self) -> Option<Payload<'a>> {
        if self.verbatim { None } else { Payload::decode(self.units) }
    }
}

impl<'a> Instructions<'a> {
    /// Advances to the next item without decoding it, for loops that inspect few items.
    #[inline(always)]
    pub fn next_undecoded(&mut self) -> Option<Undecoded<'a>> {
        let address = self.address;
        let rest = self.units.get(address..)?;
        let first = rest.first()?.get();
        let (length, verbatim) = if let [raw_range, remaining_ranges @ ..] = self.verbatim
            && raw_range.start as usize == address
        {
            self.verbatim = remaining_ranges;
            (raw_range.len(), true)
        } else if first as u8 == 0 && starts_payload(first) {
            (Payload::decode(rest).map_or(rest.len(), |payload| payload.units()), false)
        } else {
            (LENGTH_AND_POOL[usize::from(first as u8)].0.into(), false)
        };
        // This is a branch rather than `min`, which would lengthen the dependency chain between successive
        // addresses.
        let units = rest.get(..length).unwrap_or_else(|| {
            std::hint::cold_path();
            rest
        });
        self.address += units.len();
        Some(Undecoded { address: address as u32, units, verbatim })
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = (u32, DecodedElement<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let item = self.next_undecoded()?;
        let decoded = match item.instruction() {
            Some(instruction) => DecodedElement::Instruction(instruction),
            None => item.payload().map_or(DecodedElement::Raw(item.units), DecodedElement::Payload),
        };
        Some((item.address, decoded))
    }
}
