//! Classes and members that a string constant names.

use snapbox::str;

use super::{assert_round_trip, format_empty_method, format_subclass};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const FOR_NAME: &str = "Ljava/lang/Class;->forName(Ljava/lang/String;)Ljava/lang/Class;";
const GET_CLASS: &str = "Ljava/lang/Object;->getClass()Ljava/lang/Class;";
const GET_FIELD: &str = "Ljava/lang/Class;->getField(Ljava/lang/String;)Ljava/lang/reflect/Field;";
const GET_METHOD: &str =
    "Ljava/lang/Class;->getMethod(Ljava/lang/String;[Ljava/lang/Class;)Ljava/lang/reflect/Method;";

/// Renames the classes `smali`, and returns the report's list of skipped renames.
#[track_caller]
fn list_skipped_renames(smali: &str, mapping: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("mapping.txt", mapping).assemble_dex("in.dex", smali);
    let report = sandbox.run_ok("rename in.dex --mapping mapping.txt -o out.dex");
    let list_strings = |name| filter_lines(&sandbox.run_ok(&format!("show {name} *")), "const-string");
    assert_eq!(list_strings("in.dex"), list_strings("out.dex"));
    filter_lines(&report, "^  ")
}

fn format_lookup(code: &str) -> String {
    format_method("public lookUp(Ljava/lang/Class;)V", 4, &format!("{code}\nreturn-void"))
}

#[test]
fn strings_follow_classes_and_fields() {
    let updater = "Ljava/util/concurrent/atomic/AtomicReferenceFieldUpdater;";
    let code = format!(
        "const-class v0, L«o/a|p/Counter»;\nconst-class v1, Ljava/lang/Object;\nconst-string v2, \"«b|state»\"
        move-object v3, v2
        invoke-static {{v0, v1, v3}}, {updater}->newUpdater(Ljava/lang/Class;Ljava/lang/Class;Ljava/lang/String;){updater}
        const-string v0, \"«o.d|p.Plugin»\"\nif-eqz p1, :load\nconst-string v0, \"[[L«o.a|p.Counter»;\"
        :load\ninvoke-static {{v0}}, {FOR_NAME}
        const-string v0, \"«o.d|p.Plugin»\"\ninvoke-static {{v0}}, {FOR_NAME}\nmove-result-object v0
        const-string v1, \"«b|state»\"\ninvoke-virtual {{v0, v1}}, {GET_FIELD}
        invoke-virtual {{p0}}, {GET_CLASS}\nmove-result-object v0
        const-string v1, \"«c|name»\"\ninvoke-virtual {{v0, v1}}, {GET_FIELD}
        const-string v1, \"b\""
    );
    let members = ".field public volatile «b|state»:Ljava/lang/Object;\n".to_owned() + &format_lookup(&code);
    let template = format_class("L«o/a|p/Counter»;", &members)
        + &format_subclass("L«o/d|p/Plugin»;", "L«o/a|p/Counter»;", ".field public «c|name»:I");
    let mapping = "p.Counter -> o.a:\n java.lang.Object state -> b\np.Plugin -> o.d:\n int name -> c\n";
    let report = assert_round_trip(&template, mapping);
    assert!(!report.contains("could not rewrite"), "{report}");
}

