//! The ZIP format. The reader follows Android's libziparchive, and the writer aligns stored entries.

mod archive;
pub(crate) mod deflate;
mod directory;
mod multidex;
mod name;
mod normalize;
pub(crate) mod records;
pub(crate) mod rope;
mod stream;
pub(crate) mod writer;

pub use archive::{Archive, CompressionMethod, Entry, is_zip};
pub(crate) use multidex::parse_dex_index;
pub use multidex::{DexEntries, dex_name, is_unloaded_dex};
pub use stream::BundleWriter;
