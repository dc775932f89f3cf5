//! Lifts a code item to the editing form.

use dexsmith_base::Thousands;

use crate::limits::MAX_CATCHES;
use crate::{
    Body, Catch, Code, CodeOff, DebugEvent, DecodedElement, DexFile, Error, Instruction, Label,
    MAX_STATEMENTS, Node, Opcode, Payload, Result,
};

/// Information about one code address, or about the end of the code.
#[derive(Clone, Copy, Default)]
struct AddressInfo {
    starts_item: bool,
    label: Option<Label>,
    /// The address of the switch that uses the payload at this address.
    switch_address: Option<u32>,
}

struct Lifter<'a> {
    dex: &'a DexFile<'a>,
    code: Code<'a>,
    addresses: Vec<AddressInfo>,
    body: Body,
    /// Copies of payloads that several switches share, since their targets differ for each.
    payload_copies: Vec<(Label, Node)>,
    case_count: usize,
}

impl Body {
    /// Lifts the code at `offset`. Indices still refer to `dex`, and each statement's origin is its address.
    ///
    /// An instruction with an out-of-range index or an invalid target becomes [`Node::Raw`]. Malformed debug
    /// info is omitted, since Android never checks it.
    pub fn lift(dex: &DexFile<'_>, offset: CodeOff) -> Result<Self> {
        let code = dex.code(offset)?;
        dex.check_relinkable(&code)?;
        if code.units().len() > MAX_STATEMENTS {
            let message = format_args!(
                "a method of more than {} code units can't be edited",
                Thousands(MAX_STATEMENTS)
            );
            return Err(Error::malformed_at(offset.get() as usize, message));
        }
        let mut addresses = vec![AddressInfo::default(); code.units().len() + 1];
        code.instructions().for_each(|(address, _)| addresses[address as usize].starts_item = true);
        let body = Self { registers: code.registers(), ins: code.ins(), ..Self::default() };
        let lifter = Lifter { dex, code, addresses, body, payload_copies: Vec::new(), case_count: 0 };
        lifter.lift().map_err(|error| error.at_offset(offset.get() as usize))
    }
}

