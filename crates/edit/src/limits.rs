//! The limits on an edit's work and output.

/// The maximum number of verifier diagnostics that one edit reports. Locating each one rereads its source file.
pub(crate) const MAX_DIAGNOSTICS: usize = 200;

/// The maximum number of subtypes that are checked for a missing implementation of one method.
pub(crate) const MAX_CHECKED_SUBTYPES: usize = 64;

/// The maximum number of references that impact analysis compares with added members. Beyond it, verifying every
/// class is cheaper.
pub(crate) const MAX_IMPACT_CANDIDATES: usize = 4096;

/// The cost of adding one member or one parameter type to a rename's symbol table, in bytes of a budget.
pub(crate) const SYMBOL_COST: usize = 64;

/// The maximum length of a reference in a rename's report, in bytes. A small file can list one long type many times.
pub(crate) const MAX_REPORTED_REFERENCE_LENGTH: usize = 4096;

/// The maximum number of types in a native method's prototype that a rename inspects. A valid prototype has no more.
pub(crate) const MAX_NATIVE_PROTO_TYPES: usize = 256;

/// The maximum number of methods that the error for an unexpected match count lists.
pub(crate) const MAX_LISTED_METHODS: usize = 10;

/// The number of times that a transaction scans a class's members before it indexes them.
pub(crate) const MAX_SCANS_WITHOUT_INDEX: usize = 16;

/// The minimum number of members of an indexed class. Scanning fewer costs no more than a lookup.
pub(crate) const MIN_INDEXED_MEMBERS: usize = 64;

/// The maximum number of a class's members that are updated one by one in the hierarchy. Beyond it, redefining the
/// class is cheaper.
pub(crate) const MAX_HIERARCHY_MEMBER_UPDATES: usize = 256;

/// The maximum number of the app's methods through which a rename follows a constant to a reflection API.
pub(crate) const MAX_REFLECTION_WRAPPER_DEPTH: usize = 4;

/// The maximum number of missing items, and of APIs above minSdk, that one edit warns about individually.
pub(crate) const MAX_REFERENCE_WARNINGS: usize = 10;

/// The maximum number of missing items for which one edit searches the nearest names.
pub(crate) const MAX_SUGGESTION_SEARCHES: usize = 10;

/// The maximum number of members that are compared with the name of a missing one.
pub(crate) const MAX_SUGGESTED_MEMBERS: usize = 4096;

/// The maximum length of a call chain from an `SDK_INT` check to the instruction that it guards.
pub(crate) const MAX_GUARD_CALL_DEPTH: usize = 4;

/// The maximum length, in code units, of a boolean method that is analyzed as an `SDK_INT` check.
pub(crate) const MAX_GUARD_PREDICATE_LENGTH: usize = 128;

/// The maximum number of uses of one missing item that an edit reports as errors.
pub(crate) const MAX_ERRORS_PER_REFERENCE: usize = 5;
