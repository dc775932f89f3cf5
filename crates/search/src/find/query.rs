//! Queries and their filters.

use std::fmt;
use std::str::FromStr;

use dexsmith_dex::{Mutf8Buf, Pool};

use super::Number;
use crate::{Error, ErrorKind, ResourceSelector, Result, Selector};

/// Selects the methods that match all its filters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Query {
    /// The filters. Each may be matched by a different instruction.
    pub filters: Vec<Filter>,
}

impl FromIterator<Filter> for Query {
    fn from_iter<I: IntoIterator<Item = Filter>>(filters: I) -> Self {
        Self { filters: filters.into_iter().collect() }
    }
}

impl Query {
    /// Returns this query with its string, regex and text filters made case-insensitive.
    pub fn ignore_case(self) -> Self {
        let ignore_case = |pattern: Pattern| Pattern(format!("(?i){}", pattern.0));
        let filters = self.filters.into_iter().map(|filter| match filter {
            Filter::String(text) => {
                Filter::Regex(ignore_case(Pattern::from_literal(&text.as_mutf8().to_str_lossy())))
            }
            Filter::Regex(pattern) => Filter::Regex(ignore_case(pattern)),
            Filter::Text(pattern) => Filter::Text(ignore_case(pattern)),
            other => other,
        });
        filters.collect()
    }
}

/// One condition on a method.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The method loads a string that contains this text.
    String(Mutf8Buf),
    /// The method loads a string in which this regular expression finds a match.
    Regex(Pattern),
    /// The method contains this number as a literal, a switch key or an element of array data.
    Number(Number),
    /// The method calls a selected method, possibly through a class that inherits it.
    Calls(Selector),
    /// The method reads a selected field, possibly through a class that inherits it.
    Reads(Selector),
    /// The method writes a selected field, possibly through a class that inherits it.
    Writes(Selector),
    /// The method references a selected member, or names a selected class in an operand or a handler.
    Uses(Selector),
    /// The method's class extends or implements a selected class, directly or transitively.
    Extends(Selector),
    /// The method loads a string in which this pattern finds a match, or the ID of a resource, an XML file or a view
    /// that shows such a string.
    Text(Pattern),
    /// The method loads the ID of a selected resource, or of a resource, an XML file or a view that uses one.
    Resource(ResourceSelector),
}

impl Filter {
    /// Returns the selector, if the filter matches references to members.
    pub(super) fn member_selector(&self) -> Option<&Selector> {
        match self {
            Self::Calls(selector) | Self::Reads(selector) | Self::Writes(selector) | Self::Uses(selector) => {
                Some(selector)
            }
            Self::String(_) | Self::Regex(_) | Self::Number(_) | Self::Extends(_) => None,
            Self::Text(_) | Self::Resource(_) => None,
        }
    }

    /// Returns the [`member_selector`](Self::member_selector), unless it selects only constructors.
    pub(super) fn inheritable_member_selector(&self) -> Option<&Selector> {
        self.member_selector().filter(|selector| !selector.is_constructor_selector())
    }

    /// Returns the selector, if the filter applies to entries of `pool`, which is the field or the method pool.
    pub(super) fn get_selector_for_pool(&self, pool: Pool) -> Option<&Selector> {
        match (self, pool) {
            (Self::Calls(selector), Pool::Method)
            | (Self::Reads(selector) | Self::Writes(selector), Pool::Field)
            | (Self::Uses(selector), _) => Some(selector),
            _ => None,
        }
    }

    /// Returns true if a write of a selected field, or a read if `is_write` is false, matches the filter.
    pub(super) fn accepts_field_access(&self, is_write: bool) -> bool {
        !matches!(
            (self, is_write),
            (Self::Reads(_) | Self::Text(_) | Self::Resource(_), true) | (Self::Writes(_), false)
        )
    }
}

/// Formats the filter in the syntax of a patch's `.where` clause.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::String(text) => write!(f, "string {text:?}"),
            Self::Regex(pattern) => write!(f, "regex {:?}", pattern.as_str()),
            Self::Number(number) => write!(f, "number {number}"),
            Self::Calls(selector) => write!(f, "calls {selector}"),
            Self::Reads(selector) => write!(f, "reads {selector}"),
            Self::Writes(selector) => write!(f, "writes {selector}"),
            Self::Uses(selector) => write!(f, "uses {selector}"),
            Self::Extends(selector) => write!(f, "extends {selector}"),
            Self::Text(pattern) => write!(f, "text {:?}", pattern.as_str()),
            Self::Resource(selector) => write!(f, "resource {selector}"),
        }
    }
}

/// A regular expression in the syntax of the `regex` crate. Matching takes linear time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Pattern(String);

/// A compiled [`Pattern`].
#[derive(Debug, Clone)]
pub struct TextMatcher(regex::Regex);

impl TextMatcher {
    /// Returns true if the pattern matches anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl Pattern {
    /// Creates a pattern that matches `text` literally.
    pub fn from_literal(text: &str) -> Self {
        Self(regex::escape(text))
    }

    /// Compiles the pattern. Fails if the automaton is too large.
    pub fn compile(&self) -> Result<TextMatcher> {
        regex::Regex::new(&self.0).map(TextMatcher).map_err(Error::invalid_operation)
    }

    /// Returns the source text of the expression.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        regex::Regex::new(text).map(|_| Self(text.to_owned())).map_err(|error| {
            let error = error.to_string();
            let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::new(ErrorKind::Source, format_args!("`{text}` is not a regular expression: {reason}"))
        })
    }
}
