//! Selects the APK for each new class of an app whose splits have their own class loaders.

use std::collections::BTreeMap;

use dexsmith_base::{Mutf8, Result};
use dexsmith_dex::{AccessFlags, Marker, Pool, Reference, TypeIdx, descriptor};
use foldhash::{HashMap, HashSet};

use super::Relinker;
use crate::EntryId;

impl<'a> Relinker<'_, 'a> {
    /// Groups `new_classes` by the index of their archive, and keeps their order. A class is added to the base, which
    /// every split sees, unless it depends on a class of an isolated split: directly, or through other new classes.
    /// It also joins a split that may need package access to it.
    pub(super) fn assign_archives(&self, new_classes: Vec<EntryId>) -> Result<BTreeMap<usize, Vec<EntryId>>> {
        let Some(loaders) = &self.placement.split_loaders else {
            return Ok(BTreeMap::from_iter((!new_classes.is_empty()).then_some((0, new_classes))));
        };
        let mut dependents: HashMap<_, Vec<_>> = HashMap::default();
        let mut requirements = self.find_package_requirements(&new_classes)?;
        for &id in &new_classes {
            for dependency in self.list_dependencies(id)? {
                match self.find_first_archive(dependency) {
                    Some(archive_index) => requirements.push((archive_index, id)),
                    None => dependents.entry(dependency).or_default().push(id),
                }
            }
        }
        // A loader sees only its ancestors, so the deepest requirement of a class decides.
        let mut depths = HashMap::default();
        requirements.sort_by_cached_key(|&(index, _)| {
            *depths.entry(index).or_insert_with(|| loaders.list_visible_apks(index).count())
        });
        let mut archive_indices = HashMap::default();
        while let Some((archive_index, id)) = requirements.pop() {
            if *archive_indices.entry(id).or_insert(archive_index) == archive_index {
                requirements.extend(
                    dependents.remove(&id).into_iter().flatten().map(|dependent| (archive_index, dependent)),
                );
            }
        }
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in new_classes {
            groups.entry(archive_indices.get(&id).copied().unwrap_or(0)).or_default().push(id);
        }
        Ok(groups)
    }

    /// Returns each of `new_classes` that has package-private parts and that a changed class of the same package refers
    /// to, after the archive index of that class. Package access requires the same class loader.
    fn find_package_requirements(&self, new_classes: &[EntryId]) -> Result<Vec<(usize, EntryId)>> {
        let transaction = self.transaction;
        let get_package = |id| descriptor::get_package(transaction.class_name(id));
        let mut restricted = HashSet::default();
        for &id in new_classes {
            let class = transaction.load_class(id)?;
            let fields = class.fields.iter().map(|field| field.access);
            let methods = class
                .methods
                .iter()
                .filter(|method| !method.access.contains(AccessFlags::STATIC | AccessFlags::CONSTRUCTOR));
            let mut flags = fields.chain(methods.map(|method| method.access)).chain([class.access]);
            if flags.any(|access| !access.intersects(AccessFlags::PUBLIC | AccessFlags::PRIVATE)) {
                restricted.insert(id);
            }
        }
        let mut requirements = Vec::new();
        for id in transaction
            .classes()
            .filter(|&id| !restricted.is_empty() && transaction.get_unchanged_location(id).is_none())
        {
            let Some(archive_index) = self.find_first_archive(id).filter(|&index| index != 0) else {
                continue;
            };
            let dependencies = self.list_dependencies(id)?.into_iter();
            let accessed = dependencies
                .filter(|&other| restricted.contains(&other) && get_package(other) == get_package(id));
            requirements.extend(accessed.map(|other| (archive_index, other)));
        }
        Ok(requirements)
    }

    /// Returns the app's classes that class `id` refers to.
    fn list_dependencies(&self, id: EntryId) -> Result<Vec<EntryId>> {
        let (transaction, mut types) = (self.transaction, Vec::<Mutf8<'a>>::new());
        let add_type = |source, Reference { pool, index }| {
            if pool == Pool::Type {
                types.extend(transaction.dex(source).descriptor(TypeIdx(index)));
            }
        };
        Marker::new(transaction.sources()).mark_class(&*transaction.load_class(id)?, add_type)?;
        transaction.charge(types.iter().map(|ty| ty.as_bytes().len()).sum())?;
        Ok(types.into_iter().filter_map(|ty| transaction.find_class(descriptor::split_array(ty).1)).collect())
    }

    /// Returns the index of the first archive that defines class `id`, or `None` for a new class.
    fn find_first_archive(&self, id: EntryId) -> Option<usize> {
        self.placement.files[self.transaction.get_defining_dex(id)?.file_index].slot.archive_index
    }
}
