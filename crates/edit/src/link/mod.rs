//! Links the DEX files that a transaction changes, and spills classes out of those that overflow.

mod loaders;
mod packing;
mod plan;
mod spill;
mod version;

use dexsmith_base::{Diagnostic, DiagnosticCode, InFile, Result, try_collect_ordered};
use dexsmith_dex::{Linker, PoolRetention, SourceId};
use dexsmith_verify::check_structure_without_checksums;
use rayon::prelude::*;

use self::packing::PackedSource;
use self::plan::{DexPlan, FilePlan};
use self::spill::Spiller;
use crate::{EditOptions, EditReport, FileSlot, OutputDex, Placement, Transaction, VerifyMode};

/// The first API level at which Android loads secondary DEX files by itself.
const NATIVE_MULTIDEX_API: u32 = 21;

/// A program's DEX files after linking.
pub(crate) struct LinkOutput {
    /// The files in load order.
    pub files: Vec<OutputFile>,
    /// The pool overflow that made a file spill, if one did.
    pub overflow: Option<String>,
}

/// One DEX file or container of an edited program.
#[derive(Debug)]
pub enum OutputFile {
    /// The file at this index of [`Placement::files`], byte for byte.
    Unchanged(usize),
    /// A new or relinked file.
    Linked(LinkedFile),
}

/// A file that the linker wrote.
#[derive(Debug)]
pub struct LinkedFile {
    /// Where the file is to be stored.
    pub slot: FileSlot,
    /// The file's content.
    pub bytes: Vec<u8>,
    /// The findings of the structure check, which runs beside the checksum. Empty if verification is skipped.
    pub(crate) structure_findings: Vec<Diagnostic>,
}

/// Plans and links the output files of one transaction.
pub(crate) struct Relinker<'r, 'a> {
    transaction: &'r Transaction<'a>,
    placement: &'a Placement<'a>,
    /// The lowest API level that must load the result, if it is known.
    min_api: Option<u32>,
    checks_structure: bool,
    /// True if an edit that would break a packed input fails, rather than warns.
    denies_unsafe_output: bool,
    packed_sources: Vec<PackedSource>,
}

impl<'r, 'a> Relinker<'r, 'a> {
    pub fn new(transaction: &'r Transaction<'a>, options: &EditOptions) -> Self {
        let placement = transaction.placement;
        Self {
            transaction,
            placement,
            min_api: options.api.or(placement.min_sdk),
            checks_structure: options.verify != VerifyMode::Skip,
            denies_unsafe_output: options.verify == VerifyMode::Deny,
            packed_sources: Vec::new(),
        }
    }

    /// Links every changed file, and adds the output files and the spills to `report`.
    pub fn link(mut self, report: &mut EditReport) -> Result<LinkOutput> {
        let _span = tracing::debug_span!("link").entered();
        let mut plans = self.plan_files()?;
        self.inspect_sources(&mut plans, report)?;
        let try_link =
            |plan: &FilePlan| plan.members.iter().all(DexPlan::may_fit).then(|| self.link_file(plan));
        let attempts: Vec<_> = plans.par_iter().with_max_len(1).map(try_link).collect();
        let (mut linked, mut overflow) = (Vec::new(), None);
        let mut spiller = Spiller::new(&self);
        for (plan, attempt) in plans.into_iter().zip(attempts) {
            match attempt {
                Some(Ok(file)) => linked.push((plan, file)),
                Some(Err(error)) if error.code() != DiagnosticCode::PoolOverflow => {
                    return Err(error.in_file(self.get_file_path(&plan)));
                }
                _ => {
                    let (plans, reason) = spiller.spill(plan, report)?;
                    let link = |plan: &FilePlan| self.link_file(plan).in_file(self.get_file_path(plan));
                    let files = try_collect_ordered(plans.par_iter().with_max_len(1).map(link))?;
                    linked.extend(plans.into_iter().zip(files));
                    overflow = overflow.or(reason);
                }
            }
        }
        self.check_erased_code(&linked, report)?;
        Ok(LinkOutput { files: self.merge_with_input(linked, report), overflow })
    }

