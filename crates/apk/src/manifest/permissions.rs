//! The permission requests of a manifest.

use super::{list_children, update_end_names};
use crate::limits::MAX_NAME_BYTES;
use crate::res::attributes::{self as attr, Attr};
use crate::res::xml::{Document, NodeChanges};
use crate::{Error, Result};

const REQUEST: &str = "uses-permission";

/// The elements that request a permission. Android ignores the last two below API level 23.
const REQUEST_ELEMENTS: [&str; 3] = [REQUEST, "uses-permission-sdk-23", "uses-permission-sdk-m"];

/// The attributes that restrict a request to some devices.
const CONDITIONS: [Attr; 4] =
    [attr::MIN_SDK_VERSION, attr::MAX_SDK_VERSION, attr::REQUIRED_FEATURE, attr::REQUIRED_NOT_FEATURE];

/// The constants of `android.Manifest.permission` whose values are outside `android.permission`, by namespace.
const OTHER_NAMESPACES: [(&str, &[&str]); 3] = [
    ("com.android.alarm.permission", &["SET_ALARM"]),
    ("com.android.launcher.permission", &["INSTALL_SHORTCUT", "UNINSTALL_SHORTCUT"]),
    ("com.android.voicemail.permission", &["ADD_VOICEMAIL", "READ_VOICEMAIL", "WRITE_VOICEMAIL"]),
];

/// Yields the elements of the manifest `document` that request a permission.
pub fn find_permission_requests(document: &Document) -> impl Iterator<Item = usize> {
    list_children(document, document.root())
        .filter(|&element| REQUEST_ELEMENTS.iter().any(|name| document.is_named(element, name)))
}

/// Returns true if an attribute or a child, such as `required-feature`, restricts `request` to some devices.
pub fn has_conditions(document: &Document, request: usize) -> bool {
    CONDITIONS.iter().any(|&condition| document.find_attribute(request, condition).is_some())
        || list_children(document, request).next().is_some()
}

/// Validates `name`, and expands the short name of a platform permission. A name that the manifest `document`
/// declares is returned unchanged.
pub fn qualify_name(document: &Document, name: &str) -> Result<String> {
    if name.is_empty()
        || name.len() > MAX_NAME_BYTES / 2
        || name.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',')
    {
        let example = "android.permission.INTERNET";
        return Err(Error::invalid_operation(format!(
            "{name:?} is not a permission name, such as {example}"
        )));
    }
    let mut declarations = document.find_children(document.root(), "permission");
    if name.contains('.') || declarations.any(|element| has_name(document, element, name)) {
        return Ok(name.to_owned());
    }
    let constant = name.to_ascii_uppercase();
    let other = OTHER_NAMESPACES.iter().find(|(_, constants)| constants.contains(&constant.as_str()));
    Ok(format!("{}.{constant}", other.map_or("android.permission", |(namespace, _)| namespace)))
}

/// Makes the manifest request the permission `name` on every device. Returns true if `document` changed, or
/// `None` if it has no request for that permission.
pub fn remove_conditions(document: &mut Document, name: &str) -> Option<bool> {
    let requests = Vec::from_iter(
        find_permission_requests(document).filter(|&element| has_name(document, element, name)),
    );
    if requests
        .iter()
        .any(|&request| document.is_named(request, REQUEST) && !has_conditions(document, request))
    {
        return Some(false);
    }
    // Android rejects two requests whose flags differ, so only one remains: that for the newest systems.
    let get_max_sdk = |&request: &usize| {
        document
            .get_value(request, attr::MAX_SDK_VERSION)
            .and_then(|value| value.as_integer())
            .unwrap_or(u32::MAX)
    };
    let kept = requests.iter().copied().max_by_key(get_max_sdk)?;
    let others = requests.iter().copied().filter(|&request| request != kept);
    let removed_elements = others.chain(list_children(document, kept)).collect();
    CONDITIONS.into_iter().for_each(|condition| _ = document.remove_attribute(kept, condition));
    document.element_mut(kept).name = document.intern_value(REQUEST).data;
    update_end_names(document);
    document.apply_changes(NodeChanges { removed_elements, ..NodeChanges::default() });
    Some(true)
}

fn has_name(document: &Document, element: usize, expected: &str) -> bool {
    document.get_name(element, attr::NAME).is_some_and(|name| name == expected)
}
