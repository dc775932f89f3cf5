//! The tables of types, prototypes, fields, methods and method handles.

use std::mem::replace;

use dexsmith_base::Rule;
use dexsmith_dex::raw::{self, Section, U16, U32};
use dexsmith_dex::{
    FieldIdx, HandleKind, MethodIdx, Mutf8, Pool, Proto, ProtoIdx, Reference, StringIdx, TypeIdx, Version,
    descriptor, names,
};

use super::reporter::Reporter;
use super::sections::{Context, SectionItems, SectionWalker};
use super::strings::read_stored_text;
use crate::bit_set::BitSet;
use crate::references::display_reference;

pub(super) fn check_types(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let mut previous = None;
    walker.for_each_row(|index, name: &U32, reporter| {
        let name = StringIdx(name.get());
        if read_string(context, name, "a type's descriptor_idx", reporter).is_some_and(|text| {
            !descriptor::is_valid(text)
                && !(allows_punctuation(context) && descriptor::is_valid_extended(text))
        }) {
            let message = format_args!("{} is not a type descriptor", display_reference(context.dex, name));
            reporter.add_error(Rule::Descriptor, reporter.item_offset, message);
        }
        if previous.replace(name) >= Some(name) {
            report_out_of_order(context, TypeIdx(index).into(), reporter);
        }
    })
}

fn allows_punctuation(context: &Context<'_>) -> bool {
    context.dex.version() >= Version::V042
}

/// Returns the string at `index`. Returns `None` if it is unreadable, which the string checks report.
#[inline]
fn read_string<'a>(
    context: &Context<'a>,
    index: StringIdx,
    description: &str,
    reporter: &mut Reporter<'_>,
) -> Option<Mutf8<'a>> {
    let text = reporter
        .check_index(index, reporter.item_offset, description)
        .then(|| read_stored_text(context.dex, index))??;
    reporter.charge(text.as_bytes().len());
    Some(text)
}

#[cold]
fn report_out_of_order(
    context: &Context<'_>,
    entry @ Reference { pool, index }: Reference,
    reporter: &mut Reporter<'_>,
) {
    let rule = match pool {
        Pool::Type => Rule::TypeOrder,
        Pool::Proto => Rule::ProtoOrder,
        Pool::Field => Rule::FieldOrder,
        _ => Rule::MethodOrder,
    };
    let (current, earlier) = (
        display_reference(context.dex, entry),
        display_reference(context.dex, Reference { pool, index: index - 1 }),
    );
    let message =
        format_args!("the {pool} {current} is not after {earlier}; {pool}s must be sorted and unique");
    reporter.add_error(rule, reporter.item_offset, message);
}

pub(super) fn check_type_lists(walker: SectionWalker<'_, '_>) -> SectionItems {
    walker.for_each_item(|cursor, reporter| {
        for (index, ty) in cursor.read_list::<U16>()?.iter().enumerate() {
            reporter.check_index(
                TypeIdx(ty.get().into()),
                reporter.item_offset + 4 + 2 * index,
                "an entry of a type list",
            );
        }
        Ok(())
    })
}

pub(super) fn check_protos(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let lists = context.targets(Section::TypeLists);
    let mut previous: Option<Proto<'_>> = None;
    walker.for_each_row(|index, row: &raw::ProtoId, reporter| {
        let (index, field_offset, list) = (ProtoIdx(index), reporter.item_offset, row.parameters_off.get());
        reporter.check_index(
            TypeIdx(row.return_type_idx.get()),
            field_offset + 4,
            "a prototype's return_type_idx",
        );
        let shorty =
            read_string(context, StringIdx(row.shorty_idx.get()), "a prototype's shorty_idx", reporter);
        let is_readable =
            list == 0 || lists.check_required(list, field_offset + 8, "parameters_off", reporter);
        let proto = is_readable.then(|| context.dex.proto(index).ok()).flatten();
        let (earlier, Some(proto)) = (replace(&mut previous, proto), proto) else { return };
        reporter.charge(proto.parameters.len());
        if let Some(shorty) = shorty {
            check_shorty(context, index, proto, shorty.as_bytes(), reporter);
        }
        let order = |earlier: Proto<'_>| {
            let parameters = || earlier.parameters.iter().cmp(proto.parameters.iter());
            earlier.return_type.cmp(&proto.return_type).then_with(parameters)
        };
        if earlier.is_some_and(|earlier| order(earlier).is_ge()) {
            report_out_of_order(context, index.into(), reporter);
        }
    })
}

#[inline]
fn check_shorty(
    context: &Context<'_>,
    index: ProtoIdx,
    proto: Proto<'_>,
    shorty: &[u8],
    reporter: &mut Reporter<'_>,
) {
    let matches_shorty = |ty, short: u8| {
        context
            .get_descriptor_letter(ty)
            .is_none_or(|letter| short == if letter == b'[' { b'L' } else { letter })
    };
    let matches = shorty.len() == 1 + proto.parameters.len()
        && matches_shorty(proto.return_type, shorty[0])
        && proto.parameters.iter().zip(&shorty[1..]).all(|(ty, &short)| matches_shorty(ty, short));
    let (name, short) = (display_reference(context.dex, index), display_reference(context.dex, proto.shorty));
    if !matches {
        reporter.add_error(
            Rule::Shorty,
            reporter.item_offset,
            format_args!("the shorty {short} does not match {name}"),
        );
    } else if shorty[1..].contains(&b'V') {
        reporter.add_error(
            Rule::TypeKind,
            reporter.item_offset,
            format_args!("the prototype {name} has a void parameter"),
        );
    }
}

