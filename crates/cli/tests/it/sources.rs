//! Smali sources that other tools and editors produce: duplicate members, lock files, and the newest syntax.

use dexsmith::DexFile;
use dexsmith::dex::Version;
use snapbox::str;

use crate::fixtures::{format_runnable_class, replace_bytes};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

const PUNCTUATED_CLASS: &str = r#".class public Lapp/`a(b)`/`It's #1`;
.super Ljava/lang/Object;


# static fields
.field public static `size(kb)`:[Lapp/`a(b)`/`It's #1`;


# direct methods
.method public static `x:y = "z"`(Lapp/`a(b)`/`It's #1`;I)V
    .registers 3

    sget-object v0, Lapp/`a(b)`/`It's #1`;->`size(kb)`:[Lapp/`a(b)`/`It's #1`;

    invoke-static {p0, p1}, Lapp/`a(b)`/`It's #1`;->`x:y = "z"`(Lapp/`a(b)`/`It's #1`;I)V

    return-void
.end method

.method public static native `é,\u0060\u005c]`(L`é)`;)L`é)`;
.end method
"#;

fn read_version(sandbox: &Sandbox, name: &str) -> Version {
    DexFile::parse(&sandbox.read(name)).unwrap().version()
}

#[test]
fn punctuation_in_names_needs_version_042() {
    let sandbox = Sandbox::new();
    let dex = sandbox.assemble_dex("in.dex", PUNCTUATED_CLASS);
    assert_eq!(read_version(&sandbox, "in.dex"), Version::V042);
    sandbox.run_ok("verify in.dex");
    sandbox.run_ok("disassemble in.dex -o tree");
    assert_eq!(sandbox.read_text("tree/app/a#28b#29/It#27s #231.smali"), PUNCTUATED_CLASS);
    assert_snapshot(
        filter_lines(&sandbox.run_err("assemble tree -o out.dex --api 37"), "^error"),
        str![[r#"
error: the punctuation in the name `Lapp/a(b)/It's #1;` needs DEX 042, which loads from API 38, but the stated API level is 37
error: stopped at 1 error

"#]],
    );

    let old_version = replace_bytes(dex.clone(), b"dex\n042", b"dex\n041");
    assert!(sandbox.write("old.dex", old_version).run_negative("verify old.dex").contains("[member-name]"));
    sandbox.write("wiped.dex", [&[0; 8], &dex[8..]].concat()).run_ok("repair wiped.dex -o out.dex");
    assert!(sandbox.read("out.dex") == dex);
}

#[test]
fn edits_raise_or_keep_version_042() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("plain.dex", &format_runnable_class("Lapp/Plain;"));
    sandbox.assemble_dex("new.dex", PUNCTUATED_CLASS);
    sandbox.write("fix.smali", ".patch class Lapp/Plain;\n.field static `a+b`:I\n.end patch\n");
    for command in ["patch plain.dex fix.smali", "merge plain.dex new.dex", "strip new.dex"] {
        sandbox.run_ok(&format!("{command} -o out.dex"));
        assert_eq!(read_version(&sandbox, "out.dex"), Version::V042, "{command}");
    }
    sandbox.run_ok("merge plain.dex new.dex -o both.dex");
    sandbox.run_ok("extract both.dex app.Plain -o out.dex");
    assert_eq!(read_version(&sandbox, "out.dex"), Version::V039);
}

#[test]
fn selectors_accept_the_names_of_version_042() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", PUNCTUATED_CLASS);
    let members = sandbox.run_ok("list methods in.dex") + &sandbox.run_ok("list fields in.dex");
    assert_eq!(members.lines().count(), 3);
    for selector in members.lines().chain(["app.`a(b)`.`It's #1`.`size(kb)`"]) {
        let output = sandbox.run_args(&["show", "in.dex", selector]);
        assert_eq!(
            filter_lines(&output.stdout, r"^\.(field|method) ").lines().count(),
            1,
            "{selector}{}",
            output.stderr
        );
    }

    let format_classes = |members: &str| {
        format_class("L`a*`;", members) + &format_class("L`a(b)`;", ".field `x*`:I\n.field `x:y`:I")
    };
    sandbox.assemble_dex("old.dex", &format_classes(".field `x*`:I\n.field xy:I"));
    sandbox.assemble_dex("new.dex", &format_classes(".field xy:I\n.field `x:y`:I"));
    sandbox.write("fix.smali", sandbox.run_negative("diff old.dex new.dex --patch"));
    sandbox.run_ok("patch old.dex fix.smali -o out.dex");
    sandbox.run_ok("diff out.dex new.dex");
}

#[test]
fn version_042_still_reserves_some_characters() {
    let sandbox = Sandbox::new();
    for name in ["a.b", "a;b", "a[b", "a/b", "a<b", r"a\u003bb", r"a\u000ab", r"a\ud800"] {
        sandbox.write("A.smali", format_class("LA;", &format!(".field static `{name}`:I")));
        assert!(sandbox.run_err("assemble A.smali -o out.dex").contains("expected a name"), "{name}");
    }
}

#[test]
fn experimental_opcode_of_version_042_is_not_relinked() {
    let sandbox = Sandbox::new();
    let dex = sandbox.assemble_dex(
        "in.dex",
        &format_class("LA;", &format_method("static `a+b`()V", 1, "const/16 v0, 0x1234\nreturn-void")),
    );
    sandbox.write("in.dex", replace_bytes(dex, &[0x13, 0x00, 0x34, 0x12], &[0x42]));
    assert!(sandbox.run_err("strip in.dex -o out.dex").contains("const-string/20"));
}

#[test]
fn hidden_api_flags_without_keywords_survive_a_round_trip() {
    let sandbox = Sandbox::new();
    let flags =
        ["hiddenapi-0x7", "hiddenapi-0xf", "hiddenapi-0x21", "hiddenapi-0xffffffff", "greylist test-api"];
    let fields = flags.iter().zip(0..).map(|(flags, index)| format!(".field static {flags} f{index}:I\n"));
    let members = String::from_iter(fields) + ".method native hiddenapi-0x47 run()V\n.end method";
    let dex = sandbox.assemble_dex("in.dex", &format_class("LA;", &members));
    let class = DexFile::parse(&dex).unwrap().class(0).unwrap();
    let stored = class.fields.iter().map(|field| field.hidden_api).chain([class.methods[0].hidden_api]);
    assert_eq!(Vec::from_iter(stored.flatten()), [0x7, 0xf, 0x21, u32::MAX, 0x11, 0x47]);

    assert!(!sandbox.run_ok_stderr("disassemble in.dex -o tree").contains("warning"));
    assert!(sandbox.read_text("tree/A.smali").contains("static greylist test-api f4:I"));
    sandbox.run_ok("assemble tree -o out.dex");
    assert!(sandbox.read("out.dex") == dex);
}

#[test]
fn identical_duplicate_member_is_a_warning() {
    let sandbox = Sandbox::new();
    let field =
        ".field static count:I = 1\n.annotation runtime LB;\nvalue = 1\n.end annotation\n.end field\n";
    let format_run =
        |label: &str| format_method("static run()V", 0, &format!(".line 2\n:{label}\nnop\ngoto :{label}"));
    let expected =
        sandbox.assemble_dex("in.dex", &format_class("LA;", &format!("{field}{}", format_run("a"))));
    sandbox
        .write("A.smali", format_class("LA;", &[field, &format_run("a"), field, &format_run("b")].concat()));
    for command in ["assemble A.smali", "assemble A.smali --into in.dex", "patch in.dex A.smali"] {
        let stderr = sandbox.run_ok_stderr(&format!("{command} -o out.dex"));
        assert_eq!(stderr.matches("is defined twice; both definitions are identical").count(), 2, "{stderr}");
        assert!(sandbox.read("out.dex") == expected, "{command}");
    }
    for conflicting in [
        field.replace("I = 1", "I = 2"),
        field.replace("value = 1", "value = 2"),
        format_run("a").replace(".line 2", ".line 3"),
    ] {
        sandbox.write("A.smali", format_class("LA;", &[field, &format_run("a"), &conflicting].concat()));
        assert!(sandbox.run_err("assemble A.smali -o out.dex").contains("is defined twice"), "{conflicting}");
    }
}

#[cfg(unix)]
#[test]
fn under_the_name_smali_the_first_duplicate_is_used() {
    let sandbox = Sandbox::new();
    let format_get = |text: &str| {
        format_method(
            "static get()Ljava/lang/String;",
            1,
            &format!("const-string v0, \"{text}\"\nreturn-object v0"),
        )
    };
    let expected = sandbox.assemble_dex("expected.dex", &format_class("LA;", &format_get("first")));
    sandbox.write("A.smali", format_class("LA;", &(format_get("first") + &format_get("second"))));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_dexsmith"), sandbox.path("smali")).unwrap();
    let mut command = std::process::Command::new(sandbox.path("smali"));
    let output = command.current_dir(sandbox.path("")).args(["a", "A.smali"]).output().unwrap();
    assert!(output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("defined twice; the first definition is used"));
    assert!(sandbox.read("out.dex") == expected);
}

#[cfg(unix)]
#[test]
fn lock_files_and_unrelated_dangling_links_are_ignored() {
    let sandbox = Sandbox::new();
    let expected = sandbox.assemble_dex("in.dex", &format_runnable_class("Lapp/ui/Gate;"));
    sandbox.write("tree/app/ui/Gate.smali", format_runnable_class("Lapp/ui/Gate;"));
    let create_link = |name: &str| std::os::unix::fs::symlink("user@host.1234", sandbox.path(name)).unwrap();
    for directory in ["tree", "tree/app", "tree/app/ui"] {
        [".#Gate.smali", ".lock", "notes.txt"]
            .iter()
            .for_each(|name| create_link(&format!("{directory}/{name}")));
        for name in
            [".#Other.smali", "~$Gate.smali", ".~Gate.smali", "._Gate.smali", "Gate.smali~", "#Gate.smali#"]
        {
            sandbox.write(&format!("{directory}/{name}"), "user@host.1234");
        }
    }
    for command in ["assemble tree", "assemble tree --into in.dex", "patch in.dex tree"] {
        sandbox.run_ok(&format!("{command} -o out.dex"));
        assert!(sandbox.read("out.dex") == expected, "{command}");
    }
    // A link that may have led to classes is still an error.
    for name in ["tree/app/Lost.smali", "tree/app/lost"] {
        create_link(name);
        assert!(sandbox.run_err("assemble tree -o out.dex").contains(name));
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
}
