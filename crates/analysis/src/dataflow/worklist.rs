//! The solver's priority queue.

use std::collections::BinaryHeap;

/// The order in which a [`Worklist`] yields its indices.
///
/// Compilers lay out most predecessors before their successors. So if code is visited in the direction of the
/// analysis, most paths have been joined before the code beyond the join point is visited.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Order {
    #[default]
    Ascending,
    Descending,
}

impl Order {
    /// Converts an index to its priority in a max-heap, and a priority back to its index.
    #[inline]
    fn convert(self, value: u32) -> u32 {
        match self {
            Self::Ascending => !value,
            Self::Descending => value,
        }
    }
}

/// An ordered set of indices.
#[derive(Debug, Default)]
pub(super) struct Worklist {
    order: Order,
    heap: BinaryHeap<u32>,
    is_queued: Vec<bool>,
}

impl Worklist {
    /// Empties the worklist and prepares it for indices below `index_count`.
    #[inline]
    pub fn reset(&mut self, index_count: usize, order: Order) {
        while self.pop().is_some() {}
        self.is_queued.resize(index_count.max(self.is_queued.len()), false);
        self.order = order;
    }

    #[inline]
    pub fn insert(&mut self, index: usize) {
        if !std::mem::replace(&mut self.is_queued[index], true) {
            self.heap.push(self.order.convert(index as u32));
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<usize> {
        let index = self.order.convert(self.heap.pop()?) as usize;
        self.is_queued[index] = false;
        Some(index)
    }
}
