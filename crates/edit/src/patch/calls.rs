//! Finds and rewrites the calls and method handles in a method's code.

use dexsmith_base::Result;
use dexsmith_dex::{
    CallSiteIdx, Fragment, HandleKind, Instruction, InvokeKind, Method, MethodHandle, MethodHandleIdx,
    MethodIdx, Node, Opcode, OpcodeKind, Pool, Reference, Value,
};

use super::fingerprints::Matchers;
use crate::{FragmentBuilder, Transaction};

/// A call of a method, or a method handle that calls it. Its indices refer to the source of the code.
#[derive(Debug, Clone, Copy)]
pub(super) struct Invocation {
    pub site: InvocationSite,
    pub kind: InvokeKind,
    pub callee: MethodIdx,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InvocationSite {
    /// The `invoke` instruction at this address.
    Instruction(u32),
    /// A handle that the code loads, or passes to a bootstrap method.
    Handle(MethodHandleIdx),
}

/// Returns the invocations in `method` whose callee satisfies `is_selected`, sorted by site.
pub(super) fn find_invocations(
    transaction: &Transaction<'_>,
    method: &Method,
    mut is_selected: impl FnMut(MethodIdx) -> Result<bool>,
) -> Result<Vec<Invocation>> {
    let (Some(code), dex) = (transaction.read_code(method)?, transaction.dex(method.code_source)) else {
        return Ok(Vec::new());
    };
    let (mut invocations, mut handles) = (Vec::new(), Vec::new());
    code.instructions().try_for_each_index(|operand| -> Result<()> {
        match (operand.reference, operand.opcode.kind()) {
            (Reference { pool: Pool::Method, index }, OpcodeKind::Invoke(kind)) => {
                let callee = MethodIdx(index);
                if is_selected(callee)?
                    && Instruction::decode(&code.units()[operand.address as usize..]).is_some()
                {
                    invocations.push(Invocation {
                        site: InvocationSite::Instruction(operand.address),
                        kind,
                        callee,
                    });
                }
            }
            (Reference { pool: Pool::MethodHandle, index }, _) => handles.push(MethodHandleIdx(index)),
            // Dead code may contain invalid indices.
            (call_site @ Reference { pool: Pool::CallSite, index }, _) if dex.contains(call_site) => {
                for value in dex.call_site_values(CallSiteIdx(index), &transaction.budget)? {
                    if let Value::MethodHandle(handle) = value {
                        handles.push(handle);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    handles.sort_unstable();
    handles.dedup();
    for handle in handles {
        let Ok(MethodHandle { kind, member }) = dex.method_handle(handle) else { continue };
        let kind = match kind {
            HandleKind::InvokeStatic => InvokeKind::Static,
            HandleKind::InvokeInstance => InvokeKind::Virtual,
            HandleKind::InvokeInterface => InvokeKind::Interface,
            HandleKind::InvokeDirect | HandleKind::InvokeConstructor => InvokeKind::Direct,
            _ => continue,
        };
        if is_selected(MethodIdx(member))? {
            invocations.push(Invocation {
                site: InvocationSite::Handle(handle),
                kind,
                callee: MethodIdx(member),
            });
        }
    }
    Ok(invocations)
}

/// Gives each of the `invocations` of `method`, which are sorted by site, the kind and the callee that
/// `intern_target` returns for its index.
pub(super) fn rewrite_invocations(
    transaction: &Transaction<'_>,
    builder: &mut FragmentBuilder,
    method: &mut Method,
    invocations: &[Invocation],
    mut intern_target: impl FnMut(&mut Fragment, usize) -> Result<(InvokeKind, MethodIdx)>,
) -> Result<()> {
    let Some(mut body) = builder.lift(transaction, method)? else { return Ok(()) };
    let fragment = &mut builder.fragment;
    for statement in &mut body.statements {
        let site = InvocationSite::Instruction(statement.origin);
        if let Node::Instruction(call) = &mut statement.node
            && let Ok(index) = invocations.binary_search_by_key(&site, |invocation| invocation.site)
        {
            let (kind, callee) = intern_target(fragment, index)?;
            let opcode = get_invocation_forms(kind).0.with_format(call.opcode.format());
            (call.opcode, call.index) = (opcode.unwrap_or(call.opcode), callee.0);
        }
    }
    // Every old handle is looked up first, because one may equal the replacement of another.
    let mut replacements = Vec::new();
    for (index, invocation) in invocations.iter().enumerate() {
        if let InvocationSite::Handle(handle) = invocation.site {
            let (kind, callee) = intern_target(fragment, index)?;
            let new_handle = MethodHandle { kind: get_invocation_forms(kind).1, member: callee.0 };
            replacements.push((fragment.import(transaction.dex(method.code_source), handle)?, new_handle));
        }
    }
    replacements.into_iter().for_each(|(old, new)| fragment.replace_method_handle(old, new));
    Ok(builder.set_method_body(method, &body)?)
}

/// Returns the opcode and the kind of method handle that dispatch as `kind` does.
fn get_invocation_forms(kind: InvokeKind) -> (Opcode, HandleKind) {
    match kind {
        InvokeKind::Static | InvokeKind::Custom => (Opcode::INVOKE_STATIC, HandleKind::InvokeStatic),
        InvokeKind::Direct => (Opcode::INVOKE_DIRECT, HandleKind::InvokeDirect),
        InvokeKind::Super => (Opcode::INVOKE_SUPER, HandleKind::InvokeDirect),
        InvokeKind::Interface => (Opcode::INVOKE_INTERFACE, HandleKind::InvokeInterface),
        InvokeKind::Virtual | InvokeKind::Polymorphic => (Opcode::INVOKE_VIRTUAL, HandleKind::InvokeInstance),
    }
}

/// Matches the calls that a selector names, including those through a class that inherits the method.
#[derive(Clone, Copy)]
pub(super) struct CallMatcher<'c, 'f> {
    pub matchers: &'c Matchers<'f>,
    pub query_index: usize,
}

impl CallMatcher<'_, '_> {
    /// Returns the matching calls and method handles in `method`, sorted by site.
    pub fn find_invocations(self, transaction: &Transaction<'_>, method: &Method) -> Result<Vec<Invocation>> {
        let Some(matcher) = self.matchers.get(&method.code_source) else { return Ok(Vec::new()) };
        find_invocations(transaction, method, |callee| {
            Ok(matcher.matches_entry(self.query_index, callee.into()))
        })
    }

    /// Returns the ascending addresses of the matching calls in `method`.
    pub fn find_calls(self, transaction: &Transaction<'_>, method: &Method) -> Result<Vec<u32>> {
        let get_address = |invocation: Invocation| match invocation.site {
            InvocationSite::Instruction(address) => Some(address),
            InvocationSite::Handle(_) => None,
        };
        Ok(self.find_invocations(transaction, method)?.into_iter().filter_map(get_address).collect())
    }
}
