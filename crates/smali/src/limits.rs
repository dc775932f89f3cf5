//! Limits on the input of the parser and on the output of the printer.

/// The maximum size in bytes of one source. The largest classes of real apps take a few megabytes.
pub const MAX_SOURCE_SIZE: usize = 256 << 20;

/// The maximum number of classes, members and parts of a patch in one source. Each takes far more memory than
/// its text.
pub(crate) const MAX_DECLARATIONS: usize = 1 << 20;

/// The maximum number of encoded values and payload entries in one source. Two bytes of text can produce eight
/// bytes of array data, or more of a switch.
pub(crate) const MAX_ELEMENTS: usize = 1 << 24;

/// The maximum length of a reference whose parse result is cached. It bounds the search for the end of a very
/// long line.
pub(crate) const MAX_CACHE_KEY_LENGTH: usize = 1024;

/// The maximum number of parameters of a prototype, which is the maximum number of registers in a frame.
pub(crate) const MAX_PARAMETERS: usize = u16::MAX as usize;

/// The maximum number of labels that an undefined label is compared with to find a suggestion.
pub(crate) const MAX_LABEL_SUGGESTION_CANDIDATES: usize = 1024;

/// The maximum size in bytes of one class's text. It is far above real classes, but a small file can reference
/// one huge item many times.
pub const MAX_CLASS_TEXT: usize = 128 << 20;

/// The maximum number of warnings for one class. Its text still has a comment for every error.
pub const MAX_CLASS_WARNINGS: usize = 1000;

/// The maximum number of switch cases and handlers in one printed method. It bounds the work on payloads and
/// handler lists that are shared many times.
pub(crate) const MAX_TARGETS: usize = 1 << 22;

/// The maximum size in bytes of a printer's reference cache, of which each thread has one. Entries that do not
/// fit are formatted on each use.
pub(crate) const MAX_REFERENCE_CACHE_SIZE: usize = 4 << 20;

/// The maximum number of entries in a printer's cache of floating-point comments.
pub(crate) const MAX_CACHED_LITERAL_COMMENTS: usize = 1 << 14;

/// The maximum length in bytes of a file name. File systems allow 255, and a suffix such as `.65535` needs six.
pub(crate) const MAX_FILE_NAME_BYTES: usize = 249;
