//! Follows a text or a resource to the resources, XML files and views that use it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use dexsmith_apk::MANIFEST;
use dexsmith_apk::limits::MAX_XML_SIZE;
use dexsmith_base::{InFile, escape_control_chars, try_collect_ordered};
use dexsmith_resources::attributes::ID;
use dexsmith_resources::pool::StringPool;
use dexsmith_resources::print::{print_start_tags, print_value};
use dexsmith_resources::table::{Content, Entry};
use dexsmith_resources::value::Value;
use dexsmith_resources::xml::{Attribute, Document, NodeKind, is_binary_xml};
use dexsmith_resources::{RESOURCES, ResourceName, ResourceSet};
use dexsmith_search::{Filter, Hit, Match, MatchKind, ResourceTarget, TextMatcher};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::app::ApkFile;
use crate::{App, Result};

/// The resources that a [`Filter::Text`] or a [`Filter::Resource`] leads to.
#[derive(Default)]
pub(crate) struct ResourceUses {
    /// The resources that code may load to match the filter.
    pub targets: Vec<ResourceTarget>,
    /// The matching resources and XML elements, each with the name of its entry.
    pub matches: Vec<(String, Match)>,
}

/// An XML entry, and the resources whose file it is.
struct XmlFile<'a> {
    apk: &'a ApkFile,
    name: String,
    resource_ids: Vec<u32>,
    bytes: Bytes,
}

/// Something that contains a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum User {
    Entry { entry_index: usize },
    Element { file_index: usize, element: usize },
}

/// The reverse references between resources and XML elements.
#[derive(Default)]
struct UseGraph {
    /// Each resource ID, with something that refers to it.
    references: Vec<(u32, User)>,
    /// The users that contain the text.
    text_users: Vec<User>,
}

impl App {
    /// Finds the uses of what `filter` names. For another kind of filter, it reads nothing and returns `None`.
    pub(crate) fn find_resource_uses(&self, filter: &Filter) -> Result<Option<ResourceUses>> {
        let (text, selector) = match filter {
            Filter::Text(pattern) => (Some(pattern.compile()?), None),
            Filter::Resource(selector) => (None, Some(selector)),
            _ => return Ok(None),
        };
        let _span = tracing::debug_span!("find_resource_uses").entered();
        let loaded = self.load_resources()?;
        let resources = loaded.get();
        let selected = match selector.map(|selector| self.select_resources(resources, selector)) {
            Some(Err(error)) if error.kind() == crate::ErrorKind::NotFound => {
                return Ok(Some(ResourceUses::default()));
            }
            selected => selected.transpose()?.unwrap_or_default(),
        };
        let entries: Vec<_> = resources.entries().collect();
        let files = self.read_xml_files(resources, &entries)?;
        // Android cannot load a malformed file either.
        let documents: Vec<_> = files.par_iter().map(|file| Document::parse(&file.bytes).ok()).collect();
        let finder = UseFinder {
            resources,
            text: text.as_ref(),
            entries: &entries,
            files: &files,
            documents: &documents,
        };
        finder.find_uses(selected).map(Some).in_file(self.name())
    }

    /// Returns the error for a [`Filter::Resource`] that matches no resource.
    pub(crate) fn check_resource_filter(&self, filter: &Filter) -> Result<Option<crate::Error>> {
        let Filter::Resource(selector) = filter else { return Ok(None) };
        Ok(self.select_resources(self.load_resources()?.get(), selector).err())
    }

    /// Reads each manifest, and each binary XML file that `entries` name.
    fn read_xml_files(&self, resources: &ResourceSet<'_>, entries: &[Entry<'_>]) -> Result<Vec<XmlFile<'_>>> {
        let mut ids_by_path = BTreeMap::from([(MANIFEST.to_owned(), Vec::new())]);
        for (entry, path) in entries.iter().filter_map(|entry| Some((entry, entry.get_file_path()?))) {
            resources.budget().charge_if_large(path.len())?;
            if entry.get_source_extension().is_some_and(|extension| extension == ".xml") {
                ids_by_path.entry(path.into_owned()).or_default().push(entry.id);
            }
        }
        let mut files = Vec::new();
        for apk in &self.apks {
            let stored = apk.archive.entries().iter().filter(|entry| ids_by_path.contains_key(entry.name()));
            apk.archive.check_total_size(stored.clone()).in_file(&apk.path)?;
            let names = stored.map(|entry| entry.name()).chain(apk.changes.iter().map(|(name, _)| name));
            let names =
                names.filter(|name| apk.get_entry_size(name).is_some_and(|size| size <= MAX_XML_SIZE));
            let named = BTreeMap::from_iter(names.filter_map(|name| ids_by_path.get_key_value(name)));
            files.par_extend(named.into_par_iter().filter_map(|(name, ids)| {
                let bytes =
                    apk.read_xml(name).ok()?.filter(|bytes| name == MANIFEST || is_binary_xml(bytes))?;
                resources.budget().add_input(bytes.len());
                Some(XmlFile { apk, name: name.clone(), resource_ids: ids.clone(), bytes })
            }));
        }
        Ok(files)
    }
}

