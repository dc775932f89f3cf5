//! Verifies an APK's signatures for a range of API levels, with apksigner's rules.
//!
//! A violation is an [`Error`] whose code is a [`Rule`]. Verification stops at the first one, because later checks
//! would rely on data that is not authenticated.

mod block;
mod lineage;
mod v1;
mod v1_block;
mod v4;

use std::fmt::Display;
use std::ops::RangeInclusive;

use dexsmith_base::{Diagnostic, DiagnosticCode, Rule};

use self::block::{BlockVerifier, VerifiedSigner};
use super::{Signer, group_by_certificate};
use crate::res::attributes::Attr;
use crate::res::xml::Document;
use crate::signatures::{MAX_SDK, MIN_TARGET_SDK_FOR_V2};
use crate::{Archive, Certificate, Error, MANIFEST, Result, Scheme};

const TARGET_SANDBOX_VERSION: Attr = Attr::Android(0x0101_054c);
/// The API level that added `targetSandboxVersion`.
const MIN_SDK_FOR_SANDBOX: u32 = 26;
/// The number of v1 or v2 signers that Android accepts.
const MAX_SIGNERS: usize = 10;

/// The result of [`Archive::verify_signatures`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SignatureVerification {
    /// The reason that Android would reject the APK, as an error, and warnings.
    pub findings: Vec<Diagnostic>,
    /// The signers, each with the schemes that were verified. Empty if there is an error. A scheme that no API
    /// level in the range uses is not verified.
    pub signers: Vec<Signer>,
    /// The certificates that identify the app on the newest API level in the range, sorted by their encoding.
    pub current_certificates: Vec<Certificate>,
}

/// The API levels that must accept the APK.
#[derive(Clone, Copy)]
struct SdkRange {
    min: u32,
    max: u32,
}

/// The verified signers of each scheme. A scheme that is absent or unused has none.
#[derive(Default)]
struct VerifiedSchemes {
    v1: Vec<Certificate>,
    v2: Vec<VerifiedSigner>,
    v3: Vec<VerifiedSigner>,
    v31: Vec<VerifiedSigner>,
    v4: Vec<Certificate>,
}

impl<B: AsRef<[u8]> + Sync> Archive<B> {
    /// Verifies the signatures as each API level in `sdk_range` does, and `v4_signature`, the content of an
    /// `.idsig` file, if it is given. An invalid signature is a finding; the call fails only if `sdk_range` is empty
    /// or a limit is exceeded.
    pub fn verify_signatures(
        &self,
        sdk_range: RangeInclusive<u32>,
        v4_signature: Option<&[u8]>,
    ) -> Result<SignatureVerification> {
        let _span = tracing::debug_span!("verify_signatures").entered();
        let (min, max) = sdk_range.into_inner();
        if min > max {
            return Err(Error::invalid_operation(format!(
                "the minimum API level, {min}, exceeds the maximum, {max}"
            )));
        }
        let range = SdkRange { min: min.min(MAX_SDK), max: max.min(MAX_SDK) };
        let mut verification = SignatureVerification::default();
        match self.verify_schemes(range, v4_signature, &mut verification.findings) {
            Ok(schemes) => {
                verification.current_certificates = schemes.list_current_certificates();
                verification.signers = group_by_certificate(schemes.list_signatures());
            }
            Err(error) => match error.code() {
                DiagnosticCode::LimitExceeded => return Err(error),
                DiagnosticCode::Rule(_) => verification.findings.push(error.into_diagnostic()),
                // An entry that the signature depends on is unreadable.
                _ => verification
                    .findings
                    .push(error.with_code(Rule::MalformedSignature.into()).into_diagnostic()),
            },
        }
        Ok(verification)
    }

