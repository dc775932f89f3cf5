//! Reads archives independently of dexsmith.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rawzip::ZipArchive;

use crate::process::CommandExt;

/// An entry with its raw, still compressed data.
#[derive(PartialEq)]
pub struct Entry {
    pub name: String,
    pub compressed: Vec<u8>,
}

/// Reads the entries of `archive`, in central directory order.
pub fn read_entries(archive: &Path) -> Result<Vec<Entry>> {
    let bytes = fs::read(archive)?;
    let archive = ZipArchive::from_slice(&bytes)?;
    let entries = archive.entries().map(|header| {
        let header = header?;
        Ok(Entry {
            name: String::from_utf8_lossy(header.file_path().as_ref()).into_owned(),
            compressed: archive.get_entry(header.wayfinder())?.data().to_vec(),
        })
    });
    entries.collect()
}

/// Returns the DEX files that Android loads from `input`, in load order. Those in an archive are extracted to
/// `directory`.
pub fn extract_dex_files(input: &Path, directory: &Path) -> Result<Vec<PathBuf>> {
    if input.extension().is_some_and(|extension| extension == "dex") {
        return Ok(vec![input.to_owned()]);
    }
    // Status 11 means that nothing matches, as in an APK that has only resources.
    command!("unzip", "-q", input, "classes*.dex", "-d", directory).read_stdout_with_status(&[0, 11])?;
    let names =
        ["classes.dex".to_owned()].into_iter().chain((2..).map(|number| format!("classes{number}.dex")));
    Ok(names.map(|name| directory.join(name)).take_while(|file| file.exists()).collect())
}
