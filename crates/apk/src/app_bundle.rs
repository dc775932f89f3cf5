//! Android App Bundles (`.aab`), the publishing format from which bundletool builds APKs.

use crate::error::create_entry_error;
use crate::res::xml::Document;
use crate::{Archive, Entry, Result, dex_name};

const BUNDLE_CONFIG: &str = "BundleConfig.pb";
/// The path of the manifest within a module.
const MODULE_MANIFEST: &str = "manifest/AndroidManifest.xml";
const BASE_MODULE: &str = "base";

impl<B: AsRef<[u8]>> Archive<B> {
    /// Returns true if the archive is an Android App Bundle.
    pub fn is_app_bundle(&self) -> bool {
        !self.is_apk() && self.entry(BUNDLE_CONFIG).is_some() && self.iter_modules().next().is_some()
    }

    /// Returns the DEX entries of an app bundle, such as `base/dex/classes.dex`: those of the base module, and then
    /// those of the other modules by name.
    pub fn list_module_dex_entries(&self) -> Vec<&Entry> {
        let mut modules = Vec::from_iter(self.iter_modules());
        modules.sort_by_key(|&module| (module != BASE_MODULE, module));
        let list_entries =
            |module| (0..).map_while(move |index| self.entry(&format!("{module}/dex/{}", dex_name(index))));
        modules.into_iter().flat_map(list_entries).collect()
    }

    /// Returns the manifest of an app bundle's base module, converted to binary XML.
    pub fn convert_module_manifest(&self) -> Result<Vec<u8>> {
        let name = format!("{BASE_MODULE}/{MODULE_MANIFEST}");
        let bytes = self
            .read_protobuf(&name)?
            .ok_or_else(|| create_entry_error(&name, "the archive has no such entry"))?;
        Ok(Document::parse_proto(&bytes).map_err(|error| create_entry_error(&name, error))?.to_bytes())
    }

    fn iter_modules(&self) -> impl Iterator<Item = &str> {
        let paths = self.entries().iter().filter_map(|entry| entry.name().split_once('/'));
        paths.filter(|&(_, path)| path == MODULE_MANIFEST).map(|(module, _)| module)
    }
}
