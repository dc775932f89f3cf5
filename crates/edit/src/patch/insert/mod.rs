//! `.at` blocks: code inserted at method entry, at returns and around calls, with automatic register allocation.
//!
//! Running a block only records its insertion points. The code is inserted after the whole patch has run, so that
//! each method's frame grows once, and no action matches inserted code.
//!
//! The original instructions keep their encodings. Inserted code gets new registers above the original ones (`frame`).
//! If such a register is out of an operand's range, its value passes through the lowest registers, which serve as
//! scratch registers (`emit`). At entry and at a return, the method has no live value to lose in them. Around a call,
//! the live ones are saved, and restored on every path, including exception edges (`weave`).

mod dataflow;
mod emit;
mod frame;
mod instantiate;
mod signature;
mod target;
mod template;
mod weave;

use std::collections::BTreeMap;
use std::sync::Arc;

use dexsmith_base::{Error, Result, pluralize, try_collect_ordered};
use dexsmith_dex::{Body, Class, DecodedElement, Instruction, Method, MethodIdx, OpcodeKind, SourceId};
use dexsmith_smali::Span;
use dexsmith_smali::patch::{Point, Snippet};
use foldhash::HashMap;
use rayon::prelude::*;

use super::Script;
use super::calls::CallMatcher;
use crate::transaction::{FIRST_NEW_ORIGIN, MemberSelection};
use crate::{
    ChangeKind, EditReport, EntryId, FragmentBuilder, InsertedCode, NamedRegisters, SourceFile, SourceMap,
    Transaction,
};
use instantiate::{ImportCache, Importer};
use signature::Signature;
use target::TargetMethod;
use template::{Template, TemplateError};
use weave::{CallHooks, InsertionPlan, weave_method};

/// The insertions that a patch has requested so far.
#[derive(Default)]
pub(super) struct Insertions<'p> {
    blocks: Vec<InsertionBlock<'p>>,
    /// The file and the offset of each origin, counted from [`FIRST_NEW_ORIGIN`].
    source_locations: Vec<(SourceFile, u32)>,
    requests: BTreeMap<EntryId, RequestsByMethod>,
    /// The number of the current `.patch method` block. Each has its own temporaries.
    group: usize,
}

/// A method that is replaced gets a new key, and so loses its insertions.
type RequestsByMethod = HashMap<(SourceId, MethodIdx), Vec<InsertionRequest>>;

/// One `.at` block.
struct InsertionBlock<'p> {
    script: Script<'p>,
    span: Span,
    template: Template<'p>,
}

/// A request to insert one block into one method.
struct InsertionRequest {
    block_index: usize,
    /// The selected calls, as indices into the method's sequence of calls. Other actions may move or redirect a call,
    /// but preserve that sequence.
    call_indices: Vec<usize>,
}

impl<'p> Insertions<'p> {
    /// Starts a `.patch method` block.
    pub fn start_group(&mut self) {
        self.group += 1;
    }

    /// Records the insertion points of one `.at` block in the methods of `matches`. Returns whether there were any.
    pub fn add_block(
        &mut self,
        script: Script<'p>,
        transaction: &mut Transaction<'_>,
        matches: &[MemberSelection],
        (point, snippet, span): (&'p Point, &'p Snippet, Span),
        calls: CallMatcher<'_, '_>,
    ) -> Result<bool> {
        let origin = FIRST_NEW_ORIGIN + self.source_locations.len() as u32;
        let template = Template::new(point, snippet, self.group, origin)
            .map_err(|error| script.create_error(error.span, error.message, error.help))?;
        let offsets = std::iter::once(span.start)
            .chain(snippet.body.statements.iter().map(|statement| statement.origin));
        self.source_locations
            .extend(offsets.map(|offset| (SourceFile::Loaded(script.source.clone()), offset)));
        let block_index = self.blocks.len();
        self.blocks.push(InsertionBlock { script, span, template });

        let class_results = try_collect_ordered(matches.par_iter().map(
            |&MemberSelection { class: id, ref methods, .. }| {
                let (class, mut report, mut requests) =
                    (transaction.load_class(id)?, EditReport::default(), Vec::new());
                for method in methods.iter().map(|&method_index| &class.methods[method_index]) {
                    if let Some((call_indices, detail)) =
                        find_insertion_points(transaction, method, point, calls)?
                    {
                        report.record(
                            ChangeKind::Changed,
                            transaction.read_item_ref(method.source, method.id)?,
                            Some(detail),
                        );
                        requests.push((
                            (method.source, method.id),
                            InsertionRequest { block_index, call_indices },
                        ));
                    }
                }
                Ok((id, report, requests))
            },
        ))?;
        let previous_change_count = transaction.report.changes.len();
        for (id, report, requests) in class_results {
            transaction.report.changes.extend(report.changes);
            for (method, request) in requests {
                self.requests.entry(id).or_default().entry(method).or_default().push(request);
            }
        }
        Ok(transaction.report.changes.len() > previous_change_count)
    }

