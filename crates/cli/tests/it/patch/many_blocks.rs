//! Many blocks on one class, which the transaction indexes instead of scanning it for each block.

use super::apply_patch;
use crate::support::{Sandbox, format_class, format_method};

const MEMBER_COUNT: usize = 100;

/// Returns the concatenation of `template` for each member index, which replaces `#`.
fn repeat_template(template: &str) -> String {
    (0..MEMBER_COUNT).map(|index| template.replace('#', &index.to_string())).collect()
}

fn format_member(header: &str, text: &str, call: &str) -> String {
    format_method(header, 1, &format!("const-string v0, \"{text}\"\n{call}\nreturn-void"))
}

/// Asserts that the blocks of `patch` convert a class with the members `old` into one with the members `new`.
#[track_caller]
fn assert_converts(old: &str, patch: &[&str], new: &str) {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", &format_class("LC;", &repeat_template(old)));
    sandbox.assemble_dex("expected.dex", &format_class("LC;", &repeat_template(new)));
    apply_patch(&sandbox, &String::from_iter(patch.iter().map(|block| repeat_template(block))));
    assert_eq!(sandbox.run_ok("show out.dex C"), sandbox.run_ok("show expected.dex C"));
}

#[test]
fn fingerprints_see_the_code_that_earlier_blocks_wrote() {
    let blocks = [
        ".patch class LC;\n.replace string \"<a#>\" \"<b#>\"\n.end patch\n",
        ".patch method LC;->*\n.where string \"<b#>\"\n.replace string \"<b#>\" \"<c#>\"\n.end patch\n",
        ".patch method *->*\n.replace string \"<c#>\" \"<d#>\"\n.end patch\n",
        ".patch method *->*\n.where string \"<b#>\"\n.expect 0\n.return void\n.end patch\n",
    ];
    assert_converts(&format_member("m#()V", "<a#>", ""), &blocks, &format_member("m#()V", "<d#>", ""));
}

#[test]
fn members_are_found_after_removals_and_additions() {
    let block = ".patch class LC;\n.remove method old#\n.remove field f#:I\n.field g#:J\n\
        .method native new#()V\n.end method\n.end patch\n\
        .patch field LC;->g#\n.access public\n.end patch\n.patch method C.new#\n.access public\n.end patch\n";
    assert_converts(
        &(format_member("old#()V", "", "") + ".field f#:I\n.method native kept(LT#;)V\n.end method\n"),
        &[block, ".patch method LC;->kept(LT#;)V\n.access final\n.end patch\n"],
        ".field public g#:J\n.method public native new#()V\n.end method\n.method final native kept(LT#;)V\n.end method\n",
    );
}

#[test]
fn calls_follow_each_change_of_visibility_and_each_redirect() {
    let format_members = |visibility: &str, invoke: &str, hook: &str| {
        let calls = format!("invoke-{invoke} {{p0}}, LC;->m#()V\ninvoke-static {{}}, LC;->{hook}#()V");
        format_member(&format!("{visibility} m#()V"), "", "")
            + &format_member("caller#()V", "", &calls)
            + ".method static native a#()V\n.end method\n.method static native b#()V\n.end method\n"
    };
    let blocks = ".patch method LC;->m#\n.access private\n.end patch\n\
        .patch method LC;->*\n.redirect LC;->a# to LC;->b#()V\n.end patch\n";
    assert_converts(
        &format_members("public", "virtual", "a"),
        &[blocks],
        &format_members("private", "direct", "b"),
    );
}

#[test]
fn hundreds_of_broad_fingerprints_apply() {
    let (sandbox, class_count) = (Sandbox::new(), 500);
    let format_owner = |class: usize| {
        let call = "invoke-virtual {v0}, Ljava/lang/String;->length()I";
        let methods = (0..20)
            .map(|index| format_member(&format!("static m{index}()V"), &format!("<{class}.{index}>"), call));
        format_class(&format!("LC{class};"), &String::from_iter(methods))
    };
    sandbox.assemble_dex("in.dex", &String::from_iter((0..class_count).map(format_owner)));
    let format_block = |class| {
        format!(
            ".patch method *->*\n.where string \"<{class}.0>\"\n.where calls Ljava/lang/*;\n.return void\n.end patch\n"
        )
    };
    apply_patch(&sandbox, &String::from_iter((0..class_count).map(format_block)));
    let count_strings = |name| sandbox.run_ok(&format!("show {name} *")).matches("const-string").count();
    assert_eq!(count_strings("in.dex") - count_strings("out.dex"), class_count);
}
