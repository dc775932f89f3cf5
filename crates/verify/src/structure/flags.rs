//! The valid access flags of classes, fields and methods. ART ignores undefined flags in the low 16 bits.

use dexsmith_base::Rule;
use dexsmith_dex::{AccessFlags, Declaration, EncodedMember, MemberList};

use super::reporter::Reporter;

/// The kind of a method, as determined by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MethodKind {
    Regular,
    Constructor,
    ClassInitializer,
}

const JAVA_FLAGS: AccessFlags = AccessFlags::from_bits_retain(0xffff);

pub(super) fn check_class(access: AccessFlags, field_offset: usize, reporter: &mut Reporter<'_>) {
    check_known(access, JAVA_FLAGS, field_offset, reporter);
}

#[inline]
fn check_known(access: AccessFlags, known: AccessFlags, field_offset: usize, reporter: &mut Reporter<'_>) {
    if !known.contains(access) {
        let message = format_args!("the flags {:#x} don't apply here", access.difference(known).bits());
        reporter.add_error(Rule::UnknownFlags, field_offset, message);
    }
}

#[inline]
fn check_visibility(access: AccessFlags, field_offset: usize, reporter: &mut Reporter<'_>) {
    if access.has_several_visibilities() {
        let message = format_args!("a member can be only one of public, protected and private");
        reporter.add_error(Rule::Visibility, field_offset, message);
    }
}

#[cold]
fn format_keywords(access: AccessFlags, declaration: Declaration) -> String {
    access.keywords(declaration).collect::<Vec<_>>().join(" ")
}

#[inline]
pub(super) fn check_field(
    field: EncodedMember,
    class: AccessFlags,
    field_offset: usize,
    reporter: &mut Reporter<'_>,
) {
    let access = field.access;
    check_known(access, JAVA_FLAGS, field_offset, reporter);
    check_visibility(access, field_offset, reporter);
    if access.contains(AccessFlags::STATIC) != (field.list == MemberList::StaticFields) {
        reporter.add_error(
            Rule::MemberList,
            field_offset,
            format_args!("the field's static flag disagrees with its list"),
        );
    }
    if class.contains(AccessFlags::INTERFACE) {
        let constant = AccessFlags::PUBLIC | AccessFlags::STATIC | AccessFlags::FINAL;
        let forbidden = AccessFlags::PRIVATE
            | AccessFlags::PROTECTED
            | AccessFlags::VOLATILE
            | AccessFlags::TRANSIENT
            | AccessFlags::ENUM;
        if access & (constant | forbidden) != constant {
            let message = format_args!("an interface's field must be public static final, and no more");
            reporter.add_error_from_037(Rule::InterfaceMember, field_offset, message);
        }
    } else if access.contains(AccessFlags::VOLATILE | AccessFlags::FINAL) {
        reporter.add_error(
            Rule::FieldFlags,
            field_offset,
            format_args!("a field can't be both volatile and final"),
        );
    }
}

#[inline(always)]
pub(super) fn check_method(
    method: EncodedMember,
    kind: MethodKind,
    class: AccessFlags,
    field_offset: usize,
    reporter: &mut Reporter<'_>,
) {
    let access = method.access;
    check_known(
        access,
        JAVA_FLAGS | AccessFlags::CONSTRUCTOR | AccessFlags::DECLARED_SYNCHRONIZED,
        field_offset,
        reporter,
    );
    check_visibility(access, field_offset, reporter);
    let is_direct =
        access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) || kind != MethodKind::Regular;
    if is_direct != (method.list == MemberList::DirectMethods) {
        let (actual, listed) = if is_direct { ("direct", "virtual") } else { ("virtual", "direct") };
        reporter.add_error(
            Rule::MemberList,
            field_offset,
            format_args!("the method is {actual}, but is listed as {listed}"),
        );
        reporter.add_note(format_args!("static methods, private methods and constructors are direct"));
    }
    if kind != MethodKind::Regular {
        check_initializer(method, kind, field_offset, reporter);
    } else if access.contains(AccessFlags::CONSTRUCTOR) {
        reporter.add_error(
            Rule::ConstructorFlags,
            field_offset,
            format_args!("only <init> and <clinit> can be marked constructor"),
        );
    }
    if method.code.is_some() == access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE) {
        let message = match method.code {
            Some(_) => "an abstract or native method can't have code",
            None => "the method has no code, but is neither abstract nor native",
        };
        reporter.add_error(Rule::MethodBody, field_offset, format_args!("{message}"));
    } else if access.contains(AccessFlags::ABSTRACT) {
        check_abstract(access, class, field_offset, reporter);
    }
    if class.contains(AccessFlags::INTERFACE) {
        check_interface_method(method, field_offset, reporter);
    }
}

fn check_initializer(
    method: EncodedMember,
    kind: MethodKind,
    field_offset: usize,
    reporter: &mut Reporter<'_>,
) {
    let access = method.access;
    if access.contains(AccessFlags::STATIC) != (kind == MethodKind::ClassInitializer) {
        reporter.add_error_from_037(
            Rule::ConstructorFlags,
            field_offset,
            format_args!("<clinit> must be static, and <init> must not"),
        );
    }
    let forbidden = access & AccessFlags::FORBIDDEN_ON_CONSTRUCTOR;
    if method.code.is_none() {
        reporter.add_error_from_037(
            Rule::ConstructorFlags,
            field_offset,
            format_args!("an initializer must have code"),
        );
    } else if kind == MethodKind::Constructor && !forbidden.is_empty() {
        let message =
            format_args!("a constructor can't be {}", format_keywords(forbidden, Declaration::Method));
        reporter.add_error(Rule::ConstructorFlags, field_offset, message);
    }
}

fn check_abstract(access: AccessFlags, class: AccessFlags, field_offset: usize, reporter: &mut Reporter<'_>) {
    let forbidden = access & AccessFlags::FORBIDDEN_ON_ABSTRACT;
    if !forbidden.is_empty() {
        let message =
            format_args!("an abstract method can't be {}", format_keywords(forbidden, Declaration::Method));
        reporter.add_error(Rule::AbstractFlags, field_offset, message);
    } else if !class.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE) {
        reporter.add_warning(
            Rule::AbstractFlags,
            field_offset,
            format_args!("the method is abstract, but its class is not"),
        );
    }
}

fn check_interface_method(method: EncodedMember, field_offset: usize, reporter: &mut Reporter<'_>) {
    let message = if method.code.is_none()
        && !method.access.contains(AccessFlags::PUBLIC | AccessFlags::ABSTRACT)
    {
        "an interface's method without code must be public abstract"
    } else if !method.access.intersects(AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::STATIC) {
        "an interface's virtual method must be public"
    } else {
        return;
    };
    reporter.add_error_from_037(Rule::InterfaceMember, field_offset, format_args!("{message}"));
}
