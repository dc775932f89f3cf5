//! Maps the addresses of edited code back to the code that it was lifted from.

use dexsmith_dex::{CodeOff, SourceId};

use crate::Transaction;

/// A statement origin below this value is an address in the lifted code. New statements have origins from here on.
pub(crate) const FIRST_NEW_ORIGIN: u32 = 1 << 31;

/// The identity of a code item among a transaction's sources.
pub(crate) type CodeId = (SourceId, CodeOff);

/// The correspondence between a code item that an edit lowered, and the code item that it was lifted from.
#[derive(Debug, Clone)]
pub(crate) struct AddressMap {
    code: CodeOff,
    parent: CodeId,
    /// The start address of each run of statements, and its address in `parent`. `None` marks a run of new
    /// statements. Within a run, both addresses advance equally.
    runs: Vec<(u32, Option<u32>)>,
}

impl AddressMap {
    /// Creates a map from the address and the origin of each statement, in ascending order of address.
    pub fn new(code: CodeOff, parent: CodeId, origins: impl Iterator<Item = (u32, u32)>) -> Self {
        let mut runs = Vec::new();
        for (address, origin) in origins {
            let parent_address = (origin < FIRST_NEW_ORIGIN).then_some(origin);
            if runs.last().is_none_or(|&run| map_in_run(run, address) != parent_address) {
                runs.push((address, parent_address));
            }
        }
        Self { code, parent, runs }
    }

    /// Returns the address in `parent` of the instruction at `address`, or `None` if the instruction is new.
    fn to_parent_address(&self, address: u32) -> Option<u32> {
        let run = self.runs[..self.runs.partition_point(|&(start, _)| start <= address)].last()?;
        map_in_run(*run, address)
    }
}

impl Transaction<'_> {
    /// Follows the instruction at `address` of `code` back through every edit that lifted and lowered it. Returns
    /// the code item that was read or assembled first, and the address there. `None` if an edit added the
    /// instruction.
    pub(crate) fn trace_address(&self, mut code: CodeId, mut address: u32) -> Option<(CodeId, u32)> {
        while let Some(maps) = self.address_maps.get(&code.0)
            && let Ok(index) = maps.binary_search_by_key(&code.1.get(), |map| map.code.get())
        {
            (code, address) = (maps[index].parent, maps[index].to_parent_address(address)?);
        }
        Some((code, address))
    }
}

fn map_in_run((start, parent_start): (u32, Option<u32>), address: u32) -> Option<u32> {
    parent_start.map(|parent_start| parent_start + (address - start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_instructions_map_to_their_old_addresses() {
        let code = CodeOff::new(4).unwrap();
        let origins = [
            (0, FIRST_NEW_ORIGIN),
            (3, FIRST_NEW_ORIGIN + 1),
            (4, 0),
            (6, 2),
            (9, 4),
            (10, FIRST_NEW_ORIGIN),
        ];
        let map = AddressMap::new(code, (SourceId(0), code), origins.into_iter());
        let mapped = [0, 3, 4, 6, 9, 10].map(|address| map.to_parent_address(address));
        assert_eq!(mapped, [None, None, Some(0), Some(2), Some(4), None]);
        assert_eq!(map.runs.len(), 4);
    }
}
