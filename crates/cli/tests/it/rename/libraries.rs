//! Renames that depend on the platform, on the classpath, or on protected access across packages.

use snapbox::str;

use super::{format_empty_method, format_subclass};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

/// Runs `rename` on the classes `smali` with further `arguments`, and returns the report without the output files.
#[track_caller]
fn rename_classes(sandbox: &Sandbox, smali: &str, mapping: &str, arguments: &str) -> String {
    sandbox.write("mapping.txt", mapping).assemble_dex("in.dex", smali);
    filter_lines(
        &sandbox.run_ok(&format!("rename in.dex --mapping mapping.txt -o out.dex {arguments}")),
        "^renamed|^  ",
    )
}

#[test]
fn names_neither_stop_nor_start_overriding_the_platform() {
    let headers = ["public onLowMemory()V", "public a()V", "public b(I)V", "public c()V", "public helper()V"];
    let smali =
        format_subclass("LMain;", "Landroid/app/Activity;", &headers.map(format_empty_method).concat());
    let mapping =
        "Main -> Main:\n void trim() -> onLowMemory\n void onPause() -> a\n void setResult(int) -> b
        void load() -> c\n void p.Other.inlined() -> helper\n";
    assert_snapshot(
        rename_classes(&Sandbox::new(), &smali, mapping, ""),
        str![[r#"
renamed 0 classes, 0 fields and 2 methods
  LMain;->a()V: the name onPause would collide
  LMain;->b(I)V: the name setResult would collide
  LMain;->onLowMemory()V: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn classpath_declares_the_methods_of_a_superclass() {
    let sandbox = Sandbox::new();
    let library_methods = ["public callback()V", "public final close()V"].map(format_empty_method).concat();
    sandbox.assemble_dex("library.dex", &format_class("Llib/Base;", &library_methods));
    let methods = ["public callback()V", "public a()V", "public helper()V"].map(format_empty_method).concat();
    let mapping =
        "Main -> Main:\n void run() -> callback\n void close() -> a\n void p.Other.inlined() -> helper\n";
    let smali = format_subclass("LMain;", "Llib/Base;", &methods);
    assert_snapshot(
        rename_classes(&sandbox, &smali, mapping, "--classpath library.dex"),
        str![[r#"
renamed 0 classes, 0 fields and 1 method
  LMain;->a()V: the name close would collide
  LMain;->callback()V: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn app_class_is_not_renamed_from_or_to_a_platform_class() {
    let sandbox = Sandbox::new();
    let smali =
        format_class("Lorg/json/JSONObject;", &format_empty_method("public a()V")) + &format_class("La;", "");
    let mapping = "p.Json -> org.json.JSONObject:\n void run() -> a\norg.json.JSONArray -> a:\n";
    sandbox.write("mapping.txt", mapping).write_apk(
        "in.apk",
        21,
        &[("classes.dex", &sandbox.assemble_dex("in.dex", &smali))],
    );
    let report = sandbox.run_ok("rename in.apk --mapping mapping.txt --no-sign -o out.apk");
    assert_snapshot(
        filter_lines(&report, "^renamed|^  "),
        str![[r#"
renamed 0 classes, 0 fields and 0 methods
  La;: the name Lorg/json/JSONArray; would collide
  Lorg/json/JSONObject;: it is, or overrides, a library or platform definition

"#]],
    );
}

#[test]
fn protected_member_becomes_public_if_a_subclass_uses_it_in_another_class() {
    let methods = ["onSibling()V", "onThis()V", "onSubclass()V", "static shared()V"];
    let methods = methods.map(|header| format_empty_method(&format!("protected {header}"))).concat()
        + &format_method(
            "protected constructor <init>()V",
            0,
            "invoke-direct {p0}, Ljava/lang/Object;-><init>()V\nreturn-void",
        );
    let code = "invoke-virtual {p1}, Lt/Other;->onSibling()V\niget v0, p1, Lt/Base;->ofSibling:I
        move-object v0, p0\ninvoke-virtual {v0}, Lt/Base;->onThis()V\niget v0, p0, Lt/Base;->ofThis:I
        invoke-virtual {p2}, Lt/User;->onSubclass()V\ninvoke-static {}, Lt/Base;->shared()V
        new-instance v0, Lt/Base;\ninvoke-direct {v0}, Lt/Base;-><init>()V\nreturn-void";
    let smali = format_class(
        "Lt/Base;",
        &(".field protected ofSibling:I\n.field protected ofThis:I\n".to_owned() + &methods),
    ) + &format_subclass("Lt/Other;", "Lt/Base;", "")
        + &format_subclass("Lt/User;", "Lt/Base;", &format_method("run(Lt/Other;Lt/User;)V", 1, code));
    assert_snapshot(
        rename_classes(&Sandbox::new(), &smali, "lib.Base -> t.Base:\n", ""),
        str![[r#"
renamed 1 class, 0 fields and 0 methods
  Lt/Base;->ofSibling:I
  Lt/Base;-><init>()V
  Lt/Base;->onSibling()V

"#]],
    );
}

#[test]
fn names_that_a_native_library_binds_stay() {
    let sandbox = Sandbox::new();
    let smali = format_class(
        "Lo/a;",
        ".method native bound([Lo/b;)V\n.end method\n.method native unused()V\n.end method",
    ) + &format_class("Lo/b;", "");
    let entries =
        [("classes.dex", &*sandbox.assemble_dex("in.dex", &smali)), ("lib/x86/liba.so", b"Java_o_a_bound\0")];
    let mapping = "o.Main -> o.a:\n void load(o.Data[]) -> bound\n void store() -> unused\no.Data -> o.b:\n";
    sandbox.write("mapping.txt", mapping).write_apk("in.apk", 21, &entries);
    let report = sandbox.run_ok("rename in.apk --mapping mapping.txt --no-sign -o out.apk");
    assert_snapshot(
        filter_lines(&report, "^renamed|^  "),
        str![[r#"
renamed 0 classes, 0 fields and 1 method
  Lo/a;: a library binds a native method by this name
  Lo/b;: a library binds a native method by this name
  Lo/a;->bound([Lo/b;)V: a library binds a native method by this name
  Lo/a;->unused()V is native, and its library binds it by the old names

"#]],
    );
}
