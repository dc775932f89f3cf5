//! Partitions a file into items and gaps, using the map and the stored offsets where they are consistent.

use std::fmt::Arguments;
use std::ops::Range;

use dexsmith_dex::raw::Section;
use dexsmith_dex::{Cursor, DexFile, Pool, Reference, Result};

use super::fields::{FieldDecoder, Sink};
use super::{class, code, tables, values};
use crate::bit_set::BitSet;
use crate::layout::ID_TABLES;
use crate::limits::MAX_ITEM_OVERLAPS;
use crate::pointers;

/// A range of bytes. The regions of a file cover it exactly once.
pub(super) struct Region {
    pub range: Range<usize>,
    pub kind: RegionKind,
    /// The index of the container member whose pools the item's indices refer to.
    pub member: usize,
    /// The item's index in its section; `None` if it was found only through an offset.
    pub index: Option<u32>,
    /// The first pool entry, class or member that points to the item.
    pub owner: Option<Reference>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RegionKind {
    Item(Section),
    /// The readable prefix of a malformed item. The rest is in the following gap.
    Malformed(Section),
    /// An empty region for an item that is declared to start at this offset, inside the previous region.
    Overlap(Section, usize),
    /// Up to three zeros that align the next item.
    Padding,
    Gap,
}

impl Region {
    fn without_item(range: Range<usize>, kind: RegionKind) -> Self {
        Self { range, kind, member: 0, index: None, owner: None }
    }

    /// Emits an item's fields to `sink`, and returns the end offset of the last readable field.
    pub fn decode<S: Sink>(
        &self,
        bytes: &[u8],
        members: &[DexFile<'_>],
        sink: &mut S,
    ) -> (usize, Result<()>) {
        let (RegionKind::Item(section) | RegionKind::Malformed(section)) = self.kind else {
            return (self.range.start, Ok(()));
        };
        let cursor = Cursor::new(&bytes[..self.range.end], self.range.start);
        let fields =
            &mut FieldDecoder { dex: &members[self.member], cursor, sink, emitted_end: self.range.start };
        let result = match section {
            Section::Header => tables::decode_header(fields),
            Section::Map => tables::decode_map(fields),
            Section::StringIds => tables::decode_string_id(fields),
            Section::TypeIds => tables::decode_type_id(fields),
            Section::ProtoIds => tables::decode_proto_id(fields),
            Section::FieldIds => tables::decode_member_id(fields, "type_idx", Pool::Type),
            Section::MethodIds => tables::decode_member_id(fields, "proto_idx", Pool::Proto),
            Section::CallSiteIds => tables::decode_call_site_id(fields),
            Section::MethodHandles => tables::decode_method_handle(fields),
            Section::TypeLists => tables::decode_type_list(fields),
            Section::StringData => tables::decode_string_data(fields),
            Section::ClassDefs => class::decode_class_def(fields),
            Section::ClassData => class::decode_class_data(fields),
            Section::HiddenApi => class::decode_hidden_api(fields),
            Section::Code => code::decode_code_item(fields),
            Section::DebugInfo => code::decode_debug_info(fields),
            Section::Annotations => values::decode_annotation(fields),
            Section::EncodedArrays => values::decode_array(fields),
            Section::AnnotationSets => values::decode_offsets(fields, "annotation_off"),
            Section::ParameterSets => values::decode_offsets(fields, "annotations_off"),
            Section::AnnotationDirectories => values::decode_directory(fields),
        };
        (fields.emitted_end, result)
    }
}

struct MeasuringSink;

impl Sink for MeasuringSink {
    const MEASURES_ONLY: bool = true;

