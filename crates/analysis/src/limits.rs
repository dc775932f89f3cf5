//! The limits that bound the time and memory of each analysis.

/// The maximum length of a class descriptor, in bytes: the longest name that a class file can store, with
/// `L` and `;`. A class with a longer descriptor is not added to a hierarchy.
pub(crate) const MAX_DESCRIPTOR_LENGTH: usize = 65_537;
/// The maximum total length of the class descriptors that a hierarchy reads from a DEX file, as a multiple
/// of the file's size. Only overlapping strings can exceed it.
pub(crate) const MAX_DESCRIPTOR_BYTES_PER_FILE_BYTE: usize = 2;
/// The maximum length of an owned member signature, in bytes. A small DEX file can list one long type many
/// times. Class files allow a sixteenth of this.
pub(crate) const MAX_SIGNATURE_LENGTH: usize = 1 << 20;
/// The maximum length of the superclass chain in a query that has no budget.
pub(crate) const MAX_SUPERCLASS_DEPTH: usize = 256;
/// The maximum number of edges that a bounded traversal of a hierarchy follows.
pub(crate) const MAX_TRAVERSAL_EDGES: usize = 512;
/// The cost of following one edge of a hierarchy, in bytes of a budget.
pub(crate) const HIERARCHY_EDGE_COST: usize = 16;

/// The default maximum number of instructions in a control-flow graph. It admits every method that can be lifted.
pub(crate) const MAX_GRAPH_INSTRUCTIONS: usize = 1 << 23;
/// The default maximum number of branch targets and handlers in a control-flow graph. It admits every method that
/// can be lifted.
pub(crate) const MAX_GRAPH_EDGES: usize = 1 << 24;
/// The cost of visiting one instruction or edge in a def-use query, in bytes of a budget.
pub(crate) const DEF_USE_STEP_COST: usize = 4;
/// The maximum monitor depth at a point where paths with different depths join. It bounds the number of times that
/// the depth can decrease, and so the number of iterations. ART tracks no more monitors than this.
pub(crate) const MAX_UNBALANCED_MONITOR_DEPTH: u32 = 32;

/// The maximum number of DEX files in a program. Each link allocates a table for every file, so linking all of
/// them is quadratic in this number.
pub(crate) const MAX_DEX_FILES: usize = 2048;

/// The maximum total length of the names and types in a class file's declarations, as a multiple of its size.
pub(crate) const MAX_CLASS_FILE_EXPANSION: usize = 64;

/// The maximum product of blocks and registers in a method whose `SDK_INT` checks are analyzed.
pub(crate) const MAX_SDK_LEVEL_STATES: usize = 1 << 20;
