//! `assemble`: version inference, widening, pool overflow and verification.

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method, take_lines};

const POLYMORPHIC: &str = "invoke-polymorphic {p0, p1}, \
    Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)V\nreturn-void";

fn get_dex_version(dex: &[u8]) -> &str {
    str::from_utf8(&dex[4..7]).unwrap()
}

fn format_class_with_code(name: &str, code: &str) -> String {
    format_class(
        &format!("Lapp/{name};"),
        &format_method("public static run(Z)V", 1, &format!("{code}\nreturn-void")),
    )
}

#[test]
fn infers_dex_version_from_content() {
    let sandbox = Sandbox::new();
    let caller = format_class(
        "Lapp/Caller;",
        &format_method("public static fire(Ljava/lang/invoke/MethodHandle;I)V", 0, POLYMORPHIC),
    );
    let greeter =
        format_class("interface abstract Lapp/Greeter;", &format_method("public greet()V", 0, "return-void"));
    assert_eq!(get_dex_version(&sandbox.assemble_dex("a.dex", &format_class_with_code("Plain", ""))), "035");
    assert_eq!(get_dex_version(&sandbox.assemble_dex("a.dex", &greeter)), "037");
    assert_eq!(get_dex_version(&sandbox.assemble_dex("a.dex", &caller)), "038");
    assert_eq!(
        get_dex_version(
            &sandbox.assemble_dex("a.dex", &format_class_with_code("Typed", "const-method-type v0, ()V"))
        ),
        "039"
    );
    assert_eq!(
        get_dex_version(&sandbox.assemble_dex("a.dex", &format_class("Lapp/`Cart Test`;", ""))),
        "040"
    );

    sandbox.write("Caller.smali", caller).write("Greeter.smali", greeter);
    assert_snapshot(
        sandbox.run_err("a Caller.smali -a 25 -o b.dex"),
        str![[r#"
error: invoke-polymorphic needs DEX 038, which loads from API 26, but the stated API level is 25
 --> Caller.smali:5:1
  |
5 | invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)V
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: do without it, or pass `--api 26` if older systems need not load the result

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        sandbox.run_err("a Greeter.smali -a 23 -o b.dex"),
        str![[r#"
error: an interface method with code needs DEX 037, which loads from API 24, but the stated API level is 23
 --> Greeter.smali:3:1
  |
3 | .method public greet()V
  | ^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: do without it, or pass `--api 24` if older systems need not load the result

error: stopped at 1 error

"#]],
    );
    sandbox.run_ok("a Greeter.smali -a 35 -o b.dex");
    assert_eq!(get_dex_version(&sandbox.read("b.dex")), "039");
}

#[test]
fn widens_out_of_range_branches() {
    let sandbox = Sandbox::new();
    let format_branch_over_calls = |branch: &str, calls| {
        format!("{branch} :done\n{}:done", "invoke-static {}, Lx/Probe;->hit()V\n".repeat(calls))
    };
    sandbox.assemble_dex(
        "a.dex",
        &(format_class_with_code("Goto", &format_branch_over_calls("goto", 50))
            + &format_class_with_code("Cond", &format_branch_over_calls("if-eqz p0,", 11_000))),
    );
    assert_snapshot(
        filter_lines(&sandbox.run_ok("show a.dex app.Goto"), "goto"),
        str![[r#"
    goto/16 :goto_98
    :goto_98

"#]],
    );
    assert_snapshot(
        take_lines(&sandbox.run_ok("show a.dex app.Cond.run"), 6),
        str![[r#"
.method public static run(Z)V
    .registers 2
    if-nez p0, :cond_5
    goto/32 :goto_80ed
    :cond_5
    invoke-static {}, Lx/Probe;->hit()V

"#]],
    );
}

#[test]
fn widens_const_string_and_branches_that_span_it() {
    let sandbox = Sandbox::new();
    for part in 0..6 {
        let loads: String = (0..11_000)
            .map(|index| format!("const-string v0, \"k{:05}\"\n", part * 11_000 + index))
            .collect();
        sandbox
            .write(&format!("src/Fill{part}.smali"), format_class_with_code(&format!("Fill{part}"), &loads));
    }
    for (loads, expected) in [
        (
            3,
            str![[r#"
.method public static run(Z)V
    .registers 2
    if-eqz p0, :cond_b
    const-string/jumbo v0, "zz sorts last"
    const-string/jumbo v0, "zz sorts last"
    const-string/jumbo v0, "zz sorts last"

"#]],
        ),
        (
            12_000,
            str![[r#"
.method public static run(Z)V
    .registers 2
    if-nez p0, :cond_5
    goto/32 :goto_8ca5
    :cond_5
    const-string/jumbo v0, "zz sorts last"

"#]],
        ),
    ] {
        let code = format!("if-eqz p0, :done\n{}:done", "const-string v0, \"zz sorts last\"\n".repeat(loads));
        sandbox.write("src/Late.smali", format_class_with_code("Late", &code)).run_ok("a src -o a.dex");
        assert_snapshot(take_lines(&sandbox.run_ok("show a.dex app.Late.run"), 6), expected);
    }
}

#[test]
fn output_is_independent_of_source_order_and_thread_count() {
    let sandbox = Sandbox::new();
    let mut files: Vec<_> = (0..40).map(|index| format!("src/C{index:02}.smali")).collect();
    for (index, file) in files.iter().enumerate() {
        let members = format!(
            ".implements Lapp/I{index};\n.annotation runtime Lapp/Tag;\nn = {}\n.end annotation\n\
             .field public static k:I = {index}\n.method public native f(Lapp/C{index:02};)V\n.end method",
            index % 3
        );
        sandbox.write(file, format_class(&format!("Lapp/C{index:02};"), &members));
    }
    sandbox.run_ok("a src -j 1 -o first.dex");
    files.reverse();
    for jobs in [1, 2, 3, 8] {
        sandbox.run_ok(&format!("a {} -j {jobs} -o again.dex", files.join(" ")));
        assert_eq!(sandbox.read("again.dex"), sandbox.read("first.dex"));
    }
}

#[test]
fn duplicate_definition_error_shows_both_locations() {
    let sandbox = Sandbox::new();
    sandbox.write("one/Util.smali", format_class("Llib/Util;", ".field public static final VERSION:I = 0x1"));
    sandbox.write("two/Util.smali", format_class("Llib/Util;", ".field public static final VERSION:I = 0x2"));
    assert_snapshot(
        sandbox.run_err("a one two -o a.dex"),
        str![[r#"
error: Llib/Util; is defined twice
 --> two/Util.smali:1:1
  |
1 | .class public Llib/Util;
  | ^^^^^^^^^^^^^^^^^^^^^^^^
  |
 ::: one/Util.smali:1:1
  |
1 | .class public Llib/Util;
  | ------------------------ first defined here
  |
  = help: remove one of them

error: stopped at 1 error

"#]],
    );

    let twice = ".method private native go()V\n.end method\n.method public native go()V\n.end method";
    sandbox.write("Twice.smali", format_class("Llib/Twice;", twice));
    assert_snapshot(
        sandbox.run_err("a Twice.smali -o a.dex"),
        str![[r#"
error: this method is defined twice
 --> Twice.smali:5:1
  |
5 | .method public native go()V
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
 ::: Twice.smali:3:1
  |
3 | .method private native go()V
  | ---------------------------- first here
  |
  = help: remove one of the two

error: stopped at 1 error

"#]],
    );
    assert!(!sandbox.path("a.dex").exists());
}

#[test]
fn preserves_bit_patterns_of_static_values() {
    let sandbox = Sandbox::new();
    let fields = [
        "a:F = NaN(0x7fc01234)f",
        "b:D = NaN(0xfff8000000005678)",
        "c:D = -0.0",
        "d:F = -0.0f",
        "e:I = 0x0",
        "f:Z = false",
        "g:Ljava/lang/Object; = null",
    ];
    let first = sandbox.assemble_dex(
        "a.dex",
        &format_class("Lapp/Nums;", &fields.map(|field| format!(".field public static {field}\n")).concat()),
    );
    let encoded = [
        &[7, 0x70, 0x34, 0x12, 0xc0, 0x7f][..],
        &[0xf1, 0x78, 0x56, 0, 0, 0, 0, 0xf8, 0xff],
        &[0x11, 0x80, 0x10, 0x80, 4, 0, 0x1f, 0x1e],
    ]
    .concat();
    assert!(first.windows(encoded.len()).any(|window| window == encoded));
    sandbox.run_ok("d a.dex -o tree");
    assert_snapshot(
        sandbox.read_text("tree/app/Nums.smali"),
        str![[r#"
.class public Lapp/Nums;
.super Ljava/lang/Object;


# static fields
.field public static a:F = NaN(0x7fc01234)f

.field public static b:D = NaN(0xfff8000000005678)

.field public static c:D = -0.0

.field public static d:F = -0.0f

.field public static e:I = 0x0

.field public static f:Z = false

.field public static g:Ljava/lang/Object; = null

"#]],
    );
    sandbox.run_ok("a tree -o b.dex");
    assert_eq!(sandbox.read("b.dex"), first);
}

#[test]
fn method_id_overflow_spills_or_fails() {
    let sandbox = Sandbox::new();
    for part in 0..16 {
        let calls: String =
            (0..4095).map(|index| format!("invoke-static {{}}, Lzlib/Api{part};->m{index}()V\n")).collect();
        sandbox
            .write(&format!("src/Part{part}.smali"), format_class_with_code(&format!("Part{part}"), &calls));
    }
    sandbox.run_ok("a src -o a.dex");
    let full = sandbox.read("a.dex");
    assert_snapshot(
        filter_lines(&sandbox.run_ok("info a.dex"), "of 65,536"),
        str![[r#"
  fields                0 of 65,536 (0%)
  methods          65,536 of 65,536 (100%)
  method handles        0 of 65,536 (0%)
  call sites            0 of 65,536 (0%)

"#]],
    );

    sandbox.write("src/Added.smali", format_class_with_code("Added", ""));
    assert_snapshot(
        sandbox.run_err("a src -o a.dex"),
        str![[r#"
error: a.dex: the code does not fit one DEX: 65,537 method ids, limit 65,536
  help: write to a .jar, a .zip or a directory, which can contain several DEX files

"#]],
    );
    assert_snapshot(
        sandbox.run_err("patch a.dex src/Added.smali -o a.dex"),
        str![[r#"
error: a.dex: the code does not fit one DEX: 65,537 method ids, limit 65,536
  help: write to a .jar, a .zip or a directory, which can contain several DEX files

"#]],
    );
    assert_eq!(sandbox.read("a.dex"), full);

    sandbox.assemble_dex("one.dex", &format_class_with_code("Added", ""));
    sandbox.run_ok("a src/Added.smali -o single");
    assert_eq!(sandbox.read("single/classes.dex"), sandbox.read("one.dex"));
    sandbox.run_ok("a src -o a.jar");
    assert_eq!(sandbox.run_ok("list dex a.jar"), "classes.dex\nclasses2.dex\n");
    assert_eq!(sandbox.run_ok("list classes a.jar").lines().count(), 17);
    assert_snapshot(
        sandbox.run_ok("patch a.dex src/Added.smali -o out"),
        str![[r#"
added class Lapp/Added;
moved 1 class from a.dex to classes2.dex (65,537 method ids, limit 65,536):
  Lapp/Added;
linked a.dex: 16 classes, 963,320 bytes, version 035
linked classes2.dex: 1 class, 424 bytes, version 035
wrote out

"#]],
    );
    assert_eq!(sandbox.run_ok("list classes out/classes2.dex"), "Lapp/Added;\n");
}

#[test]
fn spills_when_instruction_operands_overflow_pool() {
    let format_calls = |api: &str| {
        String::from_iter((0..33_000).map(|index| format!("invoke-static {{}}, L{api};->m{index}()V\n")))
    };
    let (sandbox, first, second) = (Sandbox::new(), format_calls("a/Api"), format_calls("b/Api"));
    sandbox
        .write(
            "two.smali",
            format_class_with_code("First", &first) + &format_class_with_code("Second", &second),
        )
        .run_ok("a two.smali -o a.jar");
    assert_eq!(sandbox.run_ok("list dex a.jar"), "classes.dex\nclasses2.dex\n");
    assert_eq!(sandbox.run_ok("find a.jar --calls *.m32999").lines().count(), 2);

    sandbox.assemble_dex("small.dex", &format_class_with_code("Small", ""));
    assert_snapshot(
        sandbox.run_ok("patch small.dex two.smali -o out"),
        str![[r#"
added class Lapp/First;
added class Lapp/Second;
moved 1 class from small.dex to classes2.dex (66,003 method ids, limit 65,536):
  Lapp/Second;
linked small.dex: 2 classes, 847,436 bytes, version 035
linked classes2.dex: 1 class, 847,344 bytes, version 035
wrote out

"#]],
    );
    let both = format_method("static run()V", 0, &format!("{first}{second}return-void"));
    let apply_rejected_patch =
        |patch: String| sandbox.write("one.smali", patch).run_err("patch small.dex one.smali -o out");
    assert_snapshot(
        apply_rejected_patch(format_class("Lapp/Whole;", &both)),
        str![[r#"
error: the class does not fit in one DEX file: 66,001 method ids, limit 65,536
 --> one.smali:1:1
  |
1 | .class public Lapp/Whole;
  | ^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: split it into several classes

error: stopped at 1 error

"#]],
    );
    assert_snapshot(
        apply_rejected_patch(format!(".patch class Lapp/Small;\n{both}.end patch")),
        str![[r#"
error: 66,001 method ids, limit 65,536
 --> one.smali:2:1
  |
2 | .method static run()V
  | ^^^^^^^^^^^^^^^^^^^^^

error: stopped at 1 error

"#]],
    );
}

#[test]
fn explains_parameter_register_above_v15() {
    let sandbox = Sandbox::new();
    let code = "invoke-virtual {p3}, Ljava/lang/String;->length()I\nreturn-void";
    sandbox.write(
        "Meter.smali",
        format_class("Lapp/Meter;", &format_method("public add(JLjava/lang/String;)V", 14, code)),
    );
    assert_snapshot(
        sandbox.run_err("a Meter.smali -o a.dex"),
        str![[r#"
error: `p3` is v17 because `.locals` is 14, and `invoke-virtual` can address only up to v15 here
 --> Meter.smali:5:17
  |
5 | invoke-virtual {p3}, Ljava/lang/String;->length()I
  |                 ^^
  |
  = help: use `invoke-virtual/range`, with the values in consecutive registers

error: stopped at 1 error

"#]],
    );
    sandbox.assemble_dex(
        "a.dex",
        &format_class(
            "Lapp/WideOnly;",
            &format_method("public static neg(J)J", 15, "neg-long v0, p0\nreturn-wide v0"),
        ),
    );
}

#[test]
fn verification_error_shows_source_line_and_writes_no_output() {
    let sandbox = Sandbox::new();
    let code = "const/4 v0, 0x1\ninvoke-virtual {v0}, Ljava/lang/String;->length()I";
    sandbox.write("Bad.smali", format_class_with_code("Bad", code)).write("a.dex", "previous output");
    assert_snapshot(
        sandbox.run_err("a Bad.smali -o a.dex"),
        str![[r#"
error: Lapp/Bad;->run(Z)V+0x1: invoke-virtual {v0}, Ljava/lang/String;->length()I: v0 holds a boolean constant (from const/4 at 0x0), but the receiver must be Ljava/lang/String;
 --> Bad.smali:6:1
  |
6 | invoke-virtual {v0}, Ljava/lang/String;->length()I
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert_eq!(sandbox.read_text("a.dex"), "previous output");
    sandbox.run_ok("a Bad.smali --no-verify -o a.dex");
    assert_eq!(sandbox.run("verify a.dex").status, 1);
}

#[test]
fn invalid_raw_code_units_only_warn() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "Raw.smali",
        format_class(
            "Lapp/Raw;",
            &format_method("public static run()V", 1, "return-void\n.raw 0x0018 0x0001"),
        ),
    );
    let output = sandbox.run("a Raw.smali -o a.dex");
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert_snapshot(
        output.stderr,
        str![[r#"
warning: Lapp/Raw;->run()V+0x1: const-wide runs past the end of the code
 --> Raw.smali:6:1
  |
6 | .raw 0x0018 0x0001
  | ^^^^^^^^^^^^^^^^^^


"#]],
    );
    assert_snapshot(
        sandbox.run_ok("show a.dex app.Raw"),
        str![[r#"
.class public Lapp/Raw;
.super Ljava/lang/Object;


# direct methods
.method public static run()V
    .registers 1

    return-void

    .raw 0x0018 0x0001
.end method

"#]],
    );
}

/// The reference assembler does not count arguments, so the verifier reports this error.
#[test]
fn reports_wrong_argument_count_at_source_line() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "tree/a/b/Main.SMALI",
        format_class_with_code("Main", "invoke-static {p0}, Lapp/Log;->time(J)V"),
    );
    assert_snapshot(
        sandbox.run_err("a tree -o a.dex"),
        str![[r#"
error: Lapp/Main;->run(Z)V+0x0: invoke-static {p0}, Lapp/Log;->time(J)V: it passes 1 register, but the method takes 2 (a long or a double takes two)
 --> tree/a/b/Main.SMALI:5:1
  |
5 | invoke-static {p0}, Lapp/Log;->time(J)V
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    sandbox.run_ok("a tree --no-verify -o a.dex");
}
