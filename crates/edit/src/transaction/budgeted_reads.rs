//! Reads that charge a transaction's budget, because every method of a small file can share one huge name or body.

use dexsmith_base::{Budget, BudgetKind, ItemRef, Result};
use dexsmith_dex::{Code, Method, Reference, SourceId};
use dexsmith_search::Selector;

use crate::Transaction;

/// The cost of decoding one code unit, in bytes copied.
const CODE_UNIT_COST: usize = 8;

impl<'a> Transaction<'a> {
    /// Starts a step, such as a block of a patch, that may read the whole program again.
    pub(crate) fn reset_budget(&mut self) {
        self.budget = Budget::new(BudgetKind::Reading, self.program.files());
    }

    /// Charges the `byte_count` bytes that reading one member or instruction took.
    pub(crate) fn charge(&self, byte_count: usize) -> Result<()> {
        self.budget.charge_if_large(byte_count)
    }

    /// Returns the reference of the class or member `entry` of `source`.
    pub(crate) fn read_item_ref(&self, source: SourceId, entry: impl Into<Reference>) -> Result<ItemRef> {
        let item = self.dex(source).item_ref(entry)?;
        self.charge(item.byte_length()).map(|()| item)
    }

    /// Returns the code of `method`, and charges for one pass over it.
    pub(crate) fn read_code(&self, method: &Method) -> Result<Option<Code<'a>>> {
        let code = method.code.map(|code| self.dex(method.code_source).code(code)).transpose()?;
        self.charge(code.as_ref().map_or(0, |code| CODE_UNIT_COST * code.units().len()))?;
        Ok(code)
    }

    /// Returns true if `selector` matches `method`.
    pub(crate) fn selects(&self, selector: &Selector, method: &Method) -> Result<bool> {
        let (is_match, byte_count) = selector.match_method_with_cost(self.dex(method.source), method.id);
        self.charge(byte_count).map(|()| is_match)
    }
}
