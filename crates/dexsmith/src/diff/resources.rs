//! Compares the resource tables and the binary XML files of two apps as source text.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use dexsmith_apk::limits::MAX_XML_SIZE;
use dexsmith_base::{InFile, try_collect_ordered};
use dexsmith_resources::ResourceSet;
use dexsmith_resources::print::{Syntax, print_entry};
use dexsmith_resources::table::Entry;
use dexsmith_resources::xml::is_binary_xml;
use rayon::prelude::*;

use super::entries::ArchiveEntry;
use super::unified::build_difference;
use super::{Difference, ItemKind};
use crate::resources::{LoadedResources, format_xml};
use crate::{App, Error, Result};

/// The resources of the old and the new app, which are read on first use.
pub(super) struct ResourcePair<'a> {
    apps: [&'a App; 2],
    resources: [OnceLock<Result<LoadedResources>>; 2],
}

impl<'a> ResourcePair<'a> {
    pub fn new(old: &'a App, new: &'a App) -> Self {
        Self { apps: [old, new], resources: Default::default() }
    }

    fn load(&self, side: usize) -> Result<&ResourceSet<'_>> {
        let loaded = self.resources[side].get_or_init(|| self.apps[side].load_original_resources());
        loaded.as_ref().map(LoadedResources::get).map_err(Error::clone)
    }

    /// Returns the difference between the old and the new version of `item`, unless either is not binary XML.
    pub fn compare_xml(&self, item: &str, entries: [Option<ArchiveEntry<'_>>; 2]) -> Option<Difference> {
        let mut texts = [None, None];
        for (side, (archive, entry)) in
            entries.into_iter().enumerate().filter_map(|(side, entry)| Some((side, entry?)))
        {
            let is_candidate = entry.name().ends_with(".xml") && entry.size() <= MAX_XML_SIZE;
            let bytes =
                is_candidate.then(|| archive.read(entry).ok())?.filter(|bytes| is_binary_xml(bytes))?;
            // Each file has its own budget, so that the result does not depend on the order of the threads.
            let resources = self.load(side).map_or_else(|_| ResourceSet::new(Vec::new()), ResourceSet::fork);
            texts[side] = Some(format_xml(&bytes, &resources, Syntax::Readable).ok()?);
        }
        Some(build_difference(
            ItemKind::Entry,
            item.to_owned(),
            texts.each_ref().map(Option::as_deref),
            false,
        ))
    }

    /// Returns the resources that differ, in name order. They are paired by name, so a changed ID does not count.
    pub fn compare_tables(&self) -> Result<Vec<Difference>> {
        let print_side = |side| print_resources(self.load(side)?).in_file(self.apps[side].name());
        let (old, new) = rayon::join(|| print_side(0), || print_side(1));
        let (old, new) = (old?, new?);
        let mut pairs = BTreeMap::<&str, [Option<&str>; 2]>::new();
        for (side, resources) in [&old, &new].into_iter().enumerate() {
            resources.iter().for_each(|(name, text)| pairs.entry(name).or_default()[side] = Some(text));
        }
        let changed = pairs.into_iter().filter(|(_, [old, new])| old != new);
        Ok(changed
            .map(|(name, texts)| build_difference(ItemKind::Resource, name.to_owned(), texts, false))
            .collect())
    }
}

/// Returns the reference and the text of each resource. Each value starts a line, after its qualifiers.
fn print_resources(resources: &ResourceSet<'_>) -> Result<Vec<(String, String)>> {
    let mut entries: Vec<_> = resources.entries().collect();
    entries.sort_by_key(|entry| (entry.id, entry.config()));
    let print_resource = |entries: &[Entry<'_>]| {
        let mut text = String::new();
        for entry in entries {
            let qualifiers =
                if entry.config().is_default() { "default".into() } else { entry.config().to_string() };
            text.extend([&qualifiers, ": ", &print_entry(resources, entry)?, "\n"]);
        }
        let name = resources.find_source_name(entries[0].id).map(|name| format!("@{name}"));
        Ok((name.unwrap_or_default(), text))
    };
    try_collect_ordered(entries.par_chunk_by(|a, b| a.id == b.id).map(print_resource))
}
