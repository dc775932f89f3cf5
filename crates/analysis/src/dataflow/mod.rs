//! Forward and backward dataflow analysis over a [`ControlFlowGraph`].
//!
//! Implement [`Analysis`] and run it with a [`Solver`], whose memory is reused from one method to the next. If
//! the state is a single small value, [`solve_forward`] and [`solve_backward`] need only two closures. To follow
//! a few values from their definitions to their uses, query [`DefUseChains`].
//!
//! An instruction that throws has not written its result. So an exception edge connects the state *before* the
//! instruction to the handler, in both directions.

mod def_use;
mod monitors;
mod sdk_level;
mod solver;
mod worklist;

use std::convert::Infallible;

pub use def_use::{DefUseChains, Definition, Use, writes_register};
pub use monitors::MonitorDepths;
pub use sdk_level::{ImpliedLevels, SdkLevels, is_sdk_int};
pub use solver::Solver;

use crate::cfg::{ControlFlowGraph, DecodedInstruction, Edge};

/// The lattice and the transfer function of a dataflow problem.
///
/// A state is a slice of [`Value`](Self::Value)s with the same length at every instruction, such as one type for
/// each register or the words of a bit set. The solver terminates if [`join`](Self::join) can change a state only
/// finitely often, and its cost is the size of the graph times that number.
pub trait Analysis {
    /// One element of a state.
    type Value: Copy;
    /// The reason to abort the analysis, such as invalid code or an exhausted work limit.
    type Error;

    /// Applies the effect of `decoded`, the instruction at `index`, to `state`, in the direction of the analysis.
    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        state: &mut [Self::Value],
    ) -> Result<(), Self::Error>;

    /// Sets `state` to the least upper bound of itself and `incoming`. Returns whether it changed.
    fn join(&mut self, state: &mut [Self::Value], incoming: &[Self::Value]) -> bool;

    /// Called before a state is propagated along `edge`. Returning false skips the edge as infeasible.
    #[inline]
    fn visit_edge(&mut self, _edge: Edge) -> Result<bool, Self::Error> {
        Ok(true)
    }

    /// Adds to `state` what the outcome `is_taken` of the `if` at `index` implies. Only a forward analysis is
    /// refined, after [`transfer`](Self::transfer).
    #[inline]
    fn refine(&mut self, _index: usize, _is_taken: bool, _state: &mut [Self::Value]) {}
}

/// Solves a forward problem whose state is one value, starting from `entry`. Returns the value before each
/// instruction, or `None` where it is unreachable.
///
/// `transfer` maps an instruction and the value before it to the value after it.
pub fn solve_forward<V: Copy + PartialEq>(
    graph: &ControlFlowGraph,
    entry: V,
    mut transfer: impl FnMut(&DecodedInstruction, V) -> V,
    join: impl FnMut(V, V) -> V,
) -> Vec<Option<V>> {
    let mut values = vec![None; graph.instructions().len()];
    // The last visit of an instruction sees the fixed point.
    let record = |index: usize, decoded: &DecodedInstruction, value: V| {
        values[index] = Some(value);
        transfer(decoded, value)
    };
    let Ok(()) = Solver::default().solve_forward(graph, &mut ScalarAnalysis::new(record, join), &[entry]);
    values
}

/// Solves a backward problem whose state is one value. `bottom` is the identity of `join`, and the value at each
/// exit. Returns the value before each instruction.
///
/// `transfer` maps an instruction and the value after it to the value before it.
pub fn solve_backward<V: Copy + PartialEq>(
    graph: &ControlFlowGraph,
    bottom: V,
    mut transfer: impl FnMut(&DecodedInstruction, V) -> V,
    join: impl FnMut(V, V) -> V,
) -> Vec<V> {
    let mut analysis =
        ScalarAnalysis::new(|_, decoded: &DecodedInstruction, value| transfer(decoded, value), join);
    let mut solver = Solver::default();
    let Ok(()) = solver.solve_backward(graph, &mut analysis, &[bottom]);
    (0..graph.instructions().len()).map(|index| solver.backward_state(index)[0]).collect()
}

/// Adapts two closures over a single value to [`Analysis`].
struct ScalarAnalysis<V, Transfer, Join> {
    transfer: Transfer,
    join: Join,
    value_type: std::marker::PhantomData<V>,
}

impl<V, Transfer, Join> ScalarAnalysis<V, Transfer, Join> {
    fn new(transfer: Transfer, join: Join) -> Self {
        Self { transfer, join, value_type: std::marker::PhantomData }
    }
}

impl<V, Transfer, Join> Analysis for ScalarAnalysis<V, Transfer, Join>
where
    V: Copy + PartialEq,
    Transfer: FnMut(usize, &DecodedInstruction, V) -> V,
    Join: FnMut(V, V) -> V,
{
    type Value = V;
    type Error = Infallible;

    #[inline]
    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        state: &mut [V],
    ) -> Result<(), Infallible> {
        state[0] = (self.transfer)(index, decoded, state[0]);
        Ok(())
    }

    #[inline]
    fn join(&mut self, state: &mut [V], incoming: &[V]) -> bool {
        let joined = (self.join)(state[0], incoming[0]);
        std::mem::replace(&mut state[0], joined) != joined
    }
}