/// Checks that `ty`, from the field `description`, is in range and that `allows` accepts the first byte of
/// its descriptor.
#[inline]
pub(super) fn check_type_kind(
    context: &Context<'_>,
    ty: TypeIdx,
    allows: impl Fn(u8) -> bool,
    field_offset: usize,
    description: &str,
    reporter: &mut Reporter<'_>,
) {
    if reporter.check_index(ty, field_offset, description)
        && context.get_descriptor_letter(ty).is_some_and(|letter| !allows(letter))
    {
        reporter.add_error(
            Rule::TypeKind,
            field_offset,
            format_args!("{description} can't be {}", display_reference(context.dex, ty)),
        );
    }
}

/// Returns the strings among `names` that are invalid member names. Each is read once, in file order, which
/// has much better cache locality than member order.
fn find_invalid_names(
    context: &Context<'_>,
    names: impl Iterator<Item = U32>,
    reporter: &mut Reporter<'_>,
) -> BitSet {
    let [mut used, mut invalid_names] = [(); 2].map(|()| BitSet::new(context.dex.count(Pool::String)));
    names.for_each(|name| _ = used.insert(name.get() as usize));
    for name in used.iter().take_while(|&name| name < context.dex.count(Pool::String)) {
        if read_string(context, StringIdx(name as u32), "", reporter).is_some_and(|text| {
            !names::is_member_name(text)
                && !(allows_punctuation(context) && names::is_extended_member_name(text))
        }) {
            invalid_names.insert(name);
        }
        if reporter.is_closed() {
            break;
        }
    }
    invalid_names
}

#[inline]
fn check_name(context: &Context<'_>, name: StringIdx, invalid_names: &BitSet, reporter: &mut Reporter<'_>) {
    if reporter.check_index(name, reporter.item_offset + 4, "a member's name_idx")
        && invalid_names.contains(name.index())
    {
        let message = format_args!("{} can't be a member's name", display_reference(context.dex, name));
        reporter.add_error(Rule::MemberName, reporter.item_offset + 4, message);
    }
}

/// Returns a key that orders members by class, then name, then type or prototype.
#[inline]
fn pack_member_key(class: U16, name: U32, kind: U16) -> u64 {
    u64::from(class.get()) << 48 | u64::from(name.get()) << 16 | u64::from(kind.get())
}

pub(super) fn check_fields(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let names = walker.table::<raw::FieldId>().iter().map(|row| row.name_idx);
    let (mut previous, invalid_names) = (None, find_invalid_names(context, names, walker.reporter));
    walker.for_each_row(|index, &raw::FieldId { class_idx, type_idx, name_idx }, reporter| {
        let (field_offset, field) = (reporter.item_offset, FieldIdx(index).into());
        reporter.owner = Some(field);
        check_type_kind(
            context,
            TypeIdx(class_idx.into()),
            |letter| letter == b'L',
            field_offset,
            "a field's class",
            reporter,
        );
        check_type_kind(
            context,
            TypeIdx(type_idx.into()),
            |letter| letter != b'V',
            field_offset + 2,
            "a field's type",
            reporter,
        );
        check_name(context, StringIdx(name_idx.get()), &invalid_names, reporter);
        let key = pack_member_key(class_idx, name_idx, type_idx);
        if previous.replace(key) >= Some(key) {
            report_out_of_order(context, field, reporter);
        }
    })
}

pub(super) fn check_methods(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let names = walker.table::<raw::MethodId>().iter().map(|row| row.name_idx);
    let (mut previous, invalid_names) = (None, find_invalid_names(context, names, walker.reporter));
    walker.for_each_row(|index, &raw::MethodId { class_idx, proto_idx, name_idx }, reporter| {
        let (field_offset, method) = (reporter.item_offset, MethodIdx(index).into());
        reporter.owner = Some(method);
        let is_reference = |letter| matches!(letter, b'L' | b'[');
        check_type_kind(
            context,
            TypeIdx(class_idx.into()),
            is_reference,
            field_offset,
            "a method's class",
            reporter,
        );
        reporter.check_index(ProtoIdx(proto_idx.into()), field_offset + 2, "a method's proto_idx");
        check_name(context, StringIdx(name_idx.get()), &invalid_names, reporter);
        let key = pack_member_key(class_idx, name_idx, proto_idx);
        if previous.replace(key) >= Some(key) {
            report_out_of_order(context, method, reporter);
        }
    })
}

pub(super) fn check_method_handles(walker: SectionWalker<'_, '_>) -> SectionItems {
    walker.for_each_row(|_, row: &raw::MethodHandle, reporter| {
        match HandleKind::ALL.get(usize::from(row.kind.get())) {
            Some((kind, _)) => {
                let member = Reference { pool: kind.pool(), index: row.member_idx.into() };
                reporter.check_index(member, reporter.item_offset + 4, "a method handle's member");
            }
            None => reporter.add_error(
                Rule::HandleKind,
                reporter.item_offset,
                format_args!("{} is not a method handle type", row.kind),
            ),
        }
    })
}
