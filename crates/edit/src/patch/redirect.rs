//! `.redirect`: sends calls and method handles to a static hook method.

use dexsmith_analysis::hierarchy::{Signature, SignatureBuf};
use dexsmith_base::{Error, ItemRef, MemberRef, Result};
use dexsmith_dex::{
    AccessFlags, DexFile, Fragment, InvokeKind, Method, MethodId, MethodIdx, Mutf8, Mutf8Buf, descriptor,
};
use dexsmith_search::Selector;

use super::calls::{CallMatcher, Invocation, InvocationSite, rewrite_invocations};
use crate::{FragmentBuilder, Transaction};

/// The static method that `.redirect` sends calls to.
pub(super) struct Hook {
    /// The class that the patch names, which may inherit the method.
    class: Mutf8Buf,
    name: Mutf8Buf,
    parameters: Vec<Mutf8Buf>,
    return_type: Mutf8Buf,
    /// The method that the patch's reference resolves to, or that reference if the app does not declare it.
    declaration: ItemRef,
    /// Whether the selector of the calls can match several methods. Constructors are then skipped, not rejected.
    skips_constructors: bool,
}

impl Hook {
    /// Creates the hook of `.redirect {call_selector} to {target}`.
    pub fn new(
        transaction: &mut Transaction<'_>,
        call_selector: &Selector,
        target: &MemberRef,
    ) -> Result<Self> {
        if call_selector.is_constructor_selector() {
            return Err(create_constructor_error());
        }
        let (parameters, return_type) =
            descriptor::split_method(target.descriptor.as_mutf8()).ok_or_else(|| {
                Error::invalid_operation(format_args!("`{}` is not a prototype", target.descriptor))
            })?;
        let mut hook = Self {
            class: target.class.clone(),
            name: target.name.clone(),
            parameters: parameters.into_iter().map(Mutf8::to_buf).collect(),
            return_type: return_type.to_buf(),
            declaration: ItemRef::Method(target.clone()),
            skips_constructors: call_selector.has_wildcard() || !call_selector.is_member_selector(),
        };
        hook.resolve_declaration(transaction)?;
        Ok(hook)
    }

    /// Sets the class of `declaration` to the one that declares the hook. Fails if the hook is not static.
    fn resolve_declaration(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let hierarchy = transaction.snapshot_hierarchy()?;
        let Some(class) = hierarchy.find_class(self.class.as_mutf8()) else { return Ok(()) };
        let parameters = self.parameters.iter().map(Mutf8Buf::as_mutf8);
        let signature = SignatureBuf::method(self.name.as_mutf8(), parameters, self.return_type.as_mutf8());
        let resolution =
            hierarchy.create_resolver(&transaction.budget).resolve(class, Signature::Owned(&signature))?;
        let (Some(method), ItemRef::Method(declaration)) = (resolution.found(), &mut self.declaration) else {
            return Ok(());
        };
        declaration.class = hierarchy.descriptor(method.class).to_buf();
        if !method.access.contains(AccessFlags::STATIC) {
            return Err(Error::invalid_operation(format_args!("{} is not static", self.declaration))
                .with_help("make it `static`; it gets the receiver as its first parameter"));
        }
        Ok(())
    }

    /// Returns the calls and method handles in `method` that are redirected. The hook's own are not, so that it can
    /// call the original method.
    pub fn find_redirected_calls(
        &self,
        transaction: &Transaction<'_>,
        matcher: CallMatcher<'_, '_>,
        method: &Method,
    ) -> Result<Vec<Invocation>> {
        let (dex, mut calls) = (transaction.dex(method.code_source), Vec::new());
        for call in matcher.find_invocations(transaction, method)? {
            let callee = dex.method_id(call.callee)?;
            // A direct handle of another class's method has the semantics of `invoke-super`.
            let is_super_handle = || -> Result<bool> {
                let caller = transaction.dex(method.source);
                Ok(matches!((call.site, call.kind), (InvocationSite::Handle(_), InvokeKind::Direct))
                    && dex.descriptor(callee.class)?
                        != caller.descriptor(caller.method_id(method.id)?.class)?)
            };
            match call.kind {
                InvokeKind::Super | InvokeKind::Polymorphic => {}
                _ if dex.string(callee.name)? != "<init>" => {
                    calls.extend((!is_super_handle()?).then_some(call))
                }
                _ if self.skips_constructors => {}
                _ => return Err(create_constructor_error()),
            }
        }
        if !calls.is_empty() && transaction.read_item_ref(method.source, method.id)? == self.declaration {
            calls.clear();
        }
        Ok(calls)
    }

