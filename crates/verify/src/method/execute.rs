//! The type rules of each instruction: the operand types that it requires, and the result type that it
//! writes.

use dexsmith_analysis::cfg::DecodedInstruction;
use dexsmith_analysis::hierarchy::ClassId;
use dexsmith_base::Rule;
use dexsmith_dex::BinaryOperator::{And, Or, Xor};
use dexsmith_dex::{Instruction, NumericType, Opcode, OpcodeKind, Pool, RegisterKind, TypeIdx};

use super::error::{Expected, OperandRole, VerifyResult, fail_rule, fail_type_check};
use super::interpreter::{Environment, TypeInterpreter};
use super::subtyping::is_system_annotation;
use super::ty::{Ty, Use};
use crate::limits::STEP_FUEL;
use crate::references::display_reference;

impl TypeInterpreter<'_> {
    #[inline(always)]
    pub fn execute(&mut self, index: usize, decoded: &DecodedInstruction) -> VerifyResult {
        let instruction = &decoded.instruction;
        let [first_slot, second_slot, ..] = instruction.registers;

        let value = match instruction.opcode.kind() {
            OpcodeKind::Nop | OpcodeKind::Unused
                if self.context.code.units()[decoded.address as usize].get() == 0 =>
            {
                return Ok(());
            }
            OpcodeKind::Nop | OpcodeKind::Unused => {
                return fail_rule(Rule::RunsIntoData, "execution reaches a payload");
            }
            OpcodeKind::Goto => return Ok(()),
            OpcodeKind::Move => self.execute_move(second_slot, instruction.opcode.operands()[1].kind)?,
            OpcodeKind::MoveResult => self.execute_move_result(index, instruction.opcode)?,
            OpcodeKind::MoveException => self.execute_move_exception(index)?,
            OpcodeKind::Return => return self.execute_return(instruction.opcode, first_slot),
            OpcodeKind::Const if instruction.opcode.operands()[0].kind.is_wide() => Ty::WIDE_CONSTANT,
            OpcodeKind::Const => Ty::constant(instruction.literal),
            OpcodeKind::ConstObject => self.execute_const_object(instruction)?,
            OpcodeKind::MonitorEnter | OpcodeKind::MonitorExit => {
                // `MonitorRules` checks the balance of monitors after type inference.
                self.needs_recheck = true;
                return self.expect_kind(first_slot, RegisterKind::Object, OperandRole::Operand).map(drop);
            }
            OpcodeKind::CheckCast => self.execute_type_check(first_slot, instruction.index)?,
            OpcodeKind::InstanceOf => {
                self.execute_type_check(second_slot, instruction.index).map(|_| Ty::BOOLEAN)?
            }
            OpcodeKind::ArrayLength => self.expect_array(second_slot).map(|_| Ty::INT)?,
            OpcodeKind::NewInstance => {
                self.resolve_type_operand(OpcodeKind::NewInstance, instruction.index);
                Ty::uninitialized(decoded.address)
            }
            OpcodeKind::NewArray => {
                self.expect_kind(second_slot, RegisterKind::Int, OperandRole::Operand)?;
                self.resolve_type_operand(OpcodeKind::NewArray, instruction.index)
            }
            OpcodeKind::FilledNewArray => return self.execute_filled_new_array(decoded),
            OpcodeKind::FillArrayData => return self.execute_fill_array_data(decoded),
            OpcodeKind::Throw => return self.expect_type(first_slot, Ty::THROWABLE, OperandRole::Operand),
            OpcodeKind::Switch => {
                return self.expect_kind(first_slot, RegisterKind::Int, OperandRole::Operand).map(drop);
            }
            OpcodeKind::If(_) => return self.execute_if(instruction),
            OpcodeKind::ArrayGet(access_type) => self.execute_array_get(instruction, access_type)?,
            OpcodeKind::ArrayPut(access_type) => return self.execute_array_put(instruction, access_type),
            kind @ (OpcodeKind::InstanceGet(_) | OpcodeKind::StaticGet(_)) => {
                self.check_field_instruction(instruction, kind)?
            }
            kind @ (OpcodeKind::InstancePut(_) | OpcodeKind::StaticPut(_)) => {
                let declared = self.check_field_instruction(instruction, kind)?;
                return self.expect_type(first_slot, declared, OperandRole::Stored);
            }
            OpcodeKind::Invoke(kind) => return self.execute_invoke(decoded, kind),
            OpcodeKind::Compare(_)
            | OpcodeKind::Unary(_)
            | OpcodeKind::Convert(_)
            | OpcodeKind::Binary(_) => self.execute_arithmetic(instruction)?,
        };
        self.set(first_slot, value);
        Ok(())
    }

    #[inline]
    fn execute_move(&mut self, source: u16, kind: RegisterKind) -> VerifyResult<Ty> {
        match self.get(source) {
            Ty::CONFLICT if !kind.is_wide() => {
                self.needs_recheck = true;
                Ok(Ty::CONFLICT)
            }
            _ => self.expect_kind(source, kind, OperandRole::Operand),
        }
    }

    /// Returns the type that the `move-result` at `index` writes. It cannot be a branch target, so its call
    /// must be the previous instruction.
    #[inline]
    fn execute_move_result(&self, index: usize, opcode: Opcode) -> VerifyResult<Ty> {
        let previous =
            index.checked_sub(1).map(|previous| &self.decoded_method.graph.instructions()[previous]);
        let Some(call) = previous.filter(|decoded| decoded.instruction.opcode.sets_result()) else {
            return fail_rule(Rule::StrayMoveResult, "it must directly follow a call or filled-new-array");
        };
        let moves = [Opcode::MOVE_RESULT, Opcode::MOVE_RESULT_WIDE, Opcode::MOVE_RESULT_OBJECT];
        match (select_opcode(self.result, moves), call.address) {
            (Some(expected), _) if expected == opcode => Ok(self.result),
            (Some(expected), call_address) => {
                let result = self.cache.to_register_type(self.result);
                fail_rule(
                    Rule::ResultKind,
                    format_args!("the call at {call_address:#x} returns {result}, which takes {expected}"),
                )
            }
            (None, call_address) => fail_rule(
                Rule::StrayMoveResult,
                format_args!("the call before it, at {call_address:#x}, returns void"),
            ),
        }
    }

    fn execute_move_exception(&self, index: usize) -> VerifyResult<Ty> {
        let block = self.decoded_method.graph.instructions()[index].block_start();
        let caught = block.map(|block| self.decoded_method.catch_types(block));
        let Some(caught) = caught.filter(|caught| index > 0 && caught.len() > 0) else {
            return fail_rule(Rule::StrayMoveException, "only an exception may lead to it");
        };
        self.fuel.consume(STEP_FUEL * caught.len());
        let mut joined = None;
        for ty in caught {
            let ty = ty.map_or(Ty::THROWABLE, |ty| self.cache.resolve_type(ty));
            if !ty.is_reference()
                || !self.subtyping().may_assign(Ty::THROWABLE, ty)
                || self.cache.element_descriptor(ty.element()).is_some_and(is_system_annotation)
            {
                let name = self.cache.to_register_type(ty);
                return fail_rule(
                    Rule::NotThrowable,
                    format_args!("the handler catches {name}, which is not a Throwable"),
                );
            }
            joined = Some(
                joined
                    .filter(|&previous| previous != ty)
                    .map_or(ty, |previous| self.subtyping().join(previous, ty)),
            );
            self.fuel.check_limit()?;
        }
        Ok(joined.unwrap_or(Ty::THROWABLE))
    }

    fn execute_return(&self, opcode: Opcode, slot: u16) -> VerifyResult {
        if !self.is_this_initialized() {
            return fail_rule(
                Rule::ConstructorReturn,
                "the constructor returns without having called another on `this`",
            );
        }
        let declared = self.cache.resolve_type(self.context.proto.return_type);
        let returns = [Opcode::RETURN, Opcode::RETURN_WIDE, Opcode::RETURN_OBJECT];
        let expected = select_opcode(declared, returns).unwrap_or(Opcode::RETURN_VOID);
        if opcode != expected {
            let name = display_reference(&self.cache.dex, self.context.proto.return_type);
            return fail_rule(
                Rule::ReturnKind,
                format_args!("the method returns {name}, which takes {expected}"),
            );
        }
        let narrow_use = match declared {
            Ty::CONFLICT => return Ok(()),
            Ty::BOOLEAN => Use::Boolean,
            Ty::BYTE => Use::Byte,
            Ty::SHORT => Use::Short,
            Ty::CHAR => Use::Char,
            _ => return self.expect_type(slot, declared, OperandRole::Result),
        };
        // Compilers return computed ints as narrower types, and bytes as booleans. A constant must be in
        // range.
        let ty = self.get(slot);
        let is_byte = ty.allows(Use::Byte) && !ty.allows(Use::Float);
        if ty.allows(narrow_use) || ty == Ty::INT || (is_byte && narrow_use == Use::Boolean) {
            return Ok(());
        }
        fail_type_check(slot, Expected::Type(declared), OperandRole::Result)
    }

    #[inline]
    fn execute_const_object(&mut self, instruction: &Instruction) -> VerifyResult<Ty> {
        Ok(Ty::class(match instruction.opcode.pool() {
            Some(Pool::Type)
                if self.resolve_type_operand(OpcodeKind::ConstObject, instruction.index) == Ty::CONFLICT =>
            {
                return fail_rule(Rule::OperandType, "void has no class to load");
            }
            Some(Pool::Type) => ClassId::CLASS,
            Some(Pool::MethodHandle) => ClassId::METHOD_HANDLE,
            Some(Pool::Proto) => ClassId::METHOD_TYPE,
            _ => ClassId::STRING,
        }))
    }

    #[inline]
    fn execute_type_check(&mut self, slot: u16, ty: u32) -> VerifyResult<Ty> {
        let target_type = self.resolve_type_operand(OpcodeKind::CheckCast, ty);
        if !target_type.is_reference() {
            return fail_rule(Rule::OperandType, "the type is not a class or an array");
        }
        self.expect_type(slot, Ty::OBJECT, OperandRole::Operand).map(|()| target_type)
    }

    #[inline]
    fn execute_if(&self, instruction: &Instruction) -> VerifyResult {
        let ([first_slot, second_slot, ..], mut kind) =
            (instruction.registers, instruction.opcode.operands()[0].kind);
        let first = self.expect_kind(first_slot, kind, OperandRole::Operand)?;
        if instruction.count == 2 {
            if kind == RegisterKind::IntOrObject && !first.allows(Use::Null) {
                kind = if first.is_object() { RegisterKind::Object } else { RegisterKind::Int };
            }
            self.expect_kind(second_slot, kind, OperandRole::Operand)?;
        }
        Ok(())
    }

    #[inline]
    fn execute_arithmetic(&self, instruction: &Instruction) -> VerifyResult<Ty> {
        let operands = instruction.opcode.operands();
        let mut all_boolean = matches!(instruction.literal, 0 | 1);
        for (operand, &slot) in
            operands.iter().zip(&instruction.registers).filter(|(operand, _)| operand.reads)
        {
            all_boolean &= self.expect_kind(slot, operand.kind, OperandRole::Operand)?.allows(Use::Boolean);
        }
        Ok(match (operands[0].kind, instruction.opcode.kind()) {
            (RegisterKind::Float, _) => Ty::FLOAT,
            (RegisterKind::Long, _) => Ty::LONG,
            (RegisterKind::Double, _) => Ty::DOUBLE,
            (_, OpcodeKind::Convert(NumericType::Byte)) => Ty::BYTE,
            (_, OpcodeKind::Convert(NumericType::Char)) => Ty::CHAR,
            (_, OpcodeKind::Convert(NumericType::Short)) => Ty::SHORT,
            (_, OpcodeKind::Binary(And | Or | Xor)) if all_boolean => Ty::BOOLEAN,
            _ => Ty::INT,
        })
    }
}

