//! Interprets invoke instructions: checks the receiver and the arguments, and sets the result type.

use dexsmith_analysis::cfg::DecodedInstruction;
use dexsmith_analysis::hierarchy::ClassId;
use dexsmith_base::{Rule, pluralize};
use dexsmith_dex::{
    AccessFlags, CallSite, CallSiteIdx, HandleKind, InvokeKind, MethodId, MethodIdx, Proto, ProtoIdx,
};

use super::error::{Expected, OperandRole, VerifyResult, fail_rule, fail_type_check};
use super::interpreter::TypeInterpreter;
use super::resolution_cache::ResolvedMember;
use super::ty::Ty;
use crate::limits::STEP_FUEL;
use crate::structure::INVALID_CALL_SITE_MESSAGE;

impl TypeInterpreter<'_> {
    #[inline]
    pub(super) fn execute_invoke(&mut self, decoded: &DecodedInstruction, kind: InvokeKind) -> VerifyResult {
        let (register_count, outs) = (decoded.instruction.count, self.context.code.outs());
        if u16::from(register_count) > outs {
            return fail_rule(
                Rule::FrameSize,
                format_args!("outs_size is {outs}, but the call passes {register_count}"),
            );
        }
        if kind == InvokeKind::Custom {
            return self.check_arguments(
                decoded,
                self.check_call_site(CallSiteIdx(decoded.instruction.index))?,
                0,
            );
        }
        let index = MethodIdx(decoded.instruction.index);
        let id = self.cache.dex.method_id(index)?;
        let method = self.cache.resolve_method(index, id);
        let linkage = self.linkage_checker().check_invoke(kind, id, method);
        self.needs_recheck |= linkage.is_err();
        match kind {
            _ if method.is_class_initializer() => {
                fail_rule(Rule::InitializerCall, "no code may call <clinit>")
            }
            InvokeKind::Direct if method.is_constructor() => {
                self.execute_constructor_call(decoded, id, method)
            }
            _ if method.is_constructor() => {
                fail_rule(Rule::InitializerCall, "a constructor requires invoke-direct")
            }
            InvokeKind::Static => self.check_arguments(decoded, id.proto, 0),
            InvokeKind::Polymorphic => {
                self.expect_type(
                    decoded.instruction.register_at(0),
                    self.check_polymorphic_method(id)?,
                    OperandRole::Receiver,
                )?;
                self.check_arguments(decoded, decoded.instruction.proto, 1)
            }
            // ART skips the arguments of a call that has no target in a supertype.
            InvokeKind::Super
                if linkage.is_err_and(|error| error.is_invalid_super_call()) && method.is_virtual() =>
            {
                self.result = self.cache.resolve_type(self.cache.dex.proto(id.proto)?.return_type);
                Ok(())
            }
            _ => {
                let slot = decoded.instruction.register_at(0);
                match self.get(slot) {
                    // ART checks at run time that the receiver implements the interface.
                    receiver if receiver.is_reference() && kind == InvokeKind::Interface => {}
                    receiver if receiver.is_reference() => {
                        let uses_referenced_class = linkage
                            .is_err_and(|error| error.is_incompatible_change())
                            || self.is_abstract_interface_method(method);
                        let class = match uses_referenced_class {
                            true => self.cache.resolve_type(id.class),
                            false => method.declaring_class(),
                        };
                        self.check_receiver(slot, receiver, class, id, method)?;
                    }
                    _ if kind == InvokeKind::Interface => {
                        self.expect_type(slot, Ty::OBJECT, OperandRole::Receiver)?
                    }
                    _ => self.expect_type(slot, method.declaring_class(), OperandRole::Receiver)?,
                }
                self.check_arguments(decoded, id.proto, 1)
            }
        }
    }

    /// Checks that `receiver`, the type of the object in `slot`, is an instance of `class`, which declares `method`.
    #[inline]
    fn check_receiver(
        &self,
        slot: u16,
        receiver: Ty,
        class: Ty,
        id: MethodId,
        method: ResolvedMember,
    ) -> VerifyResult {
        let expected = match self.subtyping().may_receive(class, receiver) {
            true if method.is_found() || !self.lacks_unresolved_method(receiver, id, method) => return Ok(()),
            true => self.cache.resolve_type(id.class),
            false => class,
        };
        fail_type_check(slot, Expected::Type(expected), OperandRole::Receiver)
    }

    /// Returns true if `id` names a class that does not load, and `receiver` neither extends that class nor has such
    /// a method. ART then rejects the call, whether or not the device has the missing classes.
    fn lacks_unresolved_method(&self, receiver: Ty, id: MethodId, method: ResolvedMember) -> bool {
        let (hierarchy, class) = (self.cache.hierarchy, self.cache.resolve_type(id.class));
        // An array has the methods of `Object`, and no other superclass.
        let receiver_class =
            if receiver.dimensions() > 0 { Some(ClassId::OBJECT) } else { receiver.as_class() };
        let Some(receiver_class) = receiver_class.filter(|_| receiver != class) else { return false };
        if !self.subtyping().is_unrelated_to_unresolved(class, receiver_class) {
            return false;
        }
        self.fuel.consume(128 * STEP_FUEL);
        class
            .as_class()
            .is_none_or(|class| hierarchy.access(class).is_none() || !hierarchy.is_loadable(class))
            && (method.is_constructor()
                || hierarchy.resolve_method(receiver_class, &self.cache.dex, id).candidate().is_none())
    }

    /// Returns true if `method` is an abstract method of an interface. ART copies it into each implementing class
    /// as a miranda method, so the receiver must be an instance of the referenced class.
    #[inline]
    fn is_abstract_interface_method(&self, method: ResolvedMember) -> bool {
        method.access().contains(AccessFlags::ABSTRACT)
            && method
                .declaring_class()
                .as_class()
                .is_some_and(|class| self.cache.hierarchy.is_interface(class))
    }

    fn execute_constructor_call(
        &mut self,
        decoded: &DecodedInstruction,
        id: MethodId,
        method: ResolvedMember,
    ) -> VerifyResult {
        let receiver = decoded.instruction.register_at(0);
        let object = self.get(receiver);
        if !object.is_uninitialized() {
            return fail_type_check(
                receiver,
                Expected::Description("an object that is not yet initialized"),
                OperandRole::Receiver,
            );
        }
        let class = self.context.resolve_initialized_type(object, self.cache);
        let is_super_call = object == Ty::UNINITIALIZED_THIS && id.class != self.context.id.class;
        let receiver_type = is_super_call.then(|| self.cache.find_shadowed_superclass(class)).flatten();
        self.check_receiver(receiver, receiver_type.unwrap_or(class), method.declaring_class(), id, method)?;
        self.check_arguments(decoded, id.proto, 1)?;
        self.fuel.consume(self.line.len());
        self.initialize(object, class);
        Ok(())
    }

    /// Checks the argument registers that follow `receiver_count` receivers against `proto`, and sets the result type.
    #[inline]
    fn check_arguments(
        &mut self,
        decoded: &DecodedInstruction,
        proto: ProtoIdx,
        receiver_count: usize,
    ) -> VerifyResult {
        let (proto, register_count) = (self.cache.dex.proto(proto)?, usize::from(decoded.instruction.count));
        let mut operand_index = receiver_count;
        self.fuel.consume(4 * register_count);
        for (argument_number, parameter) in (1..).zip(proto.parameters.iter()) {
            let parameter_type = self.cache.resolve_type(parameter);
            let next_index = operand_index + 1 + usize::from(parameter_type.is_wide());
            if next_index > register_count {
                return self.check_argument_count(proto, receiver_count, register_count);
            }
            if parameter_type.is_wide()
                && decoded.instruction.register_at(operand_index + 1)
                    != decoded.instruction.register_at(operand_index) + 1
            {
                return fail_rule(
                    Rule::SplitPair,
                    format_args!("the halves of argument {argument_number} are not in adjacent registers"),
                );
            }
            if let Err(error) = self.expect_type(
                decoded.instruction.register_at(operand_index),
                parameter_type,
                OperandRole::Argument(argument_number),
            ) {
                // A missing or extra register shifts all later arguments, so report a wrong count first.
                return self.check_argument_count(proto, receiver_count, register_count).and(Err(error));
            }
            operand_index = next_index;
        }
        self.result = self.cache.resolve_type(proto.return_type);
        if operand_index == register_count {
            Ok(())
        } else {
            self.check_argument_count(proto, receiver_count, register_count)
        }
    }

    /// Fails unless `receiver_count` receivers and the parameters of `proto` occupy `register_count` registers.
    #[cold]
    fn check_argument_count(
        &self,
        proto: Proto<'_>,
        receiver_count: usize,
        register_count: usize,
    ) -> VerifyResult {
        self.fuel.consume(proto.parameters.len());
        let wide_count = proto.parameters.iter().filter(|&ty| self.cache.resolve_type(ty).is_wide()).count();
        let expected_count = receiver_count + proto.parameters.len() + wide_count;
        if expected_count == register_count {
            return Ok(());
        }
        let passed = pluralize(register_count, "register", "registers");
        let hint = match (wide_count, receiver_count) {
            (0, 0) => "",
            (0, _) => " (the receiver comes first)",
            _ => " (a long or a double takes two)",
        };
        fail_rule(
            Rule::ArgumentCount,
            format_args!("it passes {passed}, but the method takes {expected_count}{hint}"),
        )
    }

    /// Checks the bootstrap method of the call site at `index`, and returns its method type.
    fn check_call_site(&self, index: CallSiteIdx) -> VerifyResult<ProtoIdx> {
        let Some(site) = CallSite::parse(self.cache.dex.call_site(index)?) else {
            return fail_rule(Rule::CallSite, INVALID_CALL_SITE_MESSAGE);
        };
        match self.cache.dex.method_handle(site.bootstrap)?.kind {
            HandleKind::InvokeStatic => Ok(site.method_type),
            kind => fail_rule(
                Rule::CallSite,
                format_args!("the bootstrap handle is {}, not invoke-static", kind.name()),
            ),
        }
    }

    /// Checks that `id` is a signature-polymorphic method, which `MethodHandle` or `VarHandle` declares with the
    /// parameter `Object...`. Returns that class.
    fn check_polymorphic_method(&self, id: MethodId) -> VerifyResult<Ty> {
        let class = self.cache.resolve_type(id.class);
        let name = self.cache.dex.string(id.name)?;
        let has_prefix =
            |prefixes: &[&str]| prefixes.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()));
        let return_type = match class.as_class() {
            Some(ClassId::METHOD_HANDLE) if name == "invoke" || name == "invokeExact" => Some(Ty::OBJECT),
            Some(ClassId::VAR_HANDLE) if has_prefix(&["get", "compareAndExchange"]) => Some(Ty::OBJECT),
            Some(ClassId::VAR_HANDLE) if has_prefix(&["compareAndSet", "weakCompareAndSet"]) => {
                Some(Ty::BOOLEAN)
            }
            Some(ClassId::VAR_HANDLE) if has_prefix(&["set"]) => Some(Ty::primitive(b'V')),
            _ => None,
        };
        let proto = self.cache.dex.proto(id.proto)?;
        let parameters = proto.parameters.iter().map(|ty| self.cache.resolve_type(ty).component());
        if return_type == Some(self.cache.resolve_type(proto.return_type))
            && parameters.eq([Some(Ty::OBJECT)])
        {
            return Ok(class);
        }
        fail_rule(
            Rule::NotPolymorphic,
            "only MethodHandle's and VarHandle's signature-polymorphic methods can be called with invoke-polymorphic",
        )
    }
}
