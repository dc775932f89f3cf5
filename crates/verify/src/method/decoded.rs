//! A method prepared for type inference: its control-flow graph, with registers renumbered to slots.

use dexsmith_analysis::cfg::{BlockId, BlockKind, ControlFlowGraph, ExceptionEdges, GraphOptions};
use dexsmith_dex::{Code, TypeIdx};

use crate::limits::{MAX_METHOD_EDGES, MAX_METHOD_INSTRUCTIONS};

/// Frames up to this size have a slot for each register. Larger frames have slots only for the registers in use.
const MAX_DENSE_REGISTERS: u16 = 128;

/// The decoded form of the current method. Its memory is reused for the next.
pub(super) struct DecodedMethod {
    /// After [`prepare`](Self::prepare), the register operands of its instructions are slots.
    pub graph: ControlFlowGraph,
    /// Each handler block with each exception type that it catches, sorted. `None` is a catch-all.
    catch_types: Vec<(BlockId, Option<TypeIdx>)>,
    /// The register of each slot. Empty if each register is its own slot.
    slot_registers: Vec<u16>,
    pub slot_count: usize,
}

impl Default for DecodedMethod {
    fn default() -> Self {
        let graph = ControlFlowGraph::new(GraphOptions {
            block_kind: BlockKind::Superblock,
            exception_edges: ExceptionEdges::Verifier,
            max_instructions: MAX_METHOD_INSTRUCTIONS,
            max_edges: MAX_METHOD_EDGES,
        });
        Self { graph, catch_types: Vec::new(), slot_registers: Vec::new(), slot_count: 0 }
    }
}

impl DecodedMethod {
    /// Indexes the handlers and assigns the slots, once the graph of `code` has passed the static checks.
    pub fn prepare(&mut self, code: &Code<'_>) {
        self.catch_types.clear();
        for handlers in self.graph.handler_lists() {
            self.catch_types.extend(handlers.iter().map(|handler| (handler.block, handler.exception_type)));
        }
        self.catch_types.sort_unstable();
        self.catch_types.dedup();

        self.slot_registers.clear();
        self.slot_count = code.registers().into();
        if code.registers() > MAX_DENSE_REGISTERS {
            self.assign_sparse_slots(code);
        }
    }

    /// Numbers the registers in use, in ascending order. The register after each of them gets a slot too, so that
    /// two slots in use are adjacent exactly when their registers are.
    fn assign_sparse_slots(&mut self, code: &Code<'_>) {
        let operands =
            self.graph.instructions().iter().flat_map(|decoded| decoded.instruction.all_registers());
        let parameters = u32::from(code.registers() - code.ins())..code.registers().into();
        let mut used_registers = vec![0u64; self.slot_count / 64 + 1];
        for register in operands.flat_map(|register| [register, register + 1]).chain(parameters) {
            used_registers[register as usize / 64] |= 1 << (register % 64);
        }
        for (word_index, mut bits) in used_registers.into_iter().enumerate() {
            while bits != 0 {
                self.slot_registers.push((64 * word_index as u32 + bits.trailing_zeros()) as u16);
                bits &= bits - 1;
            }
        }
        self.slot_registers.pop_if(|register| *register == code.registers());
        self.slot_count = self.slot_registers.len();
        self.graph
            .map_registers(|register| self.slot_registers.partition_point(|&used| used < register) as u16);
    }

    /// The distinct exception types that the handler at `block` catches. `None` is a catch-all.
    pub fn catch_types(&self, block: BlockId) -> impl ExactSizeIterator<Item = Option<TypeIdx>> {
        let start = self.catch_types.partition_point(|&(handler, _)| handler < block);
        let end = self.catch_types.partition_point(|&(handler, _)| handler <= block);
        self.catch_types[start..end].iter().map(|&(_, exception_type)| exception_type)
    }

    /// The register that `slot` represents.
    pub fn register(&self, slot: u16) -> u16 {
        self.slot_registers.get(usize::from(slot)).copied().unwrap_or(slot)
    }

    /// The slot of `register`, or `None` if it has none because the method never uses it.
    #[inline]
    pub fn slot(&self, register: u16) -> Option<usize> {
        match self.slot_registers.is_empty() {
            true => Some(register.into()).filter(|&slot| slot < self.slot_count),
            false => self.slot_registers.binary_search(&register).ok(),
        }
    }
}
