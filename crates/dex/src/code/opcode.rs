//! Opcodes and their properties, which are read from the opcode table.

use std::fmt;
use std::sync::LazyLock;

use super::table::TABLE;
use crate::{BinaryOperator, Condition, Format, NanBias, NumericType, Pool, UnaryOperator, Version};

/// An instruction's first byte. Unused values are representable, and have the kind [`OpcodeKind::Unused`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Opcode(pub u8);

/// One row of the opcode table.
#[derive(Clone, Copy)]
pub(super) struct OpcodeInfo {
    pub mnemonic: &'static str,
    pub format: Format,
    pub pool: Option<Pool>,
    pub kind: OpcodeKind,
    pub operands: &'static [Operand],
    pub can_throw: bool,
    pub can_continue: bool,
    /// `None` if the opcode is its own canonical form.
    pub canonical: Option<Opcode>,
}

/// The operation of an instruction, independent of its encoding. [`Opcode::operands`] gives the operand types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the mnemonics")]
pub enum OpcodeKind {
    Nop,
    Move,
    MoveResult,
    MoveException,
    Return,
    /// Loads a numeric literal.
    Const,
    /// Loads a string, a class, a method handle or a method type.
    ConstObject,
    MonitorEnter,
    MonitorExit,
    CheckCast,
    InstanceOf,
    ArrayLength,
    NewInstance,
    NewArray,
    FilledNewArray,
    FillArrayData,
    Throw,
    Goto,
    Switch,
    /// Compares two registers, or one register with zero, and branches if the condition is true.
    If(Condition),
    ArrayGet(AccessType),
    ArrayPut(AccessType),
    InstanceGet(AccessType),
    InstancePut(AccessType),
    StaticGet(AccessType),
    StaticPut(AccessType),
    Invoke(InvokeKind),
    /// A three-way comparison that yields -1, 0 or 1. `cmp-long` has no NaN bias.
    Compare(Option<NanBias>),
    Unary(UnaryOperator),
    /// Converts a primitive value to this type.
    Convert(NumericType),
    /// The right operand is the literal if the format has one, and otherwise the last register.
    Binary(BinaryOperator),
    /// No instruction has this opcode.
    Unused,
}

/// The type category of the field or array element that an instruction accesses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the mnemonics")]
pub enum AccessType {
    /// An `int` or a `float`.
    Word,
    /// A `long` or a `double`.
    Wide,
    Object,
    Boolean,
    Byte,
    Char,
    Short,
}

/// The dispatch mode of an `invoke` instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after the mnemonics")]
pub enum InvokeKind {
    Virtual,
    Super,
    Direct,
    Static,
    Interface,
    Polymorphic,
    Custom,
}

/// The type category of a register operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "Java's types")]
pub enum RegisterKind {
    Int,
    Float,
    Long,
    Double,
    Object,
    /// Any 32-bit primitive.
    Word,
    /// A `long` or a `double`.
    Wide,
    /// The operand of `if-eq`, `if-ne`, `if-eqz` or `if-nez`.
    IntOrObject,
}

impl RegisterKind {
    /// Whether the value occupies a register pair.
    #[inline]
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double | Self::Wide)
    }
}

/// How an instruction uses one of its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    /// The type category of the register's value.
    pub kind: RegisterKind,
    /// Whether the instruction reads the register.
    pub reads: bool,
    /// Whether the instruction writes the register. `check-cast` counts, since it changes the register's type.
    pub writes: bool,
}

impl Opcode {
    #[inline]
    const fn info(self) -> &'static OpcodeInfo {
        &TABLE[self.0 as usize]
    }

    /// Every opcode that is in use.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self).filter(|opcode| opcode.kind() != OpcodeKind::Unused)
    }

    /// Looks up the opcode whose smali name is `mnemonic`.
    pub fn from_mnemonic(mnemonic: &[u8]) -> Option<Self> {
        static BY_MNEMONIC: LazyLock<foldhash::HashMap<&[u8], Opcode>> =
            LazyLock::new(|| Opcode::all().map(|opcode| (opcode.mnemonic().as_bytes(), opcode)).collect());
        BY_MNEMONIC.get(mnemonic).copied()
    }

    /// The name in smali.
    #[inline]
    pub const fn mnemonic(self) -> &'static str {
        self.info().mnemonic
    }

    /// The encoding of the operands.
    #[inline]
    pub const fn format(self) -> Format {
        self.info().format
    }

    /// The pool of the index operand.
    #[inline]
    pub const fn pool(self) -> Option<Pool> {
        self.info().pool
    }

    /// The operation that the instruction performs.
    #[inline]
    pub const fn kind(self) -> OpcodeKind {
        self.info().kind
    }

    /// The register operands in source order. Empty for register lists and ranges, whose types follow from
    /// the referenced prototype or array type.
    #[inline]
    pub const fn operands(self) -> &'static [Operand] {
        self.info().operands
    }

    /// Whether the instruction can raise an exception.
    #[inline]
    pub const fn can_throw(self) -> bool {
        self.info().can_throw
    }

    /// Whether execution can fall through to the next instruction.
    #[inline]
    pub const fn can_continue(self) -> bool {
        self.info().can_continue
    }

    /// Whether `move-result` may follow.
    #[inline]
    pub const fn sets_result(self) -> bool {
        matches!(self.kind(), OpcodeKind::Invoke(_) | OpcodeKind::FilledNewArray)
    }

    /// The first version of the format that has this instruction.
    #[inline]
    pub const fn min_version(self) -> Version {
        match self.0 {
            ..0xfa => Version::V035,
            0xfa..0xfe => Version::V038,
            0xfe.. => Version::V039,
        }
    }

    /// The representative of all opcodes that differ from this one only in encoding.
    ///
    /// It is the opcode without the suffix `/4`, `/16`, `/32`, `/high16`, `/from16`, `/jumbo`, `/range` or
    /// `/2addr`. For `/lit8` it is the form with a 16-bit literal, if one exists. See also
    /// [`Instruction::canonical_registers`](crate::Instruction::canonical_registers).
    #[inline]
    pub fn canonical(self) -> Self {
        self.info().canonical.unwrap_or(self)
    }

    /// Every opcode with the same [`canonical`](Self::canonical) form, including this one, in numeric order.
    pub fn variants(self) -> impl Iterator<Item = Self> {
        Self::all().filter(move |other| other.canonical() == self.canonical())
    }

    /// The [variant](Self::variants) that has `format`, such as the `/range` form of a call.
    pub fn with_format(self, format: Format) -> Option<Self> {
        self.variants().find(|variant| variant.format() == format)
    }

    /// The `if` opcode with the negated condition, or `None` if this is not an `if`.
    pub fn inverted(self) -> Option<Self> {
        // The opcodes of a condition and of its negation differ only in the lowest bit.
        matches!(self.kind(), OpcodeKind::If(_)).then_some(Self(self.0 ^ 1))
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            OpcodeKind::Unused => write!(f, "unused opcode {:#04x}", self.0),
            _ => f.pad(self.mnemonic()),
        }
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
