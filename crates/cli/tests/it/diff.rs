//! `diff`: which differences it reports, and the patches that it generates.

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

fn format_string_getter(name: &str, text: &str) -> String {
    let code = format!(".line 1\nconst-string v0, \"{text}\"\nreturn-object v0");
    format_method(&format!("static {name}()Ljava/lang/String;"), 1, &code)
}

#[test]
fn ignores_pool_indices_dex_placement_widths_and_labels() {
    let sandbox = Sandbox::new();
    let format_gate = |code| format_class("LGate;", &format_method("static f()V", 1, code));
    let other = format_class("LA;", &format_string_getter("a", "a"));
    sandbox
        .assemble_dex("old.dex", &(format_gate("const-string v0, \"x\"\ngoto :a\n:a\nreturn-void") + &other));
    let first = sandbox
        .assemble_dex("1.dex", &format_gate("const-string/jumbo v0, \"x\"\ngoto/32 :b\n:b\nreturn-void"));
    sandbox.write_apk(
        "new.apk",
        21,
        &[("classes.dex", &first), ("classes2.dex", &sandbox.assemble_dex("2.dex", &other))],
    );
    assert_eq!(sandbox.run_ok("diff old.dex new.apk"), "");
    for (name, code) in
        [("short.dex", "const/4 v0, 1\nreturn-void"), ("long.dex", "const v0, 1\nreturn-void")]
    {
        sandbox.assemble_dex(name, &format_gate(code));
    }
    assert_eq!(sandbox.run_ok("diff short.dex long.dex"), "");
    assert_snapshot(
        sandbox.run("diff short.dex long.dex --patch").stdout,
        str![[r#"
.patch class LGate;
.method static f()V
    .registers 1

    const v0, 0x1

    return-void
.end method
.end patch


"#]],
    );
    assert_snapshot(
        sandbox.run("diff 2.dex 1.dex --patch").stdout,
        str![[r#"
.remove class LA;

.class public LGate;
.super Ljava/lang/Object;


# direct methods
.method static f()V
    .registers 1

    const-string/jumbo v0, "x"

    goto/32 :goto_0

    :goto_0
    return-void
.end method


"#]],
    );
}

#[test]
fn ignores_unreachable_handler() {
    let build_with_catch = |second: &str| {
        let code =
            format!(":a\nnop\n:b\nreturn-void\n.catch LA; {{:a .. :b}} :b\n.catch {second} {{:a .. :b}} :b");
        crate::fixtures::build_dex(&[format_class(
            "LC;",
            &(".field f:LB;\n".to_owned() + &format_method("static f()V", 0, &code)),
        )])
    };
    let sandbox = Sandbox::new();
    sandbox.write("once.dex", build_with_catch("LA;")).write(
        "twice.dex",
        crate::fixtures::replace_bytes(build_with_catch("LB;"), &[2, 0, 1, 1, 1], &[2, 0, 1, 0, 1]),
    );
    assert_eq!(sandbox.run_ok("show twice.dex C").matches(".catch LA;").count(), 2);
    assert_eq!(sandbox.run_ok("diff once.dex twice.dex"), "");
}

#[test]
fn generated_patch_removes_hidden_api_flags() {
    // If the class header differs, the patch contains the whole class.
    for (old_field, new_header, new_field) in [
        (".field blacklist f:I", "LA;", ".field f:I"),
        (".field static blacklist x:I", "final LA;", ".field static x:I"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.assemble_dex("old.dex", &format_class("LA;", old_field));
        sandbox.assemble_dex("new.dex", &format_class(new_header, new_field));
        sandbox
            .write("fix.smali", sandbox.run("diff old.dex new.dex --patch").stdout)
            .run_ok("patch old.dex fix.smali -o out.dex");
        assert_eq!(sandbox.run_ok("diff out.dex new.dex"), "");
    }
}

#[test]
fn detects_every_class_attribute_and_generates_patch_for_it() {
    let sandbox = Sandbox::new();
    let old = ".class public LA;\n.super Ljava/lang/Object;\n.source \"A.java\"\n.implements LI1;
        .annotation runtime LOnClass;\nname = {1, \"x\"}\n.end annotation
        .field static f:I = 11\n.field private g:J
        .method static m(I)V\n.locals 1\n.param p0, \"count\"\n.annotation build LOnParam;\n.end annotation\n.end param
        :a\n.line 7\nconst-string v0, \"text\"\n.local v0, \"local\":Ljava/lang/String;\nconst/16 v0, 33\n:b\nreturn-void
        .catch Ljava/io/IOException; {:a .. :b} :b\n.end method\n";
    sandbox.assemble_dex("old.dex", old);
    for (from, to) in [
        ("public LA", "final LA"),
        ("A.java", "B.java"),
        ("LI1", "LI2"),
        ("runtime", "system"),
        ("name =", "other ="),
        ("\"x\"", "\"y\""),
        ("= 11", "= 12"),
        ("private g", "public g"),
        ("g:J", "g:D"),
        ("static m", "static n"),
        (".locals 1", ".locals 2"),
        ("count", "total"),
        ("LOnParam", "LOther"),
        (".line 7", ".line 8"),
        ("\"text\"", "\"texu\""),
        ("\"local\"", "\"locam\""),
        ("33", "34"),
        ("IOException", "EOFException"),
        ("LA;", "LB;"),
    ] {
        sandbox.assemble_dex("new.dex", &old.replace(from, to));
        let output = sandbox.run("diff old.dex new.dex --patch");
        assert_eq!(output.status, 1, "{to}: {}", output.stderr);
        sandbox.write("fix.smali", &output.stdout).run_ok("patch old.dex fix.smali -o out.dex");
        assert_eq!(sandbox.run_ok("diff out.dex new.dex"), "", "{to}");
        let status_ignoring_lines = sandbox.run("diff old.dex new.dex --ignore-lines").status;
        assert_eq!(status_ignoring_lines, i32::from(from != ".line 7"), "{to}");
    }
}

#[test]
fn reports_changed_members_and_entries() {
    let sandbox = Sandbox::new();
    let write_version = |name, members: [String; 3], asset: &[u8]| {
        let dex = sandbox.assemble_dex("code.dex", &format_class("LA;", &members.concat()));
        sandbox.write_apk(
            name,
            21,
            &[("classes.dex", &dex), ("assets/a\x1b", asset), ("assets/same", b"same")],
        );
    };
    write_version(
        "old.apk",
        [
            format_string_getter("same", "s"),
            format_string_getter("edited", "old"),
            format_string_getter("gone", "g"),
        ],
        b"1",
    );
    write_version(
        "new.apk",
        [
            format_string_getter("same", "s"),
            format_string_getter("edited", "new"),
            format_string_getter("born", "b"),
        ],
        b"2",
    );
    let stat = sandbox.run("diff old.apk new.apk --stat").stdout;
    assert_snapshot(
        stat,
        str![[r#"
changed method LA;->edited()Ljava/lang/String;  +1 -1
removed method LA;->gone()Ljava/lang/String;  +0 -8
added   method LA;->born()Ljava/lang/String;  +8 -0
changed entry  assets/a\u001b
1 added, 1 removed, 2 changed

"#]],
    );

    assert_snapshot(
        sandbox.run("diff old.apk new.apk").stdout,
        str![[r#"
--- LA;->edited()Ljava/lang/String;
+++ LA;->edited()Ljava/lang/String;
@@ -2,7 +2,7 @@
     .registers 1
 
     .line 1
-    const-string v0, "old"
+    const-string v0, "new"
 
     return-object v0
 .end method
--- LA;->gone()Ljava/lang/String;
+++ /dev/null
@@ -1,8 +0,0 @@
-.method static gone()Ljava/lang/String;
-    .registers 1
-
-    .line 1
-    const-string v0, "g"
-
-    return-object v0
-.end method
--- /dev/null
+++ LA;->born()Ljava/lang/String;
@@ -0,0 +1,8 @@
+.method static born()Ljava/lang/String;
+    .registers 1
+
+    .line 1
+    const-string v0, "b"
+
+    return-object v0
+.end method
changed entry  assets/a\u001b

"#]],
    );
    assert_eq!(sandbox.run("diff old.apk new.apk --json --code-only").stdout.lines().count(), 3);
    let patch = sandbox.run("diff old.apk new.apk --patch").stdout;
    assert_snapshot(
        patch,
        str![[r#"
.patch class LA;
.method static edited()Ljava/lang/String;
    .registers 1

    .line 1
    const-string v0, "new"

    return-object v0
.end method

.remove method gone()Ljava/lang/String;

.method static born()Ljava/lang/String;
    .registers 1

    .line 1
    const-string v0, "b"

    return-object v0
.end method
.end patch


"#]],
    );
}
