//! Password-based encryption: the schemes of PKCS#5, PKCS#12, Java's key stores and OpenSSL's PEM files.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit, StreamCipher};
use der::Decode;
use der::asn1::ObjectIdentifier;
use hmac::digest::block_api::BlockSizeUser;
use hmac::digest::{Digest, FixedOutputReset};
use hmac::{Mac, SimpleHmac};
use pkcs8::pkcs5::pbes2;
use pkcs12::kdf::{Pkcs12KeyType, derive_key};
use sha1::Sha1;
use zeroize::Zeroizing;

use super::ber::{Algorithm, Reader, is_sequence};
use super::digest::DigestAlgorithm;
use super::public::format_oid;
use crate::limits::{MAX_KDF_COST, MAX_SCRYPT_MEMORY};
use crate::{Error, Result};

pub type SecretBytes = Zeroizing<Vec<u8>>;

/// The scheme that protects the keys of a JKS store.
const JKS_KEY_PROTECTOR: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.42.2.17.1.1");

/// The schemes whose parameters are a salt and an iteration count.
const LEGACY_SCHEMES: [(ObjectIdentifier, Kdf, Cipher); 11] = {
    use DigestAlgorithm::{Md5, Sha1};
    const fn oid(text: &str) -> ObjectIdentifier {
        ObjectIdentifier::new_unwrap(text)
    }
    [
        (oid("1.2.840.113549.1.12.1.1"), Kdf::Pkcs12, Cipher::Rc4 { key_size: 16 }),
        (oid("1.2.840.113549.1.12.1.2"), Kdf::Pkcs12, Cipher::Rc4 { key_size: 5 }),
        (oid("1.2.840.113549.1.12.1.3"), Kdf::Pkcs12, Cipher::DesEde3),
        (oid("1.2.840.113549.1.12.1.4"), Kdf::Pkcs12, Cipher::DesEde2),
        (oid("1.2.840.113549.1.12.1.5"), Kdf::Pkcs12, Cipher::Rc2 { key_size: 16 }),
        (oid("1.2.840.113549.1.12.1.6"), Kdf::Pkcs12, Cipher::Rc2 { key_size: 5 }),
        (oid("1.2.840.113549.1.5.3"), Kdf::Pbkdf1(Md5), Cipher::Des),
        (oid("1.2.840.113549.1.5.6"), Kdf::Pbkdf1(Md5), Cipher::Rc2 { key_size: 8 }),
        (oid("1.2.840.113549.1.5.10"), Kdf::Pbkdf1(Sha1), Cipher::Des),
        (oid("1.2.840.113549.1.5.11"), Kdf::Pbkdf1(Sha1), Cipher::Rc2 { key_size: 8 }),
        (oid("1.3.6.1.4.1.42.2.19.1"), Kdf::Jceks, Cipher::DesEde3),
    ]
};

/// A symmetric cipher. The block ciphers are in CBC mode, with PKCS#7 padding.
#[derive(Clone, Copy)]
pub enum Cipher {
    Aes128,
    Aes192,
    Aes256,
    Des,
    DesEde2,
    DesEde3,
    Rc2 { key_size: usize },
    Rc4 { key_size: usize },
}

/// A key derivation function that yields a key and an 8-byte initialization vector.
#[derive(Clone, Copy)]
pub enum Kdf {
    /// RFC 7292, appendix B, with SHA-1.
    Pkcs12,
    /// RFC 8018, section 5.1.
    Pbkdf1(DigestAlgorithm),
    /// The function of Java's `PBEWithMD5AndTripleDES`.
    Jceks,
}

/// One interpretation of a password, in the two encodings that the schemes use.
pub struct EncodedPassword {
    pub utf8: SecretBytes,
    /// Big-endian UTF-16 with a NUL terminator, or empty for an absent password.
    pub bmp: SecretBytes,
}

/// The key derivation work that remains for loading one key, in iterations.
pub struct KdfBudget(u64);

