//! Class data: the members that a class defines, and the initial values of its static fields.

use std::mem::discriminant;
use std::ops::Range;

use dexsmith_base::Rule;
use dexsmith_dex::raw::{ClassDef, Section};
use dexsmith_dex::{
    AccessFlags, ClassData, Cursor, DexFile, EncodedMember, FieldIdx, MemberList, MethodId, MethodIdx, Mutf8,
    Pool, Reference, Result, TypeIdx, Value,
};

use super::flags::{self, MethodKind};
use super::reporter::Reporter;
use super::sections::{Context, OffsetTargets, SectionItems, SectionWalker};
use crate::layout::get_member_pool;
use crate::references::{display_reference, get_value_kind_name, read_string_prefix};

/// Returns the class of a field or method reference.
#[inline]
pub(super) fn find_member_class(dex: &DexFile<'_>, member: Reference) -> Option<TypeIdx> {
    match member.pool {
        Pool::Field => dex.field_id(FieldIdx(member.index)).ok().map(|field| field.class),
        _ => dex.method_id(MethodIdx(member.index)).ok().map(|method| method.class),
    }
}

pub(super) fn check_class_data(context: &Context<'_>, walker: SectionWalker<'_, '_>) -> SectionItems {
    let mut members = ClassDataChecker {
        context,
        code: context.targets(Section::Code),
        arrays: context.targets(Section::EncodedArrays),
        bracketed_names: find_first_string_from(context.dex, b'<')
            ..find_first_string_from(context.dex, b'<' + 1),
        first_list: Vec::new(),
    };
    walker.for_each_item(|cursor, reporter| {
        let result = members.check_item(cursor, reporter);
        reporter.owner = None;
        result
    })
}

/// Returns the index of the first string whose first byte is `byte` or greater.
fn find_first_string_from(dex: &DexFile<'_>, byte: u8) -> u32 {
    let (mut low, mut high) = (0, dex.count(Pool::String) as u32);
    while low < high {
        let middle = low.midpoint(high);
        // The lead byte of an encoded NUL is high, but NUL sorts lowest.
        match read_string_prefix(dex, middle, 1) {
            Some(&[first]) if first >= byte && first != 0xc0 => high = middle,
            _ => low = middle + 1,
        }
    }
    low
}

struct ClassDataChecker<'c, 'a> {
    context: &'c Context<'a>,
    code: OffsetTargets<'c>,
    arrays: OffsetTargets<'c>,
    /// The indices of the strings that start with `<`, which avoids reading the names of all other methods.
    bracketed_names: Range<u32>,
    /// The static fields or the direct methods, which the following list must not repeat.
    first_list: Vec<u32>,
}

