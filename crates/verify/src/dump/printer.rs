//! Writes regions and their fields as text columns or as JSON Lines.

use std::collections::BTreeMap;
use std::fmt::{self, Arguments, Display, Write as _};
use std::io::{self, Write};
use std::ops::Range;

use dexsmith_base::Thousands;
use dexsmith_dex::DexFile;
use dexsmith_dex::raw::Section;

use super::DumpFormat::{self, JsonLines, Text};
use super::fields::Sink;
use super::regions::{Region, RegionKind};
use crate::layout::is_data_section;
use crate::references::display_reference;

const BYTES_PER_LINE: usize = 8;
/// The width of the offset, the mark and the hex bytes, including the spaces between them.
const MARGIN: usize = 8 + 2 + 3 * BYTES_PER_LINE + 1;
const MAX_INDENT: usize = 16;
const FLUSH_THRESHOLD: usize = 1 << 18;
const DIGITS: &[u8; 16] = b"0123456789abcdef";

pub(super) struct Printer<'p, 'w> {
    bytes: &'p [u8],
    members: &'p [DexFile<'p>],
    format: DumpFormat,
    text: Vec<u8>,
    scratch: String,
    /// The writer that the text is streamed to. Without one, [`finish`](Self::finish) returns all of the
    /// text.
    out: Option<&'w mut dyn Write>,
    write_error: Option<io::Error>,
    depth: usize,
    marked_offset: Option<usize>,
}

/// Adapts a byte buffer to `fmt::Write`.
struct ByteWriter<'t>(&'t mut Vec<u8>);

impl fmt::Write for ByteWriter<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn to_hex_digits(byte: u8) -> [u8; 2] {
    [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]
}

fn get_kind_name(kind: RegionKind) -> &'static str {
    match kind {
        RegionKind::Item(section) | RegionKind::Malformed(section) | RegionKind::Overlap(section, _) => {
            section.name()
        }
        RegionKind::Padding => "padding",
        RegionKind::Gap => "gap",
    }
}

