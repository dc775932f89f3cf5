//! The only writer of DEX files. It marks used entries, merges the pools, transcodes items, lays out sections
//! and computes checksums.

mod annotations;
mod class_data;
mod code;
mod interner;
mod layout;
mod mark;
mod merge;
mod order;
mod requirement;
mod section;
mod split;
pub(crate) mod transcode;

pub use interner::{EntryHandle, Interner, Renumbering, build_dex};
pub use mark::Marker;
pub use requirement::{Requirement, required_version};
pub use split::Split;

use crate::format::checksum;
use crate::packing::DebugBounds;
use crate::raw::{ContainerHeader, Header};
use crate::{Class, DexFile, Error, Result, SourceId, UnmappedData, Version};
use dexsmith_base::{Budget, BudgetKind};
use merge::MergedPools;
use std::mem::offset_of;

/// Which of a source's pool entries are written to the new file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum PoolRetention {
    /// The entries that the linked classes use.
    #[default]
    Used,
    /// The used entries, and those that none of the source's own classes used, such as a compiler's marker
    /// string.
    UsedAndOrphans,
    /// All entries. This is the fastest, since it skips the marking pass.
    All,
}

/// Writes one DEX from a list of classes, whose parts may be in any number of sources.
///
/// The result depends only on the classes, their order and the kept entries: not on how they are spread
/// over fragments, nor on the number of threads.
///
/// ```
/// use dexsmith_dex::{AccessFlags, Class, DexFile, Fragment, Linker, Mutf8};
///
/// let mut fragment = Fragment::default();
/// let class = Class {
///     ty: fragment.intern_type(Mutf8::new(b"Lcom/example/Empty;")),
///     superclass: Some(fragment.intern_type(Mutf8::new(b"Ljava/lang/Object;"))),
///     access: AccessFlags::PUBLIC,
///     ..Class::default()
/// };
/// let fragment = fragment.finish()?;
/// let bytes = Linker::new(&[fragment.dex()], &[class]).link()?;
/// assert_eq!(DexFile::parse(&bytes)?.class_defs().len(), 1);
/// # Ok::<(), dexsmith_dex::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Linker<'a> {
    sources: &'a [DexFile<'a>],
    classes: &'a [Class],
    keep: Vec<PoolRetention>,
    version: Version,
    keeps_debug_info: bool,
    unmapped: Option<&'a UnmappedData>,
}

impl<'a> Linker<'a> {
    /// Prepares to write `classes` in this order, except that supertypes move before their subtypes. Each
    /// [`SourceId`] in them must be an index into `sources`.
    pub fn new(sources: &'a [DexFile<'a>], classes: &'a [Class]) -> Self {
        Self {
            sources,
            classes,
            keep: vec![PoolRetention::Used; sources.len()],
            version: Version::V035,
            keeps_debug_info: true,
            unmapped: None,
        }
    }

    /// Sets the version to write. [`required_version`] finds the lowest one that new content needs.
    pub fn version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// Sets whether line numbers and the names of locals are kept. They are by default. Either way, a
    /// [false `debug_info_off`](DexFile::has_false_debug_offset) outside the debug info section is copied unchanged.
    pub fn debug_info(self, debug_info: bool) -> Self {
        Self { keeps_debug_info: debug_info, ..self }
    }

    /// Sets the bytes to write after the last section.
    pub fn unmapped_data(self, unmapped: &'a UnmappedData) -> Self {
        Self { unmapped: Some(unmapped), ..self }
    }

    /// Sets which pool entries of `source` are kept.
    pub fn keep(mut self, source: SourceId, keep: PoolRetention) -> Self {
        self.keep[source.index()] = keep;
        self
    }

    /// Keeps every entry of every source.
    pub fn keep_all(mut self) -> Self {
        self.keep.fill(PoolRetention::All);
        self
    }

    /// Writes the file. Fails if a pool overflows; see [`split`](Self::split).
    pub fn link(&self) -> Result<Vec<u8>> {
        self.link_and_inspect(|_| ()).map(|(bytes, ())| bytes)
    }

    /// Writes the file, and runs `inspect` on it while the checksums are computed; `inspect` sees them as
    /// zero. SHA-1 is single-threaded, so this uses the other cores.
    pub fn link_and_inspect<R: Send>(&self, inspect: impl FnOnce(&[u8]) -> R + Send) -> Result<(Vec<u8>, R)> {
        let mut bytes = self.write_file(0)?;
        let (checksums, inspected) = rayon::join(|| checksum::Checksums::compute(&bytes), || inspect(&bytes));
        checksums.store(&mut bytes);
        Ok((bytes, inspected))
    }

    /// Writes a container with one member for each linker. Its version is the newest of theirs, and at least 041.
    pub fn link_container(members: &[Self]) -> Result<Vec<u8>> {
        let (mut container, mut spans) = (Vec::new(), Vec::new());
        let version = members.iter().map(|member| member.version).fold(Version::V041, Version::max);
        for (member_index, member) in members.iter().enumerate() {
            let start = container.len();
            container.extend(member.clone().version(version).write_file(start)?);
            if member_index + 1 < members.len() {
                // Unmapped data may have any length, but the next header must be aligned.
                container.resize(container.len().next_multiple_of(4), 0);
            }
            spans.push(start..container.len());
        }
        let size = u32::try_from(container.len()).map_err(|_| create_file_size_error())?;
        for span in spans {
            let member = &mut container[span];
            let fields = [
                (offset_of!(Header, file_size), member.len() as u32),
                (size_of::<Header>() + offset_of!(ContainerHeader, container_size), size),
            ];
            for (offset, value) in fields {
                member[offset..][..4].copy_from_slice(&value.to_le_bytes());
            }
            checksum::update_checksums(member);
        }
        Ok(container)
    }

    fn merge_pools(&self) -> Result<MergedPools> {
        let marks = mark::find_kept_entries(self.sources, self.classes, &self.keep, self.keeps_debug_info)?;
        MergedPools::merge(self.sources, &marks, self.classes)
    }

    /// Writes the file without checksums, for a header at the offset `base`.
    fn write_file(&self, base: usize) -> Result<Vec<u8>> {
        let _span = tracing::debug_span!("link", classes = self.classes.len()).entered();
        let pools = self.merge_pools()?.check_limits()?;
        let link = LinkContext {
            sources: self.sources,
            pools: &pools,
            budget: Budget::new(BudgetKind::Linking, self.sources),
            keeps_debug_info: self.keeps_debug_info,
            debug_bounds: self.sources.iter().map(DebugBounds::new).collect(),
        };
        let classes = order::sort_classes(&link, self.classes)?;
        let mut file = layout::write_file(&link, &classes, self.version, base)?;
        self.unmapped.map_or(Ok(()), |unmapped| unmapped.append_to(&mut file, base))?;
        Ok(file)
    }
}

/// The state that all steps after the pool merge share.
struct LinkContext<'a> {
    sources: &'a [DexFile<'a>],
    pools: &'a MergedPools,
    budget: Budget,
    keeps_debug_info: bool,
    /// The bounds of each source.
    debug_bounds: Vec<DebugBounds>,
}

impl<'a> LinkContext<'a> {
    #[inline]
    fn dex(&self, source: SourceId) -> &'a DexFile<'a> {
        &self.sources[source.index()]
    }
}

pub(crate) fn create_file_size_error() -> Error {
    Error::malformed("the DEX would exceed 4 GiB, which its offsets can't address")
}
