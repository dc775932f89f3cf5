//! The four annotation sections. Each contains offsets into the previous one, so each is laid out as soon as
//! it is built.

use std::borrow::Cow;

use zerocopy::IntoBytes;

use super::section::{DistinctItems, SectionBuilder, SourceItem};
use super::{LinkContext, transcode};
use crate::raw::{AnnotationsDirectory, MemberAnnotations, Section};
use crate::{Class, Result};

pub(super) struct AnnotationSections {
    pub annotations: SectionBuilder,
    pub sets: SectionBuilder,
    pub parameter_sets: SectionBuilder,
    /// One for each class.
    pub directories: SectionBuilder,
}

/// Lists of items, stored contiguously.
#[derive(Default)]
struct ItemLists {
    entries: Vec<Option<SourceItem>>,
    ends: Vec<usize>,
}

impl ItemLists {
    fn push(&mut self, entries: impl Iterator<Item = Option<SourceItem>>) -> usize {
        let start = self.entries.len();
        self.entries.extend(entries);
        self.ends.push(self.entries.len());
        self.entries.len() - start
    }

    fn range(&self, list: usize) -> std::ops::Range<usize> {
        list.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[list]
    }
}

impl AnnotationSections {
    pub fn transcode(link: &LinkContext<'_>, classes: &[Cow<'_, Class>], end: &mut usize) -> Result<Self> {
        let (mut list_uses, mut set_uses) = (ItemLists::default(), ItemLists::default());
        for class in classes {
            let lists = class
                .methods
                .iter()
                .map(|method| SourceItem::new(method.source, method.parameter_annotations));
            list_uses.push(lists.filter(Option::is_some));
            let fields = class.fields.iter().map(|field| SourceItem::new(field.source, field.annotations));
            let methods =
                class.methods.iter().map(|method| SourceItem::new(method.source, method.annotations));
            let class_set = SourceItem::new(class.source, class.annotations);
            set_uses.push([class_set].into_iter().chain(fields).chain(methods).filter(Option::is_some));
        }
        let lists = DistinctItems::from_uses(list_uses.entries.iter().copied());
        for &SourceItem { source, offset } in &lists.items {
            let sets = link.dex(source).parameter_sets(Some(offset.into()))?;
            link.budget.charge_if_large(8 * set_uses.push(sets.map(|set| SourceItem::new(source, set))))?;
        }
        let sets = DistinctItems::from_uses(set_uses.entries.iter().copied());
        let (annotations, set_section) = transcode_sets(link, &sets, end)?;
        // Dalvik before Android 4.2 mishandles a zero offset in a parameter list, so the empty set is used
        // instead.
        let set_offset = |used: &u32| set_section.offset(used.wrapping_add(1));

        let parameter_sets = SectionBuilder::build_deduplicated(
            Section::ParameterSets,
            lists.items.len(),
            &link.budget,
            |list, out| {
                write_offsets(sets.uses[set_uses.range(classes.len() + list)].iter().map(set_offset), out);
                Ok(())
            },
        )?
        .allocate(end);
        let directories = SectionBuilder::build_deduplicated(
            Section::AnnotationDirectories,
            classes.len(),
            &link.budget,
            |class, out| {
                let sets = sets.uses[set_uses.range(class)].iter().map(set_offset);
                let lists =
                    lists.uses[list_uses.range(class)].iter().map(|&list| parameter_sets.offset(list));
                write_directory(link, &classes[class], sets, lists, out)
            },
        )?
        .allocate(end);
        Ok(Self { annotations, sets: set_section, parameter_sets, directories })
    }
}

