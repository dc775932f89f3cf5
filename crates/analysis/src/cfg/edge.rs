//! The edges of the graph: successors, which are derived from the instructions, and predecessors, which are
//! indexed on first use.

use super::{BlockId, ControlFlowGraph, DecodedInstruction, NONE};

/// The reason that control flows along an [`Edge`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EdgeKind {
    /// Execution continues with the next instruction, which starts another block.
    FallThrough,
    /// A goto, or an `if` whose condition is true.
    Jump,
    /// A switch whose operand equals this key.
    Case(i32),
    /// The instruction throws, without having written its result. The target is a handler or a dispatch block.
    Exception,
    /// A dispatch block selects one of its handlers.
    Dispatch,
}

/// A transfer of control between two blocks. Several edges may connect the same blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Edge {
    /// The block that control leaves.
    pub source: BlockId,
    /// The block that control enters.
    pub target: BlockId,
    /// The kind of control transfer.
    pub kind: EdgeKind,
    instruction_index: u32,
}

impl Edge {
    #[inline]
    fn new(source: BlockId, instruction_index: usize, kind: EdgeKind, target: BlockId) -> Self {
        Self { source, target, kind, instruction_index: instruction_index as u32 }
    }

    /// The index of the instruction from which the edge leaves. `None` for [`EdgeKind::Dispatch`].
    #[inline]
    pub fn instruction_index(&self) -> Option<usize> {
        (self.kind != EdgeKind::Dispatch).then_some(self.instruction_index as usize)
    }
}

/// All edges grouped by target, in compressed sparse row form.
#[derive(Debug)]
pub(super) struct PredecessorTable {
    /// The edges into block `n` are `edges[offsets[n]..offsets[n + 1]]`.
    offsets: Vec<u32>,
    edges: Vec<Edge>,
}

impl PredecessorTable {
    fn new(graph: &ControlFlowGraph) -> Self {
        let mut edges = Vec::new();
        graph.blocks().for_each(|block| graph.successors(block).for_each(|edge| edges.push(edge)));
        edges.sort_by_key(|edge| edge.target);
        let mut offsets = vec![0; graph.block_count() + 1];
        for edge in &edges {
            offsets[edge.target.index() + 1] += 1;
        }
        for index in 1..offsets.len() {
            offsets[index] += offsets[index - 1];
        }
        Self { offsets, edges }
    }
}

impl ControlFlowGraph {
    /// The edges that leave `block`, in the order of its instructions. The fall-through edge is last.
    pub fn successors(&self, block: BlockId) -> impl Iterator<Item = Edge> {
        let instruction_edges = self.instruction_range(block).flat_map(move |index| {
            let decoded = &self.instructions[index];
            self.find_exception_edge(block, index, decoded)
                .into_iter()
                .chain(self.iter_branch_edges(block, index, decoded))
        });
        instruction_edges.chain(self.find_fall_through_edge(block)).chain(self.dispatch_edges(block))
    }

    /// The edges that enter `block`, ordered by source. The first call indexes the whole graph.
    pub fn predecessors(&self, block: BlockId) -> &[Edge] {
        let PredecessorTable { offsets, edges } =
            self.predecessors.get_or_init(|| PredecessorTable::new(self));
        &edges[offsets[block.index()] as usize..offsets[block.index() + 1] as usize]
    }

    /// The exception edge of `decoded`, which is the instruction at `index` in `block`.
    #[inline]
    pub(crate) fn find_exception_edge(
        &self,
        block: BlockId,
        index: usize,
        decoded: &DecodedInstruction,
    ) -> Option<Edge> {
        let list = &self.handler_lists[decoded.handler_list()?];
        Some(Edge::new(block, index, EdgeKind::Exception, list.entry_block))
    }

    /// The jump and case edges of `decoded`, which is the instruction at `index` in `block`.
    #[inline]
    pub(crate) fn iter_branch_edges(
        &self,
        block: BlockId,
        index: usize,
        decoded: &DecodedInstruction,
    ) -> impl Iterator<Item = Edge> {
        let targets = decoded.branch_targets.slice(&self.branch_targets);
        targets.iter().map(move |target| Edge::new(block, index, target.kind, target.block))
    }

    /// The edge from the last instruction of `block` to the next block.
    #[inline]
    pub(crate) fn find_fall_through_edge(&self, block: BlockId) -> Option<Edge> {
        let next_block = BlockId::new(block.index() + 1);
        let last_index = *self.block_starts.get(next_block.index())? as usize - 1;
        let can_continue = self.instructions[last_index].instruction.opcode.can_continue();
        can_continue.then(|| Edge::new(block, last_index, EdgeKind::FallThrough, next_block))
    }

    /// The edges from `block` to its handlers, if it is a dispatch block.
    #[inline]
    pub(crate) fn dispatch_edges(&self, block: BlockId) -> impl Iterator<Item = Edge> {
        let handlers = block.index().checked_sub(self.block_starts.len()).map_or(&[][..], |dispatch_index| {
            self.handler_lists[self.dispatch_lists[dispatch_index] as usize].handlers.slice(&self.handlers)
        });
        handlers.iter().map(move |handler| Edge::new(block, NONE as usize, EdgeKind::Dispatch, handler.block))
    }
}