struct UseFinder<'a> {
    resources: &'a ResourceSet<'a>,
    text: Option<&'a TextMatcher>,
    entries: &'a [Entry<'a>],
    files: &'a [XmlFile<'a>],
    documents: &'a [Option<Document<'a>>],
}

impl UseFinder<'_> {
    /// Follows references backward from `selected` and from the text. An alias, an array or a file passes a use on
    /// to its own users. A style or a view does not, since its users show something else.
    fn find_uses(&self, selected: BTreeSet<u32>) -> Result<ResourceUses> {
        let UseGraph { references, text_users: mut pending_users } = self.build_graph()?;
        let mut users_by_id = HashMap::<u32, Vec<User>>::default();
        references.into_iter().for_each(|(id, user)| users_by_id.entry(id).or_default().push(user));
        let (mut followed, mut ids) = (HashSet::default(), selected.clone());
        let (mut users, mut used_files) = (BTreeSet::new(), HashSet::default());
        let mut pending_ids = Vec::from_iter(selected.iter().copied());
        loop {
            for id in pending_ids.drain(..).filter(|&id| followed.insert(id)) {
                ids.insert(id);
                pending_users.extend(users_by_id.remove(&id).unwrap_or_default());
            }
            match pending_users.pop() {
                None => break,
                Some(user) if !users.insert(user) => {}
                Some(User::Entry { entry_index }) => match &self.entries[entry_index] {
                    entry if entry.type_name() == "style" => _ = ids.insert(entry.id),
                    entry => pending_ids.push(entry.id),
                },
                Some(User::Element { file_index, element }) => {
                    let document = self.get_document(file_index);
                    // A view that is only positioned relative to a selected one is not that view.
                    let is_id = |id| self.resources.find_name(id).is_some_and(|name| name.type_name == "id");
                    let mut values =
                        document.element(element).attributes.iter().map(|attribute| attribute.value);
                    if self.text.is_some()
                        || values.any(|value| {
                            value.as_resource_id().is_some_and(|id| followed.contains(&id) && !is_id(id))
                        })
                    {
                        ids.extend(document.get_value(element, ID).and_then(Value::as_reference));
                    }
                    if used_files.insert(file_index) {
                        pending_ids.extend(&self.files[file_index].resource_ids);
                    }
                }
            }
        }
        let selected_entries =
            (0..self.entries.len()).filter(|&index| selected.contains(&self.entries[index].id));
        users.extend(selected_entries.map(|entry_index| User::Entry { entry_index }));
        let create_target = |id| {
            let name = self.resources.find_name(id).filter(|name| name.package.is_none());
            ResourceTarget {
                id,
                name: name.map(|name| (name.type_name.into_owned(), name.name.into_owned())),
            }
        };
        let matches = self.describe_users(&users, &followed, &selected)?;
        Ok(ResourceUses { targets: ids.into_iter().map(create_target).collect(), matches })
    }

    fn get_document(&self, file_index: usize) -> &Document<'_> {
        self.documents[file_index].as_ref().expect("only a parsed file has elements")
    }

    /// Returns true if the string at `index` contains the text.
    fn is_matching_string(&self, strings: &StringPool<'_>, index: u32) -> Result<bool> {
        let Some(text) = self.text else { return Ok(false) };
        self.resources.budget().charge_if_large(strings.get_size(index))?;
        Ok(strings.get_string(index).is_some_and(|string| text.is_match(&string)))
    }

    fn add_value(
        &self,
        graph: &mut UseGraph,
        user: User,
        strings: &StringPool<'_>,
        value: Value,
    ) -> Result<()> {
        graph.references.extend(value.as_resource_id().map(|id| (id, user)));
        if let Some(index) = value.as_string_index()
            && self.is_matching_string(strings, index)?
        {
            graph.text_users.push(user);
        }
        Ok(())
    }

    fn build_graph(&self) -> Result<UseGraph> {
        let mut graph = UseGraph::default();
        for (entry_index, entry) in self.entries.iter().enumerate() {
            let user = User::Entry { entry_index };
            match entry.content {
                // The path of a file is not text on the screen.
                Content::Value(_) if entry.get_file_path().is_some_and(|path| path.contains('/')) => {}
                Content::Value(value) => self.add_value(&mut graph, user, entry.strings(), value)?,
                Content::Bag(bag) => {
                    self.resources
                        .budget()
                        .charge_if_large(bag.items().len() * 8 * size_of::<(u32, User)>())?;
                    graph.references.push((bag.parent, user));
                    for (key, value) in bag.items() {
                        graph.references.extend((entry.type_name() == "style").then_some((key, user)));
                        self.add_value(&mut graph, user, entry.strings(), value)?;
                    }
                }
            }
        }
        let file_graphs = self.documents.par_iter().enumerate().map(|(file_index, document)| {
            let (mut graph, mut open_elements) = (UseGraph::default(), Vec::new());
            let Some(document) = document else { return Ok(graph) };
            for (node_index, node) in document.nodes.iter().enumerate() {
                match &node.kind {
                    NodeKind::Start(element) => {
                        let user = User::Element { file_index, element: node_index };
                        open_elements.push(user);
                        for attribute in &element.attributes {
                            graph.references.push((document.get_resource_id(attribute), user));
                            self.add_value(&mut graph, user, &document.strings, attribute.value)?;
                        }
                    }
                    NodeKind::End { .. } => _ = open_elements.pop(),
                    NodeKind::Text { text, .. } if self.is_matching_string(&document.strings, *text)? => {
                        graph.text_users.extend(open_elements.last());
                    }
                    _ => {}
                }
            }
            Ok(graph)
        });
        for file_graph in try_collect_ordered(file_graphs)? {
            graph.references.extend(file_graph.references);
            graph.text_users.extend(file_graph.text_users);
        }
        Ok(graph)
    }

    /// Describes each resource and each XML file in `users`, with the values that contain the text or refer to one
    /// of `followed`. A resource in `selected` is described with all its values.
    fn describe_users(
        &self,
        users: &BTreeSet<User>,
        followed: &HashSet<u32>,
        selected: &BTreeSet<u32>,
    ) -> Result<Vec<(String, Match)>> {
        // If the budget is exhausted, the printer that follows fails.
        let is_use = |strings: &StringPool<'_>, value: Value| match value.as_string_index() {
            Some(index) => self.is_matching_string(strings, index).unwrap_or(true),
            None => value.as_resource_id().is_some_and(|id| followed.contains(&id)),
        };
        let (mut resource_matches, mut elements_by_file) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for &user in users {
            let entry = match user {
                User::Entry { entry_index } => &self.entries[entry_index],
                User::Element { file_index, element } => {
                    elements_by_file.entry(file_index).or_default().push(element);
                    continue;
                }
            };
            let item = escape_control_chars(format_args!("@{}", ResourceName::from_entry(entry)));
            let found = resource_matches.entry(entry.id).or_insert(Match {
                item,
                kind: MatchKind::Resource,
                hits: Vec::new(),
            });
            let values = match entry.content {
                Content::Value(_) if entry.type_name() == "id" && selected.contains(&entry.id) => Vec::new(),
                Content::Value(value) => vec![value],
                Content::Bag(bag) => {
                    let items = bag
                        .items()
                        .filter(|(key, value)| followed.contains(key) || is_use(entry.strings(), *value));
                    items.map(|(_, value)| value).collect()
                }
            };
            for value in values {
                found.hits.push(Hit::from_text(self.format_entry_value(entry, value)?));
            }
        }
        let mut matches =
            Vec::from_iter(resource_matches.into_values().map(|found| (RESOURCES.to_owned(), found)));
        for (file_index, elements) in elements_by_file {
            let (file, document) = (&self.files[file_index], self.get_document(file_index));
            let is_shown = |attribute: &Attribute| {
                let id = document.get_resource_id(attribute);
                dexsmith_resources::attributes::Attr::Android(id) == ID
                    || followed.contains(&id)
                    || is_use(&document.strings, attribute.value)
            };
            let hits = print_start_tags(document, elements, self.resources, is_shown)?
                .into_iter()
                .map(Hit::from_text);
            let path = format!("{}{}", file.apk.name_prefix(), file.name);
            let found =
                Match { item: escape_control_chars(&path), kind: MatchKind::Xml, hits: hits.collect() };
            matches.push((path, found));
        }
        self.resources.budget().check().map(|()| matches)
    }

    /// Formats `value` of `entry` on one line, followed by the qualifiers of its configuration.
    fn format_entry_value(&self, entry: &Entry<'_>, value: Value) -> Result<String> {
        let mut text = print_value(self.resources, entry, value)?;
        if value.as_string_index().is_some() {
            text = format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        }
        if !entry.config().is_default() {
            text = format!("{text} [{}]", entry.config());
        }
        Ok(escape_control_chars(text))
    }
}
