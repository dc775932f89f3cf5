//! Signing keys, and the file formats that they are loaded from.

pub(crate) mod ber;
mod bks;
mod certificate;
mod debug;
mod digest;
mod files;
mod foreign;
mod jks;
mod password;
mod pbe;
mod pem;
mod pkcs12;
mod private;
mod public;
mod read;
mod self_signed;
mod store;
pub(crate) mod x509;

use std::fmt;
use std::path::{Path, PathBuf};

use der::AnyRef;
use der::asn1::ObjectIdentifier;
use x509_cert::spki::AlgorithmIdentifierRef;

use crate::{Error, Result, SchemeOptions};
pub use certificate::Certificate;
pub(crate) use digest::DigestAlgorithm;
pub use files::KeyFiles;
pub use password::{Password, Prompt};
use private::PrivateKey;
pub(crate) use public::{KeyAlgorithm, PublicKey, SignatureAlgorithm, format_oid};

/// A private key with its certificate chain, and the schemes that it signs with. Signatures are deterministic,
/// and `Debug` omits the key material.
pub struct SigningKey {
    private_key: PrivateKey,
    /// The leaf certificate, followed by its issuers.
    chain: Vec<Certificate>,
    origin: KeyOrigin,
    scheme_options: SchemeOptions,
}

/// The source of a key. `Display` formats it as a noun phrase for reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyOrigin {
    /// A key store.
    Store {
        /// The path of the key store.
        path: PathBuf,
        /// The key's alias.
        alias: String,
    },
    /// A private key file.
    File(PathBuf),
    /// dexsmith's debug key.
    Debug {
        /// The path of the PEM file.
        path: PathBuf,
        /// Whether the file was created while loading this key.
        created: bool,
    },
    /// Bytes in memory.
    Memory,
}

impl SigningKey {
    /// Parses the unencrypted `key` and its `certificates`, leaf first, all in DER. The key may be in PKCS#8 or in
    /// OpenSSL's traditional encoding.
    pub fn from_der(key: &[u8], certificates: &[impl AsRef<[u8]>]) -> Result<Self> {
        let key_error = |reason: &str| Error::invalid_operation(reason);
        let private_key = PrivateKey::parse(key)?;
        let chain: Option<Vec<_>> =
            certificates.iter().map(|der| Certificate::from_der(der.as_ref())).collect();
        let chain = chain.ok_or_else(|| key_error("the certificate is not in X.509 form"))?;
        let public_key =
            chain.first().ok_or_else(|| key_error("the key has no certificate"))?.parse_public_key();
        if public_key.map_err(|error| error.with_note("this is the certificate's public key"))?
            != private_key.to_public_key()
        {
            return Err(key_error("the certificate belongs to another key"));
        }
        Ok(Self { private_key, chain, origin: KeyOrigin::Memory, scheme_options: SchemeOptions::default() })
    }

    /// Sets the schemes that the key signs with.
    #[must_use]
    pub fn with_schemes(self, scheme_options: SchemeOptions) -> Self {
        Self { scheme_options, ..self }
    }

    /// The schemes that the key signs with.
    pub fn scheme_options(&self) -> SchemeOptions {
        self.scheme_options
    }

    /// The leaf certificate, which is embedded in signed APKs.
    pub fn certificate(&self) -> &Certificate {
        &self.chain[0]
    }

    /// The source that the key was loaded from.
    pub fn origin(&self) -> &KeyOrigin {
        &self.origin
    }

    pub(crate) fn chain(&self) -> &[Certificate] {
        &self.chain
    }

    pub(crate) fn algorithm(&self) -> KeyAlgorithm {
        self.private_key.algorithm()
    }

    pub(crate) fn sign(&self, digest_algorithm: DigestAlgorithm, message: &[u8]) -> Result<Vec<u8>> {
        self.private_key.sign(digest_algorithm, message)
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut key = f.debug_struct("SigningKey");
        key.field("certificate", self.certificate()).field("origin", &self.origin).finish_non_exhaustive()
    }
}

impl KeyOrigin {
    /// The path of the key store or key file that the caller specified.
    pub fn user_file(&self) -> Option<&Path> {
        match self {
            Self::Store { path, .. } | Self::File(path) => Some(path),
            Self::Debug { .. } | Self::Memory => None,
        }
    }
}

impl fmt::Display for KeyOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Store { path, alias } => write!(f, "key {alias:?} of {}", path.display()),
            Self::File(path) => write!(f, "key {}", path.display()),
            Self::Debug { path, created: false } => write!(f, "debug key {}", path.display()),
            Self::Debug { path, created: true } => write!(f, "new debug key {}", path.display()),
            Self::Memory => f.write_str("the given key"),
        }
    }
}

/// Returns the `AlgorithmIdentifier` for `oid`, with `NULL` parameters.
pub(crate) fn build_algorithm_identifier(oid: ObjectIdentifier) -> AlgorithmIdentifierRef<'static> {
    AlgorithmIdentifierRef { oid, parameters: Some(AnyRef::NULL) }
}
