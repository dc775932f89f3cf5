//! Traverses the sections in parallel, and records the start offsets of their items.

use std::sync::OnceLock;

use dexsmith_base::Rule;
use dexsmith_dex::raw::Section;
use dexsmith_dex::{Cursor, DexFile, Pool, Result, TypeIdx};
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, Unaligned};

use super::map::{self, Extent};
use super::reporter::Reporter;
use super::{annotations, classes, code, debug, ids, members, strings, values};
use crate::bit_set::BitSet;
use crate::references::read_string_prefix;

/// Each chain is one parallel task. A section follows the sections that it points into, so each is read only
/// once.
const CHAINS: [&[Section]; 5] = {
    use Section::*;
    [
        &[DebugInfo],
        &[StringData, StringIds],
        &[Code, EncodedArrays, ClassData, CallSiteIds],
        &[Annotations, AnnotationSets, ParameterSets, AnnotationDirectories],
        &[TypeLists, TypeIds, ProtoIds, FieldIds, MethodIds, MethodHandles],
    ]
};

/// The sections that depend on several chains, or on none.
const FINAL_SECTIONS: &[Section] = &[Section::ClassDefs, Section::HiddenApi, Section::Header, Section::Map];

/// The state that the checks of all sections share.
pub(super) struct Context<'a> {
    pub dex: &'a DexFile<'a>,
    /// The first byte of each type's descriptor, or zero if it has none.
    descriptor_first_bytes: Vec<u8>,
    /// For each type, the index of its first class definition.
    definitions: Vec<Option<u32>>,
    /// Whether the string data items are stored in sorted order; set when that section has been traversed.
    pub are_strings_sorted: OnceLock<bool>,
    extents: &'a [Extent],
    items: Vec<OnceLock<SectionItems>>,
}

/// The result of traversing a section.
pub(super) struct SectionItems {
    extent: Extent,
    /// The start of each item, as a multiple of the section's alignment from its start.
    starts: BitSet,
    /// The offset at which the traversal stopped.
    end_offset: usize,
    is_complete: bool,
}

/// The valid targets of one kind of offset.
#[derive(Clone, Copy)]
pub(super) struct OffsetTargets<'c> {
    section: Section,
    items: Option<&'c SectionItems>,
}

/// Checks every section, and returns each with its end offset, if that is known.
pub(super) fn check_sections<'a>(
    dex: &'a DexFile<'a>,
    extents: &[Extent],
    reporter: &mut Reporter<'a>,
) -> Vec<(Extent, Option<usize>)> {
    let context = Context::new(dex, extents);
    let check_chain = |chain: &[Section]| {
        let check_section = |&section| {
            let mut reporter = Reporter::new(dex);
            context.check_section(section, &mut reporter);
            reporter
        };
        chain.iter().map(check_section).collect::<Vec<_>>()
    };
    let reports: Vec<_> = CHAINS.into_par_iter().with_max_len(1).map(check_chain).collect();
    reports
        .into_iter()
        .flatten()
        .chain(check_chain(FINAL_SECTIONS))
        .for_each(|section| reporter.append(section));
    let items = context.items.iter().filter_map(OnceLock::get);
    let end = |items: &SectionItems| {
        (items.is_complete || items.end_offset > items.extent.limit).then_some(items.end_offset)
    };
    let ends: Vec<_> = items.map(|items| (items.extent, end(items))).collect();
    map::check_section_layout(dex, reporter, &ends);
    ends
}

impl<'a> Context<'a> {
    fn new(dex: &'a DexFile<'a>, extents: &'a [Extent]) -> Self {
        let letter = |ty| read_string_prefix(dex, dex.type_id(ty).ok()?.0, 1)?.first().copied();
        let mut definitions = vec![None; dex.count(Pool::Type)];
        for (index, class) in dex.class_defs().iter().enumerate() {
            if let Some(definition) = definitions.get_mut(class.ty().index()) {
                definition.get_or_insert(index as u32);
            }
        }
        let letters = dex.indices().map(|ty| letter(ty).unwrap_or(0)).collect();
        Self {
            dex,
            descriptor_first_bytes: letters,
            definitions,
            are_strings_sorted: OnceLock::new(),
            extents,
            items: extents.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    /// Returns the first byte of a type's descriptor. `None` indicates an error that is reported elsewhere.
    #[inline]
    pub fn get_descriptor_letter(&self, ty: TypeIdx) -> Option<u8> {
        self.descriptor_first_bytes.get(ty.index()).copied().filter(|&letter| letter != 0)
    }

    /// Returns the index of the first class definition of `ty`.
    #[inline]
    pub fn find_definition(&self, ty: TypeIdx) -> Option<usize> {
        Some((*self.definitions.get(ty.index())?)? as usize)
    }

    /// Returns the items of `section`, which must precede the caller's section in its chain.
    pub fn targets(&self, section: Section) -> OffsetTargets<'_> {
        OffsetTargets { section, items: self.find_extent(section).and_then(|index| self.items[index].get()) }
    }

    fn find_extent(&self, section: Section) -> Option<usize> {
        self.extents.iter().position(|extent| extent.section == section)
    }

    fn check_section(&self, section: Section, reporter: &mut Reporter<'_>) {
        let Some(index) = self.find_extent(section) else { return };
        let (dex, extent) = (self.dex, self.extents[index]);
        let walker = SectionWalker { dex, extent, reporter };
        let items = match section {
            Section::Header => walker.skip_fixed_size(dex.version().header_size()),
            Section::Map => walker.skip_fixed_size(4 + size_of_val(dex.map())),
            Section::StringIds => strings::check_string_ids(self, walker),
            Section::TypeIds => ids::check_types(self, walker),
            Section::ProtoIds => ids::check_protos(self, walker),
            Section::FieldIds => ids::check_fields(self, walker),
            Section::MethodIds => ids::check_methods(self, walker),
            Section::ClassDefs => classes::check_class_defs(self, walker),
            Section::CallSiteIds => values::check_call_sites(self, walker),
            Section::MethodHandles => ids::check_method_handles(walker),
            Section::TypeLists => ids::check_type_lists(walker),
            Section::ParameterSets => annotations::check_parameter_sets(self, walker),
            Section::AnnotationSets => annotations::check_sets(self, walker),
            Section::ClassData => members::check_class_data(self, walker),
            Section::Code => code::check_code_items(walker),
            Section::StringData => strings::check_string_data(self, walker),
            Section::DebugInfo => debug::check_debug_info_items(self, walker),
            Section::Annotations => values::check_annotations(self, walker),
            Section::EncodedArrays => values::check_arrays(self, walker),
            Section::AnnotationDirectories => annotations::check_directories(self, walker),
            Section::HiddenApi => classes::check_hidden_api_section(self, walker),
        };
        self.items[index].get_or_init(|| items);
    }
}

/// A section that is ready to be traversed.
pub(super) struct SectionWalker<'w, 'r> {
    dex: &'w DexFile<'w>,
    extent: Extent,
    pub reporter: &'w mut Reporter<'r>,
}

impl<'w, 'r> SectionWalker<'w, 'r> {
    fn skip_fixed_size(self, size: usize) -> SectionItems {
        SectionItems {
            extent: self.extent,
            starts: BitSet::new(0),
            end_offset: self.extent.start + size,
            is_complete: true,
        }
    }

