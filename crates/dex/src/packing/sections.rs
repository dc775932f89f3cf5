//! Measures the sections of a file. The map stores where each one starts, but not where it ends.

use std::cmp::Reverse;
use std::ops::Range;

use zerocopy::FromBytes;

use crate::raw::{CodeHeader, Section, U32};
use crate::{CodeOff, Cursor, DexFile};

/// A section, as the map of one member lists it.
struct MappedSection {
    section: Section,
    member_index: usize,
    item_count: usize,
    start: usize,
    /// The end of the last item.
    end: usize,
    /// The start of the next section, or the end of the file.
    limit: usize,
    /// True if only a container's next header or the end of the file follows.
    is_last: bool,
    /// For code and annotation sets, the range of the nonzero offsets that the items contain.
    targets: Option<Range<usize>>,
}

/// The sections of all members of a file, in ascending order.
pub(super) struct SectionTable<'a> {
    bytes: &'a [u8],
    sections: Vec<MappedSection>,
}

impl<'a> SectionTable<'a> {
    /// Measures the sections that the maps of `members` list. An entry of an unknown type is not a section.
    pub fn measure(bytes: &'a [u8], members: &[DexFile<'a>]) -> Self {
        let mut sections = list_sections(bytes, members);
        // The offsets in code and in annotation sets locate the last items of two other sections.
        let mut last_targets = vec![[0; 2]; members.len()];
        for mapped in &mut sections {
            let (slot, targets) = match mapped.section {
                Section::Code => (0, mapped.walk_targets(bytes, Section::Code, read_debug_offset)),
                Section::AnnotationSets => {
                    (1, mapped.walk_targets(bytes, Section::AnnotationSets, read_set_entries))
                }
                _ => continue,
            };
            last_targets[mapped.member_index][slot] = targets.as_ref().map_or(0, |targets| targets.end - 1);
            mapped.targets = targets;
        }
        for mapped in &mut sections {
            let (dex, [last_debug_info, last_annotation]) =
                (&members[mapped.member_index], last_targets[mapped.member_index]);
            let classes = dex.class_defs().iter();
            let last_item = match mapped.section {
                Section::Code | Section::AnnotationSets => continue,
                Section::DebugInfo => last_debug_info,
                Section::Annotations => last_annotation,
                Section::StringData if members.len() == 1 => find_max(dex.strings.iter().copied()),
                Section::ClassData if members.len() == 1 => {
                    find_max(classes.map(|class| class.class_data_off))
                }
                Section::EncodedArrays if members.len() == 1 => {
                    find_max(classes.map(|class| class.static_values_off))
                }
                _ => 0,
            };
            mapped.end = mapped.find_end_from(bytes, last_item).unwrap_or_else(|| mapped.find_end(bytes));
        }
        Self { bytes, sections }
    }

    /// Returns the ranges between and after the sections that contain a nonzero byte and are not alignment padding.
    pub fn find_gaps(&self) -> Vec<Range<usize>> {
        Vec::from_iter(self.sections.iter().filter_map(|mapped| {
            let aligned_end = mapped.end.next_multiple_of(4).min(mapped.limit);
            let is_padding = aligned_end == mapped.limit && mapped.limit < self.bytes.len();
            let start = if is_zero(&self.bytes[mapped.end..aligned_end]) { aligned_end } else { mapped.end };
            (!is_padding && !is_zero(&self.bytes[start..mapped.limit])).then_some(start..mapped.limit)
        }))
    }

    /// Iterates over the byte range of each `section`.
    pub fn iter_ranges(&self, section: Section) -> impl Iterator<Item = Range<usize>> {
        self.sections
            .iter()
            .filter(move |mapped| mapped.section == section)
            .map(|mapped| mapped.start..mapped.end)
    }

    /// Iterates over the member index and the offset of each code item, except in the code sections whose debug
    /// info offsets are all within one of `debug_sections`.
    pub fn iter_suspect_code(
        &self,
        debug_sections: &[Range<usize>],
    ) -> impl Iterator<Item = (usize, CodeOff)> {
        let is_within_debug_section = |targets: &Range<usize>| {
            let index = debug_sections.partition_point(|debug| debug.end < targets.end);
            debug_sections.get(index).is_some_and(|debug| debug.start <= targets.start)
        };
        let code_sections = self.sections.iter().filter(|mapped| mapped.section == Section::Code);
        let suspects =
            code_sections.filter(move |mapped| !mapped.targets.as_ref().is_none_or(is_within_debug_section));
        suspects.flat_map(|mapped| {
            let mut offsets = Vec::new();
            mapped.walk(self.bytes, Section::Code, |offset, _| offsets.extend(CodeOff::new(offset as u32)));
            offsets.into_iter().map(|offset| (mapped.member_index, offset))
        })
    }
}

