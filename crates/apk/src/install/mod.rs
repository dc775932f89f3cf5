//! The rules by which Android's package manager accepts an app, apart from its signatures and its bytecode.

mod libraries;
mod parser;
mod resource_files;
mod storage;

use dexsmith_base::{Diagnostic, Rule};
use foldhash::{HashMap, HashSet};

pub(crate) use self::parser::is_valid_package_name;
pub(crate) use self::storage::{is_native_library, must_be_stored, needs_page_alignment};
use crate::manifest::PREVIEW_SDK;
use crate::{Archive, Changes, MANIFEST, Manifest, check_splits, is_unloaded_dex};

/// The lowest target SDK that Android 14 installs. Android 15 raised it by one.
const ANDROID_14_MIN_TARGET_SDK: u32 = 23;

/// One APK of an app, with the changes that are to be written.
#[derive(Debug)]
pub struct AppApk<'a, B> {
    /// The path for diagnostics.
    pub path: &'a str,
    /// The archive without the changes.
    pub archive: &'a Archive<B>,
    /// The changes to entries other than the DEX files that Android loads.
    pub changes: &'a Changes<'a>,
    /// The manifest, with `changes` applied.
    pub manifest: &'a Manifest,
    /// True if the APK has a `classes.dex`, or is to receive one.
    pub has_dex: bool,
}

impl<B: AsRef<[u8]>> AppApk<'_, B> {
    /// Yields the names of the entries that start with `prefix`, with the changes applied.
    fn list_entry_names(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let stored = self.archive.entries().iter().map(|entry| entry.name());
        let unchanged =
            stored.filter(move |name| name.starts_with(prefix) && self.changes.get(name).is_none());
        let changed = self.changes.iter().filter_map(|(name, content)| content.map(|_| name));
        unchanged.chain(changed.filter(move |name| name.starts_with(prefix)))
    }

    /// Returns `finding` with the location of this APK's entry `name`.
    fn locate_in_entry(&self, name: &str, finding: Diagnostic) -> Diagnostic {
        finding.in_file(format_args!("{}/{name}", self.path))
    }

    /// Checks the compression and the alignment of the entries as they are stored. `base` is the manifest of the
    /// base APK. Writing the archive corrects all of these findings.
    pub fn check_storage(&self, base: &Manifest) -> Vec<Diagnostic> {
        storage::check_entries(self, base)
    }
}

