//! PEM encoding. Like OpenSSL, the decoder accepts comments, any line ending and any line length.

use base64ct::{Base64, Encoding};
use zeroize::Zeroizing;

use super::ber::{is_sequence, tag};
use super::digest::DigestAlgorithm;
use super::pbe::{Cipher, SecretBytes, create_unsupported_cipher_error};
use super::read::decode_text;
use crate::{Error, Result};

/// The size of the prefix of the initialization vector that is also the salt.
const SALT_SIZE: usize = 8;

pub struct Block {
    /// The value of the `DEK-Info` header, which an encrypted traditional key has.
    pub encryption: Option<String>,
    pub data: SecretBytes,
}

/// Decodes the blocks of `file` whose label is one of `labels`. A BER file is one block.
pub fn decode_blocks(file: &[u8], labels: &[&str]) -> Vec<Block> {
    let text = decode_text(file);
    if !text.contains("-----BEGIN ") {
        let is_ber = file.first() == Some(&tag::SEQUENCE);
        let block = is_ber.then(|| Block { encryption: None, data: file.to_vec().into() });
        return Vec::from_iter(block);
    }
    let decode = |block: &str| {
        let (_, rest) = block.split_once("-----").filter(|(label, _)| labels.contains(label))?;
        let lines = rest.split_once("-----END ")?.0.split(['\r', '\n']);
        let encryption =
            lines.clone().find_map(|line| Some(line.trim().strip_prefix("DEK-Info:")?.trim().into()));
        let body = lines.filter(|line| !line.contains(':')).flat_map(str::split_whitespace);
        let data = Base64::decode_vec(&Zeroizing::new(body.collect::<String>())).ok()?.into();
        Some(Block { encryption, data })
    };
    text.split("-----BEGIN ").skip(1).filter_map(decode).collect()
}

pub fn encode_block(label: &str, der: &[u8]) -> Zeroizing<String> {
    let lines: Vec<_> = der.chunks(48).map(Base64::encode_string).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n")).into()
}

/// Decrypts the `data` of a block whose `DEK-Info` is `encryption`. Returns `None` if `password` is incorrect.
pub fn decrypt_block(encryption: &str, data: &[u8], password: &str) -> Result<Option<SecretBytes>> {
    let (name, iv) = encryption.split_once(',').unwrap_or((encryption, ""));
    let cipher = match name {
        "AES-128-CBC" => Cipher::Aes128,
        "AES-192-CBC" => Cipher::Aes192,
        "AES-256-CBC" => Cipher::Aes256,
        "DES-CBC" => Cipher::Des,
        "DES-EDE3-CBC" => Cipher::DesEde3,
        _ => return Err(create_unsupported_cipher_error(&format!("{name:.40}"))),
    };
    let iv = hex::decode(iv.trim()).ok().filter(|iv| iv.len() >= SALT_SIZE);
    let iv =
        iv.ok_or_else(|| Error::invalid_operation("the DEK-Info header has no valid initialization vector"))?;
    // OpenSSL's `EVP_BytesToKey`, with MD5 and one iteration.
    let hash = |previous: &[u8]| {
        DigestAlgorithm::Md5.digest_parts([previous, password.as_bytes(), &iv[..SALT_SIZE]])
    };
    let blocks = std::iter::successors(Some(hash(&[])), |previous| Some(hash(previous)));
    let key = Zeroizing::new(Vec::from_iter(blocks.flatten().take(cipher.key_size())));
    Ok(cipher.decrypt(&key, &iv, data).filter(|plaintext| is_sequence(plaintext)))
}

/// Returns true if a block with `label` starts in `file`, even a malformed one.
pub fn contains_label(file: &[u8], label: &str) -> bool {
    decode_text(file).contains(&format!("-----BEGIN {label}-----"))
}
