//! Android's compiled resources: binary XML and the resource table. This crate does no I/O.
//!
//! | Task | Entry point |
//! |---|---|
//! | Read a table or an XML file | [`table::Table`], [`xml::Document`] |
//! | Look up names in an app's tables and in the [`framework`] | [`ResourceSet`] |
//! | Print them as source text | [`mod@print`], [`layout`], [`nine_patch`] |
//! | Compile source text into a table | [`compile::compile`] |
//! | Change one value or XML file | [`compile::TableEditor`], [`edit`] |

pub mod attributes;
mod chunk;
pub mod compile;
mod config;
mod definition;
pub mod edit;
pub mod framework;
pub mod layout;
pub mod limits;
mod literal;
pub mod nine_patch;
pub mod pool;
pub mod print;
mod set;
pub mod table;
pub mod value;
pub mod xml;

pub use config::Config;
pub use definition::{AttributeDefinition, Formats};
use dexsmith_base::ErrorKind;
pub use dexsmith_base::{Error, Result};
pub use set::{ResourceName, ResourceSet};

/// The entry name of the resource table.
pub const RESOURCES: &str = "resources.arsc";

/// Returns the error for malformed binary XML or a malformed resource table, at byte `offset` of that file.
fn create_resource_error(offset: usize, reason: &str) -> Error {
    Error::malformed(format_args!("{reason} at offset {offset:#x}"))
}
