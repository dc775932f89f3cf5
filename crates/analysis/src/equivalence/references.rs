//! Equality of pool entries in different DEX files.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dexsmith_base::LocalBudget;
use dexsmith_dex::{DexFile, PerPool, Pool, Reference, Result, SourceId};

/// A pool entry of one source.
#[derive(Debug, Clone, Copy)]
pub(super) struct SourceReference {
    pub source: SourceId,
    pub reference: Reference,
}

/// The result of a comparison. The minimum of several results is their combined result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Equality {
    Different,
    /// Equal, except for something that is malformed and could not be compared.
    EqualWhereReadable,
    Equal,
}

/// The cache entry of a pool entry that has not matched any other yet.
const NO_MATCH: u64 = u64::MAX;

/// Compares pool entries by content. Each entry remembers the last entry that it matched, so that the usual cost
/// is one lookup, and entries that no compared class uses are never read.
#[derive(Debug)]
pub(super) struct ReferenceMatcher<'a> {
    sources: &'a [DexFile<'a>],
    /// For each source and pool entry, the source id and the index of the last match, packed into one word.
    last_matches: Vec<OnceLock<PerPool<Box<[AtomicU64]>>>>,
}

impl<'a> ReferenceMatcher<'a> {
    pub fn new(sources: &'a [DexFile<'a>]) -> Self {
        Self { sources, last_matches: sources.iter().map(|_| OnceLock::new()).collect() }
    }

    /// Compares the contents of each pair of entries, up to the first difference. Call sites are not supported: the
    /// encoder inlines their values. Fails only if `budget` is exhausted.
    #[inline]
    pub fn compare_all(
        &self,
        pairs: impl IntoIterator<Item = (SourceReference, SourceReference)>,
        budget: &mut LocalBudget<'_>,
    ) -> Result<Equality> {
        let mut result = Equality::Equal;
        for (left, right) in pairs {
            if left.reference.pool != right.reference.pool {
                return Ok(Equality::Different);
            }
            let last_match = self.get_last_match(left);
            let packed_right = u64::from(right.source.0) << 32 | u64::from(right.reference.index);
            if last_match.is_some_and(|last_match| last_match.load(Relaxed) == packed_right) {
                continue;
            }
            match self.compare_contents(left, right, budget)? {
                Equality::Different => return Ok(Equality::Different),
                Equality::EqualWhereReadable => result = Equality::EqualWhereReadable,
                Equality::Equal => {
                    last_match.into_iter().for_each(|last_match| last_match.store(packed_right, Relaxed))
                }
            }
        }
        Ok(result)
    }

    /// The cache entry of `entry`, unless its index is out of range.
    #[inline]
    fn get_last_match(&self, entry: SourceReference) -> Option<&AtomicU64> {
        let pools = self.last_matches[entry.source.index()].get_or_init(|| {
            let dex = &self.sources[entry.source.index()];
            PerPool::from_fn(|pool| (0..dex.count(pool)).map(|_| AtomicU64::new(NO_MATCH)).collect())
        });
        pools[entry.reference.pool].get(entry.reference.index as usize)
    }

    #[inline(never)]
    fn compare_contents(
        &self,
        left: SourceReference,
        right: SourceReference,
        budget: &mut LocalBudget<'_>,
    ) -> Result<Equality> {
        let sides = [left, right].map(|side| (&self.sources[side.source.index()], side.reference.index));
        // Reads the entry from both sources with a `DexFile` method, and returns early unless both are readable.
        macro_rules! read_both {
            ($read:ident) => {
                match sides.map(|(dex, index)| dex.$read(index.into())) {
                    [Ok(left), Ok(right)] => [left, right],
                    [Err(_), Err(_)] => return Ok(Equality::EqualWhereReadable),
                    _ => return Ok(Equality::Different),
                }
            };
        }
        let with_sources = |(left_part, right_part): (Reference, Reference)| {
            (
                SourceReference { reference: left_part, ..left },
                SourceReference { reference: right_part, ..right },
            )
        };
        let [left_parts, right_parts]: [[Reference; 3]; 2] = match left.reference.pool {
            Pool::String => {
                let [left, right] = read_both!(string);
                budget.charge(left.as_bytes().len() + right.as_bytes().len())?;
                return Ok(if left == right { Equality::Equal } else { Equality::Different });
            }
            Pool::Type => {
                let [left, right] = read_both!(type_id);
                return self.compare_all([with_sources((left.into(), right.into()))], budget);
            }
            Pool::Proto => {
                let protos @ [left, right] = read_both!(proto);
                if left.parameters.len() != right.parameters.len() {
                    return Ok(Equality::Different);
                }
                budget.charge(size_of::<Reference>() * left.parameters.len())?;
                let [left, right] = protos
                    .map(|proto| proto.parameters.iter().chain([proto.return_type]).map(Reference::from));
                return self.compare_all(left.zip(right).map(with_sources), budget);
            }
            Pool::MethodHandle => {
                let [left, right] = read_both!(method_handle);
                if left.kind != right.kind {
                    return Ok(Equality::Different);
                }
                return self.compare_all([with_sources((left.reference(), right.reference()))], budget);
            }
            Pool::Field => read_both!(field_id).map(|id| [id.name.into(), id.class.into(), id.ty.into()]),
            Pool::Method => {
                read_both!(method_id).map(|id| [id.name.into(), id.class.into(), id.proto.into()])
            }
            Pool::CallSite => return Ok(Equality::Different),
        };
        self.compare_all(left_parts.into_iter().zip(right_parts).map(with_sources), budget)
    }
}
