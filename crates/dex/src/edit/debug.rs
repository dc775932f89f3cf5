//! Encodes a body's debug events for the format's state machine.

use crate::leb128::{write_plus_one, write_signed, write_unsigned};
use crate::raw::debug::*;
use crate::{DebugEvent, StringIdx};

/// Appends a debug info item for `parameter_names` and `events`, which are paired with their addresses.
/// Appends nothing if there are no names and no events.
pub(super) fn write_debug_info(
    parameter_names: &[Option<StringIdx>],
    events: impl Iterator<Item = (u32, DebugEvent)> + Clone,
    out: &mut Vec<u8>,
) {
    if events.clone().next().is_none() && parameter_names.iter().all(Option::is_none) {
        return;
    }
    let first_line = events.clone().find_map(|(_, event)| match event {
        DebugEvent::Line(line) => Some(line),
        _ => None,
    });
    let mut writer = DebugInfoWriter { out, address: 0, line: first_line.unwrap_or(0) };
    write_unsigned(writer.out, writer.line);
    write_unsigned(writer.out, parameter_names.len() as u32);
    parameter_names.iter().for_each(|name| write_plus_one(writer.out, name.map(u32::from)));
    events.for_each(|(address, event)| writer.write_event(address, event));
    out.push(END_SEQUENCE);
}

struct DebugInfoWriter<'a> {
    out: &'a mut Vec<u8>,
    address: u32,
    line: u32,
}

impl DebugInfoWriter<'_> {
    fn write_event(&mut self, address: u32, event: DebugEvent) {
        let (opcode, register, indices) = match event {
            DebugEvent::Line(line) => return self.write_line(address, line),
            DebugEvent::StartLocal { register, name, ty, signature } => {
                let indices = [name.map(u32::from), ty.map(u32::from), signature.map(u32::from)];
                match signature {
                    None => (START_LOCAL, Some(register), (indices, 2)),
                    Some(_) => (START_LOCAL_EXTENDED, Some(register), (indices, 3)),
                }
            }
            DebugEvent::EndLocal { register } => (END_LOCAL, Some(register), Default::default()),
            DebugEvent::RestartLocal { register } => (RESTART_LOCAL, Some(register), Default::default()),
            DebugEvent::PrologueEnd => (SET_PROLOGUE_END, None, Default::default()),
            DebugEvent::EpilogueBegin => (SET_EPILOGUE_BEGIN, None, Default::default()),
            DebugEvent::SetFile(name) => (SET_FILE, None, ([name.map(u32::from), None, None], 1)),
        };
        self.advance_to(address);
        self.out.push(opcode);
        register.into_iter().for_each(|register| write_unsigned(self.out, register));
        let (indices, count) = indices;
        indices[..count].iter().for_each(|&index| write_plus_one(self.out, index));
    }

    fn advance_to(&mut self, address: u32) {
        if address > self.address {
            self.out.push(ADVANCE_PC);
            write_unsigned(self.out, address - self.address);
            self.address = address;
        }
    }

    /// Emits a position entry. A special opcode encodes small line and address deltas; larger deltas are
    /// emitted before it.
    fn write_line(&mut self, address: u32, line: u32) {
        let mut line_delta = line.wrapping_sub(self.line) as i32;
        if !(LINE_BASE..LINE_BASE + i32::from(LINE_RANGE)).contains(&line_delta) {
            self.out.push(ADVANCE_LINE);
            write_signed(self.out, line_delta);
            line_delta = 0;
        }
        let base_opcode = FIRST_SPECIAL + (line_delta - LINE_BASE) as u8;
        if address.saturating_sub(self.address) > u32::from((u8::MAX - base_opcode) / LINE_RANGE) {
            self.advance_to(address);
        }
        self.out.push(base_opcode + address.saturating_sub(self.address) as u8 * LINE_RANGE);
        (self.address, self.line) = (address.max(self.address), line);
    }
}