impl<'p, 'w> Printer<'p, 'w> {
    pub fn new(
        bytes: &'p [u8],
        members: &'p [DexFile<'p>],
        format: DumpFormat,
        out: Option<&'w mut dyn Write>,
    ) -> Self {
        let (text, scratch) = (Vec::with_capacity(2 * FLUSH_THRESHOLD), String::new());
        Self { bytes, members, format, text, scratch, out, write_error: None, depth: 0, marked_offset: None }
    }

    /// Marks the field that contains the byte at `offset`.
    pub fn mark(&mut self, offset: usize) {
        self.marked_offset = Some(offset);
    }

    /// Flushes, and returns the text that was not streamed to a writer.
    pub fn finish(mut self) -> io::Result<Vec<u8>> {
        self.flush();
        self.write_error.map_or(Ok(self.text), Err)
    }

    fn flush(&mut self) {
        if let Some(out) = &mut self.out {
            self.write_error = self.write_error.take().or_else(|| out.write_all(&self.text).err());
            self.text.clear();
        }
    }

    fn write_text(&mut self, text: Arguments<'_>) {
        _ = ByteWriter(&mut self.text).write_fmt(text);
    }

    fn end_line(&mut self) {
        self.text.extend_from_slice(if self.format == JsonLines { b"}\n" } else { b"\n" });
        if self.text.len() >= FLUSH_THRESHOLD {
            self.flush();
        }
    }

    fn start_object(&mut self, kind: &str, offset: usize) {
        self.write_text(format_args!(r#"{{"kind":"{kind}","offset":{offset}"#));
    }

    fn write_json_string(&mut self, key: &str, value: impl Display) {
        self.scratch.clear();
        _ = write!(self.scratch, "{value}");
        self.write_text(format_args!(r#","{key}":"#));
        _ = serde_json::to_writer(&mut self.text, &self.scratch);
    }

    /// Writes the first offset, the count and the size of each kind of region.
    pub fn write_section_table(&mut self, regions: &[Region]) {
        let mut totals = BTreeMap::new();
        for region in regions.iter().filter(|region| !region.range.is_empty()) {
            let (_, count, size) =
                totals.entry(get_kind_name(region.kind)).or_insert((region.range.start, 0, 0));
            (*count, *size) = (*count + 1, *size + region.range.len());
        }
        let mut rows: Vec<_> = totals.into_iter().collect();
        rows.sort_by_key(|&(name, (start, ..))| (matches!(name, "padding" | "gap"), start));
        if self.format == Text {
            self.write_text(format_args!(
                "offset    {:27} {:>9} {:>13}  share\n",
                "section", "items", "bytes"
            ));
        }
        for (name, (start, count, size)) in rows {
            if self.format == Text {
                let (count, share) = (Thousands(count), 100.0 * size as f64 / self.bytes.len() as f64);
                self.write_text(format_args!(
                    "{start:08x}  {name:27} {count:>9} {:>13} {share:5.1}%",
                    Thousands(size)
                ));
            } else {
                self.start_object("section", start);
                self.write_text(format_args!(r#","size":{size},"type":"{name}","items":{count}"#));
            }
            self.end_line();
        }
    }

    pub fn write_region(&mut self, region: &Region) {
        match region.kind {
            RegionKind::Padding => self.emit_field(region.range.clone(), "", format_args!("padding")),
            RegionKind::Overlap(_, start) => {
                let title = format_title(self.members, region);
                self.write_note(
                    start,
                    format_args!("an offset also puts a {title} at {start:#x}, inside the above"),
                );
            }
            RegionKind::Gap => {
                self.write_heading(region);
                self.emit_raw(region.range.clone(), "");
            }
            RegionKind::Item(_) | RegionKind::Malformed(_) => {
                self.write_heading(region);
                let (emitted_end, _) = region.decode(self.bytes, self.members, self);
                self.emit_raw(emitted_end..region.range.end, "");
                if matches!(region.kind, RegionKind::Malformed(_)) {
                    self.write_note(
                        region.range.end,
                        format_args!("the item is malformed or truncated from here on"),
                    );
                }
            }
        }
    }

    fn write_heading(&mut self, region: &Region) {
        let is_unused = match region.kind {
            RegionKind::Item(section) => {
                is_data_section(section) && section != Section::HiddenApi && region.owner.is_none()
            }
            _ => false,
        };
        if self.format == Text {
            self.write_text(format_args!("\n{}", format_title(self.members, region)));
            if region.kind == RegionKind::Gap {
                self.write_text(format_args!(
                    " of {} bytes that belong to no item",
                    Thousands(region.range.len())
                ));
            }
            self.text.extend_from_slice(if is_unused { b" (unreferenced)" } else { b"" });
        } else {
            self.start_object("item", region.range.start);
            self.write_text(format_args!(r#","size":{}"#, region.range.len()));
            self.write_json_identity(region);
        }
        self.end_line();
    }

    fn write_json_identity(&mut self, region: &Region) {
        self.write_text(format_args!(r#","type":"{}""#, get_kind_name(region.kind)));
        if let Some(index) = region.index {
            self.write_text(format_args!(r#","index":{index}"#));
        }
        if let Some(owner) = region.owner {
            self.write_json_string("owner", display_reference(&self.members[region.member], owner));
        }
    }

    fn write_note(&mut self, offset: usize, text: Arguments<'_>) {
        if self.format == Text {
            self.write_text(format_args!("{:MARGIN$}! {text}", ""));
        } else {
            self.start_object("note", offset);
            self.write_json_string("text", text);
        }
        self.end_line();
    }

    /// Writes a field of `region` that refers to the requested item.
    pub fn write_referrer(&mut self, field_offset: usize, name: &str, region: &Region, is_first: bool) {
        if self.format == Text {
            self.text.extend_from_slice(if is_first { b"\nreferred to by\n" } else { b"" });
            self.write_text(format_args!(
                "{field_offset:08x}  {name} in {}",
                format_title(self.members, region)
            ));
        } else {
            self.start_object("referrer", field_offset);
            self.write_json_string("name", name);
            self.write_json_identity(region);
        }
        self.end_line();
    }

    pub fn write_no_referrers(&mut self) {
        self.text.extend_from_slice(if self.format == Text { b"\nnothing refers to it\n" } else { b"" });
    }

    /// Starts a text line with the offset and the hex bytes of `line`.
    #[inline]
    fn write_margin(&mut self, line: Range<usize>) {
        let mut margin = [b' '; MARGIN];
        margin[..8].copy_from_slice((line.start as u32).to_be_bytes().map(to_hex_digits).as_flattened());
        if self.marked_offset.is_some_and(|offset| line.contains(&offset)) {
            margin[8] = b'>';
        }
        for (column, &byte) in margin[10..].as_chunks_mut::<3>().0.iter_mut().zip(&self.bytes[line]) {
            column[..2].copy_from_slice(&to_hex_digits(byte));
        }
        self.text.extend_from_slice(&margin);
    }

    /// Writes the indentation and the field name of a text line.
    #[inline]
    fn write_label(&mut self, name: &str) {
        self.text.resize(self.text.len() + 2 * self.depth.min(MAX_INDENT), b' ');
        if !name.is_empty() {
            self.text.extend_from_slice(name.as_bytes());
            self.text.extend_from_slice(b" = ");
        }
    }

    fn write_json_field(&mut self, bytes: Range<usize>, name: &str, value: Arguments<'_>) {
        self.start_object("field", bytes.start);
        self.write_text(format_args!(r#","size":{},"depth":{},"bytes":""#, bytes.len(), { self.depth }));
        self.text.extend(self.bytes[bytes.clone()].iter().flat_map(|&byte| to_hex_digits(byte)));
        self.write_text(format_args!(r#"","name":"{name}""#));
        self.write_json_string("value", value);
        if self.marked_offset.is_some_and(|offset| bytes.contains(&offset)) {
            self.text.extend_from_slice(br#","marked":true"#);
        }
        self.end_line();
    }
}

fn split_lines(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    bytes.clone().step_by(BYTES_PER_LINE).map(move |start| start..bytes.end.min(start + BYTES_PER_LINE))
}

/// Displays a region's title, such as `code_item #3  Lcom/example/Gate;->isOpen()Z`.
fn format_title(members: &[DexFile<'_>], region: &Region) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(get_kind_name(region.kind))?;
        if let (Some(index), false) =
            (region.index, matches!(region.kind, RegionKind::Item(Section::Header | Section::Map)))
        {
            write!(f, " #{index}")?;
        }
        match (region.owner, region.kind) {
            // The string's text follows in the item itself.
            (Some(string), RegionKind::Item(Section::StringData)) => {
                write!(f, " for string {}", string.index)
            }
            (Some(owner), RegionKind::Item(section)) if !is_data_section(section) => {
                write!(f, ": {}", display_reference(&members[region.member], owner))
            }
            (Some(owner), _) => write!(f, " for {}", display_reference(&members[region.member], owner)),
            (None, _) => Ok(()),
        }
    })
}

impl Sink for Printer<'_, '_> {
    fn emit_field(&mut self, bytes: Range<usize>, name: &str, value: Arguments<'_>) {
        if self.format == JsonLines {
            return self.write_json_field(bytes, name, value);
        }
        for line in split_lines(bytes.clone()) {
            self.write_margin(line.clone());
            if line.start == bytes.start {
                self.write_label(name);
                self.write_text(value);
            } else {
                self.text.truncate(self.text.trim_ascii_end().len());
            }
            self.end_line();
        }
    }

    fn emit_raw(&mut self, bytes: Range<usize>, name: &str) {
        if self.format == JsonLines && !bytes.is_empty() {
            return self.write_json_field(bytes, name, format_args!(""));
        }
        for line in split_lines(bytes) {
            self.write_margin(line.clone());
            self.write_label(name);
            self.text.extend(
                self.bytes[line].iter().map(|&byte| if byte.is_ascii_graphic() { byte } else { b'.' }),
            );
            self.end_line();
        }
    }

    fn adjust_depth(&mut self, delta: isize) {
        self.depth = self.depth.saturating_add_signed(delta);
    }
}