    /// Redirects the calls and method handles in `method`, and returns their number.
    pub fn redirect_calls(
        &self,
        transaction: &Transaction<'_>,
        builder: &mut FragmentBuilder,
        matcher: CallMatcher<'_, '_>,
        method: &mut Method,
    ) -> Result<usize> {
        let calls = self.find_redirected_calls(transaction, matcher, method)?;
        if calls.is_empty() {
            return Ok(0);
        }
        calls.iter().try_for_each(|call| self.check_prototype(transaction.dex(method.code_source), call))?;
        let mut hook = None;
        rewrite_invocations(transaction, builder, method, &calls, |fragment, _| {
            Ok((InvokeKind::Static, *hook.get_or_insert_with(|| self.intern_reference(fragment))))
        })?;
        Ok(calls.len())
    }

    fn intern_reference(&self, fragment: &mut Fragment) -> MethodIdx {
        let parameters = Vec::from_iter(self.parameters.iter().map(|ty| fragment.intern_type(ty.as_mutf8())));
        let class = fragment.intern_type(self.class.as_mutf8());
        let name = fragment.intern_string(self.name.as_mutf8());
        let return_type = fragment.intern_type(self.return_type.as_mutf8());
        let proto = fragment.intern_proto(return_type, &parameters);
        fragment.intern_method(MethodId { class, name, proto })
    }

    /// Fails unless the hook's shorty matches the arguments and the result of `call`. The verifier checks whether
    /// reference types are assignable. A method handle needs the exact types, which `invokeExact` compares.
    fn check_prototype(&self, dex: &DexFile<'_>, call: &Invocation) -> Result<()> {
        let callee = dex.method_id(call.callee)?;
        let proto = dex.proto(callee.proto)?;
        let receiver = (call.kind != InvokeKind::Static).then_some(callee.class);
        let argument_types = receiver.into_iter().chain(proto.parameters.iter()).map(|ty| dex.descriptor(ty));
        let argument_types = argument_types.collect::<Result<Vec<_>>>()?;
        let result_type = dex.descriptor(proto.return_type)?;
        let (arguments, parameters) =
            (argument_types.iter().copied(), self.parameters.iter().map(Mutf8Buf::as_mutf8));
        let return_type = self.return_type.as_mutf8();
        let (is_compatible, sites) = match call.site {
            InvocationSite::Handle(_) => {
                (arguments.eq(parameters) && result_type == return_type, "a method handle of")
            }
            InvocationSite::Instruction(_) => (
                arguments.map(descriptor::shorty).eq(parameters.map(descriptor::shorty))
                    && (result_type == "V"
                        || descriptor::shorty(result_type) == descriptor::shorty(return_type)),
                "calls to",
            ),
        };
        if is_compatible {
            return Ok(());
        }
        let (hook, callee) = (&self.declaration, dex.describe(call.callee));
        let expected_parameters = String::from_iter(argument_types.iter().map(ToString::to_string));
        Err(Error::invalid_operation(format_args!(
            "the prototype of {hook} is incompatible with {sites} {callee}"
        ))
        .with_help(format_args!("give it the prototype `({expected_parameters}){result_type}`")))
    }
}

fn create_constructor_error() -> Error {
    Error::invalid_operation("a constructor call cannot be redirected")
        .with_help("use `.at before` to change its arguments, or `.at after`")
}
