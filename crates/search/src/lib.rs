//! Selectors that name classes and members, and queries that find code by its content.

mod find;
mod limits;
mod select;

use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{Error, ErrorKind, Result};
pub use find::{
    DexStream, DexVisitor, Filter, Hit, Match, MatchDetail, MatchKind, MatchedFilters, Matcher, Number,
    Pattern, Query, ResourceTarget, Search, TextMatcher, find_callees,
};
pub use select::{
    ItemKind, ResourceSelector, Selector, find_members_named, list_members, suggest_items, suggest_paths,
};
