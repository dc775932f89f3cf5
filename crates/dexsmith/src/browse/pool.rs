//! Formats all entries of a pool.

use dexsmith_base::Budget;
use dexsmith_dex::{DexFile, Mutf8Buf, Pool, Reference};

use crate::Result;

/// Returns each entry of `pool` in index order, formatted by [`DexFile::write_reference`].
pub fn format_pool(dex: &DexFile<'_>, pool: Pool) -> Result<Vec<Mutf8Buf>> {
    let budget = Budget::for_reading(dex);
    let entry = |index| {
        let mut text = Mutf8Buf::default();
        dex.write_reference(Reference { pool, index }, &mut text)?;
        budget.charge(text.as_mutf8().as_bytes().len())?;
        Ok(text)
    };
    (0..dex.count(pool) as u32).map(entry).collect()
}
