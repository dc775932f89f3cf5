//! Loads a signing key from a key store, or from a key file and a certificate file.

use std::path::{Path, PathBuf};

use dexsmith_base::{DiagnosticCode, InFile};
use zeroize::Zeroizing;

use super::ber::Reader;
use super::foreign::create_format_error;
use super::password::PasswordReader;
use super::pbe::{KdfBudget, SecretBytes, split_encrypted_key};
use super::read::read_secret_file;
use super::store::{ProtectedKey, StoreFormat, StoredKey};
use super::{Certificate, KeyOrigin, Password, Prompt, SigningKey, pem};
use crate::sign::pkcs7::SignedData;
use crate::{Error, Result};

const KEY_LABELS: [&str; 5] =
    ["PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "RSA PRIVATE KEY", "DSA PRIVATE KEY", "EC PRIVATE KEY"];
const CERTIFICATE_LABELS: [&str; 4] = ["CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE", "PKCS7"];

/// The options that select a signing key, which correspond to apksigner's. The default selects the debug key.
#[derive(Clone, Debug, Default)]
pub struct KeyFiles {
    /// A PKCS#12, JKS, JCEKS or BKS key store. The format is detected from the content.
    pub store: Option<PathBuf>,
    /// The password of `store`. If `None`, it is prompted for.
    pub store_password: Option<Password>,
    /// The alias of a key in `store`. Required if the store has several keys.
    pub alias: Option<String>,
    /// The key's password. If `None`, the store's password is tried, and then it is prompted for.
    pub key_password: Option<Password>,
    /// A private key in PKCS#8 or in OpenSSL's traditional encoding, in DER or PEM, optionally encrypted.
    pub key: Option<PathBuf>,
    /// The X.509 certificate of `key`, in DER, PEM or PKCS#7. Its issuers may follow it.
    pub certificate: Option<PathBuf>,
}

impl KeyFiles {
    /// Loads the key. `prompt` is called only for a required password that was not given.
    pub fn load(&self, prompt: Prompt) -> Result<SigningKey> {
        let _span = tracing::debug_span!("load_key").entered();
        let passwords = &mut PasswordReader::new(prompt);
        let options_error =
            |reason| Error::invalid_operation(reason).with_code(DiagnosticCode::InvalidKeyOptions);
        let has_store_options = self.store_password.is_some() || self.alias.is_some();
        match (&self.store, &self.key, &self.certificate) {
            (Some(store), None, None) => self.load_store(store, passwords),
            (Some(_), ..) => {
                Err(options_error("a key store cannot be combined with a key file or a certificate file"))
            }
            (None, ..) if has_store_options => {
                Err(options_error("a store password or a key alias requires a key store"))
            }
            (None, Some(key), Some(certificate)) => self.load_pair(key, certificate, passwords),
            (None, Some(_), None) | (None, None, Some(_)) => {
                Err(options_error("a key file and a certificate file must be given together"))
            }
            (None, None, None) if self.key_password.is_some() => {
                Err(options_error("a key password requires a key store or a key file"))
            }
            (None, None, None) => SigningKey::load_user_debug_key(),
        }
    }

    fn load_store(&self, path: &Path, passwords: &mut PasswordReader) -> Result<SigningKey> {
        let (store, name) = (read_secret_file(path)?, path.display().to_string());
        let format = StoreFormat::detect(&store).ok_or_else(|| {
            create_format_error(&store, "a PKCS#12, JKS, JCEKS or BKS key store").in_file(&name)
        })?;
        let password = passwords.read_password(self.store_password.as_ref(), &name)?;
        let budget = &mut KdfBudget::new();
        let StoredKey { alias, chain, key } =
            format.read_key(&store, &password, self.alias.as_deref(), budget).in_file(&name)?;

        // keytool ignores the key password that it is given for a PKCS#12 store, and uses the store's.
        let tries_store_password = self.key_password.is_none() || format == StoreFormat::Pkcs12;
        let mut decrypted =
            if tries_store_password { key.decrypt(&password, budget).in_file(&name)? } else { None };
        if decrypted.is_none() {
            let password = passwords.read_password(self.key_password.as_ref(), &format!("key {alias:?}"));
            decrypted = password.and_then(|password| key.decrypt(&password, budget)).in_file(&name)?;
        }
        let key = decrypted
            .ok_or_else(create_key_password_error)
            .and_then(|key| SigningKey::from_der(&key, &chain));
        Ok(SigningKey { origin: KeyOrigin::Store { path: path.into(), alias }, ..key.in_file(&name)? })
    }

    fn load_pair(
        &self,
        key_path: &Path,
        certificate_path: &Path,
        passwords: &mut PasswordReader,
    ) -> Result<SigningKey> {
        let (key_file, name) = (read_secret_file(key_path)?, key_path.display().to_string());
        let key = decode_key(&key_file, || passwords.read_password(self.key_password.as_ref(), &name));
        let key = key.in_file(&name)?;
        let chain =
            decode_certificates(&read_secret_file(certificate_path)?).in_file(certificate_path.display())?;
        let key = SigningKey::from_der(&key, &chain).in_file(&name)?;
        Ok(SigningKey { origin: KeyOrigin::File(key_path.into()), ..key })
    }
}

/// Returns the unencrypted encoding of the first key in `file`. Calls `read_password` if it is encrypted.
pub(super) fn decode_key(
    file: &[u8],
    read_password: impl FnOnce() -> Result<Zeroizing<String>>,
) -> Result<SecretBytes> {
    // Every unencrypted encoding starts with a version number, which is lower than that of a PKCS#12 store.
    let is_plain = |data: &[u8]| {
        matches!(Reader::new(data).read_sequence().and_then(|mut fields| fields.read_u32()), Some(0 | 1))
    };
    let decrypted = match pem::decode_blocks(file, &KEY_LABELS).into_iter().next() {
        Some(pem::Block { encryption: Some(encryption), data }) => {
            pem::decrypt_block(&encryption, &data, &read_password()?)?
        }
        Some(pem::Block { data, .. }) if is_plain(&data) => Some(data),
        Some(pem::Block { data, .. }) if split_encrypted_key(&data).is_some() => {
            ProtectedKey::Pkcs8(data.to_vec()).decrypt(&read_password()?, &mut KdfBudget::new())?
        }
        _ if KEY_LABELS.iter().any(|label| pem::contains_label(file, label)) => {
            return Err(Error::invalid_operation(
                "the PEM block of the private key is truncated or malformed",
            ));
        }
        _ => return Err(create_format_error(file, "a private key in PKCS#8, PKCS#1 or SEC 1 encoding")),
    };
    decrypted.ok_or_else(create_key_password_error)
}

/// Returns the encoded certificates in `file`, in order.
pub(super) fn decode_certificates(file: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut chain = Vec::new();
    for block in pem::decode_blocks(file, &CERTIFICATE_LABELS) {
        let mut reader = Reader::new(&block.data);
        let values = match SignedData::parse(&block.data) {
            Some(bundle) => bundle.certificates,
            None => std::iter::from_fn(|| reader.read_any()).collect(),
        };
        // Other data may follow the certificates, such as a line break or OpenSSL's trust settings.
        let certificates = values.iter().map_while(|value| Certificate::from_der(value.encoded));
        chain.extend(certificates.map(|certificate| certificate.der().to_vec()));
    }
    if !chain.is_empty() {
        Ok(chain)
    } else if CERTIFICATE_LABELS.iter().any(|label| pem::contains_label(file, label)) {
        Err(Error::invalid_operation("the PEM block of the X.509 certificate is truncated or malformed"))
    } else {
        Err(create_format_error(file, "an X.509 certificate"))
    }
}

fn create_key_password_error() -> Error {
    Error::invalid_operation("the key password is incorrect")
}
