//! An instruction, with its operands resolved on request.

use dexsmith_dex::{Code, DecodedElement, Mutf8, Payload, Pool, StringIdx};
use dexsmith_smali::print::RegisterNames;

use super::Method;
use crate::Result;

/// An instruction of a method, or code units that cannot be decoded as one.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Instruction {
    method: Method,
    address: u32,
    raw: Option<dexsmith_dex::Instruction>,
}

impl Instruction {
    /// The placeholder mnemonic for code units that cannot be decoded.
    pub const INVALID: &str = "(invalid)";

    pub(super) fn decode_all(method: &Method, code: &Code<'_>) -> Vec<Self> {
        let mut instructions = Vec::with_capacity(code.units().len() / 2 + 1);
        for (address, decoded) in code.instructions() {
            let raw = match decoded {
                DecodedElement::Instruction(instruction) => Some(instruction),
                DecodedElement::Raw(_) => None,
                DecodedElement::Payload(_) => continue,
            };
            instructions.push(Self { method: method.clone(), address, raw });
        }
        instructions
    }

    /// The method that contains the instruction.
    pub fn method(&self) -> &Method {
        &self.method
    }

    /// The offset from the start of the code, in 16-bit code units.
    pub fn address(&self) -> u32 {
        self.address
    }

    /// The decoded opcode and operands, or `None` if the instruction is invalid.
    pub fn raw(&self) -> Option<&dexsmith_dex::Instruction> {
        self.raw.as_ref()
    }

    /// The literal operand.
    pub fn literal(&self) -> Option<i64> {
        self.raw.filter(|raw| raw.opcode.format().has_literal()).map(|raw| raw.literal)
    }

    /// The address of the branch target or payload.
    pub fn target(&self) -> Option<u32> {
        self.raw?.target(self.address)
    }

    /// The string operand of a `const-string`.
    pub fn string(&self) -> Result<Option<Mutf8<'_>>> {
        let operand = self.raw.and_then(|raw| raw.reference()).filter(|operand| operand.pool == Pool::String);
        operand
            .map(|operand| self.method.class.decode(|dex| dex.string(StringIdx(operand.index))))
            .transpose()
    }

    /// The type, member, prototype, method handle or call site operand, in smali syntax.
    pub fn reference(&self) -> Result<Option<String>> {
        let operand = self.raw.and_then(|raw| raw.reference()).filter(|operand| operand.pool != Pool::String);
        operand.map(|operand| self.method.class.format_reference(operand)).transpose()
    }

    /// The keys of a switch, each with its target address.
    pub fn cases(&self) -> Result<Option<Vec<(i32, i64)>>> {
        let table = self.payload()?.filter(|payload| !matches!(payload, Payload::ArrayData { .. }));
        let case = |(key, offset)| (key, i64::from(self.address) + i64::from(offset));
        Ok(table.map(|table| table.cases().map(case).collect()))
    }

    /// The little-endian elements that `fill-array-data` stores.
    pub fn data(&self) -> Result<Option<&[u8]>> {
        Ok(if let Some(Payload::ArrayData { data, .. }) = self.payload()? { Some(data) } else { None })
    }

    /// One line of smali. A label is named after its address.
    pub fn smali(&self) -> Result<String> {
        let (Some(raw), Some(code)) = (self.raw, self.method.code()?) else {
            return Ok(Self::INVALID.into());
        };
        let registers = RegisterNames::for_code(&code);
        self.method.class.print(|printer, out| printer.print_instruction(&raw, self.address, registers, out))
    }

    fn payload(&self) -> Result<Option<Payload<'_>>> {
        let (Some(raw), Some(target)) = (self.raw, self.target()) else { return Ok(None) };
        Ok(self
            .method
            .code()?
            .and_then(|code| code.payload(target))
            .filter(|payload| payload.referring_opcode() == raw.opcode))
    }
}
