//! An API above minSdk needs an `SDK_INT` check.

use snapbox::str;

use super::{create_app, format_insertion, list_findings};
use crate::support::{assert_snapshot, format_class, format_method};

/// A call that needs API level 24.
const CALL: &str = "invoke-static {}, Ljava/util/Optional;->empty()Ljava/util/Optional;";
const READ_LEVEL: &str = "sget v0, Landroid/os/Build$VERSION;->SDK_INT:I";

/// Adds a class with `methods` to an app whose minSdk is 21. Returns true if that causes an API level warning.
fn has_warning(superclass: &str, methods: &[(&str, &str)]) -> bool {
    let sandbox = create_app("");
    let methods = String::from_iter(methods.iter().map(|(header, code)| format_method(header, 3, code)));
    sandbox.write("p.smali", format!(".class public Lmod/Helper;\n.super {superclass}\n{methods}"));
    sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk").contains("needs API level 24")
}

fn is_unguarded(code: &str) -> bool {
    has_warning("Ljava/lang/Object;", &[("static run()V", code)])
}

#[test]
fn api_above_min_sdk_warns_with_its_level() {
    let sandbox = create_app(".class public Lapp/Screen;\n.super Landroid/app/Activity;\n");
    let code = format!(
        "{CALL}\n{CALL}\nconst/4 t0, 0
        invoke-virtual {{t0}}, Lapp/Screen;->isInMultiWindowMode()Z
        invoke-virtual {{t0}}, Ljava/util/ArrayList;->stream()Ljava/util/stream/Stream;
        invoke-virtual {{p0}}, Ljava/lang/String;->isBlank()Z
        invoke-virtual {{t0, p0}}, Landroid/os/Bundle;->getInt(Ljava/lang/String;)I"
    );
    sandbox.write("p.smali", format_insertion(&code));
    assert_snapshot(
        list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali --api 15 -o out.apk")),
        str![[r#"
warning: Lapp/Main;->run(Ljava/lang/String;)V+0x0: Ljava/util/Optional;->empty()Ljava/util/Optional; needs API level 24, but the app supports level 15
warning: Lapp/Main;->run(Ljava/lang/String;)V+0x7: Lapp/Screen;->isInMultiWindowMode()Z needs API level 24, but the app supports level 15
warning: Lapp/Main;->run(Ljava/lang/String;)V+0xa: Ljava/util/ArrayList;->stream()Ljava/util/stream/Stream; needs API level 24, but the app supports level 15
warning: Lapp/Main;->run(Ljava/lang/String;)V+0xd: Ljava/lang/String;->isBlank()Z needs API level 33, but the app supports level 15

"#]],
    );
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali --api 33 -o out.apk")), "");
    // A lone DEX has no minSdk.
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.dex p.smali -o out.dex")), "");
}

#[test]
fn each_comparison_guards_exactly_the_levels_that_it_excludes() {
    for (branch, level, is_guard) in [
        ("if-lt v0, v1", 24, true),
        ("if-lt v0, v1", 23, false),
        ("if-le v0, v1", 23, true),
        ("if-le v0, v1", 22, false),
        ("if-gt v1, v0", 24, true),
        ("if-ge v1, v0", 23, true),
        ("if-ne v0, v1", 26, true),
        ("if-eq v0, v1", 26, false),
        ("if-ge v0, v1", 24, false),
    ] {
        let code = format!("{READ_LEVEL}\nconst/16 v1, {level}\n{branch}, :skip\n{CALL}\n:skip\nreturn-void");
        assert_eq!(is_unguarded(&code), !is_guard, "{branch} with {level}");
    }
}

#[test]
fn guard_ends_where_paths_join_or_the_register_is_overwritten() {
    let check = format!("{READ_LEVEL}\nconst/16 v1, 24");
    assert!(is_unguarded(&format!("{check}\nif-lt v0, v1, :skip\nnop\n:skip\n{CALL}\nreturn-void")));
    assert!(is_unguarded(&format!(
        "{check}\nadd-int/lit8 v0, v0, 9\nif-lt v0, v1, :skip\n{CALL}\n:skip\nreturn-void"
    )));
    assert!(!is_unguarded(&format!("{check}\nif-ge v0, v1, :call\nreturn-void\n:call\n{CALL}\nreturn-void")));
}

#[test]
fn flag_and_predicate_carry_a_guard() {
    let set_flag =
        format!("{READ_LEVEL}\nconst/16 v1, 24\nconst/4 v2, 1\nif-ge v0, v1, :done\nconst/4 v2, 0\n:done");
    assert!(!is_unguarded(&format!("{set_flag}\nif-eqz v2, :skip\n{CALL}\n:skip\nreturn-void")));
    assert!(is_unguarded(&format!("{set_flag}\nif-nez v2, :skip\n{CALL}\n:skip\nreturn-void")));
    let caller = format!(
        "invoke-static {{}}, Lmod/Helper;->isNew()Z\nmove-result v0\nif-eqz v0, :skip\n{CALL}\n:skip\nreturn-void"
    );
    let check_predicate = |code: &str| {
        has_warning("Ljava/lang/Object;", &[("static run()V", &caller), ("static isNew()Z", code)])
    };
    assert!(!check_predicate(&format!("{set_flag}\nreturn v2")));
    assert!(check_predicate("const/4 v0, 1\nreturn v0"));
}

#[test]
fn method_is_guarded_if_every_call_of_it_is() {
    let (callee, call) = (format!("{CALL}\nreturn-void"), "invoke-static {}, Lmod/Helper;->callee()V");
    let guarded = format!("{READ_LEVEL}\nconst/16 v1, 24\nif-lt v0, v1, :skip\n{call}\n:skip\nreturn-void");
    let unguarded = format!("{call}\nreturn-void");
    let methods = [
        ("static callee()V", &callee[..]),
        ("static guarded()V", &guarded),
        ("static unguarded()V", &unguarded),
    ];
    assert!(!has_warning("Ljava/lang/Object;", &methods[..2]));
    assert!(has_warning("Ljava/lang/Object;", &methods));
}

#[test]
fn override_runs_only_where_the_overridden_method_exists() {
    let code = format!("{CALL}\nreturn-void");
    assert!(!has_warning("Landroid/app/Activity;", &[("public onMultiWindowModeChanged(Z)V", &code)]));
    assert!(has_warning("Landroid/app/Activity;", &[("public onBackPressed()V", &code)]));
}

#[test]
fn api_that_the_class_already_uses_is_not_reported() {
    let sandbox = create_app(&format_class(
        "Lapp/Modern;",
        &format_method("static use()V", 0, &format!("{CALL}\nreturn-void")),
    ));
    sandbox.write("p.smali", ".patch method app.Modern.use\n.at entry\nnop\n.end at\n.end patch");
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk")), "");
    sandbox.write("p.smali", format_insertion(CALL));
    assert!(sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk").contains("needs API level 24"));
}
