//! Decodes a method, and checks the rules that apply to every instruction, reachable or not.

use dexsmith_analysis::cfg::{CodeElement, ControlFlowGraph, DecodedInstruction, GraphError};
use dexsmith_base::{Message, Rule, pluralize};
use dexsmith_dex::{
    AccessType, Code, FieldIdx, Instruction, InvokeKind, Opcode, OpcodeKind, Payload, Reference, TypeIdx,
};

use super::decoded::DecodedMethod;
use super::error::{LocatedError, VerifyError, VerifyResult, fail_limit, fail_rule};
use super::fuel::FuelCounter;
use super::resolution_cache::ResolutionCache;
use super::ty::Ty;
use crate::limits::{MAX_METHOD_CODE_UNITS, STEP_FUEL};

/// Applies the static checks that need only the instruction itself.
struct InstructionChecker<'s> {
    cache: &'s ResolutionCache<'s>,
    fuel: &'s FuelCounter,
    code: &'s Code<'s>,
}

/// Applies the static checks of branch targets, payloads and try ranges to one method.
pub(super) struct StaticChecker<'s> {
    pub fuel: &'s FuelCounter,
    pub code: &'s Code<'s>,
    pub graph: &'s ControlFlowGraph,
}

/// For each opcode, the number of registers that each of its first three register operands occupies. The entry is 1
/// for an operand of a register list, and for an absent operand.
static OPERAND_WIDTHS: [[u8; 3]; 256] = {
    let mut widths = [[1; 3]; 256];
    let mut value = 0;
    while value < 256 {
        let (operands, mut index) = (Opcode(value as u8).operands(), 0);
        while index < operands.len() {
            widths[value][index] += operands[index].kind.is_wide() as u8;
            index += 1;
        }
        value += 1;
    }
    widths
};

/// Decodes `code` into `decoded_method`, and runs the static checks on it.
pub(super) fn load_method(
    decoded_method: &mut DecodedMethod,
    cache: &ResolutionCache<'_>,
    fuel: &FuelCounter,
    code: &Code<'_>,
) -> Result<(), LocatedError> {
    check_header(code)?;
    let (checker, mut first_error) = (InstructionChecker { cache, fuel, code }, None);
    let build_result = decoded_method.graph.build_from_code_with(
        code,
        #[inline(always)]
        |address, element, instruction| {
            if first_error.is_none()
                && let Err(error) = checker.check_instruction(address, element, instruction)
            {
                std::hint::cold_path();
                first_error = Some((address, error));
            }
        },
    );
    let graph = &decoded_method.graph;
    fuel.consume(STEP_FUEL * (graph.instructions().len() + graph.target_count()));
    // An error in the part of an oversized method that was decoded takes precedence over the size limit.
    let checker = StaticChecker { fuel, code, graph };
    if let Some((address, error)) = first_error {
        return Err(LocatedError::at(checker.resolve_address(address.into(), "the instruction")?)(error));
    }
    if let Err(GraphError::TooManyInstructions(limit)) = build_result {
        fail_limit::<()>(limit, "instructions")?;
    }
    for index in graph.branch_indices() {
        checker.check_branch(&graph.instructions()[index]).map_err(LocatedError::at(index))?;
    }
    checker.check_tries()?;
    if let Err(GraphError::TooManyEdges(limit)) = build_result {
        fail_limit::<()>(limit, "branch targets and handlers")?;
    }
    decoded_method.prepare(code);
    Ok(fuel.try_consume(decoded_method.slot_count + usize::from(code.registers()) / 16)?)
}

#[inline]
fn check_header(code: &Code<'_>) -> VerifyResult {
    let (registers, ins) = (code.registers(), code.ins());
    match code.units().len() {
        _ if code.has_verbatim_units() => {
            Err(Box::new(VerifyError::NotChecked("it contains raw code units".to_owned())))
        }
        0 => fail_rule(Rule::EmptyCode, "the method has no instructions"),
        MAX_METHOD_CODE_UNITS.. => fail_limit(MAX_METHOD_CODE_UNITS, "code units"),
        _ if ins > registers => {
            fail_rule(Rule::FrameSize, format_args!("ins_size is {ins}, but registers_size is {registers}"))
        }
        _ => Ok(()),
    }
}

