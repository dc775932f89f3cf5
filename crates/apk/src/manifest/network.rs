//! Edits a network security config.
//!
//! A `domain-config` inherits each omitted setting from its parent, and ultimately from `base-config`. An
//! edit is therefore applied to `base-config` and to every element that overrides the setting.

use crate::limits::MAX_NETWORK_RULES;
use crate::res::attributes::Attr;
use crate::res::value::Value;
use crate::res::xml::Document;
use crate::{Error, ManifestEdits, Result};

const CLEARTEXT: Attr = Attr::Plain("cleartextTrafficPermitted");
const SOURCE: Attr = Attr::Plain("src");

/// Creates a config whose only setting is `cleartext`, if it is `Some`.
pub fn new_config(cleartext: Option<bool>) -> Document<'static> {
    let mut config = Document::new("network-security-config");
    if let Some(cleartext) = cleartext {
        let base = ensure_base_config(&mut config);
        config.set_attribute(base, CLEARTEXT, Value::boolean(cleartext));
    }
    config
}

/// Applies `edits` to `config`. Returns a description of each change.
pub fn apply_edits(config: &mut Document, edits: &ManifestEdits) -> Result<Vec<String>> {
    if find_elements(config, "domain-config").len() + find_elements(config, "trust-anchors").len()
        > MAX_NETWORK_RULES
    {
        return Err(Error::limit_exceeded(format!("it exceeds the limit of {MAX_NETWORK_RULES} rules")));
    }
    let mut descriptions = Vec::new();
    if edits.cleartext && allow_cleartext(config) {
        descriptions.push("allowed cleartext traffic".into());
    }
    if edits.trust_user_certs {
        if trust_user_certs(config) {
            descriptions.push("trusted user certificates".into());
        }
        match config.remove_all("pin-set") {
            0 => {}
            1 => descriptions.push("dropped 1 pin set".into()),
            count => descriptions.push(format!("dropped {count} pin sets")),
        }
        // Android exempts user certificates from certificate transparency only where the setting is omitted.
        if config.remove_all("certificateTransparency") > 0 {
            descriptions.push("dropped the certificate transparency settings".into());
        }
    }
    Ok(descriptions)
}

fn allow_cleartext(config: &mut Document) -> bool {
    let base = ensure_base_config(config);
    let mut rules = find_elements(config, "domain-config");
    rules.retain(|&rule| config.get_value(rule, CLEARTEXT).is_some());
    rules.push(base);
    rules
        .into_iter()
        .fold(false, |changed, rule| config.set_attribute(rule, CLEARTEXT, Value::boolean(true)) | changed)
}

fn trust_user_certs(config: &mut Document) -> bool {
    let base = ensure_base_config(config);
    if config.find_children(base, "trust-anchors").next().is_none() {
        // Explicit trust anchors replace the default, the system certificates, so list those too.
        let anchors = config.append_child(base, "trust-anchors");
        add_certificates(config, anchors, "system");
    }
    let mut changed = false;
    // Iterate in reverse, so that an insertion does not shift the remaining indices.
    for anchors in find_elements(config, "trust-anchors").into_iter().rev() {
        let is_user = |element| config.get_name(element, SOURCE).is_some_and(|source| source == "user");
        if !config.find_children(anchors, "certificates").any(is_user) {
            add_certificates(config, anchors, "user");
            changed = true;
        }
    }
    changed
}

fn add_certificates(config: &mut Document, anchors: usize, source: &str) {
    let certificates = config.append_child(anchors, "certificates");
    let source = config.intern_value(source);
    config.set_attribute(certificates, SOURCE, source);
}

fn ensure_base_config(config: &mut Document) -> usize {
    let root = config.root();
    let base = config.find_children(root, "base-config").next();
    base.unwrap_or_else(|| config.insert_before(root + 1, "base-config"))
}

fn find_elements(config: &Document, name: &str) -> Vec<usize> {
    config.elements().filter(|&element| config.is_named(element, name)).collect()
}
