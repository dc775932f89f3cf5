//! Finds the methods that may pass a name to reflection, in one pass over the code.

use dexsmith_analysis::Program;
use dexsmith_analysis::hierarchy::is_platform_name;
use dexsmith_base::{Budget, InFile, Result, try_collect_ordered};
use dexsmith_dex::{AccessFlags, CodeOff, DexFile, MethodIdx, Mutf8, Pool, ProtoIdx};
use foldhash::HashMap;
use rayon::prelude::*;

use super::apis::ReflectionApi;

const CLASSES_PER_TASK: usize = 256;

/// A method of a class that Android loads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Caller {
    /// The index in [`Program::classes`].
    pub class_index: u32,
    pub dex_index: u32,
    pub method: MethodIdx,
    pub code: CodeOff,
    pub is_static: bool,
}

/// The calls of reflection APIs, and of the app's own methods that take a string and may therefore wrap one.
pub(in crate::rename) struct CallIndex {
    /// The APIs in the method pool of each DEX.
    pub(super) apis: Vec<HashMap<MethodIdx, ReflectionApi>>,
    /// Each caller with a callee, in program order and in batches.
    calls: Vec<Vec<(Caller, MethodIdx)>>,
}

impl CallIndex {
    pub fn build(program: &Program<'_>, budget: &Budget) -> Result<Self> {
        let _span = tracing::debug_span!("index calls").entered();
        let pools =
            program.dexes().par_iter().map(|dex| classify_methods(&dex.file, budget).in_file(&dex.path));
        let (apis, is_indexed): (Vec<_>, Vec<_>) = try_collect_ordered(pools)?.into_iter().unzip();
        if apis.iter().all(HashMap::is_empty) {
            return Ok(Self { apis, calls: Vec::new() });
        }
        let batches =
            program.classes().par_chunks(CLASSES_PER_TASK).enumerate().map(|(batch_index, classes)| {
                let (mut calls, mut budget) = (Vec::new(), budget.local());
                for (class_index, &(_, location)) in (batch_index * CLASSES_PER_TASK..).zip(classes) {
                    let (dex, is_indexed) =
                        (&program.files()[location.dex_index], &is_indexed[location.dex_index]);
                    // Building the symbol table reports malformed class data, and linking reports malformed code.
                    let members = dex.class_data(&dex.class_defs()[location.class_def_index]);
                    for member in members.into_iter().flatten().map_while(Result::ok) {
                        let Some((offset, Ok(code))) = member.code.map(|offset| (offset, dex.code(offset)))
                        else {
                            budget.charge(size_of::<u32>())?;
                            continue;
                        };
                        budget.charge(size_of::<u32>() + size_of_val(code.units()))?;
                        code.instructions().for_each_index(|operand| {
                            let callee = MethodIdx(operand.reference.index);
                            if operand.reference.pool == Pool::Method
                                && is_indexed.get(callee.index()) == Some(&true)
                            {
                                let caller = Caller {
                                    class_index: class_index as u32,
                                    dex_index: location.dex_index as u32,
                                    method: MethodIdx(member.index),
                                    code: offset,
                                    is_static: member.access.contains(AccessFlags::STATIC),
                                };
                                if calls.last() != Some(&(caller, callee)) {
                                    calls.push((caller, callee));
                                }
                            }
                        });
                    }
                }
                Ok(calls)
            });
        Ok(Self { calls: try_collect_ordered(batches)?, apis })
    }

    /// Returns the methods that call a method for which `is_selected(dex_index, callee)` is true.
    pub(super) fn find_callers(&self, is_selected: impl Fn(usize, MethodIdx) -> bool) -> Vec<Caller> {
        let calls = self
            .calls
            .iter()
            .flatten()
            .filter(|(caller, callee)| is_selected(caller.dex_index as usize, *callee));
        let mut callers = Vec::from_iter(calls.map(|&(caller, _)| caller));
        callers.dedup();
        callers
    }
}

/// Returns the APIs in the method pool of `dex`, and whether the calls of each method are indexed.
fn classify_methods(
    dex: &DexFile<'_>,
    budget: &Budget,
) -> Result<(HashMap<MethodIdx, ReflectionApi>, Vec<bool>)> {
    let (mut apis, mut budget) = (HashMap::default(), budget.local());
    let Some(string_type) = dex.find_type(Mutf8::new(b"Ljava/lang/String;")) else {
        return Ok((apis, Vec::new()));
    };
    let takes_string = dex.indices::<ProtoIdx>().map(|proto| {
        let parameters = dex.proto(proto)?.parameters;
        budget.charge(2 * parameters.len()).map(|()| parameters.iter().any(|ty| ty == string_type))
    });
    let takes_string = takes_string.collect::<Result<Vec<_>>>()?;
    let mut is_indexed = vec![false; dex.count(Pool::Method)];
    for index in dex.indices::<MethodIdx>() {
        let method = dex.method_id(index)?;
        if takes_string.get(method.proto.index()) != Some(&true) {
            continue;
        }
        budget.charge(
            dex.descriptor(method.class)?.as_bytes().len() + dex.string(method.name)?.as_bytes().len(),
        )?;
        let api = ReflectionApi::find(dex, method)?;
        is_indexed[index.index()] = api.is_some() || !is_platform_name(dex.descriptor(method.class)?);
        apis.extend(api.map(|api| (index, api)));
    }
    Ok((apis, is_indexed))
}
