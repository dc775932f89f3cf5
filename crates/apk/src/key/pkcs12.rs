//! PKCS#12 key stores (RFC 7292).
//!
//! The structure is traversed here, and the `pkcs12` crate only derives keys: its decoders reject BER, which
//! Bouncy Castle, NSS and Windows write. Keys stay encrypted until one is selected, because each may have its own
//! password.

use std::borrow::Cow;

use const_oid::AssociatedOid;
use const_oid::db::rfc5911::{ID_DATA, ID_ENCRYPTED_DATA};
use der::asn1::ObjectIdentifier;
use foldhash::HashMap;
use pkcs12::{PKCS_12_CERT_BAG_OID, PKCS_12_KEY_BAG_OID, PKCS_12_PKCS8_KEY_BAG_OID, PKCS_12_X509_CERT_OID};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512, Sha512_224, Sha512_256};

use super::Certificate;
use super::ber::{Algorithm, Reader, Value, tag};
use super::pbe::{EncodedPassword, KdfBudget, create_unsupported_cipher_error};
use super::public::format_oid;
use super::store::{ProtectedKey, StoredKey, create_store_password_error, select_key};
use crate::{Error, Result};

pub const VERSION: u32 = 3;
const FRIENDLY_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.20");
const LOCAL_KEY_ID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.21");

/// A key or a certificate, with the attributes that associate the two.
struct Bag<T> {
    value: T,
    friendly_name: Option<String>,
    local_key_id: Option<Vec<u8>>,
}

#[derive(Default)]
struct Bags {
    keys: Vec<Bag<ProtectedKey>>,
    certificates: Vec<Bag<Vec<u8>>>,
}

struct MacData<'a> {
    algorithm: ObjectIdentifier,
    mac: Cow<'a, [u8]>,
    salt: Cow<'a, [u8]>,
    iteration_count: u32,
}

/// Reads the key named `alias`. Like Java, ignores the bytes after the store.
pub fn read_key(
    store: &[u8],
    passwords: &[EncodedPassword],
    alias: Option<&str>,
    budget: &mut KdfBudget,
) -> Result<StoredKey> {
    let (content, mac_data) = parse_pfx(store).ok_or_else(create_format_error)?;
    if let Some(mac_data) = mac_data {
        let mut results = passwords.iter().map(|password| mac_data.verify(&content, password, budget));
        results.find(|result| *result != Ok(false)).ok_or_else(create_store_password_error)??;
    }
    let mut bags = Bags::default();
    let mut safes = Reader::new(&content).read_sequence().ok_or_else(create_format_error)?;
    while !safes.is_empty() {
        let safe = safes.read_sequence().and_then(|mut fields| fields.read_typed_content());
        let parsed = match safe.ok_or_else(create_format_error)? {
            (ID_DATA, mut content) => content.read_octets().and_then(|octets| bags.parse(&octets)),
            (ID_ENCRYPTED_DATA, content) => {
                let (algorithm, ciphertext) =
                    parse_encrypted_data(content).ok_or_else(create_format_error)?;
                let decrypt =
                    |password| budget.decrypt_sequence(algorithm, &ciphertext, password).transpose();
                bags.parse(&passwords.iter().find_map(decrypt).ok_or_else(create_store_password_error)??)
            }
            (oid, _) => return Err(create_unsupported_cipher_error(&format_oid(oid))),
        };
        parsed.ok_or_else(create_format_error)?;
    }
    bags.select_key(alias)
}

/// Returns the encoded `AuthenticatedSafe` of `store`, and its MAC if it has one.
fn parse_pfx(store: &[u8]) -> Option<(Cow<'_, [u8]>, Option<MacData<'_>>)> {
    let mut fields = Reader::new(store).read_sequence()?;
    let _version = fields.read_u32()?;
    let (_, mut content) = fields.read_sequence()?.read_typed_content().filter(|(oid, _)| *oid == ID_DATA)?;
    let mac_data = if fields.is_empty() { None } else { Some(MacData::parse(fields.read_sequence()?)?) };
    Some((content.read_octets()?, mac_data))
}

fn parse_encrypted_data(mut content: Reader<'_>) -> Option<(Algorithm<'_>, Cow<'_, [u8]>)> {
    let mut fields = content.read_sequence()?;
    let _version = fields.read_u32()?;
    let mut fields = fields.read_sequence()?;
    let _content_type = fields.read_oid()?;
    Some((fields.read_algorithm()?, fields.read_any()?.to_octets()?))
}

impl<'a> MacData<'a> {
    fn parse(mut fields: Reader<'a>) -> Option<Self> {
        let mut digest_info = fields.read_sequence()?;
        Some(Self {
            algorithm: digest_info.read_algorithm()?.oid,
            mac: digest_info.read_octets()?,
            salt: fields.read_octets()?,
            iteration_count: if fields.is_empty() { 1 } else { fields.read_u32()? },
        })
    }

