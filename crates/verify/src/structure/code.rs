//! Code items, excluding the instructions, which ART's file verifier does not check.

use dexsmith_base::Rule;
use dexsmith_dex::raw::{CodeHeader, TryItem, U16};
use dexsmith_dex::{Cursor, Error, Handlers, Result};

use super::reporter::Reporter;
use super::sections::{SectionItems, SectionWalker};

/// A register list may repeat a register, so a call can pass this many from a frame of any size.
const MAX_LISTED_REGISTERS: u16 = 5;
const MAX_HANDLER_LISTS: u32 = 65_535;
const MAX_TYPED_HANDLERS: u32 = 65_536;

pub(super) fn check_code_items(walker: SectionWalker<'_, '_>) -> SectionItems {
    let mut handler_offsets = Vec::new();
    walker.for_each_item(|cursor, reporter| {
        // Prefetch: each item's offset depends on the previous item, so without this every item would stall
        // on memory.
        std::hint::black_box([1024, 1088].map(|ahead| cursor.remaining().get(ahead).copied()));
        let header: &CodeHeader = cursor.read_record()?;
        let (registers, ins, outs) =
            (header.registers_size.get(), header.ins_size.get(), header.outs_size.get());
        if ins > registers {
            let message = format_args!("the arguments take {ins} registers, but the method has {registers}");
            reporter.add_error(Rule::FrameSize, reporter.item_offset + 2, message);
        }
        if outs > registers.max(MAX_LISTED_REGISTERS) {
            let message = format_args!("outs_size is {outs}, but the method has {registers} registers");
            reporter.add_error(Rule::FrameSize, reporter.item_offset + 4, message);
        }
        cursor.read_records::<U16>(header.insns_size.get() as usize)?;
        match header.tries_size.get() {
            0 => Ok(()),
            _ => check_tries(header, cursor, &mut handler_offsets, reporter),
        }
    })
}

#[inline(never)]
fn check_tries(
    header: &CodeHeader,
    cursor: &mut Cursor<'_>,
    handler_offsets: &mut Vec<usize>,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    let size = header.insns_size.get();
    if size % 2 == 1 && cursor.read_record::<U16>()?.get() != 0 {
        reporter.add_error(
            Rule::Padding,
            cursor.offset() - 2,
            format_args!("the padding before the tries is not zero"),
        );
    }
    let start = cursor.offset();
    let tries: &[TryItem] = cursor.read_records(header.tries_size.get().into())?;
    check_handlers(size, cursor, handler_offsets, reporter)?;
    let mut previous_end = 0;
    for (try_index, item) in tries.iter().enumerate() {
        let (field_offset, from) = (start + try_index * size_of::<TryItem>(), item.start_addr.get());
        let to = from.saturating_add(item.insn_count.into());
        if from >= size || to > size {
            let message = format_args!("a try covers {from:#x} to {to:#x}, but the code ends at {size:#x}");
            reporter.add_error(Rule::TryRange, field_offset, message);
        } else if std::mem::replace(&mut previous_end, to) > from {
            reporter.add_error(
                Rule::TryOrder,
                field_offset,
                format_args!("the try at {from:#x} starts before the last one ends"),
            );
        }
        if handler_offsets.binary_search(&item.handler_off.get().into()).is_err() {
            let message =
                format_args!("handler_off is {:#x}, where no list of handlers starts", item.handler_off);
            reporter.add_error(Rule::HandlerOffset, field_offset + 6, message);
        }
    }
    Ok(())
}

fn check_handlers(
    size: u32,
    cursor: &mut Cursor<'_>,
    offsets: &mut Vec<usize>,
    reporter: &mut Reporter<'_>,
) -> Result<()> {
    let (start, lists) = (cursor.offset(), cursor.read_uleb()?);
    if !(1..=MAX_HANDLER_LISTS).contains(&lists) {
        return Err(Error::malformed_at(start, format_args!("its tries have {lists} lists of handlers")));
    }
    offsets.clear();
    for _ in 0..lists {
        let field_offset = cursor.offset();
        offsets.push(field_offset - start);
        if cursor.advanced_by(0).read_sleb()?.unsigned_abs() > MAX_TYPED_HANDLERS {
            return Err(Error::malformed_at(
                field_offset,
                format_args!("a try has more than {MAX_TYPED_HANDLERS} handlers"),
            ));
        }
        let mut handlers = Handlers::read(*cursor)?;
        for handler in handlers.by_ref() {
            let handler = handler?;
            if let Some(ty) = handler.ty {
                reporter.check_index(ty, field_offset, "a handler's type");
            }
            if handler.address >= size {
                let message =
                    format_args!("a handler is at {:#x}, but the code ends at {size:#x}", handler.address);
                reporter.add_error(Rule::HandlerAddress, field_offset, message);
            }
        }
        *cursor = handlers.cursor();
    }
    Ok(())
}