fn list_sections(bytes: &[u8], members: &[DexFile<'_>]) -> Vec<MappedSection> {
    let mut entries = Vec::new();
    for (member_index, dex) in members.iter().enumerate() {
        let listed = dex.map().iter().take(2 * Section::ALL.len()).filter_map(|item| {
            Some((item.offset.get() as usize, item.size.get() as usize, Section::from_code(item.kind.get())?))
        });
        let implied = [
            (dex.header_offset(), 1, Section::Header),
            (dex.header().map_off.get() as usize, 1, Section::Map),
        ];
        let header = dex.header();
        let tables = [
            (header.string_ids, Section::StringIds),
            (header.type_ids, Section::TypeIds),
            (header.proto_ids, Section::ProtoIds),
            (header.field_ids, Section::FieldIds),
            (header.method_ids, Section::MethodIds),
            (header.class_defs, Section::ClassDefs),
        ];
        let tables =
            tables.map(|(span, section)| (span.offset.get() as usize, span.size.get() as usize, section));
        let all = listed
            .filter(|&(.., section)| section != Section::Header && section != Section::Map)
            .chain(implied)
            .chain(tables);
        entries.extend(
            all.filter(|&(start, count, _)| count > 0 && start < bytes.len())
                .map(|entry| (entry, member_index)),
        );
    }
    // The members of a container share sections, and may list a prefix of one.
    entries.sort_by_key(|&((start, item_count, _), _)| (start, Reverse(item_count)));
    entries.dedup_by_key(|&mut ((start, ..), _)| start);
    Vec::from_iter(entries.iter().enumerate().map(
        |(index, &((start, item_count, section), member_index))| {
            let next = entries.get(index + 1).map(|&(next, _)| next);
            let limit = next.map_or(bytes.len(), |(start, ..)| start);
            let is_last = next.is_none_or(|(.., section)| section == Section::Header);
            MappedSection {
                section,
                member_index,
                item_count,
                start,
                end: limit,
                limit,
                is_last,
                targets: None,
            }
        },
    ))
}

impl MappedSection {
    /// Returns the end of the item at `last_item`, if it is in this section and only zeros follow it.
    fn find_end_from(&self, bytes: &[u8], last_item: usize) -> Option<usize> {
        let mut cursor = Cursor::new(&bytes[..self.limit], last_item);
        let is_last_item =
            last_item >= self.start && cursor.read_item(self.section).is_ok() && is_zero(cursor.remaining());
        is_last_item.then(|| cursor.offset())
    }

    fn find_end(&self, bytes: &[u8]) -> usize {
        match self.section.row_size() {
            Some(size) => self.start.saturating_add(self.item_count.saturating_mul(size)).min(self.limit),
            None => self.walk(bytes, self.section, |_, _| ()),
        }
    }

    /// Sets `end`, and returns the range of the nonzero offsets that `read_offsets` finds in the items.
    #[inline(always)]
    fn walk_targets(
        &mut self,
        bytes: &[u8],
        section: Section,
        read_offsets: impl Fn(&[u8]) -> &[U32],
    ) -> Option<Range<usize>> {
        // Zero wraps around to the maximum, so it never lowers the minimum.
        let (mut before_first, mut last) = (u32::MAX, 0);
        self.end = self.walk(bytes, section, |_, item| {
            for offset in read_offsets(item) {
                (before_first, last) =
                    (before_first.min(offset.get().wrapping_sub(1)), last.max(offset.get()));
            }
        });
        (last != 0).then(|| before_first as usize + 1..(last as usize).saturating_add(1))
    }

    /// Passes the offset and the bytes of each item to `visit`, and returns the end of the section. `section`
    /// repeats the field, so that a constant specializes the loop.
    ///
    /// A malformed section extends to the next one. The last one ends at its malformed item, so that the rest of
    /// the file is kept.
    #[inline(always)]
    fn walk(&self, bytes: &[u8], section: Section, mut visit: impl FnMut(usize, &[u8])) -> usize {
        let mut cursor = Cursor::new(&bytes[..self.limit], self.start);
        for _ in 0..self.item_count {
            cursor.align(section.alignment());
            let offset = cursor.offset();
            match cursor.read_item(section) {
                Ok(item) => visit(offset, item),
                Err(_) if self.is_last => return offset.min(self.limit),
                Err(_) => return self.limit,
            }
        }
        cursor.offset()
    }
}

#[inline]
fn read_debug_offset(code_item: &[u8]) -> &[U32] {
    CodeHeader::ref_from_prefix(code_item)
        .map_or(&[], |(header, _)| std::slice::from_ref(&header.debug_info_off))
}

#[inline]
fn read_set_entries(set_item: &[u8]) -> &[U32] {
    Cursor::new(set_item, 0).read_list().unwrap_or_default()
}

fn find_max(offsets: impl Iterator<Item = U32>) -> usize {
    offsets.map(U32::get).fold(0, u32::max) as usize
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}
