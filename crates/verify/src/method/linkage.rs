//! Detects references that pass ART's verifier, but throw a `LinkageError` when they are first executed.

use std::fmt;

use dexsmith_analysis::hierarchy::{ClassId, Resolution};
use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::{
    AccessFlags, FieldId, FieldIdx, InvokeKind, MethodId, MethodIdx, Opcode, OpcodeKind, Pool, Reference,
    TypeIdx, Version, descriptor,
};

use super::resolution_cache::{ResolutionStatus, ResolvedMember, ResolvedType};
use super::subtyping::Subtyping;
use super::ty::{Element, Ty};
use crate::limits::STEP_FUEL;
use crate::references::display_reference;

/// Checks the references in the code of the class `caller`.
#[derive(Clone, Copy)]
pub(super) struct LinkageChecker<'l> {
    pub subtyping: Subtyping<'l>,
    pub caller: TypeIdx,
}

/// The reason why an instruction cannot use its reference.
#[derive(Clone, Copy)]
pub(super) enum LinkageError {
    RemovedClass,
    InaccessibleClass,
    AbstractClass,
    UnsupportedFilledArray,
    UnexpectedInterface,
    UnexpectedClass,
    MissingMember,
    RemovedMember,
    PrivateMember,
    ProtectedMember,
    PackagePrivateMember,
    FinalFieldWrite,
    UnexpectedStaticMember,
    UnexpectedInstanceMember,
    UnexpectedDirectMethod,
    UnexpectedVirtualMethod,
    VirtualCallOfPrivateMethod,
    NotASupertype,
    MissingSuperMethod,
}

type LinkageResult<T = ()> = Result<T, LinkageError>;

#[inline]
fn fail_if(condition: bool, error: LinkageError) -> LinkageResult {
    if condition { Err(error) } else { Ok(()) }
}

impl LinkageError {
    /// Returns true if an `invoke-super` has no target in a supertype of the caller.
    pub fn is_invalid_super_call(self) -> bool {
        matches!(self, Self::NotASupertype | Self::MissingSuperMethod)
    }

    /// Returns true if the kind of a call does not match its method, which ART then treats as unresolved.
    pub fn is_incompatible_change(self) -> bool {
        matches!(
            self,
            Self::UnexpectedInterface | Self::UnexpectedStaticMember | Self::UnexpectedVirtualMethod
        )
    }

    /// Builds the finding for `instruction`, whose reference is an entry of `pool`.
    #[cold]
    fn to_finding(self, pool: Pool, instruction: fmt::Arguments<'_>) -> Diagnostic {
        const ILLEGAL_ACCESS: &str = "IllegalAccessError";
        const INCOMPATIBLE_CHANGE: &str = "IncompatibleClassChangeError";
        let no_such_member = if pool == Pool::Field { "NoSuchFieldError" } else { "NoSuchMethodError" };
        let (rule, reason, exception) = match self {
            Self::RemovedClass => {
                (Rule::MissingClass, "the class is no longer in the app", "NoClassDefFoundError")
            }
            Self::InaccessibleClass => (Rule::ClassAccess, "the class is package-private", ILLEGAL_ACCESS),
            Self::AbstractClass => (Rule::AbstractInstance, "the class is abstract", "InstantiationError"),
            Self::UnsupportedFilledArray => {
                (Rule::FilledArray, "the elements must be ints or references", "InternalError")
            }
            Self::UnexpectedInterface => (Rule::MemberKind, "the class is an interface", INCOMPATIBLE_CHANGE),
            Self::UnexpectedClass => (Rule::MemberKind, "the class is not an interface", INCOMPATIBLE_CHANGE),
            Self::MissingMember => (Rule::MissingMember, "the class has no such member", no_such_member),
            Self::RemovedMember => (
                Rule::MissingMember,
                "it is no longer in the app, and no known supertype declares it",
                no_such_member,
            ),
            Self::PrivateMember => (Rule::MemberAccess, "it is private", ILLEGAL_ACCESS),
            Self::ProtectedMember => (Rule::MemberAccess, "it is protected", ILLEGAL_ACCESS),
            Self::PackagePrivateMember => (Rule::MemberAccess, "it is package-private", ILLEGAL_ACCESS),
            Self::FinalFieldWrite => {
                (Rule::MemberAccess, "it is a final field of another class", ILLEGAL_ACCESS)
            }
            Self::UnexpectedStaticMember => (Rule::MemberKind, "it is static", INCOMPATIBLE_CHANGE),
            Self::UnexpectedInstanceMember => (Rule::MemberKind, "it is not static", INCOMPATIBLE_CHANGE),
            Self::UnexpectedDirectMethod => {
                (Rule::MemberKind, "it requires invoke-direct", INCOMPATIBLE_CHANGE)
            }
            Self::UnexpectedVirtualMethod => (Rule::MemberKind, "it is virtual", INCOMPATIBLE_CHANGE),
            Self::NotASupertype => {
                (Rule::MemberKind, "the caller does not extend the class", INCOMPATIBLE_CHANGE)
            }
            Self::MissingSuperMethod => (Rule::MissingMember, "no superclass declares it", no_such_member),
            Self::VirtualCallOfPrivateMethod => {
                return Diagnostic::error(
                    Rule::PrivateCall,
                    format_args!("{instruction}: a private method is never virtual"),
                );
            }
        };
        Diagnostic::warning(rule, format_args!("{instruction}: {reason}; expect {exception}"))
    }
}

