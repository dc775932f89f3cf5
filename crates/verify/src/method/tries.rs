//! The static checks of a method's try items and handler lists.

use dexsmith_base::Rule;
use dexsmith_dex::{Handler, OpcodeKind};

use super::error::{LocatedError, VerifyError, VerifyResult, fail_rule};
use super::static_checks::StaticChecker;
use crate::limits::STEP_FUEL;

impl StaticChecker<'_> {
    #[inline]
    pub(super) fn check_tries(&self) -> Result<(), LocatedError> {
        if self.code.try_items().is_empty() {
            return Ok(());
        }
        let mut list_offsets = Vec::new();
        for list in self.code.handler_lists().map_err(Box::<VerifyError>::from)? {
            let (offset, handlers) = list.map_err(Box::<VerifyError>::from)?;
            list_offsets.push(offset);
            for handler in handlers {
                self.fuel.try_consume(15 * STEP_FUEL)?;
                self.check_handler(handler.map_err(Box::<VerifyError>::from)?)?;
            }
        }
        Ok(self.check_try_items(&list_offsets)?)
    }

    fn check_handler(&self, handler: Handler) -> Result<(), LocatedError> {
        let index = self.resolve_address(handler.address.into(), "the handler")?;
        if self.graph.instructions()[index].instruction.opcode.kind() == OpcodeKind::MoveResult {
            return fail_rule(Rule::BadTarget, "a handler can't start with a result")
                .map_err(LocatedError::at(index));
        }
        Ok(())
    }

    /// `list_offsets` contains the offset of each handler list, in ascending order.
    fn check_try_items(&self, list_offsets: &[usize]) -> VerifyResult {
        let mut previous_end = 0;
        for range in self.code.tries() {
            self.fuel.try_consume(4 * STEP_FUEL)?;
            if range.start < previous_end {
                return fail_rule(
                    Rule::BadTry,
                    format_args!("the try at {:#x} overlaps the one before", range.start),
                );
            } else if range.start == range.end || range.end as usize > self.code.units().len() {
                let message = format_args!("the try at {:#x} is empty or ends past the code", range.start);
                return fail_rule(Rule::BadTry, message);
            }
            previous_end = range.end;
            self.resolve_address(range.start.into(), "the start of a try")?;
            if list_offsets.binary_search(&range.handler_offset.into()).is_err() {
                return fail_rule(
                    Rule::BadTry,
                    format_args!("the try at {:#x} points at no handlers", range.start),
                );
            }
        }
        Ok(())
    }
}