impl Environment<'_> {
    /// If the branch at `index` tests the result of an `instance-of` directly before it, and `is_taken` implies that
    /// the result was true, narrows the type of the tested register in `line`. If that register was copied by the
    /// instruction before the `instance-of`, the source of the copy is narrowed too.
    #[inline]
    pub fn narrow_after_branch(&self, index: usize, is_taken: bool, line: &mut [Ty]) {
        let instructions = self.decoded_method.graph.instructions();
        let sole_predecessor = |index: usize| {
            instructions[index].block_start().is_none().then(|| &instructions[index - 1].instruction)
        };
        let branch = &instructions[index].instruction;
        if branch.opcode == if is_taken { Opcode::IF_NEZ } else { Opcode::IF_EQZ }
            && let Some(test) = sole_predecessor(index)
            && test.opcode == Opcode::INSTANCE_OF
            && let [result, object, ..] = test.registers
            && result == branch.registers[0]
            && result != object
        {
            let narrowed = self
                .subtyping()
                .narrow_type(line[usize::from(object)], self.cache.resolve_type(TypeIdx(test.index)));
            if std::mem::replace(&mut line[usize::from(object)], narrowed) != narrowed
                && let Some(copy) = sole_predecessor(index - 1)
                && let [destination, source, ..] = copy.registers
                && copy.opcode.kind() == OpcodeKind::Move
                && destination == object
                && source != result
            {
                line[usize::from(source)] = narrowed;
            }
        }
    }
}

/// Selects the variant of an instruction that transfers a value of type `ty`. Returns `None` for `void`.
#[inline]
fn select_opcode(ty: Ty, [word, wide, object]: [Opcode; 3]) -> Option<Opcode> {
    match ty {
        Ty::CONFLICT => None,
        _ if ty.is_reference() => Some(object),
        _ if ty.is_wide() => Some(wide),
        _ => Some(word),
    }
}
