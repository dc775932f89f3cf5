//! Counts the monitors that a method holds at each instruction.

use dexsmith_dex::OpcodeKind;

use super::solve_forward;
use crate::cfg::{ControlFlowGraph, DecodedInstruction};
use crate::limits::MAX_UNBALANCED_MONITOR_DEPTH;

/// The number of monitors held before each instruction of a graph.
#[derive(Debug)]
pub struct MonitorDepths {
    depths: Vec<Option<Depth>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Depth {
    minimum: u32,
    /// Whether paths with different depths have joined.
    is_ambiguous: bool,
}

impl MonitorDepths {
    /// The maximum depth after paths with different depths join. It equals the number of monitors that ART tracks.
    pub const MAX_UNBALANCED: u32 = MAX_UNBALANCED_MONITOR_DEPTH;

    /// Counts `monitor-enter` and `monitor-exit` along every path. The count saturates at 0 and at `max_depth`.
    pub fn compute(graph: &ControlFlowGraph, max_depth: u32) -> Self {
        let transfer = |decoded: &DecodedInstruction, depth: Depth| {
            let minimum = match decoded.instruction.opcode.kind() {
                OpcodeKind::MonitorEnter => max_depth.min(depth.minimum + 1),
                OpcodeKind::MonitorExit => depth.minimum.saturating_sub(1),
                _ => depth.minimum,
            };
            Depth { minimum, ..depth }
        };
        let join = |depth: Depth, incoming: Depth| {
            if depth == incoming {
                return depth;
            }
            Depth {
                minimum: depth.minimum.min(incoming.minimum).min(MAX_UNBALANCED_MONITOR_DEPTH),
                is_ambiguous: true,
            }
        };
        Self { depths: solve_forward(graph, Depth::default(), transfer, join) }
    }

    /// The number of monitors held on every path to the instruction at `index`, or 0 if it is unreachable.
    pub fn depth_before(&self, index: usize) -> u32 {
        self.depths[index].unwrap_or_default().minimum
    }

    /// Whether all paths to each instruction hold the same number of monitors. If so, the depths are exact.
    pub fn is_balanced(&self) -> bool {
        self.find_first_unbalanced().is_none()
    }

    /// Returns the index of the first instruction that paths with different depths lead to.
    pub fn find_first_unbalanced(&self) -> Option<usize> {
        self.depths.iter().position(|depth| depth.is_some_and(|depth| depth.is_ambiguous))
    }
}