impl EncodedPassword {
    /// Returns each interpretation of `password` that may have protected a file.
    pub fn list_candidates(password: &str) -> Vec<Self> {
        let encode = |text: &str| Self {
            utf8: text.as_bytes().to_vec().into(),
            bmp: Vec::from_iter(text.encode_utf16().chain([0]).flat_map(u16::to_be_bytes)).into(),
        };
        let mut candidates = vec![encode(password)];
        if password.is_empty() {
            // Bouncy Castle and OpenSSL may omit the terminator.
            candidates.push(Self::absent());
        } else if !password.is_ascii() {
            // keytool reads each byte of its standard input as one character. apksigner tries this form too.
            candidates.push(encode(&Zeroizing::new(password.bytes().map(char::from).collect::<String>())));
        }
        candidates
    }

    pub fn absent() -> Self {
        Self { utf8: Vec::new().into(), bmp: Vec::new().into() }
    }

    /// Big-endian UTF-16 without a terminator, which JKS uses.
    pub fn utf16(&self) -> &[u8] {
        self.bmp.strip_suffix(&[0, 0]).unwrap_or_default()
    }
}

impl KdfBudget {
    pub fn new() -> Self {
        Self(MAX_KDF_COST)
    }

    fn charge(&mut self, cost: u64) -> Result<()> {
        self.0 = self.0.checked_sub(cost).ok_or_else(|| {
            Error::limit_exceeded(format!("key derivation needs more than {MAX_KDF_COST} iterations"))
        })?;
        Ok(())
    }

    /// Derives `size` bytes from `password` with the function of RFC 7292, appendix B.
    fn derive_pkcs12_key<D: Digest + FixedOutputReset + BlockSizeUser>(
        &mut self,
        password: &EncodedPassword,
        (salt, iteration_count): (&[u8], u32),
        purpose: Pkcs12KeyType,
        size: usize,
    ) -> Result<SecretBytes> {
        self.charge(u64::from(iteration_count) * size.div_ceil(<D as Digest>::output_size()) as u64)?;
        let key = derive_key::<D>(&password.bmp, salt, purpose, iteration_count as i32, size);
        key.map(Zeroizing::new).map_err(|_| create_parameters_error())
    }

    /// Returns true if `mac` is the HMAC of `message` under a PKCS#12 key of `key_size` bytes.
    pub fn verify_pkcs12_mac<D: Digest + FixedOutputReset + BlockSizeUser>(
        &mut self,
        password: &EncodedPassword,
        salt_and_iteration_count: (&[u8], u32),
        key_size: usize,
        message: &[u8],
        mac: &[u8],
    ) -> Result<bool> {
        let key =
            self.derive_pkcs12_key::<D>(password, salt_and_iteration_count, Pkcs12KeyType::Mac, key_size)?;
        Ok(SimpleHmac::<D>::new_from_slice(&key)
            .is_ok_and(|hmac| hmac.chain_update(message).verify_slice(mac).is_ok()))
    }

    /// Decrypts a PKCS#8 `EncryptedPrivateKeyInfo`. Returns `None` if `password` is incorrect.
    pub fn decrypt_key(&mut self, encoded: &[u8], password: &EncodedPassword) -> Result<Option<SecretBytes>> {
        let (algorithm, ciphertext) = split_encrypted_key(encoded)
            .ok_or_else(|| Error::invalid_operation("the encrypted key is malformed"))?;
        self.decrypt_sequence(algorithm, &ciphertext, password)
    }

