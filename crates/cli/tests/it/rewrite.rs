//! `merge`, `extract` and `strip`.

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

fn format_class_with_code(descriptor: &str, code: &str) -> String {
    format_class(descriptor, &format_method("public static run()V", 1, &format!("{code}\nreturn-void")))
}

#[test]
fn merge_deduplicates_classes_that_differ_only_in_indices_and_widths() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "a.dex",
        &(format_class_with_code("LA;", "const-string v0, \"a\"")
            + &format_class_with_code("LBoth;", "const-string v0, \"x\"")),
    );
    sandbox.assemble_dex(
        "b.dex",
        &(format_class_with_code("LZ;", "")
            + &format_class_with_code("LBoth;", "const-string/jumbo v0, \"x\"")),
    );
    assert_snapshot(
        sandbox.run_ok("merge a.dex b.dex -o m.dex --json"),
        str![[r#"
{"classes":3,"duplicates":1,"changes":[],"written":[{"name":"classes.dex","version":"035","raised_from":null,"classes":3,"size":564}],"moved":[],"unchanged_classes":0,"kept_classes":0,"warnings":[],"other_changes":[],"output":"m.dex","signature":null,"removed_profiles":[]}

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes m.dex"), "LA;\nLBoth;\nLZ;\n");
    sandbox.run_ok("verify m.dex");
}

#[test]
fn merge_conflict_reports_both_inputs() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("a.dex", &format_class_with_code("LBoth;", "const-string v0, \"x\""));
    let other = sandbox.assemble_dex("b.dex", &format_class_with_code("LBoth;", "const-string v0, \"y\""));
    let error =
        sandbox.write_apk("b.apk", 24, &[("classes.dex", &other)]).run_err("merge a.dex b.apk -o m.dex");
    assert_snapshot(
        error,
        str![[r#"
error: LBoth; differs between a.dex and b.apk/classes.dex
  help: `dexsmith diff` shows how; `dexsmith patch` lets the classes of one DEX replace another's

"#]],
    );
    assert!(!sandbox.path("m.dex").exists());
}

#[test]
fn merge_keeps_highest_dex_version() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("a.dex", &format_class_with_code("LA;", ""));
    sandbox.write("B.smali", format_class_with_code("LB;", "")).run_ok("assemble B.smali --api 26 -o b.dex");
    sandbox.run_ok("merge a.dex b.dex -o m.dex");
    assert_eq!(&sandbox.read("m.dex")[..8], b"dex\n038\0");
}

#[test]
fn merge_spills_into_multiple_dex_files() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "c"] {
        let calls: String =
            (0..22_000).map(|index| format!("invoke-static {{}}, Llib/{name};->m{index}()V\n")).collect();
        sandbox.assemble_dex(&format!("{name}.dex"), &format_class_with_code(&format!("L{name};"), &calls));
    }
    assert_snapshot(
        sandbox.run_err("merge a.dex b.dex c.dex -o m.dex"),
        str![[r#"
error: m.dex: the code does not fit one DEX: 66,003 method ids, limit 65,536
  help: write to a .jar, a .zip or a directory, which can contain several DEX files

"#]],
    );
    sandbox.run_ok("merge a.dex b.dex c.dex -o m.jar");
    assert_eq!(sandbox.run_ok("list dex m.jar"), "classes.dex\nclasses2.dex\n");
    assert_eq!(sandbox.run_ok("list classes m.jar"), "La;\nLb;\nLc;\n");
}

#[test]
fn extract_copies_only_selected_classes_and_dependencies() {
    let sandbox = Sandbox::new();
    let first = format_class_with_code("Lapp/Main;", "const-class v0, [[Lapp/Item;")
        + &format_class_with_code("Lapp/Other;", "const-string v0, \"secret\"");
    let second = format_class_with_code("Lapp/Item;", "invoke-static {}, Lapp/Deep;->run()V")
        + &format_class_with_code("Lapp/Deep;", "");
    let (first, second) = (sandbox.assemble_dex("1.dex", &first), sandbox.assemble_dex("2.dex", &second));
    sandbox.write_apk("app.apk", 24, &[("classes.dex", &first), ("classes2.dex", &second)]);

    sandbox.run_ok("extract app.apk app.Main -o one.dex");
    assert_eq!(sandbox.run_ok("list classes one.dex"), "Lapp/Main;\n");
    assert_snapshot(
        sandbox.run_ok("list strings one.dex"),
        str![[r#"
"Lapp/Main;"
"Ljava/lang/Object;"
"V"
"[[Lapp/Item;"
"run"

"#]],
    );
    sandbox.run_ok("extract app.apk app.Main --with-deps -o all.dex");
    assert_eq!(sandbox.run_ok("list classes all.dex"), "Lapp/Deep;\nLapp/Item;\nLapp/Main;\n");
    assert_snapshot(
        sandbox.run_err("extract app.apk app.Main app.Mian -o none.dex"),
        str![[r#"
error: no class matches `app.Mian`
  help: did you mean `Lapp/Main;`?

"#]],
    );
    assert_snapshot(
        sandbox.run_err("extract app.apk Lapp/Main;->run()V -o none.dex"),
        str![[r#"
error: `Lapp/Main;->run()V` names a member
  help: only whole classes can be extracted; name its class

"#]],
    );
    assert_snapshot(
        sandbox.run_err("extract app.apk app.Main.run -o none.dex"),
        str![[r#"
error: `app.Main.run` names a member
  help: only whole classes can be extracted; name its class

"#]],
    );
}

#[test]
fn strip_output_equals_assembly_without_debug_info() {
    let sandbox = Sandbox::new();
    let before = sandbox.assemble_dex(
        "a.dex",
        &format_class_with_code("LA;", ".line 7\nconst/4 v0, 0x0\n.local v0, \"local\":LOnlyHere;"),
    );
    let bare = sandbox.assemble_dex("bare.dex", &format_class_with_code("LA;", "const/4 v0, 0x0"));
    let report: serde_json::Value =
        serde_json::from_str(&sandbox.run_ok("strip a.dex -o s.dex --json")).unwrap();
    assert_eq!(report["bytes_saved"], before.len() - bare.len());
    assert_eq!(sandbox.read("s.dex"), bare);
    assert_snapshot(
        sandbox.run_ok("strip s.dex -o s.dex"),
        str![[r#"
saved 0 bytes of DEX (0.0%): from 380 to 380
linked s.dex: 1 class, 380 bytes, version 035
wrote s.dex

"#]],
    );
}

#[test]
fn merge_rejects_error_between_inputs_but_not_error_within_one() {
    let sandbox = Sandbox::new();
    let subclass = ".class public LSub;\n.super LBase;\n";
    sandbox.assemble_dex("base.dex", &format_class("final LBase;", ""));
    sandbox.assemble_dex("sub.dex", subclass);
    assert_snapshot(
        sandbox.run_err("merge base.dex sub.dex -o m.dex"),
        str![[r#"
LSub;: error: it extends LBase;, which is final [superclass]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert!(!sandbox.path("m.dex").exists());
    sandbox.run_ok("merge base.dex sub.dex --no-verify -o invalid.dex");

    // The reference to another input makes `merge` verify the classes that have the pre-existing error.
    sandbox.assemble_dex("caller.dex", &format_class_with_code("LCaller;", "const-class v0, LOther;"));
    sandbox.assemble_dex("other.dex", &format_class("LOther;", ""));
    sandbox.run_ok("merge invalid.dex caller.dex -o both.dex");
    sandbox.run_ok("merge both.dex other.dex -o m.dex");
}
