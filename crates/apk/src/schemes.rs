//! Selects the signature schemes of an output APK.

use crate::signatures::MIN_TARGET_SDK_FOR_V2;
use crate::{Error, Manifest, Result, Scheme};

/// Enables or disables each signature scheme, like apksigner's `--vN-signing-enabled`. `None` selects the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchemeOptions {
    /// v1. By default it is enabled if the app supports an API level that verifies no other enabled scheme.
    pub v1: Option<bool>,
    /// v2, which is enabled by default.
    pub v2: Option<bool>,
    /// v3, which is enabled by default.
    pub v3: Option<bool>,
    /// v4, a separate `.idsig` file for incremental installation. It is disabled by default.
    pub v4: Option<bool>,
}

dexsmith_base::impl_setters!(SchemeOptions {
    with_v1 => v1: Option<bool>,
    with_v2 => v2: Option<bool>,
    with_v3 => v3: Option<bool>,
    with_v4 => v4: Option<bool>,
});

impl SchemeOptions {
    /// Returns the enabled schemes for an app with `manifest`, in ascending order.
    pub(crate) fn select_schemes(self, manifest: &Manifest) -> Result<Vec<Scheme>> {
        let block_schemes = [(Scheme::V2, self.v2), (Scheme::V3, self.v3)];
        let mut schemes = Vec::from_iter(
            block_schemes.iter().filter(|(_, flag)| *flag != Some(false)).map(|&(scheme, _)| scheme),
        );
        if self.v4 == Some(true) {
            if schemes.is_empty() {
                return Err(Error::invalid_operation("a v4 signature requires a v2 or v3 signature"));
            }
            schemes.push(Scheme::V4);
        }
        if self.v1.unwrap_or(schemes.first().is_none_or(|oldest| oldest.min_sdk() > manifest.min_sdk)) {
            schemes.insert(0, Scheme::V1);
        }
        if schemes.is_empty() {
            return Err(Error::invalid_operation("every signature scheme is disabled"));
        }
        Ok(schemes)
    }
}

/// Describes the devices that reject an app with `manifest` that is signed with only `schemes`, if any do.
pub fn describe_missing_scheme(schemes: &[Scheme], manifest: &Manifest) -> Option<String> {
    let (oldest, Manifest { min_sdk, target_sdk, .. }) = (schemes.first()?.min_sdk(), manifest);
    // A split often omits `minSdkVersion`, and then has that of its base.
    let is_min_sdk_known = manifest.split.is_none() || *min_sdk > 1;
    if schemes == [Scheme::V1] && *target_sdk >= MIN_TARGET_SDK_FOR_V2 {
        Some(format!(
            "the app targets API level {target_sdk}, so it does not install from API level {MIN_TARGET_SDK_FOR_V2} \
             with only a v1 signature; enable v2"
        ))
    } else if oldest > *min_sdk && is_min_sdk_known {
        Some(format!(
            "the app's minSdk is {min_sdk}, but it does not install below API level {oldest}; enable v1"
        ))
    } else {
        None
    }
}
