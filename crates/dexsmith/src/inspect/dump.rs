//! An annotated hex dump of an app's DEX files.

use std::io::{self, Write};

use dexsmith_base::InFile;
use dexsmith_verify::{Dump, DumpFormat};

use crate::{App, Error, Result};

impl App {
    /// Dumps the stored bytes of each DEX file, even if it is malformed. If there are several,
    /// `write_heading` is called with the name of each before its dump.
    pub fn dump<W: Write>(
        &self,
        format: DumpFormat,
        out: &mut W,
        mut write_heading: impl FnMut(&mut W, &str) -> io::Result<()>,
    ) -> Result<()> {
        if self.dex_entries.is_empty() {
            return Err(self.no_dex_error());
        }
        self.dex_entries.iter().try_for_each(|dex_entry| {
            let content = self.read_raw_content(dex_entry)?;
            let dump = Dump::new(&content).in_file(self.format_entry_path(dex_entry))?;
            if self.dex_entries.len() > 1 {
                write_heading(out, &self.format_entry_name(dex_entry))?;
            }
            Ok(dump.write(format, &mut *out)?)
        })
    }

    /// Dumps the item that contains the byte at `offset`, and the items that reference it. The app must have
    /// exactly one DEX file.
    pub fn dump_at(&self, offset: usize, format: DumpFormat, out: impl Write) -> Result<()> {
        let (first, others) = self.dex_entries.split_first().ok_or_else(|| self.no_dex_error())?;
        let path = self.format_entry_path(first);
        if !others.is_empty() {
            let error = Error::invalid_operation(format_args!(
                "an offset could be in any of {} DEX files",
                self.dex_entries.len()
            ));
            return Err(error.in_file(self.name()).with_help(format_args!("select one, as in `{path}`")));
        }
        let content = self.read_raw_content(first)?;
        Dump::new(&content).in_file(&path)?.write_at(offset, format, out).in_file(&path)
    }

    pub(crate) fn no_dex_error(&self) -> Error {
        Error::invalid_operation("the input contains no classes.dex").in_file(self.name())
    }
}
