//! The errors for a selector that matches nothing, or more than the one item that is required.

use dexsmith_base::{Error, ErrorKind, ItemRef, Result};
use dexsmith_dex::{Class, DexFile, Mutf8, Mutf8Buf, Pool, Reference, TypeIdx};

use super::Selector;
use super::suggestions::{QualifiedName, format_suggestions};
use crate::Program;
use crate::limits::{MAX_LISTED_MATCHES, MAX_SUGGESTION_CANDIDATES};

/// The kind of item that a selector is expected to match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "self-explanatory")]
pub enum ItemKind {
    Class,
    Method,
    Field,
    /// A class, a method or a field.
    Any,
}

impl ItemKind {
    fn includes(self, kind: Self) -> bool {
        self == kind || self == Self::Any
    }

    /// Returns the singular and the plural noun.
    fn nouns(self) -> (&'static str, &'static str) {
        match self {
            Self::Class => ("class", "classes"),
            Self::Method => ("method", "methods"),
            Self::Field => ("field", "fields"),
            Self::Any => ("class or member", "classes or members"),
        }
    }
}

impl Selector {
    /// Returns the only element of `matches`. Otherwise returns an error that lists the first few, each formatted
    /// by `format_match`.
    pub fn expect_single_match<T>(
        &self,
        matches: Vec<T>,
        kind: ItemKind,
        format_match: impl Fn(&T) -> String,
    ) -> Result<T> {
        <[T; 1]>::try_from(matches).map(|[single]| single).map_err(|matches| {
            let error = Error::invalid_operation(format_args!(
                "`{self}` matches {} {}",
                matches.len(),
                kind.nouns().1
            ));
            let listed = matches.iter().take(MAX_LISTED_MATCHES).map(format_match);
            listed.fold(error, Error::with_note).with_help("name one of them in full")
        })
    }

    /// Returns the error for matching no item of `kind` that `program` defines, with similar names as suggestions.
    pub fn create_not_found_error(&self, program: &Program<'_>, kind: ItemKind) -> Error {
        self.create_not_found_error_in(program, kind, |name| find_members_named(program, name, kind))
    }

    /// Like [`create_not_found_error`](Self::create_not_found_error), but also suggests members that `program` only references.
    pub fn create_not_referenced_error(&self, program: &Program<'_>, kind: ItemKind) -> Error {
        self.create_not_found_error_in(program, kind, |name| {
            let references = find_references_named(program, name, kind).take(MAX_SUGGESTION_CANDIDATES);
            references.filter_map(|(dex, _, member)| dex.item_ref(member).ok()).collect()
        })
    }

    fn create_not_found_error_in(
        &self,
        program: &Program<'_>,
        kind: ItemKind,
        members_named: impl FnOnce(&str) -> Vec<ItemRef>,
    ) -> Error {
        let classes = program.classes().iter().map(|&(descriptor, _)| descriptor).enumerate();
        self.create_not_found_error_with(
            kind,
            classes,
            |class_index| list_members_at(program, class_index, kind),
            members_named,
        )
    }

