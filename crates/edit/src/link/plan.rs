//! Decides which DEX files are relinked, and which classes each one contains.

use std::borrow::Cow;

use dexsmith_base::{Result, try_collect_ordered};
use dexsmith_dex::{Class, Pool, PoolRetention, Version};
use rayon::prelude::*;

use super::Relinker;
use super::spill::check_load_gap;
use crate::transaction::ClassState;
use crate::{EntryId, FileSlot};

/// The content of one output DEX.
#[derive(Debug, Clone)]
pub(super) struct DexPlan {
    /// The index of the program's DEX that this one replaces.
    pub input_dex_index: Option<usize>,
    /// The transaction's entry for each of `classes`.
    pub entry_ids: Vec<EntryId>,
    pub classes: Vec<Class>,
    pub version: Version,
    pub keep: PoolRetention,
    /// The index of the packed source whose unmapped data ends this DEX.
    pub packed_index: Option<usize>,
}

impl DexPlan {
    /// Returns false if the declared methods alone overflow the method pool. An exact answer costs half a link.
    pub fn may_fit(&self) -> bool {
        self.classes.iter().map(|class| class.methods.len()).sum::<usize>() <= Pool::Method.limit()
    }
}

/// One output file: a DEX, or a container of several.
pub(super) struct FilePlan {
    /// The index of the input file that this one replaces.
    pub input_index: Option<usize>,
    pub slot: FileSlot,
    pub members: Vec<DexPlan>,
}

impl Relinker<'_, '_> {
    /// Returns a plan for each file that contains a change.
    pub(super) fn plan_files(&self) -> Result<Vec<FilePlan>> {
        let Self { transaction, placement, .. } = *self;
        let dexes = transaction.program.dexes();
        let mut is_dirty = vec![false; placement.files.len()];
        transaction.forced_relinks.iter().for_each(|&file_index| is_dirty[file_index] = true);
        let (mut classes_by_dex, mut new_classes) = (vec![Vec::new(); dexes.len()], Vec::new());
        for (id, entry) in (0..).map(EntryId).zip(&transaction.entries) {
            let existing_id = (!matches!(entry.state, ClassState::Removed)).then_some(id);
            match entry.input_location {
                Some(location) => {
                    is_dirty[dexes[location.dex_index].file_index] |=
                        !matches!(entry.state, ClassState::Unchanged);
                    classes_by_dex[location.dex_index].extend(existing_id);
                }
                None => new_classes.extend(existing_id),
            }
        }
        if !transaction.program.shadowed().is_empty() {
            classes_by_dex
                .iter_mut()
                .for_each(|ids| ids.sort_by_key(|id| transaction.entries[id.0].input_location));
        }
        new_classes.sort_by_key(|&id| transaction.class_name(id));
        for (archive_index, mut classes) in self.assign_archives(std::mem::take(&mut new_classes))? {
            match self.select_dex_for_new_classes(archive_index, &is_dirty) {
                Some(dex_index) => {
                    is_dirty[dexes[dex_index].file_index] = true;
                    classes_by_dex[dex_index].append(&mut classes);
                }
                None => new_classes.append(&mut classes),
            }
        }

        let mut plans: Vec<FilePlan> = Vec::new();
        for (dex_index, entry_ids) in classes_by_dex.into_iter().enumerate() {
            let file_index = dexes[dex_index].file_index;
            if !is_dirty[file_index] {
                continue;
            }
            let member = self.plan_dex(Some(dex_index), entry_ids)?;
            match plans.last_mut().filter(|plan| plan.input_index == Some(file_index)) {
                Some(container) => container.members.push(member),
                None => plans.push(FilePlan {
                    input_index: Some(file_index),
                    slot: placement.files[file_index].slot.clone(),
                    members: vec![member],
                }),
            }
        }
        // The members of a container share one string pool, so each must keep only the entries that it uses.
        for container in plans.iter_mut().filter(|plan| plan.members.len() > 1) {
            container.members.iter_mut().for_each(|member| member.keep = PoolRetention::Used);
        }
        if !new_classes.is_empty() || placement.is_empty() {
            let archive_index = (!placement.archives.is_empty()).then_some(0);
            check_load_gap(placement, archive_index, 0)?;
            let members = vec![self.plan_dex(None, new_classes)?];
            plans.push(FilePlan { input_index: None, slot: FileSlot::new(archive_index, 0), members });
        }
        Ok(plans)
    }

    /// Returns the index of a DEX in the archive at `archive_index`. It prefers a DEX that is relinked anyway, and
    /// then the smallest. With legacy multidex, it is always the first.
    fn select_dex_for_new_classes(&self, archive_index: usize, is_dirty: &[bool]) -> Option<usize> {
        let mut dexes = self.transaction.program.dexes().iter().enumerate().filter(|(_, dex)| {
            self.placement.files[dex.file_index].slot.archive_index.is_none_or(|index| index == archive_index)
        });
        let selected = match self.is_legacy_multidex() {
            true => dexes.next(),
            false => dexes.min_by_key(|(_, dex)| (!is_dirty[dex.file_index], dex.file.own_bytes().len())),
        };
        selected.map(|(dex_index, _)| dex_index)
    }

    fn plan_dex(&self, input_dex_index: Option<usize>, entry_ids: Vec<EntryId>) -> Result<DexPlan> {
        let transaction = self.transaction;
        let classes = try_collect_ordered(
            entry_ids.par_iter().map(|&id| transaction.load_class(id).map(Cow::into_owned)),
        )?;
        let min_version =
            input_dex_index.map_or(transaction.min_version, |index| transaction.sources()[index].version());
        let version = self.select_version(&entry_ids, &classes, min_version)?;
        Ok(DexPlan {
            input_dex_index,
            entry_ids,
            classes,
            version,
            keep: transaction.keep,
            packed_index: None,
        })
    }
}
