//! Selects the format version of an output DEX.

use dexsmith_base::{Diagnostic, DiagnosticCode, Error, ErrorKind, Result};
use dexsmith_dex::{AccessFlags, Class, Method, MethodIdx, Requirement, SourceId, Version, required_version};
use foldhash::HashSet;

use super::Relinker;
use crate::EntryId;
use crate::source_map::Subject;

impl Relinker<'_, '_> {
    /// Returns `min_version`, or a higher version if new code in `classes` requires one. Fails if the target API
    /// level cannot load that version.
    pub(super) fn select_version(
        &self,
        entry_ids: &[EntryId],
        classes: &[Class],
        min_version: Version,
    ) -> Result<Version> {
        let transaction = self.transaction;
        let is_compatible =
            |source| transaction.code_is_unchanged && transaction.dex(source).version() <= min_version;
        let needs_scan = |source| transaction.is_new(source) && !is_compatible(source);
        let input_default_methods = self.collect_input_default_methods(entry_ids, classes)?;
        let had_code = |class_index: usize, method: &Method| {
            transaction.get_unchanged_location(entry_ids[class_index]).is_some()
                || is_compatible(method.source)
                || input_default_methods.contains(&(method.source, method.id))
        };
        let requirement = required_version(transaction.sources(), classes, needs_scan, had_code)?;
        let Some(requirement) = requirement.filter(|requirement| requirement.version > min_version) else {
            return Ok(min_version);
        };
        match self.min_api.filter(|&api| api < requirement.version.min_api()) {
            Some(api) => {
                let class_index = requirement.class_index;
                Err(self.create_api_level_error(
                    entry_ids[class_index],
                    &classes[class_index],
                    &requirement,
                    api,
                ))
            }
            None => Ok(requirement.version),
        }
    }

    /// Returns the methods with code that the changed interfaces among `classes` already had in the input.
    fn collect_input_default_methods(
        &self,
        entry_ids: &[EntryId],
        classes: &[Class],
    ) -> Result<HashSet<(SourceId, MethodIdx)>> {
        let (transaction, mut default_methods) = (self.transaction, HashSet::default());
        let is_interface = |class: &Class| class.access.contains(AccessFlags::INTERFACE);
        for (&id, class) in entry_ids.iter().zip(classes) {
            if is_interface(class)
                && transaction.get_unchanged_location(id).is_none()
                && let Some(location) = transaction.entries[id.0].input_location
                && let Some(input) = Some(transaction.program.class(location)?).filter(is_interface)
            {
                let with_code = input.methods.iter().filter(|method| method.code.is_some());
                default_methods.extend(with_code.map(|method| (method.source, method.id)));
            }
        }
        Ok(default_methods)
    }

    /// Returns the error for a `requirement` of `class` that API level `api` does not support.
    fn create_api_level_error(
        &self,
        id: EntryId,
        class: &Class,
        requirement: &Requirement,
        api: u32,
    ) -> Error {
        let (transaction, Requirement { version, feature, .. }) = (self.transaction, requirement);
        let api_source =
            if self.placement.min_sdk == Some(api) { "the app's minSdk" } else { "the stated API level" };
        let message = format!(
            "{feature} needs DEX {version}, which loads from API {}, but {api_source} is {api}",
            version.min_api()
        );
        let code = DiagnosticCode::ApiLevelTooLow { required: version.min_api() };
        let help = format!("do without it, or raise the minimum API level to {}", version.min_api());
        let method = requirement.method_index.map(|method_index| class.methods[method_index]);
        let subject = method.map_or(Subject::Class, |method| Subject::Method(method, requirement.address));
        let diagnostic = Diagnostic::error(code, message).with_help(help);
        match transaction.source_maps(id).locate(subject, diagnostic) {
            diagnostic if diagnostic.start().is_some() => diagnostic.into(),
            diagnostic => {
                let item = match method {
                    Some(method) => transaction.dex(method.source).item(method.id),
                    None => transaction.dex(class.source).item(class.ty),
                };
                Error::from_diagnostic(ErrorKind::InvalidOperation, diagnostic.in_item(item))
            }
        }
    }
}
