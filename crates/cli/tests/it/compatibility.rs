//! Compatibility with the flags and the command names of smali and baksmali.

use snapbox::str;

use crate::fixtures::{build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class};

const COUNT_METHOD: &str = r#"
.method public static count(I)I
    .registers 3
    .param p0, "limit"
    .line 7
    const/4 v0, 0x0
    :again
    if-ge v0, p0, :done
    const v1, 0x7f010000
    invoke-static {v1}, Lapp/Loop;->count(I)I
    add-int/lit8 v0, v0, 0x1
    goto :again
    :done
    return v0
.end method
"#;

const INVALID_METHOD: &str = ".method public static get()I\n.registers 1\nreturn v0\n.end method\n";

/// Returns the lines that `show` prints, without indentation and blank lines.
fn show_lines(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let text = sandbox.run_ok(&format!("show in.dex {arguments}"));
    text.lines().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect()
}

fn create_sandbox(members: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.dex", build_dex(&[format_class("Lapp/Loop;", members)]));
    sandbox
}

#[test]
fn accepts_every_alias_of_each_flag() {
    let sandbox = create_sandbox(COUNT_METHOD);
    sandbox.write(
        "public.xml",
        r#"<resources><public type="string" name="title" id="0x7f010000"/></resources>"#,
    );
    let plain = show_lines(&sandbox, "app.Loop");
    for (aliases, line) in [
        (&["-l", "--use-locals"][..], ".locals 2"),
        (&["--sl", "--seq", "--sequential-labels"], ":goto_0"),
        (&["--offsets", "--off", "--code-offsets"], "#@3"),
        (&["--ir", "--implicit", "--implicit-references"], "invoke-static {v1}, count(I)I"),
        (&["--pr false", "--preg=false", "--parameter-registers False"], "if-ge v0, v2, :cond_c"),
        (
            &["--rr R public.xml", "--resolve-resources R public.xml"],
            "const v1, 0x7f010000    # R.string.title",
        ),
    ] {
        assert!(!plain.iter().any(|shown_line| shown_line == line), "{line}");
        for flag in aliases {
            let lines = show_lines(&sandbox, &format!("app.Loop {flag}"));
            assert!(lines.iter().any(|shown_line| shown_line == line), "{flag}: {lines:#?}");
        }
    }
    let without_debug: Vec<_> = plain
        .iter()
        .filter(|shown_line| !shown_line.starts_with(".line") && !shown_line.starts_with(".param"))
        .cloned()
        .collect();
    assert_eq!(show_lines(&sandbox, "app.Loop --di false"), without_debug);
    assert_eq!(show_lines(&sandbox, "app.Loop --di true --ac false -a 28 -j 1"), plain);
}