impl Lifter<'_> {
    fn lift(mut self) -> Result<Body> {
        self.lift_catches()?;
        let mut nodes = Vec::with_capacity(self.code.units().len() / 2);
        let mut items = self.code.instructions();
        while let Some((address, decoded)) = items.next() {
            let lifted = match decoded {
                DecodedElement::Instruction(instruction) => self.lift_instruction(address, instruction)?,
                DecodedElement::Payload(_) => continue,
                DecodedElement::Raw(_) => None,
            };
            let units = &self.code.units()[address as usize..items.address() as usize];
            nodes.push((
                address,
                lifted.unwrap_or_else(|| Node::Raw(units.iter().map(|unit| unit.get()).collect())),
            ));
        }
        let events = self.read_debug_events().unwrap_or_default();
        if events.len() > MAX_STATEMENTS {
            let message = format_args!(
                "a method with more than {} debug events can't be edited",
                Thousands(MAX_STATEMENTS)
            );
            return Err(Error::malformed(message));
        }
        self.interleave(nodes, events);
        Ok(self.body)
    }

    /// Merges labels, debug events and payloads with the instruction `nodes`. All branch targets must be
    /// known.
    fn interleave(&mut self, nodes: Vec<(u32, Node)>, events: Vec<(u32, DebugEvent)>) {
        let mut events = events.into_iter().peekable();
        let mut nodes = nodes.into_iter().peekable();
        let end = self.code.units().len() as u32;
        self.body.statements.reserve(nodes.len() + events.len() + self.body.label_count as usize);
        for address in 0..=end {
            let info = self.addresses[address as usize];
            if !info.starts_item && address != end {
                continue;
            }
            let mut label = info.label.map(Node::Label);
            while let Some((event_address, event)) =
                events.next_if(|&(event_address, _)| event_address <= address || address == end)
            {
                match event {
                    DebugEvent::Line(line) if event_address < address => {
                        self.body.push(Node::InnerLine { line, distance: address - event_address }, address);
                    }
                    _ => label
                        .take()
                        .into_iter()
                        .chain([Node::Debug(event)])
                        .for_each(|node| self.body.push(node, address)),
                }
            }
            label.into_iter().for_each(|label| self.body.push(label, address));
            let node = nodes.next_if(|&(event_address, _)| event_address == address).map(|(_, node)| node);
            if let Some(node) =
                node.or_else(|| self.lift_payload(self.code.payload(address)?, info.switch_address))
            {
                self.body.push(node, address);
            }
        }
        for (label, payload) in std::mem::take(&mut self.payload_copies) {
            self.body.push(Node::Label(label), end);
            self.body.push(payload, end);
        }
    }

    fn read_debug_events(&mut self) -> Option<Vec<(u32, DebugEvent)>> {
        let info = self.dex.debug_info(self.code.debug_info()?).ok()?;
        let check_index = |reference| self.dex.check_index(reference);
        let events =
            info.events().map(|event| event.ok().filter(|(_, event)| event.map_indices(check_index).is_ok()));
        let events = events.take(MAX_STATEMENTS + 1).collect::<Option<Vec<_>>>()?;
        let names = info.parameter_names().map(|name| name.filter(|&name| self.dex.contains(name.into())));
        self.body.parameter_names = names.collect();
        Some(events)
    }

    fn get_or_create_label(&mut self, address: Option<u32>) -> Option<Label> {
        let info = self.addresses.get_mut(address? as usize).filter(|info| info.starts_item)?;
        Some(*info.label.get_or_insert_with(|| self.body.new_label()))
    }

    fn lift_instruction(&mut self, address: u32, instruction: Instruction) -> Result<Option<Node>> {
        let check_index = |reference| self.dex.check_index(reference);
        if !instruction.opcode.format().has_target() {
            return Ok(instruction.map_indices(check_index).ok().map(Node::Instruction));
        }
        let target = instruction.target(address);
        let label = match instruction.opcode {
            Opcode::PACKED_SWITCH | Opcode::SPARSE_SWITCH => {
                self.lift_switch(address, instruction.opcode, target)?
            }
            _ => self.get_or_create_label(target),
        };
        Ok(label.map(|label| Node::Branch(instruction.with_literal(0), label)))
    }

    /// Returns the label of the payload of the switch at `address`, if the payload and all its targets are
    /// valid.
    fn lift_switch(&mut self, address: u32, opcode: Opcode, target: Option<u32>) -> Result<Option<Label>> {
        let payload = target
            .and_then(|payload_address| self.code.payload(payload_address))
            .filter(|payload| payload.referring_opcode() == opcode);
        let (Some(payload_address), Some(payload), Some(label)) =
            (target, payload, self.get_or_create_label(target))
        else {
            return Ok(None);
        };
        self.case_count += payload.cases().len();
        if self.case_count > self.code.units().len() + MAX_CATCHES {
            return Err(Error::malformed("too many switches share one table"));
        }
        let Some(node) = self.lift_payload(payload, Some(address)) else { return Ok(None) };
        if self.addresses[payload_address as usize].switch_address.is_none() {
            self.addresses[payload_address as usize].switch_address = Some(address);
            return Ok(Some(label));
        }
        let copy = self.body.new_label();
        self.payload_copies.push((copy, node));
        Ok(Some(copy))
    }

    fn lift_payload(&mut self, payload: Payload<'_>, switch: Option<u32>) -> Option<Node> {
        if let Payload::ArrayData { width, data, .. } = payload {
            return Some(Node::ArrayData { width, data: data.to_vec() });
        }
        let base = switch?;
        let cases = payload
            .cases()
            .map(|(key, offset)| Some((key, self.get_or_create_label(base.checked_add_signed(offset))?)));
        let cases: Vec<_> = cases.collect::<Option<_>>()?;
        Some(match payload {
            Payload::PackedSwitch { first_key, .. } => {
                Node::PackedSwitch { first_key, targets: cases.into_iter().map(|(_, label)| label).collect() }
            }
            _ => Node::SparseSwitch(cases),
        })
    }

    fn lift_catches(&mut self) -> Result<()> {
        let invalid_address_error = |what: &str, address: u32| {
            Error::malformed(format_args!("{what} {address:#x} is not the start of an instruction"))
        };
        let length = self.code.units().len();
        for range in self.code.tries() {
            let start = self
                .get_or_create_label(Some(range.start))
                .ok_or_else(|| invalid_address_error("the try at", range.start))?;
            // A try may end inside an instruction, which it then covers.
            let end = (range.end as usize..length)
                .find(|&candidate| self.addresses[candidate].starts_item)
                .unwrap_or(length);
            let end = *self.addresses[end].label.get_or_insert_with(|| self.body.new_label());
            for handler in range.handlers()? {
                let crate::Handler { ty, address } = handler?;
                let handler = self
                    .get_or_create_label(Some(address))
                    .ok_or_else(|| invalid_address_error("the handler at", address))?;
                self.body.catches.push(Catch { start, end, ty, handler, origin: range.start });
            }
            if self.body.catches.len() > MAX_CATCHES {
                return Err(Error::malformed(crate::LowerErrorKind::TooManyHandlers));
            }
        }
        Ok(())
    }
}
