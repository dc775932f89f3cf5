//! The rules that span the APKs of a split set.

use dexsmith_apk::{Archive, CompressionMethod};
use snapbox::str;

use super::{ACTIVITY, assert_contains, format_instantiable_class, format_manifest};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

/// Returns the smali of the class `descriptor`, whose method `run` calls `run` of each of `callees`.
fn format_caller(descriptor: &str, callees: &[&str]) -> String {
    let calls: String =
        callees.iter().map(|callee| format!("invoke-static {{}}, {callee}->run()V\n")).collect();
    format_class(descriptor, &format_method("public static run()V", 0, &(calls + "return-void")))
}

/// Creates a sandbox with `set`: a base, the features `a` and `c`, and the feature `b` that depends on `a`. Each APK
/// defines one class.
fn create_split_set(base_attributes: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_app(
        "set/base.apk",
        &format_manifest(base_attributes, 34, ""),
        &format_caller("Lorg/app/Base;", &[]),
        &[],
    );
    for (name, dependency) in [("a", ""), ("b", "\n uses-split name=a"), ("c", "")] {
        let manifest = format_manifest(&format!("split={name} isFeatureSplit=true{dependency}"), 34, "");
        sandbox.write_app(
            &format!("set/{name}.apk"),
            &manifest,
            &format_caller(&format!("Lorg/app/{name};"), &[]),
            &[],
        );
    }
    sandbox
}

#[test]
fn new_class_is_added_to_isolated_split_that_it_depends_on() {
    let patch = [
        format_caller("Lmod/Free;", &["Lorg/app/Base;"]),
        format_caller("Lmod/UsesA;", &["Lorg/app/a;", "Lmod/Free;"]),
        format_caller("Lmod/UsesB;", &["Lorg/app/b;", "Lmod/UsesA;"]),
        format_caller("Lmod/Indirect;", &["Lorg/app/a;", "Lmod/UsesB;"]),
        format_caller("Lorg/app/b;", &["Lmod/Indirect;"]),
    ];
    let list_new_classes = |base_attributes| {
        let sandbox = create_split_set(base_attributes);
        assert_eq!(
            sandbox
                .write("patch.smali", patch.concat())
                .run_ok_stderr("patch set patch.smali --no-sign -o out"),
            ""
        );
        assert_eq!(sandbox.run_ok("verify out"), "");
        ["base", "a", "b"]
            .map(|name| sandbox.run_ok(&format!("list classes out/{name}.apk")).matches("Lmod/").count())
    };
    assert_eq!(list_new_classes("isolatedSplits=true"), [1, 1, 2]);
    assert_eq!(list_new_classes(""), [4, 0, 0]);
}

#[test]
fn package_private_class_is_added_to_isolated_split_that_uses_it() {
    let sandbox = create_split_set("isolatedSplits=true");
    let helper = format_caller("Lorg/app/Helper;", &[]).replace("public static", "static");
    sandbox.write("patch.smali", helper + &format_caller("Lorg/app/c;", &["Lorg/app/Helper;"]));
    sandbox.run_ok("patch set patch.smali --no-sign -o out");
    assert_contains(&sandbox.run_ok("list classes out/c.apk"), "Lorg/app/Helper;");
}

#[test]
fn reference_to_invisible_class_fails_edit() {
    let sandbox = create_split_set("isolatedSplits=true");
    let command = "patch set patch.smali --no-sign -o out";
    assert_snapshot(
        sandbox.write("patch.smali", format_caller("Lorg/app/Base;", &["Lorg/app/a;"])).run_err(command),
        str![[r#"
set/base.apk: Lorg/app/a;: error: the code of base.apk refers to this class of a.apk, but cannot load it because the splits are isolated [isolated-split]
    help: an APK sees only its own classes, the base's and those of its <uses-split>; a new class is added to the split that it depends on

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    for patch in [
        format_caller("Lorg/app/a;", &["Lorg/app/b;"]),
        format_caller("Lmod/Hook;", &["Lorg/app/a;", "Lorg/app/c;"]),
    ] {
        assert_contains(&sandbox.write("patch.smali", patch).run_err(command), "[isolated-split]");
    }
    sandbox.run_ok(&format!("{command} --no-verify"));
    assert_contains(&sandbox.run_ok("verify out"), "[isolated-split]");
    // The reference is now pre-existing.
    sandbox
        .write("patch.smali", format_caller("Lmod/Other;", &[]))
        .run_ok("patch out patch.smali --no-sign -o again");
}

#[test]
fn component_of_isolated_split_needs_split_name() {
    let sandbox = Sandbox::new();
    let feature = format_manifest("split=a isFeatureSplit=true", 34, "");
    sandbox.write_app("set/a.apk", &feature, &format_instantiable_class("Main", ACTIVITY, ""), &[]);
    let verify = |attributes: &str| {
        let base = format_manifest(
            "isolatedSplits=true",
            34,
            &format!("\n  activity name=org.app.Main {attributes}"),
        );
        sandbox
            .write_app("set/base.apk", &base, &format_class("Lorg/app/Base;", ""), &[])
            .run_ok("verify set")
    };
    assert_eq!(verify("splitName=a"), "");
    assert_contains(&verify(""), "is defined only in the isolated split a.apk");
}

#[test]
fn missing_dependency_of_isolated_split_is_reported() {
    let sandbox = create_split_set("isolatedSplits=true");
    std::fs::remove_file(sandbox.path("set/a.apk")).unwrap();
    assert_snapshot(
        sandbox.run_ok("verify set"),
        str![[r#"
set/base.apk: warning: the isolated split "b" will not install: its dependency "a" is missing, or does not lead to the base [missing-split]
    help: add the missing split to the input

"#]],
    );
}

#[test]
fn base_decides_storage_and_required_types_for_all_splits() {
    let sandbox = Sandbox::new();
    let base = format_manifest("requiredSplitTypes=abi", 34, "useEmbeddedDex=true");
    sandbox.write_app("set/base.apk", &base, &format_class("Lorg/app/Base;", ""), &[]);
    sandbox.write_app(
        "set/a.apk",
        &format_manifest("split=a splitTypes=abi", 34, ""),
        &format_class("Lorg/app/a;", ""),
        &[],
    );
    assert_contains(&sandbox.run_ok("verify set"), "set/a.apk/classes.dex: warning: the entry is compressed");
    assert!(!sandbox.run_ok_stderr("sign set -o out").contains("[missing-split]"));
    assert_eq!(
        Archive::open(sandbox.read("out/a.apk")).unwrap().entry("classes.dex").unwrap().method(),
        CompressionMethod::Stored
    );
    assert_eq!(sandbox.run_ok("verify out"), "");
}
