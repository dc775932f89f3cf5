//! Mutates one instruction, or one try item or handler, of a method in place.
//!
//! A mutation keeps the file's structure valid, so that one file can have a mutant in every method.

use fastrand::Rng;

use super::dex::{DexBytes, FIELD_IDS, INSNS, INSNS_SIZE, METHOD_IDS, STRING_IDS, TRIES_SIZE, TYPE_IDS};
use crate::art::Opcode;

/// Mutates the `code_item` at `code_offset`. Each mutation returns its description, or `None` if the randomly
/// chosen change does not apply.
pub struct CodeMutator<'a> {
    pub dex: &'a mut DexBytes,
    pub opcodes: &'a [Opcode],
    pub random: &'a mut Rng,
    pub code_offset: usize,
}

impl CodeMutator<'_> {
    pub fn mutate_instruction(&mut self) -> Option<String> {
        let addresses = self.list_instruction_addresses();
        let address = self.random.choice(addresses)?;
        let offset = self.code_offset + INSNS + 2 * address;
        let opcode = &self.opcodes[usize::from(self.dex.0[offset])];
        let original = self.dex.0[offset..][..2 * opcode.unit_count()].to_vec();
        let change = match self.random.u8(..9) {
            0 => self.replace_opcode(offset, opcode, false),
            1 => self.replace_opcode(offset, opcode, true),
            2 | 3 => self.replace_register(offset, opcode),
            4 | 5 => self.replace_index(offset, opcode),
            6 => {
                self.dex.0[offset..][..original.len()].fill(0);
                Some("deleted".to_owned())
            }
            _ => self.replace_other_operand(offset, opcode),
        }?;
        (!self.dex.0[offset..].starts_with(&original))
            .then(|| format!("{} at {address:#x}: {change}", opcode.name))
    }

    /// Selects an opcode of the same size that refers to the same pool. If `is_similar`, it also has the same format
    /// and a close value, as the variants of one operation do.
    fn replace_opcode(&mut self, offset: usize, old: &Opcode, is_similar: bool) -> Option<String> {
        let is_candidate = |new: &&Opcode| {
            let is_close = new.format == old.format && new.value.abs_diff(old.value) < 8;
            new.pool == old.pool
                && !new.name.starts_with("unused")
                && if is_similar { is_close } else { new.unit_count() == old.unit_count() }
        };
        let new = self.random.choice(Vec::from_iter(self.opcodes.iter().filter(is_candidate)))?;
        self.dex.0[offset] = new.value;
        Some(new.name.clone())
    }

    fn replace_register(&mut self, offset: usize, opcode: &Opcode) -> Option<String> {
        // Each operand is a bit offset in the instruction and a width. Only the low byte of a wider one changes.
        let operands: &[(usize, u32)] = match opcode.format.as_str() {
            "11n" => &[(8, 4)],
            "22b" | "22x" => &[(8, 8), (16, 8)],
            "23x" => &[(8, 8), (16, 8), (24, 8)],
            "32x" => &[(16, 8), (32, 8)],
            "3rc" | "4rcc" => &[(32, 8)],
            "35c" | "45cc" => {
                &[(32, 4), (36, 4), (40, 4), (44, 4), (8, 4)][..usize::from(self.dex.0[offset + 1] >> 4)]
            }
            format if format.as_bytes()[1] == b'1' => &[(8, 8)],
            format if format.as_bytes()[1] == b'2' => &[(8, 4), (12, 4)],
            _ => &[],
        };
        let &(bit_offset, width) = self.random.choice(operands)?;
        let bound = self.dex.read_u16(self.code_offset) + usize::from(self.random.u8(..20) == 0);
        let (mask, shift) = (u8::MAX >> (8 - width), bit_offset % 8);
        let register = self.random.choice(0..bound)? as u8 & mask;
        let byte = &mut self.dex.0[offset + bit_offset / 8];
        *byte = *byte & !(mask << shift) | register << shift;
        Some(format!("v{register} at bit {bit_offset}"))
    }

    /// Selects a nearby entry of the pool, which is usually a member of the same class, or a random one.
    fn replace_index(&mut self, offset: usize, opcode: &Opcode) -> Option<String> {
        let entry_count = self.dex.read_u32(match opcode.pool.as_str() {
            "StringRef" if self.random.u8(..8) == 0 => STRING_IDS,
            "TypeRef" => TYPE_IDS,
            "FieldRef" => FIELD_IDS,
            "MethodRef" | "MethodAndProtoRef" => METHOD_IDS,
            _ => return None,
        });
        let index = match self.random.u8(..5) {
            0..3 => self.dex.read_u16(offset + 2).checked_add_signed(self.random.isize(-6..=6))?,
            _ => self.random.usize(..entry_count),
        };
        self.dex.write_u16(offset + 2, index);
        Some(format!("index {index:#x}"))
    }

    /// Changes a branch offset, a literal or an argument count.
    fn replace_other_operand(&mut self, offset: usize, opcode: &Opcode) -> Option<String> {
        let (byte_index, delta) = match opcode.format.as_str() {
            "10t" | "3rc" => (1, self.random.i8(-6..=6)),
            "20t" | "21t" | "22t" | "31t" => (2, self.random.i8(-6..=6)),
            "21s" | "22s" | "22b" | "21h" | "31i" => (self.random.usize(2..4), self.random.i8(..)),
            "11n" => (1, self.random.i8(-8..8) << 4),
            "35c" => (1, (self.random.i8(0..6) - (self.dex.0[offset + 1] >> 4).cast_signed()) << 4),
            _ => return None,
        };
        let byte = &mut self.dex.0[offset + byte_index];
        *byte = byte.wrapping_add_signed(delta);
        Some(format!("byte {byte_index} is {byte:#x}"))
    }

    /// Moves an end of a try range, or changes its handler list, or a handler's address or type.
    pub fn mutate_try(&mut self) -> Option<String> {
        let (try_count, unit_count) = (self.dex.read_u16(self.code_offset + TRIES_SIZE), self.unit_count());
        let tries = self.code_offset + INSNS + 2 * unit_count.next_multiple_of(2);
        let index = self.random.choice(0..try_count)?;
        let item = tries + 8 * index;
        let read_range =
            |item| self.dex.read_u32(item)..self.dex.read_u32(item) + self.dex.read_u16(item + 4);
        let old_range = read_range(item);
        let min_start = if index == 0 { 0 } else { read_range(item - 8).end };
        let max_end = if index + 1 == try_count { unit_count } else { read_range(item + 8).start };

        let mut range = old_range.clone();
        match self.random.u8(..7) {
            0 | 1 => range.start = self.choose_address(min_start, range.end)?,
            2 | 3 => range.end = self.choose_address(range.start, max_end + 1)?,
            4 => {
                let handler_offset = self.dex.read_u16(tries + 8 * self.random.usize(..try_count) + 6);
                let is_changed = handler_offset != self.dex.read_u16(item + 6);
                self.dex.write_u16(item + 6, handler_offset);
                return is_changed.then(|| format!("try {index}: handler_off {handler_offset}"));
            }
            _ => return self.mutate_handler(tries + 8 * try_count + self.dex.read_u16(item + 6)),
        }
        self.dex.write_u32(item, range.start);
        self.dex.write_u16(item + 4, range.len());
        (range != old_range).then(|| format!("try {index}: range {range:#x?}"))
    }

    /// Changes a type or an address in the `encoded_catch_handler` at `offset`.
    fn mutate_handler(&mut self, mut offset: usize) -> Option<String> {
        // The size is a signed LEB128 value, which is not positive if a catch-all address follows the pairs.
        let size = (self.dex.0[offset] < 0x80).then(|| (self.dex.0[offset] << 1).cast_signed() >> 1)?;
        let pair_field_count = 2 * usize::from(size.unsigned_abs());
        let field_index = self.random.usize(..pair_field_count + usize::from(size <= 0));
        for _ in 0..=field_index {
            self.dex.read_uleb128(&mut offset);
        }
        let (field, value) = match field_index < pair_field_count && field_index.is_multiple_of(2) {
            true => ("type index", self.random.usize(..self.dex.read_u32(TYPE_IDS))),
            false => ("address", self.choose_address(0, self.unit_count())?),
        };
        let old_value = self.dex.read_uleb128(&mut offset.clone());
        self.dex.overwrite_uleb128(offset, value)?;
        (value != old_value).then(|| format!("handler's {field} {old_value:#x}: {value:#x}"))
    }

    /// Returns an address in `start..end`, which is usually that of an instruction.
    fn choose_address(&mut self, start: usize, end: usize) -> Option<usize> {
        if self.random.u8(..8) == 0 {
            return self.random.choice(start..end);
        }
        let mut addresses = self.list_instruction_addresses();
        addresses.retain(|address| (start..end).contains(address));
        self.random.choice(addresses)
    }

    fn unit_count(&self) -> usize {
        self.dex.read_u32(self.code_offset + INSNS_SIZE)
    }

    /// Returns the addresses of the instructions before the first payload.
    fn list_instruction_addresses(&self) -> Vec<usize> {
        let (mut addresses, mut address) = (Vec::new(), 0);
        while address < self.unit_count() {
            let unit = self.dex.read_u16(self.code_offset + INSNS + 2 * address);
            if unit & 0xff == 0 && unit != 0 {
                break;
            }
            addresses.push(address);
            address += self.opcodes[unit & 0xff].unit_count();
        }
        addresses
    }
}
