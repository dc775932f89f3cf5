//! The simplest use of the linker: one file with additional pool entries.

use crate::{
    DexFile, FieldIdx, Fragment, Linker, MethodIdx, Mutf8Buf, Packing, PerPool, Pool, PoolIndex, ProtoIdx,
    Result, StringIdx, TypeIdx, UnmappedData, Version, descriptor, names,
};

/// Adds entries to a file's pools, together with their dependencies: a method's class, name and prototype,
/// and a prototype's types and shorty. Pools are sorted, so adding an entry renumbers the others.
///
/// ```
/// use dexsmith_dex::{DexFile, Interner, StringIdx, build_dex};
///
/// let mut first = Interner::default();
/// first.add_string("middle");
/// let bytes = build_dex(&first)?;
/// let dex = DexFile::parse(&bytes)?;
///
/// let mut interner = Interner::new(&dex);
/// let early = interner.add_string("early");
/// let renumbering = interner.renumbering()?;
/// assert_eq!(renumbering.added(early), StringIdx(0));
/// assert_eq!(renumbering.get(StringIdx(0)), Some(StringIdx(1)));
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Interner<'a> {
    base: Option<DexFile<'a>>,
    added: Fragment,
    /// The oldest version that allows the added names.
    required_version: Version,
}

/// A handle to an entry that was added to an [`Interner`]. [`Renumbering::added`] returns its final index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryHandle<I>(I);

/// The indices of an [`Interner`]'s entries in the new file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Renumbering {
    old: PerPool<Vec<u32>>,
    added: PerPool<Vec<u32>>,
}

impl Renumbering {
    /// A pool's old-to-new map: the new index of each of the old file's entries.
    pub fn map(&self, pool: Pool) -> &[u32] {
        &self.old[pool]
    }

    /// The new index of an entry of the old file, if it had that entry.
    pub fn get<I: PoolIndex>(&self, old: I) -> Option<I> {
        self.old[I::POOL].get(Into::<u32>::into(old) as usize).map(|&new| new.into())
    }

    /// The index of an entry that was added.
    ///
    /// # Panics
    ///
    /// If the entry was added after this renumbering was made, or to another interner.
    pub fn added<I: PoolIndex>(&self, EntryHandle(index): EntryHandle<I>) -> I {
        self.added[I::POOL][Into::<u32>::into(index) as usize].into()
    }
}

impl<'a> Interner<'a> {
    /// Creates an interner with all entries and classes of `dex`. [`Interner::default`] creates an empty one.
    pub fn new(dex: &DexFile<'a>) -> Self {
        Self { base: Some(*dex), ..Self::default() }
    }

    /// Adds a string. One with lone surrogates can be given as a [`Mutf8Buf`].
    pub fn add_string(&mut self, text: impl Into<Mutf8Buf>) -> EntryHandle<StringIdx> {
        EntryHandle(self.added.intern_string(text.into().as_mutf8()))
    }

    /// Adds a type, such as `Ljava/lang/String;`.
    pub fn add_type(&mut self, descriptor: &str) -> Result<EntryHandle<TypeIdx>> {
        self.added.add_type(descriptor).map(|index| self.record_added(index, [descriptor]))
    }

    /// Adds a prototype, such as `(ILjava/lang/String;)V`.
    pub fn add_proto(&mut self, signature: &str) -> Result<EntryHandle<ProtoIdx>> {
        self.added.add_proto(signature).map(|index| self.record_added(index, [signature]))
    }

    /// Adds a reference to a field, given its class, its name and its type.
    pub fn add_field(&mut self, class: &str, name: &str, ty: &str) -> Result<EntryHandle<FieldIdx>> {
        self.added.add_field(class, name, ty).map(|index| self.record_added(index, [class, name, ty]))
    }

    /// Adds a reference to a method, given its class, its name and its prototype.
    pub fn add_method(&mut self, class: &str, name: &str, signature: &str) -> Result<EntryHandle<MethodIdx>> {
        self.added
            .add_method(class, name, signature)
            .map(|index| self.record_added(index, [class, name, signature]))
    }

    /// Wraps `index`, and raises the version to one that allows the names in `parts`: member names, descriptors and
    /// prototypes.
    fn record_added<I, const N: usize>(&mut self, index: I, parts: [&str; N]) -> EntryHandle<I> {
        for part in parts.map(Mutf8Buf::from) {
            let (parameters, name) =
                descriptor::split_method(part.as_mutf8()).unwrap_or((Vec::new(), part.as_mutf8()));
            let versions = parameters.into_iter().chain([name]).map(names::get_min_version);
            self.required_version = versions.fold(self.required_version, Version::max);
        }
        EntryHandle(index)
    }

    /// Computes the indices of the old and the added entries in the file that [`build_dex`] writes.
    pub fn renumbering(&self) -> Result<Renumbering> {
        let mut maps = self.with_linker(|linker| linker.merge_pools()?.check_limits())?.maps;
        Ok(Renumbering { added: maps.pop().unwrap_or_default(), old: maps.pop().unwrap_or_default() })
    }

    fn with_linker<T>(&self, run: impl FnOnce(Linker<'_>) -> Result<T>) -> Result<T> {
        let added = self.added.clone().finish()?;
        let sources: Vec<_> = self.base.into_iter().chain([added.dex()]).collect();
        let classes = self.base.map(|dex| dex.all_classes()).transpose()?.unwrap_or_default();
        let version = self.base.map_or(self.required_version, |dex| dex.version().max(self.required_version));
        let unmapped = self.base.map(|dex| find_unmapped_data(&dex)).transpose()?.unwrap_or_default();
        run(Linker::new(&sources, &classes).keep_all().version(version).unmapped_data(&unmapped))
    }
}

fn find_unmapped_data(dex: &DexFile<'_>) -> Result<UnmappedData> {
    let mut members = DexFile::parse_all(dex.bytes())?.into_iter().zip(Packing::inspect(dex.bytes())?);
    Ok(members
        .find(|(member, _)| member.is_same_file(dex))
        .map(|(_, packing)| packing.unmapped)
        .unwrap_or_default())
}

/// Writes the interner's file with its new entries. Every index is renumbered, a `const-string` is widened if
/// its index no longer fits, and both checksums are recomputed.
///
/// ```
/// use dexsmith_dex::{DexFile, Interner, build_dex};
///
/// let mut interner = Interner::default();
/// let exit = interner.add_method("Ljava/lang/System;", "exit", "(I)V")?;
/// let bytes = build_dex(&interner)?;
///
/// let index = interner.renumbering()?.added(exit);
/// assert_eq!(DexFile::parse(&bytes)?.describe(index).to_string(), "Ljava/lang/System;->exit(I)V");
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
pub fn build_dex(interner: &Interner<'_>) -> Result<Vec<u8>> {
    interner.with_linker(|linker| linker.link())
}
