//! Minimal APKs and a temporary signing key, for tests.

#[cfg(feature = "signing")]
use std::sync::LazyLock;

use crate::MANIFEST;
#[cfg(feature = "signing")]
use crate::SigningKey;
use crate::res::attributes::Attr;
use crate::res::table::{APP_PACKAGE_ID, Table, build_empty_table};
use crate::res::value::{self, Value};
use crate::res::xml::Document;
use crate::res::{RESOURCES, framework};
use crate::zip::writer::{EncodedData, Writer};

/// Returns an RSA key that is generated once per process.
#[cfg(feature = "signing")]
pub fn get_test_key() -> &'static SigningKey {
    static KEY: LazyLock<SigningKey> =
        LazyLock::new(|| SigningKey::generate().expect("key generation failed"));
    &KEY
}

/// A description of an unsigned APK. Set the relevant fields, and use `..Default::default()` for the rest.
#[derive(Clone, Debug)]
pub struct TestApk {
    /// The application ID. Default: `com.example.app`.
    pub package: &'static str,
    /// The split name. Default: `None`.
    pub split: Option<&'static str>,
    /// `versionCode`. Default: 1. `versionName` is always `1.0`.
    pub version_code: u32,
    /// `minSdkVersion`. Default: 24.
    pub min_sdk: u32,
    /// `targetSdkVersion`. Default: 34.
    pub target_sdk: u32,
    /// Boolean attributes of `application`, such as `("extractNativeLibs", false)`.
    pub flags: Vec<(&'static str, bool)>,
    /// The `android:name` of each activity.
    pub activities: Vec<&'static str>,
    /// The content of `res/xml/network.xml`, a network security config, in the syntax of [`binary_xml`].
    pub network_config: Option<&'static str>,
    /// Additional entries, in order. Native libraries are stored, and other entries are deflated.
    pub entries: Vec<(String, Vec<u8>)>,
}

impl Default for TestApk {
    fn default() -> Self {
        Self {
            package: "com.example.app",
            split: None,
            version_code: 1,
            min_sdk: 24,
            target_sdk: 34,
            flags: Vec::new(),
            activities: Vec::new(),
            network_config: None,
            entries: Vec::new(),
        }
    }
}

impl TestApk {
    /// Adds an entry.
    pub fn with(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.entries.push((name.to_owned(), content.into()));
        self
    }

    /// Builds the APK: a manifest, a resource table with the app's label, and `entries`.
    pub fn build(&self) -> Vec<u8> {
        let mut table = build_empty_table(self.package, APP_PACKAGE_ID);
        let mut add_resource = |kind, name, text| {
            let added = Table::parse(&table).and_then(|table| table.with_resource(kind, name, text));
            let (bytes, id) = added.expect("the generated table is valid");
            table = bytes;
            id
        };
        let mut application = format!("label=@{}", add_resource("string", "app_name", "Example"));
        let config = self.network_config.map(|outline| ("res/xml/network.xml", build_binary_xml(outline)));
        if let Some((path, _)) = config {
            application += &format!(" networkSecurityConfig=@{}", add_resource("xml", "network", path));
        }
        let mut entries = vec![(MANIFEST, self.build_manifest(application)), (RESOURCES, table)];
        entries.extend(config);
        entries.extend(self.entries.iter().map(|(name, content)| (name.as_str(), content.clone())));
        build_zip(&entries)
    }

    fn build_manifest(&self, mut application: String) -> Vec<u8> {
        let Self { package, version_code, min_sdk, target_sdk, .. } = self;
        let split = self.split.map(|split| format!(" split={split}")).unwrap_or_default();
        application.extend(self.flags.iter().map(|(name, value)| format!(" {name}={value}")));
        let activities: String =
            self.activities.iter().map(|name| format!("\n  activity name={name}")).collect();
        build_binary_xml(&format!(
            "manifest versionCode={version_code} versionName=1.0 package={package}{split}\n \
             uses-sdk minSdkVersion={min_sdk} targetSdkVersion={target_sdk}\n \
             application {application}{activities}"
        ))
    }
}

/// Builds an archive of `entries`, in order, without validating their names.
pub fn build_zip(entries: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = Writer::new(&[], &[]);
    for (name, content) in entries {
        let is_stored = *name == RESOURCES || name.ends_with(".so") || name.ends_with(".apk");
        writer
            .add_entry(name, EncodedData::new(content.as_ref(), is_stored), None)
            .expect("the archive is small");
    }
    let mut bytes = Vec::new();
    writer.finish().and_then(|layout| layout.write_to(&[], &mut bytes)).expect("the archive has entries");
    bytes
}

/// Compiles `outline` to binary XML. Each line is an element, indented by one space per level and followed by
/// `name=value` pairs. Framework attribute names are in the Android namespace, except in a network security
/// config. A value is a boolean, an
/// integer, `@` with a decimal resource ID, or else a string.
pub fn build_binary_xml(outline: &str) -> Vec<u8> {
    let mut document =
        Document::new(outline.split_whitespace().next().expect("the outline has a root element"));
    let mut ancestors = Vec::new();
    for line in outline.lines() {
        let mut words = line.split_whitespace();
        let name = words.next().expect("each line names an element");
        ancestors.truncate(line.len() - line.trim_start().len());
        let element = ancestors.last().map_or(0, |&parent| document.append_child(parent, name));
        ancestors.push(element);
        for (name, text) in words.map(|pair| pair.split_once('=').expect("an attribute has a value")) {
            let value = compile_value(text).unwrap_or_else(|| document.intern_value(text));
            let id =
                framework::find_id("attr", name).filter(|_| !outline.starts_with("network-security-config"));
            document.set_attribute(element, id.map_or(Attr::Plain(name), Attr::Android), value);
        }
    }
    document.declare_android_namespace();
    document.to_bytes()
}

fn compile_value(text: &str) -> Option<Value> {
    let parse_number = |kind, text: &str| text.parse().ok().map(|data| Value { kind, data });
    match text.strip_prefix('@') {
        Some(id) => parse_number(value::REFERENCE, id),
        None => parse_number(value::DECIMAL, text).or(text.parse().ok().map(Value::boolean)),
    }
}