impl<'a> ClassDataChecker<'_, 'a> {
    fn check_item(&mut self, cursor: &mut Cursor<'_>, reporter: &mut Reporter<'_>) -> Result<()> {
        let mut members = ClassData::read(*cursor)?;
        let (class, all_members) = (self.find_defining_class(members.clone(), reporter), members.clone());
        for (list, count) in MemberList::ALL.into_iter().zip(members.counts()) {
            let is_first = matches!(list, MemberList::StaticFields | MemberList::DirectMethods);
            if is_first {
                self.first_list.clear();
            }
            let (mut previous, mut merge_index) = (None, 0);
            for _ in 0..count {
                let field_offset = members.offset();
                let Some(member) = members.next().transpose()? else { break };
                self.check_member(member, field_offset, class, reporter);
                if previous.replace(member.index) == Some(member.index) {
                    reporter.add_warning(
                        Rule::RepeatedMember,
                        field_offset,
                        format_args!("the class lists this member twice"),
                    );
                }
                if is_first {
                    self.first_list.push(member.index);
                    continue;
                }
                merge_index +=
                    self.first_list[merge_index..].iter().take_while(|&&index| index < member.index).count();
                if self.first_list.get(merge_index) == Some(&member.index) {
                    let lists = if list.has_methods() { "direct and virtual" } else { "static and not" };
                    reporter.add_error(
                        Rule::DuplicateMember,
                        field_offset,
                        format_args!("the member is both {lists}"),
                    );
                }
            }
        }
        *cursor = cursor.advanced_by(members.offset() - cursor.offset());
        match class.filter(|class| self.arrays.contains(class.static_values_off.get())) {
            Some(class) => self.check_static_values(class, all_members, reporter),
            None => Ok(()),
        }
    }

    /// Returns the class of the item's first member. The item belongs to that class, whichever class points
    /// to it.
    fn find_defining_class(
        &self,
        mut members: ClassData<'_>,
        reporter: &mut Reporter<'_>,
    ) -> Option<&'a ClassDef> {
        let (dex, first) = (self.context.dex, members.next()?.ok()?);
        let ty = find_member_class(dex, Reference { pool: get_member_pool(first.list), index: first.index })?;
        let class_index = self.context.find_definition(ty);
        if class_index.is_none() {
            let message = format_args!(
                "class data lists members of {}, which is not defined",
                display_reference(dex, ty)
            );
            reporter.add_error(Rule::ForeignMember, reporter.item_offset, message);
        }
        dex.class_defs().get(class_index?)
    }

    #[inline(always)]
    fn check_member(
        &self,
        member: EncodedMember,
        field_offset: usize,
        class: Option<&ClassDef>,
        reporter: &mut Reporter<'_>,
    ) {
        let (dex, entry) =
            (self.context.dex, Reference { pool: get_member_pool(member.list), index: member.index });
        reporter.owner = class.map(|class| class.ty().into());
        if !reporter.check_index(entry, field_offset, "a member of class data") {
            return;
        }
        reporter.owner = Some(entry);
        let class_access = class.map_or(AccessFlags::ABSTRACT, ClassDef::access);
        if let Some(class) = class.filter(|class| find_member_class(dex, entry) != Some(class.ty())) {
            let message = format_args!(
                "the member is listed in the class data of {}",
                display_reference(dex, class.ty())
            );
            reporter.add_error(Rule::ForeignMember, field_offset, message);
        }
        if !member.list.has_methods() {
            flags::check_field(member, class_access, field_offset, reporter);
        } else if let Ok(id) = dex.method_id(MethodIdx(member.index)) {
            if let Some(code) = member.code {
                self.code.check_required(code.get(), field_offset, "code_off", reporter);
            }
            let may_be_special =
                self.bracketed_names.contains(&id.name.0) || member.access.contains(AccessFlags::CONSTRUCTOR);
            let kind = if may_be_special {
                self.check_initializer(id, field_offset, reporter)
            } else {
                MethodKind::Regular
            };
            flags::check_method(member, kind, class_access, field_offset, reporter);
        }
    }

    /// Determines a method's kind from its name, and checks the prototype of an initializer.
    fn check_initializer(
        &self,
        id: MethodId,
        field_offset: usize,
        reporter: &mut Reporter<'_>,
    ) -> MethodKind {
        let dex = self.context.dex;
        let (kind, signature) = match read_string_prefix(dex, id.name.0, "<clinit>".len() + 1) {
            Some(b"<init>") => (MethodKind::Constructor, "a constructor must return void"),
            Some(b"<clinit>") => (MethodKind::ClassInitializer, "<clinit> must take nothing and return void"),
            Some([b'<', ..]) => {
                let message = format_args!("only <init> and <clinit> may be defined with a name in brackets");
                reporter.add_error(Rule::MemberName, field_offset, message);
                return MethodKind::Regular;
            }
            _ => return MethodKind::Regular,
        };
        if let Ok(proto) = dex.proto(id.proto)
            && (self.context.get_descriptor_letter(proto.return_type).is_some_and(|letter| letter != b'V')
                || (kind == MethodKind::ClassInitializer && !proto.parameters.is_empty()))
        {
            reporter.add_error(Rule::InitializerSignature, field_offset, format_args!("{signature}"));
        }
        kind
    }

    fn check_static_values(
        &self,
        class: &ClassDef,
        members: ClassData<'_>,
        reporter: &mut Reporter<'_>,
    ) -> Result<()> {
        let (dex, fields) = (self.context.dex, members.counts()[0]);
        let mut values = dex.cursor(class.static_values_off.get());
        let (start, count) = (values.offset(), values.read_count()?);
        if count > fields {
            reporter.owner = Some(class.ty().into());
            reporter.add_error(
                Rule::StaticValues,
                start,
                format_args!("there are {count} values for {fields} static fields"),
            );
        }
        for member in members.take(count.min(fields)) {
            let (field, field_offset) = (FieldIdx(member?.index), values.offset());
            let value = Value::read(&mut values)?;
            let letter =
                dex.field_id(field).ok().and_then(|field| self.context.get_descriptor_letter(field.ty));
            if letter.is_some_and(|letter| !can_initialize(value, letter)) {
                reporter.owner = Some(field.into());
                let message = format_args!(
                    "the field can't have an initial value of type {}",
                    get_value_kind_name(value)
                );
                reporter.add_error(Rule::StaticValues, field_offset, message);
            }
            if matches!(value, Value::Array { .. } | Value::Annotation { .. }) {
                break;
            }
        }
        Ok(())
    }
}

/// Whether `value` is a valid initial value for a field whose descriptor starts with `letter`. There are no
/// implicit conversions.
fn can_initialize(value: Value, letter: u8) -> bool {
    let default = Value::default_for(Mutf8::new(&[letter]));
    match value {
        Value::String(_) | Value::Type(_) => default == Value::Null,
        _ => discriminant(&value) == discriminant(&default),
    }
}
