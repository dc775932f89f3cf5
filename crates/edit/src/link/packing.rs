//! Carries what a packer added to the input into the output, or rejects the edit if relinking would break it.

use dexsmith_base::{Diagnostic, DiagnosticCode, Error, ErrorKind, Result, pluralize};
use dexsmith_dex::{
    CodeOff, DexFile, FieldIdx, MethodHandleIdx, MethodIdx, Packing, Pool, ProtoIdx, SourceId, StringIdx,
    TypeIdx,
};
use rayon::prelude::*;

use super::plan::FilePlan;
use super::{LinkedFile, Relinker};
use crate::EditReport;

/// A source with a packer's traces.
pub(super) struct PackedSource {
    pub source: SourceId,
    pub packing: Packing,
}

impl Relinker<'_, '_> {
    /// Inspects the files whose content `plans` rewrite, and assigns their unmapped data to output files.
    pub(super) fn inspect_sources(&mut self, plans: &mut [FilePlan], report: &mut EditReport) -> Result<()> {
        let inspect =
            |first: SourceId| (first, Packing::inspect(self.transaction.unrevised_dex(first).bytes()));
        let inspections: Vec<_> = self.list_rewritten_files(plans).into_par_iter().map(inspect).collect();
        for (first, packings) in inspections {
            match packings {
                Ok(packings) => {
                    let sources =
                        (first.0..).map(SourceId).zip(packings).filter(|(_, packing)| packing.is_packed());
                    self.packed_sources
                        .extend(sources.map(|(source, packing)| PackedSource { source, packing }));
                }
                Err(error) => self.reject(first, error.into_diagnostic(), report)?,
            }
        }
        for (packed_index, packed) in self.packed_sources.iter().enumerate() {
            report.warnings.extend(self.describe_traces(packed));
            if let Some(code) = packed.packing.unmapped_pointer {
                let message =
                    "a debug_info_off points into the bytes outside its sections, and relinking moves them";
                self.reject(packed.source, self.create_code_error(packed.source, code, message), report)?;
            }
            if !packed.packing.unmapped.is_empty() && !self.assign_unmapped_data(packed_index, plans) {
                let reason = match self.transaction.is_input_source(packed.source) {
                    true => "another input has such bytes too, and only one can end the output",
                    false => "only the classes of a patch are copied",
                };
                let size = pluralize(packed.packing.unmapped.len(), "byte", "bytes");
                let message = format!(
                    "the DEX is packed, and the output lacks the {size} outside its sections: {reason}"
                );
                self.reject(packed.source, Diagnostic::error(DiagnosticCode::UnsafeRelink, message), report)?;
            }
        }
        Ok(())
    }

    /// Fails if the linked `files` renumber the pools of a source whose instructions a packer restores at run time.
    pub(super) fn check_erased_code(
        &self,
        files: &[(FilePlan, LinkedFile)],
        report: &mut EditReport,
    ) -> Result<()> {
        for &PackedSource { source, ref packing } in &self.packed_sources {
            let Some(code) = packing.erased_code else { continue };
            let output = files.iter().find_map(|(plan, file)| {
                let member_index =
                    plan.members.iter().position(|member| member.input_dex_index == Some(source.index()))?;
                DexFile::parse_all(&file.bytes).ok()?.get(member_index).copied()
            });
            if !output.is_some_and(|output| has_same_indices(self.transaction.unrevised_dex(source), &output))
            {
                let message = "its packer restores erased instructions at run time, with pool indices that this edit changes";
                self.reject(source, self.create_code_error(source, code, message), report)?;
            }
        }
        Ok(())
    }

    /// Returns the first source of each file that is relinked, merged, or applied as a patch.
    fn list_rewritten_files(&self, plans: &[FilePlan]) -> Vec<SourceId> {
        let transaction = self.transaction;
        let relinked = plans.iter().filter_map(|plan| plan.members.first()?.input_dex_index);
        let copied = (transaction.program.files().len()..transaction.sources().len()).filter(|&index| {
            let (source, dex) = (SourceId(index as u32), &transaction.sources()[index]);
            dex.header_offset() == 0
                && match transaction.is_input_source(source) {
                    true => transaction.imports_whole_files,
                    // A fragment has no class definitions.
                    false => !dex.class_defs().is_empty(),
                }
        });
        relinked.chain(copied).map(|index| SourceId(index as u32)).collect()
    }