    fn emit_field(&mut self, _: Range<usize>, _: &str, _: Arguments<'_>) {}
}

/// An offset at which the header, the map or a pointer declares an item to start.
#[derive(Clone, Copy)]
struct ItemStart {
    start: usize,
    section: Section,
    member: usize,
    /// The number of consecutive items, if the header or the map declares them.
    count: u32,
    owner: Option<Reference>,
}

/// Returns the section starts and the pointer targets, each sorted by offset.
fn collect_item_starts(size: usize, members: &[DexFile<'_>]) -> (Vec<ItemStart>, Vec<ItemStart>) {
    let (mut sections, mut targets, mut is_target) = (Vec::new(), Vec::new(), BitSet::new(size));
    for (member, dex) in members.iter().enumerate() {
        let mut add_section = |section, start: usize, count: u32| {
            let is_header = section == Section::Header;
            if start < size
                && count != 0
                && (is_header || start >= dex.header_offset() + dex.version().header_size())
            {
                sections.push(ItemStart { start, section, member, count, owner: None });
            }
        };
        add_section(Section::Header, dex.header_offset(), 1);
        add_section(Section::Map, dex.header().map_off.get() as usize, 1);
        for table in ID_TABLES {
            add_section(
                table.section,
                table.read_span(dex).offset.get() as usize,
                table.read_span(dex).size.get(),
            );
        }
        for item in dex.map().iter().take(2 * Section::ALL.len()) {
            if let Some(section) = Section::from_code(item.kind.get())
                .filter(|&section| section > Section::ClassDefs && section != Section::Map)
            {
                add_section(section, item.offset.get() as usize, item.size.get());
            }
        }
        pointers::for_each_pointer(dex, &mut |pointer| {
            let start = pointer.target as usize;
            if start < size && is_target.insert(start) {
                targets.push(ItemStart {
                    start,
                    section: pointer.section,
                    member,
                    count: 0,
                    owner: Some(pointer.owner),
                });
            }
        });
    }
    sections.sort_by_key(|item_start| item_start.start);
    sections.dedup_by_key(|item_start| item_start.start);
    targets.sort_unstable_by_key(|item_start| item_start.start);
    (sections, targets)
}

pub(super) fn partition(bytes: &[u8], members: &[DexFile<'_>]) -> Vec<Region> {
    let (sections, targets) = collect_item_starts(bytes.len(), members);
    let mut partitioner =
        Partitioner { bytes, members, targets: &targets, regions: Vec::new(), end_offset: 0 };
    for (index, section) in sections.iter().enumerate() {
        let limit = sections.get(index + 1).map_or(bytes.len(), |next| next.start);
        partitioner.add_section(section, limit);
        partitioner.add_unlisted_items(limit);
    }
    partitioner.fill_gap(bytes.len());
    partitioner.regions
}

struct Partitioner<'c> {
    bytes: &'c [u8],
    members: &'c [DexFile<'c>],
    /// The pointer targets that have not been reached yet.
    targets: &'c [ItemStart],
    regions: Vec<Region>,
    /// The end offset of the last region.
    end_offset: usize,
}

impl Partitioner<'_> {
    /// Adds the items of `section` in order, up to `limit` or the first malformed item.
    fn add_section(&mut self, section: &ItemStart, limit: usize) {
        let mut start = section.start;
        for index in 0..section.count {
            if start >= limit || !self.add_item(ItemStart { start, ..*section }, Some(index), limit) {
                break;
            }
            start = self.end_offset.next_multiple_of(section.section.alignment());
        }
    }

    /// Adds the items before `limit` that are reachable only through pointers.
    fn add_unlisted_items(&mut self, limit: usize) {
        self.skip_targets(self.end_offset);
        while let Some(&target) = self.targets.first().filter(|target| target.start < limit) {
            self.add_item(target, None, limit);
        }
    }

    /// Adds one item, and returns whether it was decoded completely.
    fn add_item(
        &mut self,
        ItemStart { start, section, member, .. }: ItemStart,
        index: Option<u32>,
        limit: usize,
    ) -> bool {
        self.fill_gap(start);
        self.skip_targets(start);
        let target = self.targets.first().filter(|target| target.start == start && target.section == section);
        let owner = target.map_or_else(
            || tables::get_row_entry(&self.members[member], section, index?),
            |target| target.owner,
        );
        self.targets = &self.targets[usize::from(target.is_some())..];
        let is_fixed = section == Section::Header || section.row_size().is_some();
        let overlap_limit =
            self.targets.get(MAX_ITEM_OVERLAPS).filter(|_| !is_fixed).map(|target| target.start);
        let range = start..overlap_limit.map_or(limit, |overlap_limit| overlap_limit.min(limit));
        let mut region = Region { range, kind: RegionKind::Item(section), member, index, owner };
        let (mut end, result) = region.decode(self.bytes, self.members, &mut MeasuringSink);
        // A malformed item must not extend over the start of the next item.
        if let Some(next) =
            self.targets.first().filter(|target| result.is_err() && !is_fixed && target.start < end)
        {
            region.range.end = next.start;
            (end, _) = region.decode(self.bytes, self.members, &mut MeasuringSink);
        }
        (region.range.end, self.end_offset) = (end, end);
        if result.is_err() {
            region.kind = RegionKind::Malformed(section);
        }
        self.regions.push(region);
        self.skip_targets(end);
        result.is_ok()
    }

    /// Adds an overlap region for each pointer target before `end`, which is inside an existing region.
    fn skip_targets(&mut self, end: usize) {
        while let Some((&ItemStart { start, section, member, owner, .. }, rest)) = self.targets.split_first()
            && start < end
        {
            let region =
                Region::without_item(self.end_offset..self.end_offset, RegionKind::Overlap(section, start));
            self.regions.push(Region { member, owner, ..region });
            self.targets = rest;
        }
    }

    fn fill_gap(&mut self, end: usize) {
        let range = std::mem::replace(&mut self.end_offset, end)..end;
        if !range.is_empty() {
            let is_padding = range.len() < 4
                && end.is_multiple_of(4)
                && self.bytes[range.clone()].iter().all(|&byte| byte == 0);
            self.regions.push(Region::without_item(
                range,
                if is_padding { RegionKind::Padding } else { RegionKind::Gap },
            ));
        }
    }
}
