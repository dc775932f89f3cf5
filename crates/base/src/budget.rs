//! Work limits that keep an operation's time and output linear in the size of its input.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::limits::{
    CHECKING_WORK, LINKING_WORK, LOCAL_BUDGET_BATCH_BYTES, PRINTING_WORK, READING_WORK, VERIFYING_WORK,
    WorkLimit,
};
use crate::{Error, Result};

/// The kind of operation that a [`Budget`] limits. It determines the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BudgetKind {
    /// Copying items into a new file.
    Linking,
    /// Searching, comparing or editing.
    Reading,
    /// Printing.
    Printing,
    /// Checking one section of a DEX file, or scanning a file to repair it.
    Checking,
    /// Verifying methods.
    Verifying,
}

impl BudgetKind {
    fn work_limit(self) -> WorkLimit {
        match self {
            Self::Linking => LINKING_WORK,
            Self::Reading => READING_WORK,
            Self::Printing => PRINTING_WORK,
            Self::Checking => CHECKING_WORK,
            Self::Verifying => VERIFYING_WORK,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Linking => "linking",
            Self::Reading => "reading",
            Self::Printing => "printing",
            Self::Checking => "checking",
            Self::Verifying => "verifying",
        }
    }

    #[cold]
    fn limit_error(self) -> Error {
        let (operation, WorkLimit { base_mebibytes, per_input_byte }) = (self.name(), self.work_limit());
        Error::limit_exceeded(format_args!(
            "work limit exceeded while {operation} ({base_mebibytes} MiB plus {per_input_byte} times the code size): \
             items overlap, or are shared or inherited too often"
        ))
    }
}

/// An input whose size raises the limit of a [`Budget`]: a DEX file, or a plain byte count.
pub trait InputSize {
    /// The size in bytes.
    fn input_size(&self) -> usize;
}

impl InputSize for usize {
    fn input_size(&self) -> usize {
        *self
    }
}

impl<T: InputSize> InputSize for &T {
    fn input_size(&self) -> usize {
        T::input_size(self)
    }
}

/// A thread-safe limit on the bytes that an operation reads and writes.
///
/// Items in a DEX file can be shared or overlap, so a small file can expand to an arbitrarily large one.
#[derive(Debug)]
pub struct Budget {
    kind: BudgetKind,
    limit: AtomicU64,
    charged: AtomicU64,
}

impl Budget {
    /// The smallest item that needs a charge. Less work than this per item, member or instruction is linear.
    pub const MIN_CHARGE: usize = 256;

    /// Creates a budget for an operation on `inputs`.
    pub fn new(kind: BudgetKind, inputs: impl IntoIterator<Item = impl InputSize>) -> Self {
        let budget = Self::without_inputs(kind);
        inputs.into_iter().for_each(|input| budget.add_input(input));
        budget
    }

    /// Creates a budget with only the base limit, for an operation that calls [`add_input`](Self::add_input).
    pub fn without_inputs(kind: BudgetKind) -> Self {
        Self { kind, limit: (kind.work_limit().base_mebibytes << 20).into(), charged: 0.into() }
    }

    /// Creates a [`BudgetKind::Reading`] budget for one `input`.
    pub fn for_reading(input: impl InputSize) -> Self {
        Self::new(BudgetKind::Reading, [input])
    }

    /// Raises the limit in proportion to the size of `input`.
    pub fn add_input(&self, input: impl InputSize) {
        self.limit.fetch_add(self.kind.work_limit().per_input_byte * input.input_size() as u64, Relaxed);
    }

    /// Raises the limit by exactly `bytes`.
    pub fn raise_limit(&self, bytes: usize) {
        self.limit.fetch_add(bytes as u64, Relaxed);
    }

    /// Adds `bytes` to the total, and fails if the total exceeds the limit.
    #[inline]
    pub fn charge(&self, bytes: usize) -> Result<()> {
        let total = self.charged.fetch_add(bytes as u64, Relaxed).saturating_add(bytes as u64);
        if total <= self.limit.load(Relaxed) { Ok(()) } else { Err(self.kind.limit_error()) }
    }

    /// Charges `bytes` only from [`MIN_CHARGE`](Self::MIN_CHARGE) up, to avoid contention for small items.
    #[inline]
    pub fn charge_if_large(&self, bytes: usize) -> Result<()> {
        if bytes < Self::MIN_CHARGE { Ok(()) } else { self.charge(bytes) }
    }

    /// Fails if the limit has been exceeded.
    pub fn check(&self) -> Result<()> {
        self.charge(0)
    }

    /// Returns a per-thread counter that batches charges to this budget.
    pub fn local(&self) -> LocalBudget<'_> {
        LocalBudget { budget: self, pending_bytes: 0 }
    }
}

/// Batches one thread's small charges, to avoid contention on the shared [`Budget`].
#[derive(Debug)]
pub struct LocalBudget<'a> {
    budget: &'a Budget,
    pending_bytes: usize,
}

impl LocalBudget<'_> {
    /// Adds `bytes` to the current batch. An exceeded limit is detected only when the batch is flushed.
    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.pending_bytes += bytes;
        if self.pending_bytes < LOCAL_BUDGET_BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    /// Charges the pending bytes to the shared budget.
    pub fn flush(&mut self) -> Result<()> {
        self.budget.charge(std::mem::take(&mut self.pending_bytes))
    }
}

impl Drop for LocalBudget<'_> {
    /// If this flush exceeds the limit, the next charge to the shared budget fails.
    fn drop(&mut self) {
        _ = self.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DiagnosticCode;

    #[test]
    fn each_input_raises_the_limit() {
        let budget = Budget::new(BudgetKind::Printing, [100]);
        budget.add_input(40);
        assert!(budget.charge((256 << 20) + 200 * 140).is_ok());
        assert!(budget.charge_if_large(Budget::MIN_CHARGE - 1).is_ok());
        assert_eq!(budget.charge(1).unwrap_err().code(), DiagnosticCode::LimitExceeded);
    }

    #[test]
    fn local_budget_flushes_on_drop() {
        let budget = Budget::without_inputs(BudgetKind::Linking);
        budget.charge(64 << 20).unwrap();
        assert!(budget.local().charge(1).is_ok());
        assert!(budget.check().is_err());
    }
}
