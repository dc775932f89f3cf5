//! The DEX format. This crate does no I/O.
//!
//! | To | Use |
//! |---|---|
//! | Read a file without copying it | [`DexFile`], then [`Class`], [`Code`], [`Instruction`] and [`Value`] |
//! | Add pool entries and write the file again | [`Interner`] and [`build_dex`] |
//! | Edit a method | [`Body::lift`], then [`Lowering`] into a [`Fragment`] |
//! | Write a file from any selection of classes and members | [`Linker`] |
//!
//! A file is rebuilt by linking: items are copied from their sources with renumbered indices, so the cost is
//! close to that of a copy, and unmodified items are preserved.

mod code;
mod compact;
pub mod descriptor;
mod edit;
mod encoding;
mod format;
mod limits;
mod link;
mod overflow;
mod packing;
mod read;

pub use code::{
    AccessType, BinaryOperator, Condition, DecodedElement, EncodeError, Format, IndexOperand, Instruction,
    Instructions, InvokeKind, NanBias, NumericType, Opcode, OpcodeKind, Operand, Payload, RegisterKind,
    UnaryOperator, Undecoded,
};
pub use compact::{ConvertedDex, convert_compact_dex, is_compact_dex};
pub use dexsmith_base::{Error, ItemRef, MemberRef, Mutf8, Mutf8Buf, Result};
pub use edit::{
    Body, Catch, Checkpoint, Fragment, FragmentFile, Label, LabelIndex, LowerError, LowerErrorKind, Lowering,
    MemberKey, Node, RegisterShift, Revision, Statement, TryRange,
};
pub use encoding::{Cursor, leb128};
pub use format::{
    AccessFlags, AnnotationOff, AnnotationSetOff, CallSiteIdx, Checksums, Class, CodeOff, DebugOff,
    Declaration, Field, FieldIdx, Method, MethodHandleIdx, MethodIdx, ParameterSetsOff, PerPool, Pool,
    PoolIndex, ProtoIdx, Reference, SourceId, StringIdx, TypeIdx, TypeListOff, Value, ValueOff, Version,
    adler32, names, raw, sha1, update_checksums,
};
pub use limits::{MAX_ARRAY_DIMENSIONS, MAX_CATCHES, MAX_CONTAINER_MEMBERS, MAX_STATEMENTS, MAX_VALUE_DEPTH};
pub use link::{
    EntryHandle, Interner, Linker, Marker, PoolRetention, Renumbering, Requirement, Split, build_dex,
    required_version,
};
pub use overflow::Overflow;
pub use packing::{Packing, UnmappedData};
pub use read::{
    Annotation, CallSite, ClassData, Code, DebugEvent, DebugEvents, DebugInfo, DexFile, Directory,
    EncodedMember, EncodedValue, EncodedValues, FieldId, HandleKind, Handler, Handlers, MemberList,
    MethodHandle, MethodId, Proto, Try, TypeList, Visibility, detect_unsupported_format,
};
