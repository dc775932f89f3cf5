//! Checks the names of added permissions against the platform's.

use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_analysis::platform::PlatformClass;
use dexsmith_apk::Changes;
use dexsmith_base::suggest::did_you_mean;
use dexsmith_base::{Diagnostic, DiagnosticCode, Mutf8};

use crate::{App, Error, ErrorKind, Result};

const PLATFORM_PREFIX: &str = "android.permission.";

impl App {
    /// Fails if one of `names` is short, and is neither the platform's nor the app's own. An unknown name in the
    /// platform's namespace is a warning, because it may be hidden or newer. `changes` are the base APK's, after the
    /// permissions were added.
    pub(crate) fn check_permission_names(&self, names: &[String], changes: &Changes<'_>) -> Result<()> {
        let class =
            PlatformClass::find(Mutf8::new(b"Landroid/Manifest$permission;")).filter(|_| !names.is_empty());
        let fields = class.into_iter().flat_map(|class| class.members(MemberKind::Field));
        let constants = Vec::from_iter(fields.map(|field| field.name().to_str_lossy()));
        for name in names {
            let is_short = !name.contains('.');
            let constant = match name.strip_prefix(PLATFORM_PREFIX) {
                None if is_short => name.to_ascii_uppercase(),
                Some(constant) if !constant.contains('.') => constant.to_owned(),
                _ => continue,
            };
            if constants.iter().any(|known| *known == constant) {
                continue;
            }
            let message = format!("{name} is not a known permission of the platform");
            let suggestion =
                did_you_mean(&constant, constants.iter().map(|known| &**known)).unwrap_or_default();
            if !is_short {
                self.warn(Diagnostic::warning(DiagnosticCode::NotFound, message).with_help(suggestion));
            } else if self.apks[0]
                .archive
                .read_manifest_after(changes)?
                .is_none_or(|edited| !edited.permissions.contains(name))
            {
                let help = format!(
                    "to request any other permission, write its full name, such as {PLATFORM_PREFIX}{constant}"
                );
                return Err(Error::new(ErrorKind::NotFound, message).with_help(suggestion).with_help(help));
            }
        }
        Ok(())
    }
}
