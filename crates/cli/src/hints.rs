//! Help lines that name flags and subcommands. The library crates know neither, and report only a diagnostic code.

use std::borrow::Cow;

use dexsmith::apk::dex_name;
use dexsmith::{Diagnostic, DiagnosticCode};

/// Returns `diagnostic` with the command-line hint for its code, if there is one, in place of the library's help.
pub fn with_hint(diagnostic: &Diagnostic) -> Cow<'_, Diagnostic> {
    let Some(hint) = find_hint(diagnostic.code) else { return Cow::Borrowed(diagnostic) };
    let mut diagnostic = diagnostic.clone();
    diagnostic.help = vec![hint];
    Cow::Owned(diagnostic)
}

fn find_hint(code: DiagnosticCode) -> Option<String> {
    use DiagnosticCode::*;
    let hint = match code {
        AmbiguousKey => "select one with --ks-key-alias",
        ApiLevelTooLow { required } => {
            &format!("do without it, or pass `--api {required}` if older systems need not load the result")
        }
        ArchiveRequired => {
            "write a .dex, a .jar or a directory; to put it in an app, use `patch` or `assemble --into`"
        }
        BinaryXmlInput => "`dexsmith manifest` prints it; other commands need the APK that contains it",
        FileNameCollision => "use --portable-names",
        InvalidKeyOptions => {
            "pass either --ks, or --key with --cert; --ks-pass and --ks-key-alias need --ks, and --key-pass needs --ks or --key"
        }
        MalformedHeader => "try `dexsmith repair`",
        MergeConflict => {
            "`dexsmith diff` shows how; `dexsmith patch` lets the classes of one DEX replace another's"
        }
        MultidexUnsupported => {
            "remove some code, or pass `--api 21` if older systems need not run the result"
        }
        NoDefaultKey => "pass a key store with --ks",
        OmittedFindings => "`dexsmith verify` lists them all",
        OutputConflict => "nothing was written; choose another directory, or overwrite with --force",
        PatchInClassSource => "apply this file with `dexsmith patch`",
        SourceTextInput => "`dexsmith assemble` turns it into a DEX",
        StrayDexEntry { index } => &format!("drop it with `--remove-file {}`", dex_name(index)),
        StringNotFound => "`dexsmith find --string` shows where a string is used",
        UnloadableInput => "try `dexsmith repair` on the input, or pass `--no-verify` to skip verification",
        UnmatchedAction => "`dexsmith show` prints a method's code",
        UnprintableClass => "to write the other classes, use --skip-damaged",
        UnresolvedReference => {
            "if a device has it, declare it with `.extern` in the patch, or pass --classpath or --allow-missing"
        }
        UnrepairableInput => {
            "inspect the malformed bytes with `dump --at`; to write the partly repaired file, use --no-verify"
        }
        UnsafeRelink => "unpack the app first, or pass `--no-verify` to write an output that may not run",
        VerificationFailed => "pass `--no-verify` to skip verification",
        _ => return None,
    };
    Some(hint.to_owned())
}
