//! Text from an input is escaped in every output format.

use dexsmith_apk::testing::TestApk;
use serde_json::Value;

use crate::fixtures::build_dex;
use crate::support::{Sandbox, format_class, format_method};

/// Terminal controls, a bidirectional override, line breaks, and delimiters of strings and markup.
const HOSTILE: &str = "\x1b[2J\u{9b}\u{202e}\u{2028}\r\nINJECTED\"]<evil>&\\";

/// Command lines, in which `IN`, `OUT` and `PATCH` are replaced by paths that contain `HOSTILE`.
const COMMANDS: [&str; 29] = [
    "info IN",
    "manifest IN",
    "list classes IN",
    "list methods IN",
    "list fields IN",
    "list strings IN",
    "list types IN",
    "list dex IN",
    "show IN *",
    "show IN app.zmissing",
    "disassemble IN -o OUT",
    "assemble IN -o OUT.dex",
    "assemble source.txt --into IN -o OUT.zip --no-sign --no-verify",
    "dump IN",
    "verify IN plain.dex",
    "repair IN -o OUT.zip --no-sign --no-verify",
    "find IN plain.dex --string INJECTED",
    "find IN plain.dex --uses * -l",
    "diff plain.dex IN --patch",
    "diff plain.apk IN",
    "graph IN *->* -o OUT.dot",
    "patch IN PATCH -o OUT.zip --no-sign --debuggable",
    "patch IN PATCH -o OUT.zip --no-sign --no-verify",
    "patch IN PATCH --dry-run --no-verify",
    "merge IN IN plain.dex -o OUT.dex --no-verify",
    "extract IN * -o OUT.dex --no-verify",
    "rename IN --mapping PATCH -o OUT.zip --no-sign",
    "strip IN -o OUT.zip --no-sign --no-verify",
    "info plain.dex IN",
];

/// Builds a DEX with `HOSTILE` in a string constant and in the names of a class, field, method, local and
/// source file.
fn build_hostile_dex() -> Vec<u8> {
    let placeholder = "z".repeat(HOSTILE.len());
    let code = format!(
        "const-string v0, \"s{placeholder}\"\n.local v0, \"l{placeholder}\":I\nsget v0, Lapp/{placeholder};->f{placeholder}:I\n\
         invoke-static {{v0}}, Lapp/{placeholder};->m{placeholder}()V\nreturn v0"
    );
    let members = format!(".source \"j{placeholder}\"\n.field static f{placeholder}:I\n");
    let members = members + &format_method(&format!("static m{placeholder}()V"), 1, &code);
    let mut bytes = build_dex(&[format_class(&format!("Lapp/{placeholder};"), &members)]);
    while let Some(offset) =
        bytes.windows(placeholder.len()).position(|window| window == placeholder.as_bytes())
    {
        bytes[offset..][..placeholder.len()].copy_from_slice(HOSTILE.as_bytes());
    }
    dexsmith::dex::update_checksums(&mut bytes);
    bytes
}

fn is_escaped(text: &str) -> bool {
    let is_control = |character: char| {
        (character.is_control() && !"\n\t".contains(character)) || "\u{202e}\u{2028}".contains(character)
    };
    !text.contains(is_control) && !text.contains("\nINJECTED")
}

/// Appends `HOSTILE` to `prefix` on Unix. Windows does not allow these characters in file names.
fn build_hostile_name(prefix: &str) -> String {
    if cfg!(unix) { format!("{prefix}{HOSTILE}") } else { prefix.to_owned() }
}

#[test]
fn no_command_emits_terminal_controls_or_injected_lines() {
    let (sandbox, code) = (Sandbox::new(), build_hostile_dex());
    let [dex_path, apk_path, patch, output] = ["dex", "apk", "patch", "out"].map(build_hostile_name);
    // Attribute values in the manifest of a `TestApk` cannot contain whitespace.
    let name = &*HOSTILE.replace(char::is_whitespace, "").leak();
    let apk = TestApk { package: name, activities: vec![name], ..TestApk::default() };
    let apk = apk.with("classes.dex", &code[..]).with("classes2.dex", &code[..]);
    sandbox.write(&apk_path, apk.with(&format!("{HOSTILE}.dex"), &code[..]).build()).write(&dex_path, code);
    sandbox.write(&patch, ".patch method *->*\n.at entry\nneg-int t0, t1\n.end at\n.end patch\n");
    sandbox
        .write("plain.apk", TestApk::default().build())
        .assemble_dex("plain.dex", &format_class("La;", ""));

    let mut failures = Vec::new();
    for (input, format) in [(&dex_path, ""), (&apk_path, ""), (&dex_path, "--json"), (&apk_path, "--json")] {
        for command in COMMANDS {
            let substitute_paths =
                |word: &str| word.replace("IN", input).replace("PATCH", &patch).replace("OUT", &output);
            let args =
                Vec::from_iter(command.split(' ').chain(format.split_whitespace()).map(substitute_paths));
            // Without color, escape sequences would be stripped from stderr and the test would miss them.
            let output = sandbox.create_command().args(args).env("CLICOLOR_FORCE", "1").output().unwrap();
            let [stdout, stderr] =
                [output.stdout, output.stderr].map(|bytes| strip_color(&String::from_utf8_lossy(&bytes)));
            let is_json = || stdout.lines().all(|line| serde_json::from_str::<Value>(line).is_ok());
            if !is_escaped(&stdout) || !is_escaped(&stderr) || (!format.is_empty() && !is_json()) {
                failures.push(format!("{command} {format}: {stdout:?} {stderr:?}"));
            }
            assert!(matches!(output.status.code(), Some(0..=2)), "{command}: {stderr}");
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn strip_color(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |plain, part| {
        match part
            .trim_start_matches(|character: char| character.is_ascii_digit() || character == ';')
            .strip_prefix('m')
        {
            Some(rest) => plain + rest,
            None => plain + "\x1b[" + part,
        }
    })
}

#[test]
fn escapes_input_text_in_xml_svg_and_dot() {
    let sandbox = Sandbox::new();
    let apk = TestApk { package: "a\"/><evil>&\x1b", ..TestApk::default() };
    sandbox.write("in.apk", apk.with("classes.dex", build_hostile_dex()).build());
    sandbox.run_ok("graph in.apk *->* -o out.svg");
    for markup in [sandbox.run_ok("manifest in.apk"), sandbox.read_text("out.svg")] {
        assert!(is_escaped(&markup) && markup.contains("&lt;evil") && !markup.contains("<evil"), "{markup}");
    }
    sandbox.run_ok("graph in.apk *->* -o out.dot");
    let dot = sandbox.read_text("out.dot").replace("\\\\", "").replace("\\\"", "");
    let unquoted = String::from_iter(dot.split('"').step_by(2));
    assert!(is_escaped(&dot) && dot.contains("evil") && !unquoted.contains("evil"), "{dot}");
}
