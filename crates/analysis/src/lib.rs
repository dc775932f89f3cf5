//! The resolved view of a program: class hierarchy, control flow, dataflow and equivalence.

pub mod cfg;
mod class_file;
pub mod dataflow;
pub mod equivalence;
pub mod hierarchy;
mod limits;
mod names;
pub mod platform;
mod program;

pub use class_file::ClassFile;
pub use hierarchy::{ClassDefLocation, ClasspathEntry, Hierarchy};
pub use names::NameTable;
pub use program::{Dex, Program};
