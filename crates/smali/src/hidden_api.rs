//! The keywords for the platform's hidden-API flags.

/// The restriction keywords, indexed by the lowest three bits of the flags.
pub(crate) const RESTRICTIONS: [&str; 7] = [
    "whitelist",
    "greylist",
    "blacklist",
    "greylist-max-o",
    "greylist-max-p",
    "greylist-max-q",
    "greylist-max-r",
];

/// The prefix of a word that gives all flags as a hex number, as in `hiddenapi-0x27`. It is written only if the
/// keywords can't express them. Google's smali lacks it.
pub(crate) const NUMBER_PREFIX: &str = "hiddenapi-0x";

/// The domain keywords, each with its single bit above the restriction bits.
pub(crate) const DOMAINS: [(&str, u32); 2] = [("core-platform-api", 0x8), ("test-api", 0x10)];
