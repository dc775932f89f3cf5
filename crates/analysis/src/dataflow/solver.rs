//! The worklist algorithm.

use dexsmith_dex::OpcodeKind;

use super::Analysis;
use super::worklist::{Order, Worklist};
use crate::cfg::{BlockId, ControlFlowGraph, Edge, EdgeKind};

/// Iterates an [`Analysis`] to its fixed point, and stores the result until the next run.
///
/// A forward run stores one state for each block, and a backward run one for each instruction. The caller must
/// bound that number times the length of a state.
#[derive(Debug)]
pub struct Solver<V> {
    table: StateTable<V>,
    /// The state that the transfer function updates.
    current: Vec<V>,
    /// In a forward run, the state on the taken edge of an `if`. In a backward run, the state being propagated.
    scratch: Vec<V>,
}

impl<V> Default for Solver<V> {
    fn default() -> Self {
        let table =
            StateTable { values: Vec::new(), width: 0, is_reached: Vec::new(), changed: Worklist::default() };
        Self { table, current: Vec::new(), scratch: Vec::new() }
    }
}

impl<V: Copy> Solver<V> {
    /// Runs `analysis` forward from the state `entry`, visiting only reachable instructions. Of the blocks whose
    /// state has changed, the one with the lowest identifier is visited first.
    #[inline]
    pub fn solve_forward<A: Analysis<Value = V>>(
        &mut self,
        graph: &ControlFlowGraph,
        analysis: &mut A,
        entry: &[V],
    ) -> Result<(), A::Error> {
        let Self { table, current, scratch: taken } = self;
        table.reset(graph.block_count(), entry, Order::Ascending);
        entry.clone_into(current);
        if graph.block_count() > 0 {
            table.join(BlockId::ENTRY.index(), analysis, entry);
        }
        while let Some(row) = table.changed.pop() {
            let block = BlockId::new(row);
            current.copy_from_slice(table.row(row));
            let indices = graph.instruction_range(block);
            if indices.is_empty() {
                graph.dispatch_edges(block).try_for_each(|edge| table.propagate(edge, analysis, current))?;
            }
            for (index, decoded) in indices.clone().zip(&graph.instructions()[indices]) {
                if let Some(edge) = graph.find_exception_edge(block, index, decoded) {
                    table.propagate(edge, analysis, current)?;
                }
                analysis.transfer(index, decoded, current)?;
                if !decoded.has_branch_edges() {
                    continue;
                }
                let mut edges = graph.iter_branch_edges(block, index, decoded);
                if let OpcodeKind::If(_) = decoded.instruction.opcode.kind() {
                    taken.clone_from(current);
                    analysis.refine(index, true, taken);
                    edges.try_for_each(|edge| table.propagate(edge, analysis, taken))?;
                    analysis.refine(index, false, current);
                } else {
                    edges.try_for_each(|edge| table.propagate(edge, analysis, current))?;
                }
            }
            if let Some(edge) = graph.find_fall_through_edge(block) {
                table.propagate(edge, analysis, current)?;
            }
        }
        Ok(())
    }

