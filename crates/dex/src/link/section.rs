//! Builds a section: its items are transcoded in parallel, deduplicated, laid out and copied into the file.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use dexsmith_base::Budget;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use rayon::prelude::*;

use crate::raw::{MapItem, Section, Span};
use crate::{Result, SourceId};

/// Large enough to amortize the cost of a task, and small enough to balance the load.
const ITEMS_PER_TASK: usize = 1024;

/// An item in one of the sources.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct SourceItem {
    pub source: SourceId,
    pub offset: NonZeroU32,
}

impl SourceItem {
    #[inline]
    pub fn new(source: SourceId, offset: Option<impl Into<NonZeroU32>>) -> Option<Self> {
        offset.map(|offset| Self { source, offset: offset.into() })
    }
}

/// The distinct items among many uses, so that each is transcoded once.
pub(super) struct DistinctItems {
    /// The distinct items, in order of first use.
    pub items: Vec<SourceItem>,
    /// For each use, the index of its item in `items`, or `u32::MAX` if it has none.
    pub uses: Vec<u32>,
}

impl DistinctItems {
    pub fn from_uses(uses: impl Iterator<Item = Option<SourceItem>> + Clone) -> Self {
        let (total, present) = uses
            .clone()
            .fold((0, 0), |(total, present), item| (total + 1, present + usize::from(item.is_some())));
        let hasher = RandomState::default();
        let hash = |item: &SourceItem| {
            hasher.hash_one(u64::from(item.source.0) << 32 | u64::from(item.offset.get()))
        };
        let mut table = HashTable::<u32>::with_capacity(present);
        let mut distinct = Self { items: Vec::with_capacity(present), uses: Vec::with_capacity(total) };
        uses.for_each(|item| {
            let items = &mut distinct.items;
            distinct.uses.push(item.map_or(u32::MAX, |item| {
                match table.entry(
                    hash(&item),
                    |&existing| items[existing as usize] == item,
                    |&existing| hash(&items[existing as usize]),
                ) {
                    Entry::Occupied(existing) => *existing.get(),
                    Entry::Vacant(vacant) => {
                        items.push(item);
                        *vacant.insert(items.len() as u32 - 1).get()
                    }
                }
            }));
        });
        distinct
    }
}

/// The transcoded items of one task, stored contiguously.
struct Batch {
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl Batch {
    #[inline]
    fn item(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start as usize..self.ends[index] as usize]
    }
}

/// One section's transcoded items. An empty item is not written, and has the offset zero.
pub(super) struct SectionBuilder {
    section: Section,
    batches: Vec<Batch>,
    /// Each item's offset from the start of the section, or `u32::MAX` if it is empty.
    offsets: Vec<u32>,
    /// The offset of each batch's first item, followed by the end of the section.
    bounds: Vec<usize>,
    item_count: u32,
    start: usize,
}

impl SectionBuilder {
    /// Builds `count` items in parallel. `write_item` appends the item at an index, and returns a value that
    /// is collected for the caller.
    pub fn build<N: Clone + Default + Send>(
        section: Section,
        count: usize,
        budget: &Budget,
        write_item: impl Fn(usize, &mut Vec<u8>) -> Result<N> + Sync,
    ) -> Result<(Self, Vec<N>)> {
        let mut results = vec![N::default(); count];
        // A scratch buffer, since growing a buffer per batch would copy it several times.
        let batches = results.par_chunks_mut(ITEMS_PER_TASK).enumerate().map_init(
            Vec::new,
            |bytes, (batch, results)| {
                let mut ends = Vec::with_capacity(results.len());
                bytes.clear();
                for (index, result) in (batch * ITEMS_PER_TASK..).zip(results) {
                    let start = bytes.len();
                    *result = write_item(index, bytes)?;
                    budget.charge_if_large(bytes.len() - start)?;
                    ends.push(u32::try_from(bytes.len()).map_err(|_| super::create_file_size_error())?);
                }
                Ok(Batch { bytes: bytes.clone(), ends })
            },
        );
        let batches = dexsmith_base::try_collect_ordered(batches)?;
        Ok((
            Self { section, batches, offsets: Vec::new(), bounds: Vec::new(), item_count: 0, start: 0 },
            results,
        ))
    }

