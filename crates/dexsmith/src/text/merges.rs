//! The register types on each incoming path of a method's join points.

use dexsmith_dex::Code;
use dexsmith_verify::{Predecessor, RegisterLine, RegisterType, RegisterTypes, Wide};

use crate::limits::{MAX_JOIN_TYPES, MAX_JOIN_TYPES_PER_CODE_UNIT};

#[derive(Default)]
pub(super) struct JoinPoints<'a> {
    /// Sorted by target address.
    paths: Vec<IncomingPath>,
    /// One row of register types for each distinct predecessor.
    cells: Vec<RegisterType<'a>>,
}

pub(super) struct IncomingPath {
    pub predecessor: Predecessor,
    target_address: u32,
    first_cell: usize,
}

impl<'a> JoinPoints<'a> {
    /// Collects the paths into every join point of `code`. Returns `None` if they exceed the size limit.
    pub fn collect(types: &mut RegisterTypes<'_, 'a>, code: &Code<'_>) -> Option<Self> {
        let max_paths = MAX_JOIN_TYPES.min(MAX_JOIN_TYPES_PER_CODE_UNIT * code.units().len())
            / usize::from(code.registers()).max(1);
        let (mut paths, mut cells) = (Vec::new(), Vec::new());
        for (target_address, _) in code.instructions() {
            if let predecessors @ [_, _, ..] = &types.predecessors(target_address)[..] {
                paths.extend(predecessors.iter().map(|&predecessor| IncomingPath {
                    predecessor,
                    target_address,
                    first_cell: 0,
                }));
            }
            if paths.len() > max_paths {
                return None;
            }
        }
        // `RegisterTypes` takes linear time only if it is queried in address order.
        paths.sort_unstable_by_key(|path| path.predecessor);
        for group in paths.chunk_by_mut(|left, right| left.predecessor == right.predecessor) {
            let line = match group[0].predecessor {
                Predecessor::Entry => types.entry(),
                Predecessor::After(address) => types.after(address)?,
                Predecessor::Thrown(address) => types.before(address)?,
            };
            group.iter_mut().for_each(|path| path.first_cell = cells.len());
            cells.extend((0..code.registers()).map(|register| normalize_type(line, register)));
        }
        paths.sort_by_key(|path| path.target_address);
        Some(Self { paths, cells })
    }

    /// The paths that join at `address`: either none, or at least two.
    pub fn get_incoming_paths(&self, address: u32) -> &[IncomingPath] {
        let remaining = &self.paths[self.paths.partition_point(|path| path.target_address < address)..];
        &remaining[..remaining.partition_point(|path| path.target_address == address)]
    }

    pub fn register_type(&self, path: &IncomingPath, register: u16) -> RegisterType<'a> {
        self.cells[path.first_cell + usize::from(register)]
    }
}

/// Returns the type of `register` without the distinctions that baksmali's type names lack, so that types
/// which print identically compare equal.
#[inline]
pub(super) fn normalize_type<'a>(line: RegisterLine<'_, 'a>, register: u16) -> RegisterType<'a> {
    match line.get(register) {
        RegisterType::Constant(integral) => RegisterType::Integral(integral),
        RegisterType::Null => RegisterType::Zero,
        RegisterType::Low(Wide::Constant) => RegisterType::Low(Wide::Long),
        RegisterType::High(Wide::Constant) => RegisterType::High(Wide::Long),
        other => other,
    }
}