    /// Returns the rows of a table, up to the start of the next section.
    pub fn table<T: FromBytes + Immutable + Unaligned>(&self) -> &'w [T] {
        let Extent { start, count, limit, .. } = self.extent;
        let row_count = count.min((limit - start) / size_of::<T>());
        Cursor::new(self.dex.bytes(), start).read_records(row_count).unwrap_or_default()
    }

    /// Calls `check` with each row of a table and its index. The reporter's `item_offset` is the row's
    /// offset.
    #[inline]
    pub fn for_each_row<T: FromBytes + Immutable + Unaligned + 'w>(
        self,
        mut check: impl FnMut(u32, &'w T, &mut Reporter<'r>),
    ) -> SectionItems {
        let Extent { start, count, .. } = self.extent;
        for (index, row) in self.table::<T>().iter().enumerate() {
            self.reporter.item_offset = start + index * size_of::<T>();
            check(index as u32, row, self.reporter);
            if self.reporter.is_closed() {
                break;
            }
        }
        self.skip_fixed_size(count.saturating_mul(size_of::<T>()).min(u32::MAX as usize))
    }

    /// Calls `check` to advance a cursor over each item. An unreadable item ends the traversal.
    #[inline]
    pub fn for_each_item(
        self,
        mut check: impl FnMut(&mut Cursor<'w>, &mut Reporter<'r>) -> Result<()>,
    ) -> SectionItems {
        let Self { dex, extent, reporter } = self;
        let (mask, shift) = (extent.section.alignment() - 1, extent.section.alignment().ilog2());
        let mut starts = BitSet::new(((extent.limit - extent.start) >> shift) + 1);
        let (mut end_offset, mut remaining) = (extent.start, extent.count);
        while remaining > 0 && end_offset <= extent.limit && !reporter.is_closed() {
            let start = (end_offset + mask) & !mask;
            reporter.item_offset = start;
            if start != end_offset {
                map::check_padding(dex, reporter, end_offset, start);
            }
            let mut cursor = Cursor::new(dex.bytes(), start);
            if let Err(error) = check(&mut cursor, reporter) {
                reporter.add_unreadable_item(extent.section, &error);
                break;
            }
            starts.insert((start - extent.start) >> shift);
            (end_offset, remaining) = (cursor.offset(), remaining - 1);
        }
        SectionItems { extent, starts, end_offset, is_complete: remaining == 0 }
    }
}

impl OffsetTargets<'_> {
    /// Whether a completely decoded item starts at `offset`.
    #[inline]
    pub fn contains(self, offset: u32) -> bool {
        self.items.is_some_and(|items| {
            let (distance, step) =
                ((offset as usize).wrapping_sub(items.extent.start), self.section.alignment());
            distance & (step - 1) == 0 && items.starts.contains(distance >> step.trailing_zeros())
        })
    }

    /// Checks that `offset`, stored at `field_offset` in the field `description`, is the start of an item,
    /// and returns the result.
    #[inline]
    pub fn check_required(
        self,
        offset: u32,
        field_offset: usize,
        description: &str,
        reporter: &mut Reporter<'_>,
    ) -> bool {
        let is_item = self.contains(offset);
        if !is_item {
            self.report_invalid_offset(offset as usize, field_offset, description, reporter);
        }
        is_item
    }

    /// Like [`check_required`](Self::check_required), for a field in which zero means absent.
    #[inline]
    pub fn check_optional(
        self,
        offset: u32,
        field_offset: usize,
        description: &str,
        reporter: &mut Reporter<'_>,
    ) -> bool {
        offset != 0 && self.check_required(offset, field_offset, description, reporter)
    }

    #[cold]
    fn report_invalid_offset(
        self,
        offset: usize,
        field_offset: usize,
        description: &str,
        reporter: &mut Reporter<'_>,
    ) {
        let is_unknown = |items: &SectionItems| {
            !items.is_complete && (items.end_offset..items.extent.limit).contains(&offset)
        };
        if !self.items.is_some_and(is_unknown) {
            let message =
                format_args!("{description} is {offset:#x}, where no {} starts", self.section.name());
            reporter.add_error(Rule::ItemOffset, field_offset, message);
        }
    }
}
