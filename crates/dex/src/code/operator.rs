//! The operators and conditions that parameterize [`OpcodeKind`](crate::OpcodeKind).

/// The condition of an `if` instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-explanatory variants")]
pub enum Condition {
    Equal,
    NotEqual,
    Less,
    GreaterOrEqual,
    Greater,
    LessOrEqual,
}

impl Condition {
    /// The condition that is true exactly when this one is false.
    pub const fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Greater => Self::LessOrEqual,
            Self::LessOrEqual => Self::Greater,
        }
    }
}

/// The result of a floating-point comparison if either operand is NaN.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NanBias {
    /// `cmpl` yields -1.
    Less,
    /// `cmpg` yields 1.
    Greater,
}

/// The operator of an arithmetic instruction with one source operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnaryOperator {
    /// Arithmetic negation.
    Negate,
    /// Bitwise complement.
    Not,
}

/// The operator of an arithmetic instruction with two source operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-explanatory variants")]
pub enum BinaryOperator {
    Add,
    Subtract,
    /// Subtracts the register from the literal.
    ReverseSubtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    UnsignedShiftRight,
}

/// The target type of a primitive conversion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "Java's types")]
pub enum NumericType {
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
}
