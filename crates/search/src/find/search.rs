//! Queries, prepared for one app.

use dexsmith_analysis::ClasspathEntry;
use dexsmith_base::{Budget, InputSize};
use dexsmith_dex::{DexFile, Mutf8};
use foldhash::{HashMap, HashSet};

use super::inheritance::{InheritanceIndex, InheritanceIndexBuilder, InheritingClass};
use super::name_index::{NameIndex, NameKey};
use super::number::LiteralBits;
use super::resources::ResourceFields;
use super::strings::StringFilters;
use super::{DexStream, Filter, Matcher, Query};
use crate::{Program, Result};

/// Identifies a filter by its first occurrence. Equal filters of any number of queries are evaluated once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FilterId {
    pub query_index: u32,
    pub filter_index: u32,
}

/// The filters that involve one class.
#[derive(Debug, Default)]
pub(super) struct ClassFilters {
    /// The filters whose selector names the class without a wildcard.
    pub direct: NameIndex<FilterId>,
    /// The filters that select members which the class may inherit.
    pub inherited: NameIndex<(FilterId, InheritingClass)>,
    /// The [`Filter::Extends`] filters that the class matches.
    pub extends: Vec<FilterId>,
}

/// Any number of independent queries, which one pass over the code answers together.
#[derive(Debug)]
pub struct Search<'q> {
    queries: &'q [Query],
    /// The id of each filter of each query.
    pub(super) query_filters: Vec<Vec<FilterId>>,
    /// Each query, under that one of its filters which the fewest queries have.
    pub(super) queries_by_filter: HashMap<FilterId, Vec<usize>>,
    pub(super) has_member_filters: bool,
    pub(super) string_filters: StringFilters,
    pub(super) number_filters: HashMap<LiteralBits, Vec<FilterId>>,
    pub(super) resource_fields: ResourceFields,
    /// The filters on members whose selector has a wildcard in its class.
    pub(super) wildcard_filters: NameIndex<FilterId>,
    /// The filters that apply to each class, keyed by its descriptor.
    class_filters: HashMap<Box<[u8]>, ClassFilters>,
    /// `None` unless some class may inherit a selected member.
    pub(super) inheritance: Option<InheritanceIndex<'q>>,
}

impl<'q> Search<'q> {
    /// Prepares `queries` for `program` and its classpath.
    pub fn new(queries: &'q [Query], program: &Program<'q>) -> Result<Self> {
        Self::from_stream(queries, &program.files(), program.classpath())
    }

