//! References in new code must resolve.

use snapbox::str;

use super::{create_app, format_insertion, list_findings};
use crate::support::{assert_snapshot, filter_lines, format_class, format_method};

const MISSPELLED_CALL: &str = "invoke-virtual {p0}, Ljava/lang/String;->lenght()I";
const HIDDEN_CALL: &str =
    "invoke-static {p0}, Landroid/os/ServiceManager;->getService(Ljava/lang/String;)Landroid/os/IBinder;";

#[test]
fn missing_platform_method_is_an_error_with_the_nearest_name() {
    let sandbox = create_app("");
    sandbox.write("p.smali", format_insertion(MISSPELLED_CALL));
    assert_snapshot(
        sandbox.run_err("patch in.apk p.smali -o out.apk"),
        str![[r#"
error: Lapp/Main;->run(Ljava/lang/String;)V+0x0: Ljava/lang/String;->lenght()I is neither in the app nor in Android's API; expect NoSuchMethodError
 --> p.smali:3:1
  |
3 | invoke-virtual {p0}, Ljava/lang/String;->lenght()I
  | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: did you mean `Ljava/lang/String;->length()I`?

error: verification failed with 1 error; no output was written
  help: if a device has it, declare it with `.extern` in the patch, or pass --classpath or --allow-missing

"#]],
    );
    assert!(!sandbox.path("out.apk").exists());
    sandbox.run_err("patch in.dex p.smali -o out.dex");
}

#[test]
fn each_kind_of_link_failure_is_an_error() {
    let sandbox = create_app(".class public Lapp/Screen;\n.super Landroid/app/Activity;\n");
    let code = "
        sget-object t0, Ljava/lang/System;->outt:Ljava/io/PrintStream;
        const-class t0, [Ljava/lang/Strng;
        const/4 t0, 0
        invoke-virtual {t0}, Lapp/Screen;->finnish()V
        invoke-virtual {p0}, Ljava/lang/String;->length()J
        invoke-static {}, Lapp/Main;->rnu()V
        invoke-static {}, Lapp/Mian;->run()V
        new-instance t0, Landroid/graphics/Bitmap;
        invoke-direct {t0}, Landroid/graphics/Bitmap;-><init>()V
        invoke-static {}, Ljava/lang/String;->length()I
        invoke-interface {p0}, Ljava/lang/String;->length()I
        invoke-virtual {p0}, Ljava/lang/CharSequence;->length()I
        new-instance t0, Ljava/io/InputStream;
        const/4 t0, 0
        invoke-virtual {t0}, Landroid/app/Activity;->onPause()V
        sput-object t0, Ljava/lang/System;->out:Ljava/io/PrintStream;";
    sandbox.write("p.smali", format_insertion(code));
    assert_snapshot(
        list_findings(&sandbox.run_err("patch in.apk p.smali -o out.apk")),
        str![[r#"
error: Lapp/Main;->run(Ljava/lang/String;)V+0x0: Ljava/lang/System;->outt:Ljava/io/PrintStream; is neither in the app nor in Android's API; expect NoSuchFieldError
  = help: did you mean `Ljava/lang/System;->out:Ljava/io/PrintStream;`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0x2: [Ljava/lang/Strng; is neither in the app nor in Android's API; expect NoClassDefFoundError
  = help: did you mean `Ljava/lang/String;`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0x5: Lapp/Screen;->finnish()V is neither in the app nor in Android's API; expect NoSuchMethodError
  = help: did you mean `Lapp/Screen;->finish()V`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0x8: Ljava/lang/String;->length()J is neither in the app nor in Android's API; expect NoSuchMethodError
  = help: did you mean `Ljava/lang/String;->length()I`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0xb: invoke-static Lapp/Main;->rnu()V: the class has no such member; expect NoSuchMethodError
  = help: did you mean `Lapp/Main;->run(Ljava/lang/String;)V`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0xe: Lapp/Mian; is neither in the app nor in Android's API; expect NoClassDefFoundError
   = help: did you mean `Lapp/Main;`?
error: Lapp/Main;->run(Ljava/lang/String;)V+0x13: Landroid/graphics/Bitmap;-><init>()V is neither in the app nor in Android's API; expect NoSuchMethodError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x16: invoke-static Ljava/lang/String;->length()I: it is not static; expect IncompatibleClassChangeError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x19: invoke-interface Ljava/lang/String;->length()I: the class is not an interface; expect IncompatibleClassChangeError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x1c: invoke-virtual Ljava/lang/CharSequence;->length()I: the class is an interface; expect IncompatibleClassChangeError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x1f: new-instance Ljava/io/InputStream;: the class is abstract; expect InstantiationError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x22: invoke-virtual Landroid/app/Activity;->onPause()V: it is protected; expect IllegalAccessError
error: Lapp/Main;->run(Ljava/lang/String;)V+0x25: sput-object Ljava/lang/System;->out:Ljava/io/PrintStream;: it is a final field of another class; expect IllegalAccessError

"#]],
    );
}

#[test]
fn supertypes_handlers_and_method_handles_are_checked() {
    let sandbox = create_app("");
    let code = "
        :start
        const-method-handle v0, invoke-static@Lapp/Main;->absent()V
        :end
        .catch Ljava/io/IOExeption; {:start .. :end} :end
        return-void";
    let class = ".class public Lmod/Helper;\n.super Ljava/lang/Object;\n.implements Ljava/lang/Runable;\n";
    sandbox.write("p.smali", class.to_owned() + &format_method("static run()V", 1, code));
    assert_snapshot(
        list_findings(&sandbox.run_err("patch in.apk p.smali --api 28 -o out.apk")),
        str![[r#"
error: Lmod/Helper;: Ljava/lang/Runable; is neither in the app nor in Android's API; expect NoClassDefFoundError
  = help: did you mean `Ljava/lang/Runnable;`?
error: Lmod/Helper;->run()V+0x0: Lapp/Main;->absent()V is neither in the app nor in Android's API; expect NoSuchMethodError
error: Lmod/Helper;->run()V+0x2: Ljava/io/IOExeption; is neither in the app nor in Android's API; expect NoClassDefFoundError
   = help: did you mean `Ljava/io/IOException;`?

"#]],
    );
}

#[test]
fn valid_references_through_platform_classes_pass() {
    let sandbox = create_app(".class public Lapp/Screen;\n.super Landroid/app/Activity;\n");
    let code = "
        const/4 t0, 0
        invoke-virtual {t0}, Lapp/Screen;->getPackageName()Ljava/lang/String;
        invoke-interface {t0}, Ljava/util/List;->toString()Ljava/lang/String;
        invoke-virtual {t0}, [I->clone()Ljava/lang/Object;
        invoke-virtual {t0}, [Ljava/lang/String;->clone()Ljava/lang/Object;
        invoke-virtual {t0}, Ljava/lang/StringBuilder;->length()I
        invoke-virtual {p0, p0}, Ljava/lang/String;->compareTo(Ljava/lang/Object;)I
        invoke-static {}, Ljava/util/concurrent/TimeUnit;->values()[Ljava/util/concurrent/TimeUnit;
        invoke-static {}, Landroid/os/UserHandle;->myUserId()I
        invoke-virtual {t0}, Ljava/lang/Record;->getClass()Ljava/lang/Class;
        invoke-virtual {p0}, Ljava/lang/String;->isBlank()Z";
    sandbox.write("p.smali", format_insertion(code));
    assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali --api 34 -o out.apk")), "");
}

#[test]
fn extern_and_allow_missing_accept_a_hidden_api() {
    let sandbox = create_app("");
    sandbox.write("p.smali", format_insertion(HIDDEN_CALL));
    sandbox.run_err("patch in.apk p.smali -o out.apk");
    assert_snapshot(
        list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali --allow-missing -o out.apk")),
        str![[r#"
warning: Lapp/Main;->run(Ljava/lang/String;)V+0x0: Landroid/os/ServiceManager; is neither in the app nor in Android's API; expect NoClassDefFoundError
  = help: did you mean `Landroid/app/slice/SliceManager;` or `Landroid/app/SearchManager;` or `Landroid/view/textservice/TextServicesManager;`?

"#]],
    );
    for selector in ["Landroid/os/ServiceManager;", "android.os.ServiceManager.getService", "Landroid/os/*;"]
    {
        sandbox.write("extern.smali", format!(".extern {selector}  # hidden"));
        assert_eq!(list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali extern.smali -o out.apk")), "");
    }
    sandbox.write("extern.smali", ".extern Landroid/os/Other;");
    sandbox.run_err("patch in.apk p.smali extern.smali -o out.apk");
}

#[test]
fn extern_of_a_member_applies_to_subclasses_and_to_no_other_member() {
    let sandbox = create_app(".class public Lapp/Screen;\n.super Landroid/app/Activity;\n");
    let format_patch = |name| {
        let call = format!("const/4 t0, 0\ninvoke-virtual {{t0}}, Lapp/Screen;->{name}()Z");
        ".extern Landroid/app/Activity;->isResumedNow()Z\n".to_owned() + &format_insertion(&call)
    };
    sandbox.write("p.smali", format_patch("isResumedNow")).run_ok("patch in.apk p.smali -o out.apk");
    sandbox.write("p.smali", format_patch("isPausedNow")).run_err("patch in.apk p.smali -o out.apk");
}

#[test]
fn reference_that_the_input_makes_is_accepted() {
    let code = format!("{HIDDEN_CALL}\n{MISSPELLED_CALL}\ninvoke-static {{}}, Ljava/lang/String;->length()I");
    let user = format_method("static use(Ljava/lang/String;)V", 0, &(code.clone() + "\nreturn-void"));
    let sandbox = create_app(&format_class("Lapp/User;", &user));
    sandbox.write("p.smali", format_insertion(&code));
    assert_snapshot(
        list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk")),
        str![[r#"
warning: Lapp/Main;->run(Ljava/lang/String;)V+0x6: invoke-static Ljava/lang/String;->length()I: it is not static; expect IncompatibleClassChangeError

"#]],
    );

    // The input's reference is valid only for its own opcode.
    sandbox.write("p.smali", format_insertion("invoke-interface {p0}, Ljava/lang/String;->length()I"));
    sandbox.run_err("patch in.apk p.smali -o out.apk");
}

#[test]
fn reference_to_a_removed_member_is_an_error_only_in_new_code() {
    let call = "invoke-static {}, Lapp/Library;->work()V";
    let library = format_class("Lapp/Library;", &format_method("public static work()V", 0, "return-void"));
    let user =
        format_class("Lapp/User;", &format_method("static use()V", 0, &format!("{call}\nreturn-void")));
    let sandbox = create_app(&(library + &user));
    let removal = ".patch class app.Library\n.remove method work()V\n.end patch\n";
    sandbox.write(
        "p.smali",
        removal.to_owned() + ".patch method app.User.use\n.at entry\nnop\n.end at\n.end patch",
    );
    assert_snapshot(
        list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali -o out.apk")),
        str![[r#"
warning: Lapp/User;->use()V+0x1: invoke-static Lapp/Library;->work()V: the class has no such member; expect NoSuchMethodError

"#]],
    );
    sandbox.write("p.smali", removal.to_owned() + &format_insertion(call));
    assert_snapshot(
        list_findings(&sandbox.run_err("patch in.apk p.smali -o out.apk")),
        str![[r#"
error: Lapp/Main;->run(Ljava/lang/String;)V+0x0: invoke-static Lapp/Library;->work()V: the class has no such member; expect NoSuchMethodError

"#]],
    );
}

#[test]
fn missing_class_outside_the_platform_only_warns_in_a_lone_dex() {
    let sandbox = create_app("");
    for (class, is_platform) in
        [("Lmod/Trace;", false), ("Ljavax/inject/Trace;", false), ("Landroid/util/Trace;", true)]
    {
        sandbox.write("p.smali", format_insertion(&format!("invoke-static {{}}, {class}->log()V")));
        assert!(sandbox.run_err("patch in.apk p.smali -o out.apk").contains("expect NoClassDefFoundError"));
        let command = "patch in.dex p.smali -o out.dex";
        let stderr = if is_platform { sandbox.run_err(command) } else { sandbox.run_ok_stderr(command) };
        assert!(stderr.contains("expect NoClassDefFoundError"), "{stderr}");
    }
}

#[test]
fn plain_assemble_warns_once_for_each_missing_item_up_to_a_limit() {
    let sandbox = create_app("");
    let calls =
        String::from_iter((0..24).map(|index| format!("invoke-static {{}}, Llib/C{};->run()V\n", index / 2)));
    let method = format_method(
        "static run(Ljava/lang/String;)V",
        0,
        &format!("{calls}{MISSPELLED_CALL}\nreturn-void"),
    );
    sandbox.write("a.smali", format_class("LA;", &method));
    assert_snapshot(
        filter_lines(&sandbox.run_ok_stderr("assemble a.smali -o a.dex"), "^warning"),
        str![[r#"
warning: LA;->run(Ljava/lang/String;)V+0x0: Llib/C0; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x6: Llib/C1; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0xc: Llib/C2; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x12: Llib/C3; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x18: Llib/C4; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x1e: Llib/C5; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x24: Llib/C6; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x2a: Llib/C7; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x30: Llib/C8; is neither in the app nor in Android's API; expect NoClassDefFoundError
warning: LA;->run(Ljava/lang/String;)V+0x48: Ljava/lang/String;->lenght()I is neither in the app nor in Android's API; expect NoSuchMethodError
warning: 3 more classes or members are not defined

"#]],
    );
    sandbox.run_err("assemble a.smali --into in.apk -o out.apk");
}

#[test]
fn diff_writes_the_externs_that_its_patch_needs() {
    let sandbox = create_app("");
    let code = format!("{HIDDEN_CALL}\n{MISSPELLED_CALL}\ninvoke-static {{}}, Ljava/lang/String;->length()I");
    sandbox
        .write("p.smali", format_insertion(&code))
        .run_ok("patch in.apk p.smali --allow-missing -o new.apk");
    let patch = sandbox.run_negative("diff in.apk new.apk --patch");
    assert_snapshot(
        filter_lines(&patch, r"^\.extern"),
        str![[r#"
.extern Landroid/os/ServiceManager;
.extern Ljava/lang/String;->lenght()I
.extern Ljava/lang/String;->length()I

"#]],
    );
    sandbox.write("diff.smali", patch).run_ok("patch in.apk diff.smali -o again.apk");
    sandbox.run_ok("diff new.apk again.apk");
}

#[test]
fn removal_that_makes_a_field_access_unverifiable_is_an_error() {
    let classes = [
        format_class("Lapp/Base;", ".field public size:I\n"),
        ".class public Lapp/Banner;\n.super Lapp/Base;\n".to_owned(),
        format_class(
            "Lapp/User;",
            &format_method("static sizeOf(Lapp/Banner;)I", 1, "iget v0, p0, Lapp/Base;->size:I\nreturn v0"),
        ),
    ];
    let sandbox = create_app(&classes.concat());
    let stderr =
        sandbox.write("p.smali", ".remove class Lapp/Banner;").run_err("patch in.dex p.smali -o out.dex");
    assert!(
        stderr.contains("Lapp/User;->sizeOf(Lapp/Banner;)I+0x0") && stderr.contains("[field-owner]"),
        "{stderr}"
    );
}
