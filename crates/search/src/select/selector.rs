//! Selectors: smali references with wildcards.

use std::fmt;
use std::str::FromStr;

use dexsmith_base::{ItemRef, LocalBudget};
use dexsmith_dex::{DexFile, FieldIdx, Method, MethodIdx, Mutf8, Mutf8Buf, Pool, Reference, names};

use super::glob::Glob;
use super::{ItemKind, java};
use crate::limits::MAX_SELECTOR_LENGTH;
use crate::{ClassDefLocation, Error, ErrorKind, Program, Result};

/// Selects classes, methods or fields.
///
/// A selector is a smali reference in which `*` matches anything and the trailing parts may be omitted, or the
/// same in Java syntax. A selector that names only classes also selects all their members.
///
/// ```
/// use dexsmith_dex::Mutf8;
/// use dexsmith_search::Selector;
///
/// for text in ["Lcom/example/*;", "com.example.Gate"] {
///     let selector: Selector = text.parse().unwrap();
///     assert!(selector.matches_class(Mutf8::new(b"Lcom/example/Gate;")));
/// }
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Selector {
    text: String,
    /// Every parse of `text`. Java syntax is ambiguous.
    pub(super) patterns: Vec<SelectorPattern>,
}

/// One parse of a selector.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct SelectorPattern {
    pub class: Glob,
    /// The source text of `class`.
    pub class_text: String,
    pub member: Option<MemberPattern>,
}

/// The part of a pattern that follows `->`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct MemberPattern {
    name: Glob,
    ty: MemberTypePattern,
    /// The name as the user wrote it.
    pub name_text: String,
    /// What follows the name, as the user wrote it.
    pub type_text: String,
}

/// The part of a pattern that follows the name of a member.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum MemberTypePattern {
    /// Matches every field and method.
    Any,
    /// Matches a method descriptor.
    Method(Glob),
    /// Matches the type descriptor of a field.
    Field(Glob),
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unquoted = remove_backticks(text.trim());
        let is_smali =
            unquoted.contains(';') || unquoted.contains("->") || unquoted.starts_with('[') || unquoted == "*";
        let smali_patterns = match unquoted.strip_prefix('L') {
            _ if unquoted.is_empty() || unquoted.len() > MAX_SELECTOR_LENGTH => Vec::new(),
            _ if is_smali => vec![unquoted],
            Some(path) if path.contains('/') => vec![unquoted],
            Some(_) if unquoted.ends_with('*') && !unquoted.contains('.') => {
                [unquoted.clone()].into_iter().chain(java::to_smali_patterns(&unquoted)).collect()
            }
            _ => java::to_smali_patterns(&unquoted),
        };
        match smali_patterns.iter().map(|smali| SelectorPattern::parse(smali)).collect::<Option<Vec<_>>>() {
            Some(patterns) if !patterns.is_empty() => Ok(Self { text: text.trim().to_owned(), patterns }),
            _ => Err(Error::new(ErrorKind::Source, format_args!("`{text}` is not a selector")).with_help(
                "write a class as `Lcom/example/Gate;` and a method as `Lcom/example/Gate;->isOpen()Z`, or use Java syntax: `com.example.Gate.isOpen`",
            )),
        }
    }
}

/// Removes the backticks from `text`. In a quoted name, escapes the punctuation that would be selector syntax.
fn remove_backticks(text: &str) -> String {
    let mut unquoted = String::with_capacity(text.len());
    for (index, part) in text.split('`').enumerate() {
        let is_quoted_name = index % 2 == 1 && part.chars().all(names::is_extended_name_char);
        for c in part.chars() {
            match c {
                '(' | ')' | ':' | '#' | ',' | ']' if is_quoted_name => {
                    unquoted += &format!("\\u{:04x}", u32::from(c))
                }
                _ => unquoted.push(c),
            }
        }
    }
    unquoted
}

