//! Edits some members of a class, in time that is independent of its other members.

use std::borrow::Cow;

use dexsmith_base::{ItemRef, MemberRef, Mutf8, Result, try_collect_ordered};
use dexsmith_dex::{AccessFlags, Class, Field, Method, Pool};
use dexsmith_search::Selector;
use rayon::prelude::*;

use super::fragment_builder::EditTarget;
use super::hierarchy::MemberChange;
use super::{ClassState, MemberKey};
use crate::{EntryId, SourceMap, Transaction};

/// Some members of one class.
///
/// As the target of [`Transaction::edit_classes`], it presents the class with only these members. The edit may
/// modify them and the header, and append members.
#[derive(Debug, Clone)]
pub(crate) struct MemberSelection {
    pub class: EntryId,
    /// Ascending indices into the class's fields.
    pub fields: Vec<usize>,
    /// Ascending indices into the class's methods.
    pub methods: Vec<usize>,
}

/// An entry of the transaction's log of new code.
#[derive(Debug, Clone, Copy)]
pub(crate) enum CodeChange {
    /// Any method of the class may have changed.
    Class(EntryId),
    /// The class has this new or modified method.
    Method(EntryId, Method),
}

/// A method of the input that an edit has replaced.
#[derive(Clone)]
pub(crate) struct ReplacedMethod {
    pub class: EntryId,
    /// The old declaration.
    pub method: Method,
    /// The statement that replaced it.
    pub source_map: Option<SourceMap>,
}

impl ReplacedMethod {
    pub fn new(class: EntryId, method: Method, source_map: Option<&SourceMap>) -> Self {
        let source_map = source_map.map(|map| SourceMap::for_statement(map.file.clone(), map.span));
        Self { class, method, source_map }
    }
}

impl MemberSelection {
    /// Selects no member of `class`.
    pub fn header(class: EntryId) -> Self {
        Self { class, fields: Vec::new(), methods: Vec::new() }
    }

    /// Selects the fields or methods of `class` at `indices`.
    pub fn new(class: EntryId, pool: Pool, indices: Vec<usize>) -> Self {
        match pool {
            Pool::Field => Self { fields: indices, ..Self::header(class) },
            _ => Self { methods: indices, ..Self::header(class) },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.methods.is_empty()
    }
}

impl EditTarget for MemberSelection {
    /// The whole class, if loading had to decode it.
    type Context = Option<Class>;

    fn class_id(&self) -> EntryId {
        self.class
    }

    fn load(&self, transaction: &Transaction<'_>) -> Result<(Class, Option<Class>)> {
        let class = transaction.load_class(self.class)?;
        let fields = self.fields.iter().map(|&index| class.fields[index]).collect();
        let methods = self.methods.iter().map(|&index| class.methods[index]).collect();
        let selected = Class { fields, methods, ..*class };
        Ok((selected, if let Cow::Owned(class) = class { Some(class) } else { None }))
    }

    fn store(
        &self,
        transaction: &mut Transaction<'_>,
        edited: Class,
        decoded_class: Option<Class>,
        source_map: Option<SourceMap>,
    ) -> Result<()> {
        let id = self.class;
        let mut class = transaction.take_class(id, decoded_class)?;
        let changes_header = class.access != edited.access;
        let (fields, methods) = (std::mem::take(&mut class.fields), std::mem::take(&mut class.methods));
        *class = Class { fields, methods, ..edited };
        let fields = merge_members(&mut class.fields, &self.fields, edited.fields);
        let methods = merge_members(&mut class.methods, &self.methods, edited.methods);
        transaction.entries[id.0].state = ClassState::Changed(class);

        if changes_header {
            transaction.hierarchy_cache.invalidate(id);
        }
        let changes = list_declaration_changes(&fields).chain(list_declaration_changes(&methods));
        transaction.hierarchy_cache.record_member_changes(id, changes);
        for &MemberUpdate { old, new, .. } in &methods {
            transaction.code_changes.push(CodeChange::Method(id, new));
            if let Some(old) = old
                && (old.access - new.access).contains(AccessFlags::NATIVE)
                && transaction.is_input_source(old.source)
            {
                transaction.replaced_natives.push(ReplacedMethod::new(id, old, source_map.as_ref()));
            }
        }
        transaction.entries[id.0].source_maps.extend(source_map);
        transaction.index_members(id, Pool::Field, fields.iter().map(|update| update.index))?;
        transaction.index_members(id, Pool::Method, methods.iter().map(|update| update.index))
    }
}

impl From<Field> for MemberChange {
    fn from(field: Field) -> Self {
        Self { source: field.source, member: field.id.into(), access: Some(field.access) }
    }
}

impl From<Method> for MemberChange {
    fn from(method: Method) -> Self {
        Self { source: method.source, member: method.id.into(), access: Some(method.access) }
    }
}

/// Returns the `updates` that change more than code or a value. An edit keeps the signature of each member.
fn list_declaration_changes<T: Copy + Into<MemberChange>>(
    updates: &[MemberUpdate<T>],
) -> impl Iterator<Item = MemberChange> {
    let is_changed = |update: &&MemberUpdate<T>| {
        update.old.is_none_or(|old| old.into().access != update.new.into().access)
    };
    updates.iter().filter(is_changed).map(|update| update.new.into())
}

/// A member that an edit modified or added.
struct MemberUpdate<T> {
    index: usize,
    old: Option<T>,
    new: T,
}

/// Stores `edited` in `members`: the first ones at `indices`, and the rest at the end.
fn merge_members<T: Copy + PartialEq>(
    members: &mut Vec<T>,
    indices: &[usize],
    edited: Vec<T>,
) -> Vec<MemberUpdate<T>> {
    let indices = indices.iter().copied().chain(members.len()..);
    let updates = indices.zip(edited).map(|(index, new)| {
        let old = members.get_mut(index).map(|member| std::mem::replace(member, new));
        members.extend(old.is_none().then_some(new));
        MemberUpdate { index, old, new }
    });
    updates.filter(|update| update.old != Some(update.new)).collect()
}

impl Transaction<'_> {
    /// Returns the fields or methods that `selector` matches in `classes`. Omits the classes that have none.
    pub(crate) fn select_members(
        &mut self,
        classes: &[EntryId],
        selector: &Selector,
        pool: Pool,
    ) -> Result<Vec<MemberSelection>> {
        self.prepare_member_lookup(classes)?;
        let selections = try_collect_ordered(classes.par_iter().map(|&id| {
            let keys = MemberKey::for_selector(selector, self.class_name(id));
            let (class, mut indices) = (self.load_class(id)?, Vec::new());
            for index in self.find_candidate_members(id, &class, pool, keys.as_deref()) {
                let is_selected = match pool {
                    Pool::Field => {
                        selector.matches_field(self.dex(class.fields[index].source), class.fields[index].id)
                    }
                    _ => self.selects(selector, &class.methods[index])?,
                };
                indices.extend(is_selected.then_some(index));
            }
            Ok(MemberSelection::new(id, pool, indices))
        }))?;
        Ok(selections.into_iter().filter(|selection| !selection.is_empty()).collect())
    }

