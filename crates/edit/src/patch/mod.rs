//! Applies the patch language, which [`dexsmith_smali::patch`] parses.

mod access;
mod calls;
mod classes;
mod dispatch;
mod fingerprints;
mod insert;
mod matching;
mod methods;
mod natives;
mod redirect;
mod replacements;
mod returns;
mod string_switches;
mod strings;
mod visibility;

use std::fmt::Display;
use std::sync::Arc;

use bytes::Bytes;
use dexsmith_base::{Diagnostic, DiagnosticCode, Error, ErrorKind, InFile, Result, Source, Span};
use dexsmith_dex::{Class, Mutf8};
use dexsmith_search::{ItemKind, Search, Selector};
use dexsmith_smali::patch::{Block, PatchFile, ResourceIds, SelectorText};
use foldhash::{HashMap, HashSet};

pub(crate) use self::access::{change_class_access, change_field_access, change_method_access};
pub(crate) use self::classes::remove_members;
use self::fingerprints::{Fingerprints, PatchQueries};
use self::insert::Insertions;
pub(crate) use self::natives::preserve_native_bindings;
use self::replacements::{apply_replaced_visibility, upsert_and_record};
pub(crate) use self::returns::{describe_return, set_return_body};
use crate::{ChangeKind, EntryId, SourceFile, SourceMap, Transaction};

/// One input file of a patch.
#[derive(Debug, Clone)]
pub enum PatchPart {
    /// Text in the patch language, with its syntax tree.
    Text(Arc<Source<'static>>, PatchFile),
    /// The path and the content of a DEX whose classes are added.
    Dex(String, Bytes),
}

/// Applies `parts` in order.
pub fn apply_patch(transaction: &mut Transaction<'_>, parts: &[PatchPart]) -> Result<()> {
    let _span = tracing::debug_span!("apply patch").entered();
    let queries = PatchQueries::from_parts(parts)?;
    let search = Search::new(&queries.queries, transaction.program)?;
    let fingerprints = Fingerprints::new(&queries, &search);
    let (mut definitions, mut insertions) = (ClassDefinitions::default(), Insertions::default());
    for (part_index, part) in parts.iter().enumerate() {
        match part {
            PatchPart::Text(source, file) => {
                Script { source, part_index, resource_ids: &file.resource_ids }.apply_blocks(
                    file,
                    transaction,
                    &fingerprints,
                    &mut definitions,
                    &mut insertions,
                )?;
            }
            PatchPart::Dex(path, bytes) => {
                upsert_compiled_classes(transaction, bytes.clone()).in_file(path)?
            }
        }
    }
    transaction.reset_budget();
    insertions.apply(transaction)?;
    transaction.reset_budget();
    apply_replaced_visibility(transaction)?;
    preserve_native_bindings(transaction)
}

/// Adds the statement of `source_map` to `diagnostic`, if there is one.
fn locate_diagnostic(diagnostic: Diagnostic, source_map: Option<&SourceMap>) -> Diagnostic {
    match source_map.and_then(|source_map| Some((source_map.file.source()?, source_map.span))) {
        Some((source, span)) => diagnostic.at_span(&source, span),
        None => diagnostic,
    }
}

/// The source location of each whole class that the patch defines.
type ClassDefinitions<'a> = HashMap<Mutf8<'a>, (Arc<Source<'static>>, Span)>;

fn upsert_compiled_classes(transaction: &mut Transaction<'_>, dex: Bytes) -> Result<()> {
    let mut descriptors = HashSet::default();
    for class in transaction.add_file(dex)? {
        transaction.reset_budget();
        // Of two definitions in a container, Android loads the first.
        if descriptors.insert(transaction.read_descriptor(&class)?) {
            upsert_and_record(transaction, class, None)?;
        }
    }
    Ok(())
}

/// A text file of the patch that is being applied.
#[derive(Clone, Copy)]
struct Script<'p> {
    source: &'p Arc<Source<'static>>,
    /// The file's index among the patch's parts.
    part_index: usize,
    resource_ids: &'p ResourceIds,
}

impl<'p> Script<'p> {
    fn apply_blocks<'a: 'f, 'f>(
        self,
        file: &'p PatchFile,
        transaction: &mut Transaction<'a>,
        fingerprints: &Fingerprints<'f>,
        definitions: &mut ClassDefinitions<'a>,
        insertions: &mut Insertions<'p>,
    ) -> Result<()> {
        self.record_metadata(file, transaction)?;
        // The assembly has the whole classes in the order of their blocks.
        let mut classes = transaction
            .add_assembly(file.assembly.clone(), |_| SourceFile::Loaded(self.source.clone()))
            .into_iter();
        file.blocks.iter().try_for_each(|block| {
            transaction.reset_budget();
            match block {
                Block::Class(_) => classes.next().map_or(Ok(()), |(class, source_map)| {
                    self.define_class(transaction, class, source_map, definitions)
                }),
                Block::RemoveClass(selector) => self.remove_classes(transaction, selector),
                Block::PatchClass(selector, edits) => self.patch_classes(transaction, selector, edits),
                Block::PatchField(selector, edits) => self.patch_fields(transaction, selector, edits),
                Block::PatchMethod(block) => self.patch_methods(transaction, block, fingerprints, insertions),
            }
        })
    }