impl InstructionChecker<'_> {
    #[inline(always)]
    fn check_instruction(
        &self,
        address: u32,
        element: CodeElement,
        instruction: &Instruction,
    ) -> VerifyResult {
        if element == CodeElement::Raw {
            return fail_decoding(self.code.units()[address as usize].get());
        }
        self.check_registers(instruction)?;
        match instruction.reference() {
            Some(reference) => self.check_reference(instruction, reference),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn check_registers(&self, instruction: &Instruction) -> VerifyResult {
        let frame_size = u32::from(self.code.registers());
        let (registers, count) = (instruction.registers.map(u32::from), instruction.count);
        let end = if instruction.opcode.format().is_range() {
            self.fuel.consume(count.into());
            registers[0] + u32::from(count)
        } else {
            // An absent operand is register 0, which is in range if any register is.
            let widths = &OPERAND_WIDTHS[usize::from(instruction.opcode.0)];
            let operand_end = |index: usize| registers[index] + u32::from(*widths.get(index).unwrap_or(&1));
            if (0..5).all(|index| operand_end(index) <= frame_size) || count == 0 {
                return Ok(());
            }
            (0..5).map(operand_end).fold(0, u32::max)
        };
        if end <= frame_size { Ok(()) } else { self.fail_register_range(instruction, end - 1) }
    }

    /// `last` is the highest register that `instruction` accesses.
    #[cold]
    fn fail_register_range(&self, instruction: &Instruction, last: u32) -> VerifyResult {
        let half = if instruction.all_registers().any(|register| register == last) {
            ""
        } else {
            ", the high half,"
        };
        let registers = pluralize(self.code.registers().into(), "register", "registers");
        fail_rule(
            Rule::RegisterRange,
            Message::register(last, format_args!("v{last}"))
                + format_args!("{half} is out of range: the method has {registers}"),
        )
    }

    #[inline(always)]
    fn check_reference(&self, instruction: &Instruction, reference: Reference) -> VerifyResult {
        let dex = &self.cache.dex;
        let check_index = |reference: Reference| match dex.contains(reference) {
            true => Ok(()),
            false => {
                fail_rule(Rule::IndexRange, reference.out_of_range_error(dex.count(reference.pool)).message())
            }
        };
        check_index(reference)?;
        let ty = || self.cache.resolve_type(TypeIdx(reference.index));
        match instruction.opcode.kind() {
            OpcodeKind::Invoke(InvokeKind::Static | InvokeKind::Custom) => Ok(()),
            OpcodeKind::Invoke(_) if instruction.count == 0 => {
                fail_rule(Rule::ArgumentCount, "the call has no receiver")
            }
            OpcodeKind::Invoke(InvokeKind::Polymorphic) => check_index(instruction.proto.into()),
            OpcodeKind::InstanceGet(access_type)
            | OpcodeKind::InstancePut(access_type)
            | OpcodeKind::StaticGet(access_type)
            | OpcodeKind::StaticPut(access_type) => {
                let ty = self.cache.resolve_type(dex.field_id(FieldIdx(reference.index))?.ty);
                if get_access_type(ty) == Some(access_type) {
                    Ok(())
                } else {
                    fail_field_opcode(instruction.opcode, ty)
                }
            }
            OpcodeKind::NewInstance if !ty().is_reference() || ty().dimensions() > 0 => {
                fail_rule(Rule::OperandType, "the type is not a class")
            }
            OpcodeKind::NewArray | OpcodeKind::FilledNewArray if ty().dimensions() == 0 => {
                fail_rule(Rule::OperandType, "the type is not an array")
            }
            OpcodeKind::FilledNewArray if ty().component().is_some_and(Ty::is_wide) => {
                fail_rule(Rule::OperandType, "an array of long or double can't be filled from registers")
            }
            _ => Ok(()),
        }
    }
}

impl StaticChecker<'_> {
    #[inline]
    fn check_branch(&self, branch: &DecodedInstruction) -> VerifyResult {
        let (opcode, offset) = (branch.instruction.opcode, branch.instruction.literal);
        match opcode.kind() {
            OpcodeKind::Switch | OpcodeKind::FillArrayData => {
                self.check_payload(opcode, branch.address, offset)
            }
            _ if offset == 0 && opcode != Opcode::GOTO_32 => {
                fail_rule(Rule::BadTarget, "only goto/32 may branch to itself")
            }
            _ => self.check_target(i64::from(branch.address) + offset),
        }
    }

    #[inline]
    fn check_target(&self, address: i64) -> VerifyResult {
        let target = self.resolve_address(address, "the target")?;
        let opcode = self.graph.instructions()[target].instruction.opcode;
        if matches!(opcode.kind(), OpcodeKind::MoveResult | OpcodeKind::MoveException) {
            return fail_rule(
                Rule::BadTarget,
                format_args!("no branch may lead to the {opcode} at {address:#x}"),
            );
        }
        self.fuel.try_consume(3 * STEP_FUEL)
    }

    /// Returns the index of the instruction at `address`. `description` names the address in an error.
    #[inline]
    pub(super) fn resolve_address(&self, address: i64, description: &str) -> VerifyResult<usize> {
        match u32::try_from(address) {
            Ok(address) if let Some(index) = self.graph.find_instruction_index(address) => Ok(index),
            Ok(address) if (address as usize) < self.code.units().len() => fail_rule(
                Rule::BadTarget,
                format_args!("{description} {address:#x} is in the middle of an instruction"),
            ),
            _ => fail_rule(Rule::BadTarget, format_args!("{description} lies outside the code")),
        }
    }

    fn check_payload(&self, opcode: Opcode, branch_address: u32, offset: i64) -> VerifyResult {
        let index = self.resolve_address(i64::from(branch_address) + offset, "the payload")?;
        let address = self.graph.instructions()[index].address;
        let Some(payload) = self.code.payload(address).filter(|payload| payload.referring_opcode() == opcode)
        else {
            return fail_rule(
                Rule::BadPayload,
                format_args!("there is no payload for {opcode} at {address:#x}"),
            );
        };
        if !address.is_multiple_of(2) {
            return fail_rule(
                Rule::BadPayload,
                format_args!("the payload at {address:#x} is not at an even address"),
            );
        }
        if !payload.cases().is_sorted_by(|(key, _), (next, _)| key < next) {
            return match payload {
                Payload::PackedSwitch { .. } => {
                    fail_rule(Rule::BadPayload, "the keys run past the largest int")
                }
                _ => fail_rule(Rule::BadPayload, "the keys do not ascend"),
            };
        }
        payload
            .cases()
            .try_for_each(|(_, offset)| self.check_target(i64::from(branch_address) + i64::from(offset)))
    }
}

