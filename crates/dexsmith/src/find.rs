//! Searches a whole app, with only a few of its DEX files in memory at a time.

use std::sync::OnceLock;

use dexsmith_analysis::{ClassDefLocation, Dex};
use dexsmith_base::{InFile, escape_control_chars};
use dexsmith_dex::{DexFile, MethodIdx};
use dexsmith_search::{DexStream, DexVisitor, ItemKind};
pub use dexsmith_search::{Filter, Hit, Match, MatchDetail, MatchKind, Number, Pattern, Query};
use foldhash::HashSet;

use crate::app::{ContentCache, LoadedClasses, run_pipeline};
use crate::browse::{Class, Method, Program};
use crate::limits::MAX_CACHED_DEX_SIZE;
use crate::resources::ResourceNamer;
use crate::{App, Error, Result, Selector};

/// Any number of independent queries, evaluated together in one pass over the code.
///
/// [`App::find`] is the simple way to run one query.
#[derive(Debug)]
pub struct Search<'q>(dexsmith_search::Search<'q>);

impl<'q> Search<'q> {
    /// Prepares `queries` for the program whose [`files`](Program::files) are given. A program has no resources,
    /// so [`Filter::Text`] matches only strings, and [`Filter::Resource`] nothing.
    pub fn new(queries: &'q [Query], files: &[DexFile<'_>]) -> Result<Self> {
        dexsmith_search::Search::from_stream(queries, &files, &[]).map(Self)
    }

    /// Like [`new`](Self::new), but also resolves references in the [classpath](App::set_classpath) of `program`.
    pub fn for_program(queries: &'q [Query], program: &'q Program) -> Result<Self> {
        dexsmith_search::Search::new(queries, program.index()).map(Self)
    }

    /// Returns, for each query, the methods of `program` that match all its filters, in file order. A query
    /// without filters matches nothing.
    pub fn methods(&self, program: &Program) -> Result<Vec<Vec<Method>>> {
        let read_methods = |matches: Vec<(ClassDefLocation, MethodIdx)>| {
            let mut methods = Vec::with_capacity(matches.len());
            for in_class in matches.chunk_by(|a, b| a.0 == b.0) {
                let ids: HashSet<_> = in_class.iter().map(|&(_, id)| id).collect();
                let declared = Class::read(program, in_class[0].0)?.methods();
                methods.extend(declared.filter(|method| ids.contains(&method.raw().id)));
            }
            Ok(methods)
        };
        self.0.find_methods(program.index())?.into_iter().map(read_methods).collect()
    }
}

