//! Pools that exceed their index space.

use std::fmt;

use dexsmith_base::{DiagnosticCode, Thousands};

use crate::{Error, Pool};

/// A pool with more entries than its indices can address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Overflow {
    /// The pool that exceeds its limit.
    pub pool: Pool,
    /// The number of entries that the pool would need.
    pub count: usize,
}

impl Overflow {
    /// Returns the first pool whose `count` exceeds its limit.
    pub fn find(count: impl Fn(Pool) -> usize) -> Option<Self> {
        Pool::ALL
            .into_iter()
            .map(|pool| Self { pool, count: count(pool) })
            .find(|overflow| overflow.count > overflow.pool.limit())
    }
}

impl From<Overflow> for Error {
    fn from(overflow: Overflow) -> Self {
        Self::invalid_operation(overflow).with_code(DiagnosticCode::PoolOverflow)
    }
}

impl fmt::Display for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ids, limit {}", Thousands(self.count), self.pool, Thousands(self.pool.limit()))
    }
}
