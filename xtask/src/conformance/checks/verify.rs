//! Checks `verify` and `dump` on real files.

use std::fs;

use anyhow::{Result, ensure};

use crate::conformance::Case;
use crate::conformance::harness::{Dex, Harness, Input};
use crate::process::CommandExt;

/// Checks that real apps have no errors, and that the files with invalid code have at least one.
pub fn build_verify_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    let case = |app: &'a Input| {
        Case::new(app, move |_| {
            if app.has_invalid_code() {
                return dexsmith!(harness, "verify", app.path).read_stdout_with_status(&[1]).map(drop);
            }
            harness.expect_verified(&app.path)
        })
    };
    Ok(harness.apps.iter().map(case).collect())
}

/// Checks that `dump` prints every byte of the file exactly once, in order.
pub fn build_dump_cases<'a>(harness: &'a Harness) -> Result<Vec<Case<'a>>> {
    let case = |dex: &'a Dex| {
        Case::new(&dex.name, move |_| {
            let (file, dump) = (fs::read(&dex.path)?, dexsmith!(harness, "dump", dex.path).read_stdout()?);
            let mut expected_offset = 0;
            for (offset, bytes) in dump.lines().filter_map(parse_row) {
                ensure!(
                    offset == expected_offset,
                    "the row after byte {expected_offset:#x} is at {offset:#x}"
                );
                ensure!(
                    file[expected_offset..].starts_with(&bytes),
                    "the row at {offset:#x} shows other bytes"
                );
                expected_offset += bytes.len();
            }
            ensure!(
                expected_offset == file.len(),
                "the dump ends at {expected_offset:#x} of {:#x}",
                file.len()
            );
            Ok(())
        })
    };
    Ok(harness.dex_files.iter().map(case).collect())
}

/// Parses the offset and bytes of a row such as `00000020  28 02 00 00              file_size = 552`.
fn parse_row(line: &str) -> Option<(usize, Vec<u8>)> {
    let mut columns = line.split("  ");
    let offset = usize::from_str_radix(columns.next()?, 16).ok()?;
    let bytes = columns.next()?.split(' ').map(|byte| u8::from_str_radix(byte, 16).ok());
    Some((offset, bytes.collect::<Option<_>>()?))
}