    /// Runs `analysis` backward over all instructions, reachable or not. `bottom` is the identity of the join,
    /// and the state at each exit.
    ///
    /// The transfer function is applied to the state of each successor separately, so that a change of one
    /// successor never rereads the others. For a distributive problem, such as liveness, the result is the same as
    /// if the successors were joined first.
    pub fn solve_backward<A: Analysis<Value = V>>(
        &mut self,
        graph: &ControlFlowGraph,
        analysis: &mut A,
        bottom: &[V],
    ) -> Result<(), A::Error> {
        let Self { table, current, scratch: successor } = self;
        let instructions = graph.instructions();
        // There is one row for each instruction, followed by one for each dispatch block.
        let first_dispatch_block = graph.block_count() - graph.dispatch_block_count();
        let row_count = instructions.len() + graph.dispatch_block_count();
        table.reset(row_count, bottom, Order::Descending);
        (0..row_count).for_each(|row| table.initialize(row, bottom));
        bottom.clone_into(successor);
        let mut join_through = |table: &mut StateTable<V>, analysis: &mut A, index: usize, after: &[V]| {
            after.clone_into(current);
            analysis
                .transfer(index, &instructions[index], current)
                .map(|()| table.join(index, analysis, current))
        };
        (0..instructions.len()).try_for_each(|index| join_through(table, analysis, index, bottom))?;
        while let Some(row) = table.changed.pop() {
            successor.copy_from_slice(table.row(row));
            let block = match instructions.get(row) {
                Some(decoded) => decoded.block_start(),
                None => Some(BlockId::new(first_dispatch_block + (row - instructions.len()))),
            };
            let Some(block) = block else {
                join_through(table, analysis, row - 1, successor)?;
                continue;
            };
            for &edge in graph.predecessors(block) {
                match edge.instruction_index() {
                    _ if !analysis.visit_edge(edge)? => {}
                    Some(index) if edge.kind == EdgeKind::Exception => table.join(index, analysis, successor),
                    Some(index) => join_through(table, analysis, index, successor)?,
                    None => {
                        let dispatch_row = instructions.len() + (edge.source.index() - first_dispatch_block);
                        table.join(dispatch_row, analysis, successor);
                    }
                }
            }
        }
        Ok(())
    }

    /// After a forward run, the state at the start of `block`, or `None` if it was not reached.
    #[inline]
    pub fn forward_state(&self, block: BlockId) -> Option<&[V]> {
        self.table.is_reached[block.index()].then(|| self.table.row(block.index()))
    }

    /// After a backward run, the state before the instruction at `index`.
    #[inline]
    pub fn backward_state(&self, index: usize) -> &[V] {
        self.table.row(index)
    }

    /// After a run that [`Analysis::transfer`] aborted, the state as that call left it.
    pub fn aborted_state(&self) -> &[V] {
        &self.current
    }
}

/// States of equal length, stored as the rows of one array.
#[derive(Debug)]
struct StateTable<V> {
    /// A row that has not been reached contains stale values.
    values: Vec<V>,
    width: usize,
    is_reached: Vec<bool>,
    /// The rows that have changed since they were last propagated.
    changed: Worklist,
}

impl<V: Copy> StateTable<V> {
    /// Allocates `row_count` unreached states of the same length as `sample`.
    #[inline]
    fn reset(&mut self, row_count: usize, sample: &[V], order: Order) {
        self.width = sample.len();
        if let Some(&filler) = sample.first() {
            self.values.resize(self.values.len().max(row_count * self.width), filler);
        }
        self.is_reached.clear();
        self.is_reached.resize(row_count, false);
        self.changed.reset(row_count, order);
    }

    #[inline]
    fn row(&self, row: usize) -> &[V] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline]
    fn row_mut(&mut self, row: usize) -> &mut [V] {
        &mut self.values[row * self.width..][..self.width]
    }

    #[inline]
    fn initialize(&mut self, row: usize, state: &[V]) {
        self.row_mut(row).copy_from_slice(state);
        self.is_reached[row] = true;
    }

    /// Joins `incoming` into `row`, and queues the row if it changed.
    fn join(&mut self, row: usize, analysis: &mut impl Analysis<Value = V>, incoming: &[V]) {
        if !self.is_reached[row] {
            self.initialize(row, incoming);
        } else if !analysis.join(self.row_mut(row), incoming) {
            return;
        }
        self.changed.insert(row);
    }

    /// Joins `state` into the target of the forward `edge`, unless `analysis` skips the edge.
    #[inline]
    fn propagate<A: Analysis<Value = V>>(
        &mut self,
        edge: Edge,
        analysis: &mut A,
        state: &[V],
    ) -> Result<(), A::Error> {
        if analysis.visit_edge(edge)? {
            self.join(edge.target.index(), analysis, state);
        }
        Ok(())
    }
}
