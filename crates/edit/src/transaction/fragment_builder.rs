//! Edits many classes in parallel, and collects their new code and members in fragments.

use dexsmith_base::{Error, Result, try_collect_ordered};
use dexsmith_dex::{Body, Class, Fragment, FragmentFile, LowerError, Lowering, Method, Pool, SourceId};
use foldhash::HashMap;
use rayon::prelude::*;

use super::address_map::AddressMap;
use crate::{EntryId, SourceMap, Transaction};

/// The number of classes in one task. Their code almost always fits one fragment.
const CLASSES_PER_TASK: usize = 256;

/// The cost of lifting and lowering one statement, in bytes copied.
const STATEMENT_COST: usize = 32;

/// One task's buffer for new code and members.
#[derive(Debug, Default)]
pub(crate) struct FragmentBuilder {
    pub fragment: Fragment,
    /// The layout of the body that was lowered last.
    pub lowering: Lowering,
    address_maps: Vec<AddressMap>,
}

impl FragmentBuilder {
    /// The placeholder for this fragment in member handles and source maps, until it is added to the transaction.
    pub const SOURCE: SourceId = SourceId(u32::MAX - 1);

    /// Lifts the code of `method`, and imports its pool entries into this fragment. The code must not be in this
    /// fragment already.
    pub fn lift(&mut self, transaction: &Transaction<'_>, method: &Method) -> Result<Option<Body>> {
        let Some(code) = method.code else { return Ok(None) };
        let dex = transaction.dex(method.code_source);
        let in_method = |error: Error| error.in_item(transaction.dex(method.source).item(method.id));
        let (mut body, mut budget) = (Body::lift(dex, code).map_err(in_method)?, transaction.budget.local());
        budget.charge(
            STATEMENT_COST * (body.statements.len() + body.catches.len() + body.parameter_names.len()),
        )?;
        // Each import of a call site creates a new one, but instructions that share a call site must still share it.
        let mut call_sites = HashMap::default();
        body.map_indices(|entry| {
            let work_before = self.fragment.work_done();
            let index = match call_sites.get(&entry) {
                Some(&index) => index,
                None => self.fragment.import_reference(dex, entry)?,
            };
            call_sites.extend((entry.pool == Pool::CallSite).then_some((entry, index)));
            budget.charge(self.fragment.work_done() - work_before).map(|()| index)
        })
        .map_err(in_method)?;
        Ok(Some(body))
    }

    /// Lowers `body`, whose indices refer to this fragment, and makes it the code of `method`.
    ///
    /// A statement that was not lifted from the current code of `method` must have an origin of at least
    /// [`FIRST_NEW_ORIGIN`](super::FIRST_NEW_ORIGIN).
    pub fn set_method_body(&mut self, method: &mut Method, body: &Body) -> Result<(), LowerError> {
        self.lowering.lower(body)?;
        let code = self.fragment.add_code(&self.lowering);
        if let Some(old_code) = method.code {
            self.address_maps.push(AddressMap::new(
                code,
                (method.code_source, old_code),
                self.lowering.origins(body),
            ));
        }
        (method.code_source, method.code) = (Self::SOURCE, Some(code));
        Ok(())
    }
}

/// A class, or a part of one, that [`Transaction::edit_classes`] can load and store.
pub(crate) trait EditTarget: Sync {
    /// What [`load`](Self::load) passes on to [`store`](Self::store).
    type Context: Send;

    fn class_id(&self) -> EntryId;

    /// Returns a copy to edit.
    fn load(&self, transaction: &Transaction<'_>) -> Result<(Class, Self::Context)>;

    /// Stores the `edited` copy. `source_map` is the text that caused the change.
    fn store(
        &self,
        transaction: &mut Transaction<'_>,
        edited: Class,
        context: Self::Context,
        source_map: Option<SourceMap>,
    ) -> Result<()>;
}

impl EditTarget for EntryId {
    type Context = ();