/// The access type that instructions must use for a field or an array element of type `ty`.
#[inline]
pub(super) fn get_access_type(ty: Ty) -> Option<AccessType> {
    Some(match ty {
        _ if ty.is_reference() => AccessType::Object,
        Ty::INT | Ty::FLOAT => AccessType::Word,
        Ty::LONG | Ty::DOUBLE => AccessType::Wide,
        Ty::BOOLEAN => AccessType::Boolean,
        Ty::BYTE => AccessType::Byte,
        Ty::CHAR => AccessType::Char,
        Ty::SHORT => AccessType::Short,
        _ => return None,
    })
}

#[cold]
fn fail_field_opcode(opcode: Opcode, ty: Ty) -> VerifyResult {
    let expected = get_access_type(ty).map(|access_type| match opcode.kind() {
        OpcodeKind::InstanceGet(_) => OpcodeKind::InstanceGet(access_type),
        OpcodeKind::InstancePut(_) => OpcodeKind::InstancePut(access_type),
        OpcodeKind::StaticGet(_) => OpcodeKind::StaticGet(access_type),
        _ => OpcodeKind::StaticPut(access_type),
    });
    match Opcode::all().find(|opcode| Some(opcode.kind()) == expected) {
        Some(expected) => fail_rule(Rule::FieldOpcode, format_args!("a field of this type takes {expected}")),
        None => fail_rule(Rule::FieldOpcode, "no field can have this type"),
    }
}

#[cold]
fn fail_decoding<T>(first_unit: u16) -> VerifyResult<T> {
    match Opcode(first_unit as u8) {
        Opcode::NOP => fail_rule(Rule::BadPayload, "the payload runs past the end of the code"),
        opcode if opcode.kind() == OpcodeKind::Unused => fail_rule(Rule::BadInstruction, opcode),
        opcode if opcode.format().is_list() && first_unit >> 12 > 5 => {
            fail_rule(Rule::BadInstruction, format_args!("{opcode} lists more than five registers"))
        }
        opcode => fail_rule(Rule::BadInstruction, format_args!("{opcode} runs past the end of the code")),
    }
}
