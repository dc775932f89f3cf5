//! What the key store formats have in common: format detection, and the selection of a key.

use dexsmith_base::DiagnosticCode;

use super::ber::Reader;
use super::pbe::{EncodedPassword, KdfBudget, SecretBytes};
use super::{bks, jks, pkcs12};
use crate::bytes::take;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreFormat {
    Pkcs12,
    /// JKS or JCEKS.
    Jks,
    Bks,
}

/// A private key entry of a key store.
pub struct StoredKey {
    pub alias: String,
    /// The encoded certificates, leaf first.
    pub chain: Vec<Vec<u8>>,
    pub key: ProtectedKey,
}

pub enum ProtectedKey {
    /// An unencrypted key.
    Plain(SecretBytes),
    /// An `EncryptedPrivateKeyInfo`.
    Pkcs8(Vec<u8>),
    /// The data of a sealed BKS entry.
    Bks(Vec<u8>),
}

impl StoreFormat {
    pub fn detect(store: &[u8]) -> Option<Self> {
        let pfx_version = || Reader::new(store).read_sequence()?.read_u32();
        if jks::has_magic(store) {
            Some(Self::Jks)
        } else if pfx_version() == Some(pkcs12::VERSION) {
            Some(Self::Pkcs12)
        } else {
            bks::is_well_formed(store).then_some(Self::Bks)
        }
    }

    /// Checks the integrity of `store`, and returns the key named `alias`, or the only key if `alias` is `None`.
    pub fn read_key(
        self,
        store: &[u8],
        password: &str,
        alias: Option<&str>,
        budget: &mut KdfBudget,
    ) -> Result<StoredKey> {
        let candidates = EncodedPassword::list_candidates(password);
        match self {
            Self::Pkcs12 => pkcs12::read_key(store, &candidates, alias, budget),
            Self::Jks => jks::read_key(store, &candidates, alias),
            Self::Bks => bks::read_key(store, &candidates, alias, budget),
        }
    }
}

impl ProtectedKey {
    /// Returns the encoding of the private key, or `None` if `password` is incorrect.
    pub fn decrypt(&self, password: &str, budget: &mut KdfBudget) -> Result<Option<SecretBytes>> {
        let decrypt = |candidate: &EncodedPassword| match self {
            Self::Plain(key) => Ok(Some(key.clone())),
            Self::Pkcs8(encoded) => budget.decrypt_key(encoded, candidate),
            Self::Bks(data) => bks::decrypt_key(data, candidate, budget),
        };
        EncodedPassword::list_candidates(password).iter().map(decrypt).find_map(Result::transpose).transpose()
    }
}

/// Returns the element of `keys` whose alias is `requested`, or the only one if `requested` is `None`. An exact
/// match takes precedence over a case-insensitive one.
pub fn select_key<K>(mut keys: Vec<K>, get_alias: fn(&K) -> &str, requested: Option<&str>) -> Result<K> {
    let aliases = Vec::from_iter(keys.iter().map(get_alias));
    let index = match (requested, aliases.len()) {
        (_, 0) => return Err(Error::invalid_operation("the key store contains no private key")),
        (None, 1) => 0,
        (None, _) => {
            let message = format!("the key store has several keys, {aliases:?}, and no alias was given");
            return Err(Error::invalid_operation(message).with_code(DiagnosticCode::AmbiguousKey));
        }
        (Some(requested), _) => {
            let lowercase = requested.to_lowercase();
            let index = aliases.iter().position(|&alias| alias == requested);
            index.or_else(|| aliases.iter().position(|alias| alias.to_lowercase() == lowercase)).ok_or_else(
                || {
                    Error::invalid_operation(format!(
                        "no key has the alias {requested:?}; the store has {aliases:?}"
                    ))
                },
            )?
        }
    };
    Ok(keys.swap_remove(index))
}

pub fn create_store_password_error() -> Error {
    Error::invalid_operation("the key store password is incorrect, or the store is corrupt")
}

/// Removes an integer in the format of Java's `DataOutput` from the front of `bytes`.
pub fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    take(bytes).map(u32::from_be_bytes)
}

/// Removes a string in the format of Java's `DataOutput` from the front of `bytes`.
pub fn take_string(bytes: &mut &[u8]) -> Option<String> {
    let len = u16::from_be_bytes(take(bytes)?);
    Some(String::from_utf8_lossy(bytes.split_off(..usize::from(len))?).into_owned())
}

/// Removes a byte array and its 32-bit length from the front of `bytes`.
pub fn take_blob<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = take_u32(bytes)?;
    bytes.split_off(..len as usize)
}

/// Removes a certificate and the name of its type from the front of `bytes`.
pub fn take_certificate(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    let _type = take_string(bytes)?;
    take_blob(bytes).map(Vec::from)
}
