//! The classes that a manifest names.

use super::site::SiteCollector;
use super::{LoadTime, Role};
use crate::manifest::list_children;
use crate::res::attributes::{self as attr, Attr};

const APPLICATION_ATTRIBUTES: [(Attr, Role); 5] = [
    (attr::NAME, Role::Application),
    (attr::APP_COMPONENT_FACTORY, Role::ComponentFactory),
    (attr::BACKUP_AGENT, Role::BackupAgent),
    (attr::ZYGOTE_PRELOAD_NAME, Role::ZygotePreload),
    (attr::MANAGE_SPACE_ACTIVITY, Role::PossibleClass),
];

/// The elements whose `android:name` is a class. That of an `activity-alias` is not.
const COMPONENTS: [(&str, Role); 4] = [
    ("activity", Role::Activity),
    ("service", Role::Service),
    ("receiver", Role::Receiver),
    ("provider", Role::Provider),
];

/// The value of a `meta-data` whose name is an initializer of AndroidX's App Startup.
const STARTUP_MARKER: &str = "androidx.startup";

/// Adds the references of a manifest to `collector`.
pub fn collect_sites(collector: &mut SiteCollector) {
    let document = collector.document;
    for element in document.find_children(document.root(), "instrumentation") {
        add_attribute(collector, element, attr::NAME, Role::Instrumentation);
    }
    let Some(application) = document.find_children(document.root(), "application").next() else { return };
    for (attribute, role) in APPLICATION_ATTRIBUTES {
        add_attribute(collector, application, attribute, role);
    }
    collect_meta_data(collector, application);
    for element in list_children(document, application) {
        if let Some(&(_, role)) = COMPONENTS.iter().find(|(name, _)| document.is_named(element, name)) {
            add_component(collector, element, role);
        }
        if collector.finder.includes_optional {
            add_attribute(collector, element, attr::TARGET_ACTIVITY, Role::PossibleClass);
            add_attribute(collector, element, attr::PARENT_ACTIVITY_NAME, Role::PossibleClass);
        }
        collect_meta_data(collector, element);
    }
}

fn add_attribute(collector: &mut SiteCollector, element: usize, attribute: Attr, role: Role) {
    if let Some(location) = collector.locate_attribute(element, attribute) {
        collector.add_component(location, role);
    }
}

fn add_component(collector: &mut SiteCollector, element: usize, role: Role) -> Option<()> {
    let document = collector.document;
    let split = document.get_name(element, attr::SPLIT_NAME).map(String::from);
    collector.charge(split.as_ref().map_or(0, String::len))?;
    let site = collector.add_component(collector.locate_attribute(element, attr::NAME)?, role)?;
    // A reference may disable the component on some devices.
    let is_enabled = document
        .get_value(element, attr::ENABLED)
        .is_none_or(|value| value.as_integer().is_some_and(|flag| flag != 0));
    if !is_enabled {
        site.load_time = LoadTime::Optional;
    } else if role == Role::Provider
        && split.is_none()
        && document.find_attribute(element, attr::PROCESS).is_none()
    {
        site.load_time = LoadTime::Startup;
    }
    site.split = split;
    Some(())
}

/// Adds the `meta-data` children of `parent`, in which libraries register their plug-in classes.
fn collect_meta_data(collector: &mut SiteCollector, parent: usize) {
    for element in collector.document.find_children(parent, "meta-data") {
        let [name, value] =
            [attr::NAME, attr::VALUE].map(|attribute| collector.locate_attribute(element, attribute));
        let is_initializer =
            collector.document.get_name(element, attr::VALUE).is_some_and(|value| value == STARTUP_MARKER);
        if is_initializer && let Some(name) = name {
            collector.add_class(name, Role::Initializer);
        } else if collector.finder.includes_optional {
            name.into_iter()
                .chain(value)
                .for_each(|location| collector.add_class(location, Role::PossibleClass));
        }
    }
}
