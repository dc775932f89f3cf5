//! The first pass over a method's code: computes the labels at each address, and validates the branch
//! targets.

use dexsmith_base::Thousands;
use dexsmith_dex::{Code, Error, Handler, Instruction, Opcode, OpcodeKind, Payload, Result, Try, Undecoded};
use foldhash::HashMap;
use foldhash::HashSet;

use super::text::{PaddedText, TextBuffer};
use crate::limits::MAX_TARGETS;

/// The purpose of a label. Labels at the same address are written in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LabelKind {
    Array,
    Catch,
    CatchAll,
    Cond,
    Goto,
    PackedCase,
    PackedData,
    SparseCase,
    SparseData,
    TryStart,
}

use LabelKind::*;

const LABELS: [LabelKind; 10] =
    [Array, Catch, CatchAll, Cond, Goto, PackedCase, PackedData, SparseCase, SparseData, TryStart];

static PREFIXES: [PaddedText<16>; LABELS.len()] = [
    PaddedText::new(&[":array_"]),
    PaddedText::new(&[":catch_"]),
    PaddedText::new(&[":catchall_"]),
    PaddedText::new(&[":cond_"]),
    PaddedText::new(&[":goto_"]),
    PaddedText::new(&[":pswitch_"]),
    PaddedText::new(&[":pswitch_data_"]),
    PaddedText::new(&[":sswitch_"]),
    PaddedText::new(&[":sswitch_data_"]),
    PaddedText::new(&[":try_start_"]),
];

/// The bit above the label bits in an address's marks. It is set if an instruction or a payload starts there.
const ITEM_START: u16 = 1 << LABELS.len();

impl LabelKind {
    #[inline]
    pub fn for_branch(opcode: Opcode) -> Option<Self> {
        match (opcode.kind(), opcode) {
            (OpcodeKind::If(_), _) => Some(Cond),
            (OpcodeKind::Goto, _) => Some(Goto),
            (OpcodeKind::FillArrayData, _) => Some(Array),
            (OpcodeKind::Switch, Opcode::PACKED_SWITCH) => Some(PackedData),
            (OpcodeKind::Switch, _) => Some(SparseData),
            _ => None,
        }
    }

    pub fn for_case(payload: &Payload<'_>) -> Self {
        if payload.referring_opcode() == Opcode::PACKED_SWITCH { PackedCase } else { SparseCase }
    }

    pub fn for_handler(handler: &Handler) -> Self {
        if handler.ty.is_some() { Catch } else { CatchAll }
    }

    #[inline]
    pub fn write(self, number: u32, out: &mut Vec<u8>) {
        PREFIXES[self as usize].write(out).append_hex(number.into());
    }
}

/// An instruction that has a target.
#[derive(Clone, Copy)]
struct Branch {
    address: u32,
    opcode: Opcode,
    /// `None` if the instruction must be written raw.
    target: Option<u32>,
}

/// One handler of one try block.
#[derive(Clone, Copy)]
pub(super) struct CatchEntry {
    pub start: u32,
    pub end: u32,
    /// The address of the last covered instruction, after which the catch directive is written.
    pub last: u32,
    pub handler: Handler,
}

/// The labels of the current method. Its buffers are reused for each method.
#[derive(Default)]
pub(super) struct Layout {
    /// For each address and for the end of the code: one bit per kind of label, and [`ITEM_START`].
    marks: Vec<u16>,
    branches: Vec<Branch>,
    next_branch: usize,
    /// Maps the address of each referenced switch payload to the address of its switch.
    switches: HashMap<u32, u32>,
    /// Each label's number, if they are sequential.
    numbers: HashMap<(LabelKind, u32), u32>,
    is_sequential: bool,
    /// A payload that several switches share is copied past the end of the code for each switch but the
    /// first, because its targets differ. Each pair is the address of a copy and of its original.
    pub copies: Vec<(u32, u32)>,
    /// Sorted by `last`.
    pub catch_entries: Vec<CatchEntry>,
    /// The addresses of labels inside instructions, in descending order. Only invalid try blocks cause them.
    pub misaligned_labels: Vec<u32>,
    /// The errors in try blocks, each with its address.
    pub errors: Vec<(u32, Error)>,
    /// The number of switch cases and handlers that were visited.
    pub target_count: usize,
    /// Whether a branch must be written as `.raw`, so that its target is unknown.
    pub has_raw_branch: bool,
}

