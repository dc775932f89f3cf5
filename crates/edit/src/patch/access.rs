//! `.access`: changes the flags of classes and members.

use dexsmith_analysis::hierarchy::Signature;
use dexsmith_base::{Diagnostic, DiagnosticCode, ItemRef, Result};
use dexsmith_dex::{AccessFlags, AnnotationOff, Class, Declaration, DexFile, Fragment, Value, leb128};
use dexsmith_smali::patch::AccessEdit;

use super::locate_diagnostic;
use super::visibility::{VisibilityChange, apply_visibility_changes};
use crate::transaction::MemberSelection;
use crate::{ChangeKind, EditReport, EntryId, FragmentBuilder, SourceMap, Transaction};

/// Applies `edit` to the `flags` of `item`, and records the new flags in `report` if they differ.
fn change_flags(flags: &mut AccessFlags, edit: AccessEdit, item: ItemRef, report: &mut EditReport) {
    if std::mem::replace(flags, edit.apply(*flags)) == *flags {
        return;
    }
    let declaration = match item {
        ItemRef::Class(_) => Declaration::Class,
        ItemRef::Field(_) => Declaration::Field,
        ItemRef::Method(_) => Declaration::Method,
    };
    let keywords = Vec::from_iter(flags.keywords(declaration)).join(" ");
    let keywords = if keywords.is_empty() { "package-private" } else { &keywords };
    report.record(ChangeKind::Changed, item, Some(format!("now {keywords}")));
}

/// Applies `edit` to `classes`, and to the flags that reflection reports for those that are nested.
pub(crate) fn change_class_access(
    transaction: &mut Transaction<'_>,
    classes: &[EntryId],
    edit: AccessEdit,
    source_map: Option<&SourceMap>,
) -> Result<()> {
    let headers = Vec::from_iter(classes.iter().copied().map(MemberSelection::header));
    let reports = transaction.edit_classes(&headers, |transaction, builder, _, class| {
        let (item, mut report) = (transaction.read_item_ref(class.source, class.ty)?, EditReport::default());
        change_flags(&mut class.access, edit, item.clone(), &mut report);
        let dex = transaction.dex(class.source);
        if let Some(mut inner_class) = InnerClass::find(transaction, dex, class)? {
            let mut inner_report = EditReport::default();
            // A protected nested class is public in the DEX, so `-public` clears `protected` as well.
            let mut edit = edit;
            edit.remove.set(AccessFlags::PROTECTED, edit.remove.contains(AccessFlags::PUBLIC));
            change_flags(&mut inner_class.access, edit, item, &mut inner_report);
            if !inner_report.changes.is_empty() {
                inner_class.store(transaction, &mut builder.fragment, class)?;
                report = if report.changes.is_empty() { inner_report } else { report };
            }
        }
        Ok((!report.changes.is_empty()).then(|| (source_map.cloned(), report.changes)))
    })?;
    transaction.report.changes.extend(reports.into_iter().flatten());
    Ok(())
}

/// The `InnerClass` annotation of a class. `Class.getModifiers` returns its flags instead of the definition's.
struct InnerClass {
    offset: AnnotationOff,
    access: AccessFlags,
}

impl InnerClass {
    /// Returns `None` if `class`, whose header is in `dex`, has no well-formed `InnerClass` annotation.
    fn find(transaction: &Transaction<'_>, dex: &DexFile<'_>, class: &Class) -> Result<Option<Self>> {
        for offset in dex.annotation_set(class.annotations)? {
            transaction.budget.charge(size_of_val(&offset))?;
            let mut annotation = dex.annotation(offset)?;
            if dex.descriptor(annotation.ty)? != "Ldalvik/annotation/InnerClass;"
                || annotation.elements.len() > 2
            {
                continue;
            }
            let mut access = None;
            while let Some(element) = annotation.elements.next_value()? {
                match element.token {
                    Value::Int(flags) => access = Some(AccessFlags::from_bits_retain(flags as u32)),
                    Value::String(_) | Value::Null => {}
                    _ => return Ok(None),
                }
            }
            return Ok(access.map(|access| Self { offset, access }));
        }
        Ok(None)
    }

