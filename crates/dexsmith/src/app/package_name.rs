//! Changes an app's package name, and reports the code that depends on the old one.

use dexsmith_apk::{MANIFEST, PackageChange, change_package};
use dexsmith_base::{Diagnostic, DiagnosticCode, pluralize};
use dexsmith_dex::Mutf8Buf;

#[cfg(feature = "signing")]
use super::ApkFile;
use crate::find::{Filter, MatchDetail, MatchKind, Pattern, Query};
use crate::limits::MAX_STALE_NAME_WARNINGS;
use crate::{App, Error, Result};

impl App {
    /// Gives the app the package name `name`, so that it installs beside the original. Returns a description of each
    /// change.
    ///
    /// Its authorities, permissions, task affinities and resource table follow. Classes keep their names, and code is
    /// not changed: each string in it that is one of the old names gets a [warning](Self::take_warnings).
    pub fn change_package(&mut self, name: &str) -> Result<Vec<String>> {
        self.get_base_apk()?;
        let create_error =
            || Error::invalid_operation("the input has no readable manifest").in_file(&self.name);
        let old = self.manifest().ok_or_else(create_error)?.package.clone();
        if old == name {
            let message = format!("the package is already {name}");
            self.warn(Diagnostic::warning(DiagnosticCode::NoEffect, message).in_file(&self.name));
            return Ok(Vec::new());
        }
        let mut edited = self.clone();
        let change = edited.edit_all_variants(|variant| variant.change_variant_package(&old, name))?;
        edited.warn_about_stale_names(&old, &change)?;
        *self = edited;
        let mut descriptions = vec![format!("renamed package {old} to {name}")];
        for (kind, names) in [("authority", &change.authorities), ("permission", &change.permissions)] {
            descriptions.extend(names.iter().map(|(old, new)| format!("renamed {kind} {old} to {new}")));
        }
        Ok(descriptions)
    }

    fn change_variant_package(&mut self, old: &str, new: &str) -> Result<PackageChange> {
        let apks = Vec::from_iter(self.iter_output_apks().map(|apk| (apk.path.as_str(), &*apk.archive)));
        let mut changes = Vec::from_iter(self.iter_output_apks().map(|apk| apk.changes.clone()));
        let program = self.load_program()?;
        let has_class = |name: &str| {
            program
                .find(Mutf8Buf::from(format!("L{};", name.replace('.', "/")).as_str()).as_mutf8())
                .is_some()
        };
        let change = change_package(&apks, &mut changes, (old, new), has_class)?;
        drop(program);
        for (apk, changes) in self.apks.iter_mut().chain(&mut self.on_demand_asset_packs).zip(changes) {
            apk.changes = changes;
            apk.refresh_manifest(MANIFEST);
        }
        Ok(change)
    }

    /// Warns about each string in code that is `old_package`, or one of the old names of `change`, or a URI with one.
    fn warn_about_stale_names(&self, old_package: &str, change: &PackageChange) -> Result<()> {
        let names = change
            .authorities
            .keys()
            .chain(change.permissions.keys())
            .map(String::as_str)
            .chain([old_package]);
        let names =
            Vec::from_iter(names.map(|name| Pattern::from_literal(name).as_str().to_owned())).join("|");
        let pattern = format!("^(content://|android\\.resource://|package:)?({names})($|[/?#;])").parse()?;
        let mut count = 0;
        self.find(&Query::from_iter([Filter::Regex(pattern)]), MatchDetail::Hits, |_, found| {
            for hit in found.hits.iter().filter(|_| matches!(found.kind, MatchKind::Code | MatchKind::Value))
            {
                count += 1;
                if count <= MAX_STALE_NAME_WARNINGS {
                    let message = format!("{} still names the original app: {}", found.item, hit.text);
                    let warning =
                        Diagnostic::warning(DiagnosticCode::OutputAdjusted, message).in_file(&self.name);
                    self.warn(warning.with_help("if it must name the copy, patch it with `.replace string`"));
                }
            }
            Ok(())
        })?;
        if count > MAX_STALE_NAME_WARNINGS {
            let strings =
                pluralize(count - MAX_STALE_NAME_WARNINGS, "more string names", "more strings name");
            self.warn(
                Diagnostic::warning(DiagnosticCode::OutputAdjusted, format!("{strings} the original app"))
                    .in_file(&self.name),
            );
        }
        Ok(())
    }
}

#[cfg(feature = "signing")]
impl ApkFile {
    /// Returns true if an edit has changed the package name, so that the output is no update of the input.
    pub(super) fn has_new_package(&self) -> bool {
        let original = self.changes.get(MANIFEST).and_then(|_| self.archive.read_manifest().ok()?);
        original.zip(self.manifest.as_ref()).is_some_and(|(old, new)| old.package != new.package)
    }
}
