//! The method verifier and the class hierarchy.

mod changes;
mod code_units;
mod hierarchy;
mod hostile;
mod register_types;
