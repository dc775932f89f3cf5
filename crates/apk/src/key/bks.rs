//! Bouncy Castle's BKS key store, which Android apps such as ReVanced write.

use sha1::Sha1;

use super::pbe::{Cipher, EncodedPassword, Kdf, KdfBudget, SecretBytes};
use super::store::{
    ProtectedKey, StoredKey, create_store_password_error, select_key, take_blob, take_certificate,
    take_string, take_u32,
};
use crate::bytes::take;
use crate::{Error, Result};

const LATEST_VERSION: u32 = 2;
const MAC_SIZE: usize = 20;

const END: u8 = 0;
const CERTIFICATE: u8 = 1;
const PLAIN_KEY: u8 = 2;
const OPAQUE_KEY: u8 = 3;
const SEALED_KEY: u8 = 4;

/// The header of a BKS store, which the encrypted UBER format shares.
pub struct Header<'a> {
    version: u32,
    salt: &'a [u8],
    iteration_count: u32,
}

struct Store<'a> {
    header: Header<'a>,
    keys: Vec<StoredKey>,
    /// The encoded entries, which `mac` authenticates.
    entries: &'a [u8],
    mac: [u8; MAC_SIZE],
}

pub fn take_header<'a>(bytes: &mut &'a [u8]) -> Option<Header<'a>> {
    let version = take_u32(bytes).filter(|&version| version <= LATEST_VERSION)?;
    let salt = take_blob(bytes).filter(|salt| !salt.is_empty())?;
    Some(Header { version, salt, iteration_count: take_u32(bytes)? })
}

/// Returns true if `store` parses as BKS. The format has no magic.
pub fn is_well_formed(store: &[u8]) -> bool {
    parse_store(store).is_some()
}

/// Reads the key named `alias`.
pub fn read_key(
    store: &[u8],
    passwords: &[EncodedPassword],
    alias: Option<&str>,
    budget: &mut KdfBudget,
) -> Result<StoredKey> {
    let Store { header, keys, entries, mac } =
        parse_store(store).ok_or_else(|| Error::invalid_operation("the BKS key store is malformed"))?;
    // Before version 2, the size of the MAC key in bytes was passed as a number of bits.
    let key_size = if header.version == LATEST_VERSION { MAC_SIZE } else { MAC_SIZE / 8 };
    // ReVanced protects only the key, and writes the store without a password.
    for password in passwords.iter().chain([&EncodedPassword::absent()]) {
        let parameters = (header.salt, header.iteration_count);
        if budget.verify_pkcs12_mac::<Sha1>(password, parameters, key_size, entries, &mac)? {
            return select_key(keys, |key| &key.alias, alias);
        }
    }
    Err(create_store_password_error())
}

/// Decrypts the `data` of a sealed entry. Returns `None` if `password` is incorrect.
pub fn decrypt_key(
    mut data: &[u8],
    password: &EncodedPassword,
    budget: &mut KdfBudget,
) -> Result<Option<SecretBytes>> {
    let parameters = take_blob(&mut data).zip(take_u32(&mut data));
    let parameters = parameters.ok_or_else(|| Error::invalid_operation("the sealed BKS key is malformed"))?;
    let plaintext = budget.decrypt_legacy(Kdf::Pkcs12, Cipher::DesEde3, parameters, data, password)?;
    Ok(plaintext.and_then(|plaintext| take_key(&mut &plaintext[..])))
}

fn parse_store(mut bytes: &[u8]) -> Option<Store<'_>> {
    let header = take_header(&mut bytes)?;
    let (start, bytes, mut keys) = (bytes, &mut bytes, Vec::new());
    while let kind = take::<u8>(bytes)?
        && kind != END
    {
        let (alias, _date) = (take_string(bytes)?, take::<u64>(bytes)?);
        let chain: Vec<_> = (0..take_u32(bytes)?).map(|_| take_certificate(bytes)).collect::<Option<_>>()?;
        let key = match kind {
            CERTIFICATE => take_certificate(bytes).map(|_| None)?,
            PLAIN_KEY => Some(ProtectedKey::Plain(take_key(bytes)?)),
            OPAQUE_KEY => Some(ProtectedKey::Pkcs8(take_blob(bytes)?.to_vec())),
            SEALED_KEY => Some(ProtectedKey::Bks(take_blob(bytes)?.to_vec())),
            _ => return None,
        };
        // A key without certificates is a symmetric key.
        keys.extend(key.filter(|_| !chain.is_empty()).map(|key| StoredKey { alias, chain, key }));
    }
    Some(Store { header, keys, entries: &start[..start.len() - bytes.len()], mac: take(bytes)? })
}

fn take_key(bytes: &mut &[u8]) -> Option<SecretBytes> {
    let (_kind, _format, _algorithm) = (take::<u8>(bytes)?, take_string(bytes)?, take_string(bytes)?);
    Some(take_blob(bytes)?.to_vec().into())
}
