//! Lowers the editing form to a code item, for the assembler, the linker's widening and patches.

use std::fmt;
use std::ops::Range;

use zerocopy::IntoBytes;

use super::{debug, tries};
use crate::code::{ARRAY_DATA, PACKED_SWITCH, SPARSE_SWITCH};
use crate::limits::MAX_INCREMENTAL_WIDENING_ROUNDS;
use crate::raw::CodeHeader;
use crate::{
    Body, DebugEvent, EncodeError, Error, Format, Instruction, Label, Node, Opcode, OpcodeKind, Payload,
};

const UNDEFINED_LABEL: u32 = u32::MAX;
const GOTO_32_UNITS: u32 = Format::F30t.units() as u32;

/// An error in lowering a body, with the origin of its cause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LowerError {
    /// The origin of the offending statement or catch.
    pub origin: u32,
    /// The kind of error.
    pub kind: LowerErrorKind,
}

/// The ways in which a [`Body`] can be invalid.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LowerErrorKind {
    /// An operand doesn't fit its instruction.
    Encode(EncodeError),
    /// A label is used but never defined.
    UndefinedLabel,
    /// A switch's label is not at a payload of its kind.
    NoPayload,
    /// Two switches refer to the same payload.
    SharedPayload,
    /// A switch has more than 65,535 cases.
    TooManyCases,
    /// A try ends before it starts.
    InvertedTry,
    /// The number of tries or handlers exceeds the capacity of a code item.
    TooManyHandlers,
}

impl fmt::Display for LowerErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Encode(error) => return error.fmt(f),
            Self::UndefinedLabel => "the label is never defined",
            Self::NoPayload => "the switch's label must refer to a table of the same kind",
            Self::SharedPayload => "another switch uses this table; give each its own",
            Self::TooManyCases => "a switch can have at most 65,535 cases",
            Self::InvertedTry => "the try range ends before it starts",
            Self::TooManyHandlers => "the method has more tries or handlers than a code item can encode",
        })
    }
}

impl From<LowerError> for Error {
    fn from(error: LowerError) -> Self {
        Self::malformed(format_args!("at code address {:#x}, {}", error.origin, error.kind))
    }
}

/// The address and size of a statement.
#[derive(Debug, Clone, Copy, Default)]
struct StatementLayout {
    address: u32,
    units: u32,
    /// For a switch, the statement index of its payload; for a payload, that of its switch.
    paired_index: Option<u32>,
}

/// Lowers one body at a time, reusing its buffers, and stores the last result.
#[derive(Debug, Default)]
pub struct Lowering {
    layouts: Vec<StatementLayout>,
    /// The statement index of each label.
    labels: Vec<u32>,
    /// The indices of the statements of each kind, so that a pass can skip the others.
    branches: Vec<usize>,
    payloads: Vec<usize>,
    events: Vec<usize>,
    /// The code item, with no offset for its debug info yet.
    pub(crate) code: Vec<u8>,
    /// The debug info item, which is empty if the body has no debug info.
    pub(crate) debug: Vec<u8>,
    pub(crate) verbatim: Vec<Range<u32>>,
}

impl Lowering {
    /// Lays out and encodes `body`.
    pub fn lower(&mut self, body: &Body) -> Result<(), LowerError> {
        let mut length = self.measure_statements(body);
        self.check_labels(body)?;
        self.pair_switches(body)?;
        if !self.payloads.is_empty() {
            length = self.assign_addresses(body);
        }
        let mut round = 0;
        while self.widen_branches(body, round >= MAX_INCREMENTAL_WIDENING_ROUNDS) {
            round += 1;
            length = self.assign_addresses(body);
        }

        let mut code = std::mem::take(&mut self.code);
        code.clear();
        code.resize(size_of::<CodeHeader>(), 0);
        let outs = self.encode_statements(body, &mut code);
        self.code = code;
        let outs = outs?;
        let (placements, labels) = (&self.layouts, &self.labels);
        let tries = tries::write_tries(
            body,
            |label| placements[labels[label.0 as usize] as usize].address,
            &mut self.code,
        )?;
        let header = CodeHeader {
            registers_size: body.registers.into(),
            ins_size: body.ins.into(),
            outs_size: outs.into(),
            tries_size: tries.into(),
            debug_info_off: 0.into(),
            insns_size: length.into(),
        };
        self.code[..size_of::<CodeHeader>()].copy_from_slice(header.as_bytes());
        self.debug.clear();
        let events = self.events.iter().filter_map(|&index| match body.statements[index].node {
            Node::Debug(event) => Some((placements[index].address, event)),
            Node::InnerLine { line, distance: back } => {
                Some((placements[index].address.saturating_sub(back), DebugEvent::Line(line)))
            }
            _ => None,
        });
        debug::write_debug_info(&body.parameter_names, events, &mut self.debug);
        Ok(())
    }

