//! `rename`. Most tests write a program with `«obfuscated|original»` wherever the two names differ.

mod libraries;
mod reflection;

use dexsmith_apk::testing::{TestApk, build_binary_xml};
use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

/// Replaces each `«obfuscated|original»` in `template` with the original name if `original` is true, or else
/// with the obfuscated name.
fn expand_template(template: &str, original: bool) -> String {
    let expand_part = |(index, part): (usize, &'_ str)| match part.split_once('|').filter(|_| index % 2 == 1)
    {
        Some(names) => if original { names.1 } else { names.0 }.to_owned(),
        None => part.to_owned(),
    };
    template.split(['«', '»']).enumerate().map(expand_part).collect()
}

/// Asserts that `mapping` converts each expansion of `template` into the other, string pool included. Returns
/// the report of the forward rename.
#[track_caller]
fn assert_round_trip(template: &str, mapping: impl AsRef<[u8]>) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("mapping.txt", mapping).assemble_dex("obfuscated.dex", &expand_template(template, false));
    sandbox.assemble_dex("original.dex", &expand_template(template, true));
    let report = sandbox.run_ok("rename obfuscated.dex --mapping mapping.txt -o restored.dex");
    sandbox.run_ok("rename restored.dex --mapping mapping.txt --reverse -o again.dex");
    for (result, expected) in [("restored.dex", "original.dex"), ("again.dex", "obfuscated.dex")] {
        assert_eq!(
            sandbox.run_ok(&format!("show {result} *")),
            sandbox.run_ok(&format!("show {expected} *")),
            "{report}"
        );
        assert_eq!(
            sandbox.run_ok(&format!("list strings {result}")),
            sandbox.run_ok(&format!("list strings {expected}"))
        );
    }
    report
}

fn format_empty_method(header: &str) -> String {
    format_method(header, 0, "return-void")
}

fn format_subclass(descriptor: &str, superclass: &str, members: &str) -> String {
    format!(".class public {descriptor}\n.super {superclass}\n{members}\n")
}

fn format_interface(descriptor: &str, method: &str) -> String {
    format!(
        ".class public interface abstract {descriptor}\n.super Ljava/lang/Object;\n\
         .method public abstract {method}\n.end method\n"
    )
}

