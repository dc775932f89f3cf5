//! Finds the pool entries that classes need.

use dexsmith_base::{Budget, BudgetKind};
use foldhash::HashSet;
use rayon::prelude::*;

use super::transcode;
use crate::{
    AnnotationOff, AnnotationSetOff, CallSiteIdx, Class, Code, CodeOff, DebugOff, DexFile, FieldIdx,
    MethodHandleIdx, MethodIdx, PerPool, Pool, PoolRetention, ProtoIdx, Reference, Result, SourceId, TypeIdx,
    TypeListOff, ValueOff,
};

/// For each pool of one source, whether each entry is used. A pool's vector is allocated on its first mark,
/// so unused sources cost almost nothing.
pub(super) type PoolMarks = PerPool<Vec<bool>>;

/// Traverses classes, and reports each pool entry that they use directly or transitively, once. Large shared
/// items are traversed only once.
pub struct Marker<'a> {
    sources: &'a [DexFile<'a>],
    /// The marks of each source, or `None` if the source is skipped.
    marks: Vec<Option<PoolMarks>>,
    large_items: HashSet<(SourceId, u32, ItemKind)>,
    budget: Budget,
    scratch: Vec<u8>,
    keeps_debug_info: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ItemKind {
    Interfaces,
    Value,
    Code,
    Debug,
    Annotation,
    AnnotationSet,
    ParameterSets,
}

/// An item that contains pool indices, but no offsets of other items.
#[derive(Clone, Copy)]
enum LeafItem<'c> {
    Value(ValueOff),
    Annotation(AnnotationOff),
    Code(CodeOff, &'c Code<'c>),
    Debug(DebugOff),
}

/// A callback that receives each entry when it is first marked.
trait OnMarked: FnMut(SourceId, Reference) {}

impl<F: FnMut(SourceId, Reference)> OnMarked for F {}

