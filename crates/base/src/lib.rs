//! The types that all dexsmith crates share. This crate does not parse any Android file format.
//!
//! | Purpose | Types |
//! |---|---|
//! | Report a problem | [`Diagnostic`], with a [`DiagnosticCode`], a [`Message`] and a [`Location`] |
//! | Fail an operation | [`Error`], [`Result`] |
//! | Identify a class, field or method | [`ItemRef`], made of [`Mutf8Buf`] strings |
//! | Refer to source text | [`Source`], [`Span`] |
//! | Keep work linear in the input size | [`Budget`] |
//! | Read and write little-endian data | [`bytes`] |
//! | Format messages | [`escape_control_chars`], [`Thousands`], [`pluralize`], [`suggest`] |

mod budget;
pub mod bytes;
mod count;
mod diagnostic;
mod error;
mod escape;
mod item;
pub mod limits;
mod mutf8;
mod setters;
mod source;
pub mod suggest;

pub use budget::{Budget, BudgetKind, InputSize, LocalBudget};
pub use count::{Thousands, pluralize};
pub use diagnostic::{
    Diagnostic, DiagnosticCode, Item, Label, Location, Message, Rule, Severity, SourceRange,
};
pub use error::{Error, ErrorKind, InFile, Result, try_collect_ordered};
pub use escape::{Quoted, escape_control_chars};
pub use item::{ItemRef, MemberRef};
pub use mutf8::{Mutf8, Mutf8Buf};
pub use source::{LineColumn, Source, Span};
