//! Distinguishes the offset of debug info from an arbitrary number. Android never checks `debug_info_off`, so
//! packers store their own values in it.

use std::ops::Range;

use crate::link::transcode::transcode_debug_info;
use crate::raw::Section;
use crate::{CodeOff, DebugOff, DexFile};

/// The ranges that a map gives to code and to debug info.
#[derive(Debug, Clone, Default)]
pub(crate) struct DebugBounds {
    code: Range<u32>,
    debug_info: Range<u32>,
}

impl DebugBounds {
    pub fn new(dex: &DexFile<'_>) -> Self {
        // A container's member may use debug info that only another member's map lists.
        if dex.version().is_container() {
            return Self::default();
        }
        let map = dex.map().iter().take(2 * Section::ALL.len());
        let find_range = |section: Section| {
            let start = map.clone().find(|item| item.kind.get() == section as u16)?.offset.get();
            let next = map.clone().map(|item| item.offset.get()).filter(|&offset| offset > start).min();
            Some(start..next.unwrap_or(dex.header().file_size.get()))
        };
        Self {
            code: find_range(Section::Code).unwrap_or_default(),
            debug_info: find_range(Section::DebugInfo).unwrap_or_default(),
        }
    }

    /// Returns false if the map shows that `debug_info`, a field of the item at `code`, is not the offset of debug
    /// info. The map is no evidence for code outside its code section, as in a fragment or after unpacking.
    #[inline]
    pub fn allows(&self, code: CodeOff, debug_info: DebugOff) -> bool {
        self.debug_info.contains(&debug_info.get()) || !self.code.contains(&code.get())
    }
}

impl DexFile<'_> {
    /// Returns true if the `debug_info_off` of the item at `code` is nonzero, and is not the offset of well-formed
    /// debug info. The linker copies such a value unchanged.
    pub fn has_false_debug_offset(&self, code: CodeOff) -> bool {
        self.code(code).ok().and_then(|item| item.debug_info()).is_some_and(|debug_info| {
            !DebugBounds::new(self).allows(code, debug_info)
                || !transcode_debug_info(
                    self,
                    debug_info,
                    &mut |entry| self.check_index(entry),
                    &mut Vec::new(),
                )
        })
    }
}
