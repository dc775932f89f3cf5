//! Deep, cyclic, overlapping and shared items, through every command.

use dexsmith_apk::testing::build_zip;
use regex::Regex;
use snapbox::str;

use super::dex_builder::{DexBuilder, MINIMAL, generate_pathological_inputs};
use crate::support::{Sandbox, assert_snapshot};

const ACTIONS: [(&str, &str); 5] = [
    ("access", ".access public"),
    ("where", ".where string \"a\"\n.return void"),
    ("at", ".at entry\nconst-string t0, @method\n.end at\n.at before *->m*\nnop\n.end at"),
    ("redirect", ".redirect *->m*()V to LHook;->run()V"),
    ("replace", ".replace string \"a\" \"b\""),
];

const COMMANDS: [&str; 14] = [
    "info in.dex",
    "list methods in.dex",
    "show in.dex *",
    "disassemble in.dex -o tree --force",
    "dump in.dex",
    "verify in.dex",
    "repair in.dex -o out.dex",
    "find in.dex --uses * --extends C00001",
    "diff in.dex plain.dex --patch",
    "graph in.dex C00000.m00000 -o out.svg",
    "merge in.dex in.dex -o out.dex",
    "extract in.dex C00000 --with-deps -o out.dex",
    "rename in.dex --mapping mapping.txt -o out.dex",
    "strip in.dex -o out.dex",
];

fn build_with_checksums(builder: &DexBuilder) -> Vec<u8> {
    let mut bytes = builder.build();
    dexsmith::dex::update_checksums(&mut bytes);
    bytes
}

fn create_sandbox(builder: &DexBuilder) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_with_checksums(builder)).write("plain.dex", build_with_checksums(&MINIMAL));
    sandbox.write("mapping.txt", "app.First -> C00000:\n    void run() -> m00000\n");
    for (name, action) in ACTIONS {
        sandbox.write(name, format!(".patch method *->*\n.expect optional\n{action}\n.end patch\n"));
    }
    sandbox
}

#[test]
fn every_command_returns_valid_output_or_error() {
    create_sandbox(&MINIMAL).run_ok("verify in.dex");
    let patches = ACTIONS.map(|(name, _)| format!("patch in.dex {name} -o out.dex"));
    for (name, builder) in generate_pathological_inputs(20, 400) {
        let sandbox = create_sandbox(&builder);
        for command in COMMANDS.into_iter().chain(patches.iter().map(String::as_str)) {
            let output = sandbox.run(command);
            match output.status {
                0 if command.ends_with("out.dex") => _ = sandbox.run_ok("verify out.dex --structure"),
                0 | 1 => {}
                2 => assert!(
                    output.stderr.contains("error: "),
                    "{name}: `{command}` printed no error: {}",
                    output.stderr
                ),
                _ => panic!("{name}: `{command}` crashed: {}", output.stderr),
            }
        }
    }
}

