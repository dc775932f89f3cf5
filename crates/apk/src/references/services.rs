//! The provider configuration files of `java.util.ServiceLoader`.

use super::Role;
use super::site::{Site, SiteLocation};

/// Each file in this directory is named after an interface, and lists its implementations.
const DIRECTORY: &str = "META-INF/services/";

/// Returns the interface whose implementations the entry `name` lists, if it is a service file.
pub fn get_interface_name(name: &str) -> Option<&str> {
    name.strip_prefix(DIRECTORY).filter(|interface| !interface.is_empty() && !interface.contains('/'))
}

/// The inverse of [`get_interface_name`].
pub fn format_entry_name(interface: &str) -> String {
    format!("{DIRECTORY}{interface}")
}

/// Returns the references of the service file for `interface`.
pub fn find_sites(interface: &str, content: &[u8]) -> Vec<Site> {
    let text = String::from_utf8_lossy(content);
    let mut seen = foldhash::HashSet::default();
    let providers = text.lines().map(get_class_name).filter(|&name| !name.is_empty() && seen.insert(name));
    let names = providers.map(|name| (name, Role::ServiceProvider)).chain([(interface, Role::PossibleClass)]);
    names.map(|(name, role)| Site::new(name.to_owned(), role, SiteLocation::Text)).collect()
}

/// Returns `line` with its class name replaced by the result of `rename`, if that is `Some`.
pub fn rename_provider(line: &[u8], rename: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let line = str::from_utf8(line).ok()?;
    let name = Some(get_class_name(line)).filter(|name| !name.is_empty())?;
    Some(line.replacen(name, &rename(name)?, 1))
}

/// Returns `line` without its comment and its surrounding whitespace.
fn get_class_name(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}
