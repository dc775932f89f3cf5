//! Checks that `verify --structure` agrees on mutated files with `dexdump -c`, which runs ART 11's DEX file
//! verifier.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Deserializer, Value};

use crate::conformance::Case;
use crate::conformance::harness::Harness;
use crate::process::{CommandExt, format_excerpt};
use crate::workspace;

const MUTANTS_PER_FILE: u64 = 200;
const MAX_FILE_SIZE: usize = 11_000;

/// The checks that ART added after version 11, each as a dexsmith rule and a substring of its message.
const NEWER_CHECKS: [(&str, &str); 4] = [
    // CheckValidOffsetAndSize: the end of a section must be within the file too.
    ("header-range", "too near the end of the file"),
    // CheckIntraClassDataItemFields
    ("duplicate-member", "both static and not"),
    // CheckInterAnnotationSetItem
    ("item-offset", "annotation_off is 0x0,"),
    // CheckMap: a data section's offset is no longer rounded up.
    ("alignment", ""),
];

// Offsets in the header.
const VERSION: Range<usize> = 4..7;
const CHECKSUM: Range<usize> = 8..12;
const FILE_SIZE: usize = 0x20;
const MAP_OFF: usize = 0x34;

pub fn build_mutation_cases(harness: &Harness) -> Result<Vec<Case<'_>>> {
    let mut cases = vec![Case::new("a file with every section", |directory| {
        let (source, dex) =
            (workspace::resolve_path("crates/verify/tests/it/file/sample.smali"), directory.join("in.dex"));
        dexsmith!(harness, "assemble", "--no-verify", source, "-o", dex).run()?;
        check_mutants(harness, &dex, directory)
    })];
    let small = harness.readable_dex_files().filter(|dex| dex.size <= MAX_FILE_SIZE);
    cases.extend(
        small.map(|dex| Case::new(&dex.name, |directory| check_mutants(harness, &dex.path, directory))),
    );
    Ok(cases)
}

fn check_mutants(harness: &Harness, dex: &Path, directory: &Path) -> Result<()> {
    harness.run_dexdump(dex)?;
    let original = fs::read(dex)?;
    let sections = find_sections(&original);
    let mut mutants = Vec::new();
    for seed in 0..MUTANTS_PER_FILE {
        let mutant = mutate(&original, &sections, &mut Rng::with_seed(seed ^ (original.len() as u64) << 32));
        mutants.push(workspace::write_file(directory, &format!("{seed}.dex"), mutant)?);
    }
    let report =
        dexsmith!(harness, "verify", "--structure", "--json").args(&mutants).read_stdout_with_status(&[1])?;
    let findings: Vec<Value> = Deserializer::from_slice(&report).into_iter().collect::<Result<_, _>>()?;
    for mutant in &mutants {
        let name = mutant.to_string_lossy();
        let errors =
            findings.iter().filter(|finding| finding["file"] == *name && finding["severity"] == "error");
        let changes = format_changes(&original, &fs::read(mutant)?);
        expect_same_result(mutant, &errors.collect::<Vec<_>>()).context(changes)?;
    }
    Ok(())
}

fn expect_same_result(mutant: &Path, errors: &[&Value]) -> Result<()> {
    let dexdump_output = command!("dexdump", "-c", mutant).capture_output()?;
    if !dexdump_output.status.success() {
        ensure!(!errors.is_empty(), "only dexdump rejects it\n{}", format_excerpt(&dexdump_output.stderr));
        return Ok(());
    }
    for error in errors {
        let message = error["message"].as_str().unwrap_or_default();
        let is_newer =
            NEWER_CHECKS.iter().any(|&(rule, part)| error["rule"] == rule && message.contains(part));
        ensure!(is_newer, "only dexsmith rejects it\n{error}");
    }
    Ok(())
}

/// Formats the offset and new value of each changed byte, which is enough to reproduce `mutant`.
fn format_changes(original: &[u8], mutant: &[u8]) -> String {
    let changed = (0..mutant.len()).filter(|&offset| mutant[offset] != original[offset]);
    changed.map(|offset| format!("{offset:#x}={:#04x}", mutant[offset])).collect::<Vec<_>>().join(" ")
}

/// Mutates one randomly chosen section, so that small sections are mutated as often as large ones.
fn mutate(original: &[u8], sections: &[Range<usize>], random: &mut Rng) -> Vec<u8> {
    let mut dex = original.to_vec();
    let section = &sections[random.usize(..sections.len())];
    let (offset, source_offset) = (random.usize(section.clone()), random.usize(section.clone()));
    let aligned = |offset: usize| offset.min(original.len() - 4) & !3;
    match random.u8(..8) {
        0 | 1 => dex[offset] ^= 1 << random.u8(..8),
        2 => dex[offset] = random.u8(..),
        3 => dex[offset] = dex[offset].wrapping_add_signed(if random.bool() { 1 } else { -1 }),
        4 => dex[offset] = 0,
        5 => dex[offset] = dex[source_offset],
        6 => dex.copy_within(aligned(source_offset)..aligned(source_offset) + 4, aligned(offset)),
        _ => {
            let old = read_u32(&dex, aligned(offset));
            let boundary_values = [0, u32::MAX, 0xffff, 0x1_0000, old.wrapping_add(4), old.wrapping_sub(4)];
            dex[aligned(offset)..][..4]
                .copy_from_slice(&boundary_values[random.usize(..boundary_values.len())].to_le_bytes());
        }
    }
    if random.u8(..4) == 0 {
        dex[VERSION].copy_from_slice([b"035", b"037", b"038", b"039"][random.usize(..4)]);
    }
    let checksum = simd_adler32::adler32(&&dex[CHECKSUM.end..]);
    dex[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
    dex
}

/// Returns the byte range of each map item, excluding the magic and the checksums.
fn find_sections(dex: &[u8]) -> Vec<Range<usize>> {
    let map = read_u32(dex, MAP_OFF) as usize;
    let starts = (0..read_u32(dex, map) as usize).map(|entry| read_u32(dex, map + 12 + 12 * entry) as usize);
    let bounds: Vec<_> = starts.map(|start| start.max(FILE_SIZE)).chain([dex.len()]).collect();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).filter(|section| !section.is_empty()).collect()
}

fn read_u32(dex: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes([dex[offset], dex[offset + 1], dex[offset + 2], dex[offset + 3]])
}
