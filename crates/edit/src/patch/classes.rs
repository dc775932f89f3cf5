//! `.patch class` and `.patch field`: adds, replaces, removes or changes members, and keeps the rest of each class.

use dexsmith_analysis::hierarchy::Signature;
use dexsmith_base::{Diagnostic, DiagnosticCode, ItemRef, MemberRef, Result, Span};
use dexsmith_dex::{Class, Field, Method, Mutf8, Pool, Reference};
use dexsmith_search::ItemKind;
use dexsmith_smali::patch::{
    AccessEdit, ClassEdit, MemberSignature, SelectorText, Spanned, assemble_field, assemble_method,
};
use foldhash::{HashMap, HashSet};

use super::visibility::{VisibilityChange, apply_visibility_changes};
use super::{Script, change_class_access, change_field_access};
use crate::transaction::{MemberKey, MemberSelection};
use crate::{ChangeKind, EditReport, EntryId, FragmentBuilder, SourceMap, Transaction};

impl Script<'_> {
    pub(super) fn patch_classes(
        self,
        transaction: &mut Transaction<'_>,
        selector: &SelectorText,
        edits: &[Spanned<ClassEdit>],
    ) -> Result<()> {
        let classes = self.select_classes(transaction, selector)?;
        let is_definition =
            |edit: &Spanned<ClassEdit>| matches!(edit.value, ClassEdit::Field(_) | ClassEdit::Method(_));
        // Consecutive definitions are applied together, so that each class is copied once.
        edits.chunk_by(|first, second| is_definition(first) && is_definition(second)).try_for_each(|edits| {
            let Spanned { value: edit, span } = &edits[0];
            match edit {
                ClassEdit::Field(_) | ClassEdit::Method(_) => {
                    self.upsert_members(transaction, &classes, edits)
                }
                ClassEdit::RemoveField(member) => {
                    self.remove_members(transaction, selector, &classes, member, ItemKind::Field)
                }
                ClassEdit::RemoveMethod(member) => {
                    self.remove_members(transaction, selector, &classes, member, ItemKind::Method)
                }
                ClassEdit::Replace(replacement) => self
                    .replace_in_classes(transaction, &classes, replacement, *span)
                    .map_err(|error| self.locate_error(*span, error)),
                ClassEdit::Access(edit) => {
                    change_class_access(transaction, &classes, *edit, Some(&self.create_source_map(*span)))
                }
            }
        })
    }

    pub(super) fn patch_fields(
        self,
        transaction: &mut Transaction<'_>,
        selector_text: &SelectorText,
        edits: &[Spanned<AccessEdit>],
    ) -> Result<()> {
        let (selector, span) = (self.parse_selector(selector_text)?, selector_text.span);
        let classes = transaction.find_candidate_classes(&selector);
        let targets = transaction.select_members(&classes, &selector, Pool::Field)?;
        if targets.is_empty() {
            return Err(
                self.locate_error(span, transaction.create_not_found_error(&selector, ItemKind::Field))
            );
        }
        let edits = Vec::from_iter(edits.iter().map(|edit| edit.value));
        change_field_access(transaction, &targets, &edits, Some(&self.create_source_map(span)))
    }

    /// Removes the members of `kind` that `member_selector` matches from `classes`, which `class_selector` selected.
    fn remove_members(
        self,
        transaction: &mut Transaction<'_>,
        class_selector: &SelectorText,
        classes: &[EntryId],
        Spanned { value: member_selector, span }: &SelectorText,
        kind: ItemKind,
    ) -> Result<()> {
        let selector = self.parse_selector(class_selector)?.select_members(member_selector);
        let selector = selector.map_err(|error| self.locate_error(*span, error))?;
        let pool = if kind == ItemKind::Field { Pool::Field } else { Pool::Method };
        let targets = transaction.select_members(classes, &selector, pool)?;
        if targets.is_empty() {
            return Err(self.locate_error(*span, transaction.create_not_found_error(&selector, kind)));
        }
        remove_members(transaction, &targets, Some(&self.create_source_map(*span)))
    }

    /// Adds each of `definitions` to `classes`, or replaces the member that has the same name and type.
    fn upsert_members(
        self,
        transaction: &mut Transaction<'_>,
        classes: &[EntryId],
        definitions: &[Spanned<ClassEdit>],
    ) -> Result<()> {
        let signatures = definitions.iter().filter_map(|definition| match &definition.value {
            ClassEdit::Field(member) | ClassEdit::Method(member) => {
                Some((member.name.as_mutf8(), member.descriptor.as_mutf8()))
            }
            _ => None,
        });
        let names = HashSet::from_iter(signatures.clone().map(|(name, _)| name));
        let keys = Vec::from_iter(
            signatures.map(|(name, descriptor)| MemberKey::for_declaration(name, Some(descriptor))),
        );
        let targets = transaction.select_candidate_members(classes, &keys)?;
        let max_name_length = names.iter().map(|name| name.as_bytes().len()).max().unwrap_or(0);
        let results = transaction.edit_classes(&targets, |transaction, builder, id, class| {
            let may_be_replaced = |source, member| {
                let name =
                    Signature::from_reference(transaction.dex(source), member).and_then(Signature::name);
                // The length check avoids hashing a long name that many members share.
                name.is_ok_and(|name| name.as_bytes().len() <= max_name_length && names.contains(&name))
            };
            let fields = class.fields.iter().map(|field| (field.source, Reference::from(field.id)));
            let methods = class.methods.iter().map(|method| (method.source, method.id.into()));
            let slots = (fields.enumerate().chain(methods.enumerate()))
                .filter(|&(_, (source, member))| may_be_replaced(source, member))
                .map(|(index, (source, member))| {
                    Ok((transaction.read_item_ref(source, member)?, MemberSlot { index, definition: None }))
                })
                .collect::<Result<_>>()?;
            let mut merger = MemberMerger {
                script: self,
                transaction,
                id,
                descriptor: transaction.class_name(id),
                class,
                slots,
                source_map: SourceMap {
                    source: FragmentBuilder::SOURCE,
                    ..self.create_source_map(definitions[0].span)
                },
                report: EditReport::default(),
                visibility_changes: Vec::new(),
            };
            definitions.iter().try_for_each(|definition| merger.upsert_member(definition, builder))?;
            Ok(Some((merger.source_map, (merger.report, merger.visibility_changes))))
        })?;
        let mut visibility_changes = Vec::new();
        for (report, changes) in results {
            transaction.report.changes.extend(report.changes);
            visibility_changes.extend(changes);
        }
        apply_visibility_changes(transaction, &visibility_changes)
    }
}

