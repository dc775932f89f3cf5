//! `find`: filters, output formats and exit status.

use dexsmith::App;
use dexsmith::find::{Filter, Query, Search};
use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, format_class, format_method};

fn format_subclass(name: &str, parent: &str, members: &str) -> String {
    format!(".class public {name}\n.super {parent}\n{members}\n")
}

fn format_caller(name: &str, code: &str) -> String {
    format_method(&format!("static {name}()V"), 2, &format!("const/4 v0, 0\n{code}\nreturn-void"))
}

/// Creates `app.apk`. The callers precede the classes that they use, and the last DEX contains a shadowed
/// class.
fn create_app() -> Sandbox {
    let sandbox = Sandbox::new();
    let members = [
        ".field static URL:Ljava/lang/String; = \"http://field\"\n".into(),
        ".annotation runtime LGet;\nvalue = \"http://annotation\"\n.end annotation\n".into(),
        format_caller("both", "const-string v1, \"http://a\\u001b\"\ninvoke-virtual {v0}, LChild;->run()V"),
        format_caller("overridden", "invoke-virtual {v0}, LOverrider;->run()V"),
        format_caller("text", "const-string v1, \"see http \\ud83d\\ude00\"\nconst v1, 0xdeadbeef"),
        format_caller("reader", "sget v1, LChild;->count:I\nconst-wide v0, 1.5"),
        format_caller("writer", "sput v0, LBase;->count:I"),
        format_caller("array", "new-array v1, v0, [LBase;"),
        format_caller(
            "key",
            "sparse-switch v0, :t\n:a\nreturn-void\n:t\n.sparse-switch\n77 -> :a\n.end sparse-switch",
        ),
        format_caller("catcher", ":a\nconst-string v1, \"\"\n:b\n.catch Ljava/io/IOException; {:a .. :b} :b"),
    ];
    let run = format_method("public run()V", 0, "return-void");
    let hierarchy = format_class("LBase;", &format!(".field public static count:I\n{run}"))
        + &format_subclass("LChild;", "LBase;", "")
        + &format_subclass("LOverrider;", "LChild;", &run);
    let first = sandbox.assemble_dex("1.dex", &format_class("LMain;", &members.concat()));
    let second = sandbox.assemble_dex("2.dex", &hierarchy);
    let third = sandbox.assemble_dex(
        "3.dex",
        &format_class("LMain;", &format_caller("shadowed", "const-string v1, \"http\"")),
    );
    sandbox.write_apk(
        "app.apk",
        21,
        &[("classes.dex", &first), ("classes2.dex", &second), ("classes3.dex", &third)],
    );
    sandbox
}

#[test]
fn each_filter_selects_matching_methods() {
    let sandbox = create_app();
    for (filters, expected) in [
        ("--string http", "both text"),
        ("--string 😀", "text"),
        ("--regex ^http", "both"),
        ("--regex 😀$", "text"),
        ("--number 0xdeadbeef", "text"),
        ("--number -0x21524111", "text"),
        ("--number 1.5", "reader"),
        ("--number 77", "key"),
        ("--calls Base.run", "both"),
        ("--calls Overrider.run", "overridden"),
        ("--calls *->run", "both overridden"),
        ("--reads Base.count", "reader"),
        ("--writes Base.count", "writer"),
        ("--uses Base.count", "reader writer"),
        ("--uses Base", "array both reader writer"),
        ("--uses java.io.IOException", "catcher"),
        ("--string http --calls Base", "both"),
        ("--extends Base", "run"),
    ] {
        let stdout = sandbox.run_ok(&format!("find app.apk -l {filters}"));
        let names: Vec<_> = stdout.lines().filter_map(|line| line.split(['>', '(']).nth(1)).collect();
        assert_eq!(names.join(" "), expected, "{filters}");
    }
}

#[test]
fn prints_each_match_kind() {
    let sandbox = create_app();
    assert_eq!(
        sandbox.run_ok("find app.apk --string http:"),
        "LMain;: annotation LGet; \"http://annotation\"\n\
         LMain;->URL:Ljava/lang/String;: value \"http://field\"\n\
         LMain;->both()V+0x1: const-string v1, \"http://a\\u001b\"\n"
    );
    assert_eq!(sandbox.run_ok("find app.apk --extends Base"), "LChild;\nLOverrider;\n");
    let json = sandbox.run_ok("find app.apk --writes Base.count --json");
    assert_snapshot(
        json,
        str![[r#"
{"input":"app.apk","dex":"classes.dex","item":"LMain;->writer()V","kind":"code","address":1,"text":"sput v0, LBase;->count:I"}

"#]],
    );
}

#[test]
fn exit_status_distinguishes_no_match_from_error() {
    let sandbox = create_app();
    assert_eq!(sandbox.run("find app.apk --string http --reads Base.count").status, 1);
    assert_snapshot(
        sandbox.run_err("find app.apk --regex ("),
        str![[r#"
error: invalid value '(' for '--regex <RE>': `(` is not a regular expression: unclosed group

For more information, try '--help'.

"#]],
    );
    let output = sandbox.run("find missing.dex 3.dex --string http");
    assert_eq!((output.status, output.stdout.starts_with("3.dex: LMain;->shadowed()V+0x1")), (2, true));
}

#[test]
fn one_search_evaluates_multiple_queries() {
    let app = App::open(create_app().path("app.apk")).unwrap();
    let program = app.program().unwrap();
    let (http, run) = (Filter::String("http".into()), Filter::Calls("Base.run".parse().unwrap()));
    let queries = [vec![http.clone()], vec![Filter::String("see".into()), run.clone()], vec![run, http]];
    let queries = queries.map(|filters| Query { filters });
    let matches = Search::new(&queries, program.files()).unwrap().methods(&program).unwrap();
    assert_eq!(matches.iter().map(Vec::len).collect::<Vec<_>>(), [2, 0, 1]);
    assert_eq!(app.callers(&"Base.run".parse().unwrap()).unwrap(), ["LMain;->both()V"]);
    assert_eq!(program.callees(&"Main.both".parse().unwrap()).unwrap(), ["LChild;->run()V"]);
}

#[test]
fn selector_matches_member_inherited_from_external_class() {
    let sandbox = Sandbox::new();
    let calls =
        format_caller("call", "invoke-virtual {v0}, LMain;->finish()V") + ".field static tag:B = -0x36t";
    sandbox.assemble_dex(
        "a.dex",
        &(format_subclass("LCompat;", "Landroid/app/Activity;", "")
            + &format_subclass("LMain;", "LCompat;", &calls)),
    );
    assert_eq!(sandbox.run_ok("find a.dex --calls Compat.finish -l"), "LMain;->call()V\n");
    assert_snapshot(
        sandbox.run_ok("find a.dex --number 0xca"),
        str![[r#"
LMain;->tag:B: value -0x36t

"#]],
    );
}
