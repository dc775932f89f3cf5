//! The method verifier, which follows ART's rules.
//!
//! `static_checks` decodes a method into a control-flow graph, and checks the rules that apply even to unreachable
//! code. `inference` then runs the `interpreter` over the graph, on types instead of values, to a fixed point.
//! `linkage` checks the references of reachable instructions, and `monitors` their locking. `explain` builds a
//! detailed message, only after an error.

mod calls;
mod class_rules;
mod decoded;
mod error;
mod execute;
mod explain;
mod file;
mod fuel;
mod heap;
mod inference;
mod interpreter;
mod linkage;
mod monitors;
mod native;
mod records;
mod register_types;
mod resolution_cache;
mod static_checks;
mod subtyping;
mod tries;
mod ty;
mod types;
mod verifier;

pub use file::{DexVerifier, VerifyLevel};
pub use register_types::{Predecessor, RegisterLine, RegisterTypes};
pub use types::{Integral, ReferenceType, RegisterType, Wide};
pub use verifier::MethodVerifier;
