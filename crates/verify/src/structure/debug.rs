//! Debug info, whose indices and register numbers must be in range.
//!
//! Debug info is a stream of short, unpredictable opcodes, and branching on them took a third of the whole
//! check. A branch-free state machine therefore first tries to prove an item valid, and only the other items
//! are decoded.

use std::convert::Infallible;
use std::hint::select_unpredictable;

use dexsmith_base::Rule;
use dexsmith_dex::raw::debug::*;
use dexsmith_dex::{Cursor, DebugEvent, DebugOff, DexFile, Error, Pool, Result};

use super::reporter::Reporter;
use super::sections::{Context, SectionItems, SectionWalker};

const MAX_PARAMETERS: usize = 65_536;

pub(super) fn check_debug_info_items(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let validator = FastValidator::new(context.dex);
    walker.for_each_item(|cursor, reporter| {
        let length = validator
            .measure_if_valid(*cursor)
            .map_or_else(|| check_by_decoding(context.dex, reporter), Ok)?;
        *cursor = cursor.advanced_by(length);
        Ok(())
    })
}

/// Decodes and checks the reporter's current item, and returns its length.
#[cold]
fn check_by_decoding(dex: &DexFile<'_>, reporter: &mut Reporter<'_>) -> Result<usize> {
    let start = reporter.item_offset;
    let info = dex
        .debug_info(DebugOff::new(start as u32).ok_or_else(|| Error::malformed("it overlaps the header"))?)?;
    if info.parameter_names().len() > MAX_PARAMETERS {
        reporter.add_error(
            Rule::DebugInfo,
            start,
            format_args!("debug info names more than {MAX_PARAMETERS} parameters"),
        );
    }
    for name in info.parameter_names().flatten() {
        reporter.check_index(name, start, "a parameter's name");
    }
    let mut events = info.events();
    for event in events.by_ref() {
        check_event(event?.1, start, reporter);
    }
    Ok(events.offset() - start)
}

fn check_event(event: DebugEvent, field_offset: usize, reporter: &mut Reporter<'_>) {
    if let DebugEvent::StartLocal { register, .. }
    | DebugEvent::EndLocal { register }
    | DebugEvent::RestartLocal { register } = event
        && register > u16::MAX.into()
    {
        reporter.add_error(
            Rule::DebugInfo,
            field_offset,
            format_args!("debug info names the register v{register}"),
        );
    }
    let Ok(_) = event.map_indices(|entry| {
        reporter.check_index(entry, field_offset, "a name or type in debug info");
        Ok::<_, Infallible>(entry.index)
    });
}

/// The states, which say what the next byte belongs to. Each value is the bit offset of the state's six bits
/// in a row of [`TRANSITION_TABLE`].
mod state {
    pub const OPCODE: u64 = 0;
    pub const END: u64 = 6;
    /// An opcode's last operand, if it is a register or a delta.
    pub const NUMBER: u64 = 12;
    /// An opcode's last operand, if it is a string.
    pub const STRING: u64 = 18;
    /// The register, the name and the type of a local.
    pub const LOCAL: [u64; 3] = [24, 30, 36];
    /// The same, for a local that also has a signature.
    pub const EXTENDED: [u64; 3] = [42, 48, 54];
}

/// The transition table. For each byte, it packs the successor of every state, so that a transition is one
/// shift.
static TRANSITION_TABLE: [u64; 256] = {
    use state::*;
    let ([register, name, ty], [long_register, long_name, long_type]) = (LOCAL, EXTENDED);
    let operands = [
        (NUMBER, OPCODE),
        (STRING, OPCODE),
        (register, name),
        (name, ty),
        (ty, OPCODE),
        (long_register, long_name),
        (long_name, long_type),
        (long_type, STRING),
    ];
    let (mut rows, mut byte) = ([0; 256], 0);
    while byte < 256 {
        rows[byte] = match byte as u8 {
            END_SEQUENCE => END,
            ADVANCE_PC | ADVANCE_LINE | END_LOCAL | RESTART_LOCAL => NUMBER,
            START_LOCAL => register,
            START_LOCAL_EXTENDED => long_register,
            SET_FILE => STRING,
            SET_PROLOGUE_END | SET_EPILOGUE_BEGIN | FIRST_SPECIAL.. => OPCODE,
        };
        let mut index = 0;
        while index < operands.len() {
            let (operand, after) = operands[index];
            rows[byte] |= (if byte < 0x80 { after } else { operand }) << operand;
            index += 1;
        }
        byte += 1;
    }
    rows
};

struct FastValidator {
    /// For each state, the maximum stored number that is certainly valid.
    limits: [u64; 64],
}

impl FastValidator {
    fn new(dex: &DexFile<'_>) -> Self {
        // Indices are stored plus one. The cap excludes five-byte numbers, which end by length and not by a
        // flag bit.
        let count = |pool| dex.count(pool).min((1 << 28) - 1) as u64;
        let (number, string, ty) = (u16::MAX.into(), count(Pool::String), count(Pool::Type));
        let mut limits = [number; 64];
        limits[state::STRING as usize] = string;
        for [_, name, descriptor] in [state::LOCAL, state::EXTENDED] {
            (limits[name as usize], limits[descriptor as usize]) = (string, ty);
        }
        Self { limits }
    }

    /// Returns the length of the item at the cursor `item`, if it is certainly valid.
    #[inline]
    fn measure_if_valid(&self, item: Cursor<'_>) -> Option<usize> {
        let mut cursor = item;
        cursor.read_uleb().ok()?;
        for _ in 0..cursor.read_uleb().ok().filter(|&count| count as usize <= MAX_PARAMETERS)? {
            cursor.read_uleb().ok().filter(|&name| u64::from(name) <= self.limits[state::STRING as usize])?;
        }
        let (mut state, mut value, mut weight) = (state::OPCODE, 0, 1);
        for (index, &byte) in cursor.remaining().iter().enumerate() {
            value += u64::from(byte & 0x7f) * weight;
            // Checking the weight rejects numbers that are padded with zeros to an excessive length.
            if value.max(weight) > self.limits[state as usize] {
                return None;
            }
            let next = TRANSITION_TABLE[usize::from(byte)] >> state & 63;
            if next == state::END {
                return Some(cursor.offset() - item.offset() + index + 1);
            }
            let is_continued = (state != state::OPCODE) & (byte >= 0x80);
            value = select_unpredictable(is_continued, value, 0);
            weight = select_unpredictable(is_continued, weight << 7, 1);
            state = next;
        }
        None
    }
}
