//! `list` and `show`.

use serde_json::{Value, json};
use snapbox::str;

use crate::fixtures::{build_apk, build_container, build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

const GATE: &str = r#"
.field static open:Z
.method public static isOpen()Z
    .registers 1
    const-string v0, "caf\u00e9\n"
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-static {}, Lapp/Other;->run()V
    invoke-static {}, Ljava/lang/System;->gc()V
    sget-boolean v0, Lapp/Gate;->open:Z
    return v0
.end method
"#;

fn create_app() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.apk",
        build_apk(&[format_class("Lapp/Gate;", GATE), format_runnable_class("Lapp/Other;")]).build(),
    );
    sandbox
}

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn lists_each_pool_entry_once() {
    let sandbox = create_app();
    let run_list = |kind: &str| sandbox.run_ok(&format!("list {kind} app.apk"));
    assert_eq!(run_list("classes"), "Lapp/Gate;\nLapp/Other;\n");
    assert_eq!(
        run_list("methods"),
        "Lapp/Gate;->isOpen()Z\nLapp/Other;->run()V\nLjava/lang/System;->gc()V\n"
    );
    assert_eq!(run_list("fields"), "Lapp/Gate;->open:Z\nLjava/lang/System;->out:Ljava/io/PrintStream;\n");
    assert_eq!(run_list("types").matches("Ljava/lang/Object;\n").count(), 1);
    assert_snapshot(
        run_list("strings"),
        str![[r#"
"Lapp/Gate;"
"Lapp/Other;"
"Ljava/io/PrintStream;"
"Ljava/lang/Object;"
"Ljava/lang/System;"
"V"
"Z"
"caf\u00e9\n"
"gc"
"isOpen"
"open"
"out"
"run"

"#]],
    );
    assert_eq!(run_list("dex"), "classes.dex\nclasses2.dex\n");
    assert_eq!(run_list("m --defined"), "Lapp/Gate;->isOpen()Z\nLapp/Other;->run()V\n");
    assert_eq!(run_list("f --defined"), "Lapp/Gate;->open:Z\n");
    assert_eq!(run_list("t --defined"), run_list("c"));
}

#[test]
fn json_list_includes_reference_parts_and_dex() {
    let sandbox = create_app();
    let run = json!({
        "dex": "classes2.dex", "index": 0, "reference": "Lapp/Other;->run()V",
        "class": "Lapp/Other;", "name": "run", "proto": "()V",
    });
    assert_eq!(parse_json_lines(&sandbox.run_ok("l methods app.apk --defined --json"))[1], run);
    assert!(
        parse_json_lines(&sandbox.run_ok("l strings app.apk --json"))
            .iter()
            .any(|entry| entry["value"] == "café\n")
    );
    assert_eq!(
        parse_json_lines(&sandbox.run_ok("l dex app.apk --json"))[1],
        json!({ "dex": "classes2.dex" })
    );
}

#[test]
fn ignores_shadowed_class() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.apk",
        build_apk(&[format_class("Lapp/Twice;", ""), format_runnable_class("Lapp/Twice;")]).build(),
    );
    let classes = sandbox.run("list classes app.apk");
    assert_eq!(classes.stdout, "Lapp/Twice;\n");
    assert_snapshot(
        classes.stderr,
        str![[r#"
warning: Lapp/Twice; is defined in both classes.dex and classes2.dex; Android loads the one in classes.dex

"#]],
    );
    assert_eq!(sandbox.run_ok("list methods app.apk --defined"), "");
    sandbox.run_err("show app.apk app.Twice.run");
}

#[test]
fn reads_every_container_member() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.dex",
        build_container(&[format_runnable_class("Lapp/First;"), format_runnable_class("Lapp/Second;")]),
    );
    assert_eq!(sandbox.run_ok("list classes in.dex"), "Lapp/First;\nLapp/Second;\n");
    assert_eq!(sandbox.run_ok("list dex in.dex"), "in.dex\nin.dex/2\n");
    assert_snapshot(
        sandbox.run_ok("show in.dex app.Second"),
        str![[r#"
.class public Lapp/Second;
.super Ljava/lang/Object;


# direct methods
.method public static run()V
    .registers 0

    return-void
.end method

"#]],
    );
}

#[test]
fn show_matches_disassembled_file() {
    let sandbox = create_app();
    sandbox.run_ok("d app.apk -o out");
    let file = sandbox.read_text("out/smali/app/Gate.smali");
    assert_eq!(sandbox.run_ok("show app.apk app.Gate"), file);
    assert_eq!(sandbox.run_ok("show app.apk Lapp/Gate;->isOpen()Z"), file[file.find(".method").unwrap()..]);
    assert_eq!(sandbox.run_ok("show app.apk app.Gate.open"), ".field static open:Z\n");
    let items = parse_json_lines(&sandbox.run_ok("show app.apk app.Other.run --json"));
    assert_eq!(
        (&items[0]["dex"], &items[0]["reference"]),
        (&json!("classes2.dex"), &json!("Lapp/Other;->run()V"))
    );
}

#[test]
fn show_prints_declaring_class_of_wildcard_matches() {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_dex(&["La/A;", "La/B;"].map(|name| format_class(name, ".field id:I\n"))));
    assert_eq!(sandbox.run_ok("show in.dex *->id"), "# La/A;\n.field id:I\n\n# La/B;\n.field id:I\n");
}

#[test]
fn unmatched_selector_suggests_closest_name() {
    let output = create_app().run("show app.apk app.Gate.isOpne");
    assert_eq!((output.status, &*output.stdout), (2, ""));
    assert_snapshot(
        output.stderr,
        str![[r#"
error: no class or member matches `app.Gate.isOpne`
  help: did you mean `Lapp/Gate;->isOpen()Z`?

"#]],
    );

    let sandbox = Sandbox::new();
    let stop =
        format_method("static stop(I)V", 0, "invoke-static {p0}, Ljava/lang/System;->exit(I)V\nreturn-void");
    sandbox.assemble_dex(
        "in.dex",
        &(format_class("Lapp/Base;", &stop) + ".class Lapp/Child;\n.super Lapp/Base;"),
    );
    for (command, expected) in [
        (
            "show in.dex stop",
            str![[r#"
error: no class or member matches `stop`
  help: did you mean `Lapp/Base;->stop(I)V`?

"#]],
        ),
        (
            "show in.dex Base.stop",
            str![[r#"
error: no class or member matches `Base.stop`
  help: did you mean `Lapp/Base;->stop(I)V`?

"#]],
        ),
        (
            "show in.dex app.Child.stop",
            str![[r#"
error: no class or member matches `app.Child.stop`
  help: did you mean `Lapp/Base;->stop(I)V`?

"#]],
        ),
        (
            "show in.dex Child",
            str![[r#"
error: no class or member matches `Child`
  help: did you mean `Lapp/Child;`?

"#]],
        ),
        (
            "find in.dex --calls System.exit",
            str![[r#"
warning: no method matches `System.exit`
  help: did you mean `Ljava/lang/System;->exit(I)V`?

"#]],
        ),
    ] {
        assert_snapshot(sandbox.run(command).stderr, expected);
    }
}
