//! Instructions and payloads as they are encoded: raw register numbers, and addresses instead of labels.

use std::fmt::{self, Display};

use dexsmith_dex::raw::U16;
use dexsmith_dex::{DecodedElement, DexFile, Instruction, Instructions, Payload, Result};

use super::fields::Width::{Short, Word};
use super::fields::{FieldDecoder, Link, Sink};
use crate::references::display_reference;

/// Decodes the instructions in `units`, which start at the cursor.
pub(super) fn decode_instructions(fields: &mut FieldDecoder<'_, '_, impl Sink>, units: &[U16]) -> Result<()> {
    let dex = fields.dex;
    for (address, decoded) in Instructions::new(units) {
        match decoded {
            DecodedElement::Instruction(instruction) => {
                let (mnemonic, format) = (instruction.opcode.mnemonic(), instruction.opcode.format());
                let proto = format.has_proto().then(|| instruction.proto.into());
                for entry in instruction.reference().into_iter().chain(proto) {
                    fields.emit_link(mnemonic, Link::Index(entry));
                }
                fields.cursor.read_records::<U16>(format.units())?;
                fields.emit_field(
                    "",
                    format_args!("{address:04x}: {mnemonic}{}", format_operands(dex, &instruction, address)),
                );
            }
            DecodedElement::Payload(payload) => {
                fields.read(Short)?;
                fields.emit_field(
                    "",
                    format_args!("{address:04x}: the payload of a {}", payload.referring_opcode().mnemonic()),
                );
                fields.decode_nested(|fields| self::decode_payload(fields, payload))?;
            }
            DecodedElement::Raw(units) => {
                fields.cursor.read_records::<U16>(units.len())?;
                fields.emit_field("", format_args!("{address:04x}: not an instruction"));
            }
        }
    }
    Ok(())
}

fn format_operands(dex: &DexFile<'_>, instruction: &Instruction, address: u32) -> impl Display {
    fmt::from_fn(move |f| {
        let format = instruction.opcode.format();
        let mut separators = std::iter::once(" ").chain(std::iter::repeat(", "));
        let mut operand =
            |text: &dyn Display| f.write_str(separators.next().unwrap_or_default()).and(text.fmt(f));
        if format.is_list() || format.is_range() {
            operand(&format_args!("{{{}}}", format_registers(instruction)))?;
        } else if instruction.count > 0 {
            operand(&format_registers(instruction))?;
        }
        if format.has_literal() {
            operand(&instruction.literal)?;
        } else if format.has_target() {
            let target = address.wrapping_add(instruction.literal as u32);
            operand(&format_args!("{:+} (to {target:04x})", instruction.literal))?;
        }
        let proto = format.has_proto().then(|| instruction.proto.into());
        instruction
            .reference()
            .into_iter()
            .chain(proto)
            .try_for_each(|entry| operand(&display_reference(dex, entry)))
    })
}

fn format_registers(instruction: &Instruction) -> impl Display {
    fmt::from_fn(|f| {
        let mut registers = instruction.all_registers();
        let Some(first) = registers.next() else { return Ok(()) };
        write!(f, "v{first}")?;
        match instruction.opcode.format().is_range() {
            true => write!(f, " .. v{}", first + registers.len() as u32),
            false => registers.try_for_each(|register| write!(f, ", v{register}")),
        }
    })
}

fn decode_payload(fields: &mut FieldDecoder<'_, '_, impl Sink>, payload: Payload<'_>) -> Result<()> {
    if let Payload::ArrayData { data, .. } = payload {
        fields.decode_number("element_width", Short)?;
        fields.decode_number("size", Word)?;
        return fields.emit_raw("data", data.len().next_multiple_of(2));
    }
    let size = fields.decode_number("size", Short)?;
    let (name, keys) =
        if matches!(payload, Payload::PackedSwitch { .. }) { ("first_key", 1) } else { ("key", size) };
    for _ in 0..keys {
        let key = fields.read(Word)? as i32;
        fields.emit_field(name, format_args!("{key}"));
    }
    for (key, target) in payload.cases() {
        fields.read(Word)?;
        fields.emit_field("target", format_args!("{target:+} from the switch, for {key}"));
    }
    Ok(())
}
