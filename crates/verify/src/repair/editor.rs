//! A copy-on-write editor for a file's bytes that records each change.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use dexsmith_base::{Thousands, pluralize};
use dexsmith_dex::Cursor;

/// One change that a repair makes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// The file offset of the change.
    pub offset: usize,
    /// The field's name in the specification, or `padding` or `length`.
    pub field: String,
    /// The old value, formatted for display.
    pub old: String,
    /// The new value, formatted for display.
    pub new: String,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}: {}: {} -> {}", self.offset, self.field, self.old, self.new)
    }
}

pub(super) struct Editor<'a> {
    bytes: Cow<'a, [u8]>,
    changes: Vec<Change>,
    pub had_no_map: bool,
}

impl<'a> Editor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), changes: Vec::new(), had_no_map: false }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_unchanged(&self) -> bool {
        self.changes.is_empty()
    }

    /// Reads the 32-bit field at `offset`. Returns zero past the end of the file.
    pub fn read_u32(&self, offset: usize) -> usize {
        Cursor::new(&self.bytes, offset).read_u32().unwrap_or(0) as usize
    }

    /// Sets the 32-bit field at `offset` to `value`, and records the change.
    pub fn set_u32(&mut self, offset: usize, field: impl fmt::Display, value: usize) {
        self.record_change(offset, field, value);
        self.write(offset, &(value as u32).to_le_bytes());
    }

    /// Records that the 32-bit field at `offset` should be `value`, without setting it.
    pub fn record_change(&mut self, offset: usize, field: impl fmt::Display, value: usize) {
        let old = self.read_u32(offset);
        if old != value {
            let field = field.to_string();
            let is_count = field.ends_with("size");
            let format_value =
                |value| if is_count { Thousands(value).to_string() } else { format!("{value:#x}") };
            self.changes.push(Change { offset, old: format_value(old), new: format_value(value), field });
        }
    }

    pub fn set_magic(&mut self, offset: usize, magic: [u8; 8]) {
        self.replace(offset, "magic", &magic, |bytes| {
            format!("\"{}\"", bytes.escape_ascii()).replace("\\x00", "\\0")
        });
    }

    pub fn set_signature(&mut self, offset: usize, signature: [u8; 20]) {
        self.replace(offset, "signature", &signature, |bytes| hex::encode(bytes));
    }

    pub fn zero_range(&mut self, padding: Range<usize>) {
        self.replace(padding.start, "padding", &vec![0; padding.len()], describe_filler);
    }

    /// Removes the bytes from offset `length` on.
    pub fn truncate(&mut self, length: usize) {
        if length < self.bytes.len() {
            let (old, dropped) = (Thousands(self.bytes.len()), describe_filler(&self.bytes[length..]));
            let new = format!("{}, without {dropped}", Thousands(length));
            self.changes.push(Change { offset: length, field: "length".into(), old: old.to_string(), new });
            match &mut self.bytes {
                Cow::Borrowed(bytes) => *bytes = &bytes[..length],
                Cow::Owned(bytes) => bytes.truncate(length),
            }
        }
    }

    /// Records that the file has data from offset `length` on, without changing it.
    pub fn record_trailing_data(&mut self, length: usize) {
        let (old, trailing) =
            (Thousands(self.bytes.len()).to_string(), describe_filler(&self.bytes[length..]));
        let new = format!("{}, and {trailing}", Thousands(length));
        self.changes.push(Change { offset: length, field: "length".into(), old, new });
    }

    /// Replaces the bytes from `offset` on with `tail`, and records that `field` changed from `old` to `new`.
    pub fn replace_tail(&mut self, offset: usize, tail: &[u8], field: &str, old: String, new: String) {
        self.bytes = [&self.bytes[..offset], tail].concat().into();
        self.changes.push(Change { offset, field: field.into(), old, new });
    }

    fn replace(&mut self, offset: usize, field: &str, new: &[u8], format_value: fn(&[u8]) -> String) {
        if let Some(old) = self.bytes.get(offset..offset + new.len()).filter(|&old| old != new) {
            self.changes.push(Change {
                offset,
                field: field.into(),
                old: format_value(old),
                new: format_value(new),
            });
            self.write(offset, new);
        }
    }

    fn write(&mut self, offset: usize, new: &[u8]) {
        let range = offset..offset + new.len();
        if self.bytes.get(range.clone()).is_some_and(|old| old != new) {
            self.bytes.to_mut()[range].copy_from_slice(new);
        }
    }

    pub fn finish(mut self) -> (Cow<'a, [u8]>, Vec<Change>) {
        self.changes.sort_by_key(|change| change.offset);
        (self.bytes, self.changes)
    }
}

fn describe_filler(bytes: &[u8]) -> String {
    let kind = if bytes.iter().all(|&byte| byte == 0) { "zeros" } else { "data" };
    format!("{} of {kind}", pluralize(bytes.len(), "byte", "bytes"))
}