#[test]
fn register_info_matches_baksmali_layout() {
    let expected = "\
        .method public static count(I)I\n.registers 3\n\
        #v0=(Uninit);p0=(Integer);\nconst/4 v0, 0x0\n#v0=(Null);\n\
        :goto_1\n\
        #v0=(Integer):merge{0x0:(Null),0xb:(Integer)}\n\
        #v1=(Uninit):merge{0x0:(Uninit),0xb:(Integer)}\n\
        #p0=(Integer);\nif-ge v0, p0, :cond_c\n\
        #v1=(Uninit);\nconst v1, 0x7f010000\n#v1=(Integer);\n\
        #v1=(Integer);\ninvoke-static {v1}, Lapp/Loop;->count(I)I\n\
        #v0=(Integer);\nadd-int/lit8 v0, v0, 0x1\n\
        goto :goto_1\n\
        :cond_c\n#v0=(Integer);\nreturn v0\n.end method";
    let sandbox = create_sandbox(COUNT_METHOD);
    assert_eq!(show_lines(&sandbox, "app.Loop.count --di false -r args,DEST,FULLMERGE").join("\n"), expected);
    assert!(show_lines(&sandbox, "app.Loop.count -r MERGE").contains(&"#v0=(Integer);v1=(Uninit);".into()));
    let all = show_lines(&sandbox, "app.Loop.count -r ALL");
    assert_eq!(
        all.iter().filter(|line| line.starts_with("#v0=") && line.ends_with("p0=(Integer);")).count(),
        14
    );
    assert_snapshot(
        sandbox.run_err("show in.dex app.Loop -r SOME"),
        str![[r#"
error: `SOME` is not a register info keyword
  help: use ALL, ALLPRE, ALLPOST, ARGS, DEST, MERGE or FULLMERGE

"#]],
    );

    sandbox.run_ok("d in.dex -o out -r ALL,FULLMERGE");
    sandbox.run_ok("a out -o again.dex");
    assert_eq!(sandbox.read("again.dex"), sandbox.read("in.dex"));
}

#[test]
fn constructor_call_initializes_every_alias_register() {
    let code =
        "new-instance v0, La/B;\nmove-object v1, v0\ninvoke-direct {v0}, La/B;-><init>()V\nreturn-void";
    let sandbox = create_sandbox(&format!(".method static m()V\n.registers 2\n{code}\n.end method\n"));
    let lines = show_lines(&sandbox, "app.Loop.m -r DEST");
    assert_eq!(lines[5], "#v1=(UninitRef,La/B;);");
    assert_eq!(lines[7], "#v0=(Reference,La/B;);v1=(Reference,La/B;);");
}

#[test]
fn register_info_reports_verification_error() {
    let lines = show_lines(&create_sandbox(INVALID_METHOD), "app.Loop.get -r ALL");
    assert_snapshot(
        lines.join("\n"),
        str![[r#"
.method public static get()I
.registers 1
#AnalysisException: return v0: v0 is never set, but the method returns an int (at 0x0)
return v0
.end method
"#]],
    );
}

#[test]
fn register_info_uses_classpath_for_common_superclass() {
    let code = "if-eqz p0, :join\nmove-object p1, p2\n:join\nreturn-void";
    let sandbox =
        create_sandbox(&format!(".method static m(ZLlib/Cat;Llib/Dog;)V\n.locals 0\n{code}\n.end method\n"));
    let format_pet = |name| format!(".class public {name}\n.super Llib/Pet;\n");
    sandbox.write(
        "device/pets.dex",
        build_dex(&[format_runnable_class("Llib/Pet;"), format_pet("Llib/Cat;"), format_pet("Llib/Dog;")]),
    );
    let show_merged_type = |flags| {
        show_lines(&sandbox, &format!("app.Loop.m -r MERGE {flags}")).into_iter().nth_back(2).unwrap()
    };
    assert_eq!(show_merged_type("--bootclasspath="), "#p1=(Reference,Ujava/lang/Object;);");
    for flags in ["-c device/pets.dex", "-d device", "-b /system/framework/pets.dex -d device"] {
        assert_eq!(show_merged_type(flags), "#p1=(Reference,Llib/Pet;);", "{flags}");
    }
    assert_snapshot(
        sandbox.run_err("show in.dex app.Loop -r MERGE -b absent.jar"),
        str![[r#"
error: absent.jar: [OS ERROR]

"#]],
    );
}

#[test]
fn rejects_odex_commands_and_flags() {
    let sandbox = create_sandbox(COUNT_METHOD);
    sandbox.write("A.smali", format_runnable_class("La/A;"));
    for (command, expected) in [
        (
            "x in.dex -o out",
            str![[r#"
error: `deodex` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
        (
            "list deps in.dex",
            str![[r#"
error: `list dependencies` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
        (
            "l fo -b core.jar in.dex",
            str![[r#"
error: `list fieldoffsets` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
        (
            "l vtables in.dex",
            str![[r#"
error: `list vtables` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
        (
            "d in.dex -o out --allow-odex-opcodes",
            str![[r#"
error: `--allow-odex-opcodes` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
        (
            "a A.smali -o out.dex --ao",
            str![[r#"
error: `--allow-odex-opcodes` applies only to odex and oat files, which dexsmith does not read
  help: use the app's APK or its own DEX files, or baksmali itself

"#]],
        ),
    ] {
        assert_snapshot(sandbox.run_err(command), expected);
    }
    assert_eq!(sandbox.list_files("."), ["A.smali", "in.dex"]);
}

#[test]
fn requires_output_path_outside_compatibility_mode() {
    let sandbox = create_sandbox(COUNT_METHOD);
    sandbox.write("A.smali", format_runnable_class("La/A;"));
    assert_snapshot(
        sandbox.run_err("d in.dex"),
        str![[r#"
error: no output path was given
  help: add `-o out`, or another path

"#]],
    );
    assert_snapshot(
        sandbox.run_err("a A.smali"),
        str![[r#"
error: no output path was given
  help: add `-o out.dex`, or another path

"#]],
    );
}

mod compatibility_mode {
    use std::process::{Command, Output};

    use super::*;
    use crate::fixtures::build_apk;

    /// Runs `line` through a link to the executable. The first word of `line` is the name of the link.
    fn run_link(sandbox: &Sandbox, line: &str) -> Output {
        let (links, mut words) = (Sandbox::new(), line.split(' '));
        let link = links.path(words.next().unwrap()).with_extension(std::env::consts::EXE_EXTENSION);
        cfg_select! {
            unix => std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_dexsmith"), &link).unwrap(),
            // Creating a symbolic link on Windows requires a privilege.
            _ => _ = std::fs::copy(env!("CARGO_BIN_EXE_dexsmith"), &link).unwrap(),
        }
        Command::new(link).args(words).current_dir(sandbox.path(".")).output().unwrap()
    }

    fn run_link_ok(sandbox: &Sandbox, line: &str) -> String {
        let output = run_link(sandbox, line);
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[test]
    fn baksmali_reads_first_dex_and_overwrites_default_output() {
        let sandbox = Sandbox::new();
        sandbox.write(
            "app.apk",
            build_apk(&[format_runnable_class("Lapp/First;"), format_runnable_class("Lapp/Second;")]).build(),
        );
        sandbox.write("out/app/First.smali", "edited");
        assert_eq!(run_link_ok(&sandbox, "baksmali dis app.apk"), "");
        assert_eq!(sandbox.list_files("out"), ["app/First.smali"]);
        assert!(sandbox.read_text("out/app/First.smali").starts_with(".class"));
        assert_eq!(run_link_ok(&sandbox, "baksmali l c app.apk"), "Lapp/First;\n");
        assert_eq!(run_link_ok(&sandbox, "baksmali l c app.apk/classes2.dex"), "Lapp/Second;\n");
        assert_eq!(run_link_ok(&sandbox, "baksmali l d app.apk"), "classes.dex\nclasses2.dex\n");
        assert!(!run_link_ok(&sandbox, "baksmali du app.apk").contains("Second"));
        run_link_ok(&sandbox, "baksmali d app.apk --classes Lapp/Second; -o none");
        assert_eq!(run_link(&sandbox, "baksmali d absent.dex").status.code(), Some(2));
    }

    #[test]
    fn smali_writes_default_output_and_only_warns_of_invalid_code() {
        let sandbox = Sandbox::new();
        sandbox.write("Bad.smali", format_class("Lapp/Bad;", INVALID_METHOD));
        sandbox.write("arguments", "\u{feff}--verbose\r\n-a\r\n26\r\nBad.smali\r\n");
        let output = run_link(&sandbox, "smali ass @arguments");
        assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        assert_snapshot(
            String::from_utf8(output.stderr).unwrap(),
            str![[r#"
warning: Lapp/Bad;->get()I+0x0: return v0: v0 is never set, but the method returns an int
 --> Bad.smali:5:1
  |
5 | return v0
  | ^^^^^^^^^


"#]],
        );
        assert!(sandbox.read("out.dex").starts_with(b"dex\n038"));
        sandbox.write("Typo.smali", ".clas La/A;");
        assert_eq!(run_link(&sandbox, "smali a Typo.smali").status.code(), Some(2));
    }

    #[test]
    fn accepts_smali_syntax_for_help_and_version() {
        let sandbox = Sandbox::new();
        assert_snapshot(
            run_link_ok(&sandbox, "smali -v").replace(env!("CARGO_PKG_VERSION"), "[VERSION]"),
            str![[r#"
dexsmith [VERSION]

"#]],
        );
        for line in ["baksmali h d", "baksmali d -?"] {
            assert_snapshot(
                filter_lines(&run_link_ok(&sandbox, line), "--use-locals"),
                str![[r#"
  -l, --use-locals

"#]],
            );
        }
    }
}
