//! All commands agree on member resolution, on class equivalence, and on which findings are pre-existing.

use snapbox::str;

use crate::fixtures::build_dex;
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

/// ART searches the interfaces of a class for a field before it searches the superclass.
#[test]
fn find_resolves_field_in_interface_before_superclass() {
    let sandbox = Sandbox::new();
    let reader = format_method("static getLimit()I", 1, "sget v0, Lnet/Client;->LIMIT:I\nreturn v0");
    let classes = [
        format_class("Lnet/Socket;", ".field private static LIMIT:I"),
        format_class("interface abstract Lnet/Defaults;", ".field public static final LIMIT:I = 0x40"),
        ".class public Lnet/Client;\n.super Lnet/Socket;\n.implements Lnet/Defaults;\n".to_owned(),
        format_class("Lapp/Reader;", &reader),
    ];
    sandbox.assemble_dex("in.dex", &classes.concat());
    assert_eq!(sandbox.run_ok("find in.dex -l --reads net.Defaults.LIMIT"), "Lapp/Reader;->getLimit()I\n");
    assert_eq!(sandbox.run_negative("find in.dex -l --reads net.Socket.LIMIT"), "");
}

/// Creates `in.dex`, in which `Job` inherits the default method `Task.a`, and its superclass has a private `a`.
fn create_app_with_private_and_default_method() -> Sandbox {
    let sandbox = Sandbox::new();
    let caller =
        format_method("static submit(Lwork/Job;)V", 0, "invoke-virtual {p0}, Lwork/Job;->a()V\nreturn-void");
    let classes = [
        format_class("Lwork/Worker;", &format_method("private a()V", 0, "return-void")),
        format_class("interface abstract Lwork/Task;", &format_method("public a()V", 0, "return-void")),
        ".class public Lwork/Job;\n.super Lwork/Worker;\n.implements Lwork/Task;\n".to_owned(),
        format_class("Lapp/Queue;", &caller),
    ];
    sandbox.assemble_dex("in.dex", &classes.concat());
    sandbox
}

#[test]
fn find_resolves_call_to_default_method_instead_of_private_superclass_method() {
    let sandbox = create_app_with_private_and_default_method();
    assert_eq!(sandbox.run_ok("find in.dex -l --calls work.Task.a"), "Lapp/Queue;->submit(Lwork/Job;)V\n");
    assert_eq!(sandbox.run_negative("find in.dex -l --calls work.Worker.a"), "");
}

#[test]
fn rename_resolves_call_to_default_method_instead_of_private_superclass_method() {
    let sandbox = create_app_with_private_and_default_method();
    let mapping =
        "work.Worker -> work.Worker:\n void reset() -> a\nwork.Task -> work.Task:\n void start() -> a\n";
    sandbox.write("mapping.txt", mapping).run_ok("rename in.dex --mapping mapping.txt -o out.dex");
    assert_eq!(
        filter_lines(&sandbox.run_ok("show out.dex app.Queue.submit"), "invoke").trim(),
        "invoke-virtual {p0}, Lwork/Job;->start()V"
    );
    assert_snapshot(
        sandbox.run_ok("list methods out.dex --defined"),
        str![[r#"
Lapp/Queue;->submit(Lwork/Job;)V
Lwork/Task;->start()V
Lwork/Worker;->reset()V

"#]],
    );
    assert_eq!(sandbox.run_ok("verify out.dex"), "");
}

/// Both bodies use a reference as an int, so their findings have the same rule and similar messages.
#[test]
fn error_in_replaced_method_body_is_not_preexisting() {
    let sandbox = Sandbox::new();
    let header = "static hash(Ljava/lang/String;)I";
    let original = format_method(header, 1, "neg-int v0, p0\nreturn v0");
    sandbox.write("in.dex", build_dex(&[format_class("Lapp/Hash;", &original)]));
    for code in ["const-string v1, \"salt\"\nneg-int v0, v1\nreturn v0", "not-int v1, p0\nreturn v1"] {
        let patch = format!(".patch class Lapp/Hash;\n{}.end patch", format_method(header, 2, code));
        sandbox.write("fix.smali", patch).run_err("patch in.dex fix.smali -o out.dex");
        assert!(!sandbox.path("out.dex").exists());
    }
}

#[test]
fn merge_accepts_copies_that_diff_reports_as_equal() {
    let sandbox = Sandbox::new();
    for (name, opcode) in [("narrow.dex", "const/4"), ("medium.dex", "const/16"), ("wide.dex", "const")] {
        let getter = format_method("static getRetries()I", 1, &format!("{opcode} v0, 0x3\nreturn v0"));
        sandbox.assemble_dex(name, &format_class("Lnet/Policy;", &getter));
    }
    for other in ["medium.dex", "wide.dex"] {
        assert_eq!(sandbox.run_ok(&format!("diff narrow.dex {other}")), "");
        sandbox.run_ok(&format!("merge narrow.dex {other} -o merged.dex"));
        assert_eq!(sandbox.run_ok("diff narrow.dex merged.dex"), "");
    }
}
