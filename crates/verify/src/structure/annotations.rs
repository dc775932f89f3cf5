//! Annotation sets, parameter annotation lists and annotations directories.

use dexsmith_base::Rule;
use dexsmith_dex::raw::{AnnotationsDirectory, MemberAnnotations, Section, U32};
use dexsmith_dex::{Directory, Reference, TypeIdx};

use super::members::find_member_class;
use super::sections::{Context, SectionItems, SectionWalker};
use crate::layout::{DIRECTORY_LISTS, get_directory_lists};
use crate::references::display_reference;

pub(super) fn check_sets(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let (dex, annotations) = (context.dex, context.targets(Section::Annotations));
    walker.for_each_item(|cursor, reporter| {
        let mut previous = None;
        for (index, offset) in cursor.read_list::<U32>()?.iter().enumerate() {
            let field_offset = reporter.item_offset + 4 + 4 * index;
            if annotations.check_required(offset.get(), field_offset, "annotation_off", reporter) {
                let ty = TypeIdx(dex.cursor(offset.get()).advanced_by(1).read_uleb()?);
                if previous.replace(ty) >= Some(ty) {
                    let message = format_args!(
                        "the annotation {} is repeated or out of order",
                        display_reference(dex, ty)
                    );
                    reporter.add_error(Rule::AnnotationOrder, field_offset, message);
                }
            }
        }
        Ok(())
    })
}

pub(super) fn check_parameter_sets(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let sets = context.targets(Section::AnnotationSets);
    walker.for_each_item(|cursor, reporter| {
        for (index, offset) in cursor.read_list::<U32>()?.iter().enumerate() {
            sets.check_optional(
                offset.get(),
                reporter.item_offset + 4 + 4 * index,
                "annotations_off",
                reporter,
            );
        }
        Ok(())
    })
}

/// Returns the first member of `directory`, which determines the class that the directory belongs to.
pub(super) fn find_first_member(directory: &Directory<'_>) -> Option<Reference> {
    let mut lists = get_directory_lists(directory).into_iter().zip(DIRECTORY_LISTS);
    lists.find_map(|(list, (pool, _))| Some(Reference { pool, index: list.first()?.member_idx.get() }))
}

pub(super) fn check_directories(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let (dex, sets) = (context.dex, context.targets(Section::AnnotationSets));
    let kinds = DIRECTORY_LISTS.map(|(pool, section)| (pool, context.targets(section)));
    walker.for_each_item(|cursor, reporter| {
        let directory = Directory::read(cursor)?;
        if let Some(set) = directory.class {
            sets.check_required(set.get(), reporter.item_offset, "class_annotations_off", reporter);
        }
        let class = find_first_member(&directory).and_then(|member| find_member_class(dex, member));
        let mut field_offset = reporter.item_offset + size_of::<AnnotationsDirectory>();
        for (list, (pool, targets)) in get_directory_lists(&directory).into_iter().zip(kinds) {
            let mut previous = None;
            for entry in list {
                let member = Reference { pool, index: entry.member_idx.get() };
                if reporter.check_index(member, field_offset, "an annotated member") {
                    reporter.owner = Some(member);
                    if previous.replace(member.index) >= Some(member.index) {
                        let message = format_args!("the member is repeated or out of order in its directory");
                        reporter.add_error(Rule::DirectoryOrder, field_offset, message);
                    }
                    if let Some(class) = class.filter(|&class| find_member_class(dex, member) != Some(class))
                    {
                        let message = format_args!(
                            "the member is in the directory of {}",
                            display_reference(dex, class)
                        );
                        reporter.add_error(Rule::ForeignMember, field_offset, message);
                    }
                }
                targets.check_required(
                    entry.annotations_off.get(),
                    field_offset + 4,
                    "annotations_off",
                    reporter,
                );
                reporter.owner = None;
                field_offset += size_of::<MemberAnnotations>();
            }
        }
        Ok(())
    })
}
