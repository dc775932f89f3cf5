//! Verifies a v4 signature against the APK and its v2, v3 and v3.1 signers.

use dexsmith_base::Rule;

use super::block::SignerName;
use super::{VerifiedSchemes, create_violation};
use crate::sign::algorithm::BlockAlgorithm;
use crate::sign::content::build_merkle_tree;
use crate::sign::v4::{V4Signature, encode_hashing_info, encode_signed_data};
use crate::{Certificate, Result, Scheme};

/// Verifies the `.idsig` file `file` of `apk`, and returns the certificates of its signers.
pub fn verify(apk: &[u8], file: &[u8], verified: &VerifiedSchemes) -> Result<Vec<Certificate>> {
    let signature = V4Signature::parse(file)
        .ok_or_else(|| create_violation(Rule::MalformedSignature, "the v4 signature file is malformed"))?;
    let tree = build_merkle_tree(&[apk], &[]);
    if signature.hashing_info != encode_hashing_info(&tree.root_hash)
        || signature.tree.is_some_and(|levels| levels != tree.levels)
    {
        return Err(create_violation(
            Rule::DigestMismatch,
            "the v4 signature's Merkle tree does not match the APK",
        ));
    }
    let counterparts = match (&verified.v2[..], &verified.v3[..], &verified.v31[..]) {
        (_, [v3], [v31]) => vec![v3, v31],
        (_, [signer], []) | ([signer], [], []) => vec![signer],
        _ => {
            let message = "a v4 signature requires a v2 or v3 signature with exactly one signer";
            return Err(create_violation(Rule::SchemeMissing, message));
        }
    };
    if signature.signers.len() != counterparts.len() {
        let (actual, expected) = (signature.signers.len(), counterparts.len());
        let message = format!("the v4 signature's signer count is {actual}, and the APK's is {expected}");
        return Err(create_violation(Rule::SignerMismatch, message));
    }
    let mut certificates = Vec::new();
    for (index, (signer, counterpart)) in signature.signers.iter().zip(counterparts).enumerate() {
        let name = SignerName { scheme: Scheme::V4, index };
        let algorithm = BlockAlgorithm::from_id(signer.algorithm_id)
            .ok_or_else(|| name.create_error(Rule::MalformedSignature, "its algorithm is unknown"))?;
        let signed_data = encode_signed_data(apk.len(), signature.hashing_info, signer.signed_fields);
        name.check_signature(signer.public_key, algorithm, &signed_data, signer.signature)?;
        let certificate = name.parse_certificates(&[signer.certificate], signer.public_key)?;
        if certificate != counterpart.certificate {
            return Err(
                name.create_error(Rule::SignerMismatch, "its certificate is not that of the APK's signer")
            );
        }
        if signer.apk_digest != counterpart.content_digest {
            return Err(
                name.create_error(Rule::DigestMismatch, "its content digest is not that of the APK's signer")
            );
        }
        certificates.push(certificate);
    }
    Ok(certificates)
}
