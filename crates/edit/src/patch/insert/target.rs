//! The method into which code is inserted, and its analyses.

use std::cell::OnceCell;
use std::ops::Range;

use dexsmith_analysis::cfg::ControlFlowGraph;
use dexsmith_analysis::dataflow::MonitorDepths;
use dexsmith_dex::{Body, Catch, Error, Instruction, Label, LabelIndex, OpcodeKind, Result};

use super::dataflow::{ScratchArray, ValueKindSet, build_graph, compute_live_values, get_written_kind};
use super::signature::{Signature, ValueKind};

/// A range of statements and its handlers.
pub(super) struct TryBlock<'a> {
    pub statements: Range<usize>,
    pub catches: &'a [Catch],
}

/// The original code of a patched method. Most insertions need no analysis, so each is computed on first use.
pub(super) struct TargetMethod<'a> {
    pub body: &'a Body,
    pub signature: Signature,
    /// Sorted and disjoint.
    pub tries: Vec<TryBlock<'a>>,
    labels: OnceCell<LabelIndex<'a>>,
    graph: OnceCell<ControlFlowGraph>,
    live_values: OnceCell<Vec<ScratchArray<Option<ValueKind>>>>,
    monitor_depths: OnceCell<MonitorDepths>,
}

impl<'a> TargetMethod<'a> {
    pub fn new(body: &'a Body, signature: Signature) -> Result<Self> {
        let (Body { ins, registers, .. }, parameter_registers) = (body, signature.register_count());
        if u32::from(*ins) != parameter_registers || ins > registers {
            return Err(Error::malformed(format_args!(
                "invalid code item: ins_size is {ins} and registers_size is {registers}, but the prototype needs \
                 {parameter_registers} parameter registers"
            )));
        }
        let (labels, graph, live_values, monitor_depths) = Default::default();
        let mut target =
            Self { body, signature, tries: Vec::new(), labels, graph, live_values, monitor_depths };
        for catches in body.catches.chunk_by(|left, right| (left.start, left.end) == (right.start, right.end))
        {
            let [start, end] =
                [catches[0].start, catches[0].end].map(|label| target.labels().statement_index(label));
            if target.tries.last().is_some_and(|previous| previous.statements.end > start) {
                return Err(Error::malformed("invalid code item: its try ranges overlap"));
            }
            target.tries.push(TryBlock { statements: start..end, catches });
        }
        Ok(target)
    }

    fn labels(&self) -> &LabelIndex<'a> {
        self.labels.get_or_init(|| LabelIndex::new(self.body))
    }

    fn graph(&self) -> &ControlFlowGraph {
        self.graph.get_or_init(|| build_graph(self.body))
    }

    /// The number of local registers, which is also the register number of `p0`.
    pub fn local_count(&self) -> u32 {
        (self.body.registers - self.body.ins).into()
    }

    /// Whether any instruction writes the parameter register at `offset`.
    pub fn writes_parameter(&self, offset: u32) -> bool {
        let mut instructions =
            self.body.statements.iter().filter_map(|statement| statement.node.instruction());
        instructions.any(|instruction| get_written_kind(instruction, self.local_count() + offset).is_some())
    }

    /// Returns the index in [`tries`](Self::tries) of the try block that covers the statement at `statement_index`.
    pub fn find_try(&self, statement_index: usize) -> Option<usize> {
        let try_index = self.tries.partition_point(|block| block.statements.end <= statement_index);
        self.tries.get(try_index)?.statements.contains(&statement_index).then_some(try_index)
    }

    /// Returns the `move-exception` at the start of `handler`, with its statement index.
    pub fn find_move_exception(&self, handler: Label) -> Option<(usize, Instruction)> {
        let first = self.labels().target_node(handler)?.instruction()?;
        (first.opcode.kind() == OpcodeKind::MoveException)
            .then(|| (self.labels().target_index(handler), *first))
    }

    /// Returns the `move-result` after the call at `call_index`, with its statement index.
    pub fn find_move_result(&self, call_index: usize) -> Option<(usize, Instruction)> {
        let mut following = self.body.statements.iter().enumerate().skip(call_index + 1);
        let (statement_index, next) = following.find(|(_, statement)| !statement.node.is_marker())?;
        let next = next.node.instruction()?;
        (next.opcode.kind() == OpcodeKind::MoveResult).then_some((statement_index, *next))
    }

    /// The kind of the value that starts in the scratch `register`, if it is live before the instruction at
    /// `statement_index`.
    pub fn get_live_value_kind(&self, register: u32, statement_index: usize) -> Option<ValueKind> {
        let live_values = self.live_values.get_or_init(|| {
            let entry_kinds = std::array::from_fn(|register| {
                let offset = (register as u32).checked_sub(self.local_count());
                offset
                    .and_then(|offset| self.signature.get_kind(offset))
                    .map_or(ValueKindSet::ENTRY_VALUE, Into::into)
            });
            compute_live_values(self.graph(), entry_kinds)
        });
        live_values[self.graph().find_instruction_index(statement_index as u32)?][register as usize]
    }

    /// The number of monitors that the method holds before the instruction at `statement_index`.
    pub fn get_monitor_depth(&self, statement_index: usize) -> u32 {
        let depths = self.monitor_depths.get_or_init(|| MonitorDepths::compute(self.graph(), u32::MAX));
        self.graph()
            .find_instruction_index(statement_index as u32)
            .map_or(0, |index| depths.depth_before(index))
    }
}
