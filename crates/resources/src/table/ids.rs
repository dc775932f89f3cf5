//! Assigns IDs to new resources.

use std::collections::BTreeMap;

use dexsmith_base::bytes::read_u32_at;
use foldhash::HashMap;

use super::Table;
use crate::set::to_source_type_name;
use crate::{Error, Result, chunk};

/// Allocates IDs in the main package of the first table. They follow the IDs that any table declares, because a
/// base APK declares the resources whose values are in its splits.
pub(crate) struct IdAllocator {
    package_id: u32,
    /// The ID of each type, by its name in source text.
    type_ids: HashMap<String, u8>,
    /// The least free index of each type ID.
    next_indices: BTreeMap<u8, u32>,
}

impl IdAllocator {
    pub fn new(tables: &[Table]) -> Result<Self> {
        let base = tables.first().ok_or_else(|| Error::invalid_operation("there is no resource table"))?;
        let main_package = base.get_main_package()?;
        let (package_id, mut type_ids, mut next_indices) =
            (main_package.id, HashMap::default(), BTreeMap::new());
        let first_type_id = u8::try_from(main_package.type_id_offset).unwrap_or(u8::MAX);
        next_indices.insert(first_type_id, 0);
        for type_id in
            (first_type_id..=u8::MAX).filter(|&type_id| !main_package.get_type_name(type_id).is_empty())
        {
            let name = to_source_type_name(
                main_package.get_type_name(type_id).into(),
                package_id << 24 | u32::from(type_id) << 16,
            );
            type_ids.entry(name.into_owned()).or_insert(type_id);
            next_indices.insert(type_id, 0);
        }
        let mut allocator = Self { package_id, type_ids, next_indices };
        for table in tables {
            for child in table
                .packages
                .iter()
                .filter(|package| package.id == package_id)
                .flat_map(|package| package.chunk.children())
            {
                let child = child?;
                if child.kind == chunk::TABLE_TYPE_SPEC
                    && let (Some(&type_id), Some(count)) =
                        (child.header().first(), read_u32_at(child.header(), 4))
                {
                    allocator.reserve_indices(type_id, count);
                }
            }
            for type_chunk in
                table.types.range(package_id << 8..=package_id << 8 | 0xff).flat_map(|(_, chunks)| chunks)
            {
                allocator.reserve_indices(type_chunk.id, type_chunk.count_indices());
            }
        }
        Ok(allocator)
    }

    fn reserve_indices(&mut self, type_id: u8, count: u32) {
        let next_index = self.next_indices.entry(type_id).or_default();
        *next_index = count.max(*next_index);
    }

    /// Reserves `id` for a resource of the type `type_name`. Fails if it has another package or type.
    pub fn reserve_id(&mut self, type_name: &str, id: u32) -> Result<(), String> {
        let type_id = (id >> 16) as u8;
        if id >> 24 != self.package_id || type_id == 0 {
            return Err(format!("the IDs of this package are {:#04x}010000 and greater", self.package_id));
        }
        let other = self.type_ids.iter().find(|&(name, &other_id)| other_id == type_id && name != type_name);
        // The framework's private attributes are a second type `attr`.
        match (other, self.type_ids.get(type_name)) {
            (Some((name, _)), _) if !name.starts_with("type_") => {
                return Err(format!("the type ID {type_id:#04x} belongs to `{name}`"));
            }
            (_, Some(&own_id)) if own_id != type_id && type_name != "attr" => {
                return Err(format!("the type `{type_name}` has the type ID {own_id:#04x}"));
            }
            _ => {}
        }
        self.type_ids.retain(|name, other_id| *other_id != type_id || name == type_name);
        self.type_ids.entry(type_name.to_owned()).or_insert(type_id);
        self.reserve_indices(type_id, (id & 0xffff) + 1);
        Ok(())
    }

    /// Returns a new ID for a resource of the type `type_name`.
    pub fn allocate_id(&mut self, type_name: &str) -> Result<u32> {
        let overflow_error = || {
            Error::invalid_operation(format!(
                "the resource table has no free ID for another {type_name} resource"
            ))
        };
        let free_type_id = self.next_indices.last_key_value().and_then(|(last, _)| last.checked_add(1));
        let type_id = self.type_ids.get(type_name).copied().or(free_type_id).ok_or_else(overflow_error)?;
        self.type_ids.insert(type_name.to_owned(), type_id);
        let next_index = self.next_indices.entry(type_id).or_default();
        let index =
            u16::try_from(*next_index).ok().filter(|&index| index < u16::MAX).ok_or_else(overflow_error)?;
        *next_index += 1;
        Ok(self.package_id << 24 | u32::from(type_id) << 16 | u32::from(index))
    }
}
