//! Determines which `classesN.dex` entries Android loads.

use super::{Archive, Entry};

/// The `classes*.dex` entries at the root of an archive.
#[derive(Clone, Debug)]
pub struct DexEntries<'a> {
    /// `classes.dex`, `classes2.dex` and so on up to the first gap, in the order that Android loads them.
    pub loaded: Vec<&'a Entry>,
    /// The entries that Android ignores: those after a gap, and invalid names such as `classes1.dex`.
    pub ignored: Vec<&'a Entry>,
}

/// Returns the entry name of the DEX at load order `index`: `classes.dex` for 0, `classes2.dex` for 1.
pub fn dex_name(index: usize) -> String {
    if index == 0 { "classes.dex".to_owned() } else { format!("classes{}.dex", index + 1) }
}

/// The inverse of [`dex_name`].
pub fn parse_dex_index(name: &str) -> Option<usize> {
    let index = match strip_dex_affixes(name)? {
        "" => 0,
        number => number.parse::<usize>().ok()?.checked_sub(1)?,
    };
    (dex_name(index) == name).then_some(index)
}

/// Returns true if `name` matches `classes*.dex`, but is not one of the first `loaded_count` DEX names.
pub fn is_unloaded_dex(name: &str, loaded_count: usize) -> bool {
    strip_dex_affixes(name).is_some() && parse_dex_index(name).is_none_or(|index| index >= loaded_count)
}

fn strip_dex_affixes(name: &str) -> Option<&str> {
    name.strip_prefix("classes")?.strip_suffix(".dex").filter(|number| !number.contains('/'))
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Partitions the `classes*.dex` entries into those that Android loads and those that it ignores.
    pub fn dex_entries(&self) -> DexEntries<'_> {
        let loaded: Vec<_> = (0..).map_while(|index| self.entry(&dex_name(index))).collect();
        let ignored =
            self.entries().iter().filter(|entry| is_unloaded_dex(entry.name(), loaded.len())).collect();
        DexEntries { loaded, ignored }
    }
}
