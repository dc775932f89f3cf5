//! The patch language, except `.at`.

mod access;
mod directories;
mod fingerprints;
mod many_blocks;
mod method_handles;
mod natives;
mod resources;
mod string_switches;
mod verification;

use snapbox::{file, str};

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const GATE: &str = r#"
.class public final Lapp/Gate;
.super Ljava/lang/Object;
.field public static final URL:Ljava/lang/String; = "http://old"
.field private count:I

.method public constructor <init>()V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method public isOpen()Z
    .locals 1
    const-string v0, "token expired"
    invoke-static {}, Ljava/lang/System;->currentTimeMillis()J
    invoke-direct {p0}, Lapp/Gate;->check()Z
    move-result v0
    return v0
.end method

.method private check()Z
    .locals 1
    const-string v0, "http://old"
    const-string v0, "token expired"
    invoke-virtual {v0}, Ljava/lang/String;->isEmpty()Z
    move-result v0
    return v0
.end method

.method public static native secret(J)J
.end method

.class public Lapp/ads/Banner;
.super Ljava/lang/Object;
.field public static final ID:Ljava/lang/String; = "only the banner has this"
"#;

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", GATE);
    sandbox
}

#[track_caller]
fn apply_patch(sandbox: &Sandbox, text: &str) -> String {
    sandbox.write("fix.smali", text).run_ok("patch in.dex fix.smali -o out.dex")
}

#[track_caller]
fn apply_rejected_patch(sandbox: &Sandbox, text: &str) -> String {
    sandbox.write("fix.smali", text).write("out.dex", "previous output");
    let message = sandbox.run_err("patch in.dex fix.smali -o out.dex");
    assert_eq!(sandbox.read_text("out.dex"), "previous output");
    message
}

