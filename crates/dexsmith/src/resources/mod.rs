//! Resources and other files: lists them, prints them, and finds their uses.

mod files;
mod names;
mod show;
mod uses;

use std::collections::BTreeSet;

use bytes::Bytes;
use dexsmith_apk::Changes;
use dexsmith_base::InFile;
pub use dexsmith_resources::print::Syntax;
use dexsmith_resources::table::Table;
use dexsmith_resources::{RESOURCES, ResourceSet, framework};
pub use dexsmith_search::ResourceSelector;
pub use files::FileInfo;
pub(crate) use files::format_xml;
pub(crate) use names::ResourceNamer;
pub use show::{Resource, ResourceInfo, ResourceValue};

use crate::{App, Error, ErrorKind, Result};

self_cell::self_cell!(
    /// The resource tables of an app, with the bytes that they borrow.
    pub(crate) struct LoadedResources {
        owner: Vec<(String, Bytes)>,
        #[covariant]
        dependent: ResourceSet,
    }
);

impl LoadedResources {
    /// Parses the app's `tables` and those of `frameworks`, each with its path for diagnostics.
    pub fn parse(tables: Vec<(String, Bytes)>, frameworks: Vec<(String, Bytes)>) -> Result<Self> {
        let own_count = tables.len();
        Self::try_new([tables, frameworks].concat(), |tables| {
            let tables = tables.iter().map(|(path, bytes)| Table::parse(bytes).in_file(path));
            let mut tables = tables.collect::<Result<Vec<_>>>()?;
            let frameworks = tables.split_off(own_count);
            Ok(ResourceSet::new(tables).with_frameworks(frameworks))
        })
    }

    /// Returns a set without tables, in which only the framework's resources have names.
    pub fn empty() -> Self {
        Self::new(Vec::new(), |_| ResourceSet::new(Vec::new()))
    }

    pub fn get(&self) -> &ResourceSet<'_> {
        self.borrow_dependent()
    }
}

impl App {
    /// Reads the resource table of each APK, with the edits so far.
    pub(crate) fn load_resources(&self) -> Result<LoadedResources> {
        self.load_resources_with(Vec::new())
    }

    /// Like [`load_resources`](Self::load_resources), with the tables of `frameworks`.
    pub(crate) fn load_resources_with(&self, frameworks: Vec<(String, Bytes)>) -> Result<LoadedResources> {
        LoadedResources::parse(self.read_tables(true)?, frameworks)
    }

    /// Reads the resource table of each APK as it was opened.
    pub(crate) fn load_original_resources(&self) -> Result<LoadedResources> {
        LoadedResources::parse(self.read_tables(false)?, Vec::new())
    }

    /// Like [`load_resources`](Self::load_resources), for an operation that needs only names. A malformed table is
    /// a warning, and references are then printed by ID.
    pub(crate) fn load_resource_names(&self) -> LoadedResources {
        self.load_resources().unwrap_or_else(|error| {
            self.warn(error.into_warning());
            LoadedResources::empty()
        })
    }

    pub(crate) fn read_tables(&self, is_edited: bool) -> Result<Vec<(String, Bytes)>> {
        let _span = tracing::debug_span!("read_resource_tables").entered();
        let (mut tables, no_changes) = (Vec::new(), Changes::new());
        let entries = self.apks.iter().filter_map(|apk| apk.archive.entry(RESOURCES));
        self.apks
            .first()
            .map(|base| base.archive.check_total_size(entries))
            .transpose()
            .in_file(self.name())?;
        for apk in &self.apks {
            let content =
                apk.read_entry_after(if is_edited { &apk.changes } else { &no_changes }, RESOURCES)?;
            tables.extend(content.map(|bytes| (format!("{}/{RESOURCES}", apk.path), bytes)));
        }
        Ok(tables)
    }

    /// Returns the IDs of the resources that `selector` matches. If there is none, the error suggests the nearest
    /// names.
    fn select_resources(
        &self,
        resources: &ResourceSet<'_>,
        selector: &ResourceSelector,
    ) -> Result<BTreeSet<u32>> {
        let entries = resources.list_resources()?;
        let own = entries.iter().filter(|entry| selector.matches(entry.id, entry.type_name(), &entry.name()));
        let list_framework = || selector.is_framework().then(framework::list_resources).into_iter().flatten();
        let public = list_framework()
            .filter(|resource| selector.matches(resource.id, resource.type_name, resource.name));
        let ids = BTreeSet::from_iter(own.map(|entry| entry.id).chain(public.map(|resource| resource.id)));
        if !ids.is_empty() {
            return Ok(ids);
        }
        let message =
            format_args!("no resource matches {}", dexsmith_base::Quoted(&selector.to_string())).to_string();
        let error = Error::new(ErrorKind::NotFound, message).in_file(self.name());
        if entries.is_empty() && !selector.is_framework() {
            return Err(error.with_note("the input has no resource table"));
        }
        let names: Vec<_> = match selector.is_framework() {
            _ if selector.as_id().is_some() => Vec::new(),
            true => list_framework()
                .map(|resource| format!("@android:{}/{}", resource.type_name, resource.name))
                .collect(),
            false => entries.iter().map(|entry| format!("@{}/{}", entry.type_name(), entry.name())).collect(),
        };
        Err(dexsmith_search::suggest_paths(error, &selector.to_string(), names.iter().map(String::as_str)))
    }
}