impl<'a> Marker<'a> {
    /// Creates a marker with no marked entries.
    pub fn new(sources: &'a [DexFile<'a>]) -> Self {
        Self::for_sources(sources, |_| true)
    }

    /// Creates a marker that skips the sources for which `is_included` returns false.
    pub(super) fn for_sources(sources: &'a [DexFile<'a>], is_included: impl Fn(SourceId) -> bool) -> Self {
        let marks =
            (0..sources.len() as u32).map(|id| is_included(SourceId(id)).then(PoolMarks::default)).collect();
        Self {
            sources,
            marks,
            large_items: HashSet::default(),
            budget: Budget::new(BudgetKind::Linking, sources),
            scratch: Vec::new(),
            keeps_debug_info: true,
        }
    }

    /// Marks all entries that `class` uses, and calls `on_marked` for each that was not marked before.
    pub fn mark_class(
        &mut self,
        class: &Class,
        mut on_marked: impl FnMut(SourceId, Reference),
    ) -> Result<()> {
        let dex = &self.sources[class.source.index()];
        self.mark_class_parts(class, &mut on_marked).map_err(|error| error.in_item(dex.item(class.ty)))
    }

    fn mark_class_parts(&mut self, class: &Class, on_marked: &mut impl OnMarked) -> Result<()> {
        let header =
            [Some(class.ty.into()), class.superclass.map(Into::into), class.source_file.map(Into::into)];
        header.into_iter().flatten().try_for_each(|entry| self.mark_entry(class.source, entry, on_marked))?;
        self.mark_interfaces(class.source, class.interfaces, on_marked)?;
        self.mark_annotations(class.source, class.annotations, on_marked)?;
        for field in &class.fields {
            self.mark_entry(field.source, field.id.into(), on_marked)?;
            self.mark_annotations(field.source, field.annotations, on_marked)?;
            if let Some(value) = field.value {
                self.mark_leaf(field.value_source, LeafItem::Value(value), on_marked)?;
            }
        }
        for method in &class.methods {
            let source = method.source;
            self.mark_entry(source, method.id.into(), on_marked)?;
            self.mark_annotations(source, method.annotations, on_marked)?;
            if let Some(list) = method.parameter_annotations {
                self.visit_once(source, list.get(), ItemKind::ParameterSets, |marker| {
                    let sets = marker.sources[source.index()].parameter_sets(Some(list))?;
                    sets.clone().try_for_each(|set| marker.mark_annotations(source, set, on_marked))?;
                    Ok(4 * sets.len())
                })?;
            }
            if let Some(code) = method.code {
                self.mark_code(method.code_source, code, on_marked)?;
            }
        }
        Ok(())
    }

    fn mark_entry(
        &mut self,
        source: SourceId,
        entry: Reference,
        on_marked: &mut impl OnMarked,
    ) -> Result<()> {
        let Some(marks) = &mut self.marks[source.index()] else { return Ok(()) };
        mark_transitively(&self.sources[source.index()], marks, entry, &self.budget, &mut |entry| {
            on_marked(source, entry)
        })
    }

    fn mark_interfaces(
        &mut self,
        source: SourceId,
        list: Option<TypeListOff>,
        on_marked: &mut impl OnMarked,
    ) -> Result<()> {
        let Some(offset) = list else { return Ok(()) };
        self.visit_once(source, offset.get(), ItemKind::Interfaces, |marker| {
            let types = marker.sources[source.index()].type_list(list)?;
            types.iter().try_for_each(|ty| marker.mark_entry(source, ty.into(), on_marked))?;
            Ok(2 * types.len())
        })
    }

    fn mark_annotations(
        &mut self,
        source: SourceId,
        set: Option<AnnotationSetOff>,
        on_marked: &mut impl OnMarked,
    ) -> Result<()> {
        let Some(offset) = set else { return Ok(()) };
        self.visit_once(source, offset.get(), ItemKind::AnnotationSet, |marker| {
            let mut size = 0;
            for annotation in marker.sources[source.index()].annotation_set(set)? {
                size += 4;
                marker.mark_leaf(source, LeafItem::Annotation(annotation), on_marked)?;
            }
            Ok(size)
        })
    }

    fn mark_code(&mut self, source: SourceId, offset: CodeOff, on_marked: &mut impl OnMarked) -> Result<()> {
        if self.marks[source.index()].is_none() {
            return Ok(());
        }
        let code = self.sources[source.index()].code(offset)?;
        self.mark_leaf(source, LeafItem::Code(offset, &code), on_marked)?;
        let debug = code.debug_info().filter(|_| self.keeps_debug_info);
        debug.map_or(Ok(()), |debug| self.mark_leaf(source, LeafItem::Debug(debug), on_marked))
    }

    /// Marks the entries of `leaf` by transcoding it into a scratch buffer.
    #[inline(always)]
    fn mark_leaf(
        &mut self,
        source: SourceId,
        leaf: LeafItem<'_>,
        on_marked: &mut impl OnMarked,
    ) -> Result<()> {
        let (offset, kind) = match leaf {
            LeafItem::Value(value) => (value.get(), ItemKind::Value),
            LeafItem::Annotation(annotation) => (annotation.get(), ItemKind::Annotation),
            LeafItem::Code(code, _) => (code.get(), ItemKind::Code),
            LeafItem::Debug(debug) => (debug.get(), ItemKind::Debug),
        };
        self.visit_once(source, offset, kind, |Self { sources, marks, budget, scratch, .. }| {
            let (dex, Some(marks)) = (&sources[source.index()], &mut marks[source.index()]) else {
                return Ok(0);
            };
            let mut on_marked = |entry| on_marked(source, entry);
            let mark_index = &mut |entry| {
                mark_transitively(dex, marks, entry, budget, &mut on_marked).map(|()| entry.index)
            };
            scratch.clear();
            match leaf {
                LeafItem::Value(value) => {
                    transcode::transcode_value(&mut dex.value(value)?, mark_index, scratch)?
                }
                LeafItem::Annotation(annotation) => {
                    _ = transcode::transcode_annotation(dex, annotation, mark_index, scratch)?
                }
                LeafItem::Code(_, code) => _ = transcode::transcode_code(code, mark_index, scratch)?,
                LeafItem::Debug(debug) => {
                    _ = transcode::transcode_debug_info(dex, debug, mark_index, scratch)
                }
            }
            Ok(scratch.len())
        })
    }

    /// Runs `visit`, which returns the item's size, unless the item is large and has been visited before.
    fn visit_once(
        &mut self,
        source: SourceId,
        offset: u32,
        kind: ItemKind,
        visit: impl FnOnce(&mut Self) -> Result<usize>,
    ) -> Result<()> {
        if self.marks[source.index()].is_none() || self.large_items.contains(&(source, offset, kind)) {
            return Ok(());
        }
        let size = visit(self)?;
        if size >= Budget::MIN_CHARGE {
            self.large_items.insert((source, offset, kind));
        }
        self.budget.charge_if_large(size)
    }
}

#[inline(always)]
fn mark_transitively(
    dex: &DexFile<'_>,
    marks: &mut PoolMarks,
    entry: Reference,
    budget: &Budget,
    on_marked: &mut dyn FnMut(Reference),
) -> Result<()> {
    match marks[entry.pool].get(entry.index as usize) {
        Some(true) => Ok(()),
        _ => mark_new_entry(dex, marks, entry, budget, on_marked),
    }
}

