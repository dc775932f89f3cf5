//! The solver's hooks and complexity, and monitor depths.

use dexsmith_analysis::cfg::{DecodedInstruction, Edge, EdgeKind, ExceptionEdges, GraphOptions};
use dexsmith_analysis::dataflow::{Analysis, MonitorDepths, Solver, solve_backward};
use dexsmith_dex::Opcode;

use crate::support::build_graph;

/// Records the outcome of the last `if`, skips case edges, and fails at a `throw`.
struct BranchOutcome;

impl Analysis for BranchOutcome {
    type Value = Option<bool>;
    type Error = usize;

    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        _: &mut [Option<bool>],
    ) -> Result<(), usize> {
        if decoded.instruction.opcode == Opcode::THROW { Err(index) } else { Ok(()) }
    }

    fn join(&mut self, state: &mut [Option<bool>], incoming: &[Option<bool>]) -> bool {
        state != incoming && state[0].take().is_some()
    }

    fn visit_edge(&mut self, edge: Edge) -> Result<bool, usize> {
        Ok(!matches!(edge.kind, EdgeKind::Case(_)))
    }

    fn refine(&mut self, _: usize, is_taken: bool, state: &mut [Option<bool>]) {
        state[0] = Some(is_taken);
    }
}

#[test]
fn forward_states_are_refined_per_branch_and_skip_infeasible_edges() {
    let code = "
        if-eqz v0, :taken
        packed-switch v0, :table
        goto :join
        :taken
        nop
        :join
        return-void
        :case
        throw v0
        :table
        .packed-switch 0x0
            :case
        .end packed-switch";
    let (graph, mut solver) = (build_graph(code, GraphOptions::default()), Solver::default());
    solver.solve_forward(&graph, &mut BranchOutcome, &[None]).unwrap();
    let states = [1, 3, 4, 5]
        .map(|index| solver.forward_state(graph.find_containing_block(index)).map(|state| state[0]));
    assert_eq!(states, [Some(Some(false)), Some(Some(true)), Some(None), None]);
}

#[test]
fn solver_is_reusable_after_an_error() {
    let (failing, mut solver) = (
        build_graph("if-eqz v0, :end\nthrow v0\n:end\nthrow v0", GraphOptions::default()),
        Solver::default(),
    );
    assert_eq!(solver.solve_forward(&failing, &mut BranchOutcome, &[None]), Err(1));
    assert_eq!(solver.aborted_state(), [Some(false)]);
    let passing = build_graph("return-void", GraphOptions::default());
    assert_eq!(solver.solve_forward(&passing, &mut BranchOutcome, &[None]), Ok(()));
}

/// The targets of the switch become live one at a time, and the switch has the highest priority in the worklist.
#[test]
fn backward_analysis_of_a_large_switch_is_linear() {
    const COUNT: usize = 2000;
    let chain = String::from_iter((1..=COUNT).map(|index| format!(":l{index}\ngoto :l{}\n", index - 1)));
    let cases = String::from_iter((1..=COUNT).map(|index| format!(":l{index}\n")));
    let code = format!(
        ":l0\nthrow v0\n{chain}packed-switch v1, :table\nreturn-void\n:table\n.packed-switch 0x0\n{cases}.end packed-switch"
    );
    let mut join_count = 0;
    let reaches_throw = solve_backward(
        &build_graph(&code, GraphOptions::default()),
        false,
        |decoded, after| after || decoded.instruction.opcode == Opcode::THROW,
        |left, right| {
            join_count += 1;
            left || right
        },
    );
    assert_eq!(reaches_throw[COUNT..COUNT + 3], [true, true, false]);
    assert!(join_count < 4 * COUNT, "{join_count} joins");
}

fn compute_depths(code: &str, max_depth: u32) -> (Vec<u32>, bool) {
    let graph = build_graph(
        code,
        GraphOptions { exception_edges: ExceptionEdges::Verifier, ..GraphOptions::default() },
    );
    let depths = MonitorDepths::compute(&graph, max_depth);
    ((0..graph.instructions().len()).map(|index| depths.depth_before(index)).collect(), depths.is_balanced())
}

#[test]
fn handler_has_the_monitor_depth_before_the_throwing_instruction() {
    let code = "
        monitor-enter v0
        :start
        monitor-enter v1
        monitor-exit v1
        :end
        monitor-exit v0
        return-void
        .catchall {:start .. :end} :end";
    assert_eq!(compute_depths(code, u32::MAX), (vec![0, 1, 2, 1, 0], true));
}

#[test]
fn unbalanced_paths_yield_the_minimum_monitor_depth() {
    let code = "monitor-enter v0\n:loop\nmonitor-enter v0\nif-eqz v1, :loop\nreturn-void";
    assert_eq!(compute_depths(code, u32::MAX), (vec![0, 1, 2, 2], false));
}

#[test]
fn monitor_depth_saturates() {
    let code = "monitor-exit v0\nmonitor-enter v0\nmonitor-enter v0\nmonitor-enter v0\nreturn-void";
    assert_eq!(compute_depths(code, 2), (vec![0, 0, 1, 2, 2], true));
}
