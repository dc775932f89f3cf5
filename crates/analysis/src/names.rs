//! An interner for names that must outlive the DEX files they were read from.

use std::hash::BuildHasher;

use dexsmith_dex::Mutf8;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Assigns consecutive indices, from zero, to distinct names, and stores the names in one buffer.
#[derive(Debug, Default)]
pub struct NameTable {
    bytes: Vec<u8>,
    /// The end offset of each name in `bytes`.
    end_offsets: Vec<usize>,
    /// The hash and the index of each name. Storing the hash avoids rehashing the names when the table grows.
    indices: HashTable<(u32, u32)>,
    hasher: RandomState,
}

impl NameTable {
    /// Reserves capacity for `additional` class descriptors of typical length.
    pub fn reserve(&mut self, additional: usize) {
        const TYPICAL_DESCRIPTOR_LENGTH: usize = 80;
        self.bytes.reserve(additional * TYPICAL_DESCRIPTOR_LENGTH);
        self.end_offsets.reserve(additional);
        self.indices.reserve(additional, |&(hash, _)| widen_hash(hash));
    }

    /// Returns every name, in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Mutf8<'_>> + Clone {
        (0..self.end_offsets.len() as u32).map(|index| self.get(index))
    }

    /// Returns the name at `index`.
    #[inline]
    pub fn get(&self, index: u32) -> Mutf8<'_> {
        let start = index.checked_sub(1).map_or(0, |previous| self.end_offsets[previous as usize]);
        Mutf8::new(&self.bytes[start..self.end_offsets[index as usize]])
    }

    /// Returns the index of `name`, if it has been interned.
    pub fn find(&self, name: Mutf8<'_>) -> Option<u32> {
        self.find_hashed(self.hasher.hash_one(name) as u32, name)
    }

    /// Returns the index of `name`, and adds it if it is new.
    pub fn intern(&mut self, name: Mutf8<'_>) -> u32 {
        let hash = self.hasher.hash_one(name) as u32;
        self.find_hashed(hash, name).unwrap_or_else(|| {
            let index = self.end_offsets.len() as u32;
            self.bytes.extend_from_slice(name.as_bytes());
            self.end_offsets.push(self.bytes.len());
            self.indices.insert_unique(widen_hash(hash), (hash, index), |&(hash, _)| widen_hash(hash));
            index
        })
    }

    #[inline]
    fn find_hashed(&self, hash: u32, name: Mutf8<'_>) -> Option<u32> {
        let is_match = |&(other_hash, index): &(u32, u32)| other_hash == hash && self.get(index) == name;
        self.indices.find(widen_hash(hash), is_match).map(|&(_, index)| index)
    }
}

/// `HashTable` uses both the lowest and the highest bits of a 64-bit hash.
#[inline]
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