    /// Discards the requests for the methods of `matches`, whose bodies are about to be replaced.
    pub fn discard_requests(
        &mut self,
        transaction: &Transaction<'_>,
        matches: &[MemberSelection],
    ) -> Result<()> {
        for MemberSelection { class: id, methods, .. } in matches {
            let Some(requests) = self.requests.get_mut(id) else { continue };
            let class = transaction.load_class(*id)?;
            for method in methods.iter().map(|&method_index| &class.methods[method_index]) {
                requests.remove(&(method.source, method.id));
            }
        }
        Ok(())
    }

    /// Performs all requested insertions.
    pub fn apply(mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let _span = tracing::debug_span!("insert_code", classes = self.requests.len()).entered();
        let lines: Arc<[_]> = std::mem::take(&mut self.source_locations).into();
        let still_exists = |id: &EntryId| transaction.find_class(transaction.class_name(*id)).is_some();
        let classes = Vec::from_iter(self.requests.keys().copied().filter(still_exists));
        let edit_class = |transaction: &Transaction<'_>,
                          builder: &mut FragmentBuilder,
                          id,
                          class: &mut Class| {
            let (mut import_cache, mut last_block) = (ImportCache::default(), None);
            let mut inserted = InsertedCode { lines: lines.clone(), marks: Vec::new(), names: Vec::new() };
            for method in class.methods.iter_mut().filter(|method| method.code.is_some()) {
                let Some(requests) = self.requests[&id].get(&(method.source, method.id)) else { continue };
                let &InsertionBlock { script, span, .. } =
                    *last_block.insert(&self.blocks[requests[0].block_index]);
                let (body, names) = self
                    .insert_into_method(transaction, builder, method, requests, &mut import_cache)
                    .map_err(|error| script.locate_error(span, error))?;
                let new_origins =
                    builder.lowering.origins(&body).filter(|&(_, origin)| origin >= FIRST_NEW_ORIGIN);
                inserted.marks.extend(
                    new_origins.map(|(address, origin)| (method.code, address, origin - FIRST_NEW_ORIGIN)),
                );
                inserted.names.extend(names.into_iter().map(|name| (method.code, name)));
            }
            let inserted = Some(inserted);
            Ok(last_block.map(|block| {
                (
                    SourceMap {
                        source: FragmentBuilder::SOURCE,
                        inserted,
                        ..block.script.create_source_map(block.span)
                    },
                    (),
                )
            }))
        };
        transaction.edit_classes(&classes, edit_class).map(drop)
    }

    /// Replaces the code of `method`. Returns its new body, and the registers that have symbolic names.
    fn insert_into_method(
        &self,
        transaction: &Transaction<'_>,
        builder: &mut FragmentBuilder,
        method: &mut Method,
        requests: &[InsertionRequest],
        import_cache: &mut ImportCache,
    ) -> Result<(Body, Vec<NamedRegisters>)> {
        let (dex, id) = (transaction.dex(method.source), method.id);
        let add_location = |error: Error| error.in_item(dex.item(id));
        let original_body = builder.lift(transaction, method)?.unwrap_or_default();
        let target =
            TargetMethod::new(&original_body, Signature::from_method(dex, method)?).map_err(add_location)?;
        let plan = self.plan_insertions(transaction, method, &target.signature, requests)?;
        let mut importer = Importer {
            fragment: &mut builder.fragment,
            dex,
            method: id,
            method_name: None,
            cache: import_cache,
        };
        let Some((body, names)) = weave_method(&target, &plan, &mut importer).map_err(add_location)? else {
            let error = Error::invalid_operation(format_args!(
                "{} would need more than 65,535 registers",
                dex.describe(id)
            ));
            return Err(error.with_help("use fewer temporaries, numbered from `t0`"));
        };
        builder.set_method_body(method, &body).map_err(|error| {
            let message = format_args!("in {}, {}", dex.describe(id), error.kind);
            match self.blocks.iter().rfind(|block| block.template.origin <= error.origin) {
                Some(block) => block.script.create_error(block.span, message, ""),
                None => Error::invalid_operation(message),
            }
        })?;
        Ok((body, names))
    }

