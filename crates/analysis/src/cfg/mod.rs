//! The control-flow graph of a method, built from encoded [`Code`](dexsmith_dex::Code) or from an editable
//! [`Body`](dexsmith_dex::Body).
//!
//! The graph is a few flat arrays that are reused from one method to the next. It accepts invalid code: an
//! edge whose target is not an instruction is omitted, and so is a handler list that cannot be read.
//!
//! Its size is linear in the code's, with one exception: switches that share a payload each get their own
//! edges, which [`GraphOptions::max_edges`] bounds. All instructions that share a list of several handlers
//! have one edge to a *dispatch block*, which has one edge to each handler. So `n` instructions with `m`
//! handlers need `n + m` edges rather than `n * m`.
//!
//! ```
//! use dexsmith_analysis::cfg::{BlockId, ControlFlowGraph, EdgeKind, GraphOptions};
//! use dexsmith_dex::{Body, Instruction, Node, Opcode};
//!
//! let mut body = Body::default();
//! let head = body.new_label();
//! body.push(Node::Label(head), 0);
//! body.push(Node::Branch(Instruction::new(Opcode::IF_EQZ, &[0]), head), 0);
//! body.push(Node::Instruction(Instruction::new(Opcode::RETURN_VOID, &[])), 0);
//!
//! let mut graph = ControlFlowGraph::new(GraphOptions::default());
//! graph.build_from_body(&body)?;
//! let successors = graph.successors(BlockId::ENTRY).map(|edge| (edge.kind, edge.target.index()));
//! assert!(successors.eq([(EdgeKind::Jump, 0), (EdgeKind::FallThrough, 1)]));
//! # Ok::<(), dexsmith_analysis::cfg::GraphError>(())
//! ```

mod build;
mod edge;
mod options;

use std::cell::OnceCell;
use std::ops::Range;

use dexsmith_dex::{Instruction, TypeIdx};

use edge::PredecessorTable;
pub use edge::{Edge, EdgeKind};
pub use options::{BlockKind, ExceptionEdges, GraphError, GraphOptions};

/// Marks an absent index in a `u32` field.
const NONE: u32 = u32::MAX;

/// Identifies a block. Blocks of instructions are numbered in code order, and dispatch blocks follow them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);

impl BlockId {
    /// The block that starts with the first instruction.
    pub const ENTRY: Self = Self(0);

    /// The identifier of the block at `index`.
    #[inline]
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// A dense index, less than [`ControlFlowGraph::block_count`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The kind of statement that a [`DecodedInstruction`] represents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CodeElement {
    /// A valid instruction.
    Instruction,
    /// The payload of a switch or of `fill-array-data`.
    Payload,
    /// Code units that are neither an instruction nor a payload.
    Raw,
}

/// One element of [`ControlFlowGraph::instructions`].
#[derive(Debug, Clone, Copy)]
pub struct DecodedInstruction {
    /// The instruction. A payload or raw code units are represented by `nop`, and fall through.
    pub instruction: Instruction,
    /// The offset in code units. In the graph of a `Body`, the index of the statement.
    pub address: u32,
    /// Distinguishes a real `nop` from a payload and from raw code units.
    pub element: CodeElement,
    /// The block that starts at this instruction, or `NONE`.
    block: u32,
    /// An index into `handler_lists`, or `NONE` if the instruction has no exception edge.
    handler_list: u32,
    /// A range of `branch_targets`.
    branch_targets: IndexRange,
}

impl DecodedInstruction {
    /// The block whose first instruction this is, if any.
    #[inline]
    pub fn block_start(&self) -> Option<BlockId> {
        (self.block != NONE).then_some(BlockId(self.block))
    }

    /// The index in [`ControlFlowGraph::handler_lists`] of the handlers that this instruction can throw to.
    #[inline]
    pub fn handler_list(&self) -> Option<usize> {
        (self.handler_list != NONE).then_some(self.handler_list as usize)
    }

    /// Whether the instruction is a goto, an `if` or a switch with at least one valid target.
    #[inline]
    pub fn has_branch_edges(&self) -> bool {
        self.branch_targets.start != self.branch_targets.end
    }
}

/// One entry of a handler list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ExceptionHandler {
    /// The exception class, or `None` for a catch-all handler.
    pub exception_type: Option<TypeIdx>,
    /// The block at which the handler starts.
    pub block: BlockId,
}

/// A `Copy` range of one of the graph's arrays.
#[derive(Debug, Clone, Copy, Default)]
struct IndexRange {
    start: u32,
    end: u32,
}

impl IndexRange {
    #[inline]
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    fn slice<T>(self, items: &[T]) -> &[T] {
        &items[self.start as usize..self.end as usize]
    }
}

