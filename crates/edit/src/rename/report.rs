//! The summary of a rename.

use std::fmt::{self, Display};

use dexsmith_base::escape_control_chars;
use serde::Serialize;

/// The summary of a rename. It identifies classes and members by their old names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RenameReport {
    /// The number of app classes that were renamed.
    #[serde(rename = "classes")]
    pub class_count: usize,
    /// The number of app fields that were renamed.
    #[serde(rename = "fields")]
    pub field_count: usize,
    /// The number of app methods that were renamed.
    #[serde(rename = "methods")]
    pub method_count: usize,
    /// The number of manifest attributes that were updated.
    #[serde(rename = "components")]
    pub component_count: usize,
    /// The number of names that were updated in XML resources and service files.
    #[serde(rename = "resource_names")]
    pub resource_name_count: usize,
    /// The renames that the mapping requests but that were not applied.
    #[serde(rename = "kept")]
    pub skipped: Vec<SkippedRename>,
    /// The classes and members that became public, because a class that accesses or overrides them is no longer in
    /// their package.
    pub made_public: Vec<String>,
    /// The references to old names that cannot be rewritten.
    #[serde(rename = "leftovers")]
    pub stale_references: Vec<StaleReference>,
}

/// A rename that the mapping requests but that was not applied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkippedRename {
    /// The class or member, as a smali reference.
    pub item: String,
    /// The name that the mapping requests, unless it requests several.
    #[serde(rename = "wanted")]
    pub requested_name: Option<String>,
    /// The reason, which may concern another method in the item's override group.
    pub reason: SkipReason,
}

/// The reason why a class or member is not renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SkipReason {
    /// The mapping has several names for the item, or several members match one entry.
    Ambiguous,
    /// The name would duplicate another, create an override, or change what a reference resolves to.
    Collision,
    /// The item belongs to a library or to the platform, or overrides a method that does.
    Library,
    /// Reflection may look the item up by its old name, in a string that cannot be changed.
    Reflection,
    /// One of the app's libraries binds a native method by the item's old name.
    Native,
    /// The name is not valid in a DEX file or in the manifest.
    Invalid,
}

/// A reference to an old name that remains, and may no longer resolve.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StaleReference {
    /// The archive entry, DEX file or method that contains the reference.
    #[serde(rename = "place")]
    pub location: String,
    /// A description of the reference, as a clause whose subject is `location`.
    #[serde(rename = "problem")]
    pub message: String,
}

impl StaleReference {
    pub(super) fn new(location: impl Display, message: impl Display) -> Self {
        Self { location: escape_control_chars(location), message: escape_control_chars(message) }
    }
}

impl Display for StaleReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.location, self.message)
    }
}

impl Display for SkippedRename {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (item, name) = (&self.item, self.requested_name.as_deref().unwrap_or_default());
        match self.reason {
            SkipReason::Ambiguous => write!(f, "{item}: the mapping is ambiguous"),
            SkipReason::Collision => write!(f, "{item}: the name {name} would collide"),
            SkipReason::Library => write!(f, "{item}: it is, or overrides, a library or platform definition"),
            SkipReason::Reflection => write!(f, "{item}: reflection may look it up by this name"),
            SkipReason::Native => write!(f, "{item}: a library binds a native method by this name"),
            SkipReason::Invalid => write!(f, "{item}: {name} is not a valid name here"),
        }
    }
}
