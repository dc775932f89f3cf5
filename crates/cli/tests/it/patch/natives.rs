//! Bodies for native methods, which a library may bind with `RegisterNatives`.

use snapbox::str;

use crate::fixtures::build_dex;
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const RETURN_FALSE: &str = ".patch method Lp/Check;->isRooted()Z\n.return false\n.end patch";
const REGISTERING_LIBRARY: &[u8] = b"\0JNI_OnLoad\0p/Check\0isRooted\0()Z\0";

fn format_static_native() -> String {
    let caller = format_method("static run()V", 0, "invoke-static {}, Lp/Check;->isRooted()Z\nreturn-void");
    format_class("Lp/Check;", &(caller + ".method public static native isRooted()Z\n.end method"))
}

/// Writes `in.apk` with the classes `smali` and one `library`, and the patch `fix.smali`.
fn create_app(smali: &str, library: &[u8], patch: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_apk(
        "in.apk",
        24,
        &[("classes.dex", &build_dex(&[smali])), ("lib/x86/libcheck.so", library)],
    );
    sandbox.write("fix.smali", patch);
    sandbox
}

/// Patches `in.apk`, and returns the declarations, calls and returned constants of the result.
#[track_caller]
fn patch_app(sandbox: &Sandbox) -> String {
    let warnings = sandbox.run_ok_stderr("patch in.apk fix.smali --no-sign -o out.apk");
    assert!(!warnings.contains("warning"), "{warnings}");
    filter_lines(&sandbox.run_ok("show out.apk *"), "^.class|^.method|invoke|const")
}

