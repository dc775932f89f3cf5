//! All DEX files of an app, with an index of their classes.

use std::collections::hash_map::Entry;

use dexsmith_base::{Error, InFile, Mutf8, Result, Thousands};
use dexsmith_dex::{Class, DexFile, SourceId};
use foldhash::{HashMap, HashMapExt};

use crate::limits::MAX_DEX_FILES;
use crate::{ClassDefLocation, ClasspathEntry};

/// One DEX of an app.
#[derive(Debug, Clone)]
pub struct Dex<'a> {
    /// The name within the app, such as `classes2.dex`. Later members of a container append `/2`, `/3`.
    pub name: String,
    /// The path for diagnostics, such as `app.apk/classes2.dex`.
    pub path: String,
    /// The reader.
    pub file: DexFile<'a>,
    /// The index of the file that contains this DEX, in load order. The members of a container share it.
    pub file_index: usize,
}

impl Dex<'_> {
    /// Fails if the class names overlap or repeat so much that indexing them would take quadratic time.
    pub fn check_class_names(&self) -> Result<()> {
        let mut names = self.file.class_defs().iter().filter_map(|def| self.file.descriptor(def.ty()).ok());
        let max_total_length = 2 * self.file.bytes().len();
        match names.try_fold(max_total_length, |remaining, name| remaining.checked_sub(name.as_bytes().len()))
        {
            Some(_) => Ok(()),
            None => {
                let message = "its class names overlap: together they are longer than the file";
                Err(Error::limit_exceeded(message).in_file(&self.path))
            }
        }
    }
}

/// The class definitions of an app. If two files define a class, the one that Android loads first shadows the other.
#[derive(Debug)]
pub struct Program<'a> {
    dexes: Vec<Dex<'a>>,
    files: Vec<DexFile<'a>>,
    classes: Vec<(Mutf8<'a>, ClassDefLocation)>,
    /// The index into `classes`, by descriptor.
    class_indices: HashMap<Mutf8<'a>, u32>,
    shadowed: Vec<(Mutf8<'a>, ClassDefLocation)>,
    classpath: Vec<ClasspathEntry<'a>>,
}

impl<'a> Program<'a> {
    /// Indexes the classes of `dexes`, which are in load order.
    pub fn new(dexes: Vec<Dex<'a>>) -> Result<Self> {
        if let Some(excess) = dexes.get(MAX_DEX_FILES) {
            let message = format_args!("an app may have at most {} DEX files", Thousands(MAX_DEX_FILES));
            return Err(Error::limit_exceeded(message).in_file(&excess.path));
        }
        let files: Vec<_> = dexes.iter().map(|dex| dex.file).collect();
        let class_count = files.iter().map(|file| file.class_defs().len()).sum();
        let (mut classes, mut shadowed) = (Vec::with_capacity(class_count), Vec::new());
        let mut class_indices = HashMap::with_capacity(class_count);
        for (dex_index, dex) in dexes.iter().enumerate() {
            dex.check_class_names()?;
            for (class_def_index, def) in dex.file.class_defs().iter().enumerate() {
                let descriptor = dex.file.descriptor(def.ty()).in_file(&dex.path)?;
                let class = (descriptor, ClassDefLocation { dex_index, class_def_index });
                match class_indices.entry(descriptor) {
                    Entry::Occupied(_) => shadowed.push(class),
                    Entry::Vacant(entry) => {
                        entry.insert(classes.len() as u32);
                        classes.push(class);
                    }
                }
            }
        }
        Ok(Self { dexes, files, classes, class_indices, shadowed, classpath: Vec::new() })
    }

    /// Sets the libraries that the program references, but does not contain.
    pub fn with_classpath(self, classpath: Vec<ClasspathEntry<'a>>) -> Self {
        Self { classpath, ..self }
    }

    /// Returns the libraries that the program references, in search order.
    pub fn classpath(&self) -> &[ClasspathEntry<'a>] {
        &self.classpath
    }

    /// Returns the DEX files in load order.
    pub fn dexes(&self) -> &[Dex<'a>] {
        &self.dexes
    }

    /// Returns the reader of each DEX. A [`SourceId`] in a class of this program is an index into this slice.
    pub fn files(&self) -> &[DexFile<'a>] {
        &self.files
    }

    /// Returns the descriptor and the location of each class that Android loads, in file order.
    pub fn classes(&self) -> &[(Mutf8<'a>, ClassDefLocation)] {
        &self.classes
    }

    /// Returns the later definitions of those classes, which Android never loads.
    pub fn shadowed(&self) -> &[(Mutf8<'a>, ClassDefLocation)] {
        &self.shadowed
    }

    /// Returns the location of the definition of `descriptor` that Android loads.
    pub fn find(&self, descriptor: Mutf8<'_>) -> Option<ClassDefLocation> {
        self.find_class_index(descriptor).map(|index| self.classes[index].1)
    }

    /// Returns the index of `descriptor` in [`classes`](Self::classes).
    pub fn find_class_index(&self, descriptor: Mutf8<'_>) -> Option<usize> {
        self.class_indices.get(&descriptor).map(|&index| index as usize)
    }

    /// Reads the header and the members of the class at `location`.
    pub fn class(&self, location: ClassDefLocation) -> Result<Class> {
        let dex = &self.dexes[location.dex_index];
        let mut class = dex.file.class(location.class_def_index).in_file(&dex.path)?;
        if location.dex_index != 0 {
            class.set_source(SourceId(location.dex_index as u32));
        }
        Ok(class)
    }
}
