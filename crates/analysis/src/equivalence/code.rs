//! Encodes a method body: instructions, payloads, try ranges and debug info.

use dexsmith_dex::{
    Code, CodeOff, DebugEvent, DebugOff, Handler, Instruction, Opcode, OpcodeKind, Payload, Pool, Reference,
    Result, Undecoded, raw,
};
use foldhash::{HashMap, HashSet};
use zerocopy::IntoBytes;

use super::IgnoredWidths;
use super::encoder::{Encoder, Form};
use super::instruction_map::{AddressKind, InstructionMap};

/// The first byte of each record of a method body.
#[derive(Clone, Copy)]
enum Tag {
    Instruction,
    RawUnits,
    FallthroughToData,
    UnusedArrayData,
    Try,
    Handler,
    ParameterName,
    Line,
    StartLocal,
    EndLocal,
    RestartLocal,
    PrologueEnd,
    EpilogueBegin,
    SetFile,
}

impl From<Tag> for u32 {
    fn from(tag: Tag) -> Self {
        tag as Self
    }
}

/// The ordinal of each `fill-array-data` payload in order of first use, by address.
type ArrayOrdinals = HashMap<u32, usize>;

impl Encoder<'_> {
    pub fn encode_code(&mut self, offset: CodeOff, parameter_count: usize) -> Result<()> {
        let code = self.dex().code(offset)?;
        self.write_number(code.registers());
        self.write_number(code.ins());
        let map = (self.form == Form::Canonical).then(|| InstructionMap::new(&code));
        if let Some(map) = &map {
            self.budget.charge(size_of_val(code.units()))?;
            self.encode_instructions(&code, map)?;
            self.encode_item(|this| this.encode_canonical_tries(&code, map))?;
        } else {
            self.encode_stored_units(&code)?;
            self.encode_item(|this| this.encode_stored_tries(&code))?;
        }
        let Some(debug_offset) = code.debug_info() else { return Ok(()) };
        let (byte_count, reference_count) = (self.encoding.bytes.len(), self.encoding.references.len());
        // Android ignores malformed debug info, so it is equivalent to none.
        if !self
            .try_encode(|this| this.encode_debug_info(debug_offset, parameter_count, &code, map.as_ref()))?
        {
            self.encoding.bytes.truncate(byte_count);
            self.encoding.references.truncate(reference_count);
        }
        Ok(())
    }

    /// Copies the code units with their index operands zeroed. Obfuscators put out-of-range indices in dead code;
    /// those are kept as numbers.
    fn encode_stored_units(&mut self, code: &Code<'_>) -> Result<()> {
        let (dex, start) = (self.dex(), self.write_units(code.units()));
        code.instructions().try_for_each_index(|operand| {
            if !dex.contains(operand.reference) {
                return Ok(());
            }
            let offset = start + 2 * (operand.address as usize + usize::from(operand.unit));
            self.encoding.bytes[offset..offset + 2].fill(0);
            if operand.opcode == Opcode::CONST_STRING_JUMBO {
                self.encoding.bytes[offset + 2..offset + 4].fill(0);
            }
            self.encode_index_operand(operand.reference)
        })
    }

    /// Writes `units` after their count, and returns the offset of the first in the encoding.
    fn write_units(&mut self, units: &[raw::U16]) -> usize {
        self.write_count(units.len());
        let start = self.encoding.bytes.len();
        self.encoding.bytes.extend_from_slice(units.as_bytes());
        start
    }

    #[inline]
    fn encode_index_operand(&mut self, reference: Reference) -> Result<()> {
        if reference.pool == Pool::CallSite {
            return self.encode_call_site(reference.index.into());
        }
        self.write_reference(reference);
        Ok(())
    }

    fn encode_instructions(&mut self, code: &Code<'_>, map: &InstructionMap<'_>) -> Result<()> {
        let mut arrays = ArrayOrdinals::default();
        for (index, item) in map.instructions.iter().enumerate() {
            let Some(instruction) = self.decode_instruction(item) else {
                self.write_number(Tag::RawUnits);
                self.write_units(item.units);
                continue;
            };
            self.encode_operands(&instruction)?;
            if instruction.opcode.format().has_target() {
                self.encode_branch(&instruction, item.address, code, map, &mut arrays)?;
            }
            // A payload may be anywhere, unless execution falls through into it instead of into the next instruction.
            let end = item.address + item.units.len() as u32;
            if map.instructions.get(index + 1).is_some_and(|next| next.address != end)
                && instruction.opcode.can_continue()
            {
                self.write_number(Tag::FallthroughToData);
            }
        }
        for &(address, payload) in &map.payloads {
            if let Payload::ArrayData { width, data, .. } = payload
                && !arrays.contains_key(&address)
            {
                self.write_number(Tag::UnusedArrayData);
                self.write_array_data(width, data);
            }
        }
        Ok(())
    }

    /// Decodes `item`, unless it is malformed or has an index that is out of range.
    fn decode_instruction(&self, item: &Undecoded<'_>) -> Option<Instruction> {
        let check_index =
            |reference| if self.dex().contains(reference) { Ok(reference.index) } else { Err(()) };
        item.instruction()?.map_indices(check_index).ok()
    }

    /// Encodes the opcode and all operands except a branch target.
    fn encode_operands(&mut self, instruction: &Instruction) -> Result<()> {
        let (opcode, format) = (instruction.opcode, instruction.opcode.format());
        let is_width_ignored = match self.options.ignored_widths {
            IgnoredWidths::All => true,
            IgnoredWidths::LinkerChosen => matches!(opcode.canonical(), Opcode::GOTO | Opcode::CONST_STRING),
            IgnoredWidths::None => false,
        };
        let encoded_opcode = if is_width_ignored { opcode.canonical() } else { opcode };
        self.encoding.bytes.extend_from_slice(&[Tag::Instruction as u8, encoded_opcode.0]);
        instruction.canonical_registers().for_each(|register| self.write_number(1 + register));
        self.encoding.bytes.push(0);
        if format.has_literal() {
            self.encoding.bytes.extend_from_slice(&instruction.literal.to_le_bytes());
        }
        if format.has_proto() {
            self.write_reference(instruction.proto);
        }
        instruction.reference().map_or(Ok(()), |reference| self.encode_index_operand(reference))
    }

    /// Encodes the target of the `instruction` at `address`. A payload is inlined.
    fn encode_branch(
        &mut self,
        instruction: &Instruction,
        address: u32,
        code: &Code<'_>,
        map: &InstructionMap<'_>,
        arrays: &mut ArrayOrdinals,
    ) -> Result<()> {
        let target = address.wrapping_add_signed(instruction.literal as i32);
        let uses_payload =
            matches!(instruction.opcode.kind(), OpcodeKind::Switch | OpcodeKind::FillArrayData);
        let payload = uses_payload.then(|| code.payload(target)).flatten();
        let payload = payload.filter(|payload| payload.referring_opcode() == instruction.opcode);
        self.write_number(payload.is_some());
        match payload {
            None => self.write_target(target, map),
            Some(Payload::ArrayData { width, data, .. }) => {
                let next_ordinal = arrays.len();
                let ordinal = *arrays.entry(target).or_insert(next_ordinal);
                self.write_count(ordinal);
                if ordinal == next_ordinal {
                    self.write_array_data(width, data);
                }
            }
            Some(table) => {
                self.write_count(table.cases().len());
                for (key, offset) in table.cases() {
                    self.write_number(key.cast_unsigned());
                    self.write_target(address.wrapping_add_signed(offset), map);
                }
            }
        }
        self.charge_growth()
    }

    fn write_array_data(&mut self, width: u16, data: &[u8]) {
        self.write_number(width);
        self.write_count(data.len());
        self.encoding.bytes.extend_from_slice(data);
    }

    /// Writes a branch or handler target as an instruction index. An invalid target also keeps its `address`.
    fn write_target(&mut self, address: u32, map: &InstructionMap<'_>) {
        let kind = map.get_kind(address);
        self.write_number(kind as u8);
        self.write_number(map.get_index(address));
        if kind == AddressKind::Invalid {
            self.write_number(address);
        }
    }

    fn write_try_range(&mut self, start: u32, end: u32) {
        self.write_number(Tag::Try);
        self.write_number(start);
        self.write_number(end);
    }

    fn encode_stored_tries(&mut self, code: &Code<'_>) -> Result<()> {
        code.tries().try_for_each(|range| {
            self.write_try_range(range.start, range.end);
            for handler in range.handlers()? {
                let handler = handler?;
                self.write_number(Tag::Handler);
                self.write_optional_reference(handler.ty);
                self.write_number(handler.address);
            }
            self.charge_growth()
        })
    }

    /// Encodes the tries by instruction index. Empty ranges are omitted, and adjacent ranges with the same
    /// handlers are merged.
    fn encode_canonical_tries(&mut self, code: &Code<'_>, map: &InstructionMap<'_>) -> Result<()> {
        let mut merged: Vec<(u32, u32, Vec<Handler>)> = Vec::new();
        for range in code.tries() {
            let (start, end) = (map.get_index(range.start), map.get_index(range.end));
            if start == end {
                continue;
            }
            let (mut handlers, mut caught_types) = (Vec::new(), HashSet::default());
            for handler in range.handlers()? {
                let handler = handler?;
                self.budget.charge(size_of::<Handler>())?;
                // A second handler for the same type is unreachable.
                if caught_types.insert(handler.ty) {
                    handlers.push(handler);
                }
            }
            match merged.last_mut() {
                Some((_, last_end, last_handlers)) if *last_end == start && *last_handlers == handlers => {
                    *last_end = end
                }
                _ => merged.push((start, end, handlers)),
            }
        }
        for (start, end, handlers) in merged {
            self.write_try_range(start, end);
            for handler in handlers {
                self.write_number(Tag::Handler);
                self.write_optional_reference(handler.ty);
                self.write_target(handler.address, map);
            }
        }
        Ok(())
    }

    /// Encodes the parameter names and the events. With a `map`, each event belongs to the first instruction at or
    /// after its address.
    fn encode_debug_info(
        &mut self,
        offset: DebugOff,
        parameter_count: usize,
        code: &Code<'_>,
        map: Option<&InstructionMap<'_>>,
    ) -> Result<()> {
        let dex = self.dex();
        let info = dex.debug_info(offset)?;
        for (index, name) in info.parameter_names().take(parameter_count).enumerate() {
            if let Some(name) = name.filter(|&name| dex.contains(name.into())) {
                self.write_number(Tag::ParameterName);
                self.write_count(index);
                self.write_reference(name);
            }
        }
        let (mut events, mut indexed_events) = (info.events(), Vec::new());
        let result = loop {
            let (address, event) = match events.next() {
                Some(Ok((address, event))) if (address as usize) < code.units().len() => (address, event),
                Some(Err(error)) => break Err(error),
                _ => break Ok(()),
            };
            if let Err(error) = event.map_indices(|reference| dex.check_index(reference)) {
                break Err(error);
            }
            match map {
                _ if self.options.ignore_lines && matches!(event, DebugEvent::Line(_)) => {}
                Some(map) => indexed_events.push((map.get_index(address), event)),
                None => self.write_debug_event(address, event),
            }
        };
        self.budget.charge(events.offset() - offset.get() as usize).and(result)?;
        indexed_events.retain(|&(index, _)| map.is_some_and(|map| (index as usize) < map.instructions.len()));
        indexed_events.sort_by_key(|&(index, event)| (index, event.rank()));
        indexed_events.into_iter().for_each(|(index, event)| self.write_debug_event(index, event));
        Ok(())
    }

    /// Writes `event` at `location`, which is an address or an instruction index.
    #[inline]
    fn write_debug_event(&mut self, location: u32, event: DebugEvent) {
        let (tag, operand) = match event {
            DebugEvent::Line(line) => (Tag::Line, line),
            DebugEvent::StartLocal { register, .. } => (Tag::StartLocal, register),
            DebugEvent::EndLocal { register } => (Tag::EndLocal, register),
            DebugEvent::RestartLocal { register } => (Tag::RestartLocal, register),
            DebugEvent::PrologueEnd => (Tag::PrologueEnd, 0),
            DebugEvent::EpilogueBegin => (Tag::EpilogueBegin, 0),
            DebugEvent::SetFile(_) => (Tag::SetFile, 0),
        };
        self.encoding.bytes.push(tag as u8);
        self.encoding.bytes.extend_from_slice([location, operand].as_bytes());
        match event {
            DebugEvent::StartLocal { name, ty, signature, .. } => {
                self.write_optional_reference(name);
                self.write_optional_reference(ty);
                self.write_optional_reference(signature);
            }
            DebugEvent::SetFile(name) => self.write_optional_reference(name),
            _ => {}
        }
    }
}
