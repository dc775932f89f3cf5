//! The manifest attributes that determine how an app is packaged and installed.

use std::borrow::Cow;

use super::{MANIFEST, find_permission_requests, list_children, parse_xml};
use crate::limits::MAX_PERMISSIONS;
use crate::res::RESOURCES;
use crate::res::attributes::{self as attr, Attr};
use crate::res::pool::StringPool;
use crate::res::table::Table;
use crate::res::value::Value;
use crate::res::xml::Document;
use crate::{Archive, Changes, Result};

/// The API level that Android assigns to a preview codename.
pub(crate) const PREVIEW_SDK: u32 = 10_000;

/// The `meta-data` by which Google Play's libraries detect a base that was installed without its splits.
const SPLITS_REQUIRED_KEY: &str = "com.android.vending.splits.required";

/// The attributes of an APK's manifest, with Android's defaults applied and resource references resolved. The
/// strings are untrusted, and may contain any character.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Manifest {
    /// The application ID.
    pub package: String,
    /// The name of this split, or `None` in a base APK.
    pub split: Option<String>,
    /// `versionCode`, with `versionCodeMajor` in the upper 32 bits.
    pub version_code: u64,
    /// `versionName`.
    pub version_name: Option<String>,
    /// `minSdkVersion`. A preview codename is reported as 10,000.
    pub min_sdk: u32,
    /// `targetSdkVersion`.
    pub target_sdk: u32,
    /// The names in the `uses-permission` and `uses-permission-sdk-23` elements.
    pub permissions: Vec<String>,
    /// `debuggable`: whether a debugger can attach.
    pub debuggable: bool,
    /// `hasCode`: whether Android loads the APK's DEX files.
    pub has_code: bool,
    /// `usesCleartextTraffic`, if it is set. A network security config overrides it.
    pub uses_cleartext_traffic: Option<bool>,
    /// `extractNativeLibs`. If false, native libraries must be stored uncompressed.
    pub extract_native_libs: bool,
    /// `useEmbeddedDex`. If true, DEX files must be stored uncompressed.
    pub use_embedded_dex: bool,
    /// `isolatedSplits`. If true, each split has its own class loader.
    pub isolated_splits: bool,
    /// The resource ID of the network security config.
    pub network_security_config: Option<u32>,
    /// `testOnly`. If true, the installer needs a flag to accept the app.
    pub test_only: bool,
    /// `sharedUserId`. All apps of a shared user must have the same signer.
    pub shared_user_id: Option<String>,
    /// True if the base needs at least one split: by `isSplitRequired`, which bundletool writes on
    /// `application`, or by Google Play's `meta-data`.
    pub is_split_required: bool,
    /// `requiredSplitTypes`: the types that the app's other APKs must provide.
    pub required_split_types: Vec<String>,
    /// `splitTypes`: the types that this APK provides.
    pub split_types: Vec<String>,
    /// The split that this one depends on: its `uses-split` if it is a feature, or else its `configForSplit`.
    pub parent_split: Option<String>,
    /// `appComponentFactory`, as it is written.
    pub component_factory: Option<String>,
    /// True if the app's class loader also sees the code of a shared library.
    pub uses_libraries: bool,
    /// True if the manifest has an `instrumentation`, whose code runs with the classes of its target app.
    pub has_instrumentation: bool,
}

impl Manifest {
    /// Returns this split's manifest with the settings of `base` that Android applies to every APK of an app.
    pub fn inherit_from(self, base: &Self) -> Self {
        let Self { target_sdk, debuggable, extract_native_libs, use_embedded_dex, .. } = *base;
        Self { target_sdk, debuggable, extract_native_libs, use_embedded_dex, ..self }
    }
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Parses the manifest. Returns `None` if the archive has none.
    pub fn read_manifest(&self) -> Result<Option<Manifest>> {
        self.read_manifest_after(&Changes::new())
    }

    /// Like [`read_manifest`](Self::read_manifest), with `changes` applied.
    pub fn read_manifest_after(&self, changes: &Changes) -> Result<Option<Manifest>> {
        let Some(bytes) = self.read_xml_after(changes, MANIFEST)? else { return Ok(None) };
        let document = parse_xml(MANIFEST, &bytes)?;
        let mut reader = ManifestReader { document: &document, table: None, needs_table: false };
        let manifest = reader.read_manifest();
        if !reader.needs_table {
            return Ok(Some(manifest));
        }
        // Few manifests use references in these attributes, so the table is read lazily. If it is malformed,
        // the defaults apply.
        let bytes = self.read_after(changes, RESOURCES).unwrap_or_default();
        let table = bytes.as_deref().and_then(|bytes| Table::parse(bytes).ok());
        Ok(Some(ManifestReader { table: table.as_ref(), ..reader }.read_manifest()))
    }
}

struct ManifestReader<'a> {
    document: &'a Document<'a>,
    table: Option<&'a Table<'a>>,
    needs_table: bool,
}

