//! Maps code addresses to instruction indices, which do not change when an instruction is widened or a payload is
//! moved.

use dexsmith_dex::{Code, Opcode, Payload, Undecoded};

/// The kind of item at a code address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum AddressKind {
    /// The start of an instruction or of undecodable code units, or the end of the code.
    Instruction,
    /// The start of a payload, or of a `nop` directly before one.
    Data,
    /// The interior of an item, or an address outside the code.
    Invalid,
}

/// The instructions of one method, numbered without payloads and their alignment `nop`s.
pub(super) struct InstructionMap<'a> {
    /// The numbered instructions.
    pub instructions: Vec<Undecoded<'a>>,
    /// The payloads with their addresses, in ascending order.
    pub payloads: Vec<(u32, Payload<'a>)>,
    /// For each address, and for the end of the code, the index of the first instruction that starts at or after
    /// it, and the kind of the address.
    entries: Vec<(u32, AddressKind)>,
}

impl<'a> InstructionMap<'a> {
    pub fn new(code: &Code<'a>) -> Self {
        let mut entries = vec![(0, AddressKind::Invalid); code.units().len() + 1];
        let (mut instructions, mut payloads) = (Vec::with_capacity(code.units().len() / 2 + 1), Vec::new());
        let mut items = code.instructions();
        while let Some(item) = items.next_undecoded() {
            let Some(payload) = item.payload() else {
                entries[item.address as usize].1 = AddressKind::Instruction;
                instructions.push(item);
                continue;
            };
            payloads.push((item.address, payload));
            let mut start = item.address;
            entries[start as usize].1 = AddressKind::Data;
            while let Some(nop) = instructions.pop_if(|last| last.address + 1 == start && is_nop(last)) {
                start = nop.address;
                entries[start as usize].1 = AddressKind::Data;
            }
        }
        entries[code.units().len()].1 = AddressKind::Instruction;
        let mut next_index = 0;
        for (index, kind) in &mut entries {
            *index = next_index;
            next_index += u32::from(*kind == AddressKind::Instruction);
        }
        Self { instructions, payloads, entries }
    }

    /// Returns the index of the first instruction at or after `address`, or else the number of instructions.
    pub fn get_index(&self, address: u32) -> u32 {
        self.entries.get(address as usize).map_or(self.instructions.len() as u32, |&(index, _)| index)
    }

    pub fn get_kind(&self, address: u32) -> AddressKind {
        self.entries.get(address as usize).map_or(AddressKind::Invalid, |&(_, kind)| kind)
    }
}

fn is_nop(item: &Undecoded<'_>) -> bool {
    item.instruction().is_some_and(|instruction| instruction.opcode == Opcode::NOP)
}
