//! Handles the consequences of changing a method's visibility or `static` flag. No override may appear or
//! disappear, and calls may need another invoke kind.

use std::collections::BTreeSet;

use dexsmith_analysis::hierarchy::{
    ClassId, Hierarchy, Member, MemberKind, MemberLookup, OverrideFinder, OverrideKind, Signature,
    SignatureBuf,
};
use dexsmith_base::{Error, ItemRef, LocalBudget, MemberRef, Result};
use dexsmith_dex::{AccessFlags, InvokeKind, Method};
use foldhash::HashMap;

use super::dispatch::{CallTarget, CandidateCall, MethodMap};
use super::locate_diagnostic;
use crate::{EntryId, SourceMap, Transaction};

/// A method whose visibility or `static` flag has changed.
#[derive(Debug)]
pub(super) struct VisibilityChange {
    class: EntryId,
    /// The method before the change.
    old_method: Method,
    signature: SignatureBuf,
    new_access: AccessFlags,
    /// The statement that makes the change.
    source_map: Option<SourceMap>,
    /// Whether the change is part of the replacement of a whole class.
    is_in_replaced_class: bool,
}

impl VisibilityChange {
    /// Returns the change from `old_method` of `class` to `new_access`, unless it can affect no call and no override.
    pub fn detect(
        transaction: &Transaction<'_>,
        class: EntryId,
        old_method: &Method,
        new_access: AccessFlags,
        source_map: Option<&SourceMap>,
    ) -> Result<Option<Self>> {
        let signature = Signature::from_reference(transaction.dex(old_method.source), old_method.id)?;
        let can_be_virtual =
            !((old_method.access & new_access) - AccessFlags::PRIVATE).is_direct(signature.name()?);
        let is_changed =
            (old_method.access ^ new_access).intersects(AccessFlags::VISIBILITY | AccessFlags::STATIC);
        let signature = (can_be_virtual && is_changed).then(|| signature.to_buf()).transpose()?;
        Ok(signature.map(|signature| Self {
            class,
            old_method: *old_method,
            signature,
            new_access,
            source_map: source_map.cloned(),
            is_in_replaced_class: false,
        }))
    }

    /// Marks the change as part of a replaced class. It may then alter overrides in other classes of the patch.
    pub fn in_replaced_class(self) -> Self {
        Self { is_in_replaced_class: true, ..self }
    }

    fn is_now_private(&self) -> bool {
        self.new_access.contains(AccessFlags::PRIVATE)
    }

    /// Returns true if the method changes between direct and virtual dispatch.
    fn changes_dispatch(&self) -> bool {
        (self.old_method.access ^ self.new_access).contains(AccessFlags::PRIVATE)
            && !(self.old_method.access | self.new_access).contains(AccessFlags::STATIC)
    }
}

/// Checks `changes`, which the transaction's classes already reflect, and rewrites the calls that they affect.
pub(super) fn apply_visibility_changes(
    transaction: &mut Transaction<'_>,
    changes: &[VisibilityChange],
) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let hierarchy = transaction.snapshot_hierarchy()?;
    let changed_methods = ChangedMethods::new(
        &hierarchy,
        changes.iter().filter_map(|change| {
            Some((hierarchy.find_class(transaction.class_name(change.class))?, &change.signature, change))
        }),
    );
    changed_methods.check_overrides(transaction)?;

    let dispatch_changes = changes.iter().filter(|change| change.changes_dispatch());
    let mut callers = match dispatch_changes.clone().any(VisibilityChange::is_now_private) {
        true => Vec::from_iter(transaction.classes()),
        // A method that was private has callers only in its declaring class.
        false => dispatch_changes.map(|change| change.class).collect(),
    };
    callers.sort_unstable();
    callers.dedup();
    changed_methods.rewrite_callers(
        transaction,
        &callers,
        changes[0].source_map.as_ref(),
        |transaction, call| changed_methods.find_new_target(transaction, &call),
    )
}

/// The changes to the methods with one signature, by declaring class.
type ChangesByClass<'c> = HashMap<ClassId, &'c VisibilityChange>;

/// The changes of one action, with the hierarchy that reflects them.
type ChangedMethods<'c> = MethodMap<'c, &'c VisibilityChange>;

