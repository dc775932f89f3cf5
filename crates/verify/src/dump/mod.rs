//! An annotated dump: every byte of a file exactly once, in order, next to its meaning.
//!
//! One set of decoders reports each item field by field to a [`Sink`]. With a sink that ignores
//! the fields, they partition the file into regions; with other sinks, they print a region or find the
//! references to it.

mod class;
mod code;
mod fields;
mod instruction;
mod printer;
mod regions;
mod tables;
mod values;

use std::borrow::Cow;
use std::fmt::Arguments;
use std::io::{self, Write};
use std::ops::Range;

use dexsmith_dex::raw::Header;
use dexsmith_dex::{DexFile, Result};
use rayon::prelude::*;

use self::fields::{Link, Sink};
use self::printer::Printer;
use self::regions::{Region, RegionKind};
use crate::MAX_CONTAINER_MEMBERS;

/// The approximate number of input bytes that one parallel task prints.
const TASK_BYTES: usize = 16 << 10;
/// The number of tasks whose text is buffered at once.
const BATCH_TASKS: usize = 16;

/// The output format of a dump.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DumpFormat {
    /// Columns of offset, bytes and meaning.
    Text,
    /// One JSON object per line, whose `kind` is `section`, `item`, `field`, `note` or `referrer`.
    JsonLines,
}

/// A valid or malformed DEX file or container, partitioned into its items and the gaps between them.
///
/// ```
/// use dexsmith_verify::{Dump, DumpFormat};
/// # let bytes = dexsmith_dex::build_dex(&dexsmith_dex::Interner::default())?;
///
/// let mut text = Vec::new();
/// Dump::new(&bytes)?.write(DumpFormat::Text, &mut text)?;
/// assert!(String::from_utf8(text)?.contains("endian_tag = 0x12345678"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Dump<'a> {
    /// The bytes that are displayed.
    bytes: &'a [u8],
    /// The same bytes with a recovered header, used to locate items and resolve indices.
    recovered: Cow<'a, [u8]>,
    regions: Vec<Region>,
}

impl<'a> Dump<'a> {
    /// Locates the items. Fails only if `bytes` is not recognizable as a DEX file.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let _span = tracing::debug_span!("locate items", size = bytes.len()).entered();
        let recovered = match bytes.starts_with(b"dex\n") && bytes.len() < size_of::<Header>() {
            true => [bytes, &[0; size_of::<Header>()]].concat().into(),
            // A rebuilt map is not part of the file.
            false => Some(crate::recover_header(bytes)?)
                .filter(|dex| !dex.had_no_map)
                .map_or(bytes.into(), |dex| dex.bytes),
        };
        let regions = regions::partition(bytes, &read_members(&recovered));
        Ok(Self { bytes, recovered, regions })
    }

    /// Writes a table of the sections, followed by the whole file. `out` does not need to be buffered.
    pub fn write(&self, format: DumpFormat, mut out: impl Write) -> io::Result<()> {
        let members = read_members(&self.recovered);
        let mut printer = Printer::new(self.bytes, &members, format, Some(&mut out));
        printer.write_section_table(&self.regions);
        printer.finish()?;
        // The text of a huge region is streamed instead of buffered.
        let is_huge = |region: &Region| region.range.len() > 4 * TASK_BYTES;
        let tasks: Vec<_> = self
            .regions
            .chunk_by(|previous, next| {
                previous.range.start / TASK_BYTES == next.range.start / TASK_BYTES && !is_huge(next)
            })
            .collect();
        let print = |task: &[Region], out: Option<&mut dyn Write>| {
            let mut printer = Printer::new(self.bytes, &members, format, out);
            task.iter().for_each(|region| printer.write_region(region));
            printer.finish()
        };
        for batch in tasks
            .chunk_by(|previous, next| !is_huge(&previous[0]) && !is_huge(&next[0]))
            .flat_map(|run| run.chunks(BATCH_TASKS))
        {
            match batch {
                [only] => _ = print(only, Some(&mut out))?,
                _ => {
                    let texts: io::Result<Vec<_>> = batch.par_iter().map(|task| print(task, None)).collect();
                    texts?.iter().try_for_each(|text| out.write_all(text))?;
                }
            }
        }
        Ok(())
    }

    /// Writes the item or gap that contains the byte at `offset`, with that byte's field marked, followed by
    /// every field that refers to it by offset or by index.
    ///
    /// An offset past the end is an error of the kind [`InvalidInput`](io::ErrorKind::InvalidInput).
    pub fn write_at(&self, offset: usize, format: DumpFormat, mut out: impl Write) -> io::Result<()> {
        let index = self.regions.partition_point(|region| region.range.end <= offset);
        let region = self.regions.get(index).ok_or_else(|| {
            let message =
                format!("offset {offset:#x} is past the file's last byte, {:#x}", self.bytes.len() - 1);
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        let members = read_members(&self.recovered);
        let mut printer = Printer::new(self.bytes, &members, format, Some(&mut out));
        printer.mark(offset);
        printer.write_region(region);
        let mut is_first = true;
        for other in &self.regions {
            let on_match = |field_offset, name: &str| {
                printer.write_referrer(field_offset, name, other, std::mem::take(&mut is_first))
            };
            _ = other.decode(
                self.bytes,
                &members,
                &mut ReferrerSink { target: region, source: other, members: &members, on_match },
            );
        }
        if is_first {
            printer.write_no_referrers();
        }
        printer.finish().map(drop)
    }
}

/// Returns each DEX file of a container, up to the first unreadable header.
fn read_members(bytes: &[u8]) -> Vec<DexFile<'_>> {
    let next = |dex: &DexFile<'_>| DexFile::parse_lenient(bytes, dex.next_member().ok()??).ok();
    std::iter::successors(DexFile::parse_lenient(bytes, 0).ok(), next).take(MAX_CONTAINER_MEMBERS).collect()
}

/// A sink that reports the fields of the region `source` that refer to the region `target`.
struct ReferrerSink<'p, F> {
    target: &'p Region,
    source: &'p Region,
    members: &'p [DexFile<'p>],
    on_match: F,
}

impl<F: FnMut(usize, &str)> Sink for ReferrerSink<'_, F> {
    fn emit_field(&mut self, _: Range<usize>, _: &str, _: Arguments<'_>) {}

    fn emit_link(&mut self, field_offset: usize, name: &str, link: Link) {
        let is_match = match link {
            Link::Offset(offset) => self.target.range.contains(&(offset as usize)),
            Link::Index(entry) => {
                let row = tables::get_row_offset(&self.members[self.source.member], entry);
                matches!(self.target.kind, RegionKind::Item(_)) && row == Some(self.target.range.start)
            }
        };
        if is_match {
            (self.on_match)(field_offset, name);
        }
    }
}
