//! `.replace string`: replaces a string constant. Names and annotations that share the pool entry are not changed.

use dexsmith_base::{Diagnostic, DiagnosticCode, Result, Span};
use dexsmith_dex::{Field, IndexOperand, Method, MethodIdx, Mutf8, Node, Pool, Reference, StringIdx, Value};
use dexsmith_smali::patch::Replacement;
use foldhash::HashMap;

use super::Script;
use super::string_switches::update_string_switches;
use crate::transaction::MemberKey;
use crate::{ChangeKind, EditReport, EntryId, FragmentBuilder, Transaction};

impl Script<'_> {
    /// Applies `replacement` to all the methods and static field values of `classes`.
    pub(super) fn replace_in_classes(
        self,
        transaction: &mut Transaction<'_>,
        classes: &[EntryId],
        replacement: &Replacement,
        span: Span,
    ) -> Result<()> {
        let keys = [MemberKey::for_string(replacement.old.as_mutf8())];
        let targets = transaction.select_candidate_members(classes, &keys)?;
        let reports = transaction.edit_classes(&targets, |transaction, builder, _, class| {
            let mut report = EditReport::default();
            let mut record_change = |source, member: Reference| {
                let item = transaction.read_item_ref(source, member);
                item.map(|item| {
                    report.record(ChangeKind::Changed, item, Some(describe_replacement(replacement)))
                })
            };
            for field in &mut class.fields {
                if replace_in_static_value(transaction, builder, field, replacement) {
                    record_change(field.source, field.id.into())?;
                }
            }
            for method in &mut class.methods {
                if replace_in_code(transaction, builder, method, replacement)? {
                    record_change(method.source, method.id.into())?;
                }
            }
            Ok((!report.changes.is_empty()).then(|| (self.create_source_map(span), report)))
        })?;
        if reports.is_empty() {
            let message =
                format_args!("no string constant in the selected classes equals {:?}", replacement.old);
            return Err(Diagnostic::error(DiagnosticCode::StringNotFound, message)
                .at_span(self.source, span)
                .into());
        }
        transaction.report.changes.extend(reports.into_iter().flat_map(|report| report.changes));
        transaction.drop_unused_entries();
        Ok(())
    }
}

/// Returns the detail that the report shows for `replacement`.
pub(super) fn describe_replacement(replacement: &Replacement) -> String {
    format!("{:?} is now {:?}", replacement.old, replacement.new)
}

/// Returns true if the code of `method` loads exactly the string `text`.
pub(super) fn loads_string(transaction: &Transaction<'_>, method: &Method, text: Mutf8<'_>) -> Result<bool> {
    let (Some(code), dex) = (transaction.read_code(method)?, transaction.dex(method.code_source)) else {
        return Ok(false);
    };
    let stop_at_match = |operand: IndexOperand| match operand.reference {
        Reference { pool: Pool::String, index } if dex.string(StringIdx(index)) == Ok(text) => Err(()),
        _ => Ok(()),
    };
    Ok(code.instructions().try_for_each_index(stop_at_match).is_err())
}

/// Applies `replacement` to the code of `method`. Returns true if the code loads the old string.
pub(super) fn replace_in_code(
    transaction: &Transaction<'_>,
    builder: &mut FragmentBuilder,
    method: &mut Method,
    replacement: &Replacement,
) -> Result<bool> {
    if !loads_string(transaction, method, replacement.old.as_mutf8())? {
        return Ok(false);
    }
    let Some(mut body) = builder.lift(transaction, method)? else { return Ok(false) };
    let dex = transaction.dex(method.code_source);
    if let Some(callees) = list_calls_if_hashing(transaction, method)? {
        update_string_switches(
            &mut body,
            &builder.fragment,
            (dex, &callees),
            replacement,
            &transaction.budget,
        )
        .map_err(|error| error.in_item(transaction.dex(method.source).item(method.id)))?;
    }
    let [old, new] =
        [&replacement.old, &replacement.new].map(|text| builder.fragment.intern_string(text.as_mutf8()));
    for statement in &mut body.statements {
        if let Node::Instruction(instruction) = &mut statement.node
            && instruction.reference() == Some(old.into())
        {
            instruction.index = new.0;
        }
    }
    builder.set_method_body(method, &body)?;
    Ok(true)
}

/// Returns the callee of each call in `method` by address, or `None` if it does not call `hashCode`.
fn list_calls_if_hashing(
    transaction: &Transaction<'_>,
    method: &Method,
) -> Result<Option<HashMap<u32, MethodIdx>>> {
    let (Some(code), dex) = (transaction.read_code(method)?, transaction.dex(method.code_source)) else {
        return Ok(None);
    };
    let mut calls = Vec::new();
    code.instructions().for_each_index(|IndexOperand { address, reference, .. }| {
        calls.extend((reference.pool == Pool::Method).then_some((address, MethodIdx(reference.index))));
    });
    let is_hash_code = |callee| {
        dex.method_id(callee).and_then(|id| dex.string(id.name)).is_ok_and(|name| name == "hashCode")
    };
    Ok(calls.iter().any(|&(_, callee)| is_hash_code(callee)).then(|| HashMap::from_iter(calls)))
}

/// Applies `replacement` to the initial value of `field`. Returns true if that value is the old string.
fn replace_in_static_value(
    transaction: &Transaction<'_>,
    builder: &mut FragmentBuilder,
    field: &mut Field,
    replacement: &Replacement,
) -> bool {
    if transaction.read_string_value(field) != Some(replacement.old.as_mutf8()) {
        return false;
    }
    let mut encoded_value = Vec::new();
    Value::String(builder.fragment.intern_string(replacement.new.as_mutf8())).write(&mut encoded_value);
    (field.value_source, field.value) =
        (FragmentBuilder::SOURCE, Some(builder.fragment.add_value(&encoded_value)));
    true
}
