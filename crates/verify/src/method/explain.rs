//! Builds detailed messages: the instruction, the type of the register, the definitions of its value, and the
//! expected type.

use std::convert::Infallible;

use dexsmith_analysis::cfg::{DecodedInstruction, Edge};
use dexsmith_analysis::dataflow::{self, Solver};
use dexsmith_base::{Diagnostic, Message, Rule};
use dexsmith_dex::{Code, DexFile, Instruction, OpcodeKind};

use super::error::{Expected, OperandRole};
use super::inference::InferenceResult;
use super::register_types::RegisterTypes;
use super::ty::Ty;
use super::types::RegisterType;
use crate::limits::{MAX_LISTED_DEFINITIONS, MAX_REPLAYED_DEFINITIONS, STEP_FUEL};
use crate::references::display_reference;

impl<'a> RegisterTypes<'_, 'a> {
    /// Describes the type error in `slot` that aborted type inference at the instruction at `index`.
    pub(super) fn explain_type_error(
        &mut self,
        index: usize,
        slot: u16,
        expected: Expected,
        role: OperandRole,
    ) -> Diagnostic {
        self.inference.solver.aborted_state().clone_into(self.line);
        let (ty, actual) = (self.line[usize::from(slot)], self.current_line().slot_type(slot.into()));
        let name = format_register(&self.context.code, self.decoded_method.register(slot).into());
        let is_split_pair = ty.is_wide() && self.line[usize::from(slot) + 1] != ty.high_half();
        if is_split_pair && usize::from(slot) + 1 < self.decoded_method.slot_count {
            let high_name =
                format_register(&self.context.code, u32::from(self.decoded_method.register(slot)) + 1);
            let high_value = self.describe_value(index, slot + 1);
            let message = name
                + format_args!(" holds the low half of {actual}, but ")
                + high_name
                + format_args!(" {high_value}");
            return Diagnostic::error(Rule::SplitPair, message);
        }
        let expected = match expected {
            Expected::Type(Ty::OBJECT | Ty::UNKNOWN) if ty.is_uninitialized() => {
                "an initialized object".to_owned()
            }
            Expected::Type(Ty::OBJECT) => "an object".to_owned(),
            Expected::Type(ty) => self.cache.to_register_type(ty).to_string(),
            Expected::Description(description) => description.to_owned(),
        };
        let rule = match (actual, role) {
            (RegisterType::Undefined, _) => Rule::UndefinedRegister,
            (RegisterType::Conflict, _) => Rule::RegisterConflict,
            (RegisterType::Uninitialized { .. }, _) => Rule::UninitializedObject,
            (RegisterType::Reference(_), OperandRole::FieldOwner) => Rule::FieldOwner,
            _ => Rule::RegisterType,
        };
        let role = match role {
            OperandRole::FieldOwner => "the field needs".to_owned(),
            OperandRole::Operand => "the instruction needs".to_owned(),
            OperandRole::Receiver => "the receiver must be".to_owned(),
            OperandRole::Argument(number) => format!("argument {number} must be"),
            OperandRole::Result => "the method returns".to_owned(),
            OperandRole::Stored => "the stored value must be".to_owned(),
            OperandRole::Index => "the index must be".to_owned(),
        };
        Diagnostic::error(
            rule,
            name + format_args!(" {}, but {role} {expected}", self.describe_value(index, slot)),
        )
    }

    /// Describes the type of `slot` before the instruction at `index`, and its origins, as the predicate of a
    /// sentence about the register.
    fn describe_value(&mut self, index: usize, slot: u16) -> String {
        let actual = self.current_line().slot_type(slot.into());
        let origins = self.collect_origins(index, slot);
        let mut descriptions = Vec::new();
        for (ty, origin) in &origins {
            let was_constructed = matches!((*ty, actual), (RegisterType::Uninitialized { class, .. }, RegisterType::Reference(initialized)) if class == initialized);
            descriptions.push(if *ty == actual || was_constructed {
                origin.clone()
            } else {
                format!("{ty} {origin}")
            });
        }
        match actual {
            RegisterType::Undefined if origins.iter().all(|(ty, _)| *ty == actual) => {
                "is never set".to_owned()
            }
            RegisterType::Undefined => {
                let defined_origins =
                    origins.iter().filter(|(ty, _)| *ty != actual).map(|(_, origin)| origin.as_str());
                format!("is set on only some paths ({})", defined_origins.collect::<Vec<_>>().join(", or "))
            }
            _ if descriptions.is_empty() => format!("holds {actual}"),
            _ => format!("holds {actual} ({})", descriptions.join(", or ")),
        }
    }

    /// Returns the type and a description of each definition of `slot` that reaches the instruction at
    /// `index`. If there are many, only one of each type is returned.
    fn collect_origins(&mut self, index: usize, slot: u16) -> Vec<(RegisterType<'a>, String)> {
        let (definitions, reaches_entry) = self.find_reaching_definitions(index, slot);
        let mut origins = Vec::new();
        if reaches_entry {
            origins.push((self.entry().slot_type(slot.into()), "from the caller".to_owned()));
        }
        let keeps_duplicate_types = definitions.len() < MAX_LISTED_DEFINITIONS;
        for definition in definitions.into_iter().take(MAX_REPLAYED_DEFINITIONS) {
            let DecodedInstruction { instruction, address, .. } =
                self.decoded_method.graph.instructions()[definition];
            // The replay fails if the definition depends on the invalid value. Its type is then unknown.
            let ty = self.seek(definition, true).slot_type(slot.into());
            if ty == RegisterType::Undefined {
                continue;
            }
            if origins.len() < MAX_LISTED_DEFINITIONS
                && (keeps_duplicate_types || origins.iter().all(|(listed, _)| *listed != ty))
            {
                origins.push((ty, format!("from {} at {address:#x}", instruction.opcode)));
            }
        }
        origins
    }

    /// Returns the indices of the instructions whose write to `slot` reaches the instruction at `index`, and
    /// whether the entry value reaches it too.
    fn find_reaching_definitions(&self, index: usize, slot: u16) -> (Vec<usize>, bool) {
        let graph = &self.decoded_method.graph;
        self.fuel.consume(8 * STEP_FUEL * (graph.instructions().len() + graph.target_count()));
        let mut search =
            DefinitionSearch { inference: self.inference, use_index: index, slot, definitions: Vec::new() };
        let mut solver = Solver::default();
        let Ok(()) = solver.solve_backward(graph, &mut search, &[false]);
        search.definitions.sort_unstable();
        search.definitions.dedup();
        (search.definitions, solver.backward_state(0)[0])
    }
}

