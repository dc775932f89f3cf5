//! The format's data types, which the reader and the writer share.

mod access;
pub(crate) mod checksum;
mod class;
mod index;
pub mod names;
pub mod raw;
mod value;
mod version;

pub use access::{AccessFlags, Declaration};
pub use checksum::{Checksums, adler32, sha1, update_checksums};
pub use class::{Class, Field, Method, SourceId};
pub use index::{
    AnnotationOff, AnnotationSetOff, CallSiteIdx, CodeOff, DebugOff, FieldIdx, MethodHandleIdx, MethodIdx,
    ParameterSetsOff, PerPool, Pool, PoolIndex, ProtoIdx, Reference, StringIdx, TypeIdx, TypeListOff,
    ValueOff,
};
pub use value::Value;
pub use version::Version;
