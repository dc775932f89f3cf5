//! Debug info: line numbers, and the names of parameters and locals.

use crate::raw::debug::*;
use crate::{Cursor, DebugOff, DexFile, PoolIndex, Reference, Result, StringIdx, TypeIdx};

/// An entry of debug info, which applies to one code address.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "self-explanatory fields")]
pub enum DebugEvent {
    /// The code of a source line starts here.
    Line(u32),
    /// A local variable comes into scope in a register.
    StartLocal { register: u32, name: Option<StringIdx>, ty: Option<TypeIdx>, signature: Option<StringIdx> },
    /// The register's variable goes out of scope.
    EndLocal { register: u32 },
    /// The register's last variable is back in scope.
    RestartLocal { register: u32 },
    /// The location for a method entry breakpoint.
    PrologueEnd,
    /// The location for a method exit breakpoint.
    EpilogueBegin,
    /// Subsequent line numbers refer to this source file.
    SetFile(Option<StringIdx>),
}

impl DebugEvent {
    /// The sort key for events at one address. Only the order of events with equal rank is significant.
    #[inline]
    pub fn rank(&self) -> u8 {
        match self {
            Self::PrologueEnd | Self::EpilogueBegin => 0,
            Self::SetFile(_) => 1,
            Self::Line(_) => 2,
            Self::StartLocal { .. } | Self::EndLocal { .. } | Self::RestartLocal { .. } => 3,
        }
    }

    /// Passes each index through `renumber`.
    #[inline]
    pub fn map_indices<E>(
        mut self,
        mut renumber: impl FnMut(Reference) -> Result<u32, E>,
    ) -> Result<Self, E> {
        fn map<I: PoolIndex, E>(
            index: &mut Option<I>,
            renumber: &mut impl FnMut(Reference) -> Result<u32, E>,
        ) -> Result<(), E> {
            *index = index.map(|index| renumber(index.into()).map(I::from)).transpose()?;
            Ok(())
        }
        match &mut self {
            Self::StartLocal { name, ty, signature, .. } => {
                map(name, &mut renumber)?;
                map(ty, &mut renumber)?;
                map(signature, &mut renumber)?;
            }
            Self::SetFile(name) => map(name, &mut renumber)?,
            Self::Line(_) | Self::EndLocal { .. } | Self::RestartLocal { .. } => {}
            Self::PrologueEnd | Self::EpilogueBegin => {}
        }
        Ok(self)
    }
}

/// A method's debug info. Many methods may share one item, and its addresses may exceed a method's length.
#[derive(Debug, Clone, Copy)]
pub struct DebugInfo<'a> {
    parameter_count: usize,
    names: Cursor<'a>,
    events: DebugEvents<'a>,
}

impl<'a> DexFile<'a> {
    /// Reads the debug info at `offset`.
    #[inline]
    pub fn debug_info(&self, offset: DebugOff) -> Result<DebugInfo<'a>> {
        DebugInfo::read(self.cursor(offset.get()))
    }
}

impl<'a> DebugInfo<'a> {
    #[inline]
    pub(super) fn read(mut cursor: Cursor<'a>) -> Result<Self> {
        let line = cursor.read_uleb()?;
        let parameters = cursor.read_count()?;
        let names = cursor;
        for _ in 0..parameters {
            cursor.read_uleb()?;
        }
        Ok(Self {
            parameter_count: parameters,
            names,
            events: DebugEvents { cursor, address: 0, line, is_finished: false },
        })
    }

    /// Each parameter's name, without `this`.
    #[inline]
    pub fn parameter_names(&self) -> impl ExactSizeIterator<Item = Option<StringIdx>> + use<'a> {
        let mut names = self.names;
        (0..self.parameter_count).map(move |_| names.read_uleb_p1().ok().flatten().map(StringIdx))
    }

    /// The events, each with its address.
    #[inline]
    pub fn events(&self) -> DebugEvents<'a> {
        self.events
    }
}

/// Runs debug info's state machine. It ends at the first error.
#[derive(Debug, Clone, Copy)]
pub struct DebugEvents<'a> {
    cursor: Cursor<'a>,
    address: u32,
    line: u32,
    is_finished: bool,
}

impl DebugEvents<'_> {
    /// The offset of the next opcode, or of the item's end.
    pub fn offset(&self) -> usize {
        self.cursor.offset()
    }

    #[inline(always)]
    fn read_event(&mut self) -> Result<Option<DebugEvent>> {
        let cursor = &mut self.cursor;
        loop {
            return Ok(Some(match cursor.read_u8()? {
                special @ FIRST_SPECIAL.. => {
                    let adjusted = special - FIRST_SPECIAL;
                    self.address = self.address.saturating_add((adjusted / LINE_RANGE).into());
                    self.line = self.line.wrapping_add_signed(LINE_BASE + i32::from(adjusted % LINE_RANGE));
                    DebugEvent::Line(self.line)
                }
                END_SEQUENCE => return Ok(None),
                ADVANCE_PC => {
                    self.address = self.address.saturating_add(cursor.read_uleb()?);
                    continue;
                }
                ADVANCE_LINE => {
                    self.line = self.line.wrapping_add_signed(cursor.read_sleb()?);
                    continue;
                }
                opcode @ (START_LOCAL | START_LOCAL_EXTENDED) => DebugEvent::StartLocal {
                    register: cursor.read_uleb()?,
                    name: cursor.read_uleb_p1()?.map(StringIdx),
                    ty: cursor.read_uleb_p1()?.map(TypeIdx),
                    signature: if opcode == START_LOCAL {
                        None
                    } else {
                        cursor.read_uleb_p1()?.map(StringIdx)
                    },
                },
                END_LOCAL => DebugEvent::EndLocal { register: cursor.read_uleb()? },
                RESTART_LOCAL => DebugEvent::RestartLocal { register: cursor.read_uleb()? },
                SET_PROLOGUE_END => DebugEvent::PrologueEnd,
                SET_EPILOGUE_BEGIN => DebugEvent::EpilogueBegin,
                SET_FILE => DebugEvent::SetFile(cursor.read_uleb_p1()?.map(StringIdx)),
            }));
        }
    }
}

impl Iterator for DebugEvents<'_> {
    type Item = Result<(u32, DebugEvent)>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.is_finished {
            return None;
        }
        let event = self.read_event().transpose();
        self.is_finished = !matches!(event, Some(Ok(_)));
        Some(event?.map(|event| (self.address, event)))
    }
}