/// Checks whether Android installs `apks`, which are one app with its base first.
pub fn check_installation<B: AsRef<[u8]>>(apks: &[AppApk<'_, B>]) -> Vec<Diagnostic> {
    let Some(base) = apks.first() else { return Vec::new() };
    let mut findings = Vec::new();
    for apk in apks {
        let in_manifest = parser::check_manifest(apk, base.manifest).into_iter().chain(check_has_code(apk));
        findings.extend(in_manifest.map(|finding| apk.locate_in_entry(MANIFEST, finding)));
    }
    let in_base = check_split_set(apks).into_iter().chain(check_install_flags(base.manifest));
    findings.extend(in_base.chain(libraries::check_abis(apks)).map(|finding| finding.in_file(base.path)));
    findings
}

/// Returns the problems that the changes of `apks` cause for the code that loads their native libraries,
/// resource files and DEX files. These rules compare with the input, because many real apps break them without harm.
pub fn compare_entries<B: AsRef<[u8]>>(apks: &[AppApk<'_, B>]) -> Vec<Diagnostic> {
    let mut findings = libraries::check_changes(apks);
    for apk in apks {
        findings.extend(resource_files::check_changes(apk));
        let message = "Android does not load this file: it reads classes.dex, classes2.dex and so on, up to the first gap";
        let added_dex_names =
            apk.changes.iter().filter(|&(name, content)| content.is_some() && is_unloaded_dex(name, 0));
        findings.extend(
            added_dex_names
                .map(|(name, _)| apk.locate_in_entry(name, Diagnostic::warning(Rule::HasCode, message))),
        );
    }
    findings
}

fn check_has_code<B>(apk: &AppApk<'_, B>) -> Option<Diagnostic> {
    // These are warnings because an APK in a system image may have its code stripped, and because an app may load
    // its DEX files itself.
    match (apk.manifest.has_code, apk.has_dex) {
        (true, false) => Some(
            Diagnostic::warning(
                Rule::HasCode,
                "Android will not install an APK that has no classes.dex unless android:hasCode is false",
            )
            .with_help("add the missing code, or set android:hasCode=\"false\""),
        ),
        // Android puts a split on the class path regardless of its `hasCode`.
        (false, true) if apk.manifest.split.is_none() => Some(Diagnostic::warning(
            Rule::HasCode,
            "android:hasCode is false, so Android does not load classes.dex",
        )),
        _ => None,
    }
}

/// Checks that `apks` include the base and every split that one of them requires.
fn check_split_set<B>(apks: &[AppApk<'_, B>]) -> Option<Diagnostic> {
    let base = apks[0].manifest;
    if apks.len() > 1
        && let Err(error) = check_splits(apks.iter().map(|apk| (apk.path, apk.manifest)))
    {
        return Some(Diagnostic::error(Rule::InvalidManifest, error.message()));
    }
    let provided_types = HashSet::from_iter(apks.iter().flat_map(|apk| &apk.manifest.split_types));
    let mut required_types = apks.iter().flat_map(|apk| &apk.manifest.required_split_types);
    let message = if let Some(split) = &base.split {
        format!("this is the split {split:?}, which installs only with its base APK and with the same signer")
    } else if let Some(missing) = required_types.find(|&kind| !provided_types.contains(kind)) {
        format!("the app requires a split of type {missing:?}, and will not install without it")
    } else if base.is_split_required && apks.len() == 1 {
        "this base APK requires its splits, and will not install alone".to_owned()
    } else {
        return check_split_dependencies(apks).filter(|_| base.isolated_splits);
    };
    let help = "use a directory or a bundle of all the app's APKs as the input (`adb shell pm path PACKAGE` lists them), \
        and install them together with `adb install-multiple`";
    Some(Diagnostic::warning(Rule::MissingSplit, message).with_help(help))
}

/// Checks that the parent of each isolated split is present, and that no split is its own ancestor.
fn check_split_dependencies<B>(apks: &[AppApk<'_, B>]) -> Option<Diagnostic> {
    let mut children: HashMap<_, Vec<_>> = HashMap::default();
    let splits = || apks[1..].iter().map(|apk| apk.manifest);
    splits().for_each(|split| children.entry(&split.parent_split).or_default().push(&split.split));
    let mut pending = vec![&None];
    while let Some(parent) = pending.pop() {
        pending.extend(children.remove(parent).into_iter().flatten());
    }
    let unreachable = splits().find(|split| children.contains_key(&split.parent_split))?;
    let (name, parent) = (unreachable.split.as_ref()?, unreachable.parent_split.as_ref()?);
    let message = format!(
        "the isolated split {name:?} will not install: its dependency {parent:?} is missing, or does not lead to the base"
    );
    Some(Diagnostic::warning(Rule::MissingSplit, message).with_help("add the missing split to the input"))
}

/// Checks for the settings of `manifest` that a plain `adb install` rejects.
fn check_install_flags(manifest: &Manifest) -> Option<Diagnostic> {
    let target_sdk = manifest.target_sdk;
    if manifest.split.is_some() {
        None
    } else if manifest.min_sdk.max(target_sdk) == PREVIEW_SDK {
        let message = "the minimum or target SDK is a preview codename, so only that preview of Android installs the app";
        Some(
            Diagnostic::warning(Rule::TargetSdk, message)
                .with_help("use a build of the app for a released API level"),
        )
    } else if manifest.test_only {
        // A test-only app is exempt from the minimum target SDK.
        let message = "android:testOnly is true, so a plain install fails";
        Some(Diagnostic::warning(Rule::TestOnly, message).with_help("install it with `adb install -t`"))
    } else if target_sdk <= ANDROID_14_MIN_TARGET_SDK {
        let release = if target_sdk < ANDROID_14_MIN_TARGET_SDK { 14 } else { 15 };
        let message =
            format!("the target SDK is {target_sdk}, which Android {release} and later reject as too low");
        let help = "on those versions, install it with `adb install --bypass-low-target-sdk-block`";
        Some(Diagnostic::warning(Rule::TargetSdk, message).with_help(help))
    } else {
        None
    }
}
