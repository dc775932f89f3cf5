//! Reads key, certificate and password files into buffers that are zeroed on drop.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use zeroize::Zeroizing;

use crate::limits::MAX_KEY_FILE_SIZE;
use crate::{Error, Result};

pub fn create_key_file_error(path: &Path, reason: impl Display) -> Error {
    Error::invalid_operation(format!("{}: {reason}", path.display()))
}

pub fn read_secret_file(path: &Path) -> Result<Zeroizing<Vec<u8>>> {
    // Checked first, because every other error quotes `path`.
    if path.to_string_lossy().contains("PRIVATE KEY-----") {
        return Err(Error::invalid_operation("expected the path of a key file, found a private key"));
    }
    let mut bytes = Zeroizing::new(Vec::new());
    let size = File::open(path).and_then(|file| file.take(MAX_KEY_FILE_SIZE).read_to_end(&mut bytes));
    if size.map_err(|error| create_key_file_error(path, error))? as u64 == MAX_KEY_FILE_SIZE {
        let limit = MAX_KEY_FILE_SIZE >> 20;
        return Err(create_key_file_error(
            path,
            format!("too large for a key, certificate or password; the limit is {limit} MiB"),
        ));
    }
    Ok(bytes)
}

/// Decodes `bytes` as UTF-8, or in the encoding that its byte order mark specifies.
pub fn decode_text(bytes: &[u8]) -> Zeroizing<String> {
    Zeroizing::new(encoding_rs::UTF_8.decode(bytes).0.into_owned())
}