    /// Groups `requests` by insertion point, and checks that each point binds the registers that its templates use.
    fn plan_insertions(
        &self,
        transaction: &Transaction<'_>,
        method: &Method,
        signature: &Signature,
        requests: &[InsertionRequest],
    ) -> Result<InsertionPlan<'_>> {
        let (dex, mut plan) = (transaction.dex(method.code_source), InsertionPlan::default());
        let has_calls = requests.iter().any(|request| !request.call_indices.is_empty());
        let calls = if has_calls { collect_calls(transaction, method)? } else { Vec::new() };
        for request in requests {
            let InsertionBlock { script, template, .. } = &self.blocks[request.block_index];
            let to_patch_error = |error: TemplateError| {
                let name = transaction.dex(method.source).describe(method.id);
                script.create_error(error.span, format_args!("in {name}, {}", error.message), error.help)
            };
            plan.templates.push(template);
            if let Point::Entry | Point::Exit = template.point {
                template.check_registers(signature, None).map_err(to_patch_error)?;
                if *template.point == Point::Entry { &mut plan.entry } else { &mut plan.exit }.push(template);
            }
            for &(address, call) in
                request.call_indices.iter().filter_map(|&call_index| calls.get(call_index))
            {
                let callee = Signature::from_call(dex, &call, call.count.into())?;
                if callee.register_count() != u32::from(call.count) {
                    let error = Error::malformed(format_args!(
                        "the call at {address:#x} passes the wrong number of registers"
                    ));
                    return Err(error.in_item(transaction.dex(method.source).item(method.id)));
                }
                template.check_registers(signature, Some(&callee)).map_err(to_patch_error)?;
                let hooks = plan.calls.entry(address).or_insert(CallHooks {
                    signature: callee,
                    before: Vec::new(),
                    after: Vec::new(),
                });
                if let Point::Before(_) = template.point { &mut hooks.before } else { &mut hooks.after }
                    .push(template);
            }
        }
        Ok(plan)
    }
}

/// Returns the indices of the calls in `method` that `point` selects, and the detail text for the edit report.
/// Returns `None` if `point` selects calls and `method` contains none of them.
fn find_insertion_points(
    transaction: &Transaction<'_>,
    method: &Method,
    point: &Point,
    calls: CallMatcher<'_, '_>,
) -> Result<Option<(Vec<usize>, String)>> {
    if method.code.is_none() {
        let name = transaction.dex(method.source).describe(method.id);
        let error = Error::invalid_operation(format_args!("{name} has no code to insert into"));
        return Err(error.with_help("patch the methods that implement it, or its calls with `.at before`"));
    }
    let side = match point {
        Point::Entry => return Ok(Some((Vec::new(), "code at entry".to_owned()))),
        Point::Exit if has_return(transaction, method)? => {
            return Ok(Some((Vec::new(), "code at exit".to_owned())));
        }
        Point::Exit => return Ok(Some((Vec::new(), "no code at exit, since it never returns".to_owned()))),
        Point::Before(_) => "before",
        Point::After(_) => "after",
    };
    let all_calls = collect_calls(transaction, method)?;
    let call_indices =
        Vec::from_iter(calls.find_calls(transaction, method)?.into_iter().filter_map(|address| {
            all_calls.binary_search_by_key(&address, |&(call_address, _)| call_address).ok()
        }));
    let detail = format!("code {side} {}", pluralize(call_indices.len(), "call", "calls"));
    Ok((!call_indices.is_empty()).then_some((call_indices, detail)))
}

/// Whether the code of `method` contains a return instruction.
fn has_return(transaction: &Transaction<'_>, method: &Method) -> Result<bool> {
    let Some(mut items) = transaction.read_code(method)?.map(|code| code.instructions()) else {
        return Ok(false);
    };
    Ok(std::iter::from_fn(|| items.next_undecoded()).any(|item| item.opcode().kind() == OpcodeKind::Return))
}

/// Returns the address and the instruction of each call in `method`.
fn collect_calls(transaction: &Transaction<'_>, method: &Method) -> Result<Vec<(u32, Instruction)>> {
    let Some(code) = transaction.read_code(method)? else { return Ok(Vec::new()) };
    Ok(Vec::from_iter(code.instructions().filter_map(|(address, decoded)| match decoded {
        DecodedElement::Instruction(call) if matches!(call.opcode.kind(), OpcodeKind::Invoke(_)) => {
            Some((address, call))
        }
        _ => None,
    })))
}
