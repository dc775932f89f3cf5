//! The fields of code items and of debug info.

use dexsmith_dex::raw::{U16, debug};
use dexsmith_dex::{Pool, Result};

use super::fields::Width::{Byte, Short, Uleb, UlebP1, Word};
use super::fields::{FieldDecoder, Sink};
use super::instruction;

pub(super) fn decode_code_item<S: Sink>(fields: &mut FieldDecoder<'_, '_, S>) -> Result<()> {
    fields.decode_number("registers_size", Short)?;
    fields.decode_number("ins_size", Short)?;
    fields.decode_number("outs_size", Short)?;
    let tries = fields.decode_number("tries_size", Short)?;
    fields.decode_offset("debug_info_off", Word)?;
    let size = fields.decode_number("insns_size", Word)? as usize;
    // If `insns_size` exceeds the file, still decode the code units that are present.
    let units: &[U16] =
        fields.cursor.advanced_by(0).read_records(size.min(fields.cursor.remaining().len() / 2))?;
    match S::MEASURES_ONLY {
        true => fields.emit_raw("insns", size_of_val(units))?,
        false => instruction::decode_instructions(fields, units)?,
    }
    fields.cursor.read_records::<U16>(size - units.len())?;
    if tries == 0 {
        return Ok(());
    }
    if size % 2 == 1 {
        fields.decode_number("padding", Short)?;
    }
    (0..tries).try_for_each(|_| decode_try_item(fields))?;
    let list_offset = fields.emitted_end;
    (0..fields.decode_number("handlers_size", Uleb)?).try_for_each(|_| decode_handlers(fields, list_offset))
}

fn decode_try_item(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let start = fields.decode_hex("start_addr", Word)?;
    fields.decode_nested(|fields| {
        let count = fields.read(Short)?;
        fields.emit_field("insn_count", format_args!("{count}: up to {:#x}", start.wrapping_add(count)));
        fields.decode_hex("handler_off", Short).map(drop)
    })
}

/// Decodes one handler list. `list_offset` is the offset that `handler_off` values are relative to.
fn decode_handlers(fields: &mut FieldDecoder<'_, '_, impl Sink>, list_offset: usize) -> Result<()> {
    let (offset, size) = (fields.emitted_end - list_offset, fields.cursor.read_sleb()?);
    let (typed, rest) = (size.unsigned_abs(), if size <= 0 { " and a catch-all" } else { "" });
    fields.emit_field("size", format_args!("{size}: handler_off {offset:#x} has {typed} typed{rest}"));
    fields.decode_nested(|fields| {
        for _ in 0..typed {
            fields.decode_index("type_idx", Uleb, Pool::Type)?;
            fields.decode_hex("addr", Uleb)?;
        }
        if size <= 0 {
            fields.decode_hex("catch_all_addr", Uleb)?;
        }
        Ok(())
    })
}

const DEBUG_OPCODES: [&str; debug::FIRST_SPECIAL as usize] = [
    "DBG_END_SEQUENCE",
    "DBG_ADVANCE_PC",
    "DBG_ADVANCE_LINE",
    "DBG_START_LOCAL",
    "DBG_START_LOCAL_EXTENDED",
    "DBG_END_LOCAL",
    "DBG_RESTART_LOCAL",
    "DBG_SET_PROLOGUE_END",
    "DBG_SET_EPILOGUE_BEGIN",
    "DBG_SET_FILE",
];

pub(super) fn decode_debug_info(fields: &mut FieldDecoder<'_, '_, impl Sink>) -> Result<()> {
    let (mut address, mut line) = (0u32, fields.decode_number("line_start", Uleb)?);
    for _ in 0..fields.decode_number("parameters_size", Uleb)? {
        fields.decode_index("parameter_name", UlebP1, Pool::String)?;
    }
    loop {
        let opcode = fields.read(Byte)? as u8;
        let name = DEBUG_OPCODES.get(usize::from(opcode)).unwrap_or(&"position");
        match opcode {
            debug::FIRST_SPECIAL.. => {
                let packed = opcode - debug::FIRST_SPECIAL;
                let (delta, lines) =
                    (packed / debug::LINE_RANGE, debug::LINE_BASE + i32::from(packed % debug::LINE_RANGE));
                (address, line) = (address.wrapping_add(delta.into()), line.wrapping_add_signed(lines));
                fields.emit_field(
                    name,
                    format_args!("+{delta}, {lines:+}: address {address:#x} is line {line}"),
                );
            }
            debug::ADVANCE_PC => {
                let delta = fields.read(Uleb)?;
                address = address.wrapping_add(delta);
                fields.emit_field(name, format_args!("+{delta}: address {address:#x}"));
            }
            debug::ADVANCE_LINE => {
                let lines = fields.cursor.read_sleb()?;
                line = line.wrapping_add_signed(lines);
                fields.emit_field(name, format_args!("{lines:+}: line {line}"));
            }
            debug::START_LOCAL..=debug::RESTART_LOCAL => decode_local(fields, opcode, name)?,
            debug::SET_FILE => fields.decode_index(name, UlebP1, Pool::String)?,
            debug::SET_PROLOGUE_END | debug::SET_EPILOGUE_BEGIN => {
                fields.emit_field("", format_args!("{name}"))
            }
            debug::END_SEQUENCE => {
                fields.emit_field("", format_args!("{name}"));
                return Ok(());
            }
        }
    }
}

fn decode_local(fields: &mut FieldDecoder<'_, '_, impl Sink>, opcode: u8, name: &str) -> Result<()> {
    let register = fields.read(Uleb)?;
    fields.emit_field(name, format_args!("v{register}"));
    let all = [("name_idx", Pool::String), ("type_idx", Pool::Type), ("sig_idx", Pool::String)];
    let operands = match opcode {
        debug::START_LOCAL => &all[..2],
        debug::START_LOCAL_EXTENDED => &all,
        _ => &[],
    };
    fields.decode_nested(|fields| {
        operands.iter().try_for_each(|&(name, pool)| fields.decode_index(name, UlebP1, pool))
    })
}
