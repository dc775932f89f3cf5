//! Merges the sources' pools into sorted ones, and maps every old index to its new one.

use std::cmp::Ordering;

use dexsmith_base::{Budget, BudgetKind, Item};
use rayon::prelude::*;

use super::mark::PoolMarks;
use super::transcode::Renumber;
use crate::{
    Class, DexFile, FieldId, FieldIdx, MethodHandle, MethodHandleIdx, MethodId, MethodIdx, Overflow, PerPool,
    Pool, PoolIndex, ProtoIdx, Reference, Result, SourceId, StringIdx, TypeIdx, TypeList,
};

const DROPPED_INDEX: u32 = u32::MAX;

/// An entry of one source's pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub source: SourceId,
    pub index: u32,
}

/// The merged pools.
#[derive(Debug)]
pub(super) struct MergedPools {
    /// For each new row, the old entry that it is copied from.
    pub rows: PerPool<Vec<Entry>>,
    /// For each source, the map from old to new indices.
    pub maps: Vec<PerPool<Vec<u32>>>,
}

/// One merged pool: its rows, and each source's map.
type MergedPool = (Vec<Entry>, Vec<Vec<u32>>);

impl MergedPools {
    /// Merges the pools in order, since each pool's sort keys are the new indices of earlier pools.
    pub fn merge(sources: &[DexFile<'_>], marks: &[Option<PoolMarks>], classes: &[Class]) -> Result<Self> {
        let merger = PoolMerger { sources, marks, budget: Budget::new(BudgetKind::Linking, sources) };
        let mut pools = Self { rows: PerPool::default(), maps: vec![PerPool::default(); sources.len()] };

        let strings =
            merger.merge_pool(|dex, _, index: StringIdx| dex.string(index), |text| text.as_bytes().len())?;
        pools.set_pool(Pool::String, strings);
        let types =
            merger.merge_pool(|dex, source, index: TypeIdx| pools.map(source, dex.type_id(index)?), |_| 0)?;
        pools.set_pool(Pool::Type, types);
        let protos = merger.merge_pool(
            |dex, source, index| pools.build_proto_key(dex, source, index),
            |key| key.parameters.len(),
        )?;
        pools.set_pool(Pool::Proto, protos);
        let (fields, methods) = rayon::join(
            || {
                merger.merge_pool(
                    |dex, source, index| {
                        pools
                            .map_field(dex, source, index)
                            .map(|id| pack_member_key(id.class, id.name, id.ty.0))
                    },
                    |_| 0,
                )
            },
            || {
                merger.merge_pool(
                    |dex, source, index| {
                        pools
                            .map_method(dex, source, index)
                            .map(|id| pack_member_key(id.class, id.name, id.proto.0))
                    },
                    |_| 0,
                )
            },
        );
        pools.set_pool(Pool::Field, fields?);
        pools.set_pool(Pool::Method, methods?);
        let handles =
            merger.merge_pool(|dex, source, index| pools.map_method_handle(dex, source, index), |_| 0)?;
        pools.set_pool(Pool::MethodHandle, handles);
        pools.set_pool(Pool::CallSite, merger.merge_call_sites(classes)?);
        Ok(pools)
    }

    fn set_pool(&mut self, pool: Pool, (rows, maps): MergedPool) {
        self.rows[pool] = rows;
        self.maps.iter_mut().zip(maps).for_each(|(all, map)| all[pool] = map);
    }

    /// Returns the first pool that exceeds its limit.
    pub fn find_overflow(&self) -> Option<Overflow> {
        Overflow::find(|pool| self.rows[pool].len())
    }

    pub fn check_limits(self) -> Result<Self> {
        self.find_overflow().map_or(Ok(self), |overflow| Err(overflow.into()))
    }

    /// Returns a function that maps each entry of `source` to its new index.
    #[inline]
    pub fn renumber(&self, source: SourceId) -> impl Renumber + Copy {
        let maps = &self.maps[source.index()];
        move |entry: Reference| match maps[entry.pool].get(entry.index as usize) {
            Some(&index) if index != DROPPED_INDEX => Ok(index),
            _ => Err(entry.out_of_range_error(maps[entry.pool].len())),
        }
    }

    #[inline]
    pub fn map<I: PoolIndex>(&self, source: SourceId, index: I) -> Result<I> {
        self.renumber(source)(index.into()).map(I::from)
    }

    #[inline]
    pub fn map_field(&self, dex: &DexFile<'_>, source: SourceId, index: FieldIdx) -> Result<FieldId> {
        let FieldId { class, name, ty } = dex.field_id(index)?;
        Ok(FieldId {
            class: self.map(source, class)?,
            name: self.map(source, name)?,
            ty: self.map(source, ty)?,
        })
    }

    #[inline]
    pub fn map_method(&self, dex: &DexFile<'_>, source: SourceId, index: MethodIdx) -> Result<MethodId> {
        let MethodId { class, name, proto } = dex.method_id(index)?;
        Ok(MethodId {
            class: self.map(source, class)?,
            name: self.map(source, name)?,
            proto: self.map(source, proto)?,
        })
    }

    pub fn map_method_handle(
        &self,
        dex: &DexFile<'_>,
        source: SourceId,
        index: MethodHandleIdx,
    ) -> Result<MethodHandle> {
        let handle = dex.method_handle(index)?;
        Ok(MethodHandle { member: self.renumber(source)(handle.reference())?, ..handle })
    }

    fn build_proto_key<'a>(
        &'a self,
        dex: &DexFile<'a>,
        source: SourceId,
        index: ProtoIdx,
    ) -> Result<ProtoKey<'a>> {
        let proto = dex.proto(index)?;
        let types = &self.maps[source.index()][Pool::Type];
        Ok(ProtoKey {
            return_type: self.map(source, proto.return_type)?,
            parameters: proto.parameters,
            type_index_map: types,
        })
    }
}

