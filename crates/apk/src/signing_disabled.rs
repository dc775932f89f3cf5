//! Replaces the signing key when the `signing` feature is disabled, so that [`Signing`](crate::Signing) has the
//! same variants in every build.

use crate::rewrite::OutputEntry;
use crate::signatures::ArchiveSignatures;
use crate::zip::writer::Layout;
use crate::{Archive, Manifest, Result, Scheme, SchemeOptions};

/// Uninhabited, because the `signing` feature is disabled.
#[derive(Debug)]
pub enum SigningKey {}

impl SigningKey {
    /// The schemes that the key signs with.
    pub fn scheme_options(&self) -> SchemeOptions {
        match *self {}
    }

    pub(crate) fn build_v1_files<B>(
        &self,
        _: &Archive<B>,
        _: &[OutputEntry],
        _: &Manifest,
        _: &[Scheme],
    ) -> Result<Vec<(String, Vec<u8>)>> {
        match *self {}
    }

    pub(crate) fn sign_layout(&self, _: &Layout, _: &[Scheme]) -> Result<ArchiveSignatures> {
        match *self {}
    }
}
