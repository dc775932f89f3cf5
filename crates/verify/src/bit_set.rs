//! A dense bit set.

/// A set of integers below a fixed bound. Integers at or above the bound, rounded up to a multiple of 64, are
/// never members.
pub(crate) struct BitSet(Vec<u64>);

impl BitSet {
    pub fn new(bound: usize) -> Self {
        Self(vec![0; bound.div_ceil(64)])
    }

    /// Inserts `number`, and returns whether it was absent.
    #[inline]
    pub fn insert(&mut self, number: usize) -> bool {
        let Some(word) = self.0.get_mut(number / 64) else { return false };
        let before = *word;
        *word |= 1 << (number % 64);
        before != *word
    }

    /// Iterates over the members in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(word_index, &word)| {
            let mut remaining = word;
            (0..word.count_ones()).map(move |_| {
                let lowest = remaining.trailing_zeros() as usize;
                remaining &= remaining - 1;
                word_index * 64 + lowest
            })
        })
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 != 0)
    }
}
