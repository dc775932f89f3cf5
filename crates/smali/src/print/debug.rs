//! Debug directives, and the state of local variables that their comments show.

use dexsmith_base::Thousands;
use dexsmith_dex::{Code, DebugEvent, DebugOff, Error, MAX_STATEMENTS, Method, Result, StringIdx, TypeIdx};

use super::method::Parameter;
use super::text::TextBuffer;
use super::{Printer, RegisterNames};

/// The debug info of the current method. Its buffers are reused for each method.
#[derive(Default)]
pub(super) struct DebugState {
    pub parameters: Vec<Parameter>,
    events: Vec<(u32, DebugEvent)>,
    written: usize,
    /// The last local variable in each register. Entries from an earlier `generation` are stale, so that
    /// starting a new frame takes constant time.
    locals: Vec<Local>,
    generation: u64,
    frame_size: usize,
}

#[derive(Clone, Copy, Default)]
struct Local {
    name: Option<StringIdx>,
    ty: Option<TypeIdx>,
    signature: Option<StringIdx>,
    is_this: bool,
    is_ended: bool,
    generation: u64,
}

impl DebugState {
    /// Starts a frame whose only locals are the parameters.
    pub fn enter_frame(&mut self, registers: u16, first_parameter: i64, this_type: Option<TypeIdx>) {
        self.generation += 1;
        self.frame_size = registers.into();
        if self.locals.len() < self.frame_size {
            self.locals.resize(self.frame_size, Local::default());
        }
        let Ok(first) = u32::try_from(first_parameter) else { return };
        if this_type.is_some() {
            self.set(first, Local { ty: this_type, is_this: true, ..Local::default() });
        }
        for index in 0..self.parameters.len() {
            let Parameter { register, ty, name } = self.parameters[index];
            self.set(first + register, Local { name, ty: Some(ty), ..Local::default() });
        }
    }

    /// The address of the next event to write.
    #[inline]
    pub fn next_address(&self) -> Option<u32> {
        self.events.get(self.written).map(|&(address, _)| address)
    }

    fn get(&self, register: u32) -> Local {
        let local = self.locals.get(register as usize).filter(|local| local.generation == self.generation);
        local.copied().unwrap_or_default()
    }

    fn set(&mut self, register: u32, local: Local) {
        if let Some(slot) = self.locals[..self.frame_size].get_mut(register as usize) {
            *slot = Local { generation: self.generation, ..local };
        }
    }
}

impl Printer<'_> {
    /// Reads the debug events and the parameter names. Android never validates debug info, so an error here
    /// only drops the debug info.
    pub(super) fn read_debug_info(&mut self, method: &Method, code: &Code<'_>) {
        self.debug.events.clear();
        self.debug.written = 0;
        let Some(offset) = code.debug_info().filter(|_| self.options.debug_info) else { return };
        if let Err(error) = self.read_events(offset) {
            self.charge(self.debug.events.len());
            self.debug.events.clear();
            self.warn(method.id.into(), "the debug info is omitted", &error.at_offset(offset.get() as usize));
        }
        if self.options.canonical {
            self.debug.events.retain(|&(address, _)| (address as usize) < code.units().len());
        }
    }

    fn read_events(&mut self, offset: DebugOff) -> Result<()> {
        let dex = self.dex;
        let info = dex.debug_info(offset)?;
        let mut events = info.events();
        for event in events.by_ref() {
            let (address, event) = event?;
            if self.debug.events.len() == MAX_STATEMENTS {
                return Err(Error::malformed(format_args!(
                    "it has more than {} debug events",
                    Thousands(MAX_STATEMENTS)
                )));
            }
            event.map_indices(|entry| dex.check_index(entry))?;
            self.debug.events.push((address, event));
        }
        self.charge(events.offset() - offset.get() as usize);
        for (parameter, name) in self.debug.parameters.iter_mut().zip(info.parameter_names()) {
            parameter.name = name.filter(|&name| dex.contains(name.into()));
        }
        Ok(())
    }

    /// Writes the events up to and including `address`.
    #[inline]
    pub(super) fn write_debug_events(
        &mut self,
        method: &Method,
        address: u32,
        registers: RegisterNames,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let pending = &mut self.debug.events[self.debug.written..];
        let count = pending.iter().take_while(|&&(event_address, _)| event_address <= address).count();
        if count > 1 {
            pending[..count].sort_by_key(|(_, event)| event.rank());
        }
        for _ in 0..count {
            let (_, event) = self.debug.events[self.debug.written];
            self.debug.written += 1;
            self.write_or_warn(method.id, "a debug event", out, |printer, out| {
                printer.write_event(event, registers, out)
            })?;
        }
        Ok(())
    }

    #[inline]
    fn write_event(&mut self, event: DebugEvent, registers: RegisterNames, out: &mut Vec<u8>) -> Result<()> {
        match event {
            DebugEvent::Line(line) => _ = out.append_text("    .line ").append_decimal(line),
            DebugEvent::EpilogueBegin if self.options.canonical => _ = out.append_text("    .epilogue"),
            // baksmali prints `.prologue` for both.
            DebugEvent::PrologueEnd | DebugEvent::EpilogueBegin => _ = out.append_text("    .prologue"),
            DebugEvent::SetFile(None) => _ = out.append_text("    .source"),
            DebugEvent::SetFile(Some(name)) => self.write_string(name, out.append_text("    .source "))?,
            DebugEvent::StartLocal { register, name, ty, signature } => {
                let local = Local { name, ty, signature, ..Local::default() };
                self.debug.set(register, local);
                registers.write(register, out.append_text("    .local "));
                self.write_local(local, ", ", out)?;
            }
            DebugEvent::EndLocal { register } => {
                let local = self.debug.get(register);
                self.debug.set(register, Local { is_ended: true, ..local });
                registers.write(register, out.append_text("    .end local "));
                if !local.is_ended {
                    self.write_local(local, "    # ", out)?;
                }
            }
            DebugEvent::RestartLocal { register } => {
                let local = self.debug.get(register);
                self.debug.set(register, Local { is_ended: false, ..local });
                registers.write(register, out.append_text("    .restart local "));
                self.write_local(local, "    # ", out)?;
            }
        }
        out.append_text("\n");
        Ok(())
    }

    /// Writes `separator` and the known attributes of `local`, or nothing if none is known.
    fn write_local(&mut self, local: Local, separator: &str, out: &mut Vec<u8>) -> Result<()> {
        if local.name.is_none() && local.ty.is_none() && local.signature.is_none() {
            return Ok(());
        }
        out.append_text(separator);
        match local.name {
            Some(name) => self.write_quoted_name(name, out)?,
            None => _ = out.append_text(if local.is_this { "\"this\"" } else { "null" }),
        }
        match local.ty {
            Some(ty) => self.write_type(ty, out.append_text(":"))?,
            None => _ = out.append_text(":V"),
        }
        local.signature.map_or(Ok(()), |signature| self.write_string(signature, out.append_text(", ")))
    }
}
