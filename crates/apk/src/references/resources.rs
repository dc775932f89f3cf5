//! The classes that layouts and other XML resources name.

use super::Role;
use super::site::{Site, SiteCollector, SiteLocation, is_class_name};
use crate::res::attributes::{self as attr, Attr};
use crate::res::pool::NONE;
use crate::res::xml::{Attribute, Document, NodeKind};

/// The resource types whose files have no required reference.
const PLAIN_TYPES: [&str; 6] = ["anim", "animator", "color", "font", "interpolator", "raw"];

/// The framework attributes that name code on any element.
const FRAMEWORK_ATTRIBUTES: [(Attr, Role); 7] = [
    (attr::FRAGMENT, Role::Fragment),
    (attr::ACTION_VIEW_CLASS, Role::ActionView),
    (attr::ACTION_PROVIDER_CLASS, Role::ActionProvider),
    (attr::TARGET_CLASS, Role::PossibleClass),
    (attr::SETTINGS_ACTIVITY, Role::PossibleClass),
    (attr::CONFIGURE, Role::PossibleClass),
    (attr::ON_CLICK, Role::ClickHandler),
];

/// The attributes of AndroidX that name a class on any element. Their resource IDs differ between apps.
const LIBRARY_ATTRIBUTES: [(&str, Role); 6] = [
    ("layout_behavior", Role::Behavior),
    ("layoutManager", Role::LayoutManager),
    ("fragment", Role::Fragment),
    ("actionViewClass", Role::ActionView),
    ("actionProviderClass", Role::ActionProvider),
    ("argType", Role::ArgumentType),
];

/// The elements that name a class in `class`.
const CLASS_ELEMENTS: [(&str, Role); 6] = [
    ("view", Role::View),
    ("drawable", Role::Drawable),
    ("transition", Role::Transition),
    ("pathMotion", Role::PathMotion),
    ("fragment", Role::Fragment),
    (FRAGMENT_CONTAINER, Role::Fragment),
];

/// The elements that name a class in `android:name`. An activity may belong to another app.
const NAME_ELEMENTS: [(&str, Role); 4] = [
    ("fragment", Role::Fragment),
    (FRAGMENT_CONTAINER, Role::Fragment),
    ("dialog", Role::Fragment),
    ("activity", Role::PossibleClass),
];

/// The endings, in lower case, of the names of other attributes whose value is a class.
const CLASS_ATTRIBUTE_SUFFIXES: [&str; 11] = [
    "class",
    "classname",
    "class_name",
    "activity",
    "service",
    "fragment",
    "behavior",
    "manager",
    "adapter",
    "factory",
    "inflater",
];

const FRAGMENT_CONTAINER: &str = "androidx.fragment.app.FragmentContainerView";

/// Returns true if the entry `name` may be an XML resource with references.
pub fn is_searched(name: &str, includes_optional: bool) -> bool {
    name.ends_with(".xml")
        && !name.starts_with("assets/")
        && (includes_optional || get_resource_type(name).is_none_or(|kind| !PLAIN_TYPES.contains(&kind)))
}

/// Returns `layout` for `res/layout-land/main.xml`. Optimized builds shorten their paths, and omit the type.
fn get_resource_type(name: &str) -> Option<&str> {
    name.strip_prefix("res/")?.split_once('/')?.0.split('-').next()
}

/// Adds the references of the XML resource in the entry `name` to `collector`.
pub fn collect_sites(collector: &mut SiteCollector, name: &str) {
    let document = collector.document;
    let tag_role = infer_tag_role(document, name);
    for element in document.elements() {
        collector.add_class(SiteLocation::Tag(element), tag_role);
        for (index, attribute) in document.element(element).attributes.iter().enumerate() {
            let location = SiteLocation::Attribute(element, index);
            match find_attribute_role(document, element, attribute) {
                Some(Role::ClickHandler) if let Some(method) = collector.read_text(location) => {
                    collector.push_site(Site::new(method.into_owned(), Role::ClickHandler, location));
                }
                Some(role) => collector.add_class(location, role),
                None if collector.finder.includes_optional && attribute.value.as_string_index().is_some() => {
                    let is_class = is_class_attribute(document, element, attribute);
                    collector.add_class(location, if is_class { Role::PossibleClass } else { Role::Text });
                }
                None => {}
            }
        }
    }
    for node in document.nodes.iter().take_while(|_| collector.finder.includes_optional) {
        if let NodeKind::Text { text, .. } = node.kind
            && let Some(text) = document.strings.get_name(text).filter(|text| is_class_name(text.trim()))
        {
            collector.push_site(Site::new(text.trim().to_owned(), Role::Text, SiteLocation::Text));
        }
    }
}

/// Returns the role of an element with a qualified name in `document`, which is the entry `name`.
fn infer_tag_role(document: &Document, name: &str) -> Role {
    let has_layout_width = |element| document.find_attribute(element, attr::LAYOUT_WIDTH).is_some();
    let is_preference_screen = || {
        let root_name = document.strings.get_name(document.element(document.root()).name).unwrap_or_default();
        root_name.ends_with("PreferenceScreen")
    };
    match get_resource_type(name) {
        Some("layout") => Role::View,
        Some("drawable" | "mipmap") => Role::Drawable,
        _ if is_preference_screen() => Role::Preference,
        Some("xml") => Role::CustomElement,
        _ if document.elements().any(has_layout_width) => Role::View,
        _ => Role::CustomElement,
    }
}

fn find_attribute_role(document: &Document, element: usize, attribute: &Attribute) -> Option<Role> {
    const FRAMEWORK_PACKAGE_ID: u32 = 0x01;
    let find_role = |roles: &[(&str, Role)], string_index| {
        roles.iter().find(|(name, _)| document.strings.equals(string_index, name)).map(|&(_, role)| role)
    };
    let (id, tag) = (document.get_resource_id(attribute), document.element(element).name);
    if attribute.value.as_string_index().or(attribute.value.as_reference()).is_none() {
        None
    } else if Attr::Android(id) == attr::NAME {
        find_role(&NAME_ELEMENTS, tag)
    } else if id >> 24 == FRAMEWORK_PACKAGE_ID {
        FRAMEWORK_ATTRIBUTES.iter().find(|&&(key, _)| key == Attr::Android(id)).map(|&(_, role)| role)
    } else if attribute.namespace == NONE && document.strings.equals(attribute.name, "class") {
        find_role(&CLASS_ELEMENTS, tag)
    } else {
        find_role(&LIBRARY_ATTRIBUTES, attribute.name)
    }
}

/// Returns true if the name of `attribute`, which has no known role, says that its value is a class. Any other value
/// may be a key or an action that code repeats, even if it equals the name of a class.
fn is_class_attribute(document: &Document, element: usize, attribute: &Attribute) -> bool {
    let name = document.strings.get_name(attribute.name).unwrap_or_default().to_ascii_lowercase();
    // Cordova registers a plug-in as `<param name="android-package" value="CLASS">`.
    let is_cordova_plugin =
        || document.get_name(element, Attr::Plain("name")).is_some_and(|key| key == "android-package");
    CLASS_ATTRIBUTE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || name == "value" && is_cordova_plugin()
}
