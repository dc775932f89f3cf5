//! Moves classes from a DEX whose pools overflow into new DEX files.

use dexsmith_apk::dex_name;
use dexsmith_base::{DiagnosticCode, Error, InFile, Result};
use dexsmith_dex::{Linker, Overflow, PoolRetention, Split};
use foldhash::HashMap;

use super::Relinker;
use super::plan::{DexPlan, FilePlan};
use crate::{ClassSpill, EditReport, FileSlot, Placement};

/// Splits overflowing files, and numbers the new ones.
pub(super) struct Spiller<'s, 'r, 'a> {
    relinker: &'s Relinker<'r, 'a>,
    /// The current number of DEX files, by archive index.
    file_counts: HashMap<Option<usize>, usize>,
}

impl<'s, 'r, 'a> Spiller<'s, 'r, 'a> {
    pub fn new(relinker: &'s Relinker<'r, 'a>) -> Self {
        let mut file_counts = HashMap::default();
        relinker
            .placement
            .files
            .iter()
            .for_each(|file| *file_counts.entry(file.slot.archive_index).or_default() += 1);
        Self { relinker, file_counts }
    }

    /// Drops the unused pool entries of `plan`, and moves classes out of it if it still overflows. Returns
    /// `plan`, the plans of any new files, and the overflow that required them. A container gains members
    /// instead of new files.
    pub fn spill(
        &mut self,
        mut plan: FilePlan,
        report: &mut EditReport,
    ) -> Result<(Vec<FilePlan>, Option<String>)> {
        let Relinker { transaction, placement, .. } = *self.relinker;
        let (path, from) = (self.relinker.get_file_path(&plan), placement.format_qualified_name(&plan.slot));
        let (mut spilled, mut reason) = (Vec::new(), None);
        for member in &mut plan.members {
            member.keep = PoolRetention::Used;
            if let Some((overflow, remainder)) = self.split_dex(member).in_file(path)? {
                reason = Some(overflow.to_string());
                spilled.extend(remainder);
            }
        }
        let Some(reason) = reason else { return Ok((vec![plan], None)) };
        let describe_spill = |member: &DexPlan, to| {
            let classes = member.entry_ids.iter().map(|&id| transaction.class_name(id).to_string()).collect();
            ClassSpill { from: from.clone(), to, reason: reason.clone(), classes }
        };
        if plan.members[0].version.is_container() {
            let numbered = spilled.iter().zip(plan.members.len() + 1..);
            report
                .spills
                .extend(numbered.map(|(member, number)| describe_spill(member, format!("{from}/{number}"))));
            plan.members.extend(spilled);
            return Ok((vec![plan], None));
        }
        self.check_multidex_support(&plan.slot, &reason).in_file(path)?;

        let (archive_index, replaces_input) = (plan.slot.archive_index, plan.input_index.is_some());
        let mut plans = vec![plan];
        for member in spilled {
            let file_count = self.file_counts.entry(archive_index).or_insert(1);
            let load_index = std::mem::replace(file_count, *file_count + 1);
            check_load_gap(placement, archive_index, load_index)
                .map_err(|error| error.with_note(format_args!("{from}: {reason}")))?;
            let slot = FileSlot::new(archive_index, load_index);
            if replaces_input {
                report.spills.push(describe_spill(&member, placement.format_qualified_name(&slot)));
            }
            plans.push(FilePlan { input_index: None, slot, members: vec![member] });
        }
        Ok((plans, Some(reason)))
    }

    /// Keeps as many classes in `plan` as fit, and returns the overflow with plans for the remainder. New classes
    /// move first, then changed ones. A class that shadows another definition is pinned: if it moved, Android
    /// could load the other definition instead.
    fn split_dex(&self, plan: &mut DexPlan) -> Result<Option<(Overflow, Vec<DexPlan>)>> {
        let transaction = self.relinker.transaction;
        let is_pinned = |index: usize| {
            !transaction.get_shadowed_copies(transaction.class_name(plan.entry_ids[index])).is_empty()
        };
        let mut order: Vec<usize> = (0..plan.entry_ids.len()).collect();
        order.sort_by_key(|&index| {
            (!is_pinned(index), transaction.get_unchanged_location(plan.entry_ids[index]).is_none())
        });
        let classes: Vec<_> = order.iter().map(|&index| plan.classes[index].clone()).collect();
        let linker = Linker::new(transaction.sources(), &classes).debug_info(transaction.keeps_debug_info);
        let Some(Split { overflow, ranges: runs }) = linker.split()? else { return Ok(None) };
        if runs.get(1).is_some_and(|spilled| is_pinned(order[spilled.start])) {
            let message =
                "the DEX overflows, and its classes can't move because other DEX files define them too";
            return Err(Error::invalid_operation(message).with_note(overflow));
        }
        let mut plans = Vec::from_iter(runs.into_iter().map(|run| {
            order[run.clone()].sort_unstable();
            let (entry_ids, classes) =
                order[run].iter().map(|&index| (plan.entry_ids[index], plan.classes[index].clone())).unzip();
            DexPlan { input_dex_index: None, packed_index: None, entry_ids, classes, ..*plan }
        }));
        *plan = DexPlan {
            input_dex_index: plan.input_dex_index,
            packed_index: plan.packed_index,
            ..plans.remove(0)
        };
        Ok(Some((overflow, plans)))
    }

    /// Fails if classes would move out of the primary DEX under legacy multidex. Before API 21, an app loads its
    /// secondary DEX files itself, after it has started, so only their classes can safely move.
    fn check_multidex_support(&self, slot: &FileSlot, reason: &str) -> Result<()> {
        let is_secondary = slot.archive_index.is_some() && slot.entry_name != dex_name(0);
        if is_secondary || !self.relinker.is_legacy_multidex() {
            return Ok(());
        }
        Err(Error::invalid_operation(format_args!("the DEX is too full: {reason}"))
            .with_note(format_args!(
                "classes can't move to another: below API 21 Android loads only the first, and minSdk is {}",
                self.relinker.min_api.unwrap_or_default()
            ))
            .with_code(DiagnosticCode::MultidexUnsupported)
            .with_help("remove some code, or raise the minimum API level to 21"))
    }
}

/// Fails if adding the DEX at `load_index` would make Android load an existing, ignored DEX at `load_index + 1`.
pub(super) fn check_load_gap(
    placement: &Placement<'_>,
    archive_index: Option<usize>,
    load_index: usize,
) -> Result<()> {
    let Some(archive) = archive_index.map(|index| &placement.archives[index]) else { return Ok(()) };
    let (new, ignored) = (dex_name(load_index), dex_name(load_index + 1));
    if !archive.ignored_dex_names.contains(&ignored.as_str()) {
        return Ok(());
    }
    let error = Error::invalid_operation(format_args!(
        "the code needs a {new}, but then Android would load {ignored} too, which it ignores now"
    ));
    Err(error
        .in_file(archive.path)
        .with_code(DiagnosticCode::StrayDexEntry { index: load_index + 1 })
        .with_help(format_args!("remove {ignored} from the archive")))
}
