//! The printer. The expected text is baksmali's, except in tests of information that baksmali loses.

mod comments;
mod file_names;
mod malformed;
mod round_trip;
mod text;