impl Layout {
    pub fn build(&mut self, code: &Code<'_>, canonical: bool, sequential: bool) -> Result<()> {
        self.marks.clear();
        self.marks.resize(code.units().len() + 1, 0);
        self.branches.clear();
        self.switches.clear();
        self.copies.clear();
        self.catch_entries.clear();
        self.misaligned_labels.clear();
        self.errors.clear();
        (self.next_branch, self.target_count, self.is_sequential) = (0, 0, sequential);
        let mut items = code.instructions();
        while let Some(item @ Undecoded { address, .. }) = items.next_undecoded() {
            self.marks[address as usize] = ITEM_START;
            if item.opcode().format().has_target()
                && let Some(instruction @ Instruction { opcode, .. }) = item.instruction()
            {
                self.branches.push(Branch { address, opcode, target: instruction.target(address) });
            }
        }
        for index in 0..self.branches.len() {
            self.branches[index].target = self.resolve_branch(code, self.branches[index]);
            self.check_targets()?;
        }
        self.has_raw_branch = self.branches.iter().any(|branch| branch.target.is_none());
        if !code.try_items().is_empty() {
            self.read_tries(code, canonical)?;
        }
        if sequential {
            self.number_labels();
        }
        Ok(())
    }

    fn check_targets(&self) -> Result<()> {
        if self.target_count > MAX_TARGETS {
            return Err(Error::malformed(format_args!(
                "it has more than {} cases and handlers",
                Thousands(MAX_TARGETS)
            )));
        }
        Ok(())
    }

    fn starts_item(&self, code: &Code<'_>, address: u32) -> bool {
        self.marks[..code.units().len()].get(address as usize).is_some_and(|marks| marks & ITEM_START != 0)
    }

    /// Whether `address` can have a label. Android rejects a branch to the end of the code, but smali can
    /// express one.
    fn can_have_label(&self, code: &Code<'_>, address: u32) -> bool {
        self.starts_item(code, address) || address as usize == code.units().len()
    }

    fn mark(&mut self, kind: LabelKind, address: u32) {
        self.marks[address as usize] |= 1 << kind as u16;
    }

    /// Marks and returns a branch's target, if it is valid for the opcode.
    fn resolve_branch(&mut self, code: &Code<'_>, Branch { address, opcode, target }: Branch) -> Option<u32> {
        let kind = LabelKind::for_branch(opcode)?;
        let mut target = target.filter(|&target| self.can_have_label(code, target))?;
        if !matches!(kind, Cond | Goto) {
            let payload = code
                .payload(target)
                .filter(|payload| payload.referring_opcode() == opcode && has_smali_syntax(payload))?;
            if kind != Array {
                target = self.resolve_cases(code, address, target, &payload)?;
            }
        }
        self.mark(kind, target);
        Some(target)
    }

    /// Marks a switch's case targets, and returns the address at which its payload is written.
    fn resolve_cases(
        &mut self,
        code: &Code<'_>,
        switch: u32,
        table: u32,
        payload: &Payload<'_>,
    ) -> Option<u32> {
        self.target_count += payload.cases().len();
        let targets = || payload.cases().map(|(_, offset)| switch.wrapping_add_signed(offset));
        if !targets().all(|target| self.can_have_label(code, target)) {
            return None;
        }
        targets().for_each(|target| self.mark(LabelKind::for_case(payload), target));
        let mut payload_address = table;
        if self.switches.contains_key(&table) {
            payload_address = self.marks.len() as u32 - 1;
            self.marks.resize(self.marks.len() + payload.units(), 0);
            self.copies.push((payload_address, table));
        }
        self.switches.insert(payload_address, switch);
        Some(payload_address)
    }

