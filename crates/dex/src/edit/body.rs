//! The editing form of a method's code.

use crate::{DebugEvent, Instruction, Reference, StringIdx, TypeIdx};

/// A location in a [`Body`]. Unlike an address, it stays valid across edits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// A method's code with labels for addresses, so that it can be edited freely.
///
/// Each opcode is a minimum width: lowering widens `const-string`, gotos and conditional branches as needed,
/// aligns payloads, and computes the try table and the number of outgoing registers.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Body {
    /// The number of registers in the frame.
    pub registers: u16,
    /// The number of parameter registers, which are the last in the frame.
    pub ins: u16,
    /// The code, in order.
    pub statements: Vec<Statement>,
    /// The handlers. Ranges may overlap, and an earlier entry is tried first.
    pub catches: Vec<Catch>,
    /// Each parameter's name, without `this`.
    pub parameter_names: Vec<Option<StringIdx>>,
    /// The number of labels that [`new_label`](Self::new_label) has allocated.
    pub label_count: u32,
}

/// A node with its origin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// The instruction, payload, label or debug event.
    pub node: Node,
    /// A caller-defined tag, such as an offset in source text. Lifting stores the original address.
    pub origin: u32,
}

/// One element of a [`Body`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-explanatory fields")]
pub enum Node {
    /// Defines a label.
    Label(Label),
    /// A debug event for the next instruction.
    Debug(DebugEvent),
    /// A line that starts `distance` code units before the next instruction, inside the previous one. R8
    /// gives every code unit a line; if it were moved to the next instruction, Android would attribute it to
    /// that instruction.
    InnerLine { line: u32, distance: u32 },
    /// An instruction with no target.
    Instruction(Instruction),
    /// A goto, an `if`, a switch or `fill-array-data`. The label replaces the instruction's offset.
    Branch(Instruction, Label),
    /// A `packed-switch` payload. It is dropped if no switch refers to it.
    PackedSwitch { first_key: i32, targets: Vec<Label> },
    /// A `sparse-switch` payload, written in this order. It is dropped if no switch refers to it.
    SparseSwitch(Vec<(i32, Label)>),
    /// A `fill-array-data` payload: little-endian elements of `width` bytes.
    ArrayData { width: u16, data: Vec<u8> },
    /// Code units that are written verbatim, and never renumbered.
    Raw(Vec<u16>),
}

/// A handler for the code between two labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Catch {
    /// The inclusive start of the range.
    pub start: Label,
    /// The exclusive end of the range.
    pub end: Label,
    /// The exception type that is caught, or `None` for a catch-all.
    pub ty: Option<TypeIdx>,
    /// The handler's code.
    pub handler: Label,
    /// As in [`Statement::origin`].
    pub origin: u32,
}

impl Body {
    /// Allocates a label, which a [`Node::Label`] must then define.
    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    /// Appends a node.
    #[inline]
    pub fn push(&mut self, node: Node, origin: u32) {
        self.statements.push(Statement { node, origin });
    }

    /// Clears the body and keeps its allocations.
    pub fn clear(&mut self) {
        self.statements.clear();
        self.catches.clear();
        self.parameter_names.clear();
        (self.registers, self.ins, self.label_count) = (0, 0, 0);
    }

    /// Passes every index through `renumber`, as when moving the body to other pools.
    pub fn map_indices<E>(&mut self, mut renumber: impl FnMut(Reference) -> Result<u32, E>) -> Result<(), E> {
        for statement in &mut self.statements {
            match &mut statement.node {
                Node::Instruction(instruction) => *instruction = instruction.map_indices(&mut renumber)?,
                Node::Debug(event) => *event = event.map_indices(&mut renumber)?,
                Node::Label(_) | Node::InnerLine { .. } | Node::Branch(..) | Node::Raw(_) => {}
                Node::PackedSwitch { .. } | Node::SparseSwitch(_) | Node::ArrayData { .. } => {}
            }
        }
        for ty in self.catches.iter_mut().filter_map(|catch| catch.ty.as_mut()) {
            ty.0 = renumber((*ty).into())?;
        }
        for name in self.parameter_names.iter_mut().flatten() {
            name.0 = renumber((*name).into())?;
        }
        Ok(())
    }
}

impl Node {
    /// The instruction of a [`Node::Instruction`] or a [`Node::Branch`].
    #[inline]
    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Self::Instruction(instruction) | Self::Branch(instruction, _) => Some(instruction),
            _ => None,
        }
    }

    /// Whether the node is a switch table or array data.
    #[inline]
    pub fn is_payload(&self) -> bool {
        matches!(self, Self::PackedSwitch { .. } | Self::SparseSwitch(_) | Self::ArrayData { .. })
    }

    /// Whether the node only marks a location, and occupies no code units.
    #[inline]
    pub fn is_marker(&self) -> bool {
        matches!(self, Self::Label(_) | Self::Debug(_) | Self::InnerLine { .. })
    }

    /// Passes each label that the node defines or refers to to `visit`.
    pub fn for_each_label(&mut self, mut visit: impl FnMut(&mut Label)) {
        match self {
            Self::Label(label) | Self::Branch(_, label) => visit(label),
            Self::PackedSwitch { targets, .. } => targets.iter_mut().for_each(visit),
            Self::SparseSwitch(cases) => cases.iter_mut().for_each(|(_, label)| visit(label)),
            Self::Debug(_) | Self::InnerLine { .. } => {}
            Self::Instruction(_) | Self::ArrayData { .. } | Self::Raw(_) => {}
        }
    }
}
