//! The limits on the size of inputs.

/// The maximum number of code units in a method whose control-flow graph is exported.
pub(crate) const MAX_GRAPH_CODE_UNITS: usize = 1 << 20;
/// The maximum number of edges in an exported control-flow graph. Switches can share a payload, and blocks a handler
/// list, so edges can far outnumber instructions.
pub(crate) const MAX_GRAPH_EDGES: usize = 1 << 20;
/// The maximum number of characters of a line that DOT and SVG output display.
pub(crate) const MAX_GRAPH_COLUMNS: usize = 160;
/// The maximum number of blocks plus edges in a layered SVG layout.
#[cfg(feature = "svg")]
pub(crate) const MAX_LAYERED_ITEMS: usize = 700;
/// The maximum total number of layers that edges cross in a layered SVG layout. Each crossing adds a dummy node.
#[cfg(feature = "svg")]
pub(crate) const MAX_LAYERED_SPAN: usize = 3000;
/// The maximum width of a layered SVG layout. A large switch can exceed what image viewers support.
#[cfg(feature = "svg")]
pub(crate) const MAX_LAYERED_WIDTH: f64 = 16_000.0;

/// The maximum number of register types that merge comments store for one method: paths times registers.
pub(crate) const MAX_JOIN_TYPES: usize = 1 << 22;
/// The same maximum for each code unit of the method. Real methods are far below it.
pub(crate) const MAX_JOIN_TYPES_PER_CODE_UNIT: usize = 1 << 11;

/// The total inflated size that any archive's DEX files, or any bundle's APKs, may have.
pub(crate) const BASE_INFLATED_SIZE: u64 = 256 << 20;

/// The inflated bytes that each byte of the archive adds to [`BASE_INFLATED_SIZE`]. Real code inflates to about
/// three times its compressed size.
pub(crate) const MAX_INFLATION_RATIO: u64 = 16;

/// The total size of a bundle's compressed APKs that are inflated in memory. The others go to temporary files.
pub(crate) const MAX_INFLATED_APKS_IN_MEMORY: u64 = 64 << 20;

/// The total size of the inflated DEX files that a search caches between its passes. The others are inflated again.
pub(crate) const MAX_CACHED_DEX_SIZE: u64 = 64 << 20;

/// The maximum number of lines for the histogram diff, which gives more readable hunks but can take quadratic time.
pub(crate) const MAX_HISTOGRAM_LINES: usize = 4096;
/// The maximum number of lines for Myers's diff, which is not linear either. A longer range is shown as one change.
pub(crate) const MAX_ALIGNED_LINES: usize = 65_536;

/// The maximum number of findings that one check of the app as a whole reports.
pub(crate) const MAX_APP_FINDINGS: usize = 200;

/// The maximum number of files that `decode` warns about by name.
pub(crate) const MAX_LISTED_TREE_WARNINGS: usize = 20;

/// Maximum number of strings in code that are listed after a change of the package name.
pub const MAX_STALE_NAME_WARNINGS: usize = 20;
