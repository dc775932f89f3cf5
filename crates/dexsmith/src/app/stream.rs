//! Processes an app's DEX files in parallel, with only a few of them in memory at a time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;

use super::DexEntry;
use crate::{App, Result};

/// The maximum number of workers in a pipeline. Each keeps one inflated DEX in memory. Additional cores still
/// work within each file.
const MAX_WORKERS: usize = 8;

/// Calls `produce` in parallel for each index below `count`, and passes the results to `consume` in index
/// order. Returns the first error in that order.
pub(crate) fn run_pipeline<T: Send>(
    count: usize,
    produce: impl Fn(usize) -> Result<T> + Sync,
    consume: impl FnMut(usize, T) -> Result<()> + Send,
) -> Result<()> {
    let next_index = AtomicUsize::new(0);
    let queue = Mutex::new((BTreeMap::new(), 0, consume, Ok(())));
    let worker = || {
        while let Some(index) = Some(next_index.fetch_add(1, Relaxed)).filter(|&index| index < count) {
            let result = produce(index);
            let (ready, next, consume, outcome) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            ready.insert(index, result);
            while outcome.is_ok()
                && let Some(result) = ready.remove(next)
            {
                *outcome = result.and_then(|value| consume(*next, value));
                *next += 1;
            }
            if outcome.is_err() {
                return;
            }
        }
    };
    rayon::in_place_scope(|scope| {
        (1..rayon::current_num_threads().min(MAX_WORKERS).min(count)).for_each(|_| scope.spawn(|_| worker()));
        worker();
    });
    queue.into_inner().unwrap_or_else(PoisonError::into_inner).3
}

/// An app's DEX files for an operation with several passes. The first files stay inflated between passes.
#[derive(Debug)]
pub(crate) struct ContentCache<'a> {
    pub app: &'a App,
    cached: Vec<std::sync::OnceLock<Bytes>>,
}

impl<'a> ContentCache<'a> {
    /// Creates a cache of at most `max_size` bytes.
    pub fn with_max_size(app: &'a App, max_size: u64) -> Self {
        Self { app, cached: vec![Default::default(); app.count_fitting_entries(&app.dex_entries, max_size)] }
    }

    /// Returns the content of the DEX entry at `index`.
    pub fn get(&self, index: usize) -> Result<Bytes> {
        let slot = self.cached.get(index);
        if let Some(content) = slot.and_then(|slot| slot.get()) {
            return Ok(content.clone());
        }
        let content = self.app.read_content(&self.app.dex_entries[index])?;
        Ok(slot.map_or(content.clone(), |slot| slot.get_or_init(|| content).clone()))
    }
}

impl App {
    /// Splits the DEX entries into consecutive batches. A batch of several entries inflates to at most
    /// `max_size` bytes.
    pub(crate) fn split_into_batches(&self, max_size: u64) -> impl Iterator<Item = &[DexEntry]> {
        let mut rest = &self.dex_entries[..];
        std::iter::from_fn(move || rest.split_off(..self.count_fitting_entries(rest, max_size).max(1)))
    }

    /// Returns the length of the longest prefix of `entries` that inflates to at most `max_size` bytes.
    fn count_fitting_entries(&self, entries: &[DexEntry], max_size: u64) -> usize {
        let totals = entries.iter().scan(0, |total, dex_entry| {
            *total += self.get_inflated_size(dex_entry);
            Some(*total)
        });
        totals.take_while(|&total| total <= max_size).count()
    }

    pub(super) fn get_inflated_size(&self, dex_entry: &DexEntry) -> u64 {
        let entry = dex_entry
            .slot
            .archive_index
            .and_then(|apk_index| self.apks[apk_index].archive.entry(&dex_entry.slot.entry_name));
        entry.map_or(0, |entry| entry.size())
    }
}