/// Packs a member's sort key (class, name, and type or prototype) into one integer, which compares without
/// branches.
#[inline]
fn pack_member_key(class: TypeIdx, name: StringIdx, kind: u32) -> u128 {
    u128::from(class.0) << 64 | u128::from(name.0) << 32 | u128::from(kind)
}

/// The sort key of a prototype: the return type, and then the parameters. The shorty is not part of it.
struct ProtoKey<'a> {
    return_type: TypeIdx,
    parameters: TypeList<'a>,
    type_index_map: &'a [u32],
}

impl Ord for ProtoKey<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let [left, right] =
            [self, other].map(|key| key.parameters.iter().map(|ty| key.type_index_map.get(ty.index())));
        self.return_type.cmp(&other.return_type).then_with(|| left.cmp(right))
    }
}

impl PartialOrd for ProtoKey<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ProtoKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ProtoKey<'_> {}

/// Distinct entries in sorted order, and the duplicates that were merged into them.
#[derive(Default)]
struct SortedRun {
    rows: Vec<Entry>,
    /// Each duplicate with an equal entry, which may itself be a duplicate that is listed later.
    duplicates: Vec<(Entry, Entry)>,
}

struct PoolMerger<'a> {
    sources: &'a [DexFile<'a>],
    marks: &'a [Option<PoolMarks>],
    budget: Budget,
}

impl<'a> PoolMerger<'a> {
    /// The length of the index map for `pool` of `source`.
    fn count_candidates(&self, source: usize, pool: Pool) -> usize {
        self.marks[source].as_ref().map_or(self.sources[source].count(pool), |marks| marks[pool].len())
    }

    fn collect_kept_entries(&self, source: SourceId, pool: Pool) -> Vec<Entry> {
        let all =
            (0..self.count_candidates(source.index(), pool) as u32).map(|index| Entry { source, index });
        match &self.marks[source.index()] {
            Some(marks) => all.filter(|entry| marks[pool][entry.index as usize]).collect(),
            None => all.collect(),
        }
    }

    /// Merges the pool of `I`. `key` returns an entry's sort key, and `weight` the maximum cost of comparing
    /// a key.
    fn merge_pool<I: PoolIndex, K: Ord + Send>(
        &self,
        key: impl Fn(&'a DexFile<'a>, SourceId, I) -> Result<K> + Sync,
        weight: impl Fn(&K) -> usize + Sync,
    ) -> Result<MergedPool> {
        let key = |Entry { source, index }| key(&self.sources[source.index()], source, I::from(index));
        let charged_key = |entry: Entry| {
            let key = key(entry)
                .map_err(|error| error.in_item(Item::Description(format!("{} {}", I::POOL, entry.index))))?;
            self.budget.charge_if_large(weight(&key)).map(|()| key)
        };
        let used = (0..self.sources.len()).filter(|&source| self.count_candidates(source, I::POOL) > 0);
        let sources = Vec::from_iter(used.map(|source| SourceId(source as u32))).into_par_iter();
        let runs =
            dexsmith_base::try_collect_ordered(sources.map(|source| {
                SortedRun::from_entries(self.collect_kept_entries(source, I::POOL), charged_key)
            }))?;
        // Every key has been read once by now, so none can fail.
        let run = runs.into_par_iter().reduce_with(|a, b| a.merge(b, |entry| key(entry).ok()));
        Ok(self.assign_indices(I::POOL, run.unwrap_or_default()))
    }

    fn assign_indices(&self, pool: Pool, SortedRun { rows, duplicates }: SortedRun) -> MergedPool {
        let mut maps: Vec<_> = (0..self.sources.len())
            .map(|source| vec![DROPPED_INDEX; self.count_candidates(source, pool)])
            .collect();
        for (new, old) in (0..).zip(&rows) {
            maps[old.source.index()][old.index as usize] = new;
        }
        for (duplicate, original) in duplicates.into_iter().rev() {
            maps[duplicate.source.index()][duplicate.index as usize] =
                maps[original.source.index()][original.index as usize];
        }
        (rows, maps)
    }