#[test]
fn renames_overrides_and_inherited_references_but_not_literals() {
    let code = "const-string v0, \"a\"\nconst-class v0, [[L«b|p/Sub»;\niget v0, p0, L«b|p/Sub»;->«a|count»:I\n\
                invoke-virtual {p0}, L«b|p/Sub»;->«a|open»()V\nreturn-void";
    let program = [
        format_class(
            "L«a|p/Base»;",
            &(".field public «a|count»:I\n".to_owned() + &format_empty_method("public «a|open»()V")),
        ),
        format_interface("L«i|p/Door»;", "«a|open»()V"),
        format_subclass(
            "L«b|p/Sub»;",
            "L«a|p/Base»;",
            &(".implements L«i|p/Door»;\n".to_owned() + &format_method("use()V", 1, code)),
        ),
        format_subclass("LLeaf;", "L«b|p/Sub»;", &format_empty_method("public «a|open»()V")),
    ];
    let mapping = "p.Base -> a:\n    int count -> a\np.Sub -> b:\np.Door -> i:\n    void open() -> a\n";
    assert_snapshot(
        assert_round_trip(&program.concat(), mapping),
        str![[r#"
renamed 3 classes, 1 field and 3 methods
linked obfuscated.dex: 4 classes, 748 bytes, version 035
wrote restored.dex

"#]],
    );
}

const R8_MAPPING: &str = r#"# compiler: R8
p.Gate -> a:
# {"id":"sourceFile","fileName":"Gate.java"}
    int p.Gone.limit -> a
    1:3:void <init>():5:7 -> <init>
    1:2:void p.Util.inlined():40:41 -> a
    1:2:void open():12 -> a
    3:3:void open():13:13 -> a
    4:4:void p.Util.moved(p.Gate):9:9 -> b
    void lostAnArgument(int,long) -> c
    void first(int,int) -> d
      # {"id":"com.android.tools.r8.residualsignature","signature":"(I)V"}
    void second(long,int) -> d
      # {"id":"com.android.tools.r8.residualsignature","signature":"(La;)V"}
    5:9:void merged$bridge():0 -> f
    20:20:void sameLine(byte) -> e
    20:20:void asThis(char) -> e
p.Util -> R8$$REMOVED$$CLASS$$0:
"#;

#[test]
fn parses_r8_mapping_in_any_encoding_and_line_ending() {
    let methods = [
        "«a|open»()V",
        "«b|moved»(L«a|p/Gate»;)V",
        "«c|lostAnArgument»(I)V",
        "«d|first»(I)V",
        "«d|second»(L«a|p/Gate»;)V",
        "«f|merged»()V",
        "«e|sameLine»(B)V",
        "«e|asThis»(C)V",
    ];
    let program = format_class(
        "L«a|p/Gate»;",
        &(".field «a|limit»:I\n".to_owned() + &methods.map(format_empty_method).concat()),
    );
    let windows = format!("\u{feff}{}", R8_MAPPING.replace('\n', "\r\n").replace("    ", "\t"));
    assert_round_trip(&program, R8_MAPPING);
    assert_round_trip(&program, windows.trim_end());
    assert_round_trip(&program, Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
}

#[test]
fn mapping_syntax_errors_have_locations() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("a.dex", &format_class("La;", ""));
    sandbox.write(
        "m.txt",
        "# \u{1f600}\n    int early -> a\np.Gate -> a:\n    void open(int -> a\n    int count\n",
    );
    let error = sandbox.run_err("rename a.dex --mapping m.txt -o b.dex");
    assert_snapshot(
        error,
        str![[r#"
error: this member comes before any class
 --> m.txt:2:5
  |
2 |     int early -> a
  |     ^^^^^^^^^
  |
  = help: a class line is `com.example.Gate -> a:`; member lines such as `int calls -> b` and `void open(int) -> c` follow it

error: this `(` is never closed
 --> m.txt:4:14
  |
4 |     void open(int -> a
  |              ^^^^
  |
  = help: a class line is `com.example.Gate -> a:`; member lines such as `int calls -> b` and `void open(int) -> c` follow it

error: this line has no `->`
 --> m.txt:5:5
  |
5 |     int count
  |     ^^^^^^^^^
  |
  = help: a class line is `com.example.Gate -> a:`; member lines such as `int calls -> b` and `void open(int) -> c` follow it

error: stopped at 3 errors

"#]],
    );
}

#[test]
fn renames_references_in_annotations() {
    let format_inner_class_annotations = |outer: &str, name: &str| {
        format!(
            ".annotation system Ldalvik/annotation/EnclosingClass;\nvalue = {outer}\n.end annotation\n\
             .annotation system Ldalvik/annotation/InnerClass;\naccessFlags = 0x1\nname = \"{name}\"\n.end annotation\n"
        )
    };
    let annotations = r#"
.annotation runtime L«n|p/Note»;
    «a|zebra» = { .subannotation L«n|p/Note»; «b|apple» = "a" .end subannotation }
    «b|apple» = "b"
.end annotation
.annotation system Ldalvik/annotation/Signature;
    value = { "<", "La:", "L«a|p/Box»;", ">", "L«a|p/Box»<", "T", "La;", ">.«a|Lid»<*>;" }
.end annotation"#;
    let program = [
        format_class("L«a|p/Box»;", annotations),
        format_class("L«a$a|p/Box$Lid»;", &format_inner_class_annotations("L«a|p/Box»;", "«a|Lid»")),
        format_class(
            "L«n$a|p/Note$Odd$Name»;",
            &format_inner_class_annotations("L«n|p/Note»;", "«a|Odd$Name»"),
        ),
        format_interface("L«n|p/Note»;", "«a|zebra»()[L«n|p/Note»;")
            .replace("interface", "interface annotation")
            + ".method public abstract «b|apple»()Ljava/lang/String;\n.end method\n",
    ];
    let mapping = "p.Box -> a:\np.Box$Lid -> a$a:\np.Note$Odd$Name -> n$a:\n\
                   p.Note -> n:\n p.Note[] zebra() -> a\n java.lang.String apple() -> b\n";
    assert_round_trip(&program.concat(), mapping);
}

#[test]
fn renames_lambda_call_site_with_interface_method() {
    let code = "invoke-custom {}, site(\"«a|work»\", ()L«i|p/Job»;, ()V, invoke-static@LMain;->«b|body»()V, ()V)\
                @Ljava/lang/invoke/LambdaMetafactory;->metafactory(Ljava/lang/invoke/MethodHandles$Lookup;\
                Ljava/lang/String;Ljava/lang/invoke/MethodType;Ljava/lang/invoke/MethodType;\
                Ljava/lang/invoke/MethodHandle;Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;\nreturn-void";
    let main = format_class(
        "LMain;",
        &(format_method("static make()V", 0, code) + &format_empty_method("static «b|body»()V")),
    );
    let mapping = "p.Job -> i:\n void work() -> a\nMain -> Main:\n void body() -> b\n";
    assert_round_trip(&(main + &format_interface("L«i|p/Job»;", "«a|work»()V")), mapping);
}

#[test]
fn skips_ambiguous_or_colliding_override_groups() {
    let base = ["public a()V", "public b(I)V", "public c()V", "public d()V", "public «e|fine»()V"]
        .map(format_empty_method)
        .concat();
    let reads_base = format_method("read()V", 1, "iget v0, p0, LSub;->f:I\nreturn-void");
    let sub =
        ["public a()V", "public taken()V", "public b(I)V"].map(format_empty_method).concat() + &reads_base;
    let program = [
        format_class("LBase;", &(".field public f:I\n".to_owned() + &base)),
        format_subclass("LSub;", "LBase;", &(".field public hider:I\n".to_owned() + &sub)),
        format_class(
            "Lx;",
            &(".implements Ljava/lang/Runnable;\n".to_owned() + &format_empty_method("public run()V")),
        ),
    ];
    let mapping = "Base -> Base:\n int hider -> f\n void taken() -> a\n void one(int,int) -> b\n void two(int,long) -> b\n\
                   void d() -> c\n void fine() -> e\nSub -> x:\n void execute() -> run\n";
    let sandbox = Sandbox::new();
    sandbox.write("m.txt", mapping).assemble_dex("a.dex", &expand_template(&program.concat(), false));
    let report = sandbox.run_ok("rename a.dex --mapping m.txt -o b.dex");
    assert_eq!(
        sandbox.read("b.dex"),
        sandbox.assemble_dex("expected.dex", &expand_template(&program.concat(), true)),
        "{report}"
    );
    assert_snapshot(
        report,
        str![[r#"
renamed 0 classes, 0 fields and 1 method
kept 8 names:
  Lx;: the name LSub; would collide
  LBase;->f:I: the name hider would collide
  LBase;->a()V: the name taken would collide
  LBase;->b(I)V: the mapping is ambiguous
  LBase;->c()V: the name d would collide
  LSub;->a()V: the name taken would collide
  LSub;->b(I)V: the mapping is ambiguous
  Lx;->run()V: it is, or overrides, a library or platform definition
linked a.dex: 3 classes, 976 bytes, version 035
wrote b.dex

"#]],
    );
}

#[test]
fn package_private_methods_in_different_packages_do_not_override() {
    let program = format_class("Lp/A;", &format_empty_method("«a|one»()V"))
        + &format_subclass("Lq/B;", "Lp/A;", &format_empty_method("«a|two»()V"));
    assert_round_trip(&program, "p.A -> p.A:\n void one() -> a\nq.B -> q.B:\n void two() -> a\n");
}

#[test]
fn widens_access_when_package_is_split() {
    let user = format_method("«|public »over()V", 1, "sget v0, L«a|p/A»;->shared:I\nreturn-void");
    let members = ".field «|public »static shared:I\n.field static own:I\n".to_owned()
        + &format_empty_method("«|public »over()V");
    let program = format_class("L«a|p/A»;", &members).replacen("public", "«|public»", 1)
        + &format_subclass("L«b|q/B»;", "L«a|p/A»;", &user);
    let sandbox = Sandbox::new();
    sandbox.write("m.txt", "p.A -> a:\nq.B -> b:\n").assemble_dex("a.dex", &expand_template(&program, false));
    assert_snapshot(
        sandbox.run_ok("rename a.dex --mapping m.txt -o b.dex"),
        str![[r#"
renamed 2 classes, 0 fields and 0 methods
made 4 public, for classes that changed package:
  La;
  La;->shared:I
  La;->over()V
  Lb;->over()V
linked a.dex: 2 classes, 532 bytes, version 035
wrote b.dex

"#]],
    );
    assert_eq!(sandbox.read("b.dex"), sandbox.assemble_dex("expected.dex", &expand_template(&program, true)));
}

#[test]
fn updates_inner_class_access_flags_when_widened() {
    let inner = ".class Lo/a$b;\n.super Ljava/lang/Object;\n.annotation system Ldalvik/annotation/InnerClass;\n\
        accessFlags = 0xa\nname = \"b\"\n.end annotation\n";
    let user = format_class(
        "Lo/c;",
        &format_method("run()V", 1, "const-class v0, Lo/a$b;\nconst-string v0, \"o/c\"\nreturn-void"),
    );
    let sandbox = Sandbox::new();
    sandbox.write("m.txt", "p.User -> o.c:\n").assemble_dex("a.dex", &(user + inner));
    assert_snapshot(
        sandbox.run_ok("rename a.dex --mapping m.txt -o b.dex"),
        str![[r#"
renamed 1 class, 0 fields and 0 methods
made 1 public, for classes that changed package:
  Lo/a$b;
could not rewrite 1 reference:
  a.dex contains the string "o/c", which reflection may use
linked a.dex: 2 classes, 592 bytes, version 035
wrote b.dex

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("show b.dex Lo/a$b;"),
        str![[r#"
.class public Lo/a$b;
.super Ljava/lang/Object;


# annotations
.annotation system Ldalvik/annotation/InnerClass;
    accessFlags = 0x9
    name = "b"
.end annotation

"#]],
    );
}

#[test]
fn updates_manifest_and_reports_stale_references() {
    let sandbox = Sandbox::new();
    let code = format_method("find()V", 1, "const-string v0, \"o.b\"\nreturn-void")
        + ".method native n()V\n.end method";
    let untouched = sandbox.assemble_dex("3.dex", &format_class("LAlone;", ""));
    let apk = TestApk { package: "o", activities: vec![".a"], ..TestApk::default() }
        .with(
            "classes.dex",
            sandbox.assemble_dex(
                "1.dex",
                &format_subclass("Lo/a;", "Lo/b;", &format_empty_method("public a()V")),
            ),
        )
        .with(
            "classes2.dex",
            sandbox.assemble_dex(
                "2.dex",
                &format_class("Lo/b;", &(code + "\n" + &format_empty_method("public a()V"))),
            ),
        )
        .with("classes3.dex", untouched.clone())
        .with("res/layout/main.xml", build_binary_xml("o.b owner=o.a"))
        .with("META-INF/services/x.Plugin", "o.a # the only one\n");
    sandbox
        .write("app.apk", apk.build())
        .write("m.txt", "p.Main -> o.a:\np.View -> o.b:\n void draw() -> a\n");
    let report = sandbox.run_ok("rename app.apk --mapping m.txt --no-sign -o out.apk");
    assert_snapshot(
        report,
        str![[r#"
renamed 2 classes, 0 fields and 2 methods
updated 2 names in XML resources and service files
updated 1 name in the manifest
could not rewrite 3 references:
  Lo/b;->n()V is native, and its library binds it by the old names
  res/layout/main.xml names the class o.a
  classes2.dex contains the string "o.b", which reflection may use
linked classes.dex: 1 class, 372 bytes, version 035
linked classes2.dex: 1 class, 456 bytes, version 035
wrote out.apk

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("manifest out.apk"),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android"
    android:versionCode="1"
    android:versionName="1.0"
    package="o">
    <uses-sdk
        android:minSdkVersion="24"
        android:targetSdkVersion="34" />
    <application android:label="@string/app_name">
        <activity android:name="p.Main" />
    </application>
</manifest>

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("list methods out.apk --defined"),
        str![[r#"
Lp/Main;->draw()V
Lp/View;->draw()V
Lp/View;->find()V
Lp/View;->n()V

"#]],
    );
    assert_eq!(sandbox.read_entry("out.apk", "classes3.dex"), Some(untouched));
}

/// Renames `program` by `mapping`, and returns the report.
fn run_rename(program: &[String], mapping: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("m.txt", mapping).assemble_dex("a.dex", &program.concat());
    filter_lines(&sandbox.run_ok("rename a.dex --mapping m.txt -o b.dex"), "^(renamed|kept|made| )")
}

#[test]
fn skips_class_move_that_would_create_an_override() {
    let program = [
        format_class("Lp/A;", &format_empty_method("run()V")),
        format_subclass("Lq/B;", "Lp/A;", &format_empty_method("run()V")),
        format_class("Lq/C;", ""),
    ];
    assert_snapshot(
        run_rename(&program, "p.B -> q.B:\np.C -> q.C:\n"),
        str![[r#"
renamed 1 class, 0 fields and 0 methods
kept 1 name:
  Lq/B;: the name Lp/B; would collide

"#]],
    );
}

#[test]
fn skips_class_move_whose_widening_would_create_an_override() {
    let caller = format_method("static call(Lp/A;)V", 0, "invoke-virtual {p0}, Lp/A;->run()V\nreturn-void");
    let program = [
        format_class("Lp/A;", &format_empty_method("run()V")),
        format_subclass("Lq/B;", "Lp/A;", &format_empty_method("run()V")),
        format_class("Lp/Caller;", &caller),
    ];
    assert_snapshot(
        run_rename(&program, "r.Caller -> p.Caller:\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  Lp/Caller;: the name Lr/Caller; would collide

"#]],
    );
}

#[test]
fn skips_rename_that_would_capture_a_reference_to_a_library_field() {
    let reader = format_method("static read()I", 1, "sget v0, LSub;->limit:I\nreturn v0");
    let program = [
        format_subclass("LBase;", "Llibrary/Base;", ".field public static a:I"),
        format_subclass("LSub;", "LBase;", &(".implements Llibrary/Listener;\n".to_owned() + &reader)),
        format_class("LMain;", &reader.replace("LSub;", "Llibrary/Listener;")),
    ];
    assert_snapshot(
        run_rename(&program, "Base -> Base:\n int limit -> a\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  LBase;->a:I: the name limit would collide

"#]],
    );
}

#[test]
fn skips_override_of_a_method_of_an_indirect_core_superclass() {
    let call = "invoke-virtual {p0}, Ljava/lang/Throwable;->printStackTrace()V\nreturn-void";
    let members = format_empty_method("public printStackTrace()V") + &format_method("log()V", 0, call);
    let program = [format_subclass("LFailure;", "Ljava/lang/RuntimeException;", &members)];
    assert_snapshot(
        run_rename(&program, "Failure -> Failure:\n void print() -> printStackTrace\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  LFailure;->printStackTrace()V: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn member_of_a_shadowed_definition_does_not_capture_references() {
    let sandbox = Sandbox::new();
    let reader = format_method("static read()I", 1, "sget v0, LSub;->a:I\nreturn v0");
    let loaded =
        format_class("LBase;", ".field public static a:I") + &format_subclass("LSub;", "LBase;", &reader);
    let loaded = sandbox.assemble_dex("1.dex", &loaded);
    let shadowed = sandbox.assemble_dex("2.dex", &format_class("LSub;", ".field public static a:I"));
    sandbox.write_apk("in.apk", 24, &[("classes.dex", &loaded), ("classes2.dex", &shadowed)]);
    sandbox.write("m.txt", "Base -> Base:\n int limit -> a\n");
    sandbox.run_ok_stderr("rename in.apk --mapping m.txt --no-sign -o out.apk");
    assert_snapshot(
        filter_lines(&sandbox.run("show out.apk Sub.read").stdout, "sget"),
        str![[r#"
    sget v0, LSub;->limit:I

"#]],
    );
}

/// The verifier ignores the app's definition of a platform class, so it finds the error only after the rename.
#[test]
fn new_finding_fails_the_rename_and_writes_no_output() {
    let sandbox = Sandbox::new();
    let program =
        format_class("final Lorg/json/Value;", "") + &format_subclass("LSub;", "Lorg/json/Value;", "");
    sandbox.write("m.txt", "app.Value -> org.json.Value:\n").assemble_dex("a.dex", &program);
    assert_snapshot(
        sandbox.run_err("rename a.dex --mapping m.txt -o b.dex"),
        str![[r#"
LSub;: error: it extends Lapp/Value;, which is final [superclass]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert!(!sandbox.path("b.dex").exists());
    sandbox.run_ok("rename a.dex --mapping m.txt --no-verify -o b.dex");
}

#[test]
fn skips_private_method_if_a_call_may_resolve_to_a_library_interface_instead() {
    let caller = format_method("finish()V", 0, "invoke-virtual {p0}, LSub;->flush()V\nreturn-void");
    let program = [
        format_class("LBase;", &format_empty_method("private flush()V")),
        format_subclass("abstract LSub;", "LBase;", &(".implements Llib/Flushable;\n".to_owned() + &caller)),
    ];
    assert_snapshot(
        run_rename(&program, "Base -> Base:\n void drain() -> flush\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  LBase;->flush()V: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn unresolvable_interface_reference_does_not_rename_a_call_to_a_library_method() {
    let code = "invoke-interface {p0}, LI;->a()V\ninvoke-virtual {p0}, LSub;->a()V\nreturn-void";
    let program = [
        format_class("interface abstract LI;", ""),
        format_class("LImpl;", &(".implements LI;\n".to_owned() + &format_empty_method("public a()V"))),
        format_subclass(
            "LSub;",
            "Llibrary/Base;",
            &(".implements LI;\n".to_owned() + &format_method("run()V", 0, code)),
        ),
    ];
    assert_snapshot(
        run_rename(&program, "Impl -> Impl:\n void start() -> a\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  LImpl;->a()V: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn skips_class_move_that_would_make_a_method_inherited() {
    let caller =
        format_method("static call(Lq/Sub;)V", 0, "invoke-virtual {p0}, Lq/Sub;->run()V\nreturn-void");
    let program = [
        format_class("Lp/Base;", &format_empty_method("run()V")),
        format_subclass("abstract Lq/Sub;", "Lp/Base;", ".implements Llibrary/Task;"),
        format_class("Lr/Caller;", &caller),
    ];
    assert_snapshot(
        run_rename(&program, "p.Sub -> q.Sub:\n"),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
kept 1 name:
  Lq/Sub;: the name Lp/Sub; would collide

"#]],
    );
}

#[test]
fn updates_xml_attributes_that_are_named_like_classes() {
    let sandbox = Sandbox::new();
    // In a network security config, the outline's attributes have no namespace.
    let config = "network-security-config\n plugin className=o.a itemAdapter=o.a key=o.a\n param name=android-package value=o.a";
    let dex = sandbox.assemble_dex("a.dex", &format_class("Lo/a;", ""));
    sandbox.write_apk(
        "app.apk",
        24,
        &[("classes.dex", &dex), ("res/xml/config.xml", &build_binary_xml(config))],
    );
    sandbox
        .write("m.txt", "p.Plugin -> o.a:\n")
        .run_ok("rename app.apk --mapping m.txt --no-sign -o out.apk");
    let xml = sandbox.run_ok("show out.apk res/xml/config.xml");
    for expected in
        ["className=\"p.Plugin\"", "itemAdapter=\"p.Plugin\"", "value=\"p.Plugin\"", "key=\"o.a\""]
    {
        assert!(xml.contains(expected), "{xml}");
    }
}
