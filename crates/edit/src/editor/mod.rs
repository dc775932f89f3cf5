//! Edits a program through method calls instead of patch text.

mod code;
mod members;

use dexsmith_base::{Error, Result};
use dexsmith_dex::{Class, Method, Pool};
use dexsmith_search::{ItemKind, Selector};
use dexsmith_smali::patch::{AccessEdit, Returned};

pub use self::code::CodeEditor;
use crate::transaction::MemberSelection;
use crate::{ChangeKind, EditReport, EntryId, FragmentBuilder, PatchPart, Transaction, patch};

/// Records changes to a program. They are linked and verified together, as the blocks of a patch are.
///
/// Each method applies to every item that its selector matches, and sees the changes of earlier calls. A selector
/// that matches nothing is an error, which suggests the nearest names. After an error, the failed call may be
/// partially applied, so return the error to discard the whole edit.
pub struct Editor<'t, 'a> {
    transaction: &'t mut Transaction<'a>,
}

/// Calls `edit` with an [`Editor`] for `transaction`.
pub fn run_editor(
    transaction: &mut Transaction<'_>,
    edit: impl FnOnce(&mut Editor<'_, '_>) -> Result<()>,
) -> Result<()> {
    edit(&mut Editor { transaction })?;
    patch::preserve_native_bindings(transaction)
}

impl Editor<'_, '_> {
    /// Adds the classes of the DEX file `bytes`, replacing any of the same name. Diagnostics use `name` as its
    /// file name.
    pub fn add_classes(&mut self, name: &str, bytes: Vec<u8>) -> Result<()> {
        patch::apply_patch(self.transaction, &[PatchPart::Dex(name.to_owned(), bytes.into())])
    }

    /// Removes the selected classes.
    pub fn remove_classes(&mut self, classes: &Selector) -> Result<()> {
        for id in self.select_classes(classes)? {
            self.transaction.remove(id);
            self.transaction.report.record_class(ChangeKind::Removed, self.transaction.class_name(id), None);
        }
        Ok(())
    }

    /// Changes the access flags of the selected classes.
    pub fn change_class_access(&mut self, classes: &Selector, edit: AccessEdit) -> Result<()> {
        let ids = self.select_classes(classes)?;
        self.transaction.reset_budget();
        patch::change_class_access(self.transaction, &ids, edit, None)
    }

    /// Changes the access flags of the selected fields.
    pub fn change_field_access(&mut self, fields: &Selector, edit: AccessEdit) -> Result<()> {
        let targets = self.select_members(fields, ItemKind::Field)?;
        patch::change_field_access(self.transaction, &targets, &[edit], None)
    }

    /// Changes the access flags of the selected methods, as `.access` does. If a method becomes or stops being
    /// private, the instructions that call it are updated.
    pub fn change_method_access(&mut self, methods: &Selector, edit: AccessEdit) -> Result<()> {
        let targets = self.select_members(methods, ItemKind::Method)?;
        patch::change_method_access(self.transaction, &targets, edit, None)
    }

    /// Replaces the code of the selected methods with code that returns `value`, as `.return` does. Pass `()` for
    /// a `void` method.
    pub fn return_constant(&mut self, methods: &Selector, value: impl Into<Returned>) -> Result<()> {
        let value = value.into();
        self.modify_methods(methods, |transaction, builder, method| {
            patch::set_return_body(builder, transaction.dex(method.source), method, &value)?;
            Ok(Some(patch::describe_return(&value)))
        })
    }

    /// Calls `edit` with the code of each selected method. Abstract and native methods are skipped, and so is a
    /// method whose code `edit` leaves unchanged.
    ///
    /// `edit` runs on several threads, and may run again on the original code of a method.
    pub fn edit_code(
        &mut self,
        methods: &Selector,
        edit: impl Fn(&mut CodeEditor<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.modify_methods(methods, |transaction, builder, method| {
            let (Some(code), Some(original)) =
                (transaction.read_code(method)?, builder.lift(transaction, method)?)
            else {
                return Ok(None);
            };
            let reference = transaction.read_item_ref(method.source, method.id)?;
            let input = Some((transaction.dex(method.code_source), code));
            let body =
                CodeEditor::run(original.clone(), &mut builder.fragment, &reference, method, input, &edit)?;
            if body == original {
                return Ok(None);
            }
            builder.set_method_body(method, &body).map_err(|error| Error::from(error).in_item(reference))?;
            Ok(Some("edited code".to_owned()))
        })
    }

    fn select_classes(&self, selector: &Selector) -> Result<Vec<EntryId>> {
        let transaction = &*self.transaction;
        let mut ids = transaction.find_candidate_classes(selector);
        ids.retain(|&id| selector.matches_class(transaction.class_name(id)));
        if ids.is_empty() {
            Err(transaction.create_not_found_error(selector, ItemKind::Class))
        } else {
            Ok(ids)
        }
    }

    /// Returns the selected members of `kind`, sorted by class.
    fn select_members(&mut self, selector: &Selector, kind: ItemKind) -> Result<Vec<MemberSelection>> {
        let transaction = &mut *self.transaction;
        transaction.reset_budget();
        let mut classes = transaction.find_candidate_classes(selector);
        classes.sort_unstable();
        let pool = if kind == ItemKind::Field { Pool::Field } else { Pool::Method };
        let targets = transaction.select_members(&classes, selector, pool)?;
        if targets.is_empty() { Err(transaction.create_not_found_error(selector, kind)) } else { Ok(targets) }
    }

    /// Calls `modify` on each selected method. It returns a description of its change, or `None` if it made none.
    fn modify_methods(
        &mut self,
        selector: &Selector,
        modify: impl Fn(&Transaction<'_>, &mut FragmentBuilder, &mut Method) -> Result<Option<String>> + Sync,
    ) -> Result<()> {
        let targets = self.select_members(selector, ItemKind::Method)?;
        self.modify_classes(&targets, |transaction, builder, _, class, report| {
            for method in &mut class.methods {
                if let Some(detail) = modify(transaction, builder, method)? {
                    let item = transaction.read_item_ref(method.source, method.id)?;
                    report.record(ChangeKind::Changed, item, Some(detail));
                }
            }
            Ok(())
        })
    }

    /// Calls `modify` on each class of `targets`, which has only the selected members, and keeps those for which it
    /// records a change.
    fn modify_classes(
        &mut self,
        targets: &[MemberSelection],
        modify: impl Fn(
            &Transaction<'_>,
            &mut FragmentBuilder,
            EntryId,
            &mut Class,
            &mut EditReport,
        ) -> Result<()>
        + Sync,
    ) -> Result<()> {
        self.transaction.reset_budget();
        let changes = self.transaction.edit_classes(targets, |transaction, builder, id, class| {
            let mut report = EditReport::default();
            modify(transaction, builder, id, class, &mut report)?;
            Ok((!report.changes.is_empty()).then_some((None, report.changes)))
        })?;
        self.transaction.report.changes.extend(changes.into_iter().flatten());
        Ok(())
    }
}
