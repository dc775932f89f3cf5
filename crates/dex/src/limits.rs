//! Limits that bound the time, memory and stack depth spent on malformed or malicious input.

/// The maximum number of DEX files in a container. Each can share all of the container's strings.
pub const MAX_CONTAINER_MEMBERS: usize = 256;

/// The maximum number of array dimensions in a type descriptor, as in the JVM.
pub const MAX_ARRAY_DIMENSIONS: usize = 255;

/// The maximum nesting depth of arrays and annotations in an encoded value. Compilers stay below ten.
pub const MAX_VALUE_DEPTH: usize = 128;

/// The maximum nesting depth of type arguments in a generic signature, and the maximum number of inner-class
/// segments in one class type.
pub(crate) const MAX_SIGNATURE_DEPTH: usize = 128;

/// The maximum number of statements, code units or debug events in one method, which bounds its memory. A JVM
/// method has at most 65,535 bytes.
pub const MAX_STATEMENTS: usize = 1 << 22;

/// The maximum number of (try, handler) pairs in one method. Real methods stay below a few thousand.
pub const MAX_CATCHES: usize = 1 << 20;

/// The maximum length in bytes of a formatted prototype, which can repeat one long descriptor many times.
/// Java's class files allow a sixteenth of this.
pub(crate) const MAX_METHOD_DESCRIPTOR_BYTES: usize = 1 << 20;

/// The maximum size of the arrays and annotations among one class's static values. Classes can share static
/// values, so unbounded ones would take quadratic time. Valid static values are all scalars.
pub(crate) const MAX_NESTED_STATIC_VALUE_BYTES: usize = 16 << 10;

/// The number of rounds that widen only the branches that are out of range. Widening one branch can push others
/// out of range, so the next round widens all branches, and a contrived chain cannot take quadratic time.
pub(crate) const MAX_INCREMENTAL_WIDENING_ROUNDS: usize = 32;