    fn read_tries(&mut self, code: &Code<'_>, canonical: bool) -> Result<()> {
        let mut previous = 0..0;
        for block in code.tries() {
            let first = self.catch_entries.len();
            if let Err(error) = self.read_try(code, &block) {
                self.errors.push((block.start, error));
            }
            self.check_targets()?;
            if canonical {
                // A second handler for the same type never runs, and the assembler drops it.
                let mut caught = HashSet::default();
                self.catch_entries
                    .extract_if(first.., |entry| !caught.insert(entry.handler.ty))
                    .for_each(drop);
            }
            let (before, added) = self.catch_entries.split_at_mut(first);
            let before = &mut before[previous.clone()];
            let is_continuation = |(earlier, later): (&CatchEntry, &CatchEntry)| {
                earlier.end == later.start && earlier.handler == later.handler
            };
            if canonical && before.len() == added.len() && before.iter().zip(&*added).all(is_continuation) {
                before
                    .iter_mut()
                    .zip(added)
                    .for_each(|(earlier, later)| *earlier = CatchEntry { start: earlier.start, ..*later });
                self.catch_entries.truncate(first);
            } else {
                previous = first..self.catch_entries.len();
            }
        }
        self.catch_entries.sort_by_key(|entry| entry.last);
        for index in 0..self.catch_entries.len() {
            let CatchEntry { start, handler, .. } = self.catch_entries[index];
            for (kind, address) in [(TryStart, start), (LabelKind::for_handler(&handler), handler.address)] {
                if self.marks[address as usize] == 0 {
                    self.misaligned_labels.push(address);
                    self.errors
                        .push((address, Error::malformed("a try or a handler starts inside an instruction")));
                }
                self.mark(kind, address);
            }
        }
        self.misaligned_labels.sort_unstable_by(|left, right| right.cmp(left));
        Ok(())
    }

    fn read_try(&mut self, code: &Code<'_>, block: &Try<'_>) -> Result<()> {
        let length = code.units().len() as u32;
        let end = block.end.min(length);
        let covered = if block.start < length { 0..end } else { 0..0 };
        let last = covered.rev().find(|&address| self.starts_item(code, address));
        let last = last.ok_or_else(|| Error::malformed("a try that covers no code is omitted"))?;
        self.target_count += (end - last) as usize;
        for handler in block.handlers()? {
            let handler = handler?;
            self.target_count += 1;
            if handler.address >= length {
                return Err(Error::malformed(
                    "a handler past the end of the code is omitted, with those after it",
                ));
            }
            self.catch_entries.push(CatchEntry { start: block.start, end, last, handler });
        }
        if block.end > length {
            Err(Error::malformed("a try is truncated at the end of the code"))
        } else {
            Ok(())
        }
    }

    fn number_labels(&mut self) {
        self.numbers.clear();
        let mut counts = [0; LABELS.len()];
        for (address, &marks) in (0..).zip(&self.marks) {
            for kind in iter_label_kinds(marks) {
                self.numbers.insert((kind, address), counts[kind as usize]);
                counts[kind as usize] += 1;
            }
        }
    }

    /// Returns the target of the next branch in address order; `None` if it is invalid.
    #[inline]
    pub fn next_target(&mut self) -> Option<u32> {
        self.next_branch += 1;
        self.branches[self.next_branch - 1].target
    }

    /// Returns the address of the switch whose payload is written at `address`.
    pub fn find_switch(&self, address: u32) -> Option<u32> {
        self.switches.get(&address).copied()
    }

    #[inline]
    pub fn has_labels(&self, address: u32) -> bool {
        self.marks.get(address as usize).is_some_and(|marks| marks & !ITEM_START != 0)
    }

    #[inline]
    pub fn write_label(&self, kind: LabelKind, address: u32, out: &mut Vec<u8>) {
        kind.write(if self.is_sequential { self.numbers[&(kind, address)] } else { address }, out);
    }

    /// Writes a line for each label at an address that [has some](Self::has_labels).
    pub fn write_labels(&self, address: u32, out: &mut Vec<u8>) {
        for kind in iter_label_kinds(self.marks[address as usize]) {
            self.write_label(kind, address, out.append_text("    "));
            out.append_text("\n");
        }
    }
}

fn iter_label_kinds(marks: u16) -> impl Iterator<Item = LabelKind> {
    let mut remaining_marks = marks & !ITEM_START;
    std::iter::from_fn(move || {
        let kind = LABELS.get(remaining_marks.trailing_zeros() as usize)?;
        remaining_marks &= remaining_marks - 1;
        Some(*kind)
    })
}

/// Whether smali can express `payload`. It has array data only for the widths of Java's primitives.
pub(super) fn has_smali_syntax(payload: &Payload<'_>) -> bool {
    !matches!(payload, Payload::ArrayData { width, .. } if !matches!(width, 1 | 2 | 4 | 8))
}
