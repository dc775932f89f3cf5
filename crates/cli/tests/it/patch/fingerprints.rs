//! `.where` and `.expect`.

use snapbox::str;

use super::{apply_patch, apply_rejected_patch, create_sandbox};
use crate::support::{Sandbox, assert_snapshot, format_method};

#[test]
fn fingerprint_matches_one_method_or_lists_candidates() {
    let sandbox = create_sandbox();
    let format_patch = |clauses: &str| {
        format!(".patch method *->*()Z\n.where string \"token\"\n{clauses}\n.return true\n.end patch")
    };
    let report =
        apply_patch(&sandbox, &format_patch(".where calls Ljava/lang/System;->currentTimeMillis()J"));
    assert_snapshot(
        report,
        str![[r#"
changed method Lapp/Gate;->isOpen()Z: returns true
linked in.dex: 2 classes, 948 bytes, version 035
wrote out.dex

"#]],
    );

    assert_snapshot(
        apply_patch(&sandbox, &format_patch(".expect 2")),
        str![[r#"
changed method Lapp/Gate;->check()Z: returns true
changed method Lapp/Gate;->isOpen()Z: returns true
linked in.dex: 2 classes, 932 bytes, version 035
wrote out.dex

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format_patch("")),
        str![[r#"
error: 2 methods match, expected 1
 --> fix.smali:1:15
  |
1 | .patch method *->*()Z
  |               ^^^^^^^
  |
  = help: Lapp/Gate;->check()Z matches
  = help: Lapp/Gate;->isOpen()Z matches
  = help: narrow the selector, add a `.where` clause, or add `.expect many`

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format_patch(".where number 99")),
        str![[r#"
error: no method matches
 --> fix.smali:1:15
  |
1 | .patch method *->*()Z
  |               ^^^^^^^
  |
  = help: Lapp/Gate;->check()Z fails `.where number 99`
  = help: Lapp/Gate;->isOpen()Z fails `.where number 99`

error: stopped at 1 error

"#]],
    );
    apply_patch(&sandbox, &format_patch(".where number 99\n.expect optional"));
    assert_eq!(sandbox.read("out.dex"), sandbox.read("in.dex"));
}

#[test]
fn fingerprint_sees_changes_of_earlier_blocks() {
    let sandbox = create_sandbox();
    let text = ".patch class Lapp/Gate;\n.replace string \"http://old\" \"https://new\"\n.end patch\n\
        .patch method *->*\n.where string \"https\"\n.access final\n.end patch";
    assert_snapshot(
        apply_patch(&sandbox, text),
        str![[r#"
changed field Lapp/Gate;->URL:Ljava/lang/String;: "http://old" is now "https://new"
changed method Lapp/Gate;->check()Z: "http://old" is now "https://new"
changed method Lapp/Gate;->check()Z: now private final
linked in.dex: 2 classes, 964 bytes, version 035
wrote out.dex

"#]],
    );
    assert!(!sandbox.run_ok("list strings out.dex").contains("http://old"));
}

#[test]
fn accepts_many_large_regexes() {
    let format_patch = |index| {
        format!(
            ".patch method *\n.expect optional\n.where regex \"{index}\\\\w{{32}}\"\n.access public\n.end patch\n"
        )
    };
    apply_patch(&create_sandbox(), &String::from_iter((0..10).map(format_patch)));
}

#[test]
fn every_action_must_match() {
    let format_patch = |expect| {
        format!(
            ".patch method Lapp/Gate;->isOpen\n{expect}\n.access -public\n.replace string \"typo\" \"x\"\n.end patch"
        )
    };
    let (sandbox, line) = (create_sandbox(), "patch in.dex fix.smali -o out.dex");
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format_patch("")),
        str![[r#"
error: no matching method contains anything that this action changes
 --> fix.smali:4:1
  |
4 | .replace string "typo" "x"
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: `dexsmith show` prints a method's code

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        sandbox.write("fix.smali", format_patch(".expect many")).run_ok_stderr(line),
        str![[r#"
warning: no matching method contains anything that this action changes
 --> fix.smali:4:1
  |
4 | .replace string "typo" "x"
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^


"#]],
    );
    assert_eq!(sandbox.write("fix.smali", format_patch(".expect optional")).run_ok_stderr(line), "");

    let both =
        ".redirect *->currentTimeMillis to LClock;->now()J\n.at after *->currentTimeMillis\nnop\n.end at";
    let report = apply_patch(&sandbox, &format!(".patch method Lapp/Gate;->isOpen\n{both}\n.end patch"));
    assert_snapshot(
        report,
        str![[r#"
changed method Lapp/Gate;->isOpen()Z: code after 1 call
changed method Lapp/Gate;->isOpen()Z: 1 call goes to LClock;->now()J
linked in.dex: 2 classes, 1,000 bytes, version 035
wrote out.dex

"#]],
    );
}

#[test]
fn clauses_and_redirects_resolve_through_the_classpath_and_the_platform() {
    let (sandbox, intent) = (Sandbox::new(), "Landroid/content/Intent;");
    sandbox.assemble_dex("library.dex", ".class public Llib/Base;\n.super Landroid/app/Activity;");
    let call = format!("invoke-virtual {{p0, p1}}, LMain;->startActivity({intent})V\nreturn-void");
    let hook = format!("hook(Landroid/content/Context;{intent})V");
    let methods = format_method(&format!("open({intent})V"), 0, &call)
        + &format_method(&format!("static {hook}"), 0, "return-void");
    sandbox.assemble_dex("in.dex", &format!(".class LMain;\n.super Llib/Base;\n{methods}"));
    let patch = format!(
        ".patch method *->*\n.where extends android.content.Context
        .redirect android.content.Context.startActivity to LMain;->{hook}\n.end patch"
    );
    sandbox.write("fix.smali", patch).run_err("patch in.dex fix.smali -o out.dex");
    sandbox.run_ok("patch in.dex fix.smali --classpath library.dex -o out.dex");
    assert!(
        sandbox.run_ok("show out.dex Main").contains(&format!("invoke-static {{p0, p1}}, LMain;->{hook}"))
    );
}
