//! Work limits, and limits on the number and size of diagnostics.

/// The maximum number of errors that a parser reports before it stops.
pub const MAX_ERRORS: usize = 200;

/// The maximum length in bytes of one message, note or label, before escaping. Longer text is truncated.
pub const MAX_MESSAGE_LENGTH: usize = 4000;

/// The maximum length in bytes of source text that a message quotes. Longer text is truncated.
pub const MAX_QUOTE_LENGTH: usize = 120;

/// The maximum number of bytes of a source line that a snippet shows before the start of its span.
pub const MAX_EXCERPT_PREFIX: usize = 120;

/// The maximum number of bytes of a source line that a snippet shows from the start of its span.
pub const MAX_EXCERPT_SUFFIX: usize = 240;

/// The number of bytes that a [`LocalBudget`](crate::LocalBudget) accumulates before it charges the shared budget.
pub(crate) const LOCAL_BUDGET_BATCH_BYTES: usize = 1 << 16;

/// The limit of a [`Budget`](crate::Budget): `base_mebibytes`, plus `per_input_byte` times the input size.
pub(crate) struct WorkLimit {
    pub base_mebibytes: u64,
    pub per_input_byte: u64,
}

pub(crate) const LINKING_WORK: WorkLimit = WorkLimit { base_mebibytes: 64, per_input_byte: 8 };
/// Real files need less than a fifth of this limit.
pub(crate) const READING_WORK: WorkLimit = WorkLimit { base_mebibytes: 64, per_input_byte: 64 };
/// Real files print about ten bytes of text per input byte, and several times that with all register types.
pub(crate) const PRINTING_WORK: WorkLimit = WorkLimit { base_mebibytes: 256, per_input_byte: 200 };
/// Real files reread shared names and lists for less than their own size.
pub(crate) const CHECKING_WORK: WorkLimit = WorkLimit { base_mebibytes: 0, per_input_byte: 32 };
pub(crate) const VERIFYING_WORK: WorkLimit = WorkLimit { base_mebibytes: 1024, per_input_byte: 128 };
