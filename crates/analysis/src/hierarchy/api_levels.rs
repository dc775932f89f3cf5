//! Finds the API level from which a class loads, or a reference resolves.

use super::{ClassId, ClassSource, Hierarchy, Signature};
use crate::platform::PlatformClass;

impl Hierarchy<'_> {
    /// Returns the lowest API level that has `class` or, if the app defines it, all its platform supertypes. Zero
    /// means that no level is known.
    pub fn find_class_api_level(&self, class: ClassId) -> u32 {
        self.iter_nearest_platform_classes(class).filter_map(PlatformClass::api_level).max().unwrap_or(0)
    }

    /// Returns the lowest API level at which `class` has a platform member with `signature`. `None` means that it
    /// has no such member in the public API.
    pub fn find_member_api_level(&self, class: ClassId, signature: Signature<'_>) -> Option<u32> {
        self.iter_nearest_platform_classes(class).filter_map(|class| class.find_api_level(signature)).min()
    }

    /// Returns `class` if it is only the platform's, and otherwise each platform class that is a direct supertype of
    /// `class` or of another of its supertypes. The platform's own supertypes vary between releases.
    fn iter_nearest_platform_classes(&self, class: ClassId) -> impl Iterator<Item = PlatformClass> {
        // An older release loads the app's copy of a class.
        let to_platform_class = |class: ClassId| {
            class
                .to_platform_class()
                .filter(|_| !matches!(self.source(class), ClassSource::App | ClassSource::ShadowedByPlatform))
        };
        let is_app_class = |class: &ClassId| class.to_platform_class().is_none();
        let roots = [class].into_iter().filter(is_app_class);
        let app_classes = roots.clone().chain(self.supertypes(roots).bounded().filter(is_app_class));
        let supertypes = app_classes.flat_map(|class| self.direct_supertypes(class).iter().copied());
        [class].into_iter().chain(supertypes).filter_map(to_platform_class)
    }
}
