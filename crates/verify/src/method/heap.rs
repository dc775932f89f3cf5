//! Interprets the instructions that access arrays and fields.

use dexsmith_analysis::cfg::DecodedInstruction;
use dexsmith_base::Rule;
use dexsmith_dex::{
    AccessFlags, AccessType, FieldId, FieldIdx, Instruction, OpcodeKind, Payload, RegisterKind,
};

use super::error::{Expected, OperandRole, VerifyResult, fail_rule, fail_type_check};
use super::interpreter::TypeInterpreter;
use super::resolution_cache::ResolvedMember;
use super::static_checks::get_access_type;
use super::ty::{Ty, Use};

impl TypeInterpreter<'_> {
    /// Checks that `slot` contains an array, and returns its component type, or `None` if `slot` contains null.
    #[inline]
    pub(super) fn expect_array(&self, slot: u16) -> VerifyResult<Option<Ty>> {
        match self.get(slot).component() {
            None if !self.get(slot).allows(Use::Null) => {
                fail_type_check(slot, Expected::Description("an array"), OperandRole::Operand)
            }
            component => Ok(component),
        }
    }

    /// Checks the array and index operands of an `aget` or `aput`. Returns the component type, or `None` for null.
    #[inline]
    fn check_array_operands(
        &self,
        instruction: &Instruction,
        access_type: AccessType,
    ) -> VerifyResult<Option<Ty>> {
        let [_, array, index, ..] = instruction.registers;
        self.expect_kind(index, RegisterKind::Int, OperandRole::Index)?;
        let component = self.expect_array(array)?;
        if component.is_none_or(|component| get_access_type(component) == Some(access_type)) {
            return Ok(component);
        }
        let expected = match access_type {
            AccessType::Word => "[I or [F",
            AccessType::Wide => "[J or [D",
            AccessType::Object => "an array of references",
            AccessType::Boolean => "[Z",
            AccessType::Byte => "[B",
            AccessType::Char => "[C",
            AccessType::Short => "[S",
        };
        fail_type_check(array, Expected::Description(expected), OperandRole::Operand)
    }

    /// Returns the loaded type. For a null array, that is a type which is compatible with everything that the opcode
    /// can load.
    #[inline]
    pub(super) fn execute_array_get(
        &self,
        instruction: &Instruction,
        access_type: AccessType,
    ) -> VerifyResult<Ty> {
        Ok(self.check_array_operands(instruction, access_type)?.unwrap_or(match access_type {
            AccessType::Word => Ty::constant(1),
            AccessType::Wide => Ty::WIDE_CONSTANT,
            AccessType::Object => Ty::NULL,
            AccessType::Boolean => Ty::BOOLEAN,
            AccessType::Byte => Ty::BYTE,
            AccessType::Char => Ty::CHAR,
            AccessType::Short => Ty::SHORT,
        }))
    }

    #[inline]
    pub(super) fn execute_array_put(
        &self,
        instruction: &Instruction,
        access_type: AccessType,
    ) -> VerifyResult {
        let value = instruction.registers[0];
        match self.check_array_operands(instruction, access_type)? {
            // ART checks the class of a stored object at run time.
            _ if access_type == AccessType::Object => {
                self.expect_type(value, Ty::OBJECT, OperandRole::Stored)
            }
            Some(component) => self.expect_type(value, component, OperandRole::Stored),
            None => {
                self.expect_kind(value, instruction.opcode.operands()[0].kind, OperandRole::Stored).map(drop)
            }
        }
    }

    pub(super) fn execute_filled_new_array(&mut self, decoded: &DecodedInstruction) -> VerifyResult {
        let array = self.resolve_type_operand(OpcodeKind::FilledNewArray, decoded.instruction.index);
        let component = array.component().unwrap_or(Ty::UNKNOWN);
        self.result = array;
        self.fuel.consume(4 * usize::from(decoded.instruction.count));
        (0..decoded.instruction.count.into()).try_for_each(|operand_index| {
            self.expect_type(decoded.instruction.register_at(operand_index), component, OperandRole::Stored)
        })
    }

    pub(super) fn execute_fill_array_data(&self, decoded: &DecodedInstruction) -> VerifyResult {
        let array = decoded.instruction.registers[0];
        let Some(component) = self.expect_array(array)? else { return Ok(()) };
        let expected_width = match get_access_type(component) {
            Some(AccessType::Boolean | AccessType::Byte) => 1,
            Some(AccessType::Char | AccessType::Short) => 2,
            Some(AccessType::Word) => 4,
            Some(AccessType::Wide) => 8,
            _ => {
                return fail_type_check(
                    array,
                    Expected::Description("an array of primitives"),
                    OperandRole::Operand,
                );
            }
        };
        match decoded
            .instruction
            .target(decoded.address)
            .and_then(|address| self.context.code.payload(address))
        {
            Some(Payload::ArrayData { width, .. }) if width != expected_width => {
                let array = self.cache.to_register_type(self.get(array));
                let message = format_args!(
                    "the data has elements of width {width}, but {array} needs {expected_width}"
                );
                fail_rule(Rule::ArrayWidth, message)
            }
            _ => Ok(()),
        }
    }

    /// Checks the field reference and, for an instance field, the object operand. Returns the type of the field.
    #[inline(always)]
    pub(super) fn check_field_instruction(
        &mut self,
        instruction: &Instruction,
        kind: OpcodeKind,
    ) -> VerifyResult<Ty> {
        let (index, object) = (FieldIdx(instruction.index), instruction.registers[1]);
        let id = self.cache.dex.field_id(index)?;
        let field = self.cache.resolve_field(index, id);
        self.needs_recheck |= self.linkage_checker().check_field_access(kind, id, field).is_err();
        if matches!(kind, OpcodeKind::InstanceGet(_) | OpcodeKind::InstancePut(_))
            && (self.get(object) != Ty::UNINITIALIZED_THIS || !self.is_own_field(kind, id, field))
        {
            let (actual, expected) =
                (self.get(object), if field.is_found() { field.declaring_class() } else { Ty::OBJECT });
            self.expect_type(object, expected, OperandRole::FieldOwner)?;
            // Unlike the check of an argument, this one fails if the object's class does not load.
            if actual != expected
                && actual.is_reference()
                && (self.subtyping().is_other_than_final_class(expected, actual)
                    || (field.is_found() && self.subtyping().has_lost_superclass(expected, actual)))
            {
                return fail_type_check(object, Expected::Type(expected), OperandRole::FieldOwner);
            }
        }
        Ok(self.cache.resolve_type(id.ty))
    }

    /// Returns true if the class of the current constructor declares `field`. Only such a field may be accessed
    /// before the call of another constructor.
    fn is_own_field(&self, kind: OpcodeKind, id: FieldId, field: ResolvedMember) -> bool {
        let own_class = self.cache.resolve_type(self.context.id.class);
        let names_own_class = id.class == self.context.id.class;
        if !own_class.as_class().is_some_and(|class| self.cache.hierarchy.has_known_members(class)) {
            return names_own_class;
        }
        field.is_found()
            && field.declaring_class() == own_class
            && (matches!(kind, OpcodeKind::InstanceGet(_))
                || (names_own_class && !field.access().contains(AccessFlags::STATIC)))
    }
}