/// Finds the definitions of `slot` that reach the instruction at `use_index`. It is the liveness analysis of that
/// one use, restricted to the instructions that type inference has executed.
struct DefinitionSearch<'a> {
    inference: &'a InferenceResult,
    use_index: usize,
    slot: u16,
    definitions: Vec<usize>,
}

impl dataflow::Analysis for DefinitionSearch<'_> {
    type Value = bool;
    type Error = Infallible;

    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        is_live: &mut [bool],
    ) -> Result<(), Infallible> {
        let is_live_after = is_live[0] && self.inference.is_reached(index);
        let is_definition = is_live_after && writes_slot(&decoded.instruction, self.slot);
        self.definitions.extend(is_definition.then_some(index));
        is_live[0] = index == self.use_index || (is_live_after && !is_definition);
        Ok(())
    }

    fn join(&mut self, is_live: &mut [bool], incoming: &[bool]) -> bool {
        incoming[0] && !std::mem::replace(&mut is_live[0], true)
    }

    fn visit_edge(&mut self, edge: Edge) -> Result<bool, Infallible> {
        Ok(edge.instruction_index().is_none_or(|index| self.inference.is_reached(index)))
    }
}

fn writes_slot(instruction: &Instruction, slot: u16) -> bool {
    let first = instruction.registers[0];
    instruction.opcode.operands().first().is_some_and(|operand| {
        operand.writes && (first == slot || (operand.kind.is_wide() && first + 1 == slot))
    })
}

/// Formats `register` as smali does, with `p` for a parameter and `v` for a local.
fn format_register(code: &Code<'_>, register: u32) -> Message {
    let first_parameter = u32::from(code.registers().saturating_sub(code.ins()));
    match (first_parameter..code.registers().into()).contains(&register) {
        true => Message::register(register, format_args!("p{}", register - first_parameter)),
        false => Message::register(register, format_args!("v{register}")),
    }
}

/// Sets the address of `finding`, and prefixes its message with the instruction at `address`.
#[cold]
pub(super) fn locate_finding(
    mut finding: Diagnostic,
    dex: &DexFile<'_>,
    code: &Code<'_>,
    address: u32,
) -> Diagnostic {
    if let Some(instruction) = format_instruction(dex, code, address) {
        finding.message = instruction + ": " + finding.message;
    }
    finding.at_address(address)
}

/// Formats the instruction at `address` in smali syntax, without string and numeric operands.
fn format_instruction(dex: &DexFile<'_>, code: &Code<'_>, address: u32) -> Option<Message> {
    let instruction = Instruction::decode(code.units().get(address as usize..)?)?;
    let (opcode, format) = (instruction.opcode, instruction.opcode.format());
    if opcode.kind() == OpcodeKind::Nop {
        return None;
    }
    let mut names = instruction.all_registers().map(|register| format_register(code, register));
    let registers = match names.next() {
        Some(first) if format.is_range() => {
            names.last().into_iter().fold(first, |first, last| first + " .. " + last)
        }
        Some(first) => names.fold(first, |list, name| list + ", " + name),
        None => Message::default(),
    };
    let mut text = match Message::from(opcode) {
        mnemonic if format.is_range() || format.is_list() => mnemonic + " {" + registers + "}",
        mnemonic if registers.as_str().is_empty() => mnemonic,
        mnemonic => mnemonic + " " + registers,
    };
    if let Some(reference) = instruction.reference().filter(|_| opcode.kind() != OpcodeKind::ConstObject) {
        text.append(format_args!(", {}", display_reference(dex, reference)));
    }
    Some(text)
}
