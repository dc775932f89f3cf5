//! Names the constants in code that are resource IDs.

use std::sync::OnceLock;

use dexsmith_resources::framework;
use dexsmith_resources::table::APP_PACKAGE_ID;

use super::LoadedResources;
use crate::App;

/// Looks up the names of resource IDs. It reads the tables only when a constant could be one of their IDs.
pub(crate) struct ResourceNamer {
    app: App,
    resources: OnceLock<LoadedResources>,
}

impl ResourceNamer {
    /// Returns `None` unless `app` is an APK or a set of them.
    pub fn new(app: &App) -> Option<Self> {
        app.manifest().map(|_| Self { app: app.clone(), resources: OnceLock::new() })
    }

    /// Returns the reference to the resource `id`, such as `@string/app_name`. It is not escaped.
    pub fn find_reference(&self, id: u32) -> Option<String> {
        let [package_id, type_id, ..] = id.to_be_bytes().map(u32::from);
        if package_id == framework::PACKAGE_ID {
            return framework::find_by_id(id)
                .map(|resource| format!("@android:{}/{}", resource.type_name, resource.name));
        }
        if type_id == 0 || package_id != APP_PACKAGE_ID && (package_id == 0 || self.app.apks.len() == 1) {
            return None;
        }
        let resources = self.resources.get_or_init(|| self.app.load_resource_names());
        resources.get().find_name(id).map(|name| format!("@{name}"))
    }
}
