//! The resource compiler: its agreement with aapt2, its errors and its limits.

use std::path::Path;

use snapbox::str;

use super::{BUILD, LOGIN, STRINGS, build_and_diff, decode_fixture, replace_text};
use crate::resources::create_sandbox;
use crate::support::{assert_snapshot, filter_lines};

/// Returns the errors of a build without their source lines.
fn list_errors(sandbox: &crate::support::Sandbox) -> String {
    filter_lines(&sandbox.run_err(BUILD), r"^error|-->|help|: error")
}

#[test]
fn sources_compile_to_what_aapt2_built() {
    let (sandbox, fixture) =
        (create_sandbox(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../resources/tests/fixture"));
    for entry in walkdir::WalkDir::new(&fixture)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let path = Path::new("tree").join(entry.path().strip_prefix(&fixture).unwrap());
        sandbox.write(path.to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    sandbox.write("tree/apktool.yml", "sdkInfo:\n  minSdkVersion: 24\n").run_ok(BUILD);
    // Both assign IDs in alphabetical order, but aapt2 leaves a type ID for its styleables.
    let show = |apk| {
        sandbox.run_ok(&format!("show {apk} @*/*")).replace("0x7f10", "0x7f0f")
            + &sandbox.run_ok(&format!("show {apk} AndroidManifest.xml"))
    };
    assert_eq!(show("new.apk"), show("app.apk"));
    for chunk in [b"npTc", b"npLb", b"npOl"] {
        let read_chunk = |apk| {
            let image = sandbox.read_entry(apk, "res/drawable/frame.9.png").unwrap();
            let start = image.windows(4).position(|window| window == chunk).unwrap();
            image[start + 4..][..image[start - 1].into()].to_vec()
        };
        assert_eq!(read_chunk("new.apk"), read_chunk("app.apk"));
    }
}

#[test]
fn errors_are_located_and_suggest_names() {
    let sandbox = decode_fixture();
    replace_text(&sandbox, LOGIN, "@string/sign_in", "@string/signin");
    assert_snapshot(
        sandbox.run_err(BUILD),
        str![[r#"
error: the resource `@string/signin` does not exist
 --> tree/res/layout/login.xml:7:23
  |
7 |         android:text="@string/signin"
  |                       ^^^^^^^^^^^^^^
  |
  = help: did you mean `@string/sign_in`?

error: stopped at 1 error

"#]],
    );
    for (old, new) in [
        ("android:orientation", "android:orientaton"),
        ("match_parent", "match_parnet"),
        ("\"round\"", "\"oval\""),
        ("@style/", "@stlye/"),
    ] {
        replace_text(&sandbox, LOGIN, old, new);
    }
    replace_text(&sandbox, STRINGS, ">Shop<", ">Joe's<");
    replace_text(&sandbox, "tree/res/values/dimens.xml", "1.3dp", "1.3em");
    replace_text(&sandbox, "tree/res/values/styles.xml", "@style/Base\"", "@android:style/Theme.Secret\"");
    assert_snapshot(
        list_errors(&sandbox),
        str![[r#"
error: `1.3em` is not valid for a resource of type `dimen`, whose formats are reference|float|dimension|fraction
 --> tree/res/values/dimens.xml:3:26
error: the attribute `android:orientaton` does not exist, or is private
 --> tree/res/layout/login.xml:3:5
  = help: did you mean `android:orientation`?
error: `match_parnet` is not valid for `layout_width`, whose formats are reference|dimension|enum
 --> tree/res/layout/login.xml:4:27
  = help: did you mean `match_parent`?
error: the resource `@string/signin` does not exist
 --> tree/res/layout/login.xml:7:23
  = help: did you mean `@string/sign_in`?
error: `stlye` is not a resource type
 --> tree/res/layout/login.xml:8:16
  = help: did you mean `style`?
error: `oval` is not valid for `shape`, whose formats are reference|enum
  --> tree/res/layout/login.xml:13:20
   = help: its names are round, square
error: the string has an unescaped apostrophe
 --> tree/res/values/strings.xml:4:29
  = help: write `\'`, or put the string in double quotes
error: the resource `@android:style/Theme.Secret` does not exist, or is private
  --> tree/res/values/styles.xml:10:37
error: stopped at 8 errors

"#]],
    );
}

#[test]
fn invalid_declarations_are_errors() {
    let sandbox = decode_fixture();
    let values = r#"<resources><strng name="a"/><string/><string name="a b"/><string name="app_name">Again</string></resources>"#;
    sandbox
        .write("tree/res/values/mod.xml", values)
        .write("tree/res/layout-sideways/a.xml", "<a/>")
        .write("tree/res/layout/deep/a.xml", "<a/>");
    replace_text(&sandbox, "tree/res/values/public.xml", "0x7f0d0001", "0x7f0d0100");
    assert_snapshot(
        list_errors(&sandbox),
        str![[r#"
error: `strng` is not a resource type
 --> tree/res/values/mod.xml:1:13
  = help: did you mean `string`?
error: <string> needs the attribute `name`
 --> tree/res/values/mod.xml:1:30
error: `a b` is not a valid resource name
 --> tree/res/values/mod.xml:1:52
  = help: a name has letters, digits, underscores, dots and hyphens, and starts with a letter
error: `@string/app_name` is defined twice for one configuration
 --> tree/res/values/mod.xml:1:72
  = help: it is also in res/values/strings.xml
error: `@string/app_name` has the ID 0x7f0d0001, which code may contain, so it cannot change
  --> tree/res/values/public.xml:33:47
error: stopped at 7 errors

"#]],
    );
}

#[test]
fn range_of_an_attribute_does_not_apply_to_its_enums() {
    let sandbox = decode_fixture();
    replace_text(
        &sandbox,
        "tree/res/values/attrs.xml",
        "max=\"9\" />",
        "max=\"9\"><enum name=\"auto\" value=\"-1\" /></attr>",
    );
    replace_text(&sandbox, LOGIN, "<Button", "<Button app:level=\"auto\"");
    assert!(build_and_diff(&sandbox).contains("app:level=\"auto\""));
    replace_text(&sandbox, LOGIN, "\"auto\"", "\"10\"");
    assert!(sandbox.run_err(BUILD).contains("not in the range 0 to 9"));
}

#[test]
fn private_attributes_keep_their_type() {
    let sandbox = decode_fixture();
    let values = r#"<resources><public type="^attr-private" name="secret" id="0x7f120000"/><attr name="secret" format="boolean"/></resources>"#;
    sandbox.write("tree/res/values/mod.xml", values);
    replace_text(&sandbox, LOGIN, "<Button", "<Button app:secret=\"true\"");
    sandbox.run_ok(BUILD);
    assert!(sandbox.run_ok("list resources new.apk").contains("0x7f120000 @^attr-private/secret"));
    sandbox.run_ok("decode new.apk -o next");
    assert!(sandbox.read_text("next/res/values/attrs-private.xml").contains("\"secret\""));
    std::fs::remove_dir_all(sandbox.path("next/original")).unwrap();
    sandbox.run_ok("build next -o last.apk --no-sign");
    assert_eq!(sandbox.run_ok("list resources last.apk"), sandbox.run_ok("list resources new.apk"));
}

#[test]
fn entities_expand_within_limits() {
    let sandbox = decode_fixture();
    let write_values = |entities: &str, content: &str| {
        sandbox.write("tree/res/values/mod.xml", format!("<!DOCTYPE resources [{entities}]><resources><string name=\"a\">{content}</string></resources>"));
    };
    write_values("<!ENTITY app \"Shop\">", "&app; &amp; more");
    assert!(build_and_diff(&sandbox).contains(">Shop &amp; more<"));
    let mut errors = String::new();
    let cases = [
        (format!("<!ENTITY a \"{}\">", "x".repeat(1 << 16)), "&a;".repeat(1 << 12)),
        ("<!ENTITY a SYSTEM \"../../apktool.yml\">".into(), "&a;".into()),
        (String::new(), "<b>".repeat(10_000) + &"</b>".repeat(10_000)),
        (String::new(), "x".repeat(1 << 15)),
        (String::new(), "<b>".into()),
    ];
    for (entities, content) in cases {
        write_values(&entities, &content);
        errors += &filter_lines(&list_errors(&sandbox), "^error: [^s]").replace("xxxxxxxxxx", "");
    }
    assert_snapshot(
        errors,
        str![[r#"
error: the entities may expand to more than 64 MiB
error: invalid XML: unknown entity reference 'a'
error: elements are nested more than 256 levels deep
error: the string `...` exceeds the table's limit of 32,767 bytes
error: invalid XML: expected 'b' tag, not 'string'

"#]],
    );
}

#[test]
fn framework_supplies_the_names_of_a_vendor() {
    let sandbox = decode_fixture();
    let values = r#"<resources><public type="attr" name="glow" id="0x02010000"/><attr name="glow"><enum name="dim" value="4"/></attr><color name="tint">#fff</color></resources>"#;
    sandbox
        .write("vendor/apktool.yml", "resourcesInfo:\n  packageId: 2\n")
        .write("vendor/res/values/a.xml", values);
    sandbox
        .write("vendor/AndroidManifest.xml", "<manifest package=\"vendor\"/>")
        .run_ok("build vendor -o vendor.apk --no-sign --no-verify");
    replace_text(
        &sandbox,
        LOGIN,
        "<Button",
        r#"<Button xmlns:v="http://schemas.android.com/apk/res/vendor" v:glow="dim" android:tint="@*vendor:color/tint""#,
    );
    assert!(sandbox.run_err(BUILD).contains("vendor:glow"));
    sandbox.run_ok(&format!("{BUILD} --framework vendor.apk"));
    sandbox.run_ok("decode new.apk -o named --framework vendor.apk");
    sandbox.run_ok("decode new.apk -o unnamed");
    let read_layout =
        |tree| filter_lines(&sandbox.read_text(&format!("{tree}/res/layout/login.xml")), "glow|tint");
    assert_snapshot(
        read_layout("named") + &read_layout("unnamed"),
        str![[r#"
        android:tint="@*vendor:color/tint"
        v:glow="dim"
        android:tint="@0x02020000"
        v:glow="4"

"#]],
    );
    // Without the framework, the attributes that were not edited keep their values.
    replace_text(&sandbox, "unnamed/res/layout/login.xml", "Forgot", "Lost");
    sandbox.run_ok("build unnamed -o last.apk --no-sign");
    assert_eq!(filter_lines(&sandbox.run_negative("diff new.apk last.apk"), r"^[-+] ").lines().count(), 2);
}

#[cfg(unix)]
#[test]
fn link_out_of_the_tree_is_rejected() {
    let sandbox = decode_fixture();
    std::os::unix::fs::symlink(sandbox.path("app.apk"), sandbox.path("tree/res/raw/key.bin")).unwrap();
    assert!(sandbox.run_err(BUILD).contains("outside the tree"));
}
