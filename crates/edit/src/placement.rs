//! Where a program's DEX files are stored, as plain data.

use std::fmt::Debug;

use dexsmith_apk::{SplitLoaders, dex_name};
use dexsmith_base::Result;

/// The distribution of a program's DEX files over archives. It decides where new classes and new files go.
#[derive(Debug)]
pub struct Placement<'a> {
    /// The app's name, for diagnostics.
    pub app_name: &'a str,
    /// The minSdk of the app's manifest, if it has one.
    pub min_sdk: Option<u32>,
    /// True if the program is all the code of an app. A lone DEX, JAR or split may be only a part of one.
    pub is_whole_app: bool,
    /// The archives, base APK first. Empty for DEX input without an archive.
    pub archives: Vec<ArchivePlacement<'a>>,
    /// The class loader of each archive, if the app has isolated splits.
    pub split_loaders: Option<SplitLoaders>,
    /// The DEX files and containers in load order, indexed by [`Dex::file_index`](dexsmith_analysis::Dex::file_index).
    pub files: Vec<InputFile<'a>>,
    /// The native libraries of the archives.
    pub native_libraries: &'a dyn NativeLibraries,
}

/// The native libraries of an app. Only an edit that replaces a native method reads them.
pub trait NativeLibraries: Debug + Sync {
    /// Calls `visit` with the content of each library.
    fn for_each_library(&self, visit: &mut dyn FnMut(&[u8])) -> Result<()>;
}

/// An APK, JAR or ZIP that contains DEX files, or can receive them.
#[derive(Debug)]
pub struct ArchivePlacement<'a> {
    /// The archive's path, for diagnostics.
    pub path: &'a str,
    /// The prefix that qualifies an entry name within the app, such as `split.apk/`. Empty for a single archive.
    pub name_prefix: String,
    /// The entries that are named like DEX files, but that Android does not load.
    pub ignored_dex_names: Vec<&'a str>,
}

/// The archive and the entry name of a DEX file.
#[derive(Debug, Clone)]
pub struct FileSlot {
    /// An index into [`Placement::archives`]. `None` for a file outside any archive.
    pub archive_index: Option<usize>,
    /// The entry name or the file name, such as `classes2.dex`.
    pub entry_name: String,
}

impl FileSlot {
    /// Returns the slot of the DEX that Android loads at `load_index` within an archive.
    pub(crate) fn new(archive_index: Option<usize>, load_index: usize) -> Self {
        Self { archive_index, entry_name: dex_name(load_index) }
    }
}

/// A DEX file or container of the input.
#[derive(Debug)]
pub struct InputFile<'a> {
    /// Where the file is stored.
    pub slot: FileSlot,
    /// The file's path, for diagnostics.
    pub path: String,
    /// The stored bytes, before any header recovery.
    pub bytes: &'a [u8],
}

impl Placement<'_> {
    /// Returns true for a new app, which has neither DEX files nor archives.
    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.archives.is_empty()
    }

    /// Returns the name of `slot` within the app, such as `split.apk/classes.dex`.
    pub(crate) fn format_qualified_name(&self, slot: &FileSlot) -> String {
        let prefix = slot.archive_index.map_or("", |index| &self.archives[index].name_prefix);
        format!("{prefix}{}", slot.entry_name)
    }
}
