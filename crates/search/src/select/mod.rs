//! Selectors, and the errors for a selector that matches nothing or is ambiguous.

mod errors;
mod glob;
mod java;
mod resource;
mod selector;
mod suggestions;

pub use errors::{ItemKind, find_members_named, list_members};
pub use resource::ResourceSelector;
pub use selector::Selector;
pub use suggestions::{suggest_items, suggest_paths};