impl<'c> ChangedMethods<'c> {
    /// Returns the replacement of `call`, if it resolved under the old flags to a method that changes between direct
    /// and virtual dispatch.
    fn find_new_target(
        &self,
        transaction: &Transaction<'_>,
        call: &CandidateCall<'_, &'c VisibilityChange>,
    ) -> Result<Option<CallTarget<'c>>> {
        let lookup =
            OldAccessLookup { hierarchy: self.hierarchy, signature: call.signature, changes: call.methods };
        let mut resolver = self.hierarchy.create_resolver(&transaction.budget);
        let Some(Member { class, .. }) =
            resolver.resolve_with(call.class, MemberKind::Method, &lookup)?.candidate()
        else {
            return Ok(None);
        };
        let change = call.methods.get(&class).filter(|change| change.changes_dispatch());
        // The old reference may name a subclass, which does not inherit a private method.
        Ok(change.filter(|_| call.kind != InvokeKind::Static).map(|&change| {
            let kind = match change.is_now_private() {
                true => InvokeKind::Direct,
                false if self.hierarchy.is_interface(class) => InvokeKind::Interface,
                false => InvokeKind::Virtual,
            };
            CallTarget { kind, class, name: change.signature.name() }
        }))
    }

    /// Fails if a changed method starts or stops overriding another method, or being overridden by one.
    fn check_overrides(&self, transaction: &Transaction<'_>) -> Result<()> {
        let hierarchy = self.hierarchy;
        let (mut finder, mut budget) =
            (hierarchy.create_override_finder(&transaction.budget), transaction.budget.local());
        for (&signature, changes) in &self.by_signature {
            let classes = collect_related_classes(hierarchy, changes, &mut budget)?;
            budget.charge(classes.len() * signature.byte_length())?;
            let find_method =
                |&class: &ClassId| hierarchy.declared_member(class, Signature::Owned(signature));
            let new_methods = Vec::from_iter(classes.iter().filter_map(find_method));
            let old_methods =
                Vec::from_iter(new_methods.iter().map(|&method| with_old_access(method, changes)));
            let old_overrides = self.collect_overrides(&mut finder, &old_methods, changes)?;
            let new_overrides = self.collect_overrides(&mut finder, &new_methods, changes)?;
            let is_supplied = |class| {
                transaction
                    .find_class(hierarchy.descriptor(class))
                    .is_some_and(|id| transaction.is_replaced_whole(id))
            };
            let is_intended = |relation: &OverrideKey| {
                let classes = [relation.overridden, relation.overriding];
                classes
                    .iter()
                    .filter_map(|class| changes.get(class))
                    .all(|change| change.is_in_replaced_class)
                    && classes.into_iter().all(is_supplied)
            };
            if let Some(&relation) =
                old_overrides.symmetric_difference(&new_overrides).find(|relation| !is_intended(relation))
            {
                return Err(self.create_override_error(
                    transaction,
                    changes,
                    relation,
                    new_overrides.contains(&relation),
                )?);
            }
        }
        Ok(())
    }

    /// Returns the overrides among `methods` that involve a changed method.
    fn collect_overrides(
        &self,
        finder: &mut OverrideFinder<'_>,
        methods: &[Member],
        changes: &ChangesByClass<'_>,
    ) -> Result<BTreeSet<OverrideKey>> {
        let mut overrides = BTreeSet::new();
        if methods.len() > 1 {
            let is_same_package = |first, second| self.hierarchy.is_same_package(first, second);
            finder.visit_overrides(methods, is_same_package, |relation| {
                let (overridden, overriding) = (relation.overridden.class, relation.overriding.class);
                if changes.contains_key(&overridden) || changes.contains_key(&overriding) {
                    overrides.insert(OverrideKey { kind: relation.kind, overridden, overriding });
                }
            })?;
        }
        Ok(overrides)
    }

    /// Returns the error for an override that the changes add, or else remove. Its subject is a changed method.
    fn create_override_error(
        &self,
        transaction: &Transaction<'_>,
        changes: &ChangesByClass<'_>,
        OverrideKey { kind, overridden, overriding }: OverrideKey,
        is_added: bool,
    ) -> Result<Error> {
        let (change, relation, other_class) = match changes.get(&overridden) {
            Some(change) => (change, "be overridden by", overriding),
            None => (&changes[&overriding], "override", overridden),
        };
        let relation =
            if kind == OverrideKind::CoInherited { "be inherited together with" } else { relation };
        let method = transaction.read_item_ref(change.old_method.source, change.old_method.id)?;
        let other_method = method.member().map_or(method.clone(), |member| {
            ItemRef::Method(MemberRef {
                class: self.hierarchy.descriptor(other_class).to_buf(),
                ..member.clone()
            })
        });
        let negation = if is_added { "" } else { "no longer " };
        let error = Error::invalid_operation(format_args!(
            "{method} would {negation}{relation} {other_method}"
        ))
        .with_help(
            "calls would dispatch to different code; keep the method's flags, or add a method that calls it",
        );
        let kind = error.kind();
        Ok(Error::from(locate_diagnostic(error.into_diagnostic(), change.source_map.as_ref()))
            .with_kind(kind))
    }
}

/// An override between the methods of two classes, ordered so that the most direct kind is reported first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OverrideKey {
    kind: OverrideKind,
    overridden: ClassId,
    overriding: ClassId,
}

/// Returns the classes that can declare a method which is directly related to one of `changes`: the changed classes,
/// their subtypes, and the supertypes of all those.
fn collect_related_classes(
    hierarchy: &Hierarchy<'_>,
    changes: &ChangesByClass<'_>,
    budget: &mut LocalBudget<'_>,
) -> Result<Vec<ClassId>> {
    let mut classes = hierarchy.subtypes(changes.keys().copied()).collect_charged(budget)?;
    classes.extend(changes.keys());
    classes.extend(hierarchy.supertypes(classes.clone()).collect_charged(budget)?);
    // An unresolved superclass has no recorded supertypes, but it extends `Object`.
    classes.push(ClassId::OBJECT);
    classes.sort_unstable();
    classes.dedup();
    Ok(classes)
}

fn with_old_access(method: Member, changes: &ChangesByClass<'_>) -> Member {
    Member {
        access: changes.get(&method.class).map_or(method.access, |change| change.old_method.access),
        ..method
    }
}

/// Looks up `signature` with the flags that its methods had before `changes`.
struct OldAccessLookup<'l> {
    hierarchy: &'l Hierarchy<'l>,
    signature: &'l SignatureBuf,
    changes: &'l ChangesByClass<'l>,
}

impl MemberLookup for OldAccessLookup<'_> {
    type Member = Member;

    fn find_declared(&self, class: ClassId) -> Option<(Member, AccessFlags)> {
        let method = self.hierarchy.declared_member(class, Signature::Owned(self.signature))?;
        Some((method, with_old_access(method, self.changes).access))
    }

    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        self.hierarchy.is_same_package(first, second)
    }
}
