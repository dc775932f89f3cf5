//! The errors for which Android's package parser rejects a manifest.

use std::hash::BuildHasher;

use dexsmith_base::{Diagnostic, Rule};
use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::AppApk;
use crate::limits::{MAX_COMPONENTS, MAX_INSTALL_FINDINGS, MAX_PERMISSIONS};
use crate::manifest::{find_permission_requests, has_conditions, list_children};
use crate::references::qualify_component_name;
use crate::res::attributes::{self as attr, Attr};
use crate::res::xml::Document;
use crate::{MANIFEST, Manifest};

const COMPONENTS: [&str; 5] = ["activity", "activity-alias", "service", "receiver", "provider"];

/// The longest package name, in bytes. It is part of a directory name.
const MAX_PACKAGE_NAME_LENGTH: usize = 223;

/// Checks the manifest of `apk`. `base` is the manifest of the app's base APK.
pub fn check_manifest<B: AsRef<[u8]>>(apk: &AppApk<'_, B>, base: &Manifest) -> Vec<Diagnostic> {
    let bytes = apk.archive.read_xml_after(apk.changes, MANIFEST).ok().flatten().unwrap_or_default();
    let Ok(document) = Document::parse(&bytes) else { return Vec::new() };
    let mut checker = ManifestChecker {
        document: &document,
        manifest: apk.manifest,
        target_sdk: base.target_sdk,
        findings: Vec::new(),
    };
    checker.check_root();
    checker.findings
}

struct ManifestChecker<'a> {
    document: &'a Document<'a>,
    manifest: &'a Manifest,
    target_sdk: u32,
    findings: Vec<Diagnostic>,
}