#[test]
fn parameter_types_select_among_overloads() {
    let code = format!(
        "const-class v0, LA;\nconst-string v1, \"«a|none»\"\nconst/4 v2, 0\ninvoke-virtual {{v0, v1, v2}}, {GET_METHOD}
        filled-new-array {{v0}}, [Ljava/lang/Class;\nmove-result-object v2
        const-string v1, \"«a|object»\"\ninvoke-virtual {{v0, v1, v2}}, {GET_METHOD}
        const/4 v2, 1\nnew-array v2, v2, [Ljava/lang/Class;
        sget-object v1, Ljava/lang/Integer;->TYPE:Ljava/lang/Class;\nconst/4 v3, 0\naput-object v1, v2, v3
        const-string v1, \"«a|integer»\"\ninvoke-virtual {{v0, v1, v2}}, {GET_METHOD}"
    );
    let overloads = ["«a|none»()V", "«a|object»(LA;)V", "«a|integer»(I)V"];
    let members = overloads.map(|header| format_empty_method(&format!("public {header}"))).concat();
    assert_round_trip(
        &format_class("LA;", &(members + &format_lookup(&code))),
        "A -> A:\n void none() -> a\n void object(A) -> a\n void integer(int) -> a\n",
    );
}

#[test]
fn names_stay_where_the_string_cannot_change() {
    let code = format!(
        "const-class v0, LA;
        const-string v1, \"shared\"\ninvoke-virtual {{v0, v1}}, {GET_FIELD}\nsput-object v1, LA;->log:Ljava/lang/String;
        const-string v1, \"anywhere\"\ninvoke-virtual {{p1, v1}}, {GET_FIELD}
        const-string v1, \"wrapped\"\ninvoke-static {{v0, v1}}, LA;->outer(Ljava/lang/Class;Ljava/lang/String;)V
        const-string v1, \"overloaded\"\nsget-object v2, LA;->types:[Ljava/lang/Class;
        invoke-virtual {{v0, v1, v2}}, {GET_METHOD}
        const-string v1, \"alpha\"\nconst/4 v2, 0\ninvoke-static {{p0, v1, v2}}, Landroid/animation/ObjectAnimator;->\
            ofFloat(Ljava/lang/Object;Ljava/lang/String;[F)Landroid/animation/ObjectAnimator;
        const-string v1, \"B\"\ninvoke-static {{v1}}, {FOR_NAME}\nsput-object v1, LA;->log:Ljava/lang/String;"
    );
    let wrapper_prototype = "(Ljava/lang/Class;Ljava/lang/String;)V";
    let members = [
        ".field shared:I\n.field wrapped:I\n.field static log:Ljava/lang/String;\n.field static types:[Ljava/lang/Class;\n".into(),
        ["overloaded()V", "overloaded(I)V", "setAlpha(F)V"].map(format_empty_method).concat(),
        format_method(
            &format!("static outer{wrapper_prototype}"),
            0,
            &format!("invoke-static {{p0, p1}}, LA;->inner{wrapper_prototype}\nreturn-void"),
        ),
        format_method(&format!("static inner{wrapper_prototype}"), 0, &format!("invoke-virtual {{p0, p1}}, {GET_FIELD}\nreturn-void")),
        format_lookup(&code),
    ];
    let smali =
        format_class("LA;", &members.concat()) + &format_class("LB;", ".field anywhere:I\n.field wrapped:I");
    let mapping =
        "A -> A:\n int a -> shared\n int b -> wrapped\n void c() -> overloaded\n void d(int) -> overloaded
        void e(float) -> setAlpha\nC -> B:\n int a -> anywhere\n int b -> wrapped\n";
    assert_snapshot(
        list_skipped_renames(&smali, mapping),
        str![[r#"
  LB;: reflection may look it up by this name
  LA;->shared:I: reflection may look it up by this name
  LA;->wrapped:I: reflection may look it up by this name
  LA;->overloaded()V: reflection may look it up by this name
  LA;->overloaded(I)V: reflection may look it up by this name
  LA;->setAlpha(F)V: reflection may look it up by this name
  LB;->anywhere:I: reflection may look it up by this name

"#]],
    );
}

#[test]
fn names_in_an_array_stay() {
    let code = format!(
        "const-string v1, \"first\"\nfilled-new-array {{v1, v1}}, [Ljava/lang/String;\nmove-result-object v0
        const-string v1, \"second\"\nconst/4 v2, 1\naput-object v1, v0, v2\naget-object v1, v0, v2
        const-class v0, LA;\ninvoke-virtual {{v0, v1}}, {GET_FIELD}"
    );
    let smali =
        format_class("LA;", &(".field first:I\n.field second:I\n".to_owned() + &format_lookup(&code)));
    assert_eq!(
        list_skipped_renames(&smali, "A -> A:\n int a -> first\n int b -> second\n").lines().count(),
        2
    );
}

#[test]
fn new_name_does_not_capture_a_lookup() {
    let code =
        format!("const-class v0, LSub;\nconst-string v1, \"count\"\ninvoke-virtual {{v0, v1}}, {GET_FIELD}");
    let smali = format_class("LBase;", ".field public count:I")
        + &format_subclass("LSub;", "LBase;", &(".field public a:J\n".to_owned() + &format_lookup(&code)));
    assert_snapshot(
        list_skipped_renames(&smali, "Sub -> Sub:\n long count -> a\n"),
        str![[r#"
  LSub;->a:J: reflection may look it up by this name

"#]],
    );
}

#[test]
fn members_that_the_platform_looks_up_keep_their_names() {
    let smali = ".class final enum LColor;\n.super Ljava/lang/Enum;\n.field static CREATOR:Ljava/lang/Object;
        .method public static native values()[LColor;\n.end method\n";
    let mapping = "Color -> Color:\n Color[] a() -> values\n java.lang.Object b -> CREATOR\n";
    assert_snapshot(
        list_skipped_renames(smali, mapping),
        str![[r#"
  LColor;->CREATOR:Ljava/lang/Object;: reflection may look it up by this name
  LColor;->values()[LColor;: reflection may look it up by this name

"#]],
    );
}

#[test]
fn class_name_that_is_also_used_elsewhere_is_a_stale_reference() {
    let code =
        format!("const-string v0, \"o.a\"\ninvoke-static {{v0}}, {FOR_NAME}\nconst-string v0, \"o.a\"");
    let sandbox = Sandbox::new();
    sandbox
        .write("mapping.txt", "p.Main -> o.a:\n")
        .assemble_dex("in.dex", &format_class("Lo/a;", &format_lookup(&code)));
    let report = sandbox.run_ok("rename in.dex --mapping mapping.txt -o out.dex");
    assert!(report.contains("contains the string \"o.a\""), "{report}");
    assert!(sandbox.run_ok("show out.dex *").contains("const-string v0, \"p.Main\""));
}

#[test]
fn reversal_of_r8_mapping_renames_member_that_an_unknown_class_may_have() {
    let code = format!("const-string v1, \"count\"\ninvoke-virtual {{p1, v1}}, {GET_FIELD}");
    let template = format_class("LA;", &(".field «a|count»:I\n".to_owned() + &format_lookup(&code)));
    assert_round_trip(&template, "# compiler: R8\nA -> A:\n int count -> a\n");
}

#[test]
fn r8_mapping_is_reversible_whether_or_not_a_class_loader_has_the_obfuscated_name() {
    let format_app = |class: &str, name: &str| {
        let code = format!(
            "const/4 v0, 0\nconst-string v1, \"{name}\"
            invoke-virtual {{v0, v1}}, Ljava/lang/ClassLoader;->loadClass(Ljava/lang/String;)Ljava/lang/Class;"
        );
        format_class(class, &format_lookup(&code))
    };
    let mapping = "# compiler: R8\np.Plugin -> o.a:\n";
    assert_round_trip(&format_app("L«o/a|p/Plugin»;", "p.Plugin"), mapping);
    assert_round_trip(&format_app("Lo/a;", "o.a"), mapping);
    assert_round_trip(&format_app("L«o/a|p/Plugin»;", "«o.a|p.Plugin»"), "p.Plugin -> o.a:\n");
}
