//! The rules on `monitor-enter` and `monitor-exit`, which are checked after type inference.

use dexsmith_analysis::cfg::{ControlFlowGraph, DecodedInstruction, ExceptionHandler};
use dexsmith_analysis::dataflow::MonitorDepths;
use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::OpcodeKind;

use super::fuel::FuelCounter;
use super::resolution_cache::ResolutionCache;
use super::ty::Ty;
use crate::limits::STEP_FUEL;

pub(super) struct MonitorRules {
    depths: MonitorDepths,
    /// The index of the first instruction that paths with different depths lead to.
    first_unbalanced: Option<usize>,
    /// For each handler list, whether it catches every exception.
    catches_all: Vec<bool>,
}

impl MonitorRules {
    /// Analyzes `graph`. Returns `None` if it has no monitor instruction.
    pub fn new(graph: &ControlFlowGraph, cache: &ResolutionCache<'_>, fuel: &FuelCounter) -> Option<Self> {
        let mut kinds = graph.instructions().iter().map(|decoded| decoded.instruction.opcode.kind());
        kinds.find(|kind| matches!(kind, OpcodeKind::MonitorEnter | OpcodeKind::MonitorExit))?;
        let depths = MonitorDepths::compute(graph, MonitorDepths::MAX_UNBALANCED);
        let first_unbalanced = depths.find_first_unbalanced();
        // Only unbalanced code needs more than one pass: at most one for each depth.
        let unit_cost =
            if first_unbalanced.is_none() { STEP_FUEL } else { 4 * MonitorDepths::MAX_UNBALANCED as usize };
        fuel.consume(unit_cost * (graph.instructions().len() + graph.target_count()));
        let is_catch_all = |handler: &ExceptionHandler| {
            handler.exception_type.is_none_or(|ty| cache.resolve_type(ty) == Ty::THROWABLE)
        };
        let catches_all = graph.handler_lists().map(|handlers| handlers.iter().any(is_catch_all)).collect();
        Some(Self { depths, first_unbalanced, catches_all })
    }

    /// Checks `decoded`, the reachable instruction at `index`.
    pub fn check(&self, index: usize, decoded: &DecodedInstruction) -> Option<Diagnostic> {
        let holds_monitor = self.depths.depth_before(index) > 0;
        let warn_unbalanced = |message| Some(Diagnostic::warning(Rule::UnbalancedMonitor, message));
        match decoded.instruction.opcode.kind() {
            _ if holds_monitor && decoded.handler_list().is_some_and(|list| !self.catches_all[list]) => {
                let message = "it can throw while a monitor is held, so its try needs a catch-all handler";
                Some(Diagnostic::error(Rule::MonitorHandler, message))
            }
            _ if self.first_unbalanced == Some(index) => warn_unbalanced(
                "the paths to it hold different numbers of monitors; Android 5 and 6 reject the class, and later \
                 versions may throw IllegalMonitorStateException",
            ),
            // The depths are then only lower bounds, so no other warning is certain.
            _ if self.first_unbalanced.is_some() => None,
            OpcodeKind::Return if holds_monitor => {
                warn_unbalanced("the method returns while it holds a monitor")
            }
            OpcodeKind::MonitorExit if !holds_monitor => warn_unbalanced("the method holds no monitor here"),
            _ => None,
        }
    }
}
