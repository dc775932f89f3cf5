//! Code items: a method's frame, instructions, tries and handlers.

use std::ops::Range;

use dexsmith_base::LocalBudget;

use crate::raw::{CodeHeader, TryItem, U16};
use crate::{
    CodeOff, Cursor, DebugOff, DexFile, Error, Instructions, Opcode, Payload, Result, TypeIdx, Version,
};

/// A method's code.
#[derive(Debug, Clone, Copy)]
pub struct Code<'a> {
    header: &'a CodeHeader,
    units: &'a [U16],
    tries: &'a [TryItem],
    /// A cursor at the handler lists, or at the end of the item if there are no tries.
    handlers: Cursor<'a>,
    verbatim: &'a [Range<u32>],
}

/// A range of addresses with its handlers.
#[derive(Debug, Clone, Copy)]
pub struct Try<'a> {
    /// The first address that is covered.
    pub start: u32,
    /// The address after the last covered one.
    pub end: u32,
    /// The offset of the try's handler list within the method's lists. Tries that share handlers have the
    /// same offset.
    pub handler_offset: u16,
    handlers: Cursor<'a>,
}

/// An exception handler.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handler {
    /// The exception type that is caught, or `None` for a catch-all.
    pub ty: Option<TypeIdx>,
    /// The address of the handler's code.
    pub address: u32,
}

/// Yields one try's handlers in the order that they are tried. It ends at the first error.
#[derive(Debug, Clone)]
pub struct Handlers<'a> {
    cursor: Cursor<'a>,
    typed_count: u32,
    has_catch_all: bool,
}

impl<'a> DexFile<'a> {
    /// Reads the code item at `offset`.
    #[inline]
    pub fn code(&self, offset: CodeOff) -> Result<Code<'a>> {
        let mut cursor = self.cursor(offset.get());
        let header: &CodeHeader = cursor.read_record()?;
        let units: &[U16] = cursor.read_records(header.insns_size.get() as usize)?;
        let mut tries = &[][..];
        if header.tries_size.get() != 0 {
            cursor.read_records::<U16>(units.len() % 2)?;
            tries = cursor.read_records(header.tries_size.get().into())?;
        }
        let verbatim_index = self.verbatim.binary_search_by_key(&offset, |(code, _)| *code);
        let verbatim = verbatim_index.map_or(&[][..], |index| &self.verbatim[index].1);
        Ok(Code { header, units, tries, handlers: cursor, verbatim })
    }

    /// Fails if `code` contains `const-string/20`, which R8 can emit for DEX 042 under a testing option. The opcode
    /// table lacks it, so its string index would not be renumbered.
    #[inline]
    pub(crate) fn check_relinkable(&self, code: &Code<'_>) -> Result<()> {
        const CONST_STRING_20: Opcode = Opcode(0x42);
        let mut instructions = code.instructions();
        let mut items = std::iter::from_fn(|| instructions.next_undecoded());
        if self.version() >= Version::V042 && items.any(|item| item.opcode() == CONST_STRING_20) {
            return Err(Error::malformed(
                "the experimental instruction const-string/20 (opcode 0x42) is not supported",
            ));
        }
        Ok(())
    }
}

