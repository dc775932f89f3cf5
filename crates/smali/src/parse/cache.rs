//! Caches the pool index for the text of each reference, so that it is parsed and validated only once.

use std::hash::BuildHasher;

use dexsmith_dex::{FieldIdx, MethodIdx, ProtoIdx, TypeIdx};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

#[derive(Debug, Default)]
pub(super) struct ReferenceCaches {
    pub types: ReferenceCache<TypeIdx>,
    pub protos: ReferenceCache<ProtoIdx>,
    pub fields: ReferenceCache<FieldIdx>,
    pub methods: ReferenceCache<MethodIdx>,
}

/// A map from reference text to a pool index. It copies its keys, because it outlives the sources.
#[derive(Debug, Default)]
pub(super) struct ReferenceCache<I> {
    keys: Vec<u8>,
    table: HashTable<Entry<I>>,
    hasher: RandomState,
}

#[derive(Debug)]
struct Entry<I> {
    hash: u32,
    start: u32,
    length: u32,
    index: I,
}

/// The text and hash of a reported lookup.
pub(super) struct CacheMiss<'a>(&'a [u8], u32);

impl<I: Copy> ReferenceCache<I> {
    #[inline]
    pub fn get<'a>(&self, text: &'a [u8]) -> Result<I, CacheMiss<'a>> {
        let hash = self.hasher.hash_one(text) as u32;
        let matches_text = |entry: &Entry<I>| {
            entry.hash == hash && self.keys[entry.start as usize..][..entry.length as usize] == *text
        };
        self.table.find(widen_hash(hash), matches_text).map(|entry| entry.index).ok_or(CacheMiss(text, hash))
    }

    /// Caches `index`, if the `length` bytes that were parsed are exactly the text of the reported lookup.
    #[inline]
    pub fn insert(&mut self, CacheMiss(text, hash): CacheMiss<'_>, length: usize, index: I) {
        if let Ok(start) = u32::try_from(self.keys.len())
            && length == text.len()
        {
            self.keys.extend_from_slice(text);
            let entry = Entry { hash, start, length: length as u32, index };
            self.table.insert_unique(widen_hash(hash), entry, |entry| widen_hash(entry.hash));
        }
    }
}

/// Duplicates `hash` into 64 bits, because the table uses both the low and the high bits.
#[inline]
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
