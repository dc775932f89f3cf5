//! Reads an item field by field, and reports each field to a sink.

use std::fmt::{self, Arguments, Display};
use std::ops::Range;

use dexsmith_dex::raw::{NO_INDEX, U16};
use dexsmith_dex::{AccessFlags, Cursor, Declaration, DexFile, Pool, Reference, Result};

use crate::references::display_reference;

/// The target of a field that refers to another item.
#[derive(Clone, Copy)]
pub(super) enum Link {
    Offset(u32),
    Index(Reference),
}

/// Receives the fields of an item, which are contiguous.
pub(super) trait Sink {
    /// Whether only the item's end offset is needed, so that instructions need not be decoded.
    const MEASURES_ONLY: bool = false;

    fn emit_field(&mut self, bytes: Range<usize>, name: &str, value: Arguments<'_>);

    /// Receives bytes that are not decoded, and are shown as characters, if at all.
    fn emit_raw(&mut self, _bytes: Range<usize>, _name: &str) {}

    /// Receives the target of the field at `field_offset`.
    fn emit_link(&mut self, _field_offset: usize, _name: &str, _link: Link) {}

    /// Changes the nesting depth of the following fields by `delta`.
    fn adjust_depth(&mut self, _delta: isize) {}
}

/// The encoding of a number.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Byte,
    Short,
    Word,
    Uleb,
    /// A ULEB128 that stores its value plus one.
    UlebP1,
}

pub(super) struct FieldDecoder<'f, 'a, S> {
    pub dex: &'f DexFile<'a>,
    pub cursor: Cursor<'a>,
    pub sink: &'f mut S,
    /// The end offset of the last field that was emitted.
    pub emitted_end: usize,
}

impl<S: Sink> FieldDecoder<'_, '_, S> {
    /// Reads a number without emitting a field.
    #[inline]
    pub fn read(&mut self, width: Width) -> Result<u32> {
        Ok(match width {
            Width::Byte => self.cursor.read_u8()?.into(),
            Width::Short => self.cursor.read_record::<U16>()?.get().into(),
            Width::Word => self.cursor.read_u32()?,
            Width::Uleb => self.cursor.read_uleb()?,
            Width::UlebP1 => self.cursor.read_uleb()?.wrapping_sub(1),
        })
    }

    /// Emits the bytes read since the last field as one field.
    #[inline]
    pub fn emit_field(&mut self, name: &str, value: Arguments<'_>) {
        let start = std::mem::replace(&mut self.emitted_end, self.cursor.offset());
        self.sink.emit_field(start..self.emitted_end, name, value);
    }

    /// Emits the next `length` bytes as one undecoded field.
    pub fn emit_raw(&mut self, name: &str, length: usize) -> Result<()> {
        self.cursor.read_records::<u8>(length)?;
        let start = std::mem::replace(&mut self.emitted_end, self.cursor.offset());
        self.sink.emit_raw(start..self.emitted_end, name);
        Ok(())
    }

    /// Emits the target of the field that is being read.
    #[inline]
    pub fn emit_link(&mut self, name: &str, link: Link) {
        self.sink.emit_link(self.emitted_end, name, link);
    }

    pub fn decode_number(&mut self, name: &str, width: Width) -> Result<u32> {
        let value = self.read(width)?;
        self.emit_field(name, format_args!("{value}"));
        Ok(value)
    }

    pub fn decode_hex(&mut self, name: &str, width: Width) -> Result<u32> {
        let value = self.read(width)?;
        self.emit_field(name, format_args!("{value:#x}"));
        Ok(value)
    }

    /// Decodes an offset, in which zero means absent.
    pub fn decode_offset(&mut self, name: &str, width: Width) -> Result<()> {
        match self.read(width)? {
            0 => self.emit_field(name, format_args!("none")),
            offset => {
                self.emit_link(name, Link::Offset(offset));
                let suffix = if offset as usize >= self.dex.bytes().len() { " (past the end)" } else { "" };
                self.emit_field(name, format_args!("{offset:#x}{suffix}"));
            }
        }
        Ok(())
    }

    pub fn decode_index(&mut self, name: &str, width: Width, pool: Pool) -> Result<()> {
        match self.read(width)? {
            NO_INDEX => self.emit_field(name, format_args!("none")),
            index => self.emit_reference(name, Reference { pool, index }, format_args!("{index}")),
        }
        Ok(())
    }

    /// Emits a field that refers to the pool entry `entry`, which is displayed after the `stored` value.
    pub fn emit_reference(&mut self, name: &str, entry: Reference, stored: Arguments<'_>) {
        self.emit_link(name, Link::Index(entry));
        let dex = self.dex;
        match dex.contains(entry) {
            true => self.emit_field(name, format_args!("{stored}: {}", display_reference(dex, entry))),
            false => self.emit_field(name, format_args!("{stored}: no such {}", entry.pool)),
        }
    }

    pub fn decode_flags(&mut self, width: Width, declaration: Declaration) -> Result<()> {
        let bits = self.read(width)?;
        self.emit_field(
            "access_flags",
            format_args!("{bits:#x}{}", format_keywords(AccessFlags::from_bits_retain(bits), declaration)),
        );
        Ok(())
    }

    /// Calls `read` to decode fields that are nested under the previous one.
    pub fn decode_nested(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.sink.adjust_depth(1);
        let result = read(self);
        self.sink.adjust_depth(-1);
        result
    }
}

fn format_keywords(access: AccessFlags, declaration: Declaration) -> impl Display {
    fmt::from_fn(move |f| {
        let separators = std::iter::once(": ").chain(std::iter::repeat(" "));
        access
            .keywords(declaration)
            .zip(separators)
            .try_for_each(|(word, separator)| f.write_str(separator).and(f.write_str(word)))
    })
}
