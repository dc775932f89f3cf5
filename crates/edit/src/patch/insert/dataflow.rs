//! The dataflow analyses that choose the `move` opcode for saving a register.
//!
//! The verifier's register types are not available here: it needs encoded code whose pools are in one file.

use dexsmith_analysis::cfg::{BlockKind, ControlFlowGraph, DecodedInstruction, ExceptionEdges, GraphOptions};
use dexsmith_analysis::dataflow::{solve_backward, solve_forward};
use dexsmith_dex::{Body, Instruction};

use super::signature::ValueKind;

/// The maximum number of scratch registers. The operands of one instruction occupy at most three pairs.
pub(super) const MAX_SCRATCH_REGISTERS: usize = 6;

/// One element for each register that can serve as a scratch register, from `v0` up.
pub(super) type ScratchArray<T> = [T; MAX_SCRATCH_REGISTERS];

bitflags::bitflags! {
    /// The kinds of value that a register may contain at one instruction, over all paths to it.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(super) struct ValueKindSet: u8 {
        /// The value that it contained at the start of the body.
        const ENTRY_VALUE = 1;
        const WORD = 2;
        const OBJECT = 4;
        const WIDE = 8;
        const HIGH_HALF = 16;
    }
}

impl From<ValueKind> for ValueKindSet {
    fn from(kind: ValueKind) -> Self {
        match kind {
            ValueKind::Word => Self::WORD,
            ValueKind::Wide => Self::WIDE,
            ValueKind::Object => Self::OBJECT,
        }
    }
}

impl ValueKindSet {
    /// The kind of the value, assuming that valid code reads it. If the set contains both an object and a word, the
    /// word must be null.
    fn to_kind(self) -> Option<ValueKind> {
        [ValueKind::Object, ValueKind::Word, ValueKind::Wide]
            .into_iter()
            .find(|&kind| self.contains(kind.into()))
    }
}

/// Builds the control-flow graph of `body` as ART's verifier sees it.
pub(super) fn build_graph(body: &Body) -> ControlFlowGraph {
    let mut graph = ControlFlowGraph::new(GraphOptions {
        block_kind: BlockKind::Superblock,
        exception_edges: ExceptionEdges::Verifier,
        ..GraphOptions::default()
    });
    // A build fails only for a body that lowering rejects as well, with an error that has a source location.
    _ = graph.build_from_body(body);
    graph
}

/// For each instruction of `graph`, the kind of the live value that starts in each scratch register before it.
pub(super) fn compute_live_values(
    graph: &ControlFlowGraph,
    entry_kinds: ScratchArray<ValueKindSet>,
) -> Vec<ScratchArray<Option<ValueKind>>> {
    let transfer = |decoded: &DecodedInstruction, kinds: ScratchArray<ValueKindSet>| {
        std::array::from_fn(|register| {
            get_written_kind(&decoded.instruction, register as u32).unwrap_or(kinds[register])
        })
    };
    let join = |left: ScratchArray<_>, right: ScratchArray<_>| {
        std::array::from_fn(|register| left[register] | right[register])
    };
    let to_live_values = |(kinds, live_registers): (Option<ScratchArray<ValueKindSet>>, u8)| {
        std::array::from_fn(|register| {
            kinds?[register].to_kind().filter(|_| live_registers >> register & 1 != 0)
        })
    };
    solve_forward(graph, entry_kinds, transfer, join)
        .into_iter()
        .zip(compute_liveness(graph))
        .map(to_live_values)
        .collect()
}

/// For each instruction of `graph`, a bit mask of the scratch registers that are live before it. A register pair is
/// represented by its first register.
fn compute_liveness(graph: &ControlFlowGraph) -> Vec<u8> {
    let to_bit = |register: u32| u8::from((register as usize) < MAX_SCRATCH_REGISTERS) << (register % 8);
    let transfer = |decoded: &DecodedInstruction, mut live_registers: u8| {
        let instruction = &decoded.instruction;
        let destination = u32::from(instruction.registers[0]);
        for register in [destination, destination + 1] {
            if get_written_kind(instruction, register).is_some() {
                live_registers &= !to_bit(register);
            }
        }
        for (index, register) in instruction.all_registers().enumerate() {
            // The registers of a call have no operand entries, and are all read.
            if instruction.opcode.operands().get(index).is_none_or(|operand| operand.reads) {
                live_registers |= to_bit(register);
            }
        }
        live_registers
    };
    solve_backward(graph, 0, transfer, |left, right| left | right)
}

/// The kind of value that `instruction` writes to `register`, if it writes it.
pub(super) fn get_written_kind(instruction: &Instruction, register: u32) -> Option<ValueKindSet> {
    let destination = instruction.opcode.operands().first().filter(|operand| operand.writes)?;
    match (ValueKind::from_operand(destination.kind)?, register.checked_sub(instruction.registers[0].into())?)
    {
        (kind, 0) => Some(kind.into()),
        (ValueKind::Wide, 1) => Some(ValueKindSet::HIGH_HALF),
        _ => None,
    }
}
