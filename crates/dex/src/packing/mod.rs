//! Detects what packers add to a DEX file: bytes outside its sections, and false debug info offsets.

mod debug_offsets;
mod sections;
mod unmapped;

use std::ops::Range;

pub(crate) use debug_offsets::DebugBounds;
pub use unmapped::UnmappedData;

use crate::raw::Section;
use crate::{Code, CodeOff, DexFile, Error, Result};
use sections::SectionTable;

/// The traces of a packer in one DEX. Compiler output has none.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Packing {
    /// The bytes that belong to no section.
    pub unmapped: UnmappedData,
    /// The number of code items whose `debug_info_off` is outside the debug info section.
    pub false_debug_offset_count: usize,
    /// The first of those items whose `debug_info_off` points into the unmapped bytes.
    pub unmapped_pointer: Option<CodeOff>,
    /// The first of those items whose instructions were overwritten with `nop`s. A packer restores them at run
    /// time, with the pool indices of the original file.
    pub erased_code: Option<CodeOff>,
}

impl Packing {
    /// Inspects each DEX in `bytes`, in the order of [`DexFile::parse_all`]. Fails if one has no map.
    ///
    /// For compiler output, this reads the header of each code item and the last item of most other sections.
    pub fn inspect(bytes: &[u8]) -> Result<Vec<Self>> {
        let _span = tracing::debug_span!("inspect packing", size = bytes.len()).entered();
        let members = DexFile::parse_all(bytes)?;
        if let Some(dex) = members.iter().find(|dex| dex.map().is_empty()) {
            return Err(Error::malformed_at(
                dex.header_offset(),
                "the DEX has no map, so the bytes outside its sections can't be identified",
            ));
        }
        let table = SectionTable::measure(bytes, &members);
        let gaps = table.find_gaps();
        let mut packings = Vec::with_capacity(members.len());
        for (member_index, dex) in members.iter().enumerate() {
            let end = members.get(member_index + 1).map_or(bytes.len(), DexFile::header_offset);
            let [first, last] =
                [dex.header_offset(), end].map(|offset| gaps.partition_point(|gap| gap.start < offset));
            packings.push(Self {
                unmapped: UnmappedData::collect(dex, &gaps[first..last], end),
                ..Self::default()
            });
        }
        let debug_sections = Vec::from_iter(table.iter_ranges(Section::DebugInfo));
        for (member_index, offset) in table.iter_suspect_code(&debug_sections) {
            let Ok(code) = members[member_index].code(offset) else { continue };
            let debug_offset = code.debug_info().map(|offset| offset.get() as usize);
            let Some(debug_offset) = debug_offset.filter(|&offset| !contains_offset(&debug_sections, offset))
            else {
                continue;
            };
            let packing = &mut packings[member_index];
            packing.false_debug_offset_count += 1;
            if contains_offset(&gaps, debug_offset) {
                packing.unmapped_pointer.get_or_insert(offset);
            }
            if is_erased(&code) {
                packing.erased_code.get_or_insert(offset);
            }
        }
        Ok(packings)
    }

    /// Returns true if the DEX has unmapped bytes or false debug info offsets.
    pub fn is_packed(&self) -> bool {
        !self.unmapped.is_empty() || self.false_debug_offset_count > 0
    }
}

/// Returns whether one of `ranges`, which are disjoint and ascending, contains `offset`.
fn contains_offset(ranges: &[Range<usize>], offset: usize) -> bool {
    ranges.get(ranges.partition_point(|range| range.end <= offset)).is_some_and(|range| range.start <= offset)
}

/// Returns whether the last instruction is a `nop`, and at least half of the code units are. Compilers emit a `nop`
/// only to align a payload.
fn is_erased(code: &Code<'_>) -> bool {
    let mut instructions = code.instructions();
    let items = std::iter::from_fn(|| instructions.next_undecoded());
    let (nop_count, ends_with_nop) = items.fold((0, false), |(nop_count, _), item| {
        let is_nop = item.units[0] == 0;
        (nop_count + usize::from(is_nop), is_nop)
    });
    ends_with_nop && 2 * nop_count >= code.units().len()
}
