//! Matches the code that loads a resource's ID: as a constant, or from a field of an `R` class.

use dexsmith_base::LocalBudget;
use dexsmith_dex::{DexFile, FieldIdx, Mutf8Buf};
use foldhash::HashMap;

use super::Search;
use super::number::LiteralBits;
use super::search::FilterId;
use crate::Result;

/// A resource that matches a [`Filter::Text`](super::Filter::Text) or a [`Filter::Resource`](super::Filter::Resource).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResourceTarget {
    /// The resource ID.
    pub id: u32,
    /// The type and the name, which identify its fields in `R` classes. `None` for a resource of the framework.
    pub name: Option<(String, String)>,
}

/// For each field name, the suffix of the descriptor of its `R` class and the filter that it matches.
#[derive(Debug, Default)]
pub(super) struct ResourceFields(HashMap<Box<[u8]>, Vec<(Mutf8Buf, FilterId)>>);

impl Search<'_> {
    /// Sets the resources that match filter `filter_index` of query `query_index`. This crate reads no resource
    /// table, so without this call a filter matches no resource.
    pub fn add_resource_targets(
        &mut self,
        query_index: usize,
        filter_index: usize,
        targets: &[ResourceTarget],
    ) {
        let id = self.query_filters[query_index][filter_index];
        let mut seen_names = foldhash::HashSet::default();
        for target in targets {
            self.number_filters.entry(LiteralBits::Narrow(target.id as i32)).or_default().push(id);
            if let Some((type_name, name)) = target.name.as_ref().filter(|&name| seen_names.insert(name)) {
                let field_name = Mutf8Buf::from(&*name.replace(['.', '-'], "_"));
                let classes =
                    self.resource_fields.0.entry(field_name.as_mutf8().as_bytes().into()).or_default();
                classes.push((Mutf8Buf::from(&*format!("R${type_name};")), id));
            }
        }
    }
}

impl ResourceFields {
    /// Returns each pair of a field of `dex` and a filter that it matches. Libraries and debug builds read IDs from
    /// such fields, because they are not constants when the code is compiled.
    pub fn match_pool(
        &self,
        dex: &DexFile<'_>,
        budget: &mut LocalBudget<'_>,
    ) -> Result<Vec<(FieldIdx, FilterId)>> {
        let mut matches = Vec::new();
        if self.0.is_empty() {
            return Ok(matches);
        }
        for index in dex.indices::<FieldIdx>() {
            let field = dex.field_id(index)?;
            let (Ok(name), Ok(class)) = (dex.string(field.name), dex.descriptor(field.class)) else {
                continue;
            };
            let classes = self.0.get(name.as_bytes()).map_or(&[][..], Vec::as_slice);
            budget.charge(name.as_bytes().len() + class.as_bytes().len() + size_of_val(classes))?;
            for (suffix, id) in classes {
                let package = class.as_bytes().strip_suffix(suffix.as_mutf8().as_bytes());
                if package.is_some_and(|package| package == b"L" || package.ends_with(b"/")) {
                    matches.push((index, *id));
                }
            }
        }
        Ok(matches)
    }
}