    /// Makes an output DEX end with the unmapped data of `packed_sources[packed_index]`. Returns false if none can.
    fn assign_unmapped_data(&self, packed_index: usize, plans: &mut [FilePlan]) -> bool {
        let PackedSource { source, packing } = &self.packed_sources[packed_index];
        let replaced_index = (!self.transaction.is_new(*source)).then_some(source.index());
        let mut members = plans.iter_mut().flat_map(|plan| &mut plan.members);
        let output = members.find(|member| member.input_dex_index == replaced_index);
        output.filter(|_| self.transaction.is_input_source(*source)).is_some_and(|output| {
            let assigned = &self.packed_sources[*output.packed_index.get_or_insert(packed_index)];
            assigned.packing.unmapped.has_same_content(&packing.unmapped)
        })
    }

    /// Returns a warning for each kind of trace in `packed`.
    fn describe_traces(
        &self,
        PackedSource { source, packing }: &PackedSource,
    ) -> impl Iterator<Item = Diagnostic> {
        let create_warning = |trace: std::fmt::Arguments<'_>, note: &str| {
            Diagnostic::warning(DiagnosticCode::PackedInput, format_args!("the DEX looks packed: {trace}"))
                .in_file(self.get_source_path(*source))
                .with_note(note)
        };
        let unmapped = packing.unmapped.ranges().first().map(|first| {
            let size = pluralize(packing.unmapped.len(), "byte", "bytes");
            create_warning(
                format_args!("it has {size} outside its sections, from offset {:#x}", first.start),
                "they are kept, at the end of the output; any code in them is not edited, and an absolute offset of them changes",
            )
        });
        let false_offsets = (packing.false_debug_offset_count > 0).then(|| {
            let count = pluralize(packing.false_debug_offset_count, "method", "methods");
            create_warning(
                format_args!("debug_info_off is not the offset of debug info in {count}"),
                "each method that is not edited keeps its value",
            )
        });
        unmapped.into_iter().chain(false_offsets)
    }

    /// Returns the error `reason` about the method of `source` whose code item is at `code`.
    fn create_code_error(&self, source: SourceId, code: CodeOff, reason: &str) -> Diagnostic {
        let dex = self.transaction.unrevised_dex(source);
        let error =
            Diagnostic::error(DiagnosticCode::UnsafeRelink, format_args!("the DEX is packed: {reason}"));
        let mut class_data_offsets = foldhash::HashSet::default();
        let classes = dex.class_defs().iter().filter(|class| class_data_offsets.insert(class.class_data_off));
        // Class data items can overlap, so the search is bounded by the file size.
        let members = classes.filter_map(|class| dex.class_data(class).ok()).flatten().flatten();
        match members.take(dex.bytes().len()).find(|member| member.code == Some(code)) {
            Some(member) => error.in_item(dex.item(MethodIdx(member.index))),
            None => error.at_offset(code.get() as usize),
        }
    }

    /// Fails with `error` about `source`. If the options allow an output that may not run, adds it as a warning.
    fn reject(&self, source: SourceId, error: Diagnostic, report: &mut EditReport) -> Result<()> {
        let error =
            Error::from_diagnostic(ErrorKind::InvalidOperation, error).in_file(self.get_source_path(source));
        if self.denies_unsafe_output {
            return Err(error.with_code(DiagnosticCode::UnsafeRelink).with_help("unpack the app first"));
        }
        report.warnings.push(error.with_code(DiagnosticCode::PackedInput).into_warning());
        Ok(())
    }

    fn get_source_path(&self, source: SourceId) -> &str {
        let mut dexes = self.transaction.input_programs().flat_map(|program| program.dexes());
        dexes.nth(source.index()).map_or("the patch's DEX", |dex| &dex.path)
    }
}

/// Returns true if each pool entry of `input` has the same index in `output`.
fn has_same_indices(input: &DexFile<'_>, output: &DexFile<'_>) -> bool {
    let is_same_entry = |pool, index| match pool {
        Pool::String => input.string(StringIdx(index)) == output.string(StringIdx(index)),
        Pool::Type => input.type_id(TypeIdx(index)) == output.type_id(TypeIdx(index)),
        Pool::Proto => input.proto(ProtoIdx(index)) == output.proto(ProtoIdx(index)),
        Pool::Field => input.field_id(FieldIdx(index)) == output.field_id(FieldIdx(index)),
        Pool::Method => input.method_id(MethodIdx(index)) == output.method_id(MethodIdx(index)),
        Pool::MethodHandle => {
            input.method_handle(MethodHandleIdx(index)) == output.method_handle(MethodHandleIdx(index))
        }
        Pool::CallSite => input.count(pool) == output.count(pool),
    };
    Pool::ALL.into_iter().all(|pool| (0..input.count(pool) as u32).all(|index| is_same_entry(pool, index)))
}