impl ManifestChecker<'_> {
    fn report(&mut self, problem: std::fmt::Arguments<'_>) {
        if self.findings.len() < MAX_INSTALL_FINDINGS {
            let message = format!("Android rejects the manifest: {problem}");
            self.findings.push(Diagnostic::error(Rule::InvalidManifest, message));
        }
    }

    fn has_attribute(&self, element: usize, attribute: Attr) -> bool {
        self.document.find_attribute(element, attribute).is_some()
    }

    fn check_root(&mut self) {
        let (document, manifest) = (self.document, self.manifest);
        let root = document.root();
        if !document.is_named(root, "manifest") {
            return self.report(format_args!("the root element is not <manifest>"));
        }
        let names = [
            ("package", Some(&manifest.package)),
            ("android:sharedUserId", manifest.shared_user_id.as_ref()),
        ];
        for (attribute, name) in names {
            if let Some(name) = name.filter(|name| !is_valid_package_name(name)) {
                self.report(format_args!("{attribute} is {name:?}, which is not a valid package name"));
            }
        }
        if let Some(split) = manifest.split.as_ref().filter(|split| !is_valid_name(split)) {
            self.report(format_args!("{split:?} is not a valid split name"));
        }
        // The parser ignores a split's permission requests.
        if manifest.split.is_none() {
            self.check_permission_flags();
        }
        match document.find_children(root, "application").next() {
            Some(application) => self.check_application(application),
            None if self.target_sdk >= 30 && !manifest.has_instrumentation => {
                self.report(format_args!("it has no <application>, which target SDK 30 and later require"));
            }
            None => {}
        }
    }

    /// Checks that the requests for one permission that apply to every device have the same flags.
    fn check_permission_flags(&mut self) {
        let document = self.document;
        let mut flags_by_name = HashMap::default();
        let requests =
            find_permission_requests(document).filter(|&request| !has_conditions(document, request));
        for request in requests.take(MAX_PERMISSIONS) {
            let Some(name) = document.get_name(request, attr::NAME) else { continue };
            let flags =
                document.get_value(request, attr::USES_PERMISSION_FLAGS).map_or(0, |value| value.data);
            if *flags_by_name.entry(name.clone()).or_insert(flags) != flags {
                self.report(format_args!("two requests for {name} differ in android:usesPermissionFlags"));
            }
        }
    }

    fn check_application(&mut self, application: usize) {
        let document = self.document;
        self.check_meta_data(application);
        let mut components = Vec::new();
        for element in list_children(document, application).take(MAX_COMPONENTS) {
            let Some(kind) = COMPONENTS.into_iter().find(|kind| document.is_named(element, kind)) else {
                continue;
            };
            let name = document.get_name(element, attr::NAME);
            if !self.has_attribute(element, attr::NAME) || name.as_deref() == Some("") {
                self.report(format_args!("a <{kind}> has no android:name"));
            } else {
                self.check_component(element, kind, name.as_deref().unwrap_or("?"));
                components.push((element, kind));
            }
        }
        // An alias in a split may target an activity of the base.
        if self.manifest.split.is_none() && components.iter().any(|&(_, kind)| kind == "activity-alias") {
            self.check_alias_targets(&components);
        }
    }

    /// Checks that the target of each alias among `components`, which are elements with their names, precedes it.
    fn check_alias_targets(&mut self, components: &[(usize, &str)]) {
        let (document, package) = (self.document, &self.manifest.package);
        let read_class = |element, attribute| {
            Some(qualify_component_name(package, &document.get_name(element, attribute)?))
        };
        // Only hashes are stored, because the qualified names can be far larger than the manifest.
        let (hasher, mut declared) = (FixedState::default(), HashSet::default());
        for &(element, kind) in components.iter().filter(|(_, kind)| kind.starts_with("activity")) {
            if let Some(target) =
                read_class(element, attr::TARGET_ACTIVITY).filter(|_| kind == "activity-alias")
                && !declared.contains(&hasher.hash_one(&target))
            {
                self.report(format_args!(
                    "an <activity-alias> targets {target}, which no earlier <activity> declares"
                ));
            }
            // A name that is a resource reference may be any later target.
            let Some(name) = read_class(element, attr::NAME) else { return };
            declared.insert(hasher.hash_one(&name));
        }
    }

    fn check_component(&mut self, element: usize, kind: &str, name: &str) {
        let document = self.document;
        let required = match kind {
            "provider" => Some(attr::AUTHORITIES),
            "activity-alias" => Some(attr::TARGET_ACTIVITY),
            _ => None,
        };
        if let Some(attribute) = required.filter(|&attribute| !self.has_attribute(element, attribute)) {
            self.report(format_args!("<{kind}> {name} has no android:{}", attribute.name()));
        }
        // The parser drops an activity's filter if it has no action.
        let has_action = |filter| document.find_children(filter, "action").next().is_some();
        if self.target_sdk >= 31
            && kind != "provider"
            && !self.has_attribute(element, attr::EXPORTED)
            && document.find_children(element, "intent-filter").any(has_action)
        {
            self.report(format_args!(
                "<{kind}> {name} has an intent filter but no android:exported, which target SDK 31 and later require"
            ));
        }
        self.check_meta_data(element);
    }

    fn check_meta_data(&mut self, element: usize) {
        let document = self.document;
        for item in document.find_children(element, "meta-data") {
            if !self.has_attribute(item, attr::NAME) {
                self.report(format_args!("a <meta-data> has no android:name"));
            } else if !self.has_attribute(item, attr::VALUE) && !self.has_attribute(item, attr::RESOURCE) {
                let name = document.get_name(item, attr::NAME).unwrap_or_default();
                self.report(format_args!(
                    "<meta-data> {name} has neither android:value nor android:resource"
                ));
            }
        }
    }
}

/// Returns true if each dot-separated part of `name` is empty or an ASCII identifier that starts with a letter.
fn is_valid_name(name: &str) -> bool {
    name.split('.').all(|part| {
        !part.starts_with(|c: char| !c.is_ascii_alphabetic())
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    })
}

pub fn is_valid_package_name(name: &str) -> bool {
    name == "android" || is_valid_name(name) && name.contains('.') && name.len() <= MAX_PACKAGE_NAME_LENGTH
}
