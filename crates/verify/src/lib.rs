//! A verifier for Android's rules on DEX files and bytecode, an annotated dump, and header repair.

mod bit_set;
mod dump;
mod layout;
mod limits;
mod method;
mod pointers;
mod references;
mod repair;
mod structure;

pub use dexsmith_base::{Diagnostic, Rule, Severity};
pub use dump::{Dump, DumpFormat};
pub use limits::{MAX_CONTAINER_MEMBERS, MAX_STRUCTURE_FINDINGS};
pub use method::{
    DexVerifier, Integral, MethodVerifier, Predecessor, ReferenceType, RegisterLine, RegisterType,
    RegisterTypes, VerifyLevel, Wide,
};
pub use repair::{Change, RecoveredDex, RepairedDex, recover_header, repair};
pub use structure::{check_structure, check_structure_without_checksums};