    /// Like [`build`](Self::build) followed by [`lay_out_deduplicated`](Self::lay_out_deduplicated) for all
    /// items.
    pub fn build_deduplicated(
        section: Section,
        count: usize,
        budget: &Budget,
        write_item: impl Fn(usize, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<Self> {
        Ok(Self::build(section, count, budget, write_item)?.0.lay_out_deduplicated(|_| true))
    }

    /// Assigns each item its own offset.
    pub fn lay_out(self) -> Self {
        self.lay_out_deduplicated(|_| false)
    }

    /// Assigns offsets to the items. Equal items whose indices satisfy `may_share` get the same offset.
    pub fn lay_out_deduplicated(mut self, may_share: impl Fn(usize) -> bool) -> Self {
        let count: usize = self.batches.iter().map(|batch| batch.ends.len()).sum();
        let item_at = |index: &u32| {
            self.batches[*index as usize / ITEMS_PER_TASK].item(*index as usize % ITEMS_PER_TASK)
        };
        let hasher = RandomState::default();
        let mut table = HashTable::<u32>::with_capacity((0..count).filter(|&index| may_share(index)).count());
        let alignment = self.section.alignment();
        let mut end = 0;
        self.offsets.reserve(count);
        for index in 0..count {
            if index % ITEMS_PER_TASK == 0 {
                self.bounds.push(end);
            }
            let item = item_at(&(index as u32));
            if item.is_empty() {
                self.offsets.push(u32::MAX);
                continue;
            }
            if may_share(index) {
                let hash = hasher.hash_one(item);
                match table.entry(
                    hash,
                    |existing| item_at(existing) == item,
                    |existing| hasher.hash_one(item_at(existing)),
                ) {
                    Entry::Vacant(vacant) => _ = vacant.insert(index as u32),
                    Entry::Occupied(existing) => {
                        self.offsets.push(self.offsets[*existing.get() as usize]);
                        continue;
                    }
                }
            }
            let offset = (end + alignment - 1) & !(alignment - 1);
            self.offsets.push(offset as u32);
            (end, self.item_count) = (offset + item.len(), self.item_count + 1);
        }
        self.bounds.push(end);
        self
    }

    /// Starts the section at the first aligned offset at or after `*end`, and advances `*end` past it.
    pub fn allocate(mut self, end: &mut usize) -> Self {
        self.start = if self.item_count == 0 { *end } else { end.next_multiple_of(self.section.alignment()) };
        *end = self.start + self.bounds.last().unwrap_or(&0);
        self
    }

    /// The file offset of the item at `index`, or zero if it is empty or `index` is out of range.
    #[inline]
    pub fn offset(&self, index: impl TryInto<usize>) -> u32 {
        match index.try_into().ok().and_then(|index| self.offsets.get(index)) {
            None | Some(&u32::MAX) => 0,
            Some(&offset) => (self.start as u32).wrapping_add(offset),
        }
    }

    pub fn map_item(&self) -> MapItem {
        MapItem::new(self.section, Span { size: self.item_count.into(), offset: (self.start as u32).into() })
    }

    /// The section's byte range in the file.
    pub fn span(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.bounds.last().unwrap_or(&0)
    }

    /// Copies the items into `section`, which must be zeroed. `finish` receives each item's index and bytes,
    /// to fill in fields that depend on the layout.
    pub fn write(&self, mut section: &mut [u8], finish: impl Fn(usize, &mut [u8]) + Sync) {
        let regions =
            self.bounds.windows(2).filter_map(|bounds| section.split_off_mut(..bounds[1] - bounds[0]));
        regions.collect::<Vec<_>>().into_par_iter().enumerate().for_each(|(batch_index, region)| {
            let (batch, base) = (&self.batches[batch_index], self.bounds[batch_index]);
            for (index_in_batch, &offset) in
                self.offsets[batch_index * ITEMS_PER_TASK..].iter().take(batch.ends.len()).enumerate()
            {
                // Items that are empty, or that share the offset of an item in an earlier batch, are outside
                // the region.
                let (item, start) = (batch.item(index_in_batch), (offset as usize).checked_sub(base));
                if let Some(destination) = start.and_then(|start| region.get_mut(start..start + item.len())) {
                    destination.copy_from_slice(item);
                    finish(batch_index * ITEMS_PER_TASK + index_in_batch, destination);
                }
            }
        });
    }
}
