//! The location and the syntax of a reference within one file.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::{LoadTime, Role};
use crate::limits::MAX_REFERENCED_NAMES_SIZE;
use crate::res::attributes::Attr;
use crate::res::pool::NONE;
use crate::res::value::Value;
use crate::res::xml::Document;
use crate::{Error, MANIFEST, Result};

/// One occurrence of a reference.
pub struct Site {
    pub name: String,
    pub role: Role,
    pub load_time: LoadTime,
    pub split: Option<String>,
    pub location: SiteLocation,
    /// The text before and after the name.
    pub affixes: (&'static str, &'static str),
    /// True if the text omits the app's package, as in `.Main`.
    pub is_relative: bool,
}

impl Site {
    pub fn new(name: String, role: Role, location: SiteLocation) -> Self {
        use Role::*;
        let load_time = match role {
            // Android replaces a missing component factory with its own.
            ComponentFactory | ServiceProvider | CustomElement | PossibleClass | Text | ClickHandler => {
                LoadTime::Optional
            }
            Application => LoadTime::Startup,
            _ => LoadTime::OnDemand,
        };
        Self { name, role, load_time, split: None, location, affixes: ("", ""), is_relative: false }
    }
}

/// Where a name is written.
#[derive(Clone, Copy)]
pub enum SiteLocation {
    /// In the name of the element with this index.
    Tag(usize),
    /// In the value of an attribute: the index of the element, and of the attribute within it.
    Attribute(usize, usize),
    /// In plain text.
    Text,
}

/// Finds the references in the binary XML files of one APK.
pub struct SiteFinder<'a> {
    pub get_package: &'a (dyn Fn() -> String + Sync),
    /// Resolves a reference to a string resource.
    pub resolve_string: &'a (dyn Fn(Value) -> Option<String> + Sync),
    /// If false, the references that are [`LoadTime::Optional`] are omitted.
    pub includes_optional: bool,
}

impl SiteFinder<'_> {
    /// Returns the references in `document`, which is the entry `name` and has `size` bytes.
    pub fn find_sites(&self, name: &str, document: &Document, size: usize) -> Result<Vec<Site>> {
        let limit = MAX_REFERENCED_NAMES_SIZE.0 + MAX_REFERENCED_NAMES_SIZE.1 * size;
        let mut collector = SiteCollector {
            finder: self,
            document,
            package: OnceCell::new(),
            sites: Vec::new(),
            remaining_bytes: Some(limit),
        };
        match name {
            MANIFEST => super::manifest::collect_sites(&mut collector),
            _ => super::resources::collect_sites(&mut collector, name),
        }
        let create_error = || {
            Error::limit_exceeded(format!("the class names in {name:?} exceed the limit of {limit} bytes"))
        };
        collector.remaining_bytes.ok_or_else(create_error)?;
        collector.sites.retain(|site| self.includes_optional || site.load_time != LoadTime::Optional);
        Ok(collector.sites)
    }
}

/// Collects the references of one document.
pub struct SiteCollector<'a> {
    pub finder: &'a SiteFinder<'a>,
    pub document: &'a Document<'a>,
    package: OnceCell<String>,
    sites: Vec<Site>,
    /// The total size of the names that may still be added. `None` once it is exceeded.
    remaining_bytes: Option<usize>,
}

impl<'a> SiteCollector<'a> {
    /// Returns the text at `location`. A reference to a string resource is resolved.
    pub fn read_text(&self, location: SiteLocation) -> Option<Cow<'a, str>> {
        let document = self.document;
        let attribute = match location {
            SiteLocation::Tag(element) => return document.strings.get_name(document.element(element).name),
            SiteLocation::Attribute(element, index) => document.element(element).attributes[index],
            SiteLocation::Text => return None,
        };
        let Some(string_index) = attribute.value.as_string_index() else {
            return attribute
                .value
                .as_reference()
                .and_then(|_| (self.finder.resolve_string)(attribute.value))
                .map(Cow::Owned);
        };
        // Android reads an attribute without a resource ID from its raw value.
        let is_raw = attribute.raw != NONE && document.get_resource_id(&attribute) == 0;
        document.strings.get_name(if is_raw { attribute.raw } else { string_index })
    }

    /// Returns the location of the attribute `key` of `element`.
    pub fn locate_attribute(&self, element: usize, key: Attr) -> Option<SiteLocation> {
        Some(SiteLocation::Attribute(element, self.document.find_attribute(element, key)?))
    }

    /// Adds the name at `location`, as the package parser reads it: both `.Main` and `Main` are relative.
    pub fn add_component(&mut self, location: SiteLocation, role: Role) -> Option<&mut Site> {
        let text = self.read_text(location).filter(|text| !text.is_empty())?;
        let (is_relative, name) = (is_relative_name(&text), self.qualify_name(text));
        self.push_site(Site { is_relative, ..Site::new(name, role, location) })
    }

    /// Adds the name at `location` if it is qualified or starts with a dot. Any other name is a built-in class, or
    /// not a class.
    pub fn add_class(&mut self, location: SiteLocation, role: Role) {
        const PREFIXES: [&str; 2] = ["com.google.firebase.components:", "backend:"];
        let Some(text) = self.read_text(location).filter(|text| text.contains('.')) else { return };
        let prefix = PREFIXES
            .into_iter()
            .find(|prefix| role == Role::PossibleClass && text.starts_with(prefix))
            .unwrap_or("");
        let suffix = if role == Role::ArgumentType && text.ends_with("[]") { "[]" } else { "" };
        let text = &text[prefix.len()..text.len() - suffix.len()];
        let (is_relative, name) = (is_relative_name(text), self.qualify_name(text.into()));
        if is_class_name(&name) {
            self.push_site(Site {
                affixes: (prefix, suffix),
                is_relative,
                ..Site::new(name, role, location)
            });
        }
    }

    pub fn push_site(&mut self, site: Site) -> Option<&mut Site> {
        self.charge(site.name.len())?;
        Some(self.sites.push_mut(site))
    }

    /// Counts `byte_count` against the size limit of the names. Returns `None` if the limit is exceeded.
    pub fn charge(&mut self, byte_count: usize) -> Option<()> {
        self.remaining_bytes = self.remaining_bytes?.checked_sub(byte_count);
        self.remaining_bytes.map(drop)
    }

    fn qualify_name(&self, name: Cow<'_, str>) -> String {
        if !is_relative_name(&name) {
            return name.into_owned();
        }
        qualify_component_name(self.package.get_or_init(self.finder.get_package), &name)
    }
}

fn is_relative_name(name: &str) -> bool {
    name.find('.').is_none_or(|index| index == 0)
}

/// Resolves `name` against `package`. Both `.Main` and `Main` are relative names.
pub fn qualify_component_name(package: &str, name: &str) -> String {
    match name.find('.') {
        Some(0) => format!("{package}{name}"),
        Some(_) => name.to_owned(),
        None => format!("{package}.{name}"),
    }
}

/// Returns true if `text` has the syntax of a qualified class name.
pub fn is_class_name(text: &str) -> bool {
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| !c.is_ascii_digit())
            && part.chars().all(|c| !c.is_ascii() || c.is_alphanumeric() || matches!(c, '_' | '$'))
    };
    text.contains('.') && text.split('.').all(is_identifier)
}