    /// Iterates over the address and origin of each statement that occupies code units. `body` must be the
    /// last one lowered.
    pub fn origins<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = (u32, u32)> + 'a {
        let non_empty =
            self.layouts.iter().zip(&body.statements).filter(|(placement, _)| placement.units > 0);
        non_empty.map(|(placement, statement)| (placement.address, statement.origin))
    }

    /// Indexes the labels, assigns each statement its minimum size, and returns the code's length. The
    /// addresses are final unless a payload must be aligned or a branch widened.
    fn measure_statements(&mut self, body: &Body) -> u32 {
        let Self { layouts: placements, labels, branches, payloads, events, .. } = self;
        labels.clear();
        labels.resize(body.label_count as usize, UNDEFINED_LABEL);
        placements.clear();
        branches.clear();
        payloads.clear();
        events.clear();
        let mut address = 0;
        for (index, statement) in body.statements.iter().enumerate() {
            match statement.node {
                Node::Label(label) => {
                    if let Some(label_index) = labels.get_mut(label.0 as usize) {
                        *label_index = index as u32;
                    }
                }
                Node::Debug(_) | Node::InnerLine { .. } => events.push(index),
                Node::Branch(..) => branches.push(index),
                Node::PackedSwitch { .. } | Node::SparseSwitch(_) | Node::ArrayData { .. } => {
                    payloads.push(index)
                }
                Node::Instruction(_) | Node::Raw(_) => {}
            }
            let units = count_min_units(&statement.node) as u32;
            placements.push(StatementLayout { address, units, paired_index: None });
            address += units;
        }
        address
    }

    fn check_labels(&self, body: &Body) -> Result<(), LowerError> {
        let is_defined = |label: &Label| {
            self.labels.get(label.0 as usize).is_some_and(|&label_index| label_index != UNDEFINED_LABEL)
        };
        let mut users = self.branches.iter().chain(&self.payloads).map(|&index| &body.statements[index]);
        let bad_statement = users.find(|statement| match &statement.node {
            Node::Branch(_, label) => !is_defined(label),
            Node::PackedSwitch { targets, .. } => !targets.iter().all(is_defined),
            Node::SparseSwitch(cases) => !cases.iter().all(|(_, label)| is_defined(label)),
            _ => false,
        });
        let bad_catch =
            body.catches.iter().find(|catch| ![catch.start, catch.end, catch.handler].iter().all(is_defined));
        match bad_statement.map(|statement| statement.origin).or(bad_catch.map(|catch| catch.origin)) {
            Some(origin) => Err(LowerError { origin, kind: LowerErrorKind::UndefinedLabel }),
            None => Ok(()),
        }
    }

    /// Pairs each switch with its payload, whose targets are relative to the switch. Unpaired payloads keep
    /// the size zero.
    fn pair_switches(&mut self, body: &Body) -> Result<(), LowerError> {
        let mut next_significant = Vec::new();
        for &index in &self.branches {
            let statement = &body.statements[index];
            let Node::Branch(switch, label) = statement.node else { continue };
            if switch.opcode.kind() != OpcodeKind::Switch {
                continue;
            }
            if next_significant.is_empty() {
                next_significant = find_next_significant_statements(body);
            }
            let fail = |kind| Err(LowerError { origin: statement.origin, kind });
            let payload = next_significant[self.labels[label.0 as usize] as usize];
            let cases = match (switch.opcode, body.statements.get(payload).map(|statement| &statement.node)) {
                (Opcode::PACKED_SWITCH, Some(Node::PackedSwitch { targets, .. })) => targets.len(),
                (Opcode::SPARSE_SWITCH, Some(Node::SparseSwitch(cases))) => cases.len(),
                _ => return fail(LowerErrorKind::NoPayload),
            };
            if cases > usize::from(u16::MAX) {
                return fail(LowerErrorKind::TooManyCases);
            }
            if self.layouts[payload].paired_index.replace(index as u32).is_some() {
                return fail(LowerErrorKind::SharedPayload);
            }
            self.layouts[payload].units = Payload::count_payload_units(switch.opcode, cases) as u32;
            self.layouts[index].paired_index = Some(payload as u32);
        }
        Ok(())
    }

    /// Assigns an address to every statement, and returns the code's length.
    fn assign_addresses(&mut self, body: &Body) -> u32 {
        let mut address = 0;
        let mut previous: Option<usize> = None;
        for (index, statement) in body.statements.iter().enumerate() {
            if is_nop(&statement.node) {
                self.layouts[index].units = 1;
            }
            let units = self.layouts[index].units;
            if address % 2 == 1 && units > 0 && statement.node.is_payload() {
                // Align the payload by removing the `nop` before it, or else by inserting one. Its labels
                // move with it.
                match previous.filter(|&previous| is_nop(&body.statements[previous].node)) {
                    Some(nop_index) => (self.layouts[nop_index].units, address) = (0, address - 1),
                    None => address += 1,
                }
                let markers = previous.map_or(0, |previous| previous + 1)..index;
                self.layouts[markers].iter_mut().for_each(|placement| placement.address = address);
            }
            self.layouts[index].address = address;
            if units > 0 {
                address += units;
                previous = Some(index);
            }
        }
        address
    }

    #[inline]
    fn compute_branch_offset(&self, from: usize, to: Label) -> i64 {
        i64::from(self.layouts[self.labels[to.0 as usize] as usize].address)
            - i64::from(self.layouts[from].address)
    }

    /// Widens each branch whose target is out of range, or every branch if `widen_all` is set. Returns
    /// whether any size changed.
    fn widen_branches(&mut self, body: &Body, widen_all: bool) -> bool {
        let mut has_changed = false;
        for &index in &self.branches {
            let Node::Branch(branch, label) = body.statements[index].node else { continue };
            let offset = self.compute_branch_offset(index, label);
            let is_in_range = |format: Format| !widen_all && format.literal_range().contains(&offset);
            let needed = match branch.opcode.kind() {
                // Only goto/32 may jump to itself.
                OpcodeKind::Goto if offset != 0 && is_in_range(Format::F10t) => 1,
                OpcodeKind::Goto if offset != 0 && is_in_range(Format::F20t) => 2,
                OpcodeKind::Goto => GOTO_32_UNITS,
                OpcodeKind::If(_) if !is_in_range(Format::F21t) => 2 + GOTO_32_UNITS,
                _ => 0,
            };
            let placement = &mut self.layouts[index];
            has_changed |= needed > placement.units;
            placement.units = placement.units.max(needed);
        }
        has_changed
    }

    /// Appends the code units to `code`, and returns the maximum number of registers that an invoke
    /// instruction passes.
    fn encode_statements(&mut self, body: &Body, code: &mut Vec<u8>) -> Result<u16, LowerError> {
        let mut outs = 0;
        self.verbatim.clear();
        for (index, statement) in body.statements.iter().enumerate() {
            let placement = self.layouts[index];
            if placement.units == 0 {
                continue;
            }
            let encoded = match &statement.node {
                Node::Instruction(instruction) => {
                    if matches!(instruction.opcode.kind(), OpcodeKind::Invoke(_)) {
                        outs = outs.max(instruction.count);
                    }
                    Instruction { opcode: select_opcode(instruction), ..*instruction }.encode(code)
                }
                Node::Branch(branch, label) => self.encode_branch(index, *branch, *label, code),
                data => {
                    // A payload may need an alignment `nop` before it.
                    code.resize(size_of::<CodeHeader>() + 2 * placement.address as usize, 0);
                    if matches!(data, Node::Raw(_)) {
                        self.verbatim.push(placement.address..placement.address + placement.units);
                    }
                    self.encode_data(data, placement, code);
                    Ok(())
                }
            };
            encoded.map_err(|error| LowerError {
                origin: statement.origin,
                kind: LowerErrorKind::Encode(error),
            })?;
        }
        Ok(outs.into())
    }

    fn encode_branch(
        &self,
        index: usize,
        branch: Instruction,
        to: Label,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let placement = self.layouts[index];
        let offset = match placement.paired_index {
            Some(payload) => i64::from(self.layouts[payload as usize].address) - i64::from(placement.address),
            None => self.compute_branch_offset(index, to),
        };
        match branch.opcode.inverted() {
            // There is no wide `if`, so the inverted condition skips over a `goto/32`.
            Some(opcode) if placement.units > 2 => {
                Instruction { opcode, ..branch }.with_literal(placement.units.into()).encode(out)?;
                Instruction::new(Opcode::GOTO_32, &[]).with_literal(offset - 2).encode(out)
            }
            _ if branch.opcode.kind() == OpcodeKind::Goto => {
                let opcode = [Opcode::GOTO, Opcode::GOTO_16, Opcode::GOTO_32][placement.units as usize - 1];
                Instruction::new(opcode, &[]).with_literal(offset).encode(out)
            }
            _ => branch.with_literal(offset).encode(out),
        }
    }

    fn encode_data(&self, node: &Node, placement: StatementLayout, out: &mut Vec<u8>) {
        let switch = placement.paired_index.unwrap_or_default() as usize;
        let target = |label: &Label| (self.compute_branch_offset(switch, *label) as i32).to_le_bytes();
        let encode_header =
            |kind: u16, size: usize| [kind, size as u16].into_iter().flat_map(u16::to_le_bytes);
        match node {
            Node::PackedSwitch { first_key, targets } => {
                out.extend(encode_header(PACKED_SWITCH, targets.len()).chain(first_key.to_le_bytes()));
                out.extend(targets.iter().flat_map(target));
            }
            Node::SparseSwitch(cases) => {
                out.extend(encode_header(SPARSE_SWITCH, cases.len()));
                out.extend(cases.iter().flat_map(|(key, _)| key.to_le_bytes()));
                out.extend(cases.iter().flat_map(|(_, label)| target(label)));
            }
            Node::ArrayData { width, data } => {
                let count = data.len().checked_div(usize::from(*width)).unwrap_or(0) as u32;
                out.extend(encode_header(ARRAY_DATA, usize::from(*width)).chain(count.to_le_bytes()));
                out.extend_from_slice(data);
                out.resize(out.len().next_multiple_of(2), 0);
            }
            Node::Raw(units) => out.extend(units.iter().flat_map(|unit| unit.to_le_bytes())),
            Node::Label(_) | Node::Debug(_) | Node::InnerLine { .. } => {}
            Node::Instruction(_) | Node::Branch(..) => {}
        }
    }
}

