//! `.replace string` on a case of a string switch.

use snapbox::str;

use super::{apply_patch, apply_rejected_patch};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

/// Assembles a method that puts the hash code of its argument in `v0`, and runs `dispatch`. The label `:case_N`
/// compares the argument with the Nth of `cases`.
fn create_sandbox(dispatch: &str, cases: &[&str], payloads: &str) -> Sandbox {
    let format_case = |(index, text)| {
        format!(
            ":case_{index}\nconst-string v1, \"{text}\"
            invoke-virtual {{p0, v1}}, Ljava/lang/String;->equals(Ljava/lang/Object;)Z
            move-result v0\nreturn v0\n"
        )
    };
    let code = format!(
        "invoke-virtual {{p0}}, Ljava/lang/String;->hashCode()I\nmove-result v0\n{dispatch}
        :default\nconst/4 v0, 0\nreturn v0\n{}{payloads}",
        String::from_iter(cases.iter().enumerate().map(format_case))
    );
    let sandbox = Sandbox::new();
    sandbox.assemble_dex(
        "in.dex",
        &format_class("LA;", &format_method("static pick(Ljava/lang/String;)Z", 2, &code)),
    );
    sandbox
}

fn format_patch(old: &str, new: &str) -> String {
    format!(".patch class LA;\n.replace string \"{old}\" \"{new}\"\n.end patch")
}

/// Returns the branches, labels, keys and strings of the method after the replacement.
#[track_caller]
fn replace_case(sandbox: &Sandbox, old: &str, new: &str) -> String {
    apply_patch(sandbox, &format_patch(old, new));
    filter_lines(&sandbox.run_ok("show out.dex A"), "^ +(:|if-|goto|const-string|[a-z]+-switch|-?0x)")
}

#[test]
fn moves_case_of_sparse_switch_to_the_new_key() {
    let payload = ":keys\n.sparse-switch\n0x18415 -> :case_0\n0x34a357 -> :case_1\n.end sparse-switch";
    let sandbox = create_sandbox("sparse-switch v0, :keys", &["dev", "prod"], payload);
    assert_snapshot(
        replace_case(&sandbox, "prod", "a"),
        str![[r#"
    sparse-switch v0, :sswitch_data_18
    :sswitch_9
    const-string v1, "dev"
    :sswitch_10
    const-string v1, "a"
    :sswitch_data_18
        0x61 -> :sswitch_10
        0x18415 -> :sswitch_9

"#]],
    );
}

#[test]
fn moves_case_of_packed_switch_into_a_gap() {
    let payload = ":keys\n.packed-switch 0x61\n:case_0\n:default\n:case_1\n.end packed-switch";
    let sandbox = create_sandbox("packed-switch v0, :keys", &["a", "c"], payload);
    assert_snapshot(
        replace_case(&sandbox, "c", "b"),
        str![[r#"
    sparse-switch v0, :sswitch_data_18
    :sswitch_9
    const-string v1, "a"
    :sswitch_10
    const-string v1, "b"
    :sswitch_data_18
        0x61 -> :sswitch_9
        0x62 -> :sswitch_10

"#]],
    );
}

#[test]
fn updates_switch_that_was_compiled_to_conditional_branches() {
    let dispatch = "if-eqz v0, :case_0\nconst/16 v1, 0x61\nif-ne v1, v0, :default\ngoto :case_1";
    let sandbox = create_sandbox(dispatch, &["", "a"], "");
    assert_snapshot(
        replace_case(&sandbox, "", "b"),
        str![[r#"
    sparse-switch v0, :sswitch_data_1c
    if-ne v1, v0, :cond_c
    goto :goto_15
    :cond_c
    :sswitch_e
    const-string v1, "b"
    :goto_15
    const-string v1, "a"
    :sswitch_data_1c
        0x62 -> :sswitch_e

"#]],
    );
    assert_snapshot(
        replace_case(&sandbox, "a", "b"),
        str![[r#"
    if-eqz v0, :cond_f
    sparse-switch v0, :sswitch_data_1e
    goto :goto_d
    :sswitch_c
    goto :goto_16
    :goto_d
    :cond_f
    const-string v1, ""
    :goto_16
    const-string v1, "b"
    :sswitch_data_1e
        0x62 -> :sswitch_c

"#]],
    );
}

#[test]
fn keeps_key_that_another_case_shares() {
    let second_case =
        "const-string v1, \"BB\"\ninvoke-virtual {v1, p0}, Ljava/lang/String;->equals(Ljava/lang/Object;)Z";
    let dispatch = format!(
        "const/16 v1, 0x840\nif-ne v0, v1, :default\n{second_case}\nmove-result v0\nif-eqz v0, :case_0"
    );
    assert_snapshot(
        replace_case(&create_sandbox(&dispatch, &["Aa"], ""), "Aa", "a"),
        str![[r#"
    sparse-switch v0, :sswitch_data_1c
    goto :goto_12
    :sswitch_a
    const-string v1, "BB"
    if-eqz v0, :cond_14
    :goto_12
    :cond_14
    const-string v1, "a"
    :sswitch_data_1c
        0x61 -> :sswitch_a
        0x840 -> :sswitch_a

"#]],
    );
}

#[test]
fn rejects_duplicate_case_and_hash_collision() {
    let payload = ":keys\n.sparse-switch\n0x61 -> :case_0\n0x840 -> :case_1\n.end sparse-switch";
    let sandbox = create_sandbox("sparse-switch v0, :keys", &["a", "Aa"], payload);
    let errors = ["Aa", "BB"].map(|new| apply_rejected_patch(&sandbox, &format_patch("a", new)));
    assert_snapshot(
        errors.concat(),
        str![[r#"
error: LA;->pick(Ljava/lang/String;)Z: the case "a" of a string switch cannot be replaced: it already has the case "Aa"
 --> fix.smali:2:1
  |
2 | .replace string "a" "Aa"
  | ^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: select only the methods that must change, or replace this one in `.patch class`

error: stopped at 1 error
error: LA;->pick(Ljava/lang/String;)Z: the case "a" of a string switch cannot be replaced: its case "Aa" has the hash code of "BB"
 --> fix.smali:2:1
  |
2 | .replace string "a" "BB"
  | ^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: select only the methods that must change, or replace this one in `.patch class`

error: stopped at 1 error

"#]],
    );
}