    fn verify(&self, content: &[u8], password: &EncodedPassword, budget: &mut KdfBudget) -> Result<bool> {
        macro_rules! verify_with_any_of {
            ($($hasher:ty),+) => {$(
                if self.algorithm == <$hasher>::OID {
                    let (parameters, key_size) = ((&*self.salt, self.iteration_count), <$hasher as sha2::Digest>::output_size());
                    return budget.verify_pkcs12_mac::<$hasher>(password, parameters, key_size, content, &self.mac);
                }
            )+};
        }
        verify_with_any_of!(Sha1, Sha224, Sha256, Sha384, Sha512, Sha512_224, Sha512_256);
        let name = format_oid(self.algorithm);
        Err(Error::invalid_operation(format!(
            "the key store's MAC algorithm is {name}, which is not supported"
        ))
        .with_help("convert it with `openssl pkcs12 -in STORE -out key-and-certificate.pem`"))
    }
}

impl Bags {
    /// Adds the keys and X.509 certificates of the `SafeContents` in `encoded`, and skips other bags.
    fn parse(&mut self, encoded: &[u8]) -> Option<()> {
        for bag in Reader::new(encoded).read_sequence()?.read_remaining()? {
            let mut fields = bag.fields();
            let (kind, mut content) = fields.read_typed_content()?;
            match kind {
                PKCS_12_KEY_BAG_OID => {
                    let key = ProtectedKey::Plain(content.read_any()?.encoded.to_vec().into());
                    self.keys.push(Bag::new(key, fields)?);
                }
                PKCS_12_PKCS8_KEY_BAG_OID => {
                    self.keys
                        .push(Bag::new(ProtectedKey::Pkcs8(content.read_any()?.encoded.to_vec()), fields)?);
                }
                PKCS_12_CERT_BAG_OID => {
                    if let (PKCS_12_X509_CERT_OID, mut content) =
                        content.read_sequence()?.read_typed_content()?
                    {
                        self.certificates.push(Bag::new(content.read_octets()?.into_owned(), fields)?);
                    }
                }
                _ => {}
            }
        }
        Some(())
    }

    fn select_key(self, alias: Option<&str>) -> Result<StoredKey> {
        let Self { keys, mut certificates } = self;
        // Like Java, numbers the keys that have no name.
        let mut numbers = (1u32..).map(|number| number.to_string());
        let keys = keys
            .into_iter()
            .filter_map(|key| Some((key.friendly_name.clone().or_else(|| numbers.next())?, key)));
        let (alias, key) = select_key(keys.collect(), |(alias, _)| alias, alias)?;

        let matches = |bag: &Bag<Vec<u8>>| {
            let has_id = key.local_key_id.is_some() && bag.local_key_id == key.local_key_id;
            (has_id, key.friendly_name.is_some() && bag.friendly_name == key.friendly_name)
        };
        // The best match by ID and then by name, or else the first certificate.
        let leaf_index = (0..certificates.len()).rev().max_by_key(|&index| matches(&certificates[index]));
        let leaf = leaf_index.map(|index| certificates.remove(index).value);
        let chain = leaf.map(|leaf| build_chain(leaf, &certificates)).unwrap_or_default();
        Ok(StoredKey { alias, chain, key: key.value })
    }
}

impl<T> Bag<T> {
    /// Creates a bag of `value` with the optional set of attributes in `fields`.
    fn new(value: T, mut fields: Reader) -> Option<Self> {
        let attributes = fields.read(tag::SET).map_or(Reader::new(&[]), Value::fields).read_attributes()?;
        let find_attribute = |oid: ObjectIdentifier| {
            attributes.iter().find(|attribute| attribute.oid == oid.as_bytes())?.values.first()?.to_octets()
        };
        Some(Self {
            value,
            friendly_name: find_attribute(FRIENDLY_NAME).map(|name| String::from_utf16be_lossy(&name)),
            local_key_id: find_attribute(LOCAL_KEY_ID).map(Cow::into_owned),
        })
    }
}

/// Returns `leaf`, followed by each of `others` that issued its predecessor.
fn build_chain(leaf: Vec<u8>, others: &[Bag<Vec<u8>>]) -> Vec<Vec<u8>> {
    let read_names =
        |der: &[u8]| Certificate::from_der(der).map(|certificate| certificate.encode_subject_and_issuer());
    let mut by_subject: HashMap<_, _> =
        others.iter().rev().filter_map(|bag| Some((read_names(&bag.value)?.0, &bag.value))).collect();
    let find_issuer = |certificate: &Vec<u8>| {
        let (_, issuer) = read_names(certificate).filter(|(subject, issuer)| subject != issuer)?;
        by_subject.remove(&issuer).cloned()
    };
    std::iter::successors(Some(leaf), find_issuer).collect()
}

fn create_format_error() -> Error {
    Error::invalid_operation("the PKCS#12 key store is malformed")
}
