//! Decodes an APK to a tree of source files, and builds one from such a tree. The layout is Apktool 3's.
//!
//! A tree that [`App::decode`] writes also has the original APK and the digest of each file. Building it compiles
//! only the files whose digests differ, and copies the rest from that APK.

mod build;
mod changes;
mod code;
mod decode;
pub(crate) mod files;
mod index;
mod metadata;

use std::path::{Path, PathBuf};

pub use build::{BuildOptions, BuildReport};
use bytes::Bytes;
pub use decode::{DecodeOptions, DecodeReport};
use dexsmith_apk::Changes;
use dexsmith_resources::RESOURCES;

use crate::{App, Error, Result};

const METADATA_PATH: &str = "apktool.yml";
const INDEX_PATH: &str = "original/dexsmith/index.txt";
const ORIGINAL_APK_PATH: &str = "original/dexsmith/original.apk";

/// Returns true if `path` is the root of a tree that dexsmith or Apktool has decoded.
fn is_tree(path: &Path) -> bool {
    path.join(METADATA_PATH).is_file()
}

/// Reads the resource table of each of the framework APKs at `paths`.
fn read_framework_tables(paths: &[PathBuf]) -> Result<Vec<(String, Bytes)>> {
    let read_table = |path: &PathBuf| {
        let framework = App::open(path)?;
        let table = framework.get_base_apk()?.read_entry_after(&Changes::new(), RESOURCES)?;
        let missing =
            || Error::invalid_operation("a framework needs a resource table").in_file(path.display());
        Ok((format!("{}/{RESOURCES}", path.display()), table.ok_or_else(missing)?))
    };
    paths.iter().map(read_table).collect()
}
