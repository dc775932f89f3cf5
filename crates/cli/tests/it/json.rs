//! Failures, warnings and dry runs with `--json`, and the suggestions in usage errors.

use serde_json::{Value, json};
use snapbox::str;

use crate::fixtures::{build_apk, build_dex, format_runnable_class};
use crate::support::{Sandbox, assert_snapshot, filter_lines};

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
        .collect()
}

/// Asserts that `line` fails with one JSON object as its only output, and returns the object's `error`.
#[track_caller]
fn run_failure(sandbox: &Sandbox, line: &str) -> Value {
    let output = sandbox.run(line);
    assert_eq!((output.status, output.stderr.as_str()), (2, ""), "`{line}`");
    let [failure] = <[Value; 1]>::try_from(parse_json_lines(&output.stdout)).unwrap();
    failure["error"].clone()
}

fn create_sandbox() -> Sandbox {
    let (sandbox, classes) = (Sandbox::new(), [format_runnable_class("La/A;")]);
    sandbox.write("in.dex", build_dex(&classes));
    sandbox.write("in.apk", build_apk(&classes).with("old.txt", "old").with("same.txt", "new").build());
    sandbox
}

#[test]
fn failure_has_location_of_first_error_and_all_diagnostics() {
    let sandbox = create_sandbox();
    sandbox.write("fix.smali", ".patch method La/A;->run()V\n    .retrun void\n.end patch\n.remove x\n");
    let error = run_failure(&sandbox, "--json patch in.dex fix.smali -n");
    assert_eq!(
        json!([error["kind"], error["code"], error["file"], error["line"], error["column"]]),
        json!(["source", "invalid-source", "fix.smali", 2, 5])
    );
    assert!(error["help"][0].as_str().unwrap().contains(".return"), "{error}");
    let lines = error["diagnostics"].as_array().unwrap().iter().map(|diagnostic| &diagnostic["line"]);
    assert_eq!(json!(Vec::from_iter(lines)), json!([2, 4, null]));
}

#[test]
fn every_command_reports_missing_input() {
    let sandbox = create_sandbox();
    sandbox.write("map.txt", "a.A -> a.B:");
    for line in [
        "patch missing --debuggable -o out",
        "disassemble missing -o out",
        "assemble missing -o out",
        "show missing a.A",
        "list classes missing",
        "info missing",
        "verify missing",
        "dump missing",
        "repair missing -o out",
        "find missing --string a",
        "diff in.dex missing",
        "graph missing a.A.run",
        "merge missing -o out",
        "extract missing a.A -o out",
        "rename missing -m map.txt -o out",
        "strip missing -o out",
        "sign missing -o out",
        "manifest missing",
    ] {
        let error = run_failure(&sandbox, &format!("{line} --json"));
        assert_eq!(json!([error["kind"], error["file"]]), json!(["io", "missing"]), "`{line}`");
    }
}

#[test]
fn failures_of_several_inputs_are_one_object() {
    let sandbox = create_sandbox();
    for line in ["verify first in.dex second --json", "find first in.dex second --string a --json"] {
        let error = run_failure(&sandbox, line);
        let files = error["diagnostics"].as_array().unwrap().iter().map(|diagnostic| &diagnostic["file"]);
        assert_eq!(Vec::from_iter(files), ["first", "second"]);
    }
}

#[test]
fn usage_error_is_json() {
    let sandbox = Sandbox::new();
    let lines =
        ["--json", "--json list", "--json inof", "info --json", "info a --json --jbos 1", "-j 0 --json man"];
    let errors = lines.map(|line| run_failure(&sandbox, line));
    assert!(errors.iter().all(|error| error["code"] == "invalid-arguments"));
    assert_eq!(errors[2]["message"], "unrecognized subcommand 'inof'");
    assert!(errors[2]["help"][0].as_str().unwrap().contains("'info'"));
    assert_eq!(errors[3]["message"], "the following required arguments were not provided: <INPUT>");
    let error = run_failure(&sandbox, "--json sign a.apk --ks a.p12 pass:hunter2");
    assert!(!error.to_string().contains("hunter2"));
    assert!(sandbox.run_ok("--json info --help").contains("Usage:"));
    assert!(sandbox.run_err("info -- --json").starts_with("error: "));
}

#[test]
fn warnings_are_json_lines_on_stderr() {
    let sandbox = create_sandbox();
    let mut malformed = sandbox.read("in.dex");
    malformed[8] ^= 1;
    sandbox.write("malformed.dex", malformed).write("map.txt", "b.A -> b.B:").write("empty.smali", "");
    for (line, expected) in [
        ("list classes malformed.dex", "malformed-header"),
        ("rename in.dex -m map.txt -o out.dex", "no-effect"),
        ("patch in.dex empty.smali -n", "no-effect"),
        ("find in.dex --calls b.B.run", "not-found"),
    ] {
        let output = sandbox.run(&format!("{line} --json"));
        let warnings = parse_json_lines(&output.stderr);
        assert_eq!(warnings.len(), 1, "`{line}`: {}", output.stderr);
        assert_eq!([&warnings[0]["severity"], &warnings[0]["code"]], ["warning", expected]);
        assert!(parse_json_lines(&output.stdout).iter().all(|result| result.get("error").is_none()));
    }
    let warning = &parse_json_lines(&sandbox.run_ok_stderr("--json info malformed.dex"))[0];
    assert_eq!(
        json!([warning["file"], warning["help"]]),
        json!(["malformed.dex", ["try `dexsmith repair`"]])
    );
}

#[test]
fn dry_run_lists_manifest_and_file_changes() {
    let sandbox = create_sandbox();
    let files = "--remove-file old.txt --add-file new.txt=content --add-file same.txt=content";
    let output = sandbox.write("content", "new").run(&format!("--json patch in.apk -n --debuggable {files}"));
    assert_eq!((output.status, output.stderr.as_str()), (0, ""));
    let differences = parse_json_lines(&output.stdout);
    assert_eq!(
        Vec::from_iter(differences.iter().map(|entry| json!([
            entry["kind"],
            entry["status"],
            entry["item"]
        ]))),
        [
            json!(["entry", "changed", "AndroidManifest.xml"]),
            json!(["entry", "added", "new.txt"]),
            json!(["entry", "removed", "old.txt"]),
        ]
    );
    assert!(filter_lines(differences[0]["diff"].as_str().unwrap(), r"^\+").contains("debuggable=\"true\""));
}

#[test]
fn usage_error_suggests_no_hidden_command_or_flag() {
    let sandbox = Sandbox::new();
    let lines =
        ["xref", "deodexx", "list vtabels", "d a.dex --allow-odex-opcode", "dissassemble", "d a --froce"];
    let suggestions = lines.map(|line| filter_lines(&sandbox.run_err(line), "similar")).concat();
    assert_snapshot(
        suggestions,
        str![[r#"
  tip: some similar subcommands exist: 'disassemble', 'decode'
  tip: a similar subcommand exists: 'types'
  tip: some similar subcommands exist: 'disassemble', 'assemble'
  tip: a similar argument exists: '--force'

"#]],
    );
}