impl<'a> ManifestReader<'a> {
    fn read_manifest(&mut self) -> Manifest {
        let document = self.document;
        let root = document.root();
        // Android uses the last `uses-sdk`, but the first `application`.
        let sdk = document.find_children(root, "uses-sdk").last();
        let application = document.find_children(root, "application").next();
        let permissions = find_permission_requests(document);
        let (mut uses_libraries, mut play_requires_splits) = (false, false);
        for element in application.into_iter().flat_map(|element| list_children(document, element)) {
            let libraries = ["uses-library", "uses-static-library", "uses-sdk-library"];
            uses_libraries |= libraries.iter().any(|name| document.is_named(element, name));
            play_requires_splits |= document.is_named(element, "meta-data")
                && (document.get_value(element, attr::NAME).and_then(Value::as_string_index))
                    .is_some_and(|key| document.strings.equals(key, SPLITS_REQUIRED_KEY))
                && self.read_bool(Some(element), attr::VALUE) == Some(true);
        }
        let parent_split = match self.read_bool(Some(root), attr::IS_FEATURE_SPLIT) {
            Some(true) => self.read_string(document.find_children(root, "uses-split").next(), attr::NAME),
            _ => self.read_string(Some(root), Attr::Plain("configForSplit")),
        };
        let min_sdk = self.read_api_level(sdk, attr::MIN_SDK_VERSION).unwrap_or(1);
        let [major, minor] = [attr::VERSION_CODE_MAJOR, attr::VERSION_CODE]
            .map(|half| u64::from(self.read_integer(Some(root), half).unwrap_or(0)));
        Manifest {
            package: self.read_string(Some(root), Attr::Plain("package")).unwrap_or_default(),
            split: self.read_string(Some(root), Attr::Plain("split")).filter(|split| !split.is_empty()),
            version_code: major << 32 | minor,
            version_name: self.read_string(Some(root), attr::VERSION_NAME),
            min_sdk,
            target_sdk: self.read_api_level(sdk, attr::TARGET_SDK_VERSION).unwrap_or(min_sdk),
            permissions: permissions
                .take(MAX_PERMISSIONS)
                .filter_map(|element| document.get_name(element, attr::NAME).map(Cow::into_owned))
                .collect(),
            debuggable: self.read_bool(application, attr::DEBUGGABLE).unwrap_or(false),
            has_code: self.read_bool(application, attr::HAS_CODE).unwrap_or(true),
            uses_cleartext_traffic: self.read_bool(application, attr::USES_CLEARTEXT_TRAFFIC),
            extract_native_libs: self.read_bool(application, attr::EXTRACT_NATIVE_LIBS).unwrap_or(true),
            use_embedded_dex: self.read_bool(application, attr::USE_EMBEDDED_DEX).unwrap_or(false),
            isolated_splits: self.read_bool(Some(root), attr::ISOLATED_SPLITS).unwrap_or(false),
            network_security_config: application.and_then(|element| {
                document.get_value(element, attr::NETWORK_SECURITY_CONFIG)?.as_reference()
            }),
            test_only: self.read_bool(application, attr::TEST_ONLY).unwrap_or(false),
            shared_user_id: self.read_string(Some(root), attr::SHARED_USER_ID).filter(|id| !id.is_empty()),
            is_split_required: play_requires_splits
                || [Some(root), application]
                    .into_iter()
                    .any(|element| self.read_bool(element, attr::IS_SPLIT_REQUIRED) == Some(true)),
            required_split_types: self.read_list(root, attr::REQUIRED_SPLIT_TYPES),
            split_types: self.read_list(root, attr::SPLIT_TYPES),
            parent_split: parent_split.filter(|split| !split.is_empty()),
            component_factory: self.read_string(application, attr::APP_COMPONENT_FACTORY),
            uses_libraries,
            has_instrumentation: document.find_children(root, "instrumentation").next().is_some(),
        }
    }

    /// Reads a comma-separated list.
    fn read_list(&mut self, element: usize, attribute: Attr) -> Vec<String> {
        let text = self.read_string(Some(element), attribute).unwrap_or_default();
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// Returns the resolved value of `attribute`, with the string pool that it indexes.
    fn resolve_value(
        &mut self,
        element: Option<usize>,
        attribute: Attr,
    ) -> Option<(Value, &'a StringPool<'a>)> {
        let value = self.document.get_value(element?, attribute)?;
        if value.as_reference().is_none() {
            return Some((value, &self.document.strings));
        }
        self.needs_table = true;
        let table = self.table?;
        Some((table.resolve(value)?, &table.strings))
    }

    fn read_string(&mut self, element: Option<usize>, attribute: Attr) -> Option<String> {
        let (value, strings) = self.resolve_value(element, attribute)?;
        strings.get_name(value.as_string_index()?).map(Cow::into_owned)
    }

    fn read_integer(&mut self, element: Option<usize>, attribute: Attr) -> Option<u32> {
        let integer = self.resolve_value(element, attribute)?.0.as_integer();
        integer.or_else(|| self.read_string(element, attribute)?.parse().ok())
    }

    fn read_bool(&mut self, element: Option<usize>, attribute: Attr) -> Option<bool> {
        let flag = self.read_integer(element, attribute).map(|integer| integer != 0);
        flag.or_else(|| Some(self.read_string(element, attribute)?.eq_ignore_ascii_case("true")))
    }

    /// Reads an API level. Android treats it as signed, with a minimum of 1.
    fn read_api_level(&mut self, element: Option<usize>, attribute: Attr) -> Option<u32> {
        let level = self.read_integer(element, attribute).map(|level| (level as i32).max(1) as u32);
        level.or_else(|| self.read_string(element, attribute).map(|_| PREVIEW_SDK))
    }
}