    fn verify_schemes(
        &self,
        range: SdkRange,
        v4_signature: Option<&[u8]>,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<VerifiedSchemes> {
        let mut verified = VerifiedSchemes::default();
        if let Some(mut verifier) = BlockVerifier::new(self, range) {
            verified.v31 = verifier.verify_v3(Scheme::V31, &[])?;
            verified.v3 = verifier.verify_v3(Scheme::V3, &verified.v31)?;
            if range.min < Scheme::V3.min_sdk() || verified.v3.is_empty() {
                verified.v2 = verifier.verify_v2(!verified.v3.is_empty())?;
            }
        }
        let has_block_scheme = !verified.v2.is_empty() || !verified.v3.is_empty();
        if range.min < Scheme::V2.min_sdk() || !has_block_scheme {
            verified.v1 = v1::verify(self, range, &verified, warnings)?;
        }
        verified.check_consistency()?;
        if let Some(file) = v4_signature {
            verified.v4 = v4::verify(self.bytes(), file, &verified)?;
        }
        let manifest =
            self.read_manifest()?.ok_or_else(|| Error::malformed("the archive has no manifest"))?;
        if !has_block_scheme {
            self.check_v1_is_sufficient(manifest.target_sdk, range)?;
        }
        Ok(verified)
    }

    fn check_v1_is_sufficient(&self, target_sdk: u32, range: SdkRange) -> Result<()> {
        let fail = |attribute, value| {
            let message =
                format!("{attribute} is {value}, which requires a v2 or v3 signature; the APK has only v1");
            Err(create_violation(Rule::SchemeMissing, message))
        };
        if (MIN_TARGET_SDK_FOR_V2..=range.max).contains(&target_sdk) {
            return fail("targetSdkVersion", target_sdk);
        }
        let manifest = self.entry(MANIFEST).map(|entry| self.read(entry)).transpose()?.unwrap_or_default();
        let document = Document::parse(&manifest)?;
        match document.get_value(document.root(), TARGET_SANDBOX_VERSION).and_then(|value| value.as_integer())
        {
            Some(version @ 2..) if range.max >= MIN_SDK_FOR_SANDBOX => fail("targetSandboxVersion", version),
            _ => Ok(()),
        }
    }
}

impl VerifiedSchemes {
    /// Fails unless the app has one identity on all API levels, apart from rotations that a lineage proves.
    fn check_consistency(&self) -> Result<()> {
        let mismatch = |reason| Err(create_violation(Rule::SignerMismatch, reason));
        let v2 = list_certificates(&self.v2);
        let is_subset = |left: &[Certificate], right: &[Certificate]| {
            left.iter().all(|certificate| right.contains(certificate))
        };
        if !self.v1.is_empty() && !v2.is_empty() && !(is_subset(&self.v1, &v2) && is_subset(&v2, &self.v1)) {
            return mismatch("the v1 and v2 signatures have different signers");
        }
        let lineage = lineage::merge_all(&self.v31)?.or(lineage::merge_all(&self.v3)?);
        let original_signers = if self.v1.is_empty() { &v2 } else { &self.v1 };
        match (&original_signers[..], &self.v3[..], lineage) {
            ([], ..) | (_, [], _) => Ok(()),
            ([original], _, Some(lineage)) if lineage.first() == Some(original) => Ok(()),
            ([_], _, Some(_)) => {
                mismatch("the v1 or v2 signer is not the oldest certificate of the v3 lineage")
            }
            ([original], [signer], None) if signer.certificate == *original => Ok(()),
            ([_], _, None) => mismatch("the v3 signer differs from the v1 or v2 signer, and has no lineage"),
            _ => mismatch("the APK has a v3 signature, which allows only one v1 or v2 signer"),
        }
    }

    fn list_current_certificates(&self) -> Vec<Certificate> {
        let mut certificates = match self.v31.last().or(self.v3.last()) {
            Some(signer) => vec![signer.certificate.clone()],
            None if self.v2.is_empty() => self.v1.clone(),
            None => list_certificates(&self.v2),
        };
        certificates.sort_by(|left, right| left.der().cmp(right.der()));
        certificates
    }

    fn list_signatures(self) -> Vec<(Scheme, Certificate)> {
        let [v2, v3, v31] = [&self.v2, &self.v3, &self.v31].map(|signers| list_certificates(signers));
        [(Scheme::V1, self.v1), (Scheme::V2, v2), (Scheme::V3, v3), (Scheme::V31, v31), (Scheme::V4, self.v4)]
            .into_iter()
            .flat_map(|(scheme, certificates)| {
                certificates.into_iter().map(move |certificate| (scheme, certificate))
            })
            .collect()
    }
}

fn list_certificates(signers: &[VerifiedSigner]) -> Vec<Certificate> {
    signers.iter().map(|signer| signer.certificate.clone()).collect()
}

fn create_violation(rule: Rule, message: impl Display) -> Error {
    Error::malformed(message).with_code(rule.into())
}

/// Returns the error for an APK without the signature of `scheme` that `declarer` declares.
fn create_stripped_error(declarer: impl Display, scheme: Scheme) -> Error {
    create_violation(
        Rule::SchemeStripped,
        format!("{declarer} declares a {scheme} signature, which is missing; it may have been stripped"),
    )
}
