//! Counts the verifier's work.

use std::cell::Cell;

use dexsmith_base::Budget;

use super::error::{VerifyResult, fail_limit};
use crate::limits::{FUEL_BATCH_SIZE, MAX_METHOD_FUEL};

/// One thread's count of consumed fuel. It enforces the limit for each method, and passes its total on to the file's
/// [`Budget`] in batches.
///
/// Unlike a `LocalBudget`, it is updated through a shared reference and without a check, as the inner loops need.
#[derive(Default)]
pub(super) struct FuelCounter {
    current_method: Cell<u64>,
    /// The fuel of earlier methods that has not been charged to the budget yet.
    earlier_methods: Cell<u64>,
}

impl FuelCounter {
    /// Counts `amount` without checking the limit.
    #[inline]
    pub fn consume(&self, amount: usize) {
        self.current_method.update(|consumed| consumed + amount as u64);
    }

    /// Counts `amount`, and fails if the current method has exceeded its limit.
    #[inline]
    pub fn try_consume(&self, amount: usize) -> VerifyResult {
        self.consume(amount);
        self.check_limit()
    }

    /// Fails if the current method has exceeded its limit.
    #[inline]
    pub fn check_limit(&self) -> VerifyResult {
        let is_exceeded = self.current_method.get() > MAX_METHOD_FUEL as u64;
        if is_exceeded { fail_limit(MAX_METHOD_FUEL, "units of work") } else { Ok(()) }
    }

    /// Resets the limit for the next method.
    #[inline]
    pub fn start_method(&self) {
        self.earlier_methods.update(|consumed| consumed + self.current_method.take());
    }

    /// Whether enough fuel has accumulated to call [`flush`](Self::flush).
    #[inline]
    pub fn is_batch_full(&self) -> bool {
        self.earlier_methods.get() + self.current_method.get() > FUEL_BATCH_SIZE
    }

    /// Charges all counted fuel to `budget`.
    #[inline]
    pub fn flush(&self, budget: &Budget) -> dexsmith_base::Result<()> {
        let consumed = self.earlier_methods.take() + self.current_method.take();
        budget.charge(usize::try_from(consumed).unwrap_or(usize::MAX))
    }
}
