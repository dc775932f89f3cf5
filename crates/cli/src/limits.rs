//! Limits of the command.

/// Maximum number of threads. A larger `--jobs` is clamped, because it would only exhaust system resources.
pub const MAX_JOBS: usize = 256;

/// Maximum number of items in a list of a text report. The rest are counted, and `--json` lists all of them.
pub const MAX_LISTED_ITEMS: usize = 20;
