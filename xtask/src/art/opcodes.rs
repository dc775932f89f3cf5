//! Reads the opcode table from ART's source, so that the mutators do not depend on dexsmith's.

use std::fs;

use anyhow::{Result, ensure};
use regex::Regex;

use super::{Art, ArtVersion};

pub struct Opcode {
    pub value: u8,
    pub name: String,
    /// The format's name in the Dalvik specification, such as `22c`.
    pub format: String,
    /// The kind of its index operand, such as `FieldRef` or `None`.
    pub pool: String,
}

impl Opcode {
    /// The size of an instruction in 16-bit code units.
    pub fn unit_count(&self) -> usize {
        usize::from(self.format.as_bytes()[0] - b'0')
    }
}

impl Art {
    /// Returns the 256 opcodes of ART 14, indexed by value.
    pub fn read_opcodes(&self) -> Result<Vec<Opcode>> {
        let path = self.art_source_path(ArtVersion::V14).join("libdexfile/dex/dex_instruction_list.h");
        let (table, row) =
            (fs::read_to_string(path)?, Regex::new(r#"V\(0x(\w\w), \w+, "([^"]+)", k(\w+), kIndex(\w+),"#)?);
        let parse_row = |(_, [value, name, format, pool]): (&str, [&str; 4])| {
            let value = u8::from_str_radix(value, 16)?;
            Ok(Opcode { value, name: name.to_owned(), format: format.to_owned(), pool: pool.to_owned() })
        };
        let opcodes: Vec<_> =
            row.captures_iter(&table).map(|row| parse_row(row.extract())).collect::<Result<_>>()?;
        ensure!(
            opcodes.iter().map(|opcode| opcode.value).eq(0..=u8::MAX),
            "ART's opcode table is incomplete"
        );
        Ok(opcodes)
    }
}
