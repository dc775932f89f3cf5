//! The DEX files and fragments that a transaction's classes point into.

use bytes::Bytes;
use dexsmith_analysis::ClassDefLocation;
use dexsmith_base::Result;
use dexsmith_dex::{Class, DexFile, FragmentFile, SourceId};
use dexsmith_smali::Assembly;
use foldhash::HashMap;

use super::ClassState;
use crate::{SourceFile, SourceMap, Transaction};

/// Owns the sources that a transaction adds. It is append-only, so the transaction can borrow from it.
#[derive(Default)]
pub(crate) struct SourceStorage {
    fragments: boxcar::Vec<FragmentFile>,
    files: boxcar::Vec<Bytes>,
}

impl SourceStorage {
    /// Stores `bytes`, and opens each DEX in them.
    fn open_file(&self, bytes: Bytes) -> Result<Vec<DexFile<'_>>> {
        DexFile::parse_all(&self.files[self.files.push(bytes)])
    }
}

impl<'a> Transaction<'a> {
    /// Returns every source, indexed by [`SourceId`].
    pub fn sources(&self) -> &[DexFile<'a>] {
        &self.sources
    }

    /// Returns the file or fragment `source`.
    pub fn dex(&self, source: SourceId) -> &DexFile<'a> {
        &self.sources[source.index()]
    }

    /// Like [`dex`](Self::dex), but returns an input file with the names that it had before [`revise`](Self::revise).
    pub(crate) fn unrevised_dex(&self, source: SourceId) -> &DexFile<'a> {
        self.program.files().get(source.index()).unwrap_or(self.dex(source))
    }

    /// Returns true if `source` is not a file of the edited program.
    pub(crate) fn is_new(&self, source: SourceId) -> bool {
        source.index() >= self.program.files().len()
    }

    /// Returns true if `source` is a file of the edited program, or of an imported one.
    pub(crate) fn is_input_source(&self, source: SourceId) -> bool {
        source.index() < self.input_source_count
    }

    fn add_source(&mut self, dex: DexFile<'a>) -> SourceId {
        self.sources.push(dex);
        SourceId(self.sources.len() as u32 - 1)
    }

    pub(crate) fn add_fragment(&mut self, fragment: FragmentFile) -> SourceId {
        let fragments = &self.storage.fragments;
        self.add_source(fragments[fragments.push(fragment)].dex())
    }

    /// Adds each DEX in `bytes` as a source, and returns their classes.
    pub(crate) fn add_file(&mut self, bytes: Bytes) -> Result<Vec<Class>> {
        let mut classes = Vec::new();
        for dex in self.storage.open_file(bytes)? {
            let (first_index, source) = (classes.len(), self.add_source(dex));
            classes.extend(dex.all_classes()?);
            classes[first_index..].iter_mut().for_each(|class| class.set_source(source));
        }
        Ok(classes)
    }

    /// Adds the fragments of `assembly` as sources, and returns its classes. `get_file` maps the assembler's file
    /// numbers to source files.
    pub fn add_assembly(
        &mut self,
        assembly: Assembly,
        get_file: impl Fn(usize) -> SourceFile,
    ) -> Vec<(Class, SourceMap)> {
        self.report.warnings.extend(assembly.warnings.into_iter().map(|(_, warning)| warning));
        let sources: Vec<_> =
            assembly.fragments.into_iter().map(|fragment| self.add_fragment(fragment)).collect();
        Vec::from_iter(assembly.classes.into_iter().map(|assembled| {
            let (source, file) = (sources[assembled.class.source.index()], get_file(assembled.file));
            SourceMap::from_assembled(assembled, source, file)
        }))
    }

    /// Replaces the input file at `file_index` with `bytes`, a [`Revision`](dexsmith_dex::Revision) of it, and
    /// stores modified definitions of `classes`. The transaction still finds classes by their old names.
    pub(crate) fn revise(
        &mut self,
        file_index: usize,
        bytes: Bytes,
        classes: Vec<(ClassDefLocation, Class)>,
    ) -> Result<()> {
        let first_dex_index = self.program.dexes().partition_point(|dex| dex.file_index < file_index);
        let revised_dexes = self.storage.open_file(bytes)?;
        self.sources[first_dex_index..]
            .iter_mut()
            .zip(revised_dexes)
            .for_each(|(source, revised)| *source = revised);
        let mut classes: HashMap<_, _> = classes.into_iter().collect();
        for entry in &mut self.entries {
            if let Some(class) = entry.input_location.and_then(|location| classes.remove(&location)) {
                entry.state = ClassState::Changed(Box::new(class));
            }
        }
        self.force_relink(file_index);
        Ok(())
    }
}
