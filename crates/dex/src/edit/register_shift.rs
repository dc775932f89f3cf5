//! Renumbers registers when a frame grows.

use crate::{Body, DebugEvent, Instruction, Node};

/// Moves every register from `first` upward by `distance`, which frees `distance` registers at `first`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RegisterShift {
    /// The lowest register that moves.
    pub first: u32,
    /// The amount that is added to the number of each moved register.
    pub distance: u32,
}

impl RegisterShift {
    /// Returns true if every instruction of `body` can encode its shifted registers.
    pub fn is_encodable(self, body: &Body) -> bool {
        self.distance == 0
            || body.statements.iter().all(|statement| match &statement.node {
                Node::Raw(_) => false,
                node => node.instruction().is_none_or(|instruction| {
                    !self.splits_operand(instruction) && self.shift_instruction(instruction).check().is_ok()
                }),
            })
    }

    /// Returns `node` with its registers shifted.
    #[inline]
    pub fn shift_node(self, node: &Node) -> Node {
        let mut node = node.clone();
        match &mut node {
            Node::Instruction(instruction) | Node::Branch(instruction, _) => {
                *instruction = self.shift_instruction(instruction);
            }
            Node::Debug(
                DebugEvent::StartLocal { register, .. }
                | DebugEvent::EndLocal { register }
                | DebugEvent::RestartLocal { register },
            ) => *register = self.shift_register(*register),
            _ => {}
        }
        node
    }

    #[inline]
    fn shift_instruction(self, instruction: &Instruction) -> Instruction {
        let mut instruction = *instruction;
        let count =
            if instruction.opcode.format().is_range() { instruction.count.min(1) } else { instruction.count };
        for register in instruction.registers.iter_mut().take(count.into()) {
            *register = self.shift_register((*register).into()) as u16;
        }
        instruction
    }

    /// Returns the new number of `register`.
    #[inline]
    pub fn shift_register(self, register: u32) -> u32 {
        if register >= self.first { register.saturating_add(self.distance) } else { register }
    }

    /// Returns true if a register range or a register pair of `instruction` contains both `first - 1` and `first`.
    fn splits_operand(self, instruction: &Instruction) -> bool {
        if instruction.opcode.format().is_range() {
            return instruction.all_registers().skip(1).any(|register| register == self.first);
        }
        // A pair in an argument list needs no check, because the instruction that wrote the pair is checked.
        let mut operands = instruction.opcode.operands().iter().zip(instruction.all_registers());
        operands.any(|(operand, register)| operand.kind.is_wide() && register + 1 == self.first)
    }
}
