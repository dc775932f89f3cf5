//! Removes debug info and unused pool entries.

use dexsmith_dex::PoolRetention;

use crate::Transaction;

/// Relinks every DEX file without debug info, and without the pool entries that nothing references.
///
/// No verifier rule for classes or code reads either, so only the structure of the output is checked.
pub fn strip(transaction: &mut Transaction<'_>) {
    (transaction.keep, transaction.keeps_debug_info, transaction.code_is_unchanged) =
        (PoolRetention::Used, false, true);
    (0..transaction.placement.files.len()).for_each(|file_index| transaction.force_relink(file_index));
}