fn mark_new_entry(
    dex: &DexFile<'_>,
    marks: &mut PoolMarks,
    entry: Reference,
    budget: &Budget,
    on_marked: &mut dyn FnMut(Reference),
) -> Result<()> {
    let pool = &mut marks[entry.pool];
    if pool.is_empty() {
        *pool = vec![false; dex.count(entry.pool)];
    }
    *pool.get_mut(entry.index as usize).ok_or_else(|| entry.out_of_range_error(dex.count(entry.pool)))? =
        true;
    on_marked(entry);
    let mut mark_dependency =
        |dependency: Reference| mark_transitively(dex, marks, dependency, budget, on_marked);
    match entry.pool {
        Pool::String => Ok(()),
        Pool::Type => mark_dependency(dex.type_id(TypeIdx(entry.index))?.into()),
        Pool::Proto => {
            let proto = dex.proto(ProtoIdx(entry.index))?;
            budget.charge_if_large(2 * proto.parameters.len())?;
            mark_dependency(proto.shorty.into())?;
            [proto.return_type]
                .into_iter()
                .chain(proto.parameters.iter())
                .try_for_each(|ty| mark_dependency(ty.into()))
        }
        Pool::Field => {
            let field = dex.field_id(FieldIdx(entry.index))?;
            [field.class.into(), field.name.into(), field.ty.into()].into_iter().try_for_each(mark_dependency)
        }
        Pool::Method => {
            let method = dex.method_id(MethodIdx(entry.index))?;
            [method.class.into(), method.name.into(), method.proto.into()]
                .into_iter()
                .try_for_each(mark_dependency)
        }
        Pool::MethodHandle => mark_dependency(dex.method_handle(MethodHandleIdx(entry.index))?.reference()),
        Pool::CallSite => {
            let (mut copy, mut mark_index) =
                (Vec::new(), |entry| mark_dependency(entry).map(|()| entry.index));
            transcode::transcode_call_site(dex, CallSiteIdx(entry.index), &mut mark_index, &mut copy)?;
            budget.charge_if_large(copy.len())
        }
    }
}

/// Returns the entries to keep for each source, or `None` to keep all.
pub(super) fn find_kept_entries(
    sources: &[DexFile<'_>],
    classes: &[Class],
    keep: &[PoolRetention],
    debug_info: bool,
) -> Result<Vec<Option<PoolMarks>>> {
    if keep.iter().all(|&keep| keep == PoolRetention::All) {
        return Ok(vec![None; sources.len()]);
    }
    let mut marks =
        find_used_entries(sources, classes, debug_info, |source| keep[source.index()] != PoolRetention::All)?;
    for ((dex, marks), &keep) in sources.iter().zip(&mut marks).zip(keep) {
        if let (PoolRetention::UsedAndOrphans, Some(marks)) = (keep, marks) {
            keep_orphans(dex, marks)?;
        }
    }
    Ok(marks)
}

fn find_used_entries(
    sources: &[DexFile<'_>],
    classes: &[Class],
    debug_info: bool,
    is_included: impl Fn(SourceId) -> bool + Sync,
) -> Result<Vec<Option<PoolMarks>>> {
    let chunk_size = classes.len().div_ceil(rayon::current_num_threads()).max(1);
    let chunk_results = classes.par_chunks(chunk_size).map(|classes| {
        let mut marker =
            Marker { keeps_debug_info: debug_info, ..Marker::for_sources(sources, &is_included) };
        classes.iter().try_for_each(|class| marker.mark_class(class, |_, _| ())).map(|()| marker.marks)
    });
    let mut chunk_results = chunk_results.collect::<Vec<_>>().into_iter();
    let mut union =
        chunk_results.next().unwrap_or_else(|| Ok(Marker::for_sources(sources, &is_included).marks))?;
    for chunk_marks in chunk_results {
        for (merged, added) in union.iter_mut().flatten().zip(chunk_marks?.iter().flatten()) {
            for (merged, added) in merged.0.iter_mut().zip(&added.0) {
                merged.resize(merged.len().max(added.len()), false);
                merged.iter_mut().zip(added).for_each(|(merged, added)| *merged |= added);
            }
        }
    }
    Ok(union)
}

fn keep_orphans(dex: &DexFile<'_>, marks: &mut PoolMarks) -> Result<()> {
    let source = std::slice::from_ref(dex);
    let Some(Some(used)) = find_used_entries(source, &dex.all_classes()?, true, |_| true)?.pop() else {
        return Ok(());
    };
    let budget = Budget::new(BudgetKind::Linking, source);
    for pool in Pool::ALL {
        for index in
            (0..dex.count(pool) as u32).filter(|&index| used[pool].get(index as usize) != Some(&true))
        {
            mark_transitively(dex, marks, Reference { pool, index }, &budget, &mut |_| ())?;
        }
    }
    Ok(())
}
