//! `.redirect` of method handles.

use snapbox::str;

use super::{apply_patch, apply_rejected_patch};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const BOOTSTRAP: &str = "LA;->link(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;\
    Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodHandle;)Ljava/lang/invoke/CallSite;";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let code = format!(
        "const-method-handle v0, invoke-instance@LA;->open()V
        invoke-custom {{}}, site(\"run\", ()V, invoke-instance@LA;->open()V)@{BOOTSTRAP}\nreturn-void"
    );
    let members = [
        format_method("public open()V", 0, "return-void"),
        format_method("static user()V", 1, &code),
        format_method(
            "static hook(LA;)V",
            1,
            "const-method-handle v0, invoke-instance@LA;->open()V\nreturn-void",
        ),
        format_method("static loose(Ljava/lang/Object;)V", 0, "return-void"),
    ];
    let super_handle =
        format_method("open()V", 1, "const-method-handle v0, invoke-direct@LA;->open()V\nreturn-void");
    sandbox.assemble_dex(
        "in.dex",
        &(format_class("LA;", &members.concat()) + ".class LB;\n.super LA;\n" + &super_handle),
    );
    sandbox
}

#[test]
fn redirects_handles_except_in_the_hook_and_to_super() {
    let sandbox = create_sandbox();
    apply_patch(&sandbox, ".patch method *->*\n.redirect LA;->open to LA;->hook(LA;)V\n.end patch");
    let text = sandbox.run_ok("show out.dex *").replace(BOOTSTRAP, "BOOTSTRAP");
    assert_snapshot(
        filter_lines(&text, "@|^.method"),
        str![[r#"
.method static hook(LA;)V
    const-method-handle v0, invoke-instance@LA;->open()V
.method static loose(Ljava/lang/Object;)V
.method static user()V
    const-method-handle v0, invoke-static@LA;->hook(LA;)V
    invoke-custom {}, call_site_1("run", ()V, invoke-static@LA;->hook(LA;)V)@BOOTSTRAP
.method public open()V
.method open()V
    const-method-handle v0, invoke-direct@LA;->open()V

"#]],
    );
}

#[test]
fn rejects_hook_that_would_change_the_type_of_a_handle() {
    let patch = ".patch method LA;->user\n.redirect LA;->open to LA;->loose(Ljava/lang/Object;)V\n.end patch";
    assert_snapshot(
        apply_rejected_patch(&create_sandbox(), patch),
        str![[r#"
error: the prototype of LA;->loose(Ljava/lang/Object;)V is incompatible with a method handle of LA;->open()V
 --> fix.smali:2:1
  |
2 | .redirect LA;->open to LA;->loose(Ljava/lang/Object;)V
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: give it the prototype `(LA;)V`

error: stopped at 1 error

"#]],
    );
}

#[test]
fn rejects_target_that_is_not_a_method_reference() {
    let errors = ["LA;->hook", "A.hook(LA;)V", "LA;-><init>()V", ""].map(|target| {
        apply_rejected_patch(
            &create_sandbox(),
            &format!(".patch method LA;->user\n.redirect LA;->open to {target}\n.end patch"),
        )
    });
    assert_snapshot(
        filter_lines(&errors.concat(), "^error: [^s]|help"),
        str![[r#"
error: expected `(`, but the line ends
  = help: write it as in `name(ILjava/lang/String;)V`
error: this is Java syntax for a member, not smali syntax
  = help: write `LA;->hook`
error: this is not a static method
  = help: name a method of a class
error: expected a method, but the line ends
  = help: write it as in `Lmod/Hooks;->exit(I)V`

"#]],
    );
}
