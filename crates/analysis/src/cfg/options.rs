//! The parameters and the errors of graph construction.

use std::fmt;

use dexsmith_base::Thousands;
use dexsmith_dex::{LowerError, Opcode};

use crate::limits::{MAX_GRAPH_EDGES, MAX_GRAPH_INSTRUCTIONS};

/// Selects the shape of a [`ControlFlowGraph`](super::ControlFlowGraph) and bounds its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GraphOptions {
    /// Where blocks end. The default is [`BlockKind::Basic`].
    pub block_kind: BlockKind,
    /// Which instructions get an exception edge. The default is [`ExceptionEdges::Runtime`].
    pub exception_edges: ExceptionEdges,
    /// The maximum number of instructions and payloads.
    pub max_instructions: usize,
    /// The maximum number of branch targets and handlers.
    pub max_edges: usize,
}

impl Default for GraphOptions {
    fn default() -> Self {
        Self {
            block_kind: BlockKind::Basic,
            exception_edges: ExceptionEdges::Runtime,
            max_instructions: MAX_GRAPH_INSTRUCTIONS,
            max_edges: MAX_GRAPH_EDGES,
        }
    }
}

/// How instructions are grouped into blocks. Either way, control enters a block only at its first instruction,
/// and an exception edge can leave from any instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    /// Basic blocks: a block also ends at each `if` and switch, and at each boundary of a try range, so all of
    /// its instructions have the same handlers. Each payload is a block of its own.
    Basic,
    /// Superblocks: a block ends only before a branch target or a handler, and after an instruction that cannot
    /// fall through. This gives the fewest blocks, and so the fewest states in a forward analysis.
    Superblock,
}

/// Which instructions in a try range get an edge to its handlers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExceptionEdges {
    /// Every instruction that can throw at run time.
    Runtime,
    /// The same except `monitor-exit`, which ART's verifier treats as unable to throw.
    Verifier,
}

impl ExceptionEdges {
    #[inline]
    pub(super) fn includes(self, opcode: Opcode) -> bool {
        opcode.can_throw() && (self == Self::Runtime || opcode != Opcode::MONITOR_EXIT)
    }
}

/// The reason that graph construction stopped early. The graph remains consistent, but lacks instructions or
/// edges.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GraphError {
    /// The code exceeds this value of [`GraphOptions::max_instructions`].
    TooManyInstructions(usize),
    /// The code exceeds this value of [`GraphOptions::max_edges`].
    TooManyEdges(usize),
    /// The catches of a `Body` cannot be converted to disjoint try ranges. Lowering fails in the same way.
    InvalidCatches(LowerError),
}

impl fmt::Display for GraphError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TooManyInstructions(limit) => {
                write!(formatter, "the method has more than {} instructions", Thousands(limit))
            }
            Self::TooManyEdges(limit) => {
                write!(formatter, "the control-flow graph has more than {} edges", Thousands(limit))
            }
            Self::InvalidCatches(error) => error.kind.fmt(formatter),
        }
    }
}

impl std::error::Error for GraphError {}
