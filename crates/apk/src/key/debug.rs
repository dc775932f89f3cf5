//! The debug key, which is used when the caller specifies no key.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use dexsmith_base::DiagnosticCode;
use zeroize::Zeroizing;

use super::files::{decode_certificates, decode_key};
use super::read::{create_key_file_error, read_secret_file};
use super::{KeyFiles, KeyOrigin, Password, SigningKey, self_signed};
use crate::{Error, Result};

impl SigningKey {
    /// Loads the user's debug key. Calls [`load_debug_key`](Self::load_debug_key) with
    /// `~/.config/dexsmith/debug.pem` (under `$XDG_CONFIG_HOME` if it is set) and `~/.android/debug.keystore`.
    pub fn load_user_debug_key() -> Result<Self> {
        let home = env::home_dir().ok_or_else(|| create_debug_key_error("the user has no home directory"))?;
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let config = config.unwrap_or_else(|| home.join(".config"));
        Self::load_debug_key(
            &config.join("dexsmith").join("debug.pem"),
            &home.join(".android").join("debug.keystore"),
        )
    }

    /// Loads the key at `pem_path` if it exists, or else the Android SDK's debug key from `sdk_store`. If neither
    /// exists, generates a key and saves it at `pem_path`, readable only by the user. Concurrent processes all
    /// get the same key.
    pub fn load_debug_key(pem_path: &Path, sdk_store: &Path) -> Result<Self> {
        let mut created = false;
        if !pem_path.exists() {
            if sdk_store.exists() {
                let files = KeyFiles {
                    store: Some(sdk_store.into()),
                    store_password: Some(Password::literal("android")),
                    alias: Some("androiddebugkey".into()),
                    ..KeyFiles::default()
                };
                return files
                    .load(&mut |_| Err(io::Error::other("it differs from the SDK's default password")));
            }
            created = write_if_absent(pem_path, &generate_pem()?)
                .map_err(|error| create_debug_key_error(format!("{}: {error}", pem_path.display())))?;
        }
        let key = Self::from_pem(&read_secret_file(pem_path)?).map_err(|error| {
            create_key_file_error(
                pem_path,
                format!("{}; delete the file to get a new debug key", error.message()),
            )
        })?;
        Ok(Self { origin: KeyOrigin::Debug { path: pem_path.into(), created }, ..key })
    }

    /// Generates an RSA key with a self-signed certificate, without saving it.
    pub fn generate() -> Result<Self> {
        Self::from_pem(generate_pem()?.as_bytes())
    }

    fn from_pem(file: &[u8]) -> Result<Self> {
        let key = decode_key(file, || Err(Error::invalid_operation("the key is encrypted")))?;
        Self::from_der(&key, &decode_certificates(file)?)
    }
}

fn generate_pem() -> Result<Zeroizing<String>> {
    self_signed::generate_pem().map_err(create_debug_key_error)
}

fn create_debug_key_error(reason: impl Display) -> Error {
    Error::invalid_operation(format_args!("cannot create a debug key: {reason}"))
        .with_code(DiagnosticCode::NoDefaultKey)
}

/// Atomically creates `path` with the content `text`. Returns false if `path` already exists.
fn write_if_absent(path: &Path, text: &str) -> io::Result<bool> {
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    // `NamedTempFile` creates the file with mode 0600.
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}
