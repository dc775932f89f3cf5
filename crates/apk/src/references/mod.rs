//! The references to code in an APK's other entries: the manifest, XML resources and service files. Android and its
//! libraries resolve them by reflection.

mod manifest;
mod rename;
mod resources;
mod services;
mod site;

use std::sync::{Arc, LazyLock};

use dexsmith_base::try_collect_ordered;
use foldhash::HashSet;
use rayon::prelude::*;

pub use self::rename::RenameCounts;
pub(crate) use self::site::qualify_component_name;
use self::site::{Site, SiteFinder};
use crate::limits::{MAX_SEARCHED_SIZE, MAX_XML_SIZE};
use crate::res::RESOURCES;
use crate::res::attributes::Attr;
use crate::res::table::Table;
use crate::res::value::Value;
use crate::res::xml::Document;
use crate::{Archive, Changes, Error, MANIFEST, Result};

/// What a [`CodeReference`] is used as, which determines the superclass and the constructor that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The `android:name` of `application`.
    Application,
    /// An `activity`.
    Activity,
    /// A `service`.
    Service,
    /// A `receiver`.
    Receiver,
    /// A `provider`.
    Provider,
    /// An `instrumentation`.
    Instrumentation,
    /// `android:backupAgent`.
    BackupAgent,
    /// `android:appComponentFactory`.
    ComponentFactory,
    /// `android:zygotePreloadName`.
    ZygotePreload,
    /// An initializer of AndroidX's App Startup.
    Initializer,
    /// An element of a layout.
    View,
    /// A fragment in a layout, a navigation graph or a preference screen.
    Fragment,
    /// An element of a preference screen.
    Preference,
    /// A custom drawable.
    Drawable,
    /// `layout_behavior`.
    Behavior,
    /// `layoutManager`.
    LayoutManager,
    /// `actionViewClass` of a menu item.
    ActionView,
    /// `actionProviderClass` of a menu item.
    ActionProvider,
    /// A custom transition.
    Transition,
    /// A transition's custom path motion.
    PathMotion,
    /// The type of a navigation argument.
    ArgumentType,
    /// An implementation in `META-INF/services`.
    ServiceProvider,
    /// An element with a qualified name in XML of an unknown type. It is a drawable if its class is one.
    CustomElement,
    /// A value that names a class if the app has one of that name, such as a library's plug-in in `meta-data`.
    PossibleClass,
    /// Any other string with the syntax of a qualified class name. It is never renamed.
    Text,
    /// `android:onClick`. This is the only role of a method, which is looked up in the view's context.
    ClickHandler,
}

/// When a [`CodeReference`] is resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LoadTime {
    /// Whenever the app's main process starts.
    Startup,
    /// When the component or the resource is used.
    OnDemand,
    /// Possibly never, or with a fallback: a disabled component, for example.
    Optional,
}

/// The name of a class or a method in an entry other than a DEX file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CodeReference {
    /// The fully qualified Java name of the class, such as `com.example.Main$Inner`, or the name of the method.
    pub name: String,
    /// What the name is used as.
    pub role: Role,
    /// When the name is resolved.
    pub load_time: LoadTime,
    /// The `android:splitName` of a component: the split whose class loader loads it.
    pub split: Option<String>,
    /// The name of the entry that contains the reference.
    pub entry: Arc<str>,
}

/// Which references [`Archive::find_code_references`] returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceScope<'a> {
    /// All references of all entries.
    All,
    /// The references that are not [`LoadTime::Optional`].
    Required,
    /// All references of these entries.
    Entries(&'a [&'a str]),
}

impl<B: AsRef<[u8]> + Sync> Archive<B> {
    /// Returns the distinct references of each entry in `scope`, with `changes` applied. The manifest's come first.
    /// Malformed and plain-text XML is skipped, because Android cannot load it either.
    pub fn find_code_references(
        &self,
        changes: &Changes,
        scope: ReferenceScope<'_>,
    ) -> Result<Vec<CodeReference>> {
        let names = self.list_referencing_entries(changes, scope)?;
        let references_by_entry =
            self.with_site_finder(changes, scope != ReferenceScope::Required, |finder| {
                try_collect_ordered(names.par_iter().with_min_len(16).map(|&name| {
                    let bytes = self.read_after(changes, name).unwrap_or_default().unwrap_or_default();
                    let sites = match services::get_interface_name(name) {
                        Some(interface) => services::find_sites(interface, &bytes),
                        None => Document::parse(&bytes)
                            .map_or(Ok(Vec::new()), |xml| finder.find_sites(name, &xml, bytes.len()))?,
                    };
                    Ok(convert_sites(name, sites))
                }))
            })?;
        Ok(references_by_entry.into_iter().flatten().collect())
    }

