//! The keys of XML attributes, and constants for those of the manifest that code refers to.

/// The XML namespace of framework attributes.
pub const ANDROID_NAMESPACE: &str = "http://schemas.android.com/apk/res/android";

/// The XML namespace of the app's own attributes.
pub const APP_NAMESPACE: &str = "http://schemas.android.com/apk/res-auto";

/// The key by which Android looks up an attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attr<'a> {
    /// A resource ID.
    Android(u32),
    /// A name without a namespace.
    Plain(&'a str),
}

impl<'a> Attr<'a> {
    /// The name of the attribute, without a prefix.
    pub fn name(self) -> &'a str {
        match self {
            Self::Android(id) => crate::framework::find_by_id(id).map_or("", |attribute| attribute.name),
            Self::Plain(name) => name,
        }
    }
}

macro_rules! attributes {
    ($($id:literal $name:ident => $constant:ident,)*) => {
        $(#[doc = concat!("`android:", stringify!($name), "`")] pub const $constant: Attr = Attr::Android($id);)*

        #[test]
        fn constants_match_the_framework() {
            $(assert_eq!($constant.name(), stringify!($name));)*
        }
    };
}

attributes! {
    0x0101_0003 name => NAME,
    0x0101_0004 manageSpaceActivity => MANAGE_SPACE_ACTIVITY,
    0x0101_0006 permission => PERMISSION,
    0x0101_0007 readPermission => READ_PERMISSION,
    0x0101_0008 writePermission => WRITE_PERMISSION,
    0x0101_000a permissionGroup => PERMISSION_GROUP,
    0x0101_000b sharedUserId => SHARED_USER_ID,
    0x0101_000c hasCode => HAS_CODE,
    0x0101_000e enabled => ENABLED,
    0x0101_000f debuggable => DEBUGGABLE,
    0x0101_0010 exported => EXPORTED,
    0x0101_0011 process => PROCESS,
    0x0101_0012 taskAffinity => TASK_AFFINITY,
    0x0101_0018 authorities => AUTHORITIES,
    0x0101_0021 targetPackage => TARGET_PACKAGE,
    0x0101_0024 value => VALUE,
    0x0101_0025 resource => RESOURCE,
    0x0101_0027 scheme => SCHEME,
    0x0101_0028 host => HOST,
    0x0101_002f targetClass => TARGET_CLASS,
    0x0101_00d0 id => ID,
    0x0101_00f4 layout_width => LAYOUT_WIDTH,
    0x0101_01d6 searchSuggestAuthority => SEARCH_SUGGEST_AUTHORITY,
    0x0101_0202 targetActivity => TARGET_ACTIVITY,
    0x0101_020c minSdkVersion => MIN_SDK_VERSION,
    0x0101_021b versionCode => VERSION_CODE,
    0x0101_021c versionName => VERSION_NAME,
    0x0101_0225 settingsActivity => SETTINGS_ACTIVITY,
    0x0101_025d configure => CONFIGURE,
    0x0101_026f onClick => ON_CLICK,
    0x0101_0270 targetSdkVersion => TARGET_SDK_VERSION,
    0x0101_0271 maxSdkVersion => MAX_SDK_VERSION,
    0x0101_0272 testOnly => TEST_ONLY,
    0x0101_027f backupAgent => BACKUP_AGENT,
    0x0101_0290 contentAuthority => CONTENT_AUTHORITY,
    0x0101_02e3 fragment => FRAGMENT,
    0x0101_02fc actionViewClass => ACTION_VIEW_CLASS,
    0x0101_0389 actionProviderClass => ACTION_PROVIDER_CLASS,
    0x0101_03a7 parentActivityName => PARENT_ACTIVITY_NAME,
    0x0101_04ea extractNativeLibs => EXTRACT_NATIVE_LIBS,
    0x0101_04ec usesCleartextTraffic => USES_CLEARTEXT_TRAFFIC,
    0x0101_0527 networkSecurityConfig => NETWORK_SECURITY_CONFIG,
    0x0101_0549 splitName => SPLIT_NAME,
    0x0101_054b isolatedSplits => ISOLATED_SPLITS,
    0x0101_0554 requiredFeature => REQUIRED_FEATURE,
    0x0101_0555 requiredNotFeature => REQUIRED_NOT_FEATURE,
    0x0101_055b isFeatureSplit => IS_FEATURE_SPLIT,
    0x0101_0576 versionCodeMajor => VERSION_CODE_MAJOR,
    0x0101_057a appComponentFactory => APP_COMPONENT_FACTORY,
    0x0101_0591 isSplitRequired => IS_SPLIT_REQUIRED,
    0x0101_059d zygotePreloadName => ZYGOTE_PRELOAD_NAME,
    0x0101_059e useEmbeddedDex => USE_EMBEDDED_DEX,
    0x0101_0644 usesPermissionFlags => USES_PERMISSION_FLAGS,
    0x0101_064e requiredSplitTypes => REQUIRED_SPLIT_TYPES,
    0x0101_064f splitTypes => SPLIT_TYPES,
}
