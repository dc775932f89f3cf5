//! The limits that bound this crate's time, memory and output on hostile input.

/// The maximum number of instructions in a verified method.
pub(crate) const MAX_METHOD_INSTRUCTIONS: usize = 1 << 20;
/// The maximum number of code units, including payloads, in a verified method.
pub(crate) const MAX_METHOD_CODE_UNITS: usize = 1 << 23;
/// The maximum number of branch targets and handlers in a verified method. Checking that many consumes at least
/// [`MAX_METHOD_FUEL`].
pub(crate) const MAX_METHOD_EDGES: usize = MAX_METHOD_FUEL / (4 * STEP_FUEL);
/// The maximum number of register types stored for a method: the registers in use times the number of blocks.
pub(crate) const MAX_STORED_REGISTER_TYPES: usize = 1 << 23;
/// The maximum fuel for one method. One unit of fuel is the comparison of two register types.
pub(crate) const MAX_METHOD_FUEL: usize = 1 << 28;
/// The fuel for decoding or executing one instruction, or for any operation of similar cost.
pub(crate) const STEP_FUEL: usize = 16;
/// The fuel for each byte of a finding, so that the work limits also bound the output.
pub(crate) const FUEL_PER_FINDING_BYTE: usize = 24;
/// The fuel that a thread may consume before it charges the file's shared budget.
pub(crate) const FUEL_BATCH_SIZE: u64 = 1 << 20;
/// The maximum number of definitions that a type error lists as the origin of a value.
pub(crate) const MAX_LISTED_DEFINITIONS: usize = 4;
/// The maximum number of definitions that are replayed to find the types that they wrote.
pub(crate) const MAX_REPLAYED_DEFINITIONS: usize = 16;

pub use dexsmith_dex::MAX_CONTAINER_MEMBERS;
/// The number of container members that are checked in parallel. It bounds the findings held before truncation.
pub(crate) const CONTAINER_MEMBER_BATCH_SIZE: usize = 8;
/// The maximum number of errors, and of warnings, that a structure check lists.
pub const MAX_STRUCTURE_FINDINGS: usize = 1000;
/// The maximum number of errors, and of warnings, for one section, so that one corrupt section does not hide the
/// findings of the others.
pub(crate) const MAX_FINDINGS_PER_SECTION: usize = 100;
/// The budget charge for each list entry that is searched for offsets. It allows one entry per input byte, which
/// only overlapping items can exceed.
pub(crate) const BYTES_CHARGED_PER_POINTER: usize = 32;

/// The maximum length in bytes of a pool entry in a message or a dump. Entries are shared, so without a limit a
/// small file could produce output of any size.
pub(crate) const MAX_DISPLAYED_REFERENCE_LENGTH: usize = 1024;
/// The maximum length in bytes of the structured item of a finding in code. It is above any real reference.
pub(crate) const MAX_FINDING_ITEM_LENGTH: usize = 16 << 10;

/// The maximum number of structure checks that a repair runs to find nonzero padding. Each check lists a limited
/// number of findings, so a file with much nonzero padding needs several.
pub(crate) const MAX_PADDING_ROUNDS: usize = 32;
/// The maximum number of items that may start inside an item of a dump before its own length is ignored.
pub(crate) const MAX_ITEM_OVERLAPS: usize = 3;

/// The maximum number of methods of `Object` whose names are looked up in each DEX file.
pub(crate) const MAX_INDEXED_OBJECT_METHODS: usize = 64;
