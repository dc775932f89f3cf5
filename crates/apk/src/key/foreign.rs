//! Identifies a file that is not in the expected format, for an error that names it and says how to convert it.

use base64ct::{Base64, Encoding};
use dexsmith_base::DiagnosticCode;
use zeroize::Zeroizing;

use super::ber::{Reader, is_sequence, tag};
use super::pbe::split_encrypted_key;
use super::read::decode_text;
use super::store::StoreFormat;
use super::{Certificate, PrivateKey, bks};
use crate::Error;

/// A marker that identifies a text format, the format's description, and the command that converts it.
const TEXT_FORMATS: [(&str, &str, &str); 6] = [
    (
        "BEGIN OPENSSH PRIVATE KEY",
        "an OpenSSH private key",
        "cp FILE key.pem && ssh-keygen -p -m PKCS8 -f key.pem",
    ),
    ("BEGIN SSH2 ENCRYPTED PRIVATE KEY", "an ssh.com private key", "ssh-keygen -i -f FILE > key.pem"),
    ("PuTTY-User-Key-File-", "a PuTTY private key", "puttygen FILE -O private-openssh -o key.pem"),
    ("BEGIN PGP PRIVATE KEY", "an OpenPGP private key", "gpg --dearmor < FILE | openpgp2pem > key.pem"),
    ("\"kty\"", "a JSON Web Key", "step crypto key format --pem --pkcs8 --out key.pem FILE"),
    ("version https://git-lfs.", "a Git LFS pointer", "git lfs pull"),
];

/// The magic of Microsoft's PVK format.
const PVK_MAGIC: [u8; 4] = 0xb0b5_f11e_u32.to_le_bytes();

/// Returns the error for `file`, which is not `expected`, a noun phrase such as `a private key`.
pub fn create_format_error(file: &[u8], expected: &str) -> Error {
    let create_error = |found: &str| Error::invalid_operation(format!("expected {expected}, found {found}"));
    if let Some((format, command)) = identify_convertible_format(file) {
        return create_error(format).with_help(format_args!("convert it with `{command}`"));
    }
    let text = decode_text(file);
    let found = if StoreFormat::detect(file).is_some() {
        "a key store"
    } else if text.contains("PRIVATE KEY-----") || PrivateKey::parse(file).is_ok() {
        "a private key file"
    } else if text.contains("CERTIFICATE-----") || Certificate::from_der(file).is_some() {
        "a certificate"
    } else if text.contains("PUBLIC KEY-----") || text.starts_with("ssh-") {
        return create_error("a public key");
    } else if file.is_empty() {
        return create_error("an empty file");
    } else if file[0] == tag::SEQUENCE && Reader::new(file).read_any().is_none() {
        return create_error("truncated or malformed ASN.1 data");
    } else {
        return create_error("data in an unknown format");
    };
    // The file is valid, but was given as another of the three kinds.
    create_error(found).with_code(DiagnosticCode::InvalidKeyOptions)
}

/// Returns the description of the format of `file`, and the command that converts it to a supported one.
fn identify_convertible_format(file: &[u8]) -> Option<(&'static str, String)> {
    let import_with_bouncy_castle = |store_type| {
        format!(
            "keytool -importkeystore -srckeystore FILE -srcstoretype {store_type} -destkeystore release.p12 \
             -providerpath bcprov.jar -providerclass org.bouncycastle.jce.provider.BouncyCastleProvider"
        )
    };
    let text = decode_text(file);
    let is_base64 = || {
        let decoded = Base64::decode_vec(&Zeroizing::new(text.split_whitespace().collect::<String>()));
        decoded
            .map(Zeroizing::new)
            .is_ok_and(|data| StoreFormat::detect(&data).is_some() || is_sequence(&data))
    };
    if let Some(&(_, format, command)) = TEXT_FORMATS.iter().find(|(marker, ..)| text.contains(marker)) {
        Some((format, command.into()))
    } else if file.starts_with(&PVK_MAGIC) {
        Some(("a Microsoft PVK key", "openssl rsa -inform PVK -in FILE -out key.pem".into()))
    } else if is_bcfks(file) {
        Some(("a BCFKS key store", import_with_bouncy_castle("BCFKS")))
    } else if bks::take_header(&mut &file[..]).is_some() && !bks::is_well_formed(file) {
        Some(("an UBER key store, or a malformed BKS one", import_with_bouncy_castle("UBER")))
    } else {
        is_base64().then(|| ("base64-encoded data", "base64 -d FILE > decoded".into()))
    }
}

/// Returns true if `file` starts like Bouncy Castle's `ObjectStore`, whose first field has the layout of an
/// encrypted key.
fn is_bcfks(file: &[u8]) -> bool {
    let first_field = Reader::new(file).read_sequence().and_then(|mut fields| fields.read_any());
    first_field.is_some_and(|field| split_encrypted_key(field.encoded).is_some())
}