impl<'a> Code<'a> {
    /// The item's fixed fields, as stored.
    #[inline]
    pub fn header(&self) -> &'a CodeHeader {
        self.header
    }

    /// The number of registers in the frame.
    #[inline]
    pub fn registers(&self) -> u16 {
        self.header.registers_size.get()
    }

    /// The number of parameter registers, which are the last in the frame.
    #[inline]
    pub fn ins(&self) -> u16 {
        self.header.ins_size.get()
    }

    /// The maximum number of registers that any invoke instruction passes.
    #[inline]
    pub fn outs(&self) -> u16 {
        self.header.outs_size.get()
    }

    /// The offset of the debug info, which Android does not check.
    #[inline]
    pub fn debug_info(&self) -> Option<DebugOff> {
        DebugOff::new(self.header.debug_info_off.get())
    }

    /// The 16-bit code units. An address is an index into them.
    #[inline]
    pub fn units(&self) -> &'a [U16] {
        self.units
    }

    /// The instructions and payloads, each with its address.
    #[inline]
    pub fn instructions(&self) -> Instructions<'a> {
        Instructions::with_verbatim(self.units, self.verbatim)
    }

    /// Whether this is code in a fragment, and some of it was written as raw code units.
    pub fn has_verbatim_units(&self) -> bool {
        !self.verbatim.is_empty()
    }

    /// Returns the payload at `address`, if a complete one starts there.
    pub fn payload(&self, address: u32) -> Option<Payload<'a>> {
        Payload::decode(self.units.get(address as usize..)?)
    }

    /// The tries as stored.
    #[inline]
    pub fn try_items(&self) -> &'a [TryItem] {
        self.tries
    }

    /// The tries, which in a valid file ascend and don't overlap.
    #[inline]
    pub fn tries(&self) -> impl ExactSizeIterator<Item = Try<'a>> + Clone + use<'a> {
        let list = self.handlers;
        self.tries.iter().map(move |item| Try {
            start: item.start_addr.get(),
            end: item.start_addr.get().saturating_add(item.insn_count.get().into()),
            handler_offset: item.handler_off.get(),
            handlers: list.advanced_by(item.handler_off.get().into()),
        })
    }

    /// A cursor at the list of handlers: a LEB128 count, then that many [`Handlers`]. If there are no
    /// tries there is no list, and this is the item's end.
    #[inline]
    pub fn handler_list(&self) -> Cursor<'a> {
        self.handlers
    }

    /// Iterates over the encoded handler lists, each with the offset by which a [`Try`] refers to it. A list that
    /// several tries share is yielded once. The iteration ends at the first error.
    pub fn handler_lists(&self) -> Result<impl Iterator<Item = Result<(usize, Handlers<'a>)>> + use<'a>> {
        let (mut cursor, start) = (self.handlers, self.handlers.offset());
        let mut remaining = if self.tries.is_empty() { 0 } else { cursor.read_count()? };
        // A list is skipped only when the next one is requested, so a caller that stops early does not decode
        // the rest.
        let mut previous = Handlers { cursor, typed_count: 0, has_catch_all: false };
        Ok(std::iter::from_fn(move || {
            remaining = remaining.checked_sub(1)?;
            let next = previous.try_for_each(|handler| handler.map(drop)).and_then(|()| {
                let offset = previous.cursor.offset() - start;
                previous = Handlers::read(previous.cursor)?;
                Ok((offset, previous.clone()))
            });
            Some(next.inspect_err(|_| remaining = 0))
        }))
    }

    /// Passes each handler of each [handler list](Self::handler_lists) to `visit`, and charges their size to
    /// `budget`.
    pub fn for_each_handler(
        &self,
        budget: &mut LocalBudget<'_>,
        mut visit: impl FnMut(Handler),
    ) -> Result<()> {
        let mut charged_offset = self.handlers.offset();
        self.handler_lists()?.try_for_each(|list| {
            let (_, mut handlers) = list?;
            let result = handlers.try_for_each(|handler| handler.map(&mut visit));
            let end = handlers.cursor.offset();
            budget.charge(end - std::mem::replace(&mut charged_offset, end)).and(result)
        })
    }
}

impl<'a> Try<'a> {
    /// The handlers, in the order that they are tried.
    #[inline]
    pub fn handlers(&self) -> Result<Handlers<'a>> {
        Handlers::read(self.handlers)
    }
}

impl<'a> Handlers<'a> {
    /// Reads the count at the cursor.
    #[inline]
    pub fn read(mut cursor: Cursor<'a>) -> Result<Self> {
        let size = cursor.read_sleb()?;
        Ok(Self { cursor, typed_count: size.unsigned_abs(), has_catch_all: size <= 0 })
    }

    /// A cursor at the next handler, or past the last.
    pub fn cursor(&self) -> Cursor<'a> {
        self.cursor
    }

    #[inline]
    fn read_handler(&mut self, typed: bool) -> Result<Handler> {
        let ty = if typed { Some(TypeIdx(self.cursor.read_uleb()?)) } else { None };
        Ok(Handler { ty, address: self.cursor.read_uleb()? })
    }
}

impl Iterator for Handlers<'_> {
    type Item = Result<Handler>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let typed = self.typed_count > 0;
        if typed {
            self.typed_count -= 1;
        } else if !std::mem::take(&mut self.has_catch_all) {
            return None;
        }
        Some(self.read_handler(typed).inspect_err(|_| (self.typed_count, self.has_catch_all) = (0, false)))
    }
}

impl Handler {
    /// Appends the handler list of one try to `out`. Only the last of `handlers` may be a catch-all.
    pub(crate) fn write_all(handlers: &[Self], out: &mut Vec<u8>) {
        let typed = handlers.iter().filter(|handler| handler.ty.is_some()).count() as i32;
        crate::leb128::write_signed(out, if typed as usize == handlers.len() { typed } else { -typed });
        for handler in handlers {
            if let Some(ty) = handler.ty {
                crate::leb128::write_unsigned(out, ty.0);
            }
            crate::leb128::write_unsigned(out, handler.address);
        }
    }
}
