//! `graph`: DOT and SVG output.

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines, format_class, format_method};

fn create_sandbox(code: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let other = format_method("static other()V", 0, "return-void");
    sandbox.assemble_dex("a.dex", &format_class("LA;", &(format_method("static f(I)V", 1, code) + &other)));
    sandbox
}

#[test]
fn labels_edges_with_their_condition() {
    let sandbox = create_sandbox(
        ":top\nnop\nif-eqz p0, :top\npacked-switch p0, :table\n:try\ninvoke-static {}, LA;->other()V\n:end\nreturn-void
        :handler\nreturn-void\n.catch Ljava/io/IOException; {:try .. :end} :handler
        :table\n.packed-switch 1\n:end\n:end\n.end packed-switch",
    );
    let dot = sandbox.run_ok("graph a.dex A.f");
    let edges: Vec<_> = dot.lines().filter_map(|line| Some(line.split_once(", color")?.0.trim())).collect();
    let expected = [
        r#"b0 -> b0 [label="true""#,
        r#"b0 -> b1 [label="false""#,
        r#"b1 -> b3 [label="case 0x1, 0x2""#,
        r#"b1 -> b2 [label="default""#,
        r#"b2 -> b3 [label="""#,
        r#"b2 -> b4 [label="catch IOException""#,
    ];
    assert_eq!(edges, expected);
    sandbox.run_ok("graph a.dex A.f -o a.SVG");
    assert_snapshot(
        filter_lines(&sandbox.read_text("a.SVG"), "catch|other"),
        str![[r##"
<text x="8.0" y="253.0" fill="#1f2328">invoke-static {}, LA;-&gt;other()V</text></g>
<text x="44.0" y="342.0" fill="#6e7781">:catch_a</text>
<rect x="22.1" y="279.0" width="124.1" height="15" fill="#ffffff"/><text x="22.1" y="290.5" fill="#bc4c00">catch IOException</text>

"##]],
    );
    assert_snapshot(
        sandbox.run_err("graph a.dex A"),
        str![[r#"
error: `A` matches 2 methods
  LA;->f(I)V
  LA;->other()V
  help: name one of them in full

"#]],
    );
    assert_snapshot(
        sandbox.run_err("graph a.dex A.f -o a.png"),
        str![[r#"
error: a.png: cannot infer the output format from the file extension
  help: use the extension .svg or .dot

"#]],
    );
}

#[test]
fn escapes_string_constants_in_dot_and_svg() {
    let sandbox = create_sandbox("const-string v0, \"\\\"]; </text><script>&\\\\\"\nreturn-void");
    assert_snapshot(
        sandbox.run_ok("graph a.dex A.f"),
        str![[r#"
digraph {
    label="LA;->f(I)V";
    labelloc=t;
    fontname=monospace;
    node [shape=box, fontname=monospace, fontsize=10];
    edge [fontname=monospace, fontsize=10];
    b0 [label="+0x0\lconst-string v0, \"\\\"]; </text><script>&amp;\\\\\"\lreturn-void\l"];
}

"#]],
    );
    sandbox.run_ok("graph a.dex A.f -o a.svg");
    assert_snapshot(
        filter_lines(&sandbox.read_text("a.svg"), "const-string"),
        str![[r##"
<text x="8.0" y="30.0" fill="#1f2328">const-string v0, "\"]; &lt;/text&gt;&lt;script&gt;&amp;\\"</text>

"##]],
    );
}

#[test]
fn renders_every_block_of_large_method() {
    let sandbox = create_sandbox(&("if-eqz p0, :end\n".repeat(10_000) + ":end\nreturn-void"));
    sandbox.run_ok("graph a.dex A.f -o a.svg");
    let svg = sandbox.read_text("a.svg");
    assert_eq!((svg.matches("<g>").count(), svg.matches("<path").count()), (10_001, 20_000));
}
