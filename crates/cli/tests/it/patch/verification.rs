//! The verifier findings that a patch causes.

use snapbox::str;

use super::{apply_rejected_patch, create_sandbox};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

#[test]
fn removing_referenced_method_warns() {
    let output = create_sandbox()
        .write("fix.smali", ".patch class Lapp/Gate;\n.remove method check\n.end patch")
        .run("patch in.dex fix.smali -o out.dex");
    assert_eq!(output.status, 0);
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: Lapp/Gate;->isOpen()Z+0x5: invoke-direct Lapp/Gate;->check()Z: the class has no such member; expect NoSuchMethodError
 --> fix.smali:2:16
  |
2 | .remove method check
  |                ^^^^^


"#]],
    );
}

#[test]
fn finding_is_not_mapped_to_unrelated_source_line() {
    let text = ".patch class Lapp/Gate;\n.remove method check\n.remove field count\n.end patch";
    let warning =
        create_sandbox().write("fix.smali", text).run_ok_stderr("patch in.dex fix.smali -o out.dex");
    assert!(!warning.contains("fix.smali:3"), "{warning}");
    assert_snapshot(
        warning,
        str![[r#"
Lapp/Gate;->isOpen()Z+0x5: warning: invoke-direct Lapp/Gate;->check()Z: the class has no such member; expect NoSuchMethodError [missing-member]


"#]],
    );
}

#[test]
fn only_new_errors_reject_patch() {
    let sandbox = Sandbox::new();
    let format_invalid_method =
        |name: &str| format_method(&format!("public static {name}()I"), 1, "return v0");
    sandbox.write(
        "In.smali",
        format_class("La/B;", &format_invalid_method("old")) + ".class public La/Child;\n.super La/B;",
    );
    sandbox.run_ok("a In.smali --no-verify -o in.dex");
    let collect_warnings =
        |text| sandbox.write("fix.smali", text).run_ok_stderr("patch in.dex fix.smali -o out.dex");
    assert_eq!(collect_warnings(".patch class La/B;\n.field x:I\n.end patch"), "");
    let preexisting = collect_warnings(".patch method La/B;->old\n.at exit\nnop\n.end at\n.end patch");
    assert_snapshot(
        preexisting,
        str![[r#"
warning: La/B;->old()I+0x1: return v0: v0 is never set, but the method returns an int
 --> fix.smali:3:1
  |
3 | nop
  | ^^^
  |
  = help: the input had this error too, and it may hide one in the new code


"#]],
    );
    assert_snapshot(
        apply_rejected_patch(
            &sandbox,
            &format!(".patch class La/B;\n{}.end patch", format_invalid_method("new")),
        ),
        str![[r#"
error: La/B;->new()I+0x0: return v0: v0 is never set, but the method returns an int
 --> fix.smali:4:1
  |
4 | return v0
  | ^^^^^^^^^

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, ".patch class La/B;\n.access final\n.end patch"),
        str![[r#"
La/Child;: error: it extends La/B;, which is final [superclass]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
}

#[test]
fn rejects_error_exposed_by_raised_dex_version() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", &format_class("interface abstract La/Old;", ".field private x:I"));
    let greeter =
        format_class("interface abstract La/New;", &format_method("public greet()V", 0, "return-void"));
    assert_snapshot(
        apply_rejected_patch(&sandbox, &greeter),
        str![[r#"
La/Old;->x:I: error: an interface's field must be public static final, and no more [interface-member]
    Android would not load in.dex at all

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
}

#[test]
fn rejects_implementation_of_platform_interface_that_is_no_longer_callable() {
    let sandbox = Sandbox::new();
    let format_task = |visibility: &str| {
        let method = format_method(&format!("{visibility} run()V"), 0, "return-void");
        format_class("La/Task;", &format!(".implements Ljava/lang/Runnable;\n{method}"))
    };
    sandbox.assemble_dex("in.dex", &format_task("public"));
    for (visibility, expected) in [("private", "can't be private or static"), ("protected", "must be public")]
    {
        sandbox.write("Task.smali", format_task(visibility));
        let message = sandbox.run_err("assemble Task.smali --into in.dex -o out.dex");
        assert!(
            message.contains(&format!("a method of Ljava/lang/Runnable;, so it {expected}")),
            "{message}"
        );
    }
}

#[test]
fn rejects_final_flag_on_abstract_class() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", &format_class("abstract La/Util;", ""));
    let message = apply_rejected_patch(&sandbox, ".patch class La/Util;\n.access final\n.end patch");
    assert!(message.contains("a class can't be both abstract and final"), "{message}");
}