    /// Returns the names of the entries in `scope` that can contain references.
    pub(crate) fn list_referencing_entries<'a>(
        &'a self,
        changes: &'a Changes,
        scope: ReferenceScope<'_>,
    ) -> Result<Vec<&'a str>> {
        let selected_names = match scope {
            ReferenceScope::Entries(names) => Some(HashSet::from_iter(names.iter().copied())),
            ReferenceScope::All | ReferenceScope::Required => None,
        };
        let is_selected = |name: &str| {
            let has_references = match services::get_interface_name(name) {
                Some(_) => scope != ReferenceScope::Required,
                None => name == MANIFEST || resources::is_searched(name, scope != ReferenceScope::Required),
            };
            has_references && selected_names.as_ref().is_none_or(|names| names.contains(name))
        };
        let stored = self.entries().iter().map(|entry| (entry.name(), entry.size()));
        let unchanged = stored.filter(|&(name, _)| is_selected(name) && changes.get(name).is_none());
        let changed = changes.iter().filter_map(|(name, content)| Some((name, content?.len() as u64)));
        let mut entries = Vec::from_iter(unchanged.chain(changed.filter(|&(name, _)| is_selected(name))));
        entries.retain(|&(_, size)| size <= MAX_XML_SIZE);
        let total_size: u64 = entries.iter().map(|&(_, size)| size).sum();
        let limit = MAX_SEARCHED_SIZE.0 + MAX_SEARCHED_SIZE.1 * self.bytes().len() as u64;
        if total_size > limit {
            return Err(Error::limit_exceeded(format!(
                "the XML and service files inflate to {total_size} bytes; the limit is {limit}"
            )));
        }
        entries.sort_by_key(|&(name, _)| name != MANIFEST);
        Ok(entries.into_iter().map(|(name, _)| name).collect())
    }

    /// Calls `run` with a finder that reads the package name and the resource table when it first needs them.
    fn with_site_finder<T>(
        &self,
        changes: &Changes,
        includes_optional: bool,
        run: impl FnOnce(&SiteFinder) -> T,
    ) -> T {
        let package = LazyLock::new(|| {
            let bytes = self.read_xml_after(changes, MANIFEST).ok()??;
            let document = Document::parse(&bytes).ok()?;
            Some(document.get_name(document.root(), Attr::Plain("package"))?.into_owned())
        });
        let table_bytes = LazyLock::new(|| self.read_after(changes, RESOURCES).unwrap_or_default());
        let table = LazyLock::new(|| Table::parse(table_bytes.as_deref()?).ok());
        let resolve_string = |value: Value| {
            let table = table.as_ref()?;
            Some(table.strings.get_name(table.resolve(value)?.as_string_index()?)?.into_owned())
        };
        let get_package = || package.clone().unwrap_or_default();
        run(&SiteFinder { get_package: &get_package, resolve_string: &resolve_string, includes_optional })
    }
}

/// Returns the distinct references among the `sites` of the entry `name`.
fn convert_sites(name: &str, sites: Vec<Site>) -> Vec<CodeReference> {
    if sites.is_empty() {
        return Vec::new();
    }
    let (entry, mut seen) = (Arc::<str>::from(name), HashSet::default());
    let is_first =
        Vec::from_iter(sites.iter().map(|site| seen.insert((&site.name, site.role, site.load_time))));
    let distinct = sites.into_iter().zip(is_first).filter(|&(_, is_first)| is_first);
    let convert = |Site { name, role, load_time, split, .. }| CodeReference {
        name,
        role,
        load_time,
        split,
        entry: entry.clone(),
    };
    distinct.map(|(site, _)| convert(site)).collect()
}