    /// Like [`new`](Self::new), for files that are not all in memory at once.
    pub fn from_stream(
        queries: &'q [Query],
        stream: &dyn DexStream,
        classpath: &[ClasspathEntry<'q>],
    ) -> Result<Self> {
        let _span = tracing::debug_span!("prepare_search").entered();
        let query_filters = assign_filter_ids(queries);
        let mut search = Self {
            queries,
            queries_by_filter: index_queries(&query_filters),
            query_filters,
            has_member_filters: enumerate_filters(queries)
                .any(|(_, filter)| filter.member_selector().is_some()),
            string_filters: StringFilters::new(enumerate_filters(queries))?,
            number_filters: HashMap::default(),
            resource_fields: ResourceFields::default(),
            wildcard_filters: NameIndex::default(),
            class_filters: HashMap::default(),
            inheritance: None,
        };
        for (filter_id, filter) in enumerate_filters(queries) {
            if let Filter::Number(number) = filter {
                number
                    .encodings()
                    .for_each(|bits| search.number_filters.entry(bits).or_default().push(filter_id));
            }
            let Some(selector) = filter.member_selector() else { continue };
            let Some(classes) = selector.exact_classes() else {
                search.wildcard_filters.insert(&NameKey::list_for_selector(selector, None), filter_id);
                continue;
            };
            for class in classes {
                let keys = NameKey::list_for_selector(selector, Some(class));
                search.class_filters_mut(class).direct.insert(&keys, filter_id);
            }
        }
        if Self::needs_hierarchy(queries) {
            search.add_subtype_filters(stream, classpath)?;
        }
        search.wildcard_filters.sort();
        for filters in search.class_filters.values_mut() {
            filters.direct.sort();
            filters.inherited.sort();
        }
        Ok(search)
    }

    /// Returns true if a query depends on inheritance, so that preparing it reads the app's DEX files.
    pub fn needs_hierarchy(queries: &[Query]) -> bool {
        enumerate_filters(queries).any(|(_, filter)| {
            filter.inheritable_member_selector().is_some() || matches!(filter, Filter::Extends(_))
        })
    }

    /// Builds the hierarchy, and registers each filter with the subtypes of the classes that it selects.
    fn add_subtype_filters(
        &mut self,
        stream: &dyn DexStream,
        classpath: &[ClasspathEntry<'q>],
    ) -> Result<()> {
        let (mut builder, mut needs_resolution) =
            (InheritanceIndexBuilder::read_headers(stream, classpath)?, false);
        for (filter_id, filter) in enumerate_filters(self.queries) {
            if let Filter::Extends(selector) = filter {
                for class in builder.find_subtypes(selector) {
                    self.class_filters_mut(builder.hierarchy.descriptor(class)).extends.push(filter_id);
                }
            } else if let Some(selector) = filter.inheritable_member_selector() {
                let keys = NameKey::list_for_selector(selector, None);
                for subtype in builder.add_selector(selector) {
                    self.class_filters_mut(builder.hierarchy.descriptor(subtype.class))
                        .inherited
                        .insert(&keys, (filter_id, subtype));
                    needs_resolution = true;
                }
            }
        }
        self.inheritance = needs_resolution.then(|| builder.read_members(self.queries.len())).transpose()?;
        Ok(())
    }

    /// Evaluates the queries against the pools of `dex`, which is one of the app's files or a fragment.
    pub fn create_matcher<'a>(&'a self, dex: &DexFile<'a>) -> Result<Matcher<'a>> {
        Matcher::new(self, dex)
    }

    /// Returns the queries in their original order.
    pub fn queries(&self) -> &'q [Query] {
        self.queries
    }

    pub(super) fn filter(&self, id: FilterId) -> &'q Filter {
        &self.queries[id.query_index as usize].filters[id.filter_index as usize]
    }

    pub(super) fn class_filters(&self, class: Mutf8<'_>) -> Option<&ClassFilters> {
        self.class_filters.get(class.as_bytes())
    }

    fn class_filters_mut(&mut self, class: Mutf8<'_>) -> &mut ClassFilters {
        self.class_filters.entry(class.as_bytes().into()).or_default()
    }
}

/// Returns a budget for reading `dex` once for each of `query_count` queries.
pub(super) fn create_budget(dex: &DexFile<'_>, query_count: usize) -> Budget {
    Budget::for_reading(dex.input_size().saturating_mul(query_count.max(1)))
}

/// Returns each distinct filter of `queries`, with its id.
pub(super) fn enumerate_filters(queries: &[Query]) -> impl Iterator<Item = (FilterId, &Filter)> {
    let mut filters = HashSet::default();
    enumerate_occurrences(queries).filter(move |&(_, filter)| filters.insert(filter))
}

fn enumerate_occurrences(queries: &[Query]) -> impl Iterator<Item = (FilterId, &Filter)> {
    (0..).zip(queries).flat_map(|(query_index, query)| {
        (0..)
            .zip(&query.filters)
            .map(move |(filter_index, filter)| (FilterId { query_index, filter_index }, filter))
    })
}

fn assign_filter_ids(queries: &[Query]) -> Vec<Vec<FilterId>> {
    let ids = HashMap::from_iter(enumerate_filters(queries).map(|(id, filter)| (filter, id)));
    queries.iter().map(|query| query.filters.iter().map(|filter| ids[filter]).collect()).collect()
}

/// Returns the value of [`Search::queries_by_filter`].
fn index_queries(query_filters: &[Vec<FilterId>]) -> HashMap<FilterId, Vec<usize>> {
    let (mut query_counts, mut queries) = (HashMap::<_, usize>::default(), HashMap::<_, Vec<_>>::default());
    query_filters.iter().flatten().for_each(|id| *query_counts.entry(id).or_default() += 1);
    for (query_index, filters) in query_filters.iter().enumerate() {
        if let Some(&rarest) = filters.iter().min_by_key(|id| query_counts[id]) {
            queries.entry(rarest).or_default().push(query_index);
        }
    }
    queries
}
