//! Finds the definitions that reach a use of a register, and the uses that a definition reaches.

use dexsmith_base::{Budget, LocalBudget, Result};
use dexsmith_dex::{Instruction, OpcodeKind};
use foldhash::HashSet;

use crate::cfg::{ControlFlowGraph, EdgeKind};
use crate::limits::DEF_USE_STEP_COST;

/// The origin of a register's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Definition {
    /// The value that this register has on entry to the method.
    Entry(u32),
    /// The result of the instruction at this index.
    Instruction(usize),
}

/// An operand that reads a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Use {
    /// The index of the instruction.
    pub instruction_index: usize,
    /// The index in the instruction's [`all_registers`](Instruction::all_registers).
    pub operand_index: usize,
}

/// Answers def-use queries about 32-bit values and references on demand. A `move` or a `check-cast` passes its
/// operand on, and is neither a definition nor a use.
///
/// A query visits only the instructions between a definition and its uses, so a few queries cost less than solving
/// a dataflow problem for every register. Each visit is charged to a budget.
#[derive(Debug)]
pub struct DefUseChains<'c> {
    graph: &'c ControlFlowGraph,
    budget: LocalBudget<'c>,
}

/// The pairs of an instruction index and a register that contains the value before that instruction.
#[derive(Default)]
struct Search {
    pending: Vec<(usize, u32)>,
    visited: HashSet<(usize, u32)>,
}

impl Search {
    fn push(&mut self, instruction_index: usize, register: u32) {
        if self.visited.insert((instruction_index, register)) {
            self.pending.push((instruction_index, register));
        }
    }
}

impl<'c> DefUseChains<'c> {
    /// Prepares queries on `graph`, which charge `budget`.
    pub fn new(graph: &'c ControlFlowGraph, budget: &'c Budget) -> Self {
        Self { graph, budget: budget.local() }
    }

    /// Returns the instruction at `index` of the graph.
    pub fn get_instruction(&self, index: usize) -> &'c Instruction {
        &self.graph.instructions()[index].instruction
    }

    /// Returns the instruction whose result the `move-result` at `index` stores, with its index. Returns `None` if
    /// the instruction at `index` is not a `move-result`.
    pub fn get_result_producer(&self, index: usize) -> Option<(usize, &'c Instruction)> {
        let producer = self.get_instruction(index.checked_sub(1)?);
        (self.get_instruction(index).opcode.kind() == OpcodeKind::MoveResult && producer.opcode.sets_result())
            .then_some((index - 1, producer))
    }

    /// Returns the sorted definitions that reach an operand of the instruction at `instruction_index`. There are
    /// none if the instruction has no operand at `operand_index`.
    pub fn find_definitions(
        &mut self,
        instruction_index: usize,
        operand_index: usize,
    ) -> Result<Vec<Definition>> {
        let (graph, mut search, mut definitions) = (self.graph, Search::default(), Vec::new());
        if let Some(register) = self.get_instruction(instruction_index).all_registers().nth(operand_index) {
            search.push(instruction_index, register);
        }
        while let Some((index, register)) = search.pending.pop() {
            self.budget.charge(DEF_USE_STEP_COST)?;
            definitions.extend((index == 0).then_some(Definition::Entry(register)));
            let mut visit_executed = |search: &mut Search, predecessor: usize| {
                let instruction = &graph.instructions()[predecessor].instruction;
                match get_copy(instruction) {
                    Some((destination, source)) if destination == register => {
                        search.push(predecessor, source)
                    }
                    _ if writes_register(instruction, register) => {
                        definitions.push(Definition::Instruction(predecessor))
                    }
                    _ => search.push(predecessor, register),
                }
            };
            let Some(block) = graph.instructions()[index].block_start() else {
                visit_executed(&mut search, index - 1);
                continue;
            };
            let edges = graph.predecessors(block).iter().flat_map(|edge| match edge.kind {
                EdgeKind::Dispatch => graph.predecessors(edge.source),
                _ => std::slice::from_ref(edge),
            });
            for edge in edges {
                self.budget.charge(DEF_USE_STEP_COST)?;
                match edge.instruction_index() {
                    Some(thrower) if edge.kind == EdgeKind::Exception => search.push(thrower, register),
                    Some(predecessor) => visit_executed(&mut search, predecessor),
                    None => {}
                }
            }
        }
        definitions.sort_unstable();
        definitions.dedup();
        Ok(definitions)
    }

    /// Returns the sorted uses of the value that the instruction at `definition_index` writes.
    pub fn find_uses(&mut self, definition_index: usize) -> Result<Vec<Use>> {
        let (graph, mut search, mut uses) = (self.graph, Search::default(), Vec::new());
        let destination = self.get_instruction(definition_index).registers[0].into();
        self.push_successors(&mut search, definition_index, destination)?;
        while let Some((index, register)) = search.pending.pop() {
            let decoded = &graph.instructions()[index];
            let (instruction, handlers) = (&decoded.instruction, graph.handlers(decoded));
            self.budget.charge(DEF_USE_STEP_COST * (1 + handlers.len()) + usize::from(instruction.count))?;
            handlers
                .iter()
                .for_each(|handler| search.push(graph.instruction_range(handler.block).start, register));
            match get_copy(instruction) {
                Some((destination, source)) if source == register => {
                    self.push_successors(&mut search, index, destination)?;
                }
                Some(_) => {}
                None => {
                    // The registers of a call have no operand entries, and are all read.
                    let is_read = |&(operand_index, operand_register): &(usize, u32)| {
                        operand_register == register
                            && instruction
                                .opcode
                                .operands()
                                .get(operand_index)
                                .is_none_or(|operand| operand.reads)
                    };
                    let operands = instruction.all_registers().enumerate().filter(is_read);
                    uses.extend(
                        operands.map(|(operand_index, _)| Use { instruction_index: index, operand_index }),
                    );
                }
            }
            if !writes_register(instruction, register) {
                self.push_successors(&mut search, index, register)?;
            }
        }
        uses.sort_unstable();
        Ok(uses)
    }

    /// Continues `search` at the instructions that follow the one at `index` if it does not throw.
    fn push_successors(&mut self, search: &mut Search, index: usize, register: u32) -> Result<()> {
        let (graph, decoded) = (self.graph, &self.graph.instructions()[index]);
        if decoded.instruction.opcode.can_continue() && index + 1 < graph.instructions().len() {
            search.push(index + 1, register);
        }
        if !decoded.has_branch_edges() {
            return Ok(());
        }
        graph.iter_branch_edges(graph.find_containing_block(index), index, decoded).try_for_each(|edge| {
            search.push(graph.instruction_range(edge.target).start, register);
            self.budget.charge(DEF_USE_STEP_COST)
        })
    }
}

/// Returns the destination and the source register, if `instruction` copies a value of one register.
fn get_copy(instruction: &Instruction) -> Option<(u32, u32)> {
    let [first, second, ..] = instruction.registers.map(u32::from);
    match instruction.opcode.kind() {
        OpcodeKind::CheckCast => Some((first, first)),
        OpcodeKind::Move if !instruction.opcode.operands()[0].kind.is_wide() => Some((first, second)),
        _ => None,
    }
}

/// Returns true if `instruction` writes `register`, alone or as a half of a pair.
pub fn writes_register(instruction: &Instruction, register: u32) -> bool {
    instruction.opcode.operands().first().is_some_and(|operand| {
        let destination = u32::from(instruction.registers[0]);
        operand.writes && (destination..=destination + u32::from(operand.kind.is_wide())).contains(&register)
    })
}
