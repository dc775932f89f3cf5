//! The register types of a method at each instruction.

use dexsmith_analysis::cfg::{Edge, EdgeKind};
use dexsmith_dex::{OpcodeKind, RegisterKind};

use super::decoded::DecodedMethod;
use super::fuel::FuelCounter;
use super::inference::InferenceResult;
use super::interpreter::{Environment, MethodContext, TypeInterpreter};
use super::resolution_cache::ResolutionCache;
use super::ty::Ty;
use super::types::RegisterType;
use crate::limits::STEP_FUEL;

/// The types of one method's registers, from [`MethodVerifier::infer_register_types`](crate::MethodVerifier::infer_register_types).
///
/// Types are stored only at the start of each block, and are replayed from there. Queries in address order
/// take linear time in total.
pub struct RegisterTypes<'v, 'a> {
    pub(super) cache: &'a ResolutionCache<'a>,
    pub(super) context: MethodContext<'a>,
    pub(super) decoded_method: &'v DecodedMethod,
    pub(super) inference: &'v InferenceResult,
    pub(super) fuel: &'v FuelCounter,
    pub(super) line: &'v mut Vec<Ty>,
    /// The result type of the last replayed call.
    pub(super) result: Ty,
    /// The index of the instruction that `line` corresponds to, and whether that instruction has been
    /// executed.
    pub(super) cursor: Option<(usize, bool)>,
}

/// The types of all registers at one point of a method.
#[derive(Clone, Copy)]
pub struct RegisterLine<'f, 'a> {
    cache: &'a ResolutionCache<'a>,
    context: &'f MethodContext<'a>,
    decoded_method: &'f DecodedMethod,
    line: &'f [Ty],
}

/// An incoming control-flow edge of an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Predecessor {
    /// From the caller, with the types of [`RegisterTypes::entry`].
    Entry,
    /// From the instruction at this address, with the types [`after`](RegisterTypes::after) it.
    After(u32),
    /// By an exception from the instruction at this address, with the types [`before`](RegisterTypes::before) it.
    Thrown(u32),
}

