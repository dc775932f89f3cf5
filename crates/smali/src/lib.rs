//! The smali text format: a printer that matches baksmali, an assembler, and the parser of the patch
//! language.

pub mod file_names;
pub mod print;

mod assemble;
mod hidden_api;
mod limits;
mod parse;
pub mod patch;
mod scan;

pub use assemble::{Assembler, Assembly, assemble, statement_at};
pub use dexsmith_base::limits::MAX_ERRORS;
pub use dexsmith_base::{Diagnostic, Source, Span};
pub use limits::MAX_SOURCE_SIZE;
pub use parse::{AssembledClass, MethodOrigin};
pub use scan::{Parse, parse_number};
