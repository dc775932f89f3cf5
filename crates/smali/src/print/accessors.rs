//! Comments that describe a synthetic `access$` method, if its code matches a pattern that javac emits.

use dexsmith_dex::{
    AccessFlags, BinaryOperator, Code, DecodedElement, DexFile, Instruction, InvokeKind, MethodIdx, Opcode,
    OpcodeKind, Reference, RegisterKind, Result, TypeIdx,
};
use foldhash::HashMap;

use super::Printer;
use super::text::TextBuffer;
use super::text_cache::TextKind;

/// The length of the longest pattern: a read, a conversion, the operator, two conversions, a write and the
/// return.
const MAX_ACCESSOR_LENGTH: usize = 7;

/// The accessors of the classes that have been call targets so far.
#[derive(Default)]
pub(super) struct Accessors {
    /// The class definition index of each class that has not been searched yet.
    unsearched: Option<HashMap<TypeIdx, usize>>,
    accessors_by_method: HashMap<MethodIdx, (&'static str, Reference)>,
}

impl Printer<'_> {
    /// If `callee` is an accessor, inserts a comment above the call, which starts at offset `start` of `out`.
    #[inline]
    pub(super) fn write_accessor_comment(
        &mut self,
        callee: MethodIdx,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let id = self.dex.method_id(callee)?;
        if !self.read_plain_text(TextKind::Name, id.name.0)?.as_bytes().starts_with(b"access$") {
            return Ok(());
        }
        self.accessors.search_class(&self.dex, id.class);
        if let Some(&(description, member)) = self.accessors.accessors_by_method.get(&callee) {
            let end = out.len();
            match self
                .write_reference(member, out.append_text("    # ").append_text(description).append_text(": "))
            {
                Ok(()) => out.append_text("\n")[start..].rotate_left(end - start),
                Err(_) => self.discard_from(end, out)?,
            }
        }
        Ok(())
    }
}

impl Accessors {
    fn search_class(&mut self, dex: &DexFile<'_>, class: TypeIdx) {
        let index_classes = || dex.class_defs().iter().map(|def| def.ty()).zip(0..).collect();
        let Some(class_index) = self.unsearched.get_or_insert_with(index_classes).remove(&class) else {
            return;
        };
        let Ok(members) = dex.class_data(&dex.class_defs()[class_index]) else { return };
        for member in members.flatten().filter(|member| member.access.contains(AccessFlags::SYNTHETIC)) {
            if let Some(accessor) = member.code.and_then(|code| recognize_accessor(&dex.code(code).ok()?)) {
                self.accessors_by_method.entry(MethodIdx(member.index)).or_insert(accessor);
            }
        }
    }
}

/// Returns a description of the accessor with this `code`, and the member that it accesses.
fn recognize_accessor(code: &Code<'_>) -> Option<(&'static str, Reference)> {
    use OpcodeKind::*;
    let instructions =
        code.instructions().take(MAX_ACCESSOR_LENGTH).map_while(|(_, decoded)| match decoded {
            DecodedElement::Instruction(instruction) => Some(instruction),
            _ => None,
        });
    let instructions: Vec<_> = instructions.collect();
    let (end, return_instruction) =
        instructions.iter().enumerate().find(|(_, instruction)| instruction.opcode.kind() == Return)?;
    let (first, middle) = instructions[..end].split_first()?;
    let description = match (first.opcode.kind(), middle, return_instruction.opcode != Opcode::RETURN_VOID) {
        (Invoke(InvokeKind::Polymorphic | InvokeKind::Custom), ..) => return None,
        (Invoke(_), [], false) => "invokes",
        (Invoke(_), [result], true) if result.opcode.kind() == MoveResult => "invokes",
        (InstanceGet(_) | StaticGet(_), [], true) => "getter for",
        (InstancePut(_) | StaticPut(_), [], true) => "setter for",
        (InstanceGet(_) | StaticGet(_), [update @ .., put], true)
            if matches!(put.opcode.kind(), InstancePut(_) | StaticPut(_)) =>
        {
            match (match_increment(update), put.registers[0] == return_instruction.registers[0]) {
                (Some(1), true) => "++operator for",
                (Some(1), false) => "operator++ for",
                (Some(-1), true) => "--operator for",
                (Some(-1), false) => "operator-- for",
                _ => match_compound_assignment(update)?,
            }
        }
        _ => return None,
    };
    Some((description, first.reference()?))
}

/// Returns the constant that `instructions` add, if they do nothing else.
fn match_increment(instructions: &[Instruction]) -> Option<i64> {
    match instructions {
        [add, rest @ ..] if matches!(add.opcode, Opcode::ADD_INT_LIT8 | Opcode::ADD_INT_LIT16) => {
            (rest.len() <= 1 && rest.iter().all(is_conversion)).then_some(add.literal)
        }
        [constant, operation] if constant.opcode.kind() == OpcodeKind::Const => {
            let amount = match operation.opcode.operands().first()?.kind {
                RegisterKind::Float => f32::from_bits(constant.literal as u32).into(),
                RegisterKind::Double => f64::from_bits(constant.literal as u64),
                _ => constant.literal as f64,
            };
            let sign = match get_register_operator(operation)? {
                BinaryOperator::Add => 1,
                BinaryOperator::Subtract => -1,
                _ => return None,
            };
            (amount.abs() == 1.0).then_some(sign * amount as i64)
        }
        _ => None,
    }
}

/// Describes the compound assignment that `instructions` perform: one operation on two registers, with
/// optional conversions.
fn match_compound_assignment(instructions: &[Instruction]) -> Option<&'static str> {
    let (operation, rest) =
        instructions[usize::from(is_conversion(instructions.first()?))..].split_first()?;
    let description = match get_register_operator(operation)? {
        BinaryOperator::Add => "+= operator for",
        BinaryOperator::Subtract => "-= operator for",
        BinaryOperator::Multiply => "*= operator for",
        BinaryOperator::Divide => "/= operator for",
        BinaryOperator::Remainder => "%= operator for",
        BinaryOperator::And => "&= operator for",
        BinaryOperator::Or => "|= operator for",
        BinaryOperator::Xor => "^= operator for",
        BinaryOperator::ShiftLeft => "<<= operator for",
        BinaryOperator::ShiftRight => ">>= operator for",
        BinaryOperator::UnsignedShiftRight => ">>>= operator for",
        BinaryOperator::ReverseSubtract => return None,
    };
    (rest.len() <= 2 && rest.iter().all(is_conversion)).then_some(description)
}

/// Returns the operator of `instruction`, if it is a binary operation whose operands are both registers.
fn get_register_operator(instruction: &Instruction) -> Option<BinaryOperator> {
    match instruction.opcode.kind() {
        OpcodeKind::Binary(operator) if !instruction.opcode.format().has_literal() => Some(operator),
        _ => None,
    }
}

fn is_conversion(instruction: &Instruction) -> bool {
    matches!(instruction.opcode.kind(), OpcodeKind::Convert(_))
}
