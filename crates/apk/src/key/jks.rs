//! Java's JKS and JCEKS key stores, which differ only in their magic and in how they encrypt keys.

use super::digest::DigestAlgorithm;
use super::pbe::EncodedPassword;
use super::store::{
    ProtectedKey, StoredKey, create_store_password_error, select_key, take_blob, take_certificate,
    take_string, take_u32,
};
use crate::bytes::take;
use crate::{Error, Result};

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS_MAGIC: [u8; 4] = [0xce; 4];
const PRIVATE_KEY: u32 = 1;
const TRUSTED_CERTIFICATE: u32 = 2;
const DIGEST_SIZE: usize = 20;

pub fn has_magic(store: &[u8]) -> bool {
    store.starts_with(&JKS_MAGIC) || store.starts_with(&JCEKS_MAGIC)
}

/// Reads the key named `alias`. Like Java, ignores the bytes after the integrity digest.
pub fn read_key(store: &[u8], passwords: &[EncodedPassword], alias: Option<&str>) -> Result<StoredKey> {
    let mut rest = store;
    let keys = take_entries(&mut rest);
    let content = &store[..store.len() - rest.len()];
    let (keys, digest) =
        keys.zip(rest.first_chunk::<DIGEST_SIZE>()).ok_or_else(|| create_format_error(store))?;
    let is_correct = |password: &EncodedPassword| {
        DigestAlgorithm::Sha1.digest_parts([password.utf16(), b"Mighty Aphrodite", content]) == digest
    };
    if !passwords.iter().any(is_correct) {
        return Err(create_store_password_error());
    }
    select_key(keys, |key| &key.alias, alias)
}

/// Removes the header and the entries from the front of `bytes`, and returns the private key entries.
fn take_entries(bytes: &mut &[u8]) -> Option<Vec<StoredKey>> {
    let (_magic, version) = (take_u32(bytes)?, take_u32(bytes)?);
    let take_certificate = |bytes: &mut &[u8]| {
        if version > 1 { take_certificate(bytes) } else { take_blob(bytes).map(Vec::from) }
    };
    let mut keys = Vec::new();
    for _ in 0..take_u32(bytes)? {
        let (kind, alias, _date) = (take_u32(bytes)?, take_string(bytes)?, take::<u64>(bytes)?);
        match kind {
            PRIVATE_KEY => {
                let key = ProtectedKey::Pkcs8(take_blob(bytes)?.to_vec());
                let chain = (0..take_u32(bytes)?).map(|_| take_certificate(bytes)).collect::<Option<_>>()?;
                keys.push(StoredKey { alias, chain, key });
            }
            TRUSTED_CERTIFICATE => _ = take_certificate(bytes)?,
            _ => return None,
        }
    }
    Some(keys)
}

fn create_format_error(store: &[u8]) -> Error {
    if store.starts_with(&JKS_MAGIC) {
        return Error::invalid_operation("the JKS key store is truncated or malformed");
    }
    // A secret key is a serialized Java object, whose size only deserialization determines.
    Error::invalid_operation("the JCEKS key store contains a secret key, or is malformed").with_help(
        "convert it with `keytool -importkeystore -srckeystore STORE -srcstoretype JCEKS -destkeystore release.p12`",
    )
}
