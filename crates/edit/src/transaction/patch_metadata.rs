//! What a patch states about the app and the device, beyond its changes.

use dexsmith_search::Selector;
use foldhash::HashSet;

/// The statements of a patch that validation depends on.
#[derive(Debug, Default)]
pub(crate) struct PatchMetadata {
    /// The selectors of the `.extern` lines: what a device has, although no known class declares it.
    pub externs: Vec<Selector>,
    /// The descriptors of the classes that a block names without a wildcard.
    pub named_classes: HashSet<Box<[u8]>>,
}