    /// Decrypts `ciphertext`, whose plaintext is one BER sequence. Returns `None` if `password` is incorrect.
    pub fn decrypt_sequence(
        &mut self,
        algorithm: Algorithm,
        ciphertext: &[u8],
        password: &EncodedPassword,
    ) -> Result<Option<SecretBytes>> {
        let plaintext = match algorithm.oid {
            JKS_KEY_PROTECTOR => decrypt_jks_key(ciphertext, password),
            pbes2::PBES2_OID => self.decrypt_pbes2(algorithm, ciphertext, password)?,
            oid => {
                let scheme = LEGACY_SCHEMES.iter().find(|scheme| scheme.0 == oid);
                let &(_, kdf, cipher) =
                    scheme.ok_or_else(|| create_unsupported_cipher_error(&format_oid(oid)))?;
                let mut fields = algorithm.parameters.ok_or_else(create_parameters_error)?.fields();
                let (salt, iteration_count) =
                    fields.read_octets().zip(fields.read_u32()).ok_or_else(create_parameters_error)?;
                self.decrypt_legacy(kdf, cipher, (&salt, iteration_count), ciphertext, password)?
            }
        };
        // An incorrect password yields valid padding once in 256 attempts, and a stream cipher has no padding.
        Ok(plaintext.filter(|plaintext| is_sequence(plaintext)))
    }

    fn decrypt_pbes2(
        &mut self,
        algorithm: Algorithm,
        ciphertext: &[u8],
        password: &EncodedPassword,
    ) -> Result<Option<SecretBytes>> {
        let encoded =
            algorithm.parameters.and_then(|value| value.to_der()).ok_or_else(create_parameters_error)?;
        let parameters = pbes2::Parameters::from_der(&encoded)
            .map_err(|error| create_unsupported_cipher_error(&format!("a variant of PBES2 ({error})")))?;
        if let Some(scrypt) = parameters.kdf.scrypt() {
            let [block_size, lane_count] = [scrypt.block_size, scrypt.parallelization].map(u64::from);
            // The table has `cost_parameter` blocks, and each lane one more. `block_size` is in units of 128 bytes.
            if scrypt.cost_parameter.saturating_add(lane_count).saturating_mul(block_size * 128)
                > MAX_SCRYPT_MEMORY
            {
                let limit = MAX_SCRYPT_MEMORY >> 30;
                return Err(Error::limit_exceeded(format!(
                    "key derivation needs more than {limit} GiB of memory"
                )));
            }
            self.charge(scrypt.cost_parameter * block_size * lane_count)?;
        }
        self.charge(parameters.kdf.pbkdf2().map_or(0, |pbkdf2| pbkdf2.iteration_count.into()))?;
        Ok(parameters.decrypt(&*password.utf8, ciphertext).ok().map(Zeroizing::new))
    }

    /// Decrypts `ciphertext` with a key from `kdf`. Returns `None` if the padding is invalid.
    pub fn decrypt_legacy(
        &mut self,
        kdf: Kdf,
        cipher: Cipher,
        parameters @ (salt, iteration_count): (&[u8], u32),
        ciphertext: &[u8],
        password: &EncodedPassword,
    ) -> Result<Option<SecretBytes>> {
        const IV_SIZE: usize = 8;
        let key_size = cipher.key_size();
        let mut iterate = |digest: DigestAlgorithm, seed: &[u8], suffix: &[u8]| {
            self.charge(iteration_count.into())?;
            let rehash = |state: SecretBytes, _| digest.digest_parts([&state[..], suffix]).into();
            Ok::<_, Error>((0..iteration_count).fold(Zeroizing::new(seed.to_vec()), rehash))
        };
        let parts = match kdf {
            Kdf::Pkcs12 => [
                self.derive_pkcs12_key::<Sha1>(password, parameters, Pkcs12KeyType::EncryptionKey, key_size)?,
                self.derive_pkcs12_key::<Sha1>(password, parameters, Pkcs12KeyType::Iv, IV_SIZE)?,
            ],
            Kdf::Pbkdf1(digest) => {
                [iterate(digest, &Zeroizing::new([&password.utf8, salt].concat()), &[])?, Vec::new().into()]
            }
            Kdf::Jceks => {
                let (first_half, second_half) = salt.split_at(salt.len() / 2);
                [
                    iterate(DigestAlgorithm::Md5, first_half, &password.utf8)?,
                    iterate(DigestAlgorithm::Md5, second_half, &password.utf8)?,
                ]
            }
        };
        let derived = Zeroizing::new([&parts[0][..], &parts[1]].concat());
        let (key, iv) =
            derived.get(..key_size + IV_SIZE).ok_or_else(create_parameters_error)?.split_at(key_size);
        Ok(cipher.decrypt(key, iv, ciphertext))
    }
}

