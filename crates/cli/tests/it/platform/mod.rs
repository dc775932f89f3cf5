//! The platform database and the classpath, in searches and in the checks of new code.

mod api_levels;
mod classpath;
mod references;

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

/// Creates a sandbox with `in.dex` and `in.apk`, whose minSdk is 21. Both contain `app.Main` and `classes`.
fn create_app(classes: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let members = [
        format_method("public static run(Ljava/lang/String;)V", 0, "return-void"),
        format_method("private static secret()V", 0, "return-void"),
    ];
    let dex = sandbox.assemble_dex("in.dex", &(format_class("Lapp/Main;", &members.concat()) + classes));
    sandbox.write_apk("in.apk", 21, &[("classes.dex", &dex)]);
    sandbox
}

/// Returns a patch that inserts `code` at the entry of `app.Main.run`, whose parameter is a string.
fn format_insertion(code: &str) -> String {
    format!(".patch method app.Main.run\n.at entry\n{code}\n.end at\n.end patch\n")
}

/// Returns the lines of `stderr` that state a finding or suggest a name.
fn list_findings(stderr: &str) -> String {
    filter_lines(stderr, "^(error|warning): L|did you mean")
}

const CALLERS: &str = "
.class public Lapp/Screen;
.super Landroid/app/ListActivity;
.class public Lapp/Custom;
.super Landroid/app/Activity;
.method public native startActivity(Landroid/content/Intent;)V
.end method
.class public Lapp/Caller;
.super Ljava/lang/Object;
";

fn create_app_with_calls_of_start_activity() -> Sandbox {
    let receivers = [
        "Landroid/content/Context;",
        "Landroid/app/Activity;",
        "Landroid/app/Service;",
        "Landroid/app/Fragment;",
        "Lapp/Screen;",
        "Lapp/Custom;",
    ];
    let methods = receivers.map(|receiver| {
        let call = format!("invoke-virtual {{p0, p1}}, {receiver}->startActivity(Landroid/content/Intent;)V");
        format_method(
            &format!("static call({receiver}Landroid/content/Intent;)V"),
            0,
            &(call + "\nreturn-void"),
        )
    });
    create_app(&(CALLERS.to_owned() + &methods.concat()))
}

#[test]
fn selector_of_platform_method_matches_platform_overrides_only() {
    let sandbox = create_app_with_calls_of_start_activity();
    assert_snapshot(
        sandbox.run_ok("find in.dex -l --calls android.content.Context.startActivity"),
        str![[r#"
Lapp/Caller;->call(Landroid/app/Activity;Landroid/content/Intent;)V
Lapp/Caller;->call(Landroid/app/Service;Landroid/content/Intent;)V
Lapp/Caller;->call(Landroid/content/Context;Landroid/content/Intent;)V
Lapp/Caller;->call(Lapp/Screen;Landroid/content/Intent;)V

"#]],
    );
    assert_snapshot(
        sandbox.run_ok("find in.dex -l --calls android.app.Activity.startActivity"),
        str![[r#"
Lapp/Caller;->call(Landroid/app/Activity;Landroid/content/Intent;)V
Lapp/Caller;->call(Lapp/Screen;Landroid/content/Intent;)V

"#]],
    );
}

#[test]
fn redirect_of_platform_method_changes_the_calls_that_find_lists() {
    let sandbox = create_app_with_calls_of_start_activity();
    let hook = "public static start(Landroid/content/Context;Landroid/content/Intent;)V";
    let redirect = ".patch method app.Caller.*\n.where calls android.content.Context.startActivity\n.expect many\n\
        .redirect Landroid/content/Context;->startActivity(Landroid/content/Intent;)V to Lmod/Hook;->start(Landroid/content/Context;Landroid/content/Intent;)V\n.end patch";
    sandbox.write("p.smali", format_class("Lmod/Hook;", &format_method(hook, 0, "return-void")) + redirect);
    sandbox.run_ok("patch in.dex p.smali -o out.dex");
    assert_eq!(
        sandbox.run_ok("find out.dex -l --calls mod.Hook.start"),
        sandbox.run_ok("find in.dex -l --calls android.content.Context.startActivity")
    );
}

#[test]
fn extends_follows_platform_supertypes() {
    let sandbox = create_app(&format!(
        ".class public Lapp/Trust;\n.super Ljavax/net/ssl/X509ExtendedTrustManager;\n{}",
        format_method("static run()V", 0, "return-void")
    ));
    assert_eq!(
        sandbox.run_ok("find in.dex -l --extends javax.net.ssl.TrustManager"),
        "Lapp/Trust;->run()V\n"
    );
}

fn create_app_with_copy_of(descriptor: &str) -> Sandbox {
    create_app(&format_class(descriptor, &format_method("public length()I", 1, "const/4 v0, 0\nreturn v0")))
}

#[test]
fn patch_that_names_a_shadowed_class_fails_in_an_apk() {
    let sandbox = create_app_with_copy_of("Lorg/json/JSONObject;");
    sandbox.write("named.smali", ".patch method org.json.JSONObject.length\n.return 7\n.end patch");
    sandbox.write("wildcard.smali", ".patch method *->length()I\n.return 7\n.end patch");
    assert_snapshot(
        sandbox.run_err("patch in.apk named.smali -o out.apk"),
        str![[r#"
error: Lorg/json/JSONObject;: Android loads its own class of this name instead, so the change has no effect
 --> named.smali:2:1
  |
2 | .return 7
  | ^^^^^^^^^
  |
  = help: patch the code that uses the class, for example with `.redirect`

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.apk wildcard.smali -o out.apk")), "");
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.dex named.smali -o out.dex")), "");

    sandbox.write("diff.smali", sandbox.run_negative("diff in.apk out.apk --patch"));
    sandbox.run_ok("patch in.apk diff.smali -o again.apk");
}

#[test]
fn patch_of_a_class_that_only_newer_releases_shadow_warns() {
    let sandbox = create_app_with_copy_of("Ljava/util/Optional;");
    sandbox.write("p.smali", ".patch method java.util.Optional.length\n.return 7\n.end patch");
    assert_snapshot(
        list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk")),
        str![[r#"
warning: Ljava/util/Optional;: Android loads its own class of this name instead, so the change has no effect from API level 24 on

"#]],
    );
}