#[inline]
fn select_opcode(instruction: &Instruction) -> Opcode {
    match instruction.opcode {
        Opcode::CONST_STRING if instruction.index > 0xffff => Opcode::CONST_STRING_JUMBO,
        opcode => opcode,
    }
}

/// Returns the minimum size of `node` in code units. A switch payload has the size zero until it is paired
/// with a switch.
#[inline]
fn count_min_units(node: &Node) -> usize {
    match node {
        Node::Instruction(instruction) | Node::Branch(instruction, _) => {
            select_opcode(instruction).format().units()
        }
        Node::ArrayData { data, .. } => Payload::count_payload_units(Opcode::FILL_ARRAY_DATA, data.len()),
        Node::Raw(units) => units.len(),
        Node::Label(_) | Node::Debug(_) | Node::InnerLine { .. } => 0,
        Node::PackedSwitch { .. } | Node::SparseSwitch(_) => 0,
    }
}

#[inline]
fn is_nop(node: &Node) -> bool {
    matches!(node, Node::Instruction(Instruction { opcode: Opcode::NOP, .. }))
}

/// Returns, for each statement index, the index of the first statement at or after it that is neither a
/// marker nor a `nop`.
fn find_next_significant_statements(body: &Body) -> Vec<usize> {
    let mut next = vec![body.statements.len(); body.statements.len() + 1];
    for (index, statement) in body.statements.iter().enumerate().rev() {
        let skipped = statement.node.is_marker() || is_nop(&statement.node);
        next[index] = if skipped { next[index + 1] } else { index };
    }
    next
}
