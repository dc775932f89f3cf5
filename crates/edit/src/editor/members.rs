//! Adds and removes fields and methods.

use dexsmith_base::{DiagnosticCode, Error, ItemRef, MemberRef, Mutf8, Mutf8Buf, Result};
use dexsmith_dex::{AccessFlags, Body, Field, Method, Reference, SourceId, descriptor};
use dexsmith_search::{ItemKind, Selector};

use super::{CodeEditor, Editor};
use crate::transaction::{MemberKey, MemberSelection};
use crate::{ChangeKind, FragmentBuilder, Transaction};

impl Editor<'_, '_> {
    /// Adds a field to each selected class. `ty` is a type descriptor. Fails if a class already has that field.
    pub fn add_field(&mut self, classes: &Selector, name: &str, ty: &str, access: AccessFlags) -> Result<()> {
        let targets = self.select_classes_with_name(classes, name)?;
        self.modify_classes(&targets, |transaction, builder, entry_id, class, report| {
            let class_name = transaction.class_name(entry_id);
            let item = ItemRef::Field(MemberRef::new(class_name.to_buf(), name, ty));
            check_not_declared(
                transaction,
                class.fields.iter().map(|field| (field.source, field.id.into())),
                &item,
            )?;
            let (source, id) =
                (FragmentBuilder::SOURCE, builder.fragment.add_field(class_name.to_buf(), name, ty)?);
            class.fields.push(Field { source, value_source: source, id, access, ..Field::default() });
            report.record(ChangeKind::Added, item, None);
            Ok(())
        })
    }

    /// Adds a method to each selected class. `prototype` is a descriptor such as `(IJ)V`. Fails if a class already
    /// has that method.
    ///
    /// Unless the method is abstract or native, `write_code` receives an empty body whose frame contains only the
    /// parameters. It is called as the closure of [`edit_code`](Self::edit_code) is.
    pub fn add_method(
        &mut self,
        classes: &Selector,
        name: &str,
        prototype: &str,
        mut access: AccessFlags,
        write_code: impl Fn(&mut CodeEditor<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        access.set(AccessFlags::CONSTRUCTOR, matches!(name, "<init>" | "<clinit>"));
        let targets = self.select_classes_with_name(classes, name)?;
        self.modify_classes(&targets, |transaction, builder, entry_id, class, report| {
            let class_name = transaction.class_name(entry_id);
            let item = ItemRef::Method(MemberRef::new(class_name.to_buf(), name, prototype));
            check_not_declared(
                transaction,
                class.methods.iter().map(|method| (method.source, method.id.into())),
                &item,
            )?;
            let (source, id) =
                (FragmentBuilder::SOURCE, builder.fragment.add_method(class_name.to_buf(), name, prototype)?);
            let direct = access.is_direct(Mutf8Buf::from(name).as_mutf8());
            let mut method =
                Method { source, code_source: source, id, access, is_direct: direct, ..Method::default() };
            if !access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE) {
                let ins =
                    count_parameter_registers(Mutf8Buf::from(prototype).as_mutf8(), method.is_static())?;
                let empty = Body { registers: ins, ins, ..Body::default() };
                let body = CodeEditor::run(empty, &mut builder.fragment, &item, &method, None, &write_code)?;
                builder
                    .set_method_body(&mut method, &body)
                    .map_err(|error| Error::from(error).in_item(item.clone()))?;
            }
            class.methods.push(method);
            report.record(ChangeKind::Added, item, None);
            Ok(())
        })
    }

    /// Removes the selected fields.
    pub fn remove_fields(&mut self, fields: &Selector) -> Result<()> {
        self.remove_members(fields, ItemKind::Field)
    }

    /// Removes the selected methods.
    pub fn remove_methods(&mut self, methods: &Selector) -> Result<()> {
        self.remove_members(methods, ItemKind::Method)
    }

    fn remove_members(&mut self, selector: &Selector, kind: ItemKind) -> Result<()> {
        let targets = self.select_members(selector, kind)?;
        crate::patch::remove_members(self.transaction, &targets, None)
    }

    /// Returns the classes that `classes` selects, each with at least its members that have `name`.
    fn select_classes_with_name(&mut self, classes: &Selector, name: &str) -> Result<Vec<MemberSelection>> {
        let (ids, key) = (
            self.select_classes(classes)?,
            MemberKey::for_declaration(Mutf8Buf::from(name).as_mutf8(), None),
        );
        self.transaction.reset_budget();
        self.transaction.select_candidate_members(&ids, &[key])
    }
}

fn check_not_declared(
    transaction: &Transaction<'_>,
    members: impl Iterator<Item = (SourceId, Reference)>,
    item: &ItemRef,
) -> Result<()> {
    for (source, member) in members {
        if transaction.read_item_ref(source, member)? == *item {
            let error = Error::invalid_operation("the class already declares this member");
            return Err(error.with_code(DiagnosticCode::DuplicateDefinition).in_item(item.clone()));
        }
    }
    Ok(())
}

/// Returns the `ins_size` of a method with the valid descriptor `prototype`.
fn count_parameter_registers(prototype: Mutf8<'_>, is_static: bool) -> Result<u16> {
    let (parameters, _) = descriptor::split_method(prototype).unwrap_or_default();
    (parameters.into_iter().map(descriptor::register_width))
        .try_fold(u16::from(!is_static), u16::checked_add)
        .ok_or_else(|| Error::invalid_operation("the parameters need more than 65,535 registers"))
}