#[test]
fn registered_method_stays_native_and_its_calls_are_redirected() {
    let sandbox = create_app(&format_static_native(), REGISTERING_LIBRARY, RETURN_FALSE);
    let first_result = patch_app(&sandbox);
    assert_snapshot(
        &first_result,
        str![[r#"
.class public Lp/Check;
.method public static native isRooted()Z
.method public static synthetic isRooted$dexsmith()Z
    const/4 v0, 0x0
.method static run()V
    invoke-static {}, Lp/Check;->isRooted$dexsmith()Z

"#]],
    );
    sandbox
        .write("in.apk", sandbox.read("out.apk"))
        .write("fix.smali", RETURN_FALSE.replace("false", "true"));
    assert_eq!(patch_app(&sandbox), first_result.replace("0x0", "0x1"));
}

#[test]
fn contents_of_libraries_decide_whether_the_method_stays_native() {
    let libraries: [(&[u8], bool); 5] = [
        (b"\0Java_p_Check_isRooted\0JNI_OnLoad\0", false),
        (b"\0Java_p_Check_isRooted\0isRooted\0", true),
        (b"\0suffix_isRooted\0", true),
        (b"\0JNI_OnLoad\0", true),
        (b"\0unrelated\0", false),
    ];
    for (library, stays_native) in libraries {
        let result = patch_app(&create_app(&format_static_native(), library, RETURN_FALSE));
        assert_eq!(result.contains("native isRooted"), stays_native, "{}", library.escape_ascii());
    }
}

#[test]
fn replaced_and_inserted_code_moves_to_the_alias() {
    let replacement = format_method("public static isRooted()Z", 1, "const/4 v0, 0\nreturn v0");
    let patch = format!(
        ".patch class Lp/Check;\n{replacement}.end patch
        .patch method Lp/Check;->isRooted\n.at entry\nconst-string t0, @method\n.end at\n.end patch"
    );
    assert_snapshot(
        patch_app(&create_app(&format_static_native(), REGISTERING_LIBRARY, &patch)),
        str![[r#"
.class public Lp/Check;
.method public static native isRooted()Z
.method public static synthetic isRooted$dexsmith()Z
    const-string v1, "Lp/Check;->isRooted()Z"
    const/4 v0, 0x0
.method static run()V
    invoke-static {}, Lp/Check;->isRooted$dexsmith()Z

"#]],
    );
}

#[test]
fn virtual_calls_dispatch_through_aliases_of_the_override_group() {
    let format_override =
        |call: &str| format_method("public isRooted()Z", 1, &format!("{call}\nconst/4 v0, 1\nreturn v0"));
    let calls = "invoke-interface {p0}, Lp/Probe;->isRooted()Z\ninvoke-virtual {p0}, Lp/Base;->isRooted()Z\n\
        invoke-super {p0}, Lp/Base;->isRooted()Z\nreturn-void";
    let classes = [
        ".class interface abstract Lp/Probe;\n.super Ljava/lang/Object;\n.method public abstract isRooted()Z\n.end method\n",
        &format_class("Lp/Base;", &(".implements Lp/Probe;\n".to_owned() + &format_override(""))),
        ".class Lp/Check;\n.super Lp/Base;\n.method public native isRooted()Z\n.end method\n",
        &format_method("run()V", 0, calls),
        ".class Lp/Sub;\n.super Lp/Check;\n",
        &format_override("invoke-super {p0}, Lp/Check;->isRooted()Z"),
    ];
    assert_snapshot(
        patch_app(&create_app(&classes.concat(), REGISTERING_LIBRARY, RETURN_FALSE)),
        str![[r#"
.class interface abstract Lp/Probe;
.method public abstract isRooted()Z
.method public abstract synthetic isRooted$dexsmith()Z
.class public Lp/Base;
.method public isRooted()Z
    const/4 v0, 0x1
.method public bridge synthetic isRooted$dexsmith()Z
    invoke-virtual/range {p0 .. p0}, Lp/Base;->isRooted()Z
.class Lp/Check;
.method public native isRooted()Z
.method public synthetic isRooted$dexsmith()Z
    const/4 v0, 0x0
.method run()V
    invoke-interface {p0}, Lp/Probe;->isRooted$dexsmith()Z
    invoke-virtual {p0}, Lp/Base;->isRooted$dexsmith()Z
    invoke-super {p0}, Lp/Base;->isRooted()Z
.class Lp/Sub;
.method public isRooted()Z
    invoke-super {p0}, Lp/Check;->isRooted$dexsmith()Z
    const/4 v0, 0x1
.method public bridge synthetic isRooted$dexsmith()Z
    invoke-virtual/range {p0 .. p0}, Lp/Sub;->isRooted()Z

"#]],
    );
}

#[test]
fn rejects_body_for_registered_override_of_platform_method() {
    let class = format_class("Lp/Check;", ".method public native hashCode()I\n.end method");
    let sandbox =
        create_app(&class, b"\0hashCode\0", ".patch method p.Check.hashCode\n.return 1\n.end patch");
    assert_snapshot(
        sandbox.run_err("patch in.apk fix.smali --no-sign -o out.apk"),
        str![[r#"
error: Lp/Check;->hashCode()I must stay native, because a library may bind it with `RegisterNatives`; it overrides a method outside the app, whose callers cannot be redirected
 --> fix.smali:2:1
  |
2 | .return 1
  | ^^^^^^^^^
  |
  = help: if no library registers it, use `.remove method` in `.patch class`, and then define it again

error: stopped at 1 error

"#]],
    );
}

#[test]
fn warns_if_the_input_has_no_library() {
    let sandbox = Sandbox::new();
    sandbox.write("fix.smali", RETURN_FALSE).assemble_dex("in.dex", &format_static_native());
    assert_snapshot(
        sandbox.run_ok_stderr("patch in.dex fix.smali -o out.dex"),
        str![[r#"
warning: Lp/Check;->isRooted()Z is no longer native, so a library that binds it with `RegisterNatives` will fail to load
 --> fix.smali:2:1
  |
2 | .return false
  | ^^^^^^^^^^^^^
  |
  = help: the input has no native library to check; patch the APK or the set of splits that has it, or `.redirect` the method's calls


"#]],
    );
    assert!(sandbox.run_ok("show out.dex p.Check").contains(".method public static isRooted()Z"));
}

#[test]
fn registered_method_stays_native_in_a_replaced_class() {
    let patch =
        format_class("Lp/Check;", &format_method("public static isRooted()Z", 1, "const/4 v0, 0\nreturn v0"));
    let result = patch_app(&create_app(&format_static_native(), REGISTERING_LIBRARY, &patch));
    assert!(result.contains("native isRooted()Z") && result.contains("isRooted$dexsmith()Z"), "{result}");
}