    /// Returns the error for matching no item of `kind`, with suggestions from the caller's own set of classes.
    ///
    /// `classes` yields an index and the descriptor of each class. `class_members(index)` lists the members of one
    /// class, and `members_named(name)` lists the members with that name in all classes.
    pub fn create_not_found_error_with<'c>(
        &self,
        kind: ItemKind,
        classes: impl Iterator<Item = (usize, Mutf8<'c>)> + Clone,
        class_members: impl Fn(usize) -> Vec<ItemRef>,
        members_named: impl FnOnce(&str) -> Vec<ItemRef>,
    ) -> Error {
        let error = Error::new(ErrorKind::NotFound, format_args!("no {} matches `{self}`", kind.nouns().0));
        let Some(pattern) = self.patterns.last() else { return error };
        let requested = [QualifiedName::from_pattern(pattern)];
        let simple_name = &requested[0].simple_name;
        let suggest_members = |members: &mut dyn Iterator<Item = ItemRef>| {
            format_suggestions(&requested, members.map(|member| QualifiedName::from_item(&member)))
        };
        let mut owners =
            classes.clone().filter(|&(_, descriptor)| pattern.class.matches(descriptor)).peekable();
        let help = if pattern.member.is_some() && kind != ItemKind::Class && owners.peek().is_some() {
            // The class exists, so suggest its similar members, or else members of that name in other classes.
            suggest_members(
                &mut owners.take(MAX_SUGGESTION_CANDIDATES).flat_map(|(index, _)| class_members(index)),
            )
            .or_else(|| suggest_members(&mut members_named(simple_name).into_iter()))
        } else {
            let class_names = classes.map(|(_, descriptor)| QualifiedName::from_descriptor(descriptor));
            let is_class_name = kind.includes(ItemKind::Class)
                && class_names.clone().any(|class| class.simple_name == *simple_name);
            let mut members = if is_class_name { Vec::new() } else { members_named(simple_name) };
            if pattern.member.is_some() {
                // Assume that only the package is missing or wrong.
                let class = QualifiedName::from_class_pattern(pattern).simple_name;
                members.retain(|member| QualifiedName::from_descriptor(member.class()).simple_name == class);
            }
            if members.is_empty() {
                format_suggestions(
                    &Vec::from_iter(self.patterns.iter().map(QualifiedName::from_class_pattern)),
                    class_names,
                )
            } else {
                suggest_members(&mut members.into_iter())
            }
        };
        help.into_iter().fold(error, Error::with_help)
    }
}

/// Returns the readable members of `class` that are of `kind`. `sources` is indexed by the class's source ids.
pub fn list_members(sources: &[DexFile<'_>], class: &Class, kind: ItemKind) -> Vec<ItemRef> {
    let fields = class.fields.iter().take_while(|_| kind.includes(ItemKind::Field));
    let methods = class.methods.iter().take_while(|_| kind.includes(ItemKind::Method));
    let fields = fields.map(|field| sources[field.source.index()].item_ref(field.id));
    let methods = methods.map(|method| sources[method.source.index()].item_ref(method.id));
    fields.chain(methods).flatten().collect()
}

fn list_members_at(program: &Program<'_>, class_index: usize, kind: ItemKind) -> Vec<ItemRef> {
    let class = program.class(program.classes()[class_index].1);
    class.map_or(Vec::new(), |class| list_members(program.files(), &class, kind))
}

/// Returns members of `kind` with this `name` that `program` defines. It examines at most 2,000 references.
pub fn find_members_named(program: &Program<'_>, name: &str, kind: ItemKind) -> Vec<ItemRef> {
    let class_indices = find_references_named(program, name, kind)
        .filter_map(|(dex, class, _)| program.find_class_index(dex.descriptor(class).ok()?));
    let mut class_indices = Vec::from_iter(class_indices.take(MAX_SUGGESTION_CANDIDATES));
    class_indices.sort_unstable();
    class_indices.dedup();
    let members =
        class_indices.into_iter().flat_map(|class_index| list_members_at(program, class_index, kind));
    members.filter(|item| item.member().is_some_and(|member| member.name.as_mutf8() == name)).collect()
}

/// Returns the pool entries of `kind` with this `name`, each with its file and its class.
fn find_references_named<'p>(
    program: &'p Program<'_>,
    name: &str,
    kind: ItemKind,
) -> impl Iterator<Item = (&'p DexFile<'p>, TypeIdx, Reference)> {
    let name = Mutf8Buf::from(name);
    let is_of_kind =
        move |pool| kind.includes(if pool == Pool::Field { ItemKind::Field } else { ItemKind::Method });
    let files = program.files().iter().filter_map(move |dex| Some((dex, dex.find_string(name.as_mutf8())?)));
    files.flat_map(move |(dex, name_index)| {
        let entries =
            dex.member_ids().filter(move |&(_, name, entry)| name == name_index && is_of_kind(entry.pool));
        entries.map(move |(class, _, entry)| (dex, class, entry))
    })
}