impl From<&ItemRef> for Selector {
    /// Creates a selector that matches exactly `item`, whatever characters its names contain.
    fn from(item: &ItemRef) -> Self {
        let member = item.member().map(|member| {
            let descriptor = Glob::from_literal(member.descriptor.as_mutf8());
            let (ty, separator) = match item {
                ItemRef::Field(_) => (MemberTypePattern::Field(descriptor), ":"),
                _ => (MemberTypePattern::Method(descriptor), ""),
            };
            MemberPattern {
                name: Glob::from_literal(member.name.as_mutf8()),
                ty,
                name_text: member.name.to_string(),
                type_text: format!("{separator}{}", member.descriptor),
            }
        });
        let class = item.class();
        let pattern =
            SelectorPattern { class: Glob::from_literal(class), class_text: class.to_string(), member };
        Self { text: item.to_string(), patterns: vec![pattern] }
    }
}

impl SelectorPattern {
    fn parse(smali: &str) -> Option<Self> {
        let (class, member) =
            smali.split_once("->").map_or((smali, None), |(class, member)| (class, Some(member)));
        let class_text = match class.replace('.', "/") {
            class if class.is_empty() => "*".to_owned(),
            class if class.ends_with([';', '*']) || class.starts_with('[') => class,
            class if class.starts_with('*') || (class.starts_with('L') && !smali.contains('.')) => {
                class + ";"
            }
            class => format!("L{class};"),
        };
        if !class_text.starts_with(['L', '[', '*']) || class_text.trim_end_matches(';').contains([';', '(']) {
            return None;
        }
        Some(Self { class: Glob::new(&class_text), class_text, member: member.map(MemberPattern::parse) })
    }
}

impl MemberPattern {
    fn parse(text: &str) -> Self {
        let (name_text, type_text) = text.split_at(text.find(['(', ':']).unwrap_or(text.len()));
        let glob_or_wildcard = |text: &str| Glob::new(if text.is_empty() { "*" } else { text });
        let ty = match type_text.strip_prefix(':') {
            _ if type_text.is_empty() => MemberTypePattern::Any,
            Some(field_type) => MemberTypePattern::Field(glob_or_wildcard(field_type)),
            None if type_text.ends_with(')') || !type_text.contains(')') => {
                MemberTypePattern::Method(Glob::new(&format!("{type_text}*")))
            }
            None => MemberTypePattern::Method(Glob::new(type_text)),
        };
        Self {
            name: glob_or_wildcard(name_text),
            ty,
            name_text: name_text.to_owned(),
            type_text: type_text.to_owned(),
        }
    }
}

impl Selector {
    /// Returns true if the selector contains `*`.
    pub fn has_wildcard(&self) -> bool {
        self.text.contains('*')
    }

    /// Returns true if every parse of the selector names a member, so that it never selects a whole class.
    pub fn is_member_selector(&self) -> bool {
        self.patterns.iter().all(|pattern| pattern.member.is_some())
    }

    /// Returns true if some parse names a member `name` without a wildcard. Its class and type may have wildcards.
    pub(crate) fn has_literal_member_name(&self, name: Mutf8<'_>) -> bool {
        self.literal_member_names().any(|literal| literal == Some(name))
    }

    /// Returns true if the selector selects only constructors, which no class inherits.
    pub fn is_constructor_selector(&self) -> bool {
        self.literal_member_names().all(|name| name.is_some_and(|name| name == "<init>"))
    }

