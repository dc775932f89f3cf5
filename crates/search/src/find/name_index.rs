//! Selects, among many filters, those that can match a member with a given name.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use dexsmith_dex::Mutf8;
use foldhash::fast::RandomState;

use crate::Selector;

/// The hash of a member name. Different names may have the same key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NameKey(u64);

impl NameKey {
    pub fn new(name: Mutf8<'_>) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self(HASHER.hash_one(name))
    }

    /// Returns the keys of the names that `selector` can match in `class`, or in any class if that is `None`. A key of
    /// `None` represents every name.
    pub fn list_for_selector(selector: &Selector, class: Option<Mutf8<'_>>) -> Vec<Option<Self>> {
        match selector.list_exact_members(class) {
            Some(members) => members.into_iter().map(|(name, _)| Some(Self::new(name))).collect(),
            None => vec![None],
        }
    }
}

/// A multimap from member names to values. It must be [sorted](Self::sort) before a lookup.
#[derive(Debug)]
pub(super) struct NameIndex<T>(Vec<(Option<NameKey>, T)>);

impl<T> Default for NameIndex<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> NameIndex<T> {
    pub fn insert(&mut self, keys: &[Option<NameKey>], value: T) {
        self.0.extend(keys.iter().map(|&key| (key, value)));
    }

    pub fn sort(&mut self) {
        self.0.sort_by_key(|&(key, _)| key);
    }

    /// Returns the values that were inserted for `key`.
    #[inline]
    pub fn get(&self, key: Option<NameKey>) -> impl Iterator<Item = T> {
        let start = self.0.partition_point(|entry| entry.0 < key);
        self.0[start..].iter().take_while(move |entry| entry.0 == key).map(|entry| entry.1)
    }

    /// Returns the values that were inserted for particular names.
    #[inline]
    pub fn iter_named(&self) -> impl Iterator<Item = T> {
        self.0[self.0.partition_point(|entry| entry.0.is_none())..].iter().map(|entry| entry.1)
    }
}