/// Builds the sections of annotations and of sets. The first set is the empty one, if it is needed; one for
/// each of `sets` follows.
fn transcode_sets(
    link: &LinkContext<'_>,
    sets: &DistinctItems,
    end: &mut usize,
) -> Result<(SectionBuilder, SectionBuilder)> {
    let mut members = ItemLists::default();
    for &SourceItem { source, offset } in &sets.items {
        let annotations = link.dex(source).annotation_set(Some(offset.into()))?;
        link.budget.charge_if_large(
            8 * members.push(annotations.map(|annotation| SourceItem::new(source, Some(annotation)))),
        )?;
    }
    let needs_empty =
        sets.uses.contains(&u32::MAX) || (0..sets.items.len()).any(|set| members.range(set).is_empty());
    let distinct = DistinctItems::from_uses(members.entries.iter().copied());
    let (annotations, types) =
        SectionBuilder::build(Section::Annotations, distinct.items.len(), &link.budget, |index, out| {
            let SourceItem { source, offset } = distinct.items[index];
            transcode::transcode_annotation(
                link.dex(source),
                offset.into(),
                &mut link.pools.renumber(source),
                out,
            )
        })?;
    let annotations = annotations.lay_out_deduplicated(|_| true).allocate(end);
    let sets = SectionBuilder::build_deduplicated(
        Section::AnnotationSets,
        1 + sets.items.len(),
        &link.budget,
        |set, out| {
            let Some(set) = set.checked_sub(1) else {
                out.resize(if needs_empty { 4 } else { 0 }, 0);
                return Ok(());
            };
            let type_of = |annotation: &u32| types[*annotation as usize];
            let mut set = Cow::Borrowed(&distinct.uses[members.range(set)]);
            if !set.is_sorted_by_key(type_of) {
                set.to_mut().sort_by_key(type_of);
            }
            write_offsets(set.iter().map(|&annotation| annotations.offset(annotation)), out);
            Ok(())
        },
    )?;
    Ok((annotations, sets.allocate(end)))
}

fn write_offsets(offsets: impl ExactSizeIterator<Item = u32>, out: &mut Vec<u8>) {
    out.extend_from_slice(&(offsets.len() as u32).to_le_bytes());
    offsets.for_each(|offset| out.extend_from_slice(&offset.to_le_bytes()));
}

/// Writes the annotations directory of `class`. `sets` and `lists` yield the new offsets of its annotation
/// sets and parameter lists, in member order.
fn write_directory(
    link: &LinkContext<'_>,
    class: &Class,
    mut sets: impl ExactSizeIterator<Item = u32>,
    mut lists: impl ExactSizeIterator<Item = u32>,
    out: &mut Vec<u8>,
) -> Result<()> {
    if sets.len() + lists.len() == 0 {
        return Ok(());
    }
    let start = out.len();
    out.resize(start + size_of::<AnnotationsDirectory>(), 0);
    let class_set = class.annotations.and_then(|_| sets.next()).unwrap_or(0);
    let fields = class.fields.iter().filter(|field| field.annotations.is_some());
    let fields = write_member_annotations(
        fields.map(|field| link.pools.map(field.source, field.id).map(u32::from)),
        &mut sets,
        out,
    )?;
    let id = |method: &crate::Method| link.pools.map(method.source, method.id).map(u32::from);
    let methods = write_member_annotations(
        class.methods.iter().filter(|method| method.annotations.is_some()).map(id),
        &mut sets,
        out,
    )?;
    let with_parameters = class.methods.iter().filter(|method| method.parameter_annotations.is_some());
    let header = AnnotationsDirectory {
        class_annotations_off: class_set.into(),
        fields_size: fields.into(),
        methods_size: methods.into(),
        parameters_size: write_member_annotations(with_parameters.map(id), &mut lists, out)?.into(),
    };
    out[start..start + size_of::<AnnotationsDirectory>()].copy_from_slice(header.as_bytes());
    Ok(())
}

/// Appends one list of a directory, and returns its length. Class data has two sorted lists of members, and
/// may repeat a member; a directory needs one sorted list without duplicates.
fn write_member_annotations(
    members: impl Iterator<Item = Result<u32>>,
    offsets: &mut impl Iterator<Item = u32>,
    out: &mut Vec<u8>,
) -> Result<u32> {
    let entry = |(member, offset): (Result<u32>, u32)| {
        Ok(MemberAnnotations { member_idx: member?.into(), annotations_off: offset.into() })
    };
    let mut entries = members.zip(offsets).map(entry).collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.member_idx.get());
    entries.dedup_by_key(|entry| entry.member_idx);
    out.extend_from_slice(entries.as_bytes());
    Ok(entries.len() as u32)
}
