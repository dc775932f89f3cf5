//! The identifiers of the verifier's rules.

use std::fmt;

macro_rules! define_rules {
    ($($variant:ident = $name:literal,)*) => {
        /// A rule that the verifier checks. `docs/verify.md` describes the rules by name.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The stable kebab-case name, such as `string-order`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

define_rules! {
    // Header
    Magic = "magic",
    Version = "version",
    Truncated = "truncated",
    Checksum = "checksum",
    EndianTag = "endian-tag",
    FileSize = "file-size",
    HeaderSize = "header-size",
    HeaderRange = "header-range",
    DataRange = "data-range",
    PoolSize = "pool-size",
    Container = "container",
    TrailingBytes = "trailing-bytes",

    // Map and sections
    MapMissing = "map-missing",
    MapRange = "map-range",
    MapType = "map-type",
    MapOrder = "map-order",
    MapHeader = "map-header",
    EmptySection = "empty-section",
    SectionOverlap = "section-overlap",
    Alignment = "alignment",
    Padding = "padding",
    ItemOffset = "item-offset",
    UnreadableItem = "unreadable-item",
    Limit = "limit",

    // Pools
    StringEncoding = "string-encoding",
    StringLength = "string-length",
    Descriptor = "descriptor",
    Shorty = "shorty",
    MemberName = "member-name",
    TypeKind = "type-kind",
    IndexRange = "index-range",
    HandleKind = "handle-kind",
    CallSite = "call-site",
    StringOrder = "string-order",
    TypeOrder = "type-order",
    ProtoOrder = "proto-order",
    FieldOrder = "field-order",
    MethodOrder = "method-order",

    // Class definitions
    ClassOrder = "class-order",
    DuplicateClass = "duplicate-class",
    DuplicateInterface = "duplicate-interface",
    SelfInheritance = "self-inheritance",
    ForeignMember = "foreign-member",
    DuplicateMember = "duplicate-member",
    MemberList = "member-list",
    MethodBody = "method-body",
    InitializerSignature = "initializer-signature",
    StaticValues = "static-values",
    HiddenApi = "hidden-api",

    // Access flags
    UnknownFlags = "unknown-flags",
    Visibility = "visibility",
    FieldFlags = "field-flags",
    ConstructorFlags = "constructor-flags",
    AbstractFlags = "abstract-flags",
    InterfaceMember = "interface-member",

    // Other items
    FrameSize = "frame-size",
    TryRange = "try-range",
    TryOrder = "try-order",
    HandlerOffset = "handler-offset",
    HandlerAddress = "handler-address",
    DebugInfo = "debug-info",
    AnnotationVisibility = "annotation-visibility",
    AnnotationOrder = "annotation-order",
    ElementOrder = "element-order",
    DirectoryOrder = "directory-order",

    // Class linking
    ClassFlags = "class-flags",
    Superclass = "superclass",
    Interface = "interface",
    InterfaceMethod = "interface-method",
    InheritanceCycle = "inheritance-cycle",
    FinalOverride = "final-override",
    ClassAccess = "class-access",
    NativeAnnotation = "native-annotation",
    RecordAnnotation = "record-annotation",

    // Instruction encoding, checked in unreachable code too
    BadInstruction = "bad-instruction",
    RegisterRange = "register-range",
    BadTarget = "bad-target",
    BadPayload = "bad-payload",
    BadTry = "bad-try",
    FieldOpcode = "field-opcode",
    OperandType = "operand-type",
    EmptyCode = "empty-code",
    UnreadableCode = "unreadable-code",

    // Register types
    UndefinedRegister = "undefined-register",
    RegisterConflict = "register-conflict",
    RegisterType = "register-type",
    SplitPair = "split-pair",
    UninitializedObject = "uninitialized-object",
    FieldOwner = "field-owner",
    ArrayWidth = "array-width",

    // Calls
    ArgumentCount = "argument-count",
    ResultKind = "result-kind",
    StrayMoveResult = "stray-move-result",
    InitializerCall = "initializer-call",
    PrivateCall = "private-call",
    NotPolymorphic = "not-polymorphic",

    // Control flow
    ReturnKind = "return-kind",
    ConstructorReturn = "constructor-return",
    FallsOffEnd = "falls-off-end",
    RunsIntoData = "runs-into-data",
    StrayMoveException = "stray-move-exception",
    NotThrowable = "not-throwable",
    MonitorHandler = "monitor-handler",

    // Instructions that pass verification but throw at run time
    MissingMember = "missing-member",
    MissingClass = "missing-class",
    MemberKind = "member-kind",
    MemberAccess = "member-access",
    AbstractInstance = "abstract-instance",
    FilledArray = "filled-array",
    UnbalancedMonitor = "unbalanced-monitor",

    // Edits
    ApiLevel = "api-level",
    ShadowedClass = "shadowed-class",

    // APK signatures
    SchemeMissing = "scheme-missing",
    SchemeStripped = "scheme-stripped",
    MalformedSignature = "malformed-signature",
    InvalidSignature = "invalid-signature",
    DigestMismatch = "digest-mismatch",
    UnsignedEntry = "unsigned-entry",
    SignatureApiLevel = "signature-api-level",
    SignerMismatch = "signer-mismatch",
    InvalidLineage = "invalid-lineage",

    // The app as a whole. `is_about_app` depends on the first and the last of these.
    ManifestClass = "manifest-class",
    ResourceClass = "resource-class",
    ClickHandler = "click-handler",
    IsolatedSplit = "isolated-split",
    InvalidManifest = "invalid-manifest",
    HasCode = "has-code",
    EntryStorage = "entry-storage",
    NativeLibrary = "native-library",
    ResourceFile = "resource-file",
    MissingSplit = "missing-split",
    TestOnly = "test-only",
    TargetSdk = "target-sdk",
    SharedUser = "shared-user",

    // Anomalies that Android accepts
    Signature = "signature",
    SourceFile = "source-file",
    RepeatedMember = "repeated-member",

    // Limits of the verifier
    NotChecked = "not-checked",
    TooMany = "too-many",
}

impl Rule {
    /// Returns true if the rule concerns an app as a whole, and not one DEX file.
    pub const fn is_about_app(self) -> bool {
        Self::ManifestClass as u8 <= self as u8 && self as u8 <= Self::SharedUser as u8
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_documented() {
        let documentation = include_str!("../../../../docs/verify.md");
        for rule in Rule::ALL {
            assert!(documentation.contains(&format!("`{rule}`")), "docs/verify.md does not list `{rule}`");
        }
    }
}