impl App {
    /// Calls `visit` with each match of `query` in file order, and the name of its DEX. Duplicate class
    /// definitions that Android never loads are skipped.
    ///
    /// If the only filter is [`Filter::Text`] or [`Filter::Resource`], the matching resources and XML files come
    /// first, each with the name of its entry.
    ///
    /// ```no_run
    /// use dexsmith::find::{MatchDetail, Filter, Query};
    ///
    /// let app = dexsmith::App::open("app.apk")?;
    /// let query = Query::from_iter([Filter::String("token".into()), Filter::Calls("android.util.Log".parse()?)]);
    /// app.find(&query, MatchDetail::Methods, |_dex, found| Ok(println!("{}", found.item)))?;
    /// # Ok::<(), dexsmith::Error>(())
    /// ```
    pub fn find(
        &self,
        query: &Query,
        detail: MatchDetail,
        mut visit: impl FnMut(&str, Match) -> Result<()> + Send,
    ) -> Result<()> {
        if query.filters.is_empty() {
            return Err(Error::invalid_operation("a search needs at least one filter"));
        }
        let queries = std::slice::from_ref(query);
        let contents = ContentCache::with_max_size(
            self,
            if dexsmith_search::Search::needs_hierarchy(queries) { MAX_CACHED_DEX_SIZE } else { 0 },
        );
        let mut search = dexsmith_search::Search::from_stream(queries, &contents, &self.open_classpath()?)?;
        for (filter_index, filter) in query.filters.iter().enumerate() {
            let Some(uses) = self.find_resource_uses(filter)? else { continue };
            search.add_resource_targets(0, filter_index, &uses.targets);
            // Only code can match several filters.
            if detail == MatchDetail::Hits && query.filters.len() == 1 {
                uses.matches.into_iter().try_for_each(|(entry_name, found)| visit(&entry_name, found))?;
            }
        }
        let namer = OnceLock::new();
        let name_constant = |constant: i32| {
            let reference =
                namer.get_or_init(|| ResourceNamer::new(self)).as_ref()?.find_reference(constant as u32);
            reference.map(escape_control_chars)
        };
        let scan = |entry_index| {
            let content = contents.get(entry_index)?;
            let scan_dex = |dex: &Dex<'_>| {
                let matcher = dex.check_class_names().and_then(|()| search.create_matcher(&dex.file));
                matcher.and_then(|matcher| matcher.find_matches(detail)).in_file(&dex.path)
            };
            let found =
                self.open_dexes(entry_index, &content)?.iter().map(scan_dex).collect::<Result<Vec<_>>>()?;
            Ok((content, found))
        };
        let mut classes = LoadedClasses::default();
        run_pipeline(self.dex_entries.len(), scan, |entry_index, (content, found)| {
            self.open_dexes(entry_index, &content)?.iter().zip(found).try_for_each(|(dex, found)| {
                let is_loaded = classes.add(dex);
                let mut found = found.into_iter().filter(|&(class, _)| is_loaded[class]);
                found.try_for_each(|(_, mut found)| {
                    found.hits.iter_mut().for_each(|hit| hit.resource = hit.constant.and_then(name_constant));
                    visit(&dex.name, found)
                })
            })
        })?;
        classes.warn_about_duplicates(self);
        Ok(())
    }

    /// Returns the callers of the methods that `method` selects, including calls through a subclass, as smali
    /// references in file order.
    pub fn callers(&self, method: &Selector) -> Result<Vec<String>> {
        let mut callers = Vec::new();
        self.find(&Query::from_iter([Filter::Calls(method.clone())]), MatchDetail::Methods, |_, caller| {
            callers.push(caller.item);
            Ok(())
        })?;
        Ok(callers)
    }

    /// Returns an error with suggestions for each selector of `query` that matches no reference in the app. This
    /// distinguishes a mistyped selector from a valid search with no results.
    pub fn unknown_selectors(&self, query: &Query) -> Result<Vec<Error>> {
        let selectors = query.filters.iter().filter_map(|filter| match filter {
            Filter::Calls(selector) => Some((selector, ItemKind::Method)),
            Filter::Reads(selector) | Filter::Writes(selector) => Some((selector, ItemKind::Field)),
            Filter::Uses(selector) => Some((selector, ItemKind::Any)),
            Filter::Extends(selector) => Some((selector, ItemKind::Class)),
            Filter::String(_) | Filter::Regex(_) | Filter::Number(_) => None,
            Filter::Text(_) | Filter::Resource(_) => None,
        });
        let selectors: Vec<_> = selectors.collect();
        let resource_errors =
            query.filters.iter().filter_map(|filter| self.check_resource_filter(filter).transpose());
        let resource_errors = resource_errors.collect::<Result<Vec<_>>>()?;
        if selectors.is_empty() {
            return Ok(resource_errors);
        }
        let program = self.load_program()?;
        let is_known = |selector: &Selector| {
            program.files().iter().any(|dex| {
                dex.indices().any(|ty| dex.descriptor(ty).is_ok_and(|name| selector.matches_class(name)))
                    || dex.indices().any(|method| selector.matches_method(dex, method))
                    || dex.indices().any(|field| selector.matches_field(dex, field))
            })
        };
        Ok(selectors
            .into_iter()
            .filter(|(selector, _)| !is_known(selector))
            .map(|(selector, kind)| selector.create_not_referenced_error(&program, kind))
            .chain(resource_errors)
            .collect())
    }
}

impl DexStream for ContentCache<'_> {
    fn for_each_dex(
        &self,
        is_needed: &(dyn Fn(usize) -> bool + Sync),
        visit: &mut DexVisitor<'_>,
    ) -> Result<()> {
        let entry_indices: Vec<_> =
            (0..self.app.dex_entries.len()).filter(|&index| is_needed(index)).collect();
        run_pipeline(
            entry_indices.len(),
            |task_index| self.get(entry_indices[task_index]),
            |task_index, content| {
                let entry_index = entry_indices[task_index];
                let mut dexes = self.app.open_dexes(entry_index, &content)?.into_iter().enumerate();
                dexes.try_for_each(|(index_in_entry, dex)| {
                    visit(entry_index, index_in_entry, &dex.file).in_file(&dex.path)
                })
            },
        )
    }
}
