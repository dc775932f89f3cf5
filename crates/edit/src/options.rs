//! The options that every edit takes.

use dexsmith_dex::Version;

/// The target API level and the verification policy of an edit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub struct EditOptions {
    /// The lowest API level that must load the result. `None` means the app's minSdk.
    pub api: Option<u32>,
    /// How verifier errors in the result are handled.
    pub verify: VerifyMode,
    /// If true, assembling a class that defines a member in several ways uses the first definition, as smali does,
    /// and warns instead of failing.
    pub allow_conflicting_members: bool,
    /// How references in new code that do not resolve are handled.
    pub missing_references: MissingReferences,
}

dexsmith_base::impl_setters!(EditOptions {
    with_api => api: Option<u32>,
    with_verify => verify: VerifyMode,
    with_allow_conflicting_members => allow_conflicting_members: bool,
    with_missing_references => missing_references: MissingReferences,
});

impl EditOptions {
    /// Returns the version of a newly assembled DEX: 035 by default, or, as in smali, the newest version up to
    /// 039 that `api` can load.
    pub(crate) fn new_dex_version(&self) -> Version {
        self.api.map_or(Version::V035, Version::newest_for_api).min(Version::V039)
    }
}

/// How an edit handles verifier errors that its input did not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum VerifyMode {
    /// The edit fails, and the app is unchanged.
    #[default]
    Deny,
    /// The edit applies, and reports the errors as warnings.
    Warn,
    /// The result is not verified.
    Skip,
}

/// How an edit handles a reference in new code that resolves nowhere, or that its instruction cannot use. One that
/// the input already makes, or that the patch declares with `.extern`, is always accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum MissingReferences {
    /// It is an error.
    #[default]
    Deny,
    /// It is a warning.
    Warn,
    /// Whatever is not known is assumed to be on the device, as [verification](dexsmith_verify) assumes.
    Ignore,
}
