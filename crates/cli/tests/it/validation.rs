//! Verification after an edit: which findings in unchanged code reject a patch, and which do not.

use snapbox::str;

use crate::support::{CommandOutput, Sandbox, assert_snapshot, format_class, format_method};

const BASE: &str = "
.class public LBase;\n.super Ljava/lang/Object;\n.method public native b()V\n.end method
.class public interface abstract LInterface;\n.super Ljava/lang/Object;\n.method public abstract f()V\n.end method
.class public LA;\n.super LBase;\n.implements LInterface;\n.field public count:I
.method public native f()V\n.end method\n.method native packagePrivate()V\n.end method
.method public constructor <init>(I)V\n.locals 0\ninvoke-direct {p0}, Ljava/lang/Object;-><init>()V\nreturn-void\n.end method
.method public constructor <init>()V\n.locals 0\ninvoke-direct {p0}, Ljava/lang/Object;-><init>()V\nreturn-void\n.end method
";

/// Applies `patch` to an app in which `User.use` has the body `code`. Its parameters are a `Base` and the
/// undefined class `Missing`.
fn apply_patch(code: &str, patch: &str) -> CommandOutput {
    let user = format_class("LUser;", &format_method("static use(LBase;LMissing;)LBase;", 1, code));
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", crate::fixtures::build_dex(&[BASE, &user]));
    sandbox.write("fix.smali", patch).run("patch in.dex fix.smali -o out.dex")
}

fn format_class_patch(class: &str, statement: &str) -> String {
    format!(".patch class {class}\n{statement}\n.end patch")
}

#[test]
fn added_member_or_class_can_invalidate_unchanged_code() {
    let inherited_call = "invoke-virtual {p0}, LA;->b()V\nreturn-object p0";
    for (code, addition, expected) in [
        (
            inherited_call,
            format_class_patch("LA;", ".method public native b()V\n.end method"),
            str![[r#"
LUser;->use(LBase;LMissing;)LBase;+0x0: error: invoke-virtual {p0}, LA;->b()V: p0 holds LBase; (from the caller), but the receiver must be LA; [register-type]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
        ),
        (
            "return-object p0",
            format_class_patch("LInterface;", ".method public abstract packagePrivate()V\n.end method"),
            str![[r#"
LA;->packagePrivate()V: error: it implements a method of LInterface;, so it must be public; Android 11 rejects the class, and Android 14 throws when the method is called [interface]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
        ),
        (
            "return-object p1",
            format_class("LMissing;", ""),
            str![[r#"
LUser;->use(LBase;LMissing;)LBase;+0x0: error: return-object p1: p1 holds LMissing; (from the caller), but the method returns LBase; [register-type]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
        ),
    ] {
        let output = apply_patch(code, &addition);
        assert_eq!(output.status, 2, "{addition}");
        assert_snapshot(output.stderr, expected);
    }
    assert_eq!(
        apply_patch(inherited_call, &format_class_patch("LA;", ".method public native b(I)V\n.end method"))
            .stderr,
        ""
    );
}

#[test]
fn removing_constructor_or_implementation_warns() {
    let code = "new-instance v0, LA;\ninvoke-direct {v0}, LA;-><init>()V\nreturn-object v0";
    for (member, expected) in [
        (
            "<init>()V",
            str![[r#"
LUser;->use(LBase;LMissing;)LBase;+0x2: warning: invoke-direct LA;-><init>()V: it is no longer in the app, and no known supertype declares it; expect NoSuchMethodError [missing-member]


"#]],
        ),
        (
            "f",
            str![[r#"
warning: LA;->f()V: its implementation was removed, but LInterface; requires one; expect AbstractMethodError
 --> fix.smali:2:16
  |
2 | .remove method f
  |                ^


"#]],
        ),
    ] {
        let output = apply_patch(code, &format_class_patch("LA;", &format!(".remove method {member}")));
        assert_eq!(output.status, 0);
        assert_snapshot(output.stderr, expected);
    }
    assert_eq!(apply_patch(code, &format_class_patch("LA;", ".remove method <init>(I)V")).stderr, "");
}

#[test]
fn preexisting_error_does_not_mask_new_error() {
    let invalid_code = "neg-int v0, p0\nreturn-object p0";
    let insert_at_entry = |code| {
        apply_patch(
            invalid_code,
            &format!(".patch method LUser;->use\n.at entry\n{code}\n.end at\n.end patch"),
        )
    };
    assert_eq!(insert_at_entry("const/4 t0, 0").status, 0);
    assert_eq!(insert_at_entry("neg-float t0, p0").status, 2);
}

#[test]
fn new_constructor_is_not_exempt_as_proguard_output() {
    let code = "invoke-direct {p0}, Ljava/lang/Object;-><init>()V\niget v0, p1, LA;->count:I\nreturn-void";
    let output = apply_patch(
        "return-object p0",
        &format_class_patch("LUser;", &format_method("constructor <init>(LBase;)V", 1, code)),
    );
    assert_eq!(output.status, 2, "{}", output.stderr);
}