#[test]
fn rejects_million_nested_arrays() {
    let annotation = [[0x1c, 1].repeat(1_000_000), vec![0x1e]].concat();
    let sandbox = create_sandbox(&DexBuilder { annotation, ..MINIMAL });
    // Android has no nesting limit, so the structure check traverses the arrays without recursion.
    sandbox.run_ok("verify in.dex --structure");
    for (command, expected) in [
        (
            "show in.dex *",
            str![[r#"
warning: in.dex: LC00000;: the annotations can't be read: values nest more than 128 deep (at offset 0x278)
warning: in.dex: LC00000;->m00000()V: the annotations can't be read: values nest more than 128 deep (at offset 0x278)
warning: in.dex: LC00001;: the annotations can't be read: values nest more than 128 deep (at offset 0x278)
warning: in.dex: LC00001;->m00000()V: the annotations can't be read: values nest more than 128 deep (at offset 0x278)
.class public LC00000;
.super Ljava/lang/Object;
.source "a"


# annotations
# the annotations can't be read: values nest more than 128 deep


# static fields
.field private static a:I


# direct methods
.method private static m00000()V
    .registers 1
# the annotations can't be read: values nest more than 128 deep

    .line 2
    const-string/jumbo v0, "a"

    invoke-static/range {}, LC00001;->m00000()V

    return-void
.end method

.class public LC00001;
.super Ljava/lang/Object;
.source "a"


# annotations
# the annotations can't be read: values nest more than 128 deep


# static fields
.field private static a:I


# direct methods
.method private static m00000()V
    .registers 1
# the annotations can't be read: values nest more than 128 deep

    .line 2
    const-string/jumbo v0, "a"

    invoke-static/range {}, LC00001;->m00000()V

    return-void
.end method

"#]],
        ),
        (
            "strip in.dex -o out.dex",
            str![[r#"
error: in.dex: LC00000;: values nest more than 128 deep (at offset 0x278)

"#]],
        ),
    ] {
        let output = sandbox.run(command);
        assert_snapshot(output.stderr + &output.stdout, expected);
    }
}

#[test]
fn patch_rejects_copying_huge_shared_item_per_method() {
    let create_many_methods = || DexBuilder { method_count: 20_000, ..MINIMAL };
    // The method at which the budget runs out is not part of the expected behavior.
    let method_name = Regex::new(r"m\d{5}").unwrap();
    for (builder, patch, expected) in [
        (
            DexBuilder { call_count: 20_000, ..create_many_methods() },
            "redirect",
            str![[r#"
error: in.dex: LC00000;->[METHOD]()V: work limit exceeded while reading (64 MiB plus 64 times the code size): items overlap, or are shared or inherited too often

"#]],
        ),
        (
            DexBuilder { call_count: 20_000, ..create_many_methods() },
            "at",
            str![[r#"
error: in.dex: LC00000;->[METHOD]()V: work limit exceeded while reading (64 MiB plus 64 times the code size): items overlap, or are shared or inherited too often

"#]],
        ),
        (
            DexBuilder { line_count: 100_000, ..create_many_methods() },
            "replace",
            str![[r#"
error: work limit exceeded while reading (64 MiB plus 64 times the code size): items overlap, or are shared or inherited too often

"#]],
        ),
        (
            DexBuilder { parameter_count: 50_000, ..create_many_methods() },
            "access",
            str![[r#"
error: work limit exceeded while reading (64 MiB plus 64 times the code size): items overlap, or are shared or inherited too often

"#]],
        ),
    ] {
        let error = create_sandbox(&builder).run_err(&format!("patch in.dex {patch} -o out.dex"));
        assert_snapshot(method_name.replace(&error, "[METHOD]"), expected);
    }
}

#[test]
fn rejects_zip_bomb_before_inflating() {
    let mut bomb = build_zip(&[("classes.dex", vec![0; 2 << 20])]);
    let (size, declared_size) = ((2u32 << 20).to_le_bytes(), (300u32 << 20).to_le_bytes());
    while let Some(offset) = bomb.windows(4).rposition(|bytes| bytes == size) {
        bomb[offset..][..4].copy_from_slice(&declared_size);
    }
    assert_snapshot(
        Sandbox::new().write("in.zip", bomb).run_err("list classes in.zip"),
        str![[r#"
error: in.zip: its DEX files inflate to 314,572,800 bytes; the limit is 256 MiB and 16 times its size

"#]],
    );
}

#[test]
fn rejects_oversized_method_before_allocating() {
    let sandbox = create_sandbox(&DexBuilder { class_count: 1, line_count: 4_200_000, ..MINIMAL });
    assert_snapshot(
        sandbox.run("patch in.dex at -o out.dex").stderr,
        str![[r#"
error: LC00000;->m00000()V: a method with more than 4,194,304 debug events can't be edited (at offset 0x401750)

"#]],
    );
    assert_snapshot(
        sandbox.run("show in.dex *").stderr,
        str![[r#"
warning: in.dex: LC00000;->m00000()V: the debug info is omitted: it has more than 4,194,304 debug events (at offset 0x10b)

"#]],
    );
    let sandbox = create_sandbox(&DexBuilder { class_count: 1, call_count: 850_000, ..MINIMAL });
    assert_snapshot(
        sandbox.run_err("patch in.dex replace -o out.dex"),
        str![[r#"
error: LC00000;->m00000()V: a method of more than 4,194,304 code units can't be edited (at offset 0x110)

"#]],
    );
    assert_snapshot(
        sandbox.run_err("graph in.dex C00000.m00000"),
        str![[r#"
error: in.dex: LC00000;->m00000()V: the method has more than 1,048,576 code units

"#]],
    );
}
