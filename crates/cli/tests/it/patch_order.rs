//! The order in which patches and actions apply, and what each reports.

use snapbox::str;

use crate::fixtures::build_dex;
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

fn create_sandbox() -> Sandbox {
    let members = [
        format_method("public level()I", 1, "const/16 v0, 010\nreturn v0"),
        format_method("public ratio()F", 1, "const/4 v0, 0\nthrow v0"),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_dex(&[format_class("La/Outer$Gate;", &members.concat())]));
    sandbox
}

fn format_method_patch(method: &str, actions: &str) -> String {
    format!(".patch method a.Outer.Gate.{method}\n{actions}\n.end patch")
}

#[test]
fn applies_patch_files_in_natural_or_argument_order() {
    let sandbox = create_sandbox();
    for (name, value) in [("1-the-first", 1), ("2-next", 2), ("10", 3)] {
        sandbox.write(&format!("p/{name}.smali"), format_method_patch("level", &format!(".return {value}")));
    }
    let collect_return_values = |patches: &str| {
        let report = sandbox.run_ok(&format!("patch in.dex {patches} -o out.dex"));
        String::from_iter(report.lines().filter_map(|line| Some(line.split_once("returns ")?.1)))
    };
    assert_eq!(collect_return_values("p"), "123");
    assert_eq!(collect_return_values("p/10.smali p/2-next.smali p/10.smali"), "323");
}

#[test]
fn inserts_code_into_body_replaced_by_same_block() {
    let sandbox = create_sandbox();
    sandbox.write(
        "p.smali",
        format_method_patch("level", ".at entry\nconst-string t0, \"here\"\n.end at\n.return 7"),
    );
    sandbox.run_ok("patch in.dex p.smali -o out.dex");
    assert_snapshot(
        sandbox.run_ok("show out.dex a.Outer.Gate.level"),
        str![[r#"
.method public level()I
    .registers 3

    const-string v1, "here"

    const/4 v0, 0x7

    return v0
.end method

"#]],
    );
}

#[test]
fn reports_ineffective_and_invalid_actions() {
    let sandbox = create_sandbox();
    let apply_actions = |method, actions| {
        sandbox.write("p.smali", format_method_patch(method, actions)).run("patch in.dex p.smali -o out.dex")
    };
    assert_snapshot(
        apply_actions("ratio", ".at exit\nnop\n.end at").stdout,
        str![[r#"
changed method La/Outer$Gate;->ratio()F: no code at exit, since it never returns
linked in.dex: 1 class, 460 bytes, version 035
wrote out.dex

"#]],
    );
    assert_snapshot(
        apply_actions("ratio", ".return 16777217").stderr,
        str![[r#"
error: La/Outer$Gate;->ratio()F returns `float`
 --> p.smali:2:1
  |
2 | .return 16777217
  | ^^^^^^^^^^^^^^^^
  |
  = help: write a number that fits the type `float`

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_actions("ratio", ".return 1e-50").stderr,
        str![[r#"
error: La/Outer$Gate;->ratio()F returns `float`
 --> p.smali:2:1
  |
2 | .return 1e-50
  | ^^^^^^^^^^^^^
  |
  = help: write a number that fits the type `float`

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_actions("level", ".access synchronized").stderr,
        str![[r#"
warning: ART ignores `synchronized` on a method that is not native
 --> p.smali:2:1
  |
2 | .access synchronized
  | ^^^^^^^^^^^^^^^^^^^^
  |
  = help: replace the method with one that uses `monitor-enter` and `monitor-exit`


"#]],
    );
    assert_snapshot(
        apply_actions("level", ".access abstract").stderr,
        str![[r#"
warning: La/Outer$Gate;->level()I: its implementation was removed, but La/Outer$Gate; requires one; expect AbstractMethodError
 --> p.smali:2:1
  |
2 | .access abstract
  | ^^^^^^^^^^^^^^^^


"#]],
    );
}

#[test]
fn warns_of_malformed_dex_patch() {
    let (sandbox, mut helper) = (create_sandbox(), build_dex(&[format_class("La/Helper;", "")]));
    helper[8] ^= 1;
    assert_snapshot(
        sandbox.write("helper.dex", helper).run_ok_stderr("patch in.dex helper.dex -o out.dex"),
        str![[r#"
warning: helper.dex: the header is malformed (checksum)
  help: try `dexsmith repair`

"#]],
    );
}

#[test]
fn find_parses_number_as_smali_literal() {
    assert_snapshot(
        create_sandbox().run_ok("find in.dex --number 010"),
        str![[r#"
La/Outer$Gate;->level()I+0x0: const/16 v0, 0x8

"#]],
    );
}

#[test]
fn redirect_skips_hook_referenced_through_subclass() {
    let format_caller = |name| {
        format_method(&format!("public static {name}()V"), 0, "invoke-static {}, Lx/Y;->say()V\nreturn-void")
    };
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "in.dex",
        &(format_class("LA;", &(format_caller("hook") + &format_caller("user"))) + ".class LB;\n.super LA;"),
    );
    sandbox.write("p.smali", ".patch method *->*\n.redirect Lx/Y;->say to LB;->hook()V\n.end patch");
    sandbox.run_ok("patch in.dex p.smali -o out.dex");
    assert_eq!(sandbox.run_ok("find out.dex --calls x.Y.say -l"), "LA;->hook()V\n");
}
