//! The packages of the boot classpath.

use dexsmith_dex::{Mutf8, descriptor};

use super::PlatformClass;

/// Returns true if a device's boot classpath, which ART searches before the app, may contain a class with
/// this `descriptor`.
pub fn is_platform_name(descriptor: Mutf8<'_>) -> bool {
    const PLATFORM_PACKAGES: [&str; 12] = [
        "Ljava/",
        "Ljavax/",
        "Ljdk/",
        "Lsun/",
        "Ldalvik/",
        "Llibcore/",
        "Lcom/android/internal/",
        "Lorg/apache/http/",
        "Lorg/json/",
        "Lorg/w3c/dom/",
        "Lorg/xml/sax/",
        "Lorg/xmlpull/",
    ];
    const BUNDLED_LIBRARY_PACKAGES: [&str; 3] = ["support/", "arch/", "databinding/"];
    match descriptor.as_bytes().strip_prefix(b"Landroid/") {
        Some(rest) => !BUNDLED_LIBRARY_PACKAGES.iter().any(|package| rest.starts_with(package.as_bytes())),
        None => PLATFORM_PACKAGES.iter().any(|package| descriptor.as_bytes().starts_with(package.as_bytes())),
    }
}

/// Returns true if only the platform defines classes in the package of `class`. Libraries share some of the prefixes
/// that [`is_platform_name`] accepts, as `javax.inject` does.
pub fn is_in_platform_package(class: Mutf8<'_>) -> bool {
    let (_, class) = descriptor::split_array(class);
    let is_reserved = ["Landroid/", "Ldalvik/", "Ljava/"]
        .iter()
        .any(|prefix| class.as_bytes().starts_with(prefix.as_bytes()));
    is_platform_name(class)
        && (is_reserved
            || PlatformClass::all().any(|other| descriptor::is_same_package(other.descriptor(), class)))
}