impl<'a> RegisterTypes<'_, 'a> {
    /// Whether a reachable instruction starts at `address`.
    pub fn is_reachable(&self, address: u32) -> bool {
        self.find_reachable_index(address).is_some()
    }

    /// The register types at method entry. If the first instruction is a branch target, the types before it
    /// may be less precise.
    pub fn entry(&mut self) -> RegisterLine<'_, 'a> {
        self.cursor = None;
        self.line.clone_from(&self.inference.entry_line);
        self.current_line()
    }

    /// The register types before the instruction at `address`, if it is reachable.
    pub fn before(&mut self, address: u32) -> Option<RegisterLine<'_, 'a>> {
        Some(self.seek(self.find_reachable_index(address)?, false))
    }

    /// The register types after the instruction at `address`, if it is reachable. Narrowing by `instance-of`
    /// appears only in the successors of the `if` that follows.
    pub fn after(&mut self, address: u32) -> Option<RegisterLine<'_, 'a>> {
        Some(self.seek(self.find_reachable_index(address)?, true))
    }

    /// The sorted, reachable predecessors of the instruction at `address`.
    pub fn predecessors(&self, address: u32) -> Vec<Predecessor> {
        let Some(index) = self.find_reachable_index(address) else { return Vec::new() };
        let (graph, instructions) = (&self.decoded_method.graph, self.decoded_method.graph.instructions());
        let Some(block) = instructions[index].block_start() else {
            return vec![Predecessor::After(instructions[index - 1].address)];
        };
        let to_predecessor = |edge: &Edge| {
            let address = instructions
                [edge.instruction_index().filter(|&index| self.inference.is_reached(index))?]
            .address;
            Some(if edge.kind == EdgeKind::Exception {
                Predecessor::Thrown(address)
            } else {
                Predecessor::After(address)
            })
        };
        let mut predecessors = Vec::from_iter((index == 0).then_some(Predecessor::Entry));
        for edges in graph.predecessors(block).chunk_by(|left, right| left.source == right.source) {
            let is_dispatch = edges[0].kind == EdgeKind::Dispatch;
            let edges = if is_dispatch { graph.predecessors(edges[0].source) } else { edges };
            predecessors.extend(edges.iter().filter_map(to_predecessor));
        }
        predecessors.sort_unstable();
        predecessors.dedup();
        predecessors
    }

    fn find_reachable_index(&self, address: u32) -> Option<usize> {
        self.decoded_method
            .graph
            .find_instruction_index(address)
            .filter(|&index| self.inference.is_reached(index))
    }

    /// Replays instructions until the line is the one before the reached instruction at `index`, or the one after it
    /// if `is_executed`. An instruction can fail only while an error is being explained.
    pub(super) fn seek(&mut self, index: usize, is_executed: bool) -> RegisterLine<'_, 'a> {
        let Self { cache, fuel, decoded_method, .. } = *self;
        let environment = Environment { cache, fuel, context: &self.context, decoded_method };
        let block = decoded_method.graph.find_containing_block(index);
        let (start, end) =
            ((decoded_method.graph.instruction_range(block).start, false), (index, is_executed));
        let mut cursor =
            self.cursor.take().filter(|cursor| (start..=end).contains(cursor)).unwrap_or_else(|| {
                fuel.consume(decoded_method.slot_count);
                self.inference
                    .solver
                    .forward_state(block)
                    .unwrap_or(&self.inference.entry_line)
                    .clone_into(self.line);
                start
            });
        while cursor < end {
            let (index, is_executed) = cursor;
            let decoded = &decoded_method.graph.instructions()[index];
            if !is_executed {
                fuel.start_method();
                fuel.consume(STEP_FUEL);
                let mut interpreter = TypeInterpreter::new(environment, self.line, self.result);
                if interpreter.execute(index, decoded).is_err() {
                    interpreter.invalidate_outputs(decoded);
                }
                self.result = interpreter.result;
            } else if let OpcodeKind::If(_) = decoded.instruction.opcode.kind() {
                environment.narrow_after_branch(index, false, self.line);
            }
            cursor = (index + usize::from(is_executed), !is_executed);
        }
        self.cursor = Some(cursor);
        self.current_line()
    }

    pub(super) fn current_line(&self) -> RegisterLine<'_, 'a> {
        RegisterLine {
            cache: self.cache,
            context: &self.context,
            decoded_method: self.decoded_method,
            line: self.line,
        }
    }
}

impl<'a> RegisterLine<'_, 'a> {
    /// The type of `register`. A register outside the frame is undefined.
    pub fn get(&self, register: u16) -> RegisterType<'a> {
        self.decoded_method.slot(register).map_or(RegisterType::Undefined, |slot| self.slot_type(slot))
    }

    /// Each register that is not undefined, with its type, in ascending order.
    pub fn defined(&self) -> impl Iterator<Item = (u16, RegisterType<'a>)> {
        let slots = (0..self.decoded_method.slot_count).filter(|&slot| self.line[slot] != Ty::UNDEFINED);
        slots.map(|slot| (self.decoded_method.register(slot as u16), self.slot_type(slot)))
    }

    /// The kind of `move` that can save and restore `register`: [`Word`](RegisterKind::Word),
    /// [`Object`](RegisterKind::Object), or [`Wide`](RegisterKind::Wide) for a register pair. `None` for a
    /// high half, and for a value that no instruction can read.
    pub fn move_kind(&self, register: u16) -> Option<RegisterKind> {
        let slot = self.decoded_method.slot(register)?;
        let (ty, next) = (self.line[slot], self.line[slot + 1]);
        self.slot_type(slot).move_kind().filter(|_| !ty.is_wide() || next == ty.high_half())
    }

    pub(super) fn slot_type(&self, slot: usize) -> RegisterType<'a> {
        let ty = self.line[slot];
        if !ty.is_uninitialized() {
            return self.cache.to_register_type(ty);
        }
        let class = self.cache.to_reference_type(self.context.resolve_initialized_type(ty, self.cache));
        RegisterType::Uninitialized { class, allocation: ty.allocation() }
    }
}
