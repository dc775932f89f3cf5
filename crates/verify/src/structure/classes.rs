//! Class definitions and their hidden-API flags.

use std::mem::offset_of;

use dexsmith_base::Rule;
use dexsmith_dex::raw::{ClassDef, NO_INDEX, Section, U32};
use dexsmith_dex::{Cursor, Error, Pool, Reference, Result, StringIdx, TypeIdx, Version};

use super::ids::check_type_kind;
use super::members::find_member_class;
use super::reporter::Reporter;
use super::sections::{Context, SectionItems, SectionWalker};
use super::{annotations, flags};
use crate::layout::{CLASS_POINTERS, get_class_offsets, get_member_pool};
use crate::references::display_reference;

pub(super) fn check_class_defs(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let dex = context.dex;
    let pointers = CLASS_POINTERS.map(|(field, name, section)| (field, name, context.targets(section)));
    // For each type, the index of the last class that listed it as an interface.
    let mut implementers = vec![u32::MAX; dex.count(Pool::Type)];
    walker.for_each_row(|class_index, class: &ClassDef, reporter| {
        let field_offset = reporter.item_offset;
        reporter.owner = Some(class.ty().into());
        check_own_fields(context, class_index as usize, class, reporter);
        let offsets = get_class_offsets(class);
        let [has_interfaces, has_annotations, has_data, _] = std::array::from_fn(|pointer_index| {
            let (field, name, targets) = pointers[pointer_index];
            targets.check_optional(offsets[pointer_index], field_offset + field, name, reporter)
        });
        if let Some(superclass) = class.superclass() {
            let field_offset = field_offset + offset_of!(ClassDef, superclass_idx);
            check_supertype(context, class_index, superclass, field_offset, "a superclass", reporter);
        }
        if has_interfaces {
            check_interfaces(context, class_index, class, &mut implementers, reporter);
        }
        if has_annotations && let Ok(directory) = dex.directory(class) {
            check_ownership(
                context,
                class,
                annotations::find_first_member(&directory),
                "annotations_off",
                reporter,
            );
        }
        if has_data && let Ok(Some(Ok(first))) = dex.class_data(class).map(|mut members| members.next()) {
            let member = Reference { pool: get_member_pool(first.list), index: first.index };
            check_ownership(context, class, Some(member), "class_data_off", reporter);
        }
    })
}

fn check_own_fields(
    context: &Context<'_>,
    class_index: usize,
    class: &ClassDef,
    reporter: &mut Reporter<'_>,
) {
    let field_offset = reporter.item_offset;
    check_type_kind(
        context,
        class.ty(),
        |letter| letter == b'L',
        field_offset,
        "a class's own type",
        reporter,
    );
    if context.find_definition(class.ty()).is_some_and(|first| first != class_index) {
        reporter.add_error(
            Rule::DuplicateClass,
            field_offset,
            format_args!("the class is defined twice in this DEX"),
        );
    }
    flags::check_class(class.access(), field_offset + offset_of!(ClassDef, access_flags), reporter);
    let source_file = StringIdx(class.source_file_idx.get());
    if source_file.0 != NO_INDEX && !context.dex.contains(source_file.into()) {
        let message = format_args!("source_file_idx is {}, which is not a string index", source_file.0);
        reporter.add_warning(Rule::SourceFile, field_offset + offset_of!(ClassDef, source_file_idx), message);
    }
}

fn check_interfaces(
    context: &Context<'_>,
    class_index: u32,
    class: &ClassDef,
    implementers: &mut [u32],
    reporter: &mut Reporter<'_>,
) {
    let interfaces = context.dex.type_list(class.interfaces()).unwrap_or_default();
    reporter.charge(interfaces.len());
    for (interface_index, interface) in interfaces.iter().enumerate() {
        let field_offset = class.interfaces_off.get() as usize + 4 + 2 * interface_index;
        let Some(implementer) = implementers.get_mut(interface.index()) else { continue };
        check_supertype(context, class_index, interface, field_offset, "an interface", reporter);
        if std::mem::replace(implementer, class_index) == class_index {
            let message =
                format_args!("the class implements {} twice", display_reference(context.dex, interface));
            reporter.add_error(Rule::DuplicateInterface, field_offset, message);
        }
    }
}

