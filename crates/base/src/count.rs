//! Formatting of counts in messages.

use std::fmt;

/// Displays a count with thousands separators: `65,536`.
#[derive(Debug, Clone, Copy)]
pub struct Thousands(pub usize);

impl fmt::Display for Thousands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1000 => f.pad(&self.0.to_string()),
            count => f.pad(&format!("{},{:03}", Self(count / 1000), count % 1000)),
        }
    }
}

/// Formats `count` followed by the matching form of a noun: `1 class`, `2,000 classes`.
pub fn pluralize(count: usize, singular: &str, plural: &str) -> String {
    format!("{} {}", Thousands(count), if count == 1 { singular } else { plural })
}
