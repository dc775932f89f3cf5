//! The limits that bound the time and memory of a search.

/// The maximum length of a selector, in bytes.
pub(crate) const MAX_SELECTOR_LENGTH: usize = 1 << 16;
/// The maximum compiled size of all the regular expressions of one search, in bytes. Each `\w` takes 50 KB,
/// because it covers Unicode.
pub(crate) const MAX_REGEX_SET_SIZE: usize = 256 << 20;
/// The maximum total length of the substrings for which a search builds a DFA, in bytes. Longer ones get a
/// slower but smaller NFA.
pub(crate) const MAX_DFA_PATTERN_BYTES: usize = 1 << 12;

/// The cost of recording that a pool entry matches a filter, in bytes of a budget.
pub(crate) const POOL_MATCH_COST: usize = 12;
/// The cost of reading one member of a class, in bytes of a budget.
pub(crate) const MEMBER_COST: usize = 16;

/// The maximum number of selectors that are matched against the members of a supertype. Beyond it, copying every
/// member is cheaper.
pub(crate) const MAX_SELECTORS_PER_CLASS: usize = 16;

/// The maximum number of classes, or of members with the same name, that are considered for a suggestion.
pub(crate) const MAX_SUGGESTION_CANDIDATES: usize = 2000;
/// The maximum number of names in a suggestion.
pub(crate) const MAX_SUGGESTIONS: usize = 3;
/// The number of trailing characters of a name that are compared for a suggestion. Edit distance takes
/// quadratic time, and qualified names differ most at their ends.
pub(crate) const MAX_COMPARED_CHARS: usize = 160;
/// The maximum number of matches that the error for an ambiguous selector lists.
pub(crate) const MAX_LISTED_MATCHES: usize = 10;
