//! Finds code by its content: the implementation of `find` and of a patch's fingerprints.
//!
//! A [`Search`] prepares any number of queries for one app. A [`Matcher`] evaluates them against the pools of
//! one DEX file. After that, testing an instruction is one table lookup, regardless of the number of queries.

mod callees;
mod inheritance;
mod matcher;
mod name_index;
mod number;
mod pool_matches;
mod query;
mod report;
mod resources;
mod search;
mod strings;

pub use callees::find_callees;
pub use inheritance::{DexStream, DexVisitor};
pub use matcher::{MatchedFilters, Matcher};
pub use number::Number;
pub use query::{Filter, Pattern, Query, TextMatcher};
pub use report::{Hit, Match, MatchDetail, MatchKind};
pub use resources::ResourceTarget;
pub use search::Search;
