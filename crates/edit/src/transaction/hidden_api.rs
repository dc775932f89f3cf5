//! Preserves hidden-API flags when a class is replaced.

use dexsmith_base::Result;
use dexsmith_dex::{Class, Reference, SourceId};
use foldhash::HashMap;

use crate::{EntryId, Transaction};

impl Transaction<'_> {
    /// Gives each member of `replacement` that has no hidden-API flags those of the same member in class `id`.
    pub(super) fn copy_hidden_api_flags(&self, id: EntryId, replacement: &mut Class) -> Result<()> {
        let has_flags = self.entries[id.0].input_location.is_some_and(|location| {
            matches!(self.sources[location.dex_index].hidden_api_flags(location.class_def_index), Ok(Some(_)))
        });
        if !has_flags {
            return Ok(());
        }
        let mut old_class = self.load_class(id)?.into_owned();
        let old_flags = list_flags(&mut old_class)
            .map(|(source, member, flags)| Ok((self.read_item_ref(source, member)?, *flags)));
        let old_flags = old_flags.collect::<Result<HashMap<_, _>>>()?;
        for (source, member, flags) in list_flags(replacement).filter(|(.., flags)| flags.is_none()) {
            *flags = old_flags.get(&self.read_item_ref(source, member)?).copied().flatten();
        }
        Ok(())
    }
}

fn list_flags(class: &mut Class) -> impl Iterator<Item = (SourceId, Reference, &mut Option<u32>)> {
    let fields = class.fields.iter_mut().map(|field| (field.source, field.id.into(), &mut field.hidden_api));
    fields.chain(
        class.methods.iter_mut().map(|method| (method.source, method.id.into(), &mut method.hidden_api)),
    )
}