    /// Returns the `linked` files and the unchanged input files in load order. A new DEX follows the last one of
    /// its archive.
    fn merge_with_input(
        &self,
        linked: Vec<(FilePlan, LinkedFile)>,
        report: &mut EditReport,
    ) -> Vec<OutputFile> {
        let inputs = self.placement.files.iter().enumerate();
        let mut files: Vec<_> =
            inputs.map(|(index, input)| (input.slot.archive_index, OutputFile::Unchanged(index))).collect();
        for (plan, file) in linked.into_iter().filter(|(plan, file)| !self.equals_input_entry(plan, file)) {
            report.output_dex_files.push(self.describe_output(&plan, &file));
            match plan.input_index {
                Some(index) => files[index].1 = OutputFile::Linked(file),
                None => files.push((plan.slot.archive_index, OutputFile::Linked(file))),
            }
        }
        files.sort_by_key(|&(archive_index, _)| archive_index);
        files.into_iter().map(|(_, file)| file).collect()
    }

    fn describe_output(&self, plan: &FilePlan, file: &LinkedFile) -> OutputDex {
        let version = plan.members.iter().map(|member| member.version).max().unwrap_or_default();
        let input_dex_index = plan.members.iter().find_map(|member| member.input_dex_index);
        let old_version = input_dex_index.map(|index| self.transaction.sources()[index].version());
        OutputDex {
            name: self.placement.format_qualified_name(&plan.slot),
            version: version.to_string(),
            raised_from: old_version.filter(|&old| old < version).map(|old| old.to_string()),
            classes: plan.members.iter().map(|member| member.classes.len()).sum(),
            size: file.bytes.len(),
        }
    }

    /// Returns true if `file` equals its input entry byte for byte. The entry is then copied, so that baseline
    /// profiles stay valid.
    fn equals_input_entry(&self, plan: &FilePlan, file: &LinkedFile) -> bool {
        plan.slot.archive_index.is_some()
            && plan.input_index.is_some_and(|index| self.placement.files[index].bytes == file.bytes)
    }

    /// Returns the path that diagnostics about `plan` name.
    fn get_file_path(&self, plan: &FilePlan) -> &'a str {
        plan.input_index.map_or(self.placement.app_name, |index| &self.placement.files[index].path)
    }

    /// Returns true if the result must run on systems that load only `classes.dex`.
    fn is_legacy_multidex(&self) -> bool {
        self.min_api.is_some_and(|api| api < NATIVE_MULTIDEX_API)
    }

    fn create_linker<'p>(&'p self, plan: &'p DexPlan) -> Linker<'p> {
        let mut linker = Linker::new(self.transaction.sources(), &plan.classes)
            .version(plan.version)
            .debug_info(self.transaction.keeps_debug_info);
        if let Some(packed_index) = plan.packed_index {
            linker = linker.unmapped_data(&self.packed_sources[packed_index].packing.unmapped);
        }
        match plan.input_dex_index {
            Some(index) => linker.keep(SourceId(index as u32), plan.keep),
            None if plan.keep == PoolRetention::All && self.transaction.fragments_are_exact => {
                linker.keep_all()
            }
            None => linker,
        }
    }

    fn link_file(&self, plan: &FilePlan) -> dexsmith_dex::Result<LinkedFile> {
        let check_structure = |bytes: &[u8]| match self.checks_structure {
            true => check_structure_without_checksums(bytes),
            false => Vec::new(),
        };
        let linkers: Vec<_> = plan.members.iter().map(|member| self.create_linker(member)).collect();
        let (bytes, structure_findings) = match &linkers[..] {
            [linker] => linker.link_and_inspect(check_structure)?,
            members => {
                let bytes = Linker::link_container(members)?;
                let findings = check_structure(&bytes);
                (bytes, findings)
            }
        };
        Ok(LinkedFile { slot: plan.slot.clone(), bytes, structure_findings })
    }
}
