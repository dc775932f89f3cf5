//! Register type inference, as a forward dataflow analysis.

use dexsmith_analysis::cfg::{DecodedInstruction, Edge, EdgeKind};
use dexsmith_analysis::dataflow::{Analysis, Solver};
use dexsmith_base::Rule;
use dexsmith_dex::OpcodeKind;

use super::error::{LocatedError, fail_limit, fail_rule};
use super::interpreter::{Environment, TypeInterpreter};
use super::ty::Ty;
use crate::limits::{MAX_STORED_REGISTER_TYPES, STEP_FUEL};

/// The result of type inference for the current method. Its memory is reused for the next.
#[derive(Default)]
pub(super) struct InferenceResult {
    /// Stores the register line at the start of each block.
    pub solver: Solver<Ty>,
    /// The register line at method entry.
    pub entry_line: Vec<Ty>,
    /// The outcome of the last successful execution of each instruction.
    pub visits: Vec<Visit>,
    /// Whether any execution of an instruction was [`Visit::NeedsRecheck`].
    pub needs_recheck: bool,
}

/// The outcome of executing an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visit {
    Unreached,
    Valid,
    /// The instruction may yield a diagnostic that depends on the fixed point.
    NeedsRecheck,
}

impl InferenceResult {
    /// Infers the register types of the method in `environment`, and stops at the first error.
    pub fn run(&mut self, environment: Environment<'_>) -> Result<(), LocatedError> {
        let graph = &environment.decoded_method.graph;
        environment.write_entry_line(&mut self.entry_line)?;
        let width = self.entry_line.len();
        let cell_count = graph.block_count().saturating_mul(width);
        if cell_count > MAX_STORED_REGISTER_TYPES {
            fail_limit::<()>(MAX_STORED_REGISTER_TYPES, "register types")?;
        }
        // Each block's line is stored once and loaded once, apart from what `join` charges.
        environment.fuel.try_consume(2 * cell_count)?;
        self.visits.clear();
        self.visits.resize(graph.instructions().len(), Visit::Unreached);
        let visits = &mut self.visits;
        let mut inference =
            TypeInference { environment, visits, width, result: Ty::CONFLICT, needs_recheck: false };
        let outcome = self.solver.solve_forward(graph, &mut inference, &self.entry_line);
        self.needs_recheck = inference.needs_recheck;
        outcome
    }

    /// Whether the instruction at `index` has been executed without an error.
    #[inline]
    pub fn is_reached(&self, index: usize) -> bool {
        self.visits[index] != Visit::Unreached
    }
}

struct TypeInference<'a> {
    environment: Environment<'a>,
    visits: &'a mut [Visit],
    /// The length of a register line.
    width: usize,
    /// The result type of the last call. It is not part of the state, since no edge can lead to a `move-result`.
    result: Ty,
    needs_recheck: bool,
}

impl Analysis for TypeInference<'_> {
    type Value = Ty;
    type Error = LocatedError;

    #[inline(always)]
    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        line: &mut [Ty],
    ) -> Result<(), LocatedError> {
        self.environment.fuel.try_consume(STEP_FUEL)?;
        let mut interpreter = TypeInterpreter::new(self.environment, line, self.result);
        interpreter.execute(index, decoded).map_err(LocatedError::at(index))?;
        self.result = interpreter.result;
        self.needs_recheck |= interpreter.needs_recheck;
        self.visits[index] = if interpreter.needs_recheck { Visit::NeedsRecheck } else { Visit::Valid };
        if index + 1 == self.visits.len() && decoded.instruction.opcode.can_continue() {
            return fail_rule(Rule::FallsOffEnd, "execution runs past the end of the code")
                .map_err(LocatedError::at(index));
        }
        Ok(())
    }

    #[inline]
    fn join(&mut self, line: &mut [Ty], incoming: &[Ty]) -> bool {
        let mut is_changed = false;
        for (current, &incoming) in
            line.iter_mut().zip(incoming).filter(|(current, incoming)| **current != **incoming)
        {
            let joined = current
                .meet(incoming)
                .unwrap_or_else(|| self.environment.subtyping().join(*current, incoming));
            is_changed |= std::mem::replace(current, joined) != joined;
        }
        // The solver loads a changed line again.
        self.environment.fuel.consume(if is_changed { self.width } else { 0 });
        is_changed
    }

    #[inline(always)]
    fn visit_edge(&mut self, edge: Edge) -> Result<bool, LocatedError> {
        if let (EdgeKind::FallThrough, Some(index)) = (edge.kind, edge.instruction_index()) {
            let next = &self.environment.decoded_method.graph.instructions()[index + 1];
            if next.instruction.opcode.kind() == OpcodeKind::MoveException {
                let message = format_args!("execution runs into the move-exception at {:#x}", next.address);
                return fail_rule(Rule::StrayMoveException, message).map_err(LocatedError::at(index));
            }
        }
        self.environment.fuel.try_consume(STEP_FUEL + self.width)?;
        Ok(true)
    }

    #[inline]
    fn refine(&mut self, index: usize, is_taken: bool, line: &mut [Ty]) {
        self.environment.narrow_after_branch(index, is_taken, line);
    }
}