    fn class_id(&self) -> EntryId {
        *self
    }

    fn load(&self, transaction: &Transaction<'_>) -> Result<(Class, ())> {
        Ok((transaction.load_class(*self)?.into_owned(), ()))
    }

    fn store(
        &self,
        transaction: &mut Transaction<'_>,
        edited: Class,
        (): (),
        source_map: Option<SourceMap>,
    ) -> Result<()> {
        transaction.set_class(*self, edited, source_map);
        Ok(())
    }
}

/// The classes that were edited into one fragment.
struct Batch<'t, Target: EditTarget, T> {
    fragment: FragmentFile,
    address_maps: Vec<AddressMap>,
    edited: Vec<EditedClass<'t, Target, T>>,
}

struct EditedClass<'t, Target: EditTarget, T> {
    target: &'t Target,
    class: Class,
    context: Target::Context,
    source_map: Option<SourceMap>,
    result: T,
}

impl Transaction<'_> {
    /// Calls `edit` on each of `targets`, and returns its results in order. `edit` returns `None` if it did
    /// not change the class, or else the text that caused the change, and a result. It may be called more than once
    /// for a class.
    pub(crate) fn edit_classes<Target: EditTarget, M: Into<Option<SourceMap>>, T: Send>(
        &mut self,
        targets: &[Target],
        edit: impl Fn(&Self, &mut FragmentBuilder, EntryId, &mut Class) -> Result<Option<(M, T)>> + Sync,
    ) -> Result<Vec<T>> {
        let batches = try_collect_ordered(
            targets.par_chunks(CLASSES_PER_TASK).map(|targets| self.edit_batches(targets, &edit)),
        )?;
        let mut results = Vec::new();
        for batch in batches.into_iter().flatten().filter(|batch| !batch.edited.is_empty()) {
            let fragment_source = self.add_fragment(batch.fragment);
            self.address_maps.insert(fragment_source, batch.address_maps);
            for EditedClass { target, mut class, context, mut source_map, result } in batch.edited {
                let fields =
                    class.fields.iter_mut().flat_map(|field| [&mut field.source, &mut field.value_source]);
                let methods =
                    class.methods.iter_mut().flat_map(|method| [&mut method.source, &mut method.code_source]);
                let sources = fields.chain(methods).chain([&mut class.source]);
                (sources.chain(source_map.as_mut().map(|source_map| &mut source_map.source)))
                    .filter(|source| **source == FragmentBuilder::SOURCE)
                    .for_each(|source| *source = fragment_source);
                target.store(self, class, context, source_map)?;
                results.push(result);
            }
        }
        Ok(results)
    }

    /// Edits `targets` as one batch, or recursively as two halves if the fragment overflows its 16-bit indices.
    fn edit_batches<'t, Target: EditTarget, M: Into<Option<SourceMap>>, T>(
        &self,
        targets: &'t [Target],
        edit: &impl Fn(&Self, &mut FragmentBuilder, EntryId, &mut Class) -> Result<Option<(M, T)>>,
    ) -> Result<Vec<Batch<'t, Target, T>>> {
        let (mut builder, mut edited) = (FragmentBuilder::default(), Vec::new());
        for target in targets {
            let (mut class, context) = target.load(self)?;
            let outcome = edit(self, &mut builder, target.class_id(), &mut class);
            if !builder.fragment.is_within_limits() && targets.len() > 1 {
                let (first_half, second_half) = targets.split_at(targets.len() / 2);
                let mut batches = self.edit_batches(first_half, edit)?;
                batches.extend(self.edit_batches(second_half, edit)?);
                return Ok(batches);
            }
            edited.extend(outcome?.map(|(source_map, result)| EditedClass {
                target,
                class,
                context,
                source_map: source_map.into(),
                result,
            }));
        }
        Ok(vec![Batch { fragment: builder.fragment.finish()?, address_maps: builder.address_maps, edited }])
    }
}
