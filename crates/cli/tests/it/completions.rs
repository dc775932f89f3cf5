//! The completion scripts and the man page.

use snapbox::str;

use crate::support::{Sandbox, assert_snapshot, filter_lines};

#[test]
fn completion_scripts_list_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Sandbox::new().run_ok(&format!("completions {shell}"));
        // `clap_complete` determines the rest of the script.
        for word in ["disassemble", "trust-user-certs"] {
            assert!(script.contains(word), "the {shell} script lacks `{word}`");
        }
    }
}

#[test]
fn man_page_covers_every_visible_command() {
    let page = Sandbox::new().run_ok("man");
    assert_snapshot(
        filter_lines(&page, r"^\.S[HS] |^\\fB\\-\\-trust|Exit status"),
        str![[r#"
.SH NAME
.SH SYNOPSIS
.SH DESCRIPTION
Exit status: 0 success; 1 negative result (verification errors, differences, or no match); 2 failure.
.SH OPTIONS
.SH COMMANDS
.SS dexsmith patch
\fB\-\-trust\-user\-certs\fR
.SS dexsmith disassemble
.SS dexsmith assemble
.SS dexsmith decode
.SS dexsmith build
\fB\-\-trust\-user\-certs\fR
.SS dexsmith show
.SS dexsmith list
.SS dexsmith info
.SS dexsmith verify
.SS dexsmith dump
.SS dexsmith repair
.SS dexsmith find
.SS dexsmith diff
.SS dexsmith graph
.SS dexsmith merge
.SS dexsmith extract
.SS dexsmith rename
.SS dexsmith strip
.SS dexsmith sign
.SS dexsmith manifest
.SS dexsmith completions
.SS dexsmith man

"#]],
    );
    assert!(page.lines().any(|line| line.starts_with(".TH dexsmith 1")));
    assert!(!page.contains("dexsmith deodex"));
}
