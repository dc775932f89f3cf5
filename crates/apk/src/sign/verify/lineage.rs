//! Verifies key rotation: a lineage of certificates, each signed with the key of its predecessor.

use dexsmith_base::Rule;

use super::block::{SignerName, VerifiedSigner};
use super::create_violation;
use crate::limits::MAX_SIGNATURES;
use crate::sign::algorithm::BlockAlgorithm;
use crate::sign::block::{parse_list, take_prefixed, take_u32};
use crate::sign::create_signature_limit_error;
use crate::{Certificate, Result};

const VERSION: u32 = 1;

struct Node<'a> {
    certificate: Certificate,
    /// The encoding of `certificate` and `algorithm_id`.
    signed_data: &'a [u8],
    /// The predecessor's signature of `signed_data`, and its algorithm.
    signature: &'a [u8],
    algorithm_id: u32,
    /// The algorithm with which this node's key signs the next node.
    next_algorithm_id: u32,
}

/// Verifies the `proof` of rotation of the signer `name`, which has `certificate`. Returns the certificates of the
/// lineage, oldest first.
pub fn verify(name: SignerName, proof: &[u8], certificate: &Certificate) -> Result<Vec<Certificate>> {
    let fail = |reason: &str| Err(name.create_error(Rule::InvalidLineage, reason));
    let Some(nodes) = parse_nodes(proof) else { return fail("its lineage is malformed") };
    if nodes.len() > MAX_SIGNATURES {
        return Err(create_signature_limit_error());
    }
    for (index, [parent, node]) in nodes.array_windows().enumerate() {
        let algorithm = BlockAlgorithm::from_id(node.algorithm_id)
            .filter(|_| node.algorithm_id == parent.next_algorithm_id);
        let is_valid =
            algorithm.zip(parent.certificate.parse_public_key().ok()).is_some_and(|(algorithm, key)| {
                key.verify(algorithm.signature, node.signed_data, node.signature)
            });
        if !is_valid {
            return fail(&format!(
                "certificate #{} of its lineage is not signed by its predecessor",
                index + 2
            ));
        }
        if nodes[..=index].iter().any(|earlier| earlier.certificate == node.certificate) {
            return fail(&format!("certificate #{} of its lineage repeats an earlier one", index + 2));
        }
    }
    if nodes.last().is_none_or(|node| node.certificate != *certificate) {
        return fail("its lineage does not end with its certificate");
    }
    Ok(nodes.into_iter().map(|node| node.certificate).collect())
}

fn parse_nodes(mut proof: &[u8]) -> Option<Vec<Node<'_>>> {
    take_u32(&mut proof).filter(|&version| version == VERSION)?;
    parse_list(proof, |mut bytes| {
        let signed_data = take_prefixed(&mut bytes)?;
        let (_capabilities, next_algorithm_id) = (take_u32(&mut bytes)?, take_u32(&mut bytes)?);
        let fields = &mut &signed_data[..];
        let (certificate, algorithm_id) = (Certificate::from_der(take_prefixed(fields)?)?, take_u32(fields)?);
        Some(Node {
            certificate,
            signed_data,
            signature: take_prefixed(&mut bytes)?,
            algorithm_id,
            next_algorithm_id,
        })
    })
}

/// Returns the one history that contains the lineages of all `signers`, or `None` if they declare none. `signers`
/// are in the order of their API levels.
pub fn merge_all(signers: &[VerifiedSigner]) -> Result<Option<Vec<Certificate>>> {
    let lineages = Vec::from_iter(
        signers.iter().map(|signer| &signer.lineage[..]).filter(|lineage| !lineage.is_empty()),
    );
    let Some((first, rest)) = lineages.split_first() else { return Ok(None) };
    let merge_either_way =
        |merged: Vec<_>, next: &&[_]| merge(&merged, next).or_else(|| merge(next, &merged));
    let merged = rest.iter().try_fold(first.to_vec(), merge_either_way);
    let merged = merged.filter(|_| lineages.is_sorted_by_key(|lineage| lineage.len()));
    merged
        .map(Some)
        .ok_or_else(|| create_violation(Rule::InvalidLineage, "the signers' lineages contradict each other"))
}

/// Returns `older` extended with `newer`, if `newer` starts inside `older` and they agree where they overlap.
fn merge(older: &[Certificate], newer: &[Certificate]) -> Option<Vec<Certificate>> {
    let overlap = &older[older.iter().position(|certificate| Some(certificate) == newer.first())?..];
    let agree = overlap.iter().zip(newer).all(|(left, right)| left == right);
    agree.then(|| [older, newer.get(overlap.len()..).unwrap_or_default()].concat())
}
