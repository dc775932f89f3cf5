//! Rejects a misplaced password or private key before argument parsing, whose errors quote the arguments.

use std::ffi::OsString;
use std::path::Path;

use dexsmith::{Error, Result};

const PASSWORD_FLAGS: [&str; 2] = ["--ks-pass", "--key-pass"];

/// Fails if `args` has a signing option and a secret outside a password option. The error does not quote the
/// secret.
pub fn reject_misplaced_secrets(args: &[OsString]) -> Result<()> {
    let args = Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy()));
    if !args.iter().any(|arg| arg.starts_with("--ks") || arg.starts_with("--key")) {
        return Ok(());
    }
    for [previous, arg] in args.array_windows() {
        let (flag, value) = arg.split_once('=').filter(|_| arg.starts_with("--")).unwrap_or((previous, arg));
        let is_password = value.starts_with("pass:") || (value.starts_with("--") && value.contains("pass:"));
        if value.contains("PRIVATE KEY-----") {
            return Err(Error::invalid_operation("an argument contains a private key")
                .with_help("pass the path of the key file"));
        }
        // `pass:` may be an empty password, but a next argument that is not a path is more likely the
        // password after an accidental space.
        let is_split = (previous == "pass:" || previous.ends_with("=pass:"))
            && !arg.starts_with('-')
            && !Path::new(&**arg).ancestors().any(|path| path.is_file() || (path.is_dir() && *path == **arg));
        if is_split || (is_password && !PASSWORD_FLAGS.contains(&flag)) {
            let error = Error::invalid_operation("a password was passed outside a password option");
            return Err(error.with_help("write it as in `--ks-pass pass:TEXT`"));
        }
    }
    Ok(())
}
