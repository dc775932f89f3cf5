//! `.access` on methods, which may change calls and overrides.

use snapbox::{file, str};

use super::{apply_patch, apply_rejected_patch, create_sandbox};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

#[test]
fn updates_invoke_kind_when_private_flag_changes() {
    let sandbox = create_sandbox();
    apply_patch(&sandbox, ".patch method Lapp/Gate;->check()Z\n.access public\n.end patch");
    assert_snapshot(
        filter_lines(&sandbox.run_ok("show out.dex app.Gate"), "check"),
        str![[r#"
.method public check()Z
    invoke-virtual {p0}, Lapp/Gate;->check()Z

"#]],
    );
    sandbox.write("back.smali", ".patch method Lapp/Gate;->check()Z\n.access private\n.end patch");
    sandbox.run_ok("patch out.dex back.smali -o back.dex");
    assert_eq!(sandbox.read("back.dex"), sandbox.read("in.dex"));
}

#[test]
fn rejects_access_change_that_alters_overriding() {
    let sandbox = Sandbox::new();
    let format_go_method = |flags: &str| format_method(&format!("{flags} go()V"), 0, "return-void");
    let format_child =
        |flags| format!(".class public Lb/Child;\n.super La/Base;\n{}", format_go_method(flags));
    let implementer = ".class Lb/Child;\n.super La/Base;\n.implements Lb/Interface;\n\
        .class interface abstract Lb/Interface;\n.super Ljava/lang/Object;\n.method public abstract go()V\n.end method";
    let widen = ".patch method La/Base;->go()V\n.access public\n.end patch";
    let errors = [
        ("private", format_child("public"), widen),
        ("", format_child("public"), widen),
        ("public", format_child("private"), ".patch method Lb/Child;->go\n.access public\n.end patch"),
        ("public", format_child("public"), ".patch method La/Base;->go\n.access private\n.end patch"),
        ("public", format_child("public"), ".patch method *->go\n.expect 2\n.access private\n.end patch"),
        ("public", format_child("public"), ".patch method Lb/Child;->go\n.access static\n.end patch"),
        ("public", implementer.into(), ".patch method La/Base;->go\n.access private\n.end patch"),
    ]
    .map(|(base_flags, child, text)| {
        sandbox.assemble_dex("in.dex", &(format_class("La/Base;", &format_go_method(base_flags)) + &child));
        apply_rejected_patch(&sandbox, text)
    });
    assert_snapshot(errors.join("\n"), file!["../snapshots/override_errors.txt"]);
    sandbox.assemble_dex("in.dex", &(format_class("La/Base;", &format_go_method("public")) + implementer));
    sandbox.write("fix.smali", ".patch class La/Base;\n.remove method go\n.end patch");
    assert_snapshot(
        sandbox.run_ok_stderr("patch in.dex fix.smali -o out.dex"),
        str![[r#"
warning: La/Base;->go()V: its implementation was removed, but Lb/Interface; requires one; expect AbstractMethodError
 --> fix.smali:2:16
  |
2 | .remove method go
  |                ^^


"#]],
    );
}

#[test]
fn updates_method_handles_when_private_flag_changes() {
    let (sandbox, factory) = (
        Sandbox::new(),
        "LF;->make(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;)Ljava/lang/invoke/CallSite;",
    );
    let code = format!(
        "const-method-handle v0, invoke-instance@LP;->open()V
        invoke-custom {{}}, site(\"run\", ()V, invoke-direct@LP;->hidden()V)@{factory}\nreturn-void"
    );
    let members =
        ["public open()V", "private hidden()V"].map(|header| format_method(header, 0, "return-void"));
    let users = ["static a()V", "static b()V"].map(|header| format_method(header, 1, &code));
    sandbox.assemble_dex("in.dex", &format_class("LP;", &(members.concat() + &users.concat())));
    apply_patch(
        &sandbox,
        ".patch method LP;->open\n.access private\n.end patch\n.patch method LP;->hidden\n.access public\n.end patch",
    );
    let text = sandbox.run_ok("show out.dex P");
    for handle in ["invoke-direct@LP;->open()V", "invoke-instance@LP;->hidden()V"] {
        assert_eq!(text.matches(handle).count(), 2, "{text}");
    }
}

#[test]
fn replaced_method_with_another_visibility_updates_its_calls() {
    let sandbox = create_sandbox();
    let replacement = format_method("public check()Z", 1, "const/4 v0, 1\nreturn v0");
    apply_patch(&sandbox, &format!(".patch class Lapp/Gate;\n{replacement}.end patch"));
    assert!(sandbox.run_ok("show out.dex app.Gate").contains("invoke-virtual {p0}, Lapp/Gate;->check()Z"));
}

#[test]
fn replaced_method_stops_overriding_only_after_a_removal() {
    let sandbox = Sandbox::new();
    let format_open = |flags: &str| format_method(&format!("{flags} open()V"), 0, "return-void");
    let format_app = |flags| {
        format_class("LBase;", &format_open("public")) + ".class LSub;\n.super LBase;\n" + &format_open(flags)
    };
    sandbox.assemble_dex("in.dex", &format_app("public"));
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format!(".patch class LSub;\n{}.end patch", format_open("private"))),
        str![[r#"
error: LSub;->open()V would no longer override LBase;->open()V
 --> fix.smali:2:1
  |
2 | .method private open()V
  | ^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: calls would dispatch to different code; keep the method's flags, or add a method that calls it

error: stopped at 1 error

"#]],
    );
    sandbox.assemble_dex("new.dex", &format_app("private"));
    apply_patch(&sandbox, &sandbox.run("diff in.dex new.dex --patch").stdout);
    sandbox.run_ok("diff out.dex new.dex");
}

#[test]
fn updates_flags_of_inner_class_annotation() {
    let format_inner_class = |flags: &str, inner_flags: u32| {
        format!(
            ".class {flags} LOuter$Inner;\n.super Ljava/lang/Object;\n.implements Ljava/io/Serializable;
            .source \"Outer.java\"
            .annotation system Ldalvik/annotation/EnclosingClass;\nvalue = LOuter;\n.end annotation
            .annotation system Ldalvik/annotation/InnerClass;\naccessFlags = {inner_flags}\nname = \"Inner\"
            .end annotation\n.field static count:I = 1\n{}",
            format_method("run()V", 0, "return-void")
        )
    };
    let cases = [
        (("final", 0x1a), "public -final", ("public", 0x9)),
        (("public", 0xc), "public", ("public", 0x9)),
        (("public", 0xc), "-public", ("", 0x8)),
        (("public", 0xc), "final", ("public final", 0x1c)),
    ];
    for (old, edit, new) in cases {
        let sandbox = Sandbox::new();
        sandbox.assemble_dex("in.dex", &format_inner_class(old.0, old.1));
        apply_patch(&sandbox, &format!(".patch class LOuter$Inner;\n.access {edit}\n.end patch"));
        let expected = sandbox.assemble_dex("expected.dex", &format_inner_class(new.0, new.1));
        assert!(sandbox.read("out.dex") == expected, "{}", sandbox.run("diff out.dex expected.dex").stdout);
    }
}

#[test]
fn rejects_access_change_that_alters_overriding_of_a_library() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "library.dex",
        ".class public Llib/Base;\n.super Landroid/app/Activity;\n.method public native load()V\n.end method",
    );
    let methods = ["private setResult(I)V", "public onLowMemory()V", "private load()V"];
    let methods = methods.map(|header| format_method(header, 0, "return-void")).concat();
    sandbox.assemble_dex("in.dex", &format!(".class LMain;\n.super Llib/Base;\n{methods}"));
    let errors =
        [("setResult", "public"), ("onLowMemory", "private"), ("load", "protected")].map(|(name, flags)| {
            sandbox.write("fix.smali", format!(".patch method LMain;->{name}\n.access {flags}\n.end patch"));
            sandbox.run_err("patch in.dex fix.smali --classpath library.dex -o out.dex")
        });
    assert_snapshot(
        filter_lines(&errors.concat(), "would (no longer )?override"),
        str![[r#"
error: LMain;->setResult(I)V would override Landroid/app/Activity;->setResult(I)V
error: LMain;->onLowMemory()V would no longer override Landroid/app/Activity;->onLowMemory()V
error: LMain;->load()V would override Llib/Base;->load()V

"#]],
    );
}

#[test]
fn replaced_class_changes_overrides_only_among_supplied_classes() {
    let sandbox = Sandbox::new();
    let format_open = |flags: &str| format_method(&format!("{flags} open()V"), 0, "return-void");
    let format_base = |flags| format_class("LBase;", &format_open(flags));
    let format_sub = |flags| ".class LSub;\n.super LBase;\n".to_owned() + &format_open(flags);
    let call = format_method("static run(LBase;)V", 0, "invoke-direct {p0}, LBase;->open()V\nreturn-void");
    sandbox.assemble_dex("in.dex", &(format_base("private") + &call + &format_sub("public")));
    let error = apply_rejected_patch(&sandbox, &format_base("public"));
    assert!(error.contains("LBase;->open()V would be overridden by LSub;->open()V"), "{error}");
    apply_patch(&sandbox, &(format_base("public") + &call + &format_sub("public")));
    assert!(sandbox.run_ok("show out.dex Base").contains("invoke-virtual {p0}, LBase;->open()V"));
    apply_patch(&sandbox, &(".remove class LBase;\n".to_owned() + &format_base("public")));
}