#[inline]
fn check_supertype(
    context: &Context<'_>,
    class_index: u32,
    ty: TypeIdx,
    field_offset: usize,
    description: &str,
    reporter: &mut Reporter<'_>,
) {
    check_type_kind(context, ty, |letter| letter == b'L', field_offset, description, reporter);
    match context.find_definition(ty).map(|defined| defined.cmp(&(class_index as usize))) {
        Some(std::cmp::Ordering::Equal) => {
            reporter.add_error_from_037(
                Rule::SelfInheritance,
                field_offset,
                format_args!("the class names itself as {description}"),
            );
        }
        // Version 035 allows any order, and files commonly use that.
        Some(std::cmp::Ordering::Greater) if context.dex.version() >= Version::V037 => {
            let message = format_args!(
                "the class is defined before {}, its supertype",
                display_reference(context.dex, ty)
            );
            reporter.add_error(Rule::ClassOrder, field_offset, message);
        }
        _ => {}
    }
}

/// Checks that `member`, the first member of the item that the field `description` points to, belongs to
/// `class`.
fn check_ownership(
    context: &Context<'_>,
    class: &ClassDef,
    member: Option<Reference>,
    description: &str,
    reporter: &mut Reporter<'_>,
) {
    if let Some(member) =
        member.filter(|&member| find_member_class(context.dex, member).is_some_and(|ty| ty != class.ty()))
    {
        let message = format_args!(
            "{description} points to {}, which belongs to another class",
            display_reference(context.dex, member)
        );
        reporter.add_error(Rule::ForeignMember, reporter.item_offset, message);
    }
}

pub(super) fn check_hidden_api_section(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    walker.for_each_item(|cursor, reporter| {
        let start = cursor.offset();
        let size = cursor.advanced_by(0).read_u32()? as usize;
        cursor.read_records::<u8>(size)?;
        // The flags must end with the item, so read them from a slice that ends there.
        let item = Cursor::new(&context.dex.bytes()[..cursor.offset()], start);
        if let Err(error) = check_hidden_api(context, item, reporter) {
            let message = format_args!("the hidden-API flags are malformed: {}", error.message());
            reporter.add_error(Rule::HiddenApi, error.offset().unwrap_or(start), message);
        }
        reporter.owner = None;
        Ok(())
    })
}

fn check_hidden_api(context: &Context<'_>, item: Cursor<'_>, reporter: &mut Reporter<'_>) -> Result<()> {
    let (classes, class_data) = (context.dex.class_defs(), context.targets(Section::ClassData));
    let size_error = |_| Error::malformed_at(item.offset(), "their size is too small");
    item.advanced_by(0).read_u32().map_err(size_error)?;
    let mut flags = item.advanced_by(4);
    let offsets: &[U32] = flags.read_records(classes.len()).map_err(size_error)?;
    for (class, offset) in classes.iter().zip(offsets).filter(|(_, offset)| offset.get() != 0) {
        reporter.owner = Some(class.ty().into());
        if !class_data.contains(class.class_data_off.get()) {
            return Err(Error::malformed_at(flags.offset(), "a class without class data has flags"));
        }
        if offset.get() as usize != flags.offset() - item.offset() {
            return Err(Error::malformed_at(
                flags.offset(),
                "a class's flags do not directly follow those of the previous class",
            ));
        }
        for _ in 0..context.dex.class_data(class)?.counts().iter().sum() {
            flags.read_uleb().map_err(size_error)?;
        }
    }
    reporter.owner = None;
    match flags.remaining() {
        [] => Ok(()),
        _ => Err(Error::malformed_at(flags.offset(), "extra bytes follow the flags of the last class")),
    }
}
