//! Constructors for the errors that several modules report. No error contains a password or a key.

use std::fmt::Display;

use crate::Error;

/// Returns the error for an archive that Android would not open.
pub(crate) fn create_archive_error(reason: impl Display) -> Error {
    Error::malformed(format_args!("not a valid archive: {reason}"))
}

/// Returns the error for a problem in the entry `name`.
pub(crate) fn create_entry_error(name: &str, reason: impl Display) -> Error {
    Error::malformed(format_args!("entry {name:?}: {reason}"))
}

/// Returns the error for APKs that Android would not install together.
pub(crate) fn create_splits_error(reason: impl Display) -> Error {
    Error::malformed(format_args!("invalid set of split APKs: {reason}"))
}