    /// Records the `.extern` lines of `file`, and the classes that its blocks name.
    fn record_metadata(self, file: &PatchFile, transaction: &mut Transaction<'_>) -> Result<()> {
        for text in &file.externs {
            transaction.patch_metadata.externs.push(self.parse_selector(text)?);
        }
        for block in &file.blocks {
            let text = match block {
                Block::PatchClass(text, _) | Block::PatchField(text, _) => text,
                Block::PatchMethod(block) => &block.selector,
                Block::Class(_) | Block::RemoveClass(_) => continue,
            };
            let selector = self.parse_selector(text)?;
            let classes = selector.exact_classes().unwrap_or_default();
            transaction
                .patch_metadata
                .named_classes
                .extend(classes.into_iter().map(|class| class.as_bytes().into()));
        }
        Ok(())
    }

    /// Adds or replaces a whole class. Fails if the patch already defines it, unless it was removed in between.
    fn define_class<'a>(
        self,
        transaction: &mut Transaction<'a>,
        class: Class,
        source_map: SourceMap,
        definitions: &mut ClassDefinitions<'a>,
    ) -> Result<()> {
        let descriptor = transaction.read_descriptor(&class)?;
        if let Some((first_source, first_span)) =
            definitions.insert(descriptor, (self.source.clone(), source_map.span))
            && transaction.find_class(descriptor).is_some()
        {
            let error = Diagnostic::error(
                DiagnosticCode::DuplicateDefinition,
                format_args!("{descriptor} is defined twice"),
            )
            .at_span(self.source, source_map.span)
            .with_label(&first_source, first_span, "first defined here")
            .with_help("remove one of the definitions");
            return Err(error.into());
        }
        transaction.patch_metadata.named_classes.insert(descriptor.as_bytes().into());
        upsert_and_record(transaction, class, Some(source_map))
    }

    fn remove_classes(self, transaction: &mut Transaction<'_>, selector: &SelectorText) -> Result<()> {
        for id in self.select_classes(transaction, selector)? {
            transaction.remove(id);
            transaction.report.record_class(ChangeKind::Removed, transaction.class_name(id), None);
        }
        Ok(())
    }

    fn parse_selector(self, text: &SelectorText) -> Result<Selector> {
        text.value.parse().map_err(|error| self.locate_error(text.span, error))
    }

    /// Returns the classes that the selector `text` matches. Fails if there is none.
    fn select_classes(self, transaction: &Transaction<'_>, text: &SelectorText) -> Result<Vec<EntryId>> {
        let selector = self.parse_selector(text)?;
        if selector.is_member_selector() {
            let message = "expected a class selector, found a member selector";
            return Err(self.create_error(text.span, message, "remove `->` and the member after it"));
        }
        let mut classes = transaction.find_candidate_classes(&selector);
        classes.retain(|&id| selector.matches_class(transaction.class_name(id)));
        if classes.is_empty() {
            return Err(
                self.locate_error(text.span, transaction.create_not_found_error(&selector, ItemKind::Class))
            );
        }
        Ok(classes)
    }

    /// Returns a source map that attributes a change to the statement at `span`.
    fn create_source_map(self, span: Span) -> SourceMap {
        SourceMap::for_statement(SourceFile::Loaded(self.source.clone()), span)
    }

    fn create_error(self, span: Span, message: impl Display, help: impl Display) -> Error {
        Diagnostic::error(DiagnosticCode::InvalidSource, message)
            .at_span(self.source, span)
            .with_help(help)
            .into()
    }

    /// Attributes `error` to the statement at `span`, unless it already has a source location or concerns the input.
    fn locate_error(self, span: Span, error: Error) -> Error {
        if !error.related().is_empty() || matches!(error.kind(), ErrorKind::Input | ErrorKind::Io(_)) {
            return error;
        }
        let kind = error.kind();
        Error::from(error.into_diagnostic().at_span(self.source, span)).with_kind(kind)
    }
}