    fn literal_member_names(&self) -> impl Iterator<Item = Option<Mutf8<'_>>> {
        self.patterns.iter().map(|pattern| pattern.member.as_ref()?.name.as_literal())
    }

    /// Returns the descriptors of all the classes that the selector can match, or `None` if a class has a wildcard.
    pub fn exact_classes(&self) -> Option<Vec<Mutf8<'_>>> {
        self.patterns.iter().map(|pattern| pattern.class.as_literal()).collect()
    }

    /// Returns the name of each member that the selector can match in `class`, or in any class if that is `None`, with
    /// its type or prototype if that has no wildcard. Returns `None` if it can match a member of any name.
    pub fn list_exact_members(
        &self,
        class: Option<Mutf8<'_>>,
    ) -> Option<Vec<(Mutf8<'_>, Option<Mutf8<'_>>)>> {
        let patterns =
            self.patterns.iter().filter(|pattern| class.is_none_or(|class| pattern.class.matches(class)));
        Option::from_iter(patterns.map(|pattern| {
            let member = pattern.member.as_ref()?;
            let descriptor = match &member.ty {
                MemberTypePattern::Any => None,
                MemberTypePattern::Method(glob) | MemberTypePattern::Field(glob) => glob.as_literal(),
            };
            Some((member.name.as_literal()?, descriptor))
        }))
    }

    /// Returns the selector of some members of the classes that this one selects. `member` is the part of a selector
    /// that follows `->`, or else a whole member selector.
    pub fn select_members(&self, member: &str) -> Result<Self> {
        if member.contains("->") || member.len() > MAX_SELECTOR_LENGTH {
            return member.parse();
        }
        let member_pattern = MemberPattern::parse(&remove_backticks(member));
        let classes = self.patterns.iter().filter(|pattern| pattern.member.is_none());
        let patterns = classes
            .map(|pattern| SelectorPattern { member: Some(member_pattern.clone()), ..pattern.clone() });
        Ok(Self { text: format!("{self}->{member}"), patterns: patterns.collect() })
    }

    /// Returns a copy without the parses that name, with no wildcard, a class for which `class_exists` is false.
    pub(crate) fn without_missing_classes(&self, class_exists: impl Fn(Mutf8<'_>) -> bool) -> Self {
        let patterns =
            self.patterns.iter().filter(|pattern| pattern.class.as_literal().is_none_or(&class_exists));
        Self { text: self.text.clone(), patterns: patterns.cloned().collect() }
    }

    /// Returns true if the selector selects the class with `descriptor` as a whole.
    pub fn matches_class(&self, descriptor: Mutf8<'_>) -> bool {
        self.patterns.iter().any(|pattern| pattern.member.is_none() && pattern.class.matches(descriptor))
    }

    /// Returns true if the selector may select the class with `descriptor`, or any of its members.
    pub fn matches_owner(&self, descriptor: Mutf8<'_>) -> bool {
        self.patterns.iter().any(|pattern| pattern.class.matches(descriptor))
    }

    /// Returns true if the selector selects `field`. An unreadable field is not selected.
    pub fn matches_field(&self, dex: &DexFile<'_>, field: FieldIdx) -> bool {
        let class = dex.field_id(field).and_then(|id| dex.descriptor(id.class));
        class.is_ok_and(|class| self.match_member(Some(class), dex, field.into()).0)
    }

    /// Returns true if the selector selects `method`. An unreadable method is not selected.
    pub fn matches_method(&self, dex: &DexFile<'_>, method: MethodIdx) -> bool {
        self.match_method_with_cost(dex, method).0
    }

    /// Like [`matches_method`](Self::matches_method), but also returns the number of bytes of the method's descriptor
    /// that it formatted, for charging a budget.
    pub fn match_method_with_cost(&self, dex: &DexFile<'_>, method: MethodIdx) -> (bool, usize) {
        let class = dex.method_id(method).and_then(|id| dex.descriptor(id.class));
        class.map_or((false, 0), |class| self.match_member(Some(class), dex, method.into()))
    }

    /// Returns true if the selector would select a member of `class` with the name and type of `member`.
    pub fn matches_member_of(&self, class: Mutf8<'_>, dex: &DexFile<'_>, member: Reference) -> bool {
        self.match_member(Some(class), dex, member).0
    }

    /// Returns true if the selector would select a member with the name and type of `member` in `class`, or in some
    /// class if `class` is `None`.
    pub(crate) fn matches_member_in(
        &self,
        class: Option<Mutf8<'_>>,
        dex: &DexFile<'_>,
        member: Reference,
        budget: &mut LocalBudget<'_>,
    ) -> Result<bool> {
        let (is_match, cost) = self.match_member(class, dex, member);
        budget.charge(cost).map(|()| is_match)
    }

    /// Returns whether `member` matches as a member of `class`, and the number of bytes that it formatted.
    fn match_member(&self, class: Option<Mutf8<'_>>, dex: &DexFile<'_>, member: Reference) -> (bool, usize) {
        let name_and_type = match member.pool {
            Pool::Method => {
                dex.method_id(MethodIdx(member.index)).map(|id| (id.name, Reference::from(id.proto)))
            }
            _ => dex.field_id(FieldIdx(member.index)).map(|id| (id.name, Reference::from(id.ty))),
        };
        let Ok((name, ty)) = name_and_type.and_then(|(name, ty)| Ok((dex.string(name)?, ty))) else {
            return (false, 0);
        };
        let mut cost = 0;
        let mut matches_type = |pattern: &MemberTypePattern| match (pattern, member.pool) {
            (MemberTypePattern::Any, _) => true,
            (MemberTypePattern::Field(glob), Pool::Field) => {
                dex.descriptor(ty.index.into()).is_ok_and(|descriptor| glob.matches(descriptor))
            }
            (MemberTypePattern::Method(glob), Pool::Method) => {
                let mut descriptor = Mutf8Buf::default();
                let is_readable = dex.write_reference(ty, &mut descriptor).is_ok();
                cost += descriptor.as_mutf8().as_bytes().len();
                is_readable && glob.matches(descriptor.as_mutf8())
            }
            _ => false,
        };
        let is_match = self.patterns.iter().any(|pattern| {
            class.is_none_or(|class| pattern.class.matches(class))
                && pattern
                    .member
                    .as_ref()
                    .is_none_or(|member| member.name.matches(name) && matches_type(&member.ty))
        });
        (is_match, cost)
    }

    /// Returns the classes of `program` for which [`matches_owner`](Self::matches_owner) is true.
    pub fn find_candidate_classes(&self, program: &Program<'_>) -> Vec<ClassDefLocation> {
        match self.exact_classes() {
            Some(descriptors) => {
                descriptors.into_iter().filter_map(|descriptor| program.find(descriptor)).collect()
            }
            None => {
                let classes =
                    program.classes().iter().filter(|(descriptor, _)| self.matches_owner(*descriptor));
                classes.map(|&(_, location)| location).collect()
            }
        }
    }

    /// Returns the selected methods of `program`, in file order. Fails with suggestions if there are none.
    pub fn find_methods(&self, program: &Program<'_>) -> Result<Vec<Method>> {
        let mut methods = Vec::new();
        for location in self.find_candidate_classes(program) {
            let is_selected =
                |method: &Method| self.matches_method(&program.files()[location.dex_index], method.id);
            methods.extend(program.class(location)?.methods.into_iter().filter(is_selected));
        }
        if methods.is_empty() {
            Err(self.create_not_found_error(program, ItemKind::Method))
        } else {
            Ok(methods)
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use dexsmith_base::MemberRef;
    use dexsmith_dex::{Interner, build_dex};

    use super::*;

    #[test]
    fn selector_from_item_matches_only_that_item() {
        let mut interner = Interner::default();
        for (name, prototype) in [("run", "()V"), ("run", "(I)V"), ("runAll", "()V")] {
            interner.add_method("La/B;", name, prototype).unwrap();
        }
        let bytes = build_dex(&interner).unwrap();
        let dex = DexFile::parse(&bytes).unwrap();
        let count_matches = |name: &str| {
            let selector = Selector::from(&ItemRef::Method(MemberRef::new("La/B;", name, "()V")));
            dex.indices().filter(|&method| selector.matches_method(&dex, method)).count()
        };
        assert_eq!(["run", "run*", "`run`"].map(count_matches), [1, 0, 0]);
    }
}
