//! The classes and methods that a manifest, an XML resource or a service file names.

use dexsmith_apk::Archive;
use dexsmith_apk::testing::{TestApk, build_binary_xml};
use snapbox::str;

use super::{ACTIVITY, assert_contains, format_instantiable_class, format_manifest};
use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

const OBJECT: &str = "Ljava/lang/Object;";
const VIEW: &str = "Landroid/view/View;";
const PROVIDER: &str = "Landroid/content/ContentProvider;";
const CONTEXT: &str = "Landroid/content/Context;";
const FROM_XML: &str = "Landroid/content/Context;Landroid/util/AttributeSet;";

/// Creates a sandbox with `app.apk`, whose `application` element continues with `application`.
fn create_app(application: &str, smali: &str, entries: &[(&str, Vec<u8>)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let smali = format!("{smali}{}", format_class("Lorg/app/Other;", ""));
    sandbox.write_app("app.apk", &format_manifest("", 34, application), &smali, entries);
    sandbox
}

fn format_constructor_removal(name: &str, parameters: &str) -> String {
    format!(".patch class Lorg/app/{name};\n.remove method <init>({parameters})V\n.end patch")
}

#[test]
fn edit_fails_if_component_becomes_uninstantiable() {
    let classes = format_instantiable_class("Base", ACTIVITY, "")
        + &format_instantiable_class("Main", "Lorg/app/Base;", "");
    let sandbox = create_app("\n  activity name=.Main", &classes, &[]);
    let patches = [
        ".remove class Lorg/app/Main;".to_owned(),
        format_constructor_removal("Main", ""),
        ".patch method Lorg/app/Main;-><init>()V\n.access private\n.end patch".to_owned(),
        classes.replace("public Lorg/app/Main;", "Lorg/app/Main;"),
        classes.replace("public Lorg/app/Main;", "public abstract Lorg/app/Main;"),
        format_instantiable_class("Base", OBJECT, ""),
    ];
    assert_snapshot(
        patches.map(|patch| sandbox.expect_rejected_patch(&patch)).join("\n"),
        str![[r#"
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that is not defined [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that has no public constructor <init>()V [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that has no public constructor <init>()V [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that is not public [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that is abstract [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Main;: error: the manifest names an activity that is not a subtype of Landroid/app/Activity; [manifest-class]
"#]],
    );
    sandbox.expect_rejected_patch(".remove class Lorg/app/Base;");
    assert_eq!(sandbox.expect_accepted_patch(".remove class Lorg/app/Other;"), "");
    sandbox
        .write("patch.smali", ".remove class Lorg/app/Main;")
        .run_err("patch app.apk patch.smali --dry-run");
    sandbox.run_ok("patch app.apk patch.smali --no-verify --no-sign -o out.apk");
}

#[test]
fn every_class_of_manifest_is_protected() {
    let cases = [
        ("name=Used", "an application class"),
        ("backupAgent=org.app.Used", "a backup agent"),
        ("appComponentFactory=org.app.Used", "a component factory"),
        ("\n  service name=.Used enabled=false", "a service"),
        ("\n  receiver name=.Used", "a receiver"),
        ("\n  provider name=.Used authorities=a", "a provider"),
        ("\n  meta-data name=org.app.Used value=androidx.startup", "a startup initializer"),
        ("\n instrumentation name=.Used", "an instrumentation"),
    ];
    for (application, role) in cases {
        let sandbox = create_app(application, &format_class("Lorg/app/Used;", ""), &[]);
        let error = sandbox.expect_rejected_patch(".remove class Lorg/app/Used;");
        assert_contains(&error, &format!("the manifest names {role} that is not defined"));
    }
}

#[test]
fn every_class_of_resources_needs_its_constructor() {
    let cases = [
        ("res/layout-land/a.xml", "FrameLayout\n org.app.Used", FROM_XML, "a view"),
        ("res/a.xml", "org.app.Used layout_width=1", FROM_XML, "a view"),
        ("res/a.xml", "view class=org.app.Used", FROM_XML, "a view"),
        ("res/a.xml", "fragment name=org.app.Used", "", "a fragment"),
        ("res/a.xml", "navigation\n dialog name=.Used", "", "a fragment"),
        ("res/xml/a.xml", "PreferenceScreen\n org.app.Used", FROM_XML, "a preference"),
        ("res/xml/a.xml", "PreferenceScreen\n Preference fragment=org.app.Used", "", "a fragment"),
        ("res/a.xml", "View layout_behavior=.Used", FROM_XML, "a behavior"),
        ("res/a.xml", "View layoutManager=org.app.Used", "", "a layout manager"),
        ("res/menu/a.xml", "menu\n item actionProviderClass=org.app.Used", CONTEXT, "an action provider"),
        ("res/menu/a.xml", "menu\n item actionViewClass=org.app.Used", CONTEXT, "an action view"),
        ("res/drawable/a.xml", "drawable class=org.app.Used", "", "a drawable"),
        ("res/a.xml", "layer-list\n item\n  org.app.Used", "", "a drawable"),
        ("res/transition/a.xml", "transition class=org.app.Used", FROM_XML, "a transition"),
    ];
    for (entry, outline, parameters, role) in cases {
        let class = format_instantiable_class("Used", "Landroid/graphics/drawable/Drawable;", parameters);
        let sandbox = create_app("", &class, &[(entry, build_binary_xml(outline))]);
        let error = sandbox.expect_rejected_patch(&format_constructor_removal("Used", parameters));
        assert_contains(
            &error,
            &format!(
                "app.apk/{entry}: Lorg/app/Used;: error: this entry names {role} that has no public constructor"
            ),
        );
    }
}

#[test]
fn class_name_in_string_resource_is_resolved() {
    let sandbox = Sandbox::new();
    let code = sandbox.assemble_dex(
        "code.dex",
        &(format_class("Lcom/example/app/Example;", "") + &format_class("LOther;", "")),
    );
    let apk = TestApk::default().with("classes.dex", code).build();
    let mut changes = dexsmith_apk::Changes::new();
    // The first resource of the table is the label, `Example`.
    let manifest =
        "manifest package=com.example.app\n uses-sdk minSdkVersion=24\n application name=@2130771968";
    changes.put(dexsmith_apk::MANIFEST, build_binary_xml(manifest));
    let mut bytes = Vec::new();
    Archive::open(apk).unwrap().write(&changes, dexsmith_apk::Signing::Remove, &mut bytes).unwrap();
    let error =
        sandbox.write("app.apk", bytes).expect_rejected_patch(".remove class Lcom/example/app/Example;");
    assert_contains(&error, "names an application class that is not defined");
}

#[test]
fn preexisting_problems_and_guesses_do_not_fail_edit() {
    let application =
        "\n  activity name=.Absent\n  activity name=.Broken\n  meta-data name=backend:org.app.Plugin value=a";
    let classes = format_class("Lorg/app/Broken;", "")
        + &format_class("Lorg/app/Plugin;", "")
        + &format_instantiable_class("Hidden", VIEW, FROM_XML);
    let sandbox = create_app(
        application,
        &classes,
        &[("res/layout/a.xml", build_binary_xml("org.app.Hidden\n org.app.Gone"))],
    );
    assert_eq!(sandbox.expect_accepted_patch(".remove class Lorg/app/Other;"), "");
    // The inflater makes a view's constructor accessible.
    let package_private_view = format_instantiable_class("Hidden", VIEW, FROM_XML).replace("public L", "L");
    assert_eq!(sandbox.expect_accepted_patch(&package_private_view), "");
    assert_snapshot(
        sandbox.expect_accepted_patch(".remove class Lorg/app/Plugin;"),
        str![[r#"
app.apk/AndroidManifest.xml: Lorg/app/Plugin;: warning: the manifest names a class that is not defined [manifest-class]
    help: keep the class and disable its methods, or replace that entry with one that does not name it


"#]],
    );
}

#[test]
fn removed_service_provider_fails_edit() {
    let entries = [("META-INF/services/x.Plugin", b"# comment\norg.app.Used # another\n".to_vec())];
    let error = create_app("", &format_class("Lorg/app/Used;", ""), &entries)
        .expect_rejected_patch(".remove class Lorg/app/Used;");
    assert_contains(&error, "names a service provider that is not defined");
}

#[test]
fn assemble_into_with_prune_keeps_components() {
    let sandbox =
        create_app("\n  activity name=.Main", &format_instantiable_class("Main", ACTIVITY, ""), &[]);
    sandbox.write("tree/Other.smali", format_class("Lorg/app/Other;", ""));
    let stderr = sandbox.run_err("assemble tree --into app.apk --prune --no-sign -o out.apk");
    assert_contains(&stderr, "the manifest names an activity that is not defined");
}

#[test]
fn click_handler_must_stay_public_and_keep_its_name() {
    let class = format_instantiable_class("Main", ACTIVITY, "")
        + &format_method("public buy(Landroid/view/View;)V", 0, "return-void");
    let sandbox = create_app("", &class, &[("res/layout/a.xml", build_binary_xml("Button onClick=buy"))]);
    let error = sandbox.expect_rejected_patch(
        ".patch class Lorg/app/Main;\n.remove method buy(Landroid/view/View;)V\n.end patch",
    );
    assert_snapshot(
        error,
        str![
            "app.apk/res/layout/a.xml: Lorg/app/Main;->buy(Landroid/view/View;)V: error: android:onClick names this method, but no activity has a public method of that name after the edit [click-handler]"
        ],
    );
    assert_eq!(sandbox.expect_accepted_patch(".remove class Lorg/app/Main;"), "");
    sandbox.write("mapping.txt", "org.app.Main -> org.app.Main:\n void purchase(android.view.View) -> buy\n");
    assert_contains(
        &sandbox.run_ok("rename app.apk --mapping mapping.txt --no-sign -o out.apk"),
        "buy(Landroid/view/View;)V: reflection may look it up by this name",
    );
}

#[test]
fn rename_rewrites_resources_and_service_files() {
    let classes = format_instantiable_class("a", VIEW, FROM_XML)
        + &format_class("Lorg/app/b;", "")
        + &format_class("Lorg/app/c;", "");
    let entries = [
        (
            "res/layout/a.xml",
            build_binary_xml("org.app.a layout_behavior=.b\n org.app.a\n argument argType=org.app.b[]"),
        ),
        ("META-INF/services/org.app.c", b"org.app.b # org.app.b\r\nx.Kept".to_vec()),
    ];
    let sandbox =
        create_app("\n  meta-data name=com.google.firebase.components:org.app.b value=a", &classes, &entries);
    sandbox.write("mapping.txt", "ui.Chart -> org.app.a:\nui.Slide -> org.app.b:\nui.Plugin -> org.app.c:\n");
    sandbox.run_ok("rename app.apk --mapping mapping.txt --no-sign -o out.apk");
    assert_snapshot(
        Archive::open(sandbox.read("out.apk")).unwrap().decode_xml("res/layout/a.xml").unwrap(),
        str![[r#"
<?xml version="1.0" encoding="utf-8"?>
<ui.Chart xmlns:android="http://schemas.android.com/apk/res/android" layout_behavior="ui.Slide">
    <ui.Chart />
    <argument argType="ui.Slide[]" />
</ui.Chart>

"#]],
    );
    assert_contains(&sandbox.run_ok("manifest out.apk"), "com.google.firebase.components:ui.Slide");
    assert_eq!(
        sandbox.read_entry("out.apk", "META-INF/services/ui.Plugin").unwrap(),
        b"ui.Slide # org.app.b\r\nx.Kept"
    );
    assert_eq!(sandbox.read_entry("out.apk", "META-INF/services/org.app.c"), None);
}

#[test]
fn added_layout_is_checked_against_patched_code() {
    let sandbox = create_app("", "", &[("res/layout/a.xml", build_binary_xml("org.app.Gone"))]);
    sandbox.write("new.xml", build_binary_xml("org.app.Gone\n org.app.Chart"));
    let command = "patch app.apk --add-file res/layout/a.xml=new.xml --no-sign -o out.apk";
    assert_snapshot(
        sandbox.run_err(command),
        str![[r#"
app.apk/res/layout/a.xml: Lorg/app/Chart;: error: this entry names a view that is not defined [resource-class]

error: verification failed with 1 error; no output was written
  help: pass `--no-verify` to skip verification

"#]],
    );
    assert!(!sandbox.path("out.apk").exists());
    sandbox.run_err(&format!("{command} --dry-run"));
    sandbox.run_ok(&format!("{command} --no-verify"));
    sandbox.write("chart.smali", format_instantiable_class("Chart", VIEW, FROM_XML));
    assert_eq!(sandbox.run_ok_stderr(&format!("{command} chart.smali")), "");
}

#[test]
fn verify_reports_error_only_if_app_cannot_start() {
    let provider = "\n  provider name=.Absent authorities=a";
    let stdout = create_app(provider, "", &[]).run_negative("verify app.apk");
    assert_snapshot(
        stdout,
        str![[r#"
app.apk/AndroidManifest.xml: Lorg/app/Absent;: error: the manifest names a provider that is not defined [manifest-class]

"#]],
    );
    let classes = format_instantiable_class("App", "Landroid/app/Application;", "")
        + &format_instantiable_class("Store", PROVIDER, CONTEXT);
    let application =
        format!("name=.App{provider}\n  provider name=.Store authorities=b\n  service name=.Store");
    let stdout = create_app(&application, &classes, &[("res/layout/a.xml", build_binary_xml("org.app.App"))])
        .run_ok("verify app.apk");
    assert_snapshot(
        stdout,
        str![[r#"
app.apk/AndroidManifest.xml: Lorg/app/Absent;: warning: the manifest names a provider that is not defined [manifest-class]
app.apk/AndroidManifest.xml: Lorg/app/Store;: warning: the manifest names a provider that has no public constructor <init>()V [manifest-class]
app.apk/res/layout/a.xml: Lorg/app/App;: warning: this entry names a view that is not a subtype of Landroid/view/View; [resource-class]

"#]],
    );
}

#[test]
fn verify_accepts_classes_that_may_be_elsewhere() {
    let application = "appComponentFactory=org.app.Factory\n  activity name=android.app.NativeActivity\n  activity name=.Feature splitName=feature\
        \n  service name=.Disabled enabled=false\n  activity name=.Injected\n  meta-data name=a.Key value=a.Value";
    let sandbox = create_app(application, &format_instantiable_class("Injected", ACTIVITY, "I"), &[]);
    let output = sandbox.run("verify app.apk");
    assert_eq!((output.status, &*output.stdout), (0, ""));
    assert_snapshot(
        output.stderr + &sandbox.run("verify app.apk --structure").stderr,
        str![[r#"
note: app.apk: no findings; checked the structure of 1 DEX file, the linking and bytecode of 2 classes, the manifest and packaging of 1 APK, 3 classes named in XML
note: app.apk: no findings; checked the structure of 1 DEX file

"#]],
    );
    assert_eq!(sandbox.run("verify app.apk --json").stderr, "");
}
