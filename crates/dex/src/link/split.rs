//! Splits a list of classes into ranges that each fit one DEX.

use std::ops::Range;

use crate::{Error, Linker, Marker, Overflow, PerPool, Result};

/// A distribution of classes over several DEX files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Split {
    /// The pool overflow that requires the split.
    pub overflow: Overflow,
    /// Consecutive ranges of class indices. Each is the longest that fits one DEX with only its used entries.
    pub ranges: Vec<Range<usize>>,
}

impl Linker<'_> {
    /// Splits the classes into ranges, or returns `None` if they fit one DEX. Fails if a single class
    /// overflows a pool.
    pub fn split(&self) -> Result<Option<Split>> {
        // The merged pools identify equal entries of different sources.
        let pools = self.merge_pools()?;
        let Some(overflow) = pools.find_overflow() else { return Ok(None) };
        let mut last_range = PerPool::from_fn(|pool| vec![u32::MAX; pools.rows[pool].len()]);
        let (mut ranges, mut start, mut class_index) = (Vec::new(), 0, 0);
        let (mut marker, mut counts) = (Marker::new(self.sources), PerPool::<usize>::default());
        while let Some(class) = self.classes.get(class_index) {
            let range_index = ranges.len() as u32;
            marker.mark_class(class, |source, entry| {
                if let Ok(merged) = pools.renumber(source)(entry) {
                    let previous_range =
                        std::mem::replace(&mut last_range[entry.pool][merged as usize], range_index);
                    counts[entry.pool] += usize::from(previous_range != range_index);
                }
            })?;
            match Overflow::find(|pool| counts[pool]) {
                None => class_index += 1,
                Some(class_overflow) if class_index == start => {
                    return Err(Error::from(class_overflow)
                        .in_item(self.sources[class.source.index()].item(class.ty)));
                }
                Some(_) => {
                    ranges.push(std::mem::replace(&mut start, class_index)..class_index);
                    (marker, counts) = (Marker::new(self.sources), PerPool::default());
                }
            }
        }
        ranges.push(start..class_index);
        Ok(Some(Split { overflow, ranges }))
    }
}
