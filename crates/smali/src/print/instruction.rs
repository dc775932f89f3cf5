//! The mnemonic and operands of one instruction.

use std::hint::select_unpredictable;

use dexsmith_dex::{Code, Instruction, Opcode, Result};

use super::Printer;
use super::text::{PaddedText, TextBuffer};

/// The number of spaces before an instruction.
pub(super) const INDENT: usize = 4;

/// For each opcode, the text of its line up to the first operand.
static LINE_PREFIXES: [PaddedText<32>; 256] = {
    let mut table = [PaddedText::new(&[]); 256];
    let mut code = 0;
    while code < 256 {
        let opcode = Opcode(code as u8);
        let has_braces = opcode.format().is_list() || opcode.format().is_range();
        table[code] = PaddedText::new(&["    ", opcode.mnemonic(), if has_braces { " {" } else { " " }]);
        code += 1;
    }
    table
};

/// The number of `v` registers, and of `p` registers, in [`OPERANDS`].
const COMMON_REGISTERS: usize = 100;

/// The common `v` registers and then the common `p` registers, each with a comma after it.
static OPERANDS: [PaddedText<8>; 2 * COMMON_REGISTERS] = {
    const DIGITS: [&str; 10] = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
    let mut table = [PaddedText::new(&[]); 2 * COMMON_REGISTERS];
    let mut number = 0;
    while number < COMMON_REGISTERS {
        let (tens, ones) = (if number < 10 { "" } else { DIGITS[number / 10] }, DIGITS[number % 10]);
        table[number] = PaddedText::new(&["v", tens, ones, ", "]);
        table[COMMON_REGISTERS + number] = PaddedText::new(&["p", tens, ones, ", "]);
        number += 1;
    }
    table
};

/// The naming of a method's registers: `v0` and up, and `p0` and up from the first parameter register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RegisterNames(pub(super) i64);

impl RegisterNames {
    /// Names every register `vN`.
    pub const PLAIN: Self = Self(i64::MAX);

    /// Creates the mapping from register numbers to `v` and `p` names for `code`.
    pub fn for_code(code: &Code<'_>) -> Self {
        Self(i64::from(code.registers()) - i64::from(code.ins()))
    }

    /// Appends a register's name.
    #[inline]
    pub fn write(self, register: u32, out: &mut Vec<u8>) {
        self.write_operand(register, out).remove_last(", ".len());
    }

    /// Appends a register's name and a comma.
    #[inline(always)]
    fn write_operand(self, register: u32, out: &mut Vec<u8>) -> &mut Vec<u8> {
        let parameter = i64::from(register) - self.0;
        let number = select_unpredictable(parameter < 0, register, parameter as u32);
        if (number as usize) < COMMON_REGISTERS {
            return OPERANDS[usize::from(parameter >= 0) * COMMON_REGISTERS + number as usize].write(out);
        }
        std::hint::cold_path();
        out.append_text(if parameter < 0 { "v" } else { "p" }).append_decimal(number).append_text(", ")
    }

    /// Appends a register range. If it starts at a local, both ends are named `vN`.
    fn write_range(self, first: u32, last: u32, out: &mut Vec<u8>) {
        let names = if i64::from(first) < self.0 { Self::PLAIN } else { self };
        names.write(first, out);
        names.write_operand(last, out.append_text(" .. "));
    }
}

impl Printer<'_> {
    /// Writes an indented instruction with the mnemonic of `displayed_opcode`. A branch label, which is the
    /// last operand, is omitted.
    #[inline(always)]
    pub(super) fn write_operation(
        &mut self,
        displayed_opcode: Opcode,
        instruction: &Instruction,
        names: RegisterNames,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let &Instruction { opcode, count, ref registers, .. } = instruction;
        let format = opcode.format();
        LINE_PREFIXES[usize::from(displayed_opcode.0)].write(out);
        if !format.is_range() {
            for &register in registers.iter().take(count.into()) {
                names.write_operand(register.into(), out);
            }
        } else if count > 0 {
            names.write_range(registers[0].into(), u32::from(registers[0]) + u32::from(count) - 1, out);
        }
        let separator = if count > 0 { ", ".len() } else { 0 };
        if let Some(reference) = instruction.reference() {
            if format.is_list() || format.is_range() {
                out.remove_last(separator).append_text("}, ");
            }
            self.write_reference(reference, out)?;
            if format.has_proto() {
                self.write_proto(instruction.proto, out.append_text(", "))?;
            }
        } else if format.has_literal() {
            out.append_literal(instruction.literal);
        } else if !format.has_target() {
            out.remove_last(separator.max(" ".len()));
        }
        Ok(())
    }
}
