//! Lists the entries of an app's pools.

use std::borrow::Cow;
use std::hash::BuildHasher;

use dexsmith_base::{Budget, BudgetKind};
use dexsmith_dex::{DexFile, FieldIdx, MethodIdx, Pool, Reference, StringIdx};
use dexsmith_smali::print::{Options, Printer};
use foldhash::HashSet;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{App, InputFormat, Result};
use dexsmith_analysis::Dex;

/// The kind of entries that [`App::list`] lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    /// The classes that the app defines.
    Classes,
    /// Every method reference.
    Methods,
    /// Every field reference.
    Fields,
    /// Every string.
    Strings,
    /// Every type reference.
    Types,
}

/// One pool entry. It serializes with its components, such as a method's class, name and prototype.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct PoolEntry<'a> {
    /// The first DEX that contains the entry.
    dex: &'a Dex<'a>,
    /// The pool and the index within that DEX.
    pub reference: Reference,
    /// The entry in smali syntax, as UTF-8. It equals the line in baksmali's list.
    pub text: &'a [u8],
}

impl App {
    /// Calls `visit` for each distinct entry, in file order. If `defined` is true, types and members that the
    /// app references but does not define are omitted.
    pub fn list(
        &self,
        kind: ListKind,
        defined: bool,
        mut visit: impl FnMut(PoolEntry<'_>) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut seen, mut text) = (TextHashSet::default(), Vec::new());
        let budget = Budget::without_inputs(BudgetKind::Printing);
        let listed = self.for_each_loaded_dex(|dex, is_loaded| {
            let is_only_dex =
                self.dex_entries.len() == 1 && dex.file.own_bytes().len() == dex.file.bytes().len();
            budget.add_input(dex.file);
            let mut printer = Printer::new(&dex.file, &Options::default());
            for index in kind.select_indices(&dex.file, defined, is_loaded)? {
                let reference = Reference { pool: kind.pool(), index };
                text.clear();
                printer.print_reference(reference, &mut text)?;
                budget.charge(text.len())?;
                if is_only_dex || seen.insert(&text) {
                    visit(PoolEntry { dex, reference, text: &text })?;
                }
            }
            Ok(())
        });
        listed.map(drop)
    }

    /// Returns the name of each DEX in load order, or its path for DEX input without an archive. Unlike
    /// [`dex_names`](Self::dex_names), it opens the files, so it includes every member of a container.
    pub fn list_dex(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.for_each_dex(|dex| {
            names.push(if self.kind() == InputFormat::Dex { &dex.path } else { &dex.name }.clone());
            Ok(())
        })?;
        Ok(names)
    }
}

/// A set of texts, each stored as a randomly keyed 128-bit hash. The texts would take more memory than the
/// DEX files.
#[derive(Default)]
struct TextHashSet {
    hashers: [foldhash::quality::RandomState; 2],
    hashes: HashSet<[u64; 2]>,
}

impl TextHashSet {
    fn insert(&mut self, text: &[u8]) -> bool {
        self.hashes.insert(self.hashers.each_ref().map(|hasher| hasher.hash_one(text)))
    }
}

impl ListKind {
    fn pool(self) -> Pool {
        match self {
            Self::Classes | Self::Types => Pool::Type,
            Self::Methods => Pool::Method,
            Self::Fields => Pool::Field,
            Self::Strings => Pool::String,
        }
    }

    fn select_indices(self, dex: &DexFile<'_>, defined: bool, is_loaded: &[bool]) -> Result<Vec<u32>> {
        let classes =
            dex.class_defs().iter().zip(is_loaded).filter_map(|(def, is_loaded)| is_loaded.then_some(def));
        let mut is_listed = vec![!defined || self == Self::Strings; dex.count(self.pool())];
        let mut mark = |index: u32| is_listed.get_mut(index as usize).map(|flag| *flag = true);
        match self {
            Self::Classes => return Ok(classes.map(|class| class.ty().0).collect()),
            Self::Types if defined => classes.for_each(|class| _ = mark(class.ty().0)),
            Self::Methods | Self::Fields if defined => {
                let mut visited_offsets = HashSet::default();
                for class in classes.filter(|class| visited_offsets.insert(class.class_data_off.get())) {
                    for member in dex.class_data(class)? {
                        let member = member?;
                        if member.list.has_methods() == (self == Self::Methods) {
                            mark(member.index);
                        }
                    }
                }
            }
            _ => {}
        }
        Ok((0..).zip(is_listed).filter_map(|(index, is_listed)| is_listed.then_some(index)).collect())
    }
}

impl PoolEntry<'_> {
    /// Returns the name of the first DEX that contains the entry.
    pub fn dex_name(&self) -> &str {
        &self.dex.name
    }

    /// Returns the entry's components, each with its JSON key.
    fn list_components(&self) -> dexsmith_dex::Result<Vec<(&'static str, Reference)>> {
        let (dex, index) = (&self.dex.file, self.reference.index);
        Ok(match self.reference.pool {
            Pool::String => vec![("value", StringIdx(index).into())],
            Pool::Field => {
                let id = dex.field_id(FieldIdx(index))?;
                vec![("class", id.class.into()), ("name", id.name.into()), ("type", id.ty.into())]
            }
            Pool::Method => {
                let id = dex.method_id(MethodIdx(index))?;
                vec![("class", id.class.into()), ("name", id.name.into()), ("proto", id.proto.into())]
            }
            _ => vec![("descriptor", self.reference)],
        })
    }

    /// Returns [`text`](Self::text) as a string.
    pub fn as_str(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.text)
    }
}

impl Serialize for PoolEntry<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("dex", &self.dex.name)?;
        map.serialize_entry("index", &self.reference.index)?;
        map.serialize_entry("reference", &self.as_str())?;
        for (name, part) in self.list_components().map_err(serde::ser::Error::custom)? {
            map.serialize_entry(name, &self.dex.file.describe(part).as_mutf8().to_str_lossy())?;
        }
        map.end()
    }
}
