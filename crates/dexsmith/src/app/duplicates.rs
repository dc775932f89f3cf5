//! Tracks which definition of each class Android loads, for operations that process one DEX at a time.

use dexsmith_dex::Mutf8;

use crate::{App, Result};
use dexsmith_analysis::Dex;
use dexsmith_analysis::NameTable;

/// The class names of the DEX files added so far.
#[derive(Debug, Default)]
pub(crate) struct LoadedClasses {
    dex_names: Vec<String>,
    names: NameTable,
    /// The index into `dex_names` of each class's first definition, by name index.
    defining_dex_indices: Vec<usize>,
    /// The name index and the DEX index of the first duplicate definition.
    first_duplicate: Option<(u32, usize)>,
    duplicate_count: usize,
}

impl LoadedClasses {
    /// Adds the next DEX in load order. Returns, for each of its class definitions, whether Android loads it.
    pub fn add(&mut self, dex: &Dex<'_>) -> Vec<bool> {
        let dex_index = self.dex_names.len();
        self.dex_names.push(dex.name.clone());
        self.names.reserve(dex.file.class_defs().len());
        let is_loaded = dex.file.class_defs().iter().map(|def| {
            let name = match dex.file.descriptor(def.ty()) {
                Ok(name) => self.names.intern(name),
                Err(_) => self.names.intern(dex.file.describe(def.ty()).as_mutf8()),
            };
            let is_first = name as usize == self.defining_dex_indices.len();
            if is_first {
                self.defining_dex_indices.push(dex_index);
            } else {
                self.first_duplicate.get_or_insert((name, dex_index));
                self.duplicate_count += 1;
            }
            is_first
        });
        is_loaded.collect()
    }

    /// Returns the descriptor of each class.
    pub fn descriptors(&self) -> impl Iterator<Item = Mutf8<'_>> + Clone {
        self.names.iter()
    }

    /// Adds a warning to `app` if any definition is shadowed by an earlier one.
    pub fn warn_about_duplicates(&self, app: &App) {
        if let Some((name, ignored_dex)) = self.first_duplicate {
            let (loaded_dex, ignored_dex) =
                (&self.dex_names[self.defining_dex_indices[name as usize]], &self.dex_names[ignored_dex]);
            app.warn_about_duplicates(self.names.get(name), loaded_dex, ignored_dex, self.duplicate_count);
        }
    }
}

impl App {
    /// Like [`for_each_dex`](Self::for_each_dex), but also passes `visit` a flag for each class definition
    /// that is true if Android loads it. Adds a warning about the other definitions.
    pub(crate) fn for_each_loaded_dex(
        &self,
        mut visit: impl FnMut(&Dex<'_>, &[bool]) -> Result<()> + Send,
    ) -> Result<LoadedClasses> {
        let mut classes = LoadedClasses::default();
        self.for_each_dex(|dex| dex.check_class_names().and_then(|()| visit(dex, &classes.add(dex))))?;
        classes.warn_about_duplicates(self);
        Ok(classes)
    }
}
