//! Creates, reads and verifies APK signatures.

mod algorithm;
mod block;
mod content;
mod jar_manifest;
pub(crate) mod pkcs7;
mod v1;
mod v4;
mod verify;

use self::algorithm::ContentDigest;
use crate::limits::MAX_SIGNATURES;
use crate::signatures::{ArchiveSignatures, find_signing_block};
use crate::zip::writer::Layout;
use crate::{Archive, Certificate, Error, Result, Scheme, SigningKey};
pub use verify::SignatureVerification;

/// A signer of an APK.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer {
    /// The signer's leaf certificate.
    pub certificate: Certificate,
    /// The schemes that use this certificate, in ascending order.
    pub schemes: Vec<Scheme>,
}

impl<B: AsRef<[u8]>> Archive<B> {
    /// Returns the signers that the APK declares. The signatures are parsed, not verified.
    pub fn read_signers(&self) -> Result<Vec<Signer>> {
        let mut signatures = v1::read_certificates(self)?;
        if let Some(block) = find_signing_block(self.before_directory()) {
            signatures.extend(block::read_certificates(block)?);
        }
        if signatures.len() > MAX_SIGNATURES {
            return Err(create_signature_limit_error());
        }
        Ok(group_by_certificate(signatures))
    }
}

impl SigningKey {
    /// Signs `layout` with those of `schemes` that cover the whole archive.
    pub(crate) fn sign_layout(&self, layout: &Layout, schemes: &[Scheme]) -> Result<ArchiveSignatures> {
        if schemes == [Scheme::V1] {
            return Ok(ArchiveSignatures::default());
        }
        let _span = tracing::debug_span!("sign_v2_v3").entered();
        let end_record = layout.build_end_record(0)?;
        let sections = [layout.body.parts().collect(), vec![&layout.directory[..]], vec![&end_record[..]]];
        let digest = content::compute_content_digest(ContentDigest::ChunkedSha256, &sections);
        let block = block::build_signing_block(self, &digest, schemes)?;
        let build_v4 = || {
            let end_record = layout.build_end_record(block.len())?;
            v4::build_signature(
                self,
                &[&sections[0][..], &[&block, &layout.directory, &end_record]].concat(),
                &digest,
            )
        };
        let v4 = schemes.contains(&Scheme::V4).then(build_v4).transpose()?;
        Ok(ArchiveSignatures { block, v4 })
    }
}

/// Returns one signer for each certificate in `signatures`, which are in ascending order of their schemes.
fn group_by_certificate(signatures: Vec<(Scheme, Certificate)>) -> Vec<Signer> {
    let mut signers: Vec<Signer> = Vec::new();
    for (scheme, certificate) in signatures {
        match signers.iter_mut().find(|signer| signer.certificate == certificate) {
            Some(signer) if signer.schemes.contains(&scheme) => {}
            Some(signer) => signer.schemes.push(scheme),
            None => signers.push(Signer { certificate, schemes: vec![scheme] }),
        }
    }
    signers
}

fn create_signature_limit_error() -> Error {
    Error::limit_exceeded(format!("the APK has more than {MAX_SIGNATURES} signatures"))
}
