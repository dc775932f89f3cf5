//! Reading, printing and editing of binary XML manifests.

use dexsmith_apk::testing::{TestApk, build_binary_xml, build_zip};
use dexsmith_apk::{CompressionMethod, MANIFEST, ManifestEdits, ReferenceScope, Role};

use crate::*;

const USER_ANCHOR: &str = r#"<certificates src="user" />"#;
const DEFAULT_ANCHORS: &str = r#"<certificates src="system" /> <certificates src="user" />"#;

fn apply_edits(apk: &Apk, edits: &ManifestEdits) -> (Apk, Vec<String>) {
    let mut changes = Changes::new();
    let changes_made = apk.edit_manifest(edits, &mut changes).unwrap();
    (rewrite_apk(apk, &changes, Signing::Remove).0, changes_made)
}

fn create_trust_edits() -> ManifestEdits {
    ManifestEdits::default().with_trust_user_certs(true)
}

/// Decodes the binary XML entry `name`, with each run of whitespace replaced by one space.
fn decode_single_line_xml(apk: &Apk, name: &str) -> String {
    apk.decode_xml(name).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn build_apk_with_manifest(outline: &str) -> Apk {
    open_apk(build_zip(&[(MANIFEST, build_binary_xml(outline))]))
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{text}\nshould contain\n{expected}");
}

#[test]
fn prints_manifest_with_resource_names() {
    let expected = r#"<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="1"
    android:versionName="1.0"
    package="com.example.app">
    <uses-sdk
        android:minSdkVersion="24"
        android:targetSdkVersion="34" />
    <application android:label="@string/app_name" />
</manifest>
"#;
    assert_eq!(open_apk(TestApk::default().build()).decode_xml(MANIFEST).unwrap(), expected);
}

#[test]
fn resolves_manifest_references_and_defaults() {
    let table = read_entry(&open_apk(TestApk::default().build()), "resources.arsc");
    let manifest =
        build_binary_xml(&format!("manifest package=a.b versionName=@{} versionCodeMajor=1", 0x7f01_0000));
    let app = open_apk(build_zip(&[(MANIFEST, manifest), ("resources.arsc", table)]))
        .read_manifest()
        .unwrap()
        .unwrap();
    assert_eq!((app.version_name.as_deref(), app.version_code), (Some("Example"), 1 << 32));
    assert_eq!((app.min_sdk, app.target_sdk, app.extract_native_libs), (1, 1, true));
    let preview = build_apk_with_manifest("manifest\n uses-sdk minSdkVersion=Baklava")
        .read_manifest()
        .unwrap()
        .unwrap();
    assert_eq!(preview.target_sdk, 10_000);
    assert_error_contains(
        open_apk(build_zip(&[(MANIFEST, "<manifest/>")])).read_manifest(),
        "not binary XML",
    );
}

#[test]
fn tolerates_malformations_that_android_ignores() {
    let clean = open_apk(TestApk::default().build());
    let mut bytes = read_entry(&clean, MANIFEST);
    let encode_utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let name = find_bytes(&bytes, &encode_utf16("minSdkVersion"));
    overwrite_bytes(&mut bytes, name, &encode_utf16("<!--"));
    // An invalid file type, an unknown chunk, and trailing bytes.
    bytes[0] = 0;
    bytes.splice(8..8, [0x77, 0x77, 8, 0, 8, 0, 0, 0]);
    let size = bytes.len() as u32;
    overwrite_bytes(&mut bytes, 4, &size.to_le_bytes());
    bytes.extend(b"junk");
    let (tampered, _) = rewrite_apk(&clean, Changes::new().put(MANIFEST, bytes), Signing::Remove);
    assert_eq!(tampered.read_manifest().unwrap(), clean.read_manifest().unwrap());
    assert_eq!(decode_single_line_xml(&tampered, MANIFEST), decode_single_line_xml(&clean, MANIFEST));
}

#[test]
fn escapes_xml_names_and_values() {
    let apk = build_apk_with_manifest("manifest\n 1<a> xmlns=\"<&\x1b[2J\u{202e} a:b=1 a;b=2");
    assert_contains(
        &decode_single_line_xml(&apk, MANIFEST),
        r#"<_1_a_ _xmlns="&quot;&lt;&amp;\u001b[2J&#8238;" a_b="1" a_b_2="2" />"#,
    );
}

#[test]
fn inserts_attributes_in_resource_id_order() {
    let app =
        TestApk { flags: vec![("extractNativeLibs", true), ("useEmbeddedDex", false)], ..TestApk::default() };
    let edits = create_trust_edits()
        .with_debuggable(true)
        .with_cleartext(true)
        .with_add_permissions(vec!["a.B".into()]);
    let (new, changes_made) = apply_edits(&open_apk(app.build()), &edits);
    assert_eq!(changes_made.len(), 4);
    let expected = r#"<uses-permission android:name="a.B" /> <application android:label="@string/app_name"
        android:debuggable="true" android:extractNativeLibs="true" android:usesCleartextTraffic="true"
        android:networkSecurityConfig="@xml/network_security_config" android:useEmbeddedDex="false" />"#;
    assert_contains(&decode_single_line_xml(&new, MANIFEST), &expected.replace("\n       ", ""));

    let (again, changes_made) = apply_edits(&new, &edits);
    assert_eq!((again.bytes(), changes_made), (new.bytes(), vec![]));
}

#[test]
fn adding_permission_removes_max_sdk_version() {
    let apk = build_apk_with_manifest("manifest\n uses-permission name=a.B maxSdkVersion=22");
    let create_permission_edit =
        |name: &str| ManifestEdits::default().with_add_permissions(vec![name.into()]);
    assert_contains(
        &decode_single_line_xml(&apply_edits(&apk, &create_permission_edit("a.B")).0, MANIFEST),
        r#"> <uses-permission android:name="a.B" /> </"#,
    );
    assert_error_contains(
        apk.edit_manifest(&create_permission_edit("a b"), &mut Changes::new()),
        "not a permission",
    );
}

/// Returns the children of the manifest `outline` after adding the permission `name`, and the number of changes.
fn add_permission(outline: &str, name: &str) -> (String, usize) {
    let edits = ManifestEdits::default().with_add_permissions(vec![name.into()]);
    let (new, descriptions) = apply_edits(&build_apk_with_manifest(outline), &edits);
    let xml = decode_single_line_xml(&new, MANIFEST);
    let children = xml.split_once("/android\"> ").unwrap().1.strip_suffix(" </manifest>").unwrap();
    (children.replace("android:", ""), descriptions.len())
}

#[test]
fn adding_permission_leaves_one_unconditional_request_with_its_flags() {
    let expected = r#"<uses-permission name="a.B" usesPermissionFlags="#;
    for requests in [
        " uses-permission-sdk-23 name=a.B usesPermissionFlags=65536",
        " uses-permission-sdk-m name=a.B usesPermissionFlags=65536",
        " uses-permission name=a.B usesPermissionFlags=65536\n  required-feature name=c.D",
        " uses-permission name=a.B minSdkVersion=31 usesPermissionFlags=65536\n uses-permission name=a.B maxSdkVersion=30",
    ] {
        let (xml, change_count) = add_permission(&format!("manifest\n{requests}"), "a.B");
        assert!(xml.starts_with(expected) && xml.matches('<').count() == 1, "{xml}");
        assert_eq!(change_count, 1);
    }
    let outline = "manifest\n uses-permission name=a.B maxSdkVersion=22\n uses-permission name=a.B";
    assert_eq!(add_permission(outline, "a.B").1, 0);
}

#[test]
fn short_permission_name_is_expanded_unless_the_app_declares_it() {
    for (name, expected) in [
        ("internet", "android.permission.INTERNET"),
        ("SET_ALARM", "com.android.alarm.permission.SET_ALARM"),
        ("OWN", "OWN"),
    ] {
        let (xml, _) = add_permission("manifest\n permission name=OWN\n application", name);
        assert_contains(&xml, &format!(r#"<uses-permission name="{expected}" />"#));
    }
}

#[test]
fn trusting_user_certificates_drops_certificate_transparency() {
    let config = "network-security-config\n base-config\n  certificateTransparency enabled=true\n domain-config\n  certificateTransparency enabled=true";
    let apk = open_apk(TestApk { network_config: Some(config), ..TestApk::default() }.build());
    let (new, _) = apply_edits(&apk, &create_trust_edits());
    let xml = decode_single_line_xml(&new, "res/xml/network.xml");
    assert!(xml.contains(USER_ANCHOR) && !xml.contains("certificateTransparency"), "{xml}");
}

#[test]
fn new_network_config_inherits_cleartext_flag() {
    let (new, _) = apply_edits(
        &build_apk_with_manifest("manifest package=a.b\n application usesCleartextTraffic=true"),
        &create_trust_edits(),
    );
    assert_eq!(new.entry("resources.arsc").unwrap().method(), CompressionMethod::Stored);
    let expected =
        format!(r#"<base-config cleartextTrafficPermitted="true"> <trust-anchors> {DEFAULT_ANCHORS}"#);
    assert_contains(&decode_single_line_xml(&new, "res/xml/network_security_config.xml"), &expected);
}

#[test]
fn edits_every_override_in_existing_network_config() {
    let config = "network-security-config
 domain-config cleartextTrafficPermitted=false
  pin-set
   pin digest=SHA-256
  domain-config
   trust-anchors
    certificates src=@5";
    let old = open_apk(TestApk { network_config: Some(config), ..TestApk::default() }.build());
    let (new, changes_made) = apply_edits(&old, &create_trust_edits());
    assert_eq!(changes_made, ["trusted user certificates, dropped 1 pin set in \"res/xml/network.xml\""]);
    assert_eq!(read_entry(&new, "resources.arsc"), read_entry(&old, "resources.arsc"));
    let expected = format!(
        "<base-config> <trust-anchors> {DEFAULT_ANCHORS} </trust-anchors> </base-config> \
         <domain-config cleartextTrafficPermitted=\"false\"> <domain-config> \
         <trust-anchors> <certificates src=\"@0x00000005\" /> {USER_ANCHOR} </trust-anchors>"
    );
    assert_contains(&decode_single_line_xml(&new, "res/xml/network.xml"), &expected);

    let (new, _) = apply_edits(&old, &ManifestEdits::default().with_cleartext(true));
    let expected = r#"<base-config cleartextTrafficPermitted="true" /> <domain-config cleartextTrafficPermitted="true"> <pin-set>"#;
    assert_contains(&decode_single_line_xml(&new, "res/xml/network.xml"), expected);
}

#[test]
fn rejects_network_config_with_too_many_rules() {
    let apk =
        open_apk(TestApk { network_config: Some("network-security-config"), ..TestApk::default() }.build());
    let mut changes = Changes::new();
    changes
        .put("res/xml/network.xml", build_binary_xml(&format!("config{}", "\n domain-config".repeat(1001))));
    assert_error_contains(apk.edit_manifest(&create_trust_edits(), &mut changes), "limit of 1000 rules");
}

#[test]
fn renames_components_by_fully_qualified_name() {
    let outline = "manifest package=a.b
 application name=App
  activity name=.Main
  activity-alias name=.Main targetActivity=a.b.Main
  service name=c.Kept
  meta-data name=parent value=.Main";
    let (apk, mut changes) = (build_apk_with_manifest(outline), Changes::new());
    let count = apk.rename_classes(&mut changes, ReferenceScope::All, |name| {
        Some(format!("x.{}", name.strip_prefix("a.b.")?))
    });
    assert_eq!(count.unwrap().manifest, 4);
    let expected = r#"<application android:name="x.App"> <activity android:name="x.Main" />
        <activity-alias android:name=".Main" android:targetActivity="x.Main" /> <service android:name="c.Kept" />"#;
    let (new, _) = rewrite_apk(&apk, &changes, Signing::Remove);
    assert_contains(&decode_single_line_xml(&new, MANIFEST), &expected.replace("\n       ", ""));
    assert_error_contains(
        apk.rename_classes(&mut changes, ReferenceScope::All, |_| Some("a".into())),
        "needs a package",
    );
}

#[test]
fn finds_class_names_in_layouts() {
    let layout = build_binary_xml("FrameLayout\n a.b.Fancy$View\n fragment class=a.b.Page text=1.5");
    let apk =
        open_apk(TestApk::default().with("res/x.xml", layout).with("res/raw/y.xml", "<a.b.C/>").build());
    let actual = apk.find_code_references(&Changes::new(), ReferenceScope::All).unwrap();
    let actual =
        Vec::from_iter(actual.iter().map(|reference| (&*reference.name, reference.role, &*reference.entry)));
    assert_eq!(
        actual,
        [("a.b.Fancy$View", Role::CustomElement, "res/x.xml"), ("a.b.Page", Role::Fragment, "res/x.xml")]
    );
}