    /// Returns, for each of `classes`, a superset of the members that have one of `keys`.
    pub(crate) fn select_candidate_members(
        &mut self,
        classes: &[EntryId],
        keys: &[MemberKey],
    ) -> Result<Vec<MemberSelection>> {
        self.prepare_member_lookup(classes)?;
        try_collect_ordered(classes.par_iter().map(|&id| {
            let class = self.load_class(id)?;
            let [fields, methods] = [Pool::Field, Pool::Method]
                .map(|pool| self.find_candidate_members(id, &class, pool, Some(keys)));
            Ok(MemberSelection { class: id, fields, methods })
        }))
    }

    /// Returns the method of class `id` that has `name` and the prototype `descriptor`, with its index. Returns `None`
    /// if the method or the class was removed.
    pub(crate) fn find_method(
        &mut self,
        id: EntryId,
        name: Mutf8<'_>,
        descriptor: Mutf8<'_>,
    ) -> Result<Option<(usize, Method)>> {
        if !self.exists(id) {
            return Ok(None);
        }
        self.prepare_member_lookup(&[id])?;
        let expected = ItemRef::Method(MemberRef::new(self.class_name(id), name, descriptor));
        let (class, keys) = (self.load_class(id)?, [MemberKey::for_declaration(name, Some(descriptor))]);
        for index in self.find_candidate_members(id, &class, Pool::Method, Some(&keys)) {
            let method = class.methods[index];
            if self.read_item_ref(method.source, method.id)? == expected {
                return Ok(Some((index, method)));
            }
        }
        Ok(None)
    }

    /// Removes the members of `selection`. `source_map` is the text that caused the removal.
    pub(crate) fn remove_selection(
        &mut self,
        selection: &MemberSelection,
        source_map: Option<SourceMap>,
    ) -> Result<()> {
        let (id, keeps_order) = (selection.class, !self.is_indexed(selection.class));
        let mut class = self.take_class(id, None)?;
        let fields = selection.fields.iter().map(|&index| MemberChange::from(class.fields[index]));
        let removed = fields.chain(selection.methods.iter().map(|&index| class.methods[index].into()));
        self.hierarchy_cache
            .record_member_changes(id, removed.map(|change| MemberChange { access: None, ..change }));
        let moved_fields = remove_at(&mut class.fields, &selection.fields, keeps_order);
        let moved_methods = remove_at(&mut class.methods, &selection.methods, keeps_order);
        self.entries[id.0].state = ClassState::Changed(class);
        self.entries[id.0].source_maps.extend(source_map);
        self.drop_unused_entries();
        self.index_members(id, Pool::Field, moved_fields)?;
        self.index_members(id, Pool::Method, moved_methods)
    }

    /// Moves the definition of class `id` out of its entry. `decoded_class` is its definition in the input, if the
    /// caller has read it. The caller must store the class again.
    fn take_class(&mut self, id: EntryId, decoded_class: Option<Class>) -> Result<Box<Class>> {
        if let ClassState::Changed(class) = &mut self.entries[id.0].state {
            return Ok(Box::new(std::mem::take(class)));
        }
        match self.member_indices.take_input_class(id).or(decoded_class) {
            Some(class) => Ok(Box::new(class)),
            None => Ok(Box::new(self.load_class(id)?.into_owned())),
        }
    }
}

/// Removes the elements of `members` at the ascending `indices`. Unless `keeps_order` is set, it moves the last
/// members into the gaps, and returns their new indices.
fn remove_at<T>(members: &mut Vec<T>, indices: &[usize], keeps_order: bool) -> Vec<usize> {
    if keeps_order {
        let mut is_kept = (0..).map(|index| indices.binary_search(&index).is_err());
        members.retain(|_| is_kept.next() == Some(true));
        return Vec::new();
    }
    indices.iter().rev().for_each(|&index| _ = members.swap_remove(index));
    indices.iter().copied().filter(|&index| index < members.len()).collect()
}