impl Cipher {
    pub fn key_size(self) -> usize {
        match self {
            Self::Des => 8,
            Self::Aes128 | Self::DesEde2 => 16,
            Self::Aes192 | Self::DesEde3 => 24,
            Self::Aes256 => 32,
            Self::Rc2 { key_size } | Self::Rc4 { key_size } => key_size,
        }
    }

    /// Returns the plaintext, or `None` if its padding or the size of `iv` is invalid.
    pub fn decrypt(self, key: &[u8], iv: &[u8], ciphertext: &[u8]) -> Option<SecretBytes> {
        fn decrypt_cbc<C: BlockCipherDecrypt + KeyInit>(
            key: &[u8],
            iv: &[u8],
            data: &mut [u8],
        ) -> Option<usize> {
            Some(
                cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(data).ok()?.len(),
            )
        }
        let mut data = Zeroizing::new(ciphertext.to_vec());
        let size = match self {
            Self::Aes128 => decrypt_cbc::<aes::Aes128>(key, iv, &mut data)?,
            Self::Aes192 => decrypt_cbc::<aes::Aes192>(key, iv, &mut data)?,
            Self::Aes256 => decrypt_cbc::<aes::Aes256>(key, iv, &mut data)?,
            Self::Des => decrypt_cbc::<des::Des>(key, iv, &mut data)?,
            Self::DesEde2 => decrypt_cbc::<des::TdesEde2>(key, iv, &mut data)?,
            Self::DesEde3 => decrypt_cbc::<des::TdesEde3>(key, iv, &mut data)?,
            Self::Rc2 { .. } => decrypt_cbc::<rc2::Rc2>(key, iv, &mut data)?,
            Self::Rc4 { .. } => {
                rc4::Rc4::new_from_slice(key).ok()?.apply_keystream(&mut data);
                data.len()
            }
        };
        data.truncate(size);
        Some(data)
    }
}

/// Returns the algorithm and the ciphertext of `encoded`, or `None` if it is not an `EncryptedPrivateKeyInfo`.
pub fn split_encrypted_key(encoded: &[u8]) -> Option<(Algorithm<'_>, std::borrow::Cow<'_, [u8]>)> {
    let mut fields = Reader::new(encoded).read_sequence()?;
    Some((fields.read_algorithm()?, fields.read_octets()?))
}

fn decrypt_jks_key(data: &[u8], password: &EncodedPassword) -> Option<SecretBytes> {
    const DIGEST_SIZE: usize = 20;
    let hash = |data: &[u8]| DigestAlgorithm::Sha1.digest_parts([password.utf16(), data]);
    let (salt, rest) = data.split_first_chunk::<DIGEST_SIZE>()?;
    let (ciphertext, checksum) = rest.split_last_chunk::<DIGEST_SIZE>()?;
    // The key stream is a chain of SHA-1 digests, seeded with `salt`.
    let key_stream = std::iter::successors(Some(hash(salt)), |block| Some(hash(block))).flatten();
    let key = Zeroizing::new(Vec::from_iter(ciphertext.iter().zip(key_stream).map(|(byte, pad)| byte ^ pad)));
    (hash(&key) == checksum).then_some(key)
}

fn create_parameters_error() -> Error {
    Error::invalid_operation("the encryption parameters are malformed")
}

pub fn create_unsupported_cipher_error(name: &str) -> Error {
    Error::invalid_operation(format!("the encryption scheme is {name}, which is not supported")).with_help(
        "convert a key with `openssl pkcs8 -topk8 -v2 aes-256-cbc -in KEY -out key.pem`, or a key store with \
         `openssl pkcs12 -legacy -in STORE -out key-and-certificate.pem`",
    )
}