#[test]
fn readme_example_matches_its_source_and_applies() {
    let (sandbox, hello) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hello"));
    assert_eq!(sandbox.run_args(&["a", &format!("{hello}/smali"), "-o", "in.dex"]).status, 0);
    assert_eq!(sandbox.read("in.dex"), std::fs::read(format!("{hello}/hello.dex")).unwrap());
    let report = apply_patch(&sandbox, &std::fs::read_to_string(format!("{hello}/open-gate.smali")).unwrap());
    assert_snapshot(
        report,
        str![[r#"
changed method Lhello/Gate;->isOpen()Z: returns true
linked in.dex: 2 classes, 892 bytes, version 035
wrote out.dex

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("show out.dex hello.Gate.isOpen"),
        str![[r#"
.method public static isOpen()Z
    .registers 1

    const/4 v0, 0x1

    return v0
.end method

"#]],
    );
}

#[test]
fn adds_replaces_and_removes_classes_in_order() {
    let sandbox = create_sandbox();
    let text =
        format_class("Lapp/ads/Stub;", "") + ".remove class Lapp/ads/*;\n" + &format_class("Lapp/Gate;", "");
    assert_snapshot(
        apply_patch(&sandbox, &text),
        str![[r#"
added class Lapp/ads/Stub;
removed class Lapp/ads/Banner;
replaced class Lapp/Gate;
linked in.dex: 2 classes, 324 bytes, version 035
wrote out.dex

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes out.dex"), "Lapp/Gate;\nLapp/ads/Stub;\n");
    assert!(!sandbox.run_ok("list strings out.dex").contains("banner"));
}

#[test]
fn changes_members_and_preserves_others() {
    let sandbox = create_sandbox();
    let replacement = format_method("public isOpen()Z", 1, "const/4 v0, 0x1\nreturn v0");
    let text = format!(
        ".patch class Lapp/Gate;\n.field public static A:J\n.remove method secret\n.remove field count:I\n.access -final\n{replacement}.end patch"
    );
    assert_snapshot(
        apply_patch(&sandbox, &text),
        str![[r#"
added field Lapp/Gate;->A:J
removed method Lapp/Gate;->secret(J)J
removed field Lapp/Gate;->count:I
changed class Lapp/Gate;: now public
replaced method Lapp/Gate;->isOpen()Z
linked in.dex: 2 classes, 800 bytes, version 035
wrote out.dex

"#]],
    );
    let smali = sandbox.run_ok("show out.dex app.Gate");
    // The new field sorts first, so it needs an explicit default value for `URL` to keep its static value.
    assert_snapshot(
        smali,
        str![[r#"
.class public Lapp/Gate;
.super Ljava/lang/Object;


# static fields
.field public static A:J = 0x0L

.field public static final URL:Ljava/lang/String; = "http://old"


# direct methods
.method public constructor <init>()V
    .registers 1

    invoke-direct {p0}, Ljava/lang/Object;-><init>()V

    return-void
.end method

.method private check()Z
    .registers 2

    const-string v0, "http://old"

    const-string v0, "token expired"

    invoke-virtual {v0}, Ljava/lang/String;->isEmpty()Z

    move-result v0

    return v0
.end method


# virtual methods
.method public isOpen()Z
    .registers 2

    const/4 v0, 0x1

    return v0
.end method

"#]],
    );

    assert_eq!(sandbox.run_ok("show out.dex app.Gate.check"), sandbox.run_ok("show in.dex app.Gate.check"));
}

#[test]
fn accepts_dex_file_as_patch() {
    let sandbox = create_sandbox();
    sandbox.assemble_dex(
        "helpers.dex",
        &format_class("Lmod/Helper;", &format_method("public static hit()V", 0, "return-void")),
    );
    assert_snapshot(
        sandbox.run_ok("patch in.dex helpers.dex -o out.dex"),
        str![[r#"
added class Lmod/Helper;
linked in.dex: 3 classes, 1,060 bytes, version 035
wrote out.dex

"#]],
    );
    assert_eq!(sandbox.run_ok("show out.dex mod.Helper"), sandbox.run_ok("show helpers.dex mod.Helper"));
}

#[test]
fn return_value_must_fit_return_type() {
    let sandbox = Sandbox::new();
    let prepare_case = |return_type: &str, value: &str| {
        sandbox.assemble_dex(
            "in.dex",
            &format_class("La/B;", &format!(".method public native f(J){return_type}\n.end method")),
        );
        format!(".patch method La/B;->f\n.return {value}\n.end patch")
    };
    let mut methods = String::new();
    for (return_type, value) in [
        ("V", "void"),
        ("Z", "false"),
        ("I", "0xff000000"),
        ("C", "'a'"),
        ("J", "5000000000"),
        ("F", "1.5"),
        ("D", "2"),
        ("[I", "null"),
        ("Ljava/lang/CharSequence;", "\"x\""),
        ("Ljava/lang/Long;", "7"),
    ] {
        apply_patch(&sandbox, &prepare_case(return_type, value));
        methods += &format!("# .return {value}\n{}", sandbox.run_ok("show out.dex a.B.f"));
    }
    assert_snapshot(filter_lines(&methods, "."), file!["../snapshots/return_values.txt"]);

    let errors = [
        ("V", "0"),
        ("Z", "2"),
        ("B", "200"),
        ("I", "true"),
        ("I", "1.5"),
        ("I", "null"),
        ("Ljava/util/List;", "\"x\""),
    ]
    .map(|(return_type, value)| apply_rejected_patch(&sandbox, &prepare_case(return_type, value)));
    assert_snapshot(errors.join("\n"), file!["../snapshots/return_value_errors.txt"]);
}

#[test]
fn replaced_member_keeps_hidden_api_flags() {
    let sandbox = Sandbox::new();
    let format_native_method = |header: &str| format!(".method public native {header}()V\n.end method\n");
    sandbox.assemble_dex(
        "in.dex",
        &format_class("La/B;", &(format_native_method("greylist m") + &format_native_method("blacklist z"))),
    );
    for text in [
        format!(".patch class La/B;\n{}{}.end patch", format_native_method("a"), format_native_method("m")),
        format_class("La/B;", &(format_native_method("m") + &format_native_method("z"))),
    ] {
        apply_patch(&sandbox, &text);
        assert_snapshot(
            filter_lines(&sandbox.run_ok("show out.dex a.B"), r" [mz]\(\)V"),
            str![[r#"
.method public native greylist m()V
.method public native blacklist z()V

"#]],
        );
    }
}

#[test]
fn redirects_calls_except_inside_hook() {
    let sandbox = create_sandbox();
    let code = "invoke-virtual {p0}, Ljava/lang/String;->isEmpty()Z\nmove-result v0\nreturn v0";
    let hooks =
        format_class("Lmod/Hooks;", &format_method("public static empty(Ljava/lang/String;)Z", 1, code));
    let format_patch =
        |rule: &str| format!("{hooks}.patch method *->*\n.expect many\n.redirect {rule}\n.end patch");
    apply_patch(
        &sandbox,
        &format_patch("Ljava/lang/String;->isEmpty to Lmod/Hooks;->empty(Ljava/lang/String;)Z"),
    );
    assert_snapshot(
        sandbox.run_ok("show out.dex app.Gate.check"),
        str![[r#"
.method private check()Z
    .registers 2

    const-string v0, "http://old"

    const-string v0, "token expired"

    invoke-static {v0}, Lmod/Hooks;->empty(Ljava/lang/String;)Z

    move-result v0

    return v0
.end method

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("show out.dex mod.Hooks"),
        str![[r#"
.class public Lmod/Hooks;
.super Ljava/lang/Object;


# direct methods
.method public static empty(Ljava/lang/String;)Z
    .registers 2

    invoke-virtual {p0}, Ljava/lang/String;->isEmpty()Z

    move-result v0

    return v0
.end method

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format_patch("Ljava/lang/String;->isEmpty to Lmod/Hooks;->f()Z")),
        str![[r#"
error: the prototype of Lmod/Hooks;->f()Z is incompatible with calls to Ljava/lang/String;->isEmpty()Z
  --> fix.smali:12:1
   |
12 | .redirect Ljava/lang/String;->isEmpty to Lmod/Hooks;->f()Z
   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
   |
   = help: give it the prototype `(Ljava/lang/String;)Z`

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, &format_patch("Ljava/lang/Object;-><init> to Lmod/Hooks;->f()V")),
        str![[r#"
error: a constructor call cannot be redirected
  --> fix.smali:12:1
   |
12 | .redirect Ljava/lang/Object;-><init> to Lmod/Hooks;->f()V
   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
   |
   = help: use `.at before` to change its arguments, or `.at after`

error: stopped at 1 error

"#]],
    );
}

#[test]
fn unmatched_selector_suggests_name_and_applies_nothing() {
    let sandbox = create_sandbox();
    let text = ".remove class Lapp/ads/*;\n.patch method Lapp/Gate;->isOpne()Z\n.return true\n.end patch";
    assert_snapshot(
        apply_rejected_patch(&sandbox, text),
        str![[r#"
error: no method matches `Lapp/Gate;->isOpne()Z`
 --> fix.smali:2:15
  |
2 | .patch method Lapp/Gate;->isOpne()Z
  |               ^^^^^^^^^^^^^^^^^^^^^
  |
  = help: did you mean `Lapp/Gate;->isOpen()Z`?

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(&sandbox, ".remove class Lap/Gate;"),
        str![[r#"
error: no class matches `Lap/Gate;`
 --> fix.smali:1:15
  |
1 | .remove class Lap/Gate;
  |               ^^^^^^^^^
  |
  = help: did you mean `Lapp/Gate;`?

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        sandbox.run_err("show in.dex app.Gaet.isOpen"),
        str![[r#"
error: no class or member matches `app.Gaet.isOpen`
  help: did you mean `Lapp/Gate;`?

"#]],
    );
    assert_snapshot(
        sandbox.run("find in.dex --calls app.Gate.chek").stderr,
        str![[r#"
warning: no method matches `app.Gate.chek`
  help: did you mean `Lapp/Gate;->check()Z`?

"#]],
    );
    let unmatched_action = ".patch method Lapp/Gate;->isOpen\n.replace string \"absent\" \"x\"\n.end patch";
    assert_snapshot(
        apply_rejected_patch(&sandbox, unmatched_action),
        str![[r#"
error: no matching method contains anything that this action changes
 --> fix.smali:2:1
  |
2 | .replace string "absent" "x"
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: `dexsmith show` prints a method's code

error: stopped at 1 error

"#]],
    );
}

#[test]
fn widens_unchanged_const_string_when_index_exceeds_16_bits() {
    let sandbox = Sandbox::new();
    let fields: String = (0..65_520).map(|index| format!(".field f{index:05}:I\n")).collect();
    let code = ".line 7\n:a\nconst-string v0, \"zz\"\n:b\n.catchall {:a .. :b} :c\n.line 8\npacked-switch p0, :t\n:c\nreturn-void\n\
        :t\n.packed-switch 0x0\n:a\n.end packed-switch";
    sandbox.assemble_dex(
        "in.dex",
        &(format_class("La/Fill;", &fields)
            + &format_class("La/Late;", &format_method("public static run(I)V", 1, code))),
    );
    let early: String = (0..40).map(|index| format!(".field a{index}:I\n")).collect();
    apply_patch(
        &sandbox,
        &format_class(
            "La/Early;",
            &early.replace(".field a", ".method native a").replace(":I", "()V\n.end method"),
        ),
    );
    let show_without_padding =
        |dex: &str| sandbox.run_ok(&format!("show {dex} a.Late --sl")).replace("    nop\n\n", "");
    assert_snapshot(
        filter_lines(&show_without_padding("out.dex"), "const-string"),
        str![[r#"
    const-string/jumbo v0, "zz"

"#]],
    );
    assert_eq!(show_without_padding("out.dex").replace("/jumbo", ""), show_without_padding("in.dex"));
}

#[test]
fn names_with_spaces_keep_version_040() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "in.dex",
        &format_class("Lapp/`Cart Test`;", ".method public native `adds one item`()V\n.end method"),
    );
    apply_patch(&sandbox, ".patch method Lapp/`Cart Test`;->`adds one item`()V\n.return void\n.end patch");
    assert_eq!(&sandbox.read("out.dex")[..8], b"dex\n040\0");
    assert_snapshot(
        sandbox.run_ok("show out.dex *"),
        str![[r#"
.class public Lapp/`Cart Test`;
.super Ljava/lang/Object;


# virtual methods
.method public `adds one item`()V
    .registers 1

    return-void
.end method

"#]],
    );
}

#[test]
fn preserves_container_format() {
    use dexsmith::dex::{DexFile, Linker};
    let sandbox = Sandbox::new();
    let bytes = ["First", "Second"]
        .map(|name| sandbox.assemble_dex("one.dex", &format_class(&format!("Lapp/{name};"), "")));
    let files = bytes.each_ref().map(|bytes| [DexFile::parse(bytes).unwrap()]);
    let classes = files.each_ref().map(|[dex]| dex.all_classes().unwrap());
    sandbox.write(
        "in.dex",
        Linker::link_container(&[0, 1].map(|index| Linker::new(&files[index], &classes[index]))).unwrap(),
    );
    apply_patch(&sandbox, ".patch class Lapp/First;\n.field x:I\n.end patch");
    assert_eq!(DexFile::parse_all(&sandbox.read("out.dex")).unwrap().len(), 2);
    assert_snapshot(
        sandbox.run_ok("show out.dex *"),
        str![[r#"
.class public Lapp/First;
.super Ljava/lang/Object;


# instance fields
.field x:I

.class public Lapp/Second;
.super Ljava/lang/Object;

"#]],
    );
    sandbox.run_ok("verify out.dex");
}

#[test]
fn dry_run_prints_diff_and_writes_no_output() {
    let sandbox = create_sandbox();
    sandbox.write("fix.smali", ".patch method Lapp/Gate;->isOpen\n.return true\n.end patch");
    let diff = sandbox.run_ok("patch in.dex fix.smali --dry-run -o out.dex");
    assert_snapshot(
        diff,
        str![[r#"
--- Lapp/Gate;->isOpen()Z
+++ Lapp/Gate;->isOpen()Z
@@ -1,13 +1,7 @@
 .method public isOpen()Z
     .registers 2
 
-    const-string v0, "token expired"
-
-    invoke-static {}, Ljava/lang/System;->currentTimeMillis()J
-
-    invoke-direct {p0}, Lapp/Gate;->check()Z
-
-    move-result v0
+    const/4 v0, 0x1
 
     return v0
 .end method

"#]],
    );
    assert!(!sandbox.path("out.dex").exists());
}

#[test]
fn empty_patch_warns() {
    let output =
        create_sandbox().write("fix.smali", "# not saved yet\n").run("patch in.dex fix.smali -o out.dex");
    assert_eq!(output.status, 0);
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: fix.smali: the patch is empty

"#]],
    );
}
