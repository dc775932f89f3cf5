//! Machine-readable diagnostic codes.

use std::fmt;

use super::Rule;

/// The kind of problem that a [`Diagnostic`](super::Diagnostic) reports.
///
/// A problem has a code of its own only if a caller can act on it, as the command does when it suggests a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiagnosticCode {
    /// A verifier finding: a violation of one of Android's rules.
    Rule(Rule),
    /// A file could not be read or written.
    Io,
    /// A DEX file, an archive or a resource is malformed.
    MalformedInput,
    /// The input is a kind of file that the operation does not read.
    UnsupportedFormat,
    /// The input is one binary XML file, and the operation needs code or an archive.
    BinaryXmlInput,
    /// The input is smali text, and the operation needs compiled code.
    SourceTextInput,
    /// The command line cannot be parsed.
    InvalidArguments,
    /// The output has a different signer from the input, so Android rejects it as an update.
    SignerChanged,
    /// A DEX header is malformed, and was recovered in memory.
    MalformedHeader,
    /// A DEX file is malformed beyond its header, which is all that a repair restores.
    UnrepairableInput,
    /// A DEX file has a packer's traces: bytes outside its sections, or false debug info offsets.
    PackedInput,
    /// Relinking would break what a packer added to a DEX file.
    UnsafeRelink,
    /// The input has another format, and was converted in memory.
    ConvertedInput,
    /// A class is too malformed or too large to disassemble.
    UnprintableClass,
    /// An input exceeds a size or work limit.
    LimitExceeded,
    /// A part of the input is ignored, as it is by Android.
    IgnoredInput,
    /// Smali, a patch, a selector or a mapping has a syntax or semantic error.
    InvalidSource,
    /// A patch directive occurs in a file that is assembled as plain smali.
    PatchInClassSource,
    /// A class or member is defined more than once.
    DuplicateDefinition,
    /// A selector or a name matches nothing.
    NotFound,
    /// The string constant that a patch replaces does not occur.
    StringNotFound,
    /// An action of a patch applies to none of the methods that it must change.
    UnmatchedAction,
    /// An operation, or an action of a patch, changes nothing.
    NoEffect,
    /// The requested operation is invalid or unsupported for the inputs.
    InvalidOperation,
    /// An edit replaces a native method that a library may bind with `RegisterNatives`.
    NativeBinding,
    /// Two inputs of a merge define the same class differently.
    MergeConflict,
    /// A pool has more entries than its indices can address.
    PoolOverflow,
    /// Classes must move to a second DEX file, which Android loads only from API level 21.
    MultidexUnsupported,
    /// The output needs a higher minimum API level than the app has.
    ApiLevelTooLow {
        /// The lowest API level that can load the output.
        required: u32,
    },
    /// Adding a DEX entry would make Android load an existing entry that it ignores now.
    StrayDexEntry {
        /// The 0-based multidex index of the existing entry.
        index: usize,
    },
    /// An APK cannot be written from DEX input without an archive.
    ArchiveRequired,
    /// An existing output file differs from what would be written to it.
    OutputConflict,
    /// Two classes map to the same file name on this file system.
    FileNameCollision,
    /// The output was adjusted, and differs from what was requested.
    OutputAdjusted,
    /// Android would reject the output.
    VerificationFailed,
    /// New code references a class or a member that is missing, or that it cannot use.
    UnresolvedReference,
    /// Android would reject the output because of a DEX file that the edit did not change.
    UnloadableInput,
    /// More verifier findings exist than are listed.
    OmittedFindings,
    /// The options that select a signing key are inconsistent.
    InvalidKeyOptions,
    /// A key store has several keys, and no alias was given.
    AmbiguousKey,
    /// No signing key was given, and the debug key cannot be created.
    NoDefaultKey,
}

impl DiagnosticCode {
    /// The stable kebab-case name, such as `not-found`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Rule(rule) => rule.name(),
            Self::Io => "io",
            Self::MalformedInput => "malformed-input",
            Self::UnsupportedFormat => "unsupported-format",
            Self::BinaryXmlInput => "binary-xml-input",
            Self::SourceTextInput => "source-text-input",
            Self::InvalidArguments => "invalid-arguments",
            Self::SignerChanged => "signer-changed",
            Self::MalformedHeader => "malformed-header",
            Self::UnrepairableInput => "unrepairable-input",
            Self::PackedInput => "packed-input",
            Self::UnsafeRelink => "unsafe-relink",
            Self::ConvertedInput => "converted-input",
            Self::UnprintableClass => "unprintable-class",
            Self::LimitExceeded => "limit-exceeded",
            Self::IgnoredInput => "ignored-input",
            Self::InvalidSource => "invalid-source",
            Self::PatchInClassSource => "patch-in-class-source",
            Self::DuplicateDefinition => "duplicate-definition",
            Self::NotFound => "not-found",
            Self::StringNotFound => "string-not-found",
            Self::UnmatchedAction => "unmatched-action",
            Self::NoEffect => "no-effect",
            Self::InvalidOperation => "invalid-operation",
            Self::NativeBinding => "native-binding",
            Self::MergeConflict => "merge-conflict",
            Self::PoolOverflow => "pool-overflow",
            Self::MultidexUnsupported => "multidex-unsupported",
            Self::ApiLevelTooLow { .. } => "api-level-too-low",
            Self::StrayDexEntry { .. } => "stray-dex-entry",
            Self::ArchiveRequired => "archive-required",
            Self::OutputConflict => "output-conflict",
            Self::FileNameCollision => "file-name-collision",
            Self::OutputAdjusted => "output-adjusted",
            Self::VerificationFailed => "verification-failed",
            Self::UnresolvedReference => "unresolved-reference",
            Self::UnloadableInput => "unloadable-input",
            Self::OmittedFindings => "omitted-findings",
            Self::InvalidKeyOptions => "invalid-key-options",
            Self::AmbiguousKey => "ambiguous-key",
            Self::NoDefaultKey => "no-default-key",
        }
    }
}

impl From<Rule> for DiagnosticCode {
    fn from(rule: Rule) -> Self {
        Self::Rule(rule)
    }
}

impl fmt::Display for DiagnosticCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
