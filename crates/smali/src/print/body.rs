//! Method bodies: instructions with their debug directives, labels and catch directives.

use dexsmith_base::{Diagnostic, DiagnosticCode};
use dexsmith_dex::{
    Code, Error, Format, Instruction, Method, MethodIdx, Opcode, OpcodeKind, Payload, Pool, Result, Undecoded,
};

use super::hooks::LineRun;
use super::layout::{CatchEntry, LabelKind, has_smali_syntax};
use super::text::{TextBuffer, to_hex_digits};
use super::{Annotator, Comments, LineKind, Printer, RegisterNames};

const RAW_UNITS_PER_LINE: usize = 8;

/// Writes one method's code in address order.
struct BodyWriter<'p, 'a> {
    printer: &'p mut Printer<'a>,
    method: &'p Method,
    code: &'p Code<'a>,
    registers: RegisterNames,
    /// The number of the layout's catch entries that have been written, and of the try blocks that they
    /// ended.
    catch_entries_written: usize,
    tries_ended: u32,
    /// The address of the first instruction that was written as `.raw`, and the reason.
    first_raw: Option<(u32, Error)>,
    raw_count: usize,
}

impl<'a> Printer<'a> {
    pub(super) fn write_body(
        &mut self,
        method: &Method,
        code: &Code<'a>,
        registers: RegisterNames,
        mut annotator: Option<&mut (dyn Annotator + '_)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let result = self.layout.build(code, self.options.canonical, self.options.sequential_labels);
        self.charge(self.layout.target_count + code.units().len());
        result?;
        if let Some(annotator) = &mut annotator {
            annotator.start(method, registers, &mut Comments(out));
        }
        let mut writer = BodyWriter {
            printer: self,
            method,
            code,
            registers,
            catch_entries_written: 0,
            tries_ended: 0,
            first_raw: None,
            raw_count: 0,
        };
        writer.write(annotator, out)?;
        writer.report_warnings();
        Ok(())
    }
}

impl BodyWriter<'_, '_> {
    fn write(&mut self, mut annotator: Option<&mut (dyn Annotator + '_)>, out: &mut Vec<u8>) -> Result<()> {
        let mut items = self.code.instructions();
        let mut any_written = false;
        while let Some(item) = items.next_undecoded() {
            if self.printer.options.canonical && self.is_filler(item) {
                continue;
            }
            self.write_catch_entries(item.address, out)?;
            self.write_preamble(item.address, out.append_prefix(any_written.into(), b"\n"))?;
            any_written = true;
            if let Some(instruction) = &item.instruction() {
                self.write_instruction(item, instruction, annotator.as_deref_mut(), out)?;
            } else {
                self.write_data(item, out)?;
            }
            self.printer.check_size(out)?;
        }
        self.write_catch_entries(u32::MAX, out)?;
        if self.printer.layout.copies.is_empty() && self.printer.layout.has_labels(items.address()) {
            self.write_preamble(items.address(), out)?;
        }
        for (address, original) in std::mem::take(&mut self.printer.layout.copies) {
            self.write_preamble(address, out.append_text("\n"))?;
            if let Some(payload) = self.code.payload(original) {
                self.write_payload(address, &payload, out)?;
            }
        }
        self.write_misaligned_items(u32::MAX, out)?;
        self.write_events(u32::MAX, out)?;
        self.trace(LineKind::Declaration, 0, out);
        Ok(())
    }

    /// Whether `item` is a `nop` that only aligns a payload, or an unreferenced switch payload.
    fn is_filler(&self, item: Undecoded<'_>) -> bool {
        let is_filler = item.opcode() == Opcode::NOP
            && match item.payload() {
                Some(payload) => payload.referring_opcode() != Opcode::FILL_ARRAY_DATA,
                None => self.precedes_payload(item.address),
            };
        is_filler && !self.has_raw_code() && !self.printer.layout.has_labels(item.address)
    }

    fn has_raw_code(&self) -> bool {
        self.first_raw.is_some() || self.printer.layout.has_raw_branch
    }

    /// Whether a payload follows the `nop` at `nop_address`. It skips one more `nop`, so that an explicit
    /// `nop` is treated the same with or without padding after it.
    fn precedes_payload(&self, nop_address: u32) -> bool {
        let is_padded = self.code.units().get(nop_address as usize + 1).is_some_and(|unit| unit.get() == 0);
        self.code.payload(nop_address + 1 + u32::from(is_padded)).is_some()
    }

    #[inline(always)]
    fn trace(&mut self, kind: LineKind, address: u32, out: &[u8]) {
        if let Some(runs) = &mut self.printer.trace {
            runs.push(LineRun { start: out.len(), kind, address });
        }
    }

    /// Writes the offset comment, debug directives and labels that precede the item at `address`.
    #[inline(always)]
    fn write_preamble(&mut self, address: u32, out: &mut Vec<u8>) -> Result<()> {
        let next_event_address = self.printer.debug.next_address().unwrap_or(u32::MAX);
        if next_event_address < address || !self.printer.layout.misaligned_labels.is_empty() {
            self.write_misaligned_items(address, out)?;
        }
        self.trace(LineKind::Debug, address, out);
        if self.printer.options.code_offsets {
            out.append_text("    #@").append_hex(address.into()).append_text("\n");
        }
        if next_event_address <= address {
            self.printer.write_debug_events(self.method, address, self.registers, out)?;
        }
        self.write_labels(address, out);
        Ok(())
    }

    /// Writes the debug events and labels before `address` that are not at the start of an item.
    fn write_misaligned_items(&mut self, address: u32, out: &mut Vec<u8>) -> Result<()> {
        loop {
            let event = self.printer.debug.next_address().filter(|_| !self.printer.options.canonical);
            let label = self.printer.layout.misaligned_labels.last().copied();
            let Some(next_address) =
                event.into_iter().chain(label).min().filter(|&next_address| next_address < address)
            else {
                return Ok(());
            };
            self.write_events(next_address, out)?;
            if self.printer.layout.misaligned_labels.pop_if(|label| *label == next_address).is_some() {
                self.write_labels(next_address, out);
            }
        }
    }

    fn write_events(&mut self, address: u32, out: &mut Vec<u8>) -> Result<()> {
        self.trace(LineKind::Debug, address.min(self.code.units().len() as u32), out);
        self.printer.write_debug_events(self.method, address, self.registers, out)
    }

    #[inline(always)]
    fn write_labels(&mut self, address: u32, out: &mut Vec<u8>) {
        if self.printer.layout.has_labels(address) {
            self.trace(LineKind::Label, address, out);
            self.printer.layout.write_labels(address, out);
        }
    }

    #[inline(always)]
    fn write_instruction(
        &mut self,
        item: Undecoded<'_>,
        instruction: &Instruction,
        mut annotator: Option<&mut (dyn Annotator + '_)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let address = item.address;
        self.trace(LineKind::Instruction, address, out);
        if let Some(annotator) = &mut annotator {
            annotator.write_before(address, &mut Comments(out));
        }
        let start = out.len();
        if let Err(error) = self.write_line(instruction, out) {
            self.printer.discard_from(start, out)?;
            self.write_raw(item, error, out);
        } else if instruction.opcode.pool() == Some(Pool::Method) && self.printer.options.accessor_comments {
            self.printer.write_accessor_comment(MethodIdx(instruction.index), start, out)?;
        }
        if let Some(annotator) = annotator {
            annotator.write_after(address, &mut Comments(out));
        }
        Ok(())
    }

    #[inline(always)]
    fn write_line(&mut self, instruction: &Instruction, out: &mut Vec<u8>) -> Result<()> {
        let printer = &mut *self.printer;
        let opcode = instruction.opcode;
        let displayed_opcode = if printer.options.canonical { get_narrowest_variant(opcode) } else { opcode };
        printer.write_operation(displayed_opcode, instruction, self.registers, out)?;
        if let Some(kind) = LabelKind::for_branch(opcode) {
            let target = printer.layout.next_target().ok_or_else(|| create_target_error(opcode))?;
            printer.layout.write_label(kind, target, out);
        } else if opcode.kind() == OpcodeKind::Const && opcode.format() != Format::F11n {
            printer.write_constant_comment(instruction.literal, opcode.operands()[0].kind.is_wide(), out);
        }
        out.append_text("\n");
        Ok(())
    }

    /// Writes a payload, or code units that cannot be decoded.
    fn write_data(&mut self, item: Undecoded<'_>, out: &mut Vec<u8>) -> Result<()> {
        // A payload that appears unreferenced may belong to a switch that was written as `.raw`.
        let is_printable = |payload: &Payload<'_>| match payload {
            Payload::ArrayData { .. } => has_smali_syntax(payload),
            _ => !self.has_raw_code() || self.printer.layout.find_switch(item.address).is_some(),
        };
        match item.payload().filter(is_printable) {
            Some(payload) => self.write_payload(item.address, &payload, out)?,
            None => self.write_raw(item, create_decode_error(item), out),
        }
        Ok(())
    }

    fn write_payload(&mut self, address: u32, payload: &Payload<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.trace(LineKind::Payload, address, out);
        self.printer.write_payload(address, payload, out)?;
        self.printer.check_size(out)
    }

    #[cold]
    fn write_raw(&mut self, item: Undecoded<'_>, cause: Error, out: &mut Vec<u8>) {
        self.trace(LineKind::Instruction, item.address, out);
        for line in item.units.chunks(RAW_UNITS_PER_LINE) {
            line.iter()
                .fold(out.append_text("    .raw"), |out, unit| {
                    out.append_text(" 0x").append_text(to_hex_digits(unit.get()))
                })
                .append_text("\n");
        }
        self.first_raw.get_or_insert((item.address, cause));
        self.raw_count += 1;
    }

    /// Ends the try blocks whose last instruction precedes `address`, and writes their catch directives.
    #[inline(always)]
    fn write_catch_entries(&mut self, address: u32, out: &mut Vec<u8>) -> Result<()> {
        while let Some(&first) = self.printer.layout.catch_entries.get(self.catch_entries_written)
            && first.last < address
        {
            self.end_try(first, out)?;
        }
        Ok(())
    }

    fn end_try(&mut self, first: CatchEntry, out: &mut Vec<u8>) -> Result<()> {
        self.trace(LineKind::Catch, first.last, out);
        let number = if self.printer.options.sequential_labels { self.tries_ended } else { first.end };
        self.tries_ended += 1;
        out.append_text("    :try_end_").append_hex(number.into()).append_text("\n");
        while let Some(&CatchEntry { start, last, handler, .. }) =
            self.printer.layout.catch_entries.get(self.catch_entries_written)
            && last == first.last
        {
            self.catch_entries_written += 1;
            self.printer.write_or_warn(self.method.id, "a handler", out, |printer, out| {
                match handler.ty {
                    Some(ty) => printer.write_bare_type(ty, out.append_text("    .catch "))?,
                    None => _ = out.append_text("    .catchall"),
                }
                printer.layout.write_label(LabelKind::TryStart, start, out.append_text(" {"));
                out.append_text(" .. :try_end_").append_hex(number.into()).append_text("} ");
                printer.layout.write_label(LabelKind::for_handler(&handler), handler.address, out);
                out.append_text("\n");
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Records at most one warning for raw code and one for invalid try blocks.
    fn report_warnings(self) {
        if self.raw_count == 0 && self.printer.layout.errors.is_empty() {
            return;
        }
        let try_errors = std::mem::take(&mut self.printer.layout.errors);
        let raw = self.first_raw.map(|(address, cause)| {
            (address, format!("{}; it is kept as raw code units", cause.message()), self.raw_count)
        });
        let tries =
            try_errors.first().map(|(address, cause)| (*address, cause.message().into(), try_errors.len()));
        for (address, mut message, count) in raw.into_iter().chain(tries) {
            if count > 1 {
                message += &format!(" (and {} more in this method)", count - 1);
            }
            let warning = Diagnostic::warning(DiagnosticCode::MalformedInput, message);
            self.printer
                .record_warning(warning.in_item(self.printer.dex.item(self.method.id)).at_address(address));
        }
    }
}

/// Returns the narrowest variant of `opcode`, which the assembler widens as needed.
fn get_narrowest_variant(opcode: Opcode) -> Opcode {
    match opcode {
        Opcode::GOTO_16 | Opcode::GOTO_32 => Opcode::GOTO,
        Opcode::CONST_STRING_JUMBO => Opcode::CONST_STRING,
        other => other,
    }
}

#[cold]
fn create_target_error(opcode: Opcode) -> Error {
    match opcode.kind() {
        OpcodeKind::Switch => Error::malformed(format_args!(
            "{opcode} has no payload, or a case target that is not an instruction"
        )),
        OpcodeKind::FillArrayData => Error::malformed(format_args!("{opcode} does not point to array data")),
        _ => Error::malformed(format_args!("the target of {opcode} is not an instruction")),
    }
}

#[cold]
fn create_decode_error(item: Undecoded<'_>) -> Error {
    let opcode = item.opcode();
    match opcode.kind() {
        OpcodeKind::Unused => Error::malformed(opcode),
        OpcodeKind::Nop => Error::malformed("a payload is truncated or malformed"),
        _ if item.units.len() < opcode.format().units() => {
            Error::malformed(format_args!("{opcode} is truncated"))
        }
        _ => Error::malformed(format_args!("{opcode} is malformed")),
    }
}
