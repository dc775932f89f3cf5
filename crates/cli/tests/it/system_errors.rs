//! I/O errors, signals and concurrent runs. No case may leave a partial output or a temporary file.
#![cfg(unix)]

use std::io::Read;
use std::process::{Child, Command, Stdio};

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, format_class};

fn list_directory(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = sandbox.path(directory).read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn write_large_dex(sandbox: &Sandbox) {
    sandbox.assemble_dex(
        "in.dex",
        &(0..12_000)
            .map(|index| format_class(&format!("Lp{}/Class{index};", index % 50), ""))
            .collect::<String>(),
    );
}

#[test]
fn failed_write_preserves_previous_output() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "In.smali",
        format_class("La/B;", &(0..2000).map(|index| format!(".field f{index}:I\n")).collect::<String>()),
    );
    sandbox.write("out/a.dex", "previous output");
    let script = format!("ulimit -f 4; exec '{}' a In.smali -o out/a.dex", env!("CARGO_BIN_EXE_dexsmith"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains(&format!("(os error {})", libc::EFBIG)), "{stderr}");
    assert_snapshot(
        stderr,
        str![[r#"
error: out/a.dex: [OS ERROR]

"#]],
    );
    assert_eq!(
        (sandbox.read_text("out/a.dex"), list_directory(&sandbox, "out")),
        ("previous output".into(), vec!["a.dex".into()])
    );
}

#[test]
#[cfg(target_os = "linux")]
fn full_stdout_fails_list_but_not_completed_edit() {
    let sandbox = Sandbox::new();
    write_large_dex(&sandbox);
    for (line, status, expected) in [
        (
            "list classes in.dex",
            2,
            str![[r#"
error: standard output: [OS ERROR]

"#]],
        ),
        (
            "strip in.dex -o out.dex",
            0,
            str![[r#"
warning: standard output: [OS ERROR]

"#]],
        ),
    ] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let output = sandbox.create_command().args(line.split(' ')).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(status));
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains(&format!("(os error {})", libc::ENOSPC)), "{stderr}");
        assert_snapshot(stderr, expected);
    }
}

#[test]
fn sigterm_removes_temporary_files() {
    let sandbox = Sandbox::new();
    write_large_dex(&sandbox);
    std::fs::create_dir(sandbox.path("out")).unwrap();
    let mut child = sandbox
        .create_command()
        .args(["d", "in.dex", "-j", "1", "-o", "out/tree"])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while list_directory(&sandbox, "out").is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).status().unwrap();
    child.wait().unwrap();
    // If the process finished before the signal arrived, its output must be complete.
    match &list_directory(&sandbox, "out")[..] {
        [] => {}
        [tree] if tree == "tree" => assert_eq!(list_directory(&sandbox, "out/tree/p49").len(), 240),
        entries => panic!("temporary files remain: {entries:?}"),
    }
}

/// Starts `dump` on a large input. The pipe buffer fills up, so the process blocks before it has read everything.
fn spawn_blocked_dump(sandbox: &Sandbox) -> Child {
    write_large_dex(sandbox);
    let mut child = sandbox
        .create_command()
        .args(["dump", "in.dex"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 16]).unwrap();
    child
}

#[test]
fn closed_pipe_is_not_an_error() {
    let sandbox = Sandbox::new();
    let mut child = spawn_blocked_dump(&sandbox);
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

/// Only Linux guarantees `SIGBUS` for a page that was resident before the file was truncated.
#[test]
#[cfg(target_os = "linux")]
fn input_truncated_during_run_is_an_error() {
    let sandbox = Sandbox::new();
    let child = spawn_blocked_dump(&sandbox);
    std::fs::File::create(sandbox.path("in.dex")).unwrap();
    let truncated = child.wait_with_output().unwrap();
    assert_eq!(truncated.status.code(), Some(2));
    assert_snapshot(
        String::from_utf8_lossy(&truncated.stderr),
        str![[r#"
error: an input file was truncated while it was being read; no output was written

"#]],
    );
}

#[test]
fn concurrent_runs_share_output_and_generated_key() {
    let sandbox = Sandbox::new();
    sandbox.write_apk(
        "in.apk",
        24,
        &[("classes.dex", &sandbox.assemble_dex("a.dex", &format_class("La/B;", "")))],
    );
    let spawn = |output| {
        sandbox.create_command().args(["sign", "in.apk", "-o", output]).stdout(Stdio::null()).spawn().unwrap()
    };
    for mut child in ["out/same.apk", "out/same.apk", "other.apk"].map(spawn) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(sandbox.read("out/same.apk"), sandbox.read("other.apk"));
    assert_eq!(list_directory(&sandbox, "out"), ["same.apk"]);
}

#[test]
fn inherited_ignored_signal_stays_ignored() {
    let sandbox = Sandbox::new();
    sandbox.assemble_dex("in.dex", &format_class("La/A;", ""));
    // Opening the FIFO blocks until the process reads it, which is after it has installed its signal
    // handlers.
    let script = format!(
        "mkfifo pipe; trap '' HUP; '{}' list classes pipe & exec 3>pipe; kill -HUP $!; cat in.dex >&3; exec 3>&-; wait $!",
        env!("CARGO_BIN_EXE_dexsmith")
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"La/A;\n"[..]));
}

#[test]
fn diff_keeps_exit_status_on_closed_pipe() {
    let sandbox = Sandbox::new();
    write_large_dex(&sandbox);
    sandbox.assemble_dex("other.dex", &format_class("La/A;", ""));
    let mut child = sandbox
        .create_command()
        .args(["diff", "in.dex", "other.dex"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
