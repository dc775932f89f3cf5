//! The checks of an app as a whole: the classes that its XML names, its packaging, and its splits.

mod classes;
mod packaging;
mod splits;

use dexsmith_apk::MANIFEST;
use dexsmith_apk::testing::{build_binary_xml, build_zip};

use crate::support::Sandbox;

const ACTIVITY: &str = "Landroid/app/Activity;";

/// Returns the outline of a manifest for the package `org.app`. `root` and `application` continue the lines of those
/// elements, and may add children.
fn format_manifest(root: &str, target_sdk: u32, application: &str) -> String {
    format!(
        "manifest package=org.app {root}\n uses-sdk minSdkVersion=24 targetSdkVersion={target_sdk}\n application {application}"
    )
}

/// Returns the smali of the public class `org.app.NAME`, with one public constructor that takes `parameters`.
fn format_instantiable_class(name: &str, superclass: &str, parameters: &str) -> String {
    // The constructor throws, so that it is valid whichever constructors `superclass` has.
    format!(
        ".class public Lorg/app/{name};\n.super {superclass}\n\
         .method public constructor <init>({parameters})V\n.locals 1\nconst/4 v0, 0\nthrow v0\n.end method\n"
    )
}

impl Sandbox {
    /// Writes the APK `name` from the outline `manifest`, the classes in `smali` if there are any, and `entries`.
    fn write_app(&self, name: &str, manifest: &str, smali: &str, entries: &[(&str, Vec<u8>)]) -> &Self {
        let mut all_entries = vec![(MANIFEST, build_binary_xml(manifest))];
        all_entries
            .extend((!smali.is_empty()).then(|| ("classes.dex", self.assemble_dex("code.dex", smali))));
        all_entries.extend_from_slice(entries);
        self.write(name, build_zip(&all_entries))
    }

    /// Asserts that `patch` fails on `app.apk` and writes nothing, and returns the first line of the error.
    #[track_caller]
    fn expect_rejected_patch(&self, patch: &str) -> String {
        let stderr =
            self.write("patch.smali", patch).run_err("patch app.apk patch.smali --no-sign -o rejected.apk");
        assert!(!self.path("rejected.apk").exists());
        stderr.lines().next().unwrap().to_owned()
    }

    /// Asserts that `patch` succeeds on `app.apk`, and returns the warnings.
    #[track_caller]
    fn expect_accepted_patch(&self, patch: &str) -> String {
        self.write("patch.smali", patch).run_ok_stderr("patch app.apk patch.smali --no-sign -o out.apk")
    }
}

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "{text}\nshould contain\n{expected}");
}