    /// Call sites are never merged. Those of a file keep their order. Those of fragments follow in order of
    /// use, which does not depend on how classes are distributed over fragments.
    fn merge_call_sites(&self, classes: &[Class]) -> Result<MergedPool> {
        let mut rows = Vec::new();
        let mut unassigned: Vec<Vec<bool>> = vec![Vec::new(); self.sources.len()];
        for (source, dex) in (0..).map(SourceId).zip(self.sources) {
            if dex.class_defs().is_empty() {
                unassigned[source.index()] =
                    vec![true; self.count_candidates(source.index(), Pool::CallSite)];
            } else {
                rows.extend(self.collect_kept_entries(source, Pool::CallSite));
            }
        }
        let has_unassigned = unassigned.iter().any(|sites| !sites.is_empty());
        for method in classes.iter().take_while(|_| has_unassigned).flat_map(|class| &class.methods) {
            let (source, unassigned) = (method.code_source, &mut unassigned[method.code_source.index()]);
            let Some(code) = method.code.filter(|_| !unassigned.is_empty()) else { continue };
            self.sources[source.index()].code(code)?.instructions().for_each_index(|operand| {
                let Reference { pool, index } = operand.reference;
                if pool == Pool::CallSite && unassigned.get_mut(index as usize).is_some_and(std::mem::take) {
                    rows.push(Entry { source, index });
                }
            });
        }
        Ok(self.assign_indices(Pool::CallSite, SortedRun { rows, duplicates: Vec::new() }))
    }
}

impl SortedRun {
    /// Sorts and deduplicates `rows` by `key`. The entries of a valid file are sorted already, so they are
    /// only checked.
    fn from_entries<K: Ord + Send>(
        rows: Vec<Entry>,
        key: impl Fn(Entry) -> Result<K> + Sync,
    ) -> Result<Self> {
        const CHUNK_LENGTH: usize = 8192;
        let is_chunk_sorted = |chunk_index: usize| {
            let mut keys = rows[chunk_index * CHUNK_LENGTH..]
                .iter()
                .take(CHUNK_LENGTH + 1)
                .map(|&entry| key(entry).ok());
            let Some(Some(first)) = keys.next() else { return false };
            keys.try_fold(first, |previous, key| key.filter(|key| previous < *key)).is_some()
        };
        if (0..rows.len().div_ceil(CHUNK_LENGTH)).into_par_iter().all(is_chunk_sorted) {
            return Ok(Self { rows, duplicates: Vec::new() });
        }
        let mut keyed = Vec::with_capacity(rows.len());
        for &entry in &rows {
            keyed.push((key(entry)?, entry));
        }
        // This stable sort exploits the sorted runs that a revised file still has.
        keyed.par_sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut duplicates = Vec::new();
        keyed.dedup_by(|(key, duplicate), (kept_key, kept)| {
            let is_duplicate = key == kept_key;
            duplicates.extend(is_duplicate.then_some((*duplicate, *kept)));
            is_duplicate
        });
        Ok(Self { rows: keyed.into_iter().map(|(_, entry)| entry).collect(), duplicates })
    }

    /// Merges two runs by galloping through the longer one, so that a small patch costs a few comparisons and
    /// a copy.
    fn merge<K: Ord>(self, other: Self, key: impl Fn(Entry) -> K) -> Self {
        let (mut long, short) =
            if self.rows.len() >= other.rows.len() { (self, other) } else { (other, self) };
        if short.rows.is_empty() {
            return long;
        }
        long.duplicates.extend(short.duplicates);
        let mut rows = Vec::with_capacity(long.rows.len() + short.rows.len());
        let mut remaining = &long.rows[..];
        for entry in short.rows {
            let target_key = key(entry);
            let (preceding_count, is_found) = galloping_search(remaining, |row| key(row).cmp(&target_key));
            rows.extend_from_slice(&remaining[..preceding_count]);
            remaining = &remaining[preceding_count..];
            if is_found {
                long.duplicates.push((entry, remaining[0]));
            } else {
                rows.push(entry);
            }
        }
        rows.extend_from_slice(remaining);
        Self { rows, duplicates: long.duplicates }
    }
}

/// Returns the number of `rows` that sort before the target of `compare`, and whether the next row equals it.
/// The cost is logarithmic in that number.
#[inline]
fn galloping_search(rows: &[Entry], compare: impl Fn(Entry) -> Ordering) -> (usize, bool) {
    let (mut low, mut step) = (0, 1);
    let high = loop {
        let probe = low + step - 1;
        match rows.get(probe).map(|&row| compare(row)) {
            Some(Ordering::Less) => (low, step) = (probe + 1, if low < 2 { 1 } else { 2 * step }),
            Some(Ordering::Equal) => return (probe, true),
            Some(Ordering::Greater) => break probe,
            None => break rows.len(),
        }
    };
    let found = rows[low..high].binary_search_by(|&row| compare(row));
    (low + found.unwrap_or_else(|before| before), found.is_ok())
}
