//! Rewrites the calls and method handles that refer to a set of methods, throughout the app.

use dexsmith_analysis::hierarchy::{ClassId, Hierarchy, Signature, SignatureBuf};
use dexsmith_base::Result;
use dexsmith_dex::{DexFile, InvokeKind, Method, MethodId, MethodIdx, Mutf8};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::calls::{Invocation, find_invocations, rewrite_invocations};
use crate::transaction::MemberKey;
use crate::{EntryId, SourceMap, Transaction};

/// Methods of the app, each with a value, by signature and then by declaring class.
pub(super) struct MethodMap<'m, T> {
    pub hierarchy: &'m Hierarchy<'m>,
    pub by_signature: IndexMap<&'m SignatureBuf, HashMap<ClassId, T>, RandomState>,
    /// The names in `by_signature`. They exclude most calls without copying a signature.
    names: HashSet<Mutf8<'m>>,
}

/// A reference that has the signature of some methods of a [`MethodMap`].
pub(super) struct CandidateCall<'c, T> {
    /// The method that contains the reference.
    pub caller: &'c Method,
    pub kind: InvokeKind,
    /// The class that the reference names.
    pub class: ClassId,
    pub signature: &'c SignatureBuf,
    /// The methods of the map that have `signature`.
    pub methods: &'c HashMap<ClassId, T>,
}

/// The replacement of an invocation. It keeps the prototype.
pub(super) struct CallTarget<'t> {
    pub kind: InvokeKind,
    pub class: ClassId,
    pub name: Mutf8<'t>,
}

impl<'m, T: Sync> MethodMap<'m, T> {
    pub fn new(
        hierarchy: &'m Hierarchy<'m>,
        methods: impl IntoIterator<Item = (ClassId, &'m SignatureBuf, T)>,
    ) -> Self {
        let mut by_signature = IndexMap::<_, HashMap<_, _>, _>::default();
        for (class, signature, value) in methods {
            by_signature.entry(signature).or_default().insert(class, value);
        }
        Self {
            hierarchy,
            names: by_signature.keys().map(|signature| signature.name()).collect(),
            by_signature,
        }
    }

    /// Passes each invocation in `callers` that has one of the map's signatures to `find_target`, and replaces those
    /// for which it returns a target.
    pub fn rewrite_callers<'t>(
        &self,
        transaction: &mut Transaction<'_>,
        callers: &[EntryId],
        source_map: Option<&SourceMap>,
        find_target: impl Fn(&Transaction<'_>, CandidateCall<'_, T>) -> Result<Option<CallTarget<'t>>> + Sync,
    ) -> Result<()> {
        let keys = MemberKey::for_callers(self.names.iter().copied());
        let selections = transaction.select_candidate_members(callers, &keys)?;
        transaction.edit_classes(&selections, |transaction, builder, _, class| {
            let mut is_changed = false;
            for method in &mut class.methods {
                let dex = transaction.dex(method.code_source);
                let (mut invocations, mut targets) = (Vec::new(), Vec::new());
                for invocation in
                    find_invocations(transaction, method, |callee| self.has_name(transaction, dex, callee))?
                {
                    if let Some(call) = self.find_candidate(transaction, method, invocation)?
                        && let old_target = (call.kind, call.class, call.signature.name())
                        && let Some(target) = find_target(transaction, call)?
                        && (target.kind, target.class, target.name) != old_target
                    {
                        invocations.push(invocation);
                        targets.push(target);
                    }
                }
                if invocations.is_empty() {
                    continue;
                }
                rewrite_invocations(transaction, builder, method, &invocations, |fragment, index| {
                    let CallTarget { kind, class, name } = targets[index];
                    let callee = MethodId {
                        class: fragment.intern_type(self.hierarchy.descriptor(class)),
                        name: fragment.intern_string(name),
                        proto: fragment.import(dex, dex.method_id(invocations[index].callee)?.proto)?,
                    };
                    Ok((kind, fragment.intern_method(callee)))
                })?;
                is_changed = true;
            }
            Ok(is_changed.then(|| (source_map.cloned(), ())))
        })?;
        Ok(())
    }

    fn has_name(&self, transaction: &Transaction<'_>, dex: &DexFile<'_>, callee: MethodIdx) -> Result<bool> {
        // Dead code may contain invalid indices.
        let Ok(name) = dex.method_id(callee).and_then(|id| dex.string(id.name)) else { return Ok(false) };
        transaction.charge(name.as_bytes().len()).map(|()| self.names.contains(&name))
    }

    fn find_candidate<'c>(
        &'c self,
        transaction: &Transaction<'_>,
        caller: &'c Method,
        Invocation { kind, callee, .. }: Invocation,
    ) -> Result<Option<CandidateCall<'c, T>>> {
        let dex = transaction.dex(caller.code_source);
        let id = dex.method_id(callee)?;
        let signature = Signature::Method(dex, id).to_buf()?;
        transaction.charge(signature.byte_length())?;
        let class = self.hierarchy.find_type(dex, id.class).filter(|_| kind != InvokeKind::Polymorphic);
        let methods =
            self.by_signature.get_index_of(&&signature).and_then(|index| self.by_signature.get_index(index));
        Ok(methods.zip(class).map(|((signature, methods), class)| CandidateCall {
            caller,
            kind,
            class,
            signature,
            methods,
        }))
    }
}
