//! The byte-level encodings that all other structures use.

mod cursor;
pub mod leb128;

pub use cursor::Cursor;
