//! Copies classes from the programs that a transaction imports.

use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::Result;
use dexsmith_dex::{Class, SourceId, Version};

use crate::{EntryId, Transaction};

/// A program whose files are sources of a transaction on another program.
pub(crate) struct ImportedProgram<'a> {
    pub program: &'a Program<'a>,
    /// The source id of the program's first file.
    first_source: SourceId,
}

impl ImportedProgram<'_> {
    /// Reads the class at `location`, with the source ids of the transaction.
    pub fn class(&self, location: ClassDefLocation) -> Result<Class> {
        let mut class = self.program.class(location)?;
        class.set_source(SourceId(self.first_source.0 + location.dex_index as u32));
        Ok(class)
    }
}

impl<'a> Transaction<'a> {
    /// Returns the imported programs, in order.
    pub(crate) fn imported_programs(&self) -> Vec<ImportedProgram<'a>> {
        let mut next_source = self.program.files().len() as u32;
        Vec::from_iter(self.imports.iter().map(|program| {
            let first_source = SourceId(next_source);
            next_source += program.files().len() as u32;
            ImportedProgram { program, first_source }
        }))
    }

    /// Returns the edited program, and then the imported ones.
    pub(crate) fn input_programs(&self) -> impl Iterator<Item = &'a Program<'a>> + use<'a> {
        std::iter::once(self.program).chain(self.imports)
    }

    /// Returns the definition that class `id` comes from, as an index into [`input_programs`](Self::input_programs)
    /// and a location in that program. `None` for a class that the edit wrote.
    pub(crate) fn find_input_definition(&self, id: EntryId) -> Option<(usize, ClassDefLocation)> {
        if let Some(location) = self.entries[id.0].input_location {
            return Some((0, location));
        }
        let source = self.load_class(id).ok()?.source;
        let imports = self.imported_programs();
        let index = imports
            .iter()
            .rposition(|import| import.first_source <= source)
            .filter(|_| self.is_input_source(source))?;
        Some((1 + index, imports[index].program.find(self.class_name(id))?))
    }

    /// Adds unmodified `classes` of imported programs, and raises the output's version to that of their files.
    pub(crate) fn add_imported_classes(&mut self, classes: Vec<Class>) -> Result<()> {
        self.code_is_unchanged = true;
        for class in classes {
            let version = match self.dex(class.source).version() {
                // The output is a container only if the names in its classes need one.
                version if version.is_container() => Version::V039,
                version => version,
            };
            self.min_version = self.min_version.max(version);
            self.upsert_class(class, None)?;
        }
        Ok(())
    }
}