    /// Moves the header of `class` into `fragment`, and replaces its `InnerClass` annotation with this one.
    fn store(&self, transaction: &Transaction<'_>, fragment: &mut Fragment, class: &mut Class) -> Result<()> {
        let (dex, mut annotations) = (transaction.dex(class.source), Vec::new());
        let mut charged_work = fragment.work_done();
        let mut charge_import = |fragment: &Fragment| {
            transaction
                .budget
                .charge(fragment.work_done() - std::mem::replace(&mut charged_work, fragment.work_done()))
        };
        for offset in dex.annotation_set(class.annotations)? {
            annotations.push(match offset == self.offset {
                true => self.add_to_fragment(dex, fragment)?,
                false => fragment.import_annotation(dex, offset)?,
            });
            charge_import(fragment)?;
        }
        let mut interfaces = Vec::new();
        for interface in dex.type_list(class.interfaces)?.iter() {
            interfaces.push(fragment.import(dex, interface)?);
            charge_import(fragment)?;
        }
        class.source = FragmentBuilder::SOURCE;
        class.ty = fragment.import(dex, class.ty)?;
        class.superclass = class.superclass.map(|ty| fragment.import(dex, ty)).transpose()?;
        class.source_file = class.source_file.map(|name| fragment.import(dex, name)).transpose()?;
        class.interfaces = fragment.add_type_list(&interfaces);
        class.annotations = fragment.add_annotation_set(&annotations);
        charge_import(fragment)
    }

    fn add_to_fragment(&self, dex: &DexFile<'_>, fragment: &mut Fragment) -> Result<AnnotationOff> {
        let (mut annotation, mut encoded) = (dex.annotation(self.offset)?, Vec::new());
        let (ty, count) = (fragment.import(dex, annotation.ty)?, annotation.elements.len() as u32);
        while let Some(element) = annotation.elements.next_value()? {
            leb128::write_unsigned(&mut encoded, fragment.import(dex, element.name.unwrap_or_default())?.0);
            match element.token {
                Value::Int(_) => Value::Int(self.access.bits() as i32),
                name => name.map_index(|entry| fragment.import_reference(dex, entry))?,
            }
            .write(&mut encoded);
        }
        Ok(fragment.add_annotation(annotation.visibility, ty, count, &encoded))
    }
}

/// Applies each of `edits` to the fields of `targets`.
pub(crate) fn change_field_access(
    transaction: &mut Transaction<'_>,
    targets: &[MemberSelection],
    edits: &[AccessEdit],
    source_map: Option<&SourceMap>,
) -> Result<()> {
    let reports = transaction.edit_classes(targets, |transaction, _, _, class| {
        let mut report = EditReport::default();
        for field in &mut class.fields {
            let item = transaction.read_item_ref(field.source, field.id)?;
            edits.iter().for_each(|&edit| change_flags(&mut field.access, edit, item.clone(), &mut report));
        }
        Ok((!report.changes.is_empty()).then(|| (source_map.cloned(), report.changes)))
    })?;
    transaction.report.changes.extend(reports.into_iter().flatten());
    Ok(())
}

/// Applies `edit` to the methods of `targets`, and rewrites the calls that need another invoke kind. Fails if a method
/// would start or stop overriding another.
pub(crate) fn change_method_access(
    transaction: &mut Transaction<'_>,
    targets: &[MemberSelection],
    edit: AccessEdit,
    source_map: Option<&SourceMap>,
) -> Result<()> {
    let results = transaction.edit_classes(targets, |transaction, _, id, class| {
        let (mut report, mut changes, mut has_ignored_flag) = (EditReport::default(), Vec::new(), false);
        for method in &mut class.methods {
            let (old_method, item) = (*method, transaction.read_item_ref(method.source, method.id)?);
            change_flags(&mut method.access, edit, item, &mut report);
            let name = Signature::from_reference(transaction.dex(method.source), method.id)?.name()?;
            method.is_direct = method.access.is_direct(name);
            method.code = method
                .code
                .filter(|_| !method.access.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE));
            has_ignored_flag |= (method.access - old_method.access).contains(AccessFlags::SYNCHRONIZED)
                && method.code.is_some();
            changes.extend(VisibilityChange::detect(
                transaction,
                id,
                &old_method,
                method.access,
                source_map,
            )?);
        }
        Ok((!report.changes.is_empty()).then(|| (source_map.cloned(), (report, changes, has_ignored_flag))))
    })?;
    if results.iter().any(|&(.., has_ignored_flag)| has_ignored_flag) {
        let warning = Diagnostic::warning(
            DiagnosticCode::NoEffect,
            "ART ignores `synchronized` on a method that is not native",
        )
        .with_help("replace the method with one that uses `monitor-enter` and `monitor-exit`");
        transaction.report.warnings.push(locate_diagnostic(warning, source_map));
    }
    let mut visibility_changes = Vec::new();
    for (report, changes, _) in results {
        transaction.report.changes.extend(report.changes);
        visibility_changes.extend(changes);
    }
    apply_visibility_changes(transaction, &visibility_changes)
}