#[derive(Debug, Clone, Copy)]
struct BranchTarget {
    block: BlockId,
    /// [`EdgeKind::Jump`] or [`EdgeKind::Case`].
    kind: EdgeKind,
}

#[derive(Debug, Clone, Copy)]
struct HandlerList {
    /// A range of `handlers`.
    handlers: IndexRange,
    /// The target of exception edges: the only handler's block, or else the list's dispatch block.
    entry_block: BlockId,
}

/// The control-flow graph of one method at a time. See the [module documentation](self).
#[derive(Debug)]
pub struct ControlFlowGraph {
    options: GraphOptions,
    instructions: Vec<DecodedInstruction>,
    /// Maps the address of each instruction to its index. Other entries are stale, so that the array is never
    /// cleared; `instruction_index` validates what it reads.
    index_by_address: Vec<u32>,
    /// The index of each block's first instruction.
    block_starts: Vec<u32>,
    /// The index in `handler_lists` of each dispatch block.
    dispatch_lists: Vec<u32>,
    /// The indices of the instructions that have a target or a payload.
    branches: Vec<u32>,
    branch_targets: Vec<BranchTarget>,
    handler_lists: Vec<HandlerList>,
    handlers: Vec<ExceptionHandler>,
    target_count: usize,
    predecessors: OnceCell<PredecessorTable>,
}

impl ControlFlowGraph {
    /// Creates an empty graph, which each call of a `build_from_*` method replaces with that of a method.
    pub fn new(options: GraphOptions) -> Self {
        Self {
            options,
            instructions: Vec::new(),
            index_by_address: Vec::new(),
            block_starts: Vec::new(),
            dispatch_lists: Vec::new(),
            branches: Vec::new(),
            branch_targets: Vec::new(),
            handler_lists: Vec::new(),
            handlers: Vec::new(),
            target_count: 0,
            predecessors: OnceCell::new(),
        }
    }

    /// All instructions and payloads in code order, reachable or not.
    #[inline]
    pub fn instructions(&self) -> &[DecodedInstruction] {
        &self.instructions
    }

    /// The index of the instruction that starts at `address`.
    #[inline]
    pub fn find_instruction_index(&self, address: u32) -> Option<usize> {
        let index = *self.index_by_address.get(address as usize)? as usize;
        (self.instructions.get(index)?.address == address).then_some(index)
    }

    /// The instructions that have a branch target or a payload, as indices in code order.
    #[inline]
    pub fn branch_indices(&self) -> impl Iterator<Item = usize> {
        self.branches.iter().map(|&index| index as usize)
    }

    /// The number of blocks, including dispatch blocks.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.block_starts.len() + self.dispatch_lists.len()
    }

    /// The number of dispatch blocks, which have the highest identifiers.
    #[inline]
    pub fn dispatch_block_count(&self) -> usize {
        self.dispatch_lists.len()
    }

    /// All blocks, including dispatch blocks, in order of their identifiers.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (0..self.block_count()).map(BlockId::new)
    }

    /// The indices of the instructions of `block`. The range is empty exactly for a dispatch block.
    #[inline]
    pub fn instruction_range(&self, block: BlockId) -> Range<usize> {
        let start = |block: usize| {
            self.block_starts.get(block).map_or(self.instructions.len(), |&start| start as usize)
        };
        start(block.index())..start(block.index() + 1)
    }

    /// The block that contains the instruction at `index`.
    #[inline]
    pub fn find_containing_block(&self, index: usize) -> BlockId {
        BlockId::new(self.block_starts.partition_point(|&start| start as usize <= index) - 1)
    }

    /// Every handler list, including any that no instruction can throw to.
    pub fn handler_lists(&self) -> impl ExactSizeIterator<Item = &[ExceptionHandler]> {
        self.handler_lists.iter().map(|list| list.handlers.slice(&self.handlers))
    }

    /// The handlers that `decoded` can throw to, in the order in which they are matched.
    #[inline]
    pub fn handlers(&self, decoded: &DecodedInstruction) -> &[ExceptionHandler] {
        decoded.handler_list().map_or(&[], |list| self.handler_lists[list].handlers.slice(&self.handlers))
    }

    /// The number of branch targets and handlers that the last build read, valid or not. The cost of a build is
    /// proportional to this plus the number of instructions.
    #[inline]
    pub fn target_count(&self) -> usize {
        self.target_count
    }

    /// Replaces each element of each instruction's `registers` array with its image under `map`.
    pub fn map_registers(&mut self, mut map: impl FnMut(u16) -> u16) {
        for register in self.instructions.iter_mut().flat_map(|decoded| &mut decoded.instruction.registers) {
            *register = map(*register);
        }
    }
}
