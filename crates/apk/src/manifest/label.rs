//! Changes the name under which Android shows an app.

use crate::res::attributes::{self as attr, Attr};
use crate::res::value::Value;
use crate::res::xml::Document;

/// `android:label`
const LABEL: Attr = Attr::Android(0x0101_0001);
const LAUNCHER_CATEGORIES: [&str; 2] =
    ["android.intent.category.LAUNCHER", "android.intent.category.LEANBACK_LAUNCHER"];

/// Sets the label of `application`, and of the launcher entries that represent the app: those that have the app's
/// label, or the first entry's. Returns true if `document` changed.
pub fn set_label(document: &mut Document, application: usize, label: Value) -> bool {
    let is_launcher_filter = |&filter: &usize| {
        let mut names = document
            .find_children(filter, "category")
            .filter_map(|category| document.get_name(category, attr::NAME));
        names.any(|name| LAUNCHER_CATEGORIES.contains(&&*name))
    };
    let (old_label, mut first_label, mut elements) =
        (document.get_value(application, LABEL), None, vec![application]);
    for activity in document.list_children(application) {
        for filter in document.find_children(activity, "intent-filter").filter(is_launcher_filter) {
            let [filter_label, activity_label] =
                [filter, activity].map(|element| document.get_value(element, LABEL));
            let shown_label = filter_label.or(activity_label).or(old_label);
            if *first_label.get_or_insert(shown_label) == shown_label || shown_label == old_label {
                elements.extend(filter_label.map(|_| filter));
                // An alias without a label has that of its target.
                let has_label = activity_label.is_some() || document.is_named(activity, "activity-alias");
                elements.extend(has_label.then_some(activity));
            }
        }
    }
    elements
        .into_iter()
        .fold(false, |is_changed, element| document.set_attribute(element, LABEL, label) | is_changed)
}
