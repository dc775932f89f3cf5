//! The errors that end the verification of a method.

use dexsmith_base::{Diagnostic, Message, Rule, Thousands};

use super::ty::Ty;

pub(super) type VerifyResult<T = ()> = Result<T, Box<VerifyError>>;

/// A failed check. It stores only data that is cheap to obtain; the full message is built after verification
/// has stopped.
pub(super) enum VerifyError {
    /// The current instruction violates `rule`.
    Rule { rule: Rule, message: Message },
    /// The register in `slot` has the wrong type for the current instruction.
    Register { slot: u16, expected: Expected, role: OperandRole },
    /// The method cannot be verified, for this reason.
    NotChecked(String),
}

/// An error with the index of the instruction that caused it, if any.
pub(super) struct LocatedError {
    pub instruction_index: Option<usize>,
    pub error: Box<VerifyError>,
}

impl LocatedError {
    /// Returns a function for `map_err` that attributes an error to the instruction at `index`.
    #[inline]
    pub fn at(index: usize) -> impl Fn(Box<VerifyError>) -> Self {
        move |error| Self { instruction_index: Some(index), error }
    }
}

impl From<Box<VerifyError>> for LocatedError {
    fn from(error: Box<VerifyError>) -> Self {
        Self { instruction_index: None, error }
    }
}

/// The type that an instruction requires of a register.
#[derive(Debug, Clone, Copy)]
pub(super) enum Expected {
    Type(Ty),
    Description(&'static str),
}

/// The purpose of a register operand, for error messages.
#[derive(Debug, Clone, Copy)]
pub(super) enum OperandRole {
    Operand,
    Receiver,
    FieldOwner,
    Argument(usize),
    Result,
    Stored,
    Index,
}

#[cold]
pub(super) fn fail_rule<T>(rule: Rule, message: impl Into<Message>) -> VerifyResult<T> {
    Err(Box::new(VerifyError::Rule { rule, message: message.into() }))
}

#[cold]
pub(super) fn fail_type_check<T>(slot: u16, expected: Expected, role: OperandRole) -> VerifyResult<T> {
    Err(Box::new(VerifyError::Register { slot, expected, role }))
}

#[cold]
pub(super) fn fail_limit<T>(limit: usize, unit: &str) -> VerifyResult<T> {
    Err(Box::new(VerifyError::NotChecked(format!("it needs more than {} {unit}", Thousands(limit)))))
}

impl From<dexsmith_dex::Error> for Box<VerifyError> {
    #[cold]
    fn from(error: dexsmith_dex::Error) -> Self {
        Box::new(VerifyError::Rule { rule: Rule::UnreadableCode, message: error.message().into() })
    }
}

impl VerifyError {
    /// Converts the error to a finding without a location.
    #[cold]
    pub fn into_diagnostic(self) -> Box<Diagnostic> {
        Box::new(match self {
            Self::Rule { rule, message } => Diagnostic::error(rule, message),
            Self::Register { .. } => Diagnostic::error(Rule::RegisterType, "a register holds the wrong type"),
            Self::NotChecked(reason) => {
                Diagnostic::warning(Rule::NotChecked, format_args!("the method was not checked: {reason}"))
            }
        })
    }
}