/// Removes the members of `targets`, and records them in the report.
pub(crate) fn remove_members(
    transaction: &mut Transaction<'_>,
    targets: &[MemberSelection],
    source_map: Option<&SourceMap>,
) -> Result<()> {
    for target in targets {
        let class = transaction.load_class(target.class)?;
        let fields = target
            .fields
            .iter()
            .map(|&index| (class.fields[index].source, Reference::from(class.fields[index].id)));
        let methods =
            target.methods.iter().map(|&index| (class.methods[index].source, class.methods[index].id.into()));
        let items = fields.chain(methods).map(|(source, member)| transaction.read_item_ref(source, member));
        for item in items.collect::<Result<Vec<_>>>()? {
            transaction.report.record(ChangeKind::Removed, item, None);
        }
        transaction.remove_selection(target, source_map.cloned())?;
    }
    Ok(())
}

/// The location of a member in its class.
struct MemberSlot {
    /// The index in the class's fields or methods.
    index: usize,
    /// The span of the member's definition, if the current block has one.
    definition: Option<Span>,
}

/// Merges the member definitions of a block into one class.
struct MemberMerger<'m, 'a> {
    script: Script<'m>,
    transaction: &'m Transaction<'a>,
    id: EntryId,
    descriptor: Mutf8<'m>,
    class: &'m mut Class,
    /// The members that have the name of one of the definitions.
    slots: HashMap<ItemRef, MemberSlot>,
    source_map: SourceMap,
    report: EditReport,
    visibility_changes: Vec<VisibilityChange>,
}

impl MemberMerger<'_, '_> {
    fn upsert_member(
        &mut self,
        definition: &Spanned<ClassEdit>,
        builder: &mut FragmentBuilder,
    ) -> Result<()> {
        let (span, source) = (definition.span, FragmentBuilder::SOURCE);
        match &definition.value {
            ClassEdit::Field(signature) => {
                let field = assemble_field(
                    self.script.source,
                    span,
                    self.script.resource_ids,
                    self.descriptor,
                    &mut builder.fragment,
                )?;
                let index =
                    self.assign_slot(ItemRef::Field(self.qualify(signature)), self.class.fields.len(), span)?;
                let hidden_api =
                    field.hidden_api.or(self.class.fields.get(index).and_then(|old| old.hidden_api));
                replace_or_push(
                    &mut self.class.fields,
                    index,
                    Field { source, value_source: source, hidden_api, ..field },
                );
                self.source_map.fields.push((field.id, span));
            }
            ClassEdit::Method(signature) => {
                let (method, origin) = assemble_method(
                    self.script.source,
                    span,
                    self.script.resource_ids,
                    self.descriptor,
                    &mut builder.fragment,
                )?;
                let index = self.assign_slot(
                    ItemRef::Method(self.qualify(signature)),
                    self.class.methods.len(),
                    span,
                )?;
                if let Some(old_method) = self.class.methods.get(index) {
                    let source_map = self.script.create_source_map(span);
                    let change = VisibilityChange::detect(
                        self.transaction,
                        self.id,
                        old_method,
                        method.access,
                        Some(&source_map),
                    );
                    self.visibility_changes.extend(change?);
                }
                let hidden_api =
                    method.hidden_api.or(self.class.methods.get(index).and_then(|old| old.hidden_api));
                replace_or_push(
                    &mut self.class.methods,
                    index,
                    Method { source, code_source: source, hidden_api, ..method },
                );
                self.source_map.methods.push((method.id, method.code, origin));
            }
            _ => {}
        }
        Ok(())
    }

    fn qualify(&self, signature: &MemberSignature) -> MemberRef {
        MemberRef::new(self.descriptor, signature.name.clone(), signature.descriptor.clone())
    }

    /// Returns the index of `member`, which is `member_count` if it is new, and records the change. Fails if the block
    /// defines it twice.
    fn assign_slot(&mut self, member: ItemRef, member_count: usize, span: Span) -> Result<usize> {
        let slot =
            self.slots.entry(member.clone()).or_insert(MemberSlot { index: member_count, definition: None });
        if let Some(first_span) = slot.definition.replace(span) {
            let source = self.script.source;
            let error = Diagnostic::error(
                DiagnosticCode::DuplicateDefinition,
                format_args!("{member} is defined twice"),
            )
            .at_span(source, span)
            .with_label(source, first_span, "first defined here")
            .with_help("remove one of the definitions");
            return Err(error.into());
        }
        let kind = if slot.index == member_count { ChangeKind::Added } else { ChangeKind::Replaced };
        self.report.record(kind, member, None);
        Ok(slot.index)
    }
}

fn replace_or_push<T>(members: &mut Vec<T>, index: usize, member: T) {
    match members.get_mut(index) {
        Some(old_member) => *old_member = member,
        None => members.push(member),
    }
}