impl LinkageChecker<'_> {
    /// Returns a finding if an instruction with `opcode` cannot use `reference`.
    #[inline]
    pub fn check_reference(self, opcode: Opcode, reference: Reference) -> Option<Diagnostic> {
        let (cache, index) = (self.subtyping.cache, reference.index);
        let result = match (reference.pool, opcode.kind()) {
            (Pool::Type, kind) => {
                self.check_type_operand(kind, cache.resolve_type_with_flags(TypeIdx(index)))
            }
            (Pool::Field, kind) => {
                let id = cache.dex.field_id(FieldIdx(index)).ok()?;
                self.check_field_access(kind, id, cache.resolve_field(FieldIdx(index), id))
            }
            (Pool::Method, OpcodeKind::Invoke(kind)) => {
                let id = cache.dex.method_id(MethodIdx(index)).ok()?;
                self.check_invoke(kind, id, cache.resolve_method(MethodIdx(index), id))
            }
            _ => return None,
        };
        Some(result.err()?.to_finding(
            reference.pool,
            format_args!("{opcode} {}", display_reference(&cache.dex, reference)),
        ))
    }

    #[inline(always)]
    pub fn check_type_operand(self, kind: OpcodeKind, operand: ResolvedType) -> LinkageResult {
        self.check_class_access(operand)?;
        match kind {
            OpcodeKind::NewInstance => fail_if(operand.is_abstract(), LinkageError::AbstractClass),
            OpcodeKind::FilledNewArray => {
                let is_unsupported = |component: Ty| component != Ty::INT && component.is_word();
                fail_if(
                    operand.ty().component().is_some_and(is_unsupported),
                    LinkageError::UnsupportedFilledArray,
                )
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    pub fn check_field_access(self, kind: OpcodeKind, id: FieldId, field: ResolvedMember) -> LinkageResult {
        self.check_referenced_class(id.class)?;
        let expects_static = matches!(kind, OpcodeKind::StaticGet(_) | OpcodeKind::StaticPut(_));
        if !field.is_found() {
            return check_unresolved_member(field, expects_static);
        }
        self.check_member_access(field)?;
        if field.access().contains(AccessFlags::STATIC) != expects_static {
            return Err(match expects_static {
                true => LinkageError::UnexpectedInstanceMember,
                false => LinkageError::UnexpectedStaticMember,
            });
        }
        let is_write = matches!(kind, OpcodeKind::InstancePut(_) | OpcodeKind::StaticPut(_));
        let is_read_only =
            || field.access().contains(AccessFlags::FINAL) & (field.declaring_class() != self.caller_type());
        fail_if(is_write && is_read_only(), LinkageError::FinalFieldWrite)
    }

    #[inline(always)]
    pub fn check_invoke(self, kind: InvokeKind, id: MethodId, method: ResolvedMember) -> LinkageResult {
        let (cache, class) = (self.subtyping.cache, self.check_referenced_class(id.class)?);
        let is_private = method.access().contains(AccessFlags::PRIVATE);
        match kind {
            InvokeKind::Polymorphic => return Ok(()),
            InvokeKind::Virtual => fail_if(class.is_interface(), LinkageError::UnexpectedInterface)?,
            InvokeKind::Interface => fail_if(class.is_class(), LinkageError::UnexpectedClass)?,
            InvokeKind::Super if class.is_class() && !is_private => {
                self.check_superclass_call(class.ty(), id)?
            }
            InvokeKind::Super if class.is_interface() => {
                let is_unrelated = self.subtyping.is_known_not_to_implement(self.caller_type(), class.ty());
                fail_if(is_unrelated, LinkageError::NotASupertype)?
            }
            InvokeKind::Direct if class.is_interface() => {
                fail_if(cache.dex.version() < Version::V037, LinkageError::UnexpectedInterface)?
            }
            _ => {}
        }
        let is_dispatched = !matches!(kind, InvokeKind::Static | InvokeKind::Direct);
        if !method.is_found() {
            // A private method is never inherited, so an unresolved supertype cannot provide one.
            let is_missing_private_method = kind == InvokeKind::Direct
                && !method.is_constructor()
                && method.status() != ResolutionStatus::Uninherited
                && class.ty().as_class().is_some_and(|class| cache.hierarchy.has_known_members(class));
            fail_if(is_missing_private_method, LinkageError::MissingMember)?;
            return check_unresolved_member(method, is_dispatched);
        }
        self.check_member_access(method)?;
        let (is_static, is_direct) =
            (method.access().contains(AccessFlags::STATIC), is_private | method.is_constructor());
        match kind {
            InvokeKind::Virtual | InvokeKind::Super if is_private => {
                Err(LinkageError::VirtualCallOfPrivateMethod)
            }
            InvokeKind::Static => fail_if(!is_static, LinkageError::UnexpectedInstanceMember),
            _ if is_static => Err(LinkageError::UnexpectedStaticMember),
            _ if is_dispatched => fail_if(is_direct, LinkageError::UnexpectedDirectMethod),
            _ => fail_if(!is_direct, LinkageError::UnexpectedVirtualMethod),
        }
    }

    /// Checks an `invoke-super` that names `class`. If that is the caller itself, the call still targets the
    /// method of its superclass.
    fn check_superclass_call(self, class: Ty, id: MethodId) -> LinkageResult {
        let (cache, caller) = (self.subtyping.cache, self.caller_type());
        fail_if(!self.subtyping.may_assign(class, caller), LinkageError::NotASupertype)?;
        let superclass = caller
            .as_class()
            .filter(|_| class == caller)
            .and_then(|caller| cache.hierarchy.superclass(caller));
        let resolution = superclass.map(|superclass| {
            self.subtyping.fuel.consume(64 * STEP_FUEL);
            cache.hierarchy.resolve_method(superclass, &cache.dex, id)
        });
        fail_if(resolution == Some(Resolution::Missing), LinkageError::MissingSuperMethod)
    }

    /// Resolves the class that a member reference names, and checks that the caller can access it.
    #[inline(always)]
    fn check_referenced_class(self, class: TypeIdx) -> LinkageResult<ResolvedType> {
        let class = self.subtyping.cache.resolve_type_with_flags(class);
        self.check_class_access(class).map(|()| class)
    }

    #[inline(always)]
    fn check_class_access(self, class: ResolvedType) -> LinkageResult {
        if class.is_accessible_to_all() { Ok(()) } else { self.check_restricted_class(class) }
    }

    fn check_restricted_class(self, class: ResolvedType) -> LinkageResult {
        match class.ty().element() {
            _ if class.is_removed() => Err(LinkageError::RemovedClass),
            Element::Class(class) => {
                fail_if(!self.is_in_caller_package(class), LinkageError::InaccessibleClass)
            }
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn check_member_access(self, member: ResolvedMember) -> LinkageResult {
        let caller = self.caller_type();
        if member.access().contains(AccessFlags::PUBLIC) | (member.declaring_class() == caller) {
            return Ok(());
        }
        self.check_restricted_member(member, caller)
    }

    /// Checks access to a member that is not public, from a class other than the declaring one.
    fn check_restricted_member(self, member: ResolvedMember, caller: Ty) -> LinkageResult {
        let (access, declaring_class) = (member.access(), member.declaring_class());
        fail_if(access.contains(AccessFlags::PRIVATE), LinkageError::PrivateMember)?;
        match access.contains(AccessFlags::PROTECTED) {
            true if self.subtyping.may_assign(declaring_class, caller) => Ok(()),
            _ if declaring_class.as_class().is_none_or(|class| self.is_in_caller_package(class)) => Ok(()),
            true => Err(LinkageError::ProtectedMember),
            false => Err(LinkageError::PackagePrivateMember),
        }
    }

    fn is_in_caller_package(self, class: ClassId) -> bool {
        let cache = self.subtyping.cache;
        if let Some(caller) = self.caller_type().as_class() {
            return cache.hierarchy.is_same_package(caller, class);
        }
        let (caller, class) =
            (cache.dex.descriptor(self.caller).unwrap_or_default(), cache.hierarchy.descriptor(class));
        self.subtyping.fuel.consume(STEP_FUEL + (caller.as_bytes().len() + class.as_bytes().len()) / 16);
        descriptor::is_same_package(caller, class)
    }

    #[inline(always)]
    fn caller_type(self) -> Ty {
        self.subtyping.cache.resolve_type(self.caller)
    }
}

/// Checks a member that was not found. `accepts_interface_member` is true if the instruction could use a member
/// that an interface declares.
#[inline]
fn check_unresolved_member(member: ResolvedMember, accepts_interface_member: bool) -> LinkageResult {
    match member.status() {
        ResolutionStatus::Found | ResolutionStatus::Uninherited | ResolutionStatus::Unknown => Ok(()),
        ResolutionStatus::MissingFromSuperclasses => {
            fail_if(!accepts_interface_member, LinkageError::MissingMember)
        }
        ResolutionStatus::Missing => Err(LinkageError::MissingMember),
        ResolutionStatus::Removed => Err(LinkageError::RemovedMember),
    }
}
