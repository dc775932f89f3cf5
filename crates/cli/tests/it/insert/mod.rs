//! `.at`: code insertion and its register allocation. Cases with a fixed input are in `tests/cases/patches`.

mod generator;
mod interpreter;
mod properties;

use snapbox::file;

use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

fn format_insertion(selector: &str, point: &str, code: &str) -> String {
    format!(".patch method {selector}\n.at {point}\n{code}\n.end at\n.end patch\n")
}

fn create_sandbox(methods: &str, patch: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", &format_class("La;", methods));
    sandbox.write("patch.smali", patch);
    sandbox
}

/// Applies `patch`, asserts that the result has no findings, and returns its methods without indentation and
/// blank lines.
#[track_caller]
fn apply_patch(methods: &str, patch: &str) -> String {
    let sandbox = create_sandbox(methods, patch);
    sandbox.run_ok("patch in.dex patch.smali -o out.dex");
    assert_eq!(sandbox.run_ok("verify out.dex"), "");
    let text = sandbox.run_ok("show out.dex La; --use-locals");
    let members = text.lines().map(str::trim).skip_while(|line| !line.starts_with(".method"));
    members.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

#[track_caller]
fn apply_rejected_patch(methods: &str, patch: &str) -> String {
    create_sandbox(methods, patch).run_err("patch in.dex patch.smali -o out.dex")
}

#[test]
fn supports_calls_with_255_registers() {
    let (types, list) =
        ("I".repeat(255), Vec::from_iter((0..255).rev().map(|index| format!("a{index}"))).join(", "));
    let code = format!("invoke-static/range {{p0 .. p254}}, Lp;->wide({types})V\nreturn-void");
    let reversed = format!("neg-int a254, a0\ninvoke-static {{{list}}}, Lp;->see({types})V");
    let text = apply_patch(
        &format_method(&format!("static run({types})V"), 0, &code),
        &format_insertion("La;->run", "before Lp;->wide", &reversed),
    );
    assert_eq!(text.matches("invoke-static/range").count(), 2);
}

#[test]
fn supports_payloads_anywhere_in_inserted_code() {
    let code = "filled-new-array {p0, p0, p0, p0, p0, p0}, [I\nmove-result-object t0\nfill-array-data t0, :data\n\
        sparse-switch p0, :table\n:data\n.array-data 4\n0x1\n.end array-data\n\
        :end\n:table\n.sparse-switch\n0x5 -> :end\n.end sparse-switch";
    let target = format_method("static run(I)V", 0, "if-eqz p0, :other\nreturn-void\n:other\nreturn-void");
    let text = apply_patch(&target, &format_insertion("La;->run", "exit", code));
    assert_eq!(
        [".array-data", ".sparse-switch", "filled-new-array/range"]
            .map(|directive| text.matches(directive).count()),
        [2; 3]
    );
}

#[test]
fn invalid_register_error_shows_source_line_and_method() {
    let target = format_method(
        "static run(JI)V",
        0,
        "invoke-static {p2}, Lp;->f(I)I\ninvoke-static {}, Lp;->g()V\nreturn-void",
    );
    let errors = [
        ("entry", "move t0, result"),
        ("exit", "move t0, result"),
        ("after Lp;->g", "move t0, result"),
        ("after Lp;->f", "const-wide/16 result, 0x0"),
        ("entry", "move t0, p5"),
        ("entry", "move-wide t0, p2"),
        ("exit", "const/4 p2, 0x0"),
        ("after Lp;->f", "move t0, a0"),
        ("before Lp;->f", "move t0, a1"),
        // The verifier reports the remaining cases.
        ("entry", "neg-int t0, t1"),
        ("exit", "array-length t300, p2"),
        ("before Lp;->g", "return p2"),
    ]
    .map(|(point, code)| {
        let error =
            apply_rejected_patch(&target, &format_insertion("La;->run", point, &format!("nop\n{code}\nnop")));
        format!("# .at {point}\n{error}")
    });
    assert_snapshot(errors.join("\n"), file!["../snapshots/insert_register_errors.txt"]);
}
